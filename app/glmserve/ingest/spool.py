"""Where an upload's columns wait: in memory while they are small, and else in a nameless file.

A file arrives by rows and is judged and stored by columns. So each column is a chain of records,
each of which points to the one before, and a column costs no memory for what it has on the disk.
"""

import io
import os
import pickle
import struct
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from copy import copy
from pathlib import Path
from typing import IO, Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from glmserve.arrays import Ints
from glmserve.disk import require_room
from glmserve.settings import MIB
from glmserve.stored_values import StoredValues, read_into

Piece = TypeVar("Piece")

ROOM = 48 * MIB
_HEADER = struct.Struct("<qq")
"""Where the previous record starts, and this one's size."""
_NONE = -1
_BYTES_A_PIECE = 200
_CHAINS_REMEMBERED = 8


class _Records(NamedTuple):
    starts: list[int]
    bounds: Ints
    """Where each begins among the chain's bytes, and where the last ends."""


class Spool:
    def __init__(self, folder: Path, room: int | None = None) -> None:
        self.folder = folder
        self._room = self._full_room = room or ROOM
        self._held = self._size = 0
        self._waiting: weakref.WeakSet[_Chain] = weakref.WeakSet()
        self._file: IO[bytes] | None = None
        self._records: dict[int, _Records] = {}

    def apart(self) -> "Spool":
        """One for a step's own data, whose disk space comes back when the step ends."""
        return Spool(self.folder, self._full_room // 6 + 1)

    def hold(self, chain: "_Chain", size: int) -> None:
        if len(chain._pending) == 1:
            self._waiting.add(chain)
        self._held += size + _BYTES_A_PIECE
        if self._held > self._room:
            require_room(self.folder, self._held, self._size)
            for waiting in self._waiting:
                waiting.write_out()
            self._waiting.clear()
            self._held = 0

    def may_keep(self, size: int) -> bool:
        """Whether a finished column can stay in memory. It then leaves less room for the rest."""
        if self._file is None:
            self._held -= size
            self._room -= size
        return self._file is None

    def write(self, previous: int, parts: list[memoryview]) -> int:
        """Adds a record to the chain that ends at `previous`, and tells where it starts."""
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._room = max(self._room, self._full_room // 3)
        start, size = self._size, sum(part.nbytes for part in parts)
        self._file.writelines([_HEADER.pack(previous, size), *parts])
        self._size += _HEADER.size + size
        return start

    def records(self, last: int) -> _Records:
        if last not in self._records:
            starts, sizes, at = [], [], last
            if self._file:
                self._file.flush()
            while self._file and at != _NONE:
                starts.append(at + _HEADER.size)
                at, size = _HEADER.unpack(os.pread(self._file.fileno(), _HEADER.size, at))
                sizes.append(size)
            if len(self._records) >= _CHAINS_REMEMBERED:
                del self._records[next(iter(self._records))]
            self._records[last] = _Records(starts[::-1], np.cumsum([0, *sizes[::-1]]))
        return self._records[last]

    def read_into(self, values: NDArray[Any], start: int) -> None:
        assert self._file
        read_into(self._file.fileno(), values, start)


class _Chain(ABC):
    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self._last = _NONE
        self._pending: list[Any] = []

    @abstractmethod
    def write_out(self) -> None: ...


class Series(_Chain, Generic[Piece]):
    """Pieces of any kind, which can be read any number of times in the order that they came."""

    def __init__(self, spool: Spool) -> None:
        super().__init__(spool)
        self._chains: list[_Chain] = []
        """Those that its pieces refer to."""

    def append(self, piece: Piece, size: int) -> None:
        self._pending.append(piece)
        self.spool.hold(self, size)

    def write_out(self) -> None:
        def place_of(value: object) -> int | None:
            if _Chain not in type(value).__mro__:
                return None
            self._chains.append(value)  # type: ignore[arg-type]
            return len(self._chains) - 1

        pickler = pickle.Pickler(pickled := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        pickler.persistent_id = place_of  # type: ignore[method-assign]
        for piece in self._pending:
            pickler.dump(piece)
            pickler.clear_memo()
            if pickled.tell() > MIB or piece is self._pending[-1]:
                self._last = self.spool.write(self._last, [memoryview(pickled.getvalue())])
                pickled.truncate(pickled.seek(0))
        self._pending = []

    def __iter__(self) -> Iterator[Piece]:
        pending = self._pending.copy()
        if self._last != _NONE:
            starts, bounds = self.spool.records(self._last)
            for start, size in zip(starts, np.diff(bounds).tolist(), strict=True):
                self.spool.read_into(record := np.empty(size, np.uint8), start)
                pickled = io.BytesIO(record.data)
                del record
                while pickled.tell() < size:
                    unpickler = pickle.Unpickler(pickled)
                    unpickler.persistent_load = self._chains.__getitem__  # type: ignore[method-assign]
                    yield unpickler.load()
        yield from pending


class SpooledValues(_Chain, StoredValues):
    """One long array. It can be read once it is `finished`."""

    def __init__(self, spool: Spool, dtype: str) -> None:
        super().__init__(spool)
        self._dtype, self._count = np.dtype(dtype), 0

    def __len__(self) -> int:
        return self._count

    def append(self, values: NDArray[Any]) -> None:
        self._pending.append(values := np.ascontiguousarray(values, self._dtype))
        self._count += len(values)
        self.spool.hold(self, values.nbytes)

    def write_out(self) -> None:
        if self._pending:
            self._last = self.spool.write(self._last, [part.data for part in self._pending])
            self._pending = []

    def finished(self) -> "NDArray[Any] | SpooledValues":
        if not self.spool.may_keep(self._count * self._dtype.itemsize):
            self.write_out()
            return self
        parts, self._pending = self._pending or [np.empty(0, self._dtype)], []
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def first(self, count: int) -> "SpooledValues":
        shorter = copy(self)
        shorter._count = count
        return shorter

    def _span(self, first: int, end: int) -> NDArray[Any]:
        values = np.empty(end - first, self._dtype)
        starts, bounds = self.spool.records(self._last)
        rest, byte = values.view(np.uint8), first * values.itemsize
        at = int(bounds.searchsorted(byte, "right")) - 1
        while len(rest):
            size = min(len(rest), int(bounds[at + 1]) - byte)
            self.spool.read_into(rest[:size], starts[at] + byte - int(bounds[at]))
            rest, byte, at = rest[size:], byte + size, at + 1
        return values


def spooled(
    spool: Spool, blocks: Iterable[NDArray[Any]], dtype: str = "float64"
) -> NDArray[Any] | SpooledValues:
    values = SpooledValues(spool, dtype)
    for block in blocks:
        values.append(block)
    return values.finished()
