"""What a client is told when the disk or the table storage fails."""

import logging

from glmserve.disk import NO_ROOM
from glmserve.errors import Unavailable

logger = logging.getLogger(__name__)


def disk_full() -> Unavailable:
    return Unavailable("disk_full", "The server's disk is full. Free some space and try again.")


def file_failure(error: OSError) -> Unavailable:
    """The cause goes to the log alone: it may name paths and hosts."""
    logger.warning("Storage failed: %s", error)
    if error.errno in NO_ROOM:
        return disk_full()
    return Unavailable("storage_unavailable", "The table storage can't be reached. Try again.")
