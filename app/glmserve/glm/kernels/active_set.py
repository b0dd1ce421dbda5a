"""Minimise a quadratic model plus the penalty exactly, by an active set.

A free coordinate lies between two of the penalty's break points. The free coordinates take Newton
steps together, through a Cholesky factor that is kept from one call to the next. Its ridge term
may be that of an earlier lambda; iterative refinement makes up for that until a new factor is
cheaper.
"""

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels import cholesky
from glmserve.glm.kernels.compiler import inlined
from glmserve.glm.kernels.curvature import Curvature, mean_curvature
from glmserve.glm.kernels.hessian import multiply, write_columns, write_triangle
from glmserve.glm.kernels.indirect import part
from glmserve.glm.kernels.penalty import (
    FoldPenalty,
    is_smooth,
    next_break,
    penalty_slope,
    violation,
)
from glmserve.glm.kernels.state import COLUMNS_AT_ONCE, Accuracy, FoldPath, Workspace

SOLVED, UNSOLVED, NO_ROOM = range(3)
_MOST_ROUNDS = 2_000
_MOST_STALLS = 4
# Up to this size, calling LAPACK takes longer than the arithmetic.
_FEW = 36


@inlined
def drop_factor(fold: FoldPath) -> None:
    """The next call frees again every coordinate that isn't at a break."""
    for place in range(fold.state.n_free):
        fold.sign[fold.free[place]] = 0.0
    fold.state.n_free = 0


@inlined
def tolerance_now(fold: FoldPath, penalty: FoldPenalty, accuracy: Accuracy) -> float:
    """The violation of optimality to accept, per unit of a feature's spread."""
    largest, has_entrants = 0.0, False
    for i in range(len(fold.w)):
        has_entrants |= fold.w[i] * penalty.factor[i] != 0
        if abs(fold.g[i]) > largest * fold.spread[i]:
            largest = abs(fold.g[i]) / fold.spread[i]
    wanted = min(accuracy.relative_violation * largest, fold.state.allowed_violation)
    # Without a ridge term, a slight violation may swap a feature for one that is nearly alike.
    # The first has none to swap with, and mustn't enter by the rounding of single precision.
    may_swap = has_entrants and not penalty.l2 and not fold.state.sweeps
    return max(wanted / 100 if may_swap else wanted, accuracy.least_violation)


@part
def _factorise(
    curvature: Curvature, fold: FoldPath, penalty: FoldPenalty, first: int, work: Workspace
) -> None:
    """Bring the free coordinates from place `first` on into the factor."""
    state, triangle, count = fold.state, fold.triangle, fold.state.n_free
    unit = mean_curvature(curvature, fold.number) + 1e-30
    while first < count:
        if first == 0:
            state.ridge, state.refinements = penalty.l2, 0
        is_whole = first == 0 and count > _FEW
        last = count if is_whole else min(first + COLUMNS_AT_ONCE, count)
        chosen, columns = fold.free[:last], triangle if is_whole else work.columns[: last - first]
        if is_whole:
            write_triangle(curvature, fold.number, chosen, triangle, work)
        else:
            write_columns(curvature, fold.number, chosen, chosen[first:], columns, work)
        for place in range(first, last):
            i = chosen[place]
            size = abs(columns[place - first, place]) + unit * fold.spread[i] ** 2
            fold.shift[i] = state.ridge * penalty.factor[i] + state.damping * size
            columns[place - first, place] += fold.shift[i]
        if is_whole:
            is_definite = cholesky.factorise(triangle, count, work.failure)
        else:
            is_definite = cholesky.extend(triangle, first, columns)
        if not is_definite and state.damping > 1:
            return
        state.damping *= 1 if is_definite else 30
        first = last * is_definite


@inlined
def _list_fixed(fold: FoldPath, fixed: Ints) -> int:
    """List the coordinates that aren't free, and count them."""
    count = 0
    for i in range(len(fold.w)):
        fixed[count] = i
        count += fold.sign[i] == 0
    return count


