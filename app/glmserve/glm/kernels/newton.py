"""Follow a lambda path by proximal Newton steps, each fold at its own pace.

The kernel never sees the family. A fold runs until it wants the exact gradient, or a fresher
Hessian, at its current point; the caller works those out for all folds at once and calls again.
The gradient fixes the answer, and the Hessian only sets the pace.
"""

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels import error_bound as bound
from glmserve.glm.kernels import state as need
from glmserve.glm.kernels.active_set import NO_ROOM, SOLVED, drop_factor, minimise, tolerance_now
from glmserve.glm.kernels.ageing import extrapolate, note_secant, take_gradient, take_hessian
from glmserve.glm.kernels.compiler import kernel, subroutine
from glmserve.glm.kernels.coordinate_descent import sweep
from glmserve.glm.kernels.curvature import Curvature, mean_curvature, new_terms
from glmserve.glm.kernels.indirect import part
from glmserve.glm.kernels.lending import lend
from glmserve.glm.kernels.penalty import FoldPenalty
from glmserve.glm.kernels.state import COLUMNS_AT_ONCE, Accuracy, FoldPath, PathState, Workspace

# The share of a pass that a fresh Hessian would have saved, per unit of contraction.
_WASTE = 3.0
_FALLBACK_SWEEPS = 2_000


@part
def _follow_fold(
    curvature: Curvature,
    path: PathState,
    accuracy: Accuracy,
    f: int,
    strengths: Floats,
    out: Floats,
    work: Workspace,
) -> None:
    state = path.folds[f]
    fold = lend(FoldPath(
        f, state, path.history[f], path.w[f, : state.n_watched], path.g[f, : state.n_watched],
        path.exact[f], path.held_out[f], path.secant_w[f], path.secant_g[f], path.free[f],
        path.triangle[f], path.sign[f], path.shift[f], path.spread[f], path.leverage[f],
    ))  # fmt: skip
    unit, is_exact = mean_curvature(curvature, f), accuracy.is_model_exact
    while state.position < len(strengths):
        l1, l2 = strengths[state.position, 0], strengths[state.position, 1]
        penalty = lend(FoldPenalty(l1, l2, path.factor[f], path.lower[f], path.upper[f]))
        if state.waits_for == need.GRADIENT and not take_gradient(fold, penalty, accuracy, work):
            drop_factor(fold)
            state.iterations += 1
            return
        if state.waits_for == need.HESSIAN:
            take_hessian(fold)
            state.damping = max(state.damping / 1e3, accuracy.least_damping)
        if state.needs_hessian:
            state.waits_for = need.HESSIAN
            return
        if state.waits_for != need.LAMBDAS:
            bound.allow_error(fold, accuracy, unit, 0.0)
        if bound.needs_double_precision(fold, accuracy):
            state.waits_for = need.DOUBLE_PRECISION
            return
        state.waits_for = need.LAMBDAS

        # Between two changes of the active set, a path is close to straight in lambda.
        secants = (state.strength - (l1 + l2)) / state.secant_span
        secants = secants if state.iterations == 0 and 0 < secants < 1.5 else 0.0
        extrapolated = secants > 0 and not accuracy.is_quadratic
        if extrapolated:
            extrapolate(curvature, fold, secants, work)
        # Through the rows, making sure of such a step costs as much as the gradient would.
        outcome, inexact = NO_ROOM, extrapolated and curvature.matrix.size == 0
        if not state.sweeps:
            outcome = minimise(
                curvature, fold, penalty, accuracy, secants if is_exact else 0.0, inexact, work
            )
        if outcome == NO_ROOM:
            drop_factor(fold)
            state.sweeps = state.sweeps or _FALLBACK_SWEEPS
            outcome = sweep(curvature, fold, penalty, tolerance_now(fold, penalty, accuracy), work)
        accepted = outcome == SOLVED and not inexact and abs(fold.w[0]) < np.inf
        accepted = accepted and not bound.needs_double_precision(fold, accuracy)
        accepted = accepted and (is_exact or bound.is_accurate(fold, accuracy, unit, extrapolated))
        if not accepted and state.iterations < accuracy.most_iterations:
            worse = max(state.contraction - state.first_contraction, 0.0)
            state.wasted_passes += min(_WASTE * worse, 1.0) + (state.iterations > 1)
            state.iterations += 1
            state.waits_for = need.GRADIENT
            return
        for i in range(len(fold.w)):
            out[f, state.position, i] = fold.w[i]
        state.strength = l1 + l2
        if state.iterations or is_exact:
            note_secant(fold)
        state.position += 1
        state.iterations = 0


@subroutine
def _follow_folds(
    curvature: Curvature,
    path: PathState,
    accuracy: Accuracy,
    folds: Ints,
    strengths: Floats,
    out: Floats,
    work: Workspace,
) -> None:
    lent, scratch = (lend(curvature), lend(path), lend(accuracy)), lend(work)
    loss = bound.held_out_loss(lent[1], lent[2])
    for f in folds:
        path.folds[f].held_out_loss = loss
        _follow_fold(*lent, f, strengths, out, scratch)


@kernel
def follow_path(
    curvature: Curvature,
    path: PathState,
    accuracy: Accuracy,
    folds: Ints,
    strengths: Floats,
    out: Floats,
) -> None:
    """Advance the folds, whose needs have been met. Solutions go to out[fold, lambda]."""
    size, room = path.w.shape[1], min(path.w.shape[1], path.free.shape[1])
    outputs, rows = curvature.by_row.shape[1], curvature.base.shape[1]
    work = Workspace(
        np.empty(size),
        np.empty(size),
        np.empty(size, np.uint32),
        np.empty((2, size), np.uint32),
        new_terms(curvature.features),
        np.empty((COLUMNS_AT_ONCE, size // 4 * 4 + 4)),
        np.empty(room),
        np.empty(1, np.int32),
        np.empty((outputs, rows)),
        np.empty((outputs, rows)),
        np.empty(rows),
        np.empty((COLUMNS_AT_ONCE, rows)),
        np.empty((COLUMNS_AT_ONCE, rows)),
        np.empty((2, room, rows), np.float32),
        np.empty((room if rows else 0, room), np.float32),
    )
    for i in range(size):
        work.step[i], work.every[i] = 0.0, i
    _follow_folds(curvature, path, accuracy, folds, strengths, out, work)
