"""The worker: DBOS hands it jobs, and it runs them in its children."""

import logging
import signal
import threading
import time
from contextlib import suppress

from dbos import DBOS, DBOSPortableJSONSerializer

from glmserve.errors import Unavailable
from glmserve.heavy.budget import GaveWay, MemoryBudget
from glmserve.logs import configure_logging
from glmserve.settings import Settings
from glmserve.store.queue import APPLICATION, APPLICATION_VERSION, QUEUE, WORKFLOW
from glmserve.store.store import Store
from glmserve.store.workers import Presence
from glmserve.worker.children import REPLACE_AFTER_SECONDS, ChildDied, ChildPool, PoolClosed
from glmserve.worker.runner import JobRunner
from glmserve.worker.upkeep import ROUND_SECONDS, Upkeep

# For jobs that another process submits. One submitted here wakes the queue at once.
POLL_SECONDS = 0.5
# DBOS frees a slot just after its workflow returns, and doesn't say when.
_WAKE_DELAYS = (0.003, 0.01, 0.04)
_HAND_BACK_SECONDS = 5.0
# Slots that are all held for this long are held by long jobs.
_HELD_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Unfinished(BaseException):
    """Leaves the workflow claimed, for `Upkeep.rescue`. An Exception would end it."""


class Worker:
    """DBOS is global to a process, so only one worker can be started in it at a time."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        children: ChildPool | None = None,
        budget: MemoryBudget | None = None,
    ) -> None:
        self._store = store
        self._settings = settings
        self._children = children or ChildPool(settings)
        self._runner = JobRunner(store, settings, self._children, budget or MemoryBudget(settings))
        timeout = settings.worker_timeout_seconds
        self._presence = Presence(store.database, settings.data_dir, timeout)
        self._running: list[str] = []
        self._started_at = 0.0
        self._upkeep = Upkeep(store, self._presence, timeout, self._running.copy)
        self._stopping = threading.Event()
        self._routine = threading.Thread(target=self._keep_up, name="upkeep", daemon=True)

    def start(self) -> None:
        self._store.queue.open()
        with self._store.database.with_reserve(), self._store.database.guard():
            self._start()

    def _start(self) -> None:
        self._presence.beat()
        # With a handler of its own, DBOS adds none, and its lines are formatted like ours.
        logging.getLogger("dbos").handlers = [logging.NullHandler()]
        logging.getLogger("dbos").propagate = True
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": APPLICATION_VERSION,
                "executor_id": self._presence.id,
                "system_database_url": self._store.database.engine.url.render_as_string(),
                "system_database_engine": self._store.database.engine,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "use_listen_notify": False,
                # Unused here, but a stop waits for it.
                "notification_listener_polling_interval_sec": 0.025,
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )

        # The job's row counts its tries, and can say why it failed; DBOS would just drop it.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def train(job_id: str) -> None:
            self._run(job_id)

        # DBOS looks for new queues once a second: one that it finds at launch is served at once.
        self._store.queue.register(self._settings.job_slots, POLL_SECONDS)
        DBOS.launch()
        self._store.queue.wake = self._wake
        self._wake()
        self._routine.start()
        if self._settings.quick_job_seconds:
            threading.Thread(target=self._let_quick_jobs_pass, name="trials", daemon=True).start()
        logger.info("Worker started", extra={"worker_id": self._presence.id})

    def stop(self) -> None:
        """Running jobs go back to the queue, for another worker or the next start."""
        self._stopping.set()
        self._runner.stop()
        if self._routine.is_alive():
            self._routine.join(_HAND_BACK_SECONDS)
        DBOS.destroy(destroy_registry=True)
        deadline = time.monotonic() + _HAND_BACK_SECONDS
        while self._running and time.monotonic() < deadline:
            time.sleep(0.01)
        with suppress(Unavailable):
            self._presence.leave()

    def _run(self, job_id: str) -> None:
        self._started_at = time.monotonic()
        self._running.append(job_id)
        try:
            has_ended = self._runner.run(job_id)
        except Exception:
            logger.exception("The job could not be run now", extra={"job_id": job_id})
            has_ended = False
        finally:
            self._running.remove(job_id)
        if not has_ended:
            raise Unfinished
        threading.Thread(target=self._wake_for_free_slot, daemon=True).start()

    def _wake(self) -> None:
        if not self._stopping.is_set():
            DBOS.wake_queue(QUEUE)

    def _wake_for_free_slot(self) -> None:
        for delay in _WAKE_DELAYS:
            if self._stopping.wait(delay):
                return
            # A needless poll would hold up the answer, or the next job.
            with suppress(Unavailable):
                if self._store.attempts.has_waiting():
                    self._wake()

    def _let_quick_jobs_pass(self) -> None:
        """Nothing tells how long a job will take but to try it."""
        pause = 0.0
        while not self._stopping.wait(pause):
            is_held = time.monotonic() - self._started_at > _HELD_SECONDS
            is_full = len(self._running) >= self._settings.job_slots
            try:
                pause = 0 if is_full and is_held and self._runner.try_newest() else POLL_SECONDS / 2
            except Exception as error:
                if not isinstance(error, ChildDied | GaveWay | PoolClosed | Unavailable):
                    logger.exception("A waiting job could not be tried")
                pause = REPLACE_AFTER_SECONDS

    def _keep_up(self) -> None:
        interval = min(ROUND_SECONDS, self._settings.worker_timeout_seconds / 6)
        while True:
            try:
                self._children.top_up()
                with suppress(Unavailable), self._store.database.guard():
                    self._upkeep.do_round()
            except Exception:
                logger.exception("The worker's upkeep failed")
            if self._stopping.wait(interval):
                return


def run_worker(settings: Settings, children: ChildPool | None = None) -> None:
    """A worker with no API. Returns after SIGTERM or Ctrl-C."""
    configure_logging(settings.log_level, settings.log_format)
    told_to_stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: told_to_stop.set())
    with Store(settings) as store:
        worker = Worker(store, settings, children)
        try:
            worker.start()
            told_to_stop.wait()
        finally:
            worker.stop()
