"""The columns that a model reads."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Literal, TypeAlias

from pydantic import Field

from glmserve.json_types import Strict, ValueFormat
from glmserve.model.cells import CellReader, level_key
from glmserve.model.cells.numbers import unit_key


class Input(Strict):
    """A column that every row to predict must have. A date's value is its days since 1970."""

    name: str
    type: Literal["number", "category", "date", "text"]
    """A text is read as the words that it holds."""
    format: ValueFormat = Field(default_factory=ValueFormat)
    levels: list[str] = Field(default_factory=list)
    """A category's levels in the training rows. Case and outer spaces don't matter."""
    minimum: float | None = None
    maximum: float | None = None
    """The training range of a number or date."""

    @cached_property
    def codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def reader(self) -> CellReader:
        return cell_reader(self.type, self.format, self.levels)


Inputs: TypeAlias = Mapping[str, Input]


def cell_reader(type: str, format: ValueFormat, levels: Sequence[str] = ()) -> CellReader:
    return CellReader(type, levels, **format.for_reader())


def clashing_measures(one: ValueFormat, other: ValueFormat) -> tuple[str, str] | None:
    """The unit or currency of each, if both state one and they differ."""
    for own, others in zip(_measures(one), _measures(other), strict=True):
        if own and others and unit_key(own) != unit_key(others):
            return own, others
    return None


def _measures(format: ValueFormat) -> tuple[str | None, str | None]:
    # 0.1.0 took the K of 1.9K for a unit, and kept 1.9.
    unit = "seconds" if format.duration else format.unit or ("ones" if format.scales else None)
    return unit, format.symbol


def match_columns(names: Sequence[str], wanted: Collection[str]) -> dict[str, str]:
    """The file's name for each wanted column that it has. Case matters only between two."""
    found = {name: name for name in names}
    if absent := [name for name in wanted if name not in found]:
        spare: dict[str, list[str]] = {}
        for name in found.keys() - set(wanted):
            spare.setdefault(level_key(name), []).append(name)
        for name in absent:
            if len(spare.get(level_key(name), ())) == 1:
                (found[name],) = spare.pop(level_key(name))
    return {name: found[name] for name in wanted if name in found}
