"""A finished model as data: all that prediction and the exports need, preprocessing included.

A linear predictor is an intercept plus a sum of terms. A term is a weight times the product of
one or two factors, and a factor is a function of input columns.
"""

from collections import defaultdict
from typing import Any, Literal

import numpy as np
from pydantic import Field

from glmserve.arrays import Floats, Ints
from glmserve.json_types import FamilyName, Label, Strict, TransformName, ValueFormat
from glmserve.model.expression import Expr, where
from glmserve.model.families import FAMILIES
from glmserve.model.inputs import Input
from glmserve.model.survival import Survival
from glmserve.model.terms import Term
from glmserve.model.transforms import TRANSFORMS


class LinearPredictor(Strict):
    intercept: float
    terms: list[Term]


class BackTransform(Strict):
    """sqrt: max(η, 0)² + correction. log: exp(η) · correction. log1p: exp(η) · correction − 1."""

    function: TransformName
    correction: float


class NoiseTrait(Strict):
    """Something that differs by row: an intercept, terms, and a curve of the linear predictor."""

    intercept: float
    terms: list[Term] = Field(default_factory=list)
    knots: list[float] = Field(default_factory=list)
    values: list[float] = Field(default_factory=list)
    """The curve's, at its knots. It is straight between them, and level beyond."""

    def times(self, factor: float) -> "NoiseTrait":
        return NoiseTrait(
            intercept=self.intercept * factor,
            terms=[term.model_copy(update={"weight": term.weight * factor}) for term in self.terms],
            knots=self.knots,
            values=[value * factor for value in self.values],
        )


class ResidualQuantiles(Strict):
    """Out-of-fold residuals, summarised for conformal intervals."""

    count: int = Field(ge=1, le=2**53)
    values: list[float] = Field(min_length=1)
    """Ascending: the residuals at evenly spaced ranks from 1 to `count`."""
    variance_power: float | None = Field(None, ge=0, le=2)
    """If set, the variance is taken to grow as the mean to this power, whatever the link."""
    log_spread: NoiseTrait | None = None
    shift: NoiseTrait | None = None
    exposure_power: float = Field(0.0, ge=-1, le=1)
    """A row's residual is its shift plus one of `values` times its spread, and times its exposure
    to this power."""
    zero_odds: NoiseTrait | None = None
    """The log odds that the target is 0. With them, `values` are those of the other rows."""
    zeros: int = Field(0, ge=0, le=2**53)
    """How many rows `count` leaves out for that."""
    is_whole: bool = False
    is_nonnegative: bool = False
    """What every training target was, and so the intervals' ends are."""
    is_mirrored: bool = Field(False, exclude_if=lambda value: not value)
    """Whether all this describes 1 − y, for shares that are 1 more often than 0."""

    def traits(self) -> dict[str, NoiseTrait]:
        return {name: value for name, value in self if isinstance(value, NoiseTrait)}


class ResidualsByTotal(Strict):
    """For shares whose totals are known: residuals whose traits may read that column too."""

    total: Input
    residuals: ResidualQuantiles


