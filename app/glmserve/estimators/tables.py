"""X as a table. It is read as the server reads a frame, so that both see the same values."""

import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    column_or_1d,
    validate_data,
)

from glmserve.api.validation import validated
from glmserve.client.frames import is_from, serialised, to_arrow
from glmserve.ingest.batches import read_batches
from glmserve.ingest.reader import read_table
from glmserve.json_types import Notice
from glmserve.model.inputs import Input
from glmserve.schemas.dataset import ReadOptions
from glmserve.scratch import scratch_folder
from glmserve.settings import Limits
from glmserve.table import Table

# The limits guard a server from its clients.
_NO_LIMITS = Limits(
    max_upload_bytes=sys.maxsize, max_columns=sys.maxsize, max_cell_length=sys.maxsize
)


def is_frame(X: object) -> bool:
    return isinstance(X, pd.DataFrame | pa.Table) or is_from("polars", X, "DataFrame")


def checked_rows(estimator: Any, X: Any, *, is_fit: bool) -> pa.Table:
    """By scikit-learn's rules: its columns are those of the fit, and its index is none of them."""
    if not is_frame(X):
        least = 2 if is_fit else 1
        options = {"dtype": None, "ensure_all_finite": False, "ensure_min_samples": least}
        X = check_array(X, **options, estimator=estimator, input_name="X")
    validate_data(estimator, X, reset=is_fit, skip_check_array=True)
    if not is_frame(X):
        X = pd.DataFrame(X, columns=[f"x{at}" for at in range(X.shape[1])], copy=False)
    return to_arrow(X, with_index=False)


def checked_target(estimator: Any, y: Any, rows: pa.Table, dtype: Any) -> NDArray[Any]:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    y = np.asarray(y)  # scikit-learn would make floats of pandas' nullable types.
    if np.any(pd.isna(y)):
        raise ValueError("y has gaps, such as NaN. Drop those rows.")
    values = check_array(y, dtype=dtype, ensure_2d=False, estimator=estimator, input_name="y")
    check_consistent_length(range(rows.num_rows), values)
    return np.array(column_or_1d(values, warn=True))


def typed(rows: pa.Table, reading: Mapping[str, Any] | None) -> tuple[Table, list[Notice]]:
    with _as_file(rows) as path:
        table, facts = read_table(path, validated(ReadOptions, reading or {}), _NO_LIMITS)
    return table, facts.warnings


def blocks(rows: pa.Table, inputs: Sequence[Input]) -> Iterator[Table]:
    with _as_file(rows) as path:
        yield from read_batches(path, inputs, ReadOptions(), _NO_LIMITS)


@contextmanager
def _as_file(rows: pa.Table) -> Iterator[Path]:
    with scratch_folder(Path(tempfile.gettempdir())) as folder:
        with (folder / "rows").open("wb") as file:
            file.writelines(serialised(rows))
        yield folder / "rows"
