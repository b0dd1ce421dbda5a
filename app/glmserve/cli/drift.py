"""`glmserve drift`."""

import click

from glmserve.cli.connection import json_flag, with_client
from glmserve.cli.failures import Failure
from glmserve.cli.flags import FlagsCommand
from glmserve.cli.query import Query
from glmserve.cli.sources import or_query, rows_of
from glmserve.cli.summary import LINES_SHOWN, say_how_many_more
from glmserve.cli.terminal import Json, print_json, print_table, say
from glmserve.cli.transfer import READING, refuse_reading_without_file
from glmserve.client import Client


@click.command(cls=FlagsCommand, documents={"reading": READING})
@click.argument("model")
@click.argument("data", required=False)
@or_query("data", required=False)
@click.option("--since", metavar="DAY", help="The first day of traffic. Left out: 30 days in all.")
@click.option("--until", metavar="DAY", help="The last day of traffic. Left out: today.")
@json_flag
@with_client
def drift(
    client: Client,
    model: str,
    data: str | Query | None,
    since: str | None,
    until: str | None,
    reading: Json,
    as_json: bool,
) -> None:
    """Show how new rows differ from a model's training rows.

    MODEL is an id, NAME or NAME@VERSION. DATA is a file, a dataset's id or a built-in's name, and
    needs no target. Without it, the rows are those that a named model has predicted.
    """
    refuse_reading_without_file(reading, data)
    if data:
        if since or until:
            raise Failure("--since and --until are for a name's traffic: leave out DATA.")
        with rows_of(data) as rows:
            found = client.endpoint(model).drift(rows, read_options=reading)
    else:
        stored = client.model(model)
        if stored.name is None:
            raise Failure("Only a named model's traffic is counted. Give the rows as DATA.")
        found = client.drift(stored.name, version=stored.version, since=since, until=until)
    if as_json:
        print_json(found)
        return
    say(found["summary"])
    if not found["rows"]:
        return
    say()
    columns = found["columns"]
    shown = max(LINES_SHOWN, sum(column["drifted"] for column in columns))
    lines = [[one["name"], one["psi"], one["effect"], _verdict(one)] for one in columns[:shown]]
    print_table(["column", "psi", "effect on the mean prediction", ""], lines)
    say_how_many_more(columns, shown)
    if days := found.get("days"):
        say()
        lines = [[day["day"], day["rows"], day["mean"], _verdict(day)] for day in days]
        print_table(["day", "rows", "mean prediction", ""], lines)


def _verdict(entry: Json) -> str:
    return "drifted" if entry["drifted"] else ""
