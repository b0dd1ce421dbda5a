"""The training spec: request body, stored JSON, the worker's input and the source of all help."""

from math import inf
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from glmserve.json_types import FamilyName, Label, Strict, TransformName
from glmserve.schemas.precedent import Precedent

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
MAX_EPOCHS = 1_000_000
MAX_FOLDS = 100
MAX_GRID = 1_000
MAX_REPEATS = 20
ADDITIVE_FOLDS = 5
CLASSICAL_FEATURES = (
    *("scale", "polynomial", "splines", "pca"),
    *("min_target_correlation", "max_pair_correlation"),
)

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Lambda = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
CvMetric = Literal["deviance", "mse", "mae", "error_rate", "roc_auc", "concordance"]


class PcaGroup(Strict):
    columns: list[str] = Field(min_length=2)
    components: int = Field(1, ge=1)


class Features(Strict):
    include: list[str] | None = None
    """Use only these columns."""
    exclude: list[str] = []
    """Leave these columns out."""
    keep: list[str] = []
    """Never leave these columns out automatically."""
    categorical: list[str] = []
    """Treat these number columns as categories."""
    polynomial: dict[str, Annotated[int, Field(ge=2, le=10)]] = {}
    """Add a column's powers up to this degree."""
    splines: list[str] = []
    """Fit a smooth curve for each of these columns."""
    interactions: list[Annotated[list[str], Field(min_length=2, max_length=2)]] = []
    """Pairs of columns whose products become features."""
    expand: Literal["none", "auto"] | None = None
    """auto learns a curve for each number, and pairs of columns; none fits only the terms named.
    Left out, it is auto unless the spec sets a penalty, a solver, scale, a polynomial, a spline,
    PCA or a filter."""
    monotone: dict[str, Literal["increasing", "decreasing"]] = {}
    """The prediction only rises, or only falls, with each of these number columns."""
    base_levels: dict[str, bool | Label] = {}
    """A column's base in the table of relativities, and its reference in an unpenalised fit,
    as in {"body": "SEDAN"}. For a number, the base is the band that holds the value."""
    on_missing: Literal["impute", "drop_rows"] = "impute"
    """Fill gaps from the training rows, or drop the rows that have one."""
    min_level_count: int | None = Field(None, ge=1)
    """Pool the levels with fewer training rows. Left null, only very rare ones are pooled."""
    scale: Literal["auto", "standard", "minmax", "none"] = "auto"
    """auto standardises numbers and leaves indicators as 0 and 1."""
    min_target_correlation: Share | None = None
    """Drop the features whose absolute correlation with the target is lower."""
    pca: list[PcaGroup] = []
    """Replace each group of number columns by its principal components."""
    max_pair_correlation: Share | None = None
    """Drop one feature of each pair whose absolute correlation is higher."""


class TargetTransform(Strict):
    function: TransformName
    bias_correction: bool = True
    """Make a back-transformed prediction a mean."""


class TestColumn(Strict):
    column: str
    value: bool | Label
    """The rows with this value are the test rows."""


class Split(Strict):
    test_size: float = Field(0.2, ge=0, lt=1)
    """The share of rows held out. 0 trains on all of them."""
    shuffle: bool = True
    stratify: bool | None = None
    """Left null: yes for shuffled classes, and for the events of a Cox model."""
    seed: Seed = 0
    test_column: TestColumn | None = None
    group_column: str | None = None
    """No group is on both sides of the split or of a fold."""
    time_column: str | None = None
    """Test and validation rows are later than the rows trained on."""
    refit: bool = False
    """Take the scores from the split, then fit the model that is served on all rows."""


class Penalty(Strict):
    kind: Literal["elastic_net", "none", "ridge", "lasso"] = "elastic_net"
    lambda_: Lambda | Annotated[list[Lambda], Field(min_length=1, max_length=MAX_GRID)] | None = (
        Field(None, alias="lambda")
    )
    """A number fixes it, a list is the grid, null is automatic."""
    l1_ratio: Share | None = None
    """A number fixes the elastic net's mix; null is searched, from 0 to 1."""
    factors: dict[str, Annotated[float, Field(ge=0, le=1e6)]] = {}
    """Multiplies a column's penalty; 0 leaves it unpenalised."""

    @property
    def is_zero(self) -> bool:
        lambdas = 0 if self.kind == "none" else self.lambda_
        return not any(lambdas) if isinstance(lambdas, list) else lambdas == 0


class Bound(Strict):
    """Limits on a column's coefficients, in the column's own units."""

    lower: float | None = None
    upper: float | None = None


_FREE = Bound()


