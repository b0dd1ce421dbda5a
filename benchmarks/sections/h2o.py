"""A logistic lasso with a search for lambda, beside H2O's GLM on the same rows."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet

from benchmarks.options import Options
from benchmarks.peers.h2o import run_h2o
from benchmarks.results import Row, duration, figure, measured
from benchmarks.sections.larger_than_memory import CATEGORIES, LASSO, NUMBERS, write_tall
from benchmarks.service import glmserve

ROWS, FOLDS = 150_000, 10
_SPLIT = {"test_column": {"column": "tested", "value": 1}}


def h2o(options: Options) -> Iterator[Row]:
    """Beside H2O, on all cores: from a table that has been read to a cross-validated model"""
    shape = f"{options.rows or ROWS:,} × {NUMBERS + CATEGORIES}"
    return measured(options, {f"logistic lasso {shape}, {FOLDS} folds": _lasso})


def _lasso(options: Options, row: Row) -> None:
    with tempfile.TemporaryDirectory() as name:
        table = pyarrow.parquet.read_table(write_tall(Path(name, "t"), options.rows or ROWS)[0])
        tested = (np.arange(len(table)) % 5 == 0).astype(np.int8)
        pyarrow.csv.write_csv(table.append_column("tested", [tested]), path := Path(name, "t.csv"))
        with glmserve(job_slots=1) as service:
            start = time.perf_counter()
            dataset = service.upload_file(path)
            read, cpu = time.perf_counter(), service.cpu_seconds()
            spec = {**LASSO, "target": "y", "split": _SPLIT, "cv": {"folds": FOLDS}}
            route = f"/models/{service.train(dataset, spec)['model_id']}"
            seconds, cpu = time.perf_counter() - read, service.cpu_seconds() - cpu
            loss = service.call("GET", route)["metrics"]["test"]["log_loss"]
            lambdas = len(service.call("GET", f"{route}/cv")["lambdas"])
        row.ours, row.at_least = f"{duration(seconds)}, {lambdas} lambdas", 3
        if "h2o" not in options.peers:
            return
        theirs = run_h2o(path, FOLDS)
    row.theirs = f"H2O {duration(theirs['seconds'])}, {theirs['lambdas']} lambdas"
    row.ratio = theirs["seconds"] / seconds
    row.notes.append(f"by CPU time {figure(theirs['cpu'] / cpu)}")
    row.notes.append(
        f"the CSV read in {duration(read - start)} and {duration(theirs['read_seconds'])}"
    )
    row.notes.append(f"test log loss {loss:.5f} and {theirs['log_loss']:.5f}")
    row.check("apart by", abs(loss / theirs["log_loss"] - 1), 1e-3)
