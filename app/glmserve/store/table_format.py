"""A table as a file: its columns one after another, and then a JSON index of them.

Both writing and reading take a block at a time. Each array is little-endian and starts at a
multiple of 64 bytes. In a large table, it has the narrowest type that loses nothing. The index ends
with its size.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from glmserve.json_types import ColumnType, ValueFormat
from glmserve.packing import Packing, integer_packing, number_packing
from glmserve.store.arrow_format import open_arrow_table
from glmserve.stored_values import FileValues, OpenFile, StoredLevels
from glmserve.table import Column, Table, blocks_of

_MAGIC = b"glmserve table 2"
_ALIGNMENT = 64
# Unpacking takes time whenever a job reads a column, which a smaller table's size doesn't repay.
_MOST_ROWS_UNPACKED = 250_000
# So many cells are packed however few their rows, and with decimals, which take a division each.
_MANY_CELLS = 1 << 25
_MOST_DECIMALS = 9
_MOST_LEVELS_IN_INDEX, _MOST_TEXT_IN_INDEX = 100, 4_000


class _Levels(msgspec.Struct):
    count: int
    bounds_start: int
    text_start: int
    text_bytes: int


class _Entry(msgspec.Struct):
    name: str
    type: ColumnType
    format: int | None
    """Its position among the index's formats."""
    start: int
    packing: Packing
    levels: tuple[str, ...] | _Levels


class _Index(msgspec.Struct):
    rows: int
    formats: list[str]
    columns: list[_Entry]


class _Writer:
    def __init__(self, write: Callable[[Any], int], table: Table) -> None:
        self._write, self._size = write, write(_MAGIC)
        is_large = table.n_rows * len(table.columns) >= _MANY_CELLS
        self._packs = is_large or table.n_rows > _MOST_ROWS_UNPACKED
        self._most_decimals = _MOST_DECIMALS if is_large else 0
        self.formats: dict[str, int] = {}

    def column(self, column: Column) -> _Entry:
        packing, format = self._packing(column), None
        if column.format:
            format = self.formats.setdefault(column.format.model_dump_json(), len(self.formats))
        start = self._array(map(packing.pack, column.blocks()))
        return _Entry(column.name, column.type, format, start, packing, self._levels(column.levels))

    def _packing(self, column: Column) -> Packing:
        if not self._packs:
            return Packing(_dtype(column.type))
        if column.is_coded:
            return integer_packing(len(column.levels) - 1) or Packing("int32")
        return number_packing(column.blocks(), self._most_decimals)

    def _levels(self, levels: Sequence[str]) -> tuple[str, ...] | _Levels:
        if len(levels) <= _MOST_LEVELS_IN_INDEX and sum(map(len, levels)) <= _MOST_TEXT_IN_INDEX:
            return tuple(levels)
        if not isinstance(levels, StoredLevels):
            texts = [level.encode() for level in levels]
            bounds = np.cumsum([0, *map(len, texts)], dtype=np.int64)
            levels = StoredLevels(bounds, np.frombuffer(b"".join(texts), np.uint8))
        starts = self._array(blocks_of(levels.bounds)), self._array(blocks_of(levels.text))
        return _Levels(len(levels), *starts, len(levels.text))

    def _array(self, blocks: Iterable[NDArray[Any]]) -> int:
        """Its first byte."""
        start = self._size = self._size + self._write(bytes(-self._size % _ALIGNMENT))
        for block in blocks:
            self._size += self._write(block.data)
        return int(start)


def write_table(table: Table, write: Callable[[Any], int]) -> None:
    writer = _Writer(write, table)
    entries = [writer.column(column) for column in table]
    index = msgspec.json.encode(_Index(table.n_rows, list(writer.formats), entries))
    write(index + len(index).to_bytes(8, "little"))


def open_table(path: Path) -> Table:
    """Only the index is read now. The columns stay valid if the file is deleted."""
    file = OpenFile(path)
    if file.mapped[: len(_MAGIC)] != _MAGIC:
        return open_arrow_table(file)
    size = int.from_bytes(file.mapped[-8:], "little")
    index = msgspec.json.decode(file.mapped[-8 - size : -8], type=_Index)
    formats = [ValueFormat.model_validate_json(text) for text in index.formats]
    return Table(
        Column(
            entry.name,
            entry.type,
            FileValues(file, entry.start, index.rows, _dtype(entry.type), entry.packing),
            _stored(file, entry.levels) if isinstance(entry.levels, _Levels) else entry.levels,
            None if entry.format is None else formats[entry.format],
        )
        for entry in index.columns
    )


def _stored(file: OpenFile, levels: _Levels) -> StoredLevels:
    return StoredLevels(
        FileValues(file, levels.bounds_start, levels.count + 1, "int64"),
        FileValues(file, levels.text_start, levels.text_bytes, "uint8"),
    )


def _dtype(type: ColumnType) -> str:
    return "int32" if type in ("category", "text") else "float64"
