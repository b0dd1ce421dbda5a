"""A report on more rows than memory holds. What adds up is exact, and the rest is of a sample."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from glmserve import sampling
from glmserve.arrays import Floats, Ints
from glmserve.evaluation.classification import Classified, decision_intervals, decision_scores
from glmserve.evaluation.fingerprint import PlaceCheck
from glmserve.evaluation.other_rows import (
    Findings,
    at_threshold,
    evaluate,
    offsets_of,
    scored_rows,
    weight_column_of,
)
from glmserve.evaluation.sample import Sample, as_counts, defined
from glmserve.json_types import Notice
from glmserve.metrics.classification import class_figures
from glmserve.model.families import family_of
from glmserve.model.predictor import Predictor
from glmserve.schemas.fingerprint import Fingerprint
from glmserve.schemas.report import Band, Evidence, Interval, Report, Scores
from glmserve.table import Table

_MOST_OUTPUTS = 4_000_000
_FEWEST_ROWS = 10_000
# The sample's own, which those of all the rows replace.
_ROW_WARNINGS = {"weights_absent", "unseen_level", "out_of_range", "missing_value"}


def rows_at_once(predictor: Predictor) -> int:
    return min(sampling.SAMPLE_ROWS, max(_MOST_OUTPUTS // len(predictor.outputs), _FEWEST_ROWS))


@np.errstate(all="ignore")
def evaluate_blocks(
    predictor: Predictor,
    evidence: Evidence | None,
    blocks: Iterable[Table],
    table_of: Callable[[Ints], Table],
    threshold: float | None,
    fingerprint: Fingerprint | None = None,
) -> Report:
    """As `evaluate`. Both `blocks` and `table_of` some rows give conformed tables."""
    predictor, weight_column = (
        at_threshold(predictor, threshold),
        weight_column_of(predictor, evidence),
    )
    findings, drawn = Findings(predictor), sampling.Reservoir(rows_at_once(predictor))
    model, plain = _Sums(), _Sums()
    check = PlaceCheck(fingerprint) if fingerprint else None
    for block in blocks:
        if check:
            check.add(block)
        rows, sample = scored_rows(predictor, block, weight_column, findings)
        drawn.add(block[predictor.target].first_row + rows)
        if len(rows) and not predictor.survival:
            model.add(sample, block, rows)
            if evidence:
                offset = offsets_of(predictor, block, rows)
                plain.add(sample.with_baseline(evidence.baseline_intercepts, offset), block, rows)
    warnings, scored = findings.warnings(), findings.scored
    some = table_of(rows := drawn.items())
    fingerprint = check.for_sample(some, rows) if check else None
    report = evaluate(predictor, evidence, some, None, fingerprint)
    warnings += [one for one in report.warnings if one.code not in _ROW_WARNINGS]
    if report.rows < scored:
        exact = "The scores that add up by row, the confusion matrix and the total are of all."
        detail = f"Curves, ranks, bands and other counts are of a random {report.rows:,} of the"
        if predictor.survival:
            detail, exact = f"The report is of a random {report.rows:,} of the", ""
        else:
            _make_exact(report, model, plain if evidence else None, evidence, scored)
        detail = f"{detail} {scored:,} rows. {exact}".strip()
        warnings.append(Notice(code="scored_on_sample", detail=detail))
        if model.counts is not None and model.counts.sum(axis=1).all():
            warnings = [one for one in warnings if one.code != "class_not_tested"]
    report.warnings = warnings
    return report


class _Sums:
    def __init__(self) -> None:
        self._sums: defaultdict[str, Any] = defaultdict(float)
        self._means: set[str] = set()
        self._centre: float | None = None
        self.counts: Floats | None = None
        self.positive: int | None = None

    def add(self, sample: Sample, table: Table, rows: Ints) -> None:
        predictor, y, sums = sample.predictor, sample.y, self._sums
        weights = np.ones(len(y)) if sample.weights is None else sample.weights
        name, predicted = predictor.exposure_column, sample.response()[0]
        exposure = table[name].read(rows) if name else np.ones(len(y))
        if self._centre is None:
            self._centre = float(y[0])  # So that the variance loses no digits.
        amounts = {"exposure": exposure, "actual": y, "predicted": predicted}
        amounts |= {"centred": y - self._centre, "squares": (y - self._centre) ** 2}
        if predictor.classes is None:
            losses = {"mse": (y - predicted) ** 2, "mae": np.abs(y - predicted)}
        else:
            classified, losses = Classified(sample), {"log_loss": sample.deviance() / 2}
            self.positive = classified.positive
            self.counts = classified.counts + (0 if self.counts is None else self.counts)
            sums["class_losses"] += np.bincount(
                classified.actual, weights * losses["log_loss"], len(self.counts)
            )
        for key, values in (amounts | losses).items():
            sums[key] += values @ weights
        own = {key: mean for key, mean in sample.own_scores().items() if key != "pseudo_r2"}
        for key, mean in own.items():
            sums[key] += mean * weights.sum()
        self._means |= {*losses, *own}
        sums["weight"] += weights.sum()
        sums["squared_weight"] += weights @ weights
        if predictor.classes is None:
            # Within a block, the exposures' weights are scaled to average 1.
            power = family_of(predictor.family, predictor).variance_power - 1
            share = weights @ exposure ** (0 if sample.exposure_weights is None else power)
            sums["deviance"] += np.average(sample.deviance(), weights=weights) * share
            sums["deviance_weight"] += share

    def effective_rows(self) -> float:
        return float(self._sums["weight"] ** 2 / self._sums["squared_weight"])

    def scores(self) -> dict[str, float]:
        sums, weight = self._sums, self._sums["weight"]
        found = {key: float(sums[key] / weight) for key in self._means}
        if self.counts is not None:
            return found | decision_scores(self.counts, self.positive)
        variance = sums["squares"] / weight - (sums["centred"] / weight) ** 2
        return found | {
            "rmse": math.sqrt(found["mse"]),
            "r2": float(1 - found["mse"] / variance) if variance else math.nan,
            "deviance": float(sums["deviance"] / sums["deviance_weight"]),
        }

    def class_weighted(self, class_weights: list[float]) -> dict[str, float]:
        assert self.counts is not None
        counts = self.counts * np.array(class_weights)[:, None]
        loss = float(self._sums["class_losses"] @ class_weights / counts.sum())
        return {"log_loss": loss} | decision_scores(counts, self.positive)

    def total(self, rows: int) -> Band:
        exposure, actual, predicted = (
            self._sums[key] for key in ("exposure", "actual", "predicted")
        )
        return Band(
            label="all",
            rows=rows,
            exposure=defined(exposure),
            actual=defined(actual),
            predicted=defined(predicted),
            ratio=defined(actual / predicted) if predicted > 0 else None,
        )


def _make_exact(
    report: Report, model: _Sums, plain: _Sums | None, evidence: Evidence | None, rows: int
) -> None:
    scores, sampled, narrowing = model.scores(), report.metrics, math.sqrt(report.rows / rows)
    if plain:
        report.baseline = _updated(report.baseline, null := plain.scores())
        if sampled.pseudo_r2 is not None and sampled.pinball is None and null["deviance"]:
            scores["pseudo_r2"] = 1 - scores["deviance"] / null["deviance"]
    if report.training_rows:
        report.training_rows = round(report.training_rows * rows / report.rows)
    report.rows, report.metrics = rows, _updated(sampled, scores)
    for name in scores.keys() & report.intervals.keys():
        ends, centre, exact = report.intervals.pop(name), getattr(sampled, name), scores[name]
        if centre is not None and math.isfinite(exact):
            lower, upper = (exact + (end - centre) * narrowing for end in (ends.lower, ends.upper))
            report.intervals[name] = Interval(lower=lower, upper=upper)
    if report.balance:
        report.balance.total = model.total(rows)
    if (counts := model.counts) is None:
        return
    assert report.confusion_matrix
    report.confusion_matrix.counts = [as_counts(row) for row in counts]
    report.intervals |= decision_intervals(counts, model.positive, model.effective_rows())
    if report.class_weighted and evidence and evidence.class_weights:
        weighted = model.class_weighted(evidence.class_weights)
        report.class_weighted = _updated(report.class_weighted, weighted)
    figures, supports = class_figures(counts), as_counts(counts.sum(axis=1))
    for position, own in enumerate(report.per_class or ()):
        own.support = supports[position]
        for name, values in figures.items():
            setattr(own, name, defined(values[position]))


def _updated(scores: Scores, figures: dict[str, float]) -> Scores:
    return scores.model_copy(update={name: defined(value) for name, value in figures.items()})
