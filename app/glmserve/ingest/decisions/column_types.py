"""A column's type, decided from all of its cells."""

import math
import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa

from glmserve.arrays import Bools, Ints
from glmserve.errors import InvalidInput
from glmserve.ingest.decisions.dates import read_dates, refuse_lookalikes
from glmserve.ingest.decisions.draft import FEW_VALUES, Draft, KeptAsLabels
from glmserve.ingest.decisions.durations import is_duration, read_durations
from glmserve.ingest.decisions.levels import says_yes_and_no
from glmserve.ingest.decisions.notations import may_follow_a_number, read_amounts
from glmserve.ingest.decisions.numbers import refuse_codes, refuse_ticked_options, ticked_options
from glmserve.ingest.decisions.witnesses import with_witnesses
from glmserve.ingest.readings.dates import DateReadings
from glmserve.ingest.readings.formatted import declared_gaps
from glmserve.ingest.readings.numbers import NumberReadings
from glmserve.ingest.readings.patterns import matching, probes
from glmserve.ingest.text_column import ColumnCells
from glmserve.ingest.values import cell_kind, is_date_name
from glmserve.json_types import ColumnType, ValueFormat
from glmserve.model.cells import level_key
from glmserve.model.cells.numbers import amount_readings
from glmserve.model.inputs import cell_reader
from glmserve.schemas.dataset import ReadOptions
from glmserve.wording import quoted

_INFINITY = re.compile(r"[+-]?(?:inf(?:inity)?|∞)", re.IGNORECASE)
_COMPACT_DATE = re.compile(r"(?:19|20)\d{6}(?:\d{6})?")


def draft_column(
    cells: ColumnCells, format: ValueFormat, forced: ColumnType | None, options: ReadOptions
) -> Draft:
    labels = Draft(cells, format, cells.counts(), is_forced=forced is not None)
    if forced in ("category", "text"):
        return labels
    if not forced and (cells.text.are_labels or not _may_hold_values(cells.spellings)):
        return labels
    if not cells.is_whole:
        may_be_dates = forced == "date" or (not forced and "date" in _types_to_try(cells))
        cells = with_witnesses(cells, format, may_be_dates)
        labels = replace(labels, cells=cells, counts=cells.counts())
    labels.counts[declared_gaps(cells.spellings, cell_reader("number", format))] = 0
    try:
        for type in (forced,) if forced else _types_to_try(cells):
            if draft := _as_values(labels, type, options):
                return draft
    except KeptAsLabels as reason:
        labels.warnings.clear()
        labels.warn(reason.code, reason.detail)
    return labels


def _as_values(labels: Draft, type: ColumnType, options: ReadOptions) -> Draft | None:
    """None if too many cells are no such values. Then `labels` may get a warning."""
    name, counts, spellings = labels.name, labels.counts, labels.cells.spellings
    if type == "date":
        read_dates(draft := _fresh(labels), options)
    else:
        draft = _as_numbers(labels, options)
    valid, is_gap = draft.valid(), cell_reader("number", draft.format).is_gap
    stray = ~valid & (counts > 0)
    others = spellings.filter(stray).to_pylist()
    stray[stray] = [not is_gap(text) for text in others]
    strays = spellings.filter(stray).to_pylist()
    if draft.is_forced and strays and not valid.any():
        detail = f"column_type makes {quoted(name)} a {type}, but it holds"
        raise InvalidInput("invalid_option", f"{detail} {draft.uploaded.listed(stray)}.")
    if not draft.is_forced:
        if type == "date":
            refuse_lookalikes(draft)
        words = counts[stray][[not _INFINITY.fullmatch(text) for text in strays]]
        if not _are_values(counts[valid], words, others):
            _warn_of_mixture(labels, type, valid, stray)
            return None
        if type == "number":
            refuse_codes(draft)
    draft.leave_out(stray, type)
    return draft


def _fresh(labels: Draft) -> Draft:
    return replace(labels, strays=[], warnings=[])


