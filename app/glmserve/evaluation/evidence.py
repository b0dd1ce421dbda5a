"""A report, with what it takes to count it again or to score other rows like it."""

import numpy as np

from glmserve.arrays import Floats
from glmserve.evaluation.classification import Classified
from glmserve.evaluation.regression import regression_report, regression_scores
from glmserve.evaluation.sample import Sample
from glmserve.evaluation.survival import survival_report, survival_scores
from glmserve.evaluation.threshold import tally
from glmserve.json_types import Notice
from glmserve.metrics.bootstrap import effective_rows
from glmserve.schemas.report import Evidence, ReportSource, Scores


def scores_of(sample: Sample, baseline: Sample) -> Scores:
    if sample.predictor.classes is not None:
        return Classified(sample).scores()
    return (
        survival_scores(sample)
        if sample.predictor.survival
        else regression_scores(sample, baseline)
    )


def gather_evidence(
    sample: Sample,
    offset: Floats | None,
    source: ReportSource,
    baseline: list[float],
    class_weights: list[float] | None,
) -> Evidence:
    plain = sample.with_baseline(baseline, offset)
    size = effective_rows(sample.copies, len(sample.y))
    if sample.predictor.classes is None:
        report_of = survival_report if sample.predictor.survival else regression_report
        report = report_of(sample, plain, source)
        return Evidence(report=report, baseline_intercepts=baseline, effective_rows=size)
    model, guess = Classified(sample), Classified(plain)
    report = model.report(guess, source, size)
    if class_weights is not None:
        report.class_weighted = model.class_weighted_scores(class_weights)
    supports = model.counts.sum(axis=1)
    if absent := [repr(model.labels[position]) for position in np.flatnonzero(supports == 0)]:
        detail = (
            f"None of the {len(sample.y):,} scored rows has the class {' or '.join(absent[:10])}, "
            "so the figures say nothing of how well it is found."
        )
        column = sample.predictor.target
        report.warnings.append(Notice(code="class_not_tested", detail=detail, column=column))
    two_classes = model.positive is not None
    return Evidence(
        report=report,
        baseline_intercepts=baseline,
        class_weights=class_weights,
        effective_rows=size,
        tally=tally(model.ranking) if two_classes else None,
        baseline_tally=tally(guess.ranking) if two_classes else None,
    )
