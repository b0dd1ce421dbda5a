"""A version of a name, scored beside the live one."""

from typing import Literal

from glmserve.json_types import Answer, Notice
from glmserve.schemas.report import Scores


class LossDifference(Answer):
    """The version's mean loss minus the live one's, with its 95% interval. Below 0 is better."""

    loss: str
    """What both were scored by, such as squared error or log loss."""
    live_loss: float
    estimate: float
    lower: float
    upper: float


class VersionComparison(Answer):
    name: str
    version: int
    live_version: int
    verdict: Literal["better", "worse", "no_clear_difference", "not_comparable"]
    """Of `version`, by whether the interval of `difference` holds 0."""
    detail: str
    """The verdict in words, or why there is none and how to get one."""
    dataset: str | None = None
    rows: int = 0
    """Those of the dataset that both were scored on, and neither was trained on."""
    scores: Scores | None = None
    live_scores: Scores | None = None
    difference: LossDifference | None = None
    breaking_changes: list[str] = []
    """Why a promotion would need force."""
    warnings: list[Notice] = []
