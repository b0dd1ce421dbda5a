"""Arrow's own files, which Feather's are too, and its streams."""

import mmap
import struct
from collections.abc import Iterator, Sequence

import pyarrow as pa

from glmserve.ingest.formats.arrow.reader import ArrowReader
from glmserve.ingest.formats.base import FileToRead, opening_of, too_many_bytes
from glmserve.schemas.dataset import Reading

_MAGIC = b"ARROW1"
# Fields of the tables in Arrow's Message.fbs.
_MESSAGE_HEADER, _DICTIONARY_DATA = 2, 1
_BATCH_LENGTH, _BATCH_BUFFERS, _BATCH_COMPRESSION = 0, 2, 3


class IpcReader(ArrowReader):
    title = "an Arrow file"

    def __init__(self, file: FileToRead) -> None:
        super().__init__(file)
        self.reading = Reading(format="arrow")
        self._is_stream = not opening_of(file.path).startswith(_MAGIC)
        with file.path.open("rb") as opened:
            self._mapped = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
        with self.refusing_damage(), pa.BufferReader(self._mapped) as source:
            schema = self._open(source).schema
            rows = size = 0
            for message in self._messages(source):
                length, unpacked = _declared_sizes(message)
                rows += length * (message.type == "record batch")
                if (size := size + unpacked) > file.limits.max_upload_bytes:
                    raise too_many_bytes(file.limits)
                self._drop_pages()
            self.take_schema(schema, rows, size)

    def batches(self, fields: Sequence[int], rows: int) -> Iterator[pa.RecordBatch]:
        with pa.BufferReader(self._mapped) as source:
            opened = self._open(source)
            if not self._is_stream:
                opened = map(opened.get_batch, range(opened.num_record_batches))
            for batch in opened:
                batch = batch.select(fields)
                for array in batch.columns:
                    array.validate()
                for start in range(0, len(batch), rows):
                    block = batch.slice(start, rows)
                    for array in block.columns:
                        _validate(array)
                    yield block
                    self._drop_pages()

    def _drop_pages(self) -> None:
        """The file is mapped, since one batch may be all of it. What was read must not stay."""
        self._mapped.madvise(mmap.MADV_DONTNEED)

    def _open(self, source: pa.NativeFile) -> pa.RecordBatchReader | pa.RecordBatchFileReader:
        return pa.ipc.open_stream(source) if self._is_stream else pa.ipc.open_file(source)

    def _messages(self, source: pa.NativeFile) -> Iterator[pa.Message]:
        """Those with data. A file holds a stream, though writers differ in how they start it."""
        if not self._is_stream:
            source.seek(len(_MAGIC))
            opening = source.read(1 << 24)
            source.seek(len(_MAGIC) + max(0, opening.find(b"\xff" * 4)))
        messages = pa.ipc.MessageReader.open_stream(source)
        return (message for message in messages if message.type != "schema")


def _validate(array: pa.Array) -> None:
    """Arrow trusts a file's offsets. Text is checked later, where its column can be named."""
    as_bytes = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}.get(array.type)
    (array.view(as_bytes) if as_bytes else array).validate(full=True)


def _declared_sizes(message: pa.Message) -> tuple[int, int]:
    """Its rows and its bytes once decompressed, which pyarrow tells only by decompressing it."""
    data = memoryview(message.metadata)

    def number(kind: str, at: int) -> int:
        return int(struct.unpack_from(f"<{kind}", data, at)[0])

    def field(table: int, index: int) -> int:
        """Its place in a FlatBuffers table; 0 if it is left out."""
        offsets = table - number("i", table)
        offset = number("H", offsets + 4 + 2 * index) if 4 + 2 * index < number("H", offsets) else 0
        return offset and table + offset

    def target(at: int) -> int:
        return at + number("I", at)

    try:
        batch = target(field(target(0), _MESSAGE_HEADER))
        if message.type == "dictionary":
            batch = target(field(batch, _DICTIONARY_DATA))
        rows = max(0, number("q", at)) if (at := field(batch, _BATCH_LENGTH)) else 0
        if not field(batch, _BATCH_COMPRESSION):
            return rows, message.body.size if message.body else 0
        at = target(field(batch, _BATCH_BUFFERS))
        buffers = struct.iter_unpack("<qq", data[at + 4 : at + 4 + 16 * number("I", at)])
        # A compressed buffer starts with its full length.
        return rows, sum(
            max(size, *struct.unpack_from("<q", message.body, start))
            for start, size in buffers
            if size
        )
    except (struct.error, TypeError) as error:
        raise pa.ArrowInvalid from error
