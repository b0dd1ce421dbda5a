"""The last step of training: threshold, prediction intervals, metrics and the stored report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.evaluation.balance import balance_of
from glmserve.evaluation.classification import Classified
from glmserve.evaluation.evidence import gather_evidence, scores_of
from glmserve.evaluation.grouped import allow_for_groups
from glmserve.evaluation.sample import Sample
from glmserve.evaluation.threshold import best_threshold
from glmserve.json_types import Notice
from glmserve.model.predictor import Predictor
from glmserve.prediction.scorer import Scorer
from glmserve.schemas.report import Evidence, Metrics, ReportSource, Scores
from glmserve.training.baseline_hazard import survival_of
from glmserve.training.class_priors import prior_shifts, shifted
from glmserve.training.fit import Fit
from glmserve.training.noise.residuals import learn_by_total, learn_residuals
from glmserve.training.plan import Plan

_BYTES_A_ROW, _BYTES_AN_OUTPUT = 210, 50
_WITHOUT_TEST_ROWS = {
    "out_of_fold": "the training rows, each predicted by the fold that left it out. Lambda was "
    "chosen on the same folds, so the figures can be a little optimistic",
    "train": "the rows that the model was trained on, so the figures are optimistic",
}


@dataclass(frozen=True)
class Assessment:
    predictor: Predictor
    """With its threshold, residual quantiles or baseline hazard."""
    metrics: Metrics
    evidence: Evidence
    warnings: list[Notice]


@np.errstate(over="ignore", invalid="ignore")
def assess(
    plan: Plan,
    predictor: Predictor,
    train_eta: Floats,
    out_of_fold_eta: Floats | None,
    ranked: Sequence[str] = (),
) -> Assessment:
    """Both etas are (outputs, training rows), with offsets. NaN marks a row no fold validated.

    `ranked` are the columns from the strongest down.
    """
    train, unseen_rows, unseen = _samples(plan, predictor, train_eta, out_of_fold_eta)
    predictor, warnings = _finished(plan, train, unseen_rows, unseen)
    train = replace(train, predictor=predictor)
    baseline = train.baseline_intercepts(_at(plan.offset, plan.train))
    trained = _training_scores(plan, train, baseline)
    source: ReportSource
    if len(plan.test):
        source, rows = "test", plan.test[_scored(plan, len(plan.test))]
        # A wild test row may spoil the figures, but must not cost the model.
        eta = np.nan_to_num(Scorer(predictor).linear(plan.table, rows), copy=False)
        sample = _sample(plan, predictor, rows, eta).with_noise(plan.table, rows)
    elif unseen is not None:
        source, rows, sample = "out_of_fold", unseen_rows, replace(unseen, predictor=predictor)
    else:
        some = _scored(plan, len(plan.train))
        source, rows, sample = "train", plan.train[some], train.on_rows(some)
    del unseen_rows, unseen  # The report is the job's peak of memory.
    class_weights = _class_weights(plan, train)
    evidence = gather_evidence(sample, _at(plan.offset, rows), source, baseline, class_weights)
    evidence.weight_column = plan.spec.weight_column
    if name := plan.spec.split.group_column:
        plain = sample.with_baseline(baseline, _at(plan.offset, rows))
        allow_for_groups(evidence, sample, plain, plan.table[name].gather(rows))
    report = evidence.report
    report.balance = balance_of(sample, plan.table, rows, ranked)
    if source == "test" and len(rows) < len(plan.test):
        detail = (
            f"The report is on a random {len(rows):,} of the {len(plan.test):,} test rows, as more "
            "don't fit the job's memory."
        )
        report.warnings.append(Notice(code="scored_on_sample", detail=detail))
    if source != "test":
        detail = f"The model has no test rows. This report is on {_WITHOUT_TEST_ROWS[source]}."
        report.warnings.append(Notice(code="no_test_rows", detail=detail))
        metrics = Metrics(train=trained, test=None, baseline=None)
        return Assessment(predictor, metrics, evidence, warnings)
    metrics = Metrics(
        train=trained,
        test=report.metrics,
        baseline=report.baseline,
        intervals=report.intervals,
        intervals_withheld=report.intervals_withheld,
        class_weighted=report.class_weighted,
    )
    return Assessment(predictor, metrics, evidence, warnings + report.warnings)


def assess_refit(scored: Assessment, plan: Plan, fit: Fit) -> Assessment:
    """The split's scores and threshold, for a model of all rows with intervals of its own."""
    samples = _samples(plan, fit.predictor, fit.train_eta, fit.out_of_fold_eta)
    train, predictor = samples[0], _finished(plan, *samples)[0]
    if plan.spec.threshold.rule != "fixed":
        predictor = predictor.model_copy(update={"threshold": scored.predictor.threshold})
    evidence = scored.evidence.model_copy()
    evidence.baseline_intercepts = train.baseline_intercepts(_at(plan.offset, plan.train))
    if predictor.classes != scored.predictor.classes:
        evidence.class_weights = _class_weights(plan, train)
    return replace(scored, predictor=predictor, evidence=evidence)


