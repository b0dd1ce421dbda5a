"""A model's scores on labelled rows."""

from typing import Literal, TypeAlias

from pydantic import Field

from glmserve.json_types import Answer, Label, Notice

Count: TypeAlias = int | float
"""A number of rows, or their total weight."""
ReportSource: TypeAlias = Literal["test", "out_of_fold", "train", "dataset"]


class Scores(Answer):
    """Classification fills those from `accuracy` on. Row weights count in all.

    With two classes the figures are the positive class's; with more, macro averages.
    """

    mse: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    deviance: float | None = None
    pinball: float | None = None
    pseudo_r2: float | None = None
    share_below: float | None = None
    """These three are a quantile model's: its loss, the share of a constant's loss that it saves,
    and the share of the targets that are at or below their prediction. A model of counts or
    amounts has a `pseudo_r2` too: the share of the baseline's deviance that it saves."""
    concordance: float | None = None
    """A Cox model's: of two rows, how often the one with the higher risk had its event first."""
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    roc_auc: float | None = None
    average_precision: float | None = None
    log_loss: float | None = None


class Interval(Answer):
    """A 95% confidence interval."""

    lower: float
    upper: float


class Metrics(Answer):
    train: Scores
    test: Scores | None
    baseline: Scores | None
    """The intercept-only model on the test rows."""
    intervals: dict[str, Interval] = {}
    """For the test figures, by name."""
    intervals_withheld: dict[str, str] = {}
    """Why a figure has none."""
    class_weighted: Scores | None = None
    """The test figures with the class weights applied too, if the spec has them."""


class ConfusionMatrix(Answer):
    labels: list[Label]
    counts: list[list[Count]]
    """Rows are actual classes, columns predicted ones."""


class RocCurve(Answer):
    """From (0, 0), whose threshold is null, to (1, 1). A long curve is thinned."""

    false_positive_rate: list[float]
    true_positive_rate: list[float]
    thresholds: list[float | None]


class PrCurve(Answer):
    """By rising recall. A long curve is thinned."""

    recall: list[float]
    precision: list[float]
    thresholds: list[float]


class Calibration(Answer):
    """Rows in up to ten bins of similar weight, by probability.

    With more than two classes, a row's probability is that of its predicted class.
    """

    predicted: list[float]
    """The bin's mean probability."""
    observed: list[float]
    """The share of the bin for which the prediction came true."""
    counts: list[Count]


class ClassReport(Answer):
    """One class against the rest."""

    label: Label
    support: Count
    precision: float | None
    recall: float | None
    f1: float | None
    roc_auc: float | None
    average_precision: float | None
    roc_curve: RocCurve | None
    pr_curve: PrCurve | None


class PredictedVsActual(Answer):
    """Every row, or a sample that holds the largest errors."""

    actual: list[float]
    predicted: list[float]


class Residuals(Answer):
    """Actual less predicted. All but `values` describe every row."""

    values: list[float]
    """Of the rows in `predicted_vs_actual`."""
    mean: float
    standard_deviation: float
    median_size: float | None = None
    """Half of the residuals are no larger, whatever their sign. 0.1.0 didn't store it."""
    minimum: float
    maximum: float
    edges: list[float]
    counts: list[Count]
    """The histogram between the edges."""


class Coverage(Answer):
    """How the model's prediction intervals fare on these rows."""

    level: float
    coverage: float
    """The share of rows inside their interval."""
    mean_width: float | None


class Band(Answer):
    """Totals over some rows, with row weights. For two classes, they count the positive one."""

    label: str
    rows: int
    exposure: float | None
    """Without an exposure column, each row has 1."""
    actual: float | None
    predicted: float | None
    ratio: float | None
    """Actual over predicted."""


class ColumnBalance(Answer):
    name: str
    bands: list[Band]


class Balance(Answer):
    """Actual beside predicted."""

    total: Band
    gini: float | None
    """1 for the best order of the rows by their rate, and 0 for a random one."""
    ks: float | None
    """For two classes: the largest gap between their distributions of the probability."""
    deciles: list[Band]
    """Tenths of the exposure, by rising predicted rate. Tied rows stay together."""
    columns: list[ColumnBalance]
    columns_left_off: int


class RiskGroup(Answer):
    label: str
    rows: int
    events: Count
    observed: list[float | None]
    """Kaplan and Meier's estimate. Null once no row of the group is followed any longer."""
    predicted: list[float]


class SurvivalCurves(Answer):
    """The share with no event up to each time, for each third of the rows by predicted risk."""

    times: list[float]
    groups: list[RiskGroup]


class Report(Answer):
    source: ReportSource
    """The rows that were scored. A model without test rows reports on its training rows:
    by their out-of-fold predictions, if it had folds."""
    rows: int
    training_rows: int | None = Field(None, exclude_if=lambda value: value is None)
    """On a dataset: how many of `rows` the model was trained on. Absent if that is unknown."""
    metrics: Scores
    baseline: Scores
    """The intercept-only model, learned on the training rows, on the same rows."""
    intervals: dict[str, Interval] = {}
    """For `metrics`, by name."""
    intervals_withheld: dict[str, str] = {}
    """Why a figure has none."""
    class_weighted: Scores | None = None
    """`metrics` with the class weights applied too, if the spec has them."""
    predicted_vs_actual: PredictedVsActual | None = None
    residuals: Residuals | None = None
    interval_coverage: Coverage | None = None
    balance: Balance | None = None
    """For a model that predicts a mean, or two classes. A Cox model's counts events."""
    survival: SurvivalCurves | None = None
    positive_class: Label | None = None
    threshold: float | None = None
    """A row is positive when its probability is at least this."""
    confusion_matrix: ConfusionMatrix | None = None
    roc_curve: RocCurve | None = None
    """For two classes, as is `pr_curve`. With more, each of `per_class` has its own."""
    pr_curve: PrCurve | None = None
    calibration: Calibration | None = None
    per_class: list[ClassReport] | None = None
    """For more than two classes."""
    warnings: list[Notice] = []


class Tally(Answer):
    """The weight of each class's rows whose probability is at least each cut."""

    cuts: list[float]
    """Ascending; the first has every row at or above it."""
    positives: list[float]
    negatives: list[float]
    complete: bool
    """Whether every probability is a cut, which makes every threshold exact."""


class Evidence(Answer):
    """What a model keeps so as to report at any threshold, and on other rows."""

    report: Report
    baseline_intercepts: list[float]
    weight_column: str | None = None
    class_weights: list[float] | None = None
    """In the order of the classes."""
    effective_rows: float
    """The sample size that the report's rows stand for."""
    tally: Tally | None = None
    baseline_tally: Tally | None = None
