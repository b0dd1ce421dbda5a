"""The entry point of a training process: `python -m glmserve.worker.child SOCKET`."""

import gc
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

from glmserve.environment import keep_pandas_out_of_arrow
from glmserve.heavy.capacity import NICENESS, offer_to_be_killed


def _exit_with_parent() -> None:
    """The parent holds standard input open, and writes nothing to it."""
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    offer_to_be_killed()
    # A service manager signals every process. The worker then hands the job back and ends this one.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    gc.disable()
    from glmserve.documented import build_schemas_on_demand

    build_schemas_on_demand()
    from glmserve.glm.kernels.compiler import compile_at_this_priority
    from glmserve.worker.trainer import Trainer

    keep_pandas_out_of_arrow()
    gc.freeze()
    gc.enable()
    compile_at_this_priority()
    os.nice(NICENESS)  # Of this thread, and of those that it starts.
    with suppress(EOFError, ConnectionError):
        Trainer(Connection(int(sys.argv[1]))).run()


if __name__ == "__main__":
    main()
