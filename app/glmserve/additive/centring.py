"""Move what a pair adds on average into terms of its single columns."""

import numpy as np

from glmserve import spill
from glmserve.additive.basis import NO_MARGIN, Basis
from glmserve.arrays import Floats


class Centring:
    """The same sum, with each pair averaging 0 over either of its margins.

    Functions are centred from the start. A margin whose slots are its features is not, so its
    pairs hold some of their other column's own effect.
    """

    def __init__(self, basis: Basis, row_shares: Floats) -> None:
        self._given, self._moves = basis, list[tuple[int, int, Floats]]()
        others = []
        for term, pair in enumerate(basis.terms.tolist()):
            for side in (0, 1) if NO_MARGIN not in pair else ():
                if (margin := basis.margins[pair[side]]).functions is None:
                    slots = spill.each(
                        lambda own: own.astype(np.int32), basis.positions_on(pair[side])
                    )
                    shares = np.asarray(spill.counts(slots, margin.slots, row_shares), float)
                    self._moves.append((term, side, shares))
                    others.append(pair[1 - side])
        added, places = np.unique(np.array(others, np.int64), return_inverse=True)
        self._receivers = (len(basis.terms) + places).tolist()
        singles = np.column_stack([added, np.full(len(added), NO_MARGIN)])
        self.basis = basis.with_terms(np.vstack([basis.terms, singles]))
        """With a term more for each margin that receives something."""

    def padded(self, by_feature: Floats) -> Floats:
        more = np.zeros((*by_feature.shape[:-1], self.basis.width - self._given.width))
        return np.concatenate([by_feature, more], axis=-1)

    def __call__(self, weights: Floats) -> Floats:
        """Weights (outputs, features) of the given basis, as weights of the new one."""
        basis, moved = self.basis, self.padded(weights)
        for (term, side, shares), receiver in zip(self._moves, self._receivers, strict=True):
            own = basis.features_of(term)
            tables = moved[:, own].reshape(len(moved), *basis.tables.ranks[basis.terms[term]])
            means = np.tensordot(tables, shares, (1 + side, 0))
            moved[:, own] = (tables - np.expand_dims(means, 1 + side)).reshape(len(moved), -1)
            moved[:, basis.features_of(receiver)] += means
        return moved
