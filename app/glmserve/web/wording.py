"""How figures and models are written, on the pages and in the charts."""

import math
from collections.abc import Iterable
from typing import cast

import numpy as np

from glmserve.json_types import DatePart
from glmserve.model.families import family_of
from glmserve.model.inputs import Input
from glmserve.prediction.effects import term_axes
from glmserve.schemas.dataset import Dataset
from glmserve.schemas.model import ModelFacts, TermFacts
from glmserve.schemas.prediction import EffectAxis
from glmserve.schemas.registry import LEARNED_PENALTY, ModelSummary

_METRIC_NAMES = {
    "mse": "MSE",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "pseudo_r2": "Pseudo R²",
    "pinball": "Pinball loss",
    "f1": "F1",
    "roc_auc": "ROC area",
}
_METHOD_NAMES: dict[str | None, str] = {"none": "no penalty", LEARNED_PENALTY: "curves and pairs"}
_FORM_NAMES = {"pairs": "Curves and pairs", "curves": "Curves", "lines": "Straight lines"}
PART_NAMES: dict[DatePart, str] = {
    "month": "month",
    "weekday": "weekday",
    "hour": "hour",
    "day": "day of the month",
    "day_of_year": "time of year",
    "nth_weekday": "recurring day",
    "last_weekday": "month's last days",
}


def number(value: float | None, digits: int = 4) -> str:
    """To so many significant digits, but a whole part is never rounded off."""
    if value is None or not math.isfinite(value):
        return "–"
    large = 10 ** (digits - 1) <= abs(value) < 1e12
    return (f"{value:,.0f}" if large else f"{value + 0.0:,.{digits}g}").replace("-", "−")


def digits_apart(values: Iterable[float | None], least: int) -> int:
    """The fewest significant digits with which no two of these look the same."""
    distinct = set(values)
    enough = (n for n in range(least, 15) if len({number(v, n) for v in distinct}) == len(distinct))
    return next(enough, 15)


def score(value: float | None, is_baseline: bool = False, digits: int = 3) -> str:
    """A near miss must not read as 1. A baseline's R² is a hair from 0, which says nothing."""
    if value is None or (is_baseline and -0.0005 < value < 0):
        return number(value and 0.0)
    return number(value, min(digits_apart((value, 1.0), digits), 10))


def factor(value: float | None) -> str:
    """A ratio near 1, as a small unit gives, keeps the digits of its distance from 1."""
    if value is None or not 0 < abs(value - 1) < 0.01:
        return number(value)
    return number(value, min(3 - math.floor(math.log10(abs(value - 1))), 12))


def span(low: float | None, high: float | None, digits: int = 3) -> str:
    digits = digits_apart((low, high), digits)
    return f"{number(low, digits)} to {number(high, digits)}"


def cell(value: float, digits: int = 6) -> str:
    """A column's value as one would type it. It may be a year or a code, which take no commas."""
    return number(value, digits).replace(",", "")


def value_range(entry: Input) -> str:
    """Of a number or a date, in the training rows."""
    if (low := entry.minimum) is None or (high := entry.maximum) is None:
        return ""
    if entry.type == "date":
        return " to ".join(str(np.datetime64(math.floor(days), "D")) for days in (low, high))
    return cell_range(low, high)


def cell_range(low: float, high: float, mean: float | None = None) -> str:
    digits = digits_apart((low, high), 4)
    if low == high:
        return cell(low, digits)
    ends = f"{cell(low, digits)} to {cell(high, digits)}"
    return (
        ends if mean is None else f"{ends}, mean {cell(mean, digits_apart((low, mean, high), 4))}"
    )


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    # A near miss must not read as all or nothing.
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0 < share < 0.01 or 0.99 < share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{share:.0%}"


def words(identifier: object) -> str:
    return str(identifier).replace("_", " ")


def metric_name(key: str) -> str:
    return _METRIC_NAMES.get(key, words(key).capitalize())


def dataset_title(dataset: Dataset) -> str:
    correction = dataset.correction
    return f"{dataset.name} (correction {correction.number})" if correction else dataset.name


def model_title(model: ModelSummary) -> str:
    if model.name:
        return f"{model.name}@{model.version}"
    return f"{model.target}, {method_name(model)}"


def method_name(model: ModelSummary) -> str:
    if model.imported:
        return "imported"
    return _METHOD_NAMES.get(model.penalty) or words(model.penalty)


def form_name(expansion: str) -> str:
    terms, comma, link = expansion.partition(",")
    return _FORM_NAMES.get(terms, terms) + comma + link.replace("sqrt", "square root")


def axis_name(column: str, part: DatePart | None) -> str:
    return f"{column} ({PART_NAMES[part]})" if part else column


def term_title(term: TermFacts) -> str:
    return " × ".join(axis_name(*axis) for axis in term_axes(term))


def point_names(axis: EffectAxis) -> list[str]:
    return axis.labels or [p if isinstance(p, str) else f"{p:.15g}" for p in axis.points]


def coefficient_columns(facts: ModelFacts) -> dict[str, dict[str, float]]:
    """By class for a multinomial. Any other model has one column, named ""."""
    if family_of(facts.family, facts).has_output_per_class:
        return cast("dict[str, dict[str, float]]", facts.coefficients)
    return {"": cast("dict[str, float]", facts.coefficients)}
