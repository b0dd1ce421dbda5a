"""The types that JSON documents are built from."""

import operator
from functools import partial
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from pydantic import ConfigDict, Field

from glmserve.documented import Documented

ColumnType: TypeAlias = Literal["number", "category", "date", "text"]
# Stated here, apart from their classes, so that reading a spec needs no NumPy.
FamilyName: TypeAlias = Literal[
    "gaussian",
    "binomial",
    "multinomial",
    "poisson",
    "negative_binomial",
    "gamma",
    "tweedie",
    "quantile",
    "cox",
]
TransformName: TypeAlias = Literal["sqrt", "log", "log1p"]
DatePart: TypeAlias = Literal[
    "month", "weekday", "hour", "day", "day_of_year", "nth_weekday", "last_weekday"
]
Label: TypeAlias = int | float | str
Item = TypeVar("Item")


class Strict(Documented):
    """Something that a client sends: unknown keys and non-finite numbers are refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, serialize_by_alias=True)


class Answer(Documented):
    """Something that the service sends. An undefined figure is written as null."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)


class Notice(Answer):
    """A warning: the work was done, but something deserves a look."""

    code: str
    detail: str
    column: str | None = None


class Problem(Answer):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable; programs can rely on it."""
    detail: str
    """The cause and the fix."""
    field: str | None = Field(None, exclude_if=lambda value: value is None)
    """The option to change, such as `split.test_size`, if the failure is about one."""


class Page(Answer, Generic[Item]):
    items: list[Item]
    total: int
    offset: int
    limit: int


def _unless(default: Any, **rules: Any) -> Any:
    """A field that is written only when it says something."""
    return Field(default, exclude_if=partial(operator.eq, default), **rules)


class ValueFormat(Strict):
    """How a column's cells were written, so that later cells are read the same way.

    The defaults are how 0.1.0 read every column.
    """

    decimal: Literal[".", ","] = "."
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    missing_tokens: list[str] = Field(default_factory=list)
    unit: str | None = Field(default=None, min_length=1, max_length=20)
    """What followed the numbers, such as kg. A later cell may have it or not."""
    version: Literal[1, 2] = _unless(1)
    """2 knows more spellings, and refuses a sign or a duration that the column didn't have."""
    symbol: str | None = _unless(None, min_length=1, max_length=20)
    """The numbers' currency, or %."""
    odd_units: list[str] = _unless([], max_length=100)
    """A number with one of these units or currencies is a gap."""
    fractions: bool = _unless(False)
    """Whether 12% is 0.12, and not 12."""
    scales: bool = _unless(False)
    """Whether 1.9K is 1900."""
    bounds: bool = _unless(False)
    """Whether <0.5 and 90+ are read, as their limits."""
    flags: bool = _unless(False)
    """Whether a flag may follow a number, as in `12.5 p`."""
    both_marks: bool = _unless(False)
    """Whether points and commas are both decimal marks."""
    duration: Literal["h:mm", "m:ss", "h:mm:ss"] | None = _unless(None)
    """If set, durations and times of day are seconds. With h:mm:ss, 12:30 is refused."""
    first_year: int = _unless(1969, ge=1, le=9900)
    """A year of two digits lies in the hundred years from this one."""
    local_time: bool = _unless(False)
    """Whether a time with an offset is read as its clock shows it, and not moved to UTC."""
    had_offsets: bool = _unless(False)
    """Whether that made a difference to the file's times. It changes no reading."""
    yes_no: bool = _unless(False)
    """Whether all words for yes are one value, and all words for no another: 1 and 0, or levels."""
    blank_is_no: bool = _unless(False)
    """Whether the column holds a tick for yes, and nothing for no."""

    def for_reader(self) -> dict[str, Any]:
        """The arguments of a `CellReader`."""
        return self.model_dump(exclude={"had_offsets"})
