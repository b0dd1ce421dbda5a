"""Which sheet holds the table, where the options name none."""

from collections.abc import Sequence
from itertools import chain, islice

from glmserve.errors import InvalidInput
from glmserve.ingest.formats.base import FileToRead
from glmserve.ingest.formats.workbook.sheet import Sheet
from glmserve.ingest.formats.workbook.table import SheetTable, find_table, has_header_row
from glmserve.json_types import Notice
from glmserve.model.cells import level_key
from glmserve.wording import listed, quoted

_MOST_ROWS_COUNTED = 1_000


def choose_table(sheets: Sequence[Sheet], file: FileToRead) -> tuple[SheetTable, list[Notice]]:
    if not sheets:
        raise InvalidInput(
            "empty_file",
            "The workbook has no visible sheet with cells. Name a hidden one with the sheet option."
            if file.options.sheet is None
            else f"The sheet {quoted(file.options.sheet)} is empty. Name another.",
            field="sheet",
        )
    sheets = [sheet for sheet in sheets if has_header_row(sheet, file)] or sheets[:1]
    if file.expected and (table := _with_expected_columns(sheets, file)):
        return table, []
    # Notes, a key to the columns or a summary may come first, but they are small beside the data.
    sizes = list(map(_size, sheets)) if len(sheets) > 1 else [0]
    chosen = next(one for one, size in zip(sheets, sizes, strict=True) if 2 * size >= max(sizes))
    others = [sheet.name for sheet in sheets if sheet is not chosen]
    detail = (
        f"The sheet {quoted(chosen.name)} was read, and not {listed(others)}. "
        "Set the sheet option to read another."
    )
    return find_table(chosen, file), [Notice(code="other_sheets", detail=detail)] if others else []


def _with_expected_columns(sheets: Sequence[Sheet], file: FileToRead) -> SheetTable | None:
    """A prediction can't say which sheet it is for, so only one may fit."""
    expected = set(map(level_key, file.expected))
    tables = [find_table(sheet, file) for sheet in sheets]
    fitting = [
        table
        for table in tables
        if table.data and (expected <= set(map(level_key, table.header)) or not table.head.names)
    ]
    fitting = [table for table in fitting if table.head.names] or fitting
    if len(fitting) > 1:
        raise InvalidInput(
            "ambiguous_sheet",
            f"The sheets {listed([table.sheet.name for table in fitting])} could each hold the "
            "rows to predict. Name one with the sheet option.",
            field="sheet",
        )
    return fitting[0] if fitting and fitting[0].head.names else None


def _size(sheet: Sheet) -> float:
    """About its filled cells. One that is alone in its row is a note, and hardly counts."""
    rows = chain.from_iterable(block.rows for block in sheet.blocks(range(sheet.height)))
    counted = islice(rows, 0, None, sheet.height // _MOST_ROWS_COUNTED + 1)
    filled = [len(row) - row.count(None) for row in counted]
    return sum(count if count > 1 else 0.1 for count in filled) * sheet.height / len(filled)
