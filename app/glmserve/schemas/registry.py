"""Stored models as lists show them, and the names that they are served under."""

from datetime import datetime

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from glmserve.json_types import Answer, FamilyName
from glmserve.model.families import family_of
from glmserve.schemas.report import Scores

LEARNED_PENALTY = "learned"


class ModelOutline(Answer):
    """The little that is read of each model to list it. An imported model has no fit."""

    target: str
    family: FamilyName
    total_column: str | None = Field(None, exclude_if=lambda value: value is None)
    """Set if a binomial predicts a share."""
    imported: bool = False
    dataset: str | None = None
    penalty: str | None = None
    """A classical fit's `penalty.kind`, or `learned` for the additive model."""
    lambda_: float | None = Field(None, alias="lambda")
    l1_ratio: float | None = None
    test: Scores | None = None
    """The scores on the test rows."""
    history_steps: int | None = None
    """Spares reading the history to see that it is short enough. 0.1.0 didn't store it."""

    @property
    def metric(self) -> str:
        """The one that lists show. Higher is better. 0.1.0 stored no pseudo R²."""
        metric = family_of(self.family, self).headline_metrics[0]
        return (
            "r2" if metric == "pseudo_r2" and self.test and self.test.pseudo_r2 is None else metric
        )

    @property
    def score(self) -> float | None:
        return getattr(self.test, self.metric, None)


class ModelIdentity(Answer):
    id: str
    name: str | None
    version: int | None
    created_at: datetime


class ModelSummary(ModelIdentity, ModelOutline):
    history_steps: SkipJsonSchema[int | None] = Field(None, exclude=True)


class NamedModel(Answer):
    name: str
    live_version: int
    """The version that the name serves."""
    live_model_id: str
    previous_version: int | None
    """The version that a rollback would make live."""
    versions: list[ModelSummary]
    """Newest first."""
