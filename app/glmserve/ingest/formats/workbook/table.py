"""The table on a sheet: its names, and the rows that hold its data."""

from collections.abc import Iterator
from dataclasses import dataclass

from glmserve.errors import InvalidInput
from glmserve.ingest.formats.base import FileToRead
from glmserve.ingest.formats.loose import text_of
from glmserve.ingest.formats.outline.footer import LAST_ROWS, Footer, LastRow, find_footer
from glmserve.ingest.formats.outline.head import SAMPLE_ROWS, Head, table_start
from glmserve.ingest.formats.outline.header import Top
from glmserve.ingest.formats.outline.label_rows import joined_names
from glmserve.ingest.formats.outline.rows import Row
from glmserve.ingest.formats.workbook.block import Block
from glmserve.ingest.formats.workbook.sheet import Sheet
from glmserve.wording import quoted

_SAMPLE_CELLS = 1 << 18
_FEWEST_SAMPLE_ROWS = 10


@dataclass(frozen=True)
class SheetTable:
    sheet: Sheet
    head: Head
    header: list[str]
    footer: Footer
    data: range
    """Of the sheet's filled rows."""


def has_header_row(sheet: Sheet, file: FileToRead) -> bool:
    number = file.options.header_row
    return not number or sheet.rows_above(number) < sheet.rows_above(number + 1)


def find_table(sheet: Sheet, file: FileToRead) -> SheetTable:
    options, width = file.options, sheet.width
    if not has_header_row(sheet, file):
        raise InvalidInput(
            "invalid_option",
            f"header_row is {options.header_row}, but that row of {quoted(sheet.name)} is empty.",
            field="header_row",
        )
    skipped = sheet.rows_above(options.header_row or 0)
    count = min(SAMPLE_ROWS, max(_SAMPLE_CELLS // width, _FEWEST_SAMPLE_ROWS))
    rows = _rows(sheet, range(skipped, skipped + count))
    top = Top(rows)
    head = Head.of(top, *table_start(top, file), file)
    start, data = skipped + head.size, rows[head.size :]
    header = joined_names(head.names) if head.names else [""] * width

    # A title may stand further left than the table and its notes.
    left = min(_indent(row.trimmed) for row in [*head.names, *data[:1]])
    end = _rows(sheet, range(max(sheet.height - LAST_ROWS - 1, 0), sheet.height))
    last = [
        LastRow(row.number, row.trimmed[min(left, _indent(row.trimmed)) :], is_below_gap)
        for at in range(len(end) - 1, -1, -1)[: min(LAST_ROWS, sheet.height - start)]
        for row in [end[at]]
        for is_below_gap in [bool(at) and not row.follows(end[at - 1])]
    ]

    def above(number: int) -> list[Row]:
        earlier = (row for row in data if row.number < number)
        return [Row(row.cells[left:], row.number, row.number) for row in earlier]

    footer = find_footer(last, width - left, above, options.totals_row)
    return SheetTable(sheet, head, header, footer, range(start, sheet.height - footer.size))


def data_blocks(table: SheetTable, most_rows: int | None = None) -> Iterator[Block]:
    """A cell that is merged down several rows is in each."""
    sheet = table.sheet
    return sheet.merges.filled(sheet.blocks(table.data[:most_rows]), sheet.left)


def _rows(sheet: Sheet, positions: range) -> list[Row]:
    return [
        Row(list(map(text_of, cells)), number, number)
        for block in sheet.blocks(positions)
        for number, cells in zip(*block, strict=True)
    ]


def _indent(cells: list[str]) -> int:
    return next((at for at, cell in enumerate(cells) if cell), 0)
