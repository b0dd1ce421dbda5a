"""Arrow cuts the data into cells. Where it can't take the bytes as they are, they are repaired."""

import codecs
import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from glmserve.arrays import Floats
from glmserve.disk import require_room
from glmserve.errors import InvalidInput
from glmserve.ingest.formats.base import FileToRead, no_rows
from glmserve.ingest.formats.csv.layout import CsvLayout
from glmserve.ingest.formats.csv.lines import (
    MAX_ROW_BYTES,
    CsvRow,
    check_row,
    read_lines,
    split_rows,
)
from glmserve.ingest.formats.csv.plain import ARROW_GAPS, PlainColumns
from glmserve.ingest.formats.csv.quotes import ends_in_quotes
from glmserve.ingest.formats.csv.wide import WideColumns, wide_columns

_CHUNK = 1 << 18
# A carriage return that ends a chunk may be half of a line end.
_LINE_END = re.compile(rb"\r?\n|\r(?!\Z)")
_NOT_A_NUMBER = re.compile(r"In CSV column #(\d+):.{0,40}conversion error to double")
_SINGLE_RETRIES = 2
_SMALLEST_BLOCK, _LARGEST_BLOCK = 2 << 20, 16 << 20
# Each block costs something per column, so a wide file's blocks are larger.
_ROWS_A_BLOCK = 200
_PART = 4 * _SMALLEST_BLOCK
_MANY_COLUMNS = 1_000
# So many take much memory by themselves, which leaves less for a block.
_CROWDING_COLUMNS = 30_000
_NO_MARK = "\x1f"
_ENDLESS = "A row is too long. Reading the lines one by one will name it."


@dataclass(frozen=True)
class Body:
    path: Path
    start: int
    end: int
    separator: str
    fields: int
    row_bytes: int
    """The longest row seen."""
    is_repaired: bool = False

    @classmethod
    def of(cls, path: Path, layout: CsvLayout) -> "Body":
        longest = max((row.lines[-1].end - row.lines[0].start for row in layout.sample), default=1)
        return cls(path, layout.start, layout.end, layout.separator, layout.fields, longest)

    def chunks(self, overlap: int = 0) -> Iterator[bytes]:
        """Each chunk starts with the `overlap` bytes before it."""
        with self.path.open("rb") as file:
            for start in range(self.start, self.end, _CHUNK):
                file.seek(max(start - overlap, 0))
                yield file.read(min(start + _CHUNK, self.end) - file.tell())

    def parts(self, size: int) -> Iterator[bytes]:
        """Runs of whole rows, each of `size` bytes or a little more."""
        start = self.start
        with self.path.open("rb") as file:
            while start < self.end:
                end = self._end_of_line(start + size)
                file.seek(start)
                part = file.read(end - start)
                part += self._rest_of_row(end, ends_in_quotes(part, self.separator, False))
                start += len(part)
                yield part

    def _rest_of_row(self, start: int, is_open: bool) -> bytes:
        """Also any row with a byte-order mark, which Arrow would drop at the start of a part."""
        rest = bytearray()
        # Latin-1 keeps one character a byte.
        with self.path.open(encoding="latin-1", newline="") as file:
            file.seek(start)
            while line := file.readline(min(self.end - start - len(rest), MAX_ROW_BYTES + 1)):
                content = line.encode("latin-1")
                if not (is_open or content.startswith(codecs.BOM_UTF8)):
                    break
                rest += content
                if len(rest) > MAX_ROW_BYTES:
                    raise pa.ArrowInvalid(_ENDLESS)
                is_open = ends_in_quotes(content, self.separator, is_open)
        return bytes(rest)

    def _end_of_line(self, start: int) -> int:
        for number, chunk in enumerate(replace(self, start=start).chunks()):
            if found := _LINE_END.search(chunk):
                return start + number * _CHUNK + found.end()
            if number * _CHUNK > MAX_ROW_BYTES:
                raise pa.ArrowInvalid(_ENDLESS)
        return self.end

    def count_quotes(self) -> int:
        return sum(chunk.count(b'"') for chunk in self.chunks() if b'"' in chunk)

    def count_cells(self) -> int:
        """At most: separators inside quotes count too."""
        separator = self.separator.encode()
        return sum(
            chunk.count(separator) + max(chunk.count(b"\n"), chunk.count(b"\r"))
            for chunk in self.chunks()
        )

    def has_separator(self) -> bool:
        return any(self.separator.encode() in chunk for chunk in self.chunks())

    def has_space_before_quote(self) -> bool:
        """Arrow would take such a quote for part of the cell."""
        marks = [f'{self.separator}{" " * spaces}"'.encode() for spaces in (1, 2)]
        return any(
            b' "' in chunk and any(mark in chunk for mark in marks) for chunk in self.chunks(3)
        )

    def has_leading_zero(self) -> bool:
        """Whether any cell starts as 007 does."""
        for chunk in self.chunks(3):
            text = np.frombuffer(b"\n\n" + chunk, dtype=np.uint8)
            bounds = (text == ord(self.separator)) | (text <= ord('"'))
            starts = bounds[1:-2] & (text[2:-1] == ord("0")) & (text[3:] - ord("0") < 10)
            # After a space only if the space is padding, and not as in "2024-03-01 08:00".
            if starts.any() and (starts & ((text[1:-2] != ord(" ")) | bounds[:-3])).any():
                return True
        return False


