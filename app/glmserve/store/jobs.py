"""Jobs as clients see them: submitted, read, cancelled and deleted."""

import hashlib
import time
from collections.abc import Mapping
from operator import attrgetter
from typing import Any, get_args

import sqlalchemy as sa

from glmserve.errors import Busy, Conflict, NotFound
from glmserve.json_types import Page, Problem
from glmserve.schemas.filters import JobFilter
from glmserve.schemas.job import ACTIVE, Job, JobStatus, Timings
from glmserve.schemas.spec import Spec
from glmserve.store.database import Database
from glmserve.store.datasets import hold_dataset
from glmserve.store.documents import to_json
from glmserve.store.paging import Orders, page_bytes, read_page
from glmserve.store.queue import JobQueue
from glmserve.store.schema import as_key, jobs, moment, new_id
from glmserve.store.searching import in_dataset, keywords, matching, starting, within
from glmserve.store.signals import JobSignals

_BY_ID = sa.select(jobs).where(jobs.c.id == sa.bindparam("job_id"))
_COUNT_ACTIVE = sa.select(sa.func.count()).where(jobs.c.status.in_(ACTIVE))
_INSERT = jobs.insert().returning(jobs)
_ORDERS: Orders = {
    "oldest": [jobs.c.created_at],
    "target": [jobs.c.keywords],
    "duration": [(jobs.c.ended_at - jobs.c.created_at).desc().nulls_last()],
}


def to_job(row: sa.Row[Any]) -> Job:
    def since_submission(then: float | None) -> float | None:
        return None if then is None else max(0.0, then - row.created_at)

    spec = Spec.model_validate_json(row.spec)
    is_version = spec.name and row.model_id
    return Job(
        id=row.id,
        status=row.status,
        stage=row.stage,
        progress=row.progress,
        loss=row.loss,
        model_id=row.model_id,
        comparison=f"/names/{spec.name}/comparison?model={row.model_id}" if is_version else None,
        error=row.error and Problem.model_validate_json(row.error),
        timings=Timings(
            queued_s=since_submission(row.started_at),
            fit_s=row.fit_s,
            total_s=since_submission(row.ended_at),
        ),
        spec=spec,
        created_at=moment(row.created_at),
    )


def _digest(idempotency_key: str) -> str:
    return hashlib.sha256(idempotency_key.encode()).hexdigest()


def job_not_found(job_id: str) -> NotFound:
    return NotFound("job_not_found", f"There is no job {job_id!r}. It may have been deleted.")


def _find(connection: sa.Connection, job_id: str) -> Job:
    row = connection.execute(_BY_ID, {"job_id": as_key(job_id)}).first()
    if row is None:
        raise job_not_found(job_id)
    return to_job(row)


def _listed(wanted: JobFilter) -> sa.Select[Any]:
    places = within(jobs.c.keywords), starting(jobs.c.id), in_dataset(jobs.c.dataset_id)
    query = sa.select(jobs).where(*matching(wanted.search, *places))
    if wanted.status is not None:
        query = query.where(jobs.c.status == wanted.status)
    return query.order_by(*_ORDERS.get(wanted.sort, []), jobs.c.created_at.desc())


class JobStore:
    def __init__(self, database: Database, queue: JobQueue, signals: JobSignals) -> None:
        self._database = database
        self._queue = queue
        self._signals = signals

    def add(
        self, spec: Spec, *, built_in: bool, idempotency_key: str | None, max_queued: int
    ) -> Job:
        """Writes the job and its place in the queue together. A known key gives its job."""
        values = {
            "id": new_id("job"),
            "created_at": time.time(),
            "dataset_id": spec.dataset,
            "idempotency_digest": _digest(idempotency_key) if idempotency_key else None,
            "status": "queued",
            "stage": "queued",
            "progress": 0.0,
            "attempt": 0,
            "tries": 0,
            "spec": to_json(spec),
            "keywords": keywords(spec.target, spec.name),
        }
        self._queue.open()
        try:
            with self._database.write() as connection:
                job = to_job(connection.execute(_INSERT, values).one())
                if connection.execute(_COUNT_ACTIVE).scalar_one() > max_queued:
                    raise Busy(
                        "queue_full",
                        f"{max_queued} jobs are waiting or running, which is the limit. "
                        "Try again when some have ended.",
                    )
                if not built_in:
                    hold_dataset(connection, spec.dataset)
                self._queue.enqueue(connection, job.id)
        except sa.exc.IntegrityError:
            if idempotency_key and (earlier := self.with_key(idempotency_key)):
                return earlier
            raise
        self._queue.wake()
        return job

    def with_key(self, idempotency_key: str) -> Job | None:
        query = sa.select(jobs).where(jobs.c.idempotency_digest == _digest(idempotency_key))
        with self._database.read() as connection:
            row = connection.execute(query).first()
        return None if row is None else to_job(row)

    def get(self, job_id: str) -> Job:
        with self._database.read() as connection:
            return _find(connection, job_id)

    def changes(self, known: Mapping[str, Job]) -> dict[str, Job | None]:
        """Those of the jobs that are no longer as they are known. None for a deleted one."""
        state = ("status", "stage", "progress", "loss")
        active = sa.select(jobs.c.id, *jobs.c[state]).where(jobs.c.status.in_(ACTIVE))
        with self._database.read() as connection:
            now = {row[0]: row[1:] for row in connection.execute(active).all()}
            changed = [id for id, job in known.items() if now.get(id) != attrgetter(*state)(job)]
            if not changed:
                return {}
            rows = connection.execute(sa.select(jobs).where(jobs.c.id.in_(changed)))
            return dict.fromkeys(changed) | {row.id: to_job(row) for row in rows}

    def page(self, offset: int, limit: int, wanted: JobFilter = JobFilter()) -> Page[Job]:
        with self._database.read() as connection:
            return read_page(connection, _listed(wanted), offset, limit, to_job)

    def page_bytes(self, offset: int, limit: int, wanted: JobFilter) -> int:
        with self._database.read() as connection:
            return page_bytes(connection, _listed(wanted), offset, limit, jobs.c.spec)

    def counts(self) -> dict[JobStatus, int]:
        query = sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
        with self._database.read() as connection:
            found = dict(connection.execute(query).all())
        return {status: found.get(status, 0) for status in get_args(JobStatus)}

    def cancel(self, job_id: str) -> Job:
        """A job that has ended is left as it is."""
        cancellation = (
            jobs.update()
            .where(jobs.c.id == as_key(job_id), jobs.c.status.in_(ACTIVE))
            .values(status="cancelled", stage="cancelled", ended_at=time.time())
        )
        with self._database.urgent_write() as connection:
            connection.execute(cancellation)
            job = _find(connection, job_id)
        self._signals.send(job)
        return job

    def delete(self, job_id: str) -> None:
        """The job's model stays."""
        with self._database.urgent_write() as connection:
            job = _find(connection, job_id)
            if not job.has_ended:
                raise Conflict("job_not_ended", f"The job is {job.status}. Cancel it first.")
            connection.execute(jobs.delete().where(jobs.c.id == job_id))
