"""What counting live traffic costs, and how quickly a dataset is compared."""

import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

import pyarrow.csv

from benchmarks.load import put_under_load
from benchmarks.options import Options
from benchmarks.results import Row, duration, figure, measured
from benchmarks.sections.default_model import curved_table
from benchmarks.sections.serving import LOAD_CORE, SERVER_CORE, one_row_prediction
from benchmarks.service import Service, as_arrow, file_body, glmserve

ROUNDS = 5
FILE_ROWS = 500_000


def drift(options: Options) -> Iterator[Row]:
    """Drift: a name's counted predictions beside the same ones as trials"""
    return measured(
        options,
        {
            "CPU time of a one-row prediction": _one_row,
            "the same from a default model of 30 columns": _one_row_of_the_default,
            f"CPU time to predict a CSV of {FILE_ROWS:,} rows with that model": _file,
        },
    )


def _one_row(_: Options, row: Row) -> None:
    with glmserve(SERVER_CORE) as service:
        service.train("diabetes", {"penalty": {"kind": "none"}, "name": "counted"})
        _under_load(service, row, one_row_prediction(service)[1])


def _one_row_of_the_default(_: Options, row: Row) -> None:
    table = curved_table(20_000)
    first = {c.name: c.levels[0] if c.is_coded else c.values[0] for c in table if c.name != "y"}
    with glmserve(SERVER_CORE) as service:
        service.train(service.upload_table(table), {"target": "y", "name": "counted"})
        _under_load(service, row, {"rows": [first]})


def _under_load(service: Service, row: Row, body: dict[str, Any]) -> None:
    def predict(path: str) -> tuple[int, int]:
        load = put_under_load(str(service.http.base_url.join(path)), body, LOAD_CORE)
        return load.requests, load.requests

    ours, theirs = _in_turns(service, row, predict)
    row.ours, row.theirs = f"{figure(ours * 1e6)} µs", f"uncounted {figure(theirs * 1e6)} µs"
    row.at_most = 1.1


def _file(_: Options, row: Row) -> None:
    with glmserve() as service:
        spec = {"target": "y", "name": "counted"}
        service.train(service.upload_table(curved_table(20_000)), spec)
        pyarrow.csv.write_csv(
            as_arrow(curved_table(FILE_ROWS)), file := service.folder / "rows.csv"
        )

        def predict(path: str) -> tuple[int, int]:
            service.http.post(path, **file_body(file, "text/csv")).raise_for_status()
            return 1, FILE_ROWS

        ours, theirs = _in_turns(service, row, predict)
        dataset, start = service.upload_file(file), time.perf_counter()
        service.call("POST", "/models/counted/drift", json={"dataset": dataset})
        row.notes.append(
            f"comparing them as a dataset takes {duration(time.perf_counter() - start)}"
        )
    row.ours, row.theirs = duration(ours), f"uncounted {duration(theirs)}"


def _in_turns(
    service: Service, row: Row, predict: Callable[[str], tuple[int, int]]
) -> tuple[float, float]:
    """CPU seconds a request, counted and not. `predict` gives its numbers of requests and rows."""
    seconds: dict[bool, list[float]] = {False: [], True: []}
    sent = 0
    for trial in (False, True) * ROUNDS:
        before = _cpu_seconds(service)
        requests, rows = predict(f"/api/v1/models/counted/predict?trial={trial}")
        # Asking stores what is still waiting, so that this round pays for it.
        counted = service.call("GET", "/names/counted/drift")["rows"]
        seconds[trial].append((_cpu_seconds(service) - before) / requests)
        sent += 0 if trial else rows
    row.ratio = median(ours / theirs for ours, theirs in zip(*seconds.values(), strict=True))
    # wrk doesn't count the requests that are under way when it stops.
    row.check("rows counted against rows sent", abs(counted / sent - 1), 0.01)
    return median(seconds[False]), median(seconds[True])


def _cpu_seconds(service: Service) -> float:
    processes = service.process, *service.process.children(recursive=True)
    return sum(sum(process.cpu_times()[:2]) for process in processes)
