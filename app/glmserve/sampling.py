"""Some of a large table's rows, in bounded memory."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glmserve.arrays import Ints
from glmserve.stored_values import StoredLevels, StoredValues
from glmserve.table import GAP_CODE, Column, Table

SAMPLE_ROWS = 250_000


class Reservoir:
    """A seeded sample of all that is added, in the order that it came. A few are all kept."""

    def __init__(self, size: int | None = None) -> None:
        self._size, self._random = size or SAMPLE_ROWS, np.random.default_rng(0)
        self._items: list[NDArray[Any]] = []
        self._lots: list[NDArray[Any]] = []
        self._limit = 1.0

    def add(self, items: NDArray[Any]) -> None:
        lots = self._random.random(len(items))
        drawn = np.flatnonzero(lots <= self._limit)
        self._items.append(items[drawn])
        self._lots.append(lots[drawn])
        if sum(map(len, self._lots)) > 2 * self._size:
            self.items()

    def items(self) -> NDArray[Any]:
        items, lots = np.concatenate(self._items), np.concatenate(self._lots)
        if len(lots) > self._size:
            self._limit = np.partition(lots, self._size - 1)[self._size - 1]
            items, lots = items[lots <= self._limit], lots[lots <= self._limit]
        self._items, self._lots = [items], [lots]
        return items


class _UnheldValues(StoredValues):
    def __init__(self, column: Column, rows: Ints | range) -> None:
        self._column, self._rows = column, rows

    def __len__(self) -> int:
        return len(self._rows)

    def _span(self, first: int, end: int) -> NDArray[Any]:
        rows = self._rows[first:end]
        return self._column.read(slice(rows.start, rows.stop) if isinstance(rows, range) else rows)


class _PickedValues(_UnheldValues):
    _whole: NDArray[Any] | None = None

    def whole(self) -> NDArray[Any]:
        if self._whole is None:
            self._whole = self[:]
        return self._whole

    def release(self) -> None:
        self._whole = None


def picked(columns: Iterable[Column], rows: Ints | range) -> Table:
    """As `Table.take`, but a column is read only when it is wanted.

    One with more levels than these rows keeps only those that they have.
    """
    return Table(_picked(column, rows) for column in columns)


def unheld(column: Column) -> Column:
    """Its `values` are read afresh each time, and never kept."""
    return replace(column, source=_UnheldValues(column, range(len(column))))


def _picked(column: Column, rows: Ints | range) -> Column:
    values = _PickedValues(column, rows)
    if len(column.levels) <= len(rows):
        return replace(column, source=values)
    used, codes = np.unique(np.append(values[:], GAP_CODE), return_inverse=True)
    levels = column.levels
    return replace(
        column,
        source=(codes[:-1] + GAP_CODE).astype(np.int32),
        levels=levels.picked(used[1:])
        if isinstance(levels, StoredLevels)
        else tuple(levels[code] for code in used[1:].tolist()),
    )
