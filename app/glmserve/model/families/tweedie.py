"""Counts and amounts, under a log link."""

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.model.domain import Domain
from glmserve.model.families.base import Family
from glmserve.model.links import LARGEST_LOG, LOG, capped_exp


class Tweedie(Family):
    """A log link, and a variance in proportion to the mean to the given power."""

    name = "tweedie"
    link, domain = LOG, Domain(0)
    variance_power = 1.5
    parameters = {"tweedie_power": variance_power}
    options = ("offset_column", "exposure_column")
    headline_metrics = ("pseudo_r2", "deviance")
    has_dispersion = True

    def __init__(self, tweedie_power: float | None = None) -> None:
        self.variance_power = tweedie_power or self.variance_power

    def essential_rows(self, y: Floats) -> Ints | None:
        return np.where(y > 0, 0, -1) if self.domain.has_floor else None

    def _parts(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return capped_exp((2 - self.variance_power) * eta), y * capped_exp(
            (1 - self.variance_power) * eta
        )

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        above, below = 2 - self.variance_power, 1 - self.variance_power
        expected, observed = self._parts(y, eta[..., 0, :])
        half: Floats = y**above / (above * below) - observed / below + expected / above
        return 2 * np.maximum(half, 0)

    def slope(self, y: Floats, eta: Floats) -> Floats:
        expected, observed = self._parts(y, eta)
        return expected - observed

    def information(self, y: Floats, eta: Floats) -> Floats:
        return capped_exp((2 - self.variance_power) * eta)[..., None, :]

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        expected, observed = self._parts(y, eta)
        return ((2 - self.variance_power) * expected + (self.variance_power - 1) * observed)[
            ..., None, :
        ]

    def null_intercept(self, y: Floats, weights: Floats | None, offset: Floats | None) -> Floats:
        parts = self._parts(y, np.zeros_like(y) if offset is None else offset)
        expected, observed = (np.average(part, weights=weights) for part in parts)
        return np.log([max(float(observed / expected), 1e-100)])


class Poisson(Tweedie):
    name, variance_power, parameters = "poisson", 1.0, {}
    has_dispersion = False

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        log_mean = eta[..., 0, :]
        half: Floats = capped_exp(log_mean) - y * log_mean + y * (np.log(np.where(y > 0, y, 1)) - 1)
        return 2 * np.maximum(half, 0)

    def slope(self, y: Floats, eta: Floats) -> Floats:
        excess = capped_exp(eta, out=eta)
        excess -= y
        return excess


class Gamma(Tweedie):
    name, variance_power, parameters = "gamma", 2.0, {}
    domain = Domain(0, False, "tweedie takes zeros.")

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        log_ratio = np.minimum(np.log(y) - eta[..., 0, :], LARGEST_LOG)
        loss: Floats = 2 * (np.expm1(log_ratio) - log_ratio)
        return loss
