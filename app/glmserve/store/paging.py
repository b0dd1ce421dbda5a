"""One page of a query."""

from collections.abc import Callable
from typing import Any, TypeAlias

import sqlalchemy as sa

from glmserve.json_types import Item, Page

Orders: TypeAlias = dict[str, list[sa.ColumnElement[Any]]]
"""What each `sort` puts before the list's usual order."""

_LARGEST_OFFSET = 2**62


def _part(query: sa.Select[Any], offset: int, limit: int) -> sa.Select[Any]:
    return query.offset(min(offset, _LARGEST_OFFSET)).limit(limit)


def page_bytes(
    connection: sa.Connection,
    query: sa.Select[Any],
    offset: int,
    limit: int,
    column: sa.Column[bytes],
) -> int:
    """What the page holds in that column. The database can tell without reading it."""
    return sum(
        connection.scalars(_part(query, offset, limit).with_only_columns(sa.func.length(column)))
    )


def read_page(
    connection: sa.Connection,
    query: sa.Select[Any],
    offset: int,
    limit: int,
    convert: Callable[[sa.Row[Any]], Item],
) -> Page[Item]:
    count = query.with_only_columns(sa.func.count(), maintain_column_froms=True).order_by(None)
    total = connection.execute(count).scalar_one()
    rows = connection.execute(_part(query, offset, limit))
    return Page(items=[convert(row) for row in rows], total=total, offset=offset, limit=limit)
