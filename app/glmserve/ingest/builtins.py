"""The datasets that need no upload."""

import csv
from functools import cache
from importlib.resources import files

import numpy as np

from glmserve.ingest.facts import describe
from glmserve.schemas.dataset import DatasetFacts, Reading
from glmserve.table import Column, Table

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
    lines = files("glmserve.ingest").joinpath("data", f"{name}.csv").read_text("utf-8").splitlines()
    table = Table(_column(*cells) for cells in zip(*csv.reader(lines), strict=True))
    for column in table:
        column.values.setflags(write=False)  # Every caller shares the cached table.
    reading = Reading(format="built_in", source=_SOURCES[name])
    target = "Salary" if name == "hitters" else "target"
    return table, describe(table, reading, default_target=target)


def _column(name: str, *cells: str) -> Column:
    try:
        return Column(name, "number", np.array([float(cell or "nan") for cell in cells]))
    except ValueError:
        levels, codes = np.unique(cells, return_inverse=True)
        return Column(name, "category", codes.astype(np.int32), tuple(levels.tolist()))
