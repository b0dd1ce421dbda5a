"""Minimise a quadratic model plus the penalty one coordinate at a time."""

from glmserve.glm.kernels.active_set import SOLVED, UNSOLVED
from glmserve.glm.kernels.curvature import Curvature
from glmserve.glm.kernels.indirect import rare_part
from glmserve.glm.kernels.penalty import FoldPenalty, proximal_step, violation
from glmserve.glm.kernels.state import FoldPath, Workspace
from glmserve.glm.kernels.through_rows import bend, correlate, write_feature
from glmserve.glm.kernels.vectors import add_scaled, dot, fill


@rare_part
def sweep(
    curvature: Curvature, fold: FoldPath, penalty: FoldPenalty, tolerance: float, work: Workspace
) -> int:
    matrix, base, features = curvature.matrix, curvature.base, curvature.features
    f, w, g = fold.number, fold.w, fold.g
    by_rows = matrix.size == 0
    # Through the rows, g stays as it came, and `slopes` holds the change in each row's slope.
    values, slopes = work.values, work.slopes
    for output in range(len(slopes)):
        fill(slopes[output], 0.0)
    outcome = UNSOLVED
    for _ in range(fold.state.sweeps):
        outcome = SOLVED
        for i in range(len(fold.w)):
            output, slope = features.output[f, i] if by_rows else 0, g[i]
            if by_rows:
                write_feature(curvature, f, i, values)
                slope += dot(values, slopes[output])
            if abs(violation(penalty, i, w[i], slope)) <= tolerance * fold.spread[i]:
                continue
            outcome = UNSOLVED
            own = penalty.l2 * penalty.factor[i] + 1e-300 + (0.0 if by_rows else matrix[f, i, i])
            if by_rows:
                bend(curvature, f, output, values, work.eta)
                own += dot(values, work.eta[output])
            new = proximal_step(penalty, i, w[i], slope, 1 / own)
            change, w[i] = new - w[i], new
            if by_rows:
                for other in range(len(slopes)):
                    add_scaled(slopes[other], change, work.eta[other])
            else:
                add_scaled(g, change, matrix[f, i])
        if outcome == SOLVED:
            break
    if by_rows:
        correlate(features, f, base, slopes, work.every[: len(w)], work.columns, work.terms)
        add_scaled(g, 1.0, work.columns[0])
    return outcome
