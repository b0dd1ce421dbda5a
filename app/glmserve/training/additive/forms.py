"""The forms that the additive model may take for a target, and how each is scored."""

from dataclasses import dataclass, replace

import numpy as np

from glmserve import spill
from glmserve.additive.links import SquareRootLoss
from glmserve.additive.newton import Response
from glmserve.additive.survival import SurvivalResponse
from glmserve.arrays import Floats, Ints
from glmserve.errors import FitFailed
from glmserve.features.additive.tails import Tails
from glmserve.json_types import Notice, TransformName
from glmserve.metrics.bootstrap import are_copies
from glmserve.model.families import FAMILIES, Family
from glmserve.model.links import IDENTITY
from glmserve.model.transforms import TRANSFORMS
from glmserve.training.loss_curve import mean_score
from glmserve.training.plan import Plan
from glmserve.wording import counted, quoted

# A chosen link multiplies effects, so one odd row could get any prediction. This times the
# largest training target is its ceiling.
_CEILING = 1.1
# A lower one may cut off this share of the rows, and must save this share of the squared error.
_CAPPED_SHARE, _WORTH_A_CEILING = 0.01, 0.03
# A target that varies by less than this share of its mean is fitted alike under every link.
_LEAST_VARIATION = 0.05
# A stray target is at least so many times as far from the median as the next one.
_STRAY_LEAP, _STRAY_SHARE, _FEWEST_ROWS = 5.0, 0.005, 30
# At most this share of the rows are set aside. They keep some weight, so that no fold is empty.
_ASIDE_SHARE, _ASIDE_WEIGHT = 0.01, 1e-9
# A target is rare if its class, or the values from it outwards, have at most this share.
_RARE_CLASS, _RARE_VALUE = 0.05, 0.01


@dataclass(frozen=True)
class Form:
    loss: Family
    link: TransformName | None = None
    """What the linear predictor is of the mean, if that is not the family's own link."""
    is_straight: bool = False
    maximum: float | None = None
    handicap: float = 0.0
    """The share by which its loss must be lower, for being harder to read."""

    @property
    def name(self) -> str:
        terms = "lines" if self.is_straight else "pairs"
        return f"{terms}, {self.link} link" if self.link else terms


