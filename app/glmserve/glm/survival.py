"""The passes over the rows under Cox's partial likelihood.

Risk sets couple the rows, so a pass takes all their linear predictors before it has any slope.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from glmserve import spill
from glmserve.arrays import Bools, Floats
from glmserve.glm.data import TrainingData
from glmserve.glm.design import Design
from glmserve.model.risk_sets import Hazards, RiskSets, Timeline, product

# Numbers in the arrays that are worked on together: they should stay in the cache.
_AT_ONCE = 2**15
_SUMS_AT_ONCE = 2**17
_WORK_A_ROW = 100


def shared_work(work: float, rows: int) -> float:
    """For `Threads`. In a job that spills, models take turns: each holds a few numbers a row."""
    return work if spill.is_one_block(rows) else 0


@dataclass(frozen=True)
class SurvivalData(TrainingData):
    _known: dict[bytes, RiskSets] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(np.asarray(self.y, float), self.weights)

    def risk_sets(self, segments: Bools) -> RiskSets:
        if (key := segments.tobytes()) not in self._known:
            weights = product(self.row_weights, segments.repeat(self.design.sizes))
            self._known[key] = self.timeline.risk_sets(weights)
        return self._known[key]

    @property
    def all_risk_sets(self) -> RiskSets:
        return self.risk_sets(np.ones(len(self.design.sizes), np.bool_))

    def hazards(self, base: Floats | None) -> Hazards:
        """Of one model, on all rows."""
        return self.all_risk_sets.at(self._all_etas(base)[0])

    def _all_etas(self, base: Floats | None) -> Floats:
        return spill.by_blocks(self.design.n_rows, lambda rows: self.eta(base, rows))

    def with_design(self, design: Design) -> Self:
        other = super().with_design(design)
        vars(other).update(timeline=self.timeline, _known=self._known)
        return other

    def in_single_precision(self) -> tuple[TrainingData, Floats]:
        """But for the times, which would tie."""
        rounded, sizes = super().in_single_precision()
        return self.with_design(rounded.design), sizes

    def _by_model(self, eta: Floats, shares: Floats, of: Callable[[Hazards], Floats]) -> Floats:
        """Overwrite each model's eta (models, rows) with something of its hazards."""
        step = max(1, _AT_ONCE // eta.shape[1])

        def of_some(first: int) -> None:
            each = [self.risk_sets(own) for own in shares[first : first + step] > 0]
            sets = each[0] if len(each) == 1 else RiskSets.stack(each)
            eta[first : first + step] = of(sets.at(eta[first : first + step]))

        self.threads.map(
            of_some, range(0, len(eta), step), shared_work(_WORK_A_ROW * eta.size, len(self.y))
        )
        return eta

    def slopes(self, eta: Floats, shares: Floats) -> Floats:
        slopes = self._by_model(eta[:, 0], shares, Hazards.slopes)
        # A held-out row is scored inside the risk sets, where it can't take more than all events.
        return np.minimum(slopes, self._most_slope, out=slopes)[:, None]

    @cached_property
    def _most_slope(self) -> float:
        return float(2 * self.row_weights @ self.timeline.events / self.row_weights.min())

    def row_curvature(self, eta: Floats, shares: Floats) -> dict[str, Floats]:
        """Each pair of rows pulls together, by the earlier one's factor times the later one's.

        That is exact, but for two events of one tie, which it joins a little too firmly.
        """
        sets = RiskSets.stack([self.risk_sets(own) for own in shares > 0])
        hazards, order = sets.at(eta[:, 0]), self.timeline.order
        earlier = hazards.risks * sets.while_at_risk(hazards.steps / hazards.at_risk)
        centring = np.sqrt(sets.event_share) * sets.shares
        factors = np.array([earlier * sets.shares, hazards.risks * sets.weights, centring])
        earlier, later, _ = factors = factors.take(order, axis=-1)
        diagonal = np.zeros_like(earlier)
        diagonal[:, 1:] = earlier[:, 1:] * np.cumsum(later[:, :-1], axis=1)
        diagonal[:, :-1] += later[:, :-1] * np.cumsum(earlier[:, :0:-1], axis=1)[:, ::-1]
        by_row = diagonal.take(self.timeline.places, axis=1)[:, None]
        return {"by_row": by_row, "coupling": factors.swapaxes(0, 1)}

    @cached_property
    def _null(self) -> Hazards:
        return self.hazards(None)

    @cached_property
    def _null_slopes(self) -> Floats:
        return self._null.slopes()

    def null_slope(self, rows: slice) -> Floats:
        return self._null_slopes[None, rows].copy()

    @cached_property
    def null_deviance(self) -> float:
        return float(2 * self._null.loss())

    @cached_property
    def null_information(self) -> float:
        return self._null.sets.event_share.item()

    def gradient(self, base: Floats, shares: Floats) -> tuple[Floats, Floats]:
        design, (size, work) = self.design, self._plan(base)
        eta = spill.empty((len(base), 1, design.n_rows), design.dense.dtype)

        def predict(rows: slice) -> Floats:
            eta[..., rows] = self.eta(base, rows)
            return np.zeros(0)

        def correlate(rows: slice) -> Floats:
            products = np.zeros((design.width, len(base)))
            design.add_products(np.ascontiguousarray(slopes[:, 0, rows]), rows, products)
            return products

        self._reduce(predict, size, work)
        held_out = np.zeros((len(shares), 2))
        slopes = self.weigh(self.slopes(eta, shares), shares, 0, held_out)
        return self._reduce(correlate, size, work).T.reshape(base.shape), held_out

    def hessian(self, base: Floats, shares: Floats, expected: bool = False) -> Floats:
        """The mean covariance of the base columns in the events' risk sets."""
        design = self.design

        def of_model(model: int) -> Floats:
            sets = self.risk_sets(shares[model] > 0)
            hazards = sets.at(self._all_etas(base[model])[0])
            by_row, centre = product(hazards.expected, sets.shares), np.zeros((design.width, 1))
            for rows in spill.blocks(design.n_rows):
                design.add_products(
                    sets.shares[None, rows].astype(design.dense.dtype), rows, centre
                )
            matrix: Floats = sets.event_share * centre @ centre.T
            for rows in design.blocks(design.rows_for_moments, design.all_rows):
                matrix += design.moments(rows, by_row[rows])
            total = sets.weights.sum()
            for means in self._risk_set_means(hazards):
                matrix -= means @ means.T / total
            return matrix

        work = shared_work(len(base) * design.n_rows * design.width**2, design.n_rows)
        return np.array(self.threads.map(of_model, range(len(base)), work))[:, None, None]

    def _risk_set_means(self, hazards: Hazards) -> Iterator[Floats]:
        """Blocks (width, k) whose products with themselves add up to those of the steps' means.

        A tie's means all lie between two sums, so two columns stand for them.
        """
        line, gone = self.timeline, hazards.sets.fractions
        weights = spill.each(np.divide, hazards.steps, hazards.at_risk)

        def by_tie(of_gone: Callable[[Floats], Floats]) -> Floats:
            by_step = spill.each(lambda own, part: own * of_gone(part), weights, gone)
            return spill.kept(line.by_tie(by_step))

        whole = spill.each(np.sqrt, by_tie(lambda part: np.square(1 - part)))
        both = spill.each(
            lambda own, root: own / (root + 1e-300), by_tie(lambda part: part * (1 - part)), whole
        )
        others = spill.each(
            lambda own, less: np.sqrt(np.maximum(own - np.square(less), 0)), by_tie(np.square), both
        )
        risks = spill.permuted(product(hazards.risks, hazards.sets.weights), line.order)
        size = _SUMS_AT_ONCE // self.design.width + 64
        # Sums over the rows before each of a block's places, and before the start of an open tie.
        running, open_start = np.zeros((self.design.width, 1)), np.zeros((self.design.width, 1))
        for first in range(0, line.ends[-1], size):
            rows = line.order[first : first + size]
            own = slice(first, first + len(rows))
            running = np.hstack([running[:, -1:], self._columns_in_time(own) * risks[own]])
            np.cumsum(running, axis=1, out=running)
            ties = slice(*np.searchsorted(line.ends, [first, first + len(rows)], side="right"))
            means = running[:, line.ends[ties] - first] * whole[ties]
            if line.has_ties:
                starts = line.starts[ties] - first
                outliving = np.where(starts < 0, open_start, running[:, np.maximum(starts, 0)])
                means += outliving * both[ties]
                yield (outliving * others[ties])[:, others[ties] > 0]
                if ties.stop < len(line.ends) and 0 <= line.starts[ties.stop] - first < len(rows):
                    open_start = running[:, [line.starts[ties.stop] - first]]
            yield means

    def _columns_in_time(self, places: slice) -> Floats:
        if spill.is_one_block(self.design.n_rows):
            return self.design.gathered(self.timeline.order[places])
        return self._design_in_time.dense_block(places)

    @cached_property
    def _design_in_time(self) -> Design:
        return self.design.in_order(self.timeline.order, self.timeline.places)

    def mean_deviance(self, base: Floats, segments: Bools) -> Floats:
        sets = self.risk_sets(segments)
        parts = np.array_split(base, min(len(base), 1 + len(base) * len(self.y) // _SUMS_AT_ONCE))
        deviances = (sets.at(self._all_etas(some)[:, 0]).deviance() for some in parts)
        return np.concatenate([sets.mean(by_row)[:, 0] for by_row in deviances])
