"""Cox regression, beside statsmodels, its own definition and simulated truths."""

import numpy as np
import pytest
from scipy import optimize
from statsmodels.duration.hazard_regression import PHReg

from glmserve.glm import survival
from glmserve.prediction.validation import check_predictor
from glmserve.profile.report import profile
from glmserve.settings import Limits
from glmserve.training.plan import make_plan
from tests.training.fits import (
    NO_PENALTY,
    failure,
    fit,
    linear,
    predict,
    rows_of,
    spec_of,
    table_of,
    warnings_of,
)
from tests.training.studies import cox, matrix, partial_loss, study

DEFAULT = {"features": {"expand": "auto"}}


def column(model, field, kind="model"):
    return np.array([getattr(term, field) for term in model.inference.kinds[kind].terms])


@pytest.mark.parametrize("ties", [None, 10, 1])
@pytest.mark.parametrize("block", [1, 2**17])
def test_estimates_and_errors_agree_with_statsmodels(ties, block, monkeypatch):
    monkeypatch.setattr(survival, "_SUMS_AT_ONCE", block)
    data = study(400, ties=ties)
    arm = np.array(["a", "a", "b", "c"], object)[np.arange(400) % 4]
    offset = np.sin(np.arange(400)) + 3
    model = cox(data | {"arm": arm, "o": offset}, penalty=NO_PENALTY, offset_column="o")
    x = np.column_stack([matrix(data), arm == "b", arm == "c"])
    wanted = PHReg(data["y"], x, data["died"], offset=offset, ties="efron").fit()
    assert model.inference.auto == "model" and model.facts.convergence.converged
    assert column(model, "name").tolist() == ["x0", "x1", "x2", "arm=b", "arm=c"]
    assert column(model, "estimate") == pytest.approx(wanted.params, abs=1e-7)
    assert column(model, "standard_error") == pytest.approx(wanted.bse, rel=1e-6)
    assert linear(model, data | {"arm": arm, "o": offset}).mean() == pytest.approx(0, abs=1e-8)


def test_the_baseline_hazard_agrees_with_statsmodels():
    data = study()
    model, x = cox(data, penalty=NO_PENALTY), matrix(data)
    fitted = PHReg(data["y"], x - x.mean(axis=0), data["died"]).fit()
    # It gives the hazard just before each time.
    times, before, _ = fitted.baseline_cumulative_hazard[0]
    assert model.predictor.survival.cumulative_hazard(times[:-1]) == pytest.approx(before[1:])
    check_predictor(model.predictor, Limits())


def test_a_long_baseline_is_thinned_where_it_hardly_matters():
    data = study(30_000, strength=0)
    model = cox(data, penalty=NO_PENALTY)
    own, times = model.predictor.survival, np.linspace(0, 3, 50)
    assert len(own.times) <= 5_000 < data["died"].sum()
    assert np.exp(-own.cumulative_hazard(times)) == pytest.approx(np.exp(-times), abs=0.01)


@pytest.mark.parametrize("ties", [None, 3])
def test_robust_errors_agree_with_the_jackknife(ties):
    data, groups = study(100, ties=ties, columns=2), np.arange(100) // 2
    x, died = matrix(data), data["died"]
    model = cox(data | {"g": groups * 1.0}, penalty=NO_PENALTY, split={"group_column": "g"})
    assert model.inference.auto == "cluster"
    for kind, units in (("cluster", groups), ("robust", np.arange(100))):
        each = (units != unit for unit in np.unique(units))
        found = [PHReg(data["y"][k], x[k], died[k], ties="efron").fit().params for k in each]
        wanted = np.std(found, axis=0) * np.sqrt(len(found) - 1)
        assert column(model, "standard_error", kind) == pytest.approx(wanted, rel=0.06)


def test_clustered_errors_agree_with_statsmodels():
    data, groups = study(3000), np.arange(3000) // 3
    model = cox(data | {"g": groups * 1.0}, penalty=NO_PENALTY, split={"group_column": "g"})
    wanted = PHReg(data["y"], matrix(data), data["died"]).fit(groups=groups).bse
    assert column(model, "standard_error", "cluster") == pytest.approx(wanted, rel=0.05)


def test_whole_weights_equal_copies_and_sampling_weights_get_robust_errors():
    data, copies = study(120, ties=6), np.arange(120) % 3 + 1
    weighted = cox(data | {"w": copies * 1.0}, penalty=NO_PENALTY, weight_column="w")
    repeated = cox(rows_of(data, np.arange(120).repeat(copies)), penalty=NO_PENALTY)
    for field in ("estimate", "standard_error", "proportionality_p_value"):
        assert column(weighted, field) == pytest.approx(column(repeated, field))
    assert dict(weighted.facts.metrics.train) == pytest.approx(dict(repeated.facts.metrics.train))
    sampled = cox(data | {"w": copies * 0.3}, penalty=NO_PENALTY, weight_column="w")
    assert sampled.inference.auto == "robust"
    eta = linear(sampled, data)[:, 0]
    slopes = partial_loss(data["y"], data["died"], eta, copies * 0.3)[1]
    assert slopes @ matrix(data) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("kind", ["plain", "groups", "weights"])
