"""Cox's partial likelihood, with Efron's handling of ties.

Each event is compared with its *risk set*, the rows whose time is no earlier. Tied events take one
*step* each, and at each step a growing fraction of every tied row has left. With the rows in
descending time, every sum over a risk set is a running sum.

Arrays by row are (..., rows), in the caller's order.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from glmserve.arrays import Bools, Floats, Ints

# The cube of such a risk is still a number.
_LARGEST_LOG_RISK = 150.0
# Copies of a row take a step each, up to this many for the row or for all. Beyond, they share.
_STEPS_A_ROW, _STEPS_IN_ALL = 32, 30_000
_TINY = 1e-300


def follow_up(times: Floats, events: Bools) -> Floats:
    """One number for both: the time, negative if it was censored. That holds for 0 too."""
    return np.asarray(np.copysign(times, events - 0.5))


def events_of(y: Floats) -> Bools:
    return ~np.signbit(y)


@dataclass(frozen=True)
class Timeline:
    """What doesn't depend on the weights. A *tie* is the one or more events of one time."""

    order: Ints
    """By descending time. At one time, the censored rows come first."""
    places: Ints
    """Each row's place in that order."""
    events: Bools
    times: Floats
    starts: Ints
    ends: Ints
    """By tie: its events are order[start:end], and its risk set is order[:end]."""
    step_rows: Ints
    step_ties: Ints
    first_steps: Ints
    """By tie."""
    step_parts: Floats
    """By step: the part of its row that it stands for."""
    has_copies: bool

    @classmethod
    def of(cls, y: Floats, weights: Floats | None) -> Self:
        """Whole weights are copies, which tie with each other."""
        events, times = events_of(y), np.abs(y)
        order = np.argsort(events, kind="stable")
        order = order[np.argsort(-times[order], kind="stable")]
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        ended = np.flatnonzero(events[order])
        rows = order[ended]
        is_first = np.diff(times[rows], prepend=np.inf) != 0
        ties, steps = np.cumsum(is_first) - 1, np.ones(len(rows), np.intp)
        if has_copies := weights is not None and bool((weights == np.rint(weights)).all()):
            assert weights is not None
            most = max(_STEPS_A_ROW, _STEPS_IN_ALL // max(len(rows), 1))
            steps = weights[rows].clip(1, most).astype(np.intp)
        starts = ended[is_first]
        return cls(
            order, places, events, times[order[starts]], starts, starts + np.bincount(ties),
            rows.repeat(steps), ties.repeat(steps), (np.cumsum(steps) - steps)[is_first],
            (1 / steps).repeat(steps), has_copies,
        )  # fmt: skip

    @property
    def has_ties(self) -> bool:
        return len(self.step_rows) > len(self.times)

    def by_tie(self, by_step: Floats) -> Floats:
        return np.add.reduceat(by_step, self.first_steps, axis=-1) if self.has_ties else by_step

    def by_step(self, by_tie: Floats) -> Floats:
        return by_tie.take(self.step_ties, axis=-1) if self.has_ties else by_tie

    def risk_sets(self, weights: Floats) -> "RiskSets":
        """A row of weight 0 takes no part."""
        step_weights = weights.take(self.step_rows) * self.step_parts
        if not self.has_ties:
            return RiskSets(self, weights, step_weights, np.zeros(len(step_weights)))
        copies = step_weights if self.has_copies else 1.0 * (step_weights > 0)
        tied = np.maximum(self.by_step(self.by_tie(copies)), 1)
        earlier = np.cumsum(copies) - copies
        earlier -= self.by_step(earlier[self.first_steps])
        fractions = (earlier + (copies - 1) / 2) / tied * (copies > 0)
        shared = copies / tied * self.by_step(self.by_tie(step_weights))
        return RiskSets(self, weights, shared, fractions)


@dataclass(frozen=True)
class RiskSets:
    """Under one set of weights, or a stack of them."""

    timeline: Timeline
    weights: Floats
    step_weights: Floats
    fractions: Floats
    """By step: how much of each tied row has left."""

    @classmethod
    def of(cls, y: Floats, weights: Floats | None) -> "RiskSets":
        return Timeline.of(y, weights).risk_sets(np.ones(len(y)) if weights is None else weights)

    @classmethod
    def stack(cls, each: list[Self]) -> Self:
        arrays = zip(*((one.weights, one.step_weights, one.fractions) for one in each), strict=True)
        return cls(each[0].timeline, *map(np.array, arrays))

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.weights / self.weights.sum(axis=-1, keepdims=True))

    @cached_property
    def event_share(self) -> Floats:
        """(..., 1)"""
        return np.asarray(np.vecdot(self.shares, self.timeline.events)[..., None])

    def sums(self, by_row: Floats) -> Floats:
        """By step: the weighted sum over the rows at risk."""
        line = self.timeline
        running = (by_row * self.weights).take(line.order, axis=-1)
        np.cumsum(running, axis=-1, out=running)
        whole = line.by_step(running.take(line.ends - 1, axis=-1))
        if not line.has_ties:
            return whole
        others = running.take(line.starts - 1, axis=-1) * (line.starts > 0)
        return whole + self.fractions * (line.by_step(others) - whole)

    def while_at_risk(self, by_step: Floats) -> Floats:
        """By row: the sum over the steps at which it is at risk. The transpose of `sums`."""
        line = self.timeline
        # From the earliest time on, with one place more for the tie that nobody outlives.
        running = np.zeros((*by_step.shape[:-1], len(line.order) + 1))
        running[..., line.ends] = line.by_tie(by_step)
        if line.has_ties:
            missed = line.by_tie(by_step * self.fractions)
            running[..., line.ends] -= missed
            running[..., line.starts] += missed
        np.cumsum(running[..., ::-1], axis=-1, out=running[..., ::-1])
        return running.take(line.places + 1, axis=-1)

    def mean(self, by_row: Floats) -> Floats:
        return np.asarray(np.vecdot(self.shares, by_row)[..., None])

    def at(self, eta: Floats) -> "Hazards":
        # The middle one of a few rows: unlike the mean or the largest, no outlier moves it.
        few = np.sort(eta[..., :: eta.shape[-1] // 5 + 1], axis=-1)
        shift = few[..., few.shape[-1] // 2, None]
        logs = np.subtract(eta, shift, dtype=float)
        risks = np.exp(logs.clip(-_LARGEST_LOG_RISK, _LARGEST_LOG_RISK, out=logs), out=logs)
        at_risk = self.sums(risks) + _TINY
        return Hazards(self, eta, shift, risks, at_risk, self.step_weights / at_risk)

    def excess_deviance(self, eta: Floats) -> Floats:
        """Each row's deviance, less that under equal hazards. Most of its noise goes with that."""
        return self.at(eta).deviance() - self.null_deviance

    @cached_property
    def null_deviance(self) -> Floats:
        return self.at(np.zeros(self.weights.shape)).deviance()


@dataclass(frozen=True)
class Hazards:
    """Risk sets under some linear predictors.

    The partial likelihood has no intercept. So the `loss` adds a term that is 0 when the mean
    linear predictor is, and an intercept then only centres it.
    """

    sets: RiskSets
    eta: Floats
    shift: Floats
    risks: Floats
    """By row: exp(eta − shift)."""
    at_risk: Floats
    steps: Floats
    """By step: the risk set's total, and the hazard of a risk of 1."""

    @cached_property
    def expected(self) -> Floats:
        """By row: its events over its own time."""
        return self.risks * self.sets.while_at_risk(self.steps)

    def baseline(self) -> Floats:
        """By tie, from the earliest: the cumulative hazard where eta is 0."""
        return np.cumsum(self.sets.timeline.by_tie(self.steps)[::-1]) * np.exp(-self.shift)

    def means(self, by_row: Floats) -> Floats:
        """By step: over the rows at risk, by their risks."""
        return self.sets.sums(by_row * self.risks) / self.at_risk

    def at_own_event(self, by_step: Floats) -> Floats:
        """By row: the mean over the steps of its event's tie, or 0 if it was censored."""
        line, weights = self.sets.timeline, self.sets.step_weights
        by_row = np.zeros((*by_step.shape[:-1], len(line.order)))
        by_tie = line.by_tie(by_step * weights) / (line.by_tie(weights) + _TINY)
        by_row[..., line.step_rows] = line.by_step(by_tie)
        return by_row

    def deviance(self) -> Floats:
        """By row. Its martingale residual adds nothing to the total, but is its part in the other
        rows' terms."""
        sets, line = self.sets, self.sets.timeline
        least = line.by_step(line.by_tie(sets.step_weights)) * (1 - sets.fractions)
        surprise = self.at_own_event(np.log(self.at_risk) - np.log(least + _TINY))
        return np.asarray(2 * (surprise - line.events * (np.log(self.risks) + 1) + self.expected))

    def loss(self) -> Floats:
        """Half the weighted mean deviance, and the term that centres eta."""
        sets = self.sets
        centring = sets.event_share * np.square(sets.mean(self.eta))
        return np.asarray((sets.mean(self.deviance()) + centring)[..., 0] / 2)

    def slopes(self) -> Floats:
        """Of the loss, over each row's share of the weights."""
        sets = self.sets
        return self.expected - sets.timeline.events + sets.event_share * sets.mean(self.eta)

    def bent(self, change: Floats) -> Floats:
        """How the `slopes` change along a change of eta."""
        sets = self.sets
        shared = self.risks * sets.while_at_risk(self.steps * self.means(change))
        return self.expected * change - shared + sets.event_share * sets.mean(change)

    def schoenfeld_residuals(self, values: Floats) -> Floats:
        """By row: how far its value lay from its risk set's, at its event."""
        return values * self.sets.timeline.events - self.at_own_event(self.means(values))

    def score_residuals(self, values: Floats, factors: Floats | None = None) -> Floats:
        """By row: its part in the gradient of the log likelihood, along a feature's values.

        With `factors`, by step, the feature changes with time: it is the values times those.
        """
        own, steps = self.schoenfeld_residuals(values), self.steps
        if factors is not None:
            own, steps = own * self.at_own_event(factors), steps * factors
        total = self.sets.while_at_risk
        return own + self.risks * (total(steps * self.means(values)) - values * total(steps))
