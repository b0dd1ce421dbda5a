"""What `expand: auto` finds, and what it must not."""

import numpy as np
import pytest
from scipy.special import expit

from tests.training.fits import draw_target, fit, linear, predict, rows_of

AUTO = {"features": {"expand": "auto"}, "cv": {"folds": 5}}
EFFECTS = {
    "line": lambda d: d["x0"] - d["x1"],
    "curve": lambda d: 2 * np.sin(2 * d["x0"]),
    "product": lambda d: 1.5 * d["x1"] * d["x2"],
    "codes": lambda d: np.array([0, 2, -2, 1, -1, 2, -2, 0])[d["code"].astype(int)],
    "slope by level": lambda d: np.where(d["town"] == "east", 2, -1) * d["x0"],
    "gaps": lambda d: 3.0 * np.isnan(d["x3"]),
}


def columns(rows, numbers=4, seed=0):
    random = np.random.default_rng(seed)
    data = {f"x{i}": values for i, values in enumerate(random.uniform(-2, 2, (numbers, rows)))}
    data["x3"][random.random(rows) < 0.2] = np.nan
    data["code"] = random.integers(0, 8, rows) * 1.0
    data["town"] = random.choice(np.array(["east", "north", "west"], object), rows)
    return data


def trained(effect, family="gaussian", rows=500, numbers=4):
    data = columns(rows, numbers)
    data["y"] = draw_target(family, EFFECTS[effect](data), np.random.default_rng(1))
    return fit(data, family=family, **AUTO)


def share_missed(found, truth):
    return np.var(found - truth) / np.var(truth)


@pytest.mark.parametrize("effect", EFFECTS)
def test_it_recovers_the_true_effect_on_new_rows(effect):
    model, new = trained(effect), columns(1_000, seed=9)
    assert share_missed(predict(model, new), EFFECTS[effect](new)) < 0.1
    assert model.facts.convergence.converged


@pytest.mark.parametrize("effect", ["curve", "product"])
def test_classes_and_counts(effect):
    new = columns(1_000, seed=9)
    truth = EFFECTS[effect](new)
    assert share_missed(predict(trained(effect, "binomial"), new), expit(truth)) < 0.25
    assert share_missed(linear(trained(effect, "poisson"), new)[:, 0], truth / 2) < 0.25
    eta = linear(trained(effect, "multinomial"), new)
    assert share_missed(eta[:, 0] - eta[:, 2], 2 * truth) < 0.3


def test_a_wide_table_shows_its_curve():
    data, new = columns(200, 300), columns(500, 300, seed=9)
    data["y"] = 2 * data["x0"] ** 2 + np.random.default_rng(1).normal(size=200)
    assert share_missed(predict(fit(data, **AUTO), new), 2 * new["x0"] ** 2) < 0.25


@pytest.mark.parametrize("effect", ["line", "curve", "product"])
def test_far_outside_the_training_range_predictions_stay_level(effect):
    model, new = trained(effect), columns(50, seed=9)
    near, far = (new | {x: np.sign(new[x]) * size for x in ("x0", "x1", "x2")} for size in (2, 1e9))
    assert predict(model, far) == pytest.approx(predict(model, near))


@pytest.mark.parametrize(("rows", "numbers"), [(150, 10), (60, 400)])
def test_screening_finds_no_skill_in_noise(rows, numbers):
    ratios = []
    for seed in range(2):
        y = np.random.default_rng(100 + seed).normal(size=rows)
        ratios.append(fit(columns(rows, numbers, seed) | {"y": y}, **AUTO).cv.best_score / y.var())
    assert np.mean(ratios) > 0.93


def test_the_stored_model_scores_the_rows_as_the_solver_did():
    data = columns(300)
    data["y"] = sum(effect(data) for effect in EFFECTS.values())
    model = fit(data, **AUTO)
    assert any("*" in name for name in model.facts.coefficients)
    errors = data["y"] - predict(model, data)
    assert np.mean(errors**2) == pytest.approx(model.history.loss[-1], rel=1e-8)
    alone = predict(model, rows_of(data, slice(7, 8)))
    assert alone == pytest.approx(data["y"][7] - errors[7])


def test_a_bounded_column_stays_a_straight_line():
    data = columns(300)
    data["y"] = EFFECTS["curve"](data) + data["x0"] * data["x1"] + data["x2"] ** 2
    model = fit(data, bounds={"x0": {"lower": 0}}, **AUTO)
    assert [name for name in model.facts.coefficients if "x0" in name] == ["x0"]
