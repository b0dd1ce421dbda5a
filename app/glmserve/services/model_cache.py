"""Models made ready to predict, and what each reference to them means."""

import logging
import random
import threading
import time
import zlib
from collections.abc import Collection
from functools import cached_property
from typing import Any, Self

from glmserve.drift.counting import RowCounter
from glmserve.heavy.capacity import usable_memory
from glmserve.ingest.records import RecordReader
from glmserve.prediction.notices import TrainingRanges
from glmserve.prediction.scorer import Scorer
from glmserve.schemas.drift import Distributions
from glmserve.settings import MIB, Limits, Settings
from glmserve.store.documents import read_predictor
from glmserve.store.models import ModelStore

_LEAST_CACHE_BYTES = 320 * MIB
_MOST_MODELS = 10_000
_BYTES_A_MODEL = 40_000
_BYTES_A_JSON_BYTE = 10
_KEPT_FOR_HEAVY_WORK = 4
_REPEAT_WARNING_SECONDS = 600

logger = logging.getLogger(__name__)


class ReadyModel:
    """Heavy work gets it as its documents, and so needs no database.

    Until `load`, it is nothing else: a server that only passes it on is spared its memory.
    """

    def __init__(
        self,
        id: str,
        name: str | None,
        version: int | None,
        packed: bytes,
        distributions: bytes,
        limits: Limits,
        size: int,
    ) -> None:
        """`packed` is the predictor's document, compressed."""
        self.id, self.name, self.version = id, name, version
        self._given = packed, distributions, limits, size
        self.size = size
        self.used_at = time.monotonic()
        self.is_loaded = False
        self._loading = threading.Lock()

    def load(self, reads_totals: bool = False) -> Self:
        with self._loading:
            if self.is_loaded:
                return self
            packed, distributions, limits, _ = self._given
            predictor = read_predictor(zlib.decompress(packed))
            predictor = predictor.reading_totals() if reads_totals else predictor
            self.scorer = Scorer(predictor)
            self.ranges = TrainingRanges(predictor)
            self.reader = RecordReader(predictor.inputs, limits)
            self.counter: RowCounter | None = None
            if distributions and not reads_totals:
                record = Distributions.model_validate_json(distributions)
                self.counter = RowCounter(self.scorer, record)
            self.size *= 2 if predictor.by_total else 1
            cells = (len(predictor.inputs) + 1) * len(predictor.outputs)
            self.work_a_row = cells + self.scorer.term_count + self.scorer.longest_label // 100
            self.is_loaded = True
        return self

    @cached_property
    def reading_totals(self) -> "ReadyModel":
        return ReadyModel(self.id, self.name, self.version, *self._given).load(reads_totals=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.id, self.name, self.version, *self._given)


_latest_received: dict[str, ReadyModel] = {}


def _received(id: str, *rest: Any) -> ReadyModel:
    _latest_received[id] = model = _latest_received.pop(id, None) or ReadyModel(id, *rest).load()
    if len(_latest_received) > _KEPT_FOR_HEAVY_WORK:
        del _latest_received[next(iter(_latest_received))]
    return model


class ModelCache:
    def __init__(self, models: ModelStore, settings: Settings) -> None:
        self._models = models
        self._settings = settings
        share = usable_memory() // 10 // settings.workers
        self._limit = settings.model_cache_bytes or max(_LEAST_CACHE_BYTES, share)
        # A model never changes, so only what a reference means can go stale.
        self._meanings: dict[str, str] = {}
        self._revision: int | None = None
        self._by_id: dict[str, ReadyModel] = {}
        self._next_warning = 0.0
        self._changing = threading.Lock()
        self._loading = threading.Lock()

    def __len__(self) -> int:
        return len(self._by_id)

    def peek(self, reference: str) -> ReadyModel | None:
        """The model, if it is kept, as of the latest refresh."""
        if model := self._by_id.get(reference) or self._by_id.get(
            self._meanings.get(reference, "")
        ):
            model.used_at = time.monotonic()
        return model

    def is_current(self) -> bool:
        return self._revision == self._models.revision()

    def refresh(self) -> None:
        """Follows every promotion and deletion so far. What is loaded stays usable without it."""
        if not self.is_current():
            with self._changing:
                if not self.is_current():
                    self._revalidate(self._by_id.values())

    def _revalidate(self, loaded: Collection[ReadyModel]) -> None:
        revision = self._models.revision()
        stored = self._models.still_stored([model.id for model in loaded])
        kept = [model for model in loaded if model.id in stored]
        meanings = self._models.live_ids(list({model.name for model in kept if model.name}))
        meanings |= {f"{model.name}@{model.version}": model.id for model in kept if model.name}
        self._by_id, self._meanings = {model.id: model for model in kept}, meanings
        self._revision = revision

    def get(self, reference: str) -> ReadyModel:
        """It may not be loaded yet."""
        self.refresh()
        if model := self.peek(reference):
            return model
        revision, summary = self._revision, self._models.summary(reference)
        with self._loading:
            if (model := self._by_id.get(summary.id)) is None:
                document = self._models.document(summary.id, "predictor") or b""
                distributions = self._models.document(summary.id, "distributions") or b""
                identity = summary.id, summary.name, summary.version
                size = _BYTES_A_JSON_BYTE * (len(document) + len(distributions)) + _BYTES_A_MODEL
                document = zlib.compress(document, 1)
                model = ReadyModel(*identity, document, distributions, self._settings, size)
            with self._changing:
                self._make_room(model)
                if revision != self._revision:  # That refresh passed over this model.
                    self._revalidate([*self._by_id.values(), model])
                else:
                    self._by_id[model.id], self._meanings[reference] = model, model.id
                    if model.name:
                        self._meanings[f"{model.name}@{model.version}"] = model.id
        return model

    def _make_room(self, model: ReadyModel) -> None:
        others = [other for other in self._by_id.values() if other is not model]
        size = model.size + sum(other.size for other in others)
        while others and (size > self._limit or len(others) >= _MOST_MODELS):
            # Always to drop the least recent would miss every time, for models that take turns.
            dropped = min(random.choices(others, k=2), key=lambda other: other.used_at)
            others.remove(dropped)
            size -= self._by_id.pop(dropped.id).size
            if time.monotonic() > self._next_warning:
                self._next_warning = time.monotonic() + _REPEAT_WARNING_SECONDS
                logger.warning("The model cache is full. GLMSERVE_MODEL_CACHE_BYTES is its size.")
