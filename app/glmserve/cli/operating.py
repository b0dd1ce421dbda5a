"""The commands that run the service, rather than call it."""

import signal
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from glmserve.cli.connection import data_dir_flag
from glmserve.cli.flags import Fields, FlagsCommand
from glmserve.cli.terminal import Json, remark

SERVING = Fields("Settings", "glmserve.settings:Settings", leave_out=("max_*",))
_ONLY_FOR_REQUESTS = (
    "host",
    "port",
    "workers",
    "path_prefix",
    "idle_seconds",
    "api_key_file",
    "worker",
    "model_cache_bytes",
)
WORKING = replace(SERVING, leave_out=("max_*", *_ONLY_FOR_REQUESTS))


@click.command(cls=FlagsCommand, documents={"flags": SERVING})
def serve(flags: Json) -> None:
    """Start the API, the web pages and a worker.

    Each flag has a variable: --data-dir is GLMSERVE_DATA_DIR. Keys, limits and the addresses of a
    database or a bucket are read from variables only.
    """
    from glmserve.settings import read_settings
    from glmserve.worker.children import early_children

    settings = read_settings(**flags)
    # Ctrl-C is the usual way to stop a server, and no error.
    with suppress(KeyboardInterrupt), early_children(settings) as children:
        from glmserve import server

        server.serve(settings, children)


@click.command(cls=FlagsCommand, documents={"flags": WORKING})
def worker(flags: Json) -> None:
    """Run training jobs, with no API."""
    from glmserve.settings import read_settings
    from glmserve.worker.children import early_children

    settings = read_settings(**flags, worker=True)
    with early_children(settings) as children:
        from glmserve.worker.worker import run_worker

        run_worker(settings, children)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@data_dir_flag
def backup(folder: Path, data_dir: Path | None) -> None:
    """Copy all data into a new folder, while the service runs."""
    from glmserve.services import backup as backups
    from glmserve.settings import read_settings

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it tidies up.
    backups.back_up(read_settings(data_dir=data_dir), folder)
    remark(f"Backed up to {folder}.")


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@data_dir_flag
def restore(folder: Path, data_dir: Path | None) -> None:
    """Fill an empty data folder or database from a backup."""
    from glmserve.services import backup as backups
    from glmserve.settings import read_settings

    backups.restore(read_settings(data_dir=data_dir), folder)
    remark(f"Restored from {folder}.")
