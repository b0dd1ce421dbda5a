"""What a model keeps of its rows for its page, which must outlive the dataset."""

from glmserve.json_types import Answer, DatePart


class RowShares(Answer):
    """How the training rows spread over a column, or a part of a date. Gaps have no share."""

    column: str
    part: DatePart | None = None
    shares: list[float]
    """A category has one for each of its input's levels."""
    values: list[float] = []
    """A number that has few, or is a code, has a share for each."""
    edges: list[float] = []
    """Any other has a histogram."""


class Sketch(Answer):
    row_shares: list[RowShares]
    """Of the strongest columns."""
    term_deviations: dict[str, float]
    """A classical fit's: the standard deviation of what each coefficient multiplies."""
    test_values_digest: str | None
    """Equal for models whose test rows hold the same values, from whichever upload."""
