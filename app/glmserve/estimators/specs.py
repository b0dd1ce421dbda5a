"""Where an estimator's spec follows scikit-learn's ways, and not those of a job."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from glmserve.arrays import Floats
from glmserve.metrics.bootstrap import are_copies
from glmserve.schemas.spec import Spec
from glmserve.table import Table
from glmserve.training.plan.roles import role_columns
from glmserve.training.tallies import MOST_COPIES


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


def with_field(section: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    fields = dict(section) if isinstance(section, Mapping) else {}
    return fields | {path[0]: with_field(fields.get(path[0]), path[1:], value)}


def on_all_rows(spec: Spec) -> Spec:
    """Rows are held out only if `split` asks for that, and then only for the scores."""
    asked = spec.split.model_fields_set
    if not asked & {"test_size", "test_column"}:
        changes: dict[str, Any] = {"test_size": 0.0}
    elif "refit" not in asked:
        changes = {"refit": bool(spec.split.test_size or spec.split.test_column)}
    else:
        return spec
    return spec.model_copy(update={"split": spec.split.model_copy(update=changes)})


def keeping_numbers(spec: Spec, table: Table) -> Spec:
    """An array holds features that someone has chosen, so 0, 1, 2, … is no row counter there."""
    if spec.features.include is not None:
        return spec
    roles = (column.name for column in role_columns(table, spec).values())
    settled = {spec.target, *roles, *spec.features.exclude, *spec.features.keep}
    keep = spec.features.keep + [
        column.name
        for column in table
        if column.name not in settled
        and column.type == "number"
        and np.fmin.reduce(column.values) < np.fmax.reduce(column.values)
    ]
    return spec.model_copy(update={"features": spec.features.model_copy(update={"keep": keep})})


def as_copies(table: Table, spec: Spec) -> tuple[Table, Spec]:
    """scikit-learn promises that within given folds, a whole weight equals copies of its row.

    The default model takes weights as relative, so it gets the copies themselves.
    """
    weights = table[spec.weight_column or ""].values
    if spec.split.test_size or not are_copies(weights) or weights.mean() > MOST_COPIES:
        return table, spec
    others = Table(column for column in table if column.name != spec.weight_column)
    rows = np.arange(table.n_rows).repeat(weights.astype(np.intp))
    return others.take(rows), spec.model_copy(update={"weight_column": None})
