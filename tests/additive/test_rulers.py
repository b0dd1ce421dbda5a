import numpy as np
import pytest

from glmserve.features.additive.rulers import Knots


@pytest.mark.parametrize(
    "knots", [[0, 1], [-1e9, -2, 0, 1e-9, 3], [0, 5e-324, 1], np.linspace(-3, 3, 300)]
)
def test_many_values_lie_between_knots_as_interp_puts_them(knots):
    knots, values = np.array(knots, float), np.random.default_rng(0).standard_cauchy(70_000)
    values[: len(knots)], values[-3:] = knots, np.nan
    expected = np.nan_to_num(np.interp(values, knots, np.arange(len(knots))), nan=len(knots))
    np.testing.assert_allclose(Knots("x", None, knots).positions(values), expected, rtol=1e-7)
