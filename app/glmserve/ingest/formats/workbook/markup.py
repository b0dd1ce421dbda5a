"""What the library doesn't tell of a sheet, read from its XML: number formats, and ODS merges."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeAlias
from xml.etree.ElementTree import Element, ParseError, iterparse
from zipfile import BadZipFile, ZipFile

from glmserve.ingest.formats.base import CHUNK
from glmserve.ingest.formats.workbook.cutting.ods import SPANS_ROWS
from glmserve.ingest.formats.workbook.cutting.package import (
    Package,
    attribute,
    elements,
    local_name,
)
from glmserve.ingest.formats.workbook.merges import Merges
from glmserve.ingest.formats.workbook.sheet import Sheet
from glmserve.ingest.formats.workbook.sheets import WorkbookFormat

_Shown: TypeAlias = Iterator[tuple[int, bool]]
"""For each number, its column's position in the sheet, and whether it is shown in percent."""

_MOST_ROWS = 100
_MOST_CELLS = 20_000
_BUILT_IN_PERCENT = {"9", "10"}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')
_UNREADABLE = (LookupError, ValueError, ParseError, BadZipFile, zlib.error, NotImplementedError)


def percent_columns(path: Path, format: WorkbookFormat, sheet: Sheet) -> set[int] | None:
    """Those whose first numbers are shown in percent. None if the file doesn't tell."""
    if format in ("xlsx", "ods"):
        with suppress(*_UNREADABLE), ZipFile(path) as archive:
            shown = (_shown_in_xlsx if format == "xlsx" else _shown_in_ods)(archive, sheet.name)
            counts = Counter(islice(shown, _MOST_CELLS))
            return {at - sheet.left for at, _ in counts if counts[at, True] > counts[at, False]}
    return None


def ods_merges(path: Path, sheet: Sheet) -> Merges:
    with suppress(*_UNREADABLE), ZipFile(path) as archive:
        merges = Merges(sheet.spool)
        if _spans_rows(archive) if sheet.spans_rows is None else sheet.spans_rows:
            merges.add(
                (number, number + rows - 1, columns.start)
                for number, row in _ods_rows(archive, sheet.name)
                for columns, cell in _ods_cells(row)
                if (rows := _count(cell, "number-rows-spanned")) > 1
            )
        return merges
    return Merges(sheet.spool)


def _spans_rows(archive: ZipFile) -> bool:
    """Far quicker than parsing it."""
    with archive.open("content.xml") as file:
        text = b""
        while chunk := file.read(CHUNK):
            if SPANS_ROWS.search(text := text[-len(SPANS_ROWS.pattern) :] + chunk):
                return True
    return False


def _shown_in_xlsx(archive: ZipFile, sheet: str) -> _Shown:
    codes, styles = set(_BUILT_IN_PERCENT), set()
    for element in elements(archive, "xl/styles.xml", "numFmts", "cellXfs"):
        for at, child in enumerate(element):
            if "%" in _LITERAL.sub("", child.get("formatCode", "")):
                codes.add(child.attrib["numFmtId"])
            elif local_name(child) == "xf" and child.get("numFmtId") in codes:
                styles.add(str(at))
    if not styles:
        return
    part = Package(archive, "xml").xlsx_sheet(sheet)
    for row in islice(elements(archive, part, "row"), _MOST_ROWS):
        at = -1
        for cell in row:
            letters = cell.get("r", "").rstrip("0123456789")
            at = _position(letters) if letters else at + 1
            if cell.get("t", "n") == "n" and len(cell):
                yield at, cell.get("s", "0") in styles


def _shown_in_ods(archive: ZipFile, sheet: str) -> _Shown:
    for _, row in islice(_ods_rows(archive, sheet), _MOST_ROWS):
        for columns, cell in _ods_cells(row):
            if (kind := attribute(cell, "value-type")) in ("float", "percentage"):
                yield from ((at, kind == "percentage") for at in columns)


def _ods_rows(archive: ZipFile, sheet: str) -> Iterator[tuple[int, Element]]:
    """With their numbers. A run of equal rows is given once."""
    number, is_ours, parents = 1, False, list[Element]()
    with archive.open("content.xml") as file:
        for event, element in iterparse(file, ("start", "end")):
            if event == "start":
                parents.append(element)
                if local_name(element) == "table":
                    if is_ours:
                        return
                    is_ours = attribute(element, "name") == sheet
            elif local_name(parents.pop()) in ("table-row", "table-row-group") and parents:
                if is_ours and local_name(element) == "table-row":
                    yield number, element
                    number += _count(element, "number-rows-repeated")
                parents[-1].remove(element)


def _ods_cells(row: Element) -> Iterator[tuple[range, Element]]:
    at = 0
    for cell in row:
        start, at = at, at + _count(cell, "number-columns-repeated")
        yield range(start, at), cell


def _count(element: Element, name: str) -> int:
    return int(attribute(element, name) or 1)


def _position(letters: str) -> int:
    return sum((ord(one) - ord("@")) * 26**power for power, one in enumerate(letters[::-1])) - 1
