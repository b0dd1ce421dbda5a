"""`glmserve models`."""

from pathlib import Path
from typing import Any

import click

from glmserve.cli.connection import json_flag, with_client
from glmserve.cli.listing import Collection, add_delete, add_list, local_time
from glmserve.cli.sources import input_file, rows_of
from glmserve.cli.summary import print_model, versioned_name
from glmserve.cli.terminal import Json, cell, print_json, print_table
from glmserve.client import Client

_HEADER = ["id", "name", "target", "family", "test score", "trained"]
_HEADLINE_SCORES = ("pseudo_r2", "r2", "roc_auc", "accuracy")
_expected_flag = click.option(
    "--expected-live-version", type=int, help="Refuse if another version is live by now."
)
_FORCE_DELETE = click.Option(["--force"], is_flag=True, help="Even if it is a name's only version.")


@click.group(cls=Collection)
def models() -> None:
    """List, show, promote, roll back, import and delete models."""


@models.command()
@click.argument("model")
@json_flag
@with_client
def show(client: Client, model: str, as_json: bool) -> None:
    """Show a model, given as an id, NAME or NAME@VERSION."""
    print_model(client, client.model(model), as_json)


@models.command()
@click.argument("name")
@json_flag
@with_client
def versions(client: Client, name: str, as_json: bool) -> None:
    """List a name's versions, and say which is live."""
    _print_versions(client.versions(name), as_json)


@models.command()
@click.argument("name")
@click.argument("version", type=int)
@_expected_flag
@click.option(
    "--force", is_flag=True, help="Even if it has another target, or needs other columns."
)
@json_flag
@with_client
def promote(client: Client, name: str, version: int, as_json: bool, **conditions: Any) -> None:
    """Make a name serve this version."""
    _print_versions(client.promote(name, version, **conditions), as_json)


@models.command()
@click.argument("name")
@click.option("--version", type=int, help="Refuse unless it goes back to this version.")
@_expected_flag
@json_flag
@with_client
def rollback(client: Client, name: str, as_json: bool, **conditions: Any) -> None:
    """Make a name serve the version that it served before."""
    _print_versions(client.rollback(name, **conditions), as_json)


@models.command("import")
@click.argument("file", type=input_file)
@click.option("--name", help="Add the model as a version of this name.")
@json_flag
@with_client
def import_model(client: Client, file: Path, name: str | None, as_json: bool) -> None:
    """Add a model that was exported as JSON."""
    with rows_of(file) as content:
        print_model(client, client.import_model(content, name=name), as_json)


def _print_versions(named: Json, as_json: bool) -> None:
    if as_json:
        print_json(named)
        return
    rows = [
        [*_row(model), "live" if model["version"] == named["live_version"] else ""]
        for model in named["versions"]
    ]
    print_table([*_HEADER, ""], rows)


def _row(model: Json) -> list[Json]:
    scores = model["test"] or {}
    known = (
        f"{key} {cell(scores[key])}" for key in _HEADLINE_SCORES if scores.get(key) is not None
    )
    return [
        model["id"],
        versioned_name(model),
        model["target"],
        model["family"],
        next(known, None),
        local_time(model["created_at"]),
    ]


add_list(models, "models", _HEADER, _row)
add_delete(models, "model", Client.delete_model, [_FORCE_DELETE])
