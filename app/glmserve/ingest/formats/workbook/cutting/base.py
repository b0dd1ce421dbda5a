"""What the cutter of a format provides."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

MOST_CELLS = 1 << 21
"""Between the corners of a piece. The library takes 32 bytes for each."""
LONGEST_ITEM = 32 << 20
"""The bytes of a row, or of anything else that can't be cut."""


class Irregular(Exception):
    """The workbook can't be cut with certainty, and has to be read whole."""


class Piece(NamedTuple):
    book: bytes
    """A workbook whose sheet has some of the rows, or some of the merges."""
    rows_above: int = 0
    """What to add to the numbers of its rows."""
    has_merges: bool = False
    spans_rows: bool | None = None
    """Whether it merges cells downwards, in a format whose merges the library doesn't read."""


class Cutting(NamedTuple):
    run_bytes: int
    """About how much of a sheet's part goes into a piece."""
    most_text: int
    """The bytes that shared texts may come to, counting each use."""
    scratch: Path


class Cutter(ABC):
    def __init__(self, archive: ZipFile, cutting: Cutting) -> None:
        self.archive, self.cutting = archive, cutting

    @abstractmethod
    def outlines(self) -> Iterator[bytes]:
        """The workbook without its cells, again whenever it is found to have another sheet."""

    @abstractmethod
    def pieces(self, sheet: str) -> Iterator[Piece]:
        """From the top down, of a sheet that is new in the latest outline."""


def zipped(parts: Mapping[str, bytes]) -> bytes:
    with ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()
