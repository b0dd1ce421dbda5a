"""From a plan and its folds to the problem that the solvers take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmserve import spill
from glmserve.arrays import Bools, Floats, Ints
from glmserve.errors import FitFailed
from glmserve.features import filters
from glmserve.features.base_design import base_design
from glmserve.features.blocks import blocks_of
from glmserve.features.rows import TrainingRows
from glmserve.features.scaling import ScaledFeatures, scaled_features
from glmserve.glm.classes import ClassData
from glmserve.glm.data import TrainingData
from glmserve.glm.survival import SurvivalData
from glmserve.glm.threads import Threads
from glmserve.model.risk_sets import RiskSets
from glmserve.model.transforms import TRANSFORMS
from glmserve.training.plan import Folds, Plan
from glmserve.wording import quoted

# Sums of its squares must stay finite.
_LARGEST_SLOPE = 1e140


@dataclass(frozen=True)
class SortedRows(TrainingRows):
    """The training rows in the design's order: by segment, and within one as in the file."""

    order: Ints
    """Each design row's place in `plan.train`."""
    edges: Ints
    trains_on: Bools
    """The folds, and last the fit on all rows."""
    validates_on: Ints
    target: Floats
    """In its own units."""
    score_weights: Floats

    @classmethod
    def of(cls, plan: Plan, folds: Folds | None) -> "SortedRows":
        if folds is None:
            folds = Folds(np.zeros(len(plan.train), int), np.ones((0, 1), bool), np.zeros(0, int))
        # Two linear-time sorts: into file order, then stably by a small key.
        place = np.full(plan.table.n_rows, -1, spill.integer_type(plan.table.n_rows))
        place[plan.train] = np.arange(len(plan.train), dtype=place.dtype)
        place = spill.kept(place[place >= 0])
        key = folds.segment.astype(np.min_scalar_type(folds.trains_on.shape[1]))
        order = spill.take(place, np.argsort(key[place], kind="stable"))
        rows = spill.take(plan.train, order)
        weights = None if plan.weights is None else spill.take(plan.weights, rows)
        return cls(
            plan.table,
            plan.features,
            rows,
            weights,
            plan.spec,
            order,
            np.concatenate([[0], np.cumsum(spill.counts(key, folds.trains_on.shape[1]))]),
            np.concatenate([folds.trains_on, np.ones((1, folds.trains_on.shape[1]), np.bool_)]),
            folds.validates_on,
            spill.take(plan.y, rows),
            plan.score_weights(rows),
        )

    @cached_property
    def held_out_risk_sets(self) -> RiskSets:
        """Of the rows that the folds validate on, fold by fold."""
        rows = np.concatenate([np.arange(*self.edges[s : s + 2]) for s in self.validates_on])
        y, weights = (spill.take(own, rows) for own in (self.target, self.score_weights))
        del rows
        return RiskSets.of(y, weights)

    def in_plan_order(self, by_row: Floats) -> Floats:
        ordered = spill.empty(by_row.shape, by_row.dtype)
        for at in spill.blocks(len(self.order)):
            ordered[..., self.order[at]] = by_row[..., at]
        return ordered


def prepare(plan: Plan, sorted_rows: SortedRows, threads: Threads) -> ScaledFeatures:
    spec, blocks = plan.spec, blocks_of(sorted_rows)
    base = base_design(sorted_rows, blocks, sorted_rows.edges, threads, plan.family.is_quadratic)
    transform = spec.target_transform
    passes = ClassData if plan.family.is_classifier else TrainingData
    data = (SurvivalData if plan.family.has_risk_sets else passes)(
        base.design,
        plan.family,
        plan.outputs,
        spill.each(TRANSFORMS[transform.function].of, sorted_rows.target)
        if transform
        else sorted_rows.target,
        sorted_rows.weights,
        None if plan.offset is None else spill.take(plan.offset, sorted_rows.index),
        threads,
    )
    if not data.slope_size < _LARGEST_SLOPE:
        raise FitFailed(
            "number_too_large",
            f"The values of {quoted(plan.target)} are too large to be squared. Use a larger unit "
            "for it, or check the weights and offsets.",
        )
    features, wanted = (
        scaled_features(sorted_rows, base, data, sorted_rows.trains_on),
        spec.features,
    )
    if wanted.min_target_correlation is not None:
        found = filters.target_correlations(features, sorted_rows.target, plan.classes is not None)
        features = filters.without_weak(features, found, wanted.min_target_correlation, wanted.keep)
    for group in wanted.pca:
        features = filters.with_components(features, group)
    if wanted.max_pair_correlation is not None:
        features = filters.without_correlated(features, wanted.max_pair_correlation, wanted.keep)
    return features
