"""Compiled kernels on the disk. Whatever is wrong with the cache, the worst is a compilation.

Numba's own cache fails on a read-only folder and on a damaged file, notices a change only in a
kernel's own source file, and lets every process compile the same kernel at once.
"""

import fcntl
import hashlib
import inspect
import logging
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numba
import platformdirs
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

KernelName: TypeAlias = tuple[str, str]
"""Its module's and its own."""

_WANTED = ".wanted"
# Whoever compiles may be frozen.
_PATIENCE_SECONDS = 120
_CHECKSUM_BYTES = hashlib.sha256().digest_size

logger = logging.getLogger(__name__)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _version() -> str:
    """Kernels call each other across files, so a change to any of them changes all."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return _digest(sources, numba.__version__, sys.implementation.cache_tag)


@cache
def _folders() -> list[Path]:
    """All are read, and the last is written. That is a temporary one if the usual one can't be."""
    usual = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("glmserve"))
    with suppress(OSError):
        (usual / _version()).mkdir(parents=True, exist_ok=True)
        if os.access(usual / _version(), os.W_OK):
            return [usual / _version()]
    with suppress(OSError):
        spare = Path(tempfile.gettempdir(), f"glmserve-kernels-{os.getuid()}-{_version()}")
        spare.mkdir(mode=0o700, exist_ok=True)
        # Its files are code that will be run, and another user may have made it first.
        if (found := spare.lstat()).st_uid == os.getuid() and not found.st_mode & 0o077:
            return [usual / _version(), spare]
    return [usual / _version()]


def _files(pattern: str) -> Iterator[Path]:
    for folder in _folders():
        with suppress(OSError):
            yield from folder.glob(pattern)


def has_kernels() -> bool:
    return any(_files("*.nbc"))


def _write(path: Path, pickled: bytes) -> None:
    """A reader that meets half of it, as after a crash, knows by the checksum."""
    path.write_bytes(hashlib.sha256(pickled).digest() + pickled)


def _read(path: Path) -> Any:
    stored = path.read_bytes()
    checksum, pickled = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if checksum != hashlib.sha256(pickled).digest():
        raise ValueError("it is damaged")
    return pickle.loads(pickled)


def wanted() -> Iterator[tuple[Path, KernelName, Any]]:
    """The kernels that some process will soon need, each with its note's path and its signature."""
    if os.access(_folders()[-1], os.W_OK):
        for path in sorted(_folders()[-1].glob(f"*{_WANTED}")):
            with suppress(OSError, ValueError):
                name, signature = _read(path)
                yield path, name, signature


@contextmanager
def if_free(name: str) -> Iterator[bool]:
    """Whether nobody else holds this name. If so, it is held until the block ends."""
    with ExitStack() as held:
        try:
            lock = held.enter_context((_folders()[-1] / f"{name}.lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = True
        except OSError as error:
            is_free = not isinstance(error, BlockingIOError)
        yield is_free


class KernelCache:
    """Takes the place of a dispatcher's `_cache`. A file holds one signature, for one CPU."""

    def __init__(self, function: Callable[..., Any]) -> None:
        assert not function.__closure__, "Its name wouldn't tell it from its siblings."
        source = Path(inspect.getfile(function)).read_bytes()
        self._name = f"{function.__name__}-{_digest(function.__qualname__, source)}"

    @property
    def cache_path(self) -> str:
        return str(_folders()[-1])

    def if_free(self) -> AbstractContextManager[bool]:
        return if_free(self._name)

    @contextmanager
    def alone(self, meanwhile: Callable[[], bool]) -> Iterator[None]:
        """While one process compiles the kernel, the others do other work, and then load it."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            with self.if_free() as is_free:
                if is_free or time.monotonic() > deadline:
                    yield
                    return
            if not meanwhile():
                time.sleep(0.003)

    def want(self, name: KernelName, signature: Any, codegen: Any) -> bool:
        """Adds it to the `wanted` ones. False if it is there already, or couldn't be shared."""
        file = Path(self._file_name(signature, codegen))
        if not any(_files(file.name)):
            with suppress(OSError):
                _write(_folders()[-1] / file.with_suffix(_WANTED), dumps((name, signature)))
                return True
        return False

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # All that loading needs of `context.refresh`, which is slow.
        for folder in _folders():
            path = folder / self._file_name(signature, context.codegen())
            try:
                return CompileResult._rebuild(context, *_read(path))
            except (FileNotFoundError, NotADirectoryError):
                pass
            except Exception as error:
                logger.warning("The kernel in %s can't be used: %s", path, error)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        assert not compiled.library.has_dynamic_globals, "It holds addresses of this process."
        content = dumps(compiled._reduce())
        path = _folders()[-1] / self._file_name(signature, compiled.codegen)
        try:
            _write(path, content)
            path.with_suffix(_WANTED).unlink(missing_ok=True)
        except OSError as error:
            logger.warning("A kernel can't be kept for the next process: %s", error)

    def _file_name(self, signature: Any, codegen: Any) -> str:
        return f"{self._name}-{_digest(str(signature), codegen.magic_tuple())}.nbc"
