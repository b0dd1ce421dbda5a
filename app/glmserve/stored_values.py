"""A column's values in a mapped file, read without keeping the file's pages in memory."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from glmserve.arrays import Ints

_WINDOW_BYTES = 8 * 2**20
# A fault maps the cached pages around it too, as far as a huge page reaches.
_REACH = 2 * 2**20
# A smaller file costs more time to map again than its pages are worth.
_WORTH_RELEASING = 16 * 2**20


class FileValues:
    def __init__(self, file: mmap.mmap, start: int, count: int, dtype: DTypeLike) -> None:
        self._file, self._start = file, start
        self._stored = np.frombuffer(file, dtype, count, start if count else 0)

    def __len__(self) -> int:
        return len(self._stored)

    def whole(self) -> NDArray[Any]:
        return self._stored

    def release(self) -> None:
        self._drop_pages(0, len(self))

    def read(self, rows: Ints | slice) -> NDArray[Any]:
        if isinstance(rows, slice):
            span = range(len(self))[rows]
            if span.step != 1:
                return self.read(np.arange(span.start, span.stop, span.step))
            values = self._stored[rows].copy()
            self._drop_pages(span.start, span.stop)
            return values
        window = _WINDOW_BYTES // self._stored.itemsize
        if len(self) <= window or not len(rows):
            values = self._stored[rows]
            self.release()
            return values
        if (rows[1:] < rows[:-1]).any():
            order = np.argsort(rows)
            values = np.empty(len(rows), self._stored.dtype)
            values[order] = self.read(rows[order])
            return values
        parts = []
        for part in np.split(rows, np.searchsorted(rows, np.arange(window, len(self), window))):
            if len(part):
                parts.append(self._stored[part])
                self._drop_pages(int(part[0]), int(part[-1]) + 1)
        return np.concatenate(parts)

    def _drop_pages(self, first: int, end: int) -> None:
        if len(self._file) >= _WORTH_RELEASING and first < end:
            start, stop = (self._start + row * self._stored.itemsize for row in (first, end))
            start -= start % _REACH
            self._file.madvise(mmap.MADV_DONTNEED, start, stop + -stop % _REACH - start)
