"""One sheet of a workbook, with the types that its cells have."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from glmserve.ingest.cells import Cells, cell_too_long
from glmserve.ingest.formats import loose
from glmserve.ingest.formats.base import FileToRead, WantedColumns, no_rows
from glmserve.ingest.formats.outline.reader import OutlinedReader
from glmserve.ingest.formats.workbook.choice import choose_table
from glmserve.ingest.formats.workbook.markup import ods_merges, percent_columns
from glmserve.ingest.formats.workbook.mending import in_percent, mended
from glmserve.ingest.formats.workbook.sheets import check_sheet_size, read_sheets
from glmserve.ingest.formats.workbook.table import data_rows
from glmserve.ingest.names import column_names
from glmserve.ingest.text_column import TextColumn
from glmserve.json_types import ColumnType, ValueFormat
from glmserve.model.cells import Mark, is_missing_token
from glmserve.schemas.dataset import Reading
from glmserve.table import Column

_FRACTIONS = ValueFormat(version=2, symbol="%", fractions=True)


class WorkbookReader(OutlinedReader):
    title = "a workbook"
    unused_options = ("encoding", "separator")

    def __init__(self, file: FileToRead) -> None:
        super().__init__(file)
        format, sheets = read_sheets(file)
        table, warnings = choose_table(sheets, file)
        head = table.head
        if max(map(len, table.header)) > file.limits.max_cell_length:
            raise cell_too_long(f"Row {head.header_row}", file.limits.max_cell_length)
        self.header, self.names = table.header, column_names(table.header)
        self.warnings += [*warnings, *head.warnings(file.options, "row", ", ")]
        self.warnings += table.footer.warnings()
        self.reading = Reading(
            format=format,
            sheet=table.sheet.name,
            header_row=head.header_row,
            label_rows=head.label_rows,
            units_row=bool(head.units),
            totals_row=table.footer.has_totals,
        )
        if format == "ods":
            table.sheet.merges = ods_merges(file.path, table.sheet)
        self._numbers, self._rows = data_rows(table)
        self._percent = percent_columns(file.path, format, table.sheet)
        self._header_cells = head.names[0].trimmed if head.names else None
        if not self._rows:
            raise no_rows()

    def whole(self, types: Mapping[str, ColumnType]) -> list[Column | TextColumn]:
        rows = [row for row in self._rows if not self._repeats_header(row)]
        empty = self._numbers[-1] - self._numbers[0] + 1 - len(self._numbers)
        self.warn_of_rows(empty, len(self._rows) - len(rows))
        if not rows:
            raise no_rows()
        self._rows = []
        columns = [[self._part(at, rows)] for at in range(len(self.names))]
        del rows
        return [
            replace(one, format=_FRACTIONS)
            if isinstance(one, Column) and not one.format and self._is_in_percent(at)
            else one
            for at, one in enumerate(loose.whole_columns(self, columns, types))
        ]

    def known_mark(self, labels: Collection[int] = ()) -> Mark | None:
        columns = zip(*self._rows[: loose.MOST_WITNESSES], strict=True)
        parts = (cells for at, cells in enumerate(columns) if at not in labels)
        return super().known_mark() or loose.proven_mark(parts)

    def blocks(self, wanted: WantedColumns) -> Iterator[list[Column | Cells]]:
        """One, since the sheet is in memory. Empty rows stay, to keep the answers aligned."""
        first, empty = self._numbers[0], [None] * len(self.names)
        by_number = dict(zip(self._numbers, self._rows, strict=True))
        rows = [by_number.get(number, empty) for number in range(first, self._numbers[-1] + 1)]
        check_sheet_size(len(rows), len(wanted.positions), self.file.limits)
        parts = [self._part(at, rows, wanted.formats.get(at)) for at in wanted.positions]
        yield loose.wanted_columns(self, parts, wanted)

    def _part(
        self, at: int, rows: list[list[Any]], stored: ValueFormat | None = None
    ) -> loose.Part:
        cells, is_shown = [row[at] for row in rows], self._is_in_percent(at)
        if stored and stored.symbol == "%" and not stored.fractions:
            cells = in_percent(self.names[at], cells, is_shown)
        if is_shown:  # Without words, it stays a column of numbers, which can have a format.
            cells = [None if type(one) is str and is_missing_token(one) else one for one in cells]
        part = loose.packed(cells)
        if part is cells or self.reading.format == "ods":
            part = loose.packed(mended(self.names[at], cells, self.file.options))
        return part

    def _is_in_percent(self, at: int) -> bool | None:
        return None if self._percent is None else at in self._percent

    def _repeats_header(self, row: list[Any]) -> bool:
        header = self._header_cells
        if header is None or (type(row[0]) is not str and header[0][:1].isalpha()):
            return False
        return all(
            loose.text_of(one).strip() == name for one, name in zip(row, header, strict=True)
        )
