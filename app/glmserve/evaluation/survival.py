"""The report on a Cox model."""

import numpy as np
import scipy

from glmserve.arrays import Floats
from glmserve.evaluation.sample import Sample, as_counts, as_intervals, as_scores, defined
from glmserve.metrics.lift import exposure_ranks
from glmserve.metrics.survival import FEWEST_EVENTS, Concordance, kaplan_meier
from glmserve.model.risk_sets import events_of
from glmserve.schemas.report import Report, ReportSource, RiskGroup, Scores, SurvivalCurves

_GROUPS = ("low risk", "medium risk", "high risk")
_TIMES, _MOST_ROWS = 101, 5_000
_NO_INTERVAL = f"It needs {FEWEST_EVENTS} events, and some pairs of rows in each order."


def survival_scores(sample: Sample) -> Scores:
    return _scores(sample, Concordance(sample.y, sample.eta[0], sample.weights))


def survival_report(sample: Sample, baseline: Sample, source: ReportSource) -> Report:
    concordance = Concordance(sample.y, sample.eta[0], sample.weights)
    ends = concordance.interval()
    return Report(
        source=source,
        rows=len(sample.y),
        metrics=_scores(sample, concordance),
        baseline=survival_scores(baseline),
        intervals=as_intervals({"concordance": ends} if ends else {}),
        intervals_withheld={} if ends else {"concordance": _NO_INTERVAL},
        survival=_curves(sample),
    )


def actual_and_expected(sample: Sample) -> Floats:
    """(2, rows): each row's events, over as much of its time as the model knows.

    A row with an event was at risk for only a part of the hazard's step at that time. It gets the
    mean of that part, which matters where times are coarse and the steps large.
    """
    survival, times, risks = sample.predictor.survival, np.abs(sample.y), sample.response()[0]
    assert survival
    events = events_of(sample.y) & (times <= survival.last_time)
    before = survival.cumulative_hazard(np.nextafter(times, -1))
    step = (survival.cumulative_hazard(times) - before) * risks
    return np.array(
        [events, before * risks + np.where(events, 1 - 1 / scipy.special.exprel(step), step)]
    )


def _scores(sample: Sample, concordance: Concordance) -> Scores:
    deviance = float(np.average(sample.deviance(), weights=sample.weights))
    return as_scores({"concordance": concordance.value, "deviance": deviance})


def _curves(sample: Sample) -> SurvivalCurves:
    survival, risks = sample.predictor.survival, np.minimum(sample.response()[0], 1e100)
    assert survival
    weights = np.ones(len(risks)) if sample.weights is None else sample.weights
    times = np.linspace(0, survival.last_time, _TIMES)
    hazards, groups = survival.cumulative_hazard(times), []
    thirds = (len(_GROUPS) * exposure_ranks(risks, weights)).astype(int).clip(max=len(_GROUPS) - 1)
    for third in np.unique(thirds).tolist():
        rows = np.flatnonzero(thirds == third)
        some = rows[np.argsort(risks[rows])][:: len(rows) // _MOST_ROWS + 1]
        predicted = np.average(np.exp(-np.outer(risks[some], hazards)), 0, weights[some])
        observed = kaplan_meier(sample.y[rows], weights[rows], times)
        groups.append(
            RiskGroup(
                label=_GROUPS[third] if len(rows) < len(risks) else "all rows",
                rows=len(rows),
                events=as_counts(np.array([weights[rows] @ events_of(sample.y[rows])]))[0],
                observed=list(map(defined, observed)),
                predicted=predicted.tolist(),
            )
        )
    return SurvivalCurves(times=times.tolist(), groups=groups)
