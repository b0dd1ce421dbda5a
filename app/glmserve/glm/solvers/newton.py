"""Proximal Newton along a path, for all folds together: the driver of `kernels.newton`."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import numpy as np
from numba import typeof

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels import state as need
from glmserve.glm.kernels.assistant import start_assistants
from glmserve.glm.kernels.compiler import compile_soon
from glmserve.glm.kernels.curvature import Curvature, as_matrices
from glmserve.glm.kernels.newton import follow_path
from glmserve.glm.kernels.state import (
    Accuracy,
    CoordinateHistory,
    FoldState,
    PathState,
    Records,
    record,
)
from glmserve.glm.objective import Objective
from glmserve.glm.penalty import ElasticNet
from glmserve.glm.solvers.base import Options, Solutions

# docs/solver.md gives the reason for each of these.
_SINGLE_ROUNDING = 5e-7
_LEAST_DAMPING = 1e-12
_LONGEST_JUMP = 0.6


def _leverage(objective: Objective, sizes: Floats) -> Floats:
    """(folds, features): how far beyond the ordinary a row can lie, given base columns' sizes."""
    starts, columns, values, _ = objective.maps
    lengths, farthest = starts[1:] - starts[:-1], np.zeros(objective.spread.shape)
    by_entry = np.abs(values) * sizes[columns]
    if lengths.max() > 1:
        by_entry = np.maximum.reduceat(by_entry, starts[:-1][lengths > 0], axis=1)
    farthest[:, lengths > 0] = by_entry
    # About the largest of as many normal values as there are rows.
    ordinary = np.sqrt(2 * np.log(objective.n_rows)) + 0.5
    return np.asarray(np.maximum(farthest / objective.spread - ordinary, 0))


