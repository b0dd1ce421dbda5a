import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import linear_model
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from glmserve import Classifier, GlmserveError, GlmserveWarning, Regressor

pytestmark = pytest.mark.filterwarnings("ignore::glmserve.GlmserveWarning")

NONE, RIDGE = {"kind": "none"}, {"kind": "ridge"}


@parametrize_with_checks(
    [Regressor(), Classifier(), Regressor(penalty=RIDGE), Classifier(penalty=RIDGE)],
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [Regressor(), Classifier()])
def test_scikit_learns_check_of_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.fixture(scope="module")
def rent(flats):
    return flats.drop(columns="rent"), flats["rent"]


def dearness(y, labels):
    noisy = y + np.random.default_rng(0).normal(0, 100, len(y))
    return pd.Series(np.array(labels)[pd.qcut(noisy, len(labels), labels=False)], name="price")


@pytest.mark.parametrize("split", [None, {"test_size": 0.3}])
def test_a_fit_is_that_of_all_its_rows_and_weights(split):
    X, y = load_diabetes(return_X_y=True)
    weights = np.random.default_rng(0).uniform(0, 3, len(y))
    ours = Regressor(penalty=NONE, split=split).fit(X, y, weights)
    theirs = linear_model.LinearRegression().fit(X, y, weights)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-8)
    assert (ours.model_["metrics"]["test"] is not None) == ("test_size" in (split or {}))


def test_probabilities_are_those_of_a_logistic_regression():
    X, y = load_diabetes(return_X_y=True)
    y, weights = np.where(y > 200, "high", "low"), {"high": 3, "low": 1}
    ours = Classifier(penalty=NONE, class_weight=weights).fit(X, y)
    options = {"C": np.inf, "solver": "newton-cholesky", "tol": 1e-10, "class_weight": weights}
    theirs = linear_model.LogisticRegression(**options).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_it_is_the_model_that_a_server_trains(remote, flats, rent):
    X, y = rent
    served = remote.train(flats, "rent", split={"test_size": 0}).predict(X, interval=0.9)
    for frame in (X, pl.from_pandas(X)):
        np.testing.assert_allclose(Regressor().fit(frame, y).predict(frame), served["prediction"])
    pd.testing.assert_frame_equal(Regressor().fit(X, y).predict_frame(X, interval=0.9), served)


@pytest.mark.parametrize("labels", [[False, True], [10, 2, -1], ["b", "C", "a"], ["10", "2"]])
def test_a_classifier_predicts_the_same_on_a_server(remote, rent, labels):
    X, y = rent[0], dearness(rent[1], labels)
    fitted = Classifier().fit(X, y)
    assert fitted.classes_.tolist() == sorted(labels) and fitted.score(X, y) > 0.7
    served = remote.import_model(fitted).predict(X)
    assert served["prediction"].astype(str).tolist() == list(map(str, fitted.predict(X)))
    spelled = [str(one).lower() if type(one) is bool else one for one in sorted(labels)]
    probabilities = served[[f"probability_{one}" for one in spelled]]
    np.testing.assert_allclose(probabilities, fitted.predict_proba(X), rtol=1e-12)


def test_an_arrays_columns_are_named_for_a_server(remote):
    X, y = load_diabetes(return_X_y=True)
    fitted = Regressor().fit(X, y)
    served = remote.import_model(fitted).predict(pd.DataFrame(X).add_prefix("x"))
    np.testing.assert_allclose(served["prediction"], fitted.predict(X), rtol=1e-12)


def test_pipelines_searches_and_pickles(rent):
    X, y = rent
    assert cross_val_score(Regressor(), X, y, cv=3).min() > 0.95
    piped = make_pipeline(StandardScaler(), Classifier(penalty=RIDGE, cv=3))
    search = GridSearchCV(
        piped, {"classifier__penalty__lambda": [100.0, 0.01]}, scoring="neg_log_loss"
    )
    iris, species = load_iris(return_X_y=True)
    search.fit(iris, species)
    assert search.best_estimator_[-1].penalty == {"kind": "ridge", "lambda": 0.01}
    assert RIDGE == {"kind": "ridge"}
    fitted = Regressor().fit(X, y)
    assert (pickle.loads(pickle.dumps(fitted)).predict(X) == fitted.predict(X)).all()


