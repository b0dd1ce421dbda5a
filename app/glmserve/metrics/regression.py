"""Weighted regression figures. An undefined one is NaN."""

import math

import numpy as np
import scipy

from glmserve.arrays import Floats
from glmserve.metrics.bootstrap import (
    REPLICATES,
    Ends,
    percentile_intervals,
    resampled_changes,
    studentised_means,
)
from glmserve.metrics.tails import hides_its_tail, possible_rise

# A mean loss that may be so many times as high has no interval worth giving.
_WIDEST = 10.0


class Errors:
    def __init__(
        self, actual: Floats, predicted: Floats, deviance: Floats, weights: Floats | None
    ) -> None:
        residual = actual - predicted
        self._residual, self._weights = residual, weights
        self._losses = [residual**2, np.abs(residual), deviance]
        # Starting from a value of the target keeps a constant target's variance at exactly 0.
        self._centred = actual - actual[0]
        self._centred -= self._mean(self._centred)

    def scores(self) -> dict[str, float]:
        mse, mae, deviance = map(self._mean, self._losses)
        variance = self._mean(self._centred**2)
        r2 = 1 - mse / variance if variance else math.nan
        return {"mse": mse, "rmse": math.sqrt(mse), "mae": mae, "r2": r2, "deviance": deviance}

    def intervals(self) -> tuple[Ends, list[str]]:
        """The 95% intervals; and the figures that the errors' long tail leaves without one."""
        scores, residual = self.scores(), self._residual
        ends = percentile_intervals(scores, self._replicates())
        rises = {"mse": self._rise(residual, 2), "mae": self._rise(residual, 1)}
        if any(map(self._hides_its_tail, (residual, self._centred))):
            rises["mse"] = math.inf
        rises["deviance"] = rises["mse"]
        if scores["deviance"] != scores["mse"]:
            roots = np.copysign(np.sqrt(self._losses[2]), residual)
            rises["deviance"] = math.inf if self._hides_its_tail(roots) else self._rise(roots, 2)
        # Errors that large would add as much to the target's own variance.
        unseen = rises["mse"] * (1 - scores["r2"])
        reach = {name: scores[name] * (1 + rise) for name, rise in rises.items()}
        reach |= {"rmse": reach["mse"] ** 0.5, "r2": scores["r2"] / (1 + unseen)}
        rises["rmse"] = rises["r2"] = rises["mse"]
        withheld = [name for name in ends if not 1 + rises[name] < _WIDEST]
        return {
            name: (min(lower, reach[name]), max(upper, reach[name]))
            for name, (lower, upper) in ends.items()
            if name not in withheld
        }, withheld

    @np.errstate(divide="ignore", invalid="ignore")
    def saved_interval(self, null_deviance: Floats) -> Ends:
        """Of the share of another model's deviance that is saved. A hard row is hard for both."""
        losses = [self._losses[2], null_deviance]
        total = len(null_deviance) if self._weights is None else self._weights.sum()
        means = np.array([[self._mean(loss)] for loss in losses])
        own, null = means + resampled_changes(losses, self._weights) / total
        saved = float(1 - means[0, 0] / means[1, 0])
        return percentile_intervals({"pseudo_r2": saved}, {"pseudo_r2": 1 - own / null})

    def _rise(self, errors: Floats, power: int) -> float:
        return possible_rise(errors, power, self._weights)

    def _hides_its_tail(self, values: Floats) -> bool:
        return hides_its_tail(values, self._weights)

    def _mean_losses(self) -> Floats:
        return studentised_means(self._losses, self._weights)

    def _replicates(self) -> dict[str, Floats]:
        mse, mae, deviance = self._mean_losses()
        return {"mse": mse, "rmse": mse**0.5, "mae": mae, "r2": self._r2(), "deviance": deviance}

    @np.errstate(divide="ignore", invalid="ignore")
    def _r2(self) -> Floats:
        values = [np.ones(len(self._centred)), self._losses[0], self._centred, self._centred**2]
        total = len(self._centred) if self._weights is None else self._weights.sum()
        means = np.array([[self._mean(value)] for value in values])
        sums = means + resampled_changes(values, self._weights) / total
        mse, mean, mean_square = sums[1:] / sums[0]
        variance = mean_square - mean**2
        return np.where(variance > 1e-9 * means[3], 1 - np.maximum(mse, 0) / variance, np.nan)

    def _mean(self, values: Floats) -> float:
        weights = self._weights
        return float(values.mean() if weights is None else values @ weights / weights.sum())


class ShareErrors(Errors):
    """The weights are totals. They weigh the scores, but a row is resampled whole."""

    @property
    def _totals(self) -> Floats:
        return np.ones(len(self._residual)) if self._weights is None else self._weights

    def intervals(self) -> tuple[Ends, list[str]]:
        ends, withheld = super().intervals()
        for name in ends.keys() & {"mse", "rmse", "mae"}:
            ends[name] = ends[name][0], min(ends[name][1], 1.0)
        if "r2" in ends:
            # Rare shares have a long tail, so the rows may show too little of their variance.
            highest = 1 - (1 - self.scores()["r2"]) / (1 + self._rise(self._centred, 2))
            ends["r2"] = ends["r2"][0], max(ends["r2"][1], highest)
        return ends, withheld

    def _rise(self, errors: Floats, power: int) -> float:
        return possible_rise(errors * self._totals ** (1 / power), power, None)

    def _hides_its_tail(self, values: Floats) -> bool:
        return hides_its_tail(values * np.sqrt(self._totals), None)

    def _mean_losses(self) -> Floats:
        # To the first order, a weighted mean varies as the plain mean of these does.
        sizes, means = self._totals / self._totals.mean(), map(self._mean, self._losses)
        pulls = [m + sizes * (loss - m) for loss, m in zip(self._losses, means, strict=True)]
        return studentised_means(pulls, None)

    @np.errstate(divide="ignore", invalid="ignore")
    def _r2(self) -> Floats:
        squares, sizes = self._centred**2, self._totals / self._totals.mean()
        pulls = self._losses[0] / self._mean(self._losses[0]) - squares / self._mean(squares)
        # The log of the unexplained part is near to normal, and Kish's rows give its freedom.
        error = np.std(sizes * pulls) / np.sqrt(len(sizes) - 1)
        freedom = max(len(sizes) / np.mean(sizes**2) - 2, 1)
        steps = scipy.special.stdtrit(freedom, (np.arange(REPLICATES) + 0.5) / REPLICATES)
        return np.asarray(1 - (1 - self.scores()["r2"]) * np.exp(error * steps))
