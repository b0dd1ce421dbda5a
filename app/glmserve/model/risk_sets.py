"""Cox's partial likelihood, with Efron's handling of ties.

Each event is compared with its *risk set*, the rows whose time is no earlier. Tied events take one
*step* each, and at each step a growing fraction of every tied row has left. With the rows in
descending time, every sum over a risk set is a running sum.

Arrays by row are (..., rows), in the caller's order. In a job that spills they are files, and at
most three are in memory at once: to go between that order and the order of time.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from glmserve import spill
from glmserve.arrays import Bools, Floats, Ints

# The cube of such a risk is still a number.
_LARGEST_LOG_RISK = 150.0
# Copies of a row take a step each, up to this many for the row or for all. Beyond, they share.
_STEPS_A_ROW, _STEPS_IN_ALL = 32, 30_000
_TINY = 1e-300


def follow_up(times: Floats, events: Bools) -> Floats:
    """One number for both: the time, negative if it was censored. That holds for 0 too."""
    return spill.each(lambda own, ended: np.copysign(own, ended - 0.5), times, events)


def events_of(y: Floats) -> Bools:
    return ~np.signbit(y)


def product(first: Floats, second: Floats | Bools) -> Floats:
    """Of two arrays by row, by step or by tie."""
    return spill.each(np.multiply, first, second)


def _descending(y: Floats) -> Ints:
    """A time's bits sort as it does. The sign becomes the last of them, and so breaks ties."""
    bits = np.ascontiguousarray(y, float).view(np.uint64)
    keys = bits << np.uint64(1)
    keys |= np.signbit(y)
    return np.argsort(np.invert(keys, out=keys), kind="stable")


