"""What can be sent as rows, and how it becomes a request's body in bounded memory."""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

from glmserve.client.connection import Document
from glmserve.client.feedback import progress_bar
from glmserve.errors import InvalidInput

PIECE_BYTES = 2**20


@dataclass(frozen=True)
class Stream:
    """A file's content, piece by piece."""

    pieces: Iterable[bytes]
    name: str | None = None
    media_type: str | None = None
    """Left out, the server tells the formats apart by their content."""
    size: int | None = None
    text_columns: frozenset[str] = frozenset()
    """Those that a frame holds as text."""


class Frame(Protocol):
    """A table of pandas, polars or Arrow, or of any library that can give one to Arrow."""

    @property
    def columns(self) -> Any: ...


File: TypeAlias = str | os.PathLike[str] | IO[bytes] | IO[str] | Stream
Rows: TypeAlias = Frame | Sequence[Mapping[str, Any]] | File


def is_file(rows: object) -> bool:
    return isinstance(rows, str | os.PathLike | Stream) or callable(getattr(rows, "read", None))


@contextmanager
def opened(rows: Any) -> Iterator[Stream]:
    if isinstance(rows, Stream):
        yield rows
    elif isinstance(rows, str | os.PathLike):
        path = Path(rows)
        name = os.fsencode(path.name).decode(errors="replace")
        with path.open("rb") as file:
            yield Stream(_read(file), name, size=path.stat().st_size if path.is_file() else None)
    elif is_file(rows):
        yield Stream(_read(rows))
    else:
        from glmserve.client.frames import serialised, text_columns, to_arrow

        table = to_arrow(rows)
        if not table.num_rows:
            raise InvalidInput("no_rows", "The frame has no rows.")
        pieces = serialised(table)
        size = sum(piece.nbytes for piece in pieces)
        yield Stream(_gathered(pieces), "frame", size=size, text_columns=text_columns(table))


def _read(file: IO[Any]) -> Iterator[bytes]:
    while piece := file.read(PIECE_BYTES):
        yield piece.encode() if isinstance(piece, str) else piece


def _gathered(pieces: Iterable[memoryview]) -> Iterator[bytes]:
    """A wide frame has thousands of short pieces, and each would be a write of its own."""
    held: list[memoryview] = []
    size = 0
    for piece in pieces:
        held.append(piece)
        if (size := size + piece.nbytes) >= PIECE_BYTES // 4:
            yield b"".join(held)
            held, size = [], 0
    yield b"".join(held)


@contextmanager
def request_body(stream: Stream, shows_progress: bool, **headers: str) -> Iterator[Document]:
    """The arguments of a request that sends it."""
    if stream.media_type:
        headers["content-type"] = stream.media_type
    if stream.size:
        headers["content-length"] = str(stream.size)  # so that too large a file is refused at once

    def pieces() -> Generator[bytes]:
        sent = 0
        with progress_bar(shows_progress) as show:
            for piece in stream.pieces:
                sent += len(piece)
                show("uploading", sent / stream.size if stream.size else 0)
                yield piece

    with closing(pieces()) as content:
        yield {"content": content, "headers": headers}
