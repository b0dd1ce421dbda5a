"""An xlsb sheet in runs of rows, each with the shared texts that it uses. See [MS-XLSB]."""

import re
import struct
from collections.abc import Iterator
from itertools import accumulate, islice, takewhile
from typing import IO
from zipfile import ZipFile

from glmserve.ingest.formats.workbook.cutting.base import (
    LONGEST_ITEM,
    MOST_CELLS,
    Cutter,
    Cutting,
    Irregular,
    Piece,
)
from glmserve.ingest.formats.workbook.cutting.package import Package
from glmserve.ingest.formats.workbook.cutting.shared_texts import SharedTexts

# Each kind of record as the file spells it, with seven bits to a byte.
_ROW, _USE, _TEXT, _TAB = b"\x00", b"\x07", b"\x13", b"\x9c\x01"
_BEGIN_ROWS, _END_ROWS, _END_SHEET = b"\x91\x01", b"\x92\x01", b"\x82\x01"
_BEGIN_TEXTS, _END_TEXTS = b"\x9f\x01", b"\xa0\x01"
_BEGIN_MERGES, _MERGE, _END_MERGES = b"\xb1\x01", b"\xb0\x01", b"\xb2\x01"

_NUMBER = struct.Struct("<I")
_HEADER = re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")
_SHORT = b"(?:%s)" % b"|".join(
    rb"\x%02x.{%d}" % (n, n) for n in dict.fromkeys([16, 12, *range(128)])
)
# A record of under 128 bytes. A row or a shared text's use takes along the other cells after it.
_STEP = re.compile(
    rb"[\0\x07]%(s)s(?:[\x01-\x06\x08-\x0b]%(s)s)*+|[\x80-\xff]?[\0-\x7f]%(s)s" % {b"s": _SHORT},
    re.DOTALL,
)
_CHUNK = 1 << 18
_AT_ONCE = 1 << 12
_USUAL_WIDTH = 32
# A cell takes about this many times as much room in XML.
_DENSITY = 3
_BEFORE_PLACE, _AFTER_PLACE = 10, 14


class XlsbCutter(Cutter):
    def __init__(self, archive: ZipFile, cutting: Cutting) -> None:
        super().__init__(archive, cutting)
        self._package = Package(archive, "bin")
        self._size = self._package.run_bytes(cutting.run_bytes) // _DENSITY
        self._texts_part = self._package.only("sharedStrings")
        self._texts = SharedTexts(self._text_runs(), cutting)
        with archive.open(self._package.main) as file:
            tabs = [_tab(one) for one in _records(file) if one.startswith(_TAB)]
        self._links = dict(reversed(tabs))

    def outlines(self) -> Iterator[bytes]:
        yield self._package.book({})

    def pieces(self, sheet: str) -> Iterator[Piece]:
        part = self._package.linked(self._links[sheet])
        with self.archive.open(part) as file:
            records, opening = _records(file), bytearray()
            for record in takewhile(lambda one: not one.startswith(_BEGIN_ROWS), records):
                opening += record
                if len(opening) > LONGEST_ITEM:
                    raise Irregular

            def sheet_of(rows: bytes, after: bytes = b"") -> dict[str, bytes]:
                inner = [_record(_BEGIN_ROWS), rows, _record(_END_ROWS), after]
                return {part: b"".join([opening, *inner, _record(_END_SHEET)])}

            for run in self._runs(records):
                for rows, texts in self._fitting(run):
                    yield Piece(self._package.book(sheet_of(rows) | texts))
            merges = (one for one in records if one.startswith(_MERGE))
            while some := list(islice(merges, _AT_ONCE)):
                begin = _record(_BEGIN_MERGES, _NUMBER.pack(len(some)))
                after = b"".join([begin, *some, _record(_END_MERGES)])
                yield Piece(self._package.book(sheet_of(b"", after)), has_merges=True)

    def _text_runs(self) -> Iterator[tuple[bytes, Iterator[int]]]:
        if self._texts_part:
            with self.archive.open(self._texts_part) as file:
                texts = (one for one in _records(file) if one.startswith(_TEXT))
                while some := list(islice(texts, _AT_ONCE // 16)):
                    yield b"".join(some), accumulate(map(len, some[:-1]), initial=0)

    def _runs(self, records: Iterator[bytes]) -> Iterator[list[bytes]]:
        run: list[bytes] = []
        size = last = 0
        for record in records:
            if record.startswith(_ROW):
                (number,) = _NUMBER.unpack_from(_body(record))
                if size >= self._size or number >= last:
                    yield run
                    run, size, last = [], 0, number + MOST_CELLS // _USUAL_WIDTH
            elif record.startswith(_END_ROWS):
                yield run
                return
            run.append(record)
            if (size := size + len(record)) > self._size + LONGEST_ITEM:
                break
        raise Irregular

    def _fitting(self, run: list[bytes]) -> Iterator[tuple[bytes, dict[str, bytes]]]:
        """Its rows and their texts, in as many parts as the library's memory calls for."""
        rows = [at for at, one in enumerate(run) if one.startswith(_ROW)]
        cells = [at for at, one in enumerate(run) if one.startswith(_USE)]
        if any(run[at][1] > 127 for at in cells):
            raise Irregular
        uses = [_NUMBER.unpack_from(run[at], _BEFORE_PLACE)[0] for at in cells]
        if chosen := self._texts.select(uses, may_refuse=len(rows) > 1):
            for at, place in zip(cells, map(_NUMBER.pack, chosen.places), strict=True):
                run[at] = run[at][:_BEFORE_PLACE] + place + run[at][_AFTER_PLACE:]
            begin = _record(_BEGIN_TEXTS, _NUMBER.pack(chosen.distinct) * 2)
            texts = begin + chosen.items + _record(_END_TEXTS)
            yield b"".join(run), {self._texts_part: texts} if self._texts_part else {}
        else:
            yield from self._fitting(run[: rows[len(rows) // 2]])
            yield from self._fitting(run[rows[len(rows) // 2] :])


def _records(file: IO[bytes]) -> Iterator[bytes]:
    """With their headers. Some are followed by cells, as `_STEP` has it."""
    text = b""
    while more := file.read(max(_CHUNK, len(text))):
        text, at = text + more, 0
        while True:
            if step := _STEP.match(text, at):
                end = step.end()
            elif header := _HEADER.match(text, at):
                end = header.end() + sum((n & 127) << 7 * i for i, n in enumerate(header[2]))
                if end > len(text):
                    break
            else:
                break
            yield text[at:end]
            at = end
        if len(text := text[at:]) > LONGEST_ITEM:
            raise Irregular


def _record(kind: bytes, body: bytes = b"") -> bytes:
    return kind + bytes([len(body)]) + body


def _body(record: bytes) -> bytes:
    return _HEADER.sub(b"", record, count=1)


def _tab(record: bytes) -> tuple[str, str]:
    """A sheet's name and its link."""
    texts, rest = [], _body(record)[8:]
    for _ in range(2):
        end = _NUMBER.size + 2 * _NUMBER.unpack_from(rest)[0]
        texts.append(rest[_NUMBER.size : end].decode("utf-16-le"))
        rest = rest[end:]
    return texts[1], texts[0]
