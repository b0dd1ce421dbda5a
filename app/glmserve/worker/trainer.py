"""The life of a training process: warm up while idle, and train what the worker sends."""

import gc
import logging
import threading
import time
from functools import cached_property, partial
from multiprocessing.connection import Connection

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from glmserve.errors import GlmserveError, Unavailable
from glmserve.glm.kernels.cache import has_kernels
from glmserve.heavy.budget import job_memory
from glmserve.ingest.builtins import BUILT_IN_NAMES
from glmserve.ingest.following import Followed, StoredDataset, follow
from glmserve.ingest.sentinels import sentinels_learned
from glmserve.logs import configure_logging
from glmserve.schemas.job import Progress
from glmserve.schemas.spec import Spec
from glmserve.settings import Settings
from glmserve.store.documents import ModelDocuments, reading_of
from glmserve.store.files import ORIGINAL, DatasetFiles
from glmserve.training.again import column_warnings, for_table, unused_columns
from glmserve.training.run import train
from glmserve.training.size import within_memory
from glmserve.training.warm_up import warm_up
from glmserve.worker import failures
from glmserve.worker.messages import Order, Outcome, Trained, Word

# A job that is quicker than this reports no progress, and pays nothing for it.
PROGRESS_SECONDS = 0.1
# After a job, another often follows. Warming up waits for a lull this long.
LULL_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Interrupted(BaseException):
    """The worker has spoken. Not an Exception, so that no handler on the way swallows it."""


class YieldToJobs(event.Listener):  # type: ignore[misc]
    """Ends a warm-up between two kernels as soon as a job is waiting."""

    def __init__(self, worker: Connection) -> None:
        self._worker = worker

    def on_start(self, _: object) -> None:
        if not global_compiler_lock.is_locked() and self._worker.poll():
            raise Interrupted

    def on_end(self, _: object) -> None:
        pass


def _freeze() -> None:
    """A full collection of Numba's objects takes longer than a small job."""
    gc.collect()
    gc.freeze()


class Trainer:
    def __init__(self, worker: Connection) -> None:
        self._worker = worker
        settings: Settings = worker.recv()
        configure_logging(settings.log_level, settings.log_format)
        self._settings, self._memory = settings, job_memory(settings)
        self._reporting = threading.Lock()
        self._next_report = 0.0

    @cached_property
    def _files(self) -> DatasetFiles:
        """Not before a job: the worker's store must be the one to make the folder, or refuse it."""
        return DatasetFiles(self._settings)

    def run(self) -> None:
        self._worker.send(Word.READY)
        # Loading kernels gives way to a job at once. Compiling one would hold it up.
        is_warm, patience = False, 0 if has_kernels() else LULL_SECONDS
        while True:
            if not is_warm and not self._worker.poll(patience):
                is_warm = self._warm_up()
            message = self._worker.recv()
            # A STOP that crossed the job's outcome on the way is ignored.
            if isinstance(message, Order):
                self._worker.send(self._answer(message))
                if not is_warm:
                    _freeze()  # The job loaded kernels, and a busy worker may never get a lull.
            patience = LULL_SECONDS

    def _warm_up(self) -> bool:
        try:
            with event.install_listener("numba:compiler_lock", YieldToJobs(self._worker)):
                warm_up()
        except Interrupted:
            return False
        except Exception:
            logger.exception("Warming up failed; kernels will be compiled as jobs need them")
        _freeze()
        self._worker.send(Word.WARM)
        return True

    def _answer(self, order: Order) -> Outcome | Word:
        self._next_report = time.monotonic() + PROGRESS_SECONDS
        try:
            spec = Spec.model_validate_json(order.spec_json)
            followed = self._read(spec, order.dataset_json)
            table = followed.table
            with within_memory(table, spec, self._memory, self._files.scratch_dir):
                model, fit_s = train(table, for_table(spec, table), self._report, order.threads)
            model.facts.spec = model.facts.spec.model_copy(
                update={"precedent": followed.precedent(unused_columns(model.facts))}
            )
            model.facts.warnings += followed.warnings + column_warnings(spec, table, model.facts)
            if spec.dataset not in BUILT_IN_NAMES:
                model.facts.warnings += sentinels_learned(table, model.facts)
            return Trained(ModelDocuments.of_trained(model), fit_s)
        except Interrupted:
            return Word.STOPPED
        except GlmserveError as error:
            return error.with_traceback(None)
        except MemoryError:
            return failures.out_of_memory(None)
        except Exception:
            logger.exception("Training failed", extra={"job_id": order.job_id})
            return failures.internal_error()

    def _read(self, spec: Spec, dataset_json: bytes | None) -> Followed:
        """Waits out an outage of the storage, for as long as the job may run."""
        if dataset_json is None:
            return follow(StoredDataset.built_in(spec.dataset), spec.precedent, self._settings)
        reading = reading_of(dataset_json)
        while True:
            try:
                original = partial(self._files.local, spec.dataset, ORIGINAL)
                dataset = StoredDataset(self._files.table(spec.dataset), reading, original)
                return follow(dataset, spec.precedent, self._settings)
            except Unavailable as error:
                if error.code == "file_missing":
                    raise
            self._worker.poll(LULL_SECONDS)
            self._report(Progress(stage="waiting for storage", progress=0))

    def _report(self, progress: Progress) -> None:
        """Any of training's threads may call this."""
        if time.monotonic() < self._next_report:
            return
        with self._reporting:
            if self._worker.poll():
                raise Interrupted
            self._next_report = time.monotonic() + PROGRESS_SECONDS
            self._worker.send(progress)
