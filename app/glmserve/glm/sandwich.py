"""Sandwich variances, which need only that units are independent. A unit is a row or a cluster.

Rows are whitened, so that the products of their features sum to the identity. An estimate's error
is then a sum of the rows' residuals, each times its `pull`. The fit absorbs a share of each unit's
part in that sum, its leverage. Dividing by the rest removes the bias, and for rows gives HC2. The
degrees of freedom are Satterthwaite's. They depend on every pair of units, so with many units they
take the bound tr(H D H D) ≤ tr(H D²) for a diagonal D, which is then close.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.glm.data import TrainingData

_VALUES_AT_ONCE = 2**17
LEAST_KEPT = 1e-4
# A term has no estimate if over this share of it rests on units whose leverage is this near to 1.
_MOST_LOST = 0.01
_FEW_UNITS, _MOST_PAIRED_VALUES = 200, 2**22
_TINY = 1e-300


@dataclass(frozen=True)
class Units:
    """Arrays by row are in the design's order."""

    clusters: Ints | None = None
    """Codes from 0. Without them, each row is a unit."""
    copies: Floats | None = None
    """How many independent units a row stands for. Not beside clusters."""
    emphasis: Floats | None = None
    """The part of a row's weight that doesn't make it more precise, as a sampling weight."""


class Variances(NamedTuple):
    """Each is by term."""

    values: Floats
    freedom: Floats
    """0 where a single unit decides the term."""
    even_freedom: Floats
    """What `freedom` would be if the noise were even."""
    unevenness: Floats
    """Where units are rows: a z-score of whether those that pull the term most differ from the
    others in their noise. An outlier or two can't make it large."""


