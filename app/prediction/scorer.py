"""The one predictor behind evaluation, files and single rows. A row is a batch of one."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from app.arrays import Floats, Ints
from app.errors import InvalidInput
from app.features.target_transform import restored
from app.glm.families import family_named
from app.prediction.batch import Batch, Layout
from app.prediction.terms import Terms
from app.schemas.predictor import Predictor
from app.table import Table

_CELLS_IN_CACHE = 2**17
_FEWEST_BATCH_ROWS = 64
_family_named = lru_cache(maxsize=16)(family_named)


@np.errstate(over="ignore", invalid="ignore")
def response(predictor: Predictor, eta: Floats) -> Floats:
    """(outputs, rows): the mean in the target's units, or probabilities. It may be infinite."""
    if (back := predictor.back_transform) is not None:
        return restored(back.function, eta, back.correction)
    family = _family_named(predictor.family, predictor.tweedie_power)
    if family.link == "log":
        # The solvers cap their exponentials. A capped prediction would be a wrong one.
        return np.exp(eta)
    # With a row's classes side by side, they are summed in one order in a batch of any size.
    return family.mean(np.asfortranarray(eta))


class Scorer:
    """Holds no state between calls, so threads can share it."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.layout = Layout(predictor.inputs)
        self._outputs = [
            (output.intercept, Terms(output.terms, self.layout)) for output in predictor.outputs
        ]
        self.term_count = sum(len(terms) for _, terms in self._outputs)
        average_offset = predictor.mean_offset + predictor.mean_log_exposure
        self.base = [intercept + terms.mean + average_offset for intercept, terms in self._outputs]
        """For each output, the linear predictor's mean over the training rows."""

    def linear(self, table: Table, rows: Ints | None = None) -> Floats:
        """(outputs, rows), with offset and exposure. The table is read a few rows at a time."""
        # Gathering in file order is several times as quick.
        order = None if rows is None else np.argsort(rows)
        ascending = None if rows is None else rows[order]
        eta = np.empty((len(self._outputs), table.n_rows if rows is None else len(rows)))
        used = self.used_columns()
        start = 0
        for batch in self.layout.batches(table, self.batch_rows(len(used)), ascending, used):
            done = slice(start, start + len(batch.positions))
            eta[:, done if order is None else order[done]] = self.score(batch)
            start = done.stop
        for name in used:
            table[name].release()
        return eta

    def response(self, eta: Floats) -> Floats:
        return response(self.predictor, eta)

    def batch_rows(self, columns: int) -> int:
        """How many rows to score at once."""
        widest = max(columns, self.term_count // len(self._outputs), 1)
        return max(_CELLS_IN_CACHE // widest, _FEWEST_BATCH_ROWS)

    @np.errstate(over="ignore", invalid="ignore")
    def score(self, batch: Batch) -> Floats:
        """(outputs, rows): the linear predictor. It isn't finite where a value overflows."""
        eta = np.empty((len(self._outputs), len(batch.positions)))
        for place, (intercept, terms) in enumerate(self._outputs):
            np.add(terms.total(batch.values), intercept, out=eta[place])
        for _, offset, _ in self._offsets(batch):
            eta += offset
        return eta

    @np.errstate(over="ignore", invalid="ignore")
    def contributions(self, batch: Batch) -> Floats:
        """(outputs, inputs, rows). Summed over the inputs, they give `score - base`."""
        shares = np.stack([terms.contributions(batch.values) for _, terms in self._outputs])
        for line, offset, mean in self._offsets(batch):
            shares[:, line] += offset - mean
        return shares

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

    def used_columns(self) -> list[str]:
        predictor = self.predictor
        used = {predictor.offset_column, predictor.exposure_column}
        for output in predictor.outputs:
            used.update(factor.column for term in output.terms for factor in term.factors)
        return [entry.name for entry in predictor.inputs if entry.name in used]
