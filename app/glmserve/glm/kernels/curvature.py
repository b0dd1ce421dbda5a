"""The Hessian of half the mean deviance, as a matrix or, when wide, through the rows.

Coordinates are numbered as the fold that watches them has them.
"""

from typing import Any, NamedTuple

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels.compiler import inlined, kernel
from glmserve.glm.kernels.state import COLUMNS_AT_ONCE, Terms
from glmserve.glm.kernels.vectors import dot


class Features(NamedTuple):
    """As `Maps`, but of each fold's own coordinates. The terms of all folds are in one list."""

    starts: Ints
    """(folds, coordinates + 1)"""
    columns: Ints
    values: Floats
    constant: Floats
    output: Ints
    """(folds, coordinates): the one whose linear predictor a coordinate weighs its feature in."""


_NO_NUMBERS: Any = np.empty((0, 0), np.uint32)
NO_FEATURES = Features(_NO_NUMBERS, _NO_NUMBERS.ravel(), np.empty(0), np.empty((0, 0)), _NO_NUMBERS)


class Curvature(NamedTuple):
    matrix: Floats
    """(folds, coordinates, coordinates), or empty when the other fields stand for it."""
    base: Floats
    """(base columns, rows)"""
    by_row: Floats
    """(folds, outputs, rows): each row's weighted curvature, 0 when it is held out."""
    shared: Floats
    """Likewise, or empty for one output. Between outputs a and b, the curvature is −s[a] · s[b]."""
    features: Features
    order: Ints
    """The rows by descending time if risk sets couple them, or else empty."""
    coupling: Floats
    """(folds, 3, rows in that order): factors a, b and c. Row i and a row j before it have the
    further curvature −aᵢ bⱼ, and any two rows have cᵢ cⱼ."""


def as_matrices(matrix: Floats) -> Curvature:
    no_base, none = np.empty((0, 0), np.float32), np.empty((0, 0, 0))
    return Curvature(matrix, no_base, none, none, NO_FEATURES, np.empty(0, np.intp), none)


@kernel
def new_terms(features: Features) -> Terms:
    size = features.starts.shape[1]
    for starts in features.starts:
        size = max(size, np.int64(starts[-1]) - np.int64(starts[0]))
    size += 4
    lists = np.empty((3, size), np.uint32)
    return Terms(lists[0], lists[1], lists[2], np.empty(size), np.empty((COLUMNS_AT_ONCE, 4)))


@inlined
def mean_curvature(curvature: Curvature, fold: int) -> float:
    """Of a training row: the Hessian's entry for the first intercept."""
    if curvature.matrix.size:
        return float(curvature.matrix[fold, 0, 0])
    return dot(curvature.by_row[fold, 0], curvature.base[0])
