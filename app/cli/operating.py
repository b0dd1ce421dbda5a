"""The commands that run the service, rather than call it."""

from functools import partial
from typing import TYPE_CHECKING

import click

from app.cli.failures import Failure, first_fault
from app.cli.flags import FieldFlag, FlagsCommand, flags_for
from app.cli.terminal import Json

if TYPE_CHECKING:
    from app.settings import Settings


def read_settings(fields: Json) -> "Settings":
    from pydantic import ValidationError

    from app.settings import Settings

    try:
        return Settings(**fields)
    except ValidationError as error:
        place, fault = first_fault(error)
        setting = f"The setting {place[0]} (GLMSERVE_{place[0].upper()})" if place else "A setting"
        raise Failure(f"{setting} is wrong: {fault}.") from None


def _setting_flags(*leave_out: str) -> list[FieldFlag]:
    from app.settings import Settings

    return flags_for(Settings.model_json_schema(), leave_out)


@click.command(cls=FlagsCommand, flags=partial(_setting_flags))
def serve(fields: Json) -> None:
    """Start the API, the web pages and a worker.

    Each flag has a variable: --data-dir is GLMSERVE_DATA_DIR. Keys and database addresses are
    read from variables only.
    """
    from app import server

    server.serve(read_settings(fields))
