"""A dataset, and the options that say how to read its file."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, WrapSerializer

from glmserve.json_types import Answer, ColumnType, Notice, Strict

MAX_HEADER_ROW = 10_000

TYPE_OVERRIDE_PATTERN = r"(?s)^.+:(number|category|date|text)$"
COLUMN_TOKEN_PATTERN = r"(?s)^.+:[^:]+$"
TypeOverride = Annotated[str, Field(pattern=TYPE_OVERRIDE_PATTERN)]
ColumnToken = Annotated[str, Field(pattern=COLUMN_TOKEN_PATTERN)]
_FROM_NUMBER = BeforeValidator(lambda value: str(value) if type(value) is int else value)


class ReadOptions(Strict):
    """Each option overrides one decision. Left out, the file's content decides."""

    sheet: Annotated[str, Field(max_length=200, pattern=r"^[^\x00]+$"), _FROM_NUMBER] | None = None
    """A workbook's sheet, by its name or by its number from 1. Left out: the one with the table."""
    encoding: str | None = Field(None, max_length=40)
    """Such as cp1252, cp949 or utf-16. Left out: UTF-8, or what a byte-order mark says."""
    separator: str | None = Field(None, max_length=10)
    """One character, or comma, semicolon, tab, bar or space."""
    decimal: Literal[".", ",", "both"] | None = None
    """The decimal mark, or both. Beside one mark, the other groups thousands."""
    header_row: int | None = Field(None, ge=0, le=MAX_HEADER_ROW)
    """The line that holds the column names, counted from 1; 0 for none."""
    label_rows: int | None = Field(None, ge=0, le=20)
    """How many rows below that line belong to the header too."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """Whether 01/02/03 has its day, its month or its year first."""
    first_year: int | None = Field(None, ge=1, le=9900)
    """A year of two digits lies in the hundred years from this one."""
    duration: Literal["h:mm", "m:ss"] | None = None
    """Whether 12:30 is hours and minutes, or minutes and seconds."""
    missing_token: list[str] = Field([], max_length=100)
    """Another spelling of a gap, in any column."""
    column_missing: list[ColumnToken] = []
    """A spelling of a gap in one column, as `name:token`."""
    column_type: list[TypeOverride] = []
    """A column's type, as `name:number`, `name:category`, `name:date` or `name:text`."""
    units_row: bool | None = None
    """Whether the row below the header holds units, and is left out."""
    totals_row: bool | None = None
    """Whether the last row holds totals, and is left out."""

    @property
    def mark(self) -> Literal[".", ","] | None:
        """With both marks, plain numbers are those with a point."""
        return "." if self.decimal == "both" else self.decimal


def _only_given(options: ReadOptions, write: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
    """A return type would replace the options' schema."""
    written: dict[str, Any] = write(options)
    return {key: value for key, value in written.items() if value not in (None, [])}


StatedOptions = Annotated[ReadOptions, WrapSerializer(_only_given)]


class Reading(Answer):
    """How the file was read. A field that doesn't apply is null."""

    format: Literal["csv", "xlsx", "xlsb", "xls", "ods", "json", "parquet", "arrow", "built_in"]
    compression: Literal["gzip"] | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ",", "both"] | None = None
    header_row: int | None = None
    """The line of the column names; 0 for none."""
    label_rows: int = 0
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    first_year: int | None = None
    duration: Literal["h:mm", "m:ss"] | None = None
    """These two are given only if the options set them."""
    missing_token: list[str] = []
    column_missing: list[str] = []
    column_type: list[str] = []
    units_row: bool = False
    totals_row: bool = False
    empty_columns: int = 0
    """Columns with neither a name nor a value, which were left out."""
    source: str | None = None
    """Who published a built-in."""
    options: StatedOptions | None = None
    """Those that were given, and not detected. 0.1.0 didn't keep them."""

    def stated(self) -> ReadOptions:
        """Options that read the file this way again."""
        if self.options is not None:
            return self.options
        return ReadOptions(
            encoding=self.encoding,
            separator=self.separator,
            header_row=self.header_row,
            units_row=self.units_row or None,
            totals_row=self.totals_row or None,
            missing_token=self.missing_token,
            column_missing=self.column_missing,
            column_type=self.column_type,
        )


class ColumnInfo(Answer):
    name: str
    type: ColumnType
    missing: int


class Correction(Answer):
    of: str
    """The dataset whose file was read again. It may have been deleted since."""
    number: int
    """1 for a correction of an upload, 2 for a correction of that, and so on."""
    changes: list[str]
    """How the table differs from that one. Empty if it doesn't."""


class DatasetFacts(Answer):
    rows: int
    columns: list[ColumnInfo]
    reading: Reading
    warnings: list[Notice]
    default_target: str | None = None
    correction: Correction | None = None


class Dataset(DatasetFacts):
    id: str
    name: str
    created_at: datetime | None
    """Null for a built-in."""
