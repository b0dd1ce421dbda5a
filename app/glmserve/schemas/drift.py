"""What a model keeps of its training rows, and how other rows compare with it."""

from datetime import date
from typing import Literal

from pydantic import Field

from glmserve.json_types import Answer, ColumnType, Label, Strict


class Distribution(Answer):
    """The bins of one input, or of the prediction, and the training rows in each."""

    name: str
    kind: Literal["number", "date", "levels", "text"]
    starts: list[float] = Field(default_factory=list)
    """Of a number's or a date's bands, or of a text's bands of length."""
    high: float | None = None
    """Where a number's last band ends. One of very few rows has no end."""
    is_exact: bool = False
    """Whether each band had a single value."""
    common: list[int] = Field(default_factory=list)
    """The levels that have a bin of their own, by their positions in the model."""
    groups: int = 0
    """The bins that the other levels, or the texts of one length, are dealt into."""
    counts: list[int] = Field(default_factory=list)


class Distributions(Answer):
    rows: int
    """The training rows that were counted: all, or a sample."""
    columns: list[Distribution]
    prediction: Distribution
    mean_predictions: list[float] = []
    """By output."""
    mean_contributions: list[list[float]] = []
    """By output, and then by column."""
    variances: list[float] = []
    """By column: of its contributions, summed over the outputs."""
    steps: list[float] = []
    """By column: stored sums of contributions are whole multiples of this."""
    typical_etas: list[list[float]] = []
    """By output: a few linear predictors that stand for all."""


class DriftRequest(Strict):
    dataset: str
    """A dataset's id, or the name of a built-in. It needs no target."""


class BinShares(Answer):
    label: str
    training_share: float
    share: float


class Stability(Answer):
    psi: float | None
    """The population stability index. 0 is no change. Null without rows."""
    p_value: float | None
    """The chance of so large a difference between two samples of one distribution."""
    drifted: bool
    """Whether the index is 0.1 or more, and too large for chance among this many columns."""
    bins: list[BinShares]
    """Those that have a row on either side."""


class ColumnDrift(Stability):
    name: str
    type: ColumnType
    effect: float | None
    """How far this column moved the mean prediction, in the prediction's units."""


class PredictionDrift(Stability):
    """Its bins hold the predictions as they would be without the rows' dates."""

    class_: Label | None = Field(alias="class")
    """For a classifier, the means and effects are of this class's probability: the positive
    class, or the one of many that moved most."""
    training_mean: float
    mean: float | None
    unexplained: float | None
    """The change of the mean less all effects. No single column accounts for it."""


class Drift(Answer):
    model_id: str
    rows: int
    training_rows: int
    """Those that the model's record counts: all, or a sample."""
    drifted: bool
    """Whether any column has, or the prediction."""
    summary: str
    """The verdict and its causes, in words."""
    prediction: PredictionDrift
    columns: list[ColumnDrift]
    """Those that drifted come first, and then the largest effects."""
    columns_left_out: int
    """The weakest inputs of a very wide model, which has no record of them."""


class DayDrift(Answer):
    day: date
    rows: int
    drifted: bool
    prediction_psi: float
    mean: float
    """Of the predictions."""
    drifted_columns: list[str]


class VersionRows(Answer):
    version: int
    rows: int


class TrafficDrift(Drift):
    """Of the rows that one version of a name has predicted. Days are those of UTC."""

    name: str
    version: int
    since: date
    until: date
    days: list[DayDrift]
    """Each day that had rows, judged by itself. Oldest first."""
    versions: list[VersionRows]
    """Every version that has counts for these days. Newest first."""
