"""The sampling covariance of an unpenalised fit, from the expected information."""

import numpy as np
from scipy import linalg

from glmserve.arrays import Floats, Ints
from glmserve.glm.data import TrainingData
from glmserve.glm.objective import Objective


def inverse_information_root(
    objective: Objective, weights: Floats, used: Ints, from_rows: bool
) -> Floats:
    """(k, outputs, features): at a dispersion of 1, the weights' covariance is rootᵀ root.

    For an objective of one fold, fitted at `weights`, whose `used` features are independent.
    """
    family, outputs = objective.family, objective.outputs
    base = objective.to_base(weights[None], objective.all_folds)[0]
    if from_rows and outputs == 1 and not family.has_risk_sets:
        triangle = objective.triangle(used, base)[: len(used), : len(used)]
    else:
        coordinates = (np.arange(outputs)[:, None] * objective.n_features + used).ravel()
        matrix = objective.gram(0) if family.is_quadratic else objective.hessian(weights, True)
        # Only differences between classes are determined: hold the last class at zero.
        coordinates = coordinates[: max(outputs - 1, 1) * len(used)]
        triangle = linalg.cholesky(matrix[np.ix_(coordinates, coordinates)])
    inverse = linalg.solve_triangular(triangle, np.eye(len(triangle))).T
    root = np.zeros((len(inverse), outputs, objective.n_features))
    root[:, : max(outputs - 1, 1), used] = inverse.reshape(len(inverse), -1, len(used))
    if outputs > 1:
        root -= root.mean(axis=1, keepdims=True)
    return np.asarray(root / np.sqrt(objective.segment_weights.sum()))


def pearson_sum(data: TrainingData, base: Floats) -> float:
    """Of the weighted squares of Pearson's residuals, for a family of one output."""
    family = data.family

    def pearson(y: Floats, eta: Floats) -> Floats:
        return np.asarray(1 / family.information(y, eta)[0, 0] * np.square(family.slope(y, eta)[0]))

    return float(data.mean(pearson, base) * data.segment_weights.sum())
