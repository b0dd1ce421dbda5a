"""Labelled rows beside a model's answers, and the way their figures enter a report."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.model.families import Family, family_of
from glmserve.model.predictor import Predictor
from glmserve.prediction.noise import Noise, NoiseScorer
from glmserve.schemas.report import Count, Interval, Scores
from glmserve.table import Table

_NEVER = -700.0


@dataclass(frozen=True)
class Sample:
    predictor: Predictor
    y: Floats
    """Coded as in `Plan.y`."""
    eta: Floats
    """(outputs, rows), with the offset."""
    weights: Floats | None
    """Row weights, all positive, without class weights."""
    exposure_weights: Floats | None = None
    noise: Noise | None = None
    """For rows that can test the prediction intervals, which those that made them can't."""

    @property
    def copies(self) -> Floats | None:
        """How many rows each stands for. A share is one row, whatever its total."""
        return None if self.predictor.total_column else self.weights

    def on_rows(self, at: Ints | slice) -> "Sample":
        """Without its noise."""
        weights, own = (None if w is None else w[at] for w in (self.weights, self.exposure_weights))
        return Sample(self.predictor, self.y[at], self.eta[:, at], weights, own)

    def response(self) -> Floats:
        return self.predictor.response(self.eta)

    def deviance(self) -> Floats:
        """Of each row, in the target's own units."""
        eta = self.response() if self._family().is_quadratic else self.eta
        deviance = self._family().scored_deviance(self.y, eta, self.weights)
        if (own := self.exposure_weights) is not None:
            deviance *= own / np.average(own, weights=self.weights)
        return deviance

    def own_scores(self) -> dict[str, float]:
        return self._family().own_scores(self.y, self.response(), self.weights)

    def baseline_intercepts(self, offset: Floats | None) -> list[float]:
        """Of the intercept-only model. Under a target transform, that is still the plain mean."""
        weights, own = self.weights, self.exposure_weights
        if own is not None:
            weights = own if weights is None else own * weights
        intercepts = self._family().baseline_intercept(self.y, weights, offset).tolist()
        # A multinomial's last classes may be absent from an imported model's rows.
        return [*intercepts, *[_NEVER] * (len(self.eta) - len(intercepts))]

    def with_baseline(self, intercepts: list[float], offset: Floats | None) -> "Sample":
        """The same rows with the intercept-only model's answers."""
        predictor = self.predictor.model_copy(
            update=dict.fromkeys(("back_transform", "minimum", "maximum", "class_factors"))
        )
        eta = np.array(intercepts)[:, None] + (np.zeros(len(self.y)) if offset is None else offset)
        return replace(self, predictor=predictor, eta=eta)

    def with_noise(self, table: Table, rows: Ints) -> "Sample":
        if self.predictor.residuals is None:
            return self
        return replace(self, noise=NoiseScorer(self.predictor).of_table(table, rows, self.eta[0]))

    def _family(self) -> Family:
        return family_of(self.predictor.family, self.predictor)


def defined(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def as_scores(figures: Mapping[str, float]) -> Scores:
    return Scores(**{name: defined(value) for name, value in figures.items()})


def as_intervals(ends: Mapping[str, tuple[float, float]]) -> dict[str, Interval]:
    return {name: Interval(lower=lower, upper=upper) for name, (lower, upper) in ends.items()}


def as_counts(weights: Floats) -> list[Count]:
    """Whole weights are shown as whole numbers."""
    whole = np.array_equal(weights, np.rint(weights)) and weights.max() < 2**53
    counts: list[Count] = (weights.astype(np.int64) if whole else weights).tolist()
    return counts
