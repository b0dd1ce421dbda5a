"""The report on a classifier, and the same report at another threshold."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.evaluation.sample import Sample, as_counts, as_intervals, as_scores, defined
from glmserve.evaluation.threshold import DECIMALS, confusion_at
from glmserve.json_types import Label, Notice
from glmserve.metrics.bootstrap import percentile_intervals, resampled_confusion
from glmserve.metrics.classification import (
    FEWEST_OF_A_CLASS,
    ProbabilityFigures,
    class_figures,
    confusion,
    decision_figures,
)
from glmserve.metrics.curves import Ranking, calibration, rank, thin
from glmserve.schemas.report import (
    Calibration,
    ClassReport,
    ConfusionMatrix,
    Evidence,
    Interval,
    PrCurve,
    Report,
    ReportSource,
    RocCurve,
    Scores,
)

CURVE_POINTS = 1000
FEWEST_CURVE_POINTS = 50
MAX_BINS = 10
ROWS_A_BIN = 10
_TOO_FEW = f"An interval needs at least {FEWEST_OF_A_CLASS} scored rows of each of two classes."


class Classified:
    """A classifier's answers on a sample. Classes are positions in the predictor's list."""

    def __init__(self, sample: Sample) -> None:
        predictor = sample.predictor
        self.sample = sample
        self.labels = predictor.classes or []
        self.probabilities = sample.response()
        self.positive: int | None = None
        if predictor.positive_class is None:
            self.actual: Ints = sample.y.astype(np.intp)
            self.predicted: Ints = predictor.chosen_class(self.probabilities)
        else:
            self.positive = self.labels.index(predictor.positive_class)
            called = self.probabilities[0] >= predictor.threshold
            self.actual = (sample.y == self.positive).astype(np.intp)
            self.predicted = (called == self.positive).astype(np.intp)
        self.counts = confusion(self.actual, self.predicted, len(self.labels), sample.weights)

    @cached_property
    def ranking(self) -> Ranking:
        """By the probability of the positive class, or else by that of the predicted one."""
        if self.positive is None:
            right = self.actual == self.predicted
            own = self.probabilities[self.predicted, np.arange(len(right))]
            return rank(right, own, self.sample.weights)
        return rank(self.actual == self.positive, self.probabilities[0], self.sample.weights)

    def scores(self) -> Scores:
        figures = self._figures(resample=False)
        for position, ranking in self._rankings():
            figures.add_class(position, ranking)
        return as_scores(figures.scores() | decision_scores(self.counts, self.positive))

    def report(self, baseline: "Classified", source: ReportSource, effective_rows: float) -> Report:
        figures, per_class = self._figures(resample=True), []
        for position, ranking in self._rankings():
            figures.add_class(position, ranking)
            if self.positive is None:
                per_class.append(self._class_report(position, ranking))
        scores, predictor = figures.scores(), self.sample.predictor
        ends, withheld = figures.intervals()
        report = Report(
            source=source,
            rows=len(self.actual),
            metrics=as_scores(scores | decision_scores(self.counts, self.positive)),
            baseline=baseline.scores(),
            intervals=decision_intervals(self.counts, self.positive, effective_rows)
            | as_intervals(ends),
            intervals_withheld=dict.fromkeys(withheld, _TOO_FEW),
            confusion_matrix=_matrix(self.labels, self.counts),
            calibration=_calibration_curve(self.ranking),
            per_class=per_class or None,
        )
        if self.positive is not None:
            report.positive_class, report.threshold = predictor.positive_class, predictor.threshold
            report.roc_curve = _roc_curve(self.ranking, CURVE_POINTS)
            report.pr_curve = _pr_curve(self.ranking, CURVE_POINTS)
        return report

    def class_weighted_scores(self, class_weights: list[float]) -> Scores:
        sample, weights = self.sample, np.array(class_weights)[self.actual]
        if sample.weights is not None:
            weights *= sample.weights
        return Classified(Sample(sample.predictor, sample.y, sample.eta, weights)).scores()

    def _figures(self, *, resample: bool) -> ProbabilityFigures:
        losses = self.sample.deviance() / 2
        return ProbabilityFigures(self.actual, losses, self.sample.weights, resample=resample)

    def _rankings(self) -> Iterator[tuple[int, Ranking]]:
        if self.positive is not None:
            yield self.positive, self.ranking
            return
        for position, probability in enumerate(self.probabilities):
            yield position, rank(self.actual == position, probability, self.sample.weights)

    def _class_report(self, position: int, ranking: Ranking) -> ClassReport:
        points = max(CURVE_POINTS // len(self.labels), FEWEST_CURVE_POINTS)
        figures = class_figures(self.counts)
        return ClassReport(
            label=self.labels[position],
            support=as_counts(self.counts.sum(axis=1))[position],
            precision=defined(figures["precision"][position]),
            recall=defined(figures["recall"][position]),
            f1=defined(figures["f1"][position]),
            roc_auc=defined(ranking.roc_auc()),
            average_precision=defined(ranking.average_precision()),
            roc_curve=_roc_curve(ranking, points),
            pr_curve=_pr_curve(ranking, points),
        )


def check_threshold(threshold: float, positive_class: Label | None) -> None:
    if positive_class is None:
        detail = "`threshold` is for a model of two classes. Leave it out for this one."
        raise InvalidInput("option_has_no_effect", detail)
    if not 0 <= threshold <= 1:
        raise InvalidInput("invalid_threshold", f"`threshold` is {threshold}; use 0 to 1.")


def report_at(evidence: Evidence, threshold: float | None) -> Report:
    """The stored report, with every figure that depends on the threshold counted again."""
    report, tally, baseline_tally = evidence.report, evidence.tally, evidence.baseline_tally
    if threshold is None or threshold == report.threshold:
        return report
    check_threshold(threshold, report.positive_class)
    assert tally and baseline_tally and report.confusion_matrix
    labels = report.confusion_matrix.labels
    positive = int(labels[1] == report.positive_class)
    report = report.model_copy()
    if not (tally.complete and baseline_tally.complete) and threshold != round(threshold, DECIMALS):
        threshold = round(threshold, DECIMALS)
        detail = (
            f"The report is for the threshold {threshold:g}: for this many rows, counts are kept "
            f"to {DECIMALS} decimals. Evaluate the model on a dataset to use a finer one."
        )
        report.warnings = [*report.warnings, Notice(code="threshold_rounded", detail=detail)]

    def recounted(scores: Scores, counts: Floats) -> Scores:
        figures = decision_scores(counts, positive)
        return scores.model_copy(update={name: defined(v) for name, v in figures.items()})

    counts = confusion_at(tally, threshold, positive)
    report.threshold = threshold
    report.confusion_matrix = _matrix(labels, counts)
    report.metrics = recounted(report.metrics, counts)
    report.baseline = recounted(report.baseline, confusion_at(baseline_tally, threshold, positive))
    moved = decision_scores(counts, positive)
    found = decision_intervals(counts, positive, evidence.effective_rows)
    found = {name: ends for name, ends in found.items() if name not in report.intervals_withheld}
    report.intervals = found | {
        name: interval for name, interval in report.intervals.items() if name not in moved
    }
    if report.class_weighted and evidence.class_weights:
        weighted = counts * np.array(evidence.class_weights)[:, None]
        report.class_weighted = recounted(report.class_weighted, weighted)
    return report


def decision_scores(counts: Floats, positive: int | None) -> dict[str, float]:
    return {name: float(value) for name, value in decision_figures(counts, positive).items()}


def decision_intervals(counts: Floats, positive: int | None, rows: float) -> dict[str, Interval]:
    replicates = decision_figures(resampled_confusion(counts, rows), positive)
    return as_intervals(percentile_intervals(decision_scores(counts, positive), replicates))


def _matrix(labels: list[Label], counts: Floats) -> ConfusionMatrix:
    return ConfusionMatrix(labels=labels, counts=[as_counts(row) for row in counts])


def _roc_curve(ranking: Ranking, points: int) -> RocCurve | None:
    if not (ranking.positives and ranking.negatives):
        return None
    x, y = ranking.false_positives / ranking.negatives, ranking.true_positives / ranking.positives
    kept = thin(x, y, points - 1)
    return RocCurve(
        false_positive_rate=[0.0, *x[kept].tolist()],
        true_positive_rate=[0.0, *y[kept].tolist()],
        thresholds=[None, *ranking.thresholds[kept].tolist()],
    )


def _pr_curve(ranking: Ranking, points: int) -> PrCurve | None:
    if not ranking.positives:
        return None
    recall, precision = ranking.true_positives / ranking.positives, ranking.precision()
    kept = thin(recall, precision, points)
    return PrCurve(
        recall=recall[kept].tolist(),
        precision=precision[kept].tolist(),
        thresholds=ranking.thresholds[kept].tolist(),
    )


def _calibration_curve(ranking: Ranking) -> Calibration:
    bins = int(np.clip(len(ranking.order) // ROWS_A_BIN, 2, MAX_BINS))
    predicted, observed, weights = calibration(ranking, bins)
    return Calibration(
        predicted=predicted.tolist(), observed=observed.tolist(), counts=as_counts(weights)
    )
