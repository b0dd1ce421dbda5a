"""The sheets of a workbook, within the limits."""

import pickle
import re
import signal
import subprocess
import sys
import zipfile
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from glmserve.disk import require_room
from glmserve.errors import GlmserveError, InvalidInput, TooLarge
from glmserve.ingest.formats.base import (
    BYTES_A_CELL,
    SEND_A_TABLE,
    FileToRead,
    check_table_size,
    opening_of,
    too_many_bytes,
)
from glmserve.ingest.formats.workbook.sheet import Sheet
from glmserve.settings import MIB, Limits
from glmserve.wording import listed, quoted

WorkbookFormat: TypeAlias = Literal["xlsx", "xlsb", "xls", "ods"]

_UNPACKER = Path(__file__).with_name("unpacker.py")
_MAIN_PARTS: dict[str, WorkbookFormat] = {
    "workbook.xml": "xlsx",
    "workbook.bin": "xlsb",
    "content.xml": "ods",
}
# A filled cell takes 6 bytes of a file or more, and up to 150 of memory. Empty ones get the rest.
_MEMORY_A_BYTE = 25
_LARGEST = 2 << 30
_SPARE_MEMORY = 512 * MIB
# A small workbook is quicker to read whole, unless it is spread out.
_SMALL, _MEMORY_IF_SMALL = 8 * MIB, 128 * MIB
_RUN_BYTES = 2 * MIB
# With a password, an xlsx file is a part of this name in a file that looks like xls.
_ENCRYPTED_PART = "EncryptedPackage".encode("utf-16-le")
_OUT_OF_MEMORY = re.compile("MemoryError|Cell limit|capacity overflow|alloc")


class _Way(NamedTuple):
    """To unpack a workbook."""

    memory: int
    run_bytes: int = 0
    """How much of a sheet the library gets at a time. With 0 it gets the file."""


def read_sheets(file: FileToRead) -> tuple[WorkbookFormat, list[Sheet]]:
    """The sheet that the options name, or else the visible ones. Empty ones are left out."""
    format, size, shared = _format_and_sizes(file.path)
    if size > file.limits.max_upload_bytes:
        raise too_many_bytes(file.limits)
    _check_size(size)
    require_room(file.scratch, shared)
    # The library goes by the name's ending, and says why a file fails only if it has one.
    named = file.scratch / f"workbook.{format}"
    named.symlink_to(file.path.resolve())
    room = _room_for(size, file.limits)
    memory = min(room, file.limits.max_work_memory_bytes or room)

    def read(way: _Way) -> tuple[WorkbookFormat, list[Sheet]]:
        with closing(_unpacked(file, [named, format, *way, room])) as messages:
            return format, _sheets(messages, file)

    if format != "xls":
        if size <= _SMALL:
            with suppress(_TooSpread):
                return read(_Way(min(memory, _MEMORY_IF_SMALL)))
        # Whether a file that can't be cut is damaged is for the library to say.
        with suppress(_Unreadable):
            return read(_Way(memory, _RUN_BYTES))
    return read(_Way(memory))


def _sheets(messages: Iterator[tuple[Any, ...]], file: FileToRead) -> list[Sheet]:
    sheets, spool = list[Sheet](), file.spool.apart()
    for kind, *content in messages:
        if kind == "names":
            names, chosen = content
        elif kind == "sheet":
            sheets.append(Sheet(content[0], spool))
        elif kind == "columns":
            sheets[-1].widen(*content)
        elif kind == "rows":
            sheets[-1].add(*content)
        elif kind == "spans":
            sheets[-1].spans_rows = sheets[-1].spans_rows or content[0]
        elif kind == "merges":
            sheets[-1].merges.add(*content)
        if sheets and sheets[-1].height:
            check_sheet_size(sheets[-1].height, sheets[-1].width, file.limits)
    if file.options.sheet is not None and not chosen:
        detail = f"There is no sheet {quoted(file.options.sheet)}. The sheets are"
        raise InvalidInput("unknown_sheet", f"{detail} {listed(names, 30)}.")
    # An ods sheet may have been read before a later one turned out to fit the option better.
    return [sheet for sheet in sheets if sheet.height and sheet.name in chosen]


