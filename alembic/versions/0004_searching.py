"""Lists are searched and sorted by columns, which are filled from the stored documents."""

import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

from glmserve.schemas.registry import ModelOutline
from glmserve.store.searching import keywords, listed_as

revision = "0004"
down_revision = "0003"

_KEYWORDS = sa.String().with_variant(sa.String(collation="C"), "postgresql")
_ROWS_AT_ONCE = 50


def upgrade() -> None:
    _add("datasets", ["document"], _of_dataset, keywords=_KEYWORDS, row_count=sa.BigInteger())
    _add("jobs", ["spec"], _of_job, keywords=_KEYWORDS)
    of_models = {"keywords": _KEYWORDS, "family": sa.String(), "score": sa.Double()}
    _add("models", ["outline", "name", "version"], _of_model, **of_models)


def _of_dataset(dataset: dict[str, Any]) -> dict[str, Any]:
    return {"keywords": keywords(dataset["name"]), "row_count": dataset["rows"]}


def _of_job(spec: dict[str, Any]) -> dict[str, Any]:
    return {"keywords": keywords(spec["target"], spec["name"])}


def _of_model(stored: dict[str, Any], name: str | None, version: int | None) -> dict[str, Any]:
    return listed_as(ModelOutline.model_validate(stored), name, version)


def _add(
    name: str, sources: list[str], values_of: Callable[..., dict[str, Any]], **added: Any
) -> None:
    """The first of the `sources` holds JSON."""
    for column, kind in added.items():
        op.add_column(name, sa.Column(column, kind))
    connection = op.get_bind()
    table = sa.Table(name, sa.MetaData(), autoload_with=connection)
    ids = connection.scalars(sa.select(table.c.id)).all()
    for start in range(0, len(ids), _ROWS_AT_ONCE):
        some = table.c.id.in_(ids[start : start + _ROWS_AT_ONCE])
        rows = connection.execute(sa.select(*table.c[("id", *sources)]).where(some))
        filled = [{"row": id, **values_of(json.loads(body), *rest)} for id, body, *rest in rows]
        connection.execute(table.update().where(table.c.id == sa.bindparam("row")), filled)
