"""Which of a schema's fields are columns of the table, and what pandas noted about them."""

import re
from contextlib import suppress
from dataclasses import dataclass

import msgspec
import pyarrow as pa

from glmserve.ingest.formats.base import nested_column
from glmserve.ingest.names import column_names, tidy_name
from glmserve.json_types import Notice

_UNNAMED_INDEX = re.compile(r"^__index_level_\d+__$")
_ROW_NUMBERS = "The index that pandas saved only numbers the rows, and was left out."


class _RangeIndex(msgspec.Struct):
    name: str | None
    start: int
    stop: int
    step: int


class _PandasColumn(msgspec.Struct):
    field_name: str | None = None
    pandas_type: str | None = None


class _PandasNotes(msgspec.Struct):
    index_columns: list[str | _RangeIndex] = []
    columns: list[_PandasColumn] = []


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    source: int | range
    """Its position in the schema, or its values if the file only describes them."""
    is_category: bool = False


def table_fields(schema: pa.Schema, rows: int, is_upload: bool) -> tuple[list[Field], list[Notice]]:
    notes = _PandasNotes()
    with suppress(msgspec.MsgspecError, UnicodeError, RecursionError):
        notes = msgspec.json.decode((schema.metadata or {}).get(b"pandas", b""), type=_PandasNotes)
    categories = {one.field_name for one in notes.columns if one.pandas_type == "categorical"}
    warnings = [nested_column(field.name) for field in schema if _is_nested(field.type)]
    flat = [(at, field) for at, field in enumerate(schema) if not _is_nested(field.type)]
    names = column_names([tidy_name(_UNNAMED_INDEX.sub("", field.name)) for _, field in flat])
    fields = []
    for name, (at, field) in zip(names, flat, strict=True):
        # It stays in a file to predict, since an older model may have it as an input.
        if is_upload and _UNNAMED_INDEX.match(field.name) and pa.types.is_integer(field.type):
            warnings.append(Notice(code="pandas_index", detail=_ROW_NUMBERS))
        else:
            is_category = pa.types.is_dictionary(field.type) or field.name in categories
            fields.append(Field(name, at, is_category))
    for index in notes.index_columns:
        # Evenly spaced values, such as years, are saved as their range alone.
        if isinstance(index, _RangeIndex) and (name := tidy_name(index.name or "")):
            is_sound = index.step and max(map(abs, (index.start, index.stop, index.step))) < 2**53
            if (
                is_sound
                and name not in names
                and len(values := range(index.start, index.stop, index.step)) == rows
            ):
                fields.append(Field(name, values))
                names.append(name)
    return fields, warnings


def _is_nested(type: pa.DataType) -> bool:
    if isinstance(type, pa.BaseExtensionType):
        return _is_nested(type.storage_type)
    if pa.types.is_dictionary(type):
        return _is_nested(type.value_type)
    return bool(pa.types.is_nested(type) or pa.types.is_interval(type))
