"""Score intervals for the areas under curves, which resampling makes too narrow with few positives.

Each holds the values at which the estimate would be within 1.96 standard errors, by a variance
that follows from the value and the classes' sizes alone.
"""

from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np

from glmserve.arrays import Floats

_AREAS = 1 / (1 + np.exp(-np.linspace(-14, 14, 2801)))
_REACH = NormalDist().inv_cdf(0.975)


def roc_auc_variance(area: Floats, positives: float, negatives: float) -> Floats:
    """Hanley and McNeil's, in Newcombe's symmetric form."""
    others = max((positives + negatives) / 2 - 1, 0)
    pairs = 1 + others * ((1 - area) / (2 - area) + area / (1 + area))
    return area * (1 - area) * pairs / (positives * negatives)


def average_precision_variance(area: Floats, positives: float, negatives: float) -> Floats:
    """That of a share of the rarer class's rows, with Yates's half a row added to the reach."""
    rows = min(positives, negatives)
    return np.square(np.sqrt(area * (1 - area) / rows) + 0.5 / rows / _REACH)


def score_interval(
    estimate: float,
    variance: Callable[[Floats, float, float], Floats],
    sizes: Sequence[tuple[float, float]],
) -> tuple[float, float]:
    """For the mean area of classes with these numbers of positive and negative rows."""
    spread = np.sqrt(sum(variance(_AREAS, *own) for own in sizes)) / len(sizes)
    held = np.append(_AREAS[np.abs(_AREAS - estimate) <= _REACH * spread], estimate)
    return float(held.min()), float(held.max())
