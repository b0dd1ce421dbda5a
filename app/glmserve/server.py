"""Puts the service together, and runs it."""

import asyncio
import gc
import logging
import resource
import signal
import socket
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import (
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    closing,
    nullcontext,
    suppress,
)
from importlib import import_module
from importlib.metadata import version
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

import uvicorn
from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from glmserve.api import (
    datasets,
    drift,
    inference_protocol,
    jobs,
    models,
    monitoring,
    names,
    predictions,
)
from glmserve.api.connection import HttpProtocol
from glmserve.api.documentation import DESCRIPTION, install_documentation
from glmserve.api.guard import Guard, is_loopback
from glmserve.api.observer import Observer
from glmserve.api.prefix import PathPrefix
from glmserve.api.problems import FORESEEN, answer_failure
from glmserve.api.shortcut import Shortcut
from glmserve.environment import keep_pandas_out_of_arrow
from glmserve.errors import GlmserveError, InvalidInput, Unavailable
from glmserve.heavy.budget import Seat
from glmserve.heavy.processes import Forker
from glmserve.logs import configure_logging
from glmserve.scratch import memory_folder, scratch_folder
from glmserve.services.access import Access
from glmserve.services.bundle import Services
from glmserve.settings import Settings
from glmserve.siblings import Siblings

if TYPE_CHECKING:
    from glmserve.worker.children import ChildPool

logger = logging.getLogger(__name__)

SHUTDOWN_GRACE_SECONDS = 3


def create_app(
    settings: Settings,
    children: "ChildPool | None" = None,
    forker: Forker | None = None,
    seat: Seat | None = None,
    *,
    is_private: bool = False,
) -> FastAPI:
    """Opens the store at once. The app's lifespan runs the worker, and closes the store."""
    services = Services(settings, forker, seat)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as cleanup:
            cleanup.callback(services.store.close)
            cleanup.push_async_callback(asyncio.to_thread, _stop_drawing, app)
            if pulse := services.predictions.pulse:
                cleanup.push_async_callback(_end, asyncio.create_task(pulse.run()))
            services.predictions.traffic.start()
            cleanup.push_async_callback(asyncio.to_thread, services.predictions.traffic.stop)
            if settings.worker:
                from glmserve.worker.worker import Worker

                worker = Worker(services.store, settings, children, services.budget)
                await asyncio.to_thread(worker.start)
                cleanup.push_async_callback(asyncio.to_thread, worker.stop)
            yield

    app = FastAPI(
        title="glmserve",
        version=version("glmserve"),
        description=DESCRIPTION,
        lifespan=lifespan,
        openapi_url=None,
        servers=[{"url": settings.path_prefix}] if settings.path_prefix else None,
        # curl follows no redirect, and would print nothing at all.
        redirect_slashes=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.services = services
    app.state.metrics, durations = monitoring.make_metrics(services, seat)
    for routes in (datasets, jobs, models, predictions, names, drift):
        app.include_router(routes.router)
    if is_private:
        _add_site_on_demand(app)
    else:
        app.include_router(inference_protocol.router)
        app.include_router(monitoring.router)
        install_documentation(app)
        _add_site(app)
    app.add_middleware(Shortcut, predictions.router, inference_protocol.router)
    app.add_middleware(Guard, services.access, services.sessions)
    app.add_middleware(Observer, durations, settings.log_format)
    if settings.path_prefix:
        app.add_middleware(PathPrefix, settings.path_prefix)
    return app


def _add_site(app: FastAPI) -> None:
    from glmserve.web.site import add_site

    add_site(app)


def _add_site_on_demand(app: FastAPI) -> None:
    """Few commands want a chart or a report, and all would wait for the pages to load."""
    not_found = app.router.default

    async def add_and_route(scope: Scope, receive: Receive, send: Send) -> None:
        app.router.default = not_found
        _add_site(app)
        await app.router(scope, receive, send)

    app.router.default = add_and_route
    for kind in FORESEEN:
        app.add_exception_handler(kind, answer_failure)


def _stop_drawing(app: FastAPI) -> None:
    if hasattr(app.state, "gallery"):
        app.state.gallery.studio.stop()


async def _end(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])


