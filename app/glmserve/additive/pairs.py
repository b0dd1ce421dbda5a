"""Screening: which pairs of margins would explain what the model leaves over."""

import numpy as np

from glmserve.additive.basis import NO_MARGIN, Basis
from glmserve.additive.margins import Margin
from glmserve.additive.prior import posterior_on_grid
from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels.evidence import evidence_on_grid

_MOST_CELLS, _CELLS_AT_ONCE = 8_000, 2**17
_MOST_MARGINS, _MOST_SCORED, _MOST_TAKEN = 300, 300, 40
# In units of the variance with which the rows estimate a mean. The first two count as no effect.
_GRID = np.append(0, 4.0 ** np.arange(9))
_LEAST_EVIDENCE = 1.5


def pair_shape(first: Margin, second: Margin) -> Floats:
    """The prior of a pair is the product of its margins' priors."""
    return np.outer(first.components[0].shape, second.components[0].shape).ravel()


def in_table_order(basis: Basis, pairs: Ints) -> Ints:
    interpolates = basis.tables.interpolates[pairs]
    return np.where((interpolates[:, 0] > interpolates[:, 1])[:, None], pairs[:, ::-1], pairs)


def _ranks(scores: Floats) -> Ints:
    return np.argsort(np.argsort(-scores, kind="stable"), kind="stable")


def _nominate(
    basis: Basis, margins: Ints, strengths: Floats, slopes: Floats, noise: Floats
) -> Ints:
    """Of too many pairs, those of strong columns, and those whose plainest product tells most."""
    if len(margins) > _MOST_MARGINS:
        strongest = np.flatnonzero(_ranks(strengths) < _MOST_MARGINS)
        margins, strengths = margins[strongest], strengths[strongest]
    left, right = np.triu_indices(len(margins), 1)
    pairs = np.column_stack([margins[left], margins[right]])
    if len(pairs) <= _MOST_SCORED:
        return pairs
    alone = basis.with_terms(np.column_stack([margins, np.full(len(margins), NO_MARGIN)]))
    along, spread = np.zeros((len(slopes), len(margins), len(margins))), 1e-300
    for rows, block in alone.dense_blocks(alone.tables.feature_starts[:-1]):
        for sums, slope in zip(along, slopes[:, rows], strict=True):
            sums += (block * slope) @ block.T
        rooted = np.square(block) * np.sqrt(noise[rows])
        spread += rooted @ rooted.T
    plainest = (np.square(along).sum(axis=0) / spread)[left, right]
    ranks = np.minimum(2 * _ranks(plainest), _ranks(strengths[left] * strengths[right]))
    return pairs[np.argsort(ranks, kind="stable")[:_MOST_SCORED]]


def _fits(offered: Basis, slopes: Floats, noise: Floats, unit: float) -> Floats:
    """(terms, grid): the log marginal likelihood of each, taken alone."""
    precisions = np.repeat(offered.products(noise[None], squared=True), len(slopes), axis=0)
    squares = np.square(offered.products(slopes) / (precisions + 1e-9 / unit))
    margins, starts = offered.margins, offered.tables.feature_starts
    shapes = np.concatenate([pair_shape(margins[a], margins[b]) for a, b in offered.terms.tolist()])
    fits: Floats = evidence_on_grid(
        starts[:-1], starts - starts[0], shapes, 0 * shapes, precisions, squares, unit * _GRID
    )[0]
    return fits


def screen(
    basis: Basis, margins: Ints, strengths: Floats, slopes: Floats, noise: Floats, unit: float
) -> tuple[Ints, Floats]:
    """The best new pairs of these margins, and a first variance for each.

    `slopes` are those of the log likelihood, and `noise` is each row's share of their variance.
    """
    pairs = in_table_order(basis, _nominate(basis, margins, strengths, slopes, noise))
    pairs = pairs[basis.tables.ranks[pairs].prod(axis=1) <= _MOST_CELLS]
    if not len(pairs):
        return pairs, np.empty(0)
    ends = np.cumsum(basis.tables.slots[pairs].prod(axis=1)) * len(slopes) // _CELLS_AT_ONCE
    batches = np.split(pairs, np.flatnonzero(np.diff(ends)) + 1)
    fits = np.vstack([_fits(basis.with_terms(some), slopes, noise, unit) for some in batches])
    # The pairs that weren't scored count as having no effect.
    pseudo_counts = np.full(len(_GRID), 0.04)
    pseudo_counts[0] = 3 + len(margins) * (len(margins) - 1) / 2 - len(pairs)
    posterior = posterior_on_grid(fits, np.zeros(len(pairs), np.int64), pseudo_counts)
    evidence = fits.max(axis=1) * (posterior[:, 2:].sum(axis=1) > 0.5)
    evidence[(pairs[:, None] == basis.terms).all(axis=2).any(axis=1)] = 0
    best = np.argsort(-evidence, kind="stable")[:_MOST_TAKEN]
    best = best[evidence[best] > _LEAST_EVIDENCE]
    return pairs[best], unit * _GRID[fits[best].argmax(axis=1)] / 2
