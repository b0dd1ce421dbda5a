"""Whether cells are dates, and in which order and century."""

import re
from datetime import date

import numpy as np
import pyarrow as pa

from glmserve.arrays import Bools, Floats
from glmserve.errors import InvalidInput
from glmserve.ingest.decisions.date_order import (
    calendar_parts,
    doubtful_year,
    refuse_half_converted,
)
from glmserve.ingest.decisions.draft import Draft, KeptAsLabels
from glmserve.ingest.readings.dates import DateReadings
from glmserve.ingest.readings.patterns import floats, matching, parts_of, probes
from glmserve.ingest.values import is_date_name
from glmserve.model.cells import DateOrder
from glmserve.model.cells.dates import FIRST_YEAR
from glmserve.model.inputs import cell_reader
from glmserve.schemas.dataset import ReadOptions
from glmserve.table import Column
from glmserve.wording import quoted

_VERSION = r"^(?P<major>[1-9]\d?)\.[1-9]\d?\.\d{2,4}$"
_VERSION_NAME = re.compile(r"(?i)version|firmware|(?<![a-z])ver(?![a-z])")
_MONTH_AND_NUMBER = r"^(?P<month>[A-Za-z]{3,9})\.?-(?P<number>\d\d)$"
_BIRTH_NAME = re.compile(r"(?i)birth|(?<![a-z])(?:d\.?o\.?b|born|bday)(?![a-z])|geburt|naiss|nacim")
OFFSET = r":\d\d[^+-]*[+-][\d:]*[1-9][\d:]*$"
_LONGEST_STEP = 10
"""The years from one of a column's future dates to the next."""
_FURTHEST_AHEAD = 35
"""A little beyond the term of a long loan."""


def is_birth_name(name: str) -> bool:
    return _BIRTH_NAME.search(name) is not None


def read_dates(draft: Draft, options: ReadOptions) -> None:
    draft.record(local_time=True, first_year=options.first_year or FIRST_YEAR)
    draft.readings = DateReadings.of(draft.cells.spellings, cell_reader("date", draft.format))


def refuse_lookalikes(draft: Draft) -> None:
    """Raises for versions such as 2.1.11, days without a year such as Mar-02, and seasons."""
    valid, name = draft.valid(), draft.name
    what, meaning = None, "dates"
    if _are_versions(draft, valid):
        what = "look like version numbers"
    elif _are_days_of_months(draft, valid):
        what, meaning = "look like days without a year", "months of years"
    elif _are_seasons(draft, valid):
        what, meaning = "look like seasons", "months of years"
    if what:
        raise KeptAsLabels(
            "code_column",
            f"{quoted(name)} holds cells such as {quoted(draft.example(valid))}, which {what} and "
            f"are kept as written. Set column_type={name}:date to read them as {meaning}.",
        )


def _are_versions(draft: Draft, valid: Bools) -> bool:
    """Dates have zeros in front, or else fall on most days of a month."""
    spellings = draft.cells.spellings.filter(valid)
    if not len(spellings) or not re.fullmatch(r"\d\d?\.\d\d?\.\d+", spellings[0].as_py()):
        return False
    if matching(spellings, r"\.(?:1[89]|20)\d\d$").mean() > 0.5:
        return False
    if is_date_name(draft.name) or _VERSION_NAME.search(draft.name):
        return not is_date_name(draft.name)
    found, (majors,) = parts_of(spellings, _VERSION)
    is_padded = len(found) < len(spellings) or matching(spellings, r"^\d\d\.\d\d\.|\.0\d$").all()
    return not is_padded and len(majors.unique()) <= 15


def _are_seasons(draft: Draft, valid: Bools) -> bool:
    """Such as 2010/11 and 2011/12."""
    found = [
        re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", text)
        for text in probes(draft.cells.spellings.filter(valid), 20)
    ]
    return len(found) > 1 and all(one and int(one[2]) == int(one[1]) + 1 for one in found)


def _are_days_of_months(draft: Draft, valid: Bools) -> bool:
    """From row to row, a day changes more often than its month, and a year less often."""
    spellings = draft.cells.spellings
    if not valid.any() or not re.match(_MONTH_AND_NUMBER, draft.example(valid)):
        return False
    found, (months, digits) = parts_of(spellings, _MONTH_AND_NUMBER)
    numbers = floats(digits)
    if len(found) < valid.sum() or not 1 <= numbers.min() <= numbers.max() <= 31:
        return False
    among, parts = np.zeros(len(spellings), bool), np.zeros((2, len(spellings)))
    among[found], parts[:, found] = True, (months.dictionary_encode().indices.to_numpy(), numbers)
    month_changes, changes = (
        sum(map(np.count_nonzero, draft.cells.steps(among, part))) for part in parts
    )
    fills_a_month = numbers.min() <= 7 and numbers.max() >= 28
    # In any order of rows: years share their months, and a few months' days do not.
    month_count, number_count = len(months.unique()), len(np.unique(numbers))
    is_sparse = month_count < min(7, number_count) and 2 * len(found) <= month_count * number_count
    return bool(
        changes > 2 * month_changes or is_sparse or (fills_a_month and 2 * changes > month_changes)
    )


