"""Two models on the same rows: which has the lower loss, and how sure that is."""

from dataclasses import replace

import numpy as np

from glmserve.arrays import Bools, Ints
from glmserve.errors import InvalidInput
from glmserve.evaluation.sample import Sample
from glmserve.metrics.paired import jackknife_interval, paired_interval
from glmserve.model.families import family_of
from glmserve.schemas.comparison import LossDifference
from glmserve.table import Column
from glmserve.wording import counted, quoted

FEWEST_ROWS, FEWEST_CLUSTERS = 20, 5
_PERIODS = 20
_ROUNDING = 1e-9


def clusters_of(rows: Ints, group: Column | None, time: Column | None) -> Ints | None:
    """Rows of one group, or else of one stretch of time, don't err independently."""
    if group is not None:
        found, clusters = np.unique(group.values[rows], return_inverse=True)
        if len(found) < FEWEST_CLUSTERS:
            raise InvalidInput(
                "too_few_rows",
                f"The rows that neither version was trained on have only "
                f"{counted(len(found), 'value')} of {quoted(group.name)}, and an interval needs "
                f"{FEWEST_CLUSTERS} groups.",
            )
        return clusters
    if time is None:
        return None
    found, moments = np.unique(time.values[rows], return_inverse=True)
    periods = min(len(found), _PERIODS)
    return moments * periods // len(found) if periods >= FEWEST_CLUSTERS else None


@np.errstate(all="ignore")
def loss_difference(live: Sample, other: Sample, clusters: Ints | None) -> LossDifference:
    family = family_of(live.predictor.family, live.predictor)
    live, other, loss, scale = _on_one_loss(live, other)
    own = live.deviance()
    differences = (other.deviance() - own) * scale
    if not np.isfinite(differences).all():
        raise InvalidInput("overflow", "A prediction is so far off that its loss overflows.")
    if family.has_risk_sets:

        def difference(kept: Bools) -> float:
            return (_mean_loss(other, kept) - _mean_loss(live, kept)) * scale

        units = np.arange(len(own)) if clusters is None else clusters
        lower, upper = jackknife_interval(difference, units)
    else:
        lower, upper = paired_interval(differences, live.weights, clusters, live.copies is not None)
    live_loss = float(np.average(own, weights=live.weights)) * scale
    estimate = float(np.average(differences, weights=live.weights))
    if max(-lower, upper) <= _ROUNDING * abs(live_loss):
        estimate = lower = upper = 0.0
    return LossDifference(
        loss=loss, live_loss=live_loss, estimate=estimate, lower=lower, upper=upper
    )


def _on_one_loss(live: Sample, other: Sample) -> tuple[Sample, Sample, str, float]:
    """Both with the same deviance; its name, and the factor that makes it that.

    It is the live model's, unless the other may predict values for which that has no meaning.
    """
    if live.predictor.classes is not None:
        return live, other, "log loss", 0.5
    for judge in (live, other):
        if family_of(judge.predictor.family, judge.predictor).is_quadratic:
            plain = judge.with_baseline([0.0], None)
            first, second = (replace(plain, eta=one.response()) for one in (live, other))
            return first, second, "squared error", 1.0
    loss, scale = (
        ("pinball loss", 0.5)
        if live.predictor.quantile
        else (f"{live.predictor.family} deviance", 1.0)
    )
    return live, replace(live, eta=other.eta), loss, scale


def _mean_loss(sample: Sample, kept: Bools) -> float:
    weights = None if sample.weights is None else sample.weights[kept]
    part = Sample(sample.predictor, sample.y[kept], sample.eta[:, kept], weights)
    return float(np.average(part.deviance(), weights=weights))
