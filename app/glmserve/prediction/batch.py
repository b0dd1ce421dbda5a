"""Rows in the one form that every score is computed from, whatever they came as."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.model.cells import UNSEEN, level_key, words_of
from glmserve.model.inputs import Input
from glmserve.table import GAP_CODE, Column, Table

_MANY_COLUMNS, _CELLS_READ_AT_ONCE = 2_000, 2**21


@dataclass(slots=True)
class Batch:
    values: Floats
    """(inputs, rows): a number, a date's days, or a level's position or UNSEEN. NaN is a gap.

    A text that is no gap is 0 here.
    """
    positions: Sequence[int] | Ints
    """Where each row stands in its request or table, from 0."""
    unseen: dict[str, str] = field(default_factory=dict)
    """For a column with unseen levels, the first of them."""
    texts: dict[int, list[list[str]]] = field(default_factory=dict)
    """By the line of a text column, each row's words."""

    def only(self, row: int) -> "Batch":
        return self.part(slice(row, row + 1))

    def part(self, own: slice) -> "Batch":
        texts = {line: rows[own] for line, rows in self.texts.items()}
        return Batch(self.values[:, own], self.positions[own], texts=texts)

    def row_number(self, row: int) -> int:
        return int(self.positions[row]) + 1


class BatchLayout:
    """Which line of a batch holds which input, and the code of each level."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs = inputs
        self.line = {entry.name: line for line, entry in enumerate(inputs)}
        self.texts = [entry.name for entry in inputs if entry.type == "text"]
        self.codes = {
            entry.name: {level_key(level): code for code, level in enumerate(entry.levels)}
            for entry in inputs
            if entry.type == "category"
        }

    def batches(
        self,
        table: Table,
        size: int,
        rows: Ints | None = None,
        names: Sequence[str] | None = None,
        first_position: int = 0,
    ) -> Iterator[Batch]:
        """The table's rows, `size` at a time. Only the lines of `names` are filled, if given.

        The batches share one buffer: each is overwritten by the next.
        """
        wanted = self.line if names is None else names
        if absent := [name for name in wanted if name not in table]:
            raise InvalidInput("missing_column", f"The table lacks the column {absent[0]!r}.")
        sources = [(self.line[name], table[name], self._recoding(table[name])) for name in wanted]
        with_unseen = {line for line, _, codes in sources if codes is not None and UNSEEN in codes}
        count = table.n_rows if rows is None else len(rows)
        # Each visit to a column has its cost, so a few rows of very many are read with others.
        step = size
        if len(sources) >= _MANY_COLUMNS:
            step *= max(_CELLS_READ_AT_ONCE // (len(self.inputs) * size), 1)
        buffer = np.empty(len(self.inputs) * min(step, count))
        for start in range(0, count, step):
            stop = min(start + step, count)
            shape = (len(self.inputs), stop - start)
            values = buffer[: shape[0] * shape[1]].reshape(shape)
            chosen = slice(start, stop) if rows is None else rows[start:stop]
            positions = range(first_position + start, first_position + stop)
            batch = Batch(values, positions if isinstance(chosen, slice) else chosen)
            for line, column, recoding in sources:
                cells = column.gather(chosen)
                if self.inputs[line].type == "text":
                    values[line] = np.where(cells == GAP_CODE, np.nan, 0.0)
                    batch.texts[line] = _words_by_row(column, cells.tolist())
                    continue
                values[line] = cells if recoding is None else recoding.take(cells)
                if line in with_unseen and (unseen := values[line] == UNSEEN).any():
                    batch.unseen[column.name] = column.levels[cells[unseen.argmax()]]
            if stop - start <= size:
                yield batch
                continue
            for first in range(0, stop - start, size):
                part = batch.part(slice(first, first + size))
                yield Batch(part.values.copy(), part.positions, batch.unseen, part.texts)

    def _recoding(self, column: Column) -> Floats | None:
        """The model's code for each of the column's codes. The gap code picks the last entry."""
        codes, expected = self.codes.get(column.name), self.inputs[self.line[column.name]].type
        if column.is_coded != (expected in ("category", "text")):
            raise InvalidInput(
                "wrong_column_type",
                f"The column {column.name!r} holds a {column.type}; the model needs a {expected}.",
            )
        if codes is None:
            return None
        return np.array([*(codes.get(level_key(level), UNSEEN) for level in column.levels), np.nan])


def _words_by_row(column: Column, codes: list[int]) -> list[list[str]]:
    words = {code: words_of("" if code == GAP_CODE else column.levels[code]) for code in set(codes)}
    return [words[code] for code in codes]
