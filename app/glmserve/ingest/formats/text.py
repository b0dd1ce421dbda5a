"""A text file in any character set, as UTF-8."""

import codecs
import io
import re
from functools import partial
from pathlib import Path

import webencodings

from glmserve.disk import require_room
from glmserve.errors import InvalidInput
from glmserve.ingest.formats.base import CONTROL, SEND_A_TABLE, FileToRead, opening_of
from glmserve.wording import quoted

# Python lists these beside the character sets, but no file is saved in them.
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined", "utf-7"}
_CHUNK = 1 << 12


def as_utf8(file: FileToRead) -> tuple[Path, str]:
    """The file itself or a decoded copy, and its character set. A byte-order mark decides."""
    path, name, line = file.path, file.options.encoding or "utf-8", 1
    fallback = webencodings.Encoding(name, _codec(name))
    with path.open("rb") as raw:
        try:
            chunks = iter(partial(raw.read, _CHUNK), b"")
            texts, encoding = webencodings.iter_decode(chunks, fallback, errors="strict")
            name = encoding.name
            if encoding.codec_info.name not in ("utf-8", "utf-8-sig"):
                require_room(file.scratch, path.stat().st_size)
                with (path := file.scratch / "decoded").open("wb") as copy:
                    for text in texts:
                        line += text.count("\n")
                        copy.write(text.encode())
        except UnicodeError as error:
            _refuse_binary(path)
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            raise undecodable(line, name) from None
    _refuse_binary(path)
    return path, name


def undecodable(line: int, encoding: str) -> InvalidInput:
    return InvalidInput(
        "invalid_encoding",
        f"Line {line} is not valid {encoding.upper()}. Save the file as UTF-8, or name its "
        "character set with the encoding option, such as cp1252, cp949, shift_jis or utf-16.",
        field="encoding",
    )


def _refuse_binary(path: Path) -> None:
    opening = opening_of(path)
    if len(re.findall(CONTROL, opening)) * 16 > len(opening) or b"\0" in opening[:16]:
        raise InvalidInput(
            "binary_file",
            f"The file is binary, not text. {SEND_A_TABLE} "
            "If it is UTF-16 without a byte-order mark, set encoding to utf-16-le.",
            field="encoding",
        )


def _codec(encoding: str) -> codecs.CodecInfo:
    """By Python's names, which include cp949."""
    try:
        codec = codecs.lookup(encoding)
        io.TextIOWrapper(io.BytesIO(), codec.name)  # Refuses base64 and the like.
    except (LookupError, ValueError):
        codec = codecs.lookup("undefined")
    if codec.name in _NOT_CHARSETS:
        raise InvalidInput(
            "invalid_option",
            f"The encoding {quoted(encoding)} is unknown. Try utf-8, cp1252, cp949 or utf-16.",
            field="encoding",
        )
    return codec
