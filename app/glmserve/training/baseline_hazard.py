"""A Cox model's baseline hazard, from its training rows."""

import numpy as np

from glmserve import spill
from glmserve.arrays import Ints
from glmserve.evaluation.sample import Sample
from glmserve.json_types import ValueFormat
from glmserve.model.labels import distinct_labels
from glmserve.model.risk_sets import RiskSets
from glmserve.model.survival import MAX_TIMES, Survival
from glmserve.training.plan import Plan


def survival_of(plan: Plan, train: Sample) -> Survival:
    name, value = plan.spec.event_column, plan.spec.event_value
    assert name is not None and value is not None
    sets, column = RiskSets.of(train.y, train.weights), plan.table[name]
    times, hazards = sets.timeline.times[::-1], sets.at(train.eta[0]).baseline()
    kept: Ints | slice = slice(None)
    if len(times) > MAX_TIMES:
        # Even steps in the count of times, and in the hazard, which leaps where many events tie.
        by_count = np.linspace(0, len(times) - 1, MAX_TIMES // 2).astype(np.intp)
        levels = np.linspace(0, np.log1p(hazards[-1]), MAX_TIMES // 2, endpoint=False)
        kept = np.union1d(by_count, np.searchsorted(np.log1p(hazards), levels))
    hazards = hazards[kept]
    labels = distinct_labels(column, spill.kept(np.concatenate([plan.train, plan.test])))[0]
    return Survival(
        event_column=name,
        event_format=column.format or ValueFormat(),
        event_value=value,
        censored_values=[label for label in labels if label != value],
        times=times[kept].tolist(),
        cumulative_hazards=np.minimum(hazards, 1e300).tolist(),
        last_time=float(np.abs(train.y).max()),
    )
