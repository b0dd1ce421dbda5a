"""An unpenalised fit's tests under each kind of covariance, and which kind is right for it."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import get_args

import numpy as np
from scipy import linalg, special

from glmserve.arrays import Floats, Ints
from glmserve.features.own_units import OwnUnits
from glmserve.glm.covariance import inverse_information_root, pearson_sum
from glmserve.glm.optimality import KKT_TOLERANCE
from glmserve.glm.sandwich import Sandwich, Units, Variances
from glmserve.glm.solvers.least_squares import LeastSquares
from glmserve.glm.survival import SurvivalData
from glmserve.glm.survival_sandwich import SurvivalSandwich
from glmserve.schemas.inference import (
    CHOSEN_BY_TARGET,
    NO_GROUPS,
    CovarianceChoice,
    CovarianceKind,
    Inference,
    Inferences,
    TermInference,
)
from glmserve.training.classical.contrasts import contrast_errors
from glmserve.training.classical.final_fit import FinalFit
from glmserve.training.classical.records import aliased_terms
from glmserve.training.classical.search import Trial
from glmserve.training.loss_curve import finite_or_null
from glmserve.training.plan import Plan
from glmserve.training.tallies import weights_are_counts
from glmserve.wording import counted, quoted

FEWEST_GROUPS = 4
# The model's variance is given up once it is too small by this factor, and by more than chance.
_TOO_SMALL, _CHANCE = 1.1, 0.05
# Shares that vary under this part of their variance have totals that don't count trials.
_FAR_TOO_LARGE = 0.5
# Few rows can hide much unevenness, so less is asked of them: a chance of this over their number.
_CHANCE_ROWS = 15
_METHODS: dict[CovarianceKind, str] = {
    "model": "The errors follow from the model's own variance.",
    "robust": "The errors are robust: they take each row's noise from its residual.",
    "cluster": "The errors are clustered: they allow the rows of a group to be alike.",
}


def inferences(plan: Plan, trial: Trial, fit: FinalFit, units: OwnUnits) -> Inferences | None:
    objective = trial.features.objective.only(-1)
    if fit.strength or objective.is_bounded or fit.kkt_residual > KKT_TOLERANCE:
        return None
    if plan.spec.features.min_target_correlation:
        return Inferences(refusals=dict.fromkeys(get_args(CovarianceChoice), CHOSEN_BY_TARGET))
    used = np.flatnonzero(trial.features.in_use[-1])
    least_squares = trial.least_squares or LeastSquares(objective)
    # Gradient descent leaves aliased terms in, and then there is no covariance.
    if np.isin(least_squares.aliased, used).any():
        return None
    try:
        root = inverse_information_root(objective, fit.weights, used, least_squares.needs_rows)
    except (linalg.LinAlgError, ValueError):
        return None
    base, root = units.base_weights(fit.weights), units.base_weights(root)
    if plan.family.has_risk_sets and not len(units.columns):
        return None
    tests = _Tests(plan, trial, units, base, root)
    found = tests.document()
    if found.auto and plan.outputs == 1:
        variances_of, chosen = partial(tests.variances, found.auto), found.kinds[found.auto]
        found.contrasts = contrast_errors(trial.rows, units, root[:, 0], chosen, variances_of)
    return found


class _Tests:
    def __init__(
        self, plan: Plan, trial: Trial, units: OwnUnits, base: Floats, root: Floats
    ) -> None:
        self.plan, self.trial, self.units, self.rows = plan, trial, units, trial.rows.index
        spec, data = plan.spec, trial.objective.data
        self.sandwich_of: Callable[[Floats], Sandwich | SurvivalSandwich]
        self.pearson = np.nan
        if isinstance(data, SurvivalData):
            self.sandwich_of = partial(SurvivalSandwich, data, base, root)
        else:
            self.sandwich_of = partial(Sandwich, data, base, root)
            self.pearson = pearson_sum(data, base) if data.outputs == 1 else np.nan
        self.first_term = int(plan.family.has_risk_sets)
        """A Cox model's intercept only centres it, and is no estimate."""
        self.estimates, terms = self._in_own_units(base), self._in_own_units(root)
        self.unit_variances: Floats = np.square(terms).sum(axis=0)
        self.sandwich = self.sandwich_of(terms)
        given = plan.table[spec.weight_column].gather(self.rows) if spec.weight_column else None
        # A row of shares is one unit, however many trials it has.
        given = None if plan.family.has_totals else given
        self.whole = given if given is not None and (given == np.floor(given)).all() else None
        self.is_sampled = given is not None and not weights_are_counts(plan, self.rows)
        self.copies = None if self.is_sampled else given
        self.emphasis = given if self.is_sampled else None
        if spec.class_weight:
            self.emphasis = data.row_weights / (1 if self.copies is None else self.copies)
        self.rank = len(root) - self.first_term

    def _in_own_units(self, base: Floats) -> Floats:
        units = self.units
        both = np.concatenate([units.intercepts(base)[..., None], base[..., units.columns]], -1)
        return both.reshape(*base.shape[:-2], -1)[..., self.first_term :]

    def _freedom(self, copies: Floats | None) -> float:
        return float(len(self.rows) if copies is None else copies.sum()) - self.rank

    def _dispersion(self, copies: Floats | None) -> float:
        freedom = self._freedom(copies)
        return self.pearson / freedom if freedom > 0 else np.nan

    def _by_model(self, unit_variances: Floats) -> tuple[Floats, Floats]:
        """The variances and their degrees of freedom."""
        dispersion, freedom = 1.0, np.inf
        if self.plan.family.has_dispersion:
            dispersion, freedom = self._dispersion(self.whole), self._freedom(self.whole)
        return unit_variances * dispersion, np.full_like(unit_variances, freedom)

    def _independent(self, kind: CovarianceKind) -> Units:
        if kind == "robust":
            return Units(None, self.copies, self.emphasis)
        return Units(self._clusters, None, self.emphasis)

    def variances(self, kind: CovarianceKind, terms: Floats) -> tuple[Floats, Floats]:
        """With their degrees of freedom, of the estimates that have this root."""
        if kind == "model":
            return self._by_model(np.square(terms).sum(axis=0))
        return self.sandwich_of(terms).variances(self._independent(kind))[:2]

    @cached_property
    def _clusters(self) -> Ints:
        name = self.plan.spec.split.group_column
        assert name is not None
        return np.unique(self.plan.table[name].gather(self.rows), return_inverse=True)[1]

    @cached_property
    def _robust(self) -> Variances:
        return self.sandwich.variances(self._independent("robust"))

    def document(self) -> Inferences:
        spec, family, found = self.plan.spec, self.plan.family, Inferences()
        if not family.has_variance:
            found.refusals["model"] = (
                f"The {family.name} family has no variance of its own. Leave `covariance` out."
            )
        elif spec.class_weight or (
            self.is_sampled and self.whole is None and not family.has_dispersion
        ):
            cause = "class weights" if spec.class_weight else "weights that aren't counts of rows"
            found.refusals["model"] = (
                f"The model's own variance doesn't hold under {cause}. Leave `covariance` out."
            )
        else:
            found.kinds["model"] = self._table("model", *self._by_model(self.unit_variances))
        found.kinds["robust"] = self._table("robust", *self._robust[:2])
        if (name := spec.split.group_column) is None:
            found.refusals["cluster"] = NO_GROUPS
            found.auto, found.reason = self._without_groups()
            return found
        if (groups := int(self._clusters.max()) + 1) < FEWEST_GROUPS:
            found.refusals["auto"] = found.refusals["cluster"] = (
                f"The training rows have {counted(groups, 'group')} of {quoted(name)}, and "
                f"clustered errors need {FEWEST_GROUPS}. To draw conclusions about these groups "
                "alone, train without split.group_column, so that the column is a feature."
            )
            return found
        clustered = self.sandwich.variances(self._independent("cluster"))
        found.kinds["cluster"] = self._table("cluster", *clustered[:2], groups)
        found.auto = "cluster"
        found.reason = f"The spec declares {counted(groups, 'group')} of {quoted(name)}."
        return found

    def _without_groups(self) -> tuple[CovarianceKind, str]:
        family = self.plan.family
        if not family.has_variance:
            return "robust", f"The {family.name} family has no variance of its own."
        if self.plan.spec.class_weight:
            return "robust", "The model's own variance doesn't hold under class weights."
        if self.is_sampled:
            name = quoted(self.plan.spec.weight_column)
            return "robust", f"The weights in {name} don't look like counts, so a row counts once."
        if family.is_classifier:
            return "model", "A class's probability fixes its variance."
        if family.has_risk_sets:
            return "model", "The partial likelihood fixes the variance."
        freedom, dispersion = self._freedom(self.copies), self._dispersion(self.copies)
        if not family.has_dispersion and freedom > 0:
            by_chance = special.chdtri(freedom, _CHANCE) / freedom
            is_off = dispersion > max(by_chance, _TOO_SMALL)
            if family.has_totals:
                by_chance = special.chdtri(freedom, 1 - _CHANCE) / freedom
                is_off |= dispersion < min(by_chance, _FAR_TOO_LARGE)
            if is_off:
                what = "shares" if family.has_totals else "counts"
                return "robust", f"The {what} vary {dispersion:.3g} times as much as the model's."
        unevenness = self._unevenness()
        chance = np.clip(_CHANCE_ROWS / max(freedom, 1), _CHANCE, 0.5)
        if unevenness.max() > -special.ndtri(chance / max(len(unevenness), 2)):
            name = quoted(self._names[int(unevenness.argmax())])
            return "robust", f"The noise is uneven, and the model's own error of {name} too small."
        return "model", "The residuals vary no more than the model allows for."

    def _unevenness(self) -> Floats:
        """By term: a z-score of how far the model's variance falls short of the robust one."""
        family, robust = self.plan.family, self._robust
        by_model = self._by_model(self.unit_variances)[0]
        ratios = np.where(robust.freedom > 0, robust.values / by_model, 0)
        # An estimated dispersion shares some of its noise with each robust variance.
        shared = 2 / max(self._freedom(self.copies), 1) if family.has_dispersion else 0
        scores = (ratios - 1) / np.sqrt(np.maximum(2 / robust.even_freedom - shared, 1e-12))
        # Skewed amounts make those ratios erratic, so there the residuals must show a pattern.
        if family.variance_power > 1:
            scores = robust.unevenness
        return np.where(ratios > _TOO_SMALL, scores, 0)

    @cached_property
    def _names(self) -> list[str]:
        return self.plan.by_output(["(intercept)", *self.units.names])[self.first_term :]

    def _table(
        self, kind: CovarianceKind, variances: Floats, freedom: Floats, groups: int | None = None
    ) -> Inference:
        plan, estimates = self.plan, self.estimates
        freedom = np.where(freedom > 0, freedom, np.nan)
        errors = np.where(np.isnan(freedom), np.nan, np.sqrt(variances))
        p_values = 2 * special.stdtr(freedom, -np.abs(estimates / errors))
        reach = special.stdtrit(freedom, 0.975) * errors
        fields = ["standard_error", "p_value", "lower", "upper", "degrees_of_freedom"]
        figures = [errors, p_values, estimates - reach, estimates + reach, freedom]
        if isinstance(self.sandwich, SurvivalSandwich):
            fields.append("proportionality_p_value")
            figures.append(
                self.sandwich.proportionality(variances)
                if kind == "model"
                else self.sandwich.robust_proportionality(self._independent(kind), freedom)
            )
        columns = map(finite_or_null, figures)
        copies = self.whole if kind == "model" else self.copies
        dispersion = self._dispersion(copies) * self._exposure_unit()
        return Inference(
            terms=[
                TermInference(name=name, estimate=estimate, **dict(zip(fields, own, strict=True)))
                for name, estimate, *own in zip(
                    self._names, estimates.tolist(), *columns, strict=True
                )
            ],
            covariance=kind,
            reason=_METHODS[kind],
            rows=len(self.rows),
            file_rows=plan.table.n_rows,
            groups=groups,
            dispersion=dispersion if plan.family.has_dispersion and dispersion >= 0 else None,
            residual_degrees_of_freedom=self._freedom(copies),
            aliased=aliased_terms(self.trial),
        )

    def _exposure_unit(self) -> float:
        """What the plan divided the exposure's weights by."""
        plan, row = self.plan, self.rows[0]
        if plan.exposure_weights is None or plan.spec.exposure_column is None:
            return 1.0
        exposure = plan.table[plan.spec.exposure_column].values[row]
        return float(exposure ** (plan.family.variance_power - 1) / plan.exposure_weights[row])
