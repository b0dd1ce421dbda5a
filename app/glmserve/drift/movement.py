"""How far each column moved the mean prediction."""

import numpy as np

from glmserve.arrays import Floats
from glmserve.drift.counting import Parts, bounded
from glmserve.model.predictor import Predictor
from glmserve.schemas.drift import Distributions

_PATH_STEPS = 64
_LEAST_SHIFT = 1e-6


def moved_output(record: Distributions, parts: Parts) -> int:
    """Of many classes, the one whose mean probability changed most."""
    if not parts.rows:
        return 0
    return int(np.abs(parts.predictions / parts.rows - record.mean_predictions).argmax())


@np.errstate(over="ignore", invalid="ignore")
def column_effects(
    predictor: Predictor, record: Distributions, parts: Parts, output: int
) -> Floats:
    """In the prediction's units. Under a curved link, a wider spread moves the mean too.

    What the changes of mean leave over is dealt out by the changes of variance. The more those
    cancel, the less they tell, and the less is dealt out.
    """
    effects = _of_means(predictor, record, parts, output)
    rest = parts.predictions[output] / parts.rows - record.mean_predictions[output] - effects.sum()
    means = parts.contributions / parts.rows
    widening = parts.squares / parts.rows - (means**2).sum(axis=0) - record.variances
    shares = np.nan_to_num(widening / np.abs(widening).sum())
    return bounded(effects + rest * shares * shares.sum())


def _of_means(predictor: Predictor, record: Distributions, parts: Parts, output: int) -> Floats:
    """The change in each column's mean contribution, in the prediction's units.

    The training rows are moved by all the changes together, and each column is credited at the
    mean slope of the link along the way. So a column that stayed as it was gets nothing.
    """
    shifts = parts.contributions / parts.rows - np.array(record.mean_contributions)
    etas, whole = np.array(record.typical_etas), shifts.sum(axis=1, keepdims=True)
    if predictor.has_output_per_class:
        slopes = np.zeros(len(etas))
        for along in (np.arange(_PATH_STEPS) + 0.5) / _PATH_STEPS:
            chances = predictor.response(etas + along * whole)
            slopes -= (chances * chances[output]).mean(axis=1) / _PATH_STEPS
            slopes[output] += chances[output].mean() / _PATH_STEPS
    else:
        # Changes that cancel still have a slope.
        least = _LEAST_SHIFT * (np.abs(etas).max() or 1.0)
        whole = np.where(np.abs(whole) < least, least, whole)
        rise = bounded(predictor.response(etas + whole)) - bounded(predictor.response(etas))
        slopes = rise.mean(axis=1) / whole[:, 0]
    return bounded(np.nan_to_num(slopes @ shifts))
