"""Where a command's rows come from: a file, standard input or a SQL query."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, TypeAlias

import click
from click.core import ParameterSource

from glmserve.cli.connection import Callback
from glmserve.cli.failures import Failure
from glmserve.cli.query import Query
from glmserve.client import Stream
from glmserve.client.sources import opened

Source: TypeAlias = Path | Query

input_file = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
_sql_flag = click.option(
    "--sql", metavar="QUERY", help="Take the rows from this query, which runs on --source."
)
_source_flag = click.option(
    "--source",
    metavar="URL",
    envvar="GLMSERVE_SOURCE",
    help="The database of --sql, as a SQLAlchemy URL. [variable: GLMSERVE_SOURCE]",
)


def or_query(argument: str, *, required: bool = True) -> Callable[[Callback], Callback]:
    """Adds --sql and --source to a command. With them, this argument is a `Query`."""

    def decorate(callback: Callback) -> Callback:
        @wraps(callback)
        def chosen(sql: str | None, source: str | None, **arguments: Any) -> None:
            given = click.get_current_context().get_parameter_source("source")
            if sql is None and given is ParameterSource.COMMANDLINE:
                raise Failure("--source needs a query: give it in --sql.")
            if sql is not None:
                if arguments[argument] is not None:
                    raise Failure(f"Give either {argument.upper()} or --sql, not both.")
                if not source:
                    raise Failure("--sql needs a database: put its URL in GLMSERVE_SOURCE.")
                arguments[argument] = Query(sql, source)
            elif required and arguments[argument] is None:
                raise Failure(f"Missing argument '{argument.upper()}'. Give it, or else --sql.")
            callback(**arguments)

        return _sql_flag(_source_flag(chosen))

    return decorate


@contextmanager
def rows_of(source: Source | str) -> Iterator[Path | str | Stream]:
    """What the client takes for a command's FILE or DATA."""
    if isinstance(source, Query):
        with source.lines() as lines, closing(lines):
            # Never named by its text or its address, which may hold secrets.
            yield Stream(lines, "query", "application/x-ndjson")
    elif str(source) == "-":
        with opened(sys.stdin.buffer) as stream:
            yield stream
    else:
        yield source
