"""Meet the folds' needs without the interpreter, for a small table with a target of classes."""

from typing import NamedTuple

import numpy as np

from glmserve.arrays import Floats
from glmserve.glm.kernels import state as need
from glmserve.glm.kernels.classes import to_slopes
from glmserve.glm.kernels.compiler import kernel, subroutine
from glmserve.glm.kernels.curvature import Curvature
from glmserve.glm.kernels.indirect import by_address
from glmserve.glm.kernels.newton import follow_path
from glmserve.glm.kernels.rows import four_from
from glmserve.glm.kernels.state import Accuracy, PathState
from glmserve.glm.kernels.tiles import combine_four, correlate_four
from glmserve.glm.kernels.vectors import fill

_follow_path = by_address(follow_path)


class FewRows(NamedTuple):
    features: Floats
    """(folds, features, rows)"""
    y: Floats
    shares: Floats
    """(folds, rows): each row's part in the training mean."""
    held_out: Floats
    """Likewise: the weight of a row that is held out, and 0 for the others."""


@subroutine
def _write_slopes(
    x: Floats, y: Floats, w: Floats, out: Floats, sums: Floats, spare: Floats
) -> None:
    for output in range(len(out)):
        fill(out[output], 0.0)
        fill(sums[output], 0.0)
        for j in range(len(x)):
            sums[output, j] = w[output * len(x) + j]
    for j in range(0, len(x), 4):
        combine_four(sums, j, out, x, four_from(j, x), 0, len(y), 1)
    to_slopes(y, out, spare)


@subroutine
def _write_gradient(rows: FewRows, f: int, slopes: Floats, sums: Floats, path: PathState) -> None:
    x, outputs = rows.features[f], len(slopes)
    squares = fourths = 0.0
    for output in range(outputs):
        fill(sums[output], 0.0)
        for row in range(len(rows.y)):
            square = (slopes[output, row] * rows.held_out[f, row]) ** 2
            squares, fourths = squares + square, fourths + square * square
            slopes[output, row] *= rows.shares[f, row]
    path.held_out[f, 0], path.held_out[f, 1] = squares, fourths
    for j in range(0, len(x), 4):
        correlate_four(sums, j, slopes, x, four_from(j, x), 0, len(rows.y), 1)
    for j in range(len(x)):
        # The classes' gradients sum to zero. Rounding would push along that flat direction.
        mean = 0.0
        for output in range(outputs if outputs > 1 else 0):
            mean += sums[output, j] / outputs
        for output in range(outputs):
            path.exact[f, output * len(x) + j] = sums[output, j] - mean


@subroutine
def _write_hessian(
    rows: FewRows, f: int, chances: Floats, sums: Floats, weighted: Floats, out: Floats
) -> None:
    """`chances` come as the slopes. Each two classes pull together, by the product of theirs."""
    x, y, shares, is_binary = rows.features[f], rows.y, rows.shares[f], len(chances) == 1
    for line in range(len(out)):
        fill(out[line], 0.0)
    for row in range(len(y)):
        chances[0 if is_binary else int(y[row]), row] += y[row] if is_binary else 1.0
    for a in range(len(chances)):
        for b in range(1 if is_binary else a):
            # The intercept's line is the rows' curvature itself.
            for row in range(len(y)):
                other = 1 - chances[b, row] if is_binary else chances[b, row]
                weighted[0, row] = shares[row] * chances[a, row] * other
            fill(sums[0], 0.0)
            for j in range(1, len(x)):
                fill(sums[j], 0.0)
                for row in range(len(y)):
                    weighted[j, row] = weighted[0, row] * x[j, row]
            for j in range(0, len(x), 4):
                correlate_four(sums, j, weighted[: j + 4], x, four_from(j, x), 0, len(y), 1)
            for j in range(len(x)):
                for k in range(len(x)):
                    pull, one, two = sums[min(j, k), max(j, k)], a * len(x), b * len(x)
                    out[one + j, one + k] += pull
                    if not is_binary:
                        out[two + j, two + k] += pull
                        out[one + j, two + k] = out[two + j, one + k] = -pull


@kernel
def follow_few_rows(
    curvature: Curvature,
    path: PathState,
    accuracy: Accuracy,
    strengths: Floats,
    out: Floats,
    rows: FewRows,
) -> None:
    """As `ByPasses.run`, in double precision."""
    folds, features, length = rows.features.shape
    outputs, waiting = path.w.shape[1] // features, np.empty(folds, np.int64)
    slopes, weighted = np.empty((outputs, length)), np.empty((features, length))
    sums, spare = np.empty((max(outputs, features), features + 3)), np.empty((2, length))
    while True:
        count = 0
        for f in range(folds):
            needed = path.folds[f].waits_for
            if needed == need.GRADIENT or needed == need.HESSIAN:
                _write_slopes(rows.features[f], rows.y, path.w[f], slopes, sums, spare)
            if needed == need.GRADIENT:
                _write_gradient(rows, f, slopes, sums, path)
            if needed == need.HESSIAN:
                _write_hessian(rows, f, slopes, sums, weighted, curvature.matrix[f])
            waiting[count] = f
            count += needed != need.LAMBDAS
        if count == 0:
            return
        _follow_path(curvature, path, accuracy, waiting[:count], strengths, out)
