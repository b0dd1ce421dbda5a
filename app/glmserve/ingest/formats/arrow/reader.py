"""Formats that type their columns. Numbers and dates keep their type; text is read as in a CSV."""

import tempfile
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa

from glmserve.disk import NO_ROOM
from glmserve.errors import InvalidInput
from glmserve.ingest.cells import Cells, has_infinity
from glmserve.ingest.formats.arrow import arrays
from glmserve.ingest.formats.arrow.fields import table_fields
from glmserve.ingest.formats.arrow.long_integers import has_integers_of_one_float
from glmserve.ingest.formats.arrow.turning import Turntable, evenly
from glmserve.ingest.formats.base import (
    CLOCK_TIME,
    LAYOUT_OPTIONS,
    SECONDS,
    FileReader,
    WantedColumns,
    check_table_size,
    no_rows,
    too_many_bytes,
)
from glmserve.ingest.spool import SpooledValues
from glmserve.ingest.text_column import TextColumn
from glmserve.json_types import ColumnType, Notice, ValueFormat
from glmserve.table import Column
from glmserve.wording import quoted

_CELLS_A_BLOCK = 1 << 19
_BYTES_A_BLOCK = 4 << 20
_FEWEST_ROWS_A_BLOCK = 100
# A file to predict with more runs of columns than this goes through a scratch file.
_MOST_RUNS = 10
_CELLS_A_TURNED_BLOCK = 2_000_000


