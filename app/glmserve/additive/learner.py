"""Learn an additive model's terms, and each one's penalty, from some rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from glmserve.additive.basis import NO_MARGIN, Basis
from glmserve.additive.margins import Component
from glmserve.additive.newton import NewtonSolver, Response
from glmserve.additive.pairs import in_table_order, pair_shape, screen
from glmserve.additive.prior import Prior
from glmserve.arrays import Floats, Ints

# The kinds of component that a model of straight lines does without.
_BENT = frozenset({"tamed_line", "log_line", "smooth", "rough", "codes"})
# A term is dropped if its sum of squares is under so many dispersions, as long as all the dropped
# ones together have under this share of the noise's.
_SMALL_TERM, _SMALL_SHARE = 0.5, 2e-4
# The components start with this share of the target's variance between them.
_FIRST_SHARE = 0.3
# A code's values have at least this many degrees of freedom each.
_CODE_FREEDOM = 0.3
_FIRST_ROUNDS, _LATER_ROUNDS, _SCREENINGS = 4, 3, 2
# In log likelihood a row.
_CLOSE_ENOUGH = 3e-3
# Classes that can be separated would otherwise have their variances grow for ever.
_LARGEST_LOG_ODDS_VARIANCE = 30.0
# At most about this share of the rows are outliers, each this many standard deviations off.
_OUTLYING_SHARE, _OUTLYING_SIZE = 0.001, 3.0


class Variable(NamedTuple):
    """A column, or a part of a date, by its margins. Any of them may be NO_MARGIN."""

    curve: int
    levels: int
    """With a curve beside it, the data decide whether the number is a quantity or a code."""
    pair_curve: int
    pair_levels: int
    others: tuple[int, ...] = ()


@dataclass(frozen=True)
class Recipe:
    """What a model may be made of."""

    variables: list[Variable]
    named_pairs: list[tuple[int, int]]
    """Places in `variables`. They are in the model whatever screening says."""
    groups: int = NO_MARGIN
    """The levels of a group split. They have effects while the penalties are learned, so that no
    column is credited with telling the groups apart, and are then left out."""
    is_straight: bool = False


@dataclass(frozen=True)
class Learned:
    terms: Ints
    variances: Floats
    """By feature, over the dispersion: the inverse of each one's penalty."""
    weights: Floats
    dispersion: float

    def without(self, features: slice) -> "Learned":
        weights, variances = self.weights.copy(), self.variances.copy()
        weights[:, features], variances[features] = 0, variances[0]
        return replace(self, weights=weights, variances=variances)


