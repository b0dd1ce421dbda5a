"""From out-of-fold predictions to the residuals and traits that a model's intervals rest on."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from glmserve.arrays import Floats, Ints
from glmserve.evaluation.sample import Sample
from glmserve.model.predictor import NoiseTrait, Predictor, ResidualQuantiles, ResidualsByTotal
from glmserve.prediction.intervals import evenest_power, steady_residuals, summarise_residuals
from glmserve.prediction.noise import NoiseScorer
from glmserve.training.noise.bins import binned
from glmserve.training.noise.learner import TraitLearner
from glmserve.training.packaging import inputs_of
from glmserve.training.plan import Plan

# A trait is learned from so many rows.
_FEWEST_ROWS, _MOST_ROWS = 40, 10_000
# Zeros are modelled apart from this share of the rows on.
_MANY_ZEROS = 0.01
# In mean absolute residuals. A larger one counts as this large, so that an outlier is no pattern.
_LARGEST_RESIDUAL = 6.0


@dataclass(frozen=True)
class _Rows:
    """Some rows, their weights and linear predictors, and a value for each."""

    index: Ints
    weights: Floats
    eta: Floats
    values: Floats

    def where(self, chosen: Ints) -> "_Rows":
        return _Rows(
            self.index[chosen], self.weights[chosen], self.eta[chosen], self.values[chosen]
        )

    def to_learn_from(self) -> Ints:
        """Places in file order, and no more than a trait needs."""
        chosen = np.flatnonzero(np.isfinite(self.values) & np.isfinite(self.eta))
        if len(chosen) > _MOST_ROWS:
            chosen = np.random.default_rng(0).choice(chosen, _MOST_ROWS, replace=False)
        return chosen[np.argsort(self.index[chosen])]


@np.errstate(all="ignore")
def learn_residuals(plan: Plan, rows: Ints, unseen: Sample) -> ResidualQuantiles:
    """`unseen` holds the out-of-fold predictions of these rows of the table."""
    predictor, targets = unseen.predictor, plan.y[plan.train]
    noise = ResidualQuantiles(count=1, values=[0])
    weights = np.ones(len(rows)) if unseen.copies is None else unseen.copies
    noise.is_mirrored = plan.family.has_totals and bool(np.sum(targets == 1) > np.sum(targets == 0))
    own = _Rows(rows, weights, unseen.eta[0], 1 - unseen.y if noise.is_mirrored else unseen.y)
    noise.is_nonnegative = bool(targets.min() >= 0)
    noise.is_whole = _takes_whole_ends(plan, targets, unseen)
    others = np.flatnonzero(own.values)
    zeros = len(rows) - len(others)
    if (
        noise.is_nonnegative
        and zeros >= _MANY_ZEROS * len(rows)
        and len(others) >= _FEWEST_ROWS / 2
    ):
        noise.zeros = zeros
        noise.zero_odds = _zero_odds(plan, predictor, own.where(own.to_learn_from()))
        own = own.where(others)
    elif plan.exposure_weights is not None:
        noise.exposure_power = (1 - plan.family.variance_power) / 2

    y = own.values
    # The additive model's link is chosen for the mean, and says little of the noise.
    if plan.spec.is_additive and plan.family.is_quadratic and not plan.spec.target_transform:
        noise.variance_power = evenest_power(predictor, y, own.eta[None], targets.min())
    eta = -own.eta if noise.is_mirrored else own.eta
    residuals = steady_residuals(predictor, y, eta[None], noise.variance_power)

    def standardised() -> Floats:
        scorer = NoiseScorer(predictor.model_copy(update={"residuals": noise}))
        found = scorer.of_table(plan.table, own.index, own.eta)
        return np.asarray((residuals - found.shift) / found.spread)

    own = replace(own, values=standardised())
    values = own.values
    if len(chosen := own.to_learn_from()) >= _FEWEST_ROWS:
        own_pulls = _learn_traits(noise, plan, predictor, own.where(chosen))
        # A new row has no say in its own spread, so these rows must have none either.
        values = standardised()
        values[chosen] *= np.exp(own_pulls)
    summary = summarise_residuals(values, None if unseen.copies is None else own.weights)
    return noise.model_copy(update={"count": summary.count, "values": summary.values})


def learn_by_total(plan: Plan, rows: Ints, unseen: Sample) -> ResidualsByTotal | None:
    """For shares: the same again, as if their total were an input."""
    name, inputs = unseen.predictor.total_column, unseen.predictor.inputs
    if name is None or name in (entry.name for entry in inputs):
        return None
    (total,) = (entry for entry in inputs_of(plan, [name], ()) if entry.name == name)
    predictor = unseen.predictor.model_copy(update={"inputs": [total, *inputs]})
    residuals = learn_residuals(plan, rows, replace(unseen, predictor=predictor))
    return ResidualsByTotal(total=total, residuals=residuals)


def _takes_whole_ends(plan: Plan, targets: Floats, unseen: Sample) -> bool:
    """Counts do. Grades and other close-set whole numbers would lose too much by the rounding."""
    if (targets != np.floor(targets)).any():
        return False
    is_count = not plan.family.is_quadratic or targets.min() == 0
    return bool(is_count or np.abs(unseen.y - unseen.response()[0]).mean() > 1)


def _zero_odds(plan: Plan, predictor: Predictor, rows: _Rows) -> NoiseTrait:
    is_zero = 1.0 * (rows.values == 0)

    def working(log_odds: Floats) -> tuple[Floats, Floats]:
        chances = scipy.special.expit(log_odds)
        return is_zero - chances, chances * (1 - chances)

    share = np.clip(np.average(is_zero, weights=rows.weights), 1e-6, 1 - 1e-6)
    learner = TraitLearner(
        working, rows.weights / rows.weights.mean(), float(scipy.special.logit(share))
    )
    return learner.learn(binned(predictor, plan.table, rows.index, rows.eta, is_zero))


def _learn_traits(
    noise: ResidualQuantiles, plan: Plan, predictor: Predictor, rows: _Rows
) -> Floats:
    """Sets them in `noise`. Gives how far each row has moved its own log spread."""
    unit = float(np.quantile(np.abs(rows.values), 0.6))
    if not unit > 0:
        return np.zeros(len(rows.index))
    residuals, weights = rows.values / unit, rows.weights / rows.weights.mean()
    sizes = np.minimum(np.abs(residuals), _LARGEST_RESIDUAL)
    candidates = binned(predictor, plan.table, rows.index, rows.eta, sizes)
    learner = _spread_learner(residuals, weights)
    spread = learner.learn(candidates)
    if noise.zero_odds is not None:
        spreads = np.exp(learner.values)

        # The prediction is a mean over the zeros too, so the other values lie above it.
        def working(shifts: Floats) -> tuple[Floats, Floats]:
            errors = np.clip((residuals - shifts) / spreads, -_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
            return errors / spreads, spreads**-2

        learner = TraitLearner(working, weights, float(np.median(residuals)))
        noise.shift = learner.learn(candidates).times(unit)
        learner = _spread_learner(residuals - learner.values, weights)
        spread = learner.learn(candidates)
    if spread.terms or spread.knots:
        noise.log_spread = spread
    return learner.own_pulls(candidates)


def _spread_learner(residuals: Floats, weights: Floats) -> TraitLearner:
    """Of the log of the mean absolute residual."""
    sizes = np.abs(residuals)

    def working(logs: Floats) -> tuple[Floats, float]:
        return np.minimum(sizes * np.exp(-logs), _LARGEST_RESIDUAL) - 1, 1.0

    return TraitLearner(working, weights, float(np.log(np.quantile(sizes, 0.6) or 1)))
