"""Cross-validate each mix of the penalties along its path, and choose."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from app.arrays import Floats
from app.errors import FitFailed
from app.features.scaling import Features
from app.features.terms import terms_of
from app.glm.grid import Grid, automatic_grid
from app.glm.problem import Problem
from app.glm.solvers.base import Options, PathSolver, Solutions
from app.glm.solvers.exact import exact_solver
from app.glm.solvers.gradient_descent import FixedEpochs, Schedule
from app.glm.solvers.least_squares import LeastSquares
from app.glm.threads import Threads
from app.schemas.job import Progress
from app.schemas.spec import Spec
from app.training.plan import Plan
from app.training.prepare import Layout, prepare
from app.training.validation import Curve, validate

ALIASED = "It repeats what other columns hold, so its weight can't be told from theirs."
_STRETCH = 20
_SWEEPS = 20_000
_SHARE_OF_JOB = 0.9


@dataclass(frozen=True)
class Trial:
    """One set of features and one mix, along a path."""

    layout: Layout
    features: Features
    expansion: str
    l1_ratio: float
    grid: Grid
    """As far as it was walked."""
    solutions: Solutions
    curve: Curve
    least_squares: LeastSquares | None

    def weights(self, place: int) -> Floats:
        """(folds, outputs, features) at one lambda."""
        every = np.arange(self.features.problem.n_features)
        return self.solutions.at(slice(place, place + 1)).spread_over(every)[:, 0]


def schedule_of(spec: Spec) -> Schedule:
    solver = spec.solver
    return Schedule(solver.learning_rate, solver.epochs, float(solver.init == "ones"))


def loss_sign(spec: Spec) -> int:
    return -1 if spec.cv.metric == "roc_auc" else 1


def _given_grid(spec: Spec) -> Grid | None:
    asked = 0.0 if spec.penalty.kind == "none" else spec.penalty.lambda_
    return None if asked is None else Grid.given(asked if isinstance(asked, list) else [asked])


def _is_unpenalised(spec: Spec) -> bool:
    grid = _given_grid(spec)
    return grid is not None and not grid.lambdas.any()


def _mixes(spec: Spec, problem: Problem) -> list[float]:
    fixed = {"lasso": 1.0, "ridge": 0.0}.get(spec.penalty.kind, spec.penalty.l1_ratio)
    if fixed is not None or _is_unpenalised(spec):
        return [1.0 if fixed is None else fixed]
    # Under squared loss the L1 term carries the target's unit and the ridge term doesn't, so an
    # even mix is even only once the target is standardised.
    unit = problem.sample.slope_size if problem.sample.family.is_quadratic else 1.0
    return [1.0, unit / (1 + unit), 0.0]


def _solver(spec: Spec, problem: Problem, l1_ratio: float) -> PathSolver:
    if spec.solver.epochs is not None:
        return FixedEpochs(problem, l1_ratio, schedule_of(spec))
    # Gradient descent that runs to convergence ends where an exact method does.
    sweeps = _SWEEPS if spec.solver.kind == "coordinate_descent" else 0
    return exact_solver(problem, l1_ratio, Options(sweeps=sweeps))


class Search:
    def __init__(
        self, plan: Plan, threads: Threads, on_progress: Callable[[Progress], None]
    ) -> None:
        self.plan, self.spec, self.threads, self.on_progress = plan, plan.spec, threads, on_progress
        self.paths_done, self.paths = 0, 1
        self.best_loss = np.inf

    def _report(self, share_of_path: float, curve: Curve) -> None:
        self.best_loss = min(self.best_loss, float(curve.loss.min()))
        done = min((self.paths_done + min(share_of_path, 1)) / self.paths, 1)
        score = loss_sign(self.spec) * self.best_loss if np.isfinite(self.best_loss) else None
        self.on_progress(
            Progress(stage="cross_validation", progress=_SHARE_OF_JOB * done, loss=score)
        )

    def _walk(
        self, layout: Layout, problem: Problem, l1_ratio: float, grid: Grid
    ) -> tuple[Grid, Solutions, Curve]:
        solver, sample = _solver(self.spec, problem, l1_ratio), problem.sample
        sizes = sample.segment_weights[layout.validates_on]
        small = problem.n_features < 150 and sample.family.is_quadratic
        quick = small or (not grid.is_automatic and len(sample.y) * problem.n_features < 1e5)
        stretch = (
            grid.planned if quick and self.spec.solver.kind != "gradient_descent" else _STRETCH
        )
        parts, scores, done = [], [], 0
        while True:
            lambdas = grid.lambdas[done : done + (stretch if done < grid.planned else _STRETCH + 5)]
            parts.append(solver.advance(lambdas))
            scores.append(validate(layout, problem, parts[-1]))
            done += len(lambdas)
            curve = Curve.of(loss_sign(self.spec) * np.hstack(scores), sizes)
            self._report(done / grid.planned, curve)
            at_edge = curve.best == done - 1
            if done == len(grid.lambdas) or (
                grid.is_automatic and (curve.has_turned or (done >= grid.planned and not at_edge))
            ):
                self.paths_done += 1
                return replace(grid, lambdas=grid.lambdas[:done]), Solutions.join(parts), curve

    def _trials(self, layout: Layout, grids: Iterator[Grid] | None) -> list[Trial]:
        spec = self.spec
        features, least_squares = prepare(layout, terms_of(layout.source), self.threads), None
        if _is_unpenalised(spec) and spec.solver.kind != "gradient_descent":
            least_squares = LeastSquares(features.problem)
            if len(least_squares.aliased):
                aliased = np.zeros_like(features.in_use)
                aliased[:, least_squares.aliased] = True
                features = features.dropping(aliased, ALIASED)
        mixes = _mixes(spec, features.problem)
        self.paths = len(mixes) * max(len(self.plan.folds), 1)
        # Gradient descent at a given rate would diverge under a much stronger ridge term.
        largest_ridge = 0.25 / spec.solver.learning_rate if spec.solver.learning_rate else np.inf

        def trial(expansion: str, features: Features, l1_ratio: float) -> Trial:
            problem = features.problem
            grid = next(grids) if grids else _given_grid(spec)
            grid = grid or automatic_grid(problem, l1_ratio, largest_ridge)
            walked = self._walk(layout, problem, l1_ratio, grid)
            return Trial(layout, features, expansion, l1_ratio, *walked, least_squares)

        return [trial("none", features, l1_ratio) for l1_ratio in mixes]

    def run(self) -> list[Trial]:
        """Over repeats, curves are averaged; the solutions are those of the first."""
        plan = self.plan
        trials = self._trials(Layout.of(plan, plan.folds[0] if plan.folds else None), None)
        curves = [[trial.curve] for trial in trials]
        for folds in plan.folds[1:]:
            grids = (Grid.given(trial.grid.lambdas.tolist()) for trial in trials)
            for found, again in zip(
                curves, self._trials(Layout.of(plan, folds), grids), strict=True
            ):
                found.append(again.curve)
        if len(plan.folds) < 2:
            return trials
        return [
            replace(
                trial,
                curve=Curve(
                    np.mean([curve.loss for curve in found], axis=0),
                    np.mean([curve.standard_error for curve in found], axis=0),
                ),
            )
            for trial, found in zip(trials, curves, strict=True)
        ]


def choose(trials: list[Trial], spec: Spec) -> tuple[Trial, int]:
    """The trial with the best score, of equal ones the first, and the place of its lambda."""
    losses = np.array([trial.curve.loss.min() for trial in trials])
    least = losses.min()
    if least == np.inf and (len(trials) > 1 or len(trials[0].grid.lambdas) > 1):
        raise FitFailed(
            "no_score",
            f"No fold has a finite {spec.cv.metric}, so no lambda can be chosen. Use another "
            "cv.metric or fewer cv.folds, or leave out columns with extreme values.",
        )
    trial = trials[int((losses <= least + 1e-9 * abs(least)).argmax())]
    return trial, trial.curve.within_one_error if spec.cv.rule == "1se" else trial.curve.best
