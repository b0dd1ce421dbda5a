"""Processes that compile wanted kernels on the other cores: a process compiles one at a time."""

import gc
import os
import select
import subprocess
import sys
import threading
import time
from contextlib import suppress

from glmserve.glm.kernels.compiler import at_compiling_priority, compile_a_wanted_kernel

# No more parts than this are wanted at once, and each process takes memory.
_MOST = 3
# A kernel that another process is compiling may want more.
_IDLE_SECONDS = 3


def start_assistants(count: int) -> None:
    for _ in range(min(count, _MOST)):
        at_compiling_priority(threading.Thread(target=_employ, daemon=True).start)


def _employ() -> None:
    """Without it the job only waits longer, and meets for itself whatever error there was."""
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with (
        suppress(OSError),
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=variables
        ) as process,
    ):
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
