"""A table as 0.1.0 stored it: an uncompressed Arrow IPC file of one batch.

Numbers and dates are float64 with NaN for a gap. Categories and text are dictionary arrays whose
null slots hold GAP_CODE, so their index buffer is a column's codes as they are.
"""

from functools import lru_cache

import pyarrow as pa

from glmserve.json_types import ValueFormat
from glmserve.stored_values import FileValues, OpenFile, StoredLevels
from glmserve.table import Column, Table


@lru_cache(maxsize=64)
def _value_format(text: bytes) -> ValueFormat | None:
    return ValueFormat.model_validate_json(text) if text else None


def open_arrow_table(file: OpenFile) -> Table:
    content = pa.py_buffer(file.mapped)

    def values(buffer: pa.Buffer, count: int, dtype: str) -> FileValues:
        return FileValues(file, buffer.address - content.address if count else 0, count, dtype)

    def levels(texts: pa.Array) -> StoredLevels | tuple[()]:
        if not len(texts):
            return ()
        _, bounds, text = texts.buffers()
        return StoredLevels(
            values(bounds, len(texts) + 1, "int64"), values(text, text.size, "uint8")
        )

    def column(field: pa.Field, array: pa.Array) -> Column:
        is_coded = isinstance(array, pa.DictionaryArray)
        return Column(
            field.name,
            field.metadata[b"type"].decode(),
            values(array.buffers()[1], len(array), "int32" if is_coded else "float64"),
            levels(array.dictionary) if is_coded else (),
            _value_format(field.metadata[b"format"]),
        )

    batch = pa.ipc.open_file(content).get_batch(0)
    return Table(map(column, batch.schema, batch.columns))