def _at(values: Floats | None, rows: Ints) -> Floats | None:
    return None if values is None else spill.take(values, rows)


def _scored(plan: Plan, count: int) -> Ints | slice:
    """Scores rank their rows, and so hold them all at once."""
    return spill.sample(count, _BYTES_A_ROW + _BYTES_AN_OUTPUT * plan.outputs)


def _training_scores(plan: Plan, train: Sample, baseline: list[float]) -> Scores:
    shown = train.on_rows(some := _scored(plan, len(plan.train)))
    return scores_of(shown, shown.with_baseline(baseline, _at(plan.offset, plan.train[some])))


def _sample(plan: Plan, predictor: Predictor, rows: Ints, eta: Floats) -> Sample:
    column = plan.spec.weight_column
    weights = None if column is None else plan.table[column].gather(rows)
    return Sample(
        predictor, spill.take(plan.y, rows), eta, weights, _at(plan.exposure_weights, rows)
    )


def _samples(
    plan: Plan, predictor: Predictor, train_eta: Floats, out_of_fold_eta: Floats | None
) -> tuple[Sample, Ints, Sample | None]:
    """The training rows; and those that a fold left out, by their places and as it saw them."""
    predictor = predictor.model_copy(update={"threshold": plan.spec.threshold.value})
    train = _sample(plan, predictor, plan.train, train_eta)
    if plan.spec.class_weight:
        shifts = prior_shifts(train)[:, None]
        moved = partial(spill.each, lambda eta: eta + shifts)
        train = replace(train, predictor=shifted(predictor, shifts[:, 0]), eta=moved(train_eta))
        out_of_fold_eta = None if out_of_fold_eta is None else moved(out_of_fold_eta)
    return train, *_out_of_fold(plan, train, out_of_fold_eta)


def _out_of_fold(plan: Plan, train: Sample, eta: Floats | None) -> tuple[Ints, Sample | None]:
    if eta is None or (skipped := np.asarray(np.isnan(eta).any(axis=0))).all():
        return plan.train[:0], None
    some = _scored(plan, len(skipped) - int(np.count_nonzero(skipped)))
    if skipped.any():
        some = spill.places(~skipped)[some]
    return plan.train[some], replace(train, eta=eta).on_rows(some)


def _finished(
    plan: Plan, train: Sample, unseen_rows: Ints, unseen: Sample | None
) -> tuple[Predictor, list[Notice]]:
    predictor, rule = train.predictor, plan.spec.threshold
    if plan.family.has_risk_sets:
        return predictor.model_copy(update={"survival": survival_of(plan, train)}), []
    if plan.classes is None and unseen is not None:
        residuals = learn_residuals(plan, unseen_rows, unseen)
        by_total = learn_by_total(plan, unseen_rows, unseen)
        return predictor.model_copy(update={"residuals": residuals, "by_total": by_total}), []
    if plan.positive_class is None or rule.rule == "fixed":
        return predictor, []
    warnings = []
    if unseen is None or unseen.y.min() == unseen.y.max():
        unseen = train.on_rows(_scored(plan, len(train.y)))
        detail = (
            "There are no out-of-fold predictions of both classes, so the threshold was chosen on "
            "the rows that the model was trained on. Train on more rows for a reliable one."
        )
        warnings.append(Notice(code="threshold_from_training_rows", detail=detail))
    threshold = best_threshold(Classified(unseen).ranking, rule)
    return predictor.model_copy(update={"threshold": threshold}), warnings


def _class_weights(plan: Plan, train: Sample) -> list[float] | None:
    """What the plan multiplied each class's row weights by; 1 for a class it never saw."""
    if plan.spec.class_weight is None or plan.weights is None or plan.classes is None:
        return None
    factors = np.ones(len(plan.classes))
    row_weights = 1.0 if train.weights is None else train.weights
    factors[train.y.astype(np.intp)] = plan.weights[plan.train] / row_weights
    flipped = plan.positive_class == plan.classes[0]
    return [float(factor) for factor in (factors[::-1] if flipped else factors)]
