"""One sheet of a workbook, with the types that its cells have."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from glmserve.ingest.cells import Cells, cell_too_long
from glmserve.ingest.formats import loose
from glmserve.ingest.formats.base import FileToRead, WantedColumns, no_rows
from glmserve.ingest.formats.outline.reader import OutlinedReader
from glmserve.ingest.formats.workbook.block import Rows, with_empty_rows
from glmserve.ingest.formats.workbook.choice import choose_table
from glmserve.ingest.formats.workbook.markup import ods_merges, percent_columns
from glmserve.ingest.formats.workbook.mending import Mender
from glmserve.ingest.formats.workbook.sheets import check_sheet_size, read_sheets
from glmserve.ingest.formats.workbook.table import data_blocks
from glmserve.ingest.names import column_names
from glmserve.ingest.spool import Series
from glmserve.ingest.text_column import TextColumn
from glmserve.json_types import ColumnType, ValueFormat
from glmserve.model.cells import Mark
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
        self._table = table
        self._percent = percent_columns(file.path, format, table.sheet)
        self._header_cells = head.names[0].trimmed if head.names else None
        if not table.data:
            raise no_rows()

    def whole(self, types: Mapping[str, ColumnType]) -> list[Column | TextColumn]:
        blocks = filter(None, (self._without_headers(one.rows) for one in data_blocks(self._table)))
        columns, count = self._mended(blocks, range(len(self.names)), {})
        filled = len(self._table.data)
        self.warn_of_rows(self._rows_with_empty() - filled, filled - count)
        if not count:
            raise no_rows()
        del self._table  # Its room on the disk comes back.
        return [
            replace(one, format=_FRACTIONS)
            if isinstance(one, Column) and not one.format and self._is_in_percent(at)
            else one
            for at, one in enumerate(loose.whole_columns(self, columns, types, by_opening=True))
        ]

    def known_mark(self, labels: Collection[int] = ()) -> Mark | None:
        texts = {
            at
            for block in data_blocks(self._table, loose.MOST_WITNESSES)
            for at, cells in enumerate(zip(*block.rows, strict=True))
            if at not in labels and str in set(map(type, cells))
        }
        spool = self.file.spool.apart()
        columns = {at: Series[loose.Part](spool) for at in sorted(texts)}
        for block in data_blocks(self._table, loose.MOST_WITNESSES) if texts else ():
            for column, cells in zip(columns.values(), _columns(block.rows, columns), strict=True):
                column.append(cells, loose.size_of(cells))
        return super().known_mark() or loose.proven_mark(map(loose.opening, columns.values()))

    def blocks(self, wanted: WantedColumns) -> Iterator[list[Column | Cells]]:
        """Empty rows stay, to keep the answers aligned."""
        check_sheet_size(self._rows_with_empty(), len(wanted.positions), self.file.limits)
        blocks = with_empty_rows(data_blocks(self._table))
        columns, _ = self._mended(blocks, wanted.positions, wanted.formats)
        for parts in zip(*columns, strict=True):
            yield loose.wanted_columns(self, parts, wanted)

    def _mended(
        self,
        blocks: Iterator[Rows],
        positions: Sequence[int],
        stored: Mapping[int, ValueFormat],
    ) -> tuple[list[Series[loose.Part]], int]:
        """Those columns, in a part for each block, and the number of their rows."""
        is_ods, count = self.reading.format == "ods", 0
        menders = {
            at: Mender(self.names[at], self.file, is_ods, self._is_in_percent(at), stored.get(at))
            for at in positions
        }
        for rows in blocks:
            count += len(rows)
            for mender, cells in zip(menders.values(), _columns(rows, menders), strict=True):
                mender.add(cells)
        columns = {at: mender.finished() for at, mender in menders.items()}
        return [columns[at] for at in positions], count

    def _rows_with_empty(self) -> int:
        sheet, data = self._table.sheet, self._table.data
        return sheet.number(data[-1]) - sheet.number(data[0]) + 1

    def _is_in_percent(self, at: int) -> bool | None:
        return None if self._percent is None else at in self._percent

    def _without_headers(self, rows: Rows) -> Rows:
        if (header := self._header_cells) is None:
            return rows
        is_word = header[0][:1].isalpha()

        def repeats(row: list[Any]) -> bool:
            pairs = zip(row, header, strict=True)
            return all(loose.text_of(one).strip() == name for one, name in pairs)

        return [
            row
            for row in rows
            if (row[0].strip() != header[0] if type(row[0]) is str else is_word) or not repeats(row)
        ]


def _columns(rows: Rows, positions: Collection[int]) -> Iterator[Sequence[Any]]:
    if len(positions) == len(rows[0]):
        return zip(*rows, strict=True)
    return (list(map(itemgetter(at), rows)) for at in positions)
