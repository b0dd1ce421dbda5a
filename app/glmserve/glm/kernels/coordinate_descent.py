"""Minimise a quadratic model plus the penalty one coordinate at a time."""

from glmserve.glm.kernels.active_set import SOLVED, UNSOLVED
from glmserve.glm.kernels.compiler import subroutine
from glmserve.glm.kernels.curvature import Curvature, add_coupling, correlate, write_feature
from glmserve.glm.kernels.penalty import FoldPenalty, proximal_step, violation
from glmserve.glm.kernels.state import FoldPath, Workspace
from glmserve.glm.kernels.vectors import add_scaled, dot, fill


@subroutine
def sweep(
    curvature: Curvature, fold: FoldPath, penalty: FoldPenalty, tolerance: float, work: Workspace
) -> int:
    matrix, base, by_row, maps, order, coupling = curvature
    f, w, g = fold.number, fold.w, fold.g
    by_rows, features = matrix.size == 0, maps.constant.shape[1]
    # Through the rows, g stays as it came, and `slopes` holds the change in each row's slope.
    values, slopes = work.values, work.slopes
    for output in range(len(slopes)):
        fill(slopes[output], 0.0)
    outcome = UNSOLVED
    for _ in range(fold.state.sweeps):
        outcome = SOLVED
        for i in fold.watched:
            output, slope = i // features, g[i]
            if by_rows:
                write_feature(curvature, f, i, values)
                slope += dot(values, slopes[output])
            if abs(violation(penalty, i, w[i], slope)) <= tolerance * fold.spread[i]:
                continue
            outcome = UNSOLVED
            own = penalty.l2 * penalty.factor[i] + 1e-300 + (0.0 if by_rows else matrix[f, i, i])
            for row in range(len(values)):
                own += by_row[f, output, output, row] * values[row] ** 2
            if len(order):
                fill(work.eta[0], 0.0)
                add_coupling(order, coupling[f], 1.0, values, work.eta[0])
                own += dot(values, work.eta[0])
            new = proximal_step(penalty, i, w[i], slope, 1 / own)
            change, w[i] = new - w[i], new
            if by_rows:
                for other in range(len(slopes)):
                    for row in range(len(values)):
                        slopes[other, row] += change * by_row[f, other, output, row] * values[row]
                if len(order):
                    add_scaled(slopes[0], change, work.eta[0])
            else:
                add_scaled(g, change, matrix[f, i])
        if outcome == SOLVED:
            break
    if by_rows:
        correlate(maps, f, base, slopes, fold.watched, work.scratch)
        for i in fold.watched:
            g[i] += work.scratch[i]
    return outcome
