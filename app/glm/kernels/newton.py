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
from app.glm.kernels.active_set import SOLVED, TOO_MANY, ActiveSet, Terms, minimise, release
from app.glm.kernels.compiler import kernel, subroutine
from app.glm.kernels.coordinate_descent import sweep
from app.glm.kernels.curvature import Curvature, multiply

WANTS_GRADIENT, WANTS_CURVATURE, DONE, RESUMING = range(4)
# Rows of Walk.vectors. The anchor is where the exact gradient was last taken; the push is the
# drift that has been forecast since; the trend is the change over the last step of the path.
W, G, SIDE, PADDING, STEP, SCRATCH, EXACT = range(7)
ANCHOR, ANCHOR_G, PUSH, LAST_W, LAST_G, TREND_W, TREND_G = range(7, 14)
# Columns of Walk.counts.
STATUS, PLACE, WATCHED, TRIES, WASTED, ANCHORED, STALE, SWEEPS, FRESH, UNFINISHED = range(10)
# Columns of Walk.numbers, after the three of an ActiveSet's notes.
DRIFT, LAST_LAMBDA, LAST_SPAN, PRICE = range(3, 7)
VECTORS, COUNTS, NUMBERS = 14, 10, 7

_LEAST_DRIFT = 0.02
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
    step_tolerance: float
    """The error to accept in the linear predictor, as a root mean square."""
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
def _missed(vectors: Floats, state: ActiveSet, spread: Floats) -> float:
    """How far the Hessian alone would have missed, given the exact gradient after its step."""
    count = state.free[-1]
    error = np.empty((1, count))
    for place in range(count):
        i = state.free[place]
        error[0, place] = vectors[EXACT, i] - vectors[G, i] + vectors[PUSH, i]
    cholesky.solve(state.triangle, count, error)
    total = 0.0
    for place in range(count):
        total += (error[0, place] * spread[state.free[place]]) ** 2
    return float(np.sqrt(total))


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
    if counts[ANCHORED] and not goal.is_quadratic and distance > 1e-9:
        l1, l2 = strength * goal.l1_ratio, strength * (1 - goal.l1_ratio)
        share = _safe_share(vectors, watched, terms.factor, l1, l2) if distance > 1e-5 else 1.0
        if share < 1:
            for i in watched:
                vectors[W, i] = vectors[ANCHOR, i] + share * (vectors[W, i] - vectors[ANCHOR, i])
            release(state)
            counts[STALE] = 1
            counts[TRIES] += 1
            return False
        drift = 0.3 if counts[SWEEPS] else _missed(vectors, state, terms.spread) / distance
        numbers[DRIFT] = min(max(drift, numbers[DRIFT] / 2, _LEAST_DRIFT), 0.9)
    for i in watched:
        vectors[ANCHOR, i] = vectors[W, i]
        vectors[G, i] = vectors[ANCHOR_G, i] = vectors[EXACT, i]
        vectors[PUSH, i] = 0.0
        if not counts[ANCHORED]:
            vectors[LAST_W, i], vectors[LAST_G, i] = vectors[W, i], vectors[G, i]
    counts[ANCHORED] = 1
    return True


@subroutine
def _forecast(
    curvature: Curvature, fold: int, vectors: Floats, state: ActiveSet, pace: float
) -> None:
    """Expect the Hessian to miss on the next step of the path as it did on the last."""
    free = state.free[: state.free[-1]]
    multiply(curvature, fold, vectors[TREND_W], state.watched, free, state.scratch)
    for i in free:
        push = pace * (vectors[TREND_G, i] - state.scratch[i])
        vectors[G, i] += push
        vectors[PUSH, i] += push


@subroutine
def _span(earlier: float, later: float) -> float:
    return float(np.log(earlier / later)) if 0 < later < earlier < np.inf else 0.0


@kernel
def walk_on(
    curvature: Curvature, walk: Walk, goal: Goal, folds: Ints, lambdas: Floats, out: Floats
) -> None:
    """Advance the folds, whose wants have been met. Solutions go to out[fold, lambda]."""
    for fold in folds:
        vectors, counts, numbers = walk.vectors[fold], walk.counts[fold], walk.numbers[fold]
        watched = walk.watched[fold, : counts[WATCHED]]
        terms = Terms(walk.factor, walk.lower[fold], walk.upper[fold], walk.spread[fold])
        state = ActiveSet(
            vectors[W], vectors[G], watched, walk.triangle[fold], walk.free[fold],
            vectors[SIDE], vectors[PADDING], numbers, vectors[STEP], vectors[SCRATCH],
        )  # fmt: skip
        if counts[STATUS] == WANTS_GRADIENT:
            strength = lambdas[counts[PLACE]]
            if not _take_gradient(vectors, counts, numbers, terms, state, goal, strength):
                continue
            counts[FRESH] += 1
            worn = counts[WASTED] >= numbers[PRICE] and numbers[DRIFT] > 2 * _LEAST_DRIFT
            if counts[STALE] or (not goal.is_quadratic and (worn or numbers[DRIFT] > 0.5)):
                counts[STATUS] = WANTS_CURVATURE
                continue
        elif counts[STATUS] == WANTS_CURVATURE:
            release(state)
            numbers[DRIFT] = min(numbers[DRIFT], 0.05)
            counts[STALE] = counts[WASTED] = counts[FRESH] = 0

        counts[STATUS] = DONE
        while counts[PLACE] < len(lambdas):
            strength = lambdas[counts[PLACE]]
            span = _span(numbers[LAST_LAMBDA], strength)
            if counts[TRIES] == 0 and not goal.is_quadratic and numbers[LAST_SPAN] > 0:
                _forecast(curvature, fold, vectors, state, min(span / numbers[LAST_SPAN], 1.5))
            l1, l2 = strength * goal.l1_ratio, strength * (1 - goal.l1_ratio)
            outcome = TOO_MANY
            if not counts[SWEEPS]:
                outcome = minimise(curvature, fold, terms, state, l1, l2, goal.relative, goal.floor)
            if outcome == TOO_MANY:
                release(state)
                counts[SWEEPS] = counts[SWEEPS] or _FALLBACK_SWEEPS
                outcome = sweep(
                    curvature, fold, terms, state, l1, l2, goal.relative, goal.floor, counts[SWEEPS]
                )
            distance = _distance(vectors, watched, terms.spread)
            doubt = (numbers[DRIFT] / (1 - numbers[DRIFT]) + distance) * distance
            if outcome != SOLVED or not (goal.is_quadratic or doubt <= goal.step_tolerance):
                if counts[TRIES] < goal.most_tries:
                    counts[WASTED] += counts[TRIES] > 0
                    counts[TRIES] += 1
                    counts[STATUS] = WANTS_GRADIENT
                    break
                counts[UNFINISHED] += 1
            for i in watched:
                out[fold, counts[PLACE], i] = vectors[W, i]
                vectors[TREND_W, i] = vectors[W, i] - vectors[LAST_W, i]
                vectors[TREND_G, i] = vectors[G, i] - vectors[LAST_G, i]
                vectors[LAST_W, i], vectors[LAST_G, i] = vectors[W, i], vectors[G, i]
            numbers[LAST_LAMBDA], numbers[LAST_SPAN] = strength, span
            counts[PLACE] += 1
            counts[TRIES] = 0
