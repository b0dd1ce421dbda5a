"""Each kind of column and of model."""

import numpy as np
import pytest

from glmserve.drift.recording import MOST_COLUMNS
from glmserve.prediction.scorer import Scorer
from glmserve.table import Column
from tests.drift.models import DEFAULT, PLAIN, by_name, compared, drifted, shares
from tests.training.fits import FAMILIES, fit, table_of
from tests.training.plans import column


def test_bins_hold_what_their_labels_say():
    x = [*range(1_000), *[None] * 250]
    model = fit({"x": x, "y": np.sin(np.arange(1_250))}, features={"keep": ["x"]}, **PLAIN)
    found = shares(compared(model, {"x": [-1, 0, 99.9, 100, 999, 999.1, None, None]}).columns[0])
    assert {label: now * 8 for label, (_, now) in found.items() if now} == {
        "under 0": 1,
        "0 to under 100": 2,
        "100 to under 200": 1,
        "900 to 999": 1,
        "over 999": 1,
        "(missing)": 2,
    }
    assert found["0 to under 100"][0] == 0.08 and found["(missing)"][0] == 0.2


@pytest.mark.parametrize("values", [[0.1, 0.7, 0.9], [-1e100, 0, 1e100], [1.7e9, 1.7e9 + 1, 1.8e9]])
def test_the_training_rows_match_themselves_exactly(values):
    data = {"x": values * 40, "z": np.arange(120.0), "y": np.sin(np.arange(120.0))}
    drift = compared(fit(data, penalty={"kind": "ridge", "lambda": 1}), data)
    for entry in (*drift.columns, drift.prediction):
        assert (entry.psi, entry.p_value) == (0, pytest.approx(1))
    assert [one.effect for one in drift.columns] == pytest.approx([0] * len(drift.columns))


def test_single_precision_moves_no_value_to_another_band():
    data = {"x": [0.1, 0.7, 0.9, 1.1] * 30, "y": np.sin(np.arange(120.0))}
    drift = compared(fit(data, **PLAIN), {"x": np.float32(data["x"]).astype(float)})
    assert drift.columns[0].psi == 0


@pytest.mark.parametrize("as_numbers", [False, True])
def test_many_levels_are_followed_without_naming_rare_ones(as_numbers):
    random = np.random.default_rng(0)
    spell = (lambda codes: codes * 2.0) if as_numbers else lambda codes: [f"p{n}" for n in codes]
    features = {"categorical": ["place"]} if as_numbers else {"keep": ["place"]}
    data = {"place": spell(random.integers(1_500, size=3_000)), "y": random.normal(size=3_000)}
    model = fit(data, penalty={"kind": "ridge", "lambda": 1}, features=features)

    def of(codes):
        return compared(model, {"place": spell(codes)}).columns[0]

    same = of(random.integers(1_500, size=5_000))
    assert not same.drifted and all(one.label.startswith("(") for one in same.bins)
    assert shares(same)["(unseen)"] == pytest.approx((np.exp(-2),) * 2, abs=0.02)
    assert of(random.integers(5, size=500)).drifted
    assert of(random.integers(1_500, size=500) + 0.5).drifted


@pytest.mark.parametrize("rare", [0, 1])
def test_a_rare_value_of_a_flag_that_becomes_common_is_drift(rare):
    model = fit({"flag": [rare] * 3 + [1 - rare] * 997, "y": np.sin(np.arange(1_000))}, **PLAIN)
    assert drifted(compared(model, {"flag": [0, 1] * 50})) == {"flag"}


def test_a_new_level_and_new_gaps_are_drift():
    kinds = ["a", "b"] * 499 + ["secret"] * 2
    model = fit({"kind": kinds, "y": np.sin(np.arange(1_000.0))}, **PLAIN)
    for news, label in (("c", "(unseen)"), (None, "(missing)")):
        drift = compared(model, {"kind": ["a", "b"] * 90 + [news] * 20})
        assert drifted(drift) == {"kind"} and shares(drift.columns[0])[label] == (0, 0.1)
        assert "secret" not in drift.model_dump_json() + model.distributions.model_dump_json()


