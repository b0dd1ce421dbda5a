"""The grid, the choice along it, and the path and history that record them."""

import numpy as np
import pytest

from tests.training.fits import NO_PENALTY, fit, simulate, warnings_of
from tests.training.reference import Reference


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "gamma"])
def test_the_automatic_grid_starts_where_the_first_feature_enters(family):
    path = fit(simulate(family), family=family, penalty={"kind": "lasso"}).path
    assert not np.any(path.coefficients[0])
    assert np.any(path.coefficients[1])


def test_the_grid_starts_after_the_unpenalised_features():
    path = fit(simulate(), penalty={"kind": "lasso", "factors": {"x0": 0}}).path
    assert np.flatnonzero(path.coefficients[0]).tolist() == [0]
    assert np.count_nonzero(path.coefficients[1]) > 1


def test_the_grid_grows_while_its_last_value_is_the_best():
    data = simulate(numbers=30, messy=False)
    signal = data["x0"] + data["x1"] + data["x2"] + data["x3"]
    model = fit(data | {"y": signal + 3e-4 * data["y"]}, penalty={"kind": "lasso"})
    assert len(model.cv.lambdas) > 100
    assert model.cv.lambdas[-1] < model.cv.best_lambda < model.cv.lambdas[99]
    assert "lambda_at_grid_edge" not in warnings_of(model)

    exact = fit(data | {"y": signal}, penalty={"kind": "lasso"})
    assert len(exact.cv.lambdas) == 175
    assert "lambda_at_grid_edge" in warnings_of(exact)


@pytest.mark.parametrize(
    ("lambdas", "warns"), [([5, 50], True), ([1e-6, 1e-5], True), ([50, 1e-6, 0.01], False)]
)
def test_a_given_grid_is_kept_and_warns_at_its_edge(lambdas, warns):
    model = fit(simulate(), penalty={"kind": "ridge", "lambda": lambdas})
    assert model.cv.lambdas == sorted(lambdas, reverse=True)
    assert ("lambda_at_grid_edge" in warnings_of(model)) == warns


def test_a_sparse_truth_gets_the_lasso():
    data = simulate(rows=100, numbers=200, messy=False)
    model = fit(data | {"y": data["y"] + 3 * data["x0"]})
    assert model.facts.l1_ratio == 1
    assert model.cv.best_score == min(one.best_score for one in model.cv.candidates)


@pytest.mark.parametrize("family", ["gaussian", "multinomial", "poisson"])
def test_the_path_holds_the_optimum_at_each_lambda(family):
    data = simulate(family)
    path = fit(data, family=family, penalty={"l1_ratio": 0.5}).path
    fold = Reference(data, family=family).learn(np.arange(120))
    for place in (5, 20, 40):
        own = fold.solve(path.lambdas[place], 0.5)[1:].T / [unit for *_, unit in fold.filled]
        np.testing.assert_allclose(path.coefficients[place], own.ravel(), atol=2e-3)


@pytest.mark.parametrize("penalty", [NO_PENALTY, {"kind": "ridge"}, {"kind": "lasso"}])
@pytest.mark.parametrize("solver", ["auto", "coordinate_descent"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_history_runs_from_the_null_model_to_the_fit(family, solver, penalty):
    data, options = simulate(family), {"penalty": penalty, "features": {"scale": "minmax"}}
    model = fit(data, solver={"kind": solver}, cv={"folds": 3}, **options)
    history, fold = model.history, Reference(data, **options).learn(np.arange(120))
    steps = np.column_stack([history.intercept, history.weights])[..., None]
    assert history.feature_names == fold.names
    assert history.step == list(range(model.facts.convergence.iterations + 1))
    assert steps[0] == pytest.approx(fold.solve(0, 0, only_intercept=True), abs=1e-6)
    assert steps[-1] == pytest.approx(fold.weights_of(model.facts))
    assert history.loss == pytest.approx([fold.loss_and_gradient(w)[0] for w in steps])
    assert history.objective[-1] == pytest.approx(min(history.objective))


def test_a_step_of_coordinate_descent_is_one_cyclic_sweep():
    data, penalty = simulate(), {"kind": "lasso", "lambda": 0.02}
    history = fit(data, penalty=penalty, solver={"kind": "coordinate_descent"}).history
    x = Reference(data).learn(np.arange(120)).x[:, 1:]
    x, y, w = x - x.mean(axis=0), data["y"] - data["y"].mean(), np.zeros(x.shape[1])
    for recorded in history.weights[1:5]:
        for j, values in enumerate(x.T):
            pull = np.mean(values * (y - x @ w + values * w[j]))
            w[j] = np.sign(pull) * max(abs(pull) - 0.02, 0) / values.var()
        assert recorded == pytest.approx(w, abs=1e-7)
