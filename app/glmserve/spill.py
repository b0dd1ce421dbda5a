"""Arrays by row, for a job whose rows don't fit its memory.

Such a job *spills*: its long arrays are mapped scratch files, and are worked out a block of rows
at a time. In any other job all rows are one block, and the arrays are NumPy's own. So the code
that calls these functions is the same for both.
"""

import ctypes
import errno
import math
import mmap
import operator
import os
import resource
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import reduce
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from glmserve.arrays import Bools, Ints
from glmserve.disk import require_room
from glmserve.errors import TooLarge, Unavailable

Array = TypeVar("Array", bound=NDArray[Any])
Sum = TypeVar("Sum")
Shape: TypeAlias = int | tuple[int, ...]

BLOCK_ROWS = 2**16
# Shares of the job's memory. One array this large makes a job spill, whatever was expected.
_TOO_LARGE = 1 / 4
# The pages of files that may be resident, and the work on a sample.
_RESIDENT, _FOR_A_SAMPLE = 0.07, 0.45
# A smaller array is not worth a file: for a while, and for the whole job.
_SMALL, _SMALL_TO_KEEP = 1 / 512, 1 / 8192
_NO_SPACE = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_LOOK_SECONDS = 0.005
_FEWEST_IN_A_SAMPLE = 10_000


class _Job:
    def __init__(self, memory: int, folder: Path) -> None:
        self.memory, self.spills = memory, False
        self._folder, self._written = folder, 0
        self._files = weakref.WeakSet[mmap.mmap]()
        self._lock, self.is_done = threading.Lock(), threading.Event()
        self.resident = math.inf
        self.looked_at = 0.0

    def start_spilling(self) -> None:
        self.spills = True
        with suppress(ValueError, OSError):  # Each map holds a file open.
            most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.keep_resident(_RESIDENT * self.memory)

    def keep_resident(self, most: float) -> None:
        """From now on, about so many bytes of its files."""
        import psutil

        if self.resident == math.inf:
            self._process = psutil.Process()
            self._least_mapped = self._mapped()
            threading.Thread(target=self._watch, name="spill", daemon=True).start()
        self.resident = most

    def new_file(self, size: int) -> mmap.mmap:
        """It has no name, so it goes with its last array or with the process."""
        try:
            require_room(self._folder, size, self._written)
            self._written += size
            with tempfile.TemporaryFile(dir=self._folder) as file:
                # A write to a map that finds the disk full would kill the process.
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, size)
                file.truncate(size)
                mapped = mmap.mmap(file.fileno(), size)
        except (OSError, TooLarge) as error:
            if isinstance(error, OSError) and error.errno not in _NO_SPACE:
                raise
            raise Unavailable(
                "disk_full",
                "The job's rows don't fit its memory, and the server's disk is too full to hold "
                "them. Free some space, or raise GLMSERVE_MAX_JOB_MEMORY_BYTES.",
            ) from error
        with self._lock:
            self._files.add(mapped)
        return mapped

    def _mapped(self) -> int:
        return int(getattr(self._process.memory_info(), "shared", 0))

    def _watch(self) -> None:
        while not self.is_done.wait(_LOOK_SECONDS):
            self.trim()

    def trim(self) -> None:
        """Pages that have been read go back to the system's cache. No data is lost by that."""
        self.looked_at = time.monotonic()
        if self._mapped() <= self._least_mapped + self.resident:
            return
        with self._lock:
            files = list(self._files)
        for file in files:
            file.madvise(mmap.MADV_DONTNEED)
        self._least_mapped = min(self._least_mapped, self._mapped())


_job = ContextVar[_Job | None]("spill", default=None)


@contextmanager
def within(memory: int, folder: Path, is_expected: bool) -> Iterator[None]:
    """For work that may have so many bytes. If it `is_expected` to need more, it spills at once."""
    job = _Job(memory, folder)
    token = _job.set(job)
    try:
        if is_expected:
            job.start_spilling()
        yield
    finally:
        job.is_done.set()
        _job.reset(token)


def is_on() -> bool:
    return (job := _job.get()) is not None and job.spills


def keep_up() -> None:
    """Before a block of a wide file is read. On a busy machine, the watch may fall behind."""
    if (job := _job.get()) and job.spills and time.monotonic() > job.looked_at + _LOOK_SECONDS / 2:
        job.trim()


def _on_disk(shape: Shape, dtype: DTypeLike, small: float) -> NDArray[Any] | None:
    if (job := _job.get()) is None:
        return None
    size = int(math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    if not job.spills and size > _TOO_LARGE * job.memory:
        job.start_spilling()
    if not job.spills or size <= small * job.memory:
        return None
    return np.frombuffer(job.new_file(size), dtype).reshape(shape)


def empty(shape: Shape, dtype: DTypeLike = float) -> NDArray[Any]:
    found = _on_disk(shape, dtype, _SMALL)
    return np.empty(shape, dtype) if found is None else found


def seldom_read(shape: tuple[int, ...]) -> NDArray[Any]:
    """`empty`, in a file even if the job doesn't spill, provided that the disk has room."""
    job, size = _job.get(), 8 * math.prod(shape)
    if job is not None and not job.spills and size <= _TOO_LARGE * job.memory:
        with suppress(Unavailable):
            array = np.frombuffer(job.new_file(size)).reshape(shape)
            job.keep_resident(_RESIDENT * size)
            return array
    return empty(shape)


def give_back_freed(only_beside_files: bool = False) -> None:
    """glibc keeps freed memory for later, though it would not put a large array or a file there."""
    job = _job.get()
    if not only_beside_files or (job and job.resident < math.inf):
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)


