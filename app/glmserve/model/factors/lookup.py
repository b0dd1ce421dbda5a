from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from glmserve.arrays import Floats
from glmserve.json_types import DatePart
from glmserve.model.cells import END_OF_DAYS, FIRST_DAY, UNSEEN
from glmserve.model.date_parts import joint_parts, lower_date_part, part_examples
from glmserve.model.expression import Operand, apply, entry, input_value, interval, is_gap, where
from glmserve.model.factors.base import (
    FEW_VALUES,
    Axis,
    Evaluator,
    Factor,
    joint_search,
    table_starts,
)
from glmserve.model.inputs import Inputs

_GAP = np.array(UNSEEN - 1)
# A lookup of fewer of its column's levels is exported with its own keys, not with every level.
_SPARSE_SHARE = 1 / 16


class Lookup(Factor):
    """A value for each key: a category's level, a number used as a code, or a part of a date.

    A category's keys are among its `levels`, spelled the same.
    month is 1 to 12, weekday 0 (Monday) to 6, hour 0 to 23, and day 1 to 31. day_of_year is 1 to
    366, counted as in a leap year. nth_weekday is 100 · month + 10 · n + weekday, so the fourth
    Thursday of November is 1143. last_weekday is 10 · month + weekday in a month's last seven days,
    and otherwise 0.
    """

    kind: Literal["lookup"] = "lookup"
    column: str
    part: DatePart | None = None
    # Or trying levels as numbers would make an error of each.
    keys: Annotated[list[float], Field(fail_fast=True)] | list[str]
    values: list[float]
    other: float = 0.0
    """For anything that isn't a key."""
    gap: float = 0.0

    keeps_gaps: ClassVar[bool] = False

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (Axis(self.column, self.part),)

    def keys_on(self, axis: Axis) -> Sequence[float | str]:
        return self.keys

    def faults(self, inputs: Inputs) -> Iterator[str]:
        column, keys = inputs[self.column], set[Any](self.keys)
        if column.type == "text":
            yield "applies a lookup to a text"
        if len(self.keys) != len(self.values):
            yield "needs one value for each key"
        if len(keys) < len(self.keys):
            yield "repeats a key"
        if self.part is not None and column.type != "date":
            yield "takes a date part of no date"
        if column.type == "category":
            if not keys <= column.codes.keys():
                yield "has a key that isn't a level of its column"
        elif any(isinstance(key, str) for key in keys):
            yield "needs numbers as keys"
        elif self.part is not None and not keys <= part_examples(self.part).keys():
            yield f"has a key that is no {self.part}"
        elif column.type == "date" and not all(FIRST_DAY <= key <= END_OF_DAYS for key in keys):
            yield "holds a date outside the years 1 to 9999"

    def table_sizes(self, inputs: Inputs) -> dict[Hashable, int]:
        size = _part_count(self.part) if self.part else len(inputs[self.column].levels)
        return {self.axes: size}

    def shape(self) -> Hashable:
        return None

    @classmethod
    def added(cls, factors: Sequence[Self], weights: Sequence[float]) -> tuple[Factor, float]:
        other = gap = 0.0
        above_other: defaultdict[object, float] = defaultdict(float)
        for lookup, weight in zip(factors, weights, strict=True):
            other += weight * lookup.other
            gap += weight * lookup.gap
            for key, value in zip(lookup.keys, lookup.values, strict=True):
                above_other[key] += weight * (value - lookup.other)
        values = [other + excess for excess in above_other.values()]
        fields = {"keys": list(above_other), "values": values, "other": other, "gap": gap}
        return factors[0].model_copy(update=fields), 1.0

    def variant(self, inputs: Inputs) -> Hashable:
        return inputs[self.column].type == "category", self.part is None

    @classmethod
    def evaluator(cls, factors: Sequence[Self], inputs: Inputs) -> Evaluator:
        if parts := [lookup.part for lookup in factors if lookup.part]:
            tables, parts_of = [lookup._part_table() for lookup in factors], joint_parts(parts)
            table, first = np.concatenate(tables), table_starts(list(map(len, tables))) + 1
            return Evaluator(lambda days: table.take(parts_of(days) + first))
        if inputs[factors[0].column].type != "category":
            return cls._by_number(factors)
        tables = [lookup._level_table(inputs) for lookup in factors]
        table, first = np.concatenate(tables), table_starts(list(map(len, tables))) + 2
        # fmax replaces NaN.
        return Evaluator(lambda codes: table.take(np.fmax(codes, _GAP).astype(np.intp) + first))

    @classmethod
    @np.errstate(over="ignore")
    def _by_number(cls, factors: Sequence[Self]) -> Evaluator:
        """As steps: a key's step is one float wide, and a gap's begins at infinity."""
        edges, heights = [], []
        for lookup in factors:
            order = np.argsort(lookup.keys)
            keys = np.array(lookup.keys, float)[order]
            own = np.column_stack([keys, np.nextafter(keys, np.inf)]).ravel()
            edges.append(np.concatenate([[-np.inf], own, [np.inf]]))
            heights.append(np.append(np.full(len(own) + 1, lookup.other), lookup.gap))
            heights[-1][1:-1:2] = np.array(lookup.values)[order]
        table, locate = np.concatenate(heights), joint_search(edges)

        def evaluate(values: Floats) -> Floats:
            if values.size <= FEW_VALUES:
                return table.take(locate(values))
            for x, starts, own in zip(values, edges, heights, strict=True):
                x[:] = own.take(starts[1:].searchsorted(x, "right"))
            return values

        return Evaluator(evaluate)

    def lower(self, inputs: Inputs) -> Operand:
        x, levels = input_value(self.column), inputs[self.column].levels
        if levels and len(self.keys) >= _SPARSE_SHARE * len(levels):
            return entry(self._level_table(inputs).tolist(), where(is_gap(x), 0, x + 2))
        keys, values = self._sorted(inputs)
        found: Operand = self.other
        if self.part is not None:
            found = entry(self._part_table()[1:].tolist(), lower_date_part(x, self.part))
        elif keys:
            place = interval(keys, x)
            found = where(apply("equal", x, entry(keys, place)), entry(values, place), self.other)
        return where(is_gap(x), self.gap, found)

    def _sorted(self, inputs: Inputs) -> tuple[list[Any], list[float]]:
        """The keys, with a level as its code, and their values."""
        codes, pairs = inputs[self.column].codes, zip(self.keys, self.values, strict=True)
        known: dict[Any, float] = {codes.get(k) if isinstance(k, str) else k: v for k, v in pairs}
        keys = sorted(known.keys() - {None})
        return keys, [known[key] for key in keys]

    def _level_table(self, inputs: Inputs) -> Floats:
        """The value for a gap, for an unseen level, then for each level."""
        levels = inputs[self.column].levels
        table = np.full(len(levels) + 2, self.other, np.float64)
        codes, values = (slice(None), self.values) if self.keys == levels else self._sorted(inputs)
        table[0], table[2:][codes] = self.gap, values
        return table

    def _part_table(self) -> Floats:
        """The value for a gap, then for each part from 0."""
        table = np.full(_part_count(self.part) + 1, self.other, np.float64)
        table[0], table[1:][np.array(self.keys, np.intp)] = self.gap, self.values
        return table


@cache
def _part_count(part: DatePart) -> int:
    return int(max(part_examples(part))) + 1
