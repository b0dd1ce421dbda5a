"""Stability indices, and which of them are more than chance."""

from dataclasses import dataclass

import numpy as np
import scipy

from glmserve.arrays import Bools, Floats
from glmserve.schemas.drift import Distributions

LEAST_PSI = 0.1
FALSE_ALARMS = 0.01
"""The chance that anything at all is said to have drifted, in rows that haven't."""
# A bin that expects one or two rows adds up to this much to G's mean, in place of 1.
_SPARSE_EXCESS = 1.16


@dataclass(frozen=True)
class Verdicts:
    """For each column in turn, and then for the prediction."""

    psi: Floats
    p_values: Floats
    drifted: Bools


class Judge:
    def __init__(self, record: Distributions) -> None:
        counts = [one.counts for one in (*record.columns, record.prediction)]
        self._training = np.concatenate(counts).astype(float)
        self._owners = np.repeat(np.arange(len(counts)), [len(own) for own in counts])
        ends = np.cumsum([len(own) for own in counts[:-1]], dtype=np.intp).tolist()
        self._date_bands = [
            slice(end - 1 - len(one.starts), end - 1)
            for one, end in zip(record.columns, ends, strict=True)
            if one.kind == "date" and len(one.starts) > 1
        ]

    def _as_if_time_stood(self, bins: Floats) -> Floats:
        """The rows that a date's last band has gained are dealt out as the training rows were."""
        bins = bins.copy()
        for bands in self._date_bands:
            old, new = self._training[bands], bins[bands]
            gained = max(new[-1] - new[:-1].sum() * old[-1] / max(old[:-1].sum(), 1), 0)
            new[-1] -= gained
            new += gained * old / old.sum()
        return bins

    def _sums(self, by_bin: Floats) -> Floats:
        return np.asarray(np.bincount(self._owners, by_bin), float)

    def verdicts(self, bins: Floats) -> Verdicts:
        """`bins` count at least one row."""
        old, new = self._training, self._as_if_time_stood(bins)
        old_rows, new_rows = self._sums(old)[self._owners], self._sums(new)[self._owners]
        before, after = old / old_rows, new / new_rows
        # An empty bin counts as half a row, but never as more than the other side's share.
        before = np.where(old > 0, before, np.minimum(0.5 / old_rows, after))
        after = np.where(new > 0, after, np.minimum(0.5 / new_rows, before))
        psi = self._sums(
            scipy.special.rel_entr(after, before) + scipy.special.rel_entr(before, after)
        )

        # The G-test of two samples. Unlike Pearson's, one row in a rare bin doesn't upset it.
        pooled = (old + new) / (old_rows + new_rows)
        g = scipy.special.rel_entr(old, pooled * old_rows) + scipy.special.rel_entr(
            new, pooled * new_rows
        )
        # A bin beyond the training rows was chosen to hold none of them, and so counts twice.
        freedom = np.maximum(self._sums(np.where(old > 0, 1.0, 2.0 * (new > 0))) - 1, 1)
        p_values = scipy.special.chdtrc(freedom, np.maximum(2 * self._sums(g), 0) / _SPARSE_EXCESS)
        return Verdicts(psi, p_values, (psi >= LEAST_PSI) & (p_values < FALSE_ALARMS / len(psi)))
