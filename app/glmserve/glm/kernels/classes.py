"""The slopes and deviance of two classes or more, as `model.families.classes` defines them.

One output is the log odds of y being 1. With more, y is the class's position.
"""

import math

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels.compiler import kernel, subroutine
from glmserve.glm.kernels.lanes import exponentiate
from glmserve.glm.kernels.rows import RUN, four_from, lines_of_runs, weigh_part
from glmserve.glm.kernels.tiles import combine_many, correlate_many


@subroutine
def _to_odds(eta: Floats, top: Floats, total: Floats) -> None:
    """Replace eta[output, row] by the odds against the row's `top` one, and add them up."""
    for row in range(len(top)):
        top[row], total[row] = eta[0, row], 0
    for output in range(len(eta)):
        for row in range(len(top)):
            top[row] = max(top[row], eta[output, row])
    for output in range(len(eta)):
        odds = eta[output, : len(top)]
        for row in range(len(top)):
            odds[row] -= top[row]
        exponentiate(odds)
        for row in range(len(top)):
            total[row] += odds[row]


@subroutine
def to_slopes(y: Floats, eta: Floats, spare: Floats) -> None:
    """Of one model's eta[output, row], in place."""
    one = eta.dtype.type(1)
    if len(eta) == 1:
        odds = eta[0, : len(y)]
        exponentiate(odds)
        for row in range(len(y)):
            odds[row] = (one - y[row]) - one / (one + odds[row])
        return
    total = spare[1, : len(y)]
    _to_odds(eta, spare[0, : len(y)], total)
    for output in range(len(eta)):
        for row in range(len(y)):
            eta[output, row] /= total[row]
    for row in range(len(y)):
        eta[np.uint32(y[row]), row] -= one


@kernel
def class_slopes(y: Floats, eta: Floats) -> None:
    """Of eta[model, output, row], in place."""
    spare = np.empty((2, len(y)))
    for model in range(len(eta)):
        to_slopes(y, eta[model], spare)


@kernel
def class_deviance(y: Floats, eta: Floats) -> Floats:
    """(models, rows), of eta[model, output, row], which is overwritten."""
    out, spare = np.empty((len(eta), len(y))), np.empty((2, len(y)))
    first, second = spare[0], spare[1]
    for model in range(len(eta)):
        own, loss = eta[model], out[model]
        if len(own) > 1:
            for row in range(len(y)):
                loss[row] = own[np.uint32(y[row]), row]
            _to_odds(own, first, second)
            for row in range(len(y)):
                loss[row] = 2 * (math.log(second[row]) + max(first[row] - loss[row], 0.0))
            continue
        for row in range(len(y)):
            first[row] = -abs(own[0, row])
        exponentiate(first)
        for row in range(len(y)):
            # log(1 + x) = 2 · atanh(x / (2 + x)). Up to x = 1, 17 terms give double precision.
            ratio, series = first[row] / (2 + first[row]), 0.0
            for term in range(17):
                series = series * (ratio * ratio) + 2 / (33 - 2 * term)
            loss[row] = 2 * (ratio * series + max(own[0, row] * (1 - 2 * y[row]), 0.0))
    return out


@kernel
def class_gradient(
    dense: Floats,
    y: Floats,
    weights: Floats,
    edges: Ints,
    first: int,
    last: int,
    base: Floats,
    shares: Floats,
) -> Floats:
    """`TrainingData.gradient` over some rows, while each run of them is in the cache.

    Gives (models · outputs, width + 3): the sums, and after output 0's the held-out slopes' sums.
    """
    models, outputs, width = base.shape
    scales = np.zeros((models * outputs, width + 3))
    sums, held_out = np.zeros((models * outputs, width + 3)), np.zeros((models, 2))
    for k in range(len(scales)):
        for j in range(width):
            scales[k, j] = base[k // outputs, k % outputs, j]
    eta, spare = lines_of_runs(len(scales), dense), np.empty((2, RUN), dense.dtype)
    for start in range(first, last, RUN):
        stop = min(start + RUN, last)
        part, length = dense[:, start:stop], stop - start
        for k in range(len(eta)):
            for row in range(length):
                eta[k, row] = 0
        for j in range(0, width, 4):
            combine_many(scales, j, eta, part, four_from(j, dense), 0, length, 1)
        for model in range(models):
            own = eta[model * outputs : (model + 1) * outputs]
            to_slopes(y[start:stop], own, spare)
            weigh_part(own, start, stop, edges, shares[model], weights, held_out[model])
        for j in range(0, width, 4):
            correlate_many(sums, j, eta, part, four_from(j, dense), 0, length, 1)
    for model in range(models):
        sums[model * outputs, width] = held_out[model, 0]
        sums[model * outputs, width + 1] = held_out[model, 1]
    return sums
