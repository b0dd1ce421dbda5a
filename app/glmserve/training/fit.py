"""What every way of fitting hands back."""

from dataclasses import dataclass, field
from typing import NamedTuple

from glmserve.arrays import Floats
from glmserve.glm.optimality import KKT_TOLERANCE
from glmserve.json_types import Notice
from glmserve.model.predictor import Predictor
from glmserve.schemas.fit import CvCurve, History, LambdaPath
from glmserve.schemas.inference import Inferences
from glmserve.schemas.model import Convergence, TermFacts

NO_FEATURES = Notice(
    code="no_features",
    detail="No feature has a weight, so the model predicts the same for every row.",
)


def not_converged(kkt_residual: float, fix: str = "") -> list[Notice]:
    detail = (
        f"The solver stopped short of the optimum: its KKT residual is {kkt_residual:.2g}, "
        f"and {KKT_TOLERANCE:g} counts as converged.{fix}"
    )
    return [] if kkt_residual <= KKT_TOLERANCE else [Notice(code="not_converged", detail=detail)]


class Suspect(NamedTuple):
    """A row of the table that may bend the fit, and the column in which it is most extreme."""

    row: int
    column: str


@dataclass(frozen=True)
class Fit:
    predictor: Predictor
    """Without its threshold and its residuals."""
    train_eta: Floats
    out_of_fold_eta: Floats | None
    """(outputs, rows) in the order of `Plan.train`. NaN marks a row that no fold validated."""
    finished_at: float
    """The performance counter when the final weights were known."""

    solver: str
    strength: float
    l1_ratio: float | None
    convergence: Convergence
    coefficients: list[dict[str, float]]
    """One an output."""
    terms: list[TermFacts] | None
    spreads: dict[str, float]
    """By column: the standard deviation of its share of the linear predictor."""
    unused: dict[str, str]
    """Why each column that the fit does without was dropped."""
    warnings: list[Notice]

    history: History
    path: LambdaPath
    cv: CvCurve | None
    inference: Inferences | None
    suspect: Suspect | None = None
    term_deviations: dict[str, float] = field(default_factory=dict)
    """The standard deviation of what each of a classical fit's coefficients multiplies."""

    @property
    def freedom(self) -> float:
        """About how many free weights it has, with the intercept."""
        if self.terms is not None:
            return 1 + sum(term.degrees_of_freedom for term in self.terms)
        return 1 + sum(sum(map(bool, own.values())) for own in self.coefficients)
