"""A workbook's shared texts, as it has them, in files from which a piece takes those it uses."""

import os
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, count
from operator import sub
from pathlib import Path
from typing import NamedTuple

from glmserve.ingest.formats.workbook.cutting.base import Cutting, Irregular

_MOST_HELD = 8 << 20
_MOST_A_PIECE = 4 << 20
_OFFSET_BYTES = array("q").itemsize


class Selection(NamedTuple):
    items: bytes
    distinct: int
    places: list[int]
    """For each use, its text's position among `items`."""


class _Store:
    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.size = 0

    def add(self, content: bytes) -> None:
        self.size += self._file.write(content)
        self._file.flush()

    @cached_property
    def _held(self) -> bytes:
        return os.pread(self._file.fileno(), self.size, 0) if self.size < _MOST_HELD else b""

    def read(self, start: int, stop: int) -> bytes:
        return self._held[start:stop] or os.pread(self._file.fileno(), stop - start, start)


class SharedTexts:
    def __init__(self, runs: Iterable[tuple[bytes, Iterable[int]]], cutting: Cutting) -> None:
        """Each run has some items, and where in it they start."""
        self._items, self._offsets = _Store(cutting.scratch), _Store(cutting.scratch)
        for run, starts in runs:
            self._offsets.add(array("q", map(self._items.size.__add__, starts)).tobytes())
            self._items.add(run)
        self._count = self._offsets.size // _OFFSET_BYTES
        self._offsets.add(array("q", [self._items.size]).tobytes())
        self._room = cutting.most_text

    def select(self, uses: Sequence[int], may_refuse: bool) -> Selection | None:
        """None if they are too long for one piece: the library copies a text for each use."""
        used = sorted(set(uses))
        if used and used[-1] >= self._count:
            raise Irregular
        spans, lengths = [], list[int]()
        for first, last in _stretches(used):
            offsets = array(
                "q", self._offsets.read(first * _OFFSET_BYTES, (last + 2) * _OFFSET_BYTES)
            )
            spans.append((offsets[0], offsets[-1]))
            lengths += map(sub, offsets[1:], offsets)
        places = list(map(dict(zip(used, count())).__getitem__, uses))
        size = sum(map(lengths.__getitem__, places))
        if size > self._room:
            raise MemoryError
        if size > _MOST_A_PIECE and may_refuse:
            return None
        self._room -= size
        return Selection(b"".join(self._items.read(*span) for span in spans), len(used), places)


def _stretches(numbers: list[int]) -> Iterator[tuple[int, int]]:
    """The first and the last of each stretch of consecutive ones."""
    jumps = [step > 1 for step in map(sub, numbers[1:], numbers)]
    return zip(compress(numbers, [True, *jumps]), compress(numbers, [*jumps, True]), strict=True)
