"""The DBOS queue as a submitter sees it. A job's workflow has the job's id."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import sqlalchemy as sa

from glmserve.store.database import Database
from glmserve.store.migrations import migrate_queue

if TYPE_CHECKING:
    from dbos import DBOSClient

APPLICATION = "glmserve"
# DBOS's default version is a hash of the code, which would strand waiting jobs at each upgrade.
APPLICATION_VERSION = "1"
QUEUE = "jobs"
WORKFLOW = "train"


class JobQueue:
    """Only whoever submits or runs jobs opens it, since DBOS is slow to import."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._client: DBOSClient | None = None
        self.wake: Callable[[], None] = lambda: None
        """A worker in this process sets it, to hear of a job without waiting for its next poll."""

    def open(self) -> "DBOSClient":
        """It may have to migrate DBOS's tables, so call it outside any transaction."""
        if self._client is None:
            from dbos import DBOSClient, DBOSPortableJSONSerializer

            migrate_queue(self._database)
            self._client = DBOSClient(
                system_database_engine=self._database.engine,
                serializer=DBOSPortableJSONSerializer(),
                application_name=APPLICATION,
                retry_connection_errors=False,
                lazy=True,
            )
        return self._client

    def register(self, slots: int, poll_seconds: float) -> None:
        """The queue's settings are stored, so the worker that started last sets them for all."""
        self.open().register_queue(
            QUEUE,
            worker_concurrency=slots,
            polling_interval_sec=poll_seconds,
            on_conflict="always_update",
        )

    def enqueue(self, connection: sa.Connection, job_id: str) -> None:
        assert self._client, "The queue must be opened before the transaction."
        self._client.enqueue_in_transaction(
            connection,
            {
                "workflow_name": WORKFLOW,
                "queue_name": QUEUE,
                "workflow_id": job_id,
                "app_version": APPLICATION_VERSION,
            },
            job_id,
        )
