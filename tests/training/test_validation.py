"""Cross-validation scores, against one reference fit a fold."""

import numpy as np
import pytest

from tests.training.fits import fit, simulate
from tests.training.plans import fold_rows
from tests.training.reference import Reference, assert_agrees

PENALTY = {"l1_ratio": 0.5, "lambda": [0.2, 0.02]}


def check(data, **options):
    model = fit(data, penalty=PENALTY, **options)
    assert_agrees(model, data, penalty=PENALTY, **options)
    return model


def weighted(family):
    return simulate(family) | {"w": np.random.default_rng(1).uniform(0.2, 4, 120)}


@pytest.mark.parametrize(
    ("family", "metric"),
    [
        ("gaussian", "mse"),
        ("gaussian", "mae"),
        ("poisson", "mse"),
        ("gamma", "mae"),
        ("binomial", "error_rate"),
        ("binomial", "roc_auc"),
        ("multinomial", "error_rate"),
    ],
)
def test_metrics(family, metric):
    cv = check(
        weighted(family), family=family, weight_column="w", cv={"folds": 3, "metric": metric}
    ).cv
    assert cv.best_score == (max if metric == "roc_auc" else min)(cv.mean)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize(
    "options",
    [
        {"cv": {"folds": 3, "repeats": 2}, "split": {"test_size": 0.25}},
        {"cv": {"folds": 3}, "split": {"time_column": "key", "test_size": 0.2}},
        {"cv": {"folds": 3}, "split": {"group_column": "key", "test_size": 0.2}},
        {"cv": {"fold_column": "key"}},
    ],
    ids=["repeats", "time", "groups", "fold_column"],
)
def test_kinds_of_fold(options, family):
    data = simulate(family)
    data["key"] = np.random.default_rng(1).choice(5, 120, p=[0.1, 0.15, 0.2, 0.25, 0.3]) * 1.0
    check(data, **options)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_balanced_classes(family):
    check(weighted(family), class_weight="balanced", weight_column="w", cv={"folds": 3})


@pytest.mark.parametrize(
    ("corrected", "metric"), [(True, "deviance"), (True, "mae"), (False, "mse")]
)
@pytest.mark.parametrize("function", ["sqrt", "log", "log1p"])
def test_a_transformed_target_is_scored_in_its_own_units(function, corrected, metric):
    data = weighted("gamma")
    options = {
        "target_transform": {"function": function, "bias_correction": corrected},
        "weight_column": "w",
        "cv": {"folds": 3, "metric": metric},
    }
    facts = check(data, **options).facts
    whole = Reference(data, **options).learn(np.arange(120))
    errors = data["y"] - whole.mean(whole.weights_of(facts))
    assert facts.metrics.train.mse == pytest.approx(np.average(errors**2, weights=data["w"]))


@pytest.mark.parametrize("metric", ["deviance", "roc_auc"])
def test_the_one_standard_error_rule(metric):
    data = simulate("binomial")
    model = fit(data, penalty={"kind": "lasso"}, cv={"rule": "1se", "metric": metric})
    cv = model.cv
    reach = cv.standard_error[cv.lambdas.index(cv.best_lambda)]
    near = [s for s, m in zip(cv.lambdas, cv.mean, strict=True) if abs(m - cv.best_score) <= reach]
    assert model.facts.lambda_ == cv.lambda_1se == max(near) > cv.best_lambda
    assert_agrees(model, data, curve=False)


def test_stability_summarises_the_folds_own_models():
    data = simulate(numbers=8, messy=False)
    options = {"penalty": {"kind": "lasso", "lambda": 0.08}, "cv": {"folds": 5}}
    reference = Reference(data, **options)
    folds = [reference.learn(trained) for trained, _ in fold_rows(reference.plan)]
    own = np.array([f.solve(0.08, 1)[1:, 0] / [unit for *_, unit in f.filled] for f in folds])
    stability = fit(data, **options).cv.stability
    assert any(0 < term.selected < 1 for term in stability)
    assert {s.name: [s.selected, s.mean, s.standard_deviation] for s in stability} == {
        name: pytest.approx([(w != 0).mean(), w.mean(), w.std()], abs=1e-6)
        for name, w in zip(folds[0].names, own.T, strict=True)
        if w.any()
    }
