"""How strong a model's columns and terms are."""

import numpy as np

from glmserve.web.charts import colours, marks
from glmserve.web.charts.extract import Extract
from glmserve.web.charts.marks import Axes
from glmserve.web.wording import number

_BARS = 14
_NO_WEIGHTS = "No column has any effect."


def importance(axes: Axes, model: Extract) -> None:
    used = [column for column in model.facts.importance if column.spread > 0]
    if not used:
        return marks.blank(axes, _NO_WEIGHTS)
    shown = used[:_BARS]
    marks.bars(axes, [column.name for column in shown], {"": [column.spread for column in shown]})
    axes.set_xlabel("Spread of its contribution")
    return marks.note_cut(axes, len(shown), len(used))


def strongest_terms(axes: Axes, *models: Extract) -> None:
    """A group of bars a term: one bar for each class, or for each model."""
    are_sized = all(model.terms.deviations is not None for model in models)
    series: dict[str, dict[str, float]] = {}
    places: dict[str, int] = {}
    for model in models:
        terms = model.terms
        scales = terms.deviations if are_sized and terms.deviations is not None else 1.0
        for label, weights in terms.weights.items():
            sized = weights * scales
            series[label or model.label] = dict(zip(terms.names, sized.tolist(), strict=True))
        for place, name in enumerate(terms.names[: terms.used]):
            places[name] = min(place, places.get(name, place))
    names = sorted(places, key=places.__getitem__)[: _BARS if len(series) == 1 else 9]
    if not names:
        return marks.blank(axes, _NO_WEIGHTS)
    values = {label: [own.get(name, 0.0) for name in names] for label, own in series.items()}
    if len(series) > len(colours.PALETTE):
        marks.heat_map(axes, np.array(list(values.values())).T, list(series), names)
    else:
        marks.bars(axes, names, values, 22 if models[0].facts.terms is None else 32)
        axes.set_xlabel(size_name(models[0]) if are_sized else "Coefficient")
        if not are_sized and len(series) == 1:
            # The bar of a strong column with a large unit may be too short to see.
            marks.side_labels(axes, [number(value, 3) for value in values[models[0].label]])
    return marks.note_cut(axes, len(names), max(len(places), *(one.terms.used for one in models)))


def size_name(model: Extract) -> str:
    if model.facts.terms is not None:
        return "Spread of the term"
    return "Coefficient" if model.terms.deviations is None else "Effect size"
