"""An interval for the difference between two models' mean losses on the same rows."""

from collections.abc import Callable

import numpy as np
import scipy

from glmserve.arrays import Bools, Floats, Ints
from glmserve.metrics.bootstrap import TAIL, are_copies

_JACKKNIFE_PARTS = 50


def paired_interval(
    differences: Floats, weights: Floats | None, clusters: Ints | None, has_copies: bool = False
) -> tuple[float, float]:
    """For losses that add up over rows. `clusters` numbers the independent units from 0.

    With `has_copies`, a whole weight stands for that many rows.
    """
    weights = np.ones(len(differences)) if weights is None else weights
    mean = float(np.average(differences, weights=weights))
    if clusters is None and has_copies and are_copies(weights):
        return _around(mean, differences - mean, weights)
    pulls, sizes = weights * (differences - mean), weights
    if clusters is not None:
        pulls, sizes = (np.bincount(clusters, one).astype(float) for one in (pulls, sizes))
    # How far the mean moves without each unit.
    return _jackknifed(mean, pulls / (weights.sum() - sizes), sizes)


def jackknife_interval(difference: Callable[[Bools], float], clusters: Ints) -> tuple[float, float]:
    """For any loss. `difference` gives its mean on the rows that are marked."""
    parts = jackknife_parts(clusters, _JACKKNIFE_PARTS)
    without = np.array([difference(parts != part) for part in range(parts.max() + 1)])
    return jackknife_ends(difference(parts >= 0), without, parts)


def jackknife_parts(clusters: Ints, most: int) -> Ints:
    """Each row's part, from 0. Clusters are dealt out whole, at random."""
    count = int(clusters.max()) + 1
    return np.asarray((np.random.default_rng(0).permutation(count) % most)[clusters])


def jackknife_ends(whole: float, without: Floats, parts: Ints) -> tuple[float, float]:
    """From a figure on all rows, and without each part."""
    return _jackknifed(whole, without.mean() - without, np.bincount(parts).astype(float))


def _jackknifed(mean: float, moves: Floats, sizes: Floats) -> tuple[float, float]:
    # A few heavy units leave fewer degrees of freedom than their number suggests.
    units = float(sizes.sum() ** 2 / (sizes @ sizes))
    return _around(mean, (len(moves) - 1) * moves, np.ones(len(moves)), units)


def _around(
    mean: float, deviations: Floats, counts: Floats, units: float = np.inf
) -> tuple[float, float]:
    """Student's interval, stretched to Hall's on the side of the skew: losses have long tails."""
    size, largest = float(counts.sum()), float(np.abs(deviations).max())
    if not largest:
        return mean, mean
    scaled = deviations / largest
    variance = float(counts @ scaled**2) / size
    error = largest * (variance / (size - 1)) ** 0.5
    critical = float(scipy.special.stdtrit(max(min(size, units) - 1, 1), 1 - TAIL))
    lean = float(counts @ scaled**3) / size / variance**1.5 / (3 * size**0.5)
    ends = np.array([-critical, critical])
    if abs(lean) > 1e-6:
        ends = np.append(ends, (np.cbrt(1 + 3 * lean * (ends - lean / 2)) - 1) / lean)
    return mean - error * float(ends.max()), mean - error * float(ends.min())