def test_later_dates_are_no_drift_but_earlier_ones_and_gaps_are():
    def dated(days):
        return {"day": Column("day", "date", np.asarray(days, float))}

    days = 19_000 + np.arange(700)
    model = fit(dated(days) | {"y": days / 100 + np.sin(days)}, **PLAIN)
    later = compared(model, dated([19_750] * 500))
    assert not later.drifted and "moved most by 'day'" in later.summary
    assert later.columns[0].effect == pytest.approx(4, abs=0.5)
    for wrong in (0, np.nan):
        assert drifted(compared(model, dated([19_750] * 400 + [wrong] * 100))) == {"day"}


def test_dates_of_birth_drift_inside_their_range_but_not_as_time_passes():
    random = np.random.default_rng(0)

    def born(youngest, oldest, rows=2_000):
        days = np.floor(20_000 - 365 * random.uniform(youngest, oldest, rows))
        return {"born": Column("born", "date", days)}

    model = fit(born(18, 80) | {"y": random.normal(size=2_000)}, **PLAIN)
    for ages in ((18, 45), (30, 80), (60, 80)):
        assert drifted(compared(model, born(*ages))) == {"born"}
    for ages in ((18, 80), (17, 79)):
        assert not compared(model, born(*ages)).drifted


@pytest.mark.parametrize("years", [2, 30])
def test_the_latest_dates_of_a_long_history_are_no_drift(years):
    def dated(first, last):
        return {"day": Column("day", "date", np.linspace(first, last, 1_000).round() + 20_000)}

    model = fit(dated(-365 * years, 0) | {"y": np.sin(np.arange(1_000))}, **PLAIN)
    for days in ((0, 0), (-300, 0), (-60, 30), (400, 430), (180 - 365 * years, 180)):
        assert compared(model, dated(*days)).columns[0].psi < 0.02


def test_predictions_drift_with_other_columns_but_not_with_the_season():
    random = np.random.default_rng(0)

    def rows(days, shift=0):
        x = random.normal(shift, 1, len(days))
        y = x + 3 * np.sin(days / 365.25 * 2 * np.pi) + random.normal(size=len(days))
        return {"day": Column("day", "date", days * 1.0), "x": x, "y": y}

    model = fit(rows(random.integers(19_000, 20_100, 3_000)), **DEFAULT)
    spring = random.integers(20_170, 20_190, 2_000)
    same = compared(model, rows(spring))
    assert not same.drifted and by_name(same)["day"].effect == pytest.approx(3, abs=0.6)
    assert compared(model, rows(spring, shift=1)).prediction.drifted


def test_a_text_drifts_with_its_vocabulary_or_its_length():
    random, chances = np.random.default_rng(0), 1 / np.arange(1, 501)

    def texts(rows, stem="w", longest=20):
        draws = (
            random.choice(500, size, p=chances / chances.sum())
            for size in random.integers(4, longest, rows)
        )
        cells = [" ".join(f"{stem}{n}" for n in words) for words in draws]
        coded = column("note", cells)
        y = [("w3" in cell.split()) + random.normal(0, 0.3) for cell in cells]
        return {"note": Column("note", "text", coded.values, coded.levels), "y": y}

    model = fit(texts(1_500), **DEFAULT)
    assert not compared(model, texts(2_000)).drifted
    for other in (texts(300, stem="v"), texts(300, longest=9)):
        assert drifted(compared(model, other)) == {"note"}


def test_effects_of_a_straight_line_are_slope_times_change_of_mean():
    random = np.random.default_rng(0)
    old, new = (dict(zip("abc", random.normal(size=(3, 500)), strict=True)) for _ in range(2))
    model = fit(old | {"y": 2 * old["a"] - old["b"] + random.normal(size=500)}, **PLAIN)
    new["a"], new["b"] = new["a"] + 1, new["b"] + 2  # They cancel.
    drift = compared(model, new)
    for name, slope in model.facts.coefficients.items():
        change = new[name].mean() - old[name].mean()
        assert by_name(drift)[name].effect == pytest.approx(slope * change)
    assert drift.prediction.unexplained == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("method", [PLAIN, DEFAULT])
