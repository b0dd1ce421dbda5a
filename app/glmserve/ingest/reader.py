"""Opens a file by its content, not its name, and reads an upload as a typed table."""

import gzip
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from glmserve.disk import require_room
from glmserve.errors import InvalidInput
from glmserve.ingest.columns import type_columns
from glmserve.ingest.facts import describe
from glmserve.ingest.formats.arrow.ipc import IpcReader
from glmserve.ingest.formats.arrow.parquet import ParquetReader
from glmserve.ingest.formats.base import (
    CHUNK,
    CONTROL,
    LAYOUT_OPTIONS,
    SEND_A_TABLE,
    FileReader,
    FileToRead,
    no_rows,
    opening_of,
    too_many_bytes,
)
from glmserve.ingest.formats.csv.reader import CsvReader
from glmserve.ingest.formats.json.reader import JSON_OPENING, JsonReader
from glmserve.ingest.formats.text import as_utf8
from glmserve.ingest.formats.workbook.reader import WorkbookReader
from glmserve.ingest.sentinels import sentinel_warning
from glmserve.ingest.spool import Spool
from glmserve.json_types import Notice
from glmserve.model.inputs import match_columns
from glmserve.schemas.dataset import DatasetFacts, ReadOptions
from glmserve.schemas.precedent import Precedent
from glmserve.scratch import scratch_folder, scratch_parent
from glmserve.settings import Limits
from glmserve.table import Table

Entry = TypeVar("Entry")

_LAYOUT = ("sheet", "separator", *LAYOUT_OPTIONS)
_GZIP = b"\x1f\x8b"
# Each table is keyed by how a file opens. A file that is in none is read as CSV.
_READERS: dict[bytes, type[FileReader]] = {
    # A header may start with these letters too, but holds no control character.
    rb"PAR1.*" + CONTROL: ParquetReader,
    rb"ARROW1\0\0|\xff{4}": IpcReader,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": WorkbookReader,
}
_TEXT_READERS: dict[bytes, type[FileReader]] = {JSON_OPENING: JsonReader}
_REFUSED = {
    rb"%PDF-": f"The file is a PDF. {SEND_A_TABLE}",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table)": (
        f"The file is a web page or XML, whatever its name says. {SEND_A_TABLE}"
    ),
    rb"FEA1\0": "The file is in Feather's first version. Write it again with a newer library.",
    rb"SQLite format 3\0": "The file is a database. Read it with the command line's --sql.",
}


def read_table(
    path: Path, options: ReadOptions, limits: Limits, precedent: Precedent | None = None
) -> tuple[Table, DatasetFacts]:
    """A large table is in a nameless file, for as long as its columns live."""
    given = options
    if precedent:
        options = _fitting_layout(path, given, limits, precedent)
    with open_file(path, options, limits) as reader:
        table = reader.trimmed(type_columns(reader, precedent))
    pa.default_memory_pool().release_unused()  # Or the server would keep its largest upload.
    if not table.n_rows:
        raise no_rows()
    reading = reader.reading
    reading.missing_token = options.missing_token
    reading.column_missing = options.column_missing
    reading.column_type = options.column_type
    reading.options = ReadOptions(
        **{key: getattr(options, key) for key in ReadOptions.model_fields}
    )
    warnings = [*reader.warnings, *filter(None, map(sentinel_warning, table))]
    if taken := [f"{key}={value}" for key, value in options if value != getattr(given, key)]:
        detail = f"The file was read with {', '.join(taken)}, as the model's own was."
        warnings.append(Notice(code="earlier_layout", detail=detail))
    return table, describe(table, reading, warnings)


def with_layout_of(earlier: ReadOptions, options: ReadOptions) -> ReadOptions:
    """Where `options` don't say where the table is, as `earlier` said."""
    open_ones = (key for key in _LAYOUT if getattr(options, key) is None)
    return options.model_copy(update={key: getattr(earlier, key) for key in open_ones})


def _fitting_layout(
    path: Path, given: ReadOptions, limits: Limits, precedent: Precedent
) -> ReadOptions:
    """The earlier file's layout and character set, as far as this one's columns bear them out."""
    earlier, known = precedent.options, precedent.by_name()
    layouts = [with_layout_of(earlier, given), given]
    # Any bytes are valid in most character sets, so that one is for a file that is no UTF-8.
    if earlier.encoding and not given.encoding and not _is_text_as_given(path, given, limits):
        layouts = [one.model_copy(update={"encoding": earlier.encoding}) for one in layouts]
    if layouts[0] == layouts[1]:
        return layouts[0]

    def columns_found(options: ReadOptions) -> int:
        with suppress(InvalidInput), open_file(path, options, limits) as reader:
            return len(match_columns(reader.names, known))
        return -1

    found = columns_found(layouts[0])
    is_best = found == len(known) or found >= max(1, columns_found(layouts[1]))
    return layouts[0 if is_best else 1]


def _is_text_as_given(path: Path, options: ReadOptions, limits: Limits) -> bool:
    """Or no text at all."""
    try:
        with open_file(path, options, limits) as reader:
            if isinstance(reader, CsvReader | JsonReader):
                with reader.file.path.open(encoding="utf-8") as text:
                    while text.read(CHUNK):
                        pass
    except UnicodeDecodeError:
        return False
    except InvalidInput as error:
        return error.code not in ("invalid_encoding", "binary_file")
    return True


@contextmanager
def open_file(
    path: Path, options: ReadOptions, limits: Limits, expected: Collection[str] = ()
) -> Iterator[FileReader]:
    if path.stat().st_size > limits.max_upload_bytes:
        raise too_many_bytes(limits)
    with scratch_folder(scratch_parent(path, limits.scratch_dir)) as scratch:
        gzipped = opening_of(path).startswith(_GZIP)
        if gzipped:
            path = _decompress(path, scratch / "decompressed", limits)
        spool = Spool(limits.scratch_dir)
        reader = _reader_for(FileToRead(path, scratch, spool, options, limits, expected))
        reader.reading.compression = "gzip" if gzipped else None
        yield reader


def _reader_for(file: FileToRead) -> FileReader:
    if reader := _by_opening(_READERS, file.path):
        return reader(file)
    if detail := _by_opening(_REFUSED, file.path):
        raise InvalidInput("unsupported_format", detail)
    path, encoding = as_utf8(file)
    reader = _by_opening(_TEXT_READERS, path) or CsvReader
    return reader(replace(file, path=path, encoding=encoding))


def _by_opening(table: Mapping[bytes, Entry], path: Path) -> Entry | None:
    opening = opening_of(path)
    return next((table[key] for key in table if re.match(key, opening, re.DOTALL)), None)


def _decompress(path: Path, copy: Path, limits: Limits) -> Path:
    try:
        with gzip.open(path) as packed, copy.open("wb") as plain:
            while chunk := packed.read(CHUNK):
                if plain.tell() + len(chunk) > limits.max_upload_bytes:
                    raise too_many_bytes(limits)
                require_room(copy.parent, len(chunk), plain.tell())
                plain.write(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidInput(
            "damaged_file", "The gzip file is damaged or cut short. Compress and send it again."
        ) from None
    return copy
