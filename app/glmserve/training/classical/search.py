"""Cross-validate each mix of the penalties along its path, and choose."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from glmserve.arrays import Floats
from glmserve.errors import FitFailed
from glmserve.features.scaling import ScaledFeatures
from glmserve.glm.grid import Grid, automatic_grid
from glmserve.glm.objective import Objective
from glmserve.glm.penalty import ElasticNet
from glmserve.glm.shape import has_many_weights
from glmserve.glm.solvers.base import Options, PathSolver, Solutions
from glmserve.glm.solvers.exact import exact_solver
from glmserve.glm.solvers.gradient_descent import FixedEpochs, Schedule
from glmserve.glm.solvers.least_squares import LeastSquares
from glmserve.glm.threads import Threads
from glmserve.model.links import IDENTITY
from glmserve.schemas.job import Progress
from glmserve.schemas.spec import Spec
from glmserve.training.classical.prepare import SortedRows, prepare
from glmserve.training.classical.validation import validate
from glmserve.training.loss_curve import LossCurve, loss_sign
from glmserve.training.plan import Plan
from glmserve.training.progress import SEARCHED

ALIASED = "It repeats what other columns hold, so its weight can't be told from theirs."
_MIX = 0.1
_STRETCH, _MANY_ROWS = 20, 2_000_000
_SWEEPS = 20_000
# Cells that a squared loss is fitted to in a second or two.
_SHORT_FIT = 1e7


@dataclass(frozen=True)
class Trial:
    """One mix of the penalties, along a path."""

    rows: SortedRows
    features: ScaledFeatures
    penalty: ElasticNet
    grid: Grid
    """As far as it was walked."""
    solutions: Solutions
    curve: LossCurve
    least_squares: LeastSquares | None

    @property
    def spec(self) -> Spec:
        return self.rows.spec

    @property
    def objective(self) -> Objective:
        return self.features.objective

    def weights(self, place: int) -> Floats:
        """(folds, outputs, features) at one lambda."""
        every = np.arange(self.objective.n_features)
        return self.solutions.at(slice(place, place + 1)).spread_over(every)[:, 0]


def schedule_of(spec: Spec) -> Schedule:
    solver = spec.solver
    return Schedule(solver.learning_rate, solver.epochs, float(solver.init == "ones"))


def search_share(spec: Spec) -> float:
    """Of a job's progress. A descent to convergence is searched exactly, and then fitted slowly."""
    return (
        0.1 if spec.solver.kind == "gradient_descent" and spec.solver.epochs is None else SEARCHED
    )


def _given_grid(spec: Spec) -> Grid | None:
    asked = 0.0 if spec.penalty.kind == "none" else spec.penalty.lambda_
    return None if asked is None else Grid.given(asked if isinstance(asked, list) else [asked])


def _mixes(spec: Spec, objective: Objective) -> list[float]:
    fixed = {"lasso": 1.0, "ridge": 0.0}.get(spec.penalty.kind, spec.penalty.l1_ratio)
    if fixed is not None or spec.penalty.is_zero:
        return [1.0 if fixed is None else fixed]
    # Under an identity link the L1 term carries the target's unit and the ridge term doesn't, so
    # the mix is stated for the standardised target.
    unit = 1.0
    if objective.family.link is IDENTITY:
        unit = objective.slope_size if objective.family.is_quadratic else objective.null_deviance
    if has_many_weights(objective.n_rows, objective.width, objective.outputs):
        # Nearer to ridge, every one of them would have to be solved for.
        return [0.7, 1.0]
    return [_MIX * unit / (_MIX * unit + 1 - _MIX), 1.0, 0.0]


def _solver(
    spec: Spec, objective: Objective, penalty: ElasticNet, on_share: Callable[[float, float], None]
) -> PathSolver:
    if spec.solver.epochs is not None:
        return FixedEpochs(objective, penalty, schedule_of(spec), on_share)
    # Gradient descent that runs to convergence ends where an exact method does.
    sweeps = _SWEEPS if spec.solver.kind == "coordinate_descent" else 0
    return exact_solver(
        objective, penalty, Options(sweeps=sweeps, by_deviance=spec.cv.metric == "deviance")
    )


def _stretch(spec: Spec, objective: Objective, grid: Grid) -> int:
    """Lambdas to solve between looks at the curve, which report progress and may end the walk."""
    if spec.solver.epochs is not None:
        return _STRETCH
    if objective.n_rows > _MANY_ROWS and not objective.family.is_quadratic:
        return _STRETCH // 4
    if objective.family.is_quadratic and objective.n_features < 150:
        return grid.planned
    if not grid.is_automatic:
        # It is walked to its end, and each look drives the folds' factors out of the cache.
        effort = 1 if objective.family.is_quadratic else 4 * objective.outputs**2
        is_short = effort * objective.n_rows * objective.n_features < _SHORT_FIT
        return grid.planned if is_short else _STRETCH
    if objective.family.is_quadratic:
        return _STRETCH
    # The smallest lambdas cost the most.
    return _STRETCH if objective.outputs * objective.n_features < 100 else _STRETCH // 4


