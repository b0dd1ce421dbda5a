"""Newton's method where each fold's Hessian fits in memory as a matrix."""

import numpy as np
from scipy.linalg.lapack import dpotrf

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels.curvature import Curvature, as_matrices
from glmserve.glm.kernels.few_rows import FewRows, follow_few_rows
from glmserve.glm.kernels.maps import feature_moments
from glmserve.glm.objective import Objective
from glmserve.glm.penalty import ElasticNet
from glmserve.glm.solvers.base import Options, Solutions
from glmserve.glm.solvers.newton import ByPasses, Newton

# With fewer rows a coordinate, the folds' Hessians differ too much to be shared.
_ROWS_TO_SHARE = 25
# So they do if a fold holds out this much of the rows' variance along any direction.
_MOST_HELD_OUT = 0.7
# Numbers in the Hessians, and in their rows' curvature, that are worked out together.
_AT_ONCE = 500_000
# Rounding to single precision would swamp a weaker penalty, relative to the slopes.
_LEAST_FOR_SINGLE = 1e-5
# With more rows times coordinates, sharing passes between folds gains more than Python costs.
_FEW_NUMBERS, _FEW_COORDINATES = 40_000, 64


def _empty_matrices(objective: Objective) -> Curvature:
    size = objective.outputs * objective.n_features
    return as_matrices(np.empty((objective.n_folds, size, size)))


class OnMoments(ByPasses):
    """Squared loss: after the one pass that gives the moments, the rows aren't needed."""

    def __init__(self, objective: Objective, penalty: ElasticNet, options: Options) -> None:
        data, curvature = objective.data, _empty_matrices(objective)
        objective.prepare_grams()
        objective.threads.map(
            lambda fold: objective.gram(fold, curvature.matrix[fold]),
            range(objective.n_folds),
            10 * curvature.matrix.size,
        )
        # This loss feels rows only through their mean square.
        squares = np.array([moments.diagonal() for moments in data.moments]).T
        sizes = np.sqrt((squares / data.segment_weights).max(axis=1))
        super().__init__(objective, penalty, options, curvature, objective.n_features, sizes)

    def take_gradient(self, folds: Ints) -> None:
        change = self.path.w.copy()
        change[:, 0] -= self.objective.data.null_intercept[0]
        product = np.matmul(self.curvature.matrix, change[:, :, None])[:, :, 0]
        self.path.exact[:] = self.objective.null_gradient[:, 0] + product

    def take_hessian(self, folds: Ints) -> None:
        """It never changes."""


class OnFewRows(Newton):
    """Classes on a small table: one kernel takes every pass, on each fold's own features."""

    @staticmethod
    def suits(objective: Objective, options: Options) -> bool:
        size = objective.outputs * max(objective.n_features, objective.width)
        is_small = size <= _FEW_COORDINATES and size * objective.n_rows <= _FEW_NUMBERS
        is_plain = objective.data.offset is None and not options.on_step and not options.sweeps
        return objective.family.is_classifier and is_small and is_plain

    def __init__(self, objective: Objective, penalty: ElasticNet, options: Options) -> None:
        data, folds = objective.data, objective.all_folds
        size = objective.outputs * objective.n_features
        curvature = _empty_matrices(objective)
        super().__init__(objective, penalty, options, curvature, size, data.column_sizes())
        self.states["hessian_cost"] = 1 + size / 8
        each = objective.to_base(np.eye(objective.n_features)[None].repeat(len(folds), 0), folds)
        features = each @ data.design.dense_block(data.design.all_rows)
        shares = objective.row_shares(folds)
        self.rows = FewRows(features, data.y, shares, (shares == 0) * data.row_weights)

    def run(self, lambdas: Floats, out: Floats) -> None:
        strengths, flat = self.penalty.strengths(lambdas), out.reshape(*out.shape[:2], -1)
        follow_few_rows(self.curvature, self.path, self.accuracy, strengths, flat, self.rows)


