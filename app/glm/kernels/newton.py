"""Follow a lambda path by proximal Newton steps, each fold at its own pace.

The kernel never sees the family. A fold runs until it wants the exact gradient, or a fresher
Hessian, at its current point; the caller works those out for all folds at once and calls again.
The gradient fixes the answer. The Hessian only sets the pace, and how far it has drifted tells
how much to trust a step that hasn't been checked.
"""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Ints
from app.glm.kernels import cholesky
from app.glm.kernels.active_set import (
    DAMPING,
    SOLVED,
    TOO_MANY,
    ActiveSet,
    Terms,
    minimise,
    release,
)
from app.glm.kernels.compiler import kernel, subroutine
from app.glm.kernels.coordinate_descent import sweep
from app.glm.kernels.curvature import Curvature, multiply
from app.glm.kernels.workspace import BLAS_PAYS, Workspace

WANTS_GRADIENT, WANTS_CURVATURE, DONE, RESUMING = range(4)
# Rows of Walk.vectors. The anchor is where the exact gradient was last taken; the push is the
# drift that has been forecast since; the trend is the change between the last two solutions that
# were checked by a gradient; the miss is the part of its gradient that the Hessian left out.
W, G, SIDE, PADDING, STEP, SCRATCH, EXACT = range(7)
ANCHOR, ANCHOR_G, PUSH, LAST_W, LAST_G, TREND_W, TREND_G, MISS, TREND_MISS = range(7, 16)
# Columns of Walk.counts.
STATUS, PLACE, WATCHED, TRIES, ANCHORED, STALE, SWEEPS, FRESH, OUTDATED = range(9)
# Columns of Walk.numbers, after the three of an ActiveSet's notes.
DRIFT, SURPRISE, LOSS, REACHED, LAST_LAMBDA, TREND_SPAN, FRESH_DRIFT, WASTED, PRICE = range(3, 12)
VECTORS, COUNTS, NUMBERS = 16, 9, 12

_LEAST_DRIFT = 0.02
# The relative error to aim at in a held-out deviance.
_CURVE_ERROR = 3e-5
# The share by which the Hessian may change, per unit of change in the linear predictor.
_BENDING = 0.3
# The share of a pass that a fresh Hessian would have saved, per unit of drift.
_WASTE = 3.0
_FALLBACK_SWEEPS = 2_000


class Walk(NamedTuple):
    """The state of all folds; the first axis is the fold."""

    vectors: Floats
    counts: Ints
    numbers: Floats
    watched: Ints
    triangle: Floats
    free: Ints
    factor: Floats
    lower: Floats
    upper: Floats
    spread: Floats


class Goal(NamedTuple):
    l1_ratio: float
    is_quadratic: bool
    least_error: float
    most_error: float
    """The error to accept in the linear predictor, as a root mean square, lies between these."""
    noise: float
    """How much chance alone lets such an error move a held-out deviance, relatively."""
    relative: float
    floor: float
    """The violation to accept in a quadratic model: relative to the gradient, or absolute."""
    most_tries: int


@subroutine
def _distance(vectors: Floats, watched: Ints, spread: Floats) -> float:
    total = 0.0
    for i in watched:
        total += ((vectors[W, i] - vectors[ANCHOR, i]) * spread[i]) ** 2
    return float(np.sqrt(total))


@subroutine
def _safe_share(vectors: Floats, watched: Ints, factor: Floats, l1: float, l2: float) -> float:
    """1 if the step from the anchor lowered the objective, else the share of it to try next."""
    promised = bend = 0.0
    for i in watched:
        new, old = vectors[W, i], vectors[ANCHOR, i]
        penalty = l1 * (abs(new) - abs(old)) + l2 * (new * new - old * old) / 2
        promised -= vectors[ANCHOR_G, i] * (new - old) + factor[i] * penalty
        bend += (vectors[EXACT, i] - vectors[ANCHOR_G, i]) * (new - old)
    if promised <= 0:
        return 0.0
    if bend <= 1.5 * promised:
        return 1.0
    return max(promised / bend, 0.1) if bend < np.inf else 0.1


@subroutine
def _missed(vectors: Floats, state: ActiveSet, spread: Floats, unaided: float) -> float:
    """How far off the last step was or, if `unaided` is 1, would have been without the push."""
    count = state.free[-1]
    error = state.work.columns[:1]
    for place in range(count):
        i = state.free[place]
        error[0, place] = vectors[EXACT, i] - vectors[G, i] + unaided * vectors[PUSH, i]
    cholesky.solve(state.triangle, count, error)
    total = 0.0
    for place in range(count):
        total += (error[0, place] * spread[state.free[place]]) ** 2
    return float(np.sqrt(total))