class Predictor(Strict):
    format_version: Literal[1, 2] = 1
    """2 added surfaces, words, more parts of a date, `minimum`, `maximum`, class factors
    and noise traits."""
    target: str
    target_format: ValueFormat = Field(default_factory=ValueFormat)
    family: FamilyName
    tweedie_power: float | None = None
    quantile: float | None = Field(None, gt=0, lt=1, exclude_if=lambda value: value is None)
    dispersion: float | None = Field(None, gt=0, exclude_if=lambda value: value is None)
    """A negative binomial's. It doesn't enter a prediction."""
    total_column: str | None = Field(None, min_length=1, exclude_if=lambda value: value is None)
    """Set if a binomial predicts a share, and has no classes. A prediction doesn't need it."""
    inputs: list[Input]
    """The columns that the model was trained with, the offset and exposure columns included."""
    outputs: list[LinearPredictor] = Field(min_length=1)
    """One, or one a class for multinomial. A binomial's is the log odds of `positive_class`, or
    of the share."""
    classes: list[Label] | None = None
    """Sorted."""
    text_classes: bool = Field(False, exclude_if=lambda value: not value)
    """Whether they were text in the frame that it was trained on, whatever they look like."""
    positive_class: Label | None = None
    threshold: float = Field(0.5, ge=0, le=1)
    class_factors: list[float] | None = None
    """For multinomial: the predicted class has the largest probability times its factor."""
    offset_column: str | None = None
    exposure_column: str | None = None
    mean_offset: float = 0.0
    mean_log_exposure: float = 0.0
    """Means over the training rows. Only explanations use them."""
    back_transform: BackTransform | None = None
    minimum: float | None = None
    maximum: float | None = None
    """A regression's predictions are kept between these, and its intervals above the first."""
    residuals: ResidualQuantiles | None = None
    by_total: ResidualsByTotal | None = Field(None, exclude_if=lambda value: value is None)
    survival: Survival | None = Field(None, exclude_if=lambda value: value is None)

    @property
    def has_output_per_class(self) -> bool:
        return FAMILIES[self.family].has_output_per_class

    @property
    def link_name(self) -> str:
        """The scale on which the effects add up."""
        back = self.back_transform
        return back.function if back else FAMILIES[self.family].link.name

    def reading_totals(self) -> "Predictor":
        """The same model with the total as one more input, which only its intervals use."""
        if (own := self.by_total) is None:
            return self
        fields = {"inputs": [*self.inputs, own.total], "residuals": own.residuals, "by_total": None}
        return self.model_copy(update=fields)

    def used_inputs(self) -> list[Input]:
        used = {self.offset_column, self.exposure_column}
        used.update(axis.column for out in self.outputs for term in out.terms for axis in term.axes)
        return [entry for entry in self.inputs if entry.name in used]

    def number_codes(self) -> dict[str, list[float]]:
        """The number inputs that are read only through keys, as categories, with those keys."""
        keys: defaultdict[str, set[Any]] = defaultdict(set)
        coded = {entry.name for entry in self.inputs if entry.type == "number"}
        coded -= {self.offset_column, self.exposure_column}
        for factor in (f for output in self.outputs for term in output.terms for f in term.factors):
            for axis in factor.axes:
                if (own := factor.keys_on(axis)) is None:
                    coded.discard(axis.column)
                elif axis.column in coded:
                    keys[axis.column].update(own)
        return {name: sorted(own) for name, own in keys.items() if own and name in coded}

    @np.errstate(over="ignore", invalid="ignore")
    def response(self, eta: Floats) -> Floats:
        """(outputs, rows): the mean in the target's units, or probabilities. It may be infinite."""
        if (back := self.back_transform) is not None:
            mean = TRANSFORMS[back.function].restored(eta, back.correction)
        else:
            # With a row's classes side by side, they are summed in one order in any batch.
            mean = FAMILIES[self.family].link.mean(np.asfortranarray(eta))
        if self.minimum is not None:
            mean = np.maximum(mean, self.minimum)
        return mean if self.maximum is None else np.minimum(mean, self.maximum)

    def chosen_class(self, probabilities: Floats) -> Ints:
        """Of a multinomial's rows, as positions in `classes`."""
        if self.class_factors is not None:
            probabilities = probabilities * np.array(self.class_factors)[:, None]
        return np.asarray(probabilities.argmax(axis=0))

    def lower_response(self, etas: list[Expr]) -> list[Expr]:
        if (back := self.back_transform) is not None:
            means = [TRANSFORMS[back.function].lower(eta, back.correction) for eta in etas]
        else:
            means = FAMILIES[self.family].link.lower(etas)
        if self.minimum is not None:
            means = [where(mean < self.minimum, self.minimum, mean) for mean in means]
        if self.maximum is not None:
            means = [where(mean > self.maximum, self.maximum, mean) for mean in means]
        return means