def _as_numbers(labels: Draft, options: ReadOptions) -> Draft:
    """As amounts, or as durations if that explains more of the rows."""
    if not labels.is_forced:
        refuse_ticked_options(labels)
    amounts, durations = _fresh(labels), _fresh(labels)
    texts = probes(labels.cells.spellings, 30)
    clocks = sum(_suffix(text) is None and is_duration(text) for text in texts)
    if clocks > 25 and read_durations(durations, options.duration):
        return durations
    try:
        read_amounts(amounts)
    except KeptAsLabels:
        # Its different units may all be of time.
        is_read = read_durations(durations, options.duration)
        if is_read and _rows_read(durations) >= 0.95 * _rows_with_digits(labels):
            return durations
        raise
    unread = probes(labels.cells.spellings.filter(~amounts.valid()))
    if not (any(map(is_duration, unread)) and read_durations(durations, options.duration)):
        return amounts
    least = max(_rows_read(amounts), _rows_with_digits(labels) / 2)
    return durations if _rows_read(durations) > least else amounts


def _rows_with_digits(draft: Draft) -> int:
    return int(draft.counts[matching(draft.cells.spellings, "[0-9]")].sum())


def _rows_read(draft: Draft) -> int:
    return int(draft.counts[draft.valid()].sum())


def _warn_of_mixture(labels: Draft, type: ColumnType, valid: Bools, stray: Bools) -> None:
    """A few numbers among many words are labels too, as the models 500 and 911 are."""
    values, words = labels.counts[valid].sum(), labels.counts[stray].sum()
    least = 0.1 if valid.sum() > FEW_VALUES else 0.4
    if labels.warnings or not words or values < least * (values + words):
        return
    strays = labels.uploaded.listed(stray)
    labels.warn(
        "mixed_column",
        f"{quoted(labels.name)} holds {type}s in {values / (values + words):.0%} of its filled "
        f"cells, but also {strays}, so its cells are kept as labels. "
        f"Set column_type={labels.name}:{type} to read every {type} that they hold, and the rest "
        "as missing.",
    )


def _may_hold_values(spellings: pa.Array) -> bool:
    """Spares names and free text a reading of every cell."""
    texts = probes(spellings)
    if len(texts) < len(spellings):
        # Addresses start with numbers too, but what follows those seldom repeats.
        amounts = Counter(suffix for suffix in map(_suffix, texts) if suffix is not None)
        others = sum(_suffix(text) is None and _may_be_a_value(text) for text in texts)
        return 10 * (others + sum(count for _, count in amounts.most_common(5))) > len(texts)
    if says_yes_and_no({level_key(text) for text in texts}):
        return False
    return not any(texts) or any(map(_may_be_a_value, texts))


@lru_cache(maxsize=256)
def _suffix(text: str) -> str | None:
    """What follows its number; None if it is no amount."""
    point, comma, (*_, suffix) = amount_readings(text)
    is_amount = not (math.isnan(point) and math.isnan(comma)) and may_follow_a_number(suffix)
    return suffix if is_amount else None


@lru_cache(maxsize=256)
def _may_be_a_value(text: str) -> bool:
    if _suffix(text) is not None:
        return True
    return cell_kind(text) == "date" or is_duration(text) or ticked_options([text]) is not None


def _types_to_try(cells: ColumnCells) -> tuple[ColumnType, ...]:
    """Numbers are dates if all are like 20240301, or are a spreadsheet's under a date's name."""
    kinds = {text: cell_kind(text) for text in cells.spellings[:20].to_pylist()}
    first = [text for text, kind in kinds.items() if kind == "number"]
    if not first:
        return ("date", "number") if "date" in kinds.values() else ("number", "date")
    is_named = is_date_name(cells.name)
    if is_named or all(map(_COMPACT_DATE.fullmatch, first)):
        numbers = cells.spellings.filter(NumberReadings.of(cells.spellings).fitting().valid())
        dates = DateReadings.of(numbers, cell_reader("date", ValueFormat(version=2)))
        if (is_named or len(numbers) > 2) and dates.valid().all():
            return ("date",)
    return ("number", "date") if "date" in kinds.values() else ("number",)


def _are_values(values: Ints, strays: Ints, others: list[str]) -> bool:
    """From the counts of each value and each stray word: would levels lose more than gaps do?"""
    if not len(values):
        return not any(others)
    share = strays.sum() / (strays.sum() + values.sum())
    if share <= 0.02:
        return True
    if len(values) <= FEW_VALUES:  # 0, 1, 2, 3+ are levels, unless the odd one is a one-off.
        return bool(strays.sum() == 1 and values.sum() >= 4)
    return bool(share <= 0.2 or (len(strays) <= 5 and len(values) > 2 * FEW_VALUES))
