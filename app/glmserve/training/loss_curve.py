"""The folds' losses along a path of lambdas, and what is chosen from them."""

from dataclasses import dataclass

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.metrics.curves import roc_auc
from glmserve.metrics.survival import Concordance
from glmserve.model.families import Family
from glmserve.model.risk_sets import RiskSets, product
from glmserve.schemas.fit import Candidate, CvCurve, Stability
from glmserve.schemas.spec import CrossValidation, CvMetric


def loss_sign(cv: CrossValidation) -> int:
    return -1 if cv.metric in ("roc_auc", "concordance") else 1


def mean_score(metric: CvMetric, family: Family, y: Floats, eta: Floats, weights: Floats) -> Floats:
    """Of linear predictors (..., outputs, rows) under the family's own link."""
    if metric == "roc_auc":
        scores = [roc_auc(y == 1, one, weights) for one in eta.reshape(-1, len(y))]
        return np.reshape(scores, eta.shape[:-2])
    if metric == "concordance":
        scores = [Concordance(y, one, weights).value for one in eta.reshape(-1, len(y))]
        return np.reshape(scores, eta.shape[:-2])
    if metric == "deviance":
        losses = family.deviance(y, eta)
    elif metric == "error_rate":
        losses = (eta.argmax(axis=-2) if eta.shape[-2] > 1 else eta[..., 0, :] >= 0) != y
    else:
        losses = np.abs(family.link.mean(eta)[..., 0, :] - y) ** (1 if metric == "mae" else 2)
    return np.asarray(losses @ weights / weights.sum())


def is_pooled(metric: CvMetric, family: Family) -> bool:
    return family.has_risk_sets and metric == "deviance"


def pooled_scores(sets: RiskSets, eta: Floats, sizes: Ints) -> Floats:
    """(..., folds): the partial deviance of held-out rows, which lie fold by fold.

    A fold's own risk sets may be tiny, so each row is compared with those of all folds. The
    deviance under equal hazards is shared evenly, since it says nothing of a fold's model.
    """
    starts, excess = np.cumsum(sizes) - sizes, product(sets.excess_deviance(eta), sets.weights)
    means = np.add.reduceat(excess, starts, axis=-1) / np.add.reduceat(sets.weights, starts)
    return np.asarray(means + sets.mean(sets.null_deviance))


def finite_or_null(values: Floats) -> list[float | None]:
    return [value if abs(value) < np.inf else None for value in values.tolist()]


@dataclass(frozen=True)
class LossCurve:
    """Scores by lambda, turned so that lower is better."""

    loss: Floats
    standard_error: Floats
    by_fold: Floats
    shares: Floats
    """Each fold's part in the mean."""

    @classmethod
    def of(cls, losses: Floats, sizes: Floats) -> "LossCurve":
        """As glmnet does it: folds count by the weight of their rows."""
        defined = ~np.isnan(losses).all(axis=1)
        losses, shares = losses[defined], sizes[defined] / sizes[defined].sum()
        mean = shares @ losses if defined.any() else np.full(losses.shape[1], np.nan)
        error = np.sqrt(shares @ np.square(losses - mean) / (len(losses) - 1))
        return cls(np.where(np.isnan(mean), np.inf, mean), error, losses, shares)

    @classmethod
    def average(cls, repeats: list["LossCurve"]) -> "LossCurve":
        return cls(
            np.mean([curve.loss for curve in repeats], axis=0),
            np.mean([curve.standard_error for curve in repeats], axis=0),
            np.vstack([curve.by_fold for curve in repeats]),
            np.hstack([curve.shares for curve in repeats]) / len(repeats),
        )

    def clearly_beats(self, other: "LossCurve") -> bool:
        """Whether its best loss is lower by over one standard error of the folds' differences."""
        gain = other.loss[other.best] - self.loss[self.best]
        if not np.isfinite(gain):
            return bool(gain > 0)
        gains = other.by_fold[:, other.best] - self.by_fold[:, self.best]
        error = np.sqrt(self.shares @ np.square(gains - gain) / max(len(gains) - 1, 1))
        return bool(gain > max(error, 1e-6 * abs(self.loss[self.best])))

    @property
    def best(self) -> int:
        return int(self.loss.argmin())

    @property
    def within_one_error(self) -> int:
        limit = self.loss[self.best] + np.nan_to_num(self.standard_error[self.best])
        return int((self.loss <= limit).argmax())

    @property
    def has_turned(self) -> bool:
        """Whether the loss is clearly, and steadily, on its way up."""
        least = self.loss[self.best]
        rising = self.best < len(self.loss) - 15 and (np.diff(self.loss[-10:]) >= 0).all()
        return bool(rising and self.loss[-1] > least + 0.05 * abs(least))

    @property
    def still_falls(self) -> bool:
        """Whether the best lambda is the last, with a gain worth going on for."""
        if len(self.loss) < 2 or self.best < len(self.loss) - 1:
            return False
        return bool(self.loss[-2] - self.loss[-1] > 1e-5 * abs(self.loss[-1]))

    def chosen(self, cv: CrossValidation) -> int:
        return self.within_one_error if cv.rule == "1se" else self.best

    def document(
        self,
        cv: CrossValidation,
        lambdas: Floats,
        candidates: list[Candidate],
        stability: list[Stability],
    ) -> CvCurve | None:
        if not np.isfinite(self.loss).any():
            return None
        return CvCurve(
            metric=cv.metric,
            lambdas=lambdas.tolist(),
            mean=finite_or_null(loss_sign(cv) * self.loss),
            standard_error=finite_or_null(self.standard_error),
            best_lambda=lambdas[self.best],
            best_score=loss_sign(cv) * self.loss[self.best],
            lambda_1se=lambdas[self.within_one_error],
            candidates=candidates,
            stability=stability,
        )