class OnRows(ByPasses):
    """Any loss: one pass over the rows gives every fold's gradient."""

    def __init__(self, objective: Objective, penalty: ElasticNet, options: Options) -> None:
        data, outputs, rows = objective.data, objective.outputs, objective.n_rows
        if options.tight or options.sweeps or len(data.design.indicators):
            passing, sizes = objective, data.column_sizes()
        else:
            passing, sizes = objective.in_single_precision()
        size = outputs * objective.n_features
        super().__init__(objective, penalty, options, _empty_matrices(objective), size, sizes)
        self.pass_in(passing)
        if rows > _ROWS_TO_SHARE * size and objective.n_folds > 1 and not options.sweeps:
            objective.prepare_grams()
            share = data.row_weights.max() / data.segment_weights.sum()
            alike = objective.threads.map(self._is_like_all_rows, range(objective.n_folds), size**3)
            self.states["largest_share"] = share * np.array(alike)
        self.shared = np.empty(0)
        self.shared_version = self.shared_age = 0
        self.version_held = np.zeros(objective.n_folds, np.int64)
        # In units of one fold's share of a pass.
        entries = data.design.entries_per_row
        one_pass = outputs * rows * (2 * entries + 40) + 20 * size**2 + 1e5
        moments = outputs * (outputs + 1) * rows * (entries + 10) ** 2 / 4 + 1e6
        self.moments_cost = moments / one_pass
        self.factor_cost = 0.5 + (size**3 / 8 + 40 * size**2) / one_pass

    def _is_like_all_rows(self, fold: int) -> bool:
        objective, data = self.objective, self.objective.data
        if objective.trains_on[fold].all():
            return True
        held_out = data.moments_of(~objective.trains_on[fold])
        excess = _MOST_HELD_OUT * data.all_moments - held_out
        matrix = np.empty((objective.n_features,) * 2)
        feature_moments(
            objective.maps, fold, excess[None, None], 1 / data.segment_weights.sum(), matrix
        )
        matrix.flat[:: len(matrix) + 1] += 1e-10 * objective.spread[fold] ** 2
        return bool(dpotrf(matrix.T, overwrite_a=True, clean=False)[1] == 0)

    def solve(self, lambdas: Floats) -> Solutions:
        is_weak = lambdas[-1] < _LEAST_FOR_SINGLE * self.objective.slope_size
        if is_weak and self.accuracy.rounding:
            self.pass_in(self.objective)
        return super().solve(lambdas)

    def take_gradient(self, folds: Ints) -> None:
        gradient, self.path.held_out[folds] = self.passing.gradient(self.weights(folds), folds)
        if self.shape[0] > 1:
            # The classes' gradients sum to zero. Rounding would push along that flat direction.
            gradient -= np.add.reduce(gradient, axis=1, keepdims=True) / self.shape[0]
        self.path.exact[folds] = gradient.reshape(len(folds), -1)
        self.shared_age += 1

    def take_hessian(self, folds: Ints) -> None:
        objective, states, out = self.passing, self.states, self.curvature.matrix
        shares = states["largest_share"] > 0
        cost = self.moments_cost / np.maximum(shares * shares.sum(), 1)
        states["hessian_cost"] = self.factor_cost + cost
        sharers, others = folds[shares[folds]], folds[~shares[folds]]
        if len(sharers):
            if self.shared_age > 4 or (self.version_held[sharers] == self.shared_version).any():
                # Taken over all rows, it has curvature along every fold's features.
                base = objective.to_base(self.weights(sharers[-1:]), sharers[-1:])
                evenly = np.full_like(objective.shares[:1], 1 / objective.segment_weights.sum())
                self.shared, self.shared_age = objective.data.hessian(base, evenly)[0], 0
                self.shared_version += 1
                states["wasted_passes"][shares] = np.inf
            self.version_held[sharers] = self.shared_version
        for fold in sharers.tolist():
            feature_moments(objective.maps, fold, self.shared, 1.0, out[fold])
        at_once = max(1, _AT_ONCE // (self.shape[0] ** 2 * objective.n_rows + out[0].size))
        for first in range(0, len(others), at_once):
            some = others[first : first + at_once]
            base = objective.to_base(self.weights(some), some)
            hessians = objective.data.hessian(base, objective.shares[some])
            for fold, hessian in zip(some.tolist(), hessians, strict=True):
                feature_moments(objective.maps, fold, hessian, 1.0, out[fold])
