"""The features of an additive model on some rows, and the passes over them."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import product
from typing import Self

import numpy as np
import scipy

from glmserve import spill
from glmserve.additive.margins import Margin
from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels import tables as kernels
from glmserve.glm.kernels.class_tables import LANES, pass_terms
from glmserve.glm.threads import Threads

NO_MARGIN = -1
# A block's values stay in the cache while each term passes over them.
_BLOCK_ROWS = 2**15
_DENSE_BLOCK = 2**18
# Each run of blocks has sums of its own. However many threads take them, they add up alike.
_MOST_RUNS = 16
# Of positions that take more bytes, a large share of the rows is not copied. Each pass picks them.
_MOST_COPIED = 2**25
_ALL_ROWS = np.empty(0, np.uint32)


def _starts(sizes: Ints | list[int], first: int = 0) -> Ints:
    return np.cumsum(np.concatenate([[first], sizes]), dtype=np.int64)


def _joined(arrays: list[Floats | None]) -> tuple[Floats, list[Floats | None]]:
    """End to end, and each as a view of that."""
    joined = np.concatenate([np.empty(0), *(one.ravel() for one in arrays if one is not None)])
    starts = _starts([0 if one is None else one.size for one in arrays]).tolist()
    return joined, [
        None if one is None else joined[start : start + one.size].reshape(one.shape)
        for one, start in zip(arrays, starts, strict=False)
    ]


def _side_by_side(values: Floats) -> Floats:
    """Of (outputs, entries): (entries, padded outputs)."""
    if len(values) == 1:
        return values.T
    out = _zeros(values.shape[1], len(values))
    out[:, : len(values)] = values.T
    return out


def _zeros(entries: int, outputs: int) -> Floats:
    """With several outputs padded for `class_tables`, whose vectors must not span cache lines."""
    if outputs == 1:
        return np.zeros((entries, 1))
    size = outputs + -outputs % LANES
    room = np.zeros(entries * size + LANES)
    start = -(room.ctypes.data // room.itemsize) % LANES
    return room[start : start + entries * size].reshape(entries, size)


class Basis:
    """Feature 0 is all ones. Then come the bags of words, and then the terms over margins.

    Weights are (outputs, features), and values by row (outputs, rows).
    """

    def __init__(
        self,
        positions: Floats,
        lines: Sequence[int],
        margins: Sequence[Margin],
        bags: Sequence["scipy.sparse.csr_array"],
    ) -> None:
        """Each margin has one of the `lines` of `positions`. It has no terms over margins yet."""
        self.n_rows, self.threads = int(positions.shape[1]), Threads()
        self.bag_starts = _starts([bag.shape[1] for bag in bags], 1)
        self._words = scipy.sparse.hstack(bags, format="csr") if bags else None
        self._functions, functions = _joined([margin.functions for margin in margins])
        self._squares, squares = _joined([margin.squares for margin in margins])
        self.margins = [
            replace(margin, functions=own, squares=squared)
            for margin, own, squared in zip(margins, functions, squares, strict=True)
        ]
        self.tables = kernels.Tables(
            positions,
            np.array(lines, np.int64),
            _ALL_ROWS,
            np.array([margin.slots for margin in margins], np.int64),
            np.array([margin.interpolates for margin in margins], np.bool_),
            np.array([margin.rank for margin in margins], np.int64),
            _starts([0 if m.functions is None else m.functions.size for m in margins]),
            np.empty((0, 2), np.int64),
            self.bag_starts[-1:],
            np.zeros(1, np.int64),
        )

    @property
    def terms(self) -> Ints:
        """(terms, 2): their margins. Of a pair, one that doesn't interpolate comes first."""
        return self.tables.margins

    @property
    def width(self) -> int:
        return int(self.tables.feature_starts[-1])

    def features_of(self, term: int) -> slice:
        return slice(*self.tables.feature_starts[term : term + 2].tolist())

    def with_terms(self, terms: Ints) -> Self:
        tables, other = self.tables, copy(self)
        other.tables = tables._replace(
            margins=np.ascontiguousarray(terms, np.int64),
            feature_starts=_starts(np.append(tables.ranks, 1)[terms].prod(1), self.bag_starts[-1]),
            cell_starts=_starts(np.append(tables.slots, 1)[terms].prod(axis=1)),
        )
        return other

    def on_rows(self, rows: Ints, threads: Threads | None = None) -> Self:
        """`rows` ascend. If it has terms already, it can take no others but of their margins."""
        other = copy(self)
        other.threads = threads or Threads()
        if len(rows) < self.n_rows:
            other.n_rows, other.tables = len(rows), self._tables_on(rows)
            other._words = None if self._words is None else self._words[rows]
        return other

    def _tables_on(self, rows: Ints) -> kernels.Tables:
        tables, used = self.tables, np.arange(len(self.tables.positions))
        rows = tables.rows[rows].astype(np.intp) if len(tables.rows) else rows
        if len(self.terms):
            used = np.unique(tables.lines[self.terms[self.terms != NO_MARGIN]])
        count = tables.positions.shape[1]
        if 8 * len(rows) > count and 4 * len(used) * count > _MOST_COPIED and not spill.is_on():
            return tables._replace(rows=rows.astype(_ALL_ROWS.dtype))
        if len(used) == len(tables.positions):
            return tables._replace(positions=spill.take(tables.positions, rows), rows=_ALL_ROWS)
        positions = spill.empty((len(used), len(rows)), np.float32)
        for line, out in zip(used.tolist(), positions, strict=True):
            out[:] = spill.take(tables.positions[line], rows)
        lines = used.searchsorted(tables.lines)
        return tables._replace(positions=positions, lines=lines, rows=_ALL_ROWS)

    def positions_on(self, margin: int) -> Floats:
        line: Floats = self.tables.positions[self.tables.lines[margin]]
        return line[self.tables.rows] if len(self.tables.rows) else line

    def cells(self, weights: Floats) -> Floats:
        """(cells, padded outputs): the terms' tables."""
        given = _side_by_side(weights)
        cells, size = _zeros(self.tables.cell_starts[-1], len(weights)), given.shape[1]
        kernels.map_terms(self.tables, self._functions, True, size, given.ravel(), cells.ravel())
        return cells

    def times(self, weights: Floats) -> Floats:
        cells, values = self.cells(weights), spill.empty((len(weights), self.n_rows))
        values[:] = weights[:, :1]
        if self._words is not None:
            values += (self._words @ weights[:, 1 : self.bag_starts[-1]].T).T

        def add(row: int) -> None:
            out, count = values[:, row : row + size], len(self.terms)
            if len(weights) == 1:
                kernels.add_terms(self.tables, cells.ravel(), 0, count, row, out[0])
            else:
                by_row = _side_by_side(out)
                pass_terms(self.tables, True, cells, 0, count, row, by_row)
                out[:] = by_row.T[: len(out)]

        longest = self.threads.shares(self.n_rows, self._work)[0].stop
        size = max(min(longest, _BLOCK_ROWS // cells.shape[1]), 1)
        self.threads.map(add, range(0, self.n_rows, size), self._work)
        return values

    def by_owner(self, weights: Floats, owners: list[list[int]]) -> Iterator[Floats]:
        """(outputs, some owners, rows). Each bag, then each term, is shared equally by owners."""
        count, bags = 1 + max(map(max, owners), default=0), len(self.bag_starts) - 1
        starts = np.append(self.bag_starts[:-1], self.tables.feature_starts)
        weights = weights / np.repeat([1, *map(len, owners)], np.diff(starts, prepend=0))
        tables = [self.cells(own[None]).ravel() for own in weights]
        owned = [list[int]() for _ in range(count)]
        for term, lines in enumerate(owners, -bags):
            for line in lines:
                owned[line].append(term)
        at_once = max(1, _DENSE_BLOCK // (len(weights) * self.n_rows))
        for some in (owned[first : first + at_once] for first in range(0, count, at_once)):
            values = np.zeros((len(weights), len(some), self.n_rows))
            for own, cells, out in zip(weights, tables, values, strict=True):
                for terms, row in zip(some, out, strict=True):
                    for term in terms:
                        if term >= 0:
                            kernels.add_terms(self.tables, cells, term, term + 1, 0, row)
                        elif self._words is not None:
                            first, last = self.bag_starts[bags + term : bags + term + 2]
                            row += self._words[:, first - 1 : last - 1] @ own[first:last]
            yield values

    def sums(self, values: Floats) -> Floats:
        """(cells, padded outputs): the sums of the values in each cell."""

        def add(task: tuple[int, slice]) -> None:
            run, terms = task
            stop, size = (
                min((run + 1) * length, self.n_rows),
                _BLOCK_ROWS // sums[run].shape[1] or 1,
            )
            for row in range(run * length, stop, size):
                own, ends = values[:, row : min(row + size, stop)], (terms.start, terms.stop, row)
                if len(values) == 1:
                    kernels.sum_by_cell(self.tables, own[0], *ends, sums[run].ravel())
                else:
                    pass_terms(self.tables, False, sums[run], *ends, _side_by_side(own))

        length = -(-self.n_rows // (_MOST_RUNS * _BLOCK_ROWS)) * _BLOCK_ROWS
        runs = range(-(-self.n_rows // length))
        sums = [_zeros(self.tables.cell_starts[-1], len(values)) for _ in runs]
        # Where the runs are too few for the threads, those share out the terms too.
        shares = self.threads.shares(len(self.terms), self._work * (len(runs) < self.threads.count))
        self.threads.map(add, list(product(runs, shares)), self._work)
        return sum(sums[1:], sums[0])

    def products(self, values: Floats, squared: bool = False, sums: Floats | None = None) -> Floats:
        """Of the values with each feature or, nearly, with its square."""
        sums = self.sums(values) if sums is None else sums
        by_feature = np.empty((self.width, size := sums.shape[1]))
        functions = self._squares if squared else self._functions
        kernels.map_terms(self.tables, functions, False, size, sums.ravel(), by_feature.ravel())
        out = np.ascontiguousarray(by_feature.T[: len(values)])
        out[:, 0] = values.sum(axis=1)
        if self._words is not None:
            out[:, 1 : self.bag_starts[-1]] = (self._words.T @ values.T).T
        return out

    def dense_blocks(self, features: Ints) -> Iterator[tuple[slice, Floats]]:
        """Some features' values, (features, rows), by blocks of rows. They ascend from 1."""
        words, others = np.split(features, [np.searchsorted(features, self.bag_starts[-1])])
        term = np.searchsorted(self.tables.feature_starts, others, "right") - 1
        margins = self.terms[term]
        of_second = np.append(self.tables.ranks, 1)[margins[:, 1]]
        ranks = np.divmod(others - self.tables.feature_starts[term], of_second)
        factors = np.stack([margins, np.column_stack(ranks)], axis=2)
        of_words = None if self._words is None or not len(words) else self._words[:, words - 1]
        size = max(512, _DENSE_BLOCK // max(len(features), 1))
        for row in range(0, self.n_rows, size):
            rows = slice(row, min(row + size, self.n_rows))
            block = np.ones((len(features), rows.stop - row))
            if of_words is not None:
                block[: len(words)] = of_words[rows].toarray().T
            kernels.write_features(self.tables, self._functions, factors, row, block[len(words) :])
            yield rows, block

    @property
    def _work(self) -> float:
        return 4.0 * self.n_rows * len(self.terms)
