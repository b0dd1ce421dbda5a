"""Takes in a body of any size: a file, raw or multipart, or JSON."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any
from weakref import WeakSet

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.types import Receive

from glmserve.api.bodies import capped
from glmserve.disk import require_room
from glmserve.errors import InvalidInput
from glmserve.heavy.work import in_thread
from glmserve.ingest.formats.json.reader import JSON_OPENING
from glmserve.scratch import scratch_folder
from glmserve.services.transit import IN_MEMORY_BYTES, SavedBody
from glmserve.settings import MIB

BINARY = {"type": "string", "format": "binary"}
_ONE_FILE = {"type": "object", "properties": {"file": BINARY}, "required": ["file"]}
FILE_DOCS = {
    "multipart/form-data": {"schema": _ONE_FILE},
    "application/octet-stream": {"schema": BINARY},
}
"""The bodies that a file of any format can be."""

_RULE = "A file may have {limit} (GLMSERVE_MAX_UPLOAD_BYTES)."
_MULTIPART_FIX = "Send one part, named 'file' (curl -F file=@data.csv), and options in the query."
# Bodies may wait long for their turn, so only this many keep more than a few pages in memory.
_MOST_IN_MEMORY = 64


class _Spool:
    _open: WeakSet["_Spool"] = WeakSet()

    def __init__(self, scratch_dir: Path) -> None:
        self._scratch_dir = scratch_dir
        self._room = IN_MEMORY_BYTES if len(self._open) < _MOST_IN_MEMORY else 16 * 1024
        self._open.add(self)
        self._held = bytearray()
        self._file: IO[bytes] | None = None
        self._cleanup = ExitStack()

    def is_in_memory(self, with_more: int = 0) -> bool:
        return self._file is None and len(self._held) + with_more <= self._room

    def write(self, data: bytes) -> None:
        if self.is_in_memory(len(data)):
            self._held += data
            return
        if self._file is None:
            folder = self._cleanup.enter_context(scratch_folder(self._scratch_dir))
            self._file = self._cleanup.enter_context((folder / "body").open("wb"))
            self._file.write(self._held)
            self._held.clear()
        require_room(self._scratch_dir, len(data), self._file.tell())
        self._file.write(data)
        self._file.flush()

    def body(self) -> SavedBody:
        held, self._held = self._held, bytearray()
        return SavedBody(Path(self._file.name) if self._file else bytes(held))

    async def fill(self, pieces: AsyncIterator[bytes], write: Callable[[bytes], Any]) -> None:
        """`write` leads to `self.write`."""
        waiting = bytearray()
        async for piece in pieces:
            waiting += piece
            if len(waiting) > self._room:
                await in_thread(partial(write, bytes(waiting)))
                waiting = bytearray()
        if self.is_in_memory(len(waiting)):
            write(bytes(waiting))
        else:
            await in_thread(partial(write, bytes(waiting)))

    async def __aenter__(self) -> "_Spool":
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open.discard(self)
        if self._file:
            await in_thread(self._cleanup.close)
        self._cleanup.close()


@asynccontextmanager
async def saved_body(
    request: Request, receive: Receive, start: bytes = b"", is_whole: bool = False
) -> AsyncIterator[SavedBody]:
    """`start` and `is_whole` are from `read_start`, if that was called."""

    async def pieces() -> AsyncIterator[bytes]:
        yield start
        if not is_whole:
            async for piece in Request(request.scope, receive).stream():
                yield piece

    async with _Spool(request.app.state.services.store.scratch_dir) as spool:
        await spool.fill(pieces(), spool.write)
        yield spool.body()


@asynccontextmanager
async def saved_upload(request: Request) -> AsyncIterator[tuple[SavedBody, str | None]]:
    """The file, and what the client called it. That name is only ever shown, never opened."""
    services = request.app.state.services
    receive = capped(request.scope, request.receive, services.settings.max_upload_bytes, _RULE)
    require_room(services.store.scratch_dir, int(request.headers.get("content-length", 0)))
    pieces = Request(request.scope, receive).stream()
    media_type, parameters = parse_options_header(request.headers.get("content-type"))
    async with _Spool(services.store.scratch_dir) as spool:
        file_name = None
        if media_type.lower() == b"multipart/form-data":
            file_name = await _copy_file_part(pieces, parameters.get(b"boundary"), spool)
        else:
            await spool.fill(pieces, spool.write)
        body = spool.body()
        if file_name is None and b"form" in media_type:
            await in_thread(partial(_refuse_flattened, body))
        yield body, file_name


async def _copy_file_part(
    pieces: AsyncIterator[bytes], boundary: bytes | None, spool: _Spool
) -> str | None:
    if not boundary:
        raise _bad_multipart("The Content-Type has no boundary; let the client set that header.")
    try:
        part = _FilePart(boundary, spool.write)
        await spool.fill(pieces, part.parser.write)
    except FormParserError as error:
        raise _bad_multipart(f"The multipart body is broken: {error}.") from None
    if not part.ended:
        raise _bad_multipart("The multipart body ends before its closing boundary.")
    if not part.found:
        raise _bad_multipart("The multipart body has no part.")
    return part.file_name


class _FilePart:
    """Passes on the content of the one part that a multipart body may have."""

    def __init__(self, boundary: bytes, write: Callable[[bytes], Any]) -> None:
        self.found = self.ended = False
        self.file_name: str | None = None
        self._header = bytearray()
        self._disposition: dict[bytes, bytes] = {}
        self.parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._add_to_header,
                "on_header_value": self._add_to_header,
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_content,
                "on_part_data": lambda data, start, end: write(data[start:end]),
                "on_end": self._end,
            },
        )

    def _add_to_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _end_header(self) -> None:
        if self._header.lower().startswith(b"content-disposition"):
            self._disposition = parse_options_header(bytes(self._header))[1]
        self._header.clear()

    def _begin_content(self) -> None:
        name = self._disposition.get(b"name", b"")[:100].decode(errors="replace")
        if name != "file" or self.found:
            raise _bad_multipart(f"The part '{name}' would have no effect.")
        self.found = True
        self.file_name = self._disposition.get(b"filename", b"").decode(errors="replace") or None
        self._disposition = {}

    def _end(self) -> None:
        self.ended = True


def _bad_multipart(cause: str) -> InvalidInput:
    return InvalidInput("invalid_multipart", f"{cause} {_MULTIPART_FIX}")


def _refuse_flattened(body: SavedBody) -> None:
    """`curl -d @file` removes every line end, and `curl -d file` sends only the file's name."""
    start = body.read(16 * MIB)
    is_text = b"\0" not in start
    if (
        start
        and is_text
        and not re.match(JSON_OPENING, start)
        and b"\n" not in start
        and b"\r" not in start
    ):
        raise InvalidInput(
            "no_line_ends",
            "The file is a single line. With curl, use --data-binary @data.csv or "
            "-F file=@data.csv: -d removes the line ends, and without the @ only a name is sent.",
        )
