"""An uploaded CSV file's columns, without its empty rows and the repeats of its header."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmserve.arrays import Ints
from glmserve.ingest.formats.base import FileReader, no_rows
from glmserve.ingest.formats.csv.layout import CsvLayout
from glmserve.ingest.formats.csv.tokeniser import Tokeniser
from glmserve.ingest.formats.csv.wide import number_matrix
from glmserve.ingest.spool import SpooledValues
from glmserve.ingest.text_column import TextColumn
from glmserve.ingest.values import float_values
from glmserve.model.cells import is_missing_token, number_readings
from glmserve.table import Column


class CsvColumns:
    """A column that stops being plain numbers is read again as text, in one more pass for all."""

    def __init__(self, reader: FileReader, tokeniser: Tokeniser, layout: CsvLayout) -> None:
        self._reader, self._tokeniser, self._layout = reader, tokeniser, layout
        self._numbers: dict[int, SpooledValues] = {}
        self._texts: dict[int, TextColumn] = {}
        self.empty_rows = self.headers = 0

    def read(self) -> list[Column | TextColumn]:
        names, numbers, texts = self._layout.names, self._numbers, self._texts
        while unread := [at for at in range(len(names)) if at not in numbers and at not in texts]:
            self._read(unread)
        return [
            texts[at] if at in texts else Column(name, "number", numbers[at].finished())
            for at, name in enumerate(names)
        ]

    def _read(self, positions: list[int]) -> None:
        rows = self.empty_rows = self.headers = 0
        reader, numbers, texts = self._reader, list[int](), list[int]()
        for part in self._tokeniser.parts():
            if part is None:
                self._numbers.clear()
                self._texts.clear()
                return
            arrays = self._data_rows(*part)
            if not len(arrays[0]):
                continue
            if not rows:
                numbers = [at for at in positions if at in self._tokeniser.plain]
                texts = [at for at in positions if at not in self._tokeniser.plain]
                self._numbers |= {at: SpooledValues(reader.file.spool, "float64") for at in numbers}
                self._texts |= {at: reader.text_column(reader.names[at]) for at in texts}
            rows += len(arrays[0])
            numbers = self._add_numbers(numbers, arrays)
            for at in texts:
                self._texts[at].add(arrays[at])
            del part, arrays
        if not rows:
            raise no_rows()

    def _add_numbers(self, positions: list[int], arrays: Sequence[pa.ChunkedArray]) -> list[int]:
        """Returns the columns that can go on."""
        plain = self._tokeniser.plain
        if kept := [at for at in positions if at in plain]:
            values = number_matrix(arrays, kept)
            # Arrow takes "inf" for a number. As text, it is none.
            plain.difference_update(np.array(kept)[np.isinf(values).any(axis=1)].tolist())
            for at, own in zip(kept, values, strict=True):
                self._numbers[at].append(own)
        for at in set(positions) - plain:
            del self._numbers[at]
        return [at for at in kept if at in plain]

    def _data_rows(
        self, part: bytes, arrays: Sequence[pa.ChunkedArray]
    ) -> Sequence[pa.ChunkedArray]:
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
