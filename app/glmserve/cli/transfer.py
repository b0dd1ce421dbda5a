"""The flags for reading a file, and answers on their way back in bounded memory."""

import io
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import click

from glmserve.cli.failures import Failure
from glmserve.cli.flags import Fields
from glmserve.wording import printable

READING = Fields("How the file is read", "glmserve.schemas.dataset:ReadOptions")

output_flag = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write to this file, once the answer is complete.",
)


def refuse_reading_without_file(reading: object, data: object) -> None:
    if reading and not data:
        raise Failure("The flags that say how a file is read need a file.")


def save(pieces: Iterable[bytes], output: Path | None) -> None:
    if not output and not sys.stdout.isatty():
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
        return
    # An answer that breaks off must not replace a good file with half of a new one.
    with tempfile.TemporaryFile() as complete:
        complete.writelines(pieces)
        complete.seek(0)
        if output:
            with output.open("wb") as file:
                shutil.copyfileobj(complete, file)
            return
        with io.TextIOWrapper(complete, "utf-8", "replace") as lines:
            for line in lines:
                click.echo(printable(line.removesuffix("\n"), keep="\t"))
