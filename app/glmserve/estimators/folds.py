"""scikit-learn's ways to give `cv`, as the spec's."""

from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from glmserve.arrays import Floats


def fold_numbers(cv: Any, X: Any, y: Any) -> Floats:
    """For each row, the split that tests on it."""
    folds = np.full(len(y), np.nan)
    is_partition = True
    for number, (train, test) in enumerate(check_cv(cv).split(X, y)):
        is_partition &= bool(np.isnan(folds[test]).all()) and len(train) + len(test) == len(y)
        folds[test] = number
    if not is_partition or np.isnan(folds).any():
        raise ValueError(
            "cv must test each row once, and train on all the others. For folds in time order, "
            'set split={"time_column": ...}.'
        )
    return folds