def test_one_in_twenty_true_nulls_is_rejected(kind):
    p_values, trends = [], []
    for seed in range(60):
        random, groups, options = np.random.default_rng(seed), np.arange(240) // 12, {}
        frailty = random.normal(size=20)[groups] * (kind == "groups")
        data = study(240, 6, seed + 100, signal=lambda x, own=frailty: 0.7 * x[0] + own)
        if kind == "groups":
            data |= {f"x{j}": random.normal(size=20)[groups] for j in (1, 2)}
            data["g"], options["split"] = groups * 1.0, {"group_column": "g"}
        if kind == "weights":
            data["w"], options["weight_column"] = random.lognormal(0, 0.7, 240), "w"
        model = cox(data, penalty=NO_PENALTY, **options)
        p_values += column(model, "p_value", model.inference.auto)[1:].tolist()
        trends += column(model, "proportionality_p_value", model.inference.auto)[1:].tolist()
    assert 0.02 < np.mean(np.less(p_values, 0.05)) < 0.085
    assert 0.02 < np.mean(np.less(trends, 0.05)) < 0.085


def test_an_effect_that_reverses_fails_the_test_of_proportionality():
    data, random = study(600), np.random.default_rng(5)
    early, late = (random.exponential(np.exp(sign * data["x2"])) for sign in (-1, 1))
    data["y"] = np.where(early < 0.5, early, 0.5 + late)
    for kind in ("model", "robust"):
        first, _, last = column(cox(data, penalty=NO_PENALTY), "proportionality_p_value", kind)
        assert last < 1e-6 < 0.01 < first


def test_proportionality_is_seldom_rejected_in_matched_pairs():
    pair, p_values = np.arange(200) // 2, []
    for seed in range(120):
        frailty = 4 * np.random.default_rng(seed).normal(size=100)[pair]
        data = study(200, 1, seed + 500, signal=lambda x, own=frailty: own)
        data |= {"x0": np.arange(200) % 2 * 1.0, "g": pair * 1.0}
        model = cox(data, penalty=NO_PENALTY, split={"group_column": "g"}, cv={"folds": 2})
        p_values += column(model, "proportionality_p_value", "cluster").tolist()
    assert 0.005 < np.mean(np.less(p_values, 0.05)) < 0.1


def test_repeating_each_patient_leaves_the_clustered_test_of_proportionality():
    data = study(500) | {"g": np.arange(500.0)}
    once, thrice = (
        cox(rows_of(data, rows), penalty=NO_PENALTY, split={"group_column": "g"})
        for rows in (np.arange(500), np.arange(500).repeat(3))
    )
    for model in (once, thrice):
        found = column(model, "proportionality_p_value", "cluster")
        assert found == pytest.approx(column(once, "proportionality_p_value"), abs=0.1)


def penalised(x, times, events, strength, ratio):
    """By L-BFGS, on the weights' positive and negative parts."""
    spreads = x.std(axis=0)
    z = (x - x.mean(axis=0)) / spreads

    def value(parts):
        w = np.subtract(*parts.reshape(2, -1))
        loss, slopes = partial_loss(times, events, z @ w)
        smooth = slopes @ z / len(z) + strength * (1 - ratio) * w
        penalty = strength * (ratio * parts.sum() + (1 - ratio) * w @ w / 2)
        return loss / len(z) + penalty, np.append(smooth, -smooth) + strength * ratio

    start, options = np.zeros(2 * len(spreads)), {"ftol": 1e-15, "gtol": 1e-9}
    found = optimize.minimize(value, start, jac=True, bounds=optimize.Bounds(0), options=options)
    return np.subtract(*found.x.reshape(2, -1)) / spreads


