"""Times to an event, some of them censored, under proportional hazards."""

from typing import NoReturn

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.model.domain import Domain
from glmserve.model.families.base import Family
from glmserve.model.links import LOG_HAZARD
from glmserve.model.risk_sets import RiskSets, events_of


class Cox(Family):
    """`y` is a `follow_up`. A prediction is the hazard over that of the average training row."""

    name, link, domain = "cox", LOG_HAZARD, Domain(0)
    options = ("event_column", "event_value", "offset_column")
    cv_metrics = ("deviance", "concordance")
    headline_metrics = ("concordance", "deviance")
    has_risk_sets, suits_descent = True, False

    def essential_rows(self, y: Floats) -> Ints:
        return np.asarray(spill.narrow(events_of(y), 1) - 1)

    def scored_deviance(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        return RiskSets.of(y, weights).at(eta[..., 0, :]).deviance()

    def null_intercept(self, y: Floats, weights: Floats | None, offset: Floats | None) -> Floats:
        return np.array([0.0 if offset is None else -np.average(offset, weights=weights)])

    def deviance(self, y: Floats, eta: Floats) -> NoReturn:
        raise TypeError("A row has no partial likelihood by itself: ask its RiskSets.")

    slope = information = deviance
