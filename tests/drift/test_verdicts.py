"""The index against its formula, and the verdict on seeded samples."""

import numpy as np
import pytest
from scipy import stats

from glmserve.drift.stability import Judge
from glmserve.schemas.drift import Distribution, Distributions
from glmserve.table import Column
from tests.drift.models import PLAIN, compared, counter_of, drifted
from tests.training.fits import fit

_ZIPF = 1 / np.arange(1, 2_001)


def judge(*counts):
    *columns, last = (Distribution(name="x", kind="number", counts=list(own)) for own in counts)
    return Judge(Distributions(rows=sum(counts[0]), columns=columns, prediction=last))


def mixed(random, rows):
    """Every awkward kind of column."""
    data = {
        "normal": random.normal(size=rows),
        "skewed": np.exp(2 * random.normal(size=rows)),
        "sparse": random.exponential(size=rows) * (random.random(rows) < 0.05),
        "count": random.poisson(2, rows),
        "flag": random.random(rows) < 0.1,
        "gappy": np.where(random.random(rows) < 0.2, np.nan, random.random(rows)),
    }
    data = {name: Column(name, "number", values.astype(float)) for name, values in data.items()}
    for name, count, chances in (
        ("few", 4, None),
        ("even", 60, None),
        ("many", 2_000, _ZIPF / _ZIPF.sum()),
    ):
        codes = random.choice(count, rows, p=chances).astype(np.int32)
        data[name] = Column(name, "category", codes, tuple(f"v{n:04}" for n in range(count)))
    data["day"] = Column("day", "date", np.floor(19_000 + 700 * random.random(rows)))
    data["y"] = data["normal"].values + data["few"].values + random.normal(size=rows)
    return data


def mixed_model(random, rows):
    options = {"penalty": {"kind": "ridge", "lambda": 0.3}, "features": {"keep": ["many", "even"]}}
    return fit(mixed(random, rows), **options)


def test_the_index_and_the_test_follow_their_formulas():
    old, new = np.array([500, 300, 150, 50]), np.array([70, 70, 40, 20])
    found = judge(old, [1_000, 0, 0]).verdicts(np.array([*new, 190, 10, 0], float))
    before, after = old / old.sum(), new / new.sum()
    assert found.psi[0] == pytest.approx(((after - before) * np.log(after / before)).sum())
    g = stats.chi2_contingency([old, new], lambda_="log-likelihood").statistic
    assert found.p_values[0] == pytest.approx(stats.chi2.sf(g / 1.16, 3))
    assert found.psi[1] == pytest.approx(0.05 * np.log(1 / 0.95) + 0.0495 * np.log(100))


@pytest.mark.parametrize("training_rows", [30, 1_000, 10_000])
@pytest.mark.parametrize("rows", [1, 30, 100, 1_000, 1_000_000])
def test_a_hundred_unchanged_columns_seldom_raise_one_alarm(training_rows, rows):
    random, alarms = np.random.default_rng(rows + training_rows), 0
    chances = [random.dirichlet(np.full(size, 2.0)) for size in random.integers(2, 32, 100)]
    for _ in range(100):
        old = [random.multinomial(training_rows, own) for own in chances]
        new = np.concatenate([random.multinomial(rows, own) for own in chances])
        alarms += judge(*old).verdicts(new.astype(float)).drifted.any()
    assert alarms <= 3


@pytest.mark.parametrize("training_rows", [60, 600, 20_000])
def test_new_rows_of_every_kind_of_column_seldom_raise_an_alarm(training_rows):
    random, alarms = np.random.default_rng(training_rows), 0
    for _ in range(4):
        model = mixed_model(random, training_rows)
        alarms += sum(compared(model, mixed(random, n)).drifted for n in (30, 100, 1_000, 50_000))
    assert alarms <= 1


def test_a_few_training_values_are_not_taken_for_the_only_ones():
    random, alarms = np.random.default_rng(0), 0

    def sparse(rows):
        return random.exponential(size=rows) * (np.arange(rows) % 20 == 0)

    for _ in range(30):
        model = fit({"x": sparse(60), "y": random.normal(size=60)}, **PLAIN)
        alarms += compared(model, {"x": sparse(30_000)}).drifted
    assert alarms <= 1


@pytest.mark.parametrize(("rows", "shift"), [(30, 2), (300, 0.6), (5_000, 0.4)])
def test_a_real_shift_is_found_in_its_column_alone(rows, shift):
    random = np.random.default_rng(rows)
    model = mixed_model(random, 5_000)
    for _ in range(5):
        data = mixed(random, rows)
        data["normal"] = data["normal"].values + shift
        assert drifted(compared(model, data)) == {"normal"}


def test_a_tiny_shift_is_certain_in_many_rows_but_is_no_drift():
    random = np.random.default_rng(0)
    x = random.normal(size=30_000)
    model = fit({"x": x, "y": x + random.normal(size=len(x))}, **PLAIN)
    (column,) = compared(model, {"x": random.normal(0.1, 1, 200_000)}).columns
    assert column.p_value < 1e-6 and not column.drifted
    assert counter_of(model).record.rows == 10_000


def test_a_close_fit_does_not_make_the_predictions_of_new_rows_look_drifted():
    random = np.random.default_rng(0)

    def wide(rows):
        x = random.normal(size=(900, rows))
        return {f"x{n}": own for n, own in enumerate(x)} | {"y": x.sum(axis=0)}

    model = fit(wide(400), penalty={"kind": "ridge", "lambda": 0.01})
    assert not compared(model, wide(2_000)).prediction.drifted
