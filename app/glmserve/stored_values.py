"""A column's values and levels in a file, read without keeping the file's pages in memory."""

import mmap
import operator
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from glmserve.arrays import Ints
from glmserve.packing import Packing

_WINDOW_ROWS = 1 << 16
_ROWS_READ_AT_ONCE = 1 << 19
# A shorter column shares most of its pages with its neighbours.
_WORTH_RELEASING = 16 * mmap.PAGESIZE
_UNPACKED_BYTES = 64 * 2**20
_LEVELS_AT_ONCE = 256
_MOST_LEVELS_HELD, _MOST_TEXT_HELD = 1 << 18, 16 * 2**20


def read_into(descriptor: int, values: NDArray[Any], start: int) -> None:
    rest = values.view(np.uint8)
    while len(rest):
        if not (size := os.preadv(descriptor, [rest.data], start)):
            raise OSError("A table's file is cut short.")
        rest, start = rest[size:], start + size


class StoredValues(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _span(self, first: int, end: int) -> NDArray[Any]:
        """These rows, as they are stored."""

    def _unpacked(self, stored: NDArray[Any]) -> NDArray[Any]:
        return stored

    def whole(self) -> NDArray[Any]:
        return self[:]

    def release(self) -> None:  # noqa: B027
        """Gives back the memory that `whole` has taken."""

    def __getitem__(self, rows: Ints | slice) -> NDArray[Any]:
        if isinstance(rows, slice):
            span = range(len(self))[rows]
            if span.step == 1:
                return self._unpacked(self._span(span.start, span.start + len(span)))
            rows = np.arange(span.start, span.stop, span.step)
        return self._unpacked(self._picked(rows))

    def _picked(self, rows: Ints) -> NDArray[Any]:
        if not len(rows):
            return self._span(0, 0)
        first, end = int(rows.min()), int(rows.max()) + 1
        if first < 0 or end > len(self):
            raise IndexError("The table has no such row.")
        if end - first <= _ROWS_READ_AT_ONCE:
            return self._span(first, end)[rows - first if first else rows]
        if (rows[1:] < rows[:-1]).any():
            order = np.argsort(rows)
            ascending = self._picked(rows[order])
            values = np.empty_like(ascending)
            values[order] = ascending
            return values
        parts = np.split(rows, np.searchsorted(rows, np.arange(first, end, _WINDOW_ROWS)))
        return np.concatenate([self._picked(part) for part in parts if len(part)])


class OpenFile:
    """It can be read for as long as this object lives, even if it is deleted."""

    def __init__(self, path: Path) -> None:
        self.descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self.descriptor)
        self.mapped = mmap.mmap(self.descriptor, 0, access=mmap.ACCESS_READ)
        self._lock = threading.Lock()
        self._unpacked: dict[int, NDArray[Any]] = {}
        """The columns that were last wanted whole, by their first byte."""

    def kept(self, start: int) -> NDArray[Any] | None:
        return self._unpacked.get(start)

    def keep(self, start: int, values: NDArray[Any]) -> None:
        with self._lock:
            while self._unpacked and len(self._unpacked) * values.nbytes >= _UNPACKED_BYTES:
                del self._unpacked[next(iter(self._unpacked))]
            self._unpacked[start] = values

    def forget(self, start: int) -> None:
        with self._lock:
            self._unpacked.pop(start, None)


class FileValues(StoredValues):
    """`count` values from byte `start` on, which are given as `dtype`."""

    def __init__(
        self, file: OpenFile, start: int, count: int, dtype: str, packing: Packing | None = None
    ) -> None:
        self._file, self._start, self._count = file, start, count
        self._dtype, self._packing = dtype, packing or Packing(dtype)
        self._is_plain = self._packing.dtype == dtype

    def __len__(self) -> int:
        return self._count

    def _span(self, first: int, end: int) -> NDArray[Any]:
        stored = np.empty(end - first, self._packing.dtype)
        read_into(self._file.descriptor, stored, self._start + first * stored.itemsize)
        return stored

    def _unpacked(self, stored: NDArray[Any]) -> NDArray[Any]:
        return self._packing.unpack(stored, self._dtype)

    def whole(self) -> NDArray[Any]:
        if self._is_plain:
            return np.frombuffer(self._file.mapped, self._dtype, self._count, self._start)
        if (values := self._file.kept(self._start)) is None:
            values = self[:]
            values.flags.writeable = False
            self._file.keep(self._start, values)
        return values

    def release(self) -> None:
        if not self._is_plain:
            self._file.forget(self._start)
        elif (size := self._count * np.dtype(self._dtype).itemsize) >= _WORTH_RELEASING:
            before = self._start % mmap.PAGESIZE
            self._file.mapped.madvise(mmap.MADV_DONTNEED, self._start - before, size + before)


class StoredLevels(Sequence[str]):
    """Levels as their UTF-8 bytes, end to end. Each is decoded only when it is wanted."""

    def __init__(self, bounds: Ints | StoredValues, text: NDArray[Any] | StoredValues) -> None:
        """`bounds` has the first byte of each level, and the end of the last."""
        self.bounds, self.text = bounds, text
        self._held: tuple[str, ...] | None = None
        self._look_ups = 0

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[str]:
        for first in range(0, len(self), _LEVELS_AT_ONCE):
            yield from self._decoded(first, first + _LEVELS_AT_ONCE)

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, Sequence) and len(other) == len(self)
        return is_alike and all(map(operator.eq, self, other))  # type: ignore[call-overload]

    def __hash__(self) -> int:
        return len(self)

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[str]: ...
    def __getitem__(self, at: int | slice) -> str | Sequence[str]:
        if self._held is not None:
            return self._held[at]
        found = range(len(self))[at]
        if isinstance(found, range):
            return tuple(self[one] for one in found)
        # Once many have been looked up, decoding them all is the quicker way.
        self._look_ups += 1
        is_small = len(self) <= _MOST_LEVELS_HELD and len(self.text) <= _MOST_TEXT_HELD
        if is_small and self._look_ups > len(self) // 32:
            self._held = tuple(self)
        return self._decoded(found, found + 1)[0]

    def picked(self, codes: Ints) -> "StoredLevels":
        """Those with these ascending codes, in memory."""
        starts = self.bounds[codes]
        sizes, parts = self.bounds[codes + 1] - starts, [np.empty(0, np.uint8)]
        for first in range(0, len(codes), 4 * _LEVELS_AT_ONCE):
            own = slice(first, first + 4 * _LEVELS_AT_ONCE)
            shifts = np.repeat(starts[own] - np.cumsum(sizes[own]) + sizes[own], sizes[own])
            parts.append(self.text[shifts + np.arange(len(shifts))])
        return StoredLevels(np.append(0, np.cumsum(sizes)), np.concatenate(parts))

    def _decoded(self, first: int, end: int) -> list[str]:
        bounds = self.bounds[first : end + 1]
        text = self.text[int(bounds[0]) : int(bounds[-1])].tobytes()
        return [
            text[start:stop].decode() for start, stop in pairwise((bounds - bounds[0]).tolist())
        ]
