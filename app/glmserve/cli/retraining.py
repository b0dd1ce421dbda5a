"""`glmserve retrain` and `glmserve compare`."""

from contextlib import nullcontext

import click

from glmserve.cli.connection import json_flag, with_client
from glmserve.cli.failures import Failure
from glmserve.cli.flags import FlagsCommand
from glmserve.cli.promotion import advise
from glmserve.cli.query import Query
from glmserve.cli.sources import or_query, rows_of
from glmserve.cli.summary import print_model, worth_showing
from glmserve.cli.terminal import Json, print_json, print_table, say, warn
from glmserve.cli.transfer import READING, refuse_reading_without_file
from glmserve.client import Client


@click.command(cls=FlagsCommand, documents={"reading": READING})
@click.argument("name")
@click.argument("data", required=False)
@or_query("data")
@json_flag
@with_client
def retrain(client: Client, name: str, data: str | Query, reading: Json, as_json: bool) -> None:
    """Train a name's live spec on new rows, and compare the two.

    DATA is a file, a dataset's id or a built-in's name. It is read as the live version's own file
    was. The new version is not promoted.
    """
    with rows_of(data) as rows:
        print_model(client, client.retrain(name, rows, read_options=reading), as_json)


@click.command(cls=FlagsCommand, documents={"reading": READING})
@click.argument("model")
@click.argument("data", required=False)
@or_query("data", required=False)
@json_flag
@with_client
def compare(
    client: Client, model: str, data: str | Query | None, reading: Json, as_json: bool
) -> None:
    """Score a version beside its name's live one.

    MODEL is NAME for its newest version, NAME@VERSION or an id. Only rows that neither was trained
    on are scored: those of DATA, or else of the newer version's dataset.
    """
    refuse_reading_without_file(reading, data)
    stored = client.model(model)
    if stored.name is None:
        raise Failure(f"{model} has no name, so there is no live version to compare it with.")
    version = None if model == stored.name else stored.version
    with rows_of(data) if data else nullcontext() as rows:
        found = client.compare(stored.name, version, data=rows, read_options=reading)
    if as_json:
        print_json(found)
        return
    if found["scores"]:
        header = ["", f"version {found['version']}", f"version {found['live_version']} (live)"]
        scores = worth_showing(found["scores"])
        print_table(header, [[key, own, found["live_scores"][key]] for key, own in scores.items()])
        say()
    say(found["detail"])
    warn(found["warnings"])
    advise(found)
