"""What a model keeps of its rows for its page, which must outlive the dataset."""

from glmserve.json_types import Answer, DatePart
from glmserve.schemas.fit import CvCurve, LambdaPath

TERMS_SHOWN = 1_000
"""The most that a page takes of a model's terms."""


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


class Abridgement(Answer):
    """A classical fit's records, with only the terms that are strong enough for its page."""

    coefficients: dict[str, float] | dict[str, dict[str, float]]
    ratios: dict[str, float | None] | None
    term_deviations: dict[str, float]
    path: LambdaPath
    cv: CvCurve | None
    """Without its stability."""
    terms: int
    used_terms: int
    path_weights: int
    """All three count those that were left off too."""


class Sketch(Answer):
    row_shares: list[RowShares]
    """Of the strongest columns."""
    term_deviations: dict[str, float]
    """A classical fit's: the standard deviation of what each coefficient multiplies."""
    test_values_digest: str | None
    """Equal for models whose test rows hold the same values, from whichever upload."""
    abridgement: Abridgement | None = None
    """Of a fit with so many weights that its own records would be slow to read."""
