"""A column on its way to a type."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from glmserve.arrays import Bools, Floats, Ints
from glmserve.ingest.cells import Spellings
from glmserve.ingest.readings.dates import DateReadings
from glmserve.ingest.readings.formatted import declared_gaps
from glmserve.ingest.readings.numbers import NumberReadings
from glmserve.ingest.text_column import ColumnCells
from glmserve.ingest.values import without_stand_ins
from glmserve.json_types import ColumnType, Notice, ValueFormat
from glmserve.model.inputs import cell_reader
from glmserve.table import Column
from glmserve.wording import quoted

FEW_VALUES = 10
"""So many different cells do as well as levels."""
MOST_STRAYS_KEPT = 100


class KeptAsLabels(Exception):
    """The cells look like values, but no one reading explains them. Holds the warning."""

    def __init__(self, code: str, detail: str) -> None:
        self.code, self.detail = code, detail


@dataclass
class Draft:
    """Its type is settled, but not yet its decimal mark or date order."""

    cells: Spellings
    format: ValueFormat
    counts: Ints
    """The rows of each spelling; 0 for one that is declared a gap."""
    is_forced: bool = False
    """Whether the options gave the type."""
    readings: NumberReadings | DateReadings | None = None
    """None for a category or a text."""
    strays: list[str] = field(default_factory=list)
    """The words that are read as gaps."""
    warnings: list[Notice] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.cells.name

    @property
    def uploaded(self) -> ColumnCells:
        """Its cells, if they are an upload's."""
        assert isinstance(self.cells, ColumnCells)
        return self.cells

    def valid(self) -> Bools:
        assert self.readings
        return self.readings.valid() & (self.counts > 0)

    def record(self, **fields: object) -> None:
        self.format = self.format.model_copy(update=fields)

    def warn(self, code: str, detail: str) -> None:
        self.warnings.append(Notice(code=code, detail=detail, column=self.name))

    def example(self, among: Bools) -> str:
        return self.cells.example(among)

    def leave_out(self, strays: Bools, type: ColumnType) -> None:
        if not strays.any():
            return
        texts, count = self.cells.spellings.filter(strays).to_pylist(), self.counts[strays].sum()
        self.strays += texts
        some = "1 cell that is" if count == 1 else f"{count:,} cells that are"
        self.warn(
            "stray_text",
            f"{quoted(self.name)} is read as {type}s. It has {some} no {type} and left as missing: "
            f"{self.uploaded.listed(strays)}. Correct the file, or set "
            f"column_type={self.name}:category.",
        )

    def column(
        self, type: ColumnType, values: Floats, read: Callable[[pa.Array], Floats]
    ) -> Column:
        """From each spelling's value. `read` gives those of any that `cells` only stands for."""
        given, cells = self.format, self.uploaded
        if self.strays:
            self.record(missing_tokens=[*given.missing_tokens, *self.strays[:MOST_STRAYS_KEPT]])

        def without(gaps: Bools, values: Floats) -> Floats:
            return without_stand_ins(np.where(gaps, np.nan, values), type, self.format)

        if cells.is_whole:
            source = cells.for_each_row(without(self.counts == 0, values))
        else:
            reader = cell_reader("number", given)
            source = cells.read_by(lambda one: without(declared_gaps(one, reader), read(one)))
        return Column(self.name, type, source, format=self.format)


def is_varied(counts: Ints) -> bool:
    """Whether spellings with these counts are too many, or repeat too seldom, to do as levels."""
    return len(counts) > FEW_VALUES or (len(counts) > 3 and 5 * len(counts) > 4 * counts.sum())
