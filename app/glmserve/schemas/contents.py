"""Small requests and answers about stored datasets, models and names."""

from typing import Annotated, Literal

from pydantic import Field

from glmserve.json_types import Answer, Label, Strict
from glmserve.model.inputs import Input
from glmserve.schemas.registry import ModelSummary

Version = Annotated[int, Field(ge=1, lt=10**9)]


class Rows(Answer):
    rows: list[dict[str, int | float | str | None]]
    """As they were read. A gap is null, and dates are ISO."""
    total: int
    offset: int
    limit: int
    """Lower than asked for where the page would have over a million cells."""


class ImportedModel(ModelSummary):
    """A model made from a JSON export. It predicts, and has no record of its training."""

    inputs: list[Input]
    classes: list[Label] | None


class EvaluationRequest(Strict):
    dataset: str
    """Labelled rows: a dataset's id, or the name of a built-in."""


class Retraining(Strict):
    dataset: str
    """The rows to train on: a dataset's id, or the name of a built-in."""


class Promotion(Strict):
    version: Version
    """The version that the name is to serve."""
    expected_live_version: Version | None = None
    """Refuse with 409 if another version is live by now."""
    force: bool = False
    """Promote it even if it predicts something else, or needs other columns."""


class Rollback(Strict):
    version: Version | None = None
    """Refuse with 409 unless the rollback goes back to this version."""
    expected_live_version: Version | None = None
    """Refuse with 409 if another version is live by now."""


class Health(Answer):
    status: Literal["live", "ready"]
