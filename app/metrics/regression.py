"""Weighted regression figures. An undefined one is NaN."""

import numpy as np

from app.arrays import Floats
from app.metrics.bootstrap import resampled_changes


class Errors:
    """Every figure is a function of six weighted sums, so a replicate only needs those."""

    def __init__(
        self, actual: Floats, predicted: Floats, deviance: Floats, weights: Floats | None
    ) -> None:
        residual = actual - predicted
        # Starting from a value of the target keeps a constant target's variance at exactly 0.
        centred = actual - actual[0]
        centred -= np.average(centred, weights=weights)
        ones = np.ones(len(actual))
        self._weights = weights
        self._values = [ones, residual**2, np.abs(residual), deviance, centred, centred**2]
        self._sums = np.array([v.sum() if weights is None else v @ weights for v in self._values])

    def scores(self) -> dict[str, float]:
        return {name: float(value) for name, value in _figures(self._sums).items()}

    def replicates(self) -> dict[str, Floats]:
        return _figures(self._sums[:, None] + resampled_changes(self._values, self._weights))


@np.errstate(divide="ignore", invalid="ignore")
def _figures(sums: Floats) -> dict[str, Floats]:
    mse, mae, deviance, mean, mean_square = sums[1:] / sums[0]
    variance = mean_square - mean**2
    mse = np.maximum(mse, 0)
    return {
        "mse": mse,
        "rmse": np.sqrt(mse),
        "mae": np.maximum(mae, 0),
        "r2": np.where(variance > 1e-12 * mean_square, 1 - mse / variance, np.nan),
        "deviance": np.maximum(deviance, 0),
    }
