"""Conformal prediction intervals, from the residuals of rows that their fold's model never saw.

A residual is g(y) − g(prediction), where g evens out the spread that the model expects: the target
transform, or the variance-stabilising function of the family. Its sign is kept, so skewed noise
gives a lopsided interval. What differences remain between rows are the model's noise traits.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from glmserve.arrays import Floats
from glmserve.errors import InvalidInput
from glmserve.model.families import family_of
from glmserve.model.predictor import Predictor, ResidualQuantiles
from glmserve.model.transforms import TRANSFORMS
from glmserve.prediction.noise import Noise

Scale: TypeAlias = Callable[[Floats], Floats]

_RANKS_KEPT = 1001


def summarise_residuals(residuals: Floats, weights: Floats | None) -> ResidualQuantiles:
    """Those that aren't finite are passed over."""
    usable = np.isfinite(residuals)
    residuals = residuals[usable] if usable.any() else np.zeros(1)
    if weights is None or not usable.any():
        ascending, mass = np.sort(residuals), np.arange(1.0, len(residuals) + 1)
    else:
        order = np.argsort(residuals)
        ascending, mass = residuals[order], np.cumsum(weights[usable][order])
    # Weights are frequencies, but ones that were scaled down don't make the rows fewer.
    count = max(len(residuals), round(min(mass[-1], 2**52)))
    ranks = np.linspace(1, count, min(count, _RANKS_KEPT))
    chosen = np.searchsorted(mass / mass[-1], (ranks - 0.5) / count)
    return ResidualQuantiles(count=count, values=ascending[chosen].tolist())


@np.errstate(all="ignore")
def evenest_power(predictor: Predictor, y: Floats, eta: Floats, least_target: float) -> float:
    """The variance power under which the residuals' size depends least on the prediction."""
    if predictor.minimum is None:
        return 0.0
    means = predictor.response(eta)[0]
    ranks = np.argsort(np.argsort(means))
    # Only a log link keeps every prediction above 0, as the log scale needs.
    is_log = predictor.back_transform is not None and predictor.back_transform.function == "log"

    def unevenness(power: float) -> float:
        residuals = steady_residuals(predictor, y, eta, power)
        dependence = np.corrcoef(ranks, np.abs(residuals - np.median(residuals)))[0, 1]
        return float(np.nan_to_num(abs(dependence), nan=1))

    return min((0.0, 0.5, 1.0, 1.5, *[2.0] * bool(is_log and least_target > 0)), key=unevenness)


def steady_residuals(predictor: Predictor, y: Floats, eta: Floats, power: float | None) -> Floats:
    """`y` is in the target's units, and `eta` is (1, rows)."""
    steady, _ = _steady_scale(predictor, power)
    return steady(y) - _centre(predictor, eta, steady, power)


def check_level(predictor: Predictor, level: float) -> None:
    """Refuses a level that the residuals are too few to back."""
    residuals = _residuals(predictor)
    count = residuals.count + residuals.zeros
    highest = (count - 1) / (count + 1)
    if level > highest:
        raise InvalidInput(
            "interval_unavailable",
            f"The model has {count:,} out-of-fold residuals, which back an interval of "
            f"at most {np.floor(highest * 1e4) / 1e4:g}. Ask for less, or train on more rows.",
        )