class Target:
    """Of the training rows, in the order given."""

    def __init__(self, plan: Plan, rows: Ints, is_tally: bool, strays: dict[str, Ints]) -> None:
        self.spec, self.family, self.y = plan.spec, plan.family, spill.take(plan.y, rows)
        self.weights = (
            spill.full(len(rows), 1) if plan.weights is None else spill.take(plan.weights, rows)
        )
        self.score_weights = plan.score_weights(rows)
        self.given_weights = self.weights
        """With those of the rows that are set aside."""
        self.transform = TRANSFORMS[t.function] if (t := self.spec.target_transform) else None
        self.warnings: list[Notice] = []
        is_gaussian = self.family.is_quadratic
        self.minimum = 0.0 if self.family.link is IDENTITY and self.y.min() >= 0 else None
        self._is_free = is_gaussian and not self.transform and plan.offset is None
        """Whether the spec leaves open how the linear predictor becomes a prediction."""
        if self._is_free and not is_tally:
            self._draw_in_strays(plan.target, rows)
        if not is_tally:
            self._set_aside(plan, rows, strays)
        fitted = spill.each(self.transform.of, self.y) if self.transform else self.y
        shares = self.weights
        if not is_tally:
            # Survey weights in the thousands must not pass for that much evidence.
            shares = shares / shares.max()
            shares *= shares.sum() / np.square(shares).sum()
            shares = spill.kept(shares)
        offset = np.zeros(len(rows)) if plan.offset is None else spill.take(plan.offset, rows)
        # Shares may say less than their trials would if they were independent, but never more.
        least = float(shares.max() / self.weights.max()) if self._counts_trials() else 0.0
        kind = SurvivalResponse if self.family.has_risk_sets else Response
        self.response = kind(self.family, plan.outputs, fitted, shares, offset, is_tally, least)
        intercepts = self.response.null_intercepts()[:, None]
        slopes = self.response.slopes(spill.each(lambda own: intercepts + own, offset))
        if not np.vdot(slopes, slopes) < 1e200:
            raise FitFailed(
                "number_too_large",
                f"The values of {quoted(plan.target)} are too large to be squared. Use a larger "
                "unit for it, or check the weights and offsets.",
            )

    def _counts_trials(self) -> bool:
        """Totals that leave a row under one success or failure only say how the rows compare."""
        if not self.family.has_totals:
            return False
        fewer = np.minimum(self.y, 1 - self.y) * self.given_weights
        return are_copies(self.given_weights) and not ((fewer > 0) & (fewer < 0.5)).any()

    def _draw_in_strays(self, name: str, rows: Ints) -> None:
        """A few targets far beyond all others, such as mistyped ones, would outweigh the rest."""
        if len(rows) < _FEWEST_ROWS:
            return
        ordinary = Tails(np.sort(self.y), _STRAY_SHARE, _STRAY_LEAP).ordinary
        drawn = spill.each(lambda own: own.clip(*ordinary), self.y)
        if not (strays := drawn != self.y).any():
            return
        first = int(np.argmax(np.abs(self.y - drawn)))
        more = f", and {strays.sum() - 1:,} more like it" if strays.sum() > 1 else ""
        detail = (
            f"{quoted(name)} has {self.y[first]:g} in row {rows[first] + 1:,}{more}, far beyond "
            "its other values. The fit took the nearest of those instead. If it is no mistake, "
            "set family to gamma or tweedie, which expect such values."
        )
        self.warnings.append(Notice(code="outlying_target", detail=detail, column=name))
        self.y = drawn

    def _set_aside(self, plan: Plan, rows: Ints, strays: dict[str, Ints]) -> None:
        """A row with a mistyped feature would stand at the end of its curve, and decide it.

        If its target is rare too, the value is more likely true, and the row stays.
        """
        if not strays:
            return
        ordered = spill.kept(np.sort(self.y))

        def usual(at: Ints) -> Ints:
            below, up_to = (ordered.searchsorted(self.y[at], side) for side in ("left", "right"))
            if self.family.is_classifier:
                return at[up_to - below > _RARE_CLASS * len(rows)]
            return at[np.minimum(up_to, len(rows) - below) > max(1, _RARE_VALUE * len(rows))]

        strays = {name: own for name, at in strays.items() if len(own := usual(at))}
        aside = np.unique(np.concatenate([rows[:0], *strays.values()]))
        if not 0 < len(aside) <= max(1, _ASIDE_SHARE * len(rows)):
            return
        kept = spill.full(len(rows), 1)
        kept[aside] = _ASIDE_WEIGHT
        self.weights = spill.each(np.multiply, self.weights, kept)
        self.score_weights = spill.each(np.multiply, self.score_weights, kept)
        name, places = next(iter(strays.items()))
        more = f", and {counted(len(aside) - 1, 'more row')} like it" if len(aside) > 1 else ""
        detail = (
            f"{quoted(name)} has a value far beyond its others in row {rows[places[0]] + 1:,}. The "
            f"fit passed over that row{more}. If it is a mistake, correct it."
        )
        self.warnings.append(Notice(code="outlying_value", detail=detail, column=name))

    def forms(self) -> list[Form]:
        forms = [Form(self.family), Form(self.family, is_straight=True)]
        varies = self.minimum == 0 and self.y.std() > _LEAST_VARIATION * self.y.mean()
        # Bounds are in the target's own units.
        if self._is_free and varies and not self.spec.bounds:
            ceiling = _CEILING * float(self.y.max())
            forms.insert(1, Form(FAMILIES["poisson"], "log", maximum=ceiling, handicap=0.003))
            forms.insert(2, Form(SquareRootLoss(), "sqrt", maximum=ceiling, handicap=0.006))
        return forms

    def with_ceiling(self, form: Form, rows: Ints, eta: Floats) -> Form:
        """Effects add up, so a row that is extreme in several columns can be predicted far too
        high. If held-out rows were, the form gets the ceiling that predicts them best."""
        if not self._is_free or len(rows) < _FEWEST_ROWS:
            return form
        means, y, weights = self._served(form, eta, None)[0], self.y[rows], self.weights[rows]
        top = np.argsort(-means)[: 3 + int(_CAPPED_SHARE * len(rows))]
        errors, ceilings = weights * np.square(means - y), means[top]
        # What the rows above each ceiling would then lose, less what they lose now.
        w, wy, wyy, now = np.cumsum(
            [weights[top] * y[top] ** d for d in range(3)] + [errors[top]], 1
        )
        changes = np.square(ceilings) * w - 2 * ceilings * wy + wyy - now
        if not changes.min() < -_WORTH_A_CEILING * errors.sum():
            return form
        return replace(form, maximum=float(ceilings[np.argmax(changes <= 0.95 * changes.min())]))

    def correction(self, rows: Ints, eta: Floats) -> float | None:
        """That of the spec's target transform."""
        if not (self.transform and self.spec.target_transform):
            return None
        if not self.spec.target_transform.bias_correction:
            return self.transform.no_correction
        of_errors, y = self.transform.correction_by_row, self.response.y
        by_row = spill.each(lambda some, own: of_errors(y[some] - own), rows, eta[0])
        return float(np.average(by_row, weights=spill.take(self.weights, rows)))

    def _served(self, form: Form, eta: Floats, correction: float | None) -> Floats:
        """The linear predictor that gives the same prediction under the family's own link."""
        if form.link:
            eta = TRANSFORMS[form.link].restored(eta, TRANSFORMS[form.link].no_correction)
        elif self.transform and correction is not None:
            eta = self.transform.restored(eta, correction)
        return np.clip(eta, self.minimum, form.maximum)

    def losses(self, form: Form, rows: Ints, eta: Floats) -> Floats:
        """Each row's weighted deviance; under a target transform, on that scale."""
        served = eta if self.transform else self._served(form, eta, None)
        y, weights = self.response.y[rows], self.response.weights[rows]
        if self.family.has_risk_sets:
            return self.family.scored_deviance(y, served, weights) * weights
        return self.family.deviance(y, served) * weights

    def score(self, form: Form, rows: Ints, eta: Floats, correction: float | None) -> float:
        served, metric = self._served(form, eta, correction), self.spec.cv.metric
        weights = self.score_weights[rows]
        return float(mean_score(metric, self.family, self.y[rows], served, weights))