def _steps_of(copies: Floats) -> tuple[Ints, Ints, Floats]:
    """For events with whole weights: each one's first step, and each step's event and part."""
    most = max(_STEPS_A_ROW, _STEPS_IN_ALL // max(len(copies), 1))
    steps = spill.each(lambda own: own.clip(1, most).astype(np.intp), copies)
    firsts = spill.kept(np.cumsum(steps) - steps)
    owners = spill.by_blocks(
        int(steps.sum()), lambda at: firsts.searchsorted(np.arange(at.start, at.stop), "right") - 1
    )
    return firsts, owners, spill.each(lambda own: 1 / steps[own], owners)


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
        order = spill.kept(_descending(y))
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        places = spill.kept(places)
        ended = spill.kept(np.flatnonzero(events_of(y)[order]))
        rows = spill.take(order, ended)
        times = spill.permuted(y, rows)
        is_first = np.diff(times, prepend=np.inf) != 0
        ties, firsts = spill.kept(np.cumsum(is_first) - 1), spill.kept(np.flatnonzero(is_first))
        starts, times = spill.take(ended, firsts), spill.take(times, firsts)
        ends = spill.kept(starts + np.diff(firsts, append=len(rows)))
        parts = np.broadcast_to(1.0, len(rows))
        has_copies = weights is not None and bool((weights == np.rint(weights)).all())
        if has_copies and weights is not None and weights.max(initial=0) > 1:
            first_steps, owners, parts = _steps_of(spill.permuted(weights, rows))
            rows, ties = spill.take(rows, owners), spill.take(ties, owners)
            firsts = spill.take(first_steps, firsts)
        events = spill.kept(events_of(y))
        return cls(
            order, places, events, times, starts, ends, rows, ties, firsts, parts, has_copies
        )

    @property
    def has_ties(self) -> bool:
        return len(self.step_rows) > len(self.times)

    def by_tie(self, by_step: Floats) -> Floats:
        return np.add.reduceat(by_step, self.first_steps, axis=-1) if self.has_ties else by_step

    def by_step(self, by_tie: NDArray[Any]) -> NDArray[Any]:
        if not self.has_ties:
            return by_tie
        return spill.by_blocks(
            len(self.step_ties), lambda at: by_tie.take(self.step_ties[at], axis=-1)
        )

    @cached_property
    def last_places(self) -> tuple[Ints, Ints]:
        """By step: that of its risk set, and that of the rows which outlive its tie, or -1."""
        whole, others = (spill.each(lambda own: own - 1, one) for one in (self.ends, self.starts))
        return self.by_step(whole), self.by_step(others)

    def risk_sets(self, weights: Floats) -> "RiskSets":
        """A row of weight 0 takes no part."""
        step_weights = product(spill.permuted(weights, self.step_rows), self.step_parts)
        if not self.has_ties:
            return RiskSets(self, weights, step_weights, np.broadcast_to(0.0, len(step_weights)))
        copies = step_weights if self.has_copies else spill.each(np.sign, step_weights)
        tied = self.by_step(np.maximum(self.by_tie(copies), 1))
        earlier = np.cumsum(copies, out=spill.empty(len(copies)))
        earlier -= copies
        earlier -= self.by_step(earlier[self.first_steps])
        fractions = spill.each(
            lambda before, own, total: (before + (own - 1) / 2) / total * (own > 0),
            *(earlier, copies, tied),
        )
        shared = spill.each(
            lambda own, total, weight: own / total * weight,
            *(copies, tied, self.by_step(self.by_tie(step_weights))),
        )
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
        line = Timeline.of(y, weights)
        return line.risk_sets(spill.full(len(y), 1) if weights is None else weights)

    @classmethod
    def stack(cls, each: list[Self]) -> Self:
        arrays = zip(*((one.weights, one.step_weights, one.fractions) for one in each), strict=True)
        return cls(each[0].timeline, *map(np.array, arrays))

    @cached_property
    def shares(self) -> Floats:
        total = self.weights.sum(axis=-1, keepdims=True)
        return spill.each(lambda own: own / total, self.weights)

    @cached_property
    def event_share(self) -> Floats:
        """(..., 1)"""
        return np.asarray(np.vecdot(self.shares, self.timeline.events)[..., None])

    def sums(self, by_row: Floats) -> Floats:
        """By step: the weighted sum over the rows at risk."""
        line = self.timeline
        running = (by_row * self.weights).take(line.order, axis=-1)
        np.cumsum(running, axis=-1, out=running)

        def of_steps(at: slice) -> Floats:
            whole: Floats = running.take(line.last_places[0][at], axis=-1)
            if line.has_ties:
                last = line.last_places[1][at]
                others = running.take(last, axis=-1)
                others[..., : last.searchsorted(0)] = 0
                others -= whole
                others *= self.fractions[..., at]
                whole += others
            return whole

        return spill.by_blocks(len(line.step_rows), of_steps)

    def while_at_risk(self, by_step: Floats) -> Floats:
        """By row: the sum over the steps at which it is at risk. The transpose of `sums`."""
        line = self.timeline
        # From the earliest time on, with one place more for the tie that nobody outlives.
        running = np.zeros((*by_step.shape[:-1], len(line.order) + 1))
        running[..., line.ends] = line.by_tie(by_step)
        if line.has_ties:
            missed = line.by_tie(product(by_step, self.fractions))
            running[..., line.ends] -= missed
            running[..., line.starts] += missed
            del missed
        np.cumsum(running[..., ::-1], axis=-1, out=running[..., ::-1])
        return running.take(line.places + 1, axis=-1)

    def mean(self, by_row: Floats) -> Floats:
        return np.asarray(np.vecdot(self.shares, by_row)[..., None])

    def at(self, eta: Floats) -> "Hazards":
        # The middle one of a few rows: unlike the mean or the largest, no outlier moves it.
        few = np.sort(eta[..., :: eta.shape[-1] // 5 + 1], axis=-1)
        shift = few[..., few.shape[-1] // 2, None]

        def risks_of(own: Floats) -> Floats:
            logs: Floats = np.subtract(own, shift, dtype=float)
            return np.exp(logs.clip(-_LARGEST_LOG_RISK, _LARGEST_LOG_RISK, out=logs), out=logs)

        at_risk = self.sums(risks := spill.each(risks_of, eta))
        at_risk += _TINY
        steps = spill.each(np.divide, self.step_weights, at_risk)
        return Hazards(self, eta, shift, risks, at_risk, steps)

    def excess_deviance(self, eta: Floats) -> Floats:
        """Each row's deviance, less that under equal hazards. Most of its noise goes with that."""
        return spill.each(np.subtract, self.at(eta).deviance(), self.null_deviance)

    @cached_property
    def null_deviance(self) -> Floats:
        return self.at(np.broadcast_to(0.0, self.weights.shape)).deviance()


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
        return product(self.risks, self.sets.while_at_risk(self.steps))

    def baseline(self) -> Floats:
        """By tie, from the earliest: the cumulative hazard where eta is 0."""
        return np.cumsum(self.sets.timeline.by_tie(self.steps)[::-1]) * np.exp(-self.shift)

    def means(self, by_row: Floats) -> Floats:
        """By step: over the rows at risk, by their risks."""
        sums = self.sets.sums(by_row * self.risks)
        return np.divide(sums, self.at_risk, out=sums)

    def at_own_event(self, by_step: Floats) -> Floats:
        """By row: the mean over the steps of its event's tie, or 0 if it was censored."""
        line, weights = self.sets.timeline, self.sets.step_weights
        by_tie = spill.each(
            lambda total, weight: total / (weight + _TINY),
            *(line.by_tie(product(by_step, weights)), line.by_tie(weights)),
        )
        by_row = np.zeros((*by_step.shape[:-1], len(line.order)))
        by_row[..., line.step_rows] = line.by_step(by_tie)
        return spill.kept(by_row)

    def deviance(self) -> Floats:
        """By row. Its martingale residual adds nothing to the total, but is its part in the other
        rows' terms."""
        sets, line = self.sets, self.sets.timeline
        logs = spill.each(
            lambda at_risk, tied, gone: np.log(at_risk) - np.log(tied * (1 - gone) + _TINY),
            *(self.at_risk, line.by_step(line.by_tie(sets.step_weights)), sets.fractions),
        )
        return spill.each(
            lambda surprise, ended, risks, own: 2 * (surprise - ended * (np.log(risks) + 1) + own),
            *(self.at_own_event(logs), line.events, self.risks, self.expected),
        )

    def loss(self) -> Floats:
        """Half the weighted mean deviance, and the term that centres eta."""
        sets = self.sets
        centring = sets.event_share * np.square(sets.mean(self.eta))
        return np.asarray((sets.mean(self.deviance()) + centring)[..., 0] / 2)

    def slopes(self) -> Floats:
        """Of the loss, over each row's share of the weights."""
        sets = self.sets
        centring = sets.event_share * sets.mean(self.eta)
        return spill.each(
            lambda expected, ended: expected - ended + centring, self.expected, sets.timeline.events
        )

    def bent(self, change: Floats) -> Floats:
        """How the `slopes` change along a change of eta."""
        sets = self.sets
        centring = sets.event_share * sets.mean(change)
        return spill.each(
            lambda expected, own, risks, shared: expected * own - risks * shared + centring,
            *(self.expected, change, self.risks),
            sets.while_at_risk(product(self.steps, self.means(change))),
        )

    def schoenfeld_residuals(self, values: Floats) -> Floats:
        """By row: how far its value lay from its risk set's, at its event."""
        return spill.each(
            lambda own, ended, usual: own * ended - usual,
            *(values, self.sets.timeline.events, self.at_own_event(self.means(values))),
        )

    def score_residuals(self, values: Floats, factors: Floats | None = None) -> Floats:
        """By row: its part in the gradient of the log likelihood, along a feature's values.

        With `factors`, by step, the feature changes with time: it is the values times those.
        """
        own, steps = self.schoenfeld_residuals(values), self.steps
        if factors is not None:
            own, steps = product(own, self.at_own_event(factors)), product(steps, factors)
        total = self.sets.while_at_risk
        usual = spill.kept(total(product(steps, self.means(values))))
        return spill.each(
            lambda own, risks, usual, values, hazard: own + risks * (usual - values * hazard),
            *(own, self.risks, usual, values, total(steps)),
        )
