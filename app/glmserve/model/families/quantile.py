"""A quantile of any number, under the pinball loss."""

from statistics import NormalDist
from typing import Self

import numpy as np

from glmserve.arrays import Floats
from glmserve.model.families.base import Family
from glmserve.model.links import IDENTITY, LOGIT

# Widths are in standard deviations of the noise, as its density near the quantile implies them.
_EXACT_WIDTH, _LEAST_WIDTH, _MOST_WIDTH = 1e-4, 0.05, 0.12
# Keeps the Hessian invertible while no row lies near the corner. It moves no optimum.
_LEAST_CURVATURE = 1e-6


def _quantiles(values: Floats, levels: list[float], weights: Floats | None) -> Floats:
    return np.asarray(np.quantile(values, levels, weights=weights, method="inverted_cdf"))


class Quantile(Family):
    """The loss's corner is rounded by a logistic kernel, so that Newton's method applies."""

    name, link = "quantile", IDENTITY
    parameters = {"quantile": 0.5}
    options = ("offset_column",)
    cv_metrics = ("deviance",)
    headline_metrics = ("pseudo_r2", "pinball", "share_below")
    is_estimated, has_variance, suits_descent = True, False, False

    def __init__(self, quantile: float | None = None, unit: float = 1.0, bandwidth: float = 1.0):
        """`unit` is the scale of that kernel, and `bandwidth` of one that measures the density."""
        self.quantile, self.unit, self.bandwidth = quantile or 0.5, unit, bandwidth

    def with_unit(self, unit: float) -> Self:
        return type(self)(self.quantile, unit, self.bandwidth)

    def pinball(self, y: Floats, eta: Floats) -> Floats:
        excess = y - eta[..., 0, :]
        return np.asarray(excess * (self.quantile - (excess < 0)))

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        rounding = np.log1p(np.exp(-np.abs(y - eta[..., 0, :]) / self.unit))
        return np.asarray(2 * (self.pinball(y, eta) + self.unit * rounding))

    def scored_deviance(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        return 2 * self.pinball(y, eta)

    def slope(self, y: Floats, eta: Floats) -> Floats:
        return LOGIT.mean((eta - y) / self.unit) - self.quantile

    def information(self, y: Floats, eta: Floats) -> Floats:
        """Powell's estimate of the noise's density at each row's quantile."""
        # An exact fit passes through some rows, which then overstate the density.
        is_drawn = np.abs(eta - y) < min(10 * self.unit, 0.01 * self.bandwidth)
        return self.with_unit(self.bandwidth).curvature(y, eta) / (1 + is_drawn[..., None, :])

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        distance = np.abs(eta - y) / self.unit
        odds = np.exp(-distance)
        kernel = odds / np.square(1 + odds) + _LEAST_CURVATURE / (1 + distance)
        return np.asarray(kernel / self.unit)[..., None, :]

    def null_intercept(self, y: Floats, weights: Floats | None, offset: Floats | None) -> Floats:
        from scipy.optimize import brentq

        rest = y if offset is None else y - offset
        (exact,) = _quantiles(rest, [self.quantile], weights)
        scaled = (rest - exact) / self.unit

        def slope(move: float) -> float:
            return float(np.average(LOGIT.mean(move - scaled), weights=weights)) - self.quantile

        move = brentq(slope, -50, 50) if slope(-50) * slope(50) < 0 else 0
        return np.array([exact + self.unit * move])

    def baseline_intercept(
        self, y: Floats, weights: Floats | None, offset: Floats | None
    ) -> Floats:
        return _quantiles(y if offset is None else y - offset, [self.quantile], weights)

    def own_scores(self, y: Floats, mean: Floats, weights: Floats | None) -> dict[str, float]:
        constant = self.baseline_intercept(y, weights, None)[:, None]
        loss, null = (np.average(self.pinball(y, one), weights=weights) for one in (mean, constant))
        return {
            "pinball": float(loss),
            "pseudo_r2": float(1 - loss / null) if null else np.nan,
            "share_below": float(np.average(y <= mean[0], weights=weights)),
        }

    def estimated(
        self, y: Floats, eta: Floats, weights: Floats | None, is_exact: bool
    ) -> tuple[Self, float]:
        level, residuals, normal = self.quantile, y - eta[0], NormalDist()
        reach = min(level, 1 - level) / 1.5
        low, middle, high = _quantiles(residuals, [level - reach, level, level + reach], weights)
        noise = (high - low) / (normal.inv_cdf(level + reach) - normal.inv_cdf(level - reach))
        # Ties, or a perfect fit, would leave no width at all.
        distance = np.average(np.abs(residuals - middle), weights=weights)
        noise = float(max(noise, 0.01 * distance, 1e-6 * y.std(), 1e-9 * np.abs(y).max()))
        width = min(max(len(y) ** -0.4, _LEAST_WIDTH), _MOST_WIDTH)
        unit = noise * (_EXACT_WIDTH if is_exact else width)
        bandwidth = noise * 0.5 * (len(y) * min(level, 1 - level)) ** -0.25
        # Any width of about the right size serves.
        return type(self)(level, unit, bandwidth), abs(float(np.log(unit / self.unit))) / 10
