"""A real server in a temporary folder, and the calls that the sections make to it."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil
import pyarrow as pa
import pyarrow.parquet

from glmserve.schemas.spec import Spec
from glmserve.settings import Settings
from glmserve.table import Table

CORES = sorted(os.sched_getaffinity(0))
START_SECONDS = 120


@dataclass(frozen=True)
class Service:
    http: httpx.Client
    process: psutil.Process
    folder: Path

    def call(self, method: str, path: str, **options: Any) -> Any:
        answer = self.http.request(method, f"/api/v1{path}", **options)
        if answer.is_error:
            raise RuntimeError(f"{method} {path}: {answer.text}")
        return answer.json()

    def upload_file(self, path: Path) -> str:
        return str(self.call("POST", "/datasets", **file_body(path))["id"])

    def upload_table(self, table: Table) -> str:
        path = self.folder / "upload.parquet"
        pyarrow.parquet.write_table(as_arrow(table), path, compression="none", use_dictionary=False)
        return self.upload_file(path)

    def train(self, dataset: str, spec: Spec | Mapping[str, Any] | None = None) -> Any:
        """The succeeded job."""
        given = spec.model_dump(mode="json") if isinstance(spec, Spec) else spec or {}
        job = self.call("POST", "/jobs?wait=200", json={**given, "dataset": dataset})
        if job["status"] != "succeeded":
            raise RuntimeError(f"the job is {job['status']}: {job['error']}")
        return job

    def predict_csv(self, model_id: str, rows: Path, output: Path) -> None:
        route, body = f"/api/v1/models/{model_id}/predict", file_body(rows, accept="text/csv")
        with self.http.stream("POST", route, **body) as answer, output.open("wb") as file:
            file.writelines(answer.raise_for_status().iter_bytes())

    @contextmanager
    def memory_growth(self) -> Iterator[list[int]]:
        """Afterwards the list holds how far each process's peak rose above its start, in bytes."""
        before: dict[int, int] = {}
        growth: list[int] = []

        def look() -> None:
            """A process for heavy work may come and go inside the block."""
            rises = []
            for process in (self.process, *self.process.children(recursive=True)):
                with suppress(OSError, IndexError, psutil.Error):
                    if process.pid not in before:
                        before[process.pid] = process.memory_info().rss
                        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the peak
                    rises.append(peak_bytes(process.pid) - before[process.pid])
            growth[:] = max(growth, rises, key=sum)

        def keep_looking() -> None:
            while not done.wait(0.1):
                look()

        look()
        done = threading.Event()
        with ThreadPoolExecutor(1) as background:
            background.submit(keep_looking)
            try:
                yield growth
            finally:
                done.set()
        look()

    def cpu_seconds(self) -> float:
        """Of the server and all its children, those that have ended too."""
        total = 0.0
        for process in (self.process, *self.process.children(recursive=True)):
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total

    @contextmanager
    def memory_together(self) -> Iterator["Together"]:
        """The most that the server and all its children held at once, during the block."""
        most, done = Together(), threading.Event()

        def look() -> None:
            once = resident = 0
            for process in (self.process, *self.process.children(recursive=True)):
                with suppress(OSError, IndexError, psutil.Error):
                    peak, now = peak_bytes(process.pid), process.memory_full_info()
                    Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the peak
                    once += now.pss + max(peak - now.rss, 0)
                    resident += max(peak, now.rss)
            most.shared_once = max(most.shared_once, once)
            most.resident = max(most.resident, resident)

        def keep_looking() -> None:
            while not done.wait(0.5):
                look()

        look()
        most.shared_once = most.resident = 0
        with ThreadPoolExecutor(1) as background:
            looking = background.submit(keep_looking)
            try:
                yield most
            finally:
                done.set()
        looking.result()
        look()


@dataclass
class Together:
    """Bytes. Between two looks, each process counts with its peak, so no burst is missed."""

    shared_once: int = 0
    """By PSS, which divides a shared page among the processes that have it."""
    resident: int = 0
    """By RSS, which counts it in each."""


@contextmanager
def glmserve(cores: Sequence[int] = CORES, **settings: object) -> Iterator[Service]:
    """It is warm and idle: every training process has loaded its kernels."""
    with tempfile.TemporaryDirectory() as name:
        folder, (port,) = Path(name), free_ports(1)
        settings = {"data_dir": folder / "data", "port": port, "log_level": "warning", **settings}
        env = {key: value for key, value in os.environ.items() if not key.startswith("GLMSERVE_")}
        env |= {f"GLMSERVE_{key.upper()}": str(value) for key, value in settings.items()}
        command = [sys.executable, "-m", "glmserve", "serve"]
        with listening(command, env, cores, port, "/health/ready") as (http, process):
            service = Service(http, process, folder)
            _wait_until_warm(process, int(str(settings.get("job_slots", Settings().job_slots))))
            (folder / "small.csv").write_text("x,y\n0.5,1\n1.5,3\n")
            service.upload_file(folder / "small.csv")
            service.train("breast_cancer")
            yield service


@contextmanager
def listening(
    command: list[str], env: Mapping[str, str], cores: Sequence[int], port: int, ready_path: str
) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    """Run a server on these cores for the length of the block."""
    url = f"http://127.0.0.1:{port}"
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(pinned(cores, command), env=env, stdout=log, stderr=log) as server,
        httpx.Client(base_url=url, timeout=300, trust_env=False) as http,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _is_ready(http, ready_path):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"the server didn't start: {log.read()[-200:]}")
                time.sleep(0.05)
            yield http, psutil.Process(server.pid)
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(20)
            server.kill()


def pinned(cores: Sequence[int], command: list[str]) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cores)), *command]


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def file_body(path: Path, accept: str = "application/json") -> dict[str, Any]:
    """The arguments with which httpx sends a file as curl does, with its length."""
    size = str(path.stat().st_size)
    headers = {"Content-Type": "text/csv", "Content-Length": size, "Accept": accept}
    return {"content": _chunks(path), "headers": headers}


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(2**20), b"")


def as_arrow(table: Table) -> pa.Table:
    return pa.table(
        {
            column.name: pa.array(column.levels).take(column.values)
            if column.is_coded
            else column.values
            for column in table
        }
    )


def training_processes(server: psutil.Process) -> list[psutil.Process]:
    found = []
    for child in server.children():
        with suppress(psutil.NoSuchProcess):  # A cancel may just have killed it.
            if "glmserve.worker.child" in child.cmdline():
                found.append(child)
    return found


def _wait_until_warm(server: psutil.Process, slots: int) -> None:
    """Training processes start one by one, in the background, and would disturb any timing."""
    deadline, before = time.monotonic() + START_SECONDS, None
    while True:
        used = [child.cpu_times().user for child in training_processes(server)]
        if len(used) == slots and used == before:
            return
        if time.monotonic() > deadline:
            raise RuntimeError("the training processes didn't come to rest")
        before = used
        time.sleep(0.5)


def _is_ready(http: httpx.Client, path: str) -> bool:
    try:
        return http.get(path).is_success
    except httpx.TransportError:
        return False


def peak_bytes(pid: int) -> int:
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
