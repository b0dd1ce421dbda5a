"""Servers and workers that a test can kill, freeze and start again."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import numpy as np
import psutil

from tests.conftest import PROJECT, http_client
from tests.store.servers import free_ports

PATIENCE_SECONDS = 300
QUICK = {"dataset": "hitters"}
# A million epochs for each of 20 x 100 folds and 100 lambdas: it never ends by itself.
ENDLESS = {
    "dataset": "diabetes",
    "penalty": {"kind": "lasso"},
    "cv": {"folds": 100, "repeats": 20},
    "solver": {"kind": "gradient_descent", "epochs": 1_000_000},
}


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)
    return result


def is_gone(process):
    """Its sockets stay open until the last of its threads has ended."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


def runs(process, *words):
    with suppress(psutil.NoSuchProcess):
        return not set(words).isdisjoint(process.cmdline())
    return False


def is_resting(process):
    """Whether it goes a quarter of a second without using the processor."""
    with suppress(psutil.NoSuchProcess):
        before = process.cpu_times()
        time.sleep(0.25)
        return process.cpu_times() == before
    return True


def numbers_csv(rows, columns=5):
    """A table whose last column, y, depends on the first."""
    values = np.random.default_rng(0).normal(size=(rows, columns + 1))
    values[:, -1] += values[:, 0]
    header = ",".join([*(f"x{n}" for n in range(columns)), "y"])
    lines = (",".join(f"{value:.4f}" for value in row) for row in values.tolist())
    return "\n".join([header, *lines]).encode()


class Process:
    """`glmserve COMMAND`. Its log is printed when it closes, so a failing test shows it."""

    def __init__(self, command, log, settings, wrapper=()):
        self.arguments = [*wrapper, sys.executable, "-m", "glmserve", command]
        self.log = log
        self.variables = {f"GLMSERVE_{key.upper()}": str(value) for key, value in settings.items()}

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.arguments, cwd=PROJECT, env=os.environ | self.variables, stdout=log, stderr=log
            )
        return self

    def children(self):
        """Those that train."""
        found = psutil.Process(self.process.pid).children()
        return [child for child in found if runs(child, "glmserve.worker.child")]

    def forkers(self):
        found = psutil.Process(self.process.pid).children()
        return [child for child in found if runs(child, "serve", "glmserve.heavy.processes")]

    def heavy_processes(self):
        return [child for forker in self.forkers() for child in forker.children()]

    def signal(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def close(self):
        self.kill()
        lines = self.log.read_text().splitlines()
        print(self.log.name, *[line for line in lines if '"request"' not in line][-40:], sep="\n")


class Server(Process):
    def __init__(self, log, settings, wrapper=()):
        (port,) = free_ports(1)
        super().__init__("serve", log, {**settings, "port": port}, wrapper)
        self.url = f"http://127.0.0.1:{port}"
        self.api = http_client(f"{self.url}/api/v1")

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.api.get(f"{self.url}/health/ready").status_code == 200
        return False

    def ready(self):
        eventually(self.is_ready, "the server")
        return self

    def close(self):
        self.api.close()
        super().close()

    def get(self, route, **params):
        return self.api.get(route, params=params).raise_for_status().json()

    def post(self, route, **options):
        return self.api.post(route, **options).raise_for_status().json()

    def send(self, method, path, body=b"", content_type="application/json"):
        """Gives the connection of a request whose answer nobody waits for."""
        connection = socket.create_connection(("127.0.0.1", self.api.base_url.port))
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {content_type}\r\n"
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        return connection

    def counted(self, route, status):
        """The requests that the metrics have counted."""
        text = self.api.get(f"{self.url}/metrics").text
        labels = f'route="{re.escape(route)}",status="{status}"'
        return sum(map(float, re.findall(rf"seconds_count{{.*{labels}}} (.+)", text)))

    def submit(self, spec):
        return self.post("/jobs", json=spec)["id"]

    def status(self, job_id):
        return self.get(f"/jobs/{job_id}")["status"]

    def running(self, job_id):
        eventually(lambda: self.status(job_id) != "queued", "the job to start")
        assert self.status(job_id) == "running", self.get(f"/jobs/{job_id}")
        return job_id

    def ended(self, job_id):
        def job_if_ended():
            job = self.get(f"/jobs/{job_id}", wait=10)
            return job if job["status"] not in ("queued", "running") else None

        return eventually(job_if_ended, "the job to end")

    def model_of(self, job_id):
        job = self.ended(job_id)
        assert job["status"] == "succeeded", job
        return job["model_id"]

    def train(self, spec):
        return self.model_of(self.submit(spec))

    def hold(self, spec, worker=None):
        """Starts a job in a frozen child of a one-slot worker. Gives the job and the child."""
        self.train(QUICK)
        (child,) = (worker or self).children()
        child.send_signal(signal.SIGSTOP)
        return self.running(self.submit(spec)), child
