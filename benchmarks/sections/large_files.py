"""Large CSV files over HTTP, beside pandas and scikit-learn in this process. All cores."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.model_selection import KFold

from app.table import Table
from benchmarks.options import Options
from benchmarks.problems import synthetic
from benchmarks.results import Row, duration, measured, megabytes
from benchmarks.service import as_arrow, chunks, glmserve

ALL_ROWS = {"target": "y", "split": {"test_size": 0}}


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
        path = _write_csv(table, service.folder / "large.csv")
        start = time.perf_counter()
        dataset = service.upload_file(path)
        uploaded = time.perf_counter() - start
        job = service.train(dataset, {**ALL_ROWS, "penalty": {"kind": "lasso"}})
        answer = service.call("POST", f"/models/{job['model_id']}/predict", json={"rows": rows})
        seconds = time.perf_counter() - start
        row.ours, row.at_least = duration(seconds), 2
        row.notes.append(f"{megabytes(path.stat().st_size)}; upload {duration(uploaded)}")
        if "scikit-learn" not in options.peers:
            return
        start = time.perf_counter()
        frame = pd.read_csv(path)
        model = LassoCV(cv=KFold(10, shuffle=True, random_state=0))
        theirs = model.fit(frame.drop(columns="y"), frame["y"]).predict(pd.DataFrame(rows))
        their_seconds = time.perf_counter() - start
    row.theirs, row.ratio = (
        f"read_csv and LassoCV {duration(their_seconds)}",
        their_seconds / seconds,
    )
    # Each side makes its own grid, so the models are close and not equal. sd(y) is 1.
    row.check("predictions", np.abs(theirs - answer["predictions"]).max(), 0.05)


def _million_rows(options: Options, row: Row) -> None:
    table = synthetic(1_000_000, 20).table
    sample = table.take(slice(5_000))
    with glmserve() as service:
        job = service.train(service.upload_table(sample), {**ALL_ROWS, "penalty": {"kind": "none"}})
        path = _write_csv(Table(c for c in table if c.name != "y"), service.folder / "rows.csv")
        output = service.folder / "predictions.csv"
        route = f"/api/v1/models/{job['model_id']}/predict"
        headers = {"Content-Type": "text/csv", "Accept": "text/csv"}
        with service.memory_growth() as growth, output.open("wb") as file:
            start = time.perf_counter()
            with service.http.stream(
                "POST", route, content=chunks(path), headers=headers
            ) as answer:
                file.writelines(answer.raise_for_status().iter_bytes())
            seconds = time.perf_counter() - start
        row.ours, row.at_least = duration(seconds), 2
        row.notes.append(
            f"{megabytes(path.stat().st_size)}; memory grew by {megabytes(sum(growth))}"
        )
        if "scikit-learn" not in options.peers:
            return
        ours = pd.read_csv(output)["prediction"]
        known = as_arrow(sample).to_pandas()
        model = LinearRegression().fit(known.drop(columns="y"), known["y"])
        start = time.perf_counter()
        theirs = model.predict(pd.read_csv(path))
        pd.DataFrame({"prediction": theirs}).to_csv(output, index=False)
        their_seconds = time.perf_counter() - start
    row.theirs = f"pandas and scikit-learn {duration(their_seconds)}"
    row.ratio = their_seconds / seconds
    row.check("predictions", np.abs(theirs - ours.to_numpy()).max(), 1e-8)


def _write_csv(table: Table, path: Path) -> Path:
    """With the seven or eight digits of single precision."""
    columns = {column.name: column.values.astype(np.float32) for column in table}
    pyarrow.csv.write_csv(pa.table(columns), path)
    return path
