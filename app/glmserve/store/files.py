"""A dataset's two files, the typed table and the upload as it came, in a folder or on S3."""

import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from glmserve.disk import require_room
from glmserve.errors import InvalidInput, Unavailable
from glmserve.scratch import memory_folder, scratch_folder, sweep_scratch
from glmserve.settings import Settings
from glmserve.store.failures import file_failure
from glmserve.store.table_format import open_table, write_table
from glmserve.table import Table

TABLE, ORIGINAL = "table", "original"
_ARROW_TABLE = "arrow"
"""What 0.1.0 stored in place of TABLE."""
TABLES_FOLDER = "tables"
# No upload that is still going on has been silent for this long.
ABANDONED_AFTER_SECONDS = 3600
_CHUNK_BYTES = 4 * 2**20
_FLUSH_BYTES = 64 * 2**20


def _locate(settings: Settings) -> tuple[fs.FileSystem, str]:
    url = settings.tables_url.get_secret_value() if settings.tables_url else None
    if url is None or "://" not in url:
        folder = Path(url) if url else settings.data_dir / TABLES_FOLDER
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return fs.LocalFileSystem(), str(folder.resolve())
    if url.startswith("s3://"):
        with suppress(pa.ArrowInvalid):
            filesystem, root = fs.FileSystem.from_uri(url)
            return filesystem, root.rstrip("/")
    raise InvalidInput(
        "bad_setting",
        "GLMSERVE_TABLES_URL must be a folder, or an address such as "
        "s3://bucket/prefix?region=eu-west-1.",
    )


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _link(source: Path, path: str) -> bool:
    try:
        os.link(source, path)
    except OSError:
        return False
    return True


@contextmanager
def _guard() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise Unavailable(
            "file_missing",
            "A dataset's file is missing from the table storage. "
            "Every server and worker needs the same GLMSERVE_TABLES_URL.",
        ) from error
    except OSError as error:
        raise file_failure(error) from error


class _Sink:
    """Leaves room on a local disk, and keeps S3's parts from piling up in memory."""

    def __init__(self, stream: pa.NativeFile, folder: Path | None) -> None:
        self._stream, self._folder = stream, folder
        self._size = self._flushed = 0

    def write(self, data: bytes | memoryview) -> int:
        self._size += (size := int(self._stream.write(data)))
        if self._size - self._flushed >= _FLUSH_BYTES:
            self._stream.flush()
            self._flushed = self._size
            if self._folder:
                require_room(self._folder, _FLUSH_BYTES, self._size)
        return size


class DatasetFiles:
    """Files never change. One counts only once its dataset's row is committed."""

    def __init__(self, settings: Settings) -> None:
        self.scratch_dir = settings.scratch_dir
        self.scratch_dir.mkdir(parents=True, exist_ok=True)
        with _guard():
            self._filesystem, self._root = _locate(settings)
        self._is_local = isinstance(self._filesystem, fs.LocalFileSystem)
        # Opening a local file again is cheaper than holding on to its pages; a download isn't.
        self._load = self._open if self._is_local else lru_cache(maxsize=2)(self._open)

    def _path(self, dataset_id: str, kind: str) -> str:
        return f"{self._root}/{dataset_id}.{kind}"

    def _has(self, dataset_id: str, kind: str) -> bool:
        with _guard():
            found = self._filesystem.get_file_info(self._path(dataset_id, kind))
        return bool(found.type != fs.FileType.NotFound)

    @contextmanager
    def _create(self, dataset_id: str, kind: str) -> Iterator[_Sink]:
        path = self._path(dataset_id, kind)
        with _guard():
            with self._filesystem.open_output_stream(path, None, _CHUNK_BYTES) as sink:
                yield _Sink(sink, Path(self._root) if self._is_local else None)
            self._make_durable(path)

    def _make_durable(self, path: str) -> None:
        if self._is_local:
            _flush(path)
            _flush(self._root)

    def put_table(self, dataset_id: str, table: Table) -> None:
        with self._create(dataset_id, TABLE) as sink:
            write_table(table, sink.write)

    @contextmanager
    def about_to_put(self, source: Path) -> Iterator[None]:
        """It goes to the disk during the block, so that `put_file` need not wait for that."""
        if not self._is_local or source.stat().st_size < _CHUNK_BYTES:
            yield
            return
        with ThreadPoolExecutor(1) as background:
            flushed = background.submit(_flush, str(source))
            yield
        with _guard():
            flushed.result()

    def put_file(self, dataset_id: str, kind: str, source: Path) -> None:
        """`source` must never change: on the same disk, it is linked and not copied."""
        path = self._path(dataset_id, kind)
        if self._is_local and _link(source, path):
            with _guard():
                self._make_durable(path)
        else:
            self._copy_file(dataset_id, kind, source)

    def _copy_file(self, dataset_id: str, kind: str, source: Path) -> None:
        with self._create(dataset_id, kind) as sink, source.open("rb") as content:
            shutil.copyfileobj(content, sink, _CHUNK_BYTES)

    def copy_from(self, other: "DatasetFiles", dataset_id: str, kind: str) -> None:
        with other.local(dataset_id, kind) as path:
            self._copy_file(dataset_id, kind, path)

    @contextmanager
    def local(self, dataset_id: str, kind: str) -> Iterator[Path]:
        """The file itself if it is local, else a download that lasts as long as the block."""
        if kind == TABLE and not self._has(dataset_id, TABLE):
            kind = _ARROW_TABLE
        path = self._path(dataset_id, kind)
        if self._is_local:
            with _guard():
                Path(path).stat()
            yield Path(path)
            return
        with scratch_folder(self.scratch_dir) as folder:
            with (
                _guard(),
                self._filesystem.open_input_stream(path, None) as source,
                (folder / kind).open("wb") as download,
            ):
                shutil.copyfileobj(source, download, _CHUNK_BYTES)
            yield folder / kind

    def _open(self, dataset_id: str) -> Table:
        with self.local(dataset_id, TABLE) as path, _guard():
            return open_table(path)

    def table(self, dataset_id: str) -> Table:
        return self._load(dataset_id)

    def remove(self, dataset_id: str) -> None:
        for kind in (TABLE, _ARROW_TABLE, ORIGINAL):
            with _guard(), suppress(FileNotFoundError):
                self._filesystem.delete_file(self._path(dataset_id, kind))

    def sweep_scratch(self) -> None:
        """Removes what killed processes left."""
        for parent in (self.scratch_dir, memory_folder()):
            sweep_scratch(parent)
        for path in self.scratch_dir.glob("[!.]*"):  # 0.1.0 left files there, without a lock.
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - ABANDONED_AFTER_SECONDS:
                    path.unlink()
