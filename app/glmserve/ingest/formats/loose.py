"""Columns in which each cell has a type of its own, as in a workbook or in JSON.

A column of one type keeps it. Any other is spelled out, and then read as a CSV's column is.
"""

import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from types import NoneType
from typing import Any, TypeAlias, cast

import pyarrow as pa

from glmserve.ingest.cells import Cells, has_infinity
from glmserve.ingest.decisions.numbers import ticked_options
from glmserve.ingest.formats.base import CLOCK_TIME, SECONDS, FileReader, WantedColumns
from glmserve.ingest.readings.numbers import NumberReadings
from glmserve.ingest.spool import spooled
from glmserve.ingest.text_column import TextColumn
from glmserve.ingest.values import float_values, is_date_name, timestamp_days
from glmserve.json_types import ColumnType
from glmserve.model.cells import Mark, spelled
from glmserve.table import Column
from glmserve.wording import clock_text

Part: TypeAlias = pa.Array | Sequence[Any]
"""Some of a column's cells: in Arrow if they have one type."""

_ALIKE: list[set[type]] = [{str}, {bool}, {int, float}, {date, datetime}, {time, timedelta}]
_SHORTEST_CODE = 10**15
_COMPACT_DATES = ((19e6, 21e6), (19e12, 21e12))
_MARKED = re.compile("[.,][0-9]")
MOST_WITNESSES = 400


def packed(cells: Sequence[Any], kinds: set[type] | None = None) -> Part:
    """None is a gap. `kinds` are the cells' types, if they are known."""
    kinds = (kinds or set(map(type, cells))) - {NoneType}
    if not kinds:
        return pa.nulls(len(cells))
    if kinds == {str}:
        return pa.array(cells, pa.string())
    if kinds == {bool}:
        return pa.array(cells, pa.bool_()).cast(pa.string())
    if kinds <= {int, float}:
        try:
            return pa.array(cells, pa.float64())
        except (pa.ArrowInvalid, OverflowError):
            return cells  # An integer that no float holds.
    if kinds == {date}:
        return pa.array(cells, pa.date32()).cast(pa.timestamp("us"))
    if kinds <= {date, datetime}:
        moments = [datetime.combine(one, time()) if type(one) is date else one for one in cells]
        return pa.array(moments, pa.timestamp("us"))
    if kinds <= {time, timedelta}:
        return pa.array([_span(one) if type(one) is time else one for one in cells])
    # Text that Arrow can't take fails now, as it does in a column of text alone.
    "".join(cell for cell in cells if type(cell) is str).encode()
    return cells


def are_mixed(kinds: set[type]) -> bool:
    """Whether cells of these types are too unlike to be `packed`."""
    return not any(kinds - {NoneType} <= alike for alike in _ALIKE)


def whole_columns(
    reader: FileReader,
    columns: Sequence[Iterable[Part]],
    types: Mapping[str, ColumnType],
    by_opening: bool = False,
) -> list[Column | TextColumn]:
    """Those of an upload. A column's parts are read several times.

    With `by_opening`, decimal marks are proved by a column's `opening`, whatever its parts are.
    """
    mark = reader.file.options.mark
    firsts = (opening(one) if by_opening else next(iter(one)) for one in columns)
    reader.usual_mark = usual = mark or proven_mark(firsts) or "."
    raw: list[Column | TextColumn] = []
    for name, parts in zip(reader.names, columns, strict=True):
        if type := _sole_type(parts):
            first = _typed(name, pa.nulls(0), type)
            values = spooled(reader.file.spool, (_typed(name, one, type).values for one in parts))
            column = replace(first, source=values)
            if types.get(name, column.type) == column.type and not _needs_text(column):
                raw.append(column)
                continue
        raw.append(text := reader.text_column(name))
        own_mark = mark or proven_mark([opening(parts)] if by_opening else parts) or usual
        for part in parts:
            text.add(_spelled(part, own_mark))
    return raw


