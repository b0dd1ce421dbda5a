"""A table that is read a few columns at a time, and given a few rows at a time."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from glmserve.disk import require_room
from glmserve.ingest.cells import Cells
from glmserve.ingest.formats.arrow.arrays import Array
from glmserve.table import Column


def evenly(batches: Iterable[Sequence[pa.Array]], rows: int) -> Iterator[Sequence[Array]]:
    """The same columns in batches of a multiple of so many rows, but for the last."""
    left: Sequence[Array] = ()
    for batch in batches:
        joined: Sequence[Array] = list(map(_joined, left, batch)) if left else batch
        end = len(joined[0]) // rows * rows
        left = [array.slice(end) for array in joined] if end < len(joined[0]) else ()
        if end:
            yield [array.slice(0, end) for array in joined] if left else joined
    if left:
        yield left


def _joined(first: Array, second: pa.Array) -> pa.ChunkedArray:
    return pa.chunked_array([*getattr(first, "chunks", [first]), second])


class Turntable:
    """Takes runs of columns, each from its first row to its last, into a scratch file."""

    def __init__(self, file: IO[bytes], folder: Path, rows: int) -> None:
        """It gives blocks of so many rows."""
        self._file, self._folder, self._rows = file, folder, rows
        self._runs: list[list[int]] = []
        """Where each of a run's blocks starts in the file."""

    def add_run(self, batches: Iterable[Sequence[Column | Cells]]) -> None:
        """The batches have been cut `evenly`."""
        self._runs.append(starts := [])
        for batch in batches:
            # One matrix is stored and read much more quickly than its lines.
            typed = np.array([one.values for one in batch if isinstance(one, Column)])
            kinds = [
                (one.name, one.type, one.format) if isinstance(one, Column) else None
                for one in batch
            ]
            texts = [one for one in batch if isinstance(one, Cells)]
            count = len(texts[0].codes) if texts else typed.shape[1]
            for first in range(0, count, self._rows):
                own = slice(first, first + self._rows)
                piece = pickle.dumps((kinds, typed[..., own], [one.part(own) for one in texts]))
                starts.append(self._file.tell())
                require_room(self._folder, len(piece), starts[-1])
                self._file.write(piece)

    def blocks(self) -> Iterator[list[Column | Cells]]:
        for starts in zip(*self._runs, strict=True):
            yield [column for start in starts for column in self._piece(start)]

    def _piece(self, start: int) -> Iterator[Column | Cells]:
        self._file.seek(start)
        kinds, typed, texts = map(iter, pickle.load(self._file))
        for kind in kinds:
            yield Column(kind[0], kind[1], next(typed), format=kind[2]) if kind else next(texts)