@pytest.mark.parametrize("ratio", [1, 0.5, 0])
@pytest.mark.parametrize(("columns", "ties"), [(5, None), (5, 3), (260, None), (260, 3)])
def test_every_penalty_gives_the_curve_of_the_definition(ratio, columns, ties):
    data, lambdas = study(45, columns, ties=ties), [0.2, 0.06] if ratio else [2, 0.6]
    options = {"penalty": {"l1_ratio": ratio, "lambda": lambdas}, "cv": {"folds": 3}}
    model, x, times, died = cox(data, **options), matrix(data), data["y"], data["died"]
    wanted = penalised(x, times, died, model.facts.lambda_, ratio)
    assert model.facts.convergence.converged
    assert linear(model, data)[:, 0] == pytest.approx((x - x.mean(axis=0)) @ wanted, abs=1e-4)

    plan = make_plan(table_of(data), spec_of(family="cox", event_column="died", **options))
    fold, curve = plan.folds[0].segment[np.argsort(plan.train)], []
    for strength in lambdas:
        eta = np.empty(45)
        for own in (fold != k for k in range(3)):
            weights = penalised(x[own], times[own], died[own], strength, ratio)
            eta[~own] = (x[~own] - x[own].mean(axis=0)) @ weights
        curve.append(2 * partial_loss(times, died, eta)[0] / 45)
    counts = np.unique(times[died > 0], return_counts=True)[1]
    least = 2 * sum(np.log(np.arange(count) + 1).sum() for count in counts) / 45
    assert model.cv.mean == pytest.approx(np.array(curve) - least, rel=1e-4)


@pytest.mark.parametrize("columns", [6, 260])
def test_coordinate_descent_and_threads_reach_the_same_fit(columns):
    data, penalty = study(80, columns, ties=8), {"kind": "lasso", "lambda": 0.08}
    usual = cox(data, penalty=penalty)
    other = cox(data, threads=2, penalty=penalty, solver={"kind": "coordinate_descent"})
    assert linear(other, data) == pytest.approx(linear(usual, data), abs=1e-5)


def test_the_default_model_finds_a_curve_and_a_pair():
    def signal(x):
        return np.cos(2 * x[0]) + 0.7 * x[1] * x[2]

    data, fresh = (study(rows, 4, seed, 20, signal=signal) for seed, rows in enumerate((2500, 999)))
    model = cox(data, split={"test_size": 0.2}, **DEFAULT)
    assert model.facts.convergence.converged and not warnings_of(model)
    assert np.corrcoef(linear(model, fresh)[:, 0], signal(matrix(fresh).T))[0, 1] > 0.93
    report = model.evidence.report
    assert report.metrics.concordance > 0.68 and report.baseline.concordance == 0.5
    assert report.balance.total.ratio == pytest.approx(1, abs=0.15)
    for group in report.survival.groups:
        assert group.observed[:20] == pytest.approx(group.predicted[:20], abs=0.1)
    check_predictor(model.predictor, Limits())


def test_the_default_model_finds_next_to_nothing_in_noise_and_keeps_a_direction():
    data = study(400, 8, strength=0)
    assert linear(cox(data, **DEFAULT), data).std() < 0.1
    data = study(400, signal=lambda x: x[0] + np.sin(4 * x[0]))
    model = cox(data, features={"expand": "auto", "monotone": {"x0": "increasing"}})
    line = {"x0": np.linspace(-3, 3, 99), "x1": np.zeros(99), "x2": np.zeros(99)}
    assert (np.diff(predict(model, line)) >= -1e-12).all() and np.ptp(linear(model, line)) > 2


@pytest.mark.parametrize("expand", ["none", "auto"])
@pytest.mark.parametrize(
    "options",
    [
        {"cv": {"metric": "concordance"}},
        {"cv": {"folds": 60}},
        {"cv": {"repeats": 2, "rule": "1se"}},
        {"split": {"test_size": 0.2, "refit": True}},
        {"split": {"test_size": 0.2, "time_column": "entry"}},
    ],
)
def test_every_way_to_validate_finds_the_signal(expand, options):
    data = study(60 if options.get("cv", {}).get("folds") else 200, strength=1.5)
    data["entry"] = np.random.default_rng(0).random(len(data["y"]))
    model = cox(data, features={"expand": expand}, **options)
    truth = 0.8 * data["x0"] - 0.6 * data["x1"]
    assert np.corrcoef(linear(model, data)[:, 0], truth)[0, 1] > 0.9
    assert model.predictor.survival.last_time <= data["y"].max()


@pytest.mark.parametrize(
    ("marks", "value"),
    [(("no", "yes"), None), (("FALSE", "TRUE"), None), (("alive", "dead"), "Dead"), ((1, 2), 2)],
)
def test_any_marks_of_the_event_give_the_same_model(marks, value):
    data = study(80)
    marked = np.array(marks, object if isinstance(marks[0], str) else float)[(data["died"] > 0) * 1]
    model = cox(data | {"died": marked}, penalty=NO_PENALTY, event_value=value)
    assert model.facts.coefficients == cox(data, penalty=NO_PENALTY).facts.coefficients
    assert model.facts.spec.event_value == marks[1]


