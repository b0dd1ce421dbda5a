"""Temporary folders that come back even if their process is killed.

A process locks each folder that it uses. The lock ends with the process, so a sweep can tell at
once which folders have no owner.
"""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = ".glmserve-scratch-"
_SHARED_MEMORY = Path("/dev/shm")
# A folder is empty until it is locked.
_UNLOCKED_SECONDS = 60


def memory_folder() -> Path:
    """Where a few small files can go while the disk is full."""
    return _SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else Path(tempfile.gettempdir())


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    sweep_scratch(parent)
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
    with ExitStack() as lock:
        try:
            with suppress(OSError):  # Where there are no locks, no sweep gets one either.
                lock.enter_context(_locked(folder, fcntl.LOCK_SH))
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def scratch_parent(file: Path, otherwise: Path) -> Path:
    """Where copies of a file go: beside it, if it is temporary too."""
    return file.parent if file.parent.name.startswith(PREFIX) else otherwise


def sweep_scratch(parent: Path) -> None:
    """Removes the folders of processes that have died."""
    for folder in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):
            if any(folder.iterdir()) or folder.stat().st_mtime < time.time() - _UNLOCKED_SECONDS:
                with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
