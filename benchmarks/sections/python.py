"""The Python interface: its import, and frames beside CSV files."""

import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import psutil

from benchmarks.options import Options
from benchmarks.problems import synthetic
from benchmarks.results import Row, duration, measured
from benchmarks.sections.large_files import ALL_ROWS, write_csv
from benchmarks.service import Service, as_arrow, glmserve
from glmserve import Client, GlmserveWarning
from glmserve.table import Table

RUNS = 5
IMPORT_LIMIT_SECONDS = 0.2
_TIMED_IMPORT = (
    "from time import process_time as now; start = now(); import glmserve; "
    "first = now(); glmserve.Client; print(first - start, now() - start)"
)


def python(options: Options) -> Iterator[Row]:
    """The Python interface, by CPU time"""
    return measured(
        options,
        {
            "import glmserve": _importing,
            "a million rows of 20 columns predicted, frames in and out": _million_rows,
        },
    )


def _importing(options: Options, row: Row) -> None:
    runs = [subprocess.check_output([sys.executable, "-c", _TIMED_IMPORT]) for _ in range(RUNS)]
    package, with_client = np.array([list(map(float, run.split())) for run in runs]).min(axis=0)
    row.ours, row.theirs = duration(package), f"the limit, {duration(IMPORT_LIMIT_SECONDS)}"
    row.ratio, row.at_most = package / IMPORT_LIMIT_SECONDS, 1
    row.notes.append(f"with Client {duration(with_client)}")


def _million_rows(options: Options, row: Row) -> None:
    table = synthetic(1_000_000, 20).table
    features = Table(column for column in table if column.name != "y")
    frame = as_arrow(features).to_pandas()
    with glmserve() as service, Client(str(service.http.base_url), progress=False) as client:
        sample = as_arrow(table.take(slice(5_000)))
        model = client.train(sample, **ALL_ROWS, penalty={"kind": "none"})
        path, output = write_csv(features, service.folder / "rows.csv"), service.folder / "out.csv"
        answers: list[pd.DataFrame] = []
        with warnings.catch_warnings(action="ignore", category=GlmserveWarning):
            cpu, clock = _median(service, lambda: answers.append(model.predict(frame)))
        csv_cpu, csv_clock = _median(service, lambda: service.predict_csv(model.id, path, output))
        # The CSV file has single precision.
        row.check("predictions", np.abs(answers[0] - pd.read_csv(output)).max(axis=None), 1e-5)
    row.ours, row.theirs = duration(cpu), f"CSV files {duration(csv_cpu)}"
    row.ratio, row.at_least = csv_cpu / cpu, 1
    row.notes.append(f"by the clock {duration(clock)} and {duration(csv_clock)}")


def _median(service: Service, work: Callable[[], object]) -> tuple[float, float]:
    """The CPU seconds of this process and all the server's, and the seconds by the clock."""
    runs = []
    for _ in range(RUNS):
        with _cpu_seconds(service.process) as by_server:
            own, start = time.process_time(), time.perf_counter()
            work()
            own, clock = time.process_time() - own, time.perf_counter() - start
        runs.append((own + sum(by_server.values()), clock))
    cpu, clock = np.median(runs, axis=0)
    return cpu, clock


@contextmanager
def _cpu_seconds(server: psutil.Process) -> Iterator[dict[int, float]]:
    """By process. One for heavy work may end with its request, so they are read all along."""
    known = {server, *server.children(recursive=True)}
    before = {process.pid: sum(process.cpu_times()[:2]) for process in known}
    spent: dict[int, float] = {}
    done = threading.Event()

    def look() -> None:
        known.update(server.children(recursive=True))
        for process in known:
            with suppress(psutil.Error):
                spent[process.pid] = sum(process.cpu_times()[:2]) - before.get(process.pid, 0)

    def keep_looking() -> None:
        while not done.wait(0.02):
            look()

    with ThreadPoolExecutor(1) as background:
        background.submit(keep_looking)
        try:
            yield spent
        finally:
            done.set()
    look()