class ArrowReader(FileReader):
    """Reads any format that can yield Arrow batches."""

    unused_options = ("encoding", "separator", "sheet", *LAYOUT_OPTIONS)
    columns_at_once: int | None = None
    """For a format that reads each column by itself."""

    def take_schema(self, schema: pa.Schema, rows: int, unpacked_bytes: int) -> None:
        """Checks the limits and names the columns, before any data is read."""
        limits = self.file.limits
        check_table_size(rows, len(schema), limits)
        fixed = sum(type.byte_width for type in schema.types if pa.types.is_fixed_size_binary(type))
        if max(rows * fixed, unpacked_bytes) > limits.max_upload_bytes:
            raise too_many_bytes(limits)
        self._fields, warnings = table_fields(schema, rows, is_upload=not self.file.expected)
        self.warnings += warnings
        if not rows or not self._fields:
            raise no_rows()
        self._with_long_integers: set[int] = set()
        self._row_bytes = unpacked_bytes // rows + 1
        self.names = [field.name for field in self._fields]

    @abstractmethod
    def batches(self, fields: Sequence[int], rows: int) -> Iterator[pa.RecordBatch]:
        """These fields of the schema, at most so many rows at a time."""

    def rest(self) -> None:
        """Gives back the memory that reading takes. More can still be read."""

    def whole(self, types: Mapping[str, ColumnType]) -> list[Column | TextColumn]:
        """Typed columns that can't keep their type are read again as text."""
        found = self._read(range(len(self.names)), types, as_text=False)
        again = [at for at, one in found.items() if isinstance(one, Column) and has_infinity(one)]
        long = [at for at in self._with_long_integers if self.names[at] not in types]
        if again := sorted({*again, *long}):
            found |= self._read(again, types, as_text=True)
        self.rest()
        for at in long:
            if isinstance(text := found[at], TextColumn):
                # Their digits decide, as in a CSV, unless a float would make one number of two.
                text.are_labels = has_integers_of_one_float(text)
        for name in (self.names[at] for at, one in found.items() if one is None):
            detail = f"{quoted(name)} holds binary data and was left out."
            self.warnings.append(Notice(code="binary_column", detail=detail, column=name))
        return [one for one in found.values() if one is not None]

    def _read(
        self, positions: Sequence[int], types: Mapping[str, ColumnType], as_text: bool
    ) -> dict[int, Column | TextColumn | None]:
        """None for a column of binary data."""
        found: dict[int, Column | TextColumn | None] = {}
        for run in self._runs(positions):
            found |= self._read_together(run, types, as_text)
        return found

    def _runs(self, positions: Sequence[int]) -> list[Sequence[int]]:
        size = self.columns_at_once or len(positions)
        return [positions[first : first + size] for first in range(0, len(positions), size)]

    def _read_together(
        self, positions: Sequence[int], types: Mapping[str, ColumnType], as_text: bool
    ) -> dict[int, Column | TextColumn | None]:
        found: dict[int, Column | TextColumn | None] = {}
        values: dict[int, SpooledValues] = {}
        for block in self._arrays(positions, 4 * _CELLS_A_BLOCK):
            for at, stored in zip(positions, block, strict=True):
                name, are_labels = self.names[at], self._fields[at].is_category
                with self.refusing_damage(name):
                    array = arrays.without_extension(stored)
                    typed = None if as_text or are_labels else _typed(name, array, None)
                    if typed and types.get(name, typed.type) == typed.type:
                        if at not in found:
                            found[at] = replace(typed, source=np.empty(0))
                            values[at] = SpooledValues(self.file.spool, "float64")
                        # A view would keep the file's whole batch in memory.
                        values[at].append(np.require(typed.values, requirements="O"))
                        if arrays.has_long_integer(array, typed.values):
                            self._with_long_integers.add(at)
                        continue
                    if at not in found:
                        found[at] = text = self.text_column(name)
                        text.are_labels = are_labels
                    if isinstance(column := found[at], TextColumn):
                        if (cells := arrays.as_text(array)) is None:
                            found[at] = None
                        else:
                            column.add(cells)
        if not found:
            raise no_rows()
        for at, one in found.items():
            if isinstance(one, Column):
                found[at] = replace(one, source=values[at].finished())
        return found

    def blocks(self, wanted: WantedColumns) -> Iterator[list[Column | Cells]]:
        if self.columns_at_once and len(wanted.positions) > _MOST_RUNS * self.columns_at_once:
            return self._turned_blocks(wanted)
        return self._converted(wanted.positions, self._arrays(wanted.positions), wanted)

    def _turned_blocks(self, wanted: WantedColumns) -> Iterator[list[Column | Cells]]:
        rows, folder = _CELLS_A_TURNED_BLOCK // len(wanted.positions) + 1, self.file.spool.folder
        with tempfile.TemporaryFile(dir=folder) as file:
            table = Turntable(file, folder, rows)
            for run in self._runs(wanted.positions):
                batches = evenly(self._arrays(run, whole_blocks_of=rows), rows)
                table.add_run(self._converted(run, batches, wanted))
            self.rest()
            yield from table.blocks()

    def _converted(
        self,
        positions: Sequence[int],
        batches: Iterable[Sequence[arrays.Array]],
        wanted: WantedColumns,
    ) -> Iterator[list[Column | Cells]]:
        for batch in batches:
            pairs = zip(positions, batch, strict=True)
            yield [self._to_predict(at, array, wanted) for at, array in pairs]

    def _to_predict(self, at: int, array: arrays.Array, wanted: WantedColumns) -> Column | Cells:
        name = self.names[at]
        with self.refusing_damage(name):
            array = arrays.without_extension(array)
            column = None if at in wanted.as_text else _typed(name, array, wanted.formats.get(at))
            if found := column or self._cells(name, array):
                return found
        detail = f"Column {quoted(name)} holds binary data. Write it as text or as numbers."
        raise InvalidInput("invalid_value", detail)

    def _arrays(
        self, positions: Sequence[int], cells: int = _CELLS_A_BLOCK, whole_blocks_of: int = 1
    ) -> Iterator[list[pa.Array]]:
        rows = min(cells // len(positions), _BYTES_A_BLOCK // self._row_bytes, _CELLS_A_BLOCK)
        rows += _FEWEST_ROWS_A_BLOCK
        rows += -rows % whole_blocks_of
        sources = [self._fields[at].source for at in positions]
        done = 0
        with self.refusing_damage():
            for batch in self.batches([one for one in sources if isinstance(one, int)], rows):
                stored, own = iter(batch.columns), slice(done, done + len(batch))
                done = own.stop
                yield [
                    next(stored) if isinstance(one, int) else pa.array(np.array(one[own], np.int64))
                    for one in sources
                ]

    def _cells(self, name: str, array: arrays.Array) -> Cells | None:
        text = arrays.as_text(array)
        return None if text is None else Cells.of(name, text, self.file.limits.max_cell_length)

    @contextmanager
    def refusing_damage(self, column: str | None = None) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None) in NO_ROOM:
                raise
            detail = f"The file is damaged or cut short, and can't be read as {self.title}."
            if column:
                detail = f"Column {quoted(column)} can't be read: {quoted(str(error))}."
            raise InvalidInput("damaged_file", f"{detail} Write it again, or send a CSV.") from None


def _typed(name: str, array: arrays.Array, stored: ValueFormat | None) -> Column | None:
    """Its numbers or dates, if it has such. `stored` is how a model reads the column."""
    type = array.type
    if pa.types.is_timestamp(type) or pa.types.is_date(type):
        values = arrays.days(array, local_time=stored is None or stored.local_time)
        has_offsets = getattr(type, "tz", None) not in (None, "UTC", "Etc/UTC", "+00:00")
        format = CLOCK_TIME.model_copy(update={"had_offsets": has_offsets})
        return Column(name, "date", values, format=format)
    if pa.types.is_duration(type) and stored and stored.version == 1:
        return Column(name, "number", arrays.tick_counts(array))  # As that model was trained.
    if pa.types.is_duration(type) or pa.types.is_time(type):
        return Column(name, "number", arrays.seconds(array), format=SECONDS)
    return Column(name, "number", arrays.number_values(array)) if arrays.is_number(type) else None
