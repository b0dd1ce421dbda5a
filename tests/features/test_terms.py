"""Each kind of term, and the filling and scaling that every fold learns."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder

from glmserve.table import Column
from tests.training.fits import NO_PENALTY, failure, fit, predict, simulate
from tests.training.reference import assert_agrees

PENALTY = {"l1_ratio": 0.5, "lambda": [0.1, 0.02]}


def check(data, penalty=PENALTY, **features):
    options = {"features": features, "penalty": penalty, "cv": {"folds": 3}}
    model = fit(data, **options)
    assert_agrees(model, data, **options)
    return model


@pytest.mark.parametrize("shape", [{}, {"rows": 40, "numbers": 260}], ids=["tall", "wide"])
@pytest.mark.parametrize("scale", ["auto", "standard", "minmax", "none"])
def test_scales(scale, shape):
    check(simulate(**shape), scale=scale)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_power_of_a_gap_is_filled_with_its_own_mean(family):
    model = check(simulate(family), polynomial={"x1": 3})
    assert list(model.facts.coefficients)[:4] == ["x0", "x1", "x1^2", "x1^3"]


@pytest.mark.parametrize("penalty", [PENALTY, NO_PENALTY], ids=["penalised", "unpenalised"])
@pytest.mark.parametrize(
    "pair", [["x0", "x1"], ["x1", "town"], ["member", "x0"], ["town", "member"]], ids="*".join
)
def test_products(pair, penalty):
    check(simulate(), penalty, interactions=[pair])


def test_codes_named_as_categorical_equal_words():
    data, codes = simulate(), np.random.default_rng(0).integers(1, 5, 120)
    as_words = fit(data | {"code": codes.astype(str).astype(object)})
    as_codes = fit(data | {"code": codes * 1.0}, features={"categorical": ["code"]})
    assert as_codes.facts.coefficients == pytest.approx(as_words.facts.coefficients)
    assert "code=3" in as_codes.facts.coefficients


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_spline_is_the_natural_cubic_with_quantile_knots(unit):
    random = np.random.default_rng(0)
    x = random.uniform(0, 6, 151)
    y = np.sin(x) + random.normal(0, 0.1, 151)
    knots = np.sort(x)[[0, 15, 45, 75, 105, 135, 150]]

    def truncated_powers(x):
        cubes = np.maximum(x[:, None] - knots, 0) ** 3
        bends = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.column_stack([x, bends[:, :-1] - bends[:, -1:]])

    model = fit({"x": x * unit, "y": y}, penalty=NO_PENALTY, features={"splines": ["x"]})
    new = np.linspace(knots[0], knots[-1], 50)
    expected = LinearRegression().fit(truncated_powers(x), y).predict(truncated_powers(new))
    assert predict(model, {"x": new * unit}) == pytest.approx(expected)
    chord, beyond = np.polyfit(new[[0, -1]], expected[[0, -1]], 1), np.array([-5.0, 12.0])
    assert predict(model, {"x": beyond * unit}) == pytest.approx(np.polyval(chord, beyond))


def test_each_fold_pools_the_levels_that_it_has_few_rows_of():
    random = np.random.default_rng(0)
    codes = random.geometric(0.2, 150)
    towns = np.array([f"t{code:02}" for code in codes], object)
    y = np.sin(codes) + random.normal(size=150)
    penalty, features = {"kind": "ridge", "lambda": 0.01}, {"min_level_count": 6}
    model = fit({"town": towns, "y": y}, penalty=penalty, features=features, cv={"folds": 5})

    def reference(rows, new):
        encoder = OneHotEncoder(min_frequency=6, handle_unknown="infrequent_if_exist")
        x = encoder.fit_transform(towns[rows, None]).toarray()
        ridge = Ridge(0.01 * len(x)).fit(x, y[rows])
        return ridge.predict(encoder.transform(new[:, None]).toarray())

    folds = KFold(5, shuffle=True, random_state=0).split(y)
    errors = [y[held_out] - reference(rows, towns[held_out]) for rows, held_out in folds]
    assert model.cv.mean == pytest.approx([np.mean(np.square(errors))])
    new = np.append(towns, "never seen")
    assert predict(model, {"town": new}) == pytest.approx(reference(slice(None), new))


def test_an_unseen_level_gets_the_average_effect():
    data = {name: simulate()[name] for name in ("town", "y")}
    model = fit(data, penalty=NO_PENALTY)
    assert predict(model, {"town": ["south"]}) == pytest.approx(data["y"].mean())


def test_a_date_gives_a_trend_a_month_a_weekday_and_an_hour():
    times = np.datetime64("1969-03-01T00") + np.random.default_rng(0).integers(0, 24 * 900, 600)
    days = times.astype(float) / 24
    days[::50] = np.nan
    y = [2 * (t.month == 7) - (t.weekday() == 5) + 3 * (t.hour == 13) for t in times.tolist()]
    y = np.nan_to_num(y + 0.01 * days)
    data = {"when": Column("when", "date", days), "y": y}
    model = fit(data, penalty=NO_PENALTY)
    found = {k: w for k, w in model.facts.coefficients.items() if abs(w) > 1e-9 and "(" not in k}
    expected = {"when": 0.01, "when.month=7": 2, "when.weekday=Sat": -1, "when.hour=13": 3}
    assert found == pytest.approx(expected)
    assert predict(model, data) == pytest.approx(y, abs=1e-9)


def test_very_many_dates_give_waves_in_place_of_indicators():
    hours = np.random.default_rng(0).integers(0, 24 * 900, (75, 2_000))
    days = hours / 24
    days[0, ::50] = np.nan
    y = np.nan_to_num(0 * days[0] + 3 * np.sin(2 * np.pi * hours[0] / 24))
    dates = {f"d{i}": Column(f"d{i}", "date", own) for i, own in enumerate(days)}
    model = fit(dates | {"y": y}, penalty={"kind": "ridge", "lambda": 1e-9})
    found = {name: w for name, w in model.facts.coefficients.items() if abs(w) > 1e-6}
    assert found == pytest.approx({"sin(d0.hour)": 3})
    assert predict(model, dates) == pytest.approx(y, abs=1e-5)

    fewer = dict(list(dates.items())[:5]) | {"y": y}
    assert "d0.hour=6" in fit(fewer, penalty={"kind": "ridge", "lambda": 1}).facts.coefficients


def test_a_column_named_like_a_term_keeps_its_own_coefficient():
    x, z = np.random.default_rng(0).normal(size=(2, 40))
    data = {"x": x, "x^2": z, "y": 2 * x**2 + 5 * z}
    model = fit(data, penalty=NO_PENALTY, features={"polynomial": {"x": 2}})
    assert list(model.facts.coefficients.values()) == pytest.approx([0, 2, 5])


def test_a_bound_limits_every_coefficient_of_its_column():
    data = simulate(rows=300, messy=False)
    data["y"] = data["y"] - data["x0"] ** 2 - data["x0"] * data["x2"]
    options = {"features": {"polynomial": {"x0": 3}, "interactions": [["x0", "x2"]]}}
    options |= {"penalty": {"kind": "ridge", "lambda": 0.01}, "cv": {"folds": 3}}
    free = fit(data, **options).facts.coefficients
    assert free["x0^2"] < -0.5 and free["x0*x2"] < -0.5
    options["bounds"] = {"x0": {"lower": 0}}
    bounded = fit(data, **options)
    assert_agrees(bounded, data, **options)
    assert min(w for name, w in bounded.facts.coefficients.items() if "x0" in name) == 0
    options["bounds"]["x2"] = {"upper": -1}
    assert "no value meets both" in failure(data, **options).detail


def test_long_columns_keep_their_rows_beside_test_rows():
    data = simulate(rows=90_000, numbers=2, messy=False)
    data["y"] = 1 + 2 * data["x0"] - data["x1"]
    data["x0"][-1] = 1e6
    model = fit(data, penalty=NO_PENALTY, split={"test_size": 0.2, "shuffle": False})
    assert model.facts.coefficients == pytest.approx({"x0": 2, "x1": -1}, rel=1e-11)
