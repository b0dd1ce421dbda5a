"""`glmserve.Regressor`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from glmserve.arrays import Floats
from glmserve.estimators.base import Estimator, Refused, Section, checked_weights, target_name
from glmserve.estimators.tables import checked_rows, checked_target
from glmserve.table import Column


@dataclass(kw_only=True, repr=False, eq=False)
class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Predicts a number. With no parameters it is the service's default model.

    The parameters are the spec's fields, such as `family="poisson"` or
    `penalty={"kind": "lasso"}`. `cv` also takes a number of folds or a splitter, `read_options` the
    options for reading a file, and `threads` the cores to use, which are all by default.
    After a fit, `model_` holds what the API tells of a model.
    """

    family: str = "gaussian"
    tweedie_power: float | None = None
    quantile: float | None = None
    exposure_column: str | None = None
    target_transform: Section = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learns from every row. `sample_weight` is the spec's `weight_column`."""
        if self.family == "cox":
            detail = "Cox regression needs an event_column. Train it with glmserve.Client."
            raise Refused("conflicting_options", detail)
        rows = checked_rows(self, X, is_fit=True)
        target = Column(target_name(y), "number", checked_target(self, y, rows, np.float64))
        self._fit(X, rows, target, checked_weights(sample_weight, target.values))
        if self.predictor_.classes:
            del self.predictor_, self.model_
            detail = f"With family {self.family}, this y is classes. Use glmserve.Classifier."
            raise Refused("conflicting_options", detail)
        return self

    def predict(self, X: Any) -> Floats:
        return np.concatenate([scored.mean for scored in self._scored(X)])
