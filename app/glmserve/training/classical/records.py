"""The documents that describe a fit: its history, path and cross-validation."""

from typing import cast

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.features.own_units import OwnUnits
from glmserve.schemas.fit import Candidate, CvCurve, History, LambdaPath, Stability
from glmserve.training.classical.final_fit import FinalFit
from glmserve.training.classical.search import Trial
from glmserve.training.loss_curve import loss_sign
from glmserve.training.plan import Plan

PATH_COEFFICIENTS = 500_000


def history(plan: Plan, trial: Trial, fit: FinalFit) -> History:
    features = trial.features
    shown = np.flatnonzero(features.in_use[-1])[1:]
    intercept = fit.history[..., 0] - fit.history @ features.objective.levels[-1]
    return History.model_construct(
        feature_names=plan.by_output([features.names[j] for j in shown.tolist()]),
        step=fit.steps.tolist(),
        loss=fit.loss.tolist(),
        objective=fit.objective.tolist(),
        intercept=(intercept if intercept.shape[1] > 1 else intercept[:, 0]).tolist(),
        weights=_as_lists(fit.history[..., shown].reshape(len(fit.steps), -1)),
    )


def path(plan: Plan, trial: Trial, place: int, fit: FinalFit, units: OwnUnits) -> LambdaPath:
    objective, count = trial.objective, len(trial.grid.lambdas)
    room = max(10, PATH_COEFFICIENTS // max(fit.weights.size, plan.outputs * len(units.names)))
    shown: Ints = np.union1d(
        np.linspace(0, count - 1, min(count, room)).round().astype(int), [place]
    )
    weights = (
        trial.solutions.of_last_fold()
        .at(shown)
        .spread_over(np.arange(objective.n_features))[0]
        .copy()
    )
    weights[shown == place] = fit.weights
    coefficients = units.base_weights(weights)[..., units.columns]
    return LambdaPath.model_construct(
        lambdas=trial.grid.lambdas[shown].tolist(),
        feature_names=plan.by_output(units.names),
        coefficients=_as_lists(coefficients.reshape(len(shown), -1)),
    )


def _as_lists(weights: Floats) -> list[list[float]]:
    """A lasso's are mostly 0, and those can all be one object."""
    lists = [[0.0] * weights.shape[1] for _ in weights]
    if 4 * len(used := np.flatnonzero(weights != 0)) > weights.size:
        return cast(list[list[float]], weights.tolist())
    for place, weight in zip(used.tolist(), weights.take(used).tolist(), strict=True):
        lists[place // weights.shape[1]][place % weights.shape[1]] = weight
    return lists


def _stability(plan: Plan, trial: Trial, place: int, units: OwnUnits) -> list[Stability]:
    """Of the terms that some fold selects."""
    folds = trial.objective.all_folds[:-1]
    by_fold = units.base_weights(trial.weights(place)[:-1], folds)[..., units.columns]
    by_fold, names = by_fold.reshape(len(folds), -1), plan.by_output(units.names)
    used = np.flatnonzero(by_fold.any(axis=0))
    by_fold, names = by_fold[:, used], [names[term] for term in used.tolist()]
    figures = np.array([(by_fold != 0).mean(axis=0), by_fold.mean(axis=0), by_fold.std(axis=0)])
    return [
        Stability(name=name, selected=selected, mean=mean, standard_deviation=deviation)
        for name, (selected, mean, deviation) in zip(names, figures.T.tolist(), strict=True)
    ]


def cv_curve(
    plan: Plan, trials: list[Trial], trial: Trial, place: int, units: OwnUnits
) -> CvCurve | None:
    if not plan.folds:
        return None
    cv = plan.spec.cv
    candidates = [
        Candidate(
            l1_ratio=one.penalty.l1_ratio,
            best_lambda=one.grid.lambdas[one.curve.best],
            best_score=loss_sign(cv) * one.curve.loss.min(),
        )
        for one in trials
        if np.isfinite(one.curve.loss).any() and plan.spec.penalty.kind != "none"
    ]
    stability = _stability(plan, trial, place, units)
    return trial.curve.document(cv, trial.grid.lambdas, candidates, stability)


def aliased_terms(trial: Trial) -> list[str]:
    aliased = trial.least_squares.aliased.tolist() if trial.least_squares else []
    return [trial.features.names[feature] for feature in aliased]
