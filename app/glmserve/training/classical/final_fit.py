"""The fit on all training rows at the chosen lambda, with the steps that led to it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.errors import FitFailed
from glmserve.glm.objective import Objective
from glmserve.glm.optimality import KKT_TOLERANCE, kkt_residual, runaway_features
from glmserve.glm.solvers.base import Options
from glmserve.glm.solvers.exact import exact_solver
from glmserve.glm.solvers.gradient_descent import Descent, descended
from glmserve.schemas.job import Progress
from glmserve.schemas.spec import MAX_EPOCHS
from glmserve.training.classical.search import Trial, schedule_of, search_share
from glmserve.training.classical.trace import Trace
from glmserve.training.progress import FITTED
from glmserve.wording import listed

# Left to converge, gradient descent gives up after this much arithmetic: a minute or so.
_DESCENT_BUDGET = 2e11


@dataclass(frozen=True)
class FinalFit:
    method: str
    strength: float
    steps: Ints
    history: Floats
    """(entries, outputs, features), of the centred features. The last entry is the model."""
    loss: Floats
    objective: Floats
    kkt_residual: float

    @property
    def weights(self) -> Floats:
        return np.asarray(self.history[-1])


def _descend(
    trial: Trial, objective: Objective, strength: float, report: Callable[[Progress], None]
) -> Trace:
    schedule = schedule_of(trial.spec)
    descent = Descent(objective, trial.penalty, np.array([strength]), schedule)
    limit = schedule.epochs or int(
        min(MAX_EPOCHS, max(1_000, _DESCENT_BUDGET / descent.epoch_work))
    )
    start = search_share(trial.spec)
    traces: list[Trace] = []

    def attempt() -> bool:
        trace = Trace(descent.centred(descent.w)[0, 0], schedule.epochs or 0)
        traces.append(trace)
        value = descent.value()
        while trace.count < limit:
            epochs = min(descent.epochs_between_looks(), limit - trace.count)
            if schedule.epochs is None:
                if kkt_residual(objective, trace.last, strength, trial.penalty) < KKT_TOLERANCE / 2:
                    break
                epochs = min(epochs, 20 + trace.count // 4)
            entries, stride = trace.next_steps(min(max(epochs, trace.stride), limit - trace.count))
            trace.add(descent.centred(descent.step(entries, stride))[0, :, 0], stride)
            earlier, value = value, descent.value()
            if not descended(np.array([earlier, value])):
                return False
            report(
                Progress(
                    stage="final_fit",
                    progress=start + (FITTED - start) * trace.count / limit,
                    loss=value.item(),
                )
            )
        # One step more shows a rate at which the weights swing back and forth.
        looks = [value]
        for _ in range(2):
            descent.step(1, 1)
            looks.append(descent.value())
        return descended(np.array(looks))

    descent.run(attempt)
    return traces[-1]


def _solve(trial: Trial, objective: Objective, place: int) -> tuple[str, Trace]:
    kind, quadratic = trial.spec.solver.kind, objective.family.is_quadratic
    lambdas, trace = trial.grid.lambdas[place : place + 1], Trace(objective.start()[0])
    has_formula = quadratic and not objective.is_bounded and kind != "coordinate_descent"
    if has_formula and trial.least_squares:
        trace.add(trial.least_squares.solve()[None])
        return "closed_form", trace
    if has_formula and trial.penalty.l1_ratio == 0:
        trace.add(
            exact_solver(objective, trial.penalty, Options(tight=True)).advance(lambdas).weights[0]
        )
        return "closed_form", trace

    sweeps, start = int(kind == "coordinate_descent"), None
    if place and not sweeps:
        every = np.arange(objective.n_features)
        walked = trial.solutions.of_last_fold().at(slice(place + 1)).spread_over(every)
        trace.add(walked[0])
        start = walked[:, -1]
    options = Options(True, sweeps, start, lambda weights: trace.add(weights[None]))
    exact_solver(objective, trial.penalty, options).advance(lambdas)
    return kind if sweeps else "active_set" if quadratic else "newton", trace


def _refuse_separation(
    trial: Trial, objective: Objective, weights: Floats, strength: float
) -> None:
    runaway = runaway_features(objective, weights, strength)
    if len(runaway):
        names = listed([trial.features.names[feature] for feature in runaway], 5)
        raise FitFailed(
            "separation",
            f"Some of the training rows can be predicted perfectly from {names}, so without a "
            "penalty the weights grow for ever. Use a penalty, pool rare levels with "
            "features.min_level_count, or leave those columns out.",
        )


def final_fit(trial: Trial, place: int, report: Callable[[Progress], None]) -> FinalFit:
    solver, objective = trial.spec.solver, trial.objective.only(-1)
    strength = float(trial.grid.lambdas[place])
    if solver.kind == "gradient_descent":
        if solver.epochs is None and not objective.family.is_quadratic:
            _refuse_separation(trial, objective, _solve(trial, objective, place)[1].last, strength)
        method, trace = str(solver.kind), _descend(trial, objective, strength, report)
    else:
        method, trace = _solve(trial, objective, place)
        _refuse_separation(trial, objective, trace.last, strength)
    steps, history = trace.entries()
    if objective.outputs > 1 and method != "gradient_descent":
        # Adding one number to every class's weight changes nothing but the penalty.
        loose = (
            (strength * objective.factor == 0)
            & np.isinf(objective.lower[0])
            & np.isinf(objective.upper[0])
        )
        history[..., loose] -= history[..., loose].mean(axis=1, keepdims=True)
    used = (
        np.flatnonzero(history.any(axis=(0, 1)) | (objective.factor == 0))
        if objective.is_wide
        else None
    )
    part, points = (
        (objective, history) if used is None else (objective.keeping(used), history[..., used])
    )
    loss = part.mean_deviance(points, 0)
    value = loss + trial.penalty.value(points, strength, part.factor) if strength else loss
    residual = kkt_residual(objective, history[-1], strength, trial.penalty)
    return FinalFit(method, strength, steps, history, loss, value, residual)
