"""Steps under an ageing Hessian: backtracking, and measuring and extrapolating its error."""

import math

from glmserve.glm.kernels import cholesky
from glmserve.glm.kernels.active_set import drop_factor
from glmserve.glm.kernels.compiler import inlined, subroutine
from glmserve.glm.kernels.curvature import Curvature
from glmserve.glm.kernels.error_bound import BENDING, movement
from glmserve.glm.kernels.hessian import multiply
from glmserve.glm.kernels.indirect import part
from glmserve.glm.kernels.penalty import FoldPenalty, penalty_change
from glmserve.glm.kernels.state import Accuracy, FoldPath, Workspace

_LEAST_CONTRACTION = 0.02


@inlined
def _step_share(fold: FoldPath, penalty: FoldPenalty) -> float:
    """1 if the step from the anchor lowered the objective, else the share of it to try next."""
    decrease = curvature = 0.0
    for i in range(len(fold.w)):
        past = fold.history[i]
        step = fold.w[i] - past.anchor_w
        decrease -= past.anchor_g * step + penalty_change(penalty, i, past.anchor_w, fold.w[i])
        curvature += (fold.exact[i] - past.anchor_g) * step
    if decrease <= 0:
        return 0.0
    if curvature <= 1.5 * decrease:
        return 1.0
    return max(decrease / curvature, 0.1) if curvature < math.inf else 0.1


@subroutine
def _step_error(fold: FoldPath, unaided: float, work: Workspace) -> float:
    """How far off the last step was or, if `unaided` is 1, would have been unextrapolated."""
    count, error = fold.state.n_free, work.columns[:1]
    for place in range(count):
        i = fold.free[place]
        error[0, place] = fold.exact[i] - fold.g[i] + unaided * fold.history[i].extrapolated
    cholesky.solve(fold.triangle, count, error)
    total = 0.0
    for place in range(count):
        total += (error[0, place] * fold.spread[fold.free[place]]) ** 2
    return math.sqrt(total)


@part
def take_gradient(
    fold: FoldPath, penalty: FoldPenalty, accuracy: Accuracy, work: Workspace
) -> bool:
    """Move the anchor to the current point. False if that had to backtrack instead."""
    state, w, g = fold.state, fold.w, fold.g
    length, since_anchor, since_hessian, _ = movement(fold)
    may_backtrack = state.has_anchor and state.iterations < accuracy.most_iterations
    if may_backtrack and not length < math.inf:
        # The factor was too near singular.
        for i in range(len(fold.w)):
            past = fold.history[i]
            w[i], g[i], past.model_error = past.anchor_w, past.anchor_g, 0.0
        state.damping *= 100
        return False
    if may_backtrack and not accuracy.is_model_exact and length > accuracy.least_error:
        is_long = not accuracy.is_quadratic and length + since_anchor > 1e-5
        share = _step_share(fold, penalty) if is_long else 1.0
        if share < 1:
            for i in range(len(fold.w)):
                w[i] = fold.history[i].anchor_w + share * (w[i] - fold.history[i].anchor_w)
            state.needs_hessian = 1
            # A shared Hessian that is found wanting at once doesn't suit this fold.
            state.largest_share *= state.hessian_age > 2
            return False
        # Coordinate descent has no factor to measure with.
        contraction = 0.3 if state.sweeps else _step_error(fold, 1.0, work) / length
        if state.iterations == 1 and BENDING * length**2 < 1e-3:
            aided = 0.3 if state.sweeps else _step_error(fold, 0.0, work) / length
            state.extrapolation_contraction = max(2 * aided, state.extrapolation_contraction / 2)
        state.contraction = min(max(contraction, state.contraction / 2, _LEAST_CONTRACTION), 0.9)
        if state.hessian_age == 0:
            state.first_contraction = min(state.contraction, 0.1)
    for i in range(len(fold.w)):
        past = fold.history[i]
        past.model_error += fold.exact[i] - g[i]
        past.anchor_w, past.extrapolated = w[i], 0.0
        g[i] = past.anchor_g = fold.exact[i]
        if not state.has_anchor:
            past.checked_w, past.checked_g, past.model_error = w[i], g[i], 0.0
    if not state.has_anchor:
        state.checked_strength, state.has_anchor = state.strength, 1
    state.hessian_age += 1
    if not accuracy.is_quadratic:
        is_dear = (
            state.wasted_passes >= state.hessian_cost and state.contraction > 2 * _LEAST_CONTRACTION
        )
        state.needs_hessian |= is_dear or state.contraction > 0.5 or since_hessian > 1
        state.largest_share *= not (
            state.needs_hessian and state.hessian_age <= 2 and state.contraction > 0.3
        )
    return True


@inlined
def take_hessian(fold: FoldPath) -> None:
    state = fold.state
    drop_factor(fold)
    for i in range(len(fold.w)):
        fold.history[i].hessian_w = fold.w[i]
    state.contraction, state.wasted_passes, state.old_secants = min(state.contraction, 0.05), 0.0, 2
    state.needs_hessian = state.hessian_age = 0


@inlined
def extrapolate(curvature: Curvature, fold: FoldPath, secants: float, work: Workspace) -> None:
    """Expect the model to err on the next step as it did on the last, or would have if new."""
    # Leaving any out would upset the balance between features that are nearly alike.
    every = work.every[: len(fold.w)]
    chosen = every if curvature.matrix.size else fold.free[: fold.state.n_free]
    is_new = fold.state.old_secants > 0
    if is_new:
        multiply(curvature, fold.number, fold.secant_w, every, chosen, work)
    for a in range(len(chosen)):
        i = chosen[a]
        past = fold.history[i]
        if is_new:
            past.secant_error = fold.secant_g[i] - work.columns[0, a]
        expected = secants * past.secant_error
        fold.g[i] += expected
        past.extrapolated += expected
        past.model_error += expected


@inlined
def note_secant(fold: FoldPath) -> None:
    state, w, g = fold.state, fold.w, fold.g
    for i in range(len(fold.w)):
        past = fold.history[i]
        fold.secant_w[i], fold.secant_g[i] = w[i] - past.checked_w, g[i] - past.checked_g
        past.secant_error, past.model_error = past.model_error, 0.0
        past.checked_w, past.checked_g = w[i], g[i]
    state.secant_span = max(state.checked_strength - state.strength, 0.0)
    state.checked_strength = state.strength
    state.old_secants -= 1
