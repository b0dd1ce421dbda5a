"""Where requests go: to an address, or to a private server on a local data folder."""

import os
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from glmserve.environment import free_arrow_memory_at_once, skip_pydantic_plugins
from glmserve.errors import GlmserveError, InvalidInput

_STOP_SECONDS, _EXIT_SECONDS = 30, 5


class RemoteServer:
    def __init__(self, url: str, key: str | None) -> None:
        import httpx

        key = key or _key_from_variables()
        if key and not (key.isascii() and key.isprintable()):
            raise InvalidInput("invalid_key", "An API key must be printable ASCII, on one line.")
        address = httpx.URL()
        with suppress(httpx.InvalidURL):
            address = httpx.URL(url)
        if address.scheme not in ("http", "https") or not address.host:
            detail = f"The URL must be an address such as http://127.0.0.1:8000, not {url!r}."
            raise InvalidInput("invalid_address", detail)
        self._door = str(address), key
        self.title = f"the server at {address.copy_with(userinfo=b'')}"

    def door(self, for_jobs: bool = False) -> tuple[str, str | None]:
        """Its address and its key."""
        return self._door

    def close(self) -> None:
        pass


def _key_from_variables() -> str | None:
    """A client reads the server's own variables, so that it just works beside the server."""
    from glmserve.settings import read_settings

    settings = read_settings()
    if settings.api_keys:
        return settings.api_keys[0].get_secret_value()
    if settings.api_key_file:
        return settings.api_key_file.read_text("utf-8").strip()
    return settings.predict_keys[0].get_secret_value() if settings.predict_keys else None


class LocalServer:
    """It starts when it is first needed, and again if it has been closed or has died.

    In the caller's process it would take over logging and the job queue's globals, and share a GIL.
    """

    def __init__(self, data_dir: Path | None) -> None:
        self._data_dir = data_dir
        self._lock = threading.Lock()
        self._process: _Process | None = None
        self.title = f"the private server on {data_dir or 'the local data folder'}"

    def door(self, for_jobs: bool = False) -> tuple[str, str | None]:
        """It runs jobs only once asked to: a training process takes seconds to start."""
        with self._lock:
            if not (self._process and self._process.is_usable):
                process = _started_ahead.pop() if _started_ahead else _Process(for_jobs)
                process.open(self._data_dir)
                self._process = process
            if for_jobs:
                self._process.run_jobs()
            return self._process.door

    def close(self) -> None:
        if self._process:
            self._process.stop()


_started_ahead: list["_Process"] = []


@contextmanager
def private_server_ahead(runs_jobs: bool) -> Iterator[None]:
    """Starts the next local client's server now, so that it loads while the caller does."""
    _started_ahead.append(_Process(runs_jobs))
    try:
        yield
    finally:
        while _started_ahead:
            _started_ahead.pop().discard()


class _Process:
    def __init__(self, runs_jobs: bool) -> None:
        self._owner, self._runs_jobs = os.getpid(), runs_jobs
        free_arrow_memory_at_once(variables := dict(os.environ))
        skip_pydantic_plugins(variables)
        ours, theirs = socket.socketpair()
        for end in (ours, theirs):
            end.setblocking(True)  # whatever the caller's default timeout
        with theirs:
            # -P: no folder in the working directory may replace a package.
            program = [sys.executable, "-P", "-m", "glmserve.private_server"]
            self._process = subprocess.Popen(
                [*program, str(theirs.fileno()), str(runs_jobs)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # Ctrl-C is for the caller alone, who may want to go on.
                start_new_session=True,
                env=variables,
            )
        self._line = Connection(os.dup(ours.fileno()))
        self.stop = weakref.finalize(self, _stop, self._owner, self._process, ours, self._line)

    def open(self, data_dir: Path | None) -> None:
        self.door: tuple[str, str] = self._ask(data_dir)

    def discard(self) -> None:
        """Before `open`, it has touched nothing."""
        self._process.kill()
        self.stop()

    @property
    def is_usable(self) -> bool:
        return self._owner == os.getpid() and self._process.poll() is None

    def run_jobs(self) -> None:
        if not self._runs_jobs:
            self._ask("run jobs")
            self._runs_jobs = True

    def _ask(self, message: object) -> Any:
        try:
            self._line.send(message)
            for name in ("httpx", "httpcore"):
                import_module(name)  # They are needed next, and the answer takes longer.
            answer = self._line.recv()
        except (EOFError, ConnectionError):
            detail = "The private server didn't start. Standard error has the cause."
            answer = GlmserveError("start_failed", detail)
        except BaseException:
            self.stop()
            raise
        if isinstance(answer, GlmserveError):
            self.stop()
            raise answer
        return answer


def _stop(
    owner: int, process: "subprocess.Popen[bytes]", ours: socket.socket, line: Connection
) -> None:
    with ours, line:
        if owner != os.getpid():
            process.poll()  # which tells it that it is no child of this fork
            return
        # Closing would go unseen while a fork of the caller holds a copy.
        with suppress(OSError):
            ours.shutdown(socket.SHUT_WR)
            # It hangs up when it is done. `wait` only looks now and then.
            while line.poll(_STOP_SECONDS) and ours.recv(4096):
                pass  # An answer that Ctrl-C left unread.
    try:
        process.wait(_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
