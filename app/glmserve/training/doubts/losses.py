"""What it means for one fit to be much worse than another."""

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.evaluation.sample import Sample
from glmserve.model.predictor import Predictor
from glmserve.model.risk_sets import RiskSets
from glmserve.training.plan import Plan

_MUCH = 0.1


def is_much_worse(share: float, than: float) -> bool:
    """Of losses as shares of the intercept-only model's. Under squared loss: whether the typical
    error is larger by a tenth of the target's standard deviation."""
    return bool(max(share, 0) ** 0.5 - max(than, 0) ** 0.5 > _MUCH)


def survival_losses(sets: RiskSets, eta: Floats) -> Floats:
    """A partial deviance grows with the size of the risk sets, which hides what a model gains.

    These start from 2 an event. A model's share of that is then about 1 − R², as usual.
    """
    excess = sets.excess_deviance(eta)
    return spill.each(lambda own, ended: own + 2 * ended, excess, sets.timeline.events)


def row_losses(plan: Plan, predictor: Predictor, rows: Ints, eta: Floats) -> Floats:
    """Weighted deviances, in the target's own units. NaN where eta is."""
    if plan.family.has_risk_sets:
        known, losses = ~np.isnan(eta[0]), spill.full(len(rows), np.nan)
        if known.any():
            scored = spill.kept(rows[known])
            weights = None if plan.weights is None else spill.take(plan.weights, scored)
            sets = RiskSets.of(spill.take(plan.y, scored), weights)
            losses[known] = survival_losses(sets, spill.kept(eta[0][known]))
    else:
        losses = spill.each(
            lambda some, own: Sample(predictor, plan.y[some], own, None).deviance(), rows, eta
        )
    return losses if plan.weights is None else losses * plan.weights[rows]


def null_loss(plan: Plan, rows: Ints) -> float:
    """The mean of `row_losses` under the intercept-only model of these rows."""
    y = spill.take(plan.y, rows)
    weights = None if plan.weights is None else spill.take(plan.weights, rows)
    offset = spill.full(len(rows), 0) if plan.offset is None else spill.take(plan.offset, rows)
    if plan.family.has_risk_sets:
        losses = survival_losses(RiskSets.of(y, weights), offset)
    else:
        intercepts = plan.family.null_intercept(y, weights, None if plan.offset is None else offset)
        losses = spill.each(
            lambda own, added: plan.family.deviance(own, intercepts[:, None] + added), y, offset
        )
    return float(np.mean(losses if weights is None else losses * weights))
