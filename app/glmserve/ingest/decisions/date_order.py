"""Which part of a date comes first, as far as a column's cells show it."""

import re
from datetime import date
from functools import partial

import numpy as np

from glmserve.arrays import Bools, Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.ingest.cells import Spellings
from glmserve.ingest.decisions.draft import FEW_VALUES
from glmserve.ingest.readings.dates import DateReadings, differ
from glmserve.ingest.readings.patterns import probes
from glmserve.model.cells import DateOrder
from glmserve.wording import quoted

_SLIPS = 0.02
"""The share of cells that may be mistyped, and so prove nothing about the year's place."""


def has_year_first(readings: DateReadings, cells: Spellings, told: DateOrder | None) -> bool | None:
    """Whether 23-01-02 is in 2023. None if it may be."""
    first, last = readings.ymd, readings.year_last()
    only_first, only_last = np.isnan(last) & ~np.isnan(first), np.isnan(first) & ~np.isnan(last)
    either = differ(first, last)
    if not (either.any() or only_first.any()):
        return False if only_last.any() else told == "ymd"
    counts = cells.counts()
    for_first, for_last = (counts[only].sum() / counts.sum() for only in (only_first, only_last))
    if max(for_first, for_last) > _SLIPS:
        return bool(for_first > for_last)
    if told or not either.any():
        return told == "ymd"
    if first[either].min() > (date.today() - date(1969, 1, 1)).days:  # Over a year from now.
        return False
    # Read rightly, a column's dates lie closer to their neighbours: its years change least.
    rivals = [days for days in (readings.dmy, readings.mdy) if not np.isnan(days[either]).any()]
    path_length = partial(_path_length, cells, either)
    rival = min(rivals or [last], key=path_length)
    is_long = np.count_nonzero(either) > FEW_VALUES
    if path_length(first) >= path_length(rival):
        return False if is_long or not readings.hyphenated()[either].any() else None
    is_sorted = partial(_is_sorted, cells, either)
    return True if is_long and is_sorted(first) and not is_sorted(rival) else None


def proven_orders(readings: DateReadings, year_first: bool | None) -> list[DateOrder]:
    if year_first is not False:
        return ["ymd"] if year_first else []
    return [order for order, needed in readings.needs().items() if needed.any()]


def doubtful_year(name: str, readings: DateReadings) -> InvalidInput:
    at = int(differ(readings.ymd, readings.year_last()).argmax())
    return InvalidInput(
        "ambiguous_date",
        f"In column {quoted(name)}, {quoted(readings.spellings[at].as_py())} could have its year "
        "first or last. Set the date_order option to ymd, dmy or mdy.",
        field="date_order",
    )


def refuse_half_converted(cells: Spellings, readings: DateReadings, days: Floats) -> None:
    """A spreadsheet set to the other order converts the days up to the 12th, and only those."""
    if len(orders := proven_orders(readings, year_first=False)) != 1:
        return
    valid = ~np.isnan(days)
    years, months, days_of_month = calendar_parts(np.where(valid, days, 0))
    early, late = valid & (days_of_month <= 12), valid & (days_of_month > 12)
    changed = early & (days_of_month != months)
    if np.count_nonzero(changed) < 3 or not late.any():
        return
    starts = ((years - 1970) * 12 + days_of_month - 1).astype("datetime64[M]")
    swapped = starts.astype("datetime64[D]").astype(int) + months - 1 + days % 1
    standing = _path_length(cells, valid, days)
    turned = _path_length(cells, valid, np.where(early, swapped, days))
    if _shapes(cells, early) & _shapes(cells, late):
        # All are written alike, so only the order of the rows can tell.
        late_rows, rows = (cells.counts()[among].sum() for among in (late, valid))
        is_swapped = standing > 4 * turned and late_rows / rows > 0.3 and rows > 20
    else:
        is_swapped = 2 * standing >= turned
    if is_swapped:
        raise InvalidInput(
            "ambiguous_date",
            f"In column {quoted(cells.name)}, days up to the 12th, such as "
            f"{quoted(cells.example(changed))}, don't fit with later ones, such as "
            f"{quoted(cells.example(late))}. A spreadsheet seems to have converted the former, and "
            "may have swapped their days and months. Export the dates again from their source, or "
            f"set the date_order option to {orders[0]} to read them as they stand.",
            field="date_order",
        )


def _shapes(cells: Spellings, among: Bools) -> set[str]:
    """How the dates are written, without their time of day and whatever their digits."""
    texts = probes(cells.spellings.filter(among))
    dates = (re.sub(r"[ T]+\d\d?:.*|(?<=^\d{5})[.,]\d+$", "", text) for text in texts)
    return {re.sub(r"\d\d?", "9", text) for text in dates}


def calendar_parts(days: Floats) -> tuple[Ints, Ints, Ints]:
    """Years, months and days of the month."""
    whole = np.floor(days).astype(int).astype("datetime64[D]")
    starts = whole.astype("datetime64[M]")
    years, months = np.divmod(starts.astype(int), 12)
    return years + 1970, months + 1, (whole - starts).astype(int) + 1


def _path_length(cells: Spellings, among: Bools, days: Floats) -> float:
    return sum(float(np.abs(steps).sum()) for steps in cells.steps(among, days))


def _is_sorted(cells: Spellings, among: Bools, days: Floats) -> bool:
    return any(
        all((sign * steps >= 0).all() for steps in cells.steps(among, np.floor(days)))
        for sign in (1, -1)
    )
