"""Keeps one large file from filling the disk that the database and other requests need."""

import errno
import shutil
from pathlib import Path

from glmserve.errors import Unavailable

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_ALWAYS_ALLOWED = 16 * 2**20
_MOST_KEPT_FREE = 2**30


def require_room(folder: Path, size: int, written: int = 0) -> None:
    """Before `size` bytes are added to a file there that has `written` already."""
    if written + size < _ALWAYS_ALLOWED:
        return
    usage = shutil.disk_usage(folder)
    if usage.free - size < min(_MOST_KEPT_FREE, usage.total // 20):
        raise Unavailable(
            "disk_full",
            "The server's disk has too little room for this file and its table. "
            "Send fewer rows or columns, or free some space.",
        )
