"""How well a model predicts. A chart that takes several models overlays them."""

from collections.abc import Iterator, Sequence

import numpy as np

from glmserve.schemas.report import ClassReport, ConfusionMatrix, Report
from glmserve.web.charts import colours, marks
from glmserve.web.charts.extract import Extract
from glmserve.web.charts.labels import short, short_names
from glmserve.web.charts.marks import Axes
from glmserve.web.wording import number

_UNDEFINED = "Undefined: these rows hold only one class."
_MOST_CLASSES_WITH_COUNTS = 12


def predicted_vs_actual(axes: Axes, *models: Extract) -> None:
    entries = [
        (marks.dots(axes, pairs.predicted, pairs.actual), model.label)
        for model in models
        if (pairs := model.report.predicted_vs_actual)
    ]
    _diagonal(axes, min(axes.dataLim.min), max(axes.dataLim.max))
    axes.set(xlabel="Predicted", ylabel="Actual")
    if len(models) > 1:
        marks.legend(axes, entries)


def residuals(axes: Axes, model: Extract) -> None:
    report = model.report
    if report.predicted_vs_actual and report.residuals:
        marks.dots(axes, report.predicted_vs_actual.predicted, report.residuals.values)
    axes.axhline(0, color=colours.MUTED, linewidth=1, linestyle="--")
    axes.set(xlabel="Predicted", ylabel="Actual less predicted")


def residual_histogram(axes: Axes, model: Extract) -> None:
    if errors := model.report.residuals:
        marks.histogram(axes, errors.edges, errors.counts)
    axes.axvline(0, color=colours.MUTED, linewidth=1, linestyle="--")
    axes.set(xlabel="Actual less predicted", ylabel="Rows")


def lift(axes: Axes, model: Extract) -> None:
    bands = model.report.balance.deciles if model.report.balance else []
    totals = np.array([[band.actual, band.predicted, band.exposure] for band in bands], float)
    (actual, predicted), tenths = totals[:, :2].T / totals[:, 2], [int(one.label) for one in bands]
    lines = {"Actual": (actual, "-"), "Predicted": (predicted, "--")}
    entries = [
        (axes.plot(tenths, values, linestyle=style, marker="o", markersize=4)[0], name)
        for name, (values, style) in lines.items()
    ]
    spec, positive = model.facts.spec, model.report.positive_class
    measure = f"Mean of {spec.target}" if positive is None else f"Share of {positive}"
    measure = f"{spec.target} per exposure" if spec.exposure_column else measure
    measure = "Events per row" if model.report.survival else measure
    axes.set(xticks=tenths, xlabel="Tenth, by the prediction", ylabel=short(measure, 30))
    axes.grid(False, axis="x")
    marks.legend(axes, entries)


def confusion_matrix(axes: Axes, matrix: ConfusionMatrix) -> None:
    counts = np.array(matrix.counts, float)
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    marks.cells(axes, shares, matrix.labels, matrix.labels, colours.UNDER_TEXT, (0, 1))
    if len(counts) <= _MOST_CLASSES_WITH_COUNTS:
        size = 14 if len(counts) <= 4 else 8.5
        for (row, column), count in np.ndenumerate(counts):
            axes.text(column, row, number(count), ha="center", va="center", size=size)
    axes.set(xlabel="Predicted class", ylabel="Actual class")


def roc(axes: Axes, *models: Extract) -> None:
    entries = []
    for name, scored, area, _ in _classifiers(models):
        if curve := scored.roc_curve:
            (line,) = axes.plot(curve.false_positive_rate, curve.true_positive_rate)
            entries.append((line, f"{name}: {number(area, 3)}"))
    _diagonal(axes, 0, 1)
    _unit_square(axes, "False positive rate", "True positive rate", entries)


def precision_recall(axes: Axes, *models: Extract) -> None:
    entries = []
    for name, scored, _, area in _classifiers(models):
        if (curve := scored.pr_curve) and curve.recall:
            # Average precision is the area under these steps, the first of which starts at 0.
            recall, precision = [0, *curve.recall], [curve.precision[0], *curve.precision]
            (line,) = axes.plot(recall, precision, drawstyle="steps-pre")
            entries.append((line, f"{name}: {number(area, 3)}"))
    report = models[0].report
    if report.pr_curve and (chance := report.baseline.average_precision):
        axes.axhline(chance, color=colours.MUTED, linewidth=1, linestyle="--")
    _unit_square(axes, "Recall", "Precision", entries)


def calibration(axes: Axes, *models: Extract) -> None:
    entries = [
        (axes.plot(bins.predicted, bins.observed, marker="o", markersize=4)[0], model.label)
        for model in models
        if (bins := model.report.calibration)
    ]
    _diagonal(axes, 0, 1)
    _unit_square(axes, "Predicted probability", "Share that came true", entries, len(models) > 1)


def _classifiers(
    models: Sequence[Extract],
) -> Iterator[tuple[object, Report | ClassReport, float | None, float | None]]:
    """Each line's name, curves, ROC area and average precision."""
    labels = short_names([model.label for model in models], 18) if len(models) > 1 else ["Area"]
    for model, label in zip(models, labels, strict=True):
        report = model.report
        if report.per_class:
            common = sorted(report.per_class, key=lambda entry: -entry.support)
            names = short_names([entry.label for entry in report.per_class], 18)
            for entry, name in zip(report.per_class, names, strict=True):
                if any(entry is other for other in common[: len(colours.PALETTE)]):
                    yield name, entry, entry.roc_auc, entry.average_precision
        else:
            yield label, report, report.metrics.roc_auc, report.metrics.average_precision


def _diagonal(axes: Axes, low: float, high: float) -> None:
    axes.plot([low, high], [low, high], color=colours.MUTED, linewidth=1, linestyle="--", zorder=1)


def _unit_square(
    axes: Axes, x: str, y: str, entries: Sequence[marks.Entry], named: bool = True
) -> None:
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x, ylabel=y)
    if not entries:
        marks.blank(axes, _UNDEFINED)
    elif named:
        marks.legend(axes, entries)