def wanted_columns(
    reader: FileReader, parts: Sequence[Part], wanted: WantedColumns
) -> list[Column | Cells]:
    """A block of a file to predict."""
    raw: list[Column | Cells] = []
    for at, part in zip(wanted.positions, parts, strict=True):
        name, format = reader.names[at], wanted.formats.get(at)
        if at not in wanted.as_text and (type := _sole_type([part])):
            raw.append(_typed(name, part, type))
        else:
            text = _spelled(part, format.decimal if format else ".")
            raw.append(Cells.of(name, text, reader.file.limits.max_cell_length))
    return raw


def _sole_type(parts: Iterable[Part]) -> pa.DataType | None:
    """None unless the cells are all numbers, all dates or all durations."""
    types = {getattr(part, "type", None) for part in parts} - {pa.null()}
    return None if len(types) != 1 or types & {None, pa.string()} else types.pop()


def _typed(name: str, part: Part, type: pa.DataType) -> Column:
    array = cast(pa.Array, part).cast(type)
    if pa.types.is_timestamp(type):
        return Column(name, "date", timestamp_days(array), format=CLOCK_TIME)
    if pa.types.is_duration(type):
        return Column(name, "number", float_values(array.cast(pa.int64())) / 1e6, format=SECONDS)
    return Column(name, "number", float_values(array))


def _needs_text(column: Column) -> bool:
    """Long codes, and dates such as 20240301 or 45352, are told from amounts by their spelling."""
    if column.format:
        return False
    low, high = column.extremes()
    is_date = is_date_name(column.name) or any(a <= low <= high <= b for a, b in _COMPACT_DATES)
    return bool(is_date or low >= _SHORTEST_CODE or has_infinity(column))


def opening(parts: Iterable[Part]) -> Part:
    """A column's first cells. It may have a part of numbers or dates only if it has no text."""
    cells: list[Any] = []
    for part in parts:
        if getattr(part, "type", pa.null()) not in (pa.null(), pa.string()):
            return part
        cells += listed_cells(part[: MOST_WITNESSES - len(cells)])
        if len(cells) == MOST_WITNESSES:
            break
    return cells


def proven_mark(parts: Iterable[Part]) -> Mark | None:
    """The one decimal mark that their first texts can't be read without."""
    texts: list[str] = []
    for part in parts:
        if getattr(part, "type", pa.string()) == pa.string() and len(texts) < 10 * MOST_WITNESSES:
            cells = listed_cells(part[:MOST_WITNESSES])
            marked = [one.strip() for one in cells if type(one) is str and _MARKED.search(one)]
            if marked and not ticked_options(map(text_of, cells)):
                texts += marked
    marks = NumberReadings.of(pa.array(texts, pa.string())).fitting().marks()
    return marks.pop() if len(marks) == 1 else None


def _spelled(part: Part, mark: Mark) -> pa.Array:
    """`mark` is the one that the column will be read with, so that no number changes."""
    if getattr(part, "type", None) == pa.string():
        return part
    return pa.array([text_of(cell, mark) for cell in listed_cells(part)], pa.string())


def size_of(part: Part) -> int:
    """About what it takes in memory."""
    if isinstance(part, pa.Array):
        return int(part.nbytes)
    return sum(map(sys.getsizeof, part))


def is_empty(part: Part) -> bool:
    return getattr(part, "null_count", None) == len(part)


def text_of(cell: Any, mark: Mark = ".") -> str:
    """As a CSV would have it."""
    if type(cell) is str:
        return cell
    if cell is None or (type(cell) is float and math.isnan(cell)):
        return ""
    if isinstance(cell, date | time):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, timedelta):
        return clock_text(cell)
    return spelled(cell, mark)


def listed_cells(part: Part) -> Sequence[Any]:
    cells: Sequence[Any] = part.to_pylist() if isinstance(part, pa.Array) else part
    return cells


def _span(clock: time) -> timedelta:
    return datetime.combine(date.min, clock) - datetime.min
