"""pandas, polars and Arrow tables on their way to Arrow, and an answer on its way back."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from glmserve.wording import column_name

if TYPE_CHECKING:
    import pandas as pd

_ROWS_A_BATCH = 2**16


def is_from(library: str, value: object, *kinds: str) -> bool:
    """Without importing the library, which may not even be installed."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, kind) for kind in kinds))


def to_arrow(frame: Any, with_index: bool = True) -> pa.Table:
    """A pandas index is a column if it has a name, as it is in a Parquet file."""
    if is_from("pandas", frame, "DataFrame"):
        return _from_pandas(frame, with_index)
    if is_from("polars", frame, "DataFrame", "LazyFrame"):
        pl = sys.modules["polars"]
        # Arrow has no such integers. Their digits are read as a CSV's would be.
        wide = [getattr(pl, kind) for kind in ("Int128", "UInt128") if hasattr(pl, kind)]
        return frame.lazy().cast(dict.fromkeys(wide, pl.String)).collect().to_arrow()
    if isinstance(frame, list | tuple) and all(isinstance(row, Mapping) for row in frame):
        import pandas as pd

        return _from_pandas(pd.DataFrame(list(frame), dtype=object), with_index=False)
    if hasattr(frame, "__arrow_c_stream__") and not hasattr(frame, "dtype"):
        return pa.table(frame)
    raise TypeError(
        "Rows must be a pandas, polars or Arrow table, a list of dicts or a file's path, "
        f"not {type(frame).__name__}."
    )


def _from_pandas(frame: "pd.DataFrame", with_index: bool) -> pa.Table:
    columns = [(column_name(label), column) for label, column in frame.items()]
    taken = {name for name, _ in columns}
    for level, label in enumerate(frame.index.names if with_index else ()):
        if label is not None and column_name(label) not in taken:
            columns.append((column_name(label), frame.index.get_level_values(level).to_series()))
    return pa.table([_array(column) for _, column in columns], [name for name, _ in columns])


def _array(column: "pd.Series[Any]") -> pa.Array | pa.ChunkedArray:
    import pandas as pd

    match column.dtype:
        case pd.SparseDtype():
            column = pd.Series(column.to_numpy())
        case pd.PeriodDtype():
            column = column.dt.to_timestamp()
        case pd.IntervalDtype():
            column = column.astype("str")
        case pd.CategoricalDtype():
            codes = column.cat.codes.to_numpy()
            levels = pa.chunked_array([_array(column.cat.categories.to_series())]).combine_chunks()
            return pa.DictionaryArray.from_arrays(codes, levels, mask=codes < 0)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError):
        # Cells of several types, such as numbers and "n/a", are read as a CSV's would be.
        return pa.array(column.astype("str"), from_pandas=True)


def text_columns(table: pa.Table) -> frozenset[str]:
    kinds = ((field.name, getattr(field.type, "value_type", field.type)) for field in table.schema)
    texts = pa.string(), pa.large_string(), pa.string_view()
    return frozenset(name for name, kind in kinds if kind in texts)


class _Pieces(list[Any]):
    """A file that keeps what it is given, so that the columns are not copied."""

    closed = False
    write = list.append


def serialised(table: pa.Table) -> Sequence[memoryview]:
    """The table as an Arrow stream."""
    pieces = _Pieces()
    with pa.ipc.new_stream(pieces, table.schema) as writer:
        writer.write_table(table, _ROWS_A_BATCH)
    return [memoryview(piece) for piece in pieces]


def answer_like(rows: object, answer: pa.Table) -> Any:
    """A table of the same library as the rows, and on their index. Otherwise it is pandas'."""
    answer = _with_typed_classes(answer)
    if is_from("polars", rows, "DataFrame", "LazyFrame"):
        eager = sys.modules["polars"].from_arrow(answer)
        return eager.lazy() if is_from("polars", rows, "LazyFrame") else eager
    if isinstance(rows, pa.Table | pa.RecordBatch):
        return answer
    frame = answer.to_pandas()
    if is_from("pandas", rows, "DataFrame"):
        frame.index = getattr(rows, "index")  # noqa: B009
    return frame


def _with_typed_classes(answer: pa.Table) -> pa.Table:
    """A model spells a boolean, or a categorical's number, as text, which would equal neither."""
    if (kind := (answer.schema.metadata or {}).get(b"glmserve.class_type")) is None:
        return answer
    at = answer.column_names.index("prediction")
    return answer.set_column(at, "prediction", answer.column(at).cast(kind.decode()))
