"""Request bodies, refused before they can use more memory than the limits allow."""

import asyncio
import codecs
import re
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import orjson
from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from glmserve.errors import InvalidInput, TooLarge
from glmserve.settings import MIB, Limits

OPTIONS_BYTES = 2 * MIB
"""The size of a body that holds only options, such as a spec."""
MAX_JSON_CONTAINERS = 2_000_000
PARSED_AT_ONCE_BYTES = 64 * 1024

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_INFLATED_AT_ONCE_BYTES = 128 * 1024
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_BRACES_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_STRING = re.compile(rb'"[^"]*"')


def capped(scope: Scope, receive: Receive, limit: int, rule: str) -> Receive:
    """Refuses a longer body: at once if its length is declared, else as it arrives."""

    def check(size: int) -> None:
        if size > limit:
            stated = rule.format(limit=f"at most {limit:,} bytes")
            raise TooLarge("body_too_large", f"The body is too large. {stated}")

    check(int(dict(scope["headers"]).get(b"content-length", 0)))
    received = 0

    async def receive_capped() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    return receive_capped


def decompressed(receive: Receive, coding: bytes) -> Receive:
    """Undoes a `Content-Encoding`, a little at a time, so that the limits hold for the result."""
    name = coding.decode("latin-1").lower()
    if name in ("br", "zstd", "compress"):
        detail = f"The server can't read Content-Encoding: {name}. Use gzip, deflate or none."
        raise InvalidInput("unsupported_encoding", detail)
    if name not in ("gzip", "x-gzip", "deflate"):
        return receive  # Some clients put their character set there.
    pieces = _inflate(receive)

    async def receive_plain() -> Message:
        return await anext(pieces, None) or await receive()

    return receive_plain


async def _inflate(receive: Receive) -> AsyncIterator[Message]:
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    with suppress(zlib.error):
        async for packed in Request({"type": "http"}, receive).stream():
            while packed:
                if inflater.eof:  # One gzip stream may follow another.
                    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
                if plain := inflater.decompress(packed, _INFLATED_AT_ONCE_BYTES):
                    yield {"type": "http.request", "body": plain, "more_body": True}
                packed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                await asyncio.sleep(0)  # Other requests get their turn between the pieces.
        rest = inflater.flush()
        if inflater.eof:
            yield {"type": "http.request", "body": rest}
            return
    detail = "The body is not compressed as its Content-Encoding says, or it is cut short."
    raise InvalidInput("damaged_body", detail)


def json_receiver(request: Request, *, only_options: bool = False) -> Receive:
    limit = request.app.state.services.settings.max_json_bytes
    if only_options and limit > OPTIONS_BYTES:
        limit, rule = OPTIONS_BYTES, "A spec or a set of options may have {limit}."
    else:
        rule = "JSON may have {limit} (GLMSERVE_MAX_JSON_BYTES)."
    return capped(request.scope, request.receive, limit, rule)


async def read_start(receive: Receive, most: int) -> tuple[bytes, bool]:
    """The body and True; or, if it has more than `most` bytes, its start and False."""
    pieces, size = [], 0
    while (message := await receive())["type"] == "http.request":
        pieces.append(message.get("body", b""))
        size += len(pieces[-1])
        if not (more := message.get("more_body")) or size > most:
            return b"".join(pieces), not more
    raise ClientDisconnect


async def read_options(request: Request, is_optional: bool = False) -> Any:
    """The body as JSON, whatever its declared type: curl calls everything a form."""
    limits = request.app.state.services.settings
    body, _ = await read_start(json_receiver(request, only_options=True), OPTIONS_BYTES)
    if is_optional and not body:
        return {}
    if len(body) <= PARSED_AT_ONCE_BYTES:
        return parse_json(body, limits)
    return await run_in_threadpool(parse_json, body, limits)


def parse_json(body: bytes, limits: Limits) -> Any:
    """Strict JSON: NaN, infinities and lone surrogates are refused."""
    _check_structure(body, limits)
    try:
        return orjson.loads(body.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        if not body:
            raise InvalidInput("invalid_json", "The body is empty. Send JSON.") from None
        near = error.doc[error.pos : error.pos + 20]
        detail = (
            f"The body is not valid JSON at line {error.lineno}, column {error.colno}, "
            f"near {near!r}: {error.msg}."
        )
        if near.lstrip("-").startswith(("NaN", "Infinity")):
            detail += " JSON has no NaN or Infinity; write null for a gap."
        raise InvalidInput("invalid_json", detail) from None


def _check_structure(body: bytes, limits: Limits) -> None:
    """Measures JSON without building any object: parsed, it can take 25 times its size."""
    depth = limits.max_json_depth
    if body.count(b"[") + body.count(b"{") <= depth:
        return
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    # Most strings hold no bracket, and a replace removes those faster than the pattern would.
    outline = body.translate(_BRACES_AS_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    if outline.count(b"[") + outline.count(b'"') // 2 > MAX_JSON_CONTAINERS:
        detail = f"JSON may hold {MAX_JSON_CONTAINERS:,} arrays and objects. Send more rows as CSV."
        raise TooLarge("body_too_large", detail)
    outline = _STRING.sub(b"", outline)
    for _ in range(depth):
        outline = outline.replace(b"[]", b"")
    if b"[]" in outline or b"[" * (depth + 1) in outline:
        detail = f"JSON may be nested {depth} deep (GLMSERVE_MAX_JSON_DEPTH)."
        raise TooLarge("json_too_deep", detail)
