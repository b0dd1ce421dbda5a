"""The families. Each is a few functions of the linear predictor.

`eta` has the shape (..., outputs, rows), with one output, or one a class for multinomial. `y` has
the shape (rows,). Slopes and curvatures are those of half the unit deviance.
"""

from abc import ABC, abstractmethod

import numpy as np

from app.arrays import Floats

# exp() of this still leaves room to square and to sum.
_LARGEST_LOG = 300.0


def _exp(eta: Floats, out: Floats | None = None) -> Floats:
    capped = np.minimum(eta, _LARGEST_LOG if eta.itemsize == 8 else _LARGEST_LOG / 8, out=out)
    return np.exp(capped, out=capped)


class Family(ABC):
    link: str
    is_quadratic = False
    has_dispersion = False
    curvature_bound: float | None = None
    """No eigenvalue of a row's curvature is larger, wherever eta is."""

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def deviance(self, y: Floats, eta: Floats) -> Floats:
        """(..., rows)"""

    @abstractmethod
    def slope(self, y: Floats, eta: Floats) -> Floats:
        """The first derivative in eta. May overwrite `eta`."""

    @abstractmethod
    def information(self, eta: Floats) -> Floats:
        """The expected second derivative: (..., outputs, outputs, rows)."""

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        """The second derivative. Under a canonical link it doesn't depend on y."""
        return self.information(eta)

    def outputs(self, y: Floats) -> int:
        return 1

    @abstractmethod
    def null_intercept(self, y: Floats, weights: Floats | None, offset: Floats | None) -> Floats:
        """The best model without features: (outputs,)."""


class Gaussian(Family):
    link = "identity"
    is_quadratic = True
    has_dispersion = True
    curvature_bound = 1.0

    def mean(self, eta: Floats) -> Floats:
        return eta

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return np.square(eta[..., 0, :] - y)

    def slope(self, y: Floats, eta: Floats) -> Floats:
        eta -= y
        return eta

    def information(self, eta: Floats) -> Floats:
        return np.ones_like(eta)[..., None, :]

    def null_intercept(self, y: Floats, weights: Floats | None, offset: Floats | None) -> Floats:
        return np.array([np.average(y if offset is None else y - offset, weights=weights)])


class Binomial(Family):
    link = "logit"
    curvature_bound = 0.25

    def mean(self, eta: Floats) -> Floats:
        return 1 / (1 + _exp(-eta))

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        against = eta[..., 0, :] * (1 - 2 * y)
        loss = np.abs(against)
        np.log1p(np.exp(np.negative(loss, out=loss), out=loss), out=loss)
        loss += np.maximum(against, 0, out=against)
        loss *= 2
        return loss

    def slope(self, y: Floats, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            against = np.exp(eta, out=eta)
        against += 1
        return np.subtract(1 - y, np.reciprocal(against, out=against), out=against)

    def information(self, eta: Floats) -> Floats:
        odds = np.exp(-np.abs(eta))
        variance: Floats = odds / np.square(1 + odds)
        return variance[..., None, :]

    def null_intercept(self, y: Floats, weights: Floats | None, offset: Floats | None) -> Floats:
        share = np.clip(np.average(y, weights=weights), 1e-12, 1 - 1e-12)
        log_odds = np.log(share / (1 - share))
        if offset is None:
            return np.array([log_odds])
        from scipy.optimize import brentq

        def excess(intercept: float) -> float:
            return float(np.average(self.mean(intercept + offset), weights=weights) - share)

        return np.array([brentq(excess, log_odds - offset.max() - 1, log_odds - offset.min() + 1)])


class Multinomial(Family):
    """y is the class's position. Every class has its own weights."""

    link = "softmax"
    curvature_bound = 0.5

    def outputs(self, y: Floats) -> int:
        return int(y.max()) + 1

    def mean(self, eta: Floats) -> Floats:
        shares: Floats = eta - eta.max(axis=-2, keepdims=True)
        np.exp(shares, out=shares)
        shares *= 1 / shares.sum(axis=-2, keepdims=True)
        return shares

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        lowered = eta - eta.max(axis=-2, keepdims=True)
        actual = lowered[..., y.astype(np.intp), np.arange(len(y))]
        loss: Floats = 2 * (np.log(np.exp(lowered, out=lowered).sum(axis=-2)) - actual)
        return loss

    def slope(self, y: Floats, eta: Floats) -> Floats:
        shares = self.mean(eta)
        shares -= (np.arange(eta.shape[-2])[:, None] == y).astype(eta.dtype)
        return shares

    def information(self, eta: Floats) -> Floats:
        shares = self.mean(eta)
        same_class = np.eye(eta.shape[-2], dtype=eta.dtype)[:, :, None]
        covariance: Floats = shares[..., :, None, :] * (same_class - shares[..., None, :, :])
        return covariance

    def null_intercept(self, y: Floats, weights: Floats | None, offset: Floats | None) -> Floats:
        totals = np.bincount(y.astype(np.intp), weights=weights)
        logs = np.log(np.maximum(totals / totals.sum(), 1e-12))
        centred: Floats = logs - logs.mean()
        return centred


class Tweedie(Family):
    """A log link, and a variance in proportion to the mean to the given power."""

    link = "log"
    has_dispersion = True

    def __init__(self, power: float) -> None:
        self.power = power

    def mean(self, eta: Floats) -> Floats:
        return _exp(eta)

    def _parts(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return _exp((2 - self.power) * eta), y * _exp((1 - self.power) * eta)

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        above, below = 2 - self.power, 1 - self.power
        expected, observed = self._parts(y, eta[..., 0, :])
        half: Floats = y**above / (above * below) - observed / below + expected / above
        return 2 * np.maximum(half, 0)

    def slope(self, y: Floats, eta: Floats) -> Floats:
        expected, observed = self._parts(y, eta)
        return expected - observed

    def information(self, eta: Floats) -> Floats:
        return _exp((2 - self.power) * eta)[..., None, :]

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        expected, observed = self._parts(y, eta)
        return ((2 - self.power) * expected + (self.power - 1) * observed)[..., None, :]

    def null_intercept(self, y: Floats, weights: Floats | None, offset: Floats | None) -> Floats:
        parts = self._parts(y, np.zeros_like(y) if offset is None else offset)
        expected, observed = (np.average(part, weights=weights) for part in parts)
        return np.log([max(float(observed / expected), 1e-100)])


class Poisson(Tweedie):
    has_dispersion = False

    def __init__(self) -> None:
        super().__init__(1.0)

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        log_mean = eta[..., 0, :]
        half: Floats = _exp(log_mean) - y * log_mean + y * (np.log(np.where(y > 0, y, 1)) - 1)
        return 2 * np.maximum(half, 0)

    def slope(self, y: Floats, eta: Floats) -> Floats:
        excess = _exp(eta, out=eta)
        excess -= y
        return excess


class Gamma(Tweedie):
    def __init__(self) -> None:
        super().__init__(2.0)

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        log_ratio = np.minimum(np.log(y) - eta[..., 0, :], _LARGEST_LOG)
        loss: Floats = 2 * (np.expm1(log_ratio) - log_ratio)
        return loss


DEFAULT_TWEEDIE_POWER = 1.5


def family_named(name: str, tweedie_power: float | None = None) -> Family:
    if name == "tweedie":
        return Tweedie(tweedie_power or DEFAULT_TWEEDIE_POWER)
    plain: dict[str, Family] = {
        "gaussian": Gaussian(),
        "binomial": Binomial(),
        "multinomial": Multinomial(),
        "poisson": Poisson(),
        "gamma": Gamma(),
    }
    return plain[name]
