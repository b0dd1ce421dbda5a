"""Newton's method with more features than rows.

Each fold watches only the features that are in its model or look likely to enter. After a few
lambdas, one matrix product checks all the others, for all folds; a fold that overlooked one goes
back to the lambda where it should have entered.
"""

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.glm.kernels import newton as k
from app.glm.kernels.curvature import Curvature, correlate_watched, predict_watched
from app.glm.problem import Problem
from app.glm.solvers.base import Options, Solutions
from app.glm.solvers.newton import NO_MATRIX, Newton

_MOST_ROOM = 3_000
# A stretch ends before lambda falls below this share of where it began.
_STRETCH = 0.82
# A feature is watched if its gradient is forecast to come this close to the threshold.
_NEARLY = 0.85


class OnWatchedFeatures(Newton):
    def __init__(self, problem: Problem, l1_ratio: float, options: Options) -> None:
        sample, base = problem.sample, problem.sample.design.dense
        outputs, rows = sample.outputs, sample.design.n_rows
        by_row = np.zeros((problem.n_folds, outputs, outputs, rows))
        room = outputs * (rows + 100) if l1_ratio == 1 else max(_MOST_ROOM, outputs * rows)
        room = min(room, outputs * problem.n_features)
        curvature = Curvature(NO_MATRIX, base, by_row, problem.maps)
        super().__init__(problem, l1_ratio, options, curvature, room)
        self.numbers[:, k.PRICE] = 3
        self.is_watched = np.zeros(self.w.shape, np.bool_)
        self.watched_counts = np.zeros(problem.n_folds, np.int64)
        # Per unit of lambda, the gradient at which a coordinate at zero starts to move.
        movable = self.walk.lower < self.walk.upper
        self.threshold = np.where(movable, l1_ratio * self.walk.factor, np.inf)
        self._watch(problem.all_folds, self.w != 0)
        if options.start is None and not problem.is_bounded:
            self.gradient = problem.null_gradient.reshape(self.w.shape).copy()
        else:
            self.gradient = self._whole_gradient(problem.all_folds, self.w[:, None].copy())[:, 0]
        self.earlier_gradient = self.gradient.copy()
        self.gradient_lambda = self.earlier_lambda = self.reached or 0.0

    def _eta(self, folds: Ints, weights: Floats, place: int) -> Floats:
        watched, counts = self.walk.watched, self.watched_counts
        eta = predict_watched(self.curvature, folds, watched, counts, weights, place)
        if self.problem.sample.offset is not None:
            eta += self.problem.sample.offset
        return eta

    def _slopes(self, folds: Ints, eta: Floats) -> Floats:
        slopes = self.problem.sample.family.slope(self.problem.sample.y, eta)
        self.problem.weigh(slopes, folds)
        return slopes

    def take_gradient(self, folds: Ints) -> None:
        slopes = self._slopes(folds, self._eta(folds, self.walk.vectors, k.W))
        watched, counts = self.walk.watched, self.watched_counts
        correlate_watched(
            self.curvature, folds, watched, counts, slopes, self.walk.vectors, k.EXACT
        )

    def take_curvature(self, folds: Ints) -> None:
        sample = self.problem.sample
        by_row = sample.family.curvature(sample.y, self._eta(folds, self.walk.vectors, k.W))
        self.problem.weigh(by_row, folds)
        self.curvature.by_row[folds] = by_row

    def _whole_gradient(self, folds: Ints, weights: Floats) -> Floats:
        """(len(folds), lambdas, coordinates), at weights[folds]."""
        sample = self.problem.sample
        eta = np.stack([self._eta(folds, weights, place) for place in range(weights.shape[1])], 1)
        slopes = self._slopes(folds, eta).reshape(-1, eta.shape[-1])
        if self.options.tight:
            sums = slopes @ sample.design.dense.T
        else:
            sums = sample.design.rough_products(slopes, sample.threads)
        gradient = self.problem.from_base(sums.reshape(*eta.shape[:-1], -1), folds)
        return gradient.reshape(len(folds), weights.shape[1], self.size)

    def _watch(self, folds: Ints, chosen: Bools) -> None:
        """Have the folds start again from where they are, with these coordinates."""
        self.is_watched[folds] = chosen
        for fold, mask in zip(folds.tolist(), chosen, strict=True):
            coordinates = mask.nonzero()[0]
            self.walk.watched[fold, : len(coordinates)] = coordinates
            self.watched_counts[fold] = len(coordinates)
        self.counts[:, k.WATCHED] = self.watched_counts
        self.counts[folds, k.STATUS], self.counts[folds, k.ANCHORED] = k.WANTS_GRADIENT, 0

    def _likely(self, strength: float) -> Bools:
        forecast = self.gradient - self.earlier_gradient
        last_step = self.earlier_lambda - self.gradient_lambda
        forecast *= min((self.gradient_lambda - strength) / last_step, 2) if last_step > 0 else 0
        forecast += self.gradient
        likely: Bools = np.abs(forecast, out=forecast) >= _NEARLY * strength * self.threshold
        vectors = self.walk.vectors
        return likely | (self.w != 0) | (vectors[:, k.SIDE] != 0) | (vectors[:, k.TREND_W] != 0)

    def _solve_stretch(self, lambdas: Floats) -> Solutions:
        # The least lambda stands in for zero, where an immovable coordinate's limit is undefined.
        limits = np.maximum(lambdas, 1e-300)
        folds = self.problem.all_folds
        self._watch(folds, self._likely(limits[-1]))
        self.counts[:, k.PLACE] = 0
        self.gradient, self.earlier_gradient = self.earlier_gradient, self.gradient
        self.gradient_lambda, self.earlier_lambda = float(lambdas[-1]), self.gradient_lambda
        out = np.zeros((len(folds), len(lambdas), self.size))
        while len(folds):
            self.run(lambdas, out)
            gradient = self._whole_gradient(folds, out)
            self.gradient[folds] = gradient[:, -1]
            urge = np.abs(gradient, out=gradient)
            urge *= 1 / limits[:, None]
            overlooked = urge > np.where(self.is_watched, np.inf, self.threshold)[folds, None]
            anywhere = overlooked.any(axis=2)
            again = anywhere.any(axis=1)
            folds = folds[again]
            near = urge[again].max(axis=1) > _NEARLY * self.threshold[folds]
            self._watch(folds, self.is_watched[folds] | near)
            self.counts[folds, k.PLACE] = anywhere[again].argmax(axis=1)
            self.numbers[folds, k.LAST_SPAN] = 0
        weights = out.reshape(*out.shape[:2], *self.shape)
        watched = self.is_watched.reshape(-1, self.problem.n_features).any(axis=0).nonzero()[0]
        used = watched[weights.take(watched, axis=-1).any(axis=(0, 1, 2)) | (watched == 0)]
        return Solutions(used, weights.take(used, axis=-1))

    def solve(self, lambdas: Floats) -> Solutions:
        parts, first = [], 0
        while first < len(lambdas):
            last = max(first + 1, int(np.sum(lambdas >= _STRETCH * lambdas[first])))
            parts.append(self._solve_stretch(lambdas[first:last]))
            first = last
        return Solutions.join(parts)
