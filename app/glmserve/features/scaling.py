"""Filling, pooling and scaling, learned for every fold at once from sums over the segments."""

from dataclasses import dataclass, replace

import numpy as np

from glmserve import spill
from glmserve.arrays import Bools, Floats, Ints
from glmserve.features.base_design import BaseDesign
from glmserve.features.blocks import DenseBlock, IndicatorBlock
from glmserve.features.rows import TrainingRows
from glmserve.glm.data import TrainingData
from glmserve.glm.kernels.maps import Maps
from glmserve.glm.kernels.rows import GAP_WEIGHT, SQUARES, SUM
from glmserve.glm.objective import Objective

NO_TERM = -1
CONSTANT = "It has one value in the training rows."


@dataclass(frozen=True)
class ScaledFeatures:
    """A problem, and where its features come from. Lists by feature begin with the intercept."""

    base: BaseDesign
    objective: Objective
    names: list[str]
    term: Ints
    """Each feature's place in `base.blocks`, or NO_TERM."""
    fill: Floats
    """By dense column: its mean over all training rows, less its shift."""
    reasons: dict[int, str]
    """By term: why the final model dropped features of it."""

    @property
    def in_use(self) -> Bools:
        """(folds, features)"""
        return self.objective.in_use

    def dropping(self, dropped: Bools, reason: str) -> "ScaledFeatures":
        """Without some features in some folds: (folds, features)."""
        objective, maps = self.objective, self.objective.maps
        final = self.term[dropped[-1] & self.in_use[-1]].tolist()
        objective = replace(
            objective,
            maps=maps._replace(
                values=maps.values * ~np.repeat(dropped, np.diff(maps.starts), axis=1),
                constant=maps.constant * ~dropped,
            ),
            spread=np.where(dropped, 1.0, objective.spread),
            levels=objective.levels * ~dropped,
            lower=np.where(dropped, 0.0, objective.lower),
            upper=np.where(dropped, 0.0, objective.upper),
        )
        return replace(
            self, objective=objective, reasons=self.reasons | dict.fromkeys(final, reason)
        )

    def compact(self) -> "ScaledFeatures":
        """Without the features that no fold uses."""
        kept = np.flatnonzero(self.in_use.any(axis=0))
        names = [self.names[feature] for feature in kept.tolist()]
        return replace(
            self, objective=self.objective.selecting(kept), names=names, term=self.term[kept]
        )


class _Draft:
    """Unscaled features, as lists of entries."""

    def __init__(self, base: BaseDesign, data: TrainingData, trains_on: Bools) -> None:
        self.base, self.data, self.trains_on = base, data, trains_on.astype(float)
        self.total = (self.trains_on @ data.segment_weights)[:, None]
        self.names = ["(intercept)"]
        self.term, numeric, pooling = [NO_TERM], [0], []
        for place, term in enumerate(base.blocks):
            if type(term) is DenseBlock:
                numeric.append(len(self.names))
                self.names.append(term.name)
                self.term.append(place)
                continue
            assert isinstance(term, IndicatorBlock)
            names, values = self._pool(term)
            pooling.append((place, len(self.names), *values))
            self.names += names
            self.term += [place] * len(names)
        self.numeric = np.array(numeric)
        self.mean = np.zeros((len(trains_on), len(self.names)))
        self.variance = np.zeros_like(self.mean)
        self.entries: list[tuple[Ints, Ints, Floats]] = []
        self._add_numbers()
        for pooled in pooling:
            self._add_levels(*pooled)

    def _by_slot(self, term: IndicatorBlock, weights: Floats | None) -> Floats:
        """(folds, slots): sums of the weights of each fold's training rows."""
        edges, count = self.data.design.edges, int(term.slots.max()) + 2
        slots, firsts = np.append(term.slots, count - 1), np.arange(len(edges) - 1) * count

        def of_block(at: slice) -> Floats:
            cells = slots[term.codes[at]]
            cells += np.repeat(firsts, np.diff(edges.clip(at.start, at.stop)))
            sums = np.bincount(cells, None if weights is None else weights[at], len(firsts) * count)
            return sums.astype(float, copy=False)

        sums = spill.summed(len(term.codes), of_block).reshape(-1, count)
        return np.asarray(self.trains_on @ sums[:, :-1])

    def _pool(self, term: IndicatorBlock) -> tuple[list[str], tuple[Floats, Bools, int]]:
        weights = self.data.weights
        sums = self._by_slot(term, weights)
        counts = sums if weights is None else self._by_slot(term, np.maximum(weights, 1))
        common = np.flatnonzero(term.counts >= term.least_count).tolist()
        pooled = counts < term.least_count
        pooled[:, len(common) :] = True
        names = [term.names[level] for level in common]
        if pooled.any():
            names.append(f"{term.columns[0]}=(rare)")
        return names, (sums / self.total, pooled, len(common))

    def _add_levels(
        self, place: int, first: int, shares: Floats, pooled: Bools, common: int
    ) -> None:
        column, own = self.base.first_column[place], np.arange(common)
        self.entries.append((first + own, column + own, 1.0 - pooled[:, :common]))
        mean = (shares * ~pooled)[:, :common]
        if pooled.any():
            members = np.flatnonzero(pooled.any(axis=0))
            feature = np.full(len(members), first + common)
            self.entries.append((feature, column + members, 1.0 * pooled[:, members]))
            mean = np.column_stack([mean, (shares * pooled).sum(axis=1)])
        features = slice(first, first + mean.shape[1])
        self.mean[:, features] = mean
        self.variance[:, features] = np.where(mean < 1 - 1e-12, mean * (1 - mean), 0)

    def _add_numbers(self) -> None:
        base, numeric = self.base, self.numeric
        sums = self.trains_on @ base.summary
        known = self.total - sums[GAP_WEIGHT]
        mean = sums[SUM] / np.maximum(known, 1e-300)
        squares = sums[SQUARES] - mean * sums[SUM]
        self.mean[:, numeric] = mean
        self.variance[:, numeric] = squares * (squares > 1e-11 * sums[SQUARES]) / self.total
        columns = np.arange(1, len(numeric))
        self.entries.append((numeric[1:], columns, np.ones((len(mean), len(columns)))))
        if len(base.gappy):
            gap_columns = len(numeric) + np.arange(len(base.gappy))
            self.entries.append((numeric[base.gappy], gap_columns, mean[:, base.gappy]))

    def extremes(self) -> tuple[Floats, Floats]:
        """(folds, dense columns), shifted. A filled gap lies between them."""
        design, base = self.data.design, self.base
        inside, ends = np.where(self.trains_on, 1.0, np.nan)[:, None], []
        for pick in (np.fmin, np.fmax):
            by_segment = pick.reduceat(design.dense[: len(self.numeric)], design.edges[:-1], axis=1)
            for column, gaps in zip(base.gappy, base.gaps, strict=True):
                values = design.dense[column].copy()
                values[gaps] = np.nan
                by_segment[column] = pick.reduceat(values, design.edges[:-1])
            ends.append(pick.reduce(by_segment * inside, axis=2))
        low, high = ends
        return np.nan_to_num(low), np.nan_to_num(high)


