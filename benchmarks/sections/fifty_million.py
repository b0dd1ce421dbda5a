"""A table far larger than the server's memory, from its upload to a model that answers."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil
import pyarrow.parquet

from benchmarks.options import Options
from benchmarks.results import Row, duration, figure, megabytes
from benchmarks.sections.larger_than_memory import CATEGORIES, NUMBERS, write_tall
from benchmarks.service import Service, Together, glmserve, training_processes

ROWS, JOB_MEMORY, ALL_MEMORY = 50_000_000, 1_300_000_000, 2_000_000_000
_ACTIVE = ("queued", "running")


@dataclass
class _Step:
    result: Any
    seconds: float
    cpu: float
    memory: Together

    def row(self, work: str, *notes: str) -> Row:
        cost = f"{duration(self.cpu)} of CPU; {megabytes(self.memory.shared_once)} of memory"
        return Row(work, duration(self.seconds), notes=[cost, *notes])


def fifty_million(options: Options) -> Iterator[Row]:
    """From upload to a served default model. Memory is that of the server and all its children"""
    rows, spent = options.rows or ROWS, []
    for size in (rows // 10, rows):
        limit = options.job_memory or JOB_MEMORY
        with glmserve(job_slots=1, max_job_memory_bytes=limit) as service:
            service.http.timeout = None  # type: ignore[assignment]
            yield from _to_a_model(service, size, steps := [])
            spent.append((sum(step.seconds for step in steps), sum(step.cpu for step in steps)))
    (few, few_cpu), (many, many_cpu) = spent
    growth = Row("growth at ten times the rows", duration(many), duration(few), many / few)
    growth.at_most, growth.notes = 11, [f"by CPU time {figure(many_cpu / few_cpu)}"]
    yield growth


def _to_a_model(service: Service, rows: int, steps: list[_Step]) -> Iterator[Row]:
    """`steps` gains the upload, the job and the prediction."""
    shape = f"{rows:,} × {NUMBERS + CATEGORIES}"
    path, true_loss = write_tall(service.folder / "tall.parquet", rows)
    some = next(pyarrow.parquet.ParquetFile(path).iter_batches(100)).drop_columns("y").to_pylist()
    steps.append(upload := _step(service, lambda: service.upload_file(path)))
    yield upload.row(f"{shape}: upload", f"{megabytes(path.stat().st_size)} of Parquet")
    path.unlink()

    spec = {"dataset": upload.result, "target": "y"}
    steps.append(job := _step(service, lambda: _watched(service, spec)))
    route, reports, disk = job.result
    row = job.row(f"{shape}: job", f"{megabytes(disk)} of scratch files")
    loss = service.call("GET", route)["metrics"]["test"]["log_loss"]
    row.check("log loss", abs(loss / true_loss - 1), 0.01)
    yield row
    yield _progress(f"{shape}: progress", reports)

    body = {"rows": some}
    steps.append(
        answer := _step(service, lambda: service.call("POST", f"{route}/predict", json=body))
    )
    row = answer.row(f"{shape}: first prediction")
    row.is_wrong = len(answer.result["predictions"]) != len(some)
    yield row

    body = {"dataset": upload.result}
    report = _step(service, lambda: service.call("POST", f"{route}/evaluate", json=body))
    row = report.row(f"{shape}: evaluation on all rows")
    row.check("share of training rows", abs(report.result["training_rows"] / rows - 0.8), 0.01)
    yield row

    cancel = _step(service, lambda: _cancelled(service, spec))
    ended, freed = map(duration, cancel.result)
    yield Row(f"{shape}: cancel", ended, notes=[f"its memory and files are free after {freed}"])

    peaks = [step.memory for step in (*steps, report, cancel)]
    once, resident = max(p.shared_once for p in peaks), max(p.resident for p in peaks)
    note = f"by PSS; {megabytes(resident)} by RSS, which counts a shared page in each process"
    row = Row(f"{shape}: peak memory", megabytes(once), megabytes(ALL_MEMORY), once / ALL_MEMORY)
    row.at_most, row.notes = 1, [note]
    yield row


def _step(service: Service, work: Callable[[], Any]) -> _Step:
    with service.memory_together() as memory:
        start, cpu = time.perf_counter(), service.cpu_seconds()
        result = work()
        seconds, cpu = time.perf_counter() - start, service.cpu_seconds() - cpu
    return _Step(result, seconds, cpu, memory)


def _watched(service: Service, spec: Any) -> tuple[str, list[tuple[float, float]], int]:
    """The model's route; each new progress with its time; and the most disk that the job took."""
    free = least = shutil.disk_usage(service.folder).free
    job, reports = service.call("POST", "/jobs", json=spec), [(time.perf_counter(), 0.0)]
    while job["status"] in _ACTIVE:
        job = service.call("GET", f"/jobs/{job['id']}?wait=1")
        least = min(least, shutil.disk_usage(service.folder).free)
        if job["progress"] != reports[-1][1]:
            reports.append((time.perf_counter(), job["progress"]))
    if job["status"] != "succeeded":
        raise RuntimeError(f"the job is {job['status']}: {job['error']}")
    return f"/models/{job['model_id']}", reports, free - least


def _progress(work: str, reports: list[tuple[float, float]]) -> Row:
    pause, at = max((later[0] - one[0], one[1]) for one, later in pairwise(reports))
    note = f"asked each second; the longest pause was {duration(pause)}, at {at:.0%}"
    row = Row(work, f"{len(reports) - 1} steps", notes=[note])
    row.is_wrong = len(reports) < 3 or any(b < a for (_, a), (_, b) in pairwise(reports))
    return row


def _cancelled(service: Service, spec: Any) -> tuple[float, float]:
    """The seconds until a job in mid-work says that it is cancelled, and until it has let go."""
    job = service.call("POST", "/jobs", json=spec)
    while job["status"] in _ACTIVE and not job["progress"]:
        job = service.call("GET", f"/jobs/{job['id']}?wait=1")
    start = time.perf_counter()
    job = service.call("POST", f"/jobs/{job['id']}/cancel")
    ended = time.perf_counter() - start
    if job["status"] != "cancelled":
        raise RuntimeError(f"the job is {job['status']}, not cancelled")
    while _has_scratch_files(service):
        if time.perf_counter() > start + 60:
            raise RuntimeError("the cancelled job keeps its scratch files")
        time.sleep(0.02)
    return ended, time.perf_counter() - start


def _has_scratch_files(service: Service) -> bool:
    for process in training_processes(service.process):
        with suppress(OSError, psutil.Error):
            if "/scratch/" in Path(f"/proc/{process.pid}/maps").read_text():
                return True
    return False
