import re

import numpy as np
import pytest

from glmserve.table import Column
from glmserve.training.doubts import optimism
from glmserve.training.run import train
from tests.training.fits import draw_target, fit, spec_of, table_of

BOTH_KINDS = pytest.mark.parametrize("expand", ["none", "auto"])
SHUFFLED = {"test_size": 0.2}


def found(data, expand="none", split=SHUFFLED, features=None, **options):
    model = fit(data, split=split, features={"expand": expand} | (features or {}), **options)
    return {w.column: w.detail for w in model.facts.warnings if w.code == "optimistic_split"}


def quoted_score(detail):
    return float(re.search(r" is (-?\d+\.\d\d)", detail)[1])


def patients(count=80, visits=6, family="gaussian", seed=0):
    random = np.random.default_rng(seed)
    who, dose = random.permutation(count * visits) % count, random.normal(size=count * visits)
    signal = 3 * random.normal(size=count)[who] + dose
    return {"who": [f"P{k}" for k in who], "dose": dose, "y": draw_target(family, signal, random)}


def walks(rows=400):
    steps = np.random.default_rng(1).normal(size=(6, rows))
    return dict(zip(["a", "b", "c", "d", "e", "y"], steps.cumsum(axis=1), strict=True))


@pytest.fixture
def trials(monkeypatch):
    """The specs of the jobs that were run to check a split."""
    specs, make_plan = [], optimism.make_plan
    monkeypatch.setattr(optimism, "make_plan", lambda t, s: specs.append(s) or make_plan(t, s))
    return specs


@BOTH_KINDS
@pytest.mark.parametrize(
    ("family", "metric"),
    [("gaussian", "r2"), ("binomial", "roc_auc"), ("multinomial", "accuracy")],
)
def test_it_quotes_the_score_of_a_job_with_the_option(family, metric, expand):
    data = patients(family=family, visits=10)
    detail = found(data, expand)["who"]
    assert "split.group_column to 'who'" in detail
    honest = fit(data, split=SHUFFLED | {"group_column": "who"}, features={"expand": expand})
    assert quoted_score(detail) == round(getattr(honest.facts.metrics.test, metric), 2)
    assert "optimistic_split" not in [warning.code for warning in honest.facts.warnings]


def test_an_integer_code_is_an_entity():
    data = patients(visits=10)
    data["who"] = [1000 + int(label[1:]) for label in data["who"]]
    assert list(found(data, "auto")) == ["who"]
    options = {"categorical": ["who"], "include": ["who", "dose"]}
    assert list(found(data, features=options, penalty={"factors": {"who": 0.5}})) == ["who"]


@BOTH_KINDS
def test_an_entity_that_is_no_feature_is_known_by_its_traits(expand):
    random, who = np.random.default_rng(0), np.arange(400) // 10
    data = {f"t{j}": random.normal(size=40)[who] for j in range(40)}
    data |= {"who": [f"P{k}" for k in who], "y": random.normal(size=40)[who]}
    data["y"] += random.normal(0, 0.3, 400)
    assert list(found(data, expand, features={"exclude": ["who"]})) == ["who"]


def test_an_entity_is_found_where_another_column_hides_its_effect():
    random, who = np.random.default_rng(0), np.arange(600) // 20
    own = np.sort(random.normal(size=30)) + random.normal(0, 0.5, 30)
    data = {f"t{j}": random.normal(size=30)[who] for j in range(3)}
    data |= {"who": who, "dose": random.normal(size=600)}
    data["y"] = 4 * data["dose"] + own[who] + random.normal(0, 0.1, 600)
    assert list(found(data, "auto")) == ["who"]


@BOTH_KINDS
@pytest.mark.parametrize("kind", ["date", "counter", "year"])
def test_unrelated_series(kind, expand):
    time = {
        "date": Column("t", "date", 19_000.0 + np.arange(400)),
        "counter": np.arange(400),
        "year": 1980 + np.arange(400) // 10,
    }[kind]
    data = walks() | {"t": time}
    detail = found(data, expand)["t"]
    assert "split.time_column to 't'" in detail
    left_out = {"exclude": ["t"] * (kind == "counter"), "expand": expand}
    honest = fit(data, split=SHUFFLED | {"time_column": "t"}, features=left_out)
    assert quoted_score(detail) == round(honest.facts.metrics.test.r2, 2)


def test_a_job_without_test_rows_or_with_a_refit_is_warned_too():
    assert found(patients(), split={"test_size": 0})
    assert found(patients(), split=SHUFFLED | {"refit": True, "seed": 3}, cv={"repeats": 2})


@pytest.mark.parametrize("seed", range(10))
def test_independent_rows_cost_no_second_fit(seed, trials):
    random = np.random.default_rng(seed)
    region, age, hour = random.integers([[30], [70], [24]], size=(3, 600))
    y = 2 * random.normal(size=30)[region] + age / 10 + 3 * np.sin(hour / 4)
    data = {
        "row": np.arange(600),
        "region": [f"R{k}" for k in region],
        "age": age,
        "hour": hour,
        "day": Column("day", "date", 19_000.0 + np.arange(600)),
        "customer": [f"C{k}" for k in random.integers(150, size=600)],
        "y": y + random.normal(size=600),
    }
    assert not found(data) and not trials


def test_a_file_that_is_sorted_by_its_target_is_no_series(trials):
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    order = np.argsort(x + noise)
    assert not found({"row": np.arange(300), "x": x[order], "y": (x + noise)[order]})
    assert not trials


def test_a_trend_that_the_features_explain_is_tried_and_passed(trials):
    data = walks() | {"t": Column("t", "date", 19_000.0 + np.arange(400))}
    data["y"] = data["a"] + np.random.default_rng(0).normal(size=400)
    assert not found(data) and len(trials) == 1


def test_a_large_table_is_tried_on_a_sample(monkeypatch):
    monkeypatch.setattr(optimism, "_MOST_ROWS", 1_500)
    data = patients(count=600, visits=10)
    detail = found(data, "auto")["who"]
    honest = fit(data, split=SHUFFLED | {"group_column": "who"}, features={"expand": "auto"})
    assert "sample of 1,500 rows" in detail
    assert quoted_score(detail) == pytest.approx(honest.facts.metrics.test.r2, abs=0.1)


def test_progress_holds_still_during_the_trial():
    seen = []
    train(table_of(patients()), spec_of(split=SHUFFLED), seen.append, 1)
    shares = [report.progress for report in seen]
    assert [one.stage for one in seen].count("checks") > 2 and shares == sorted(shares)