def _limits(rows: TrainingRows, base: BaseDesign, term: list[int]) -> Floats:
    """(penalty factor, lower and upper bound in own units; features)"""
    spec = rows.spec
    by_term = np.empty((3, len(base.blocks) + 1))
    by_term[0] = np.arange(len(base.blocks) + 1) < len(base.blocks)
    by_term[1], by_term[2] = -np.inf, np.inf
    if spec.penalty.factors or spec.bounds or spec.features.monotone:
        for place, one in enumerate(base.blocks):
            by_term[0, place] *= max(spec.penalty.factors.get(name, 1) for name in one.columns)
            lowers, uppers = zip(*map(spec.limits, one.columns), strict=True)
            by_term[1:, place] = max(lowers), min(uppers)
    return by_term.take(term, axis=1)


def scaled_features(
    rows: TrainingRows, base: BaseDesign, data: TrainingData, trains_on: Bools
) -> ScaledFeatures:
    draft, kind = _Draft(base, data, trains_on), rows.spec.features.scale
    numeric, mean, deviation = draft.numeric, draft.mean, np.sqrt(draft.variance)
    # A feature is (value - origin) / unit.
    unit, origin = np.ones_like(mean), np.zeros_like(mean)
    if kind == "standard":
        unit, origin = deviation, mean
    elif kind == "auto":
        unit[:, numeric], origin[:, numeric] = deviation[:, numeric], mean[:, numeric]
    elif kind == "minmax":
        low, high = draft.extremes()
        unit[:, numeric], origin[:, numeric] = high - low, low
    else:
        origin[:, numeric] = -base.shift
    constant = deviation == 0
    unit = np.where(constant, 1.0, unit)
    constant[:, 0] = False

    feature, column, values = (
        np.concatenate(part, axis=-1) for part in zip(*draft.entries, strict=True)
    )
    order = np.argsort(feature, kind="stable")
    starts = np.searchsorted(feature[order], np.arange(len(draft.names) + 1))
    values = (values / unit.take(feature, axis=1)).take(order, axis=1)
    maps = Maps(starts, column[order], values, -mean / unit)
    spread = deviation / unit
    maps.constant[:, 0] = spread[:, 0] = 1
    factor, lower, upper = _limits(rows, base, draft.term)
    objective = Objective(
        data, trains_on, maps, spread, (mean - origin) / unit, factor, lower * unit, upper * unit
    )
    objective.levels[:, 0] = 0
    features = ScaledFeatures(
        base, objective, draft.names, np.array(draft.term), mean[-1, numeric], {}
    )
    return features.dropping(constant, CONSTANT) if constant.any() else features
