"""What the reader of a file format provides, and the refusals that all formats share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from glmserve.errors import InvalidInput, TooLarge
from glmserve.ingest.cells import Cells
from glmserve.ingest.spool import Spool
from glmserve.ingest.text_column import TextColumn
from glmserve.json_types import ColumnType, Notice, ValueFormat
from glmserve.model.cells import Mark
from glmserve.schemas.dataset import Reading, ReadOptions
from glmserve.settings import Limits
from glmserve.table import Column, Table
from glmserve.wording import quoted

CHUNK = 1 << 20
CONTROL = rb"[\x00-\x08\x0e-\x19\x1c-\x1e]"
"""The bytes that text doesn't hold."""
SEND_A_TABLE = "Send a CSV file, a workbook, JSON records, or a Parquet or Arrow file."
LAYOUT_OPTIONS = ("header_row", "label_rows", "units_row", "totals_row")
SECONDS = ValueFormat(version=2, duration="h:mm")
"""The format of a `Column` of typed durations or times of day, which are given in seconds."""
CLOCK_TIME = ValueFormat(version=2, local_time=True)
"""The format of a `Column` of typed dates, whose times are those of their own zone's clock."""
_OPENING_BYTES = 4096
BYTES_A_CELL = 8


@dataclass(frozen=True)
class FileToRead:
    path: Path
    scratch: Path
    """A folder for rewritten copies, removed when the reading ends."""
    spool: Spool
    options: ReadOptions
    limits: Limits
    expected: Collection[str]
    """The columns that a model asks for. Empty for an upload."""
    encoding: str | None = None
    """What a text file was decoded from."""


@dataclass(frozen=True)
class WantedColumns:
    """What a model needs of a file. Columns are given by their position in it."""

    positions: list[int]
    as_text: set[int]
    numbers: dict[Mark, set[int]] = field(default_factory=lambda: {".": set(), ",": set()})
    """Those that may be converted at once, by their decimal mark."""
    lists: set[int] = field(default_factory=set)
    """The categories of ticked options, whose 2,3 proves no decimal mark."""
    formats: dict[int, ValueFormat] = field(default_factory=dict)
    """How the model reads each of its inputs."""


class FileReader(ABC):
    """Gives a `Column` where the file has numbers or dates, and else its text.

    What that text means is decided later, in the same way for every format.
    """

    title: str
    """What a message calls such a file."""
    unused_options: Sequence[str]
    """The reading options that it may not have."""
    names: list[str]
    reading: Reading
    usual_mark: Mark | None = "."
    """The decimal mark of an upload whose cells prove none. With None, they have to."""
    converted_marks: Collection[Mark] = ()
    """The mark that was proved by text that `whole` has turned into numbers."""

    def __init__(self, file: FileToRead) -> None:
        self.file = file
        self.warnings: list[Notice] = []
        for option in self.unused_options:
            value = getattr(file.options, option)
            if value is not None and value is not False and (value or option != "label_rows"):
                detail = f"{option} has no effect on {self.title}. Leave it out."
                raise InvalidInput("invalid_option", detail)

    @abstractmethod
    def whole(self, types: Mapping[str, ColumnType]) -> list[Column | TextColumn]:
        """Every column of an upload, spooled. `types` holds those that the options set."""

    @abstractmethod
    def blocks(self, wanted: WantedColumns) -> Iterator[list[Column | Cells]]:
        """Some columns of a file to predict, in bounded memory."""

    def text_column(self, name: str) -> TextColumn:
        return TextColumn(self.file.spool, name, self.file.limits.max_cell_length)

    def known_mark(self, ignored: Collection[int] = ()) -> Mark | None:
        """The decimal mark of a file to predict, or None to use the training file's.

        The columns at `ignored` prove nothing.
        """
        return self.file.options.mark

    def trimmed(self, table: Table) -> Table:
        """An upload, without what its types show not to be data."""
        return table


def opening_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_OPENING_BYTES)


def no_rows() -> InvalidInput:
    return InvalidInput("no_rows", "The file has no rows of data. Add some below the header.")


def nested_column(name: str) -> Notice:
    detail = f"{quoted(name)} holds lists or records and was left out. Flatten it to use it."
    return Notice(code="nested_column", detail=detail, column=name)


def check_table_size(rows: int, columns: int, limits: Limits) -> None:
    """For a format in which a cell may take no room: each counts as it does in memory."""
    if columns > limits.max_columns:
        raise too_many_columns(limits)
    if rows * columns * BYTES_A_CELL > limits.max_upload_bytes:
        raise too_many_bytes(limits)


def too_many_bytes(limits: Limits) -> TooLarge:
    return TooLarge(
        "upload_too_large",
        f"Decompressed, the file is larger than {limits.max_upload_bytes:,} bytes "
        "(max_upload_bytes). Send fewer rows or columns.",
    )


def too_many_columns(limits: Limits) -> TooLarge:
    return TooLarge(
        "too_many_columns",
        f"The file has more than {limits.max_columns:,} columns (max_columns). Send fewer.",
    )
