"""What a spreadsheet's own typing does to a column, undone or refused where the cells show it."""

import re
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np

from glmserve.errors import InvalidInput
from glmserve.schemas.dataset import ReadOptions
from glmserve.wording import quoted

_OPEN_DOCUMENT_SPAN = re.compile(r"(-?)PT(\d{1,9})H(\d\d)M(\d\d(?:\.\d+)?)S")
_DAY_ZERO = {1900: datetime(1899, 12, 31), 1904: datetime(1904, 1, 1)}
_TEXT_DATE = re.compile(r"\s*(\d\d?)([-/.])(\d\d?)\2(?:\d\d){1,2}(?!\d)")


def mended(name: str, cells: list[Any], options: ReadOptions) -> list[Any]:
    """An error, such as #DIV/0!, arrives as empty text."""
    cells = [_from_text(cell) if type(cell) is str else cell for cell in cells]
    kinds = set(map(type, cells))
    if kinds & {date, datetime} and kinds & {time, timedelta}:
        return [_as_span(cell) if isinstance(cell, date) else cell for cell in cells]
    if kinds & {date, datetime} and str in kinds and not options.date_order:
        _refuse_half_converted(name, cells)
    return cells


def _from_text(text: str) -> Any:
    if span := _OPEN_DOCUMENT_SPAN.fullmatch(text):
        length = timedelta(hours=int(span[2]), minutes=int(span[3]), seconds=float(span[4]))
        return -length if span[1] else length
    return text if text.strip() else None


def _as_span(day: date) -> date | timedelta:
    """Shown as a time of day, 30 hours is six o'clock on the calendar's second day."""
    moment = day if isinstance(day, datetime) else datetime.combine(day, time())
    return moment - _DAY_ZERO[day.year] if day.year in _DAY_ZERO else day


def _refuse_half_converted(name: str, cells: list[Any]) -> None:
    """A spreadsheet set to the other order makes 2 January of 01/02, and leaves 13/02 as text."""
    found = [match for cell in cells if type(cell) is str and (match := _TEXT_DATE.match(cell))]
    orders = {
        "dmy" if int(match[1]) > 12 else "mdy" if int(match[3]) > 12 else None for match in found
    }
    days = [cell for cell in cells if isinstance(cell, date)]
    could_swap = all(day.day <= 12 for day in days) and any(day.day != day.month for day in days)
    if could_swap and orders in ({"dmy"}, {"mdy"}):
        raise InvalidInput(
            "ambiguous_date",
            f"Column {quoted(name)} has text such as {quoted(found[0].string)}, and dates whose "
            "days are all 12 or less. The spreadsheet may have swapped their days and months. "
            "Export the dates again from their source, or set the date_order option to "
            f"{orders.pop()} to read them as they stand.",
            field="date_order",
        )


def in_percent(name: str, cells: list[Any], is_shown: bool | None) -> list[Any]:
    """The cells for a model that was trained on the text 12%, and so has it as 12."""
    if is_shown:
        return [float(f"{100 * one:.15g}") if type(one) in (int, float) else one for one in cells]
    sizes = [abs(cell) for cell in cells if type(cell) in (int, float) and cell]
    if is_shown is None and sizes and (usual := np.median(sizes)) <= 1:
        raise InvalidInput(
            "ambiguous_number",
            f"The model has column {quoted(name)} in percent, and this workbook's {usual:g} could "
            f"be {usual:g}% or {100 * usual:g}%. Save it as .xlsx or as CSV.",
        )
    return cells
