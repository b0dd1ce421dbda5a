"""Sandwich variances of a Cox model, and tests of its proportional hazards."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy

from glmserve.arrays import Floats
from glmserve.glm.sandwich import LEAST_KEPT, Units, Variances
from glmserve.glm.survival import SurvivalData

_VALUES_AT_ONCE = 2**19


class SurvivalSandwich:
    """As `Sandwich`, with Lin and Wei's score residuals."""

    def __init__(self, data: SurvivalData, base: Floats, root: Floats, terms: Floats) -> None:
        self._design, self._hazards = data.design, data.hazards(base)
        self._pulls = terms.T @ root[:, 0]

    def _pulled(self) -> Iterator[Floats]:
        """For a few terms at a time: the feature along which each one's error is the score."""
        step = max(1, _VALUES_AT_ONCE // self._design.n_rows)
        for first in range(0, len(self._pulls), step):
            yield self._design.times(self._pulls[first : first + step], self._design.all_rows)

    def _members(self, units: Units) -> "scipy.sparse.csr_array":
        rows = np.arange(self._design.n_rows)
        return scipy.sparse.csr_array(
            (np.ones(len(rows)), (rows, rows if units.clusters is None else units.clusters))
        )

    def _information(self, values: Floats) -> tuple[Floats, Floats]:
        """By row: its share of each term's information, and of the baseline's."""
        exposure = self._hazards.expected * self._hazards.sets.weights
        exposure /= exposure.sum()
        own = np.square(values - (values @ exposure)[:, None]) * exposure
        return own / own.sum(axis=1, keepdims=True), exposure

    def variances(self, units: Units) -> Variances:
        """A unit's leverage is its share of the term's information, and of the baseline's."""
        hazards, members = self._hazards, self._members(units)
        weights, copies = hazards.sets.weights, 1.0 if units.copies is None else units.copies
        variances, freedom = [], []
        for values in self._pulled():
            scores = np.asarray((hazards.score_residuals(values) * weights) @ members)
            own, exposure = self._information(values)
            inflation = 1 / np.maximum(copies - (own + exposure) @ members, LEAST_KEPT)
            own = np.asarray((own if units.emphasis is None else own * units.emphasis) @ members)
            variances.append(np.vecdot(np.square(scores), inflation))
            freedom.append(np.square(own.sum(axis=1)) / np.vecdot(np.square(own), inflation))
        found = np.concatenate(freedom)
        found = np.where(found > 0.1, np.maximum(found, 1), 0)
        return Variances(np.concatenate(variances), found, found, np.zeros_like(found))

    @cached_property
    def _ranks(self) -> Floats:
        """By step: the centred rank of its time among the events."""
        line, weights = self._hazards.sets.timeline, self._hazards.sets.step_weights
        by_tie = line.by_tie(weights)
        ranks = line.by_step(np.cumsum(by_tie) - by_tie / 2)
        return np.asarray(ranks - np.average(ranks, weights=weights))

    def proportionality(self, variances: Floats) -> Floats:
        """By term: the p-value of a trend in its Schoenfeld residuals with the rank of the time.

        This is Grambsch and Therneau's test, at the model's own `variances` of the estimates.
        """
        hazards = self._hazards
        ranks = hazards.at_own_event(self._ranks) * hazards.sets.weights
        trends = [hazards.schoenfeld_residuals(x) @ ranks for x in self._pulled()]
        spread = np.average(np.square(self._ranks), weights=hazards.sets.step_weights)
        return np.asarray(
            scipy.special.chdtrc(1, np.concatenate(trends) ** 2 / (variances * spread))
        )

    def robust_proportionality(self, units: Units, freedom: Floats) -> Floats:
        """The same trend, with a sandwich variance of its own. That of the estimate is no guide:
        what a group's rows share can cancel in the one, and not in the other."""
        hazards, members, found = self._hazards, self._members(units), []
        copies = 1.0 if units.copies is None else units.copies
        for values in self._pulled():
            # Centred by the information, the trend is uncorrelated with the estimate.
            spreads = hazards.means(np.square(values)) - np.square(hazards.means(values))
            spreads = np.maximum(spreads, 0) * hazards.sets.step_weights
            ranks = self._ranks - (spreads @ self._ranks / spreads.sum(axis=1))[:, None]
            scores = (hazards.score_residuals(values, ranks) * hazards.sets.weights) @ members
            trends, shares = scores.sum(axis=1), self._information(values)[0] @ members
            left = np.square(scores - shares * trends[:, None])
            found.append(trends / np.sqrt((left / np.maximum(copies - shares, LEAST_KEPT)).sum(1)))
        return np.asarray(2 * scipy.special.stdtr(freedom, -np.abs(np.concatenate(found))))
