"""Which coordinates of a wide problem are worth watching."""

import numpy as np

from glmserve.arrays import Bools, Floats
from glmserve.glm.kernels.compiler import kernel


@kernel
def will_reach(now: Floats, before: Floats, ahead: float, limit: float, units: Floats) -> Bools:
    """Whether each size is at least `limit` units, `ahead` more such changes from now."""
    reaches = np.empty(now.shape, np.bool_)
    for f in range(len(now)):
        for i in range(now.shape[1]):
            forecast = now[f, i] + ahead * (now[f, i] - before[f, i])
            reaches[f, i] = abs(forecast) >= limit * units[f, i]
    return reaches