def full(shape: Shape, value: float) -> NDArray[Any]:
    out = empty(shape)
    out.fill(value)
    return out


def kept(array: Array) -> Array:
    """For an array that lives long, or is one of many."""
    if _job.get() is None:
        return array
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    is_mapped = isinstance(owner, memoryview)
    out: Any = None if is_mapped else _on_disk(array.shape, array.dtype, _SMALL_TO_KEEP)
    if out is None:
        return array
    out[...] = array
    return out  # type: ignore[no-any-return]


def is_one_block(count: int) -> bool:
    return count <= BLOCK_ROWS or not is_on()


def blocks(count: int) -> list[slice]:
    if is_one_block(count):
        return [slice(0, count)]
    return [slice(first, min(first + BLOCK_ROWS, count)) for first in range(0, count, BLOCK_ROWS)]


def by_blocks(count: int, of_block: Callable[[slice], Array]) -> Array:
    """The blocks' results, joined along their last axis."""
    if is_one_block(count):
        return of_block(slice(0, count))
    first, *others = blocks(count)
    found = of_block(first)
    out: Any = empty((*found.shape[:-1], count), found.dtype)
    out[..., first] = found
    for block in others:
        out[..., block] = of_block(block)
    return out  # type: ignore[no-any-return]


def each(function: Callable[..., NDArray[Any]], *arrays: NDArray[Any]) -> NDArray[Any]:
    """A function that treats each row alone, of arrays whose last axis is the rows."""
    if is_one_block(count := arrays[0].shape[-1]):
        return function(*arrays)
    return by_blocks(count, lambda at: function(*(array[..., at] for array in arrays)))


def summed(count: int, of_block: Callable[[slice], Sum]) -> Sum:
    if is_one_block(count):
        return of_block(slice(0, count))
    return reduce(operator.add, map(of_block, blocks(count)))


def take(values: Array, index: Ints) -> Array:
    """Along the last axis. `index` should be a few ascending runs, which a disk reads quickly."""
    if (job := _job.get()) is None or not job.spills:
        return values.take(index, axis=-1)  # type: ignore[return-value]
    out: Any = empty((*values.shape[:-1], len(index)), values.dtype)
    for line, taken in zip(np.atleast_2d(values), np.atleast_2d(out), strict=True):
        job.trim()  # Rows from all over a file map its pages faster than the watch drops them.
        for at in blocks(len(index)):
            taken[at] = line.take(index[at])
    return out  # type: ignore[no-any-return]


def permuted(values: Array, index: Ints) -> Array:
    """`take` in any order. A line at a time is held in memory."""
    if is_one_block(max(values.shape[-1], len(index))):
        return values.take(index, axis=-1)  # type: ignore[return-value]
    out: Any = empty((*values.shape[:-1], len(index)), values.dtype)
    for line, taken in zip(np.atleast_2d(values), np.atleast_2d(out), strict=True):
        held = line.copy()
        for at in blocks(len(index)):
            taken[at] = held.take(index[at])
        del held
    return out  # type: ignore[no-any-return]


def narrow(integers: Ints | Bools, most: int) -> Ints:
    """In the least type that holds ± `most`. NumPy's own is quicker where there is room."""
    return integers.astype(integer_type(most), copy=False)


def integer_type(most: int) -> np.dtype[Any]:
    return np.min_scalar_type(-most - 1) if is_on() else np.dtype(np.intp)


def places(chosen: Bools) -> Ints:
    """`np.flatnonzero`, and `narrow`."""
    if not is_on():
        return np.flatnonzero(chosen)
    out, done = np.empty(np.count_nonzero(chosen), integer_type(len(chosen))), 0
    for block in blocks(len(chosen)):
        found = np.flatnonzero(chosen[block]) + block.start
        out[done : done + len(found)] = found
        done += len(found)
    return out


def counts(codes: Ints, size: int, weights: NDArray[Any] | None = None) -> NDArray[Any]:
    """`np.bincount` of codes under `size`."""
    if size > BLOCK_ROWS and not is_one_block(len(codes)):
        # With a code for each row, a count for each block would take quadratic time.
        out = np.zeros(size, integer_type(len(codes)) if weights is None else float)
        for at in blocks(len(codes)):
            np.add.at(out, codes[at], out.dtype.type(1) if weights is None else weights[at])
        return out
    return summed(
        len(codes),
        lambda at: np.bincount(codes[at], None if weights is None else weights[at], size),
    )


def distinct(values: Array) -> Array:
    parts = [np.unique(values[block]) for block in blocks(len(values))]
    return parts[0] if len(parts) == 1 else np.unique(np.concatenate(parts))  # type: ignore[return-value]


def coded(values: Array) -> tuple[Array, Ints]:
    """The distinct values, and each row's place among them."""
    if is_one_block(len(values)):
        return np.unique(values, return_inverse=True)  # type: ignore[return-value]
    keys = distinct(values)

    def of_block(own: Array) -> Ints:
        seen, inverse = np.unique(own, return_inverse=True)
        return narrow(keys.searchsorted(seen), max(len(keys), 2**16))[inverse]

    return keys, each(of_block, values)


def rows_that_fit(count: int, bytes_a_row: float) -> int:
    """For work that needs its rows all at once."""
    if (job := _job.get()) is None or not job.spills:
        return count
    return min(count, max(int(_FOR_A_SAMPLE * job.memory / bytes_a_row), _FEWEST_IN_A_SAMPLE))


def sample(count: int, bytes_a_row: float) -> Ints | slice:
    """All rows, or else as many as fit: seeded, and ascending."""
    if (size := rows_that_fit(count, bytes_a_row)) == count:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False, shuffle=False))
