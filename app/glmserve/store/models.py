"""Stored models. A reference is an id, a name (its live version), or `name@3`."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import orjson
import sqlalchemy as sa

from glmserve.errors import Conflict, NotFound
from glmserve.json_types import Page
from glmserve.model.compatibility import answer_changes
from glmserve.model.predictor import Predictor
from glmserve.schemas.filters import ModelFilter
from glmserve.schemas.registry import ModelOutline, ModelSummary
from glmserve.store.database import Database
from glmserve.store.documents import DocumentKind, ModelDocuments, read_signature
from glmserve.store.paging import Orders, read_page
from glmserve.store.schema import (
    as_key,
    documents,
    models,
    moment,
    names,
    new_id,
    promotions,
    revision,
)
from glmserve.store.searching import in_dataset, listed_as, matching, starting, within

LEASE_SECONDS = 0.15
"""How long a process may rely on the revision that it has read from PostgreSQL."""

_VERSIONED = re.compile(r"(.+)@([0-9]{1,9})")
_ORDERS: Orders = {
    "oldest": [models.c.created_at],
    # Without the version, where 10 would come before 2.
    "name": [sa.func.coalesce(sa.func.lower(models.c.name), models.c.keywords)],
    "score": [models.c.score.desc().nulls_last()],
}


def to_summary(row: sa.Row[Any]) -> ModelSummary:
    return ModelSummary(
        **orjson.loads(row.outline),
        id=row.id,
        name=row.name,
        version=row.version,
        created_at=moment(row.created_at),
    )


def raise_revision(connection: sa.Connection) -> None:
    """Tells every process's cache to look again. Its row lock also puts such changes in order."""
    connection.execute(revision.update().values(value=revision.c.value + 1))


@contextmanager
def changing_references(database: Database) -> Iterator[sa.Connection]:
    """A write that every process follows by the time that the block has ended."""
    with database.urgent_write() as connection:
        raise_revision(connection)
        yield connection
    if not database.is_sqlite:
        time.sleep(LEASE_SECONDS)


def promoted_ids(name: str) -> sa.Select[Any]:
    """The live model first, then those that were live before it."""
    return (
        sa.select(promotions.c.model_id)
        .where(promotions.c.name == as_key(name))
        .order_by(promotions.c.sequence.desc())
    )


