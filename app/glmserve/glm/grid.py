"""The automatic lambda grid. Its fits don't depend on the unit of the target."""

from dataclasses import dataclass

import numpy as np

from glmserve.arrays import Floats
from glmserve.glm.objective import Objective
from glmserve.glm.penalty import ElasticNet
from glmserve.glm.solvers.base import Options
from glmserve.glm.solvers.exact import exact_solver

POINTS = 100
MOST_POINTS = 175
# A ridge term this many times the features' total curvature leaves next to nothing of them.
_CRUSHING = 100.0


@dataclass(frozen=True)
class Grid:
    lambdas: Floats
    """Descending."""
    planned: int
    """The rest are only tried while the best lambda is the last one tried."""
    is_automatic: bool

    @classmethod
    def given(cls, lambdas: list[float]) -> "Grid":
        descending = np.unique(np.array(lambdas, float))[::-1].copy()
        return cls(descending, len(descending), False)


def _gradient_before_entry(objective: Objective) -> Floats:
    """The last fold's gradient when only the unpenalised features are in the model."""
    unpenalised = np.flatnonzero(objective.factor == 0)
    if len(unpenalised) == 1:
        gradient: Floats = objective.null_gradient[-1]
        return gradient
    whole = objective.only(-1)
    fit = exact_solver(whole.keeping(unpenalised), ElasticNet(1.0), Options()).advance(np.zeros(1))
    weights = np.zeros((1, objective.outputs, objective.n_features))
    weights[..., unpenalised[fit.features]] = fit.weights[:, 0]
    return np.asarray(whole.gradient(weights, whole.all_folds)[0][0])


def automatic_grid(
    objective: Objective, penalty: ElasticNet, largest_ridge: float = np.inf
) -> Grid:
    penalised = (objective.factor > 0) & (objective.lower[-1] < objective.upper[-1])
    if not penalised.any():
        return Grid.given([0.0])
    factor = objective.factor[penalised]
    curvatures = objective.data.null_information * objective.spread[-1, penalised] ** 2 / factor
    depth = 1e-2 if objective.outputs * len(factor) > objective.n_rows else 1e-4

    # The top lies where the first of the two terms takes hold.
    top = penalty.lambda_of_ridge(min(_CRUSHING * curvatures.sum(), largest_ridge))
    if penalty.is_ridge:
        bottom = depth * min(top, np.median(curvatures))
    else:
        entry = penalty.entry(_gradient_before_entry(objective)[:, penalised], factor)
        least = penalty.entry(np.array([1e-9 * objective.slope_size]), np.ones(1))
        top = min(top, max(entry, least) * (1 + 1e-9))
        bottom = depth * top
    lambdas = top * (bottom / top) ** (np.arange(MOST_POINTS) / (POINTS - 1))
    return Grid(lambdas, POINTS, True)
