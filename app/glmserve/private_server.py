"""The server of one client that has no address: `python -m glmserve.private_server SOCKET`.

Any number of processes may open one data folder, so this works beside a running `glmserve serve`,
and each sees at once what the other stores. It ends when the client hangs up, or dies.
"""

import gc
import os
import secrets
import signal
import socket
import sys
import threading
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

from pydantic import SecretStr

from glmserve.errors import GlmserveError
from glmserve.settings import read_settings
from glmserve.worker.children import early_children

# Its one client may pause for as long as it likes, at either end of a pipe.
_PRIVATE = {"workers": 1, "path_prefix": "", "idle_seconds": 10**7}


def _serve(client: Connection, cleanup: ExitStack) -> None:
    data_dir, runs_jobs = client.recv()
    key = secrets.token_urlsafe()  # It keeps the machine's other users out.
    keys = {"api_keys": [SecretStr(key)], "predict_keys": [], "api_key_file": None}
    settings = read_settings(data_dir=data_dir, worker=runs_jobs).model_copy(update=keys | _PRIVATE)
    children = cleanup.enter_context(early_children(settings))
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    gc.disable()  # What is loaded now lives for good.
    from glmserve.logs import configure_logging
    from glmserve.server import create_app, http_server

    configure_logging("error", "text")
    app = create_app(settings, children)
    server = http_server(app)
    gc.freeze()
    gc.enable()
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    cleanup.callback(thread.join)
    cleanup.callback(setattr, server, "should_exit", True)
    while not server.started:
        thread.join(0.01)
        if not thread.is_alive():
            raise GlmserveError("start_failed", f"Can't work on {settings.data_dir}: see above.")
    client.send((f"http://127.0.0.1:{listener.getsockname()[1]}", key))

    client.recv()  # Only a client that began without jobs speaks again, when it has one.
    from glmserve.worker.worker import Worker

    worker = Worker(app.state.services.store, settings, None, app.state.services.budget)
    cleanup.callback(worker.stop)
    worker.start()
    client.send(None)
    client.recv()


def main() -> None:
    # A service manager signals every process. The client then ends this one.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with Connection(int(sys.argv[1])) as client, suppress(EOFError, ConnectionError):
        try:
            with ExitStack() as cleanup:
                _serve(client, cleanup)
        except GlmserveError as error:
            client.send(error)
    # All is closed, and the client is waiting. Unloading the libraries would take long.
    os._exit(0)


if __name__ == "__main__":
    main()