def check_sheet_size(rows: int, columns: int, limits: Limits) -> None:
    check_table_size(rows, columns, limits)
    _check_size(rows * columns * BYTES_A_CELL)


def _check_size(size: int) -> None:
    if size > _LARGEST:
        raise TooLarge(
            "workbook_too_large",
            f"A workbook may unpack to {_LARGEST:,} bytes at most. "
            "Save its table as CSV, which may be larger.",
        )


def _room_for(size: int, limits: Limits) -> int:
    """The memory that its sheets may take if they are read whole."""
    usual = _SPARE_MEMORY + 2 * min(limits.max_upload_bytes, _LARGEST)
    return min(_SPARE_MEMORY + _MEMORY_A_BYTE * size, max(usual, limits.max_work_memory_bytes or 0))


def _format_and_sizes(path: Path) -> tuple[WorkbookFormat, int, int]:
    """Those of all its parts and of its shared texts, unpacked."""
    if not opening_of(path).startswith(b"PK"):
        return "xls", path.stat().st_size, 0
    try:
        with zipfile.ZipFile(path) as archive:
            parts = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        raise _damaged() from None
    names = {re.split(r"[/\\]", part.filename.lower())[-1] for part in parts}
    for name, format in _MAIN_PARTS.items():
        if name in names:
            shared = (part.file_size for part in parts if "sharedstrings" in part.filename.lower())
            return format, sum(part.file_size for part in parts), sum(shared)
    if "encrypted-package" in names:
        raise _has_password()
    detail = "The file is a zip archive or a document, and no workbook."
    raise InvalidInput("unsupported_format", f"{detail} {SEND_A_TABLE}")


def _unpacked(file: FileToRead, arguments: list[object]) -> Generator[tuple[Any, ...]]:
    sheet = [] if file.options.sheet is None else [file.options.sheet]
    command = [sys.executable, "-P", *map(str, [_UNPACKER, *arguments, *sheet])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        try:
            with suppress(EOFError, pickle.UnpicklingError):
                while (message := pickle.load(process.stdout))[0] not in ("end", "error"):
                    yield message
                if message[0] == "end":
                    return
                raise _refusal(file.path, *message[1:])
            if process.wait() in (-signal.SIGABRT, -signal.SIGKILL):
                raise _too_spread()
            if process.returncode < 0:
                raise _damaged()
            raise RuntimeError(f"{_UNPACKER} ended early, with status {process.returncode}.")
        finally:
            process.kill()


def _refusal(path: Path, error: str, text: str) -> GlmserveError:
    if error == "PasswordError" or _has_encrypted_part(path):
        return _has_password()
    return _too_spread() if _OUT_OF_MEMORY.search(f"{error} {text}") else _damaged()


def _has_encrypted_part(path: Path) -> bool:
    if opening_of(path).startswith(b"PK"):
        return False
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        return content.find(_ENCRYPTED_PART) >= 0


def _has_password() -> InvalidInput:
    detail = "The workbook has a password. Save a copy without one, and send that."
    return InvalidInput("encrypted_workbook", detail)


class _Unreadable(InvalidInput):
    pass


class _TooSpread(TooLarge):
    pass


def _damaged() -> InvalidInput:
    detail = "The file is damaged or cut short, or is a document other than a workbook."
    return _Unreadable("damaged_file", f"{detail} Save it again as .xlsx or as CSV.")


def _too_spread() -> TooLarge:
    return _TooSpread(
        "workbook_too_large",
        "The workbook would take too much memory to open. Delete any cells that lie far from its "
        "tables, or save the sheet that you need as CSV.",
    )
