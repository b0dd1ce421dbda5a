"""The datasets that need no upload."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import numpy as np
import pyarrow as pa
import pyarrow.csv

from app.errors import NotFound
from app.ingest.cells import Cells
from app.ingest.facts import describe
from app.ingest.values import shown
from app.schemas.dataset import DatasetFacts, Reading
from app.table import Column, Table

_SOURCES = {
    "diabetes": "Efron, Hastie, Johnstone and Tibshirani (2004), through scikit-learn",
    "breast_cancer": "Wolberg, Street and Mangasarian, through UCI and scikit-learn",
    "iris": "Fisher (1936), through scikit-learn",
    "wine": "Forina et al., through UCI and scikit-learn",
    "hitters": "StatLib, through the ISLP package (BSD licence)",
}
BUILT_IN_NAMES = tuple(_SOURCES)


@cache
def load_built_in(name: str) -> tuple[Table, DatasetFacts]:
    if name not in _SOURCES:
        raise NotFound(
            "dataset_not_found",
            f"No built-in is named {shown(name)}. Choose from {', '.join(BUILT_IN_NAMES)}.",
        )
    table = Table(_hitters() if name == "hitters" else _from_scikit_learn(name))
    for column in table:
        column.values.setflags(write=False)  # Every caller shares the cached table.
    reading = Reading(format="built_in", source=_SOURCES[name])
    target = "Salary" if name == "hitters" else "target"
    return table, describe(table, reading, default_target=target)


def _hitters() -> Iterator[Column]:
    content = files("app.ingest").joinpath("data", "hitters.csv").read_bytes()
    data = pyarrow.csv.read_csv(pa.BufferReader(content))
    for name, values in zip(data.column_names, data.columns, strict=True):
        if pa.types.is_string(values.type):
            yield _category(name, values)
        else:
            yield Column(name, "number", values.to_numpy().astype(np.float64))


def _from_scikit_learn(name: str) -> Iterator[Column]:
    from sklearn import datasets  # A second's import, which uploads shouldn't pay for.

    data = getattr(datasets, f"load_{name}")()
    for feature, values in zip(data.feature_names, data.data.T, strict=True):
        yield Column(str(feature), "number", np.ascontiguousarray(values))
    if "target_names" in data:
        yield _category("target", pa.array(data.target_names[data.target].tolist()))
    else:
        yield Column("target", "number", data.target)


def _category(name: str, labels: pa.Array | pa.ChunkedArray) -> Column:
    cells = Cells.of(name, labels)
    return cells.coded(cells.spellings.to_pylist(), "category")
