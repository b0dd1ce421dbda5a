"""The shape of a text file: its separator, its names and the bytes that hold its data."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from glmserve.errors import InvalidInput
from glmserve.ingest.formats.base import FileToRead, too_many_columns
from glmserve.ingest.formats.csv.end import find_end
from glmserve.ingest.formats.csv.lines import (
    CsvRow,
    Line,
    check_row,
    read_lines,
    split_rows,
)
from glmserve.ingest.formats.csv.separator import (
    declared_separator,
    find_separator,
    named_separator,
)
from glmserve.ingest.formats.outline.head import SAMPLE_ROWS, Head, table_start
from glmserve.ingest.formats.outline.header import Top
from glmserve.ingest.formats.outline.label_rows import joined_names
from glmserve.ingest.formats.outline.rows import Row
from glmserve.ingest.names import column_names
from glmserve.ingest.values import cell_kind
from glmserve.json_types import Notice
from glmserve.schemas.dataset import MAX_HEADER_ROW, ReadOptions
from glmserve.settings import Limits

_SAMPLE_BYTES = 1 << 19
_FEWEST_SAMPLE_LINES = 10
_MOST_SAMPLE_BYTES = 1 << 23
_COMMENT = re.compile(r"#+(?:\s|$|[-=#*]{3})|##")


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    header: list[str]
    """As the file has it, trimmed; "" where a column has no name."""
    names: list[str]
    fields: int
    """The cells of a row: more than the names where a separator ends it."""
    header_row: int
    label_rows: int
    first_line: int
    start: int
    end: int
    """The data lies between these bytes."""
    sample: list[CsvRow]
    """The first rows of data."""
    units_row: bool
    totals_row: bool
    warnings: list[Notice]


def find_layout(file: FileToRead) -> CsvLayout:
    path, options, limits, expected = file.path, file.options, file.limits, file.expected
    separator, comments, rows = _first_rows(path, options, limits)
    top = Top(rows)
    first, has_names = table_start(top, file)
    named = _names_in_comment(comments, rows[first], separator, file)
    if named and (not (has_names or first) or (expected and set(expected) <= set(named.trimmed))):
        rows, first, has_names = [named, *rows], 0, True
        top = Top(rows)
    check_row(rows[first], separator, limits)
    head = Head.of(top, first, has_names, file)
    head.titles[:0] = [line.number for line in comments if line.number < rows[first].number]
    data = rows[head.size :]

    if has_names:
        above = rows[head.size - 1].lines[-1]
        start, first_line = above.end, above.number + 1
    else:
        start, first_line = data[0].lines[0].start, data[0].number
    end, footer = find_end(path, start, separator, top.width, data, options.totals_row)
    data = [row for row in data if row.lines[0].start < end]

    header = _header(head, data) if has_names else [""] * len(rows[first].cells)
    if len(header) - (header[-1] == "") > limits.max_columns:
        raise too_many_columns(limits)
    return CsvLayout(
        separator=separator,
        header=header,
        names=column_names(header),
        fields=max([len(header)] + [len(row.cells) for row in data[:1]]),
        header_row=head.header_row,
        label_rows=head.label_rows,
        first_line=first_line,
        start=start,
        end=end,
        sample=data,
        units_row=bool(head.units),
        totals_row=footer.has_totals,
        warnings=[*head.warnings(options, "line", separator), *footer.warnings()],
    )


def _first_rows(
    path: Path, options: ReadOptions, limits: Limits
) -> tuple[str, list[Line], list[CsvRow]]:
    """The separator, the comments above the table, and its first rows."""
    lines, declared, is_whole = _first_lines(read_lines(path), options.header_row or 1)
    count = _count_comments(lines)
    comments, lines = [line for line in lines[:count] if line.text.strip()], lines[count:]
    if options.separator is not None:
        separator = named_separator(options.separator)
    else:
        separator = declared or find_separator(lines, limits)
    if comments and (options.header_row or (len(comments) == 1 and separator != " ")):
        # A lone one may be a header, such as "# of rooms,price".
        is_bare = len(comments) == 1 and separator != " " and comments[0].number == 1
        first = comments[0] if is_bare or not options.header_row else _uncommented(comments[0])
        comments, lines = [], [first, *comments[1:], *lines]
    rows = [row for row in split_rows(lines, separator, limits) if row.filled]
    if not is_whole and len(rows) > 1:
        rows.pop()  # The sample may end inside a quoted cell.
    if options.header_row and (not rows or rows[0].number != options.header_row):
        raise InvalidInput(
            "invalid_option",
            f"header_row is {options.header_row}, but that line is empty or past the file's end.",
            field="header_row",
        )
    if not rows:
        raise InvalidInput("empty_file", "The file is empty. Send a header and rows of data.")
    return separator, comments, rows


def _count_comments(lines: Sequence[Line]) -> int:
    """The lines that start with #, if they open the file and the rest doesn't look the same."""
    others = (at for at, line in enumerate(lines) if line.text.strip()[:1] not in ("", "#"))
    count = next(others, 0)
    is_data = any(line.text.startswith("#") for line in lines[count : count + 20])
    return count if any(_COMMENT.match(line.text) for line in lines[:count]) or not is_data else 0


