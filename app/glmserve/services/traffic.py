"""Counts the rows that named models predict, and stores the counts from a thread of its own."""

import logging
import threading
import time
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from queue import Empty, SimpleQueue

import numpy as np

from glmserve.arrays import Floats
from glmserve.drift.counting import RowCounter, coarsened
from glmserve.drift.tally import RowTally
from glmserve.errors import Unavailable
from glmserve.prediction.batch import Batch
from glmserve.settings import MIB, Settings
from glmserve.store.traffic import ModelDay, TrafficStore

_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2.0, 60.0
# With very many models in use, the pause grows so that storing takes 1% of a core.
_PAUSE_FOR_WORK = 100
_WAIT_SECONDS = 2.0
_STORED_AT_ONCE = 100
_MOST_UNSTORED_BYTES = 32 * MIB

logger = logging.getLogger(__name__)


def today() -> date:
    return datetime.now(UTC).date()


class Traffic:
    """No prediction waits for the database on its account."""

    def __init__(self, store: TrafficStore, settings: Settings) -> None:
        self._store, self._days_kept = store, settings.drift_days
        self._lock = threading.Lock()
        self._tallies: dict[str, tuple[RowTally, RowCounter]] = {}
        self._unstored: dict[ModelDay, Floats] = {}
        self._pruned_on: date | None = None
        self._random = np.random.default_rng()
        self._asked: SimpleQueue[threading.Event] = SimpleQueue()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="traffic", daemon=True)

    def add(self, model_id: str, counter: RowCounter, batch: Batch, eta: Floats) -> None:
        with self._lock:
            tally = (self._tallies.get(model_id) or self._begin(model_id, counter))[0]
            tally.add_small(counter, batch, eta)

    def absorb(self, model_id: str, counter: RowCounter, of_request: RowTally) -> None:
        with self._lock:
            tally = (self._tallies.get(model_id) or self._begin(model_id, counter))[0]
            tally.absorb(of_request)
            tally.keep_few(counter)

    def _begin(self, model_id: str, counter: RowCounter) -> tuple[RowTally, RowCounter]:
        return self._tallies.setdefault(model_id, (RowTally(), counter))

    def _first_day_kept(self) -> date:
        return today() - timedelta(self._days_kept - 1)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self.flush()
        self._is_stopping = True
        self._asked.put(threading.Event())
        self._thread.join(_WAIT_SECONDS)

    def flush(self) -> None:
        """Has all rows so far stored, unless the database fails or is slow to answer."""
        if self._thread.is_alive():
            self._asked.put(done := threading.Event())
            done.wait(_WAIT_SECONDS)

    def _run(self) -> None:
        pause = _SHORTEST_PAUSE_SECONDS
        while not self._is_stopping:
            try:
                waiting = [self._asked.get(timeout=min(pause, _LONGEST_PAUSE_SECONDS))]
            except Empty:
                waiting = []
            waiting += [self._asked.get() for _ in range(self._asked.qsize())]
            started = time.thread_time()
            try:
                self._collect()
                self._write()
            except Unavailable:
                self._shed()
            except Exception:
                logger.exception("Counts of predicted rows could not be stored, and are lost")
                self._unstored.clear()
            pause = max(_SHORTEST_PAUSE_SECONDS, _PAUSE_FOR_WORK * (time.thread_time() - started))
            for done in waiting:
                done.set()

    def _collect(self) -> None:
        with self._lock:
            tallies, self._tallies = self._tallies, {}
        for model_id, (tally, counter) in tallies.items():
            tally.bin(counter)
            if tally.totals is not None:
                totals = coarsened(tally.totals, counter.record, self._random)
                key = ModelDay(model_id, today())
                self._unstored[key] = totals + self._unstored.get(key, 0)

    def _write(self) -> None:
        while some := dict(islice(self._unstored.items(), _STORED_AT_ONCE)):
            self._store.add(some)
            for key in some:
                del self._unstored[key]
        if self._pruned_on != today():
            self._store.forget_before(self._first_day_kept())
            self._pruned_on = today()

    def _shed(self) -> None:
        """In a long outage, the oldest counts go first."""
        excess = sum(totals.nbytes for totals in self._unstored.values()) - _MOST_UNSTORED_BYTES
        while excess > 0:
            excess -= self._unstored.pop(next(iter(self._unstored))).nbytes
