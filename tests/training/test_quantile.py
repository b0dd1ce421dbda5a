"""Quantile regression, beside linear programming and simulated truths."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import d2_pinball_score, mean_pinball_loss

from glmserve.prediction.validation import check_predictor
from glmserve.settings import Limits
from glmserve.training import estimates
from tests.training.fits import NO_PENALTY, failure, fit, predict


def noisy(rows, seed=0, columns=3):
    """With the true 90% quantiles."""
    random = np.random.default_rng(seed)
    data = {f"x{j}": random.normal(size=rows) for j in range(columns)}
    centre, spread = 20 + 2 * data["x0"] - data["x1"], np.exp(0.4 * data["x0"])
    return data | {"y": centre + spread * random.normal(size=rows)}, centre + 1.2816 * spread


def matrix(data):
    return np.column_stack([values for name, values in data.items() if name[0] == "x"])


@pytest.mark.parametrize("level", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("kind", ["plain", "ties", "wild", "tiny", "weights"])
def test_an_unpenalised_fit_reaches_the_linear_programmes_loss(level, kind):
    data, options = noisy(150)[0], {"family": "quantile", "quantile": level, "penalty": NO_PENALTY}
    unit = 1e-9 if kind == "tiny" else 1
    if kind == "ties":
        data = {name: np.rint(values) for name, values in data.items()}
    if kind == "wild":
        data["y"][:3] = 1e5
    if kind == "weights":
        data["w"], options["weight_column"] = np.arange(150) % 4 + 1.0, "w"
    x, y, weights = matrix(data), data["y"], data.get("w")
    model = fit(data | {"y": y * unit}, **options)
    best = QuantileRegressor(quantile=level, alpha=0).fit(x, y, weights).predict(x)
    ours, least = (
        mean_pinball_loss(y, found, sample_weight=weights, alpha=level)
        for found in (predict(model, data) / unit, best)
    )
    assert model.facts.convergence.converged
    assert ours == pytest.approx(least, abs=1e-4)


def test_coefficients_and_errors_agree_with_statsmodels():
    data, _ = noisy(8000)
    data["y"] = 2 * data["x0"] + np.random.default_rng(1).normal(size=8000)
    model = fit(data, family="quantile", quantile=0.75, penalty=NO_PENALTY)
    wanted = sm.QuantReg(data["y"], sm.add_constant(matrix(data))).fit(0.75, p_tol=1e-8)
    assert model.inference.auto == "robust" and "model" in model.inference.refusals
    terms = model.inference.kinds["robust"].terms
    assert [term.estimate for term in terms] == pytest.approx(wanted.params, abs=5e-4)
    assert [term.standard_error for term in terms] == pytest.approx(wanted.bse, rel=0.1)


def test_a_column_without_effect_is_significant_once_in_twenty():
    p_values = []
    for seed in range(30):
        data, _ = noisy(200, seed, 10)
        model = fit(data, family="quantile", quantile=0.75, penalty=NO_PENALTY)
        p_values += [term.p_value for term in model.inference.kinds["robust"].terms[3:]]
    assert 0.02 <= np.mean(np.less(p_values, 0.05)) <= 0.08


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_penalised_fit_minimises_the_rounded_loss(l1_ratio, monkeypatch):
    data, families = noisy(120)[0], []
    data["y"] *= 50
    honest = estimates._honest_eta
    monkeypatch.setattr(
        estimates, "_honest_eta", lambda p, f: families.append(p.family) or honest(p, f)
    )
    penalty = {"lambda": 0.002 if l1_ratio < 1 else 0.03, "l1_ratio": l1_ratio}
    facts = fit(
        data, family="quantile", quantile=0.8, penalty=penalty, features={"scale": "none"}
    ).facts
    x, width = matrix(data), families[-1].unit

    def objective(w):
        excess = data["y"] - w[0] - x @ w[1:]
        loss = 0.8 * excess - width * special.log_expit(excess / width)
        sizes = l1_ratio * np.abs(w[1:]) + (1 - l1_ratio) * w[1:] ** 2 / 2
        return loss.mean() + penalty["lambda"] * sizes.sum()

    found = np.array([facts.intercept, *(facts.coefficients.get(f"x{j}", 0) for j in range(3))])
    best = optimize.minimize(objective, found + 5, method="Powell", tol=1e-12)
    assert objective(found) == pytest.approx(best.fun, rel=1e-7)


@pytest.mark.parametrize("expand", ["auto", "none"])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_new_rows_lie_below_their_prediction_as_often_as_asked(expand, unit):
    (data, _), (new, truth) = noisy(2000), noisy(10_000, 1)
    data["y"] *= unit
    model = fit(data, family="quantile", quantile=0.9, features={"expand": expand})
    check_predictor(model.predictor, Limits())
    found = predict(model, new) / unit
    assert np.mean(new["y"] <= found) == pytest.approx(0.9, abs=0.02)
    ours, least = (mean_pinball_loss(new["y"], one, alpha=0.9) for one in (found, truth))
    assert ours < 1.04 * least


def test_its_scores_are_scikit_learns():
    data, _ = noisy(300)
    model = fit(data, family="quantile", quantile=0.3)
    scores, found = model.facts.metrics.train, predict(model, data)
    assert scores.pinball == pytest.approx(mean_pinball_loss(data["y"], found, alpha=0.3))
    assert scores.pseudo_r2 == pytest.approx(d2_pinball_score(data["y"], found, alpha=0.3), 1e-4)
    assert scores.share_below == np.mean(data["y"] <= found)
    assert scores.deviance == pytest.approx(2 * scores.pinball)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_amounts_that_are_mostly_zero_get_no_negative_quantile(level):
    data, _ = noisy(1500)
    data["y"] = np.maximum(data["y"] - 22, 0)
    model = fit(data, family="quantile", quantile=level, features={"expand": "auto"})
    check_predictor(model.predictor, Limits())
    assert predict(model, data).min() >= 0 and model.facts.metrics.train.pseudo_r2 > 0.3


@pytest.mark.parametrize(
    "options", [{"quantile": 0.9}, {"family": "quantile", "solver": {"kind": "gradient_descent"}}]
)
def test_options_that_cannot_work_are_refused(options):
    assert failure(noisy(50)[0], **options).code == "conflicting_options"


def test_clustered_errors_of_repeated_rows_are_statsmodels_on_the_distinct_ones():
    (data, _), groups = noisy(4000), np.arange(8000) % 4000
    data["y"] = 2 * data["x0"] + np.random.default_rng(1).normal(size=4000)
    wanted = sm.QuantReg(data["y"], sm.add_constant(matrix(data))).fit(0.75).bse
    twice = {name: values[groups] for name, values in data.items()} | {"g": groups * 1.0}
    options = {"penalty": NO_PENALTY, "split": {"group_column": "g"}}
    terms = fit(twice, family="quantile", quantile=0.75, **options).inference.kinds["cluster"].terms
    assert [term.standard_error for term in terms] == pytest.approx(wanted, rel=0.12)
