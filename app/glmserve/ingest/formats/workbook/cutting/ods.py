"""An ods sheet in runs of rows. One part holds all the sheets."""

import re
from collections import deque
from collections.abc import Iterator
from zipfile import ZipFile

from glmserve.ingest.formats.workbook.cutting.base import (
    MOST_CELLS,
    Cutter,
    Cutting,
    Irregular,
    Piece,
    zipped,
)
from glmserve.ingest.formats.workbook.cutting.xml_stream import XmlStream, halves, start_tag

SPANS_ROWS = re.compile(rb"""number-rows-spanned=["'](?:[2-9]|1[0-9])""")
_CONTENT = "content.xml"
_ROOT = start_tag(b"document-content", b"office:")
_TABLE, _ROW = start_tag(b"table", b"table:"), start_tag(b"table-row", b"table:")
_NAMED = re.compile(rb"\stable:name\s*=")
_REPEATS = re.compile(rb"""table:number-rows-repeated\s*=\s*["']([^"']*)""")
_END_TABLE = b"</table:table>"
_CLOSING = b"</office:spreadsheet></office:body></office:document-content>"
# A run may close groups of rows that an earlier one opened.
_GROUPS = b"<table:table-row-group>" * 16
_USUAL_WIDTH = 256
_MOST_SHEETS = 1_000


class OdsCutter(Cutter):
    def __init__(self, archive: ZipFile, cutting: Cutting) -> None:
        super().__init__(archive, cutting)
        self._common = {name: archive.read(name) for name in ("mimetype", "META-INF/manifest.xml")}
        self._opening = self._tag = b""
        self._runs: Iterator[bytes] = iter(())

    def outlines(self) -> Iterator[bytes]:
        with self.archive.open(_CONTENT) as file:
            stream, tables = XmlStream(file), []
            declaration, root = stream.read_to(_ROOT)
            self._opening = declaration + root[0]
            table: re.Match[bytes] | None
            styles, table = stream.read_to(_TABLE)
            while table:
                self._runs = map(_unnested, stream.runs(table, _ROW, self.cutting.run_bytes))
                if _NAMED.search(table[2]):
                    self._tag = b"<table:table%s>" % table[2].removesuffix(b"/")
                    tables.append(self._tag + _END_TABLE)
                    if len(tables) > _MOST_SHEETS:
                        raise Irregular
                    yield self._book(styles, *tables)
                deque(self._runs, maxlen=0)
                table = stream.skip_to(_TABLE)

    def pieces(self, sheet: str) -> Iterator[Piece]:
        opening, above = b"<office:body><office:spreadsheet>" + self._tag + _GROUPS, 0
        for run in self._runs:
            for rows, height in _fitting(run):
                book = self._book(opening, rows, _END_TABLE)
                yield Piece(book, above, spans_rows=bool(SPANS_ROWS.search(rows)))
                above += height

    def _book(self, *content: bytes) -> bytes:
        return zipped(self._common | {_CONTENT: b"".join([self._opening, *content, _CLOSING])})


def _unnested(run: bytes) -> bytes:
    if _TABLE.search(run):
        raise Irregular
    return run


def _fitting(run: bytes) -> Iterator[tuple[bytes, int]]:
    """Its rows and how many they stand for, in as many parts as the library's memory calls for."""
    height = sum(
        int(repeats[1]) if (repeats := _REPEATS.search(attributes)) else 1
        for _, attributes in _ROW.findall(run)
    )
    if height * _USUAL_WIDTH > MOST_CELLS and (two := halves(run, _ROW)):
        for half in two:
            yield from _fitting(half)
    else:
        yield run, height
