"""scikit-learn estimators that train in the caller's process."""

from glmserve.estimators.classifier import Classifier
from glmserve.estimators.regressor import Regressor

__all__ = ["Classifier", "Regressor"]
