"""Jobs as a worker sees them.

A job may be started more than once: after a crash, or beside a frozen worker that later wakes.
Each start takes a new attempt number, and every write holds only for the latest attempt of a
job that hasn't ended. So a job ends once, and has at most one model.
"""

import math
import time
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import sqlalchemy as sa

from glmserve.errors import GlmserveError
from glmserve.json_types import Problem
from glmserve.schemas.job import ACTIVE, Progress
from glmserve.store.database import Database
from glmserve.store.documents import ModelDocuments, to_json
from glmserve.store.jobs import to_job
from glmserve.store.models import insert_model
from glmserve.store.schema import datasets, jobs, new_id
from glmserve.store.signals import JobSignals

_THE_JOB = jobs.c.id == sa.bindparam("job_id")
_CURRENT = (
    _THE_JOB & (jobs.c.attempt == sa.bindparam("number")) & (jobs.c.status == sa.bindparam("shown"))
)
_UNTRIED = (jobs.c.status == "queued") & (jobs.c.attempt == 0)
_WAITING = sa.select(jobs.c.id).where(jobs.c.status == "queued").limit(1)
_CHANGE = jobs.update().where(_CURRENT).returning(jobs)
_DATASET = sa.select(datasets.c.document).where(_THE_JOB, datasets.c.id == jobs.c.dataset_id)
_BEGIN = (
    jobs.update()
    .where(_THE_JOB, jobs.c.status.in_(ACTIVE))
    .values(
        status="running",
        stage="starting",
        progress=0.0,
        loss=None,
        attempt=jobs.c.attempt + 1,
        tries=jobs.c.tries + 1,
    )
    .returning(jobs)
)


@dataclass(frozen=True, slots=True)
class Attempt:
    job_id: str
    number: int
    tries: int
    """How often the job has been started, this time included and clean stops not."""
    spec_json: bytes
    dataset_json: bytes | None
    """None for a built-in."""
    is_trial: bool = False
    """The job stays `queued` meanwhile, so a trial that is given up leaves nothing to undo."""

    @property
    def key(self) -> dict[str, Any]:
        shown = "queued" if self.is_trial else "running"
        return {"job_id": self.job_id, "number": self.number, "shown": shown}


class AttemptStore:
    """The methods that write return False if the attempt was cancelled or replaced."""

    def __init__(self, database: Database, signals: JobSignals) -> None:
        self._database = database
        self._signals = signals

    def begin(self, job_id: str) -> Attempt | None:
        """None if the job has ended or is gone."""
        with self._database.write() as connection:
            row = connection.execute(_BEGIN, {"job_id": job_id, "started_at": time.time()}).first()
            if row is None:
                return None
            dataset = connection.scalar(_DATASET, {"job_id": job_id})
        self._signals.send(to_job(row))
        return Attempt(job_id, row.attempt, row.tries, row.spec, dataset)

    def has_waiting(self) -> bool:
        with self._database.read() as connection:
            return connection.scalar(_WAITING) is not None

    def newest_untried(self) -> str | None:
        query = sa.select(jobs.c.id).where(_UNTRIED).order_by(jobs.c.created_at.desc()).limit(1)
        with self._database.read() as connection:
            job_id: str | None = connection.scalar(query)
        return job_id

    def begin_trial(self, job_id: str) -> Attempt | None:
        """A job has one at most. It keeps its place in the queue, and a real start replaces it."""
        trial = jobs.update().where(jobs.c.id == job_id, _UNTRIED)
        with self._database.write() as connection:
            values = trial.values(attempt=1, started_at=time.time()).returning(jobs.c.spec)
            spec = connection.scalar(values)
            dataset = connection.scalar(_DATASET, {"job_id": job_id})
        return None if spec is None else Attempt(job_id, 1, 0, spec, dataset, is_trial=True)

    def is_current(self, attempt: Attempt) -> bool:
        with self._database.read() as connection:
            return connection.scalar(sa.select(jobs.c.id).where(_CURRENT), attempt.key) is not None

    def has_ended(self, job_id: str) -> bool:
        active = sa.select(jobs.c.id).where(_THE_JOB, jobs.c.status.in_(ACTIVE))
        with self._database.read() as connection:
            return connection.scalar(active, {"job_id": job_id}) is None

    def report(self, attempt: Attempt, progress: Progress) -> bool:
        loss = progress.loss if progress.loss is not None and math.isfinite(progress.loss) else None
        return self._change(attempt, stage=progress.stage, progress=progress.progress, loss=loss)

    def succeed(self, attempt: Attempt, model: ModelDocuments, fit_s: float) -> bool:
        """Publishes the model and the status in one transaction."""
        return self._change(
            attempt,
            model,
            status="succeeded",
            stage="done",
            progress=1.0,
            model_id=new_id("m"),
            fit_s=fit_s,
            ended_at=time.time(),
        )

    def fail(self, attempt: Attempt, error: GlmserveError) -> bool:
        title = HTTPStatus(error.status).phrase
        problem = Problem(
            title=title,
            status=error.status,
            code=error.code,
            detail=error.detail,
            field=error.field,
        )
        return self._change(
            attempt, status="failed", stage="failed", error=to_json(problem), ended_at=time.time()
        )

    def hand_back(self, attempt: Attempt) -> bool:
        """For a clean stop, which doesn't count against the job."""
        return self._change(
            attempt, status="queued", stage="queued", progress=0.0, tries=attempt.tries - 1
        )

    def _change(self, attempt: Attempt, model: ModelDocuments | None = None, **values: Any) -> bool:
        with self._database.write() as connection:
            row = connection.execute(_CHANGE, attempt.key | values).first()
            if row is None:
                return False
            if model is not None:
                insert_model(connection, row.model_id, model)
        self._signals.send(to_job(row))
        return True
