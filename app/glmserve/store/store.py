"""Everything that is kept, opened from the settings."""

from typing import Self

from glmserve.errors import Unavailable
from glmserve.settings import Settings
from glmserve.store.attempts import AttemptStore
from glmserve.store.database import Database
from glmserve.store.datasets import DatasetStore
from glmserve.store.files import ABANDONED_AFTER_SECONDS, DatasetFiles
from glmserve.store.jobs import JobStore
from glmserve.store.migrations import migrate
from glmserve.store.models import ModelStore
from glmserve.store.names import NameStore
from glmserve.store.queue import JobQueue
from glmserve.store.sessions import SessionStore
from glmserve.store.signals import JobSignals
from glmserve.store.traffic import TrafficStore


class Store:
    """Opening it creates or migrates the database. Any number of processes may open one."""

    def __init__(self, settings: Settings, *, is_prepared: bool = False) -> None:
        """`is_prepared` if a parent process has it open. That needs no database yet."""
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.files = DatasetFiles(settings)
            # Nobody would hang up on a child's old connection, and a new one has a timeout.
            self.database = Database(settings, reuse_seconds=1 if is_prepared else -1)
            try:
                if not is_prepared:
                    migrate(self.database)
            except BaseException:
                self.database.close()
                raise
        except OSError as error:
            raise Unavailable(
                "data_dir_unusable",
                f"The data folder {settings.data_dir} can't be used: {error.strerror}.",
            ) from error
        self.scratch_dir = self.files.scratch_dir
        self.signals = JobSignals()
        self.queue = JobQueue(self.database)
        self.datasets = DatasetStore(self.database, self.files)
        self.models = ModelStore(self.database)
        self.names = NameStore(self.database)
        self.traffic = TrafficStore(self.database)
        self.jobs = JobStore(self.database, self.queue, self.signals)
        self.attempts = AttemptStore(self.database, self.signals)
        self.sessions = SessionStore(self.database)
        if not is_prepared:
            self.sweep()

    def ping(self) -> None:
        """Raises `Unavailable` unless the database answers."""
        self.models.revision()

    def sweep(self) -> None:
        """Removes the files that killed processes left behind."""
        self.files.sweep_scratch()
        self.datasets.sweep(ABANDONED_AFTER_SECONDS)

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