@inlined
def _admit(
    fold: FoldPath,
    penalty: FoldPenalty,
    tolerance: float,
    leave: bool,
    ahead: float,
    work: Workspace,
) -> int:
    """Free the coordinates that are off a break and, if they may `leave` one, the worst violators.

    Violations are judged `ahead` secants from now. Gives the number freed, or -1 for lack of room.
    """
    state, w, sign, free = fold.state, fold.w, fold.sign, fold.free
    count = before = state.n_free
    # The violators take the first places of the list as it is read.
    listed, sizes, violators, worst = work.lists[1], work.scratch, 0, 0.0
    for i in listed[: _list_fixed(fold, listed)]:
        if is_smooth(penalty, i, w[i]):
            if count == len(free):
                state.n_free = count
                return -1
            sign[i], free[count] = (1.0 if w[i] >= 0 else -1.0), i
            count += 1
        elif leave:
            g = fold.g[i] + (ahead * fold.secant_g[i] if ahead else 0.0)
            size = violation(penalty, i, w[i], g)
            if abs(size) > tolerance * fold.spread[i]:
                listed[violators], sizes[violators] = i, size / fold.spread[i]
                violators, worst = violators + 1, max(worst, abs(sizes[violators]))
    # Many that violate now won't once the worst have moved.
    most = min(10 + count // 2, len(free) - count)
    cut = 0.0
    if violators > most:
        low, cut = 0.0, worst * (1 - 1e-9)
        for _ in range(10):
            middle, above = (low + cut) / 2, 0
            for place in range(violators):
                above += abs(sizes[place]) > middle
            if above > most:
                low = middle
            else:
                cut = middle
    for place in range(violators):
        if abs(sizes[place]) > cut and count < len(free):
            i = free[count] = listed[place]
            sign[i] = 1.0 if (w[i] if w[i] != 0 else sizes[place]) > 0 else -1.0
            count += 1
    state.n_free = count
    return -1 if violators and count == before else count - before


@inlined
def _newton_step(fold: FoldPath, penalty: FoldPenalty, work: Workspace) -> bool:
    """Cut short at the first break. True if coordinates stopped at one."""
    state, w, free, residual = fold.state, fold.w, fold.free, work.residual
    count, direction, limits = state.n_free, work.columns[0], work.columns[1]
    for place in range(count):
        direction[place] = -residual[place]
    cholesky.solve(fold.triangle, count, work.columns[:1])
    length = 1.0
    for place in range(count):
        i, change = free[place], direction[place]
        limits[place] = next_break(penalty, i, fold.sign[i], change)
        if change != 0:
            length = min(length, max((limits[place] - w[i]) / change, 0.0))
    for place in range(count - 1, -1, -1):
        i, change, limit = free[place], direction[place], limits[place]
        stops = change != 0 and (limit - w[i]) / change <= length * (1 + 1e-12)
        change = limit - w[i] if stops else length * change
        w[i] = limit if stops else w[i] + change
        work.step[i] += change
        not_in_factor = penalty.l2 * penalty.factor[i] - fold.shift[i]
        residual[place] = (1 - length) * residual[place] + not_in_factor * change
        if stops:
            cholesky.delete(fold.triangle, state.n_free, place)
            state.n_free -= 1
            for later in range(place, state.n_free):
                free[later], residual[later] = free[later + 1], residual[later + 1]
            fold.sign[i] = 0.0
    return state.n_free < count


@inlined
def _is_stationary(fold: FoldPath, residual: Floats, tolerance: float) -> bool:
    place, count = 0, fold.state.n_free
    while place < count and abs(residual[place]) <= tolerance * fold.spread[fold.free[place]]:
        place += 1
    return place == count


@part
def minimise(
    curvature: Curvature,
    fold: FoldPath,
    penalty: FoldPenalty,
    accuracy: Accuracy,
    ahead: float,
    inexact: bool,
    work: Workspace,
) -> int:
    """Coordinates that will violate optimality `ahead` secants from now may enter at once.

    An `inexact` answer stops once some have entered, and leaves the others' gradient behind.
    """
    state, w, g, sign, free = fold.state, fold.w, fold.g, fold.sign, fold.free
    residual, moved = work.residual, work.lists[0]
    # Counted in solves.
    factor_cost = 2 + state.n_free / 25 + curvature.base.shape[1] / 10
    if penalty.l2 > state.ridge or (
        penalty.l2 < state.ridge and state.refinements + 4 >= factor_cost
    ):
        drop_factor(fold)
    stalls = 0
    for turn in range(_MOST_ROUNDS):
        tolerance, kept = tolerance_now(fold, penalty, accuracy), state.n_free
        if inexact and penalty.l2 < state.ridge:
            tolerance = max(tolerance, 3 * state.allowed_violation)
        for place in range(kept):
            i = free[place]
            residual[place] = g[i] + penalty_slope(penalty, i, w[i], sign[i])
        stationary = _is_stationary(fold, residual, tolerance) or stalls > 1
        ahead = 0.0 if stationary or turn else ahead
        # Near the answer, coordinates may enter before the free ones have moved.
        leave = (stationary or state.iterations > 0 or ahead > 0) and kept > 0
        admitted = _admit(fold, penalty, tolerance, leave, ahead, work)
        if admitted < 0:
            return NO_ROOM
        if stationary and admitted == 0 and kept > 0:
            return SOLVED
        _factorise(curvature, fold, penalty, kept, work)
        count = state.n_free
        for place in range(count):
            i = moved[place] = free[place]
            residual[place] = g[i] + penalty_slope(penalty, i, w[i], sign[i])
        spare = 3
        while spare and not _is_stationary(fold, residual, tolerance):
            if _newton_step(fold, penalty, work):
                continue
            if not penalty.l2 < state.ridge:
                spare -= 1
            elif state.refinements > 2 * factor_cost:
                _factorise(curvature, fold, penalty, 0, work)
            else:
                state.refinements += 1
        # The free coordinates' gradient follows from their residual; the rest needs a product.
        fixed = work.lists[1, : _list_fixed(fold, work.lists[1])]
        is_last = inexact and turn > 0 and stationary
        if len(fixed) and not is_last:
            multiply(curvature, fold.number, work.step, moved[:count], fixed, work)
            for place in range(len(fixed)):
                g[fixed[place]] += work.columns[0, place]
        for place in range(state.n_free):
            i = free[place]
            g[i] = residual[place] - penalty_slope(penalty, i, w[i], sign[i])
        changed = False
        for place in range(count):
            i = moved[place]
            changed |= (place < kept) == (sign[i] == 0)
            work.step[i] = 0.0
        if is_last:
            return UNSOLVED
        # Rounding, or a direction flatter than the damping, can leave nothing more to gain.
        stalls = 0 if changed and state.n_free else stalls + 1
        if stalls > _MOST_STALLS:
            return SOLVED
    return UNSOLVED
