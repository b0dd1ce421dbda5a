"""Standard errors, tests and confidence intervals of an unpenalised fit."""

from typing import Literal, TypeAlias

from pydantic import Field

from glmserve.json_types import Answer, DatePart, Strict

CovarianceKind: TypeAlias = Literal["model", "robust", "cluster"]
CovarianceChoice: TypeAlias = Literal["auto", CovarianceKind]


class InferenceOptions(Strict):
    covariance: CovarianceChoice = "auto"
    """The kind of standard error. `auto` takes the one that suits the model."""


CHOSEN_BY_TARGET = (
    "No standard error or p-value is right for this model: its terms were chosen for their "
    "correlation with the target. Train it again without features.min_target_correlation."
)
NO_GROUPS = "Clustered errors need groups. Train the model again with split.group_column."


class TermInference(Answer):
    """The figures are null where the rows say nothing of the estimate's error."""

    name: str
    estimate: float
    standard_error: float | None
    p_value: float | None
    lower: float | None
    upper: float | None
    degrees_of_freedom: float | None = None
    """Of the t distribution behind the p-value and the interval. Null for the normal."""
    proportionality_p_value: float | None = Field(None, exclude_if=lambda value: value is None)
    """Cox only. A small one says that the term's hazard ratio changes with time."""


class Inference(Answer):
    """Wald tests and 95% confidence intervals. The first term is `(intercept)`, but for Cox."""

    terms: list[TermInference]
    covariance: CovarianceKind
    """The kind of standard error that was used."""
    reason: str
    """What that means and, under `auto`, why it was chosen."""
    rows: int
    """Those that the model was fitted on."""
    file_rows: int
    groups: int | None = None
    """For clustered errors."""
    dispersion: float | None
    residual_degrees_of_freedom: float
    aliased: list[str]
    """Terms that repeat what earlier terms hold. Their weight is 0."""


class ContrastErrors(Answer):
    """Those of a column's levels or bands against its base, in their order."""

    column: str
    part: DatePart | None = None
    base: str | None = None
    slope: float | None = None
    """A straight line keeps only its slope's error, of which each band's is a multiple."""
    standard_errors: list[float | None]
    degrees_of_freedom: list[float | None]


class Inferences(Answer):
    """What a model keeps so as to answer each choice of covariance, or to say why it can't."""

    kinds: dict[CovarianceKind, Inference] = Field(default_factory=dict)
    auto: CovarianceKind | None = None
    reason: str = ""
    """For `auto`."""
    refusals: dict[CovarianceChoice, str] = Field(default_factory=dict)
    contrasts: list[ContrastErrors] | None = None
    """Under `auto`, for a model of one output."""
