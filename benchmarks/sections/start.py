"""From a command's start to its answer, with no server running."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from importlib.resources import files
from pathlib import Path
from statistics import median

from benchmarks.options import Options
from benchmarks.results import Row, duration, measured

RUNS = 7
FIRST_MODEL_SECONDS, HELP_SECONDS = 8, 0.3
HITTERS = str(files("glmserve.ingest") / "data" / "hitters.csv")
GLMSERVE = ("-m", "glmserve")
TRAIN = (*GLMSERVE, "train", HITTERS, "--target", "Salary")
LASSO = (*TRAIN, "--penalty", "lasso")
SCRIPT = f"""
import pandas as pd
from sklearn.linear_model import LassoCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

rows = pd.get_dummies(pd.read_csv({HITTERS!r}).dropna(), drop_first=True)
make_pipeline(StandardScaler(), LassoCV(cv=10)).fit(rows.drop(columns="Salary"), rows["Salary"])
"""


def start(options: Options) -> Iterator[Row]:
    """Commands on Hitters with no server running, beside a script with pandas and LassoCV"""
    predict = (*GLMSERVE, "predict", "salaries", HITTERS)
    return measured(
        options,
        {
            "first model after an install, default model": partial(_first_model, TRAIN),
            "first model after an install, lasso": partial(_first_model, LASSO),
            "glmserve train, default model": partial(_beside_script, TRAIN, 2),
            "glmserve train, lasso": partial(_beside_script, LASSO, 2),
            "glmserve predict": partial(_beside_script, predict, 3),
            "glmserve models": partial(_beside_script, (*GLMSERVE, "models"), 3),
            "glmserve --help": _help,
        },
    )


def _first_model(command: tuple[str, ...], _: Options, row: Row) -> None:
    with tempfile.TemporaryDirectory() as folder:
        seconds = _seconds(command, folder, NUMBA_CACHE_DIR=str(Path(folder, "kernels")))
    _against_limit(row, seconds, FIRST_MODEL_SECONDS)


def _help(_: Options, row: Row) -> None:
    seconds = median(_seconds((*GLMSERVE, "--help"), "") for _ in range(RUNS))
    _against_limit(row, seconds, HELP_SECONDS)


def _against_limit(row: Row, seconds: float, limit: float) -> None:
    row.ours, row.theirs = duration(seconds), f"the limit, {duration(limit)}"
    row.ratio, row.at_most = seconds / limit, 1


def _beside_script(command: tuple[str, ...], target: float, _: Options, row: Row) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _seconds((*TRAIN, "--name", "salaries"), folder)
        runs = [[_seconds(own, folder) for own in (command, ("-c", SCRIPT))] for _ in range(RUNS)]
    ours, theirs = map(median, zip(*runs, strict=True))
    row.ours, row.theirs = duration(ours), f"the script {duration(theirs)}"
    row.ratio, row.at_least = theirs / ours, target


def _seconds(arguments: tuple[str, ...], data_dir: str, **variables: str) -> float:
    # An installed package has its bytecode, so a checkout must be allowed to keep its own.
    left_out = ("GLMSERVE_", "PYTHONDONTWRITEBYTECODE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(left_out)}
    env |= {"GLMSERVE_DATA_DIR": data_dir, **variables}
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=env, capture_output=True, check=True)
    return time.perf_counter() - began
