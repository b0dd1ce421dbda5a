"""Large CSV files over HTTP, beside pandas and scikit-learn in this process. All cores."""

import time
from collections.abc import Callable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.model_selection import KFold

from benchmarks.options import Options
from benchmarks.problems import synthetic
from benchmarks.results import Row, duration, measured, megabytes
from benchmarks.service import as_arrow, glmserve
from glmserve.table import Table

ALL_ROWS = {"target": "y", "split": {"test_size": 0}}
RUNS = 3

Result = TypeVar("Result")


def large_files(options: Options) -> Iterator[Row]:
    """Large CSV files over HTTP, on all cores"""
    return measured(
        options,
        {
            "upload of 200 MB to a lasso model that answers": _file_to_model,
            "a million rows of 20 columns predicted, CSV in and out": _million_rows,
        },
    )


def _file_to_model(options: Options, row: Row) -> None:
    table = synthetic(185_000, 100).table
    features = [column for column in table if column.name != "y"]
    rows = [{column.name: float(column.values[at]) for column in features} for at in range(100)]
    with glmserve() as service:
        path = write_csv(table, service.folder / "large.csv")

        def by_us() -> tuple[Any, Any]:
            dataset = service.upload_file(path)
            job = service.train(dataset, {**ALL_ROWS, "penalty": {"kind": "lasso"}})
            route = f"/models/{job['model_id']}/predict"
            return job, service.call("POST", route, json={"rows": rows})["predictions"]

        def by_them() -> Any:
            frame = pd.read_csv(path)
            model = LassoCV(cv=KFold(10, shuffle=True, random_state=0))
            return model.fit(frame.drop(columns="y"), frame["y"]).predict(pd.DataFrame(rows))

        seconds, (job, ours) = _best(by_us)
        row.ours, row.at_least = duration(seconds), 2
        row.notes.append(
            f"{megabytes(path.stat().st_size)}; job {duration(job['timings']['total_s'])}"
        )
        if "scikit-learn" not in options.peers:
            return
        their_seconds, theirs = _best(by_them)
    row.theirs = f"read_csv and LassoCV {duration(their_seconds)}"
    row.ratio = their_seconds / seconds
    # Each side makes its own grid, so the models are close and not equal. sd(y) is 1.
    row.check("predictions", np.abs(theirs - ours).max(), 0.05)


def _million_rows(options: Options, row: Row) -> None:
    table = synthetic(1_000_000, 20).table
    sample = table.take(slice(5_000))
    with glmserve() as service:
        job = service.train(service.upload_table(sample), {**ALL_ROWS, "penalty": {"kind": "none"}})
        path = write_csv(Table(c for c in table if c.name != "y"), service.folder / "rows.csv")
        output = service.folder / "predictions.csv"

        with service.memory_growth() as growth:
            seconds, _ = _best(lambda: service.predict_csv(job["model_id"], path, output))
        row.ours, row.at_least = duration(seconds), 2
        row.notes.append(
            f"{megabytes(path.stat().st_size)}; memory grew by {megabytes(sum(growth))}"
        )
        if "scikit-learn" not in options.peers:
            return
        ours = pd.read_csv(output)["prediction"]
        known = as_arrow(sample).to_pandas()
        model = LinearRegression().fit(known.drop(columns="y"), known["y"])

        def by_them() -> Any:
            predictions = model.predict(pd.read_csv(path))
            pd.DataFrame({"prediction": predictions}).to_csv(output, index=False)
            return predictions

        their_seconds, theirs = _best(by_them)
    row.theirs = f"pandas and scikit-learn {duration(their_seconds)}"
    row.ratio = their_seconds / seconds
    row.check("predictions", np.abs(theirs - ours.to_numpy()).max(), 1e-8)


def _best(work: Callable[[], Result]) -> tuple[float, Result]:
    """The seconds and the result of the quickest run."""

    def run() -> tuple[float, Result]:
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, result

    return min((run() for _ in range(RUNS)), key=itemgetter(0))


def write_csv(table: Table, path: Path) -> Path:
    """With the seven or eight digits of single precision."""
    columns = {column.name: column.values.astype(np.float32) for column in table}
    pyarrow.csv.write_csv(pa.table(columns), path)
    return path
