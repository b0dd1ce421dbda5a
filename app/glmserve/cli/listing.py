"""What the `datasets`, `jobs` and `models` commands have in common."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import click

from glmserve.cli import folder
from glmserve.cli.connection import json_flag, with_client
from glmserve.cli.terminal import Json, print_json, print_table, remark
from glmserve.client import Client
from glmserve.client.client import Kind
from glmserve.client.connection import given


class Collection(click.Group):
    """Without a subcommand, it lists."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _with_subcommand(ctx, args))


def _with_subcommand(ctx: click.Context, args: list[str]) -> list[str]:
    has_none = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
    return ["list", *args] if has_none else args


def needs_no_server(ctx: click.Context, name: str | None, args: list[str]) -> bool:
    return name in folder.KINDS and _with_subcommand(ctx, args)[0] == "list"


def add_list(
    group: click.Group,
    kind: Kind,
    header: Sequence[str],
    row_of: Callable[[Json], Sequence[Json]],
    filters: Sequence[click.Option] = (),
) -> None:
    @group.command("list", help=f"List the {kind}. This is the default.", params=[*filters])
    @click.option("--offset", type=int, help="Skip this many.")
    @click.option("--limit", type=int, help="Show at most this many.")
    @json_flag
    @with_client
    def list_page(client: Client, as_json: bool, **query: Any) -> None:
        if client.is_local and kind in folder.KINDS:
            page = folder.stored_page(client.data_dir, kind, given(**query))
        else:
            page = client.page(kind, **query)
        if as_json:
            print_json(page)
            return
        print_table(header, [row_of(item) for item in page["items"]])
        if (shown := page["offset"] + len(page["items"])) < page["total"]:
            remark(f"{page['total'] - shown:,} more: add --offset {shown}.")


def add_delete(
    group: click.Group, noun: str, remove: Callable[..., None], flags: Sequence[click.Option] = ()
) -> None:
    @group.command(help=f"Delete a {noun}.", params=[*flags])
    @click.argument("reference", metavar=noun.upper())
    @with_client
    def delete(client: Client, reference: str, **options: Any) -> None:
        remove(client, reference, **options)
        remark(f"Deleted the {noun} {reference}.")


def local_time(timestamp: str | None) -> str | None:
    return timestamp and f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}"
