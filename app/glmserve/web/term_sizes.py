"""A model's terms by the size of their effect. A coefficient's own size depends on its unit."""

import heapq
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from glmserve.arrays import Floats
from glmserve.prediction.effects import term_axes
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.sketch import TERMS_SHOWN, Sketch
from glmserve.web.wording import PART_NAMES, axis_name, coefficient_columns


@dataclass(frozen=True)
class StrongestTerms:
    names: list[str]
    """The strongest first."""
    weights: dict[str, Floats]
    """Their coefficients, as in `coefficient_columns`. An additive model has spreads instead."""
    deviations: Floats | None
    """What makes a weight the size of an effect. 0.1.0 didn't store them."""
    used: int
    total: int


class TermSizes:
    """Of every term, which may be many. Only `strongest` is kept."""

    def __init__(self, facts: ModelFacts, sketch: Sketch | None) -> None:
        self._weights = coefficient_columns(facts)
        self._labels = _additive_labels(facts)
        if facts.terms is not None:
            self._weights = {"": {term.name: term.spread for term in facts.terms}}
        self._terms = next(iter(self._weights.values()))
        self.are_measured = sketch is not None or facts.terms is not None
        if facts.terms is not None:
            self.deviations = dict.fromkeys(self._terms, 1.0)
        else:
            self.deviations = sketch.term_deviations if sketch else self._estimated(facts)

    def size(self, term: str) -> float:
        return self._largest_weight(term) * self.deviations.get(term, 0.0)

    def label(self, term: str) -> str:
        return self._labels.get(term, term)

    def strongest(self) -> StrongestTerms:
        terms = heapq.nlargest(TERMS_SHOWN, self._terms, key=self.size)
        deviations = np.array([self.deviations.get(term, 0.0) for term in terms])
        return StrongestTerms(
            names=[self.label(term) for term in terms],
            weights={
                label: np.array([weights.get(term, 0.0) for term in terms])
                for label, weights in self._weights.items()
            },
            deviations=deviations if self.are_measured else None,
            used=sum(self._largest_weight(term) > 0 for term in self._terms),
            total=len(self._terms),
        )

    def _largest_weight(self, term: str) -> float:
        return max(abs(weights.get(term, 0.0)) for weights in self._weights.values())

    def _estimated(self, facts: ModelFacts) -> dict[str, float]:
        """Good for an order alone: a column's largest weight is given the column's spread."""
        spreads = {column.name: column.spread for column in facts.importance}
        owners = {term: column_of(term, spreads) for term in self._terms}
        largest: dict[str | None, float] = {}
        for term, column in owners.items():
            largest[column] = max(largest.get(column, 0.0), self._largest_weight(term))
        return {
            term: spreads[column] / largest[column]
            for term, column in owners.items()
            if column is not None and largest[column]
        }


def column_of(term: str, columns: Mapping[str, object]) -> str | None:
    """The column that a coefficient's name starts with, as in `x^2`, `town=east` or a spline's."""
    for name in (term, term.removeprefix("spline(")):
        ends = [found.start() for found in re.finditer(r"[=^.*,]|\Z", name)]
        if known := [name[:end] for end in ends if name[:end] in columns]:
            return known[-1]
    return None


def _additive_labels(facts: ModelFacts) -> dict[str, str]:
    """A date's part stands alone, if that is clear."""
    axes = {term.name: term_axes(term) for term in facts.terms or ()}
    dates = {axis.column for own in axes.values() for axis in own if axis.part}
    return {
        name: " × ".join(
            PART_NAMES[part] if part and len(dates) == 1 else axis_name(column, part)
            for column, part in own
        )
        for name, own in axes.items()
    }