class HttpServer(uvicorn.Server):
    on_stop: Callable[[], None] | None = None

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.on_stop:
            self.on_stop()
        await super().shutdown(sockets)


class _PrivateHttpServer(uvicorn.Server):
    """Its client waits for its end, so it skips the tenths of a second that uvicorn sleeps."""

    attend: Callable[[], None]

    def capture_signals(self) -> Any:
        return nullcontext()

    async def main_loop(self) -> None:
        await asyncio.to_thread(self.attend)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await (super().shutdown(sockets) if self.server_state.tasks else self.lifespan.shutdown())


def http_server(app: FastAPI) -> HttpServer:
    return HttpServer(_config(app))


def serve_during(attend: Callable[[], None], app: FastAPI, listener: socket.socket) -> bool:
    """Serves until `attend` returns, and takes no signals. Whether the app started."""
    keep_pandas_out_of_arrow()
    server = _PrivateHttpServer(_config(app))
    server.attend = attend
    with suppress(SystemExit):
        server.run([listener])
    return bool(server.started)


def _config(app: FastAPI) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        lifespan="on",
        http=HttpProtocol,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=app.state.services.settings.idle_seconds,
        timeout_graceful_shutdown=SHUTDOWN_GRACE_SECONDS,
    )


def serve(settings: Settings, children: "ChildPool | None" = None) -> None:
    """Runs until SIGINT or SIGTERM."""
    configure_logging(settings.log_level, settings.log_format)
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(_listen(settings))
        port, seat = listener.getsockname()[1], None
        if settings.workers > 1:
            # The port was free. Shared at once, it could have been another server's too.
            listener.close()
            settings = settings.model_copy(update={"port": port})
            listener = cleanup.enter_context(_listen(settings, is_shared=True))
            seat = Seat(cleanup.enter_context(scratch_folder(memory_folder())))
        forker = cleanup.enter_context(closing(Forker()))
        server = _prepare(create_app(settings, children, forker, seat))
        siblings = cleanup.enter_context(closing(Siblings(settings, seat)))
        siblings.start()
        server.on_stop = siblings.tell_to_stop
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        logger.info("Serving on http://%s:%d", host, port)
        server.run([listener])
    if not server.started:
        raise Unavailable("start_failed", "The server didn't start. The log above has the cause.")


def _serve_beside(first: Connection) -> None:
    """The life of one of the `Siblings`."""
    settings, seat = first.recv()
    configure_logging(settings.log_level, settings.log_format)
    with closing(Forker()) as forker:
        server = _prepare(create_app(settings, None, forker, seat))

        def stop_with_first() -> None:
            first.poll(None)
            server.should_exit = True

        threading.Thread(target=stop_with_first, daemon=True).start()
        with _listen(settings, is_shared=True) as listener:
            first.send("listening")
            server.run([listener])


def _prepare(app: FastAPI) -> HttpServer:
    """Readies this process to do nothing but serve."""
    server = http_server(app)
    # No request should wait for an import.
    app.state.services.store.queue.open()
    import_module("scipy.special")
    keep_pandas_out_of_arrow()
    _allow_many_connections()
    # What is loaded by now lives for good. Full collections would stall requests to scan it.
    gc.freeze()
    # After a clean stop uvicorn raises the signal again, which would fail the exit status.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    return server


def _allow_many_connections() -> None:
    """Each takes a file descriptor, and the usual soft limit is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _listen(settings: Settings, is_shared: bool = False) -> socket.socket:
    host, port = settings.host, settings.port
    if not is_loopback(host) and not Access.from_settings(settings).required:
        raise InvalidInput(
            "key_required",
            f"Listening on {host} would open the service to the network, so it needs a key. "
            "Set GLMSERVE_API_KEYS, or GLMSERVE_API_KEY_FILE to have one made.",
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, reuse_port=is_shared)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        detail = f"Can't listen on {host}, port {port}: {cause}. Choose another --host or --port."
        raise Unavailable("address_unusable", detail) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


if __name__ == "__main__":
    try:
        _serve_beside(Connection(int(sys.argv[1])))
    except (GlmserveError, ConnectionError) as failure:
        sys.exit(str(failure))