def test_a_splitter_gives_the_folds(rent):
    X, y = rent
    by_splitter = Regressor(cv=KFold(4)).fit(X, y)
    by_column = Regressor(cv={"fold_column": "k"}).fit(X.assign(k=np.arange(400) // 100), y)
    assert by_splitter.export() == by_column.export()
    with pytest.raises(ValueError, match="time_column"):
        Regressor(cv=TimeSeriesSplit()).fit(X, y)


def test_the_columns_may_have_any_names_and_the_index_is_none_of_them(rent):
    X, y = rent
    expected = Regressor(penalty=RIDGE).fit(X, y, np.ones(len(y))).predict(X)
    for names in (["rent", "sample_weight", "Rent_", "y"], [3, 1, 2, 0]):
        frame = X.set_axis(names, axis=1).set_index(y.rename("leak"))
        found = Regressor(penalty=RIDGE).fit(frame, y, np.ones(len(y))).predict(frame)
        np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_a_counter_is_a_feature_of_an_array_and_a_frame_says_that_it_left_it_out():
    X = np.column_stack([np.arange(100), np.random.default_rng(0).random(100)])
    y = X @ [2, 50]
    assert Regressor().fit(X, y).score(X, y) > 0.999
    with pytest.warns(GlmserveWarning, match="'row' was left out"):
        Regressor().fit(pd.DataFrame(X, columns=["row", "x"]), y)


def test_an_arrays_column_may_have_a_role():
    random = np.random.default_rng(0)
    X = random.uniform(0.1, 1, (300, 2))
    fitted = Regressor(family="poisson", exposure_column="x1").fit(X, random.poisson(9 * X.prod(1)))
    np.testing.assert_allclose(fitted.predict(X * [1, 2]), 2 * fitted.predict(X))


@pytest.mark.parametrize(("nullable", "plain"), [("boolean", bool), ("Int64", np.int64)])
def test_nullable_classes_keep_their_kind(rent, nullable, plain):
    X, y = rent[0], dearness(rent[1], [0, 1]).astype(nullable)
    assert Classifier().fit(X, y).predict(X).dtype == plain


def test_a_class_with_no_weight_is_never_predicted():
    X, y = load_iris(return_X_y=True)
    fitted = Classifier().fit(X, y, y != 1)
    assert (fitted.predict_proba(X)[:, 1] == 0).all() and fitted.score(X[y != 1], y[y != 1]) == 1


def test_two_values_are_still_a_number_to_a_regressor(rent):
    X, y = rent[0], dearness(rent[1], [0, 1])
    assert len(set(Regressor().fit(X, y).predict(X))) > 2
    with pytest.raises(ValueError, match="Client"):
        Regressor(family="cox").fit(X, y)
    with pytest.raises(ValueError, match="Classifier"):
        Regressor(family="binomial").fit(X, y)


@pytest.mark.parametrize(
    ("estimator", "labels", "words"),
    [
        (Regressor(penalty="lasso"), [1, 2], "'penalty' must be"),
        (Regressor(features={"exclude": ["absent"]}), [1, 2], "absent"),
        (Classifier(), ["EU", "NA"], "'NA' spells a gap"),
    ],
)
def test_a_refusal_is_a_value_error_with_a_code(rent, estimator, labels, words):
    with pytest.raises(ValueError, match=words) as failure:
        clone(estimator).fit(rent[0], dearness(rent[1], labels))
    assert isinstance(failure.value, GlmserveError) and failure.value.code


def test_a_fork_can_fit_after_its_parent_has(run_script):
    assert "done" in run_script("""
        import multiprocessing, warnings, numpy as np, glmserve
        warnings.simplefilter("ignore", DeprecationWarning)
        random = np.random.default_rng(0)
        X = random.random((6000, 5))
        def fit():
            glmserve.Regressor(threads=2).fit(X, X.sum(axis=1) + random.normal(size=len(X)))
        fit()
        (child := multiprocessing.get_context("fork").Process(target=fit, daemon=True)).start()
        child.join(200)
        print("done" if child.exitcode == 0 else "stuck")
    """)