class CrossValidation(Strict):
    folds: int = Field(10, ge=2, le=MAX_FOLDS)
    """Left out, it is 5 with features.expand auto."""
    repeats: int = Field(1, ge=1, le=MAX_REPEATS)
    """Draw the folds this many times."""
    seed: Seed = 0
    fold_column: str | None = None
    """Each value of this column is one fold."""
    metric: CvMetric = "deviance"
    rule: Literal["min", "1se"] = "min"
    """The best lambda, or the largest within one standard error of it."""


class Solver(Strict):
    kind: Literal["auto", "closed_form", "coordinate_descent", "gradient_descent"] = "auto"
    learning_rate: float | None = Field(None, gt=0)
    """Gradient descent only. Left null, a stable rate is picked."""
    epochs: int | None = Field(None, ge=1, le=MAX_EPOCHS)
    """Gradient descent only. Left null, it runs to convergence."""
    init: Literal["zeros", "ones"] = "zeros"
    """Gradient descent only: the starting weights."""


class Threshold(Strict):
    """How a two-class model turns a probability into a class."""

    rule: Literal["fixed", "f1", "cost"] = "fixed"
    """f1 and cost choose the threshold on out-of-fold predictions."""
    value: Share = 0.5
    """The threshold of the fixed rule."""
    false_positive_cost: float = Field(1, gt=0)
    false_negative_cost: float = Field(1, gt=0)


class Spec(Strict):
    dataset: str
    """A dataset's id, or the name of a built-in."""
    target: str | None = None
    """The column to predict. A built-in has a default."""
    name: str | None = Field(None, pattern=NAME_PATTERN)
    """A model's name; training under it again adds a version."""
    family: Literal["auto"] | FamilyName = "auto"
    """The kind of target. auto goes by its values."""
    tweedie_power: float | None = Field(None, gt=1, lt=2)
    """1.5 if left out."""
    quantile: float | None = Field(None, gt=0, lt=1)
    """The level that the quantile family predicts; 0.5 if left out."""
    event_column: str | None = None
    """For cox: whether the target's time ended in the event, and was not censored."""
    event_value: bool | Label | None = None
    """The value of event_column that marks the event. Left null: yes, true or 1."""
    positive_class: bool | Label | None = None
    """Left null: yes, true or 1; else the rarer class."""
    text_classes: bool = Field(False, exclude_if=lambda value: not value)
    """Whether the Python client gives classes as text even if they look like numbers or booleans.
    It sets this for a frame whose target is text."""
    class_weight: Literal["balanced"] | None = None
    """With balanced, every class has the same total weight in the fit and in the choice of a
    class. Probabilities still describe the rows as they occur."""
    weight_column: str | None = None
    """Row frequencies: a weight of 3 equals three copies of the row. For binomial shares, the
    number of trials behind each."""
    offset_column: str | None = None
    """Added to the linear predictor."""
    exposure_column: str | None = None
    """Multiplies the mean of a log-link family. The rate is fitted, weighted by the exposure."""
    features: Features = Field(default_factory=Features)
    target_transform: TargetTransform | None = None
    split: Split = Field(default_factory=Split)
    penalty: Penalty = Field(default_factory=Penalty)
    bounds: dict[str, Bound] = {}
    cv: CrossValidation = Field(default_factory=CrossValidation)
    solver: Solver = Field(default_factory=Solver)
    threshold: Threshold = Field(default_factory=Threshold)
    precedent: Precedent | None = Field(None, exclude_if=lambda value: value is None)
    """How an earlier file was read. A resolved spec has it, and reads any dataset the same way."""

    @model_validator(mode="after")
    def _resolve_expansion(self) -> Self:
        """Now, since a stored spec no longer shows which fields were left out."""
        features = self.features
        if features.expand is None:
            given = (name for name in CLASSICAL_FEATURES if name in features.model_fields_set)
            is_classical = bool(self.penalty.model_fields_set or self.solver.model_fields_set)
            is_classical |= any(getattr(features, name) not in (None, [], {}) for name in given)
            self.features = features.model_copy(
                update={"expand": "none" if is_classical else "auto"}
            )
        if self.is_additive and "folds" not in self.cv.model_fields_set and not self.cv.fold_column:
            self.cv = self.cv.model_copy(update={"folds": ADDITIVE_FOLDS})
        return self

    def limits(self, column: str) -> tuple[float, float]:
        """On a column's coefficients, by `bounds` or by its direction in `features.monotone`."""
        bound, direction = self.bounds.get(column) or _FREE, self.features.monotone.get(column)
        lower = (0 if direction == "increasing" else -inf) if bound.lower is None else bound.lower
        upper = (0 if direction == "decreasing" else inf) if bound.upper is None else bound.upper
        return lower, upper

    @property
    def is_additive(self) -> bool:
        return self.features.expand == "auto"
