"""Rulers: what a margin's slots mean, and so how a table over them is stated in a Predictor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats
from glmserve.json_types import DatePart
from glmserve.model.date_parts import part_examples
from glmserve.model.factors import Curve, Lookup, Power
from glmserve.model.terms import Term

_MANY_VALUES, _CACHED_VALUES, _FEW_KNOTS = 10_000, 2**16, 150


@dataclass(frozen=True)
class Ruler(ABC):
    """The last slot is that of a gap."""

    column: str
    part: DatePart | None

    @property
    def name(self) -> str:
        return f"{self.column}.{self.part}" if self.part else self.column

    @property
    @abstractmethod
    def slots(self) -> int: ...

    @abstractmethod
    def factor(self, by_slot: Floats) -> Curve | Lookup: ...

    @cached_property
    def position(self) -> Curve | Lookup:
        return self.factor(np.arange(float(self.slots)))

    def term(self, by_slot: Floats, mean: float) -> tuple[Term, float]:
        """With the constant that it leaves to the intercept."""
        factor, fill = self.factor(by_slot), float(by_slot[-1])
        return Term.model_construct(factors=[factor], weight=1.0, fill=fill, mean=mean), 0.0

    def slopes(self, by_slot: Floats) -> dict[str, float]:
        """The coefficient of a term that needs no more than one."""
        return {}


def _among_knots(values: Floats, knots: Floats) -> Floats:
    """`np.interp` to the knots' numbers. Its search takes three times as long as comparing."""
    if len(values) < _MANY_VALUES or len(knots) > _FEW_KNOTS or np.diff(knots).min() < 1e-300:
        return np.asarray(np.interp(values, knots, np.arange(len(knots))), np.float32)
    out, slopes = np.empty(len(values), np.float32), np.append(1 / np.diff(knots), 0)
    for first in range(0, len(values), _CACHED_VALUES):
        own = values[first : first + _CACHED_VALUES].clip(knots[0], knots[-1])
        passed = np.zeros(len(own), np.uint8)
        for knot in knots[1:]:
            passed += (own >= knot).view(np.uint8)
        piece = passed.astype(np.intp)
        out[first : first + len(own)] = (own - knots.take(piece)) * slopes.take(piece) + piece
    return out


@dataclass(frozen=True)
class Knots(Ruler):
    """A slot at each knot, with straight lines between them and level ones beyond."""

    knots: Floats
    is_open: bool = False
    """Whether its one line goes on beyond the knots."""

    @property
    def slots(self) -> int:
        return len(self.knots) + 1

    def positions(self, values: Floats) -> Floats:
        def of_block(own: Floats) -> Floats:
            found = _among_knots(own, self.knots)
            found[np.isnan(own)] = len(self.knots)
            return found

        return spill.kept(spill.each(of_block, values))

    def factor(self, by_slot: Floats) -> Curve | Lookup:
        knots, heights = self.knots, by_slot[:-1]
        if self.part is not None:
            keys = list(part_examples(self.part))
            values, gap = np.interp(keys, knots, heights).tolist(), float(by_slot[-1])
            return Lookup.model_construct(
                column=self.column, part=self.part, keys=keys, values=values, gap=gap
            )
        if self._is_straight(by_slot):
            knots, heights = knots[[0, -1]], heights[[0, -1]]
        pieces = np.column_stack([heights[:-1], np.diff(heights) / np.diff(knots)]).tolist()
        return Curve.model_construct(column=self.column, knots=knots.tolist(), pieces=pieces)

    def term(self, by_slot: Floats, mean: float) -> tuple[Term, float]:
        if not self.is_open or not (slope := self._slope(by_slot)):
            return super().term(by_slot, mean)
        constant = float(by_slot[0] - slope * self.knots[0])
        fill, mean = (float(value - constant) / slope for value in (by_slot[-1], mean))
        line = Power.model_construct(column=self.column)
        return Term.model_construct(factors=[line], weight=slope, fill=fill, mean=mean), constant

    def slopes(self, by_slot: Floats) -> dict[str, float]:
        is_line = self.part is None and self._is_straight(by_slot)
        return {self.column: self._slope(by_slot)} if is_line else {}

    def _slope(self, by_slot: Floats) -> float:
        return float((by_slot[-2] - by_slot[0]) / (self.knots[-1] - self.knots[0]))

    def _is_straight(self, by_slot: Floats) -> bool:
        line = by_slot[0] + self._slope(by_slot) * (self.knots - self.knots[0])
        return bool(np.abs(by_slot[:-1] - line).max() <= 1e-9 * np.ptp(line))


@dataclass(frozen=True)
class Keys(Ruler):
    """A slot for each key, and one for any other value."""

    keys: list[str] | list[float]

    @property
    def slots(self) -> int:
        return len(self.keys) + 2

    def factor(self, by_slot: Floats) -> Lookup:
        *values, other, gap = by_slot.tolist()
        return Lookup.model_construct(
            column=self.column, part=self.part, keys=self.keys, values=values, other=other, gap=gap
        )

    def slopes(self, by_slot: Floats) -> dict[str, float]:
        if len(self.keys) != 2 or not isinstance(self.keys[1], str):
            return {}
        return {f"{self.column}={self.keys[1]}": float(by_slot[1] - by_slot[0])}
