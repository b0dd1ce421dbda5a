"""The fit on all training rows at the chosen lambda, with the steps that led to it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmserve.additive.newton import NewtonSolver
from glmserve.arrays import Floats
from glmserve.glm.optimality import KKT_TOLERANCE

_MOST_STEPS, _ITERATIONS = 40, 100


@dataclass(frozen=True)
class Optimum:
    steps: list[Floats]
    """The weights of the intercept alone, of the path's lambdas, then after each Newton step."""
    eta: Floats
    freedom: Floats
    kkt_residual: float

    @property
    def weights(self) -> Floats:
        return self.steps[-1]


def converge(
    solver: NewtonSolver, variances: Floats, path: list[Floats], report: Callable[[float], None]
) -> Optimum:
    """The solver stands at the intercept alone. The path ends near the optimum."""
    slopes = solver.response.slopes(solver.eta)
    # With no signal at all, rounding would be divided by rounding.
    least = 1e-4 * np.sqrt(np.vdot(slopes, slopes) * slopes.shape[1]) + 1e-300
    steepest = max(float(np.abs(solver.basis.products(slopes)).max()), least)
    steps = [solver.weights, *path]
    solver.move_to(path[-1])
    residual = solver.violation(variances) / steepest
    for done in range(_MOST_STEPS):
        report(1 - 0.6**done)
        share = (KKT_TOLERANCE / max(residual, KKT_TOLERANCE)) ** 2 / 30
        solver.step(variances, 0, _ITERATIONS, max(share, 1e-10))
        steps.append(solver.weights)
        if (residual := solver.violation(variances) / steepest) <= KKT_TOLERANCE:
            break
    # A weight at its bound has no freedom.
    is_free = (solver.lower < solver.weights) & (solver.weights < solver.upper)
    return Optimum(steps, solver.eta, (solver.freedom * is_free).sum(axis=0), residual)
