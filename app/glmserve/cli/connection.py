"""The flags that say where a command's server is, and how its answer is printed."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from glmserve.cli.failures import Failure
from glmserve.cli.terminal import warn
from glmserve.client import Client
from glmserve.errors import GlmserveWarning, TrainingWarning

Callback = Callable[..., None]

json_flag = click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
data_dir_flag = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="The local data folder. [variable: GLMSERVE_DATA_DIR]",
)
_url_flag = click.option(
    "--url",
    envvar="GLMSERVE_URL",
    help="A server's address. Left out: the local data folder. [variable: GLMSERVE_URL]",
)


def with_client(callback: Callback) -> Callback:
    """Adds --url and --data-dir to a command, and passes it the `Client` that they lead to."""

    @wraps(callback)
    def connected(url: str | None, data_dir: Path | None, **arguments: Any) -> None:
        url_source = click.get_current_context().get_parameter_source("url")
        if data_dir and url_source is ParameterSource.COMMANDLINE:
            raise Failure("Give either --url or --data-dir, not both.")
        with Client(None if data_dir else url, data_dir=data_dir) as client, _printing_warnings():
            callback(client, **arguments)

    return _url_flag(data_dir_flag(connected))


@contextmanager
def _printing_warnings() -> Iterator[None]:
    usual = warnings.showwarning

    def show(message: Warning | str, *details: Any, **more: Any) -> None:
        if isinstance(message, GlmserveWarning):
            warn([{"detail": message.detail}])
        else:
            usual(message, *details, **more)

    with warnings.catch_warnings(action="always", category=GlmserveWarning):
        warnings.simplefilter("ignore", TrainingWarning)  # A model's summary ends with these.
        warnings.showwarning = show
        yield
