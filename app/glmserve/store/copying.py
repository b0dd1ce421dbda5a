"""Copies one moment of a store, rows and files, into an empty one of any kind."""

from collections.abc import Iterator

import sqlalchemy as sa

from glmserve.errors import Conflict, NotFound, Unavailable
from glmserve.schemas.job import ACTIVE
from glmserve.store.files import ORIGINAL, TABLE
from glmserve.store.models import raise_revision
from glmserve.store.schema import datasets, documents, jobs, models, names, promotions, traffic
from glmserve.store.store import Store
from glmserve.wording import quoted

_ROWS_AT_ONCE = 50
_CONTENT = (datasets, jobs, models, documents, names, promotions, traffic)


def copy_store(source: Store, target: Store) -> list[str]:
    """Files go first, and then all rows in one transaction, so that a failure shows nothing.

    Gives the files that the source has lost. One of those must not cost the copy of all else.
    """
    with target.database.read() as connection:
        if any(connection.scalar(sa.select(sa.exists().select_from(t))) for t in _CONTENT):
            raise Conflict(
                "target_not_empty",
                "The database already holds data. Restore into a new data folder or database.",
            )
    lost: dict[str, list[str]] = {}
    while True:
        with source.database.snapshot() as moment:
            wanted = set(moment.scalars(sa.select(datasets.c.id)))
            try:
                for dataset_id in wanted - lost.keys():
                    lost[dataset_id] = []
                    lost[dataset_id] += _copy_files(source, target, dataset_id)
            except NotFound:
                continue  # Deleted since that moment. Take a later one; most files are here now.
            _copy_rows(moment, target)
        break
    for dataset_id in lost.keys() - wanted:
        target.files.remove(dataset_id)
    return sorted(file for dataset_id in wanted for file in lost[dataset_id])


def _copy_files(source: Store, target: Store, dataset_id: str) -> Iterator[str]:
    """Yields those that are missing."""
    for kind in (TABLE, ORIGINAL):
        try:
            target.files.copy_from(source.files, dataset_id, kind)
        except Unavailable as error:
            name = source.datasets.get(dataset_id).name
            if error.code != "file_missing":
                target.files.remove(dataset_id)
                raise
            yield f"{dataset_id}.{kind} (of {quoted(name)})"


def _copy_rows(source: sa.Connection, target: Store) -> None:
    target.queue.open()
    with target.database.write() as connection:
        for table in _CONTENT:
            # The target numbers the promotions itself, in the same order.
            columns = [column for column in table.c if column is not promotions.c.sequence]
            query = sa.select(*columns).order_by(*table.primary_key)
            rows = source.execute(query.execution_options(yield_per=_ROWS_AT_ONCE))
            for batch in rows.mappings().partitions():
                connection.execute(table.insert(), [dict(row) for row in batch])
        unfinished = jobs.c.status.in_(ACTIVE)
        connection.execute(
            jobs.update().where(unfinished).values(status="queued", stage="queued", progress=0.0)
        )
        in_order = sa.select(jobs.c.id).where(unfinished).order_by(jobs.c.created_at)
        for job_id in connection.scalars(in_order).all():
            target.queue.enqueue(connection, job_id)
        raise_revision(connection)
