"""The training rows, and their columns as numbers or as levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.json_types import DatePart
from glmserve.model.date_parts import date_part
from glmserve.model.factors import Lookup
from glmserve.schemas.spec import Spec
from glmserve.table import GAP_CODE, Column, Table

GAP_LABEL = "(missing)"
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


@dataclass(frozen=True)
class Coding:
    """A column, or a part of a date, seen as the levels that the training rows have.

    If they have gaps, those are one more level, the last.
    """

    column: str
    part: DatePart | None
    keys: list[str] | list[float]
    codes: Ints
    """The level of each training row."""
    counts: Floats
    """By level. A row of weight 3 counts as three, and no row as less than one."""

    @classmethod
    def of(
        cls, column: Column, rows: Ints, weights: Floats | None, part: DatePart | None = None
    ) -> "Coding":
        values = column.gather(rows)
        keys: list[str] | list[float]
        if column.is_coded:
            slots = spill.each(lambda codes: codes - GAP_CODE, values)
            found = spill.counts(slots, len(column.levels) + 1)
            seen = found[1:] > 0
            keys = [column.levels[level] for level in np.flatnonzero(seen).tolist()]
            codes = spill.take(np.append(np.cumsum(seen) - 1, len(keys)).astype(np.int32), values)
        else:
            if part:
                values = spill.each(lambda days: date_part(days, part), values)
            distinct, inverse = spill.coded(values)
            keys = distinct[~np.isnan(distinct)].tolist()
            codes = inverse.astype(np.int32, copy=False)
        copies = None if weights is None else spill.each(lambda own: np.maximum(own, 1), weights)
        counts = spill.counts(codes, int(codes.max(initial=-1)) + 1, copies)
        return cls(column.name, part, keys, spill.kept(codes), counts.astype(float))

    @property
    def labels(self) -> list[str]:
        """Of the keys."""
        return [self._label(key) for key in self.keys]

    @cached_property
    def names(self) -> list[str]:
        labels = [*self.labels, GAP_LABEL]
        prefix = f"{self.column}.{self.part}" if self.part else self.column
        return [f"{prefix}={label}" for label in labels[: len(self.counts)]]

    def _label(self, key: str | float) -> str:
        if isinstance(key, str):
            return key
        return _WEEKDAYS[int(key)] if self.part == "weekday" else repr(key).removesuffix(".0")

    def lookup(self, by_level: Floats, other: float | None = None) -> Lookup:
        """What the training rows never had gets the average value."""
        average = float(by_level @ self.counts / self.counts.sum())
        return Lookup.model_construct(
            column=self.column,
            part=self.part,
            keys=self.keys,
            values=by_level[: len(self.keys)].tolist(),
            other=average if other is None else other,
            gap=float(by_level[-1]) if len(by_level) > len(self.keys) else average,
        )

    def indicator(self, level: int) -> Lookup:
        return self.lookup(1.0 * (np.arange(len(self.counts)) == level))


@dataclass(frozen=True)
class TrainingRows:
    """Some rows of a table, and how the spec reads their columns."""

    table: Table
    columns: list[str]
    """Those that are features."""
    index: Ints
    """Their places in the table."""
    weights: Floats | None
    spec: Spec

    @cached_property
    def copies(self) -> Floats:
        """How many rows each counts as: its weight, and at least one."""
        if self.weights is None:
            return spill.full(len(self.index), 1)
        return spill.each(lambda own: np.maximum(own, 1), self.weights)

    def is_category(self, name: str) -> bool:
        return self.table[name].is_coded or name in self.spec.features.categorical

    def coding(self, name: str, part: DatePart | None = None) -> Coding:
        return Coding.of(self.table[name], self.index, self.weights, part)

    def release(self) -> None:
        """All columns at once, since reading one maps pages of its neighbours again."""
        for column in self.table:
            column.release()

    def numbers(self, name: str) -> Floats:
        values: Floats = self.table[name].gather(self.index)
        return values
