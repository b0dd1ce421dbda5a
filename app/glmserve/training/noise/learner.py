"""A small additive model over binned columns. A column joins only on clear evidence.

Each column's effects have a Gaussian prior, whose scale is the likeliest for the rows. The log of
that likelihood, over that of no effect, is the column's evidence.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from glmserve.arrays import Floats
from glmserve.model.predictor import NoiseTrait
from glmserve.training.noise.bins import LevelBins, NumberBins

Working: TypeAlias = Callable[[Floats], tuple[Floats, Floats | float]]
"""From the trait's value by row to the log likelihood's slope and information."""

_MOST_COLUMNS, _STEPS, _SWEEPS = 8, 3, 2
_LARGEST_STEP = 2.0
# The prior's variance, in units of the inverse of all rows' information.
_SCALES = 4.0 ** np.arange(0, 10, 0.5)[:, None]


class _Spectrum:
    """A column's prior, centred, on the axes along which the rows tell of it independently."""

    def __init__(self, bins: NumberBins | LevelBins, information: Floats) -> None:
        by_bin = np.bincount(bins.codes, information, bins.size)
        self.shares = self.sizes = by_bin / by_bin.sum()
        self.roots, self.prior = np.sqrt(self.shares) + 1e-150, bins.prior
        if self.prior is not None:
            half = self.prior - self.shares @ self.prior
            self.prior = half - (half @ self.shares)[:, None]
            sizes, self.axes = np.linalg.eigh(self.prior * self.roots * self.roots[:, None])
            self.sizes = np.maximum(sizes, 0)
        self._costs: Floats = np.log1p(_SCALES * self.sizes).sum(axis=1)

    def scores(self, sums: Floats) -> Floats:
        """Of the bins' sums of slopes, which add up to 0."""
        scores: Floats = sums / self.roots
        return scores if self.prior is None else scores @ self.axes

    def evidence(self, scores: Floats, information: float) -> Floats:
        """By scale. `information` is that of all rows."""
        signal = _SCALES * self.sizes
        explained: Floats = signal / (1 + signal) @ np.square(scores) / information
        return (explained - self._costs) / 2


class TraitLearner:
    def __init__(self, working: Working, weights: Floats, start: float) -> None:
        self._working, self._weights = working, weights
        self._intercept, self.values = start, np.full(len(weights), start)
        self._effects: dict[int, Floats] = {}
        self._variances: dict[int, Floats] = {}
        self._spectra: dict[int, _Spectrum] = {}
        self._refresh()

    def learn(self, candidates: Sequence[NumberBins | LevelBins]) -> NoiseTrait:
        enough, waiting = 1 + np.log(max(len(candidates), 1)), list(range(len(candidates)))
        while waiting and len(self._effects) < _MOST_COLUMNS:
            evidence = {place: self._evidence(place, candidates[place]) for place in waiting}
            best = max(waiting, key=evidence.__getitem__)
            if not evidence[best] > enough:
                break
            waiting.remove(best)
            for _ in range(_STEPS):
                self._update(best, candidates[best])
        for place in [*self._effects] * _SWEEPS:
            self._update(place, candidates[place])
        trait = NoiseTrait(intercept=self._intercept)
        for place, effects in self._effects.items():
            bins = candidates[place]
            if isinstance(bins, NumberBins) and bins.column is None:
                trait.knots, trait.values = bins.knots.tolist(), effects[:-1].tolist()
            else:
                trait.terms.append(bins.term(effects))
        return trait

    def own_pulls(self, candidates: Sequence[NumberBins | LevelBins]) -> Floats:
        """How far each row has moved its own value: without the row, it would be that much less."""
        variances = sum(own[candidates[place].codes] for place, own in self._variances.items())
        return np.asarray(self._slopes * variances)

    def _refresh(self) -> None:
        """Step the intercept, and take the slopes there, in units of their own noise."""
        slopes, information = self._working(self.values)
        if not isinstance(information, float):  # If it is, each bin's share stays as it was.
            self._spectra.clear()
        slopes, information = slopes * self._weights, information * self._weights
        step = float(np.clip(slopes.sum() / information.sum(), -_LARGEST_STEP, _LARGEST_STEP))
        self._intercept += step
        self.values += step
        slopes -= step * information
        precision = information.sum() / max(slopes @ slopes, 1e-12 * information.sum())
        self._slopes, self._information = slopes * precision, information * precision
        self._total = float(self._information.sum())

    def _update(self, place: int, bins: NumberBins | LevelBins) -> None:
        old = self._effects.get(place, np.zeros(bins.size))
        effects, self._variances[place] = self._posterior(place, bins, old)
        step = np.clip(effects - old, -_LARGEST_STEP, _LARGEST_STEP)
        self._effects[place] = old + step
        self.values += step[bins.codes]
        self._refresh()

    def _spectrum(self, place: int, bins: NumberBins | LevelBins) -> _Spectrum:
        if place not in self._spectra:
            self._spectra[place] = _Spectrum(bins, self._information)
        return self._spectra[place]

    def _evidence(self, place: int, bins: NumberBins | LevelBins) -> float:
        """Of a column that has no effects yet."""
        own, sums = self._spectrum(place, bins), np.bincount(bins.codes, self._slopes, bins.size)
        scores = own.scores(sums - own.shares * sums.sum())
        return float(own.evidence(scores, self._total).max())

    def _posterior(
        self, place: int, bins: NumberBins | LevelBins, old: Floats
    ) -> tuple[Floats, Floats]:
        """The effects that would replace `old`, and their variances."""
        own, total = self._spectrum(place, bins), self._total
        sums = np.bincount(bins.codes, self._slopes, bins.size) + total * own.shares * old
        sums -= own.shares * sums.sum()
        scores = own.scores(sums)
        best = _SCALES[own.evidence(scores, total).argmax(), 0]
        scale, kept = best / total, 1 / (1 + best * own.sizes)
        if own.prior is None:
            return scale * kept * sums, scale * kept
        reach = scale * own.prior @ (own.roots[:, None] * own.axes)
        variances = scale * own.prior.diagonal() - total * np.square(reach) @ kept
        return reach @ (kept * scores), variances
