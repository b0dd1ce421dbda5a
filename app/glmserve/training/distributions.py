"""The served model's record of its training rows, which drift is measured against."""

from glmserve.drift.recording import record_distributions
from glmserve.model.predictor import Predictor
from glmserve.schemas.drift import Distributions
from glmserve.training.fit import Fit
from glmserve.training.plan import Plan

_FEW_WEIGHTS, _WEIGHTS_A_ROW = 20, 0.1


def distributions_of(plan: Plan, fit: Fit, served: Predictor) -> Distributions:
    """A model with many weights for its rows predicts them more boldly than it will new ones."""
    is_close = fit.freedom > max(_FEW_WEIGHTS, _WEIGHTS_A_ROW * len(plan.train))
    held_out = fit.out_of_fold_eta if is_close else None
    shift = None if held_out is None else held_out - fit.train_eta
    ranked = sorted(fit.spreads, key=fit.spreads.__getitem__, reverse=True)
    return record_distributions(served, plan.table, plan.train, ranked, shift)
