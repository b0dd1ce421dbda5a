"""How high a mean loss may be, for errors larger than any in the sample.

Resampling can't draw those, and under a long tail they hold much of the mean. So the largest errors
are taken for the start of a lognormal tail, as steep as they leave plausible.
"""

import numpy as np
import scipy

from glmserve.arrays import Floats
from glmserve.metrics.bootstrap import are_copies, effective_rows

# Up to this skewness and kurtosis, errors are near enough to normal for resampling alone.
_SKEWNESS, _KURTOSIS = 0.5, 3.5
_FEW_ROWS, _CLEAR_SKEWNESS = 150, 1.0
_MOST_COPIES = 200_000
# Among so many rows, the unseen weigh at most as much as three errors of three times the largest.
_MANY_ROWS, _UNSEEN, _LARGER = 1_000, 3, 3.0
# In standard normal units beyond the tail's start.
_STEP = 0.04
_BEYOND = np.arange(_STEP / 2, 8, _STEP)


def _shape(values: Floats) -> tuple[float, float]:
    """The size of the skewness, and the kurtosis."""
    standard = (values - values.mean()) / values.std()
    squares = np.square(standard)
    return float(abs(squares @ standard) / len(values)), float(squares @ squares / len(values))


@np.errstate(all="ignore")
def hides_its_tail(values: Floats, weights: Floats | None) -> bool:
    """Whether the rows are so few and so skewed that their squares have no usable bound."""
    rows = effective_rows(weights, len(values))
    if weights is not None and are_copies(weights) and rows < _FEW_ROWS:
        values = values.repeat(weights.astype(np.intp))
    return rows < _FEW_ROWS and _shape(values)[0] > _CLEAR_SKEWNESS


@np.errstate(all="ignore")
def possible_rise(errors: Floats, power: int, weights: Floats | None) -> float:
    """How much higher the mean of |error|^power may be, as a share of itself."""
    if weights is not None and not are_copies(weights):
        errors = errors * weights ** (1 / power)
    elif weights is not None:
        if weights.sum() > _MOST_COPIES:
            return 0.0
        errors = errors.repeat(weights.astype(np.intp))
    errors = errors / np.abs(errors).max()
    skewness, kurtosis = _shape(errors)
    if not (skewness > _SKEWNESS or kurtosis > _KURTOSIS):
        return 0.0
    ascending, sizes = np.sort(errors), np.sort(np.abs(errors))
    rises = [_rise(sizes, 0.0, power, 2.0)]
    # Skewed errors are nearer to lognormal when measured from their short side.
    for side in (ascending, -ascending[::-1]):
        rises.append(_rise(side, min(side[len(side) // 10], 0.0), power, 2.5))
    most = _UNSEEN * _LARGER**power / len(sizes) if len(sizes) >= _MANY_ROWS else np.inf
    return float(min(max(0.0, *rises), most * sizes[-1] ** power) / np.mean(sizes**power))


def _rise(ascending: Floats, origin: float, power: int, doubt: float) -> float:
    """`doubt` is how many standard errors steeper the tail is taken to be."""
    rows = len(ascending)
    count = int(min(2 * rows**0.5, rows / 3, np.count_nonzero(ascending > 0) / 2))
    if count < 2:
        return 0.0
    top, start = ascending[-count:], ascending[-count - 1] - origin
    z = -scipy.special.ndtri((count + 1) / (rows + 1))
    shares = np.exp(-np.square(z + _BEYOND) / 2) * _STEP / np.sqrt(2 * np.pi)
    steepness = np.log((top - origin) / start).mean() / np.average(_BEYOND, weights=shares)
    tail = origin + start * np.exp(steepness * (1 + doubt / count**0.5) * _BEYOND)
    return float(tail**power @ shares - np.sum(top**power) / rows)
