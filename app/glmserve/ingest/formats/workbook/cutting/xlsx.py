"""An xlsx sheet in runs of rows, each with the shared texts that it uses."""

import re
from collections.abc import Iterator
from zipfile import ZipFile

from glmserve.ingest.formats.workbook.cutting.base import MOST_CELLS, Cutter, Cutting, Piece
from glmserve.ingest.formats.workbook.cutting.package import Package
from glmserve.ingest.formats.workbook.cutting.shared_texts import SharedTexts
from glmserve.ingest.formats.workbook.cutting.xml_stream import (
    PREFIX,
    XmlStream,
    halves,
    is_empty,
    start_tag,
)

_ROOT = start_tag(rb"[^\s<>/:!?]++")
_ROWS, _ROW = start_tag(b"sheetData"), start_tag(b"row")
_MERGES, _MERGE = start_tag(b"mergeCells"), start_tag(b"mergeCell")
_TEXT = re.compile(rb"<%ssi[\s/>]" % PREFIX)
_ROW_NUMBER = re.compile(rb"""\sr\s*=\s*["'](\d+)""")
_LETTERS = {16_384: re.compile(rb'r="[A-Z]{3}'), 702: re.compile(rb'r="[A-Z]{2}')}
# A cell with a shared text, up to the text's number, and that number. It is empty, and so fails,
# if the cell is in no known form: left as it is, the cell would get another text.
_USE = re.compile(
    rb"""(t(?<=\st)\s*+=\s*+["']s["'][^<>]*+>(?:<v>(?=\d)|(?<!/>)\s*+"""
    rb"(?:<%(p)sf\b[^<>]*+>(?:(?<=/>)|[^<]*+</%(p)sf>)\s*+)?+"
    rb"(?!</|<%(p)sv\s*+(?:/>|></))(?:<%(p)sv\b[^<>]*+>)?+))(\d++(?=</)|)" % {b"p": PREFIX}
)


class XlsxCutter(Cutter):
    def __init__(self, archive: ZipFile, cutting: Cutting) -> None:
        super().__init__(archive, cutting)
        self._package = Package(archive, "xml")
        self._size = self._package.run_bytes(cutting.run_bytes)
        self._texts_part, self._around_texts = self._package.only("sharedStrings"), (b"", b"")
        self._texts = SharedTexts(self._text_runs(), cutting)

    def outlines(self) -> Iterator[bytes]:
        yield self._package.book({})

    def pieces(self, sheet: str) -> Iterator[Piece]:
        part = self._package.xlsx_sheet(sheet)
        with self.archive.open(part) as file:
            stream = XmlStream(file)
            opening, closing = _around(*stream.read_to(_ROOT))
            rows, above = stream.read_to(_ROWS)[1], 0
            start, end = _around(b"", rows)
            for run in stream.runs(rows, _ROW, self._size):
                for content, texts in self._fitting(run, above):
                    parts = {part: b"".join([opening, start, content, end, closing])}
                    if self._texts_part:
                        parts[self._texts_part] = texts.join(self._around_texts)
                    yield Piece(self._package.book(parts))
                above = _last_number(run, above)
            if merges := stream.skip_to(_MERGES):
                for run in stream.runs(merges, _MERGE, self._size):
                    content = opening + start + end + run.join(_around(b"", merges)) + closing
                    yield Piece(self._package.book({part: content}), has_merges=True)

    def _text_runs(self) -> Iterator[tuple[bytes, Iterator[int]]]:
        if self._texts_part:
            with self.archive.open(self._texts_part) as file:
                stream = XmlStream(file)
                declaration, root = stream.read_to(_ROOT)
                opening, closing = _around(declaration, root)
                # The library would make room for as many as it says.
                self._around_texts = re.sub(rb"""uniqueCount=["']\d+["']""", b"", opening), closing
                for run in stream.runs(root, _TEXT, self._size):
                    yield run, map(re.Match.start, _TEXT.finditer(run))

    def _fitting(self, run: bytes, above: int) -> Iterator[tuple[bytes, bytes]]:
        """Its rows and their texts, in as many parts as the library's memory calls for."""
        two, chosen = halves(run, _ROW), None
        if not (two and _is_spread(run, above)):
            split = _USE.split(run)
            chosen = self._texts.select(list(map(int, split[2::3])), may_refuse=bool(two))
        if chosen:
            split[2::3] = map(b"%d".__mod__, chosen.places)
            # A row without a number follows the one before it.
            yield b"".join([b'<row r="%d"></row>' % above if above else b"", *split]), chosen.items
        elif two:
            yield from self._fitting(two[0], above)
            yield from self._fitting(two[1], _last_number(two[0], above))


def _around(before: bytes, tag: re.Match[bytes]) -> tuple[bytes, bytes]:
    """What opens the element and what closes it."""
    opening = tag[0][:-2] + b">" if is_empty(tag) else tag[0]
    return before + opening, b"</%s>" % tag[1]


def _number(row: re.Match[bytes], above: int) -> int:
    given = _ROW_NUMBER.search(row[2])
    return int(given[1]) if given else above + 1


def _last_number(run: bytes, above: int) -> int:
    first = _ROW.search(run)
    last = first and _ROW.match(run, run.rfind(b"<" + first[1]))
    start = last.start() if last and _ROW_NUMBER.search(last[2]) else 0
    for row in _ROW.finditer(run, start):
        above = _number(row, above)
    return above


def _is_spread(run: bytes, above: int) -> bool:
    first = _ROW.search(run)
    height = _last_number(run, above) - _number(first, above) if first else 0
    return height * 26 > MOST_CELLS or any(
        height * width > MOST_CELLS and letters.search(run) for width, letters in _LETTERS.items()
    )
