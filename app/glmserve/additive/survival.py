"""The target of some rows, under Cox's partial likelihood."""

from collections.abc import Callable
from functools import cached_property

from glmserve.additive.newton import Response
from glmserve.arrays import Floats
from glmserve.model.risk_sets import RiskSets, product


class SurvivalResponse(Response):
    @cached_property
    def _sets(self) -> RiskSets:
        return RiskSets.of(self.y, self.weights)

    def loss(self, eta: Floats) -> float:
        return float(self._sets.at(eta[0]).loss() * self.weights.sum())

    def slopes(self, eta: Floats) -> Floats:
        return product(self._sets.at(eta).slopes(), self.weights)

    def curvature(self, eta: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        hazards = self._sets.at(eta)
        diagonal = product(hazards.expected, self.weights)
        return diagonal, lambda change: product(hazards.bent(change), self.weights)
