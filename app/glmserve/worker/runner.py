"""Takes one job from its start to its end, in a child, within its limits."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from glmserve.errors import GlmserveError, Unavailable
from glmserve.heavy.budget import Claim, GaveWay, MemoryBudget, job_memory
from glmserve.heavy.capacity import stopwatch, usable_cores
from glmserve.schemas.job import Job, Progress
from glmserve.settings import Settings
from glmserve.store.attempts import Attempt
from glmserve.store.store import Store
from glmserve.worker import failures
from glmserve.worker.children import Child, ChildDied, ChildPool, PoolClosed
from glmserve.worker.messages import Order, Outcome, Trained

MAX_TRIES = 3
# How often a running job's row is written or checked. With STOP_SECONDS, it bounds a cancel.
CHECK_SECONDS = 0.2
STOP_SECONDS = 0.4
RETRY_SECONDS = 0.5

Result = TypeVar("Result")
logger = logging.getLogger(__name__)


class JobRunner:
    def __init__(
        self, store: Store, settings: Settings, children: ChildPool, budget: MemoryBudget
    ) -> None:
        self._attempts = store.attempts
        self._signals = store.signals
        self._children = children
        self._threads = settings.job_threads or usable_cores()
        self._max_seconds = settings.max_job_seconds
        self._max_memory = job_memory(settings)
        self._budget = budget
        self._trial_seconds = settings.quick_job_seconds
        self._stopping = threading.Event()
        # The queue hands over more jobs than this if a worker with more slots has started since.
        self._slots = threading.Semaphore(settings.job_slots)

    def stop(self) -> None:
        """Running jobs are handed back."""
        self._stopping.set()
        self._children.close()

    def run(self, job_id: str) -> bool:
        """Whether the job has ended. If not, this worker is stopping or another has the job."""
        with suppress(PoolClosed), self._slots, self._budget.claim(is_job=True) as claim:
            while True:
                try:
                    with self._children.borrow() as child:
                        return self._try(job_id, child, claim)
                except GaveWay:
                    logger.info("The job waits for memory", extra={"job_id": job_id})
                    self._wait_for_memory(job_id, claim)
                except ChildDied:
                    if not self._stopping.is_set():
                        logger.warning("The job's process died", extra={"job_id": job_id})
        return False

    def try_newest(self) -> bool:
        """Gives the newest waiting job a brief trial, beside the slots. Whether there was one."""
        if self._attempts.newest_untried() is None:
            return False
        with self._children.borrow() as child:
            while not child.is_warm:  # Or loading kernels would use up the trial.
                child.receive()
            job_id = self._attempts.newest_untried()
            if attempt := job_id and self._attempts.begin_trial(job_id):
                with self._budget.claim(is_job=True) as claim:
                    outcome = self._watch(attempt, child, claim)
                if outcome is not None:
                    self._record(attempt, outcome)
        return True

    def _wait_for_memory(self, job_id: str, claim: Claim) -> None:
        while not (
            claim.may_start_again() or self._insist(lambda: self._attempts.has_ended(job_id))
        ):
            if self._stopping.wait(CHECK_SECONDS):
                raise PoolClosed

    def _try(self, job_id: str, child: Child, claim: Claim) -> bool:
        with suppress(ChildDied):  # Such a death counts as a try too, so that it can't go on.
            while not child.is_ready:
                child.receive()
        if self._stopping.is_set():
            return False
        attempt = self._insist(lambda: self._attempts.begin(job_id))
        if attempt is None:
            return True
        try:
            if attempt.tries > MAX_TRIES:
                outcome: Outcome | None = failures.crashed(MAX_TRIES)
            else:
                outcome = self._watch(attempt, child, claim)
        except GaveWay:
            child.kill()
            self._insist(lambda: self._attempts.hand_back(attempt))
            raise
        except ChildDied:
            if self._stopping.is_set():
                self._insist(lambda: self._attempts.hand_back(attempt))
            raise
        if outcome is not None and self._record(attempt, outcome):
            return True
        return self._insist(lambda: self._attempts.has_ended(job_id))

    def _watch(self, attempt: Attempt, child: Child, claim: Claim) -> Outcome | None:
        """None if the job was cancelled, was given to another worker, or outlasted its trial."""
        cancelled = threading.Event()

        def hear(job: Job) -> None:
            if job.has_ended:
                cancelled.set()

        child.send(Order(attempt.job_id, attempt.spec_json, attempt.dataset_json, self._threads))
        started = checked = time.monotonic()
        progress, used = None, stopwatch(child.usage)
        with self._signals.listen(attempt.job_id, hear):
            while not cancelled.is_set():
                message = child.receive()
                if isinstance(message, Trained | GlmserveError):
                    return message
                if attempt.is_trial and used() > self._trial_seconds:
                    break
                if isinstance(message, Progress) and not attempt.is_trial:
                    progress = message
                if (size := child.memory_bytes()) > self._max_memory:
                    child.kill()
                    return failures.out_of_memory(self._max_memory)
                claim.use(size)
                if time.monotonic() - checked > CHECK_SECONDS:
                    if not self._check_in(attempt, progress):
                        break
                    checked, progress = time.monotonic(), None
                elif time.monotonic() - started > self._max_seconds:
                    child.stop_job(STOP_SECONDS)
                    return failures.out_of_time(self._max_seconds)
        child.stop_job(STOP_SECONDS)
        return None

    def _check_in(self, attempt: Attempt, progress: Progress | None) -> bool:
        """Whether the job is still this attempt's. Training goes on through an outage."""
        try:
            if progress is None:
                return self._attempts.is_current(attempt)
            return self._attempts.report(attempt, progress)
        except Unavailable:
            return True

    def _record(self, attempt: Attempt, outcome: Outcome) -> bool:
        extra = {"job_id": attempt.job_id}
        if isinstance(outcome, GlmserveError):
            if recorded := self._insist(lambda: self._attempts.fail(attempt, outcome)):
                logger.info("Job failed", extra={**extra, "code": outcome.code})
            return recorded
        try:
            recorded = self._insist(
                lambda: self._attempts.succeed(attempt, outcome.model, outcome.fit_s)
            )
        except PoolClosed:
            raise
        except Exception:
            logger.exception("The model could not be stored", extra=extra)
            return self._record(attempt, failures.internal_error())
        if recorded:
            logger.info("Job succeeded", extra={**extra, "fit_s": outcome.fit_s})
        return recorded

    def _insist(self, operation: Callable[[], Result]) -> Result:
        """Waits out an outage or a full disk. Each operation is safe to repeat."""
        while True:
            try:
                return operation()
            except Unavailable:
                if self._stopping.wait(RETRY_SECONDS):
                    raise PoolClosed from None
