"""The base design that all folds share."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import scipy

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels import rows as kernels

# Rows in a run, and the most multiplications that BLAS makes without copying its operands.
_RUN = 512
_IN_PLACE = 1_000_000
# Up to this many columns, a kernel takes moments faster than BLAS. It pays from so many products.
_THIN, _WORTH_COMPILING = 256, 1e8


@lru_cache(maxsize=8)
def lower_triangle(size: int) -> tuple[Ints, Ints]:
    left, right = np.tril_indices(size)
    return left, right


@lru_cache(maxsize=8)
def pair_places(size: int) -> Ints:
    """(size, size): each entry's place in `lower_triangle`."""
    low, high = np.sort(np.indices((size, size)), axis=0)
    return np.asarray(high * (high + 1) // 2 + low)


@dataclass(frozen=True)
class Design:
    """Dense columns first, of which column 0 is all ones; then indicators, never made dense.

    Rows are sorted by segment, so that any fold's rows are a few runs.
    """

    dense: Floats
    """(dense columns, rows)"""
    starts: Ints
    indicators: Ints
    """Row i has a 1 in the columns indicators[starts[i] : starts[i + 1]]."""
    width: int
    edges: Ints
    """Segment s is the rows from edges[s] to edges[s + 1]."""

    @classmethod
    def of_dense(cls, dense: Floats, edges: Ints) -> "Design":
        starts = np.zeros(dense.shape[1] + 1, np.int64)
        return cls(dense, starts, np.empty(0, np.int32), len(dense), edges)

    @property
    def n_rows(self) -> int:
        return int(self.dense.shape[1])

    @property
    def all_rows(self) -> slice:
        return slice(0, self.n_rows)

    @cached_property
    def entries_per_row(self) -> float:
        return len(self.dense) + 4 * len(self.indicators) / self.n_rows

    @property
    def is_small_as_dense(self) -> bool:
        """Whether it has indicators, but so few that products are quicker with them made dense."""
        has_few = len(self.dense) < self.width <= 2 * self.entries_per_row
        return has_few and self.width * self.n_rows < 1e6

    @property
    def rows_for_moments(self) -> int:
        """Few enough to stay in the cache, and enough to outweigh setting up the indicators."""
        return max(2048, 2**17 // len(self.dense), 30 * (self.width - len(self.dense)))

    @cached_property
    def sizes(self) -> Ints:
        """The rows of each segment."""
        return np.diff(self.edges)

    def segment(self, number: int) -> slice:
        return slice(int(self.edges[number]), int(self.edges[number + 1]))

    def blocks(self, size: int, rows: slice) -> list[slice]:
        """The rows cut into blocks of at most `size`, and of whole runs if that is over one."""
        start, stop = rows.start, rows.stop
        if stop - start <= size:
            return [slice(start, stop)]
        size -= size % _RUN if size > _RUN else 0
        return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]

    def _starts(self, rows: slice) -> Ints:
        return self.starts[rows.start : rows.stop + 1]

    def _stacked(self, rows: slice, count: int) -> Floats | None:
        """The rows as a stack of equal runs that BLAS multiplies in place, if they divide so.

        It copies larger operands first, which for a thin product takes as long as the arithmetic.
        """
        length = rows.stop - rows.start
        if length <= _RUN or length % _RUN or count * len(self.dense) * _RUN > _IN_PLACE:
            return None
        return self.dense[:, rows].reshape(len(self.dense), -1, _RUN).transpose(1, 0, 2)

    def times(self, weights: Floats, rows: slice) -> Floats:
        """weights @ Zᵀ, as (len(weights), rows)."""
        spill.keep_up()
        of_dense = weights[:, : len(self.dense)].astype(self.dense.dtype, copy=False)
        if (stack := self._stacked(rows, len(weights))) is None:
            product: Floats = of_dense @ self.dense[:, rows]
        else:
            product = np.empty((len(weights), rows.stop - rows.start), self.dense.dtype)
            np.matmul(of_dense, stack, out=product.reshape(len(weights), -1, _RUN).swapaxes(0, 1))
        if len(self.indicators):
            by_column = np.ascontiguousarray(weights.T)
            kernels.add_indicators(self._starts(rows), self.indicators, by_column, product)
        return product

    def add_products(self, values: Floats, rows: slice, out: Floats) -> None:
        """out += (values @ Z)ᵀ, which is (width, len(values))."""
        spill.keep_up()
        if (stack := self._stacked(rows, len(values))) is None:
            out[: len(self.dense)] += self.dense[:, rows] @ values.T
        else:
            runs = values.reshape(len(values), -1, _RUN).transpose(1, 2, 0)
            out[: len(self.dense)] += np.matmul(stack, runs).sum(axis=0, dtype=float)
        if len(self.indicators):
            kernels.sum_by_indicator(self._starts(rows), self.indicators, values, out)

    def _dense_moments(self, rows: slice, weights: Floats | None) -> Floats:
        part = self.dense[:, rows]
        roots = np.sqrt(np.abs(np.empty(0) if weights is None else weights), dtype=part.dtype)
        if len(part) <= _THIN and self.dense.size * len(part) >= _WORTH_COMPILING:
            moments = kernels.dense_moments(self.dense, rows.start, rows.stop, roots)
        else:
            rooted = part if weights is None else part * roots
            moments = (rooted @ rooted.T).astype(float, copy=False)
        return -moments if weights is not None and weights.sum() < 0 else moments

    def moments(self, rows: slice, weights: Floats | None) -> Floats:
        """ZᵀWZ over some rows. `weights` are theirs, and have one sign."""
        part = self.dense[:, rows]
        among_dense = self._dense_moments(rows, weights)
        if len(part) == self.width:
            return among_dense
        weights = np.ones(part.shape[1]) if weights is None else weights
        across, half = np.zeros((self.width, len(part))), np.zeros((self.width, self.width))
        kernels.sum_by_indicator(self._starts(rows), self.indicators, part * weights, across)
        kernels.count_pairs(self._starts(rows), self.indicators, weights, half)
        half[:, : len(part)] = across
        total: Floats = half + half.T
        total[: len(part), : len(part)] = among_dense
        return total

    def many_moments(self, rows: slice, weights: Floats) -> Floats:
        """`moments` under each of several sets of weights."""
        if len(weights) == 1 or self.width > min(6 * len(weights), 4 * self.entries_per_row):
            return np.array([self.moments(rows, one) for one in weights])
        sums = np.zeros((len(weights), self.width * (self.width + 1) // 2))
        for run in self.blocks(max(64, 2**17 // sums.shape[1]), rows):
            pairs = self._all_pairs if run == self.all_rows else self._pairs(run)
            sums += weights[:, run.start - rows.start : run.stop - rows.start] @ pairs.T
        return sums.take(pair_places(self.width), axis=1)

    def _pairs(self, rows: slice) -> Floats:
        values, (left, right) = self.dense_block(rows), lower_triangle(self.width)
        return np.asarray(values[left] * values[right])

    @cached_property
    def _all_pairs(self) -> Floats:
        return self._pairs(self.all_rows)

    def dense_block(self, rows: slice) -> Floats:
        """All columns of a few rows: (width, rows)."""
        if len(self.dense) == self.width:
            return self.dense[:, rows]
        starts = self._starts(rows)
        block = np.zeros((self.width, len(starts) - 1))
        block[: len(self.dense)] = self.dense[:, rows]
        row_of_entry = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        block[self.indicators[starts[0] : starts[-1]], row_of_entry] = 1
        return block

    def gathered(self, rows: Ints) -> Floats:
        """All columns of a few rows from anywhere: (width, rows)."""
        dense = self.dense.take(rows, axis=1)
        if len(dense) == self.width:
            return dense
        block: Floats = self.sparse_indicators(rows).T.toarray()
        block[: len(dense)] = dense
        return block

    def sparse_indicators(self, rows: Ints) -> "scipy.sparse.csr_array":
        """Of a few rows from anywhere: (rows, width)."""
        firsts = self.starts[rows]
        lengths = self.starts[rows + 1] - firsts
        starts = np.concatenate([[0], np.cumsum(lengths)])
        columns = self.indicators[np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])]
        return scipy.sparse.csr_array(
            (np.ones(len(columns)), columns, starts), shape=(len(rows), self.width)
        )

    def in_order(self, order: Ints, places: Ints) -> "Design":
        """A copy of one segment, for a job that spills. `places` is the inverse of `order`."""
        dense, edges = spill.permuted(self.dense, order), np.array([0, self.n_rows])
        if not (count := len(self.indicators)):
            return replace(self, dense=dense, edges=edges)
        starts = spill.empty(self.n_rows + 1, np.int64)
        starts[0] = 0
        np.cumsum(spill.permuted(spill.kept(np.diff(self.starts)), order), out=starts[1:])
        moves = spill.each(np.subtract, spill.permuted(starts, places), self.starts[:-1])
        indicators, room = spill.empty(count, self.indicators.dtype), 4 * self.n_rows
        # A file is slow to write in any order but its own, so each pass fills a part in memory.
        for first in range(0, count, room):
            part = np.empty(min(room, count - first), indicators.dtype)
            for rows in spill.blocks(self.n_rows):
                own = self._starts(rows)
                to = moves[rows].repeat(np.diff(own)) + np.arange(own[0] - first, own[-1] - first)
                inside = (to >= 0) & (to < len(part))
                part[to[inside]] = self.indicators[own[0] : own[-1]][inside]
            indicators[first : first + room] = part
            del part
        return Design(dense, starts, indicators, self.width, edges)

    def made_dense(self) -> "Design":
        """For a design with few rows."""
        return Design.of_dense(np.ascontiguousarray(self.dense_block(self.all_rows)), self.edges)

    def keeping(self, columns: Ints) -> "Design":
        """Some columns of a design that has no indicators."""
        return replace(self, dense=self.dense[columns], width=len(columns))
