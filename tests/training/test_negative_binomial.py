"""The negative binomial's dispersion, and its fit beside statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm

from tests.training.fits import NO_PENALTY, fit, predict, rows_of

FAMILY = {"family": "negative_binomial"}


def counts(rows, dispersion, level=1.0, seed=0):
    random = np.random.default_rng(seed)
    data = {"a": random.normal(size=rows), "b": random.normal(size=rows)}
    data["years"] = random.uniform(0.2, 3, rows)
    mean = data["years"] * np.exp(level + 0.7 * data["a"] - 0.3 * data["b"])
    mixed = random.gamma(1 / dispersion, mean * dispersion) if dispersion else mean
    return data | {"y": 1.0 * random.poisson(mixed)}, mean


@pytest.mark.parametrize(("dispersion", "level"), [(0.05, 5), (0.6, 1), (5, -1)])
def test_an_unpenalised_fit_is_the_maximum_of_the_likelihood(dispersion, level):
    data, _ = counts(400, dispersion, level)
    model = fit(data, penalty=NO_PENALTY, exposure_column="years", **FAMILY)
    x, facts = sm.add_constant(np.column_stack([data["a"], data["b"]])), model.facts
    joint = sm.NegativeBinomial(data["y"], x, exposure=data["years"])
    wanted = joint.fit([level, 0.7, -0.3, dispersion], method="newton", tol=1e-12, disp=0).params
    found = [facts.intercept, *facts.coefficients.values(), facts.dispersion]
    assert found == pytest.approx(wanted, rel=1e-6)
    family = sm.families.NegativeBinomial(alpha=wanted[-1])
    errors = sm.GLM(data["y"], x, family, exposure=data["years"]).fit(tol=1e-12).bse
    terms = model.inference.kinds["model"].terms
    assert [term.standard_error for term in terms] == pytest.approx(errors, rel=1e-5)


@pytest.mark.parametrize("expand", ["auto", "none"])
def test_a_penalised_fit_finds_the_dispersion_and_the_means(expand):
    data, mean = counts(3000, 0.6)
    model = fit(data, exposure_column="years", features={"expand": expand}, **FAMILY)
    assert model.facts.dispersion == pytest.approx(0.6, rel=0.15)
    assert np.abs(np.log(predict(model, data) / mean)).mean() < 0.06


def test_counts_that_vary_less_than_poissons_get_poissons_fit():
    data, mean = counts(300, 0)
    data["y"], options = np.rint(mean), {"penalty": NO_PENALTY, "exposure_column": "years"}
    ours, poisson = (
        fit(data, **options, **FAMILY).facts,
        fit(data, **options, family="poisson").facts,
    )
    assert ours.dispersion < 1e-5
    assert ours.coefficients == pytest.approx(poisson.coefficients, rel=1e-4)


@pytest.mark.parametrize("kind", ["robust", "cluster"])
def test_robust_and_clustered_errors_approach_those_of_statsmodels(kind):
    (data, _), groups = counts(2000, 0.6), np.arange(4000) % 2000
    data = rows_of(data, groups) | {"g": groups * 1.0}
    options = {"exposure_column": "years", "split": {"group_column": "g"}}
    model = fit(data, penalty=NO_PENALTY, **options, **FAMILY)
    x = sm.add_constant(np.column_stack([data["a"], data["b"]]))
    family = sm.families.NegativeBinomial(alpha=model.facts.dispersion)
    how = (
        {"cov_type": "HC1"}
        if kind == "robust"
        else {"cov_type": kind, "cov_kwds": {"groups": groups}}
    )
    wanted = sm.GLM(data["y"], x, family, exposure=data["years"]).fit(**how).bse
    terms = model.inference.kinds[kind].terms
    assert [term.standard_error for term in terms] == pytest.approx(wanted, rel=0.04)
