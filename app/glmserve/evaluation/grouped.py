"""Intervals of scores on rows that come in groups, and are alike within one."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy

from glmserve.arrays import Floats, Ints
from glmserve.evaluation.evidence import scores_of
from glmserve.evaluation.sample import Sample
from glmserve.metrics.paired import jackknife_ends, jackknife_parts
from glmserve.schemas.report import Evidence, Interval

FEWEST_GROUPS = 5
_PARTS = 25
_TOO_FEW = f"The scored rows are in fewer than {FEWEST_GROUPS} groups."
_ONE_DECIDES = "The figure rests on a single group."

_Scale: TypeAlias = tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]
_LOSS: _Scale = np.log, np.exp
_SHARE_SAVED: _Scale = (lambda share: -np.log1p(-share)), (lambda free: -np.expm1(-free))
_SHARE: _Scale = (
    (lambda share: scipy.special.logit(share.clip(1e-3, 1 - 1e-3))),
    scipy.special.expit,
)
_SCALES = dict.fromkeys(("mse", "rmse", "mae", "deviance", "log_loss", "pinball"), _LOSS)
_SCALES |= dict.fromkeys(("r2", "pseudo_r2"), _SHARE_SAVED)


@np.errstate(all="ignore")
def allow_for_groups(evidence: Evidence, sample: Sample, baseline: Sample, values: Floats) -> None:
    """Widen each interval to the jackknife's over the groups, which `values` name."""
    report, groups = evidence.report, np.unique(values, return_inverse=True)[1]
    if groups.max() + 1 == len(groups):
        return
    if groups.max() + 1 < FEWEST_GROUPS:
        report.intervals_withheld |= dict.fromkeys(report.intervals, _TOO_FEW)
        report.intervals = {}
        return
    parts = jackknife_parts(groups, _PARTS)
    others: list[Ints] = [np.flatnonzero(parts != part) for part in range(parts.max() + 1)]
    scores = [scores_of(sample.on_rows(rows), baseline.on_rows(rows)) for rows in others]
    for name, own in list(report.intervals.items()):
        steady, back = _SCALES.get(name, _SHARE)
        found = steady(np.array([getattr(one, name) for one in (report.metrics, *scores)], float))
        if not np.isfinite(found).all():
            report.intervals_withheld[name] = _ONE_DECIDES
            del report.intervals[name]
            continue
        lower, upper = back(np.array(jackknife_ends(float(found[0]), found[1:], parts))).tolist()
        lower, upper = np.clip([min(lower, own.lower), max(upper, own.upper)], -1e300, 1e300)
        wide = Interval(lower=lower, upper=upper)
        report.intervals[name] = wide
        if name == "accuracy":
            # Other thresholds' intervals are worked out from this size.
            evidence.effective_rows *= ((own.upper - own.lower) / (wide.upper - wide.lower)) ** 2