def date_column(
    draft: Draft, options: ReadOptions, year_first: bool | None, order: DateOrder | None
) -> Column:
    """`order` is the file's, and `year_first` what the column's own cells say."""
    readings = draft.readings
    assert isinstance(readings, DateReadings)
    if year_first is None and order is None:
        raise doubtful_year(draft.name, readings)
    if year_first or (year_first is None and order == "ymd"):
        order = "ymd"
    else:
        order = _day_or_month(draft, readings, options, None if order == "ymd" else order)
    days = readings.values(order) if order else readings.year_last()
    draft.leave_out(draft.valid() & np.isnan(days), "date")
    days = np.where(draft.valid(), days, np.nan)
    if options.date_order is None:
        refuse_half_converted(draft.cells, readings, days)
    has_offsets = matching(draft.cells.spellings, OFFSET).any()
    draft.record(date_order=order, had_offsets=bool(has_offsets))
    if options.first_year is None and not np.isnan(days).all():
        days = _in_their_century(draft, days)
    return draft.column(
        "date", days, lambda texts: _days_from(draft, texts, draft.format.first_year)
    )


def _day_or_month(
    draft: Draft, readings: DateReadings, options: ReadOptions, order: DateOrder | None
) -> DateOrder | None:
    name, is_used = quoted(draft.name), draft.counts > 0
    needs = {one: needed & is_used for one, needed in readings.needs().items()}
    examples = {one: quoted(draft.example(needed)) for one, needed in needs.items() if needed.any()}
    if len(examples) == 2:
        raise InvalidInput(
            "ambiguous_date",
            f"Column {name} has the day first in {examples['dmy']} and the month first in "
            f"{examples['mdy']}, so no date_order fits. Write its dates one way, such as "
            f"YYYY-MM-DD, or set column_type={draft.name}:text.",
        )
    for own, example in examples.items():
        if options.date_order not in (None, "ymd", own):
            detail = f"date_order is {order}, but column {name} has {example}."
            raise InvalidInput(
                "ambiguous_date", f"{detail} Set date_order to {own}.", field="date_order"
            )
        return own
    if order is None and (ambiguous := readings.ambiguous() & is_used).any():
        raise InvalidInput(
            "ambiguous_date",
            f"In column {name}, {quoted(draft.example(ambiguous))} could have its day or "
            "its month first. Set the date_order option to dmy or mdy.",
            field="date_order",
        )
    return order


def _in_their_century(draft: Draft, days: Floats) -> Floats:
    """Records the hundred years that two digits stand for, in these cells and in later ones."""
    valid, now = ~np.isnan(days), date.today().year
    years = calendar_parts(np.where(valid, days, 0))[0]
    is_birth = is_birth_name(draft.name)
    short = np.zeros_like(valid)
    if is_birth or (valid & (years > now)).any():
        short = valid & (days != _days_from(draft, draft.cells.spellings, FIRST_YEAR + 100))
    if is_birth:
        first_year = now - 99
    elif (short & (years > now)).any():
        first_year = _last_year(np.unique(years[short]).tolist(), now) - 99
    else:
        lowest, highest = int(years[valid].min()), int(years[valid].max())
        first_year = max(1, min(FIRST_YEAR, max(lowest - _LONGEST_STEP, max(highest, now) - 89)))
    draft.record(first_year=first_year)
    if not (doubtful := short & (years > now)).any():
        return days
    days = np.where(valid, _days_from(draft, draft.cells.spellings, first_year), np.nan)
    draft.warn(
        "two_digit_years",
        f"{quoted(draft.name)} has years of two digits, as in {quoted(draft.example(doubtful))}. "
        f"They are read as {first_year} to {first_year + 99}. Set first_year to change that.",
    )
    return days


def _days_from(draft: Draft, spellings: pa.Array, first_year: int) -> Floats:
    reader = cell_reader("date", draft.format.model_copy(update={"first_year": first_year}))
    readings = DateReadings.of(spellings, reader)
    return readings.values(reader.date_order) if reader.date_order else readings.year_last()


def _last_year(years: list[int], now: int) -> int:
    """Years lie ahead as far as they carry on from the present, and don't run into the past."""
    last, is_current = now, any(now - _LONGEST_STEP <= year <= now for year in years)
    for year in [*years, years[0] + 100]:
        if year - last > _LONGEST_STEP:
            # Without recent years, a column is all ahead or all past.
            is_split = not is_current and (years[0] <= now or last < years[-1])
            if (is_split and last > now) or last > now + _FURTHEST_AHEAD:
                return now
            return min((last + year) // 2, FIRST_YEAR + 99)
        last = max(last, year)
    return now
