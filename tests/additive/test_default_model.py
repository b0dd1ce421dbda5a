"""What the default model finds in simulated tables, and what it must not."""

import numpy as np
import pytest

from glmserve.prediction.effects import effect_curves
from glmserve.prediction.scorer import Scorer
from glmserve.prediction.validation import check_predictor
from glmserve.schemas.spec import Spec
from glmserve.settings import Limits
from glmserve.table import Column
from tests.training import fits
from tests.training.fits import (
    FAMILIES,
    bounds,
    linear,
    predict,
    rows_of,
    simulate,
    table_of,
    warnings_of,
)


def fit(data, **options):
    options["features"] = {"expand": "auto"} | options.get("features", {})
    return fits.fit(data, **options)


def uniform(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    return {f"x{i}": random.random(rows) for i in range(columns)}, random


def error(model, data, truth):
    return float(np.sqrt(np.mean((predict(model, data) - truth) ** 2)))


def term_names(model):
    return [term.name for term in model.facts.terms]


@pytest.mark.parametrize(
    ("options", "expand"),
    [
        ({}, "auto"),
        ({"family": "poisson", "cv": {"seed": 1}, "features": {"categorical": ["x"]}}, "auto"),
        ({"penalty": {}, "features": {"splines": []}}, "auto"),
        ({"penalty": {"kind": "elastic_net"}}, "none"),
        ({"solver": {"kind": "auto"}}, "none"),
        ({"features": {"scale": "auto"}}, "none"),
        ({"features": {"polynomial": {"x": 2}}}, "none"),
        ({"features": {"min_target_correlation": 0}}, "none"),
        ({"features": {"expand": "auto"}, "penalty": {"kind": "lasso"}}, "auto"),
    ],
)
def test_a_spec_says_which_model_it_means_and_keeps_saying_so(options, expand):
    spec = Spec.model_validate({"dataset": "d", **options})
    assert (spec.features.expand, spec.cv.folds) == (expand, 5 if expand == "auto" else 10)
    assert Spec.model_validate_json(spec.model_dump_json()).model_dump() == spec.model_dump()


def test_classical_options_beside_expand_auto_are_named_as_unused():
    data = simulate()
    model = fit(data, penalty={"kind": "lasso"}, features={"splines": ["x0"]})
    (notice,) = (one for one in model.facts.warnings if one.code == "option_has_no_effect")
    assert "features.splines, penalty.kind" in notice.detail
    assert model.predictor == fit(data).predictor


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_with_weights_and_offsets(family):
    data, random = simulate(family, rows=600), np.random.default_rng(1)
    data["w"], data["o"] = random.uniform(0.2, 3, (2, 600))
    options = {"family": family, "weight_column": "w"}
    if family != "multinomial":
        options["offset_column" if family in ("gaussian", "binomial") else "exposure_column"] = "o"
    model = fit(data, **options)
    check_predictor(model.predictor, Limits())
    assert model.facts.convergence.converged and model.facts.convergence.kkt_residual <= 1e-6
    assert {"x0", "x1"} <= set(term_names(model)[:4])
    assert model.cv.best_lambda == model.facts.lambda_ and model.facts.lambda_ in model.path.lambdas
    assert (np.diff(model.history.objective) <= 1e-3 * model.history.objective[0]).all()
    assert model.history.feature_names == model.path.feature_names == term_names(model)
    # The stored model is the one that was fitted, and its base is the rows' mean.
    eta, scorer = linear(model, data), Scorer(model.predictor)
    weights = data["w"] * data["o"] ** {"gamma": 1, "tweedie": 0.5}.get(family, 0)
    assert scorer.base == pytest.approx(np.average(eta, axis=0, weights=weights), abs=1e-5)
    means = model.predictor.response(eta.T)
    if family in ("gaussian", "binomial", "poisson"):
        assert means[0] @ data["w"] == pytest.approx(data["y"] @ data["w"], rel=1e-4)
    heavier = fit(data | {"w": 1000 * data["w"]}, **options)
    assert linear(heavier, data) == pytest.approx(eta, abs=1e-4)


def test_curves_and_a_pair_are_found_among_useless_columns():
    def truth(x):
        return 10 * np.sin(np.pi * x["x0"] * x["x1"]) + 20 * (x["x2"] - 0.5) ** 2 + 5 * x["x3"] - 20

    (data, random), (new, _) = uniform(2000, 10), uniform(1000, 10, 1)
    model = fit(data | {"y": truth(data) + random.normal(size=2000)})
    assert error(model, new, truth(new)) < 0.3
    assert set(term_names(model)[:5]) == {"x0", "x1", "x2", "x3", "x0*x1"}


def test_a_pair_without_main_effects_is_found_among_many_columns():
    data, random = uniform(1500, 40)
    signal = 8 * (data["x7"] - 0.5) * (data["x31"] - 0.5)
    assert term_names(fit(data | {"y": signal + random.normal(size=1500)}))[0] == "x31*x7"


def test_a_few_strong_columns_are_found_among_more_columns_than_rows():
    (data, random), (new, _) = uniform(200, 300), uniform(500, 300, 1)
    model = fit(data | {"y": 6 * (data["x0"] - data["x1"]) + random.normal(size=200)})
    assert error(model, new, 6 * (new["x0"] - new["x1"])) < 0.6


def test_a_straight_truth_gets_its_slopes():
    data, random = uniform(300, 3)
    model = fit(data | {"y": 3 * data["x0"] - 2 * data["x1"] + random.normal(size=300) / 100})
    slopes = model.facts.coefficients
    assert (slopes["x0"], slopes["x1"]) == pytest.approx((3, -2), abs=0.01)


def test_levels_are_shrunk_as_credibility_theory_has_it():
    random = np.random.default_rng(0)
    counts, effects = random.integers(2, 12, 600), random.normal(size=600)
    level = np.repeat(np.arange(600), counts)
    y = effects[level] + 2 * random.normal(size=len(level))
    names = np.array([f"g{one}" for one in range(600)], object)
    model = fit({"group": names[level], "y": y})
    buhlmann = counts / (counts + 4) * np.bincount(level, y) / counts
    assert error(model, {"group": names}, buhlmann) < 0.15
    assert predict(model, {"group": np.array(["new", "newer"], object)}) == pytest.approx(
        0, abs=0.1
    )


def test_whole_numbers_are_codes_or_quantities_as_the_data_show():
    random = np.random.default_rng(0)
    effects, (shop, age) = random.normal(size=60), random.integers(0, 60, (2, 3000))
    y = effects[shop] + np.sin(age / 10) + random.normal(size=3000) / 2
    model = fit({"a": 7.0 * shop + 1000, "b": 1.0 * age, "y": y})
    assert list(model.predictor.number_codes()) == ["a"]
    every = np.arange(60.0)
    assert error(model, {"a": 7 * every + 1000, "b": every}, effects + np.sin(every / 10)) < 0.12


def test_a_gap_has_its_own_effect():
    data, random = uniform(800, 2)
    gaps = random.random(800) < 0.2
    truth = np.where(gaps, -3, data["x0"])
    data["x0"][gaps] = np.nan
    assert error(fit(data | {"y": truth + random.normal(size=800) / 3}), data, truth) < 0.08


@pytest.mark.parametrize("column", ["x0", "y"])
def test_one_mistyped_training_value_does_little_harm(column):
    (data, random), (new, _) = uniform(300, 3), uniform(300, 3, 1)
    data["y"] = 10 + 4 * data["x0"] - 2 * data["x1"] + random.normal(size=300) / 4
    data[column][np.argmax(data["x0"] > 0.8)] *= 1000
    model = fit(data)
    assert error(model, new, 10 + 4 * new["x0"] - 2 * new["x1"]) < 0.12
    assert ("outlying_target" in warnings_of(model)) == (column == "y")
    new["x0"][:] = 1e6
    assert predict(model, new).max() < 15.5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_keeps_its_effect_and_a_mistyped_value_beyond_it_has_none(seed, sign):
    random = np.random.default_rng(seed)
    x = sign * random.lognormal(0, 1.5, 2000)
    y, new = 1.2 * x + random.normal(size=2000), np.sort(x)[[0, 5, -6, -1]] * 1.3
    x[np.argsort(x)[1000]] *= 1e6
    model = fit({"x": x, "y": y})
    assert predict(model, {"x": new}) == pytest.approx(1.2 * new, rel=0.03, abs=0.3)
    assert abs(predict(model, {"x": np.array([-1e9, 1e9])})).max() < 3 * abs(y).max()
    assert {"outlying_target", "outlying_value"} & {*warnings_of(model)} == {"outlying_value"}


def test_a_row_that_is_passed_over_has_no_say_in_lambda():
    data, random = uniform(400, 1)
    data["y"] = 100 * data["x0"] + random.normal(size=400)
    data["x0"][np.argsort(data["x0"])[100]] = 1e6
    model = fit(data, split={"test_size": 0})
    assert "outlying_value" in warnings_of(model) and model.cv.best_score < 1.5


def test_a_size_that_spans_orders_of_magnitude_can_act_through_its_logarithm():
    random = np.random.default_rng(0)
    logs, new = random.normal(0, 2.5, 500), np.linspace(-5, 6, 50)
    model = fit({"x": np.exp(logs), "y": logs + random.normal(size=500)})
    assert error(model, {"x": np.exp(new)}, new) < 0.2


def test_extreme_values_that_mark_a_rare_class_are_learned():
    data, random = uniform(1000, 2)
    data["x0"][:8] = 100 + 50 * random.random(8)
    model = fit(data | {"y": 1.0 * (data["x0"] > 1)}, split={"test_size": 0})
    usual, extreme = linear(model, {"x0": np.array([0.5, 120]), "x1": np.full(2, 0.5)}).ravel()
    assert usual < -4 and extreme > usual + 3
    assert "outlying_value" not in warnings_of(model)


def test_a_rare_level_does_not_take_an_outliers_error():
    data, random = uniform(1000, 1)
    data["kind"] = np.array(["usual"] * 994 + list("abcdef"), object)
    data["y"] = data["x0"] * 20 - 10 + random.normal(size=1000)
    data["y"][-1] -= 25
    model = fit(data)
    found = predict(model, {"x0": np.full(2, 0.5), "kind": np.array(["usual", "f"], object)})
    assert abs(found[1] - found[0]) < 8


def test_a_product_of_effects_gets_a_log_link_and_nothing_negative():
    (data, random), (new, _) = uniform(1500, 4), uniform(2000, 4, 1)
    means = [np.exp(2 * sum(x.values()) - 4) for x in (data, new)]
    model = fit(data | {"y": 1.0 * random.poisson(means[0])})
    assert model.facts.link == "log"
    lower, upper = bounds(model.predictor, table_of(new))
    actual = random.poisson(means[1])
    assert lower.min() >= 0 and 0.88 < np.mean((lower <= actual) & (actual <= upper)) < 0.97


def test_a_target_that_is_never_negative_is_never_predicted_so():
    data, random = uniform(500, 2)
    model = fit(data | {"y": (10 * data["x0"] + random.normal(size=500) / 5).clip(0)})
    far = {"x0": np.array([-5.0, 0]), "x1": np.zeros(2)}
    assert predict(model, far).min() >= 0
    assert bounds(model.predictor, table_of(far))[0].min() >= 0


def test_dates_give_a_trend_a_season_weekdays_hours_and_holidays():
    random = np.random.default_rng(0)
    days = 18_262 + np.sort(random.integers(0, 24 * 1461, 12_000)) / 24
    dates = np.floor(days).astype("datetime64[D]")
    is_weekend, hour = ~np.is_busday(dates), np.round(days % 1 * 24)
    truth = np.sin(2 * np.pi * days / 365.25) + (days - 18_262) / 1000 - 8
    truth += np.where(is_weekend, 0, 2 * np.sin(hour / 24 * 2 * np.pi))
    truth -= 5 * np.char.endswith(dates.astype(str), "12-25")
    data = {"at": Column("at", "date", days), "y": truth + random.normal(size=len(days)) / 2}
    model = fit(data, split={"time_column": "at", "test_size": 0.1})
    assert model.facts.metrics.test.rmse < 0.58
    assert {"at", "at.day_of_year", "at.hour", "at.hour*at.weekday"} <= set(term_names(model))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize(("direction", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_monotone_column_is_so_for_every_row(family, direction, sign):
    data, random = uniform(1500, 3)
    signal = sign * 2 * np.sin(3.5 * data["x0"]) * (0.5 + data["x1"])
    data["y"] = fits.draw_target(family, signal, random)
    model = fit(data, family=family, features={"monotone": {"x0": direction}})
    assert model.facts.convergence.converged
    for other in (0.05, 0.95):
        rows = {"x0": np.linspace(-1, 2, 300), "x1": np.full(300, other), "x2": np.zeros(300)}
        steps = sign * np.diff(predict(model, rows))
        assert steps.min() >= -1e-12 and steps.sum() > 0.05


def test_a_monotone_column_of_a_classical_fit_has_a_bounded_slope():
    model = fits.fit(simulate(), features={"monotone": {"x0": "decreasing"}})
    assert model.facts.coefficients["x0"] == 0


def test_a_bounded_column_stays_a_line_within_its_bounds():
    data = simulate(rows=400)
    model = fit(data, bounds={"x0": {"upper": 0.25}, "x1": {"lower": 0.1, "upper": 2}})
    assert model.facts.convergence.converged
    assert (model.facts.coefficients["x0"], model.facts.coefficients["x1"]) == pytest.approx(
        (0.25, 0.1)
    )
    assert predict(model, data).mean() == pytest.approx(data["y"].mean())


def test_a_named_interaction_is_in_the_model():
    data = simulate(rows=400)
    assert "town*x2" in term_names(fit(data, features={"interactions": [["x2", "town"]]}))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_noise_shows_no_skill_out_of_fold(family):
    scores = []
    for seed in range(6):
        data, random = uniform(300, 20, seed)
        data["level"] = random.choice(np.array([f"v{i}" for i in range(60)], object), 300)
        report = fit(data | {"y": fits.draw_target(family, np.zeros(300), random)}).evidence.report
        assert report.source == "out_of_fold"
        scores.append(report.metrics.r2 if family == "gaussian" else report.metrics.roc_auc - 0.5)
    assert np.mean(scores) < 0.01 and max(scores) < 0.08


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("unit", [1e-9, 0.3048, -1000])
def test_units_order_and_threads_change_no_prediction(family, unit):
    data = simulate(family, rows=1600)
    data["x2"] = data["x2"].round(1)
    data["y"] = fits.draw_target(family, np.sin(data["x0"]) * data["x2"], np.random.default_rng(0))
    old, new = rows_of(data, slice(1200)), rows_of(data, slice(1200, None))
    expected = predict(fit(old), new)

    def changed(rows):
        return {n: unit * v + 5 * unit if n[0] == "x" else v for n, v in reversed(rows.items())}

    found = predict(fit(changed(old), threads=2), changed(new))
    # A mirrored column's knots are not quite the mirrored knots.
    assert found == pytest.approx(expected, abs=1e-4 if unit > 0 else 0.5)


def test_many_dates_are_learned_alike_with_less_memory(monkeypatch):
    random = np.random.default_rng(0)
    days = random.uniform(15_000, 18_000, (4, 1_500))
    data = {f"d{i}": Column(f"d{i}", "date", own) for i, own in enumerate(days)}
    data["y"] = days[0] / 900 + np.sin(days[1] / 58.13) + random.normal(size=1_500) / 3
    expected = fit(data)
    monkeypatch.setattr("glmserve.additive.basis._MOST_COPIED", 0)
    monkeypatch.setattr("glmserve.additive.basis._DENSE_BLOCK", 2**16)
    monkeypatch.setattr("glmserve.additive.pairs._CELLS_AT_ONCE", 5_000)
    monkeypatch.setattr("glmserve.glm.threads._WORTH_A_THREAD", 1)
    monkeypatch.setattr("glmserve.training.additive.search._MANY_WEIGHTS", 0)
    monkeypatch.setattr("glmserve.training.additive.search._MANY_MARGINS", 0)
    found = fit(data, threads=2)
    assert predict(found, data) == pytest.approx(predict(expected, data), abs=1e-4)
    spreads = [{term.name: term.spread for term in one.facts.terms} for one in (found, expected)]
    assert spreads[0] == pytest.approx(spreads[1], abs=1e-4)


def test_explanations_add_up_and_importance_is_their_spread():
    data, random = uniform(800, 3)
    data["y"] = 4 * data["x0"] * data["x1"] - 3 + random.normal(size=800) / 4
    model = fit(data)
    scorer = Scorer(model.predictor)
    (batch,) = scorer.layout.batches(table_of(data), 800)
    shares = scorer.contributions(batch)[0]
    assert shares.sum(axis=0) + scorer.base[0] == pytest.approx(scorer.score(batch)[0])
    spreads = {entry.name: entry.spread for entry in model.facts.importance}
    assert [spreads.get(f"x{i}", 0) for i in range(3)] == pytest.approx(
        shares.std(axis=1), abs=1e-5
    )


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_tally_gives_about_the_model_of_the_rows_that_it_counts(family):
    random = np.random.default_rng(0)
    a, b = random.integers(0, (6, 3), (6000, 2)).T
    y = fits.draw_target(family, np.sin(a) - b / 2, random)
    tally, counts = np.unique(np.column_stack([a, b, y]), axis=0, return_counts=True)

    def named(a, b, y):
        return {"a": a.astype(int).astype(str).astype(object), "b": 1.0 * b, "y": y}

    expected = fit(named(a, b, y), family=family)
    found = fit(named(*tally.T) | {"n": 1.0 * counts}, family=family, weight_column="n")
    assert error(found, named(a, b, y), predict(expected, named(a, b, y))) < 0.02


def test_useless_columns_get_no_terms():
    data, random = uniform(2000, 30)
    names = term_names(fit(data | {"y": np.sin(6 * data["x0"]) + random.normal(size=2000)}))
    assert names[0] == "x0" and len(names) <= 4


def test_under_a_group_split_no_column_is_credited_with_naming_the_group():
    random = np.random.default_rng(0)
    shop, x = np.repeat(np.arange(60), 30), random.random(1800)
    size, luck = random.random(60)[shop], 2 * random.normal(size=60)[shop]
    data = {"shop": 1.0 * shop, "size": size, "x": x}
    data["y"] = np.sin(6 * x) + luck + random.normal(size=1800) / 3
    model = fit(data, split={"group_column": "shop"})
    spreads = {term.name: term.spread for term in model.facts.terms}
    assert spreads["x"] > 0.5 and spreads.get("size", 0) < 0.3
    assert [entry.name for entry in model.predictor.inputs] == ["size", "x"]


def test_a_columns_own_term_is_its_average_effect():
    data, random = uniform(4000, 1)
    level = np.where(random.random(4000) < 0.6, 0, random.integers(1, 20, 4000))
    slopes = np.append(3, random.normal(size=19))[level]
    data["g"] = np.array([f"g{one:02}" for one in range(20)], object)[level]
    data["y"] = slopes * data["x0"] - 5 + random.normal(size=4000) / 4
    model = fit(data)
    assert error(model, data, slopes * data["x0"] - 5) < 0.05
    (own,) = (one for one in effect_curves(model.predictor, ["x0"]).effects if len(one.axes) == 1)
    assert np.polyfit(own.axes[0].points, own.values, 1)[0] == pytest.approx(slopes.mean(), abs=0.1)
    spreads = {term.name: term.spread for term in model.facts.terms}
    assert spreads["x0"] == pytest.approx(slopes.mean() * data["x0"].std(), abs=0.03)