class Sandwich:
    def __init__(self, data: TrainingData, base: Floats, root: Floats, terms: Floats) -> None:
        """`base` is the fit, (outputs, width), and rootᵀ root its inverse information.

        `root` is (k, outputs, width). `terms`, (k, terms), is the root of the estimates wanted.
        """
        family, count = data.family, len(data.y)
        self._data, self._root, self._terms = data, root, terms
        self._pulls = np.tensordot(terms.T, root, 1)
        eta = spill.by_blocks(count, lambda at: data.eta(base, at))
        self._shares = shares = spill.each(family.link.mean, eta) if data.outputs > 1 else None

        def scales(at: slice) -> Floats:
            own = family.information(data.y[at], eta[:, at])[0] if shares is None else shares[:, at]
            return np.asarray(np.sqrt(np.maximum(own * data.row_weights[at], _TINY)))

        def residuals(at: slice) -> Floats:
            return family.slope(data.y[at], eta[:, at]) * data.row_weights[at] / self._scales[:, at]

        self._scales = spill.by_blocks(count, scales)
        self._residuals = spill.by_blocks(count, residuals)
        self._rows_at_once = max(64, _VALUES_AT_ONCE // (terms.shape[1] * data.outputs))

    def variances(self, units: Units) -> Variances:
        n_rows, clusters = len(self._data.y), units.clusters
        count = n_rows if clusters is None else int(clusters.max()) + 1
        is_few = count <= _FEW_UNITS and count * self._terms.size <= _MOST_PAIRED_VALUES
        is_few &= units.copies is None
        counts = spill.full(n_rows, 1) if units.copies is None else units.copies
        noisiness = spill.kept(self._noisiness(counts))
        variance, size, squares, lost, uneven, seen = np.zeros((6, self._terms.shape[1]))
        reaches = []
        for rows in self._batches(clusters):
            features, pulls, residuals = self._whitened(rows)
            own = np.einsum("urt,urt->ut", pulls, pulls)
            overlap = features @ features.swapaxes(1, 2)
            if pulls.shape[1] == 1:
                leverage = overlap[:, 0]
            else:
                leverage = np.einsum("urt,urt->ut", pulls, overlap @ pulls) / (own + _TINY)
            copies = np.ones((1, 1)) if units.copies is None else units.copies[rows]
            kept = copies - leverage
            inflation = 1 / np.maximum(kept, LEAST_KEPT)
            parts = np.square(np.einsum("ur,urt->ut", residuals, pulls)) * inflation
            variance += parts.sum(axis=0)
            seen += np.einsum("ut,ut,ut->t", parts, parts, 1 / copies)
            emphasis = np.ones((1, 1))
            if units.emphasis is not None:
                emphasis = units.emphasis[rows].mean(axis=1, keepdims=True)
                own *= emphasis
            if is_few:
                scale = np.sqrt(inflation * emphasis)[:, None]
                reaches.append((features.swapaxes(1, 2) @ pulls * scale, own))
            size += own.sum(axis=0)
            if kept.min() < _MOST_LOST:
                lost += (own * (kept < _MOST_LOST)).sum(axis=0)
            uneven += noisiness[rows[:, 0]] @ own
            squares += np.einsum("ut,ut,ut->t", own, own, inflation)
        uneven = np.abs(uneven) / np.sqrt(np.maximum(squares - size**2 / counts.sum(), _TINY))
        if is_few:
            squares[:] = _paired_squares(*map(np.concatenate, zip(*reaches, strict=True)))
        freedom = even = np.square(size) / squares
        if clusters is None:
            # Where the rows that pull most are also the noisiest, fewer of them decide.
            freedom = np.fmin(freedom, 3 * np.square(variance) / seen - 2)
        freedom = np.where(lost > _MOST_LOST * size, 0, np.maximum(freedom, 1))
        return Variances(variance, freedom, even, uneven)

    def _noisiness(self, counts: Floats) -> Floats:
        """Each row's squared residual, capped at their mean and then standardised."""
        squares = np.square(self._residuals).sum(axis=0) / counts
        squares = np.minimum(squares, np.average(squares, weights=counts))
        squares -= np.average(squares, weights=counts)
        return np.asarray(squares / np.sqrt(np.average(np.square(squares), weights=counts)))

    def _batches(self, clusters: Ints | None) -> Iterator[Ints]:
        """The rows, as (units, rows of each), of a few units of one size."""
        if clusters is None:
            alike = [np.arange(len(self._data.y))[:, None]]
        else:
            sizes = np.bincount(clusters)[clusters]
            order = np.lexsort((clusters, sizes))
            runs = np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1)
            alike = [run.reshape(-1, sizes[run[0]]) for run in runs]
        for rows in alike:
            step = max(1, self._rows_at_once // rows.shape[1])
            yield from (rows[first : first + step] for first in range(0, len(rows), step))

    def _whitened(self, rows: Ints) -> tuple[Floats, Floats, Floats]:
        """Features and pulls, (units, r, …), and residuals, (units, r). A class is a row too."""
        rank = len(self._root)
        if rows.shape[1] * self._data.outputs <= rank + 1:
            features, pulls = self._times(self._root, rows), self._times(self._pulls, rows)
            return features, pulls, self._residuals.T[rows].reshape(len(rows), -1)
        # Only a unit's sums of products matter, and the triangle of its QR has the same.
        triangle, step = np.empty((len(rows), 0, rank + 1)), max(self._rows_at_once, 2 * rank)
        for some in np.split(rows, range(step, rows.shape[1], step), axis=1):
            residuals = self._residuals.T[some].reshape(len(rows), -1, 1)
            block = np.concatenate([self._times(self._root, some), residuals], axis=2)
            triangle = np.asarray(np.linalg.qr(np.concatenate([triangle, block], axis=1), mode="r"))
        return triangle[..., :-1], triangle[..., :-1] @ self._terms, triangle[..., -1]

    def _times(self, weights: Floats, rows: Ints) -> Floats:
        """The whitened linear predictors under (sets, outputs, width): (units, r, sets)."""
        index, dense = rows.ravel(), self._data.design.dense
        by_column = weights.T.reshape(weights.shape[-1], -1)
        found = dense[:, index].T @ by_column[: len(dense)]
        if len(self._data.design.indicators):
            found += np.asarray(self._data.design.sparse_indicators(index) @ by_column)
        found = found.reshape(len(index), self._data.outputs, -1)
        if self._shares is not None:
            found -= np.einsum("or,ros->rs", self._shares[:, index], found)[:, None]
        found *= self._scales.T[index, :, None]
        return np.asarray(found.reshape(len(rows), -1, len(weights)))


def _paired_squares(reaches: Floats, own: Floats) -> Floats:
    """By term: the sum of the squared covariances of the units' errors.

    `reaches`, (units, k, terms), is how each unit moves the fit, and `own` its variance.
    """
    squares = np.square(own).sum(axis=0)
    for term, reach in enumerate(reaches.transpose(2, 0, 1)):
        pairs = reach @ reach.T
        np.fill_diagonal(pairs, 0)
        squares[term] += np.vdot(pairs, pairs)
    return np.asarray(squares)
