"""Links: how a linear predictor, (..., outputs, rows), becomes a mean."""

from abc import ABC, abstractmethod

import numpy as np

from glmserve.arrays import Floats
from glmserve.model.expression import Expr, apply, where


class Link(ABC):
    name: str
    scale: str
    """What the linear predictor measures, with places for the `target` and the `outcome`."""
    ratio: str | None = None
    """What exp(coefficient) is called, if it has a meaning."""

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def lower(self, etas: list[Expr]) -> list[Expr]:
        """`mean`, for the exports."""


class Identity(Link):
    name, scale = "identity", "{target}"

    def mean(self, eta: Floats) -> Floats:
        return eta

    def lower(self, etas: list[Expr]) -> list[Expr]:
        return etas


class Log(Link):
    name, scale, ratio = "log", "log of {target}", "rate ratio"

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def lower(self, etas: list[Expr]) -> list[Expr]:
        return [apply("exp", eta) for eta in etas]


class LogHazard(Log):
    scale, ratio = "log of the hazard", "hazard ratio"


class Logit(Link):
    name, scale, ratio = "logit", "log odds of {outcome}", "odds ratio"

    def mean(self, eta: Floats) -> Floats:
        return 1 / (1 + capped_exp(-eta))

    def lower(self, etas: list[Expr]) -> list[Expr]:
        capped = (where(eta < -LARGEST_LOG, LARGEST_LOG, 0 - eta) for eta in etas)
        return [1 / (1 + apply("exp", against)) for against in capped]


class Softmax(Link):
    name, scale = "softmax", "log odds of the class"

    def mean(self, eta: Floats) -> Floats:
        shares: Floats = eta - eta.max(axis=-2, keepdims=True)
        np.exp(shares, out=shares)
        shares *= 1 / shares.sum(axis=-2, keepdims=True)
        return shares

    def lower(self, etas: list[Expr]) -> list[Expr]:
        top = apply("highest", *etas)
        odds = [apply("exp", eta - top) for eta in etas]
        total = apply("total", *odds)
        return [own / total for own in odds]


IDENTITY, LOG, LOGIT, SOFTMAX = Identity(), Log(), Logit(), Softmax()
LOG_HAZARD = LogHazard()

# exp() of this still leaves room to square and to sum.
LARGEST_LOG = 300.0


def capped_exp(eta: Floats, out: Floats | None = None) -> Floats:
    """For a loss, which must stay finite while a solver overshoots. Never for a prediction."""
    capped = np.minimum(eta, LARGEST_LOG if eta.itemsize == 8 else LARGEST_LOG / 8, out=out)
    return np.exp(capped, out=capped)
