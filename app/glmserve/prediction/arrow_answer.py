"""Predictions as a Parquet file, or as an Arrow file or stream."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from glmserve.json_types import Label
from glmserve.prediction.answer_table import cell_texts, column_titles, number_columns, text_columns
from glmserve.prediction.answers import Answerer, Scored
from glmserve.schemas.prediction import AnswerFormat

_WRITERS = {
    "parquet": lambda file, schema: pq.ParquetWriter(file, schema, use_dictionary=False),
    "arrow": pa.ipc.new_file,
    "arrow_stream": pa.ipc.new_stream,
}
# Each group of rows costs something for every column, to write and to read.
_GROUP_BYTES = 2**24
# Only as a number would be written: 007 and 1.10 are codes.
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,6})(\.[0-9]{0,7}[1-9])?")


def write_arrow(
    answerer: Answerer,
    batches: Iterable[Scored],
    model_id: str,
    format: AnswerFormat,
    file: IO[bytes],
) -> None:
    groups = _groups(answerer, batches)
    first = next(groups)
    metadata, predictor = {"glmserve.model_id": model_id}, answerer.scorer.predictor
    if predictor.classes:
        metadata["glmserve.class_type"] = _class_type(predictor.classes, predictor.text_classes)
    schema = first.schema.with_metadata(metadata)
    with _WRITERS[format](file, schema) as writer:
        writer.write_batch(first)
        for group in groups:
            writer.write_batch(group)


def _class_type(classes: Sequence[Label], were_text: bool) -> str:
    """The Arrow type in which they equal their frame's. A category's labels are always text."""
    labels = [str(label) for label in classes]
    if were_text:
        return "string"
    if sorted(map(str.lower, labels)) == ["false", "true"]:
        return "bool"
    if all(map(_WHOLE_NUMBER.fullmatch, labels)):
        return "int64"
    is_number = not isinstance(classes[0], str) or all(map(_NUMBER.fullmatch, labels))
    return "double" if is_number else "string"


def _groups(answerer: Answerer, batches: Iterable[Scored]) -> Iterator[pa.RecordBatch]:
    titles, classes = column_titles(answerer), pa.array(answerer.scorer.predictor.classes or [])
    held: list[pa.RecordBatch] = []
    size = 0
    for scored in batches:
        arrays = [] if scored.ids is None else [pa.array(cell_texts(scored.ids), pa.string())]
        if scored.chosen is not None:
            arrays.append(classes.take(scored.chosen))
        arrays += map(pa.array, np.ascontiguousarray(number_columns(answerer, scored).T))
        arrays += (pa.array(cells, pa.string()) for cells in text_columns(answerer, scored))
        held.append(pa.record_batch(arrays, titles))
        if (size := size + held[-1].nbytes) >= _GROUP_BYTES:
            yield pa.concat_batches(held)
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)
