"""A mixed load of uploads, jobs, predictions and deletes: `python -m benchmarks.soak`.

Fails on an unexpected answer, a complaint in the server's log, or growing memory. Afterwards it
measures what an idle server uses, and how soon a cancelled job leaves its core.
"""

import argparse
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil

from benchmarks.service import Service, glmserve

MAX_MEMORY_GROWTH = 0.05
MAX_IDLE_SHARE = 0.02
MAX_CANCEL_SECONDS = 1.0
COLUMNS = [f"x{number}" for number in range(12)]
ROW = {"rows": [{**dict.fromkeys(COLUMNS, 0.5), "kind": "a"}]}
ENDLESS = {
    "dataset": "diabetes",
    "penalty": {"kind": "lasso"},
    "solver": {"kind": "gradient_descent", "epochs": 1_000_000},
}


def random_csv(chance: np.random.Generator) -> bytes:
    lines = [",".join([*COLUMNS, "kind", "amount", "sold"])]
    for *values, noise in chance.normal(size=(chance.integers(200, 3000), 13)).round(4).tolist():
        amount = values[0] - values[1] + noise
        kind = "abc"[len(lines) % 3]
        lines.append(",".join(map(str, [*values, kind, amount, "yes" if amount > 0 else "no"])))
    return "\n".join(lines).encode()


class Load:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self._counting = threading.Lock()
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []
        self.latest_model = "served"

    def call(self, method: str, path: str, also: tuple[int, ...] = (), **options: Any) -> Any:
        answer = self._http.request(method, f"/api/v1{path}", **options)
        with self._counting:
            self.counts[f"{answer.status_code // 100}xx"] += 1
        if answer.is_error and answer.status_code not in also:
            self.faults.append(f"{method} {path}: {answer.text}")
        return (
            answer.json()
            if "json" in answer.headers.get("content-type", "") and answer.content
            else None
        )

    def train(self, chance: np.random.Generator, name: str | None = None) -> Any:
        dataset = self.call("POST", "/datasets", content=random_csv(chance))["id"]
        target = str(chance.choice(["amount", "sold"]))
        spec = {"dataset": dataset, "target": target, "name": name}
        spec["features"] = {"include": [*COLUMNS, "kind"]}
        job = self.call("POST", "/jobs?wait=200", json=spec)
        if job["status"] != "succeeded":
            self.faults.append(f"job {job['status']}: {job['error']}")
        self.call("DELETE", f"/datasets/{dataset}")
        self.call("DELETE", f"/jobs/{job['id']}")
        with self._counting:
            self.counts["jobs"] += 1
        return self.call("GET", f"/models/{job['model_id']}")

    def experiment(self, chance: np.random.Generator) -> None:
        self.latest_model = model = self.train(chance)["id"]
        for part in ("report", "history", "cv", "export?format=python"):
            self.call("GET", f"/models/{model}/{part}")
        self.call("DELETE", f"/models/{model}")

    def release(self, chance: np.random.Generator) -> None:
        old = self.call("GET", "/names/served")["live_model_id"]
        version = self.train(chance, "served")["version"]
        # Its target is drawn at random.
        self.call("POST", "/names/served/promote", json={"version": version, "force": True})
        self.call("DELETE", f"/models/{old}")

    def predict(self, _: np.random.Generator) -> None:
        self.call("POST", "/models/served/predict", json=ROW)
        self.call("POST", f"/models/{self.latest_model}/predict", also=(404,), json=ROW)
        time.sleep(0.005)

    def browse(self, chance: np.random.Generator) -> None:
        for path in ("/datasets", "/jobs", "/models", "/names"):
            self.call("GET", path)
        self.call("POST", "/datasets", also=(422,), content=b"a,b\n1,2\n3,4,5\n6,7\n")
        job = self.call("POST", "/jobs", json=ENDLESS)["id"]
        time.sleep(chance.uniform(0, 0.3))
        self.call("POST", f"/jobs/{job}/cancel")
        self.call("DELETE", f"/jobs/{job}")
        time.sleep(1)


