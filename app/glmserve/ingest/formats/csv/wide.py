"""Rows of thousands of cells. Arrow spends 5 kB and 15 µs on each column of each block.

So it is given all the numbers as one column, and all the texts as another, which are then cut up.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from glmserve.arrays import Floats
from glmserve.ingest.values import float_values

_NEWLINE = ord("\n")
_CELLS_AT_ONCE = 1 << 16
# Around the cells, so that Arrow drops no byte-order mark and leaves no quote open unnoticed.
_GUARD = b"0\n"


@dataclass(frozen=True)
class WideColumns(Sequence[pa.ChunkedArray]):
    """A column becomes an Arrow array only when it is asked for."""

    wanted: Sequence[int]
    rows: int
    numbers: Floats
    """(columns, rows)"""
    texts: pa.Array
    """Column after column."""
    number_at: dict[int, int]
    text_at: dict[int, int]

    def __len__(self) -> int:
        return len(self.wanted)

    def __getitem__(self, place: Any) -> Any:
        found = self._column(self.wanted[place])
        is_numbers = isinstance(found, np.ndarray)
        return pa.chunked_array([pa.array(found, from_pandas=True) if is_numbers else found])

    def columns(self) -> Iterator[Floats | pa.Array]:
        return map(self._column, self.wanted)

    def _column(self, at: int) -> Floats | pa.Array:
        if at in self.number_at:
            return self.numbers[self.number_at[at]]
        return self.texts.slice(self.text_at[at] * self.rows, self.rows)


def number_matrix(arrays: Sequence[pa.ChunkedArray], places: list[int]) -> Floats:
    """(places, rows). Thousands are converted in one call."""
    if isinstance(arrays, WideColumns):
        lines = [arrays.number_at[arrays.wanted[place]] for place in places]
        is_all = lines == list(range(len(arrays.numbers)))
        return arrays.numbers if is_all else arrays.numbers[lines]
    chunks = [chunk for place in places for chunk in arrays[place].chunks]
    return float_values(pa.chunked_array(chunks, pa.float64())).reshape(len(places), -1)


def wide_columns(
    part: bytes,
    separator: str,
    fields: int,
    wanted: Sequence[int],
    plain: Collection[int],
    read: Callable[[bytes, pa.DataType], pa.ChunkedArray],
) -> WideColumns | None:
    """`read` takes a cell a line. None unless every line is a row, and no separator is quoted."""
    mark, lines = separator.encode(), part.splitlines()
    if len(mark) > 1 or not lines or any(line.count(mark) != fields - 1 for line in lines):
        return None
    rows = len(lines)
    for at, line in enumerate(lines):
        lines[at] = line.replace(mark, b"\n") + b"\n"

    def by_row(columns: list[int], type: pa.DataType) -> pa.ChunkedArray:
        found = read(b"".join([_GUARD, *_of_columns(lines, columns, fields), _GUARD]), type)
        if len(found) != rows * len(columns) + 2:
            raise pa.ArrowInvalid("A separator or a line end is inside quotes.")
        return found[1:-1]

    # A quote must be checked in an unwanted column too.
    among = range(fields) if b'"' in part else sorted(set(wanted))
    own, others = ([at for at in among if (at in plain) == kind] for kind in (True, False))
    try:
        numbers = float_values(by_row(own, pa.float64())).reshape(rows, -1).T.copy()
        texts = by_row(others, pa.string()).combine_chunks()
    except pa.ArrowInvalid:
        return None
    texts = texts.take(np.arange(len(texts), dtype=np.int32).reshape(rows, -1).T.ravel())
    number_at, text_at = ({at: n for n, at in enumerate(some)} for some in (own, others))
    return WideColumns(wanted, rows, numbers, texts, number_at, text_at)


def _of_columns(rows: list[bytes], columns: list[int], fields: int) -> Iterator[bytes]:
    """Of rows with a line for each cell, the lines of these columns."""
    if len(columns) in (0, fields):
        yield from rows if columns else ()
        return
    is_wanted, step = np.zeros(fields, bool), _CELLS_AT_ONCE // fields + 1
    is_wanted[columns] = True
    for first in range(0, len(rows), step):
        text = np.frombuffer(b"".join(rows[first : first + step]), np.uint8)
        sizes = np.diff(np.flatnonzero(text == _NEWLINE), prepend=-1)
        yield text[np.repeat(np.tile(is_wanted, len(sizes) // fields), sizes)].tobytes()
