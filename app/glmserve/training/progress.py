"""How a job's progress is shared among the steps after its search."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from glmserve import spill
from glmserve.schemas.job import Progress

OnProgress: TypeAlias = Callable[[Progress], None]
LateStage: TypeAlias = Literal["summary", "evaluation", "checks", "records"]

SEARCHED, FITTED = 0.9, 0.98
_SPANS: dict[LateStage, tuple[float, float]] = {
    "summary": (FITTED, 0.99),
    "evaluation": (0.99, 0.993),
    "checks": (0.993, 0.996),
    "records": (0.996, 1.0),
}
# Where a job that spills stands when it has searched and fitted. The default model searches on
# some of the rows, and so spends more of its time afterwards.
_SPILLED_CLASSICAL, _SPILLED_ADDITIVE = (0.8, 0.85), (0.55, 0.8)


def late(stage: LateStage, share: float = 0) -> Progress:
    """After the final fit, when so much of a stage is done."""
    start, end = _SPANS[stage]
    return Progress(stage=stage, progress=start + (end - start) * share)


def within(
    on_progress: OnProgress, start: float, end: float, stage: str | None = None
) -> OnProgress:
    """For a fit that is only a part of the job."""

    def report(own: Progress) -> None:
        share = start + (end - start) * own.progress
        on_progress(Progress(stage=stage or own.stage, progress=share, loss=own.loss))

    return report


def paced(on_progress: OnProgress, is_additive: bool) -> OnProgress:
    """For a whole job. It never goes back, and leaves room for the last passes over many rows."""
    marks = _SPILLED_ADDITIVE if is_additive else _SPILLED_CLASSICAL
    spills, reached = spill.is_on(), 0.0

    def report(own: Progress) -> None:
        nonlocal reached
        share = own.progress
        if spills:
            share = float(np.interp(share, (0, SEARCHED, FITTED, 1), (0, *marks, 1)))
        reached = max(reached, share)
        on_progress(
            own if reached == own.progress else own.model_copy(update={"progress": reached})
        )

    return report
