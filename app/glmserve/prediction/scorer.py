"""The one predictor behind evaluation, files and single rows. A row is a batch of one."""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.model.factors import Words
from glmserve.model.predictor import Predictor
from glmserve.prediction.batch import Batch, BatchLayout
from glmserve.prediction.noise import NoiseScorer
from glmserve.prediction.terms import TermSums
from glmserve.table import Table

_CELLS_IN_CACHE, _MOST_CELLS = 2**16, 2**19
_FEWEST_BATCH_ROWS = 256

WordsFound: TypeAlias = dict[str, list[dict[str, float]]]
"""By text column, for each row, the words that it holds and their weights, largest first."""


class Scorer:
    """Holds no state between calls, so threads can share it."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.layout = BatchLayout(predictor.inputs)
        inputs, line = {entry.name: entry for entry in predictor.inputs}, self.layout.line
        terms = [output.terms for output in predictor.outputs]
        self._sums = TermSums(terms, inputs, lambda axis: line[axis.column])
        self._intercepts = np.array([[output.intercept] for output in predictor.outputs], float)
        self.term_count = self._sums.count
        self.longest_label = max(len(str(label)) for label in predictor.classes or [0])
        average_offset = predictor.mean_offset + predictor.mean_log_exposure
        self.base: list[float] = (
            self._intercepts[:, 0] + self._sums.means + average_offset
        ).tolist()
        """For each output, the linear predictor's mean over the training rows."""

    @cached_property
    def noise(self) -> NoiseScorer:
        """For a model with residuals."""
        return NoiseScorer(self.predictor)

    def linear(self, table: Table, rows: Ints | None = None) -> Floats:
        """(outputs, rows), with offset and exposure. The table is read a few rows at a time."""
        # Gathering in file order is several times as quick.
        order = None if rows is None else np.argsort(rows)
        ascending = None if rows is None else rows[order]
        eta = np.empty((len(self.base), table.n_rows if rows is None else len(rows)))
        used = [entry.name for entry in self.predictor.used_inputs()]
        start = 0
        for batch in self.layout.batches(table, self.batch_rows(len(used)), ascending, used):
            done = slice(start, start + len(batch.positions))
            eta[:, done if order is None else order[done]] = self.score(batch)
            start = done.stop
        for name in used:
            table[name].release()
        return eta

    def batch_rows(self, columns: int) -> int:
        """How many rows to score at once."""
        widest = max(columns, self.term_count, 1)
        return max(_CELLS_IN_CACHE // widest, min(_FEWEST_BATCH_ROWS, _MOST_CELLS // widest), 1)

    @np.errstate(over="ignore", invalid="ignore")
    def score(self, batch: Batch) -> Floats:
        """(outputs, rows): the linear predictor. It isn't finite where a value overflows."""
        eta = self._sums.totals(batch.values, batch.texts)
        eta += self._intercepts
        for _, offset, _ in self._offsets(batch):
            eta += offset
        return eta

    @np.errstate(over="ignore", invalid="ignore")
    def contributions(self, batch: Batch) -> Floats:
        """(outputs, inputs, rows). Summed over the inputs, they give `score - base`."""
        shares = self._sums.contributions(batch.values, batch.texts)
        for line, offset, mean in self._offsets(batch):
            shares[:, line] += offset - mean
        return shares

    def words_found(self, batch: Batch) -> list[WordsFound]:
        """For each output. A text's weights add up to its contribution, but for a constant."""
        found = []
        for terms in self._sums.terms:
            own: WordsFound = {name: [{}] * len(batch.positions) for name in self.layout.texts}
            for term in terms:
                if isinstance(words := term.factors[0], Words):
                    rows = batch.texts[self.layout.line[words.column]]
                    own[words.column] = [words.held_by(row, term.weight) for row in rows]
            found.append(own)
        return found

    def _offsets(self, batch: Batch) -> Iterator[tuple[int, Floats, float]]:
        """The line, the values and the training mean of whatever is added without a weight."""
        predictor = self.predictor
        if (name := predictor.offset_column) is not None:
            line = self._checked_line(batch, name, "offset")
            yield line, batch.values[line], predictor.mean_offset
        if (name := predictor.exposure_column) is not None:
            line = self._checked_line(batch, name, "exposure")
            yield line, np.log(batch.values[line]), predictor.mean_log_exposure

    def _checked_line(self, batch: Batch, name: str, role: str) -> int:
        line = self.layout.line[name]
        floor, needed = (0.0, "a number above 0") if role == "exposure" else (-np.inf, "a number")
        usable = batch.values[line] > floor
        if not usable.all():
            row = int(usable.argmin())
            value = batch.values[line, row]
            raise InvalidInput(
                f"invalid_{role}",
                f"Row {batch.row_number(row)}: the {role} {name!r} is "
                f"{'missing' if np.isnan(value) else format(value, 'g')}. It must be {needed}.",
            )
        return line
