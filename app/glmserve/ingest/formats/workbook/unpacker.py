"""A program that prints a workbook's sheets as pickles, within a limit on its memory.

The library holds every cell between a sheet's corners, and a copy of a shared text for each use.
So a small file can ask for any amount of memory, and the library ends its process when it gets
none. To read a workbook whole this imports nothing of the service, and so starts in milliseconds.
"""

import io
import pickle
import resource
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TypeAlias

import python_calamine as calamine

_Messages: TypeAlias = Iterator[tuple[Any, ...]]

_CELLS_A_MESSAGE = 1 << 15
_MEMORY_A_CELL = 32


def _whole(path: str, format: str, wanted: str | None) -> _Messages:
    book, has_merges = calamine.CalamineWorkbook.from_path(path), format != "ods"
    chosen, names = _chosen(book, wanted)
    yield "names", book.sheet_names, chosen
    # All are held at once, so that the limit counts them together.
    sheets = [book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names]
    for sheet in sheets:
        yield "sheet", sheet.name
        yield from _rows(sheet, enumerate(sheet.iter_rows(empty_as_none=True), 1))
        if has_merges:
            yield _merges(sheet)


def _in_pieces(path: str, format: str, wanted: str | None, run_bytes: int, room: int) -> _Messages:
    """`room` is the memory that the sheets may stand for, which bounds the time and the disk."""
    from pathlib import Path
    from zipfile import ZipFile

    from glmserve.ingest.formats.workbook.cutting import base, ods, xlsb, xlsx

    cutters: dict[str, type[base.Cutter]]
    cutters = {"xlsx": xlsx.XlsxCutter, "xlsb": xlsb.XlsbCutter, "ods": ods.OdsCutter}
    cutter = cutters[format](ZipFile(path), base.Cutting(run_bytes, room, Path(path).parent))
    known = set[str]()
    for book in map(_opened, cutter.outlines()):
        chosen, names = _chosen(book, wanted)
        if len(set(book.sheet_names)) < len(book.sheet_names):
            raise base.Irregular
        for name in (name for name in names if name not in known):
            yield "sheet", name
            room -= yield from _joined(cutter.pieces(name), name, room)
        known.update(book.sheet_names)
    if not known:
        raise base.Irregular
    yield "names", book.sheet_names, chosen


def _joined(
    pieces: Iterable[tuple[bytes, int, bool, bool | None]], name: str, room: int
) -> Generator[tuple[Any, ...], None, int]:
    """Returns the room that the sheet takes."""
    taken = last = right = 0
    first = left = sys.maxsize
    for content, above, has_merges, spans_rows in pieces:
        if spans_rows is not None:
            yield "spans", spans_rows
        sheet = _opened(content).get_sheet_by_name(name, load_merged_cells=has_merges)
        if has_merges:
            yield _merges(sheet)
        elif sheet.start:
            top, column = above + sheet.start[0], sheet.start[1]
            if top < last:
                raise ValueError("The rows are out of order.")
            first, last = min(first, top), top + sheet.height
            left, right = min(left, column), max(right, column + sheet.width)
            if (taken := (last - first) * (right - left) * _MEMORY_A_CELL) > room:
                raise MemoryError
            yield from _rows(sheet, enumerate(sheet.to_python(empty_as_none=True), top + 1))
    return taken


def _opened(content: bytes) -> calamine.CalamineWorkbook:
    return calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))


def _chosen(book: calamine.CalamineWorkbook, wanted: str | None) -> tuple[list[str], list[str]]:
    """The sheets to read, and those of them that are no charts."""
    every = book.sheets_metadata
    if wanted is None:
        names = [one.name for one in every if one.visible == calamine.SheetVisibleEnum.Visible]
    else:
        names = _named(book.sheet_names, wanted)
    charts = {one.name for one in every if one.typ != calamine.SheetTypeEnum.WorkSheet}
    return names, [name for name in names if name not in charts]


def _rows(sheet: calamine.CalamineSheet, numbered: Iterable[tuple[int, list[Any]]]) -> _Messages:
    """The cells are pickled by themselves, since they wait in that form until they are needed."""
    if sheet.start:
        yield "columns", sheet.start[1], sheet.start[1] + sheet.width
        filled = (item for item in numbered if _is_filled(item[1]))
        while some := list(islice(filled, _CELLS_A_MESSAGE // sheet.width + 1)):
            numbers, rows = zip(*some, strict=True)
            yield "rows", sheet.start[1], numbers, pickle.dumps(rows)


def _merges(sheet: calamine.CalamineSheet) -> tuple[Any, ...]:
    return "merges", [
        (top + 1, bottom + 1, column)
        for (top, column), (bottom, _) in sheet.merged_cell_ranges
        if bottom > top
    ]


def _named(names: list[str], wanted: str) -> list[str]:
    """A name comes before a number, since a sheet may be called 2."""
    key = wanted.strip().casefold()
    return (
        [name for name in names if name == wanted]
        or [name for name in names if name.strip().casefold() == key][:1]
        or [name for number, name in enumerate(names, 1) if str(number) == key]
    )


def _is_filled(row: list[Any]) -> bool:
    if type(first := row[0]) is float or (type(first) is str and first.strip()):
        return True
    if row.count(None) == len(row):
        return False
    return any(cell.strip() if type(cell) is str else cell is not None for cell in row)


def _main(
    path: str, format: str, memory: str, run_bytes: str, room: str, sheet: str | None = None
) -> None:
    with suppress(ValueError):  # A lower limit is already in force.
        resource.setrlimit(resource.RLIMIT_DATA, (int(memory), int(memory)))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    output = sys.stdout.buffer
    try:
        for message in (
            _in_pieces(path, format, sheet, int(run_bytes), int(room))
            if int(run_bytes)
            else _whole(path, format, sheet)
        ):
            output.write(pickle.dumps(message))  # Whole or not at all.
        output.write(pickle.dumps(("end",)))
    except BaseException as error:  # The library's panics are no Exception.
        output.write(pickle.dumps(("error", type(error).__name__, str(error))))


if __name__ == "__main__":
    _main(*sys.argv[1:])
