"""The processes that do heavy work. They are forked, so one starts in milliseconds.

A server with threads can't fork safely. So it forks once while it has none, and that copy, the
forker, forks the others. They share the memory of its imports.
"""

import gc
import io
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import recv_handle, send_handle
from typing import IO, Any, NoReturn

import psutil

from glmserve.environment import keep_pandas_out_of_arrow
from glmserve.errors import GlmserveError
from glmserve.heavy.capacity import NICENESS, offer_to_be_killed, private_memory
from glmserve.settings import MIB
from glmserve.spill import give_back_freed

Shared = Mapping[str, object]
"""Objects that each process has its own of, and that a message therefore only names."""

# SciPy loads its parts when they are first used. The server's are new only to a replacement.
_PRELOADED = ("scipy.special", "scipy.fft", "scipy.sparse", "glmserve.server", "glmserve.web.site")
_FILE = ""
_LARGE_MESSAGE, _WORTH_GIVING_BACK = MIB, 64 * MIB

logger = logging.getLogger(__name__)


class Channel:
    """Pickles. An open file is handed over as it is, and closed on the sender's side."""

    def __init__(self, connection: Connection, shared: Shared) -> None:
        self.connection = connection
        self._shared = shared
        self._names = {id(value): name for name, value in shared.items()}

    def send(self, message: object) -> None:
        files: list[IO[bytes]] = []

        def name_of(value: Any) -> str | None:
            if hasattr(type(value), "fileno") and not isinstance(value, io.BytesIO):
                files.append(value)
                return _FILE
            return self._names.get(id(value))

        class Pickler(pickle.Pickler):
            persistent_id = staticmethod(name_of)

        Pickler(pickled := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(message)
        self.connection.send_bytes(pickled.getbuffer())
        _discard(pickled)
        for file in files:
            with file:
                send_handle(self.connection, file.fileno(), 0)

    def receive(self) -> Any:
        def named(name: str) -> object:
            if name == _FILE:
                return os.fdopen(recv_handle(self.connection), "rb")
            return self._shared[name]

        class Unpickler(pickle.Unpickler):
            persistent_load = staticmethod(named)

        message = Unpickler(pickled := io.BytesIO(self.connection.recv_bytes())).load()
        _discard(pickled)
        return message


def _discard(pickled: io.BytesIO) -> None:
    """Each thread that has handled a large message would keep the room for it."""
    is_large = pickled.tell() > _LARGE_MESSAGE
    pickled.close()
    if is_large:
        give_back_freed()


class TaskProcess:
    """It answers each callable that it is sent with its result and its exception."""

    def __init__(self, forker: "Forker", shared: Shared, open_shared: Callable[[], Shared]) -> None:
        ours, theirs = Pipe()
        with theirs:
            self.usage = psutil.Process(forker.fork(theirs))
        self._inherited = private_memory(self.usage)
        ours.send(open_shared)
        self.channel = Channel(ours, shared)
        self.idle_bytes = 0
        self.may_keep = 0
        """The memory of what its tasks have loaded for the next ones."""

    @property
    def is_alive(self) -> bool:
        """Of an idle one, which has nothing to say."""
        return not self.channel.connection.poll()

    def memory_bytes(self) -> int:
        return max(0, private_memory(self.usage) - self._inherited)

    def close(self) -> None:
        """An idle one then exits by itself."""
        self.channel.connection.close()

    def kill(self) -> None:
        with suppress(psutil.Error):
            self.usage.kill()

    def wait(self) -> None:
        with suppress(psutil.Error):
            self.usage.wait(5)


class Forker:
    """Make it before the first thread. It ends with this process, and takes its children along."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection, theirs = Pipe()
        with theirs:
            if not (pid := os.fork()):
                os.closerange(3, theirs.fileno())
                os.closerange(theirs.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
                _fork_on_demand(theirs)
        self._wait: Callable[[], object] = lambda: os.waitpid(pid, 0)

    def fork(self, connection: Connection) -> int:
        """The id of a new process, which serves the connection."""
        with self._lock:
            try:
                return self._ask(connection)
            except (EOFError, ConnectionError):
                self._replace()
                return self._ask(connection)

    def close(self) -> None:
        self._connection.close()
        self._wait()

    def _ask(self, connection: Connection) -> int:
        send_handle(self._connection, connection.fileno(), 0)
        return int(self._connection.recv())

    def _replace(self) -> None:
        logger.warning("The process that starts heavy work died, and is replaced")
        self.close()
        self._connection, theirs = Pipe()
        # -P: no folder in the working directory may replace a package.
        command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
        with theirs:
            self._wait = subprocess.Popen(command, pass_fds=[theirs.fileno()]).wait


def _fork_on_demand(server: Connection) -> NoReturn:
    os.setpgid(0, 0)
    try:
        os.nice(NICENESS)
        # A service manager signals every process. The server then ends these when it is done.
        for number in (signal.SIGTERM, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)
        gc.freeze()  # A collection would copy every page that the children share.
        keep_pandas_out_of_arrow()
        while True:
            with Connection(recv_handle(server)) as connection:
                for module in _PRELOADED:
                    import_module(module)
                if not (pid := os.fork()):
                    server.close()
                    _do_tasks(connection)
            server.send(pid)
    finally:
        os.killpg(0, signal.SIGKILL)
        os._exit(1)


def _do_tasks(connection: Connection) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        offer_to_be_killed()
        channel = Channel(connection, connection.recv()())
        held = private_memory(usage := psutil.Process())
        while True:
            channel.send(_outcome(channel.receive()))
            if private_memory(usage) > held + _WORTH_GIVING_BACK:
                # The next task needs memory of other kinds, which would come on top.
                gc.collect()
                give_back_freed()
                held = private_memory(usage)
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        logger.exception("A process for heavy work failed")
    finally:
        os._exit(0)


def _outcome(task: Callable[[], object]) -> tuple[object, BaseException | None]:
    try:
        return task(), None
    except GlmserveError as error:
        return None, error
    except MemoryError:
        return None, MemoryError()
    except OSError as error:
        return None, OSError(error.errno, str(error))
    except Exception:
        return None, RuntimeError(traceback.format_exc())


if __name__ == "__main__":
    _fork_on_demand(Connection(int(sys.argv[1])))