class Intervals:
    """Those that hold a share `level` of new rows."""

    def __init__(self, predictor: Predictor, level: float) -> None:
        self._predictor, self._level = predictor, level
        self._residuals = residuals = _residuals(predictor)
        self._steady, self._undo = _steady_scale(predictor, residuals.variance_power)
        self._values = np.array(residuals.values)
        # A new residual falls below the k-th of n with probability k / (n + 1).
        self._shares = np.linspace(1, residuals.count, len(self._values)) / (residuals.count + 1)
        floors = (predictor.minimum, 0.0 if residuals.is_nonnegative else None)
        self._floor = max((floor for floor in floors if floor is not None), default=-np.inf)

    def around(self, eta: Floats, noise: Noise) -> tuple[Floats, Floats]:
        """The lower and upper ends, each (rows,), in the target's units. `eta` is (1, rows)."""
        if not self._residuals.is_mirrored:
            return self._ends(eta, noise)
        (lower, upper), share = self._ends(-eta, noise), self._predictor.response(eta)[0]
        return np.minimum(1 - upper, share), np.maximum(1 - lower, share)

    @np.errstate(all="ignore")
    def _ends(self, eta: Floats, noise: Noise) -> tuple[Floats, Floats]:
        residuals, level, (spread, shift, zero) = self._residuals, self._level, noise
        mean = self._predictor.response(eta)[0]
        centre = _centre(self._predictor, eta, self._steady, residuals.variance_power)
        has_zeros, is_whole = residuals.zero_odds is not None, residuals.is_whole

        def share_under(residual: Floats | float) -> Floats:
            among_others = np.interp((residual - shift) / spread, self._values, self._shares)
            return np.asarray(zero + (1 - zero) * among_others)

        def residual_at(share: Floats) -> Floats:
            among_others = (share - zero) / np.maximum(1 - zero, 1e-12)
            return np.asarray(shift + spread * np.interp(among_others, self._shares, self._values))

        # The tails are equal, unless that would leave the prediction outside its own interval.
        tail, under_prediction = (1 - level) / 2, share_under(0.0)
        start = np.minimum(np.maximum(tail, under_prediction - level), under_prediction)
        lower = np.minimum(self._undo(centre + np.minimum(residual_at(start), 0)), mean)
        if is_whole:
            lower = np.minimum(np.rint(lower), np.floor(mean))
            # The upper end makes up for what rounding the lower one has gained or lost.
            edge = self._steady(np.maximum(lower - 0.5, self._floor))
            start = np.minimum(share_under(edge - centre), np.maximum(start, 1.5 * tail))
        if has_zeros:
            # Zeros are all in or all out. Once in, they leave the whole miss to the upper end.
            from_zero = (zero > tail) | (lower <= 0)
            lower, start = np.where(from_zero, 0, lower), np.where(from_zero, 0, start)
        upper = self._undo(centre + np.maximum(residual_at(start + level), 0))
        upper = np.maximum(
            np.where(start + level > zero, upper, mean) if has_zeros else upper, mean
        )
        if is_whole:
            upper = np.maximum(np.rint(upper), np.ceil(mean))
        return np.maximum(lower, self._floor) + 0.0, np.maximum(upper, self._floor) + 0.0


def _centre(predictor: Predictor, eta: Floats, steady: Scale, power: float | None) -> Floats:
    if power is None and predictor.back_transform and predictor.back_transform.function == "sqrt":
        # The bias correction would move small predictions further than large ones.
        return np.maximum(eta[0], 0.0)  # type: ignore[no-any-return]
    return steady(predictor.response(eta)[0])


def _residuals(predictor: Predictor) -> ResidualQuantiles:
    if predictor.classes is not None:
        raise InvalidInput(
            "option_has_no_effect",
            "`interval` is for regression. A classifier's probabilities give its uncertainty.",
        )
    if predictor.survival is not None:
        raise InvalidInput(
            "option_has_no_effect",
            "`interval` is for regression. A Cox model gives the chance of survival at `times`.",
        )
    if predictor.residuals is None:
        raise InvalidInput(
            "interval_unavailable",
            "The model has no out-of-fold residuals to make an interval from. "
            "Train it on enough rows for cross-validation.",
        )
    return predictor.residuals


def _steady_scale(predictor: Predictor, power: float | None) -> tuple[Scale, Scale]:
    """g and its inverse. A variance that grows as mean^p is evened out by y^(1 − p/2)."""
    if predictor.total_column:
        return lambda y: np.arcsin(np.sqrt(y)), lambda angle: np.sin(angle.clip(0, np.pi / 2)) ** 2
    if power is None and predictor.back_transform is not None:
        transform = TRANSFORMS[predictor.back_transform.function]
        return transform.of, partial(transform.restored, correction=transform.no_correction)
    if power is None:
        power = family_of(predictor.family, predictor).variance_power
    exponent = 1 - power / 2
    if exponent == 1:
        return np.positive, np.positive
    if exponent == 0:
        return np.log, np.exp
    return lambda y: y**exponent, lambda steady: np.maximum(steady, 0.0) ** (1 / exponent)