@pytest.mark.parametrize(
    ("changes", "options", "code"),
    [
        ({}, {"event_column": None}, "event_required"),
        ({"died": np.arange(80) % 2 + 1.0}, {}, "event_value_required"),
        ({"died": np.zeros(80)}, {}, "no_events"),
        ({"died": 1.0 * (np.arange(80) == 3)}, {}, "no_events"),
        ({}, {"event_value": "dead"}, "no_events"),
        ({"died": np.array(["yes", "no", "NA", "yes"] * 20, object)}, {}, "invalid_values"),
        ({"y": np.arange(80) - 1.0}, {}, "invalid_values"),
        ({}, {"family": "poisson"}, "conflicting_options"),
        ({}, {"solver": {"kind": "gradient_descent"}}, "conflicting_options"),
        ({}, {"features": {"min_target_correlation": 0.1}}, "conflicting_options"),
    ],
)
def test_what_cannot_be_fitted_is_refused(changes, options, code):
    options = {"family": "cox", "event_column": "died"} | options
    assert failure(study(80) | changes, **options).code == code


def test_an_arm_without_events_has_no_unpenalised_fit():
    data = study(100)
    data["cured"] = 1.0 * ((data["died"] == 0) & (np.arange(100) % 2 == 0))
    error = failure(data, family="cox", event_column="died", penalty=NO_PENALTY)
    assert error.code == "separation" and "cured" in error.detail
    assert cox(data).facts.coefficients["cured"] < 0


def test_a_leak_a_mistyped_value_and_repeated_patients_are_named():
    data = study(400)
    assert "target_leak" in warnings_of(cox(data | {"end": data["y"] * 365}, **DEFAULT))
    mistyped = data | {"x0": np.where(np.arange(400) == data["y"].argmax(), 300, data["x0"])}
    assert "influential_row" in warnings_of(cox(mistyped, penalty=NO_PENALTY))
    patient = np.arange(900) // 6
    own = 1.5 * np.random.default_rng(1).normal(size=150)[patient]
    visits = study(900, signal=lambda x: 0.3 * x[0] + own)
    visits["patient"] = np.array([f"p{number}" for number in patient], object)
    assert "optimistic_split" in warnings_of(cox(visits, split={"test_size": 0.2}, **DEFAULT))


@pytest.mark.parametrize("name", ["censored", "CNSR", "isAlive", "survived", "event_free", "cens"])
def test_a_name_that_says_the_opposite_needs_the_value_of_the_event(name):
    data = study(80)
    wanted = cox(data, penalty=NO_PENALTY).facts.coefficients
    data[name] = 1 - data.pop("died")
    options = {"family": "cox", "event_column": name, "penalty": NO_PENALTY}
    assert failure(data, **options).code == "event_value_required"
    assert fit(data, event_value=0, **options).facts.coefficients == wanted


@pytest.mark.parametrize("name", ["survival_status", "inactive", "license_lost", "census_exit"])
def test_other_names_take_1_for_the_event(name):
    data = study(80)
    data[name] = data.pop("died")
    assert fit(data, family="cox", event_column=name).facts.spec.event_value == 1


def test_a_third_mark_is_named():
    data = study(80)
    marks = np.array(["alive", "dead"], object)[(data["died"] > 0) * 1]
    assert not warnings_of(cox(data | {"died": marks}, event_value="dead"))
    marks[:3] = "died"
    (warning,) = cox(data | {"died": marks}, event_value="dead").facts.warnings
    assert warning.code == "several_censored_values" and "'died' in 3 rows" in warning.detail


@pytest.mark.parametrize("options", [{}, DEFAULT])
def test_a_column_that_gives_away_the_event_or_the_time_is_named(options):
    data, random = study(400), np.random.default_rng(1)
    cause = np.where(data["died"], random.choice(np.array(["heart", "lung"], object), 400), None)
    relapse = np.minimum(data["y"], random.exponential(0.5, 400))
    for name, values in (("cause", cause), ("relapse", relapse)):
        found = cox(data | {name: values}, **options).facts.warnings
        assert [one.column for one in found if one.code == "target_leak"] == [name]
    coarse = study(400, ties=0.7)
    assert "target_leak" not in warnings_of(cox(coarse | {"x0": 1.0 * (coarse["x0"] < -1)}))


@pytest.mark.parametrize("ties", [1, 3])
def test_coarse_times_have_as_many_events_as_expected(ties):
    data = study(6000, ties=ties)
    model = cox(data, penalty=NO_PENALTY, split={"test_size": 0.5})
    assert model.evidence.report.balance.total.ratio == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("time", "ending", "warns"),
    [
        ("futime", "status", True),
        ("OS_MONTHS", "OS_STATUS", True),
        ("followUp", "Died", True),
        ("price", "status", False),
        ("days", "marital_status", False),
    ],
)
def test_a_censored_time_that_is_taken_for_a_plain_number_gets_a_warning(time, ending, warns):
    data = study(80)
    data[time], data[ending] = data.pop("y"), data.pop("died")
    for found in (fit(data, target=time).facts, profile(table_of(data), "d", time)):
        assert ("target_may_be_censored" in [one.code for one in found.warnings]) == warns
