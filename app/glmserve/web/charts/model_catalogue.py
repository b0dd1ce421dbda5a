"""Which charts a model has, and which of them can be overlaid for several models."""

from collections.abc import Sequence
from dataclasses import replace

from glmserve.model.families import family_of
from glmserve.schemas.report import Report
from glmserve.web.charts import evaluation, survival, terms, training
from glmserve.web.charts.chart import SQUARE, Chart, Charts
from glmserve.web.charts.extract import Extract

_REGRESSION = {
    "predicted_vs_actual": Chart(
        "Predicted against actual",
        "Perfect predictions would lie on the dashed line.",
        evaluation.predicted_vs_actual,
        of_models=True,
    ),
    "residuals": Chart(
        "Residuals",
        "A curve or a funnel here is a pattern that the model has missed.",
        evaluation.residuals,
        of_models=True,
    ),
    "residual_histogram": Chart(
        "Spread of the residuals",
        "Rows right of the dashed line were predicted too low.",
        evaluation.residual_histogram,
        of_models=True,
    ),
}
_CLASSIFICATION = {
    "roc": Chart(
        "ROC curve",
        "With its area. Guessing follows the dashed line, and has an area of 0.5.",
        evaluation.roc,
        of_models=True,
    ),
    "precision_recall": Chart(
        "Precision against recall",
        "With the average precision. Higher is better.",
        evaluation.precision_recall,
        of_models=True,
    ),
    "calibration": Chart(
        "Calibration",
        "On the dashed line, a probability of 0.7 comes true 7 times in 10.",
        evaluation.calibration,
        of_models=True,
    ),
}
_SURVIVAL = Chart(
    "Survival over time",
    "For each third of the rows by risk: as observed (Kaplan–Meier), and dashed, as predicted.",
    survival.by_risk,
    of_models=True,
)
_LIFT = Chart(
    "Lift",
    "In tenths, from the lowest predictions up. Actual should follow predicted.",
    evaluation.lift,
    of_models=True,
)
_TERMS = {
    "importance": Chart(
        "What drives it",
        "How far each column moves the prediction.",
        terms.importance,
        of_models=True,
        size=SQUARE,
    ),
    "coefficients": Chart(
        "Coefficients",
        "By effect size: each coefficient times the standard deviation of its term.",
        terms.strongest_terms,
        of_models=True,
    ),
}
_CV = Chart(
    "Cross-validation",
    "The score on held-out folds, ± one standard error.",
    training.cross_validation,
    of_models=True,
)
_PATH = Chart(
    "Coefficients against λ",
    "As effect sizes. The dashed line is this model's λ.",
    training.path,
    of_models=True,
)
_HISTORY = {
    name: Chart(name.capitalize(), caption, draw, of_models=True)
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
        terms.strongest_terms,
        of_models=True,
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


# 0.1.0 didn't store what makes a coefficient an effect size.
_IN_OWN_UNITS = {
    "coefficients": replace(
        _TERMS["coefficients"],
        caption="The strongest columns first. In their own units, so length is not importance.",
    ),
    "path": replace(
        _PATH, caption="In each column's own units. The dashed line is this model's λ."
    ),
}


def _suited(charts: Charts, *models: Extract) -> Charts:
    others = _IN_OWN_UNITS if any(model.terms.deviations is None for model in models) else {}
    others = others if models[0].facts.terms is None else _ADDITIVE
    return {name: others.get(name, chart) for name, chart in charts.items()}


def term_charts(model: Extract) -> Charts:
    return _suited(_TERMS, model)


def balance_charts(model: Extract) -> Charts:
    balance = model.report.balance
    return {"lift": _LIFT} if balance and len(balance.deciles) > 1 else {}


def evaluation_charts(report: Report) -> Charts:
    if report.survival:
        return {"survival": _SURVIVAL}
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


def _lambdas_scored(model: Extract) -> int:
    return len(model.cv.lambdas) if model.cv else 0


def lambda_charts(model: Extract) -> Charts:
    """A single lambda makes no curve."""
    curves = {"cv": _CV} if _lambdas_scored(model) > 1 else {}
    return _suited(curves | ({"path": _PATH} if len(model.path.x) > 1 else {}), model)


def solver_charts(model: Extract) -> Charts:
    # A baseline hazard stands in for the intercept.
    absent = "intercept" if model.report.survival else None
    return _suited({name: chart for name, chart in _HISTORY.items() if name != absent}, model)


def comparison_charts(extracts: Sequence[Extract]) -> Charts:
    """The charts whose axes mean the same for all of these models."""
    models, lambdas_scored = [one.facts for one in extracts], list(map(_lambdas_scored, extracts))
    families = [family_of(model.family, model) for model in models]
    if len({model.spec.target for model in models}) > 1:
        return {}
    charts: Charts = {}
    if all(family.takes("threshold") for family in families):
        charts |= _CLASSIFICATION
    elif all(family.has_output_per_class for family in families):
        charts["calibration"] = _CLASSIFICATION["calibration"]
    elif all(one.report.predicted_vs_actual for one in extracts):
        charts["predicted_vs_actual"] = _REGRESSION["predicted_vs_actual"]
    # Lambda, the weights and the solver's steps mean one thing in each kind of model.
    if len({model.terms is None for model in models}) > 1:
        return charts
    is_additive = models[0].terms is not None
    scales = {
        model.link if is_additive else (t := model.spec.target_transform) and t.function
        for model in models
    }
    kinds = set(map(type, families))
    if len(kinds) == len(scales) == 1:
        if is_additive or not families[0].has_output_per_class:
            charts["coefficients"] = _TERMS["coefficients"]
        if len({model.spec.target_transform is None for model in models}) == 1:
            charts["loss"] = _HISTORY["loss"]
    metrics = {model.spec.cv.metric for model in models}
    if len(kinds) == len(metrics) == 1 and min(lambdas_scored) > 0 and max(lambdas_scored) > 1:
        caption = f"{_CV.caption} A model with one λ, or no penalty, is a dashed line."
        charts["cv"] = replace(_CV, caption=caption)
    return _suited(charts, *extracts)
