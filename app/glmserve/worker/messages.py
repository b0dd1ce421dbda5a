"""What a worker and its child say to each other, over their private socket.

The child gets the settings, then orders. It answers each order with any number of `Progress`
messages and one `Outcome`.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, TypeAlias

from glmserve.errors import GlmserveError

if TYPE_CHECKING:
    from glmserve.store.documents import ModelDocuments


class Word(Enum):
    READY = auto()
    """From the child: it has imported its code."""
    WARM = auto()
    """From the child: it has loaded every kernel."""
    STOP = auto()
    """From the worker: give up the job."""
    STOPPED = auto()
    """From the child: it has."""


@dataclass(frozen=True, slots=True)
class Order:
    job_id: str
    spec_json: bytes
    dataset_json: bytes | None
    threads: int


@dataclass(frozen=True, slots=True)
class Trained:
    model: "ModelDocuments"
    fit_s: float


Outcome: TypeAlias = Trained | GlmserveError
