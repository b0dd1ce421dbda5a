"""XML cut at its tags by searching its bytes, which is many times quicker than parsing it."""

import re
from collections.abc import Iterator
from typing import IO

from glmserve.ingest.formats.workbook.cutting.base import LONGEST_ITEM, Irregular

PREFIX = rb"(?:[^\s<>/:!?]++:)?"
_CHUNK = 1 << 18
_DECLARATION = re.compile(rb"<\?xml\s[^<>]*>")
_NO_MARKUP = re.compile(
    rb"<(?:!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:]]>|\Z)|\?.*?(?:\?>|\Z)|!DOCTYPE)", re.DOTALL
)


def start_tag(name: bytes, prefix: bytes = PREFIX) -> re.Pattern[bytes]:
    """Its groups are the name with its prefix, and the attributes with any closing slash."""
    return re.compile(rb"""<(%s%s)(?=[\s/>])((?:[^>"']++|"[^"]*+"|'[^']*+')*+)>""" % (prefix, name))


def is_empty(tag: re.Match[bytes]) -> bool:
    return tag[2].endswith(b"/")


def halves(run: bytes, item: re.Pattern[bytes]) -> tuple[bytes, bytes] | None:
    """None if it has only one item."""
    first = item.search(run)
    if first and (
        cut := item.search(run, max(len(run) // 2, first.end())) or item.search(run, first.end())
    ):
        return run[: cut.start()], run[cut.start() :]
    return None


class XmlStream:
    def __init__(self, file: IO[bytes]) -> None:
        self._chunks, self._unread = _chunks(file), b""

    def skip_to(self, tag: re.Pattern[bytes]) -> re.Match[bytes] | None:
        while chunk := self._next():
            if found := tag.search(chunk):
                self._unread = chunk[found.end() :]
                return found
        return None

    def read_to(self, tag: re.Pattern[bytes]) -> tuple[bytes, re.Match[bytes]]:
        """What comes before the tag, and the tag."""
        before = bytearray()
        while len(before) < LONGEST_ITEM and (chunk := self._next()):
            if found := tag.search(chunk):
                self._unread = chunk[found.end() :]
                return bytes(before) + chunk[: found.start()], found
            before += chunk
        raise Irregular

    def runs(self, parent: re.Match[bytes], item: re.Pattern[bytes], size: int) -> Iterator[bytes]:
        """What the element that was just opened holds, cut before an item every `size` bytes."""
        if is_empty(parent):
            return
        held, end = bytearray(), re.compile(rb"</%s\s*>" % re.escape(parent[1]))
        while len(held) < size + LONGEST_ITEM and (chunk := self._next()):
            if closing := end.search(chunk):
                chunk, self._unread = chunk[: closing.start()], chunk[closing.end() :]
            while cut := item.search(chunk, max(size - len(held), 0)):
                yield b"".join([held, chunk[: cut.start()]])
                held, chunk = bytearray(), chunk[cut.start() :]
            held += chunk
            if closing:
                yield bytes(held)
                return
        raise Irregular

    def _next(self) -> bytes:
        chunk, self._unread = self._unread or next(filter(None, self._chunks), b""), b""
        return chunk


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    """None ends within a tag, and whatever looks like a tag in them is one."""
    rest = b""
    while more := file.read(max(_CHUNK, len(rest))):
        text = rest + more
        end = max(text.rfind(b"<"), 0)
        # The search for one byte is far quicker, and mostly enough.
        if any(mark in text and b"<" + mark in text for mark in (b"!", b"?")):
            unfinished = (one.start() for one in _NO_MARKUP.finditer(text) if one.end() > end)
            end = min(end, next(unfinished, end))
            yield _NO_MARKUP.sub(_without_tags, text[:end])
        else:
            yield text[:end]
        if len(rest := text[end:]) > LONGEST_ITEM:
            raise Irregular
    yield _NO_MARKUP.sub(_without_tags, rest)


def _without_tags(found: re.Match[bytes]) -> bytes:
    text = found[0]
    if text.startswith(b"<!DOCTYPE"):
        raise Irregular
    if text.startswith(b"<![CDATA["):
        return b"<" + text[1:].replace(b"<", b"<]]><![CDATA[")
    return text if _DECLARATION.fullmatch(text) else b"<!---->"
