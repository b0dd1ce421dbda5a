"""The server of one client that has no address: `python -m glmserve.private_server SOCKET JOBS`.

Any number of processes may open one data folder, so this works beside a running `glmserve serve`,
and each sees at once what the other stores. It ends when the client hangs up, or dies.
"""

import gc
import os
import secrets
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from glmserve.errors import GlmserveError
from glmserve.worker.children import Child, early_children

if TYPE_CHECKING:
    from glmserve.services.bundle import Services

# Its one client may pause for as long as it likes, at either end of a pipe.
_PRIVATE = {"workers": 1, "path_prefix": "", "idle_seconds": 10**7}


def _serve(client: Connection, runs_jobs: bool, cleanup: ExitStack) -> None:
    """A person is waiting, so each step starts before the imports of the next."""
    trainer = Child() if runs_jobs else None
    gc.disable()  # What is loaded now lives for good.
    from glmserve.documented import build_schemas_on_demand

    build_schemas_on_demand()
    from pydantic import SecretStr

    from glmserve.logs import configure_logging
    from glmserve.server import create_app, serve_during
    from glmserve.settings import read_settings

    data_dir = client.recv()
    key = secrets.token_urlsafe()  # It keeps the machine's other users out.
    keys = {"api_keys": [SecretStr(key)], "predict_keys": [], "api_key_file": None}
    settings = read_settings(data_dir=data_dir, worker=runs_jobs).model_copy(update=keys | _PRIVATE)
    children = cleanup.enter_context(early_children(settings, trainer))
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    configure_logging("error", "text")
    app = create_app(settings, children, is_private=True)
    gc.freeze()
    gc.enable()
    door = f"http://127.0.0.1:{listener.getsockname()[1]}", key
    if not serve_during(partial(_attend, client, door, app.state.services), app, listener):
        raise GlmserveError("start_failed", f"Can't work on {settings.data_dir}: see above.")


def _attend(client: Connection, door: tuple[str, str], services: "Services") -> None:
    with suppress(EOFError, ConnectionError), ExitStack() as cleanup:
        client.send(door)
        client.recv()  # Only a client that began without jobs speaks again, when it has one.
        from glmserve.worker.worker import Worker

        worker = Worker(services.store, services.settings, None, services.budget)
        cleanup.callback(worker.stop)
        try:
            worker.start()
        except GlmserveError as error:
            client.send(error)
        else:
            client.send(None)
        client.recv()


def main() -> None:
    # A service manager signals every process. The client then ends this one.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with Connection(int(sys.argv[1])) as client, suppress(EOFError, ConnectionError):
        try:
            with ExitStack() as cleanup:
                _serve(client, sys.argv[2] == "True", cleanup)
        except GlmserveError as error:
            client.send(error)
    # All is closed, and the client is waiting. Unloading the libraries would take long.
    os._exit(0)


if __name__ == "__main__":
    main()
