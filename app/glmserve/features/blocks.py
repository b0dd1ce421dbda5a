"""The blocks of the design that a spec asks for. Each kind of term has one builder."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.features.bands import base_row
from glmserve.features.rows import Coding, TrainingRows
from glmserve.features.splines import smooth_bends
from glmserve.json_types import DatePart
from glmserve.model.factors import AnyFactor, Power

# Left to itself, pooling takes the levels of under 5 rows, in a column of over 20 levels, and as
# many more as leave it 1,000.
_FEW_ROWS, _MANY_LEVELS, _MOST_LEVELS = 5, 20, 1_000
# In any column, the weight of a level of one or two rows among many would only fit their noise.
_STRAY_ROWS, _ENOUGH_ROWS = 3, 200
# A part of a date is useful once the training rows span about two of its cycles, in days.
_DATE_SPANS: dict[DatePart, float] = {"month": 600, "weekday": 13, "hour": 1.9}
_CYCLES: dict[DatePart | None, int] = {"month": 12, "weekday": 7, "hour": 24}
# Under a penalty, dates give waves in place of over so many indicators, unless each has these rows.
# That many would take over 2 GiB in ten folds.
_MANY_DATE_LEVELS, _ROWS_A_DATE_LEVEL = 3_000, 20


class DenseBlock(NamedTuple):
    """One dense column: a column of the table as it is, or the product of one or two factors."""

    name: str
    columns: tuple[str, ...]
    factors: tuple[AnyFactor, ...] = ()
    """None for a column as it is: a wide table has too many to make one each."""

    @classmethod
    def of(cls, name: str, *factors: AnyFactor) -> "DenseBlock":
        return cls(name, tuple(factor.axes[0].column for factor in factors), factors)


@dataclass(frozen=True)
class IndicatorBlock:
    """One indicator for each of the `listed` levels of a coding, or pairs of levels of two."""

    codings: tuple[Coding, ...]
    codes: Ints
    """Each training row's place in `listed`, or -1."""
    listed: Ints
    """(indicators, codings)"""
    counts: Floats
    least_count: float = 0
    """A fold pools the levels that it has fewer rows of."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(coding.column for coding in self.codings)

    @cached_property
    def names(self) -> list[str]:
        return [
            "*".join(
                coding.names[level] for coding, level in zip(self.codings, levels, strict=True)
            )
            for levels in self.listed.tolist()
        ]

    @cached_property
    def slots(self) -> Ints:
        """Each indicator's base column, from 0. Those that every fold pools share the last."""
        common = self.counts >= self.least_count
        return np.where(common, np.cumsum(common) - 1, common.sum())


Block: TypeAlias = DenseBlock | IndicatorBlock


def _least_count(rows: TrainingRows, coding: Coding) -> float:
    counts, asked = coding.counts, rows.spec.features.min_level_count
    if len(coding.keys) <= 2 or asked is not None:
        return (asked or 0) if len(coding.keys) > 2 else 0
    if len(counts) > _MOST_LEVELS:
        return max(_FEW_ROWS, float(np.sort(counts)[-_MOST_LEVELS - 1]) + 1)
    if len(counts) > _MANY_LEVELS and not coding.part:
        return _FEW_ROWS
    return _STRAY_ROWS if counts.sum() >= _ENOUGH_ROWS and not rows.spec.penalty.is_zero else 0


def _listed_levels(rows: TrainingRows, coding: Coding) -> Ints:
    """All levels but the reference, which a column has if it is two-valued or unpenalised."""
    levels, penalty = np.arange(len(coding.counts)), rows.spec.penalty
    unpenalised = penalty.is_zero or penalty.factors.get(coding.column) == 0
    if unpenalised and (named := base_row(rows, coding.column)) is not None:
        return np.delete(levels, coding.codes[named])
    if len(coding.keys) <= 2 or unpenalised:
        return np.delete(levels, np.argmax(coding.counts >= _least_count(rows, coding)))
    return levels


def _indicators(rows: TrainingRows, coding: Coding) -> IndicatorBlock:
    listed = _listed_levels(rows, coding)
    place = np.full(len(coding.counts), -1, np.int32)
    place[listed] = np.arange(len(listed))
    codes, counts = spill.kept(spill.take(place, coding.codes)), coding.counts[listed]
    return IndicatorBlock((coding,), codes, listed[:, None], counts, _least_count(rows, coding))


def _date_parts(rows: TrainingRows, name: str) -> list[Block]:
    days = rows.numbers(name)
    days = days[~np.isnan(days)]
    if rows.table[name].type != "date" or len(days) == 0:
        return []
    span, terms = np.ptp(days), []
    for part, needed in _DATE_SPANS.items():
        # Monthly or yearly rows fall on weekdays by accident.
        if span >= needed and (part != "weekday" or np.diff(spill.distinct(days)).min() < 7):
            terms.append(_indicators(rows, rows.coding(name, part)))
    return [term for term in terms if len(term.codings[0].keys) > 1]


