"""Newton's method with more features than rows.

Each fold watches only the features that are in its model or look likely to enter. After a few
lambdas, one matrix product checks all the others, for all folds; a fold that overlooked one goes
back to before it should have entered. Memory sets the pace, so the rows are held in single
precision; gradients are taken in double precision only where the error bound asks for it.
"""

import numpy as np

from glmserve.arrays import Bools, Floats, Ints
from glmserve.glm.kernels.curvature import NO_FEATURES, Curvature, Features
from glmserve.glm.kernels.rows import correlate_columns
from glmserve.glm.kernels.screening import will_reach
from glmserve.glm.kernels.state import GRADIENT
from glmserve.glm.kernels.through_rows import correlate_watched, predict_watched
from glmserve.glm.objective import Objective, entries_of
from glmserve.glm.penalty import ElasticNet
from glmserve.glm.shape import wide_room
from glmserve.glm.solvers.base import Options, Solutions
from glmserve.glm.solvers.newton import ByPasses, path_from
from glmserve.glm.survival import SurvivalData

# Above the rounding error of a Hessian in single precision.
_SINGLE_DAMPING = 3e-7
# A stretch ends before lambda falls below this share of where it began.
_STRETCH = 0.78
# A feature is watched if its gradient is forecast to come this close to the threshold.
_NEARLY = 0.92
# One that comes this close unwatched may have crossed it between two checks.
_TOO_NEARLY = 0.99


