"""Each family's derivatives are those of its own deviance."""

from typing import get_args

import numpy as np
import pytest

from glmserve.json_types import FamilyName
from glmserve.model.families import FAMILIES
from tests.training.fits import draw_target


def test_every_name_in_a_spec_has_its_class():
    assert tuple(FAMILIES) == get_args(FamilyName)


@pytest.mark.parametrize("name", [n for n in FAMILIES if not FAMILIES[n].has_risk_sets])
def test_slope_and_curvature_match_finite_differences(name):
    family, random, step = FAMILIES[name], np.random.default_rng(0), 1e-5
    y = draw_target(name, random.normal(size=50), random)
    if family.has_output_per_class:
        y = np.unique(y, return_inverse=True)[1].astype(float)
    eta = random.normal(size=(3 if family.has_output_per_class else 1, 50))
    for output, nudge in enumerate(step * np.eye(len(eta))[:, :, None]):
        rise = family.deviance(y, eta + nudge) - family.deviance(y, eta - nudge)
        assert family.slope(y, eta.copy())[output] == pytest.approx(rise / (4 * step), abs=1e-6)
        bend = (family.slope(y, eta + nudge) - family.slope(y, eta - nudge)) / (2 * step)
        assert family.curvature(y, eta)[output] == pytest.approx(bend, abs=1e-6)
