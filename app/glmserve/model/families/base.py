"""What a family states about itself.

`eta` has the shape (..., outputs, rows), with one output, or one a class. `y` has the shape
(rows,). Slopes and curvatures are those of half the unit deviance.
"""

from abc import ABC, abstractmethod
from typing import Self

from glmserve.arrays import Floats, Ints
from glmserve.model.domain import Domain
from glmserve.model.links import Link


class Family(ABC):
    name: str
    link: Link
    domain = Domain()
    most_classes = 0
    """0 for a target that is a quantity."""
    has_output_per_class = False
    has_totals = False
    """Whether a weight is the number of trials behind one row, and not of copies of it."""
    parameters: dict[str, float] = {}
    """The fields of a spec and a predictor that the constructor takes, with their defaults."""
    is_estimated = False
    """Whether training takes turns at the weights and at `estimated`."""
    estimates: tuple[str, ...] = ()
    """The fields of a predictor that keep what was estimated. The constructor takes them too."""
    options: tuple[str, ...] = ()
    """The other fields of a spec that it takes, among those that not every family does."""
    cv_metrics: tuple[str, ...] = ("deviance", "mse", "mae")
    headline_metrics: tuple[str, ...] = ("r2", "rmse", "mae")
    """The scores to show first. Lists of models show the first of them."""
    variance_power = 0.0
    """A quantity's variance grows as its mean to this power."""
    has_dispersion = False
    has_variance = True
    """Whether it says how much the target varies."""
    has_risk_sets = False
    """Whether a row's loss depends on the other rows. It then has no `deviance`, `slope` or
    `information` by itself, and the solvers work from `RiskSets`."""
    suits_descent = True
    """Whether a row's curvature tells a rate at which gradient descent settles."""
    unit = 1.0
    """The distance in eta over which the curvature can change by a factor of e."""
    is_quadratic = False
    curvature_bound: float | None = None
    """No eigenvalue of a row's curvature is larger, wherever eta is."""

    @property
    def is_classifier(self) -> bool:
        return self.most_classes > 0

    def takes(self, field: str) -> bool:
        return field in self.options or field in self.parameters

    def essential_rows(self, y: Floats) -> Ints | None:
        """The kinds of row that no fit can do without, by codes from 0. Other rows have -1."""
        return None

    def estimated(
        self, y: Floats, eta: Floats, weights: Floats | None, is_exact: bool
    ) -> tuple[Self, float]:
        """As suits these rows, and the share by which that changes it.

        A fit without a penalty `is_exact`.
        """
        return self, 0.0

    def with_unit(self, unit: float) -> Self:
        return self

    def scored_deviance(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        """That of reports, for each row of a whole sample. The fit may minimise a smoother one."""
        return self.deviance(y, eta)

    def baseline_intercept(
        self, y: Floats, weights: Floats | None, offset: Floats | None
    ) -> Floats:
        """The `null_intercept` of the `scored_deviance`."""
        return self.null_intercept(y, weights, offset)

    def own_scores(self, y: Floats, mean: Floats, weights: Floats | None) -> dict[str, float]:
        """Those that only this family has. `mean` is the prediction, (outputs, rows)."""
        return {}

    @abstractmethod
    def deviance(self, y: Floats, eta: Floats) -> Floats:
        """(..., rows)"""

    @abstractmethod
    def slope(self, y: Floats, eta: Floats) -> Floats:
        """The first derivative in eta. May overwrite `eta`."""

    @abstractmethod
    def information(self, y: Floats, eta: Floats) -> Floats:
        """The expected second derivative: (..., outputs, outputs, rows)."""

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        """The second derivative. Under a canonical link it doesn't depend on y."""
        return self.information(y, eta)

    def curvature_parts(self, y: Floats, eta: Floats) -> tuple[Floats, Floats | None]:
        """a and b, each shaped like eta, such that a row's curvature is diag(a) − b bᵀ."""
        return self.curvature(y, eta)[..., 0, :], None

    @abstractmethod
    def null_intercept(self, y: Floats, weights: Floats | None, offset: Floats | None) -> Floats:
        """The best model without features: (outputs,)."""