def family(service: Service) -> list[psutil.Process]:
    return [service.process, *service.process.children(recursive=True)]


def total(processes: list[psutil.Process], measure: Callable[[psutil.Process], float]) -> float:
    def if_alive(process: psutil.Process) -> float:
        try:
            return measure(process)
        except psutil.NoSuchProcess:
            return 0.0

    return sum(map(if_alive, processes))


def resident(process: psutil.Process) -> float:
    return process.memory_info().rss / 2**20


def flatness(whose: str, memory: list[float]) -> tuple[str, bool]:
    """The last fifth of the run against the second: the first fills the caches."""
    fifths = [statistics.median(part) for part in np.array_split(memory, min(5, len(memory)))]
    growth = fifths[-1] / fifths[min(1, len(fifths) - 1)] - 1
    shown = ", ".join(f"{fifth:.0f}" for fifth in fifths)
    return f"memory of {whose}, by fifth: {shown} MiB ({growth:+.1%})", growth < MAX_MEMORY_GROWTH


def core_share(processes: Callable[[], list[psutil.Process]], seconds: float) -> float:
    def used() -> float:
        return total(processes(), lambda process: sum(process.cpu_times()[:4]))

    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds


def run_load(service: Service, load: Load, seconds: float) -> dict[str, list[float]]:
    """Gives the memory in use at each second."""
    load.train(np.random.default_rng(0), "served")
    end = time.monotonic() + seconds

    def repeat(seed: int, step: Callable[[np.random.Generator], None]) -> None:
        chance = np.random.default_rng(seed)
        while time.monotonic() < end and not load.faults:
            try:
                step(chance)
            except Exception as error:
                load.faults.append(f"{step.__name__}: {error!r}")

    steps = [
        load.experiment,
        load.experiment,
        load.release,
        load.predict,
        load.predict,
        load.browse,
    ]
    memory: dict[str, list[float]] = {"the server": [], "the largest child": []}
    with ThreadPoolExecutor(len(steps)) as clients:
        running = [clients.submit(repeat, seed, step) for seed, step in enumerate(steps, 1)]
        while not all(client.done() for client in running):
            children = [total([child], resident) for child in service.process.children()]
            memory["the server"].append(resident(service.process))
            memory["the largest child"].append(max(children, default=0.0))
            time.sleep(1)
    return memory


def cancel_seconds(service: Service) -> float:
    """From the request until the job's process has ended or has stopped working."""
    job = service.call("POST", "/jobs?wait=1", json=ENDLESS)["id"]
    busy = max(service.process.children(), key=lambda child: core_share(lambda: [child], 0.5))
    started = time.monotonic()
    service.call("POST", f"/jobs/{job}/cancel")
    while core_share(lambda: [busy], 0.1) != 0:
        pass
    return time.monotonic() - started - 0.1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    seconds = parser.parse_args().seconds
    with glmserve() as service:
        load = Load(service.http)
        memory = run_load(service, load, seconds)
        while core_share(service.process.children, 15) != 0:
            pass  # Those that a cancel killed are replaced, and load their kernels.
        idle = core_share(lambda: family(service), 20)
        cancel = cancel_seconds(service)
        complaints = Path(f"/proc/{service.process.pid}/fd/2").read_text().splitlines()

    checks = {
        f"{len(load.faults)} unexpected answers in {dict(load.counts)}": not load.faults,
        f"{len(complaints)} warnings in the log": not complaints,
        **dict(flatness(whose, series) for whose, series in memory.items()),
        f"idle: {idle:.1%} of a core": idle < MAX_IDLE_SHARE,
        f"a cancel frees the core in {cancel:.2f} s": cancel < MAX_CANCEL_SECONDS,
    }
    for line in [*load.faults[:10], *complaints[:10]]:
        print(line[:400])
    for finding, holds in checks.items():
        print("ok  " if holds else "FAIL", finding)
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