def _waves(coding: Coding) -> list[Block]:
    """The sine and the cosine of a part of a date, over its cycle."""
    angles = 2 * np.pi * np.array(coding.keys) / _CYCLES[coding.part]
    return [
        DenseBlock.of(
            f"{wave.__name__}({coding.column}.{coding.part})",
            coding.lookup(np.append(wave(angles).round(12), 0)[: len(coding.counts)]),
        )
        for wave in (np.sin, np.cos)
    ]


def _with_few_date_levels(rows: TrainingRows, blocks: list[Block]) -> list[Block]:
    """A fit holds matrices of features by features, which a hundred dates would make gigabytes."""
    parts = {
        place: block
        for place, block in enumerate(blocks)
        if type(block) is IndicatorBlock and block.codings[0].part
    }
    count = sum(len(block.listed) for block in parts.values())
    allowed = max(_MANY_DATE_LEVELS, len(rows.index) / _ROWS_A_DATE_LEVEL)
    if count <= allowed or rows.spec.penalty.is_zero:
        return blocks
    return [
        new
        for place, block in enumerate(blocks)
        for new in (_waves(parts[place].codings[0]) if place in parts else [block])
    ]


def _common_levels(rows: TrainingRows, coding: Coding) -> Ints:
    listed = _listed_levels(rows, coding)
    return listed[coding.counts[listed] >= _least_count(rows, coding)]


def _interaction(rows: TrainingRows, names: list[str]) -> list[Block]:
    if all(rows.is_category(name) for name in names):
        first, second = codings = tuple(rows.coding(name) for name in names)
        common = [_common_levels(rows, coding) for coding in codings]

        def joint(left: Ints, right: Ints) -> Ints:
            wanted = np.isin(left, common[0]) & np.isin(right, common[1])
            return np.where(wanted, left.astype(np.int64) * len(second.counts) + right, -1)

        pairs, place = spill.coded(spill.each(joint, first.codes, second.codes))
        unwanted = int(pairs[0] < 0)
        pairs, counts = pairs[unwanted:], spill.counts(place, len(pairs), rows.copies)[unwanted:]
        codes = spill.each(lambda own: (own - unwanted).astype(np.int32), place)
        listed = np.column_stack(np.divmod(pairs, len(second.counts)))
        return [IndicatorBlock(codings, codes, listed, counts.astype(float))]

    def sides(name: str) -> list[tuple[str, AnyFactor]]:
        if not rows.is_category(name):
            return [(name, Power(column=name))]
        coding = rows.coding(name)
        return [
            (coding.names[i], coding.indicator(i)) for i in _common_levels(rows, coding).tolist()
        ]

    left, right = (sides(name) for name in names)
    return [DenseBlock.of(f"{a}*{b}", one, other) for a, one in left for b, other in right]


def _line(name: str) -> DenseBlock:
    return DenseBlock(name, (name,))


def _powers(rows: TrainingRows, name: str) -> list[Block]:
    degrees = range(2, rows.spec.features.polynomial.get(name, 1) + 1)
    return [DenseBlock.of(f"{name}^{d}", Power(column=name, degree=d)) for d in degrees]


def _spline(rows: TrainingRows, name: str) -> list[Block]:
    if name not in rows.spec.features.splines:
        return []
    bends = smooth_bends(name, rows.numbers(name), rows.weights)
    return [DenseBlock.of(f"spline({name},{i})", bend) for i, bend in enumerate(bends, 1)]


_BESIDE_A_LINE = (_powers, _spline, _date_parts)


def blocks_of(rows: TrainingRows) -> list[Block]:
    """Each column's own blocks in file order, then the interactions."""
    wanted, columns = rows.spec.features, rows.table.columns
    special = {*wanted.categorical, *wanted.polynomial, *wanted.splines}
    blocks: list[Block] = []
    for name in rows.columns:
        if columns[name].type == "number" and name not in special:
            blocks.append(_line(name))
        elif rows.is_category(name):
            blocks.append(_indicators(rows, rows.coding(name)))
        else:
            blocks.append(_line(name))
            blocks += [block for build in _BESIDE_A_LINE for block in build(rows, name)]
            columns[name].release()
    blocks = _with_few_date_levels(rows, blocks)
    for pair in wanted.interactions:
        blocks += _interaction(rows, pair)
    return [block for block in blocks if isinstance(block, DenseBlock) or len(block.listed)]


def count_columns(rows: TrainingRows) -> tuple[int, int]:
    """The dense and the indicator columns of the base design, near enough."""
    dense = indicators = 0
    for term in blocks_of(rows):
        if isinstance(term, DenseBlock):
            dense += 1
        else:
            indicators += int(term.slots.max()) + 1
    return dense, indicators