@subroutine
def _is_trusted(
    vectors: Floats, numbers: Floats, terms: Terms, state: ActiveSet, goal: Goal, is_forecast: bool
) -> bool:
    """Whether the step from the anchor is short enough to be taken without a look."""
    distance = _distance(vectors, state.watched, terms.spread)
    rate = numbers[DRIFT] / (1 - numbers[DRIFT])
    if is_forecast:
        rate = min(rate, numbers[SURPRISE])
    # Where the loss is flat, as it is far down the path, an error does less to it.
    steepness = 0.0
    for i in state.watched:
        if state.w[i] != 0:
            steepness += (state.g[i] / terms.spread[i]) ** 2
    harmless = _CURVE_ERROR / (np.sqrt(steepness) / max(numbers[LOSS], 1e-300) + goal.noise)
    acceptable = min(max(harmless, goal.least_error), goal.most_error)
    if numbers[TREND_SPAN] == 0:
        # Off a path, the drift was measured along long steps, and says less about the last one.
        acceptable /= 10
    return bool((rate + _BENDING * distance) * distance <= acceptable)


@subroutine
def _take_gradient(
    vectors: Floats,
    counts: Ints,
    numbers: Floats,
    terms: Terms,
    state: ActiveSet,
    goal: Goal,
    strength: float,
) -> bool:
    """Move the anchor to the current point. False if that had to be drawn back instead."""
    watched = state.watched
    distance = _distance(vectors, watched, terms.spread)
    may_retreat = counts[ANCHORED] and counts[TRIES] < goal.most_tries
    if may_retreat and not distance < np.inf:
        # The factor was too near singular.
        for i in watched:
            vectors[W, i], vectors[G, i], vectors[MISS, i] = (
                vectors[ANCHOR, i],
                vectors[ANCHOR_G, i],
                0.0,
            )
        release(state)
        numbers[DAMPING] *= 100
        counts[TRIES] += 1
        return False
    if may_retreat and not goal.is_quadratic and distance > 1e-9:
        l1, l2 = strength * goal.l1_ratio, strength * (1 - goal.l1_ratio)
        share = _safe_share(vectors, watched, terms.factor, l1, l2) if distance > 1e-5 else 1.0
        if share < 1:
            for i in watched:
                vectors[W, i] = vectors[ANCHOR, i] + share * (vectors[W, i] - vectors[ANCHOR, i])
            release(state)
            counts[STALE] = 1
            counts[TRIES] += 1
            return False
        drift = 0.3 if counts[SWEEPS] else _missed(vectors, state, terms.spread, 1.0) / distance
        if counts[TRIES] == 1 and _BENDING * distance**2 < goal.most_error:
            surprise = (
                0.3 if counts[SWEEPS] else _missed(vectors, state, terms.spread, 0.0) / distance
            )
            numbers[SURPRISE] = max(2 * surprise, numbers[SURPRISE] / 2)
        numbers[DRIFT] = min(max(drift, numbers[DRIFT] / 2, _LEAST_DRIFT), 0.9)
        if counts[FRESH] == 0:
            numbers[FRESH_DRIFT] = min(numbers[DRIFT], 0.1)
    if not counts[ANCHORED]:
        numbers[LAST_LAMBDA] = numbers[REACHED]
    for i in watched:
        vectors[MISS, i] += vectors[EXACT, i] - vectors[G, i]
        vectors[ANCHOR, i] = vectors[W, i]
        vectors[G, i] = vectors[ANCHOR_G, i] = vectors[EXACT, i]
        vectors[PUSH, i] = 0.0
        if not counts[ANCHORED]:
            vectors[LAST_W, i], vectors[LAST_G, i] = vectors[W, i], vectors[G, i]
            vectors[MISS, i] = 0.0
    counts[ANCHORED] = 1
    return True


@subroutine
def _forecast(
    curvature: Curvature, fold: int, vectors: Floats, state: ActiveSet, pace: float, is_new: bool
) -> None:
    """Expect the Hessian to miss on the next step as it did on the last, or would have if new."""
    free = state.free[: state.free[-1]]
    if is_new:
        multiply(curvature, fold, vectors[TREND_W], state.watched, free, state.scratch, state.work)
        for i in free:
            vectors[TREND_MISS, i] = vectors[TREND_G, i] - state.scratch[i]
    for i in free:
        push = pace * vectors[TREND_MISS, i]
        vectors[G, i] += push
        vectors[PUSH, i] += push
        vectors[MISS, i] += push


@subroutine
def _note_trend(vectors: Floats, numbers: Floats, watched: Ints) -> None:
    for i in watched:
        vectors[TREND_W, i] = vectors[W, i] - vectors[LAST_W, i]
        vectors[TREND_G, i] = vectors[G, i] - vectors[LAST_G, i]
        vectors[TREND_MISS, i], vectors[MISS, i] = vectors[MISS, i], 0.0
        numbers[LOSS] += (vectors[G, i] + vectors[LAST_G, i]) * vectors[TREND_W, i] / 2
        vectors[LAST_W, i], vectors[LAST_G, i] = vectors[W, i], vectors[G, i]
    numbers[TREND_SPAN] = max(numbers[LAST_LAMBDA] - numbers[REACHED], 0.0)
    numbers[LAST_LAMBDA] = numbers[REACHED]


