"""Processes that compile wanted kernels on the other cores: a process compiles one at a time."""

import gc
import os
import select
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from glmserve.glm.kernels.cache import if_free
from glmserve.glm.kernels.compiler import at_compiling_priority, compile_a_wanted_kernel

# No more parts than this are wanted at once, and each process takes memory.
_MOST = 3
# A kernel that another process is compiling may want more.
_IDLE_SECONDS = 3


def start_assistants(count: int) -> None:
    """Processes that fit at the same time share them."""
    for number in range(min(count, _MOST)):
        at_compiling_priority(threading.Thread(target=_employ, args=[number], daemon=True).start)


def _employ(number: int) -> None:
    """If it fails, the job only waits longer, and meets for itself whatever error there was."""
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    streams: Any = {"stdin": subprocess.PIPE, "stdout": quiet, "stderr": quiet}
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with suppress(OSError), if_free(f"assistant-{number}") as is_vacant:
        if is_vacant:
            with subprocess.Popen(command, env=variables, **streams) as process:
                process.wait()


def _assist() -> None:
    """Until there is no more to do, or the employer's end closes standard input."""
    gc.disable()
    last = time.monotonic()
    while time.monotonic() < last + _IDLE_SECONDS and not select.select([0], [], [], 0.01)[0]:
        if compile_a_wanted_kernel():
            last = time.monotonic()
    os._exit(0)


if __name__ == "__main__":
    _assist()
