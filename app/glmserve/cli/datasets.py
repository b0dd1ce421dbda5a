"""`glmserve datasets`."""

import click

from glmserve.cli.connection import json_flag, with_client
from glmserve.cli.flags import FlagsCommand
from glmserve.cli.listing import Collection, add_delete, add_list, local_time
from glmserve.cli.sources import Source, input_file, or_query, rows_of
from glmserve.cli.terminal import Json, print_json, print_table, say, warn
from glmserve.cli.transfer import READING
from glmserve.client import Client


@click.group(cls=Collection)
def datasets() -> None:
    """List, upload, show and delete datasets."""


@datasets.command(cls=FlagsCommand, documents={"reading": READING})
@click.argument("file", type=input_file, required=False)
@or_query("file")
@click.option("--name", help="Left out: the file's name.")
@json_flag
@with_client
def upload(client: Client, file: Source, name: str | None, reading: Json, as_json: bool) -> None:
    """Upload a file, or the rows of a query.

    FILE is CSV, a workbook, JSON, JSON Lines, Parquet or Arrow; - is standard input.
    """
    with rows_of(file) as rows:
        _print_dataset(client.upload(rows, name=name, **reading), as_json)


@datasets.command()
@click.argument("dataset")
@json_flag
@with_client
def show(client: Client, dataset: str, as_json: bool) -> None:
    """Show how a dataset was read."""
    _print_dataset(client.dataset(dataset), as_json)


def _row(dataset: Json) -> list[Json]:
    return [dataset["id"], dataset["name"], dataset["rows"], local_time(dataset["created_at"])]


add_list(datasets, "datasets", ["id", "name", "rows", "uploaded"], _row)
add_delete(datasets, "dataset", Client.delete_dataset)


def _print_dataset(dataset: Json, as_json: bool) -> None:
    if as_json:
        print_json(dataset)
        return
    say(f"Dataset {dataset['id']} ({dataset['name']}): {dataset['rows']:,} rows")
    decisions = {key: value for key, value in dataset["reading"].items() if value}
    say("Read with " + ", ".join(f"{key}={value!r}" for key, value in decisions.items()))
    say()
    keys = ["name", "type", "missing"]
    print_table(keys, [[column[key] for key in keys] for column in dataset["columns"]])
    warn(dataset["warnings"])