class Search:
    def __init__(
        self, plan: Plan, threads: Threads, on_progress: Callable[[Progress], None]
    ) -> None:
        self.plan, self.spec, self.threads, self.on_progress = plan, plan.spec, threads, on_progress
        self.paths_done, self.paths = 0, 1
        self.best_loss = np.inf

    def _report(self, share_of_path: float, training_loss: float | None = None) -> None:
        """A descent may take long to its first score. Until then it is a stage of its own."""
        done = min((self.paths_done + min(share_of_path, 1)) / self.paths, 1)
        stage, loss = "cross_validation", None
        if np.isfinite(self.best_loss):
            loss = loss_sign(self.spec.cv) * self.best_loss
        elif training_loss is not None:
            stage, loss = "descent", training_loss
        self.on_progress(Progress(stage=stage, progress=search_share(self.spec) * done, loss=loss))

    def _has_seen_enough(self, objective: Objective, grid: Grid, curve: LossCurve) -> bool:
        done = len(curve.loss)
        if done >= grid.planned and curve.best < done - 1:
            return True
        # Separated classes gain for ever from a smaller lambda, and ever more slowly.
        separable = objective.family.is_classifier and self.spec.cv.metric == "deviance"
        return curve.has_turned or (separable and curve.loss[-1] < 1e-3 * objective.null_deviance)

    def _walk(
        self, rows: SortedRows, objective: Objective, penalty: ElasticNet, grid: Grid
    ) -> tuple[Grid, Solutions, LossCurve]:
        def on_share(share: float, loss: float) -> None:
            self._report((done + share * len(lambdas)) / grid.planned, loss)

        solver = _solver(self.spec, objective, penalty, on_share)
        sizes = np.add.reduceat(rows.score_weights, rows.edges[:-1])[rows.validates_on]
        stretch = _stretch(self.spec, objective, grid)
        parts, scores, done = [], [], 0
        while True:
            lambdas = grid.lambdas[
                done : done + (stretch if done < grid.planned else min(stretch, _STRETCH))
            ]
            parts.append(solver.advance(lambdas))
            scores.append(validate(rows, objective, parts[-1]))
            done += len(lambdas)
            curve = LossCurve.of(loss_sign(self.spec.cv) * np.hstack(scores), sizes)
            self.best_loss = min(self.best_loss, float(curve.loss.min()))
            self._report(done / grid.planned)
            if done == len(grid.lambdas) or (
                grid.is_automatic and self._has_seen_enough(objective, grid, curve)
            ):
                self.paths_done += 1
                return replace(grid, lambdas=grid.lambdas[:done]), Solutions.join(parts), curve

    def _trials(self, rows: SortedRows, grids: Iterator[Grid] | None) -> list[Trial]:
        spec = self.spec
        features, least_squares = prepare(self.plan, rows, self.threads), None
        if spec.penalty.is_zero and spec.solver.kind != "gradient_descent":
            least_squares = LeastSquares(features.objective)
            if len(least_squares.aliased):
                aliased = np.zeros_like(features.in_use)
                aliased[:, least_squares.aliased] = True
                features = features.dropping(aliased, ALIASED)
        mixes = [ElasticNet(float(l1_ratio)) for l1_ratio in _mixes(spec, features.objective)]
        self.paths = len(mixes) * max(len(self.plan.folds), 1)
        # Gradient descent at a given rate would diverge under a much stronger ridge term.
        largest_ridge = 0.25 / spec.solver.learning_rate if spec.solver.learning_rate else np.inf

        def trial(penalty: ElasticNet) -> Trial:
            grid = next(grids) if grids else _given_grid(spec)
            grid = grid or automatic_grid(features.objective, penalty, largest_ridge)
            walked = self._walk(rows, features.objective, penalty, grid)
            return Trial(rows, features, penalty, *walked, least_squares)

        return [trial(penalty) for penalty in mixes]

    def run(self) -> list[Trial]:
        """Over repeats, curves are averaged; the solutions are those of the first."""
        plan = self.plan
        trials = self._trials(SortedRows.of(plan, plan.folds[0] if plan.folds else None), None)
        curves = [[trial.curve] for trial in trials]
        for folds in plan.folds[1:]:
            grids = (Grid.given(trial.grid.lambdas.tolist()) for trial in trials)
            for found, again in zip(
                curves, self._trials(SortedRows.of(plan, folds), grids), strict=True
            ):
                found.append(again.curve)
        if len(plan.folds) < 2:
            return trials
        return [replace(t, curve=LossCurve.average(c)) for t, c in zip(trials, curves, strict=True)]


def choose(trials: list[Trial], spec: Spec) -> tuple[Trial, int]:
    """The trial to refit, and the place of its lambda."""
    # The first, unless others are clearly better. The folds' noise shouldn't decide.
    clear = [trial for trial in trials[1:] if trial.curve.clearly_beats(trials[0].curve)]
    trial = min(clear, key=lambda trial: trial.curve.loss.min(), default=trials[0])
    if trial.curve.loss.min() == np.inf and (len(trials) > 1 or len(trial.grid.lambdas) > 1):
        raise FitFailed(
            "no_score",
            f"No fold has a finite {spec.cv.metric}, so no lambda can be chosen. Use another "
            "cv.metric or fewer cv.folds, or leave out columns with extreme values.",
        )
    return trial, trial.curve.chosen(spec.cv)
