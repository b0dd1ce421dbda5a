"""CSV files, in any common dialect."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from glmserve.arrays import Floats
from glmserve.errors import TooLarge
from glmserve.ingest.cells import Cells
from glmserve.ingest.formats.base import FileToRead, WantedColumns, no_rows
from glmserve.ingest.formats.csv.columns import CsvColumns
from glmserve.ingest.formats.csv.layout import CsvLayout, find_layout
from glmserve.ingest.formats.csv.plain import PlainColumns, plain_columns, sample_marks
from glmserve.ingest.formats.csv.tokeniser import Body, Tokeniser
from glmserve.ingest.formats.outline.reader import OutlinedReader
from glmserve.ingest.text_column import TextColumn
from glmserve.ingest.values import ambiguous_number, float_values
from glmserve.json_types import ColumnType
from glmserve.model.cells import Mark, number_readings
from glmserve.schemas.dataset import Reading
from glmserve.settings import Limits
from glmserve.table import Column

_BYTES_A_CELL = 4
_CELLS_ALWAYS_ALLOWED = 1_000_000


class CsvReader(OutlinedReader):
    title = "a CSV file"
    unused_options = ("sheet",)

    def __init__(self, file: FileToRead) -> None:
        super().__init__(file)
        layout = self._layout = find_layout(self.file)
        self.header, self.names = layout.header, layout.names
        self.warnings += layout.warnings
        self.reading = Reading(
            format="csv",
            encoding=file.encoding,
            separator=layout.separator,
            header_row=layout.header_row,
            label_rows=layout.label_rows,
            units_row=layout.units_row,
            totals_row=layout.totals_row,
        )
        # A spreadsheet that groups thousands with points separates with neither commas nor spaces.
        self.usual_mark = "." if layout.separator in ", " else None

    def whole(self, types: Mapping[str, ColumnType]) -> list[Column | TextColumn]:
        file, layout = self.file, self._layout
        if layout.end <= layout.start:
            raise no_rows()
        _check_size(Body.of(file.path, layout), file.limits)
        free = {at for at, name in enumerate(self.names) if name not in types}
        plain = plain_columns(layout, file.options.mark, free)
        self.converted_marks = plain.proven
        tokeniser = Tokeniser(file, layout, range(len(self.names)), plain)
        columns = CsvColumns(self, tokeniser, layout)
        raw = columns.read()
        texts = [one for one in raw if isinstance(one, TextColumn)]
        for text in texts:
            text.check_length()
        if tokeniser.has_quotes and any(text.has_line_break() for text in texts):
            tokeniser.check_lines()
        self.warn_of_rows(columns.empty_rows, columns.headers)
        return raw

    def known_mark(self, ignored: Collection[int] = ()) -> Mark | None:
        marks = sample_marks(self._layout, ignored)
        return super().known_mark() or (marks.pop() if len(marks) == 1 else None)

    def blocks(self, wanted: WantedColumns) -> Iterator[list[Column | Cells]]:
        file, layout, numbers = self.file, self._layout, wanted.numbers
        is_between_commas = layout.separator == "," and len(self.names) > 1
        if numbers[","] and is_between_commas and not self.known_mark(wanted.lists):
            _refuse_doubtful_points(layout, numbers[","])
        if layout.end <= layout.start:
            # Empty rows at the end are a spreadsheet's leftovers, unless they are all there is.
            layout = replace(layout, end=file.path.stat().st_size)
            if layout.totals_row or not Body.of(file.path, layout).has_separator():
                raise no_rows()
        mark = max(numbers, key=lambda mark: len(numbers[mark]))
        tokeniser = Tokeniser(file, layout, wanted.positions, PlainColumns(mark, numbers[mark]))
        layout.sample.clear()  # It has served, and a wide file's is half a million texts.
        names = [self.names[at] for at in wanted.positions]
        for block in tokeniser.blocks():
            yield [_convert(*column, file.limits) for column in zip(names, block, strict=True)]


def _refuse_doubtful_points(layout: CsvLayout, columns: Collection[int]) -> None:
    """Training took 1.250 for 1250 in these columns, but between commas it is usually 1.25."""
    for at in columns:
        for text in (row.trimmed[at] for row in layout.sample if at < len(row.cells)):
            point, comma = number_readings(text)
            if abs(point) < abs(comma):
                raise ambiguous_number(layout.names[at], text)


def _check_size(body: Body, limits: Limits) -> None:
    """A file of bare separators would take eight times its size on the disk."""
    most = max(limits.max_upload_bytes // _BYTES_A_CELL, _CELLS_ALWAYS_ALLOWED)
    if body.end - body.start > most and body.count_cells() > most:
        raise TooLarge(
            "too_many_cells",
            f"The file has more than {most:,} cells (a quarter of max_upload_bytes). "
            "Send fewer rows or columns.",
        )


def _convert(name: str, array: Floats | pa.Array, limits: Limits) -> Column | Cells:
    if isinstance(array, np.ndarray):
        return Column(name, "number", array)
    if pa.types.is_floating(array.type):
        return Column(name, "number", float_values(array))
    return Cells.of(name, array, limits.max_cell_length)
