"""Which charts a model has, and which of them can be overlaid for several models."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from glmserve.json_types import Label
from glmserve.model.families import FAMILIES, SHARES
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.prediction import Effect, Effects
from glmserve.schemas.report import Report
from glmserve.web.charts import effects, evaluation, terms, training
from glmserve.web.charts.chart import MEDIUM, Chart, Charts
from glmserve.web.summary import is_mostly_in_pairs
from glmserve.web.wording import axis_name

_MOST_PAIRS, _MOST_LEARNED_PAIRS, _MOST_CURVES = 4, 6, 30
_NOTABLE_SHARE = 0.1

_REGRESSION = {
    "predicted_vs_actual": Chart(
        "Predicted against actual",
        "Perfect predictions would lie on the dashed line.",
        evaluation.predicted_vs_actual,
        ("evidence",),
    ),
    "residuals": Chart(
        "Residuals",
        "A curve or a funnel here is a pattern that the model has missed.",
        evaluation.residuals,
        ("evidence",),
    ),
    "residual_histogram": Chart(
        "Spread of the residuals",
        "Rows right of the dashed line were predicted too low.",
        evaluation.residual_histogram,
        ("evidence",),
    ),
}
_CLASSIFICATION = {
    "roc": Chart(
        "ROC curve",
        "With its area. Guessing follows the dashed line, and has an area of 0.5.",
        evaluation.roc,
        ("evidence",),
    ),
    "precision_recall": Chart(
        "Precision against recall",
        "With the average precision. Higher is better.",
        evaluation.precision_recall,
        ("evidence",),
    ),
    "calibration": Chart(
        "Calibration",
        "On the dashed line, a probability of 0.7 comes true 7 times in 10.",
        evaluation.calibration,
        ("evidence",),
    ),
}
_TERMS = {
    "importance": Chart(
        "What drives it",
        "How far each column moves the linear predictor.",
        terms.importance,
        ("facts",),
    ),
    "coefficients": Chart(
        "Coefficients",
        "In each column's own units, so size is not importance.",
        terms.coefficients,
        ("facts",),
    ),
}
_CV = Chart(
    "Cross-validation",
    "The score on held-out folds, ± one standard error.",
    training.cross_validation,
    ("cv",),
)
_PATH = Chart(
    "Coefficients against λ",
    "In each column's own units. The dashed line is this model's λ.",
    training.path,
    ("facts", "path"),
)
_HISTORY = {
    name: Chart(name.capitalize(), caption, draw, ("facts", "history"))
    for name, caption, draw in (
        ("loss", "On the training rows, at each step of the final fit.", training.loss),
        ("weights", "Of the scaled features, at each step of the final fit.", training.weights),
        ("intercept", "At each step of the final fit.", training.intercept),
    )
}
# An additive model's charts keep the names of their classical counterparts.
_ADDITIVE = {
    "importance": replace(
        _TERMS["importance"],
        caption="How far each column moves the prediction. A pair counts half for each.",
    ),
    "coefficients": Chart(
        "Strongest terms",
        "A term is a column, a part of a date, or what a pair (×) adds.",
        terms.spreads,
        ("facts",),
    ),
    "cv": replace(_CV, caption=f"{_CV.caption} λ multiplies the penalties that were learned."),
    "path": replace(
        _PATH,
        title="Terms against λ",
        caption="How much of each term a larger penalty leaves. The dashed line is this model's λ.",
    ),
    "loss": replace(
        _HISTORY["loss"],
        caption="On the training rows: from the intercept alone, down the λs, to the optimum.",
    ),
    "weights": replace(
        _HISTORY["weights"],
        title="Terms during the fit",
        caption="The spread of each term, at each step of the final fit.",
    ),
}


def _suited(charts: Charts, facts: ModelFacts) -> Charts:
    if facts.terms is None:
        return charts
    return {name: _ADDITIVE.get(name, chart) for name, chart in charts.items()}


def term_charts(facts: ModelFacts) -> Charts:
    return _suited(_TERMS, facts)


def evaluation_charts(report: Report) -> Charts:
    if report.confusion_matrix is None:
        return _REGRESSION
    at = "" if report.threshold is None else f"At a threshold of {report.threshold:.3g}. "
    matrix = Chart(
        "Confusion matrix",
        f"{at}Right answers lie on the diagonal.",
        evaluation.confusion_matrix,
        arguments=(report.confusion_matrix,),
    )
    return {"confusion_matrix": matrix} | _CLASSIFICATION


def effect_charts(
    found: Effects, classes: Sequence[Label], facts: ModelFacts | None
) -> tuple[Charts, Charts]:
    """`effect_1`, `effect_2`, … and `interaction_1`, …, each from the strongest down."""
    by_axes: dict[tuple[str, ...], list[Effect]] = defaultdict(list)
    for entry in sorted(found.effects, key=lambda entry: -(entry.spread or 0)):
        by_axes[tuple(axis_name(axis.column, axis.part) for axis in entry.axes)].append(entry)
    is_additive = facts is not None and facts.terms is not None
    multiplies = is_additive and facts is not None and facts.link in ("log", "logit")
    scale = found.scale
    if facts and not facts.classes and len(scale) > effects.SCALE_WIDTH:
        scale = scale.removesuffix(str(facts.spec.target)) + "prediction"
    curves: Charts = {}
    pairs: Charts = {}
    for names, group in by_axes.items():
        title, first = f"Effect of {' with '.join(names)}", group[0]
        if len(names) == 1 and len(curves) < _MOST_CURVES and not is_mostly_in_pairs(first):
            curves[f"effect_{len(curves) + 1}"] = Chart(
                title,
                _curve_caption(first),
                effects.effect,
                arguments=(group, scale, classes, multiplies),
                size=MEDIUM,
            )
        elif len(names) == 2 and len(pairs) < (_MOST_LEARNED_PAIRS if is_additive else _MOST_PAIRS):
            chart = _pair_chart(title, (group, scale, multiplies), first, is_additive)
            pairs[f"interaction_{len(pairs) + 1}"] = chart
    return curves, pairs


def _curve_caption(curve: Effect) -> str:
    if curve.axes[0].of_words:
        return "What a word, or two in a row, adds to a text that holds it."
    caption, partners = "Against the average row.", curve.interacts_with
    if partners and curve.share_in_pairs is None:
        return f"{caption} Its interactions ({', '.join(partners[:3])}) are left out."
    if (curve.share_in_pairs or 0) >= _NOTABLE_SHARE:
        return f"{caption} Its pairs add more, above all with {partners[0]}."
    return caption


def _pair_chart(title: str, shown: tuple[object, ...], pair: Effect, is_additive: bool) -> Chart:
    if not is_additive:
        caption = "Their own effects and their interaction."
        return Chart(title, caption, effects.interaction, arguments=shown, size=MEDIUM)
    if (side := effects.line_side(pair)) is not None:
        name = axis_name(pair.axes[side].column, pair.axes[side].part)
        caption = (
            f"Both together, with a line for each {name}. Without the pair they would be parallel."
        )
        return Chart(title, caption, effects.pair_lines, arguments=shown)
    caption = "What the pair adds to their own effects. Blue raises, and orange lowers."
    return Chart(title, caption, effects.interaction, arguments=(*shown, True))


def training_charts(facts: ModelFacts, lambdas_scored: int, lambdas_fitted: int) -> Charts:
    """A single lambda makes no curve."""
    curves = {"cv": _CV} if lambdas_scored > 1 else {}
    return _suited(curves | ({"path": _PATH} if lambdas_fitted > 1 else {}) | _HISTORY, facts)


def comparison_charts(models: Sequence[ModelFacts], lambdas_scored: Sequence[int]) -> Charts:
    """The charts whose axes mean the same for all of these models."""
    families = {SHARES if model.total_column else FAMILIES[model.family] for model in models}
    if len({model.spec.target for model in models}) > 1:
        return {}
    charts: Charts = {}
    if all(family.takes("threshold") for family in families):
        charts |= _CLASSIFICATION
    elif all(family.has_output_per_class for family in families):
        charts["calibration"] = _CLASSIFICATION["calibration"]
    elif not any(family.is_classifier for family in families):
        charts["predicted_vs_actual"] = _REGRESSION["predicted_vs_actual"]
    # Lambda, the weights and the solver's steps mean one thing in each kind of model.
    if len({model.terms is None for model in models}) > 1:
        return charts
    is_additive = models[0].terms is not None
    scales = {
        model.link if is_additive else (t := model.spec.target_transform) and t.function
        for model in models
    }
    if len(families) == len(scales) == 1:
        if is_additive or not FAMILIES[models[0].family].has_output_per_class:
            charts["coefficients"] = _TERMS["coefficients"]
        if len({model.spec.target_transform is None for model in models}) == 1:
            charts["loss"] = _HISTORY["loss"]
    metrics = {model.spec.cv.metric for model in models}
    if len(families) == len(metrics) == 1 and min(lambdas_scored) > 0 and max(lambdas_scored) > 1:
        caption = f"{_CV.caption} A model with one λ, or no penalty, is a dashed line."
        charts["cv"] = replace(_CV, caption=caption)
    return _suited(charts, models[0])
