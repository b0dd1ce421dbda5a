"""A training job."""

from datetime import datetime
from typing import Literal, TypeAlias

from glmserve.json_types import Answer, Problem
from glmserve.schemas.spec import Spec

JobStatus: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE: tuple[JobStatus, ...] = ("queued", "running")


class Progress(Answer):
    """What training says about itself as it goes."""

    stage: str
    progress: float
    """From 0 to 1."""
    loss: float | None = None
    """The latest cross-validated score or training loss."""


class Timings(Answer):
    queued_s: float | None = None
    fit_s: float | None = None
    """From the loaded table to the chosen model: features, cross-validation and the final fit."""
    total_s: float | None = None


class Job(Answer):
    id: str
    status: JobStatus
    stage: str
    progress: float
    loss: float | None = None
    model_id: str | None
    comparison: str | None = None
    """For a named model: the route that scores it beside the name's live version."""
    error: Problem | None
    timings: Timings
    spec: Spec
    created_at: datetime

    @property
    def has_ended(self) -> bool:
        return self.status not in ACTIVE
