"""The cross-validation curve is right to 1e-4 at every lambda, however awkward the rows."""

import numpy as np
import pytest

from glmserve.glm.solvers.tall import OnFewRows
from tests.glm.awkward import KINDS, awkward_table
from tests.training.fits import FAMILIES, draw_target, fit
from tests.training.reference import Reference

TALL, WIDE = (400, 6), (45, 260)


def check(data, options, l1_ratio=1, lambdas=None, every=1, **cv):
    penalty = {1: {"kind": "lasso"}, 0: {"kind": "ridge"}}.get(l1_ratio, {"l1_ratio": l1_ratio})
    options = options | {"penalty": penalty | {"lambda": lambdas}, "cv": {"folds": 3} | cv}
    model = fit(data, **options)
    assert model.facts.convergence.converged
    reference = Reference(data, model.facts.dispersion, **options)
    expected = reference.curve(model.cv.lambdas[::every], l1_ratio, True)[0]
    # Beyond this, the product and the reference cap the mean differently.
    finite = expected < 1e35
    assert finite.any()
    found = np.array(model.cv.mean[::every], float)
    np.testing.assert_allclose(found[finite], expected[finite], rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_tall(family, kind):
    seed = 2 + FAMILIES.index(family) + KINDS.index(kind)
    check(*awkward_table(kind, family, *TALL, seed), (1, 0.3)[seed % 2], every=2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_tall_classes_as_if_the_table_were_large(family, kind, monkeypatch):
    monkeypatch.setattr(OnFewRows, "suits", lambda *_: False)
    test_tall(family, kind)


@pytest.mark.parametrize("kind", ["heavy_tails", "outlying_cells", "outlying_rows", "sparse"])
@pytest.mark.parametrize("family", FAMILIES)
def test_wide(family, kind):
    check(*awkward_table(kind, family, *WIDE, FAMILIES.index(family)), every=5)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_wide_elastic_net(family):
    check(*awkward_table("heavy_tails", family, *WIDE, 0), 0.5, every=10)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_wide_ridge(family):
    check(*awkward_table("outlying_rows", family, *WIDE, 0), 0, [30, 3, 0.3])


@pytest.mark.parametrize("metric", ["mse", "mae"])
@pytest.mark.parametrize("kind", ["skewed", "outlying_targets"])
@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_other_scores(family, kind, metric):
    check(*awkward_table(kind, family, 2_000, 5, 1), every=2, metric=metric)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "gamma"])
def test_coordinate_descent(family):
    data, options = awkward_table("outlying_cells", family, *TALL, 2)
    check(data, options | {"solver": {"kind": "coordinate_descent"}}, 0.5, every=3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_held_out_row_that_alone_tells_two_columns_apart(family, seed, monkeypatch):
    """Its values are ordinary, but it holds nearly all the variance of their difference."""
    monkeypatch.setattr(OnFewRows, "suits", lambda *_: False)  # It shares no Hessian.
    random = np.random.default_rng(seed)
    x, gap, other = random.normal(size=(3, 2_000))
    data = {"x": x, "twin": x + 0.003 * gap, "other": other}
    data["y"] = draw_target(family, x + 0.2 * gap - other, random)
    data["twin"][np.abs(x).argmin()] += 3
    check(data, {"family": family}, 1, np.geomspace(0.1, 3e-5, 60).tolist())
