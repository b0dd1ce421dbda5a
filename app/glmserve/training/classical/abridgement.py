"""The part of a large fit's records that its page can show."""

from itertools import compress
from typing import Any

import numpy as np

from glmserve.schemas.fit import LambdaPath
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.sketch import TERMS_SHOWN, Abridgement
from glmserve.training.fit import Fit
from glmserve.training.plan import Plan

_MANY_WEIGHTS = 50_000


def abridgement_of(plan: Plan, fit: Fit, facts: ModelFacts) -> Abridgement | None:
    """It keeps the strongest terms: of the model, of its history, and at the path's end."""
    terms, path = list(fit.term_deviations), fit.path
    if len(terms) * plan.outputs <= _MANY_WEIGHTS:
        return None
    deviations = np.array(list(fit.term_deviations.values()))
    weights = np.abs([[own[term] for term in terms] for own in fit.coefficients]).max(axis=0)
    at_end = np.abs(path.coefficients[-1]).reshape(plan.outputs, -1).max(axis=0)
    stepped = set(fit.history.feature_names)
    in_history = np.array([name in stepped for name in path.feature_names[: len(terms)]])
    is_kept = np.zeros(len(terms), np.bool_)
    for sizes in (weights, weights * in_history, at_end):
        is_kept[np.argsort(-sizes * deviations, kind="stable")[:TERMS_SHOWN]] = True
    left_off = set(compress(terms, (~is_kept).tolist()))
    lines = np.flatnonzero(np.tile(is_kept, plan.outputs)).tolist()

    def abridged(by_term: dict[str, Any]) -> dict[str, Any]:
        return {term: own for term, own in by_term.items() if term not in left_off}

    by_output = [abridged(own) for own in fit.coefficients]
    return Abridgement.model_construct(
        coefficients=dict(zip(facts.coefficients, by_output, strict=True))
        if plan.outputs > 1
        else by_output[0],
        ratios=facts.ratios and abridged(facts.ratios),
        term_deviations=abridged(fit.term_deviations),
        path=LambdaPath.model_construct(
            lambdas=path.lambdas,
            feature_names=[path.feature_names[line] for line in lines],
            coefficients=[[own[line] for line in lines] for own in path.coefficients],
        ),
        cv=fit.cv and fit.cv.model_copy(update={"stability": []}),
        terms=len(fit.coefficients[0]),
        used_terms=int(np.count_nonzero(weights)),
        path_weights=len(path.feature_names),
    )
