"""The report on a regression model."""

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.evaluation.sample import Sample, as_counts, as_intervals, as_scores, defined
from glmserve.metrics.regression import Errors, ShareErrors
from glmserve.model.families import family_of
from glmserve.prediction.intervals import Intervals
from glmserve.schemas.report import (
    Coverage,
    PredictedVsActual,
    Report,
    ReportSource,
    Residuals,
    Scores,
)

MAX_POINTS = 2000
LARGEST_ERRORS = 20
MAX_BINS = 40
COVERAGE_LEVEL = 0.9
# A wild row can overflow a log link. Its figures become null, but its point must stay a number.
_FAR = 1e140
_LONG_TAIL = (
    "The target or its errors have a long tail, and too few rows were scored to show its end."
)


def regression_scores(sample: Sample, baseline: Sample | None = None) -> Scores:
    return _completed(_errors(sample, sample.response()[0]).scores(), sample, baseline)


def _completed(scores: dict[str, float], sample: Sample, baseline: Sample | None) -> Scores:
    if baseline and _saves_deviance(sample):
        null = np.average(baseline.deviance(), weights=baseline.weights)
        scores = scores | {"pseudo_r2": 1 - scores["deviance"] / float(null) if null else np.nan}
    return as_scores(scores | sample.own_scores())


def _saves_deviance(sample: Sample) -> bool:
    """Whether its pseudo R² is against the baseline. A quantile model has its own."""
    family = family_of(sample.predictor.family, sample.predictor)
    return {"pseudo_r2", "deviance"} <= set(family.headline_metrics)


def regression_report(sample: Sample, baseline: Sample, source: ReportSource) -> Report:
    predicted = sample.response()[0]
    errors = _errors(sample, predicted)
    scores, (ends, withheld) = errors.scores(), errors.intervals()
    if _saves_deviance(sample):
        if "deviance" in withheld:
            withheld.append("pseudo_r2")
        else:
            ends |= errors.saved_interval(baseline.deviance())
    predicted = np.fmax(np.fmin(predicted, _FAR), -_FAR)
    residuals = np.clip(sample.y - predicted, -_FAR, _FAR)
    shown = _shown_rows(residuals)
    return Report(
        source=source,
        rows=len(sample.y),
        metrics=_completed(scores, sample, baseline),
        baseline=regression_scores(baseline, baseline),
        intervals=as_intervals(ends),
        intervals_withheld=dict.fromkeys(withheld, _LONG_TAIL),
        predicted_vs_actual=PredictedVsActual(
            actual=sample.y[shown].tolist(), predicted=predicted[shown].tolist()
        ),
        residuals=_summary(residuals, shown, sample.copies),
        interval_coverage=_coverage(sample),
    )


def _errors(sample: Sample, predicted: Floats) -> Errors:
    kind = ShareErrors if sample.predictor.total_column else Errors
    return kind(sample.y, predicted, sample.deviance(), sample.weights)


def _shown_rows(residuals: Floats) -> Ints:
    rows = len(residuals)
    if rows <= MAX_POINTS:
        return np.arange(rows)
    largest = np.argpartition(np.abs(residuals), -LARGEST_ERRORS)[-LARGEST_ERRORS:]
    drawn = np.random.default_rng(0).choice(rows, MAX_POINTS - LARGEST_ERRORS, replace=False)
    return np.union1d(largest, drawn)


def _summary(residuals: Floats, shown: Ints, weights: Floats | None) -> Residuals:
    mean = float(np.average(residuals, weights=weights))
    low, high = float(residuals.min()), float(residuals.max())
    bins = int(np.clip(np.sqrt(len(residuals)), 5, MAX_BINS))
    # Residuals that are all but equal still need bins of some width.
    margin = 0.0 if high - low > 1e-9 * abs(high) + 1e-300 else abs(high) / 2 + 0.5
    counts, edges = np.histogram(residuals, bins, (low - margin, high + margin), weights=weights)
    return Residuals(
        values=residuals[shown].tolist(),
        mean=mean,
        standard_deviation=float(np.sqrt(np.average((residuals - mean) ** 2, weights=weights))),
        median_size=float(
            np.quantile(np.abs(residuals), 0.5, weights=weights, method="inverted_cdf")
        ),
        minimum=low,
        maximum=high,
        edges=edges.tolist(),
        counts=as_counts(counts),
    )


def _coverage(sample: Sample) -> Coverage | None:
    if sample.noise is None:
        return None
    lower, upper = Intervals(sample.predictor, COVERAGE_LEVEL).around(sample.eta, sample.noise)
    inside = (lower <= sample.y) & (sample.y <= upper)
    return Coverage(
        level=COVERAGE_LEVEL,
        coverage=float(np.average(inside, weights=sample.copies)),
        mean_width=defined(np.average(upper - lower, weights=sample.copies)),
    )
