"""The table on a sheet: its names, and the rows that hold its data."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

from glmserve.errors import InvalidInput
from glmserve.ingest.formats.base import FileToRead
from glmserve.ingest.formats.loose import text_of
from glmserve.ingest.formats.outline.footer import LAST_ROWS, Footer, LastRow, find_footer
from glmserve.ingest.formats.outline.head import SAMPLE_ROWS, Head, table_start
from glmserve.ingest.formats.outline.header import Top
from glmserve.ingest.formats.outline.label_rows import joined_names
from glmserve.ingest.formats.outline.rows import Row
from glmserve.ingest.formats.workbook.sheets import Sheet
from glmserve.wording import quoted

_SAMPLE_CELLS = 1 << 18
_FEWEST_SAMPLE_ROWS = 10


@dataclass(frozen=True)
class SheetTable:
    sheet: Sheet
    head: Head
    header: list[str]
    footer: Footer
    data: slice
    """Of the sheet's filled rows."""


def has_header_row(sheet: Sheet, file: FileToRead) -> bool:
    return not file.options.header_row or file.options.header_row in sheet.numbers


def find_table(sheet: Sheet, file: FileToRead) -> SheetTable:
    options, width = file.options, len(sheet.rows[0])
    if not has_header_row(sheet, file):
        raise InvalidInput(
            "invalid_option",
            f"header_row is {options.header_row}, but that row of {quoted(sheet.name)} is empty.",
            field="header_row",
        )
    skipped = bisect_left(sheet.numbers, options.header_row or 0)
    count = min(SAMPLE_ROWS, max(_SAMPLE_CELLS // width, _FEWEST_SAMPLE_ROWS))
    rows = [_row(sheet, at) for at in range(skipped, min(skipped + count, len(sheet.rows)))]
    top = Top(rows)
    head = Head.of(top, *table_start(top, file), file)
    start, data = skipped + head.size, rows[head.size :]
    header = joined_names(head.names) if head.names else [""] * width

    # A title may stand further left than the table and its notes.
    left = min(_indent(row.trimmed) for row in [*head.names, *data[:1]])
    last = [
        LastRow(row.number, row.trimmed[min(left, _indent(row.trimmed)) :], is_below_gap)
        for at in range(len(sheet.rows) - 1, start - 1, -1)[:LAST_ROWS]
        for row in [_row(sheet, at)]
        for is_below_gap in [bool(at) and sheet.numbers[at - 1] < row.number - 1]
    ]

    def above(number: int) -> list[Row]:
        earlier = (row for row in data if row.number < number)
        return [Row(row.cells[left:], row.number, row.number) for row in earlier]

    footer = find_footer(last, width - left, above, options.totals_row)
    return SheetTable(sheet, head, header, footer, slice(start, len(sheet.rows) - footer.size))


def data_rows(table: SheetTable) -> tuple[list[int], list[list[Any]]]:
    """Their numbers and their cells. A cell that is merged down several rows is in each."""
    numbers, rows = table.sheet.numbers[table.data], table.sheet.rows[table.data]
    for first, last, column in table.sheet.merges:
        at = bisect_left(numbers, first)
        if at < len(rows) and numbers[at] == first and 0 <= column < len(rows[at]):
            cell, at = rows[at][column], at + 1
            while at < len(rows) and numbers[at] <= last and rows[at][column] is None:
                rows[at][column], at = "" if cell is None else cell, at + 1
    return numbers, rows


def _row(sheet: Sheet, at: int) -> Row:
    return Row(list(map(text_of, sheet.rows[at])), sheet.numbers[at], sheet.numbers[at])


def _indent(cells: list[str]) -> int:
    return next((at for at, cell in enumerate(cells) if cell), 0)
