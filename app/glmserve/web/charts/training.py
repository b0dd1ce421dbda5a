"""How a fit went. A chart that takes several models overlays them."""

from collections.abc import Sequence

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.web.charts import colours, marks
from glmserve.web.charts.chart import StoredModel
from glmserve.web.charts.marks import Axes
from glmserve.web.wording import metric_name, number

_MANY_STEPS = 300
_SPREAD = "Spread of the term"


def loss(axes: Axes, *models: StoredModel) -> None:
    entries = []
    for model in models:
        history = model.history
        kept = marks.thinned(len(history.step))
        steps = np.take(history.step, kept)
        marker = "o" if len(steps) <= 20 else ""
        (line,) = axes.plot(steps, np.take(history.loss, kept), marker=marker, markersize=4)
        entries.append((line, model.label if len(models) > 1 else "Loss"))
        if len(models) == 1 and history.objective != history.loss:
            (line,) = axes.plot(steps, np.take(history.objective, kept), linestyle="--")
            entries.append((line, "Loss plus penalty"))
    _loss_axis(axes, "Mean deviance")
    _step_axis(axes, *models)
    marks.legend(axes, entries)


def weights(axes: Axes, model: StoredModel) -> None:
    history = model.history
    if not history.feature_names:
        return marks.blank(axes, "The model has no weights.")
    kept = marks.thinned(len(history.step))
    values = np.array([history.weights[at] for at in kept])
    steps = np.take(history.step, kept)
    _term_lines(axes, model, steps, values, history.feature_names, np.abs(values[-1]))
    axes.set_ylabel(_SPREAD if model.facts.terms else "Scaled weight")
    return _step_axis(axes, model)


def intercept(axes: Axes, model: StoredModel) -> None:
    history = model.history
    kept = marks.thinned(len(history.step))
    # In single precision, rounding noise around a constant doesn't fill the chart.
    values = np.array(history.intercept, np.float32)[kept]
    steps = np.take(history.step, kept)
    if values.ndim == 1:
        axes.plot(steps, values, marker="o" if len(steps) <= 20 else "", markersize=4)
    else:
        classes = [str(label) for label in model.facts.classes or []]
        # While there is a colour for each class, it has the same one as in the other charts.
        few = len(classes) <= len(colours.PALETTE)
        rank = np.zeros(len(classes)) if few else np.abs(values[-1])
        marks.named_lines(axes, steps, values, classes, rank)
    axes.set_ylabel("Scaled intercept" if model.facts.terms is None else "Intercept")
    _step_axis(axes, model)


def path(axes: Axes, model: StoredModel) -> None:
    lambdas, values = np.array(model.path.lambdas), np.array(model.path.coefficients)
    if not values.size:
        return marks.blank(axes, "The model has no weights.")
    chosen = np.abs(values[np.abs(lambdas - model.facts.lambda_).argmin()])
    # Among the terms that the chosen lambda leaves out, those that enter later come next.
    rank = np.where(chosen > 0, chosen, -1 / (1 + np.abs(values).max(axis=0)))
    _term_lines(axes, model, lambdas, values, model.path.feature_names, rank)
    axes.axvline(model.facts.lambda_, color=colours.INK, linewidth=1, linestyle="--")
    axes.set_ylabel(_SPREAD if model.facts.terms else "Coefficient")
    return marks.lambda_axis(axes, model.path.lambdas)


def cross_validation(axes: Axes, *models: StoredModel) -> None:
    entries: list[marks.Entry] = []
    for model, colour in zip(models, colours.PALETTE, strict=False):
        curve = model.cv
        if len(curve.lambdas) == 1:
            level = axes.axhline(curve.best_score, color=colour, linestyle="--")
            entries.append((level, model.label))
            continue
        mean, error = np.array(curve.mean, float), np.array(curve.standard_error, float)
        (line,) = axes.plot(curve.lambdas, mean, color=colour)
        if len(mean) <= 10:
            axes.errorbar(curve.lambdas, mean, error, fmt="none", color=colour, capsize=3)
        else:
            axes.fill_between(
                curve.lambdas, mean - error, mean + error, color=colour, alpha=0.14, linewidth=0
            )
        axes.plot(curve.best_lambda, curve.best_score, "o", color=colour)
        if len(models) > 1:
            entries.append((line, model.label))
            continue
        for words, value, style, shade in (
            ("Best λ", curve.best_lambda, "--", colours.INK),
            ("1-SE λ", curve.lambda_1se, ":", colours.ORANGE),
        ):
            mark = axes.axvline(value, color=shade, linewidth=1.2, linestyle=style)
            entries.append((mark, f"{words} = {number(value)}"))
    axes.set_ylabel(metric_name(models[0].cv.metric))
    grids = [model.cv.lambdas for model in models if len(model.cv.lambdas) > 1]
    marks.lambda_axis(axes, [min(grid) for grid in grids])
    marks.legend(axes, entries)


def live_loss(axes: Axes, progress: Sequence[float], losses: Sequence[float]) -> None:
    """What a running job has reported so far."""
    if not losses:
        return marks.blank(axes, "No loss has been reported yet.")
    axes.plot(np.array(progress) * 100, losses, marker="o", markersize=4, markevery=[-1])
    axes.set(xlim=(0, 100), xlabel="Progress, %")
    return _loss_axis(axes, "Loss")


def _term_lines(
    axes: Axes, model: StoredModel, x: Floats | Ints, values: Floats, names: list[str], rank: Floats
) -> None:
    if model.facts.terms:
        names = [model.term_labels[name] for name in names]
    marks.named_lines(axes, x.astype(float), values, names, rank)


def _loss_axis(axes: Axes, label: str) -> None:
    axes.set_ylabel(label)
    low, high = axes.yaxis.get_data_interval()
    if low > 0 and high / 20 > low:
        marks.log_scale(axes, "y")


def _step_axis(axes: Axes, *models: StoredModel) -> None:
    by_epoch = all(model.facts.solver == "gradient_descent" for model in models)
    axes.set_xlabel("Epoch" if by_epoch else "Solver step")
    last = max(model.history.step[-1] for model in models)
    if last > _MANY_STEPS:
        # Most of the movement comes early. A log scale would stretch the gap between step 0 and
        # the next step that was kept, so the scale is linear up to there.
        linear_to = 10 ** np.ceil(np.log10(max(model.history.step[:2][-1] for model in models)))
        axes.set_xscale("symlog", linthresh=linear_to, linscale=0.3 if linear_to == 1 else 1)
        axes.set_xlim(0, last)
        axes.xaxis.set_major_formatter(marks.tick_label)
    else:
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
