"""JSON rows, read by column name and by a model's stored types. A text cell is read as in a CSV."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from glmserve.errors import InvalidInput, TooLarge
from glmserve.ingest.cells import Cells
from glmserve.ingest.conform import find_columns
from glmserve.ingest.decisions.numbers import checked_numbers
from glmserve.ingest.values import cell_place, refused_cell
from glmserve.model.cells import UNSEEN, CellReader, UnreadableCell, composed, spelled, words_of
from glmserve.model.cells.numbers import GROUP_MARK
from glmserve.model.inputs import Input, cell_reader
from glmserve.prediction.batch import Batch
from glmserve.schemas.prediction import Cell
from glmserve.settings import Limits

_PLAIN = frozenset({float, int, type(None)})
_PROVES_AN_ORDER = re.compile(r"\s*\d\d?(?:/\d\d?/|-\d\d?-\d{4})")
"""Not 23-01-02, whose year may be first."""


class RecordReader:
    def __init__(self, inputs: Sequence[Input], limits: Limits) -> None:
        self._inputs = inputs
        self._longest_cell = limits.max_cell_length
        self._names = names = [entry.name for entry in inputs]
        self._cells_of: Callable[[Any], Sequence[Any]] = (
            itemgetter(*names) if len(names) > 1 else lambda row: [row[name] for name in names]
        )
        # A stored model's inputs share their formats, and so thousands may share a reader.
        kinds = [(entry.type, id(entry if entry.levels else entry.format)) for entry in inputs]
        one_of_each = dict(zip(kinds, inputs, strict=True))
        readers = {kind: entry.reader() for kind, entry in one_of_each.items()}
        self._readers = [readers[kind] for kind in kinds]
        # The lines whose cells can't go into the batch as they are, with their levels' codes.
        self._coded = {
            line: entry.codes
            for line, entry in enumerate(inputs)
            if entry.type != "text" and (entry.type != "number" or entry.format.missing_tokens)
        }
        self._text_lines = [line for line, entry in enumerate(inputs) if entry.type == "text"]
        self._unordered = [
            line
            for line, entry in enumerate(inputs)
            if entry.type == "date" and entry.format.date_order is None
        ]

    def read(self, rows: Sequence[Any], first_position: int = 0) -> Batch:
        unseen: dict[str, str] = {}
        texts: dict[int, list[list[str]]] = {line: [] for line in self._text_lines}
        read = []
        spelled_numbers: defaultdict[int, list[str]] = defaultdict(list)
        readers = self._readers_for(rows) if self._unordered and len(rows) > 1 else self._readers
        for number, row in enumerate(rows, first_position + 1):
            if type(row) is not dict:
                raise InvalidInput(
                    "invalid_request",
                    f"Row {number:,} must be an object of column names and values.",
                )
            try:
                cells = list(self._cells_of(row))
            except KeyError:
                cells = _cells_by_loose_name(row, self._names, number)
            for line, codes in self._coded.items():
                cell = cells[line]
                code = codes.get(cell) if type(cell) is str else None
                if code is None:
                    cells[line] = self._value(
                        cell, readers[line], line, number, unseen, spelled_numbers
                    )
                else:
                    cells[line] = code
            for line, words in texts.items():
                self._check(cells[line], line, number)
                text = self._readers[line].text(cells[line])
                words.append(words_of(text))
                cells[line] = 0.0 if text else None
            if not _PLAIN.issuperset(map(type, cells)):
                for line, cell in enumerate(cells):
                    if type(cell) not in _PLAIN:
                        cells[line] = self._value(
                            cell, readers[line], line, number, unseen, spelled_numbers
                        )
            read.append(cells)
        for line, spellings in spelled_numbers.items():
            self._refuse_changing_mark(self._inputs[line], spellings)
        values = np.ascontiguousarray(np.array(read, dtype=np.float64).T)
        return Batch(values, range(first_position, first_position + len(read)), unseen, texts)

    def _readers_for(self, rows: Sequence[Any]) -> list[CellReader]:
        """Where the training file left the order of dates open, one row may prove it for all."""
        readers = list(self._readers)
        for line in self._unordered:
            cells = (row.get(self._names[line]) for row in rows if type(row) is dict)
            texts = {cell for cell in cells if type(cell) is str and _PROVES_AN_ORDER.match(cell)}
            readings = (readers[line].dates(text.strip()) for text in texts)
            orders = {
                "dmy" if math.isnan(mdy) else "mdy"
                for dmy, mdy, _ in readings
                if math.isnan(dmy) != math.isnan(mdy)
            }
            if len(orders) == 1:
                format = self._inputs[line].format.model_copy(update={"date_order": orders.pop()})
                readers[line] = cell_reader("date", format)
        return readers

    def _refuse_changing_mark(self, entry: Input, spellings: list[str]) -> None:
        group = GROUP_MARK[entry.format.decimal]
        if len(spellings) > 1 and not entry.format.duration and any(group in s for s in spellings):
            cells = Cells.of(entry.name, pa.array(spellings), self._longest_cell)
            checked_numbers(cells, entry.format, "Send them as JSON numbers.")

    def _check(self, cell: Any, line: int, number: int) -> None:
        if type(cell) is not str:
            _check_single(cell, self._names[line], number)
        elif len(cell) > self._longest_cell:
            raise TooLarge(
                "cell_too_long",
                f"{cell_place(number, self._names[line])}: a value may have "
                f"{self._longest_cell:,} characters (GLMSERVE_MAX_CELL_LENGTH).",
            )

    def _value(
        self,
        cell: Any,
        reader: CellReader,
        line: int,
        number: int,
        unseen: dict[str, str],
        spelled_numbers: defaultdict[int, list[str]],
    ) -> float:
        name = self._names[line]
        self._check(cell, line, number)
        try:
            value = reader.read(cell)
        except UnreadableCell as error:
            raise refused_cell(error, number, name) from None
        if reader.type == "number" and type(cell) is str:
            spelled_numbers[line].append(cell)
        if value == UNSEEN and reader.type == "category":
            unseen.setdefault(name, composed(spelled(cell, reader.decimal)))
        return value


def carried_cells(rows: Sequence[dict[str, Any]], name: str, first_position: int) -> list[Cell]:
    """The id column's cells, as they were sent."""
    cells = []
    for number, row in enumerate(rows, first_position + 1):
        cell = row[name] if name in row else _cells_by_loose_name(row, [name], number)[0]
        _check_single(cell, name, number)
        cells.append(cell)
    return cells


def _cells_by_loose_name(row: dict[str, Any], names: Sequence[str], number: int) -> list[Any]:
    """Keys are matched as a file's header is: trimmed, and in any case."""
    keys = [composed(key) for key in row]
    try:
        positions = find_columns(keys, names)
    except InvalidInput as error:
        raise InvalidInput(error.code, f"Row {number:,}: {error}") from None
    cells = list(row.values())
    return [cells[position] for position in positions]


def _check_single(cell: Any, name: str, number: int) -> None:
    if isinstance(cell, list | dict):
        fault = "a value is a number, a text or null, not a list or an object."
        raise InvalidInput("invalid_value", f"{cell_place(number, name)}: {fault}")
