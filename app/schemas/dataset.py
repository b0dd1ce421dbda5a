"""A dataset, and the options that say how to read its file."""

from datetime import datetime
from typing import Literal

from app.schemas.common import Answer, ColumnType, Notice, Strict


class ReadOptions(Strict):
    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    header_row: int | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    missing_token: list[str] = []


class Reading(Answer):
    """How the file was read."""

    format: Literal["csv", "parquet", "built_in"]


class ColumnInfo(Answer):
    name: str
    type: ColumnType
    missing: int


class DatasetFacts(Answer):
    rows: int
    columns: list[ColumnInfo]
    reading: Reading
    warnings: list[Notice]
    default_target: str | None = None


class Dataset(DatasetFacts):
    id: str
    name: str
    created_at: datetime | None
    """Null for a built-in."""
