"""The passes over the rows for a target of classes, which exponentials would otherwise bound."""

from dataclasses import dataclass

import numpy as np

from glmserve.arrays import Bools, Floats
from glmserve.glm.data import NO_WEIGHTS, TrainingData
from glmserve.glm.kernels.classes import class_deviance, class_gradient, class_slopes

# Rows in a call of the kernel, which holds only a few of them at a time.
_BLOCK = 2**15


def _deviance(y: Floats, eta: Floats) -> Floats:
    return class_deviance(y, np.ascontiguousarray(eta))


@dataclass(frozen=True)
class ClassData(TrainingData):
    def slopes(self, eta: Floats, shares: Floats) -> Floats:
        class_slopes(self.y, eta)
        return eta

    def gradient(self, base: Floats, shares: Floats) -> tuple[Floats, Floats]:
        design, width = self.design, self.design.width
        # One model is bound by memory, and not worth compiling for.
        if len(base) == 1 or base.ndim > 3 or len(design.indicators) or self.offset is not None:
            return super().gradient(base, shares)
        weights = NO_WEIGHTS if self.weights is None else self.weights
        sums = self._reduce(
            lambda rows: class_gradient(
                design.dense, self.y, weights, design.edges, rows.start, rows.stop, base, shares
            ),
            _BLOCK,
            base.size / 4 + 20 * len(base),
        )
        return sums[:, :width].reshape(base.shape), sums[:: self.outputs, width:-1]

    def mean_deviance(self, base: Floats, segments: Bools) -> Floats:
        return self.mean(_deviance, base, segments)
