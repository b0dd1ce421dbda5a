"""Jobs whose tables don't fit their memory, through a server."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.options import Options
from benchmarks.results import Row, duration, measured, megabytes
from benchmarks.service import Service, glmserve, peak_bytes, training_processes

LASSO = {"penalty": {"kind": "lasso"}}
CLASSICAL = {"features": {"expand": "none"}}
NUMBERS, CATEGORIES, LEVELS = 26, 4, 12
DATES, DATE_ROWS = 100, 20_000
ROWS, JOB_MEMORY = 6_000_000, 700_000_000
_BLOCK = 250_000


def larger_than_memory(options: Options) -> Iterator[Row]:
    """Jobs that don't fit their memory: the peak resident size of the training process"""
    rows = options.rows or ROWS
    shape = f"{rows:,} × {NUMBERS + CATEGORIES}"
    with tempfile.TemporaryDirectory() as name:
        tall = cache(partial(write_tall, Path(name) / "tall.parquet", rows))
        dated = cache(partial(write_dates, Path(name) / "dates.parquet"))
        yield from measured(
            options,
            {
                f"logistic lasso {shape}": lambda _, row: _tall(*tall(), LASSO, options, row),
                f"default model {shape}": lambda _, row: _tall(*tall(), {}, options, row),
                "dates, default model": lambda _, row: _dates(dated(), {}, row),
                "dates, classical fit": lambda _, row: _dates(dated(), CLASSICAL, row),
            },
        )


def write_tall(path: Path, rows: int) -> tuple[Path, float]:
    """Numbers, two of them with gaps, and categories. And the log loss of the true model."""
    random, names = np.random.default_rng(0), pa.array([f"level {i}" for i in range(LEVELS)])
    slopes = random.normal(size=NUMBERS) * (np.arange(NUMBERS) < 10) / 2
    effects, loss = random.normal(size=(CATEGORIES, LEVELS)) / 3, 0.0

    def block(size: int) -> pa.Table:
        nonlocal loss
        x = random.standard_normal((NUMBERS, size), np.float32)
        codes = random.integers(LEVELS, size=(CATEGORIES, size))
        eta = slopes @ x + np.take_along_axis(effects, codes, axis=1).sum(axis=0)
        y = eta + random.logistic(size=size) > 0
        loss += np.logaddexp(0, np.where(y, -eta, eta)).sum() / rows
        x[-2:][random.random((2, size)) < 0.05] = np.nan
        columns = {f"x{i}": pa.array(own, from_pandas=True) for i, own in enumerate(x)}
        columns |= {f"c{i}": names.take(own) for i, own in enumerate(codes)}
        return pa.table(columns | {"y": y.astype(np.int8)})

    first, *others = (min(_BLOCK, rows - done) for done in range(0, rows, _BLOCK))
    table = block(first)
    coded = [f"c{i}" for i in range(CATEGORIES)]
    with pyarrow.parquet.ParquetWriter(
        path, table.schema, compression="none", use_dictionary=coded, write_statistics=False
    ) as writer:
        writer.write_table(table)
        for size in others:
            writer.write_table(block(size))
    return path, loss


def write_dates(path: Path) -> Path:
    """Moments in ten years, of which the first two matter."""
    random = np.random.default_rng(0)
    seconds = random.integers(1_300_000_000, 1_615_000_000, (DATES, DATE_ROWS))
    years = seconds / (365.25 * 86_400)
    y = years[0] / 3 + np.sin(2 * np.pi * years[1]) + random.normal(size=DATE_ROWS)
    columns = {f"d{i}": own.astype("datetime64[s]") for i, own in enumerate(seconds)}
    pyarrow.parquet.write_table(pa.table(columns | {"y": y}), path)
    return path


def _tall(path: Path, true_loss: float, spec: dict[str, Any], options: Options, row: Row) -> None:
    limit = options.job_memory or JOB_MEMORY
    with glmserve(job_slots=1, max_job_memory_bytes=limit) as service:
        model, idle, peak = _cost(service, path, spec, row)
    row.ours, row.theirs = megabytes(peak), f"the limit {megabytes(limit)}"
    row.ratio, row.at_most = peak / limit, 1
    row.notes.append(f"{megabytes(idle)} when idle")
    row.check("log loss", abs(model["metrics"]["test"]["log_loss"] / true_loss - 1), 0.01)


def _dates(path: Path, spec: dict[str, Any], row: Row) -> None:
    with glmserve(job_slots=1, max_job_memory_bytes=2**31) as service:
        _, idle, peak = _cost(service, path, spec, row)
    # As text, a moment takes 20 bytes.
    table = 20 * DATES * DATE_ROWS
    row.ours, row.theirs = f"{megabytes(peak - idle)} above idle", f"its CSV {megabytes(table)}"
    row.ratio, row.at_most = (peak - idle) / table, 5


def _cost(service: Service, path: Path, spec: dict[str, Any], row: Row) -> tuple[Any, int, int]:
    """The model, and the resident size of the training process: before the job, and at most."""
    service.http.timeout = None  # type: ignore[assignment]
    dataset = service.upload_file(path)
    (trainer,) = training_processes(service.process)
    idle, cpu = trainer.memory_info().rss, sum(trainer.cpu_times()[:2])
    Path(f"/proc/{trainer.pid}/clear_refs").write_text("5")  # resets the peak
    start, free = time.perf_counter(), shutil.disk_usage(service.folder).free
    job, least = (
        service.call("POST", "/jobs", json={**spec, "target": "y", "dataset": dataset}),
        free,
    )
    while job["status"] in ("queued", "running"):
        job = service.call("GET", f"/jobs/{job['id']}?wait=1")
        least = min(least, shutil.disk_usage(service.folder).free)
    if job["status"] != "succeeded":
        raise RuntimeError(f"the job is {job['status']}: {job['error']}")
    row.notes.append(
        f"{duration(time.perf_counter() - start)}, "
        f"{duration(sum(trainer.cpu_times()[:2]) - cpu)} of CPU; {megabytes(free - least)} of disk"
    )
    return service.call("GET", f"/models/{job['model_id']}"), idle, peak_bytes(trainer.pid)
