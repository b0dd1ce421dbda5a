"""Rows as they are predicted. They wait until there are enough to be worth binning together."""

import logging
from dataclasses import dataclass, field

import numpy as np

from glmserve.arrays import Floats
from glmserve.drift.counting import RowCounter
from glmserve.prediction.batch import Batch

# Binning these may fall to the event loop. It takes a millisecond, or a few for a wide model.
_FEW_ROWS, _FEW_CELLS = 512, 2**18
_FEW_BYTES = 8 * _FEW_CELLS
_MANY_ROWS, _MANY_CELLS = 2**13, 2**19
_ROWS_ALL_EXPLAINED, _ROWS_FOR_ONE_EXPLAINED = 2_000, 16

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class RowTally:
    """Not for two threads at once. Nothing that goes wrong in binning fails a prediction.

    It holds no model, so that heavy work can send it back with its answer.
    """

    totals: Floats | None = None
    """Of the rows that have been binned."""
    _values: list[Floats] = field(default_factory=list)
    _etas: list[Floats] = field(default_factory=list)
    _lone_rows: bytearray = field(default_factory=bytearray)
    _texts: dict[int, list[list[str]]] = field(default_factory=dict)
    _lone_count: int = 0
    _rows: int = 0
    _cells: int = 0

    def add(self, batch: Batch, eta: Floats) -> None:
        """Keeps the arrays, which must not change afterwards."""
        self._values.append(batch.values)
        self._etas.append(eta)
        self._rows += len(batch.positions)
        self._cells += batch.values.size + eta.size
        if batch.texts:
            self._add_texts(batch.texts)

    def add_small(self, counter: RowCounter, batch: Batch, eta: Floats) -> None:
        """`add` and `keep_few`. A lone row is kept as bytes, which costs its request the least."""
        if batch.values.shape == counter.lone_row_shape:
            self._lone_rows += batch.values.tobytes() + eta.tobytes()
            self._lone_count += 1
            if self._lone_count >= _FEW_ROWS or len(self._lone_rows) >= _FEW_BYTES:
                self.bin(counter)
        else:
            self.add(batch, eta)
            self.keep_few(counter)

    def _add_texts(self, texts: dict[int, list[list[str]]]) -> None:
        for line, rows in texts.items():
            self._texts.setdefault(line, []).extend(rows)
            self._cells += sum(map(len, rows))

    def absorb(self, other: "RowTally") -> None:
        """That of one request, which has no lone rows."""
        if other.totals is not None:
            self._add_totals(other.totals)
        self._values += other._values
        self._etas += other._etas
        self._rows += other._rows
        self._cells += other._cells
        for line, rows in other._texts.items():
            self._texts.setdefault(line, []).extend(rows)

    def _add_totals(self, totals: Floats) -> None:
        self.totals = totals if self.totals is None else self.totals + totals

    def keep_few(self, counter: RowCounter) -> None:
        if self._rows >= _FEW_ROWS or self._cells >= _FEW_CELLS:
            self.bin(counter)

    def keep_many(self, counter: RowCounter) -> None:
        """For heavy work, where speed matters and a pause doesn't."""
        if self._rows >= _MANY_ROWS or self._cells >= _MANY_CELLS:
            self.bin(counter)

    def bin(self, counter: RowCounter) -> None:
        if self._lone_rows:
            inputs, flat = len(counter.scorer.predictor.inputs), np.frombuffer(self._lone_rows)
            lone = flat.reshape(-1, inputs + len(counter.scorer.base)).T
            self._lone_rows, self._lone_count = bytearray(), 0
            self.add(Batch(lone[:inputs], range(lone.shape[1])), lone[inputs:])
        values, etas, texts, rows = self._values, self._etas, self._texts, self._rows
        self._values, self._etas, self._texts, self._rows, self._cells = [], [], {}, 0, 0
        if not rows:
            return
        try:
            predictor, explained = counter.scorer.predictor, None
            if predictor.by_total:  # Some rows may have come with their total.
                values = [own[: len(predictor.inputs)] for own in values]
            if self.totals is not None and self.totals[0] >= _ROWS_ALL_EXPLAINED:
                size = -(-rows // _ROWS_FOR_ONE_EXPLAINED)
                explained = np.random.default_rng().integers(rows, size=size)
            batch = Batch(np.concatenate(values, axis=1), range(rows), texts=texts)
            self._add_totals(counter.totals(batch, np.concatenate(etas, axis=1), explained))
        except Exception:
            logger.exception("Some predicted rows could not be counted")