class Learner:
    def __init__(self, basis: Basis, response: Response, recipe: Recipe) -> None:
        self.response = self.given = response
        """Outlying rows weigh less in `response` than they were `given`."""
        self.recipe = recipe
        mains = [m for one in recipe.variables for m in (one.curve, one.levels, *one.others)]
        mains = [
            margin
            for margin in (*mains, recipe.groups)
            if margin != NO_MARGIN and self._parts(basis, margin)
        ]
        terms = np.column_stack([mains, np.full(len(mains), NO_MARGIN)]).astype(np.int64)
        self.basis = basis = basis.with_terms(terms)
        self.term_of = {margin: term for term, margin in enumerate(mains)}
        self.solver, self.codes = NewtonSolver(basis, response), set[Variable]()

        bags, adapts = basis.bag_starts, np.zeros(basis.width, np.bool_)
        components = [
            Component("words", int(first), np.ones(last - first)) for first, last in pairwise(bags)
        ]
        adapts[1 : bags[-1]] = True
        for term, margin in enumerate(mains):
            own = basis.features_of(term)
            adapts[own] = basis.margins[margin].functions is None
            components += [
                c._replace(first=own.start + c.first) for c in self._parts(basis, margin)
            ]
        slopes, curvature = self._slopes_and_curvature()
        noise = self._pearson(slopes, curvature, 0)
        self.least_dispersion = max(1e-12 * noise, response.least_dispersion)
        self.dispersion = 1.0 if response.has_fixed_dispersion else noise / 2
        self.dispersion = max(self.dispersion, self.least_dispersion)
        self.information = float(curvature.sum()) / response.outputs
        spread = noise * response.weights.sum() / self.information
        sizes = np.full(len(components), _FIRST_SHARE * spread / max(len(components), 1))
        # Lines that cancel each other, as in a spectrum, are only found from a weak penalty.
        if recipe.is_straight and len(components) < basis.n_rows:
            sizes[[one.kind == "line" for one in components]] = spread
        self.prior = Prior(components, sizes, adapts, np.ones(basis.width))

    def _parts(self, basis: Basis, margin: int) -> list[Component]:
        components = basis.margins[margin].components
        if self.recipe.is_straight:
            return [one for one in components if one.kind not in _BENT]
        return components

    def run(self) -> Learned:
        self._refine(_FIRST_ROUNDS)
        self._settle_codes()
        margins = np.array([self._pair_margin(one) for one in self.recipe.variables], np.int64)
        named = margins[np.array(self.recipe.named_pairs, np.int64).reshape(-1, 2)]
        if len(named := named[(named != NO_MARGIN).all(axis=1)]):
            self._add(named, np.full(len(named), 100 * self.dispersion / self.information))
            self._refine(_LATER_ROUNDS)
        for _ in range(_SCREENINGS):
            found = not self.recipe.is_straight and self._add_screened(margins)
            self._refine(_LATER_ROUNDS if found else _LATER_ROUNDS - 1)
            if not found:
                break
        return self._finish(len(named))

    def _slopes_and_curvature(self, response: Response | None = None) -> tuple[Floats, Floats]:
        response, eta = response or self.response, self.solver.eta
        return response.slopes(eta), response.curvature(eta)[0] + 1e-300

    def _pearson(self, slopes: Floats, curvature: Floats, freedom: float) -> float:
        left = max(1 - freedom / self.given.count, 0.05)
        return float(self.given.squares(slopes).sum() / curvature.sum()) / left or 1.0

    def _variances(self) -> Floats:
        """Over the dispersion, as the solver takes them."""
        return self.prior.variances() / self.dispersion + 1e-12 / self.information

    def _solve(self) -> Floats:
        """Roughly, since the variances are about to change. Gives those."""
        variances = self._variances()
        enough = self.dispersion * (1 + _CLOSE_ENOUGH * self.basis.n_rows)
        self.solver.solve(variances, enough, steps=3, iterations=6)
        return variances

    def _refine(self, rounds: int) -> None:
        """Take turns at the weights and their variances."""
        for _ in range(rounds):
            self._learn_prior(self._solve())

    def _learn_prior(self, variances: Floats) -> None:
        is_fixed, freedom = (
            self.response.has_fixed_dispersion,
            np.maximum(self.solver.freedom, 1e-100),
        )
        # What the data alone say of each weight, once its own prior is divided out.
        estimates = self.solver.weights / freedom
        precisions = freedom / np.maximum(1 - freedom, 1e-12) / variances
        # A weight that its bound holds at 0 says nothing of how large the free ones are.
        precisions[self.solver.weights == 0] = 0
        if not is_fixed:
            slopes, curvature = self._slopes_and_curvature(self.given)
            found = self._pearson(slopes, curvature, float(freedom.sum()))
            self.dispersion = max(found, self.least_dispersion)
            precisions /= self.dispersion
            if not self.given.has_copies:
                self._discount_outliers(slopes[0], curvature[0])
        is_log_odds = is_fixed or self.response.family.has_totals
        largest = _LARGEST_LOG_ODDS_VARIANCE if is_log_odds else np.inf
        self.prior.learn(precisions, estimates, self.dispersion / self.information, largest)

    def _discount_outliers(self, slopes: Floats, curvature: Floats) -> None:
        """A few rows far from the fit must not win themselves terms, which would fail other rows.

        This only shapes the penalties: the weights are then fitted to the rows as they are.
        """
        expected = self.dispersion * (curvature + curvature.mean() / 10)
        sizes = np.sqrt(self.given.squares(slopes) / expected)
        few = min(int(_OUTLYING_SHARE * len(sizes)) + 3, len(sizes) // 10)
        usual = max(_OUTLYING_SIZE, float(np.partition(sizes, -few - 1)[-few - 1]))
        weights = self.given.weights * (usual / np.maximum(sizes, usual)) ** 3
        self.response = self.solver.response = replace(self.given, weights=weights)

    def _energy(self, margin: int) -> float:
        """About the variance of a main term's values, times the information."""
        if margin not in self.term_of:
            return 0.0
        own = self.basis.features_of(self.term_of[margin])
        diagonal = self.solver.preconditioner.diagonal[:, own]
        return float(np.vdot(np.square(self.solver.weights[:, own]), diagonal))

    def _settle_codes(self) -> None:
        """A number is a code if its values' own effects are well known, and outweigh its curve."""
        for variable in self.recipe.variables:
            curve, levels = variable.curve, variable.levels
            if curve in self.term_of and self._energy(levels) > self._energy(curve):
                own = self.basis.features_of(self.term_of[levels])
                if self.solver.freedom[:, own].mean() > _CODE_FREEDOM:
                    self.codes.add(variable)
        self._switch_off([self.term_of[variable.curve] for variable in self.codes])

    def _switch_off(self, terms: Collection[int]) -> None:
        prior, is_off = self.prior, np.zeros(self.basis.width, np.bool_)
        for term in terms:
            is_off[self.basis.features_of(term)] = True
        if is_off.any():
            kept = [place for place, one in enumerate(prior.components) if not is_off[one.first]]
            components = [prior.components[place] for place in kept]
            self.prior = Prior(components, prior.sizes[kept], prior.adapts, prior.scales)
            self._refine(1)

    def _pair_margin(self, variable: Variable) -> int:
        is_level = variable in self.codes or variable.pair_curve == NO_MARGIN
        return variable.pair_levels if is_level else variable.pair_curve

    def _add_screened(self, pair_margins: Ints) -> bool:
        offered = pair_margins != NO_MARGIN
        if offered.sum() < 2:
            return False
        strengths = [self._energy(v.curve) + self._energy(v.levels) for v in self.recipe.variables]
        slopes, curvature = self._slopes_and_curvature()
        slopes /= -self.dispersion
        # Half the model's variance and half the rows' own: neither outliers nor luck then count.
        noise = (curvature / self.dispersion + self.given.squares(slopes)).mean(axis=0) / 2
        unit = self.dispersion * self.response.outputs / float(curvature.sum())
        pairs, sizes = screen(
            self.basis, pair_margins[offered], np.array(strengths)[offered], slopes, noise, unit
        )
        if len(pairs):
            self._add(pairs, sizes)
        return bool(len(pairs))

    def _add(self, pairs: Ints, sizes: Floats) -> None:
        before, prior = self.basis, self.prior
        pairs = in_table_order(before, pairs.astype(np.int64))
        self.basis = basis = before.with_terms(np.vstack([before.terms, pairs]))
        firsts, added = basis.tables.feature_starts[len(before.terms) :], basis.width - before.width
        components = [
            Component("pair", int(first), pair_shape(basis.margins[a], basis.margins[b]))
            for first, (a, b) in zip(firsts, pairs, strict=False)
        ]
        self.prior = Prior(
            [*prior.components, *components],
            np.append(prior.sizes, sizes),
            np.pad(prior.adapts, (0, added)),
            np.pad(prior.scales, (0, added), constant_values=1),
        )
        weights = np.pad(self.solver.weights, ((0, 0), (0, added)))
        self.solver = NewtonSolver(basis, self.response, weights)

    def _finish(self, named_count: int) -> Learned:
        """Without the terms that came to nothing."""
        self.solver.response = self.given
        basis, solver, variances = self.basis, self.solver, self._solve()
        starts = basis.tables.feature_starts

        def by_term(by_feature: Floats) -> Floats:
            return np.add.reduceat(np.append(by_feature, 0), starts)[:-1]

        energies = (np.square(solver.weights) * solver.preconditioner.diagonal).sum(axis=0)
        sizes = by_term(energies) / self.dispersion
        weakest = np.argsort(sizes, kind="stable")
        kept = sizes >= _SMALL_TERM
        kept[weakest[np.cumsum(sizes[weakest]) > _SMALL_SHARE * self.given.count + 0.5]] = True
        kept[len(self.term_of) : len(self.term_of) + named_count] = True
        kept |= by_term(1.0 * (np.isfinite(solver.lower) | np.isfinite(solver.upper))) > 0
        if has_groups := self.recipe.groups in self.term_of:
            kept[self.term_of[self.recipe.groups]] = False
        features = np.append(np.ones(starts[0], np.bool_), np.repeat(kept, np.diff(starts)))
        weights = np.ascontiguousarray(solver.weights[:, features])
        if has_groups:
            solver = NewtonSolver(basis.with_terms(basis.terms[kept]), self.given, weights)
            solver.solve(variances[features], self.dispersion)
            weights = solver.weights
        return Learned(basis.terms[kept], variances[features], weights, self.dispersion)
