"""Newton's method with more features than rows.

Each fold watches only the features that are in its model or look likely to enter. After a few
lambdas, one matrix product checks all the others, for all folds; a fold that overlooked one goes
back to before it should have entered. Memory sets the pace, so the rows are held in single
precision; gradients are taken in double precision only where the error bound asks for it.
"""

import numpy as np

from glmserve.arrays import Bools, Floats, Ints
from glmserve.glm.kernels.curvature import Curvature, correlate_watched, predict_watched
from glmserve.glm.kernels.state import GRADIENT
from glmserve.glm.objective import Objective
from glmserve.glm.penalty import ElasticNet
from glmserve.glm.shape import wide_room
from glmserve.glm.solvers.base import Options, Solutions
from glmserve.glm.solvers.newton import Newton
from glmserve.glm.survival import SurvivalData

# Above the rounding error of a Hessian in single precision.
_SINGLE_DAMPING = 3e-7
# A stretch ends before lambda falls below this share of where it began.
_STRETCH = 0.78
# A feature is watched if its gradient is forecast to come this close to the threshold.
_NEARLY = 0.92
# One that comes this close unwatched may have crossed it between two checks.
_TOO_NEARLY = 0.99


class OnWatchedFeatures(Newton):
    def __init__(
        self,
        objective: Objective,
        penalty: ElasticNet,
        options: Options,
        single: Objective,
        sizes: Floats,
    ) -> None:
        """`single` and `sizes` are the objective's `in_single_precision`."""
        outputs, rows, folds = objective.outputs, objective.n_rows, objective.all_folds
        data, base = objective.data, single.data.design.dense
        by_row, shared = (
            np.zeros((len(folds), k, rows)) for k in (outputs, outputs * (outputs > 1))
        )
        order = data.timeline.order if isinstance(data, SurvivalData) else np.empty(0, np.intp)
        coupling, no_matrix = np.zeros((len(folds), 3, len(order))), np.empty((0, 0, 0))
        curvature = Curvature(no_matrix, base, by_row, shared, single.maps, order, coupling)
        room = wide_room(rows, objective.n_features, outputs, penalty.is_lasso)
        super().__init__(objective, penalty, options, curvature, room, sizes)
        self.single, path = single, self.path
        self.pass_in(objective if options.tight else single)
        self.states["hessian_cost"], self.states["damping"] = 3, _SINGLE_DAMPING
        self.accuracy = self.accuracy._replace(least_damping=_SINGLE_DAMPING)
        self.is_watched = np.zeros(path.w.shape, np.bool_)
        self.n_watched = np.zeros(len(folds), np.int64)
        self.threshold = np.where(path.lower < path.upper, penalty.threshold(path.factor), np.inf)
        self._watch(folds, path.w != 0)
        if options.start is None and not objective.is_bounded:
            self.gradient = objective.null_gradient.reshape(path.w.shape).copy()
        else:
            self.gradient = self._whole_gradient(folds)
        self.earlier_gradient = self.gradient.copy()
        self.gradient_lambda = self.earlier_lambda = self.reached or 0.0

    def pass_in(self, passing: Objective) -> None:
        super().pass_in(passing)
        if passing is self.objective:
            # The Hessian keeps single precision, whose error has to be iterated away.
            self.accuracy = self.accuracy._replace(is_model_exact=False)

    def _eta(self, folds: Ints) -> Floats:
        path, offset = self.path, self.objective.data.offset
        eta = predict_watched(self.curvature, folds, path.watched, self.n_watched, path.w)
        return eta if offset is None else eta + offset

    def _slopes(self, folds: Ints, held_out: Floats | None = None) -> Floats:
        data, shares = self.objective.data, self.objective.shares[folds]
        return data.weigh(data.slopes(self._eta(folds), shares), shares, 0, held_out)

    def take_gradient(self, folds: Ints) -> None:
        path = self.path
        if self.passing is self.objective:
            used, weights = self._watched_features(), self.weights(folds)
            gradient, part = np.zeros_like(weights), self.objective.keeping(used)
            gradient[..., used], held_out = part.gradient(weights[..., used], folds)
            path.exact[folds] = gradient.reshape(len(folds), -1)
        else:
            held_out = np.zeros((len(folds), 2))
            slopes = self._slopes(folds, held_out)
            correlate_watched(
                self.curvature, folds, path.watched, self.n_watched, slopes, path.exact
            )
        path.held_out[folds] = held_out

    def take_hessian(self, folds: Ints) -> None:
        data, shares = self.objective.data, self.objective.shares[folds]
        for field, values in data.row_curvature(self._eta(folds), shares).items():
            getattr(self.curvature, field)[folds] = values

    def _whole_gradient(self, folds: Ints) -> Floats:
        """(len(folds), coordinates)"""
        if self.passing is self.objective:
            return self.objective.gradient(self.weights(folds), folds)[0].reshape(len(folds), -1)
        base = self.curvature.base
        slopes = self._slopes(folds).reshape(-1, base.shape[1])
        unit = np.abs(slopes).max() + 1e-300
        scaled = np.ascontiguousarray(slopes.T / unit, np.float32)
        sums = np.empty((len(slopes), len(base)))
        # Blocks this small are multiplied in place; larger ones are first copied.
        size = max(16, 900_000 // scaled.size)
        for first in range(0, len(base), size):
            sums[:, first : first + size] = (base[first : first + size] @ scaled).T
        sums *= unit
        by_fold = sums.reshape(len(folds), -1, len(base))
        return self.single.from_base(by_fold, folds).reshape(len(folds), -1)

    def _watched_features(self) -> Ints:
        anywhere = self.is_watched.reshape(-1, self.objective.n_features).any(axis=0)
        return np.union1d(0, np.flatnonzero(anywhere))

    def _watch(self, folds: Ints, chosen: Bools) -> None:
        """Have the folds start again from where they are, with these coordinates."""
        self.is_watched[folds] = chosen
        for fold, mask in zip(folds.tolist(), chosen, strict=True):
            coordinates = mask.nonzero()[0]
            self.path.watched[fold, : len(coordinates)] = coordinates
            self.n_watched[fold] = len(coordinates)
        self.states["n_watched"] = self.n_watched
        self.waits_for[folds], self.states["has_anchor"][folds] = GRADIENT, 0

    def _likely(self, strength: float) -> Bools:
        forecast = self.gradient - self.earlier_gradient
        last_step = self.earlier_lambda - self.gradient_lambda
        forecast *= min((self.gradient_lambda - strength) / last_step, 2) if last_step > 0 else 0
        forecast += self.gradient
        likely: Bools = np.abs(forecast, out=forecast) >= _NEARLY * strength * self.threshold
        likely |= (self.path.w != 0) | (self.path.sign != 0) | (self.path.secant_w != 0)
        return likely

    def _send_back(self, folds: Ints, lambdas: Floats) -> Ints:
        """Those of the folds that overlooked a coordinate, made ready to go again."""
        size, threshold = np.abs(self.gradient[folds]), self.threshold[folds]
        near = (size > _NEARLY * lambdas[-1] * threshold) & ~self.is_watched[folds]
        again = []
        for place in np.flatnonzero(near.any(axis=1)):
            fold, close = folds[place], near[place].nonzero()[0]
            # Between two checks, a gradient is close to a straight line in lambda.
            span = self.earlier_lambda - lambdas[-1]
            back = np.minimum((lambdas - lambdas[-1]) / span, 1)[:, None] if span > 0 else 0.0
            now, before = self.gradient[fold, close], self.earlier_gradient[fold, close]
            limit = _TOO_NEARLY * lambdas[:, None] * threshold[place, close]
            crossed = (np.abs(now + back * (before - now)) > limit).any(axis=1)
            if crossed.any():
                again.append(place)
                self.states["position"][fold] = max(crossed.argmax() - 1, 0)
                self.states["strength"][fold] = 0
        self._watch(folds[again], self.is_watched[folds[again]] | near[again])
        return folds[again]

    def _solve_stretch(self, lambdas: Floats) -> Solutions:
        # The least lambda stands in for zero, where an immovable coordinate's limit is undefined.
        limits = np.maximum(lambdas, 1e-300)
        folds = self.objective.all_folds
        self._watch(folds, self._likely(limits[-1]))
        self.states["position"] = 0
        self.gradient, self.earlier_gradient = self.earlier_gradient, self.gradient
        self.gradient_lambda, self.earlier_lambda = float(lambdas[-1]), self.gradient_lambda
        weights = np.zeros((len(folds), len(lambdas), *self.shape))
        while len(folds):
            self.run(lambdas, weights)
            self.gradient[folds] = self._whole_gradient(folds)
            folds = self._send_back(folds, limits)
        watched = self._watched_features()
        used = watched[weights.take(watched, axis=-1).any(axis=(0, 1, 2)) | (watched == 0)]
        return Solutions(used, weights.take(used, axis=-1))

    def solve(self, lambdas: Floats) -> Solutions:
        parts, first = [], 0
        while first < len(lambdas):
            last = max(first + 1, int(np.sum(lambdas >= _STRETCH * lambdas[first])))
            # The first stretch has no check before it to draw a line from.
            last = last if self.states["strength"].any() else first + 1
            parts.append(self._solve_stretch(lambdas[first:last]))
            first = last
        return Solutions.join(parts)


class InGroups:
    """A group of folds for each thread: a wide step is too short to share out by itself."""

    def __init__(self, objective: Objective, penalty: ElasticNet, options: Options) -> None:
        self.threads, self.work = objective.threads, objective.n_rows * objective.width * 100
        # Taken here, with all threads, these are then shared by the groups.
        (single, sizes), _ = objective.in_single_precision(), objective.data.null_products
        self.groups = self.threads.map(
            lambda folds: OnWatchedFeatures(
                objective.only(folds), penalty, options, single.only(folds), sizes
            ),
            self.threads.shares(objective.n_folds, self.work),
            self.work,
        )

    def advance(self, lambdas: Floats) -> Solutions:
        parts = self.threads.map(lambda group: group.advance(lambdas), self.groups, self.work)
        return Solutions.join(parts, axis=0)
