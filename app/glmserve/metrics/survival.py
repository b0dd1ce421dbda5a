"""Scores of predicted risks against censored times. `y` is a `follow_up`."""

import numpy as np
import scipy

from glmserve.arrays import Floats, Ints
from glmserve.metrics.bootstrap import TAIL, are_copies
from glmserve.model.risk_sets import events_of

FEWEST_EVENTS = 8


def _lower_before(ranks: Ints, weights: Floats) -> Floats:
    """For each entry, the weight of the earlier ones with a lower rank. One pass a bit."""
    places, found = np.arange(len(ranks)), np.zeros(len(ranks))
    for bit in reversed(range(int(ranks.max()).bit_length())):
        # Entries that agree on the higher bits are side by side, in their first order.
        is_high, is_first = (ranks >> bit & 1) == 1, np.diff(ranks >> bit + 1, prepend=-1) != 0
        low = weights * ~is_high
        before = np.cumsum(low) - low
        found += is_high * (before - np.maximum.accumulate(before * is_first))
        order = np.argsort(is_high, kind="stable")
        ranks, weights, places, found = ranks[order], weights[order], places[order], found[order]
    in_order = np.empty_like(found)
    in_order[places] = found
    return in_order


def _pairs(stages: Ints, ranks: Ints, weights: Floats) -> Floats:
    """(2, rows): of the rows at a lower stage, the weight with a lower rank less that with a
    higher one, and the weight of all."""
    net = np.zeros(len(ranks))
    for sign, own in ((1, ranks), (-1, ranks.max() - ranks)):
        # By falling rank, no row counts another of its own stage.
        order = np.argsort(stages * len(own) - own)
        net[order] += sign * _lower_before(own[order], weights[order])
    by_stage = np.bincount(stages, weights)
    return np.array([net, (np.cumsum(by_stage) - by_stage)[stages]])


class Concordance:
    """Harrell's C: of the pairs whose order in time is known, the share that the risks get right.

    Equal risks count half. Two events at one time are no pair.
    """

    def __init__(self, y: Floats, risks: Floats, weights: Floats | None) -> None:
        self._events = events_of(y)
        self._weights = np.ones(len(y)) if weights is None else weights
        self._stages = 2 * np.unique(-np.abs(y), return_inverse=True)[1] + self._events
        self._ranks = np.unique(risks, return_inverse=True)[1]
        self._as_first = _pairs(self._stages, self._ranks, self._weights) * self._events
        net, self._total = (self._as_first @ self._weights).tolist()
        self.value = min(max((1 + net / self._total) / 2, 0), 1) if self._total else np.nan

    def interval(self) -> tuple[float, float] | None:
        """At 95%, by the infinitesimal jackknife, on the scale of log odds."""
        stages, ranks, weights, value = self._stages, self._ranks, self._weights, self.value
        copies = weights if are_copies(weights) else np.ones(len(weights))
        if (events := copies @ self._events) < FEWEST_EVENTS or not 0 < value < 1:
            return None
        as_second = _pairs(stages.max() - stages, ranks.max() - ranks, weights * self._events)
        net, total = self._as_first + as_second
        influence = weights * (net - (2 * value - 1) * total) / (2 * self._total)
        error = np.sqrt(np.sum(np.square(influence) / copies)) / (value * (1 - value))
        reach = scipy.special.stdtrit(events - 1, 1 - TAIL) * error
        lower, upper = scipy.special.expit(scipy.special.logit(value) + np.array([-reach, reach]))
        return (float(lower), float(upper)) if error > 1e-9 else None


def kaplan_meier(y: Floats, weights: Floats, times: Floats) -> Floats:
    """The share with no event up to each time. NaN after the last row, unless none is left."""
    seen, place = np.unique(np.abs(y), return_inverse=True)
    at_risk = np.cumsum(np.bincount(place, weights)[::-1])[::-1]
    left = np.cumprod(1 - np.bincount(place, weights * events_of(y)) / at_risk)
    shares = np.append(1, left)[np.searchsorted(seen, times, side="right")]
    return np.where((times <= seen[-1]) | (shares == 0), shares, np.nan)
