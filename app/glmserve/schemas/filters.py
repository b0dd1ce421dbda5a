"""Which items of a list are wanted, and in which order."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from glmserve.documented import Documented
from glmserve.json_types import FamilyName
from glmserve.schemas.job import JobStatus

Search = Annotated[str, Field(max_length=200)]
Offset = Annotated[int, Field(ge=0, lt=2**31, description="How many to skip.")]


class Paging(Documented):
    """Joins a filter, as FastAPI takes only one group of query keys."""

    offset: Offset = 0
    limit: int = Field(50, ge=1, le=1_000, description="How many to give at most.")


class Filter(Documented):
    model_config = ConfigDict(frozen=True)


class DatasetFilter(Filter):
    search: Search | None = None
    """Words that must each be part of the name or the id, in any case."""
    sort: Literal["newest", "oldest", "name", "rows"] = "newest"
    """`rows` puts the longest table first."""


class JobFilter(Filter):
    search: Search | None = None
    """Words that must each be part of the name, the target, the dataset's name or an id."""
    status: JobStatus | None = None
    sort: Literal["newest", "oldest", "target", "duration"] = "newest"
    """`duration` puts first the job that took longest."""


class ModelFilter(Filter):
    search: Search | None = None
    """Words that must each be part of `name@version`, the target, the family, the penalty, the
    dataset's name or an id."""
    dataset: str | None = None
    """Only those trained on this."""
    name: str | None = None
    """Only the versions of this name."""
    family: FamilyName | None = None
    live: bool | None = None
    """Only those that a name serves, or only the others."""
    sort: Literal["newest", "oldest", "name", "score"] = "newest"
    """`name` takes the target of a model without one. `score` puts the best test score first."""


class NameFilter(Filter):
    search: Search | None = None
    """Words that must each be part of the name, in any case."""
    sort: Literal["name", "newest"] = "name"
    """`newest` goes by each name's latest version."""


class DatasetQuery(DatasetFilter, Paging):
    pass


class JobQuery(JobFilter, Paging):
    pass


class ModelQuery(ModelFilter, Paging):
    pass


class NameQuery(NameFilter, Paging):
    pass
