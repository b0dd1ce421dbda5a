"""A trained model, as the API shows it and as training hands it over."""

from pydantic import Field

from glmserve.json_types import Answer, FamilyName, Label, Notice
from glmserve.model.predictor import Predictor
from glmserve.schemas.drift import Distributions
from glmserve.schemas.fingerprint import Fingerprint
from glmserve.schemas.fit import CvCurve, History, LambdaPath
from glmserve.schemas.inference import Inferences
from glmserve.schemas.registry import ModelIdentity
from glmserve.schemas.report import Evidence, Metrics
from glmserve.schemas.sketch import Sketch
from glmserve.schemas.spec import Spec


class Exclusion(Answer):
    name: str
    reason: str


class RowCounts(Answer):
    train: int
    test: int
    dropped: int
    refit: int | None = None
    """With split.refit: the rows that the served model was fitted on."""


class Convergence(Answer):
    converged: bool
    iterations: int
    kkt_residual: float
    """The largest violation of optimality, relative to the intercept-only model's gradient."""


class Importance(Answer):
    name: str
    spread: float
    """The standard deviation of the column's contribution to the linear predictor."""


class TermFacts(Answer):
    """What one column, one part of a date or one pair adds to an additive model."""

    name: str
    columns: list[str]
    spread: float
    """The standard deviation of its contribution to the linear predictor."""
    degrees_of_freedom: float
    """How many free weights it amounts to under its penalty. A straight line has up to 1."""


class ModelFacts(Answer):
    spec: Spec
    """Resolved: submitting it again gives the same model."""
    family: FamilyName
    link: str | None = None
    """The scale on which the effects add up: identity, log, sqrt, log1p, logit or softmax."""
    dispersion: float | None = None
    """Of a negative binomial, whose variance is mean + dispersion · mean²."""
    total_column: str | None = None
    """Set if a binomial predicts a share, and has no classes: the spec's `weight_column`."""
    solver: str
    """The method that made the final fit."""
    lambda_: float = Field(alias="lambda")
    l1_ratio: float | None
    classes: list[Label] | None = None
    positive_class: Label | None = None
    threshold: float | None = None
    class_factors: list[float] | None = None
    """For a multinomial with class weights: the class with the largest probability times its
    factor is predicted."""
    intercept: float | dict[str, float]
    """For multinomial, one a class."""
    coefficients: dict[str, float] | dict[str, dict[str, float]]
    """By term, in the columns' own units. For multinomial, by class and then by term.
    An additive model has them only for the columns whose whole effect is a straight line."""
    terms: list[TermFacts] | None = None
    """Those of an additive model, strongest first. GET /effects gives their shapes."""
    ratios: dict[str, float | None] | None = None
    """exp(coefficient): odds ratios for binomial, rate ratios under a log link."""
    importance: list[Importance]
    """The columns that drive the model, strongest first."""
    excluded: list[Exclusion]
    rows: RowCounts
    test_rows_digest: str | None
    """Equal for models that were tested on the same rows of the same dataset."""
    metrics: Metrics
    convergence: Convergence
    warnings: list[Notice]


class Model(ModelIdentity, ModelFacts):
    pass


class TrainedModel(Answer):
    """Everything that a job stores. Each field is stored, and served, as one JSON document."""

    facts: ModelFacts
    predictor: Predictor
    sketch: Sketch
    history: History
    path: LambdaPath
    cv: CvCurve | None
    """Null when there were too few rows for folds and nothing to choose."""
    inference: Inferences | None
    """Null for a penalised or bounded fit."""
    evidence: Evidence
    fingerprint: Fingerprint
    split_predictor: Predictor | None
    """With split.refit: the model that the test rows scored."""
    distributions: Distributions | None = None
