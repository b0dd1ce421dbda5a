"""Warnings about rows that differ from the training rows, gathered over a whole request."""

from typing import NamedTuple

import numpy as np

from glmserve.arrays import Bools, Ints
from glmserve.json_types import Notice
from glmserve.model.cells import spelled
from glmserve.model.factors import Lookup
from glmserve.model.factors.base import joint_evaluator
from glmserve.model.inputs import Input
from glmserve.model.predictor import Predictor
from glmserve.prediction.batch import Batch

_COLUMNS_A_CODE = 20
_LEVEL_SHOWN = 60


class TrainingRanges:
    """The least and greatest familiar value on each line of a batch. UNSEEN is below 0."""

    def __init__(self, predictor: Predictor) -> None:
        self.inputs = predictor.inputs
        ranges = np.full((len(self.inputs), 2), [-np.inf, np.inf])
        codes = predictor.number_codes()
        self.codes = {
            line: Lookup.model_construct(column=e.name, keys=keys, values=[1.0] * len(keys))
            for line, e in enumerate(self.inputs)
            if (keys := codes.get(e.name))
        }
        """By line, for the numbers that serve as categories: 1 for a code that it knows."""
        self.code_lines = np.array(list(self.codes), np.intp)
        lines = {lookup.column: line for line, lookup in self.codes.items()}
        inputs = {entry.name: entry for entry in self.inputs}
        self.is_code = joint_evaluator([*self.codes.values()], inputs, lambda at: lines[at.column])
        self.has_levels = np.array([one.type == "category" for one in self.inputs], bool)[:, None]
        self.has_levels[self.code_lines] = True
        for line, entry in enumerate(self.inputs):
            if entry.type == "category":
                ranges[line, 0] = 0
            elif entry.name not in (predictor.offset_column, predictor.exposure_column):
                if entry.minimum is not None:
                    ranges[line, 0] = entry.minimum
                if entry.maximum is not None:
                    ranges[line, 1] = entry.maximum
        self.low, self.high = ranges[:, :1].copy(), ranges[:, 1:].copy()


class _Finding(NamedTuple):
    first_row: int
    first_value: float | str
    rows: int


class NoticeTally:
    def __init__(self, ranges: TrainingRanges) -> None:
        self._ranges = ranges
        self._rows: dict[str, Ints] = {}
        """By code, and then by line."""
        self._firsts: dict[tuple[str, int], tuple[int, float | str]] = {}
        """The row and the value, for the lines that may be described."""

    def add(self, batch: Batch) -> None:
        familiar = batch.values >= self._ranges.low
        familiar &= batch.values <= self._ranges.high
        if self._ranges.codes:
            familiar[self._ranges.code_lines] = self._ranges.is_code(batch.values, {})
        if np.count_nonzero(familiar) < familiar.size:
            gaps = np.isnan(batch.values)
            strange, has_levels = ~(familiar | gaps), self._ranges.has_levels
            self._record(batch, strange & has_levels, "unseen_level")
            self._record(batch, strange & ~has_levels, "out_of_range")
            self._record(batch, gaps, "missing_value")

    def notices(self) -> list[Notice]:
        if not self._rows:
            return []
        notices = []
        for code in ("unseen_level", "out_of_range", "missing_value"):
            lines = np.flatnonzero(self._rows.get(code, ())).tolist()
            for line in lines[:_COLUMNS_A_CODE]:
                entry = self._ranges.inputs[line]
                finding = _Finding(*self._firsts[code, line], int(self._rows[code][line]))
                detail = _describe(code, entry, finding)
                notices.append(Notice(code=code, detail=detail, column=entry.name))
            if (more := len(lines) - _COLUMNS_A_CODE) > 0:
                notices.append(Notice(code=code, detail=f"The same holds for {more:,} more."))
        return notices

    def _record(self, batch: Batch, marked: Bools, code: str) -> None:
        if not np.count_nonzero(marked):
            return
        rows = marked.sum(axis=1)
        total = self._rows[code] = rows + self._rows.get(code, 0)
        for line in total.nonzero()[0][:_COLUMNS_A_CODE].tolist():
            if (code, line) not in self._firsts:
                row = int(marked[line].argmax())
                name, value = self._ranges.inputs[line].name, float(batch.values[line, row])
                self._firsts[code, line] = batch.row_number(row), batch.unseen.get(name, value)


def _describe(code: str, entry: Input, finding: _Finding) -> str:
    where = f"row {finding.first_row:,}"
    if finding.rows > 1:
        where += f" and {finding.rows - 1:,} more"
    if code == "missing_value":
        return f"{entry.name!r} is missing in {where}. It was filled as in training."
    value = finding.first_value
    if isinstance(value, str) or code == "unseen_level":
        return (
            f"{entry.name!r} has a level that no training row had in {where}: "
            f"{spelled(value, '.')[:_LEVEL_SHOWN]!r}. It has no weight of its own."
        )
    return (
        f"{entry.name!r} is outside its training range ({_show(entry.minimum, entry)} to "
        f"{_show(entry.maximum, entry)}) in {where}: {_show(value, entry)}. "
        "The model has no evidence there."
    )


def _show(value: float | None, entry: Input) -> str:
    if value is None:
        return "any"
    if entry.type == "date":
        return str(np.datetime64(int(np.floor(value)), "D"))
    return f"{value:.10g}"
