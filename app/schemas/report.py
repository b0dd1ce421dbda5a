"""A model's scores on labelled rows."""

from app.schemas.common import Answer, Label, Notice


class Scores(Answer):
    """Regression fills the first five, classification the rest."""

    mse: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    deviance: float | None = None
    accuracy: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    roc_auc: float | None = None
    average_precision: float | None = None
    log_loss: float | None = None


class Metrics(Answer):
    train: Scores
    test: Scores | None
    baseline: Scores | None
    """The intercept-only model on the test rows."""


class ConfusionMatrix(Answer):
    labels: list[Label]
    counts: list[list[int | float]]
    """Rows are actual classes, columns predicted ones."""


class Report(Answer):
    rows: int
    metrics: Scores
    baseline: Scores
    confusion_matrix: ConfusionMatrix | None = None
    warnings: list[Notice] = []


class Evidence(Answer):
    """What is kept of the test rows, so that a report can be made at any threshold."""

    report: Report
