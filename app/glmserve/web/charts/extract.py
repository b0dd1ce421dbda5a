"""As much of a model as its charts can show.

A stored history or path can hold millions of numbers. They are read a row at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.schemas.fit import CvCurve
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.report import Report
from glmserve.web.charts.marks import MOST_LINES, thinned
from glmserve.web.term_sizes import StrongestTerms, TermSizes


class Lines(NamedTuple):
    """The strongest terms, in order."""

    x: Floats
    values: Floats
    """(points, lines)"""
    names: list[str]
    total: int


class Steps(NamedTuple):
    """A thinned history."""

    weights: Lines
    loss: Floats
    objective: Floats
    intercept: Floats


@dataclass(frozen=True)
class Extract:
    facts: ModelFacts
    """Without its coefficients and ratios."""
    report: Report
    terms: StrongestTerms
    steps: Steps
    path: Lines
    """In the sizes of the effects, if `terms` has deviations."""
    cv: CvCurve | None
    """Without its stability."""
    label: str = ""
    """Tells it from the other models of a chart."""


class _History(msgspec.Struct):
    feature_names: list[str]
    step: list[int]
    loss: list[float]
    objective: list[float]
    intercept: list[float | list[float]]
    weights: list[msgspec.Raw]


class _Path(msgspec.Struct):
    lambdas: list[float]
    feature_names: list[str]
    coefficients: list[msgspec.Raw]


def read_steps(document: bytes, facts: ModelFacts, sizes: TermSizes) -> Steps:
    history = msgspec.json.decode(document, type=_History)
    names, kept = history.feature_names, thinned(len(history.step))
    strength = [sizes.size(term) for term in _terms(names, facts)]
    shown = _strongest(np.array(strength), np.abs(_row(history.weights[-1])))
    weights = Lines(
        x=np.array(history.step, float)[kept],
        values=np.array([_row(history.weights[at])[shown] for at in kept]),
        names=[sizes.label(names[at]) for at in shown],
        total=len(names),
    )
    series = (history.loss, history.objective, history.intercept)
    return Steps(weights, *(np.array(one)[kept] for one in series))


def read_path(document: bytes, facts: ModelFacts, sizes: TermSizes) -> Lines:
    path = msgspec.json.decode(document, type=_Path)
    names, rows, lambdas = path.feature_names, path.coefficients, np.array(path.lambdas)
    scales = np.array([sizes.deviations.get(term, 0.0) for term in _terms(names, facts)])
    chosen = rows[np.abs(lambdas - facts.lambda_).argmin()]
    # Of the terms that the chosen lambda leaves out, those that enter later come next.
    shown = _strongest(*(np.abs(_row(row)) * scales for row in (chosen, rows[lambdas.argmin()])))
    values = np.array([_row(row)[shown] for row in rows])
    values *= scales[shown] if sizes.are_measured else 1
    return Lines(lambdas, values, [sizes.label(names[at]) for at in shown], len(names))


def read_cv(document: bytes | None) -> CvCurve | None:
    if document is None:
        return None
    fields = msgspec.json.decode(document, type=dict[str, msgspec.Raw])
    return CvCurve.model_validate_json(msgspec.json.encode({**fields, "stability": ()}))


def _row(row: msgspec.Raw) -> Floats:
    return np.array(msgspec.json.decode(row), float)


def _strongest(first: Floats, then: Floats) -> Ints:
    return np.lexsort((-then, -first))[:MOST_LINES]


def _terms(names: Sequence[str], facts: ModelFacts) -> Sequence[str]:
    """A classical multinomial names its weights `term[class]`, for each class in turn."""
    if facts.terms is not None or not isinstance(facts.intercept, dict) or not names:
        return names
    labels, each = list(facts.intercept), len(names) // len(facts.intercept)
    return [name.removesuffix(f"[{labels[at // each]}]") for at, name in enumerate(names)]
