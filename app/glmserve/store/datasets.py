"""Uploaded datasets: a row each, and the files that it stands for."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from glmserve.errors import Conflict, NotFound, Unavailable
from glmserve.json_types import Page
from glmserve.schemas.dataset import Dataset, DatasetFacts, Reading
from glmserve.schemas.filters import DatasetFilter
from glmserve.schemas.job import ACTIVE
from glmserve.store.database import Database
from glmserve.store.documents import reading_of, to_json
from glmserve.store.files import ORIGINAL, DatasetFiles
from glmserve.store.paging import Orders, page_bytes, read_page
from glmserve.store.schema import as_key, datasets, jobs, loose_files, moment
from glmserve.store.searching import keywords, matching, starting, within
from glmserve.table import Table

_ORDERS: Orders = {
    "oldest": [datasets.c.created_at],
    "name": [datasets.c.keywords],
    "rows": [datasets.c.row_count.desc()],
}


def _listed(wanted: DatasetFilter) -> sa.Select[Any]:
    found = matching(wanted.search, within(datasets.c.keywords), starting(datasets.c.id))
    query = sa.select(datasets.c.document).where(*found)
    return query.order_by(*_ORDERS.get(wanted.sort, []), datasets.c.created_at.desc())


def _not_found(dataset_id: str) -> NotFound:
    return NotFound(
        "dataset_not_found", f"There is no dataset {dataset_id!r}. It may have been deleted."
    )


def _dataset(row: sa.Row[Any]) -> Dataset:
    return Dataset.model_validate_json(row.document)


def _select_id(dataset_id: str) -> sa.Select[Any]:
    return sa.select(datasets.c.id).where(datasets.c.id == as_key(dataset_id))


def hold_dataset(connection: sa.Connection, dataset_id: str) -> None:
    """Keeps the dataset from being deleted until the transaction ends."""
    if connection.scalar(_select_id(dataset_id).with_for_update(read=True)) is None:
        raise _not_found(dataset_id)


class DatasetStore:
    def __init__(self, database: Database, files: DatasetFiles) -> None:
        self._database = database
        self._files = files

    def about_to_add(self, original: Path) -> AbstractContextManager[None]:
        return self._files.about_to_put(original)

    def add(
        self, dataset_id: str, table: Table, facts: DatasetFacts, name: str, original: Path
    ) -> Dataset:
        """Stores the table and a copy of the file that it was read from, or nothing.

        It is safe to repeat. If its process is killed, `discard` removes what it left.
        """
        if self._exists(dataset_id):
            return self.get(dataset_id)
        now = time.time()
        dataset = Dataset(**dict(facts), id=dataset_id, name=name, created_at=moment(now))
        row = {"id": dataset.id, "created_at": now, "document": to_json(dataset)}
        row |= {"keywords": keywords(name), "row_count": facts.rows}
        self.discard(dataset_id)
        with self._database.write() as connection:
            self._mark_loose(connection, dataset.id)
        try:
            self._files.put_table(dataset.id, table)
            self._files.put_file(dataset.id, ORIGINAL, original)
            with self._database.write() as connection:
                connection.execute(datasets.insert(), row)
                self._unmark_loose(connection, dataset.id)
        except BaseException:
            self.discard(dataset.id)
            raise
        return dataset

    def get(self, dataset_id: str) -> Dataset:
        return _dataset(self._row(dataset_id))

    def reading(self, dataset_id: str) -> Reading:
        return reading_of(self._row(dataset_id).document)

    def _row(self, dataset_id: str) -> sa.Row[Any]:
        query = _select_id(dataset_id).add_columns(datasets.c.document)
        with self._database.read() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise _not_found(dataset_id)
        return row

    def require(self, dataset_id: str) -> None:
        if not self._exists(dataset_id):
            raise _not_found(dataset_id)

    def page(
        self, offset: int, limit: int, wanted: DatasetFilter = DatasetFilter()
    ) -> Page[Dataset]:
        with self._database.read() as connection:
            return read_page(connection, _listed(wanted), offset, limit, _dataset)

    def page_bytes(self, offset: int, limit: int, wanted: DatasetFilter) -> int:
        with self._database.read() as connection:
            return page_bytes(connection, _listed(wanted), offset, limit, datasets.c.document)

    def table(self, dataset_id: str) -> Table:
        with self._existing(dataset_id):
            return self._files.table(dataset_id)

    @contextmanager
    def original(self, dataset_id: str) -> Iterator[Path]:
        """The file as it was uploaded. Read it inside the block."""
        with self._existing(dataset_id), self._files.local(dataset_id, ORIGINAL) as path:
            yield path

    def delete(self, dataset_id: str) -> None:
        """Refused while a job needs the dataset. Its models don't."""
        needed_by = sa.select(jobs.c.id).where(
            jobs.c.status.in_(ACTIVE), jobs.c.dataset_id == dataset_id
        )
        with self._database.urgent_write() as connection:
            removal = datasets.delete().where(datasets.c.id == as_key(dataset_id))
            if not connection.execute(removal).rowcount:
                raise _not_found(dataset_id)
            if job_id := connection.scalar(needed_by.limit(1)):
                raise Conflict(
                    "dataset_in_use",
                    f"Job {job_id} needs this dataset. Wait for it to end, or cancel it.",
                )
            self._mark_loose(connection, dataset_id)
        self.discard(dataset_id)

    def sweep(self, age_seconds: float) -> None:
        """Removes the files of uploads and deletions that a crash cut short."""
        stale = sa.select(loose_files.c.dataset_id).where(
            loose_files.c.since <= self._database.clock() - age_seconds
        )
        with self._database.read() as connection:
            found = connection.scalars(stale).all()
        for dataset_id in found:
            self.discard(dataset_id)

    def _exists(self, dataset_id: str) -> bool:
        with self._database.read() as connection:
            return connection.scalar(_select_id(dataset_id)) is not None

    @contextmanager
    def _existing(self, dataset_id: str) -> Iterator[None]:
        """A file that vanishes because its dataset was just deleted is a 404, not an outage."""
        self.require(dataset_id)
        try:
            yield
        except (Unavailable, FileNotFoundError):
            if not self._exists(dataset_id):
                raise _not_found(dataset_id) from None
            raise

    def discard(self, dataset_id: str) -> None:
        """Removes loose files. What can't be removed now stays marked, for `sweep`."""
        mark = sa.select(loose_files).where(loose_files.c.dataset_id == dataset_id)
        with suppress(Unavailable):
            # A commit whose answer was lost may have gone through, or be on its way.
            with self._database.read() as connection:
                if connection.execute(mark.with_for_update()).first() is None:
                    return
            if not self._exists(dataset_id):
                self._files.remove(dataset_id)
            with self._database.write() as connection:
                self._unmark_loose(connection, dataset_id)

    def _mark_loose(self, connection: sa.Connection, dataset_id: str) -> None:
        mark = loose_files.insert().values(dataset_id=dataset_id, since=self._database.clock())
        connection.execute(mark)

    def _unmark_loose(self, connection: sa.Connection, dataset_id: str) -> None:
        connection.execute(loose_files.delete().where(loose_files.c.dataset_id == dataset_id))
