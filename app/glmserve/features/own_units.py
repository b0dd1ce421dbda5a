"""Weights of the scaled features as coefficients: one a term, in the columns' own units."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import scipy

from glmserve.arrays import Floats, Ints
from glmserve.features.blocks import Block, DenseBlock, IndicatorBlock
from glmserve.features.scaling import ScaledFeatures
from glmserve.glm.kernels.rows import GAP_WEIGHT, SQUARES, SUM
from glmserve.model.factors import AnyFactor, Power
from glmserve.model.predictor import LinearPredictor
from glmserve.model.terms import Term


class OwnUnits:
    def __init__(self, features: ScaledFeatures) -> None:
        self.features, self.base, objective = features, features.base, features.objective
        maps = objective.maps
        is_live = np.zeros(objective.width, np.bool_)
        is_live[maps.columns[maps.values[-1] != 0]] = True
        self.terms: list[tuple[Block, int]] = []
        """The terms that the final model is made of, with their first base columns."""
        self.names: list[str] = []
        columns: list[int] = []
        self._level_shares: list[float] = []
        """By name: the share of the rows that an indicator marks, and 0 for a dense column."""
        live = is_live.tolist()
        for term, first in zip(self.base.blocks, self.base.first_column.tolist(), strict=True):
            if isinstance(term, DenseBlock):
                found = [(term.name, first)] if live[first] else []
                self._level_shares += [0.0] * len(found)
            else:
                slots = (first + term.slots).tolist()
                found = [pair for pair in zip(term.names, slots, strict=True) if live[pair[1]]]
                shares = term.counts[is_live[slots]] / term.codings[0].counts.sum()
                self._level_shares += shares.tolist()
            if found:
                self.terms.append((term, first))
            for name, column in found:
                self.names.append(name)
                columns.append(column)
        self.columns: Ints = np.array(columns, np.int64)
        if len(set(self.names)) < len(self.names):
            self.names = _numbered_apart(self.names)

    @cached_property
    def used_columns(self) -> set[str]:
        return {column for term, _ in self.terms for column in term.columns}

    def unused_columns(self, columns: list[str]) -> dict[str, str]:
        """Why each of these that the model does without was dropped."""
        reasons = {
            column: reason
            for term, reason in self.features.reasons.items()
            if term >= 0
            for column in self.base.blocks[term].columns
        }
        unused = (column for column in columns if column not in self.used_columns)
        return {column: reasons.get(column, "It gave the model no feature.") for column in unused}

    def base_weights(self, weights: Floats, folds: Ints | None = None) -> Floats:
        """Of the last fold's weights (..., features), or of some folds' (folds, ..., features)."""
        objective = self.features.objective
        if folds is None:
            return np.asarray(objective.to_base(weights[None], objective.all_folds[-1:])[0])
        return objective.to_base(weights, folds)

    def intercepts(self, base: Floats) -> Floats:
        shift = self.base.shift
        intercepts: Floats = base[..., 0] - base[..., : len(shift)] @ shift
        return intercepts

    def linear_predictor(self, base: Floats) -> LinearPredictor:
        """Of one output's base weights."""
        terms: list[Term] = []
        means, weights = (self.base.shift + self.features.fill).tolist(), base.tolist()
        for term, first in self.terms:
            if isinstance(term, IndicatorBlock):
                terms += _level_terms(term, base[first + term.slots])
            elif weights[first]:
                factors = list(term.factors) or [Power.model_construct(column=term.name)]
                terms.append(
                    Term.model_construct(
                        factors=factors, weight=weights[first], fill=means[first], mean=means[first]
                    )
                )
        intercept = float(self.intercepts(base))
        return LinearPredictor.model_construct(intercept=intercept, terms=terms)

    def deviations(self) -> dict[str, float]:
        """The standard deviation of each term's values, with its gaps filled."""
        sums, total = self.base.summary.sum(axis=1), self.features.objective.segment_weights.sum()
        dense = sums[SQUARES] - sums[SUM] ** 2 / np.maximum(total - sums[GAP_WEIGHT], 1e-300)
        shares, is_dense = np.array(self._level_shares), self.columns < len(dense)
        variances = shares * (1 - shares)
        variances[is_dense] = dense[self.columns[is_dense]] / total
        return dict(zip(self.names, np.sqrt(variances.clip(0)).tolist(), strict=True))

    def spreads(self, base: Floats) -> dict[str, float]:
        """The standard deviation of each column's share of the linear predictors (outputs, ...)."""
        gappy = self.base.gappy.tolist()
        gap_column = {column: len(self.base.shift) + i for i, column in enumerate(gappy)}
        is_used = np.asarray(base.any(axis=0)).tolist()
        place: defaultdict[str, int] = defaultdict(lambda: len(place))
        lines, columns, shares = [], [], []
        for term, first in self.terms:
            if isinstance(term, IndicatorBlock):
                own = list(range(first, first + int(term.slots.max()) + 1))
            elif is_used[first]:
                own = [first, gap_column[first]] if first in gap_column else [first]
            else:
                continue
            for name in term.columns:
                lines += [place[name]] * len(own)
                columns += own
                shares += [1 / len(term.columns)] * len(own)
        variances = np.zeros(len(place))
        for weights in base if place else []:
            shape = (len(place), len(weights))
            parts = scipy.sparse.csr_array(
                (weights[columns] * shares, (lines, columns)), shape=shape
            )
            variances += self.features.objective.variances(parts)
        return dict(zip(place, np.sqrt(variances / len(base)).tolist(), strict=True))


def _numbered_apart(names: list[str]) -> list[str]:
    """A column may be called `x^2` or `town=east` itself."""
    taken: set[str] = set()
    distinct = []
    for name in names:
        candidate, number = name, 1
        while candidate in taken:
            number += 1
            candidate = f"{name} ({number})"
        taken.add(candidate)
        distinct.append(candidate)
    return distinct


def _level_terms(term: IndicatorBlock, weights: Floats) -> list[Term]:
    last = term.codings[-1]
    rows = last.counts.sum()
    # With two codings, there is one term for each level of the first.
    leading = term.listed[:, 0] if len(term.codings) == 2 else np.zeros(len(weights), np.int64)
    terms = []
    for level in np.unique(leading[weights != 0]).tolist():
        chosen = leading == level
        by_level = np.zeros(len(last.counts))
        by_level[term.listed[chosen, -1]] = weights[chosen]
        rare = weights[term.counts < term.least_count]
        factors: list[AnyFactor] = [last.lookup(by_level, float(rare[0]) if len(rare) else None)]
        if len(term.codings) == 2:
            factors.insert(0, term.codings[0].indicator(level))
        mean = float(weights[chosen] @ term.counts[chosen] / rows)
        terms.append(Term.model_construct(factors=factors, weight=1.0, mean=mean))
    return terms
