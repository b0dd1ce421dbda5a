"""Everything that is printed passes through here, so that users' text can't drive a terminal."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import click

from glmserve.wording import printable

Json: TypeAlias = Any

# What is quoted is users' text, and is matched only to be passed over.
_READING_OPTION = re.compile(
    r"""(?<!\w)(['"]).*?\1|\bthe (encoding|decimal|date_order|duration) option\b"""
    r"|(?<= )(header_row|label_rows|date_order|first_year|duration(?==)|missing_token"
    r"|column_missing|column_type|units_row|totals_row)"
    r"\b(=false)?"
)


def with_flags(detail: str) -> str:
    """The server names a reading option as a query key. Here it is a flag."""

    def flag(hit: re.Match[str]) -> str:
        option = hit[2] or hit[3]
        return f"--{'no-' if hit[4] else ''}{option.replace('_', '-')}" if option else hit[0]

    return _READING_OPTION.sub(flag, detail)


def say(line: str = "") -> None:
    click.echo(printable(line))


def remark(line: str) -> None:
    """A line for the person, kept out of the output that a pipe gets."""
    click.echo(printable(line), err=True)


def warn(notices: Iterable[Json]) -> None:
    for notice in notices:
        remark(f"Warning: {with_flags(notice['detail'])}")


def print_json(document: Json) -> None:
    click.echo(printable(json.dumps(document, indent=2, ensure_ascii=False), keep="\n"))


def cell(value: Json) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return str(value)


def print_table(header: Sequence[str], rows: Sequence[Sequence[Json]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for position, title in enumerate(header):
        numeric = any(isinstance(row[position], int | float) for row in rows)
        table.add_column(printable(title), justify="right" if numeric else "left")
    for row in rows:
        table.add_row(*(printable(cell(value)) for value in row))
    # Never shortened to fit the window: an id must be whole to be copied.
    Console(markup=False, emoji=False, highlight=False, width=100_000).print(table, crop=False)
