"""An uploaded CSV file's columns, without its empty rows and the repeats of its header."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmserve.arrays import Ints
from glmserve.ingest.formats.base import FileReader, no_rows
from glmserve.ingest.formats.csv.layout import CsvLayout
from glmserve.ingest.formats.csv.tokeniser import Tokeniser
from glmserve.ingest.spool import SpooledValues
from glmserve.ingest.text_column import TextColumn
from glmserve.ingest.values import float_values
from glmserve.model.cells import is_missing_token, number_readings
from glmserve.table import Column


class CsvColumns:
    """A column that stops being plain numbers is read again as text, in one more pass for all."""

    def __init__(self, reader: FileReader, tokeniser: Tokeniser, layout: CsvLayout) -> None:
        self._reader, self._tokeniser, self._layout = reader, tokeniser, layout
        self._columns: dict[int, SpooledValues | TextColumn] = {}
        self.empty_rows = self.headers = 0

    def read(self) -> list[Column | TextColumn]:
        names = self._layout.names
        while unread := [at for at in range(len(names)) if at not in self._columns]:
            self._read(unread)
        return [
            one if isinstance(one, TextColumn) else Column(name, "number", one.finished())
            for name, one in zip(names, map(self._columns.get, range(len(names))), strict=True)
            if one is not None
        ]

    def _read(self, positions: list[int]) -> None:
        rows = self.empty_rows = self.headers = 0
        for part in self._tokeniser.parts():
            if part is None:
                self._columns.clear()
                return
            arrays = self._data_rows(*part)
            if not rows:
                self._columns |= {at: self._new_column(at) for at in positions}
            if len(arrays[0]):
                rows += len(arrays[0])
                positions = [at for at in positions if self._add(at, arrays[at])]
            del part, arrays
        if not rows:
            raise no_rows()

    def _new_column(self, at: int) -> SpooledValues | TextColumn:
        if at in self._tokeniser.plain:
            return SpooledValues(self._reader.file.spool, "float64")
        return self._reader.text_column(self._layout.names[at])

    def _add(self, at: int, array: pa.ChunkedArray) -> bool:
        """Whether the column can go on."""
        column, plain = self._columns[at], self._tokeniser.plain
        if isinstance(column, TextColumn):
            column.add(array)
            return True
        # Arrow takes "inf" for a number. As text, it is none.
        if at in plain and not np.isinf(values := float_values(array)).any():
            column.append(values)
            return True
        plain.discard(at)
        del self._columns[at]
        return False

    def _data_rows(self, part: bytes, arrays: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
        unwanted = [[""] * len(arrays), *([self._layout.header] if self._layout.header_row else [])]
        if not any(len(_rows_like(arrays, cells)) for cells in unwanted):
            return arrays
        # Only the text tells an empty row from a row of NA.
        texts = self._tokeniser.as_text(part) if self._tokeniser.plain else arrays
        empty, *headers = (_rows_like(texts, cells) for cells in unwanted)
        self.empty_rows += len(empty)
        self.headers += sum(map(len, headers))
        keep = np.ones(len(arrays[0]), dtype=bool)
        keep[np.concatenate([empty, *headers])] = False
        mask = pa.array(keep)
        return [array.filter(mask) for array in arrays]


def _rows_like(arrays: Sequence[pa.ChunkedArray], cells: Sequence[str]) -> Ints:
    """Those that have these cells, or in a column of numbers may have.

    It narrows the candidates a column at a time; most files have none after the first.
    """
    rows: Ints | None = None
    for array, cell in zip(arrays, cells, strict=True):
        part = array if rows is None else array.take(rows)
        if not pa.types.is_floating(array.type):
            equal = pc.equal(pc.utf8_trim_whitespace(part), cell).to_numpy()
        elif is_missing_token(cell):
            equal = part.is_null().to_numpy()
        else:
            equal = np.isin(float_values(part), number_readings(cell))
        rows = np.flatnonzero(equal) if rows is None else rows[equal]
        if not len(rows):
            break
    assert rows is not None
    return rows
