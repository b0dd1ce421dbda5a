"""Which version each name serves."""

from typing import Any

import sqlalchemy as sa

from glmserve.errors import Conflict, NotFound
from glmserve.json_types import Page
from glmserve.model.compatibility import breaking_changes
from glmserve.schemas.filters import NameFilter
from glmserve.schemas.registry import NamedModel
from glmserve.store.database import Database
from glmserve.store.models import (
    changing_references,
    find_model,
    promoted_ids,
    signature_of,
    to_summary,
)
from glmserve.store.paging import read_page
from glmserve.store.schema import as_key, models, names, promotions
from glmserve.store.searching import matching, within

_CHANGES_LISTED = 5


def _describe(connection: sa.Connection, name: str) -> NamedModel:
    query = sa.select(models).where(models.c.name == as_key(name)).order_by(models.c.version.desc())
    versions = {row.id: to_summary(row) for row in connection.execute(query)}
    if not versions:
        raise NotFound(
            "name_not_found", f"No model is named {name!r}. Its models may have been deleted."
        )
    live, *earlier = (versions[model_id] for model_id in connection.scalars(promoted_ids(name)))
    return NamedModel(
        name=name,
        live_version=live.version,
        live_model_id=live.id,
        previous_version=next((model.version for model in earlier if model is not live), None),
        versions=list(versions.values()),
    )


def _expecting(connection: sa.Connection, name: str, live_version: int | None) -> NamedModel:
    named = _describe(connection, name)
    if live_version not in (None, named.live_version):
        raise Conflict(
            "live_version_changed",
            f"{name!r} serves version {named.live_version}, and not version {live_version} as "
            "expected, so nothing was changed. Look at its versions again.",
        )
    return named


def _refuse_breaking(connection: sa.Connection, named: NamedModel, model: sa.Row[Any]) -> None:
    live, candidate = (signature_of(connection, id) for id in (named.live_model_id, model.id))
    if changes := breaking_changes(live, candidate):
        raise Conflict(
            "incompatible_version",
            f"Version {model.version} would break the clients of {named.name!r}, which serves "
            f"version {named.live_version}: it {'; it '.join(changes[:_CHANGES_LISTED])}. "
            "Serve it under another name, or set force once the clients are ready.",
        )


class NameStore:
    """Changes to a name take turns, so what one has checked still holds when it writes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> NamedModel:
        with self._database.snapshot() as connection:
            return _describe(connection, name)

    def page(self, offset: int, limit: int, wanted: NameFilter = NameFilter()) -> Page[NamedModel]:
        in_use = sa.exists().where(models.c.name == names.c.name)
        found = matching(wanted.search, within(sa.func.lower(names.c.name)))
        latest = sa.select(sa.func.max(models.c.created_at)).where(models.c.name == names.c.name)
        order = latest.scalar_subquery().desc() if wanted.sort == "newest" else names.c.name
        query = sa.select(names.c.name).where(in_use, *found).order_by(order)
        with self._database.snapshot() as connection:
            return read_page(
                connection, query, offset, limit, lambda row: _describe(connection, row.name)
            )

    def promote(
        self, name: str, version: int, expected_live_version: int | None = None, force: bool = False
    ) -> NamedModel:
        with changing_references(self._database) as connection:
            named = _expecting(connection, name, expected_live_version)
            if named.live_version != version:
                model = find_model(connection, f"{name}@{version}")
                if not force:
                    _refuse_breaking(connection, named, model)
                connection.execute(promotions.insert(), {"name": name, "model_id": model.id})
            return _describe(connection, name)

    def rollback(
        self, name: str, version: int | None = None, expected_live_version: int | None = None
    ) -> NamedModel:
        """Undoes the latest promotion, forced or not. Doing it again undoes the one before."""
        with changing_references(self._database) as connection:
            named = _expecting(connection, name, expected_live_version)
            if named.previous_version is None:
                raise Conflict(
                    "no_previous_version",
                    f"{name!r} has no earlier live version to go back to. Promote one instead.",
                )
            if version not in (None, named.previous_version):
                raise Conflict(
                    "previous_version_changed",
                    f"A rollback of {name!r} would go back to version {named.previous_version}, "
                    f"not {version}, so nothing was changed. Promote the version that you want.",
                )
            ours = promotions.c.name == name
            previous = connection.scalar(
                sa.select(sa.func.max(promotions.c.sequence)).where(
                    ours, promotions.c.model_id != named.live_model_id
                )
            )
            connection.execute(promotions.delete().where(ours, promotions.c.sequence > previous))
            return _describe(connection, name)