class Tokeniser:
    """Gives the `wanted` columns, the `plain` ones as float64 and the rest as text.

    When Arrow fails, it reads the part again with a column as text, or else a repaired copy.
    """

    def __init__(
        self, file: FileToRead, layout: CsvLayout, wanted: Sequence[int], plain: PlainColumns
    ) -> None:
        self.plain = set(plain.positions)
        self.body = Body.of(file.path, layout)
        self._file, self._layout = file, layout
        self._wanted, self._mark = wanted, plain.mark
        quotes = self.body.count_quotes()
        self.has_quotes = quotes > 0
        if layout.separator == " " or (quotes and self.body.has_space_before_quote()):
            self._repair()
        elif quotes % 2:
            self.check_lines()
        if plain.unsigned and self.body.has_leading_zero():
            self.plain -= plain.unsigned

    def check_lines(self) -> None:
        if not self.body.is_repaired:
            deque(self._checked_rows(), maxlen=0)

    def parts(self) -> Iterator[tuple[bytes, Sequence[pa.ChunkedArray]] | None]:
        """Each part's bytes and columns. After a None, they start again from the first row."""
        while True:
            try:
                yield from self._ahead(self.body.parts(max(_PART, self._block_size)))
                return
            except pa.ArrowInvalid as error:
                if self.body.is_repaired:
                    detail = "The file can't be read as CSV."
                    raise InvalidInput("unreadable_file", detail) from error
            self._repair()
            yield None

    def blocks(self) -> Iterator[Iterator[Floats | pa.Array]]:
        """Each row once, though the parts may start again."""
        done = seen = 0
        for found in self.parts():
            if found is None:
                seen = 0
                continue
            for rows, columns in self._in_blocks(found[1]):
                seen += rows
                if seen > done:
                    fresh, done = slice(rows - (seen - done), None), seen
                    yield map(itemgetter(fresh), columns)

    def _in_blocks(
        self, arrays: Sequence[pa.ChunkedArray]
    ) -> Iterator[tuple[int, Iterable[Floats | pa.Array]]]:
        if isinstance(arrays, WideColumns):
            yield arrays.rows, arrays.columns()
            return
        for block in pa.table(list(arrays), list(map(str, self._wanted))).to_batches():
            yield len(block), block.columns

    def as_text(self, part: bytes) -> Sequence[pa.ChunkedArray]:
        return self._read(part, ())

    def _ahead(self, parts: Iterator[bytes]) -> Iterator[tuple[bytes, Sequence[pa.ChunkedArray]]]:
        """While the caller takes one part, the next is read as if no column will become text."""
        if self.body.end - self.body.start <= _PART or self.body.fields > _MANY_COLUMNS:
            yield from ((part, self._converted(part)) for part in parts)
            return

        def guess(
            plain: set[int],
        ) -> tuple[bytes | None, Sequence[pa.ChunkedArray], set[int] | None]:
            if part := next(parts, None):
                with suppress(pa.ArrowInvalid):
                    return part, self._read(part, plain), plain
            return part, [], None

        with ThreadPoolExecutor(1) as background:
            part, arrays, plain = guess(set(self.plain))
            while part:
                if plain != self.plain:
                    arrays = self._converted(part)
                coming = background.submit(guess, set(self.plain))
                yield part, arrays
                part, arrays, plain = coming.result()

    def _converted(self, part: bytes) -> Sequence[pa.ChunkedArray]:
        retries = 0
        while True:
            try:
                return self._read(part, self.plain)
            except pa.ArrowInvalid as error:
                failed = _NOT_A_NUMBER.search(str(error))
                if not failed or int(failed[1]) not in self.plain:
                    raise
            self.plain.remove(int(failed[1]))
            if (retries := retries + 1) == _SINGLE_RETRIES:
                texts = zip(self._wanted, self.as_text(part), strict=True)
                self.plain = {at for at, text in texts if at in self.plain and self._is_plain(text)}

    def _is_plain(self, text: pa.ChunkedArray) -> bool:
        mark = re.escape(self._mark or _NO_MARK)
        number = rf"^[ \t]*[-+]?(?:\d+{mark}?\d*|{mark}\d+)(?:[eE][-+]?\d+)?[ \t]*$"
        fits = pc.or_(pc.match_substring_regex(text, number), pc.is_in(text, pa.array(ARROW_GAPS)))
        return bool(pc.all(fits).as_py())

    def _repair(self) -> None:
        """Writes the same rows again, without lines of spaces and with no separator to spare."""
        copy, width, longest = self._file.scratch / "repaired", len(self._layout.names), 1
        require_room(self._file.scratch, self.body.end - self.body.start)
        with copy.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            for row in self._checked_rows():
                if len(row.cells) > 1 or self._layout.fields == 1 or row.filled:
                    cells = row.cells[:width] + [""] * (width - len(row.cells))
                    longest = max(longest, 4 * writer.writerow(cells))
        if not copy.stat().st_size:
            raise no_rows()
        self.body = Body(copy, 0, copy.stat().st_size, ",", width, longest, is_repaired=True)

    def _checked_rows(self) -> Iterator[CsvRow]:
        """The rows of data; the first fault is refused with its line."""
        layout, limits, width = self._layout, self._file.limits, len(self._layout.names)
        lines = read_lines(self._file.path, layout.start, layout.first_line)
        data = takewhile(lambda line: line.start < layout.end, lines)
        for row in split_rows(data, layout.separator, limits):
            check_row(row, layout.separator, limits)
            if len(row.cells) != width and row.filled and not row.extent <= width < len(row.cells):
                is_named = any(layout.header[len(row.cells) :]) or not layout.header_row
                if len(row.cells) > width or is_named:
                    raise _ragged(row, layout)
            yield row

    @property
    def _block_size(self) -> int:
        row = self.body.row_bytes
        most = _LARGEST_BLOCK // (1 + self.body.fields // _CROWDING_COLUMNS)
        return max(min(max(_ROWS_A_BLOCK * row, _SMALLEST_BLOCK), most), 2 * row)

    def _read(self, part: bytes, plain: Collection[int]) -> Sequence[pa.ChunkedArray]:
        body, text, number = self.body, pa.string(), pa.float64()
        if body.fields == len(self._layout.names) > _MANY_COLUMNS and (
            found := wide_columns(
                part, body.separator, body.fields, self._wanted, plain, self._one_column
            )
        ):
            return found
        types = {str(at): number if at in plain else text for at in self._wanted}
        # Cells beyond the header must be empty, which the null type enforces.
        spare = [str(at) for at in range(len(self._layout.names), body.fields)]
        types |= dict.fromkeys(spare, pa.null())
        table = self._table(part, body.fields, types, self._block_size, self._layout.fields > 1)
        return list(table.columns[: len(self._wanted)])

    def _one_column(self, lines: bytes, type: pa.DataType) -> pa.ChunkedArray:
        return self._table(lines, 1, {"0": type}, _SMALLEST_BLOCK, skips_empty=False)[0]

    def _table(
        self, part: bytes, fields: int, types: dict[str, pa.DataType], block: int, skips_empty: bool
    ) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(part),
            read_options=pyarrow.csv.ReadOptions(
                column_names=[str(at) for at in range(fields)], block_size=block
            ),
            parse_options=pyarrow.csv.ParseOptions(
                delimiter=self.body.separator,
                newlines_in_values=self.has_quotes,
                ignore_empty_lines=skips_empty,
            ),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=_gaps_in(part) if len(types) > _MANY_COLUMNS else ARROW_GAPS,
                decimal_point=self._mark or _NO_MARK,
            ),
        )


def _gaps_in(part: bytes) -> list[str]:
    """For each column, Arrow builds a table of 512 bytes for each letter of each gap's spelling."""
    firsts = {gap[:1] for gap in ARROW_GAPS}
    found = {first for first in firsts if first.encode() in part}
    return [gap for gap in ARROW_GAPS if gap[:1] in found and gap.encode() in part]


def _ragged(row: CsvRow, layout: CsvLayout) -> InvalidInput:
    found, width = len(row.cells), len(layout.names)
    model = f"the header on line {layout.header_row}" if layout.header_row else "the first row"
    return InvalidInput(
        "ragged_line",
        f"Line {row.number} has {found} cell{'s' * (found != 1)}, but {model} has {width}. "
        f"Give every row as many, and quote any cell that holds {layout.separator!r}. "
        "If the layout was misread, set separator or header_row.",
    )