@pytest.mark.parametrize("family", [*FAMILIES, "quantile"])
def test_in_every_family_the_shifted_column_explains_the_change_of_the_mean(family, method):
    random = np.random.default_rng(1)
    x, z = random.uniform(-2, 2, (2, 1_500))
    eta = 0.7 * x + 0.5 * z
    y = {
        "binomial": (eta + random.logistic(size=1_500) > 1) * 1.0,
        "multinomial": [f"c{n}" for n in np.digitize(eta + random.logistic(size=1_500), [-1, 1])],
        "gamma": random.gamma(4, np.exp(eta) / 4),
    }.get(family, random.poisson(np.exp(eta) * random.gamma(5, 0.2, 1_500)))
    model = fit({"x": x, "z": z, "y": y}, family=family, **method)
    new = {"x": x + 0.7, "z": z}
    drift, scorer = compared(model, new), Scorer(model.predictor)
    before, after = (
        model.predictor.response(scorer.linear(table_of(data))).mean(axis=1)
        for data in ({"x": x, "z": z}, new)
    )
    output = np.abs(after - before).argmax()
    means = drift.prediction.training_mean, drift.prediction.mean
    assert means == pytest.approx((before[output], after[output]))
    assert drifted(drift) == {"x"}
    assert drift.columns[0].effect == pytest.approx(means[1] - means[0], rel=0.2)
    if family == "multinomial":
        assert drift.prediction.class_ == f"c{output}"


@pytest.mark.parametrize("scale", [0, 2])
def test_a_change_of_spread_is_credited_to_its_column(scale):
    random = np.random.default_rng(0)
    x, z = random.uniform(-2, 2, (2, 3_000))
    model = fit({"x": x, "z": z, "y": random.poisson(np.exp(x + z))}, family="poisson", **PLAIN)
    drift = compared(model, {"x": scale * x, "z": z})
    change = drift.prediction.mean - drift.prediction.training_mean
    assert abs(change) > 1
    assert [one.effect for one in drift.columns] == pytest.approx([change, 0], abs=0.01)


def test_a_cox_model_is_judged_by_its_relative_hazards():
    random = np.random.default_rng(0)
    x = random.normal(size=1_000)
    data = {"x": x, "y": random.exponential(np.exp(-x / 2)), "died": random.random(1_000) < 0.8}
    model = fit(data, family="cox", event_column="died", **PLAIN)
    drift = compared(model, {"x": x + 1})
    before, ratio = drift.prediction.training_mean, np.exp(model.facts.coefficients["x"])
    assert drifted(drift) == {"x"} and drift.prediction.mean == pytest.approx(before * ratio)
    assert drift.columns[0].effect == pytest.approx(before * (ratio - 1), rel=0.02)


def test_a_longer_exposure_is_named_as_the_cause():
    random = np.random.default_rng(0)
    data = {"x": random.normal(size=2_000), "years": random.uniform(0.1, 1, 2_000)}
    y = random.poisson(data["years"] * np.exp(data["x"] / 2))
    model = fit(data | {"y": y}, family="poisson", exposure_column="years", **PLAIN)
    drift = compared(model, data | {"years": data["years"] * 12})
    assert drifted(drift) == {"years"}
    assert drift.columns[0].effect == pytest.approx(11 * y.mean(), rel=0.03)


def test_a_refitted_model_has_a_record_of_all_its_rows():
    data = {"x": np.cos(np.arange(200)), "y": np.sin(np.arange(200))}
    for refit, rows in ((False, 150), (True, 200)):
        model = fit(data, split={"test_size": 0.25, "refit": refit}, **PLAIN)
        assert compared(model, data).training_rows == rows


def test_a_very_wide_model_keeps_its_strongest_columns():
    x = np.random.default_rng(0).normal(size=(MOST_COLUMNS + 50, 60))
    data = {f"x{n}": own for n, own in enumerate(x)} | {"y": x[-1]}
    drift = compared(fit(data, penalty={"kind": "lasso", "lambda": 0.1}), data)
    assert drift.columns_left_out == 50 and f"x{len(x) - 1}" in by_name(drift)