def _uncommented(line: Line) -> Line:
    return replace(line, text=line.text.lstrip("# "))


def _names_in_comment(
    comments: Sequence[Line], data: CsvRow, separator: str, file: FileToRead
) -> CsvRow | None:
    """The last comment that has words, if it has one for each column."""
    worded = [line for line in comments if any(map(str.isalpha, line.text))]
    if not worded or file.options.header_row is not None or len(data.cells) < 2:
        return None
    for line in (worded[-1], _uncommented(worded[-1])):
        row = next(split_rows([line], separator, file.limits))
        if row.trimmed[0] in file.expected:
            break
    if not len(set(row.trimmed)) == len(row.cells) == len(data.cells):
        return None
    return CsvRow.of(row.cells, [line for line in comments if line.number >= row.number])


def _first_lines(lines: Iterable[Line], first: int) -> tuple[list[Line], str | None, bool]:
    """A sample from line `first` on, the separator declared, and whether the file ended."""
    sample: list[Line] = []
    declared = None
    filled = 0
    for line in lines:
        if line.number == 1 and (declared := declared_separator(line)):
            continue
        if not sample and line.number > MAX_HEADER_ROW:
            break
        is_filled = bool(line.text.strip(" \t\r\n,;|"))
        if line.number < first or not (sample or is_filled):
            continue
        sample.append(line)
        filled += is_filled and bool(filled or not line.text.startswith("#"))
        size = line.end - sample[0].start
        enough = size > (_SAMPLE_BYTES if filled >= _FEWEST_SAMPLE_LINES else _MOST_SAMPLE_BYTES)
        if enough or filled >= SAMPLE_ROWS or len(sample) >= 50 * SAMPLE_ROWS:
            return sample, declared, False
    return sample, declared, True


def _header(head: Head, data: Sequence[CsvRow]) -> list[str]:
    header, row = joined_names(head.names), max(head.names, key=lambda row: row.extent)
    if _has_row_names(row, data):
        return ["", *header]
    return header[: max(row.extent, len(data[0].cells))] if data else header


def _has_row_names(header: Row, data: Sequence[CsvRow]) -> bool:
    """R writes one name fewer than its rows have cells: the first cell is the row's name."""
    width = len(header.cells) + 1
    if width < 3 or not data or any(len(row.cells) != width for row in data):
        return False
    labels = [row.trimmed[0] for row in data]
    if all(row.extent < width for row in data) or len(set(labels)) < len(labels):
        return False
    quoted = all(row.lines[0].text.startswith('"') for row in data)
    counted = labels == [str(number) for number in range(1, len(labels) + 1)]
    words = all(cell_kind(label) in ("word", "date") for label in labels)
    return quoted or (len(data) > 2 and (counted or words))
