"""The persistent processes that train. Light to import, so that they can be started first."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

import psutil

from glmserve.heavy.capacity import private_memory
from glmserve.worker.messages import Word

if TYPE_CHECKING:
    from glmserve.settings import Settings

TICK_SECONDS = 0.05
# Whoever cancels a job wants its core back, so a killed child isn't replaced at once.
REPLACE_AFTER_SECONDS = 10.0


class ChildDied(Exception):
    pass


class PoolClosed(Exception):
    pass


class Child:
    """One thread at a time talks to it. Any thread may kill it."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # -P: no folder in the working directory may replace a package.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "glmserve.worker.child", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # Ctrl-C is for the worker alone.
                process_group=0,
                # Training makes its own threads; BLAS's would only spin.
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            )
        self.usage = psutil.Process(self._process.pid)
        self._connection = Connection(ours.detach())
        self.is_ready = self.is_warm = False

    def configured(self, settings: "Settings") -> "Child":
        with suppress(ChildDied):
            self.send(settings)
        return self

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: object) -> None:
        try:
            self._connection.send(message)
        except OSError as error:
            raise ChildDied from error

    def receive(self, timeout: float = TICK_SECONDS) -> object:
        """The next message, or None."""
        try:
            message = self._connection.recv() if self._connection.poll(timeout) else None
        except (EOFError, OSError) as error:
            self.kill()
            raise ChildDied from error
        self.is_ready |= message is Word.READY
        self.is_warm |= message is Word.WARM
        return message

    def memory_bytes(self) -> int:
        return private_memory(self.usage)

    def stop_job(self, patience: float) -> None:
        """A child that gives up its job in time stays warm. One that doesn't is killed."""
        deadline = time.monotonic() + patience
        with suppress(ChildDied):
            self.send(Word.STOP)
            while time.monotonic() < deadline:
                if self.receive() is Word.STOPPED:
                    return
        self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._connection.close()
        if self._process.stdin:
            self._process.stdin.close()


class ChildPool:
    """Up to `job_slots` children, and a spare one for as long as those are busy.

    One starts at once. The others follow when it is warm, or when a job needs them, so that they
    don't slow the server's start.
    """

    def __init__(self, settings: "Settings", first: Child | None = None) -> None:
        self._settings = settings
        self._changed = threading.Condition()
        self._idle = [(first or Child()).configured(settings)]
        self._busy: set[Child] = set()
        self._is_closed = False
        self._start_failed = False
        self._replace_from = 0.0

    @contextmanager
    def borrow(self) -> Iterator[Child]:
        with self._changed:
            while (child := self._take()) is None:
                self._changed.wait(TICK_SECONDS)
            self._busy.add(child)
        try:
            yield child
        except BaseException:
            child.kill()  # It may be in the middle of a job.
            raise
        finally:
            with self._changed:
                self._busy.remove(child)
                self._start_failed = not child.is_ready
                if self._is_closed or not child.is_alive:
                    self._replace_from = time.monotonic() + REPLACE_AFTER_SECONDS
                    child.close()
                else:
                    self._idle.append(child)
                self._changed.notify()

    def top_up(self) -> None:
        """Starts one child, if one is missing and none is busy or still warming up."""
        with self._changed:
            if self._is_closed or time.monotonic() < self._replace_from:
                return
            self._check_idle()
            if not self._busy and len(self._idle) > self._settings.job_slots:
                self._idle.pop(0).close()
            is_quiet = not self._busy and all(child.is_warm for child in self._idle)
            if is_quiet and not self._start_failed and len(self._idle) < self._settings.job_slots:
                self._idle.insert(0, Child().configured(self._settings))

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            for child in self._busy:
                child.kill()
            while self._idle:
                self._idle.pop().close()
            self._changed.notify_all()

    def _take(self) -> Child | None:
        """A job gets whichever child is ready first: a new one, or one whose job has just ended."""
        if self._is_closed:
            raise PoolClosed
        self._check_idle()
        if not self._idle and len(self._busy) <= self._settings.job_slots:
            self._idle.append(Child().configured(self._settings))
        # After a failed start, the job waits on its own child, so that it fails if that does.
        if self._idle and (self._idle[-1].is_ready or self._start_failed):
            return self._idle.pop()
        return None

    def _check_idle(self) -> None:
        """Drops the dead, and puts the child that would be quickest last."""
        for child in list(self._idle):
            try:
                while child.receive(0) is not None:
                    pass
            except ChildDied:
                # If children can't start at all, only a job is worth another try.
                self._start_failed = not child.is_ready
                self._idle.remove(child)
                child.close()
        self._idle.sort(key=lambda child: (child.is_warm, child.is_ready))


@contextmanager
def early_children(settings: "Settings", first: Child | None = None) -> Iterator[ChildPool | None]:
    """Starts a training process, so that its slow imports run beside those of the server."""
    with closing(ChildPool(settings, first)) if settings.worker else nullcontext() as children:
        yield children
