"""From rows to totals: one vector of counts and sums, which adds up over batches and processes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.drift.partitions import (
    LevelPartition,
    NumberPartition,
    Partition,
    TextPartition,
    positions_among,
)
from glmserve.model.predictor import Predictor
from glmserve.prediction.batch import Batch
from glmserve.prediction.scorer import Scorer
from glmserve.schemas.drift import Distribution, Distributions

# However many of these are added, the sum is finite.
_LARGEST = 1e280
_CONTRIBUTIONS_AT_ONCE = 2**17


class Parts(NamedTuple):
    """Views of a vector of totals, whose first entry is the number of rows."""

    rows: int
    bins: Floats
    """The counts of each column in turn, and then of the prediction."""
    predictions: Floats
    """(outputs,) sums."""
    contributions: Floats
    """(outputs, columns) sums."""
    squares: Floats
    """(columns,) sums of squared contributions, over the outputs too."""

    @classmethod
    def of(cls, totals: Floats, record: Distributions) -> "Parts":
        outputs, columns = len(record.mean_predictions), len(record.columns)
        rows, bins, means, sums, squares = np.split(totals, np.cumsum(_sizes(record))[:-1])
        return cls(int(rows[0]), bins, means, sums.reshape(outputs, columns), squares)


def _sizes(record: Distributions) -> list[int]:
    outputs, columns = len(record.mean_predictions), len(record.columns)
    bins = sum(len(one.counts) for one in (*record.columns, record.prediction))
    return [1, bins, outputs, outputs * columns, columns]


def no_totals(record: Distributions) -> Floats:
    return np.zeros(sum(_sizes(record)))


def bounded(values: Floats) -> Floats:
    return np.fmax(np.fmin(values, _LARGEST), -_LARGEST)


def number_codes(scorer: Scorer) -> dict[str, Floats]:
    return {name: np.array(keys, float) for name, keys in scorer.predictor.number_codes().items()}


def contributions_of(scorer: Scorer, batch: Batch, rows: Ints, lines: Ints) -> Iterator[Floats]:
    """(outputs, lines, some of the rows), in bounded memory."""
    widest = max(len(scorer.base) * len(batch.values), scorer.term_count, 1)
    size = max(_CONTRIBUTIONS_AT_ONCE // widest, 1)
    for start in range(0, len(rows), size):
        some = rows[start : start + size]
        texts = {line: [words[row] for row in some] for line, words in batch.texts.items()}
        part = Batch(batch.values.take(some, axis=1), some, texts=texts)
        yield bounded(scorer.contributions(part)[:, lines])


def date_lines(scorer: Scorer) -> list[int]:
    used = scorer.predictor.used_inputs()
    return [scorer.layout.line[entry.name] for entry in used if entry.type == "date"]


def undated(scorer: Scorer, batch: Batch, eta: Floats, dates: list[int]) -> Floats:
    """As if the dates were missing. A season or a trend would make every month look drifted."""
    if not dates:
        return eta
    values = batch.values.copy()
    values[dates] = np.nan
    return scorer.score(Batch(values, batch.positions, texts=batch.texts))


def binned_predictions(predictor: Predictor, eta: Floats) -> Floats:
    """Each row's mean, or which of many classes it is."""
    means = bounded(predictor.response(eta))
    if predictor.has_output_per_class:
        return predictor.chosen_class(means).astype(float)
    return np.asarray(means[0])


class RowCounter:
    """Holds no state between calls, so threads can share it."""

    @np.errstate(over="ignore")
    def __init__(self, scorer: Scorer, record: Distributions) -> None:
        self.scorer, self.record = scorer, record
        self.lines = np.array([scorer.layout.line[one.name] for one in record.columns], np.intp)
        self._codes, self._dates = number_codes(scorer), date_lines(scorer)
        self.lone_row_shape = None if scorer.layout.texts else (len(scorer.layout.inputs), 1)
        """Of a batch of one row that is nothing but its values."""
        self.partitions = [self._partition(one) for one in record.columns]
        classes = [str(label) for label in scorer.predictor.classes or []]
        self.prediction_partition = (
            LevelPartition(record.prediction, classes)
            if record.prediction.kind == "levels"
            else NumberPartition(record.prediction)
        )
        self._binned = list(zip(record.columns, self.lines.tolist(), self.partitions, strict=True))

    def _partition(self, distribution: Distribution) -> Partition:
        if distribution.kind == "text":
            return TextPartition(distribution)
        if distribution.kind != "levels":
            return NumberPartition(distribution)
        if (codes := self._codes.get(distribution.name)) is not None:
            return LevelPartition(distribution, codes.tolist())
        line = self.scorer.layout.line[distribution.name]
        return LevelPartition(distribution, self.scorer.predictor.inputs[line].levels)

    def column_counts(self, batch: Batch) -> Iterator[Ints]:
        for distribution, line, partition in self._binned:
            values = batch.values[line]
            if isinstance(partition, TextPartition):
                yield partition.count(values, batch.texts[line])
                continue
            if distribution.kind == "levels" and distribution.name in self._codes:
                values = positions_among(self._codes[distribution.name], values)
            yield partition.count(values)

    def totals(self, batch: Batch, eta: Floats, explained: Ints | None = None) -> Floats:
        """Contributions cost the most, so those of the `explained` rows may stand for all."""
        rows = eta.shape[1]
        explained = np.arange(rows) if explained is None else explained
        predictor = self.scorer.predictor
        means = bounded(predictor.response(eta))
        binned = binned_predictions(predictor, undated(self.scorer, batch, eta, self._dates))
        sums = np.zeros((len(means) + 1, len(self.lines)))
        for part in contributions_of(self.scorer, batch, explained, self.lines):
            sums[:-1] += part.sum(axis=2)
            sums[-1] += bounded(np.einsum("ocr,ocr->c", part, part))
        sums *= rows / len(explained)
        counts = *self.column_counts(batch), self.prediction_partition.count(binned)
        return np.concatenate([[rows], *counts, means.sum(axis=1), sums.ravel()])


def coarsened(totals: Floats, record: Distributions, random: np.random.Generator) -> Floats:
    """For storage. The exact contributions of a single row would give its values away."""
    totals, steps = totals.copy(), np.array(record.steps)
    parts = Parts.of(totals, record)
    parts.contributions[:] = _in_steps(parts.contributions, steps, random)
    parts.squares[:] = (
        _in_steps(np.sqrt(parts.squares * parts.rows), steps, random) ** 2 / parts.rows
    )
    return totals


@np.errstate(over="ignore", divide="ignore", invalid="ignore")
def _in_steps(values: Floats, steps: Floats, random: np.random.Generator) -> Floats:
    """Up or down at random, so that a sum of many has no bias."""
    rounded = np.floor(values / steps + random.random(values.shape)) * steps
    return np.where(np.isfinite(rounded), rounded, values)
