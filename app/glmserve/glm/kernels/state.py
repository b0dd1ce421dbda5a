"""What the Newton solver knows of each fold on its way along a lambda path.

Lengths and errors of weights are Euclidean, in units of each feature's spread.
"""

from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from glmserve.arrays import Floats, Ints

Records: TypeAlias = NDArray[np.void]

# What a fold waits for. The lowest is served first, so that no fold misses a shared pass.
DOUBLE_PRECISION, HESSIAN, NOTHING, GRADIENT, LAMBDAS = range(5)
# The most columns that join a factor together.
COLUMNS_AT_ONCE = 12


@cache
def record(fields: type) -> np.dtype[np.void]:
    """With a class's fields. Kernels read them as attributes, and Python by key."""
    return np.dtype(list(fields.__annotations__.items()))


class FoldState:
    waits_for: int
    position: int  # among the lambdas of this call
    iterations: int  # gradients asked for at this lambda
    n_watched: int
    n_free: int
    sweeps: int  # if not zero, this many sweeps of coordinate descent replace the active set

    ridge: float  # the L2 strength that is in the Cholesky factor
    refinements: int  # the solves that an outdated `ridge` has cost
    damping: float

    has_anchor: int
    needs_hessian: int
    hessian_age: int  # in gradients
    contraction: float  # the Hessian's relative error along the last step
    first_contraction: float  # the same when it was new
    extrapolation_contraction: float  # the same for a step whose model error was extrapolated
    wasted_passes: float
    hessian_cost: float  # in passes
    largest_share: float  # of one row in a Hessian that the folds share; 0 for its own

    strength: float  # the lambda that was last solved
    checked_strength: float
    secant_span: float  # the fall in lambda between the last two checked solutions
    old_secants: int  # positive while `secant_error` is that of an older Hessian

    null_squares: float  # held_out[0] at the start
    held_out_loss: float  # half the cross-validated deviance, estimated
    allowed_error: float
    allowed_violation: float  # of optimality in the quadratic model


class CoordinateHistory:
    anchor_w: float  # where the exact gradient was last taken
    anchor_g: float
    hessian_w: float  # where the Hessian was taken
    checked_w: float  # the last solution that took an exact gradient
    checked_g: float
    model_error: float  # the change in the gradient since then that the Hessian left out
    extrapolated: float  # the part of that which no exact gradient has confirmed
    secant_error: float  # the model error between the last two checked solutions


class PathState(NamedTuple):
    """Each array has a row a fold. `FoldPath` says what they hold.

    A fold's coordinates are those that it watches, side by side: the first `n_watched` of a row.
    """

    folds: Records
    history: Records
    w: Floats
    g: Floats
    exact: Floats
    held_out: Floats
    secant_w: Floats
    secant_g: Floats
    free: Ints
    triangle: Floats
    sign: Floats
    shift: Floats
    spread: Floats
    leverage: Floats
    lower: Floats
    upper: Floats
    factor: Floats


class FoldPath(NamedTuple):
    number: int
    state: FoldState
    history: Records
    w: Floats
    g: Floats  # the quadratic model's gradient at w
    exact: Floats  # the loss's gradient at w, which the caller fills in
    held_out: Floats  # likewise: the held-out rows' weighted slopes, summed to the powers 2 and 4
    secant_w: Floats  # the change between the last two checked solutions
    secant_g: Floats
    free: Ints  # the first `n_free` are the coordinates in the factor, in its order
    triangle: Floats  # the Cholesky factor
    sign: Floats  # of a free coordinate's weight, 1 or -1; 0 for the others
    shift: Floats  # what the factor adds to the Hessian's diagonal
    spread: Floats
    leverage: Floats  # by how many spreads the farthest row lies beyond the ordinary ones


class Accuracy(NamedTuple):
    is_quadratic: bool
    is_model_exact: bool  # whether the quadratic model's minimum needs no check
    curve_error: float  # the relative error to aim at in the cross-validated loss
    null_loss: float
    loss_power: float  # the held-out loss falls at most as the squared slopes to this power
    row_share: float  # turns a row's weighted slope into its part in that error
    least_sensitivity: float
    least_error: float  # the range of `allowed_error`
    most_error: float
    rounding: float  # the error that single precision leaves in the weights, or 0
    relative_violation: float
    least_violation: float
    least_damping: float
    most_iterations: int


class Terms(NamedTuple):
    """Scratch memory for the base columns that some features are made of."""

    members: Ints  # the features' places among the chosen coordinates
    owners: Ints  # the same, for each term
    columns: Ints
    scales: Floats
    sums: Floats  # (vectors, 4)


class Workspace(NamedTuple):
    """Scratch memory for subroutines, which can't allocate. `follow_path` gives the shapes."""

    step: Floats  # all zeros between uses
    scratch: Floats
    every: Ints  # 0, 1, 2, …
    lists: Ints
    terms: Terms
    columns: Floats
    residual: Floats
    failure: Ints
    eta: Floats
    slopes: Floats
    values: Floats
    features: Floats
    weighted: Floats
    rounded: Floats
    products: Floats
