"""Pick the fastest exact method for an objective."""

from glmserve.glm.objective import Objective
from glmserve.glm.penalty import ElasticNet
from glmserve.glm.shape import has_many_weights
from glmserve.glm.solvers import ridge, row_space
from glmserve.glm.solvers.base import Options, PathSolver
from glmserve.glm.solvers.rescaled import Rescaled
from glmserve.glm.solvers.tall import OnFewRows, OnMoments, OnRows
from glmserve.glm.solvers.wide import InGroups


def exact_solver(objective: Objective, penalty: ElasticNet, options: Options) -> PathSolver:
    if objective.family.unit != 1:
        return Rescaled(objective, penalty, options, exact_solver)
    if penalty.is_ridge and not options.sweeps:
        if row_space.suits(objective):
            return row_space.RowSpace(
                objective, options, lambda smaller, chosen: exact_solver(smaller, penalty, chosen)
            )
        # For one lambda, a Cholesky factor is cheaper than the eigenvectors.
        if not options.tight and ridge.suits(objective):
            return ridge.Ridge(objective)
    if objective.is_wide:
        return InGroups(objective, penalty, options)
    is_sparse = not penalty.is_ridge and objective.factor.any()
    if is_sparse and has_many_weights(objective.n_rows, objective.width, objective.outputs):
        return InGroups(objective.made_dense(), penalty, options)
    if OnFewRows.suits(objective, options):
        return OnFewRows(objective, penalty, options)
    if not objective.family.is_quadratic and objective.data.design.is_small_as_dense:
        objective = objective.made_dense()
    return (OnMoments if objective.family.is_quadratic else OnRows)(objective, penalty, options)
