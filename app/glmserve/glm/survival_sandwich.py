"""Sandwich variances of a Cox model, and tests of its proportional hazards."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
import scipy

from glmserve import spill
from glmserve.arrays import Floats
from glmserve.glm.sandwich import LEAST_KEPT, Units, Variances
from glmserve.glm.survival import SurvivalData
from glmserve.model.risk_sets import product

_VALUES_AT_ONCE = 2**19


def _by_unit(by_row: Floats, units: Units) -> Floats:
    if units.clusters is None:
        return by_row
    count = int(units.clusters.max()) + 1
    return spill.kept(np.array([spill.counts(units.clusters, count, own) for own in by_row]))


def _copies(units: Units, count: int) -> Floats:
    return np.broadcast_to(1.0, count) if units.copies is None else units.copies


def _inflated_squares(values: Floats, leverage: Floats, units: Units) -> Floats:
    """By term: the sum over the units, each allowing for how much of itself it has fitted."""
    copies = _copies(units, count := values.shape[1])

    def of_block(at: slice) -> Floats:
        kept = np.maximum(copies[at] - leverage[:, at], LEAST_KEPT)
        return np.asarray((np.square(values[:, at]) / kept).sum(axis=1))

    return spill.summed(count, of_block)


class SurvivalSandwich:
    """As `Sandwich`, with Lin and Wei's score residuals."""

    def __init__(self, data: SurvivalData, base: Floats, root: Floats, terms: Floats) -> None:
        self._design, self._hazards = data.design, data.hazards(base)
        self._pulls = terms.T @ root[:, 0]

    def _pulled(self) -> Iterator[Floats]:
        """For a few terms at a time: the feature along which each one's error is the score."""
        step = max(1, _VALUES_AT_ONCE // self._design.n_rows)
        for first in range(0, len(self._pulls), step):
            pulls = self._pulls[first : first + step]
            yield spill.by_blocks(self._design.n_rows, partial(self._design.times, pulls))

    def _information(self, values: Floats) -> tuple[Floats, Floats]:
        """By row: its share of each term's information, and of the baseline's."""
        exposure = product(self._hazards.expected, self._hazards.sets.weights)
        exposure /= exposure.sum()
        means = (values @ exposure)[:, None]
        own = spill.each(lambda x, share: np.square(x - means) * share, values, exposure)
        own /= own.sum(axis=1, keepdims=True)
        return own, exposure

    def variances(self, units: Units) -> Variances:
        """A unit's leverage is its share of the term's information, and of the baseline's."""
        hazards, variances, freedom = self._hazards, [], []
        for values in self._pulled():
            scores = _by_unit(product(hazards.score_residuals(values), hazards.sets.weights), units)
            own, exposure = self._information(values)
            leverage = _by_unit(spill.each(np.add, own, exposure), units)
            own = _by_unit(own if units.emphasis is None else product(own, units.emphasis), units)
            variances.append(_inflated_squares(scores, leverage, units))
            freedom.append(np.square(own.sum(axis=1)) / _inflated_squares(own, leverage, units))
        found = np.concatenate(freedom)
        found = np.where(found > 0.1, np.maximum(found, 1), 0)
        return Variances(np.concatenate(variances), found, found, np.zeros_like(found))

    @cached_property
    def _ranks(self) -> Floats:
        """By step: the centred rank of its time among the events."""
        line, weights = self._hazards.sets.timeline, self._hazards.sets.step_weights
        by_tie = line.by_tie(weights)
        ranks = line.by_step(np.cumsum(by_tie) - by_tie / 2)
        ranks -= ranks @ weights / weights.sum()
        return spill.kept(ranks)

    def proportionality(self, variances: Floats) -> Floats:
        """By term: the p-value of a trend in its Schoenfeld residuals with the rank of the time.

        This is Grambsch and Therneau's test, at the model's own `variances` of the estimates.
        """
        hazards = self._hazards
        ranks = product(hazards.at_own_event(self._ranks), hazards.sets.weights)
        trends = [hazards.schoenfeld_residuals(x) @ ranks for x in self._pulled()]
        weights = hazards.sets.step_weights
        spread = product(self._ranks, self._ranks) @ weights / weights.sum()
        return np.asarray(
            scipy.special.chdtrc(1, np.concatenate(trends) ** 2 / (variances * spread))
        )

    def robust_proportionality(self, units: Units, freedom: Floats) -> Floats:
        """The same trend, with a sandwich variance of its own. That of the estimate is no guide:
        what a group's rows share can cancel in the one, and not in the other."""
        found = [self._trend_scores(values, units) for values in self._pulled()]
        return np.asarray(2 * scipy.special.stdtr(freedom, -np.abs(np.concatenate(found))))

    def _trend_scores(self, values: Floats, units: Units) -> Floats:
        hazards, sets = self._hazards, self._hazards.sets
        # Centred by the information, the trend is uncorrelated with the estimate.
        spreads = spill.each(
            lambda squares, means, weights: np.maximum(squares - np.square(means), 0) * weights,
            *(hazards.means(product(values, values)), hazards.means(values), sets.step_weights),
        )
        centres = (spreads @ self._ranks / spreads.sum(axis=1))[:, None]
        ranks = spill.each(lambda own: own - centres, self._ranks)
        scores = _by_unit(product(hazards.score_residuals(values, ranks), sets.weights), units)
        trends, shares = scores.sum(axis=1), _by_unit(self._information(values)[0], units)
        left = spill.each(lambda own, share: own - share * trends[:, None], scores, shares)
        return np.asarray(trends / np.sqrt(_inflated_squares(left, shares, units)))
