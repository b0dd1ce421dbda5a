"""What a spreadsheet's own typing does to a column, undone or refused where the cells show it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np

from glmserve.errors import InvalidInput
from glmserve.ingest.formats import loose
from glmserve.ingest.formats.base import FileToRead
from glmserve.ingest.spool import Series
from glmserve.json_types import ValueFormat
from glmserve.model.cells import is_missing_token
from glmserve.wording import quoted

_NUMBERS, _DAYS = {int, float}, {date, datetime}
_CHANGED_BY_PACKING = {time, bool}
_OPEN_DOCUMENT_SPAN = re.compile(r"(-?)PT(\d{1,9})H(\d\d)M(\d\d(?:\.\d+)?)S")
_DAY_ZERO = {1900: datetime(1899, 12, 31), 1904: datetime(1904, 1, 1)}
_TEXT_DATE = re.compile(r"\s*(\d\d?)([-/.])(\d\d?)\2(?:\d\d){1,2}(?!\d)")


class Mender:
    """Takes a column a block at a time, and decides for all of it, wherever the blocks fall."""

    def __init__(
        self,
        name: str,
        file: FileToRead,
        is_ods: bool,
        is_percent: bool | None,
        stored: ValueFormat | None,
    ) -> None:
        """`is_percent` is None if the file doesn't tell. `stored` is how a model reads it."""
        self._name, self._file, self._is_ods, self._is_percent = name, file, is_ods, is_percent
        # A model that was trained on the text 12% has it as 12.
        self._wants_percent = bool(stored and stored.symbol == "%" and not stored.fractions)
        self._parts, self._kinds = Series[loose.Part](file.spool), set[type]()

    def add(self, cells: Sequence[Any]) -> None:
        if self._is_percent and self._wants_percent:
            cells = [float(f"{100 * one:.15g}") if type(one) in _NUMBERS else one for one in cells]
        if self._is_percent:  # Without words, it stays a column of numbers, with a format.
            cells = [None if type(one) is str and is_missing_token(one) else one for one in cells]
        kinds = set(map(type, cells))
        if self._is_ods and str in kinds:  # Its long durations are text, in any column.
            kinds = set(map(type, cells := _from_texts(cells)))
        self._kinds |= kinds
        # Packed, these would be taken for durations or text if the column turns out to be mixed.
        part = cells if kinds & _CHANGED_BY_PACKING else loose.packed(cells, kinds)
        self._parts.append(part, loose.size_of(part))

    def finished(self) -> Series[loose.Part]:
        """Refuses a column that could be misread."""
        if self._wants_percent and self._is_percent is None:
            _refuse_fractions(self._name, self._cells())
        if not loose.are_mixed(self._kinds):
            is_packed = not self._kinds & _CHANGED_BY_PACKING
            return self._parts if is_packed else self._rewritten(self._cells(), is_mixed=False)
        kinds, swaps, has_calendar_days = set[type](), _Swaps(), False
        for cells in map(_from_texts, self._cells()):
            kinds.update(map(type, cells))
            if self._kinds & _DAYS:
                swaps.note(cells)
                has_calendar_days = has_calendar_days or bool(_DAYS & {*map(type, _spans(cells))})
        blocks = map(_from_texts, self._cells())
        if kinds & _DAYS and kinds & {time, timedelta}:
            blocks, kinds = map(_spans, blocks), kinds if has_calendar_days else kinds - _DAYS
        elif not self._file.options.date_order:
            swaps.refuse(self._name)
        return self._rewritten(blocks, loose.are_mixed(kinds))

    def _cells(self) -> Iterator[Sequence[Any]]:
        return map(loose.listed_cells, self._parts)

    def _rewritten(self, blocks: Iterable[Sequence[Any]], is_mixed: bool) -> Series[loose.Part]:
        parts = Series[loose.Part](self._file.spool)
        for cells in blocks:
            parts.append(part := cells if is_mixed else loose.packed(cells), loose.size_of(part))
        return parts


class _Swaps:
    """A spreadsheet set to the other order makes 2 January of 01/02, and leaves 13/02 as text."""

    def __init__(self) -> None:
        self._orders: set[str | None] = set()
        self._example = ""
        self._has_late_day = self._has_uneven_day = False

    def note(self, cells: Sequence[Any]) -> None:
        for cell in cells:
            if isinstance(cell, date):
                self._has_late_day |= cell.day > 12
                self._has_uneven_day |= cell.day != cell.month
            elif type(cell) is str and (match := _TEXT_DATE.match(cell)):
                self._example = self._example or cell
                self._orders.add(
                    "dmy" if int(match[1]) > 12 else "mdy" if int(match[3]) > 12 else None
                )

    def refuse(self, name: str) -> None:
        if self._has_uneven_day and not self._has_late_day and self._orders in ({"dmy"}, {"mdy"}):
            raise InvalidInput(
                "ambiguous_date",
                f"Column {quoted(name)} has text such as {quoted(self._example)}, and dates whose "
                "days are all 12 or less. The spreadsheet may have swapped their days and months. "
                "Export the dates again from their source, or set the date_order option to "
                f"{self._orders.pop()} to read them as they stand.",
                field="date_order",
            )


def _from_texts(cells: Sequence[Any]) -> list[Any]:
    """An error, such as #DIV/0!, arrives as empty text."""
    return [_from_text(cell) if type(cell) is str else cell for cell in cells]


def _from_text(text: str) -> Any:
    if "PT" in text and (span := _OPEN_DOCUMENT_SPAN.fullmatch(text)):
        length = timedelta(hours=int(span[2]), minutes=int(span[3]), seconds=float(span[4]))
        return -length if span[1] else length
    return text if text.strip() else None


def _spans(cells: Sequence[Any]) -> list[Any]:
    return [_as_span(cell) if isinstance(cell, date) else cell for cell in cells]


def _as_span(day: date) -> date | timedelta:
    """Shown as a time of day, 30 hours is six o'clock on the calendar's second day."""
    moment = day if isinstance(day, datetime) else datetime.combine(day, time())
    return moment - _DAY_ZERO[day.year] if day.year in _DAY_ZERO else day


def _refuse_fractions(name: str, blocks: Iterable[Sequence[Any]]) -> None:
    numbers = (cell for cells in blocks for cell in cells if type(cell) in _NUMBERS and cell)
    sizes = np.abs(np.fromiter(numbers, float))
    if len(sizes) and (usual := np.median(sizes)) <= 1:
        raise InvalidInput(
            "ambiguous_number",
            f"The model has column {quoted(name)} in percent, and this workbook's {usual:g} could "
            f"be {usual:g}% or {100 * usual:g}%. Save it as .xlsx or as CSV.",
        )
