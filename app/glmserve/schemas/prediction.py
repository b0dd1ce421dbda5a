"""Requests for predictions, their answers, and a model's effect curves."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from glmserve.json_types import Answer, DatePart, Label, Notice, Strict

Cell: TypeAlias = float | str | bool | None
AnswerFormat: TypeAlias = Literal["json", "csv", "parquet", "arrow", "arrow_stream"]
MEDIA_TYPES: dict[AnswerFormat, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
    "arrow_stream": "application/vnd.apache.arrow.stream",
}


class PredictOptions(Strict):
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    """Two classes only: the probability from which a row is positive. Left out: the model's."""
    interval: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Regression only: add bounds that hold this share of new rows, such as 0.9."""
    times: list[Annotated[float, Field(ge=0)]] = Field([], max_length=200)
    """Cox only: add the chance of no event up to each of these times, in the target's unit."""
    explain: bool = False
    """Add each column's contribution to the linear predictor."""
    reasons: Annotated[int, Field(ge=1, le=100)] | None = None
    """Add up to so many of the columns that move each row most, in order."""
    id_column: Annotated[str, Field(min_length=1)] | None = None
    """Copy this column of the request into the answer."""
    trial: bool = False
    """Leave these rows out of the counts by which a name's drift is judged."""

    @property
    def needs_contributions(self) -> bool:
        return self.explain or self.reasons is not None


class PredictRequest(Strict):
    rows: list[dict[str, Cell]] = Field(min_length=1)
    """Each row needs every column that the model was trained with. A null is filled."""


class Explanation(Answer):
    """`base` and the contributions sum to `linear_predictor`."""

    base: float
    """The mean of the linear predictor over the training rows."""
    contributions: dict[str, float]
    """By input column."""
    linear_predictor: float
    """The prediction before the link or the target transform is undone."""
    words: dict[str, dict[str, float]] | None = None
    """By text column, the words and pairs that the row holds, with their weights, largest first."""


class Reason(Answer):
    column: str
    contribution: float
    """To the linear predictor. For multinomial, the predicted class's less the classes' mean."""


class PredictAnswer(Answer):
    """A list has one entry a row, but for `classes`, `times` and `warnings`. What doesn't apply
    is absent."""

    model_id: str
    """The model that answered, which matters when it was asked for by name."""
    ids: list[Cell] | None = None
    predictions: list[Label]
    classes: list[Label] | None = None
    probabilities: list[list[float]] | None = None
    """In the order of `classes`."""
    lower: list[float] | None = None
    upper: list[float] | None = None
    times: list[float] | None = None
    survival: list[list[float]] | None = None
    """In the order of `times`."""
    explanations: list[Explanation] | list[dict[str, Explanation]] | None = None
    """For multinomial, a row has one a class."""
    reasons: list[list[Reason]] | None = None
    """Largest first, whatever the sign. A column that doesn't move the row is left out."""
    warnings: list[Notice]


class EffectAxis(Answer):
    column: str
    part: DatePart | None = None
    """Set when the points are a part of a date, such as months (1 to 12), weekdays (0 is Monday)
    or hours."""
    kind: Literal["number", "date", "levels"]
    """number and date are drawn as lines. levels are separate, as categories and codes are."""
    points: list[float] | list[str]
    """Ascending along a line, at steps that may be uneven. Dates are ISO."""
    labels: list[str] | None = None
    """A date part's points in words, such as `25 Dec` or `4th Thu of Nov`."""
    of_words: bool = False
    """Whether the levels are a text's words, several of which can add to one row."""
    left_off: int = 0
    """How many levels with a weaker effect are not among the points."""


class Effect(Answer):
    """What a column, or a pair, adds to the linear predictor, relative to the average row."""

    axes: list[EffectAxis]
    """One, or two for a pair."""
    label: Label | None = Field(None, alias="class")
    """For multinomial, the class whose linear predictor this is."""
    values: list[float] | list[list[float]]
    """One a point. For a pair, [i][j] is at the first axis's point i and the second's point j,
    and holds both columns' own effects as well as their product."""
    interaction: list[list[float]] | None = None
    """A pair's `values` without the columns' own effects."""
    missing: float | None = None
    """A single column's effect when its value is missing."""
    interacts_with: list[str] = []
    """A single column's curve leaves out its products with these: see the pairs."""
    spread: float | None = None
    """That of the additive model's term. A pair's leaves out the columns' own effects."""
    share_in_pairs: float | None = None
    """How much of the variance of a single column's terms lies in its pairs. Near 1, the curve
    says little by itself."""
    classes_left_off: int = 0
    """How many classes, which these axes move less, have no effect in the answer."""


class Effects(Answer):
    scale: str
    """What the values are measured in, such as `log odds of yes`."""
    effects: list[Effect]
    """Single columns, then pairs from the strongest down."""
    pairs_left_off: int = 0
    """How many weaker pairs of these columns are not among them."""
