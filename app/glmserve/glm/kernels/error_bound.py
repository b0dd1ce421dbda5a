"""Whether a step is near enough to the optimum for the held-out loss. See docs/solver.md."""

import math

from glmserve.glm.kernels.compiler import inlined, subroutine
from glmserve.glm.kernels.state import Accuracy, FoldPath, PathState

# The share by which the ordinary rows' Hessian may change, per unit of a step's length.
BENDING = 0.3


@subroutine
def movement(fold: FoldPath) -> tuple[float, float, float, float]:
    """The length of the step from the anchor; how far an outlying row's linear predictor may have
    moved since the anchor, and since the Hessian; and the step's error from such rows."""
    length = since_anchor = since_hessian = hidden = 0.0
    for i in range(len(fold.w)):
        step = abs(fold.w[i] - fold.history[i].anchor_w) * fold.spread[i]
        moved = abs(fold.w[i] - fold.history[i].hessian_w) * fold.spread[i] * fold.leverage[i]
        length += step * step
        hidden += ((moved + fold.state.largest_share * fold.leverage[i] ** 2) * step) ** 2
        since_anchor = max(since_anchor, step * fold.leverage[i])
        since_hessian = max(since_hessian, moved)
    return math.sqrt(length), since_anchor, since_hessian, math.sqrt(hidden)


@subroutine
def held_out_loss(path: PathState, accuracy: Accuracy) -> float:
    """From the fall in the held-out rows' squared slopes, which a pass gives for nothing."""
    now = first = 1e-300
    for f in range(len(path.folds)):
        state, squares = path.folds[f], path.held_out[f, 0]
        state.null_squares = state.null_squares or squares
        now += squares if squares < state.null_squares else state.null_squares
        first += state.null_squares
    return float(accuracy.null_loss * (now / first) ** accuracy.loss_power)


@subroutine
def allow_error(fold: FoldPath, accuracy: Accuracy, curvature: float, moved: float) -> None:
    """Work out the error in the weights that changes the held-out loss by `curve_error`.

    An outlying row's linear predictor may have `moved` since its slope was measured.
    """
    systematic = leverage = 0.0
    for i in range(len(fold.w)):
        leverage = max(leverage, fold.leverage[i])
        systematic += (fold.g[i] * (fold.w[i] != 0) / fold.spread[i]) ** 2
    loss, share = fold.state.held_out_loss, accuracy.row_share
    squares, fourths = fold.held_out[0], fold.held_out[1]
    # If a few rows have most of the squares, chance doesn't average their errors out.
    chance = share * math.sqrt(squares) * (1 + 4 * (fourths / (squares * squares + 1e-300)) ** 1.5)
    chance = max(chance, accuracy.least_sensitivity * loss)
    # An error is spread over the free coordinates, and only one of them has that leverage.
    outlying = share * math.sqrt(math.sqrt(fourths)) * leverage * math.exp(moved)
    outlying /= min(math.sqrt(fold.state.n_free + 1.0), 3.0)
    by_slope = accuracy.curve_error * loss / (math.sqrt(systematic) + chance + outlying)
    by_curvature = math.sqrt(accuracy.curve_error * loss / curvature) / (1 + leverage / 10)
    # An overflow gives NaN.
    allowed = min(by_slope, by_curvature, accuracy.most_error) if by_slope > 0 else 0.0
    fold.state.allowed_error = max(allowed, accuracy.least_error)
    fold.state.allowed_violation = fold.state.allowed_error * curvature / 3


@inlined
def needs_double_precision(fold: FoldPath, accuracy: Accuracy) -> bool:
    """If rounding fills the allowed error, spoils the Hessian's factor, or stops progress."""
    state = fold.state
    is_slow = state.iterations > 10 or state.damping > 1e3 * accuracy.least_damping
    return accuracy.rounding > 0 and (is_slow or state.allowed_error < 2 * accuracy.rounding)


@subroutine
def is_accurate(fold: FoldPath, accuracy: Accuracy, curvature: float, extrapolated: bool) -> bool:
    """Whether the step from the anchor can be taken without a look at the gradient."""
    state = fold.state
    length, since_anchor, since_hessian, hidden = movement(fold)
    rate = state.contraction / (1 - state.contraction)
    error = length * (min(rate, state.extrapolation_contraction) if extrapolated else rate)
    if not accuracy.is_quadratic:
        # The contraction is that of the whole step, and may hide that of one outlying row.
        error = max(error, hidden * math.exp(since_hessian / 2)) + BENDING * length**2
        if since_anchor > 0.1:
            allow_error(fold, accuracy, curvature, since_anchor)
    # Off a path, the contraction was measured along long steps, and says less about the last one.
    margin = 10 if state.secant_span == 0 else 1
    return bool(margin * error + accuracy.rounding <= state.allowed_error)
