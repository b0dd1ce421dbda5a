"""Binomial shares with their totals, beside statsmodels and simulated truths."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special

from glmserve.errors import InvalidInput
from glmserve.metrics.regression import ShareErrors
from glmserve.model.families import SHARES as FAMILY
from glmserve.prediction.validation import check_predictor
from glmserve.settings import Limits
from tests.training.fits import NO_PENALTY, bounds, failure, fit, predict, table_of

SHARES = {"family": "binomial", "weight_column": "n"}
DEFAULT = {"features": {"expand": "auto"}}


def trials(rows, likeness=0.0, seed=0, level=-0.5, most=200, bend=0.0, idle=1):
    """With the true shares. `likeness` is the correlation of two trials of one row."""
    random = np.random.default_rng(seed)
    data = {f"x{j}": random.normal(size=rows) for j in range(1 + idle)}
    mean = special.expit(level + 0.8 * data["x0"] + bend * np.sin(2 * data["x0"]))
    size = 1 / likeness - 1 if likeness else 0
    own = random.beta(mean * size, (1 - mean) * size) if likeness else mean
    totals = np.rint(np.exp(random.uniform(np.log(most / 40), np.log(most), rows)))
    return data | {"n": totals, "y": random.binomial(totals.astype(int), own) / totals}, mean


def matrix(data):
    return sm.add_constant(np.column_stack([v for name, v in data.items() if name[0] == "x"]))


def glm(data, **options):
    counts = np.column_stack([data["y"], 1 - data["y"]]) * data["n"][:, None]
    return sm.GLM(counts, matrix(data), sm.families.Binomial(), **options)


def errors_of(model, kind):
    return [term.standard_error for term in model.inference.kinds[kind].terms]


@pytest.mark.parametrize(("level", "most"), [(-0.5, 200), (4, 40), (-13, 1e8)])
def test_an_unpenalised_fit_and_its_errors_are_those_of_statsmodels(level, most):
    data, _ = trials(300, level=level, most=most)
    data["shift"] = np.linspace(-0.01, 0.01, 300)
    model = fit(data, penalty=NO_PENALTY, offset_column="shift", **SHARES)
    wanted, facts = glm(data, offset=data["shift"]).fit(tol=1e-12), model.facts
    assert [facts.intercept, *facts.coefficients.values()] == pytest.approx(wanted.params, abs=1e-6)
    assert errors_of(model, "model") == pytest.approx(wanted.bse, rel=1e-5)
    assert model.inference.kinds["model"].residual_degrees_of_freedom == wanted.df_resid
    assert facts.metrics.train.deviance * data["n"].sum() == pytest.approx(wanted.deviance)
    assert (facts.classes, facts.threshold, facts.total_column) == (None, None, "n")


@pytest.mark.parametrize("penalty", [{"kind": "lasso"}, {"kind": "ridge"}, {"l1_ratio": 0.5}])
def test_a_penalised_fit_is_that_of_the_trials_as_two_classes(penalty):
    data, _ = trials(80, idle=3)
    split = {name: np.tile(values, 2) for name, values in data.items()}
    split["n"] *= np.append(data["y"], 1 - data["y"])
    split["y"] = np.repeat([1.0, 0.0], 80)
    ours, classes = (fit(d, penalty=penalty | {"lambda": 0.01}, **SHARES) for d in (data, split))
    assert classes.facts.classes == [0, 1] and classes.facts.total_column is None
    assert ours.facts.coefficients == pytest.approx(classes.facts.coefficients, abs=1e-6)


def test_overdispersed_shares_get_the_sandwich_over_rows():
    data, _ = trials(400, 0.1)
    model = fit(data, penalty=NO_PENALTY, **SHARES)
    mean, x = glm(data).fit(tol=1e-12).fittedvalues, matrix(data)
    root = np.sqrt(data["n"] * mean * (1 - mean))
    wanted = sm.OLS((data["y"] - mean) * data["n"] / root, x * root[:, None]).fit(cov_type="HC2")
    assert model.inference.auto == "robust" and "shares vary" in model.inference.reason
    assert errors_of(model, "robust") == pytest.approx(wanted.bse, rel=1e-5)


@pytest.mark.parametrize(("rows", "likeness"), [(30, 0), (200, 0), (30, 0.1), (200, 0.01)])
def test_a_column_without_effect_is_significant_once_in_twenty(rows, likeness):
    p_values, kinds = [], []
    for seed in range(80):
        found = fit(trials(rows, likeness, seed, idle=4)[0], penalty=NO_PENALTY, **SHARES).inference
        p_values += [term.p_value for term in found.kinds[found.auto].terms[2:]]
        kinds.append(found.auto)
    assert 0.02 <= np.mean(np.less(p_values, 0.05)) <= 0.08
    assert kinds.count("robust" if likeness else "model") >= (75 if likeness else 55)


def test_totals_that_count_no_trials_still_give_a_right_fit():
    data, mean = trials(300, most=4000, bend=0.5)
    data["n"] = np.ones(300)
    assert fit(data, penalty=NO_PENALTY, **SHARES).inference.auto == "robust"
    assert np.abs(predict(fit(data, **DEFAULT, **SHARES), data) - mean).mean() < 0.01


def test_the_default_model_takes_a_slight_bend_from_few_rows_of_many_trials():
    data, mean = trials(60, most=100_000, bend=0.1)
    assert np.abs(predict(fit(data, **DEFAULT, **SHARES), data) - mean).mean() < 0.002


def test_the_default_model_does_not_fit_overdispersion():
    data, mean = trials(400, 0.1, most=100_000, idle=6)
    model = fit(data, **DEFAULT, **SHARES)
    assert sum(term.degrees_of_freedom for term in model.facts.terms) < 12
    assert np.abs(predict(model, data) - mean).mean() < 0.035


@pytest.mark.parametrize("expand", ["auto", "none"])
@pytest.mark.parametrize(("level", "likeness"), [(0, 0), (0, 0.2), (-4, 0), (4, 0)])
def test_prediction_intervals_hold_new_rows_and_stay_within_0_and_1(level, likeness, expand):
    data, new = (trials(rows, likeness, rows, level)[0] for rows in (1000, 4000))
    predictor = fit(data, features={"expand": expand}, **SHARES).predictor
    lower, upper = bounds(predictor, table_of(new))
    assert predictor.residuals.count + predictor.residuals.zeros == 1000
    assert lower.min() >= 0 and upper.max() <= 1
    assert 0.87 <= np.mean((lower <= new["y"]) & (new["y"] <= upper)) <= 0.96


@pytest.mark.parametrize(("level", "likeness"), [(0, 0), (0, 0.1), (-2, 0), (2, 0)])
def test_given_the_totals_intervals_hold_small_ones_and_large_ones_alike(level, likeness):
    data, new = (trials(rows, likeness, rows, level, 400)[0] for rows in (3000, 10_000))
    predictor = fit(data, **DEFAULT, **SHARES).predictor.reading_totals()
    lower, upper = bounds(predictor, table_of(new))
    inside = (lower <= new["y"]) & (new["y"] <= upper)
    for name in ("n", "x0"):
        fifths = inside[np.argsort(new[name])].reshape(5, -1).mean(axis=1)
        assert fifths.min() >= 0.85 and fifths.max() <= 0.95


@pytest.mark.parametrize(("rows", "likeness"), [(60, 0), (60, 0.1), (600, 0.1)])
def test_the_intervals_of_scores_take_rows_for_their_units(rows, likeness):
    def errors(rows, seed):
        data, mean = trials(rows, likeness, seed)
        deviance = FAMILY.deviance(data["y"], special.logit(mean)[None])
        return ShareErrors(data["y"], mean, deviance, data["n"])

    truth = errors(400_000, 1000).scores()
    found = [errors(rows, seed).intervals()[0] for seed in range(200)]
    for name, value in truth.items():
        held = [ends[name][0] <= value <= ends[name][1] for ends in found if name in ends]
        assert len(held) > 150 and 0.91 <= np.mean(held) < 1, name


def test_separation_is_refused_without_a_penalty_but_an_exact_fit_is_not():
    data = {"x": np.arange(11) / 4, "n": np.full(11, 20.0), "y": np.repeat([0, 0.5, 1], [5, 1, 5])}
    assert failure(data, penalty=NO_PENALTY, **SHARES).code == "separation"
    for options in ({}, DEFAULT):
        found = predict(fit(data, **options, **SHARES), data)
        assert found[0] < 0.1 and found[-1] > 0.9
    data["y"] = special.expit(data["x"] - 1)
    assert fit(data, penalty=NO_PENALTY, **SHARES).facts.coefficients["x"] == pytest.approx(1)


@pytest.mark.parametrize("split", [{}, {"refit": True, "test_size": 0.2}])
def test_counts_of_the_outcomes_are_no_features(split):
    data, _ = trials(100)
    data["won"] = np.rint(data["y"] * data["n"])
    data["lost"], data["y"] = data["n"] - data["won"], data["y"].round(3)
    assert list(fit(data, split=split, **SHARES).facts.coefficients) == ["x0", "x1"]
    assert "won" in fit(data, features={"keep": ["won"]}, **SHARES).facts.coefficients


@pytest.mark.parametrize(
    ("factor", "options", "words"),
    [
        (1, {"weight_column": None}, "Name that column in weight_column"),
        (100, {}, "between 0 and 1"),
        (100, {"weight_column": None}, "percentages by 100"),
        (1, {"class_weight": "balanced"}, "shares has no classes"),
        (1, {"positive_class": 1}, "shares has no classes"),
        (1, {"threshold": {"rule": "f1"}}, "no effect with the shares in 'y'"),
        (1, {"cv": {"metric": "roc_auc"}}, "Use deviance or mse or mae"),
    ],
)
def test_what_does_not_suit_shares_is_refused(factor, options, words):
    data, _ = trials(60)
    assert words in str(failure(data | {"y": data["y"] * factor}, **SHARES | options))


@pytest.mark.parametrize("change", [{"family": "gaussian"}, {"classes": [0, 1]}])
def test_an_imported_model_of_shares_is_a_binomial_without_classes(change):
    predictor = fit(trials(60)[0], **SHARES).predictor
    check_predictor(predictor, Limits())
    with pytest.raises(InvalidInput, match="total_column"):
        check_predictor(predictor.model_copy(update=change), Limits())


def test_clustered_errors_approach_those_of_statsmodels():
    (data, _), groups = trials(1500), np.arange(3000) % 1500
    data = {name: values[groups] for name, values in data.items()} | {"g": groups * 1.0}
    model = fit(data, penalty=NO_PENALTY, split={"group_column": "g"}, **SHARES)
    wanted = glm(data).fit(cov_type="cluster", cov_kwds={"groups": groups}).bse
    assert errors_of(model, "cluster") == pytest.approx(wanted, rel=0.01)