class OnWatchedFeatures(ByPasses):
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
        curvature = Curvature(no_matrix, base, by_row, shared, NO_FEATURES, order, coupling)
        super().__init__(objective, penalty, options, curvature, 0, sizes)
        self.room = wide_room(rows, objective.n_features, outputs, penalty.is_lasso)
        self.single, path = single, self.path
        self.pass_in(objective if options.tight else single)
        self.states["hessian_cost"], self.states["damping"] = 3, _SINGLE_DAMPING
        self.accuracy = self.accuracy._replace(least_damping=_SINGLE_DAMPING)
        self.given = path.spread, path.leverage, path.lower, path.upper, path.factor
        self.threshold = np.where(path.lower < path.upper, penalty.threshold(path.factor), np.inf)
        self.watched = np.arange(path.w.size).reshape(path.w.shape)
        """Each fold's coordinates, as flat places in (folds, outputs, features). A row is filled
        up with the fold's first, and weights of zero."""
        self.n_watched = np.full(len(folds), path.w.shape[1])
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

    def weights(self, folds: Ints) -> Floats:
        whole, is_set = np.zeros(self.threshold.size), self.path.w != 0
        whole[self.watched[is_set]] = self.path.w[is_set]
        return whole.reshape(-1, *self.shape)[folds]

    def _eta(self, folds: Ints) -> Floats:
        path, offset = self.path, self.objective.data.offset
        eta = predict_watched(self.curvature, folds, self.n_watched, path.w)
        return eta if offset is None else eta + offset

    def _slopes(self, folds: Ints, held_out: Floats | None = None) -> Floats:
        data, shares = self.objective.data, self.objective.shares[folds]
        return data.weigh(data.slopes(self._eta(folds), shares), shares, 0, held_out)

    def take_gradient(self, folds: Ints) -> None:
        path = self.path
        if self.passing is self.objective:
            used, weights = self._features_of(self.watched), self.weights(folds)
            gradient, part = np.zeros_like(weights), self.objective.keeping(used)
            gradient[..., used], held_out = part.gradient(weights[..., used], folds)
            own = self.watched[folds] % self.threshold.shape[1]
            path.exact[folds] = np.take_along_axis(gradient.reshape(len(folds), -1), own, axis=1)
        else:
            held_out = np.zeros((len(folds), 2))
            slopes = self._slopes(folds, held_out)
            correlate_watched(self.curvature, folds, self.n_watched, slopes, path.exact)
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
        sums = np.zeros((len(slopes), len(base) + 3))
        correlate_columns(base, (slopes / unit).astype(np.float32), unit, sums)
        by_fold = sums.reshape(len(folds), self.shape[0], -1)
        return self.single.from_base(by_fold, folds).reshape(len(folds), -1)

    def _features_of(self, places: Ints) -> Ints:
        """Sorted, and with the intercept."""
        is_used = np.zeros(self.shape[1], np.bool_)
        is_used[0] = is_used[places % len(is_used)] = True
        return is_used.nonzero()[0]

    def _watch(self, folds: Ints, chosen: Bools, *carried: Floats) -> list[Floats]:
        """Have these folds start again from where they are, and all watch the chosen coordinates.

        Those lie side by side, to stay in the cache. `carried` (folds, ..., coordinates) go along.
        """
        old, size, places = self.path, chosen.shape[1], np.flatnonzero(chosen)
        edges = np.searchsorted(places, np.arange(len(chosen) + 1) * size)
        counts, firsts = np.diff(edges), edges[:-1, None]
        is_own = np.arange(max(counts.max(), 1)) < counts[:, None]
        watched = (np.arange(len(chosen)) * size)[:, None].repeat(is_own.shape[1], axis=1)
        watched[is_own] = places
        stays = chosen.take(self.watched) & (np.arange(old.w.shape[1]) < self.n_watched[:, None])
        moved = np.searchsorted(places, self.watched) - firsts
        source = np.flatnonzero(stays)
        target = (moved + np.arange(len(chosen))[:, None] * is_own.shape[1]).take(source)

        # Memory for the factors is taken as it is needed.
        triangle, room = old.triangle, min(is_own.shape[1], self.room)
        if room > old.free.shape[1]:
            room = min(max(2 * room, 128) // 8 * 8 + 4, self.room)
            triangle, used = np.empty((len(chosen), room, room)), self.states["n_free"].max()
            triangle[:, :used, :used] = old.triangle[:, :used, :used]
        given = [values.take(watched) for values in self.given]
        path = path_from(self.states, np.zeros(watched.shape), triangle, given)
        for name in ("history", "w", "secant_w", "secant_g", "sign", "shift"):
            getattr(path, name).put(target, getattr(old, name).take(source))
        path.free[:, : old.free.shape[1]] = np.take_along_axis(
            moved, np.minimum(old.free, moved.shape[1] - 1), axis=1
        )
        path.held_out[:] = old.held_out
        self.path, self.watched, self.n_watched = path, watched, counts
        self.curvature = self.curvature._replace(features=self._watched_features())
        self.states["n_watched"], self.is_watched = counts, chosen
        self.waits_for[folds], self.states["has_anchor"][folds] = GRADIENT, 0
        renumbered = [np.zeros((*values.shape[:-1], watched.shape[1])) for values in carried]
        for new, values in zip(renumbered, carried, strict=True):
            new[stays.nonzero()[0], ..., moved[stays]] = np.moveaxis(values, -1, 1)[stays]
        return renumbered

    def _watched_features(self) -> Features:
        maps, folds, count = self.single.maps, len(self.watched), self.watched[0].size
        lines, features = np.divmod(self.watched, self.shape[1])
        starts, entries = entries_of(maps, features.ravel())
        starts = starts[np.arange(folds)[:, None] * count + np.arange(count + 1)]
        owners = np.arange(folds).repeat(starts[:, -1] - starts[:, 0])
        return Features(
            starts.astype(np.uint32),
            maps.columns[entries].astype(np.uint32),
            maps.values[owners, entries],
            np.take_along_axis(maps.constant, features, axis=1),
            (lines % self.shape[0]).astype(np.uint32),
        )

    def _near(self, strength: float, ahead: float) -> Bools:
        limit = _NEARLY * strength
        return will_reach(self.gradient, self.earlier_gradient, ahead, limit, self.threshold)

    def _likely(self, strength: float) -> Bools:
        last_step, path = self.earlier_lambda - self.gradient_lambda, self.path
        ahead = min((self.gradient_lambda - strength) / last_step, 2.0) if last_step > 0 else 0.0
        likely = self._near(strength, ahead)
        likely.put(self.watched[(path.w != 0) | (path.sign != 0) | (path.secant_w != 0)], True)
        return likely

    def _send_back(self, lambdas: Floats) -> tuple[Ints, Bools]:
        """The folds that overlooked a coordinate, set back to before it; and what to watch."""
        near = np.flatnonzero(self._near(lambdas[-1], 0.0) > self.is_watched)
        # Between two checks, a gradient is close to a straight line in lambda.
        span = self.earlier_lambda - lambdas[-1]
        back = np.minimum((lambdas - lambdas[-1]) / span, 1)[:, None] if span > 0 else 0.0
        now, before = self.gradient.take(near), self.earlier_gradient.take(near)
        limit = _TOO_NEARLY * lambdas[:, None] * self.threshold.take(near)
        crossed = np.abs(now + back * (before - now)) > limit
        owners, chosen = near // self.threshold.shape[1], self.is_watched.copy()
        again = np.unique(owners[crossed.any(axis=0)])
        for fold in again.tolist():
            own = owners == fold
            self.states["position"][fold] = max(crossed[:, own].any(axis=1).argmax() - 1, 0)
            self.states["strength"][fold] = 0
            chosen.put(near[own], True)
        return again, chosen

    def _solve_stretch(self, lambdas: Floats) -> Solutions:
        # The least lambda stands in for zero, where an immovable coordinate's limit is undefined.
        limits = np.maximum(lambdas, 1e-300)
        folds = self.objective.all_folds
        self._watch(folds, self._likely(limits[-1]))
        self.states["position"] = 0
        self.gradient, self.earlier_gradient = self.earlier_gradient, self.gradient
        self.gradient_lambda, self.earlier_lambda = float(lambdas[-1]), self.gradient_lambda
        found: Floats = np.zeros((len(folds), len(lambdas), self.path.w.shape[1]))
        while len(folds):
            self.run(lambdas, found)
            self.gradient[folds] = self._whole_gradient(folds)
            folds, chosen = self._send_back(limits)
            if len(folds):
                [found] = self._watch(folds, chosen, found)
        is_set = found.any(axis=1)
        places, used = self.watched[is_set], self._features_of(self.watched[is_set])
        folds, outputs, features = np.unravel_index(places, (len(found), *self.shape))
        weights = np.zeros((len(found), len(lambdas), self.shape[0], len(used)))
        weights[folds, :, outputs, np.searchsorted(used, features)] = found.swapaxes(1, 2)[is_set]
        return Solutions(used, weights)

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
