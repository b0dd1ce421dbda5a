"""How strong a model's columns and terms are."""

import numpy as np

from glmserve.web.charts import colours, marks
from glmserve.web.charts.chart import StoredModel
from glmserve.web.charts.marks import Axes
from glmserve.web.wording import coefficient_columns

_BARS = 14
_NO_WEIGHTS = "No column has any effect."


def importance(axes: Axes, model: StoredModel) -> None:
    used = [column for column in model.facts.importance if column.spread > 0]
    if not used:
        return marks.blank(axes, _NO_WEIGHTS)
    shown = used[:_BARS]
    marks.bars(axes, [column.name for column in shown], {"": [column.spread for column in shown]})
    axes.set_xlabel("Spread of its contribution")
    return marks.note_cut(axes, len(shown), len(used))


def coefficients(axes: Axes, *models: StoredModel) -> None:
    """A group of bars a term: one bar for each class, or for each model."""
    series = {
        name or model.label: weights
        for model in models
        for name, weights in coefficient_columns(model.facts).items()
    }
    _largest_terms(axes, series, "Coefficient")


def spreads(axes: Axes, *models: StoredModel) -> None:
    """Of additive models' terms: one bar for each model."""
    series = {
        model.label: {model.term_labels[term.name]: term.spread for term in model.facts.terms or ()}
        for model in models
    }
    _largest_terms(axes, series, "Spread of the term", 32)


def _largest_terms(
    axes: Axes, series: dict[str, dict[str, float]], label: str, width: int = 22
) -> None:
    terms = list(dict.fromkeys(term for weights in series.values() for term in weights))
    values = np.array([[weights.get(term, 0.0) for term in terms] for weights in series.values()])
    size = np.abs(values).max(axis=0)
    used = int(np.count_nonzero(size))
    if not used:
        return marks.blank(axes, _NO_WEIGHTS)
    shown = np.argsort(-size, kind="stable")[: min(used, _BARS if len(series) == 1 else 9)]
    names = [terms[at] for at in shown]
    if len(series) > len(colours.PALETTE):
        marks.heat_map(axes, values[:, shown].T, list(series), names)
    else:
        marks.bars(axes, names, dict(zip(series, values[:, shown].tolist(), strict=True)), width)
        axes.set_xlabel(label)
    return marks.note_cut(axes, len(shown), used)
