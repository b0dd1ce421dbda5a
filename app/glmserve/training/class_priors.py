"""From a fit under class weights to probabilities that describe the rows as they occur.

Only the intercepts move. The threshold, or the class factors, move back by as much, so that every
row keeps its class.
"""

import numpy as np
import scipy

from glmserve import spill
from glmserve.arrays import Floats
from glmserve.evaluation.sample import Sample
from glmserve.model.predictor import Predictor
from glmserve.schemas.inference import Inferences, TermInference
from glmserve.training.plan import Plan

_MOST_STEPS, _LARGEST_STEP, _CLOSE_ENOUGH = 100, 2.0, 1e-10


def prior_shifts(train: Sample) -> Floats:
    """(outputs,): with these added, each class's mean probability is its share of the rows."""
    is_binary = len(train.eta) == 1
    weights = np.ones(len(train.y)) if train.weights is None else train.weights
    weights = weights / weights.sum()
    shares = spill.counts(train.y.astype(np.int8), max(len(train.eta), 2), weights)

    def moments(at: slice) -> Floats:
        """Each class's mean probability, and then its mean products with the others'."""
        eta = train.eta[:, at]
        eta = np.vstack([np.zeros_like(eta), eta]) if is_binary else eta
        chances = scipy.special.softmax(eta + shifts[:, None], axis=0)
        return np.vstack([chances @ weights[at], (chances * weights[at]) @ chances.T])

    # Right already if the model is; Newton's method allows for a penalty or a missing term.
    shifts = np.log(shares)
    for _ in range(_MOST_STEPS):
        means, *products = spill.summed(len(weights), moments)
        if np.abs(means / shares - 1).max() < _CLOSE_ENOUGH:
            break
        curvature = np.diag(means) - products
        step = np.linalg.solve(curvature[1:, 1:] + 1e-9 * np.diag(shares[1:]), (shares - means)[1:])
        shifts[1:] += step / max(np.abs(step).max() / _LARGEST_STEP, 1)
    return np.asarray(np.diff(shifts) if is_binary else shifts - shifts.mean())


def shifted(predictor: Predictor, shifts: Floats) -> Predictor:
    outputs = [
        output.model_copy(update={"intercept": output.intercept + shift})
        for output, shift in zip(predictor.outputs, shifts.tolist(), strict=True)
    ]
    if predictor.has_output_per_class:
        factors = np.exp(shifts.max() - shifts).tolist()
        return predictor.model_copy(update={"outputs": outputs, "class_factors": factors})
    threshold = float(scipy.special.expit(scipy.special.logit(predictor.threshold) + shifts[0]))
    return predictor.model_copy(update={"outputs": outputs, "threshold": threshold})


def with_served_intercepts(
    plan: Plan, inferences: Inferences | None, served: Predictor
) -> Inferences | None:
    """The fit's errors are not those of the moved intercepts, which therefore get none."""
    if inferences is None or not plan.spec.class_weight:
        return inferences
    inferences, unknown = (
        inferences.model_copy(deep=True),
        ("standard_error", "p_value", "lower", "upper"),
    )
    for inference in inferences.kinds.values():
        terms = inference.terms
        firsts = range(0, len(terms), len(terms) // len(served.outputs))
        for first, output in zip(firsts, served.outputs, strict=True):
            name = terms[first].name
            terms[first] = TermInference(
                name=name, estimate=output.intercept, **dict.fromkeys(unknown)
            )
    return inferences
