"""A long column's figures, gathered a block at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glmserve.arrays import Floats, Ints
from glmserve.sampling import Reservoir
from glmserve.table import Column

MOST_DISTINCT = 1 << 16
_LEVELS_AT_ONCE = 1 << 22
_ODD = np.uint64(0x9E3779B97F4A7C15)


class NumberTally:
    """Of a column's values without its gaps, after `change`."""

    def __init__(self, column: Column, change: Callable[[Floats], Floats] = np.asarray) -> None:
        self._column, self._change = column, change
        self.count, self.low, self.high, self.are_whole = 0, np.inf, -np.inf, True
        for values in self._blocks():
            self.count += len(values)
            self.low, self.high = min(self.low, values.min()), max(self.high, values.max())
            self.are_whole = self.are_whole and bool((values == np.floor(values)).all())

    def _blocks(self) -> Iterator[Floats]:
        for block in self._column.blocks():
            gaps = np.isnan(block)
            if len(values := block[~gaps] if gaps.any() else block):
                yield self._change(values)

    def central_sums(self) -> tuple[float, float, float, float]:
        """The mean; the sums of the deviations' squares and cubes; and the deviations' unit."""
        unit = np.ldexp(1.0, np.frexp(max(-self.low, self.high))[1] - 1)
        mean = sum((values / unit).sum() for values in self._blocks()) / self.count
        mean = self.low / unit if self.low == self.high else mean
        second = third = 0.0
        for values in self._blocks():
            deviations = values / unit - mean
            squares = deviations * deviations
            second, third = second + squares.sum(), third + np.einsum("i,i", squares, deviations)
        return mean * unit, second, third, unit

    def counts_below(self, edges: Floats) -> list[int]:
        found = np.zeros(len(edges), np.int64)
        for values in self._blocks():
            found += np.array([np.count_nonzero(values < edge) for edge in edges], int)
        counts: list[int] = found.tolist()
        return counts

    def sample(self) -> Floats:
        drawn = Reservoir()
        for values in self._blocks():
            drawn.add(values)
        return drawn.items()

    def distinct(self) -> int:
        """Exact up to MOST_DISTINCT. Beyond, the density of the smallest hashes tells it."""
        smallest, limit = np.empty(0, np.uint64), np.uint64(2**64 - 1)
        for values in self._blocks():
            hashes = (values + 0.0).view(np.uint64)
            for _ in range(2):
                hashes ^= hashes >> np.uint64(32)
                hashes *= _ODD
            ordered = np.sort(np.concatenate([smallest, hashes[hashes <= limit]]))
            smallest = ordered[np.append(True, ordered[1:] > ordered[:-1])][: MOST_DISTINCT + 1]
            if len(smallest) > MOST_DISTINCT:
                limit = smallest[-1]
        if len(smallest) <= MOST_DISTINCT:
            return len(smallest)
        return int(np.clip(MOST_DISTINCT * 2.0**64 / float(limit), len(smallest), self.count))


def level_counts(column: Column) -> Iterable[tuple[int, Ints]]:
    """The rows of each level: for a run of levels at a time, with the code of its first."""
    for first in range(0, len(column.levels), _LEVELS_AT_ONCE):
        counts = np.zeros(min(len(column.levels) - first, _LEVELS_AT_ONCE), np.int64)
        for codes in column.blocks():
            np.add.at(counts, codes[(codes >= first) & (codes < first + len(counts))] - first, 1)
        yield first, counts


def value_counts(column: Column, values: NDArray[Any]) -> Ints:
    """The rows that have each of a few values."""
    found = np.zeros(len(values), np.int64)
    for block in column.blocks():
        found += np.array([np.count_nonzero(block == value) for value in values], int)
    return found
