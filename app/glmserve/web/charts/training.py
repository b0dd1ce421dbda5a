"""How a fit went. A chart that takes several models overlays them."""

from collections.abc import Sequence

import numpy as np

from glmserve.web.charts import colours, marks
from glmserve.web.charts.extract import Extract
from glmserve.web.charts.marks import Axes
from glmserve.web.charts.terms import size_name
from glmserve.web.wording import metric_name, number

_MANY_STEPS = 300
_NO_WEIGHTS = "The model has no weights."


def loss(axes: Axes, *models: Extract) -> None:
    entries = []
    for model in models:
        history, steps = model.steps, model.steps.weights.x
        marker = "o" if len(steps) <= 20 else ""
        (line,) = axes.plot(steps, history.loss, marker=marker, markersize=4)
        entries.append((line, model.label if len(models) > 1 else "Loss"))
        if len(models) == 1 and (history.objective != history.loss).any():
            (line,) = axes.plot(steps, history.objective, linestyle="--")
            entries.append((line, "Loss plus penalty"))
    _loss_axis(axes, "Mean deviance")
    _step_axis(axes, *models)
    marks.legend(axes, entries)


def weights(axes: Axes, model: Extract) -> None:
    if not model.steps.weights.total:
        return marks.blank(axes, _NO_WEIGHTS)
    marks.named_lines(axes, *model.steps.weights)
    axes.set_ylabel("Scaled weight" if model.facts.terms is None else size_name(model))
    return _step_axis(axes, model)


def intercept(axes: Axes, model: Extract) -> None:
    # In single precision, rounding noise around a constant doesn't fill the chart.
    steps, values = model.steps.weights.x, model.steps.intercept.astype(np.float32)
    if values.ndim == 1:
        axes.plot(steps, values, marker="o" if len(steps) <= 20 else "", markersize=4)
    else:
        classes = np.array(model.facts.classes, str)
        # While there is a colour for each class, it has the same one as in the other charts.
        few = len(classes) <= len(colours.PALETTE)
        order = np.arange(len(classes)) if few else np.argsort(-np.abs(values[-1]))
        marks.named_lines(axes, steps, values[:, order], classes[order].tolist(), len(classes))
    axes.set_ylabel("Scaled intercept" if model.facts.terms is None else "Intercept")
    _step_axis(axes, model)


def path(axes: Axes, model: Extract) -> None:
    if not model.path.total:
        return marks.blank(axes, _NO_WEIGHTS)
    marks.named_lines(axes, *model.path)
    axes.axvline(model.facts.lambda_, color=colours.INK, linewidth=1, linestyle="--")
    axes.set_ylabel(size_name(model))
    return marks.lambda_axis(axes, model.path.x.tolist())


def cross_validation(axes: Axes, *models: Extract) -> None:
    entries: list[marks.Entry] = []
    curves = [model.cv for model in models if model.cv]
    for model, curve, colour in zip(models, curves, colours.PALETTE, strict=False):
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
    axes.set_ylabel(metric_name(curves[0].metric))
    grids = [curve.lambdas for curve in curves if len(curve.lambdas) > 1]
    marks.lambda_axis(axes, [min(grid) for grid in grids])
    marks.legend(axes, entries)


def live_loss(axes: Axes, progress: Sequence[float], losses: Sequence[float]) -> None:
    """What a running job has reported so far."""
    if not losses:
        return marks.blank(axes, "No loss has been reported yet.")
    axes.plot(np.array(progress) * 100, losses, marker="o", markersize=4, markevery=[-1])
    axes.set(xlim=(0, 100), xlabel="Progress, %")
    return _loss_axis(axes, "Loss")


def _loss_axis(axes: Axes, label: str) -> None:
    axes.set_ylabel(label)
    low, high = axes.yaxis.get_data_interval()
    if low > 0 and high / 20 > low:
        marks.log_scale(axes, "y")


def _step_axis(axes: Axes, *models: Extract) -> None:
    by_epoch = all(model.facts.solver == "gradient_descent" for model in models)
    axes.set_xlabel("Epoch" if by_epoch else "Solver step")
    last = max(model.steps.weights.x[-1] for model in models)
    if last > _MANY_STEPS:
        # Most of the movement comes early. A log scale would stretch the gap between step 0 and
        # the next step that was kept, so the scale is linear up to there.
        linear_to = 10 ** np.ceil(np.log10(max(model.steps.weights.x[:2][-1] for model in models)))
        axes.set_xscale("symlog", linthresh=linear_to, linscale=0.3 if linear_to == 1 else 1)
        axes.set_xlim(0, last)
        marks.number_axis(axes.xaxis)
    else:
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
