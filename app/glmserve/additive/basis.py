"""The features of an additive model on some rows, and the passes over them."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Self

import numpy as np
import scipy

from glmserve import spill
from glmserve.additive.margins import Margin
from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels import tables as kernels
from glmserve.glm.threads import Threads

NO_MARGIN = -1
# A block's values stay in the cache while each term passes over them.
_BLOCK_ROWS = 2**15
_DENSE_BLOCK = 2**18
# Each run of blocks has sums of its own. However many threads take them, they add up alike.
_MOST_RUNS = 16


def _starts(sizes: Ints | list[int], first: int = 0) -> Ints:
    return np.cumsum(np.concatenate([[first], sizes]), dtype=np.int64)


def _joined(arrays: list[Floats | None]) -> Floats:
    return np.concatenate([np.empty(0), *(one.ravel() for one in arrays if one is not None)])


class Basis:
    """Feature 0 is all ones. Then come the bags of words, and then the terms over margins.

    Weights are (outputs, features), and values by row (outputs, rows).
    """

    def __init__(
        self, positions: Floats, margins: Sequence[Margin], bags: Sequence["scipy.sparse.csr_array"]
    ) -> None:
        """`positions` are the margins', stacked. It has no terms over margins yet."""
        self.n_rows, self.margins, self.threads = int(positions.shape[1]), margins, Threads()
        self.bag_starts = _starts([bag.shape[1] for bag in bags], 1)
        self._words = scipy.sparse.hstack(bags, format="csr") if bags else None
        self._functions = _joined([margin.functions for margin in margins])
        self._squares = _joined([margin.squares for margin in margins])
        self.tables = kernels.Tables(
            positions,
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
        """`rows` ascend."""
        other = copy(self)
        other.threads = threads or Threads()
        if len(rows) < self.n_rows:
            other.n_rows = len(rows)
            other.tables = self.tables._replace(positions=spill.take(self.tables.positions, rows))
            other._words = None if self._words is None else self._words[rows]
        return other

    def cells(self, weights: Floats) -> Floats:
        """(outputs, cells): the terms' tables."""
        cells = np.empty((len(weights), self.tables.cell_starts[-1]))
        for own, out in zip(weights, cells, strict=True):
            kernels.map_terms(self.tables, self._functions, True, own, out)
        return cells

    def times(self, weights: Floats) -> Floats:
        cells, values = self.cells(weights), spill.empty((len(weights), self.n_rows))
        values[:] = weights[:, :1]
        if self._words is not None:
            values += (self._words @ weights[:, 1 : self.bag_starts[-1]].T).T

        def add(row: int) -> None:
            for own, out in zip(cells, values[:, row : row + _BLOCK_ROWS], strict=True):
                kernels.add_terms(self.tables, own, 0, len(self.terms), row, out)

        self.threads.map(add, range(0, self.n_rows, _BLOCK_ROWS), self._work)
        return values

    def by_owner(self, weights: Floats, owners: list[list[int]]) -> Floats:
        """(outputs, owners, rows). Each bag, then each term, is shared equally by its owners."""
        count, bags = 1 + max(map(max, owners), default=0), len(self.bag_starts) - 1
        starts = np.append(self.bag_starts[:-1], self.tables.feature_starts)
        weights = weights / np.repeat([1, *map(len, owners)], np.diff(starts, prepend=0))
        values = np.zeros((len(weights), count, self.n_rows))
        for own, cells, out in zip(weights, self.cells(weights), values, strict=True):
            for term, lines in enumerate(owners, -bags):
                for line in lines:
                    if term >= 0:
                        kernels.add_terms(self.tables, cells, term, term + 1, 0, out[line])
                    elif self._words is not None:
                        first, last = self.bag_starts[bags + term : bags + term + 2]
                        out[line] += self._words[:, first - 1 : last - 1] @ own[first:last]
        return values

    def sums(self, values: Floats) -> Floats:
        """(outputs, cells): the sums of the values in each cell."""

        def of_run(start: int) -> Floats:
            sums = np.zeros((len(values), self.tables.cell_starts[-1]))
            for row in range(start, min(start + length, self.n_rows), _BLOCK_ROWS):
                for own, out in zip(values[:, row : row + _BLOCK_ROWS], sums, strict=True):
                    kernels.sum_by_cell(self.tables, own, row, out)
            return sums

        length = -(-self.n_rows // (_MOST_RUNS * _BLOCK_ROWS)) * _BLOCK_ROWS
        first, *rest = self.threads.map(of_run, range(0, self.n_rows, length), self._work)
        return sum(rest, first)

    def products(self, values: Floats, squared: bool = False, sums: Floats | None = None) -> Floats:
        """Of the values with each feature or, nearly, with its square."""
        out = np.empty((len(values), self.width))
        out[:, 0] = values.sum(axis=1)
        if self._words is not None:
            out[:, 1 : self.bag_starts[-1]] = (self._words.T @ values.T).T
        functions = self._squares if squared else self._functions
        for own, line in zip(self.sums(values) if sums is None else sums, out, strict=True):
            kernels.map_terms(self.tables, functions, False, own, line)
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
