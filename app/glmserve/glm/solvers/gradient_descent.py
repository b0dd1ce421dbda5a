"""Full-batch proximal gradient descent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from glmserve.arrays import Floats
from glmserve.errors import FitFailed
from glmserve.glm.kernels.gradient_descent import Stepping, descend_on_moments, step_each
from glmserve.glm.objective import Objective
from glmserve.glm.penalty import ElasticNet
from glmserve.glm.solvers.base import Solutions

# Arithmetic between two looks at the objective, which also report progress.
_WORK_BETWEEN_LOOKS = 2e8
_MOST_HALVINGS = 60


@dataclass(frozen=True)
class Schedule:
    learning_rate: float | None
    epochs: int | None
    start: float
    """Every weight's first value."""


class Descent:
    """All folds and lambdas, stepping together from the same start.

    `w` is (folds, lambdas, outputs, features). Its intercept is that of the features as the spec
    scales them; `centred` gives the one that an Objective expects.
    """

    def __init__(
        self, objective: Objective, penalty: ElasticNet, lambdas: Floats, schedule: Schedule
    ) -> None:
        self.objective, self.penalty = objective, penalty
        self.lambdas, self.schedule, self.strengths = lambdas, schedule, penalty.strengths(lambdas)
        on_moments = objective.family.is_quadratic and not objective.is_wide
        self.grams = [objective.gram(f) for f in range(objective.n_folds)] if on_moments else []
        self.is_linear = on_moments and not self.strengths[:, 0].any() and not objective.is_bounded
        self.epoch_work = (
            objective.n_folds * len(lambdas) * objective.outputs * objective.n_features
        )
        self.epoch_work *= objective.n_features if on_moments else 10 * objective.n_rows
        if not on_moments:
            self.epoch_work += 1_000_000
        self.restart()
        self.rates = (
            self.stable_rates()
            if schedule.learning_rate is None
            else np.full(len(lambdas), schedule.learning_rate)
        )

    def restart(self) -> None:
        objective = self.objective
        shape = (objective.n_folds, len(self.lambdas), objective.outputs, objective.n_features)
        start = np.full(shape, self.schedule.start)
        start[..., 0] = 0
        self.w = np.clip(start, objective.lower[:, None, None], objective.upper[:, None, None])

    def _largest_eigenvalue(self, fold: int) -> float:
        """Of the mean products of the features as they are scaled, the intercept among them."""
        objective, levels = self.objective, self.objective.levels[fold]
        if objective.is_wide:
            left = objective.features(fold)
            right = (left * objective.row_shares(np.array([fold]))).T
        else:
            left, right = objective.gram(fold), None

        def times(v: Floats) -> Floats:
            centred = v.copy()
            centred[0] += levels @ v
            product = left @ (centred if right is None else right @ centred)
            return np.asarray(product + levels * product[0])

        size = objective.n_features
        if size <= 50:
            return float(np.linalg.eigvalsh([times(unit) for unit in np.eye(size)])[-1])
        operator = scipy.sparse.linalg.LinearOperator((size, size), times, dtype=float)
        start = np.random.default_rng(0).normal(size=size)
        return float(
            scipy.sparse.linalg.eigsh(operator, 1, v0=start, tol=1e-3, return_eigenvectors=False)[0]
        )

    def stable_rates(self, surely: bool = False) -> Floats:
        """One over the objective's largest curvature, for each lambda."""
        objective, data = self.objective, self.objective.data
        bound = data.family.curvature_bound
        if bound is None:
            # A log link has no bound. Go by the two ends of the way; `run` guards the rest.
            start = objective.to_base(self.centred(self.w)[:, 0], objective.all_folds)[-1]
            ends, curvature = np.stack([start, data.null_base]), data.family.curvature
            bound = data.largest(curvature, ends) if surely else data.mean(curvature, ends).max()
        largest = max(self._largest_eigenvalue(fold) for fold in range(objective.n_folds))
        rates: Floats = 0.5 / (bound * largest + self.strengths[:, 1] * objective.factor.max())
        return rates

    def centred(self, w: Floats) -> Floats:
        weights = w.copy()
        weights[..., 0] += np.einsum("f...j,fj->f...", w, self.objective.levels)
        return weights

    def step(self, entries: int, stride: int) -> Floats:
        """Take entries · stride epochs, and give (folds, entries, lambdas, outputs, features)."""
        objective = self.objective
        out = np.empty((objective.n_folds, entries, *self.w.shape[1:]))
        flat = self.w.reshape(*self.w.shape[:2], -1)
        if self.is_linear and entries * stride > 2 * objective.n_features:
            return self._leap(entries, stride)
        folds = [
            Stepping(
                self.rates,
                self.strengths,
                objective.levels[f],
                *map(objective.by_coordinate, (objective.factor, lower, upper)),
            )
            for f, (lower, upper) in enumerate(zip(objective.lower, objective.upper, strict=True))
        ]
        if self.grams:
            gradient, intercept = objective.null_gradient[:, 0], objective.data.null_intercept[0]
            objective.threads.map(
                lambda f: descend_on_moments(
                    self.grams[f],
                    gradient[f],
                    intercept,
                    flat[f],
                    folds[f],
                    stride,
                    out[f, :, :, 0],
                ),
                range(objective.n_folds),
                self.epoch_work * entries * stride,
            )
            return out
        for entry in range(entries):
            for _ in range(stride):
                g = objective.gradient(self.centred(self.w), objective.all_folds)[0]
                for w, own, stepping in zip(flat, g.reshape(flat.shape), folds, strict=True):
                    step_each(w, own, stepping)
            out[:, entry] = self.w
        return out

    def _leap(self, entries: int, stride: int) -> Floats:
        """Without an L1 term or bounds, an epoch is an affine map: take its powers by squaring."""
        objective, size = self.objective, self.objective.n_features
        out = np.empty((objective.n_folds, entries, *self.w.shape[1:]))
        for fold, gram in enumerate(self.grams):
            centring = np.eye(size)
            centring[0] += objective.levels[fold]
            at_zero = objective.null_gradient[fold, 0] - gram[0] * objective.data.null_intercept[0]
            # The last row and column carry the map's constant.
            slope = np.zeros((size + 1, size + 1))
            slope[:size] = centring.T @ np.column_stack([gram @ centring, at_zero])
            ridge = np.diag(np.append(objective.factor, 0))
            for k, (rate, l2) in enumerate(zip(self.rates, self.strengths[:, 1], strict=True)):
                epoch = np.eye(size + 1) - 2 * rate * (slope + l2 * ridge)
                leap = np.linalg.matrix_power(epoch.T, stride)
                points, known = np.empty((entries, size + 1)), 1
                points[0] = np.append(self.w[fold, k], 1) @ leap
                while known < entries:
                    more = min(known, entries - known)
                    np.matmul(points[:more], leap, out=points[known : known + more])
                    known, leap = known + more, leap @ leap
                out[fold, :, k, 0] = points[:, :size]
        self.w[:] = out[:, -1]
        return out

    def value(self) -> Floats:
        """(folds, lambdas)"""
        weights, objective = self.centred(self.w), self.objective
        losses = [objective.mean_deviance(weights[fold], fold) for fold in range(objective.n_folds)]
        return np.array(losses) + self.penalty.value(weights, self.lambdas, objective.factor)

    def training_loss(self) -> float:
        """Of the last fold at the last lambda, which costs far less than an epoch of them all."""
        fold = self.objective.n_folds - 1
        return float(self.objective.mean_deviance(self.centred(self.w)[fold, -1:], fold)[0])

    def run(self, attempt: Callable[[], bool]) -> None:
        """`attempt` says whether the descent held. A rate of our own is halved until it does."""
        for _ in range(_MOST_HALVINGS):
            if attempt():
                return
            if self.schedule.learning_rate is not None:
                break
            self.rates /= 2
            self.restart()
        self.restart()
        stable = min(float(self.stable_rates(surely=True).min()), float(self.rates.min()) / 2)
        raise FitFailed(
            "diverged",
            f"Gradient descent diverged at learning_rate {self.rates.min():g}. Use a learning_rate "
            f"of {stable:.2g} or less, or leave it null to have a stable one picked.",
        )

    def epochs_between_looks(self) -> int:
        between = max(1, int(_WORK_BETWEEN_LOOKS / self.epoch_work))
        return max(between, 200 * self.objective.n_features) * 5 if self.is_linear else between


