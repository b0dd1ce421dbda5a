"""A table as an uncompressed Arrow IPC file, laid out so that reading it copies nothing.

Numbers and dates are float64 with NaN for a gap. Categories and text are dictionary arrays whose
null slots hold GAP_CODE, so their index buffer is a column's codes as they are.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from app.schemas.common import ValueFormat
from app.table import GAP_CODE, Column, Table


def _to_arrow(column: Column) -> pa.Array:
    rows = len(column.values)
    if not column.is_coded:
        values = np.ascontiguousarray(column.values, np.float64)
        return pa.Array.from_buffers(pa.float64(), rows, [None, pa.py_buffer(values)])
    codes = np.ascontiguousarray(column.values, np.int32)
    present = np.packbits(codes != GAP_CODE, bitorder="little")
    indices = pa.Array.from_buffers(pa.int32(), rows, [pa.py_buffer(present), pa.py_buffer(codes)])
    levels = pa.array(column.levels, pa.large_string())
    return pa.DictionaryArray.from_arrays(indices, levels, safe=False)


def write_table(table: Table, sink: pa.NativeFile) -> None:
    arrays = [_to_arrow(column) for column in table]
    schema = pa.schema(
        pa.field(
            column.name,
            array.type,
            metadata={
                "type": column.type,
                "format": column.format.model_dump_json() if column.format else "",
            },
        )
        for column, array in zip(table, arrays, strict=True)
    )
    with pa.ipc.new_file(sink, schema) as writer:
        writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))


@lru_cache(maxsize=64)
def _value_format(text: bytes) -> ValueFormat | None:
    return ValueFormat.model_validate_json(text) if text else None


def _view(array: pa.Array, dtype: type[np.number[Any]]) -> NDArray[Any]:
    return np.frombuffer(array.buffers()[1], dtype, len(array))


def _from_arrow(field: pa.Field, array: pa.Array) -> Column:
    notes = field.metadata
    kind, value_format = notes[b"type"].decode(), _value_format(notes[b"format"])
    if isinstance(array, pa.DictionaryArray):
        levels = tuple(array.dictionary.to_pylist())
        return Column(field.name, kind, _view(array, np.int32), levels, value_format)
    return Column(field.name, kind, _view(array, np.float64), (), value_format)


def map_table(path: str) -> Table:
    """The columns are read-only views of the file, and stay valid if it is deleted."""
    with pa.memory_map(path) as source:
        batch = pa.ipc.open_file(source).get_batch(0)
    return Table(map(_from_arrow, batch.schema, batch.columns))
