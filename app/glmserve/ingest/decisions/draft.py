"""A column on its way to a type."""

from dataclasses import dataclass, field

import numpy as np

from glmserve.arrays import Bools, Floats, Ints
from glmserve.ingest.cells import Cells
from glmserve.ingest.readings.dates import DateReadings
from glmserve.ingest.readings.numbers import NumberReadings
from glmserve.ingest.values import without_stand_ins
from glmserve.json_types import ColumnType, Notice, ValueFormat
from glmserve.table import Column
from glmserve.wording import listed, quoted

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

    cells: Cells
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
            f"{listed(texts)}. Correct the file, or set column_type={self.name}:category.",
        )

    def column(self, type: ColumnType, values: Floats) -> Column:
        """From each spelling's value."""
        if self.strays:
            tokens = [*self.format.missing_tokens, *self.strays[:MOST_STRAYS_KEPT]]
            self.record(missing_tokens=tokens)
        values = without_stand_ins(np.where(self.counts > 0, values, np.nan), type, self.format)
        return Column(self.name, type, values[self.cells.codes], format=self.format)


def is_varied(counts: Ints) -> bool:
    """Whether spellings with these counts are too many, or repeat too seldom, to do as levels."""
    return len(counts) > FEW_VALUES or (len(counts) > 3 and 5 * len(counts) > 4 * counts.sum())
