"""Newton's method for half the deviance plus Σ w² / (2 · variance), by conjugate gradients."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from glmserve import spill
from glmserve.additive.basis import Basis
from glmserve.additive.preconditioner import Preconditioner, WithinBounds
from glmserve.arrays import Floats, Ints
from glmserve.model.families import Family


@dataclass(frozen=True)
class Response:
    """The target of some rows."""

    family: Family
    outputs: int
    y: Floats
    weights: Floats
    offset: Floats
    has_copies: bool = False
    """Whether a weight counts independent copies of its row, or only compares it with others."""
    least_dispersion: float = 0.0
    """In the unit of the weights."""

    @property
    def count(self) -> float:
        """Of independent observations."""
        return float(self.weights.sum()) if self.has_copies else len(self.y)

    @property
    def has_fixed_dispersion(self) -> bool:
        """As where all that a row can show is whether something happened."""
        return self.family.is_classifier or self.family.has_risk_sets

    def on_rows(self, rows: Ints) -> Self:
        """`rows` ascend."""
        if len(rows) == len(self.y):
            return self
        y, weights, offset = (spill.take(own, rows) for own in (self.y, self.weights, self.offset))
        return replace(self, y=y, weights=weights, offset=offset)

    def squares(self, slopes: Floats) -> Floats:
        """Each row's part in the variance of a sum of weighted slopes."""
        return np.square(slopes) / self.weights if self.has_copies else np.square(slopes)

    def loss(self, eta: Floats) -> float:
        def of_block(at: slice) -> float:
            return float(self.family.deviance(self.y[at], eta[:, at]) @ self.weights[at])

        return float(spill.summed(len(self.y), of_block)) / 2

    def slopes(self, eta: Floats) -> Floats:
        return spill.by_blocks(
            len(self.y),
            lambda at: self.family.slope(self.y[at], eta[:, at].copy()) * self.weights[at],
        )

    def curvature(self, eta: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The diagonal of each row's weighted curvature, and its product with a change of eta."""
        if spill.is_one_block(count := len(self.y)):
            return self._curvature(eta, slice(count))

        def times(change: Floats) -> Floats:
            return spill.by_blocks(count, lambda at: self._curvature(eta, at)[1](change[:, at]))

        return spill.by_blocks(count, lambda at: self._curvature(eta, at)[0]), times

    def _curvature(self, eta: Floats, at: slice) -> tuple[Floats, Callable[[Floats], Floats]]:
        own, shared = self.family.curvature_parts(self.y[at], eta[:, at])
        own = own * self.weights[at]
        if shared is None:
            return own, lambda change: own * change
        weighted = shared * self.weights[at]
        diagonal = np.maximum(own - weighted * shared, 0)
        return diagonal, lambda change: own * change - weighted * (shared * change).sum(axis=0)

    def null_intercepts(self) -> Floats:
        offset = self.offset if self.offset.any() else None
        found = self.family.null_intercept(self.y, self.weights, offset)
        # The last classes may be absent from these rows.
        found = np.append(found, np.full(self.outputs - len(found), found.min()))
        # A class without rows would otherwise start where its loss is flat.
        return np.maximum(found, float(found.max() - np.log(len(self.y)) - 2))


def penalty(variances: Floats, weights: Floats) -> float:
    return float((np.square(weights) / variances)[:, 1:].sum()) / 2


def _limits(basis: Basis) -> tuple[Floats, Floats]:
    """By feature. Where there are none, they take no memory."""
    limits = np.broadcast_to([[-np.inf], [np.inf]], (2, basis.width))
    for term, (first, second) in enumerate(basis.terms.tolist()):
        if second < 0 and (margin := basis.margins[first]).lower is not None:
            limits = limits if limits.flags.writeable else limits.copy()
            limits[:, basis.features_of(term)] = margin.lower, margin.upper
    return limits[0], limits[1]


class NewtonSolver:
    """It holds the weights, (outputs, features), between calls. The intercept is not penalised."""

    def __init__(self, basis: Basis, response: Response, weights: Floats | None = None) -> None:
        self.basis, self.response = basis, response
        self.lower, self.upper = _limits(basis)
        self._bounded = np.flatnonzero(np.isfinite(self.lower) | np.isfinite(self.upper))
        if weights is None:
            weights = np.zeros((response.outputs, basis.width))
            weights[:, 0] = response.null_intercepts()
        self.move_to(np.clip(weights, self.lower, self.upper))
        self._preconditioner: Preconditioner | None = None

    def move_to(self, weights: Floats) -> None:
        self.weights = weights
        self.eta = self.basis.times(weights)
        self.eta += self.response.offset

    @property
    def freedom(self) -> Floats:
        """Each weight's effective degrees of freedom, as of the last step."""
        assert self._preconditioner
        return np.asarray(self._preconditioner.freedom)

    @property
    def preconditioner(self) -> Preconditioner:
        assert self._preconditioner
        return self._preconditioner

    def value(self, variances: Floats, weights: Floats, eta: Floats) -> float:
        return self.response.loss(eta) + penalty(variances, weights)

    def descent(self, variances: Floats) -> Floats:
        """Minus the gradient."""
        pull = self.weights / variances
        pull[:, 0] = 0
        return -self.basis.products(self.response.slopes(self.eta)) - pull

    def violation(self, variances: Floats) -> float:
        """The largest violation of the optimality conditions, from a fresh pass over the rows."""
        self.move_to(self.weights)
        descent = self.descent(variances)
        held = np.where(descent > 0, self.weights >= self.upper, self.weights <= self.lower)
        return float(np.abs(descent * ~held).max())

    def solve(
        self, variances: Floats, enough: float, steps: int = 12, iterations: int = 30
    ) -> None:
        """Step until the objective is within about `enough` of its least."""
        for _ in range(steps):
            if self.step(variances, enough / 4, iterations) <= enough:
                return

    def step(self, variances: Floats, enough: float, most: int, share: float = 1e-4) -> float:
        """One Newton step of at most so many iterations. Gives about what is left to gain: what the
        iterations left, and by how much the quadratic model was wrong."""
        response, precisions = self.response, 1 / variances
        precisions[0] = 0
        curvature, times_curvature = response.curvature(self.eta)
        if not (self._preconditioner and self._preconditioner.suits(curvature, variances)):
            self._preconditioner = None  # Not both at once.
            self._preconditioner = Preconditioner(self.basis, curvature, variances, self._bounded)
        self._preconditioner.factorise(variances)

        def bend(direction: Floats) -> tuple[Floats, Floats]:
            moved = self.basis.times(direction)
            return moved, self.basis.products(times_curvature(moved)) + precisions * direction

        descent = residual = self.descent(variances)
        step: Floats = np.zeros_like(descent)
        change: Floats = spill.full(self.eta.shape, 0)
        precondition: Preconditioner | WithinBounds = self._preconditioner
        if len(self._bounded):
            precondition = WithinBounds(self._preconditioner, descent, *self._room())
            step = precondition.start.copy()
            change, bent = bend(step)
            residual = descent - bent
        direction = precondition(residual)
        size = first = float(np.vdot(residual, direction))
        # Where the loss is not quadratic, the next step undoes any more exact work.
        least = max(2 * enough, share * first)
        for _ in range(most):
            moved, bent = bend(direction)
            length = size / (float(np.vdot(direction, bent)) or np.inf)
            step += length * direction
            moved *= length
            change += moved
            residual = residual - length * bent
            corrected = precondition(residual)
            earlier, size = size, float(np.vdot(residual, corrected))
            if not size > least:
                break
            direction = corrected + size / earlier * direction
        if isinstance(precondition, WithinBounds):
            step = precondition.cut_short(step, descent)
            change = self.basis.times(step)
        promised = float(np.vdot(descent, step)) / 2
        return size / 2 + abs(self._search(variances, step, change, promised) - promised)

    def _room(self) -> tuple[Floats, Floats]:
        bounded = self._bounded
        weights = self.weights[:, bounded]
        return self.lower[bounded] - weights, self.upper[bounded] - weights

    def _moved(self, change: Floats, length: float) -> Floats:
        return spill.each(lambda eta, own: eta + length * own, self.eta, change)

    def _search(self, variances: Floats, step: Floats, change: Floats, promised: float) -> float:
        """Halve the step until it gains a fair share of its promise. Gives what it gained."""
        length, gained = 1.0, promised
        if not self.response.family.is_quadratic or len(self._bounded):
            before = self.value(variances, self.weights, self.eta)
            while True:
                weights, eta = self.weights + length * step, self._moved(change, length)
                gained = before - self.value(variances, weights, eta)
                if gained >= length * promised / 2 - 1e-12 * before:
                    break
                length /= 2
                if length < 1e-9:
                    return 0.0
        self.weights, self.eta = self.weights + length * step, self._moved(change, length)
        if len(self._bounded):
            # Rounding must not leave a weight just off its bound.
            for bound in (self.lower, self.upper):
                at_bound = np.abs(self.weights - bound) <= 1e-12 * np.abs(step)
                self.weights = np.where(at_bound, bound, self.weights)
            self.weights = np.clip(self.weights, self.lower, self.upper)
        return gained
