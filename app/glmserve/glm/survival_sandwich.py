"""Sandwich variances of a Cox model, and tests of its proportional hazards."""

from collections.abc import Iterator

import numpy as np
from scipy import special
from scipy.sparse import csr_array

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

    def variances(self, units: Units) -> Variances:
        """A unit's leverage is its share of the term's information, and of the baseline's."""
        hazards, rows = self._hazards, np.arange(self._design.n_rows)
        weights, copies = hazards.sets.weights, 1.0 if units.copies is None else units.copies
        members = csr_array(
            (np.ones(len(rows)), (rows, rows if units.clusters is None else units.clusters))
        )
        exposure = hazards.expected * weights / (hazards.expected @ weights)
        variances, freedom = [], []
        for values in self._pulled():
            scores = np.asarray((hazards.score_residuals(values) * weights) @ members)
            own = np.square(values - (values @ exposure)[:, None]) * exposure
            leverage = (own / own.sum(axis=1, keepdims=True) + exposure) @ members
            inflation = 1 / np.maximum(copies - leverage, LEAST_KEPT)
            own = np.asarray((own if units.emphasis is None else own * units.emphasis) @ members)
            variances.append(np.vecdot(np.square(scores), inflation))
            freedom.append(np.square(own.sum(axis=1)) / np.vecdot(np.square(own), inflation))
        found = np.concatenate(freedom)
        found = np.where(found > 0.1, np.maximum(found, 1), 0)
        return Variances(np.concatenate(variances), found, found, np.zeros_like(found))

    def proportionality(self, variances: Floats) -> Floats:
        """By term: the p-value of a trend in its Schoenfeld residuals with the rank of the time.

        This is Grambsch and Therneau's test, at the `variances` that the estimates have.
        """
        hazards, line = self._hazards, self._hazards.sets.timeline
        weights = hazards.sets.weights * line.events
        by_tie = line.by_tie(hazards.sets.step_weights)
        ranks = hazards.at_own_event(line.by_step(np.cumsum(by_tie) - by_tie / 2))
        ranks -= np.average(ranks, weights=weights)
        trends = [hazards.schoenfeld_residuals(x) @ (ranks * weights) for x in self._pulled()]
        spread = np.average(np.square(ranks), weights=weights)
        return np.asarray(special.chdtrc(1, np.concatenate(trends) ** 2 / (variances * spread)))
