"""The sheets of a workbook, within the limits."""

import pickle
import re
import signal
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, Literal, TypeAlias

from glmserve.errors import GlmserveError, InvalidInput, TooLarge
from glmserve.ingest.formats.base import (
    BYTES_A_CELL,
    SEND_A_TABLE,
    FileToRead,
    check_table_size,
    opening_of,
    too_many_bytes,
)
from glmserve.settings import MIB, Limits
from glmserve.wording import listed, quoted

WorkbookFormat: TypeAlias = Literal["xlsx", "xlsb", "xls", "ods"]
Merge: TypeAlias = tuple[int, int, int]
"""Cells that are merged downwards: their first row's number, their last's, and their column."""

_UNPACKER = Path(__file__).with_name("unpacker.py")
_MAIN_PARTS: dict[str, WorkbookFormat] = {
    "workbook.xml": "xlsx",
    "workbook.bin": "xlsb",
    "content.xml": "ods",
}
# A filled cell takes 6 bytes of a file or more, and up to 150 of memory. Empty ones get the rest.
_MEMORY_A_BYTE = 25
_MOST_HELD = 2 << 30
_SPARE_MEMORY = 512 * MIB
# With a password, an xlsx file is a part of this name in a file that looks like xls.
_ENCRYPTED_PART = "EncryptedPackage".encode("utf-16-le")
_OUT_OF_MEMORY = re.compile("MemoryError|Cell limit|capacity overflow|alloc")


@dataclass
class Sheet:
    name: str
    left: int
    """How many empty columns come before its first."""
    merges: list[Merge]
    numbers: list[int] = field(default_factory=list)
    """Those of the filled rows, from 1."""
    rows: list[list[Any]] = field(default_factory=list)
    """Their cells, from the first column that has any. None or "" is an empty one."""


def read_sheets(file: FileToRead) -> tuple[WorkbookFormat, list[Sheet]]:
    """The sheet that the options name, or else the visible ones. Empty ones are left out."""
    format, size = _format_and_size(file.path)
    if size > file.limits.max_upload_bytes:
        raise too_many_bytes(file.limits)
    _check_held(size)
    sheets: list[Sheet] = []
    names, rows = [], 0
    for kind, *content in _unpacked(file, format, _memory_for(size, file.limits)):
        if kind == "names":
            (names,) = content
        elif kind == "chosen" and file.options.sheet is not None and not content[0]:
            detail = f"There is no sheet {quoted(file.options.sheet)}. The sheets are"
            raise InvalidInput("unknown_sheet", f"{detail} {listed(names, 30)}.")
        elif kind == "sheet":
            sheets.append(Sheet(*content))
            rows = 0
        elif kind == "rows":
            rows += len(content[1])
            check_sheet_size(rows, len(content[1][0]), file.limits)
            sheets[-1].numbers += content[0]
            sheets[-1].rows += content[1]
    return format, [sheet for sheet in sheets if sheet.rows]


def check_sheet_size(rows: int, columns: int, limits: Limits) -> None:
    check_table_size(rows, columns, limits)
    _check_held(rows * columns * BYTES_A_CELL)


def _check_held(size: int) -> None:
    if size > _MOST_HELD:
        raise TooLarge(
            "workbook_too_large",
            f"A workbook is read whole, so it may unpack to {_MOST_HELD:,} bytes at most. "
            "Save its table as CSV, which may be larger.",
        )


def _memory_for(size: int, limits: Limits) -> int:
    most = limits.max_work_memory_bytes or _SPARE_MEMORY + 2 * min(
        limits.max_upload_bytes, _MOST_HELD
    )
    return min(_SPARE_MEMORY + _MEMORY_A_BYTE * size, most)


def _format_and_size(path: Path) -> tuple[WorkbookFormat, int]:
    """The size is that of its parts, unpacked."""
    if not opening_of(path).startswith(b"PK"):
        return "xls", path.stat().st_size
    try:
        with zipfile.ZipFile(path) as archive:
            parts = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        raise _damaged() from None
    names = {re.split(r"[/\\]", part.filename.lower())[-1] for part in parts}
    for name, format in _MAIN_PARTS.items():
        if name in names:
            return format, sum(part.file_size for part in parts)
    if "encrypted-package" in names:
        raise _has_password()
    detail = "The file is a zip archive or a document, and no workbook."
    raise InvalidInput("unsupported_format", f"{detail} {SEND_A_TABLE}")


def _unpacked(file: FileToRead, format: WorkbookFormat, memory: int) -> Iterator[tuple[Any, ...]]:
    # The library goes by the name's ending, and says why a file fails only if it has one.
    named = file.scratch / f"workbook.{format}"
    named.symlink_to(file.path.resolve())
    sheet = [] if file.options.sheet is None else [str(file.options.sheet)]
    arguments = [str(named), str(memory), "" if format == "ods" else "merges", *sheet]
    command = [sys.executable, "-P", str(_UNPACKER), *arguments]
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
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        if error == "PasswordError" or content.find(_ENCRYPTED_PART) >= 0:
            return _has_password()
    return _too_spread() if _OUT_OF_MEMORY.search(f"{error} {text}") else _damaged()


def _has_password() -> InvalidInput:
    detail = "The workbook has a password. Save a copy without one, and send that."
    return InvalidInput("encrypted_workbook", detail)


def _damaged() -> InvalidInput:
    detail = "The file is damaged or cut short, or is a document other than a workbook."
    return InvalidInput("damaged_file", f"{detail} Save it again as .xlsx or as CSV.")


def _too_spread() -> TooLarge:
    return TooLarge(
        "workbook_too_large",
        "The workbook would take too much memory to open. Delete any cells that lie far from its "
        "tables, or save the sheet that you need as CSV.",
    )
