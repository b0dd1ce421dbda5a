"""The table of a model's strongest terms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glmserve.errors import InvalidInput
from glmserve.schemas.inference import Inference, TermInference
from glmserve.schemas.model import ModelFacts
from glmserve.services.models import Models
from glmserve.web.term_sizes import StrongestTerms, column_of
from glmserve.web.wording import coefficient_columns, number

_MOST_TERMS = 100
_INTERCEPT = "(intercept)"


class Coefficient(NamedTuple):
    term: str
    weights: list[float]
    """One, or one a class."""
    size: float | None
    ratio: float | None


@dataclass(frozen=True)
class CoefficientTable:
    classes: list[str]
    """A model of one output has the one class ""."""
    rows: list[Coefficient]
    """The intercept, if the model has one, then the strongest terms."""
    tests: dict[str, TermInference]
    """Of those rows. A multinomial's are named `term[class]`."""
    inference: Inference | None
    """Without its terms."""
    why_untested: str | None


def coefficient_table(
    models: Models, model_id: str, facts: ModelFacts, terms: StrongestTerms
) -> CoefficientTable | None:
    """An additive model has none."""
    if facts.terms is not None:
        return None
    intercept, ratios = facts.intercept, facts.ratios or {}
    intercepts = list(intercept.values()) if isinstance(intercept, dict) else [intercept]
    rows = [] if facts.spec.event_column else [Coefficient(_INTERCEPT, intercepts, None, None)]
    for at, term in enumerate(terms.names[:_MOST_TERMS]):
        weights = [float(own[at]) for own in terms.weights.values()]
        size = None if terms.deviations is None else np.abs(weights).max() * terms.deviations[at]
        rows.append(Coefficient(term, weights, size, ratios.get(term)))
    classes = list(terms.weights)
    try:
        inference = models.inference(model_id)
    except InvalidInput as error:
        return CoefficientTable(classes, rows, {}, None, None if facts.lambda_ else error.detail)
    known = {test.name: test for test in inference.terms}
    names = (f"{row.term}[{label}]" if label else row.term for row in rows for label in classes)
    tests = {name: known[name] for name in names if name in known}
    return CoefficientTable(classes, rows, tests, inference.model_copy(update={"terms": []}), None)


def slopes(facts: ModelFacts) -> dict[str, str]:
    """An additive model's, in words, by column. That of two levels is named `column=level`."""
    columns, found = {column.name: column for column in facts.importance}, {}
    weights = coefficient_columns(facts).get("", {}) if facts.terms is not None else {}
    for name, slope in weights.items():
        if (column := column_of(name, columns)) is not None:
            level = name[len(column) + 1 :]
            found[column] = f"Coefficient {number(slope, 3)}" + f" for {level}" * bool(level)
    return found
