"""Whether a column holds durations or times of day, and what 12:30 is there."""

import math
import re

import numpy as np
import pyarrow as pa

from glmserve.arrays import Bools, Floats
from glmserve.errors import InvalidInput
from glmserve.ingest.decisions.draft import Draft, is_varied
from glmserve.ingest.readings.durations import seconds_of
from glmserve.ingest.readings.numbers import NumberReadings
from glmserve.ingest.readings.patterns import floats, matching, parts_of, probes
from glmserve.model.cells.durations import duration_seconds
from glmserve.model.cells.numbers import BARE
from glmserve.wording import quoted

_HOUR = 3600
_TWO_PARTS = r"^[-+]?(?P<first>\d{1,7}):[0-5]\d$"
_MINUTES_NAME = re.compile(r"(?i)(?<![a-z])(?:mm?.?ss|min(?:ute)?s?|pace|lap|split)(?![a-z])")
_HOURS_NAME = re.compile(r"(?i)(?<![a-z])(?:hh?.?mm|hours?|hrs?)(?![a-z])")


def is_duration(text: str) -> bool:
    return not math.isnan(duration_seconds(text, "h:mm"))


def read_durations(draft: Draft, option: str | None) -> bool:
    """Gives the draft its readings in seconds, if it is such a column."""
    spellings = draft.cells.spellings
    if not any(map(is_duration, probes(spellings))):
        return False
    seconds = seconds_of(spellings, "h:mm")
    valid = ~np.isnan(seconds) & (draft.counts > 0)
    # A few spellings such as 70:30 or "2 days" do as well as levels.
    is_clock = matching(spellings, r"^(?:[01]?\d|2[0-4]):\d\d$|:\d\d[:.,]|(?i)[ap]\.?m\.?$|^P")
    if not valid.any() or not (
        draft.is_forced or is_varied(draft.counts[valid]) or is_clock[valid].all()
    ):
        return False
    two_parts = option or _two_parts(draft, np.where(valid, seconds, np.nan))
    if two_parts == "m:ss":
        seconds = seconds_of(spellings, two_parts)
    _add_bare_numbers(spellings, seconds, ~valid, two_parts, draft.is_forced)

    draft.readings = NumberReadings(seconds, seconds, [BARE], np.zeros(len(seconds), int))
    draft.record(duration=two_parts)
    short = matching(spellings, _TWO_PARTS) & valid
    shown = short if short.any() else valid
    example = f"{quoted(draft.example(shown))} is {seconds[shown.argmax()]:.12g}"
    detail = f"{quoted(draft.name)} is read as seconds: {example}."
    if short.any() and not option:
        other = "h:mm" if two_parts == "m:ss" else "m:ss"
        meaning = "hours and minutes" if two_parts == "m:ss" else "minutes and seconds"
        detail += f" If it gives {meaning}, set duration={other}."
    draft.warn("duration_column", detail)
    return True


def duration_values(spellings: pa.Array, two_parts: str, is_forced: bool) -> Floats:
    """As `read_durations` has decided to read them."""
    seconds = seconds_of(spellings, two_parts)
    _add_bare_numbers(spellings, seconds, np.isnan(seconds), two_parts, is_forced)
    return seconds


def _add_bare_numbers(
    spellings: pa.Array, seconds: Floats, among: Bools, two_parts: str, is_forced: bool
) -> None:
    """A bare number has no unit, unless it is 0, or is 58.3 beside 1:02.5."""
    numbers = NumberReadings.of(spellings.filter(among))
    bare = np.where(numbers.notation_at == 0, numbers.values(".", both_marks=True), np.nan)
    is_seconds = (bare == 0) | (bare > 0) & (bare < 60) & (two_parts == "m:ss") | is_forced
    seconds[among] = np.where(is_seconds, bare, np.nan)


def _two_parts(draft: Draft, seconds: Floats) -> str:
    """`seconds` takes two parts for hours and minutes."""
    spellings, valid = draft.cells.spellings, ~np.isnan(seconds)
    at, (firsts,) = parts_of(spellings, _TWO_PARTS)
    highest = floats(firsts)[valid[at]].max(initial=-1)
    if (matching(spellings, r"^\d+:\d\d[.,]\d+$") & valid).any():
        return "m:ss"
    others = np.delete(seconds, at)
    others = others[others > 0]
    is_daytime = 12 * _HOUR <= others.max(initial=0) <= 24 * _HOUR
    if highest < 0:
        return "h:mm" if is_daytime else "h:mm:ss"
    if _HOURS_NAME.search(draft.name):
        return "h:mm"
    if _MINUTES_NAME.search(draft.name):
        return "m:ss"
    if not len(others):
        # Either way, the values are in proportion. Spreadsheets take hours too.
        return "m:ss" if highest > 24 else "h:mm"
    # Those who write 59:30 for minutes write three parts only from an hour on.
    if highest > others.max() / _HOUR + 1 and not (is_daytime and highest <= 24):
        return "m:ss"
    if is_daytime or others.min() < _HOUR or highest >= 60:
        return "h:mm"
    raise InvalidInput(
        "ambiguous_duration",
        f"In column {quoted(draft.name)}, {quoted(spellings[at[0]].as_py())} could be hours and "
        "minutes, or minutes and seconds. Set the duration option to h:mm or m:ss.",
        field="duration",
    )