def descended(objectives: Floats) -> bool:
    """Whether objectives (looks, ...) never rose, as they can't at a stable rate."""
    slack = 1e-6 * objectives[:-1] + 1e-12 * objectives[0]
    return bool(np.isfinite(objectives).all() and (np.diff(objectives, axis=0) <= slack).all())


class FixedEpochs:
    """A path solver: every fold and lambda gets the same number of epochs."""

    def __init__(
        self,
        objective: Objective,
        penalty: ElasticNet,
        schedule: Schedule,
        on_share: Callable[[float, float], None],
    ) -> None:
        """`on_share` hears how far the current call has come, and the loss at its last lambda."""
        self.objective, self.penalty, self.schedule = objective, penalty, schedule
        self.on_share = on_share

    def advance(self, lambdas: Floats) -> Solutions:
        descent = Descent(self.objective, self.penalty, lambdas, self.schedule)
        epochs = self.schedule.epochs or 0

        def attempt() -> bool:
            first, done = descent.value(), 0
            while done < epochs - 2 and np.isfinite(descent.w).all():
                more = min(descent.epochs_between_looks(), epochs - 2 - done)
                descent.step(1, more)
                done += more
                self.on_share(done / epochs, descent.training_loss())
            looks = [descent.value()]
            for _ in range(min(epochs, 2)):
                descent.step(1, 1)
                looks.append(descent.value())
            return descended(np.array([first, *looks]))

        descent.run(attempt)
        return Solutions.whole(descent.centred(descent.w))
