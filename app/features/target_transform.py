"""Transforms of the target, and their way back to its own units."""

import numpy as np

from app.arrays import Floats
from app.schemas.spec import TransformName


def transformed(function: TransformName, y: Floats) -> Floats:
    result: Floats = {"sqrt": np.sqrt, "log": np.log, "log1p": np.log1p}[function](y)
    return result


def restored(function: TransformName, eta: Floats, correction: float | Floats) -> Floats:
    if function == "sqrt":
        return np.square(np.maximum(eta, 0.0)) + correction
    return np.exp(eta) * correction - (function == "log1p")


def no_correction(function: TransformName) -> float:
    return 0.0 if function == "sqrt" else 1.0


def correction_by_row(function: TransformName, residuals: Floats) -> Floats:
    """Its training mean is the correction: the residual variance, or Duan's smearing factor."""
    return np.square(residuals) if function == "sqrt" else np.exp(residuals)
