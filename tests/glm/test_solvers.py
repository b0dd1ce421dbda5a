"""Every family, penalty, solver and shape reaches the optimum, in every fold."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.training.fits import FAMILIES, NO_PENALTY, fit, simulate
from tests.training.reference import assert_agrees

PENALTIES = {
    "none": NO_PENALTY,
    "ridge": {"kind": "ridge", "lambda": [1, 0.03]},
    "lasso": {"kind": "lasso", "lambda": [0.1, 0.03]},
    "elastic_net": {"l1_ratio": 0.4, "lambda": [0.2, 0.05]},
}
WIDE = {"rows": 48, "numbers": 260}


def check(data, curve=True, **options):
    options = {"cv": {"folds": 3}} | options
    model = fit(data, **options)
    assert_agrees(model, data, curve, **options)
    return model


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("family", FAMILIES)
def test_tall(family, penalty):
    data, options = simulate(family), {"family": family, "penalty": PENALTIES[penalty]}
    exact = check(data, **options)
    for solver in ("coordinate_descent", "gradient_descent"):
        model = check(data, False, **options, solver={"kind": solver})
        assert model.facts.solver == solver
        assert model.cv.mean == pytest.approx(exact.cv.mean, rel=1e-4)


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "elastic_net"])
@pytest.mark.parametrize("family", FAMILIES)
def test_wide(family, penalty):
    data, options = simulate(family, **WIDE), {"family": family, "penalty": PENALTIES[penalty]}
    check(data, **options)


@pytest.mark.parametrize(
    "penalty", [PENALTIES["lasso"], {"kind": "ridge", "lambda": 10}], ids=["lasso", "ridge"]
)
@pytest.mark.parametrize("solver", ["coordinate_descent", "gradient_descent"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_wide_by_descent(family, solver, penalty):
    check(simulate(family, **WIDE), penalty=penalty, solver={"kind": solver})


@pytest.mark.parametrize("shape", [{}, WIDE], ids=["tall", "wide"])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_the_automatic_grid_and_mix(family, shape):
    check(simulate(family, seed=1, **shape), family=family)


@pytest.mark.parametrize("penalty", [*list(PENALTIES.values())[1:], {}], ids=str)
def test_many_classes_with_more_weights_than_rows(penalty):
    data = simulate(rows=200, numbers=100)
    data["y"] = (data["y"].argsort().argsort() // 34).astype(str).astype(object)
    check(data, bool(penalty), penalty=penalty)


@pytest.mark.parametrize("shape", [{}, WIDE], ids=["tall", "wide"])
def test_ridge_in_closed_form(shape):
    model = check(simulate(**shape), penalty=PENALTIES["ridge"], solver={"kind": "closed_form"})
    assert (model.facts.solver, model.history.step) == ("closed_form", [0, 1])


@pytest.mark.parametrize("shape", [{}, WIDE], ids=["tall", "wide"])
@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "gamma"])
def test_weights_offsets_factors_and_bounds_together(family, penalty, shape):
    data, random = simulate(family, seed=2, **shape), np.random.default_rng(2)
    data["w"], data["o"] = random.uniform(0.2, 3, (2, len(data["y"])))
    model = check(
        data,
        family=family,
        weight_column="w",
        offset_column="o",
        penalty=PENALTIES[penalty] | {"factors": {"x1": 0, "town": 0.3, "member": 4}},
        bounds={"x0": {"upper": 0.05}, "x2": {"lower": 0.2, "upper": 3}, "x3": {"upper": -0.1}},
    )
    assert model.facts.coefficients["x2"] >= 0.2 - 1e-12
    assert model.facts.coefficients["x3"] <= -0.1 + 1e-12


@pytest.mark.parametrize("family", ["gaussian", "multinomial", "tweedie"])
def test_bounds_without_a_penalty(family):
    bounds = {"x0": {"lower": -0.1, "upper": 0.1}, "x2": {"lower": 0.25, "upper": 0.25}}
    model = check(simulate(family), family=family, penalty=NO_PENALTY, bounds=bounds)
    assert model.inference is None


@pytest.mark.parametrize(
    ("family", "power"), [("poisson", None), ("tweedie", 1.1), ("tweedie", 1.9)]
)
def test_exposure(family, power):
    data = simulate(family) | {"years": np.random.default_rng(1).uniform(0.1, 5, 120)}
    options = {"family": family, "tweedie_power": power, "exposure_column": "years"}
    check(data, penalty=PENALTIES["elastic_net"], **options)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_duplicated_columns(family, penalty):
    data = simulate(family)
    data |= {"copy": data["x0"], "sum": data["x0"] - 2 * data["x2"], "city": data["town"]}
    check(data, penalty=PENALTIES[penalty])


@pytest.mark.parametrize(
    ("penalty", "estimator"),
    [
        ({"kind": "lasso"}, linear_model.Lasso(tol=1e-10)),
        ({"l1_ratio": 0.3}, linear_model.ElasticNet(l1_ratio=0.3, tol=1e-10)),
    ],
)
def test_lambda_is_the_alpha_of_a_scikit_learn_pipeline(penalty, estimator):
    data, lambdas = simulate(messy=False), [1, 0.1, 0.01]
    model = fit(data, penalty=penalty | {"lambda": lambdas}, cv={"folds": 4, "seed": 5})
    y, pipeline = data.pop("y"), make_pipeline(StandardScaler(), estimator)
    search = GridSearchCV(
        pipeline,
        {f"{pipeline.steps[-1][0]}__alpha": lambdas},
        cv=KFold(4, shuffle=True, random_state=5),
        scoring="neg_mean_squared_error",
    ).fit(np.column_stack(list(data.values())), y)
    assert model.cv.mean == pytest.approx(-search.cv_results_["mean_test_score"], rel=1e-6)
    scaler, best = search.best_estimator_
    assert list(model.facts.coefficients.values()) == pytest.approx(best.coef_ / scaler.scale_)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_lambda_is_one_over_n_c_of_logistic_regression(family):
    data = simulate(family, messy=False)
    model = fit(data, penalty={"kind": "ridge", "lambda": 0.05}, cv={"folds": 4})
    y, losses = data.pop("y"), []
    x = np.column_stack(list(data.values()))
    for trained, held_out in StratifiedKFold(4, shuffle=True, random_state=0).split(x, y):
        logistic = linear_model.LogisticRegression(C=1 / (len(trained) * 0.05), tol=1e-10)
        pipeline = make_pipeline(StandardScaler(), logistic).fit(x[trained], y[trained])
        actual = y[held_out, None] == logistic.classes_
        losses.extend(-2 * pipeline.predict_log_proba(x[held_out])[actual])
    assert model.cv.mean == pytest.approx([np.mean(losses)], rel=1e-4)
