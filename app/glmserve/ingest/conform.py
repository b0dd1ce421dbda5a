"""Columns as a model's stored types need them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pyarrow as pa

from glmserve.arrays import Ints
from glmserve.errors import InvalidInput
from glmserve.ingest.cells import Cells, has_infinity
from glmserve.ingest.decisions.numbers import checked_numbers
from glmserve.ingest.file_dates import FileDates
from glmserve.ingest.readings.formatted import read_spellings
from glmserve.ingest.values import iso_dates, refused_cell, without_stand_ins
from glmserve.json_types import ValueFormat
from glmserve.model.cells import UNSEEN, CellReader, Mark, composed, spelled
from glmserve.model.inputs import Input, cell_reader, clashing_measures, match_columns
from glmserve.sampling import picked
from glmserve.table import Column, Table
from glmserve.wording import listed, quoted

_FAR_OVER_ONE = 5
_CELLS_A_BLOCK = 1 << 22
_PLAIN = ValueFormat()


class InputReader:
    """Reads one input, block after block."""

    def __init__(
        self,
        input: Input,
        format: ValueFormat,
        dates: FileDates | None = None,
        doubts_mark: bool = False,
        first_row: int = 0,
    ) -> None:
        """The readers of one file share `dates`. `doubts_mark` if no option gave the mark."""
        self._doubts_mark = doubts_mark and input.type == "number" and not format.duration
        self._input, self._format = input, format
        self._dates = dates if input.type == "date" else None
        self._rows_read = first_row

    @cached_property
    def _reader(self) -> CellReader:
        return cell_reader(self._input.type, self._format, self._input.levels)

    def look_at(self, raw: Column | Cells) -> None:
        """With `dates`, every reader looks at a block before any reads it."""
        if self._dates and isinstance(raw, Cells):
            self._dates.learn(raw, self._format)

    def read(self, raw: Column | Cells) -> Column:
        column = self._read(raw)
        self._rows_read += len(column)
        return column

    def _read(self, raw: Column | Cells) -> Column:
        name, type, format = self._input.name, self._input.type, self._format
        is_coded = type in ("category", "text")
        if isinstance(raw, Column) and raw.type == type and not (is_coded or has_infinity(raw)):
            if not format.missing_tokens:
                return Column(name, type, raw.source, format=format)
            values = without_stand_ins(raw.read(slice(None)), type, format)
            return Column(name, type, values, format=format)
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
    return _conformed(table, inputs, _sources(table, inputs), 0)


def conformed_rows(table: Table, inputs: Sequence[Input], rows: Ints) -> Table:
    """Some rows of a table whose `conformed_blocks` have been read."""
    return _conformed(picked(table, rows), inputs, _sources(table, inputs), 0)


def conformed_blocks(table: Table, inputs: Sequence[Input], most_rows: int) -> Iterator[Table]:
    """Only the inputs, in bounded memory."""
    sources = _sources(table, inputs)
    # A model with no inputs still needs the number of rows.
    wanted = [table[name] for name in sources or list(table.columns)[:1]]
    size = min(most_rows, _CELLS_A_BLOCK // len(wanted) + 1)
    for first in range(0, table.n_rows, size):
        block = picked(wanted, range(first, min(first + size, table.n_rows)))
        columns = _conformed(block, inputs, sources, first)
        yield Table(replace(column, first_row=first) for column in columns)


def _sources(table: Table, inputs: Sequence[Input]) -> list[str]:
    """The table's column for each input."""
    names = list(table.columns)
    sources = [names[at] for at in find_columns(names, [input.name for input in inputs])]
    for input, name in zip(inputs, sources, strict=True):
        _check_scale(table[name], input)
    return sources


def _conformed(table: Table, inputs: Sequence[Input], sources: list[str], first_row: int) -> Table:
    columns = dict(table.columns)
    for input, name in zip(inputs, sources, strict=True):
        column, own = table[name], table[name].format or _PLAIN
        if own.symbol == "%" and own.fractions != input.format.fractions:
            values = column.read(slice(None))
            column = replace(column, source=values * 100 if own.fractions else values / 100)
        columns[input.name] = InputReader(input, input.format, first_row=first_row).read(column)
        table[name].release()
    return Table(columns.values())


def _check_scale(column: Column, input: Input) -> None:
    """Its file was read by its own cells, which may have given another unit than the model's."""
    own, stored = column.format or _PLAIN, input.format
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
    is_bare = column.type == "number" and not own.symbol
    if is_bare and stored.symbol == "%" and not stored.fractions:
        low, high = column.extremes()
        if 0 < max(-low, high) <= 1 and (input.maximum or 0) > _FAR_OVER_ONE:
            raise InvalidInput(
                "ambiguous_number",
                f"The model has column {quoted(column.name)} in percent, up to {input.maximum:g}, "
                "and this dataset's values look like fractions. Write them with a % sign.",
            )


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