def _accuracy(objective: Objective, options: Options, leverage: float) -> Accuracy:
    held_out = ~objective.trains_on @ objective.segment_weights
    is_bounded = objective.family.curvature_bound is not None
    is_quadratic, sweeps = objective.family.is_quadratic, options.sweeps
    # Under squared loss the linear predictor has the target's unit.
    unit = objective.slope_size if is_quadratic else 1.0
    # One over the root of the effective number of rows.
    chance = float(np.linalg.norm(objective.row_weights) / objective.segment_weights.sum())
    violation = 0.0 if options.tight else 1e-7 if sweeps else 1e-5
    return Accuracy(
        is_model_exact=is_quadratic,
        is_quadratic=is_quadratic,
        # With many rows the folds err alike; with few, their errors partly cancel.
        curve_error=5e-5 if objective.n_rows <= 2_000 and is_bounded else 3e-5,
        null_loss=unit**2 / 2 if is_quadratic else objective.null_deviance / 2,
        loss_power=1.0 if is_bounded else 2.0,
        row_share=np.sqrt(np.count_nonzero(held_out)) / (held_out.sum() or 1.0),
        least_sensitivity=(chance if options.by_deviance else 2 + leverage) / unit,
        least_error=unit * 1e-9,
        most_error=unit * (1e-9 if options.tight else 1e-5 if sweeps else 1e-3),
        rounding=0.0,
        relative_violation=violation / (1 + leverage * is_quadratic),
        least_violation=objective.slope_size * (1e-9 if sweeps else 1e-12),
        least_damping=_LEAST_DAMPING,
        most_iterations=max(100, 50_000 // sweeps) if sweeps else 100,
    )


def path_from(states: Records, w: Floats, triangle: Floats, given: list[Floats]) -> PathState:
    """`given` are the last fields, which describe the coordinates."""
    g, exact, secant_w, secant_g, sign, shift = np.zeros((6, *w.shape))
    # Unsigned, since kernels test any other index for being negative.
    free: Any = np.zeros(triangle.shape[:2], np.uint32)
    return PathState(
        states, np.zeros(w.shape, record(CoordinateHistory)), w, g, exact, np.zeros((len(w), 2)),
        secant_w, secant_g, free, triangle, sign, shift, *given,
    )  # fmt: skip


@cache
def compile_beside(cores: int) -> None:
    """If the kernel is yet to be compiled, the other cores start on it while the job prepares."""
    if cores == 1 or follow_path.overloads:  # type: ignore[attr-defined]
        return
    none, cube = np.empty((0, 0)), np.empty((0, 0, 0))
    path = path_from(np.zeros(0, record(FoldState)), none, cube, [none] * 5)
    accuracy = Accuracy(*(kind() for kind in Accuracy.__annotations__.values()))
    arguments = as_matrices(cube), path, accuracy, np.empty(0, np.intp), none, cube
    if compile_soon(follow_path, tuple(map(typeof, arguments))):
        start_assistants(cores - 1)


class Newton(ABC):
    """A subclass says how the gradient and the Hessian are had."""

    def __init__(
        self,
        objective: Objective,
        penalty: ElasticNet,
        options: Options,
        curvature: Curvature,
        room: int,
        sizes: Floats,
    ) -> None:
        """`room` is the most free coordinates, and `sizes` bound the base columns' values."""
        self.objective, self.penalty, self.options = objective, penalty, options
        leverage = _leverage(objective, sizes)
        self.curvature, self.accuracy = curvature, _accuracy(objective, options, leverage.max())
        self.passing = objective
        """What passes are made on: in single precision, for as long as that serves."""
        self.shape = (objective.outputs, objective.n_features)
        folds, size = objective.n_folds, objective.outputs * objective.n_features
        self.states = states = np.zeros(folds, record(FoldState))
        w = (objective.start() if options.start is None else options.start).reshape(folds, size)
        factor = objective.factor[None].repeat(folds, 0)
        by_feature = objective.spread, leverage, objective.lower, objective.upper, factor
        given = [objective.by_coordinate(values) for values in by_feature]
        if objective.outputs > 1:
            # Only differences between classes count: the last one's unpenalised weights stay put.
            unbounded = np.isinf(objective.lower[-1]) & np.isinf(objective.upper[-1])
            held = size - self.shape[1] + np.flatnonzero((objective.factor == 0) & unbounded)
            given[2][:, held] = given[3][:, held] = w[:, held]
        self.path = path_from(states, w.copy(), np.empty((folds, room, room)), given)
        self.waits_for = states["waits_for"]
        self.waits_for[:] = need.GRADIENT
        states["n_watched"], states["sweeps"], states["needs_hessian"] = size, options.sweeps, 1
        states["damping"], states["contraction"], states["extrapolation_contraction"] = (
            _LEAST_DAMPING,
            0.1,
            1,
        )
        self.reached = None
        if options.start is None and not penalty.is_ridge:
            self.reached = penalty.entry(objective.null_gradient[-1], objective.factor)

    def weights(self, folds: Ints) -> Floats:
        return self.path.w.take(folds, 0).reshape(len(folds), *self.shape)

    def pass_in(self, passing: Objective) -> None:
        """Take gradients from this objective: our own, or its copy in single precision."""
        rounding = 0.0 if passing is self.objective else _SINGLE_ROUNDING
        unit = self.objective.slope_size if self.accuracy.is_quadratic else 1.0
        self.passing, self.accuracy = passing, self.accuracy._replace(rounding=rounding * unit)
        self.states["needs_hessian"] = 1

    def advance(self, lambdas: Floats) -> Solutions:
        previous, self.reached = self.reached, float(lambdas[-1])
        earlier = np.concatenate([[previous or 0], lambdas[:-1]])
        jumps = np.flatnonzero((lambdas < _LONGEST_JUMP * earlier) & (lambdas > 0))
        if len(jumps) == 0 or self.penalty.is_ridge or self.options.sweeps == 1:
            return self.solve(lambdas)
        # The active set changes little between close lambdas, so long jumps get some in between.
        steps = np.log(lambdas[jumps] / earlier[jumps]) / np.log(_LONGEST_JUMP)
        between = [
            np.geomspace(earlier[jump], lambdas[jump], min(2 + int(count), 30))[1:-1]
            for jump, count in zip(jumps, steps, strict=True)
        ]
        every = np.concatenate([lambdas, *between])
        order = np.argsort(-every, kind="stable")
        return self.solve(every[order]).at(np.flatnonzero(order < len(lambdas)))

    def solve(self, lambdas: Floats) -> Solutions:
        out = np.empty((self.objective.n_folds, len(lambdas), *self.shape))
        self.waits_for[self.waits_for == need.LAMBDAS] = need.NOTHING
        self.states["position"] = 0
        self.run(lambdas, out)
        return Solutions.whole(out)

    @abstractmethod
    def run(self, lambdas: Floats, out: Floats) -> None:
        """Meet the folds' needs until each has reached the last lambda."""


class ByPasses(Newton):
    """The folds that wait for the same thing are served together."""

    @abstractmethod
    def take_gradient(self, folds: Ints) -> None:
        """Fill `path.exact` and `path.held_out` for these folds, at their current weights."""

    @abstractmethod
    def take_hessian(self, folds: Ints) -> None:
        """Bring `curvature` up to date for these folds."""

    def run(self, lambdas: Floats, out: Floats) -> None:
        threads, on_step = self.objective.threads, self.options.on_step
        last = self.objective.all_folds[-1:]
        strengths, flat = self.penalty.strengths(lambdas), out.reshape(*out.shape[:2], -1)
        watched = int(self.states["n_watched"][-1])
        work = 8 * watched * (self.curvature.base.shape[1] or watched)
        work *= len(lambdas) if self.accuracy.is_model_exact else 1

        def follow(folds: Ints) -> None:
            follow_path(self.curvature, self.path, self.accuracy, folds, strengths, flat)

        while (needed := min(self.waits_for.tolist())) != need.LAMBDAS:
            folds = (self.waits_for == needed).nonzero()[0]
            if needed == need.DOUBLE_PRECISION:
                self.pass_in(self.objective)
                self.waits_for[folds] = need.GRADIENT
                continue
            if needed == need.HESSIAN:
                self.take_hessian(folds)
            elif needed == need.GRADIENT:
                self.take_gradient(folds)
            before = self.weights(last) if on_step else None
            if threads.count == 1 or len(threads.shares(len(folds), work * len(folds))) == 1:
                follow(folds)
            else:
                threads.map(follow, list(folds[:, None]), work * len(folds))
            if on_step and np.any(before != (after := self.weights(last))):
                on_step(after[0])
