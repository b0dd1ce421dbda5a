"""Columns as a model's stored types need them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from glmserve.errors import InvalidInput
from glmserve.ingest.cells import Cells, has_infinity
from glmserve.ingest.decisions.numbers import checked_numbers
from glmserve.ingest.file_dates import FileDates
from glmserve.ingest.readings.formatted import read_spellings
from glmserve.ingest.values import iso_dates, refused_cell, without_stand_ins
from glmserve.json_types import ValueFormat
from glmserve.model.cells import UNSEEN, Mark, composed, spelled
from glmserve.model.inputs import Input, cell_reader, clashing_measures, match_columns
from glmserve.table import Column, Table
from glmserve.wording import listed, quoted

_FAR_OVER_ONE = 5


class InputReader:
    """Reads one input, block after block."""

    def __init__(
        self,
        input: Input,
        format: ValueFormat,
        dates: FileDates | None = None,
        doubts_mark: bool = False,
    ) -> None:
        """The readers of one file share `dates`. `doubts_mark` if no option gave the mark."""
        self._doubts_mark = doubts_mark and input.type == "number" and not format.duration
        self._input, self._format = input, format
        self._dates = dates if input.type == "date" else None
        self._reader = cell_reader(input.type, format, input.levels)
        self._rows_read = 0

    def look_at(self, raw: Column | Cells) -> None:
        """With `dates`, every reader looks at a block before any reads it."""
        if self._dates and isinstance(raw, Cells):
            self._dates.learn(raw, self._format)

    def read(self, raw: Column | Cells) -> Column:
        column = self._read(raw)
        self._rows_read += len(column.values)
        return column

    def _read(self, raw: Column | Cells) -> Column:
        name, type, format = self._input.name, self._input.type, self._format
        is_coded = type in ("category", "text")
        if isinstance(raw, Column) and raw.type == type and not (is_coded or has_infinity(raw)):
            return Column(name, type, without_stand_ins(raw.values, type, format), format=format)
        cells = raw if isinstance(raw, Cells) else _as_cells(raw, format.decimal)
        if not is_coded:
            if self._dates and cells is raw:
                values, refused = self._dates.read(cells, format)
            else:
                is_doubted = self._doubts_mark and cells is raw
                numbers = checked_numbers(cells, format) if is_doubted else None
                values, refused = read_spellings(cells.spellings, self._reader, numbers=numbers)
            if refused.any() and (bad := refused[cells.codes]).any():
                row = int(bad.argmax())
                error = self._reader.refusal(cells.spellings[cells.codes[row]].as_py())
                raise refused_cell(error, self._rows_read + row + 1, name)
            return Column(name, type, values[cells.codes], format=format)
        spell = self._reader.text if type == "text" else self._level
        levels = list(map(spell, cells.spellings.to_pylist()))
        return replace(cells.coded(levels, type, format), name=name)

    def _level(self, text: str) -> str:
        """As the model spells it. A new one stays as it is, and a gap is empty."""
        if (code := self._reader.read(text)) >= 0:
            return self._input.levels[int(code)]
        return composed(text) if code == UNSEEN else ""


def conform(table: Table, inputs: Sequence[Input]) -> Table:
    """A stored table with the inputs as the model has them. Other columns stay as they are."""
    names = list(table.columns)
    positions = find_columns(names, [input.name for input in inputs])
    columns = dict(table.columns)
    for input, at in zip(inputs, positions, strict=True):
        column = _in_scale(table[names[at]], input)
        columns[input.name] = InputReader(input, input.format).read(column)
    return Table(columns.values())


def _in_scale(column: Column, input: Input) -> Column:
    """Its file was read by its own cells, which may have given another unit than the model's."""
    own, stored = column.format or ValueFormat(), input.format
    if clash := clashing_measures(own, stored):
        raise InvalidInput(
            "invalid_value",
            f"Column {quoted(column.name)} is in {clash[0]}, but the model was trained on "
            f"{clash[1]}. Convert its values.",
        )
    if own.local_time != stored.local_time and (own.had_offsets or stored.had_offsets):
        old, fix = ("model", "Train it") if own.local_time else ("dataset", "Read its file")
        raise InvalidInput(
            "invalid_value",
            f"Column {quoted(column.name)} has times with an offset, which are now read by their "
            f"clock. The {old} is from 0.1.0, which moved them to UTC. {fix} again.",
        )
    if own.symbol == "%" and own.fractions != stored.fractions:
        return replace(column, source=column.values * 100 if own.fractions else column.values / 100)
    is_bare = column.type == "number" and not own.symbol
    if is_bare and stored.symbol == "%" and not stored.fractions:
        sizes = np.abs(column.values[~column.gaps()])
        if sizes.any() and sizes.max() <= 1 and (input.maximum or 0) > _FAR_OVER_ONE:
            raise InvalidInput(
                "ambiguous_number",
                f"The model has column {quoted(column.name)} in percent, up to {input.maximum:g}, "
                "and this dataset's values look like fractions. Write them with a % sign.",
            )
    return column


def find_columns(names: Sequence[str], wanted: Collection[str]) -> list[int]:
    """The position of each wanted column. Case doesn't matter unless two names need it."""
    found = match_columns(names, wanted)
    if absent := [name for name in wanted if name not in found]:
        close = get_close_matches(
            absent[0], [name for name in names[:500] if name not in wanted], 1
        )
        hint = f"Is {quoted(close[0])} meant?" if close else f"It has {listed(names)}."
        raise InvalidInput(
            "missing_column",
            f"The data lacks {listed(absent, 10)}. {hint} "
            "Add each column that is asked for; its cells may be empty.",
        )
    positions = {name: at for at, name in enumerate(names)}
    return [positions[found[name]] for name in wanted]


def _as_cells(column: Column, mark: Mark) -> Cells:
    if column.is_coded:
        spellings = [*column.levels, ""]
        if column.format and column.format.blank_is_no:
            spellings = ["" if text == "no" else text for text in spellings]
        codes = np.where(column.gaps(), len(column.levels), column.values)
    else:
        distinct, codes = np.unique(column.values, return_inverse=True)
        spellings = (
            iso_dates(distinct)
            if column.type == "date"
            else ["" if np.isnan(x) else spelled(x, mark) for x in distinct.tolist()]
        )
    text = pa.array(spellings, pa.string())
    return Cells(column.name, text, text, codes)
