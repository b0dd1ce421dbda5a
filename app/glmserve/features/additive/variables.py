"""From the training rows to the additive model's basis."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from glmserve import spill
from glmserve.additive.basis import NO_MARGIN, Basis
from glmserve.additive.learner import Recipe, Variable
from glmserve.arrays import Floats, Ints
from glmserve.errors import FitFailed
from glmserve.features.additive import bases
from glmserve.features.additive.bases import Distribution, Ruled
from glmserve.features.additive.rulers import Knots, Ruler
from glmserve.features.additive.words import Bag, bag_of_words, holds_text
from glmserve.features.rows import Coding, TrainingRows
from glmserve.glm.threads import Threads
from glmserve.json_types import DatePart
from glmserve.model.date_parts import date_part
from glmserve.wording import quoted

_MOST_PIECES, _MOST_PAIR_PIECES, _MOST_PAIR_LEVELS = 32, 20, 250
# Values that occur this often on average may be codes, each with an effect of its own.
_ROWS_A_CODE = 3
# More would not recur so often among the rows that the penalties are learned from.
_MOST_CODES = 50_000
_LARGEST = 1e300
# That a column can give, by its type. Any other has two.
_MOST_MARGINS = {"number": 4, "date": 18}
_COLUMNS_A_THREAD = 4
_SWINGS = (60, 240, 960)
# A cycle can be told from the trend once the training rows span more than one. In days:
_WEEK, _MONTH, _YEAR = 13, 58, 380


class _Margins(NamedTuple):
    """Those of a Variable."""

    curve: Ruled | None = None
    levels: Ruled | None = None
    pair_curve: Ruled | None = None
    pair_levels: Ruled | None = None
    others: tuple[Ruled | None, ...] = ()


def _pieces(rows: TrainingRows) -> tuple[int, int]:
    """Of a curve, and of a side of a pair."""
    count = len(rows.index)
    fine, coarse = max(6, count**0.5), max(4, 5 / 3 * count**0.33)
    return int(min(fine, _MOST_PIECES)), int(min(coarse, _MOST_PAIR_PIECES))


def _category(rows: TrainingRows, name: str) -> Iterator[_Margins]:
    coding, least = rows.coding(name), rows.spec.features.min_level_count or 0
    yield _Margins(
        levels=bases.levels(coding, "levels", least),
        pair_levels=bases.pair_levels(coding, _MOST_PAIR_LEVELS, least),
    )


def _codes(rows: TrainingRows, name: str, number: Distribution) -> Coding | None:
    if not 3 < number.count <= min(number.rows / _ROWS_A_CODE, _MOST_CODES):
        return None
    coding = rows.coding(name)
    if grouped := rows.spec.split.group_column:
        # Values that hardly recur across groups would only stand in for the group.
        both = rows.coding(grouped).codes, coding.codes
        meetings = spill.distinct(
            spill.each(lambda a, b: a * np.int64(number.count + 1) + b, *both)
        )
        if len(meetings) < _ROWS_A_CODE * len(coding.counts):
            return None
    return coding


def _number(rows: TrainingRows, name: str, number: Distribution) -> Iterator[_Margins]:
    fine, coarse = _pieces(rows)
    if number.count > 1 and not np.abs(number.distinct).max() < _LARGEST:
        raise FitFailed(
            "number_too_large",
            f"The values of {quoted(name)} are too large. Use a larger unit for it, or put it in "
            "features.exclude.",
        )
    if number.count < 2:
        # Only whether it is there can tell anything.
        yield from _category(rows, name)
    elif name in rows.spec.bounds:
        yield _Margins(bases.bounded_line(name, number.values, *rows.spec.limits(name)))
    elif direction := rows.spec.features.monotone.get(name):
        yield _Margins(bases.curve(name, number, fine, 1 if direction == "increasing" else -1))
    else:
        codes = _codes(rows, name, number)
        yield _Margins(
            bases.curve(name, number, fine),
            bases.levels(codes, "codes") if codes else None,
            bases.pair_curve(name, number, coarse),
            bases.pair_levels(codes, _MOST_PAIR_LEVELS) if codes else None,
        )


def _date(rows: TrainingRows, name: str, days: Distribution) -> Iterator[_Margins]:
    fine, coarse = _pieces(rows)
    if days.count < 2:
        yield from _category(rows, name)
        return

    def levels(part: DatePart, kind: str = "levels") -> Ruled | None:
        return bases.levels(rows.coding(name, part), kind)

    def cycle(part: DatePart, first: int, length: int, pieces: int, pairs: bool) -> Ruled | None:
        ruler = Knots(name, part, first + np.linspace(0, length, pieces + 1))
        return bases.cycle(ruler, spill.each(lambda own: date_part(own, part), days.values), pairs)

    swings = [bases.swings(name, days, pieces) for pieces in _SWINGS if days.count > pieces]
    codes = _codes(rows, name, days)
    yield _Margins(
        bases.curve(name, days, fine),
        pair_curve=bases.pair_curve(name, days, 3 * coarse),
        others=(*swings, bases.levels(codes, "days") if codes else None),
    )
    span, step = np.ptp(days.distinct), np.median(np.diff(days.distinct))
    if step < 1 < span and (hours := levels("hour")):
        smooth = cycle("hour", 0, 24, 24, False)
        yield _Margins(smooth, pair_curve=cycle("hour", 0, 24, 24, True), others=(hours,))
    # Weekly, monthly or yearly rows fall on a day of the week or the month by accident.
    if step < 7 and span >= _WEEK:
        weekdays = rows.coding(name, "weekday")
        yield _Margins(levels=levels("weekday"), pair_levels=bases.pair_levels(weekdays, 7))
    if step < 7 and span >= _MONTH:
        yield _Margins(levels=levels("day", "days of the month"))
    if step < 200 and span >= _YEAR:
        yield _Margins(
            cycle("day_of_year", 1, 366, 52 if step > 1 else fine, False),
            pair_curve=cycle("day_of_year", 1, 366, 2 * coarse, True),
            others=(levels("day_of_year", "days of the year"),),
        )
    if step <= 7 and span >= _YEAR:
        parts: tuple[DatePart, ...] = ("nth_weekday", "last_weekday")
        yield _Margins(others=tuple(levels(part, part) for part in parts))
    if step < 7 and span >= 4 * 365:
        # A holiday counts for less when it falls on a weekend.
        yield _Margins(pair_levels=bases.pair_levels(rows.coding(name, "day_of_year"), 366))


def _are_equal(one: Floats, other: Floats) -> bool:
    return all(np.array_equal(one[at], other[at]) for at in (slice(64), *spill.blocks(len(one))))


class Variables:
    """Columns are taken in the order of their names, so that the file's order changes nothing."""

    def __init__(
        self, rows: TrainingRows, threads: Threads, on_share: Callable[[float], None]
    ) -> None:
        strays: dict[str, Ints] = {}

        def build(name: str) -> Bag | list[_Margins]:
            column = rows.table[name]
            if holds_text(rows, name):
                return bag_of_words(rows, name)
            if rows.is_category(name):
                found = list(_category(rows, name))
            else:
                number = Distribution(rows.numbers(name))
                found = list((_date if column.type == "date" else _number)(rows, name, number))
                strays[name] = number.lone_strays
            column.release()
            return found

        names, count = sorted(rows.columns), len(rows.index)
        # Each column is sorted in memory, so a job that spills takes one at a time.
        is_shared = count > 5_000 and not spill.is_on()
        at_once = _COLUMNS_A_THREAD * threads.count if is_shared else 1
        batches = (names[first : first + at_once] for first in range(0, len(names), at_once))
        work = 100.0 * count * at_once
        built = (found for some in batches for found in threads.map(build, some, work))
        most = 1 + sum(_MOST_MARGINS.get(rows.table[name].type, 2) for name in names)
        positions = spill.empty((most, count), np.float32)
        ruled: list[Ruled] = []
        bags: list[Bag] = []
        lines: list[int] = []
        filled = first_line = 0

        def place(one: Ruled | None) -> int:
            """Its positions move at once, so that they are never all held twice."""
            nonlocal filled
            if one is None:
                return NO_MARGIN
            own = one.margin.positions
            alike = (at for at in range(first_line, filled) if _are_equal(positions[at], own))
            lines.append(line := next(alike, filled))
            if line == filled:
                positions[line], filled = own, filled + 1
            ruled.append(Ruled(one.ruler, replace(one.margin, positions=positions[line])))
            return len(ruled) - 1

        variables: list[Variable] = []
        first_of: dict[str, int] = {}
        for done, (name, found) in enumerate(zip(names, built, strict=True), 1):
            if spill.is_on():
                on_share(done / len(names))
            first_line = filled
            bags += [found] if isinstance(found, Bag) else []
            for *own, others in () if isinstance(found, Bag) else found:
                first_of.setdefault(name, len(variables))
                curve, levels, pair_curve, pair_levels = map(place, own)
                rest = tuple(map(place, others))
                variables.append(Variable(curve, levels, pair_curve, pair_levels, rest))
        grouped = rows.spec.split.group_column
        groups = place(bases.levels(rows.coding(grouped), "groups") if grouped else None)
        rows.release()
        self.strays = {name: strays[name] for name in names if len(strays.get(name, ()))}
        """By column, the places of the rows whose value looks mistyped."""
        self.texts, self.bags = [bag.column for bag in bags], [bag for bag in bags if bag.words]
        self.rulers: list[Ruler] = [one.ruler for one in ruled]
        self.basis = Basis(
            positions[:filled],
            lines,
            [one.margin for one in ruled],
            [bag.matrix for bag in self.bags],
        )
        pairs = [
            sorted(pair) for pair in rows.spec.features.interactions if set(pair) <= {*first_of}
        ]
        self.recipe = Recipe(
            variables, [(first_of[a], first_of[b]) for a, b in sorted(pairs)], groups
        )
