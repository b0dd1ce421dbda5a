"""Parquet files."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from glmserve.ingest.formats.arrow.reader import ArrowReader
from glmserve.ingest.formats.base import FileToRead, too_many_bytes, too_many_columns
from glmserve.schemas.dataset import Reading

_MOST_TEXT_A_BATCH = 2 << 30
_BUFFERS_BYTES = 1 << 20
# Writers give a dictionary up at 1 MiB.
_LARGEST_DICTIONARY = 3 << 19


class ParquetReader(ArrowReader):
    """Opening it checks the limits against the file's own index."""

    title = "a Parquet file"
    columns_at_once = 400  # Each has its reader, and a page.

    def __init__(self, file: FileToRead) -> None:
        super().__init__(file)
        self.reading = Reading(format="parquet")
        self._text_bytes: dict[tuple[int, ...], int] = {}
        """For each run of fields that has been read, by its first."""
        limits = file.limits
        with self.refusing_damage():
            index = pq.read_metadata(file.path)
            if index.num_columns > limits.max_columns:
                raise too_many_columns(limits)
            schema = _schema(index)
            groups = [index.row_group(at) for at in range(index.num_row_groups)]
            rows = max(index.num_rows, sum(group.num_rows for group in groups))
            self.take_schema(schema, rows, sum(group.total_byte_size for group in groups))
            self._field_names = schema.names
            _check_chunks(file.path, index)
            deltas, varied = _delta_coded_text(index), _varied_text(index)
            # No text is longer than its chunk, but shared prefixes can repeat it in every row.
            most = min(limits.max_upload_bytes, _MOST_TEXT_A_BATCH)
            self._safe_rows = max(1, most // max(deltas.values(), default=1))
            self._has_threads = not varied  # Each would keep memory of its own for text.
            if varied:
                self._safe_rows = min(
                    self._safe_rows, _MOST_TEXT_A_BATCH // limits.max_cell_length + 1_000
                )
            # As dictionaries, so that a long text repeated a million times stays one text.
            coded = [
                at for at in _byte_columns(index) if index.schema[at].path not in {*deltas, *varied}
            ]
            self._open = partial(
                pq.ParquetFile,
                file.path,
                read_dictionary=coded,
                # A page at a time, and not a whole row group.
                pre_buffer=False,
                buffer_size=max(_BUFFERS_BYTES // index.num_columns, 1 << 10),
                # Spark's timestamps. As nanoseconds they would overflow outside 1677 to 2262.
                coerce_int96_timestamp_unit="us",
            )
            del schema  # With the file open, a wide one's memory is at its peak.
            self._opened: pq.ParquetFile | None = self._open(metadata=index)

    def rest(self) -> None:
        """The file's index takes 2 kB for each column of each row group."""
        self._opened = None
        pa.default_memory_pool().release_unused()

    def batches(self, fields: Sequence[int], rows: int) -> Iterator[pa.RecordBatch]:
        names = [self._field_names[at] for at in fields]
        self._text_bytes[key := tuple(fields[:1])] = 0
        self._opened = self._opened or self._open()
        for block in self._opened.iter_batches(
            min(rows, self._safe_rows), columns=names, use_threads=self._has_threads
        ):
            texts = (array for array in block.columns if _is_text(array.type))
            self._text_bytes[key] += sum(array.nbytes for array in texts)
            if sum(self._text_bytes.values()) > self.file.limits.max_upload_bytes:
                raise too_many_bytes(self.file.limits)
            yield block


def _schema(index: pq.FileMetaData) -> pa.Schema:
    """As it was written: by itself, pyarrow forgets that numbers were a category."""
    schema = index.schema.to_arrow_schema()
    with suppress(KeyError, ValueError, OSError):
        stored = b64decode((index.metadata or {})[b"ARROW:schema"])
        if (written := pa.ipc.read_schema(pa.py_buffer(stored))).names == schema.names:
            pairs = zip(written, schema, strict=True)
            fields = [old if pa.types.is_dictionary(old.type) else new for old, new in pairs]
            return pa.schema(fields, schema.metadata)
    return schema


def _check_chunks(path: Path, index: pq.FileMetaData) -> None:
    """Asked about a damaged chunk of text, pyarrow aborts. Preparing to read it, it only raises."""
    if texts := [index.schema[at].path for at in _byte_columns(index)]:
        with pq.ParquetFile(path, metadata=index, memory_map=True, pre_buffer=True) as parquet:
            next(parquet.iter_batches(1, columns=texts), None)


def _byte_columns(index: pq.FileMetaData) -> list[int]:
    return [at for at in range(index.num_columns) if index.schema[at].physical_type == "BYTE_ARRAY"]


def _delta_coded_text(index: pq.FileMetaData) -> dict[str, int]:
    """Text that Arrow can't read as a dictionary, with the size of its largest chunk."""
    texts = _byte_columns(index)
    sizes: dict[str, int] = {}
    for group in map(index.row_group, range(index.num_row_groups)):
        for chunk in map(group.column, texts):
            if any(encoding.startswith("DELTA") for encoding in chunk.encodings):
                name = chunk.path_in_schema
                sizes[name] = max(sizes.get(name, 1), chunk.total_uncompressed_size)
    return sizes


def _varied_text(index: pq.FileMetaData) -> set[str]:
    """Text that would make too large a dictionary.

    A dictionary's codes take at most four bytes a row, so a chunk with more holds texts.
    """
    groups = map(index.row_group, range(index.num_row_groups))
    texts = _byte_columns(index)
    return {
        chunk.path_in_schema
        for group in groups
        for chunk in map(group.column, texts)
        if chunk.total_uncompressed_size > max(_LARGEST_DICTIONARY, 4 * chunk.num_values)
    }


def _is_text(type: pa.DataType) -> bool:
    return not (pa.types.is_primitive(type) or pa.types.is_dictionary(type))
