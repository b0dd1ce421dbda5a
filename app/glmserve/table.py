"""A typed table, in memory or in a file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glmserve import spill
from glmserve.arrays import Bools, Ints
from glmserve.json_types import ColumnType, ValueFormat
from glmserve.stored_values import StoredValues

GAP_CODE = -1
BLOCK_ROWS = 1 << 19


def blocks_of(values: NDArray[Any] | StoredValues) -> Iterator[NDArray[Any]]:
    if 0 < len(values) <= BLOCK_ROWS:  # Quicker, for a table of many short columns.
        return iter((values[:],))
    return (values[first : first + BLOCK_ROWS] for first in range(0, len(values), BLOCK_ROWS))


@dataclass(frozen=True, slots=True)
class Column:
    """Its values, which must not be written to, are by type:

    number: float64, NaN for a gap, never infinite.
    date: float64 days since 1970-01-01, the time of day as the fraction, NaN for a gap.
    category, text: int32 positions in `levels`, which are sorted; GAP_CODE for a gap.
    """

    name: str
    type: ColumnType
    source: NDArray[Any] | StoredValues
    levels: Sequence[str] = ()
    format: ValueFormat | None = None
    first_row: int = 0
    """In a block of a table, the rows before it, so that messages can name the table's rows."""

    def __len__(self) -> int:
        return len(self.source)

    def __bool__(self) -> bool:
        return True

    @property
    def is_coded(self) -> bool:
        return self.type in ("category", "text")

    @property
    def values(self) -> NDArray[Any]:
        """All of them. Those of a file then take memory until `release`."""
        if isinstance(self.source, np.ndarray):
            return self.source
        return spill.by_blocks(len(self), self.read) if spill.is_on() else self.source.whole()

    def release(self) -> None:
        """Gives back the memory that `values` has taken. They can still be read."""
        if not isinstance(self.source, np.ndarray):
            self.source.release()

    def read(self, rows: Ints | slice) -> NDArray[Any]:
        """The values of these rows. Of a file, nothing else stays in memory."""
        return self.source[rows]

    def gather(self, rows: Ints | slice) -> NDArray[Any]:
        """For a job, which comes back to a column: from `values`, unless it spills."""
        if not spill.is_on():
            return self.values[rows]
        if isinstance(rows, slice):
            return self.read(rows)
        first, *others = spill.blocks(len(rows))
        if others and 4 * np.count_nonzero(np.diff(rows[first]) < 0) > first.stop:
            # Each block of shuffled rows would read the whole file.
            return spill.kept(self.read(slice(None))[rows])
        return spill.each(self.read, rows)

    def blocks(self) -> Iterator[NDArray[Any]]:
        """Its values, BLOCK_ROWS at a time."""
        return blocks_of(self.source)

    def count_gaps(self) -> int:
        return int(sum(map(np.count_nonzero, map(self.are_gaps, self.blocks()))))

    def extremes(self) -> tuple[float, float]:
        """The lowest and highest of its numbers or dates; NaN if it has none."""
        low = high = np.nan
        for block in self.blocks():
            low, high = np.fmin.reduce(block, initial=low), np.fmax.reduce(block, initial=high)
        return float(low), float(high)

    def are_gaps(self, values: NDArray[Any]) -> Bools:
        found: Bools = values == GAP_CODE if self.is_coded else np.isnan(values)
        return found

    def gaps(self) -> Bools:
        return self.are_gaps(self.values)

    def take(self, rows: Ints | slice) -> "Column":
        return replace(self, source=self.read(rows))


class Table:
    """Columns of one length, in file order."""

    def __init__(self, columns: Iterable[Column]) -> None:
        self.columns = {column.name: column for column in columns}
        self.n_rows = next((len(column) for column in self), 0)

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns.values())

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def take(self, rows: Ints | slice) -> "Table":
        return Table(column.take(rows) for column in self)
