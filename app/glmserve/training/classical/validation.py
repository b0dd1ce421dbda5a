"""Score each fold's solutions on the rows that it held out."""

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats
from glmserve.glm.objective import Objective
from glmserve.glm.solvers.base import Solutions
from glmserve.glm.survival import shared_work
from glmserve.model.transforms import TRANSFORMS
from glmserve.schemas.spec import Spec, TargetTransform
from glmserve.training.classical.prepare import SortedRows
from glmserve.training.loss_curve import is_pooled, mean_score, pooled_scores

_VALUES_AT_ONCE = 2**19


def corrections(
    objective: Objective, fold: int, base: Floats, transform: TargetTransform
) -> Floats:
    """The bias correction of each of a fold's models, from its training rows."""
    if not transform.bias_correction:
        return np.full(len(base), TRANSFORMS[transform.function].no_correction)
    total = np.zeros(len(base))
    for segment in np.flatnonzero(objective.trains_on[fold]).tolist():
        for rows, eta in objective.etas(base, objective.segment(segment)):
            by_row = TRANSFORMS[transform.function].correction_by_row(objective.y[rows] - eta[:, 0])
            total += by_row @ objective.row_weights[rows]
    return np.asarray(total * objective.shares[fold].max())


def _is_by_deviance(spec: Spec, objective: Objective) -> bool:
    is_squared = spec.cv.metric == "mse" and objective.family.is_quadratic
    return not spec.target_transform and (spec.cv.metric == "deviance" or is_squared)


def _fold_scores(
    sorted_rows: SortedRows, objective: Objective, fold: int, weights: Floats
) -> Floats:
    spec, segment = sorted_rows.spec, sorted_rows.validates_on[fold]
    metric, transform, family = spec.cv.metric, spec.target_transform, objective.family
    if _is_by_deviance(spec, objective):
        return objective.mean_deviance(
            weights, fold, np.arange(len(sorted_rows.edges) - 1) == segment
        )

    base, held_out = (
        objective.to_base(weights[None], np.array([fold]))[0],
        objective.segment(segment),
    )
    correction = corrections(objective, fold, base, transform)[:, None, None] if transform else 0.0
    y, row_weights, scores = sorted_rows.target[held_out], sorted_rows.score_weights[held_out], []
    at_once = max(1, _VALUES_AT_ONCE // len(y) // objective.outputs)
    for some in (slice(first, first + at_once) for first in range(0, len(base), at_once)):
        eta = objective.eta(base[some], held_out)
        if transform:
            eta = TRANSFORMS[transform.function].restored(eta, np.asarray(correction)[some])
        scores.append(mean_score(metric, family, y, eta, row_weights))
    return np.concatenate(scores)


def _pooled_scores(sorted_rows: SortedRows, objective: Objective, weights: Floats) -> Floats:
    held_out = [objective.segment(segment) for segment in sorted_rows.validates_on]
    base, sets = objective.to_base(weights, objective.all_folds), sorted_rows.held_out_risk_sets
    sizes = np.diff(sorted_rows.edges)[sorted_rows.validates_on]
    at_once = max(1, _VALUES_AT_ONCE // 4 // sizes.sum())

    def scores(first: int) -> Floats:
        some = base[:, first : first + at_once]
        parts = (objective.eta(own, rows)[:, 0] for own, rows in zip(some, held_out, strict=False))
        return pooled_scores(sets, spill.kept(np.hstack(list(parts))), sizes).T

    firsts = range(0, base.shape[1], at_once)
    work = shared_work(base[0].size * sizes.sum(), objective.n_rows)
    return np.hstack(objective.threads.map(scores, firsts, work))


def validate(sorted_rows: SortedRows, objective: Objective, solutions: Solutions) -> Floats:
    """(folds, lambdas). NaN where the metric is undefined."""
    part, weights = objective.keeping(solutions.features), solutions.weights
    if len(sorted_rows.validates_on) and is_pooled(sorted_rows.spec.cv.metric, objective.family):
        return _pooled_scores(sorted_rows, part, weights)
    segments = sorted_rows.validates_on
    if len(segments) and _is_by_deviance(sorted_rows.spec, part):
        at_once = part.segment_deviances(weights[: len(segments)], segments)
        if at_once is not None:
            return at_once
    work = weights[0].size * len(sorted_rows.target)
    scores = objective.threads.map(
        lambda fold: _fold_scores(sorted_rows, part, fold, weights[fold]),
        range(len(sorted_rows.validates_on)),
        work,
    )
    return np.array(scores).reshape(-1, weights.shape[1])


def out_of_fold(sorted_rows: SortedRows, objective: Objective, weights: Floats) -> Floats:
    """The linear predictor of each training row, in the design's order, from weights by fold."""
    base = objective.to_base(weights, objective.all_folds)
    eta = spill.full((objective.outputs, objective.n_rows), np.nan)
    for fold, segment in enumerate(sorted_rows.validates_on):
        rows = objective.segment(segment)
        eta[:, rows] = objective.eta(base[fold], rows)
    return eta