@subroutine
def _walk_fold(
    curvature: Curvature,
    walk: Walk,
    goal: Goal,
    fold: int,
    lambdas: Floats,
    out: Floats,
    work: Workspace,
) -> None:
    vectors, counts, numbers = walk.vectors[fold], walk.counts[fold], walk.numbers[fold]
    watched = walk.watched[fold, : counts[WATCHED]]
    terms = Terms(walk.factor, walk.lower[fold], walk.upper[fold], walk.spread[fold])
    state = ActiveSet(
        vectors[W], vectors[G], watched, walk.triangle[fold], walk.free[fold],
        vectors[SIDE], vectors[PADDING], numbers, vectors[STEP], vectors[SCRATCH], work,
    )  # fmt: skip
    if counts[STATUS] == WANTS_GRADIENT:
        strength = lambdas[counts[PLACE]]
        if not _take_gradient(vectors, counts, numbers, terms, state, goal, strength):
            return
        counts[FRESH] += 1
        worn = numbers[WASTED] >= numbers[PRICE] and numbers[DRIFT] > 2 * _LEAST_DRIFT
        if counts[STALE] or (not goal.is_quadratic and (worn or numbers[DRIFT] > 0.5)):
            counts[STATUS] = WANTS_CURVATURE
            return
    elif counts[STATUS] == WANTS_CURVATURE:
        release(state)
        numbers[DRIFT] = min(numbers[DRIFT], 0.05)
        counts[STALE] = counts[FRESH] = 0
        numbers[WASTED], counts[OUTDATED] = 0.0, 2

    counts[STATUS] = DONE
    while counts[PLACE] < len(lambdas):
        strength = lambdas[counts[PLACE]]
        # Between two changes of the active set, a path is close to straight in lambda.
        pace = (numbers[REACHED] - strength) / numbers[TREND_SPAN]
        is_forecast = counts[TRIES] == 0 and not goal.is_quadratic and 0 < pace < 1.5
        if is_forecast:
            _forecast(curvature, fold, vectors, state, pace, counts[OUTDATED] > 0)
        l1, l2 = strength * goal.l1_ratio, strength * (1 - goal.l1_ratio)
        outcome = TOO_MANY
        if not counts[SWEEPS]:
            # Through the rows, making sure of a forecast costs as much as the gradient would.
            near = counts[TRIES] > 0
            rough = is_forecast and curvature.matrix.size == 0
            outcome = minimise(
                curvature, fold, terms, state, l1, l2, goal.relative, goal.floor, near, rough
            )
        if outcome == TOO_MANY:
            release(state)
            counts[SWEEPS] = counts[SWEEPS] or _FALLBACK_SWEEPS
            outcome = sweep(
                curvature, fold, terms, state, l1, l2, goal.relative, goal.floor, counts[SWEEPS]
            )
        trusted = outcome == SOLVED and abs(vectors[W, 0]) < np.inf
        if trusted and not goal.is_quadratic:
            trusted = _is_trusted(vectors, numbers, terms, state, goal, is_forecast)
        if not trusted and counts[TRIES] < goal.most_tries:
            worse = max(numbers[DRIFT] - numbers[FRESH_DRIFT], 0)
            numbers[WASTED] += min(_WASTE * worse, 1) + (counts[TRIES] > 1)
            counts[TRIES] += 1
            counts[STATUS] = WANTS_GRADIENT
            break
        for i in watched:
            out[fold, counts[PLACE], i] = vectors[W, i]
        numbers[REACHED] = strength
        if counts[TRIES]:
            _note_trend(vectors, numbers, watched)
            counts[OUTDATED] -= 1
        counts[PLACE] += 1
        counts[TRIES] = 0


@kernel
def walk_on(
    curvature: Curvature, walk: Walk, goal: Goal, folds: Ints, lambdas: Floats, out: Floats
) -> None:
    """Advance the folds, whose wants have been met. Solutions go to out[fold, lambda]."""
    room, outputs, rows = 0, curvature.by_row.shape[1], curvature.base.shape[1]
    for fold in folds:
        room = min(max(room, walk.counts[fold, WATCHED]), walk.triangle.shape[1])
    work = Workspace(
        np.empty((BLAS_PAYS, room)),
        np.empty(room),
        np.empty((2, len(walk.factor)), np.int64),
        np.empty(1, np.int32),
        np.empty((outputs, rows)),
        np.empty((outputs, rows)),
        np.empty(rows),
        np.empty((2, room, rows), np.float32),
        np.empty((64, room), np.float32),
    )
    for fold in folds:
        _walk_fold(curvature, walk, goal, fold, lambdas, out, work)