def _is_live(*among: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Of a promotion."""
    latest = sa.select(sa.func.max(promotions.c.sequence)).where(*among)
    return promotions.c.sequence.in_(latest.group_by(promotions.c.name))


def _listed(wanted: ModelFilter) -> sa.Select[Any]:
    places = within(models.c.keywords), starting(models.c.id), in_dataset(models.c.dataset_id)
    query = sa.select(models).where(*matching(wanted.search, *places))
    equal = {"dataset_id": wanted.dataset, "name": wanted.name, "family": wanted.family}
    query = query.filter_by(**{key: as_key(one) for key, one in equal.items() if one is not None})
    if wanted.live is not None:
        is_live = models.c.id.in_(sa.select(promotions.c.model_id).where(_is_live()))
        query = query.where(is_live if wanted.live else ~is_live)
    return query.order_by(*_ORDERS.get(wanted.sort, []), models.c.created_at.desc())


def _not_found(reference: str) -> NotFound:
    return NotFound(
        "model_not_found", f"There is no model {reference!r}. It may have been deleted."
    )


def find_model(connection: sa.Connection, reference: str) -> sa.Row[Any]:
    ways: list[sa.ColumnElement[bool]]
    if versioned := _VERSIONED.fullmatch(reference):
        ways = [(models.c.name == as_key(versioned[1])) & (models.c.version == int(versioned[2]))]
    else:
        live = promoted_ids(reference).limit(1).scalar_subquery()
        ways = [models.c.id == as_key(reference), models.c.id == live]
    for way in ways:
        if row := connection.execute(sa.select(models).where(way)).first():
            return row
    raise _not_found(reference)


def signature_of(connection: sa.Connection, model_id: str) -> Predictor:
    part = (documents.c.model_id == model_id) & (documents.c.kind == "predictor")
    return read_signature(connection.execute(sa.select(documents.c.body).where(part)).scalar_one())


def _refuse_deleting_live(connection: sa.Connection, model: sa.Row[Any], force: bool) -> None:
    others = (models.c.name == model.name) & (models.c.id != model.id)
    if connection.scalar(sa.select(sa.exists().where(others))):
        raise Conflict(
            "model_is_live",
            f"Version {model.version} is what {model.name!r} serves. "
            "Promote another version first, or delete the others.",
        )
    if not force:
        raise Conflict(
            "only_version",
            f"Version {model.version} is all that {model.name!r} has to serve, so the name's "
            "clients would get no answer. To delete it all the same, set force.",
        )


def _end_rollbacks_at(connection: sa.Connection, model: sa.Row[Any]) -> None:
    """A rollback passes over a deleted version, but never to one that answers something else."""
    ours = promotions.c.name == model.name
    query = sa.select(promotions).where(ours).order_by(promotions.c.sequence.desc())
    stack = connection.execute(query).all()
    kept = [(at, entry) for at, entry in enumerate(stack) if entry.model_id != model.id]
    for (at, later), (below, earlier) in pairwise(kept):
        pair = (signature_of(connection, entry.model_id) for entry in (later, earlier))
        if below > at + 1 and answer_changes(*pair):
            unreachable = promotions.c.sequence <= earlier.sequence
            connection.execute(promotions.delete().where(ours, unreachable))
            return


def _next_version(connection: sa.Connection, name: str) -> int:
    raise_revision(connection)
    count_up = (
        names.update().where(names.c.name == name).values(last_version=names.c.last_version + 1)
    )
    if version := connection.scalar(count_up.returning(names.c.last_version)):
        return int(version)
    connection.execute(names.insert(), {"name": name, "last_version": 1})
    return 1


def insert_model(connection: sa.Connection, model_id: str, model: ModelDocuments) -> None:
    """A name's first version is live at once; a later one waits to be promoted."""
    version = _next_version(connection, model.name) if model.name else None
    row = {
        "id": model_id,
        "created_at": time.time(),
        "dataset_id": model.dataset_id,
        "name": model.name,
        "version": version,
        "outline": model.outline,
        **listed_as(ModelOutline.model_validate_json(model.outline), model.name, version),
    }
    connection.execute(models.insert(), row)
    connection.execute(
        documents.insert(),
        [{"model_id": model_id, "kind": kind, "body": body} for kind, body in model.parts.items()],
    )
    if model.name and connection.scalar(promoted_ids(model.name).limit(1)) is None:
        connection.execute(promotions.insert(), {"name": model.name, "model_id": model_id})


class ModelStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def revision(self) -> int:
        """Changes when any process deletes a model or changes what a name serves.

        Read it before the model that is to be cached under it.
        """
        return self._database.quick_number("SELECT value FROM revision")

    def still_stored(self, ids: list[str]) -> set[str]:
        with self._database.read() as connection:
            return set(connection.scalars(sa.select(models.c.id).where(models.c.id.in_(ids))))

    def live_ids(self, wanted: list[str]) -> dict[str, str]:
        """The model that each of these names serves."""
        is_live = _is_live(promotions.c.name.in_(wanted))
        query = sa.select(promotions.c.name, promotions.c.model_id).where(is_live)
        with self._database.read() as connection:
            return dict(connection.execute(query).all())

    def summary(self, reference: str) -> ModelSummary:
        with self._database.read() as connection:
            return to_summary(find_model(connection, reference))

    def stored_bytes(self, reference: str) -> int:
        """Of the documents that it is shown from. The database can tell without reading them."""
        sizes = sa.select(sa.func.length(documents.c.body)).where(documents.c.kind != "fingerprint")
        with self._database.read() as connection:
            model_id = find_model(connection, reference).id
            return sum(connection.scalars(sizes.where(documents.c.model_id == model_id)))

    def document(self, model_id: str, kind: DocumentKind) -> bytes | None:
        """The JSON as stored, or None if the model has no such part."""
        part = (documents.c.model_id == models.c.id) & (documents.c.kind == kind)
        query = (
            sa.select(documents.c.body)
            .select_from(models.outerjoin(documents, part))
            .where(models.c.id == as_key(model_id))
        )
        with self._database.read() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise _not_found(model_id)
        body: bytes | None = row.body
        return body

    def page(
        self, offset: int, limit: int, wanted: ModelFilter = ModelFilter()
    ) -> Page[ModelSummary]:
        with self._database.read() as connection:
            return read_page(connection, _listed(wanted), offset, limit, to_summary)

    def add_imported(
        self, predictor: Predictor, name: str | None, model_id: str | None = None
    ) -> ModelSummary:
        """Such a model has no document but its predictor. Given an id, this is safe to repeat."""
        model_id, model = model_id or new_id("m"), ModelDocuments.of_imported(predictor, name)
        with self._database.write() as connection:
            if not connection.scalar(sa.select(sa.exists().where(models.c.id == model_id))):
                insert_model(connection, model_id, model)
            return to_summary(find_model(connection, model_id))

    def delete(self, reference: str, force: bool = False) -> None:
        """A live version goes last, and only by force: deleting it changes what clients get."""
        with changing_references(self._database) as connection:
            model = find_model(connection, reference)
            if model.name:
                if connection.scalar(promoted_ids(model.name).limit(1)) == model.id:
                    _refuse_deleting_live(connection, model, force)
                _end_rollbacks_at(connection, model)
            connection.execute(models.delete().where(models.c.id == model.id))
