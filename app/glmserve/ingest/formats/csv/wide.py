"""Rows of thousands of cells. Arrow spends 5 kB and 15 µs on each column of each block.

So it is given all the numbers as one column, and all the texts as another, which are then cut up.
"""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from glmserve.ingest.values import float_values

_NEWLINE = ord("\n")
# Around the cells, so that Arrow drops no byte-order mark and leaves no quote open unnoticed.
_GUARD = b"0\n"


def wide_columns(
    part: bytes,
    separator: str,
    fields: int,
    wanted: Sequence[int],
    plain: Collection[int],
    read: Callable[[bytes, pa.DataType], pa.ChunkedArray],
) -> list[pa.ChunkedArray] | None:
    """`read` takes a cell a line. None unless every line is a row, and no separator is quoted."""
    mark = separator.encode()
    lines = part.splitlines()
    if len(mark) > 1 or not lines or any(line.count(mark) != fields - 1 for line in lines):
        return None
    rows, cells = len(lines), b"\n".join([*lines, b""]).replace(mark, b"\n")
    del lines
    found: dict[int, pa.ChunkedArray] = {}
    # A quote must be checked in an unwanted column too.
    among = range(fields) if b'"' in part else wanted
    for type, is_number in ((pa.float64(), True), (pa.string(), False)):
        if not (own := sorted({at for at in among if (at in plain) == is_number})):
            continue
        try:
            by_row = read(b"".join([_GUARD, _of_columns(cells, own, fields), _GUARD]), type)
        except pa.ArrowInvalid:
            return None
        if len(by_row) != rows * len(own) + 2:  # A separator or a line end was inside quotes.
            return None
        by_column = pa.chunked_array([_transposed(by_row[1:-1], rows)])
        found |= {at: by_column.slice(place * rows, rows) for place, at in enumerate(own)}
    return [found[at] for at in wanted]


def _of_columns(cells: bytes, columns: list[int], fields: int) -> bytes | memoryview:
    if len(columns) == fields:
        return cells
    text, is_wanted = np.frombuffer(cells, np.uint8), np.zeros(fields, bool)
    is_wanted[columns] = True
    sizes = np.diff(np.flatnonzero(text == _NEWLINE), prepend=-1)
    kept: NDArray[np.uint8] = text[np.repeat(np.tile(is_wanted, len(sizes) // fields), sizes)]
    return kept.data


def _transposed(by_row: pa.ChunkedArray, rows: int) -> pa.Array:
    if pa.types.is_floating(by_row.type):
        return pa.array(float_values(by_row).reshape(rows, -1).T.ravel(), from_pandas=True)
    order = np.arange(len(by_row), dtype=np.int32).reshape(rows, -1).T.ravel()
    return by_row.combine_chunks().take(order)
