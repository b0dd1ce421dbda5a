"""What a model keeps for its page, against NumPy and scikit-learn on the same rows."""

import numpy as np
import pytest
from sklearn.metrics import mean_poisson_deviance

from tests.training.fits import fit, predict

RIDGE = {"kind": "ridge", "lambda": 0.1}


@pytest.fixture
def homes():
    random = np.random.default_rng(0)
    area, rooms = random.normal(1e6, 300, 400), random.integers(1, 5, 400).astype(float)
    town = random.choice(["ash", "elm", "oak"], 400, p=[0.7, 0.2, 0.1])
    y = area / 100 - 1e4 + 20 + rooms + 3 * (town == "elm") + random.standard_t(2, 400) / 2
    area[:40] = np.nan
    return {"area": area, "rooms": rooms, "town": town, "y": np.abs(y)}


@pytest.mark.parametrize("is_weighted", [False, True])
def test_deviations_and_shares_are_those_of_the_training_rows(homes, is_weighted):
    copies = np.arange(400) % 3 * is_weighted + 1
    options = {"weight_column": "w"} if is_weighted else {}
    sketch = fit(homes | {"w": copies * 1.0}, penalty=RIDGE, **options).sketch
    area, rooms, town = (np.repeat(homes[name], copies) for name in ("area", "rooms", "town"))
    filled = np.nan_to_num(area, nan=np.nanmean(area))
    expected = {"area": filled.std(), "rooms": rooms.std()}
    expected |= {f"town={name}": (town == name).std() for name in ("ash", "elm", "oak")}
    assert sketch.term_deviations == pytest.approx(expected)

    found = {entry.column: entry for entry in sketch.row_shares}
    for name, values in (("rooms", rooms), ("town", town)):
        counts = np.unique(values, return_counts=True)[1]
        assert found[name].shares == pytest.approx(counts / len(values), abs=1e-6)
    assert found["rooms"].values == [1, 2, 3, 4]
    counts = np.histogram(area, found["area"].edges)[0]
    assert counts.sum() == (~np.isnan(area)).sum()
    assert found["area"].shares == pytest.approx(counts / len(area), abs=1e-6)


def test_a_wild_value_leaves_the_histogram_its_shape(homes):
    homes["area"][-1] = 1e12
    (area,) = (one for one in fit(homes, penalty=RIDGE).sketch.row_shares if one.column == "area")
    assert area.edges[-1] < 1.01e6 and max(area.shares) < 0.2


def test_the_digest_follows_the_test_rows_values_and_not_the_dataset(homes):
    def digest(data, **options):
        options = {"split": {"test_size": 0.2}, "penalty": RIDGE} | options
        return fit(data, **options).sketch.test_values_digest

    assert digest(homes) == digest(homes, dataset="again", features={"exclude": ["town"]})
    assert digest(homes) != digest(homes | {"rooms": homes["rooms"] + 1})
    assert digest(homes) != digest(homes, split={"test_size": 0.2, "seed": 1})


def test_the_median_error_and_the_deviance_saved(homes):
    homes["y"], is_test = homes["y"].round(), np.arange(400) < 101
    split = {"test_size": 0.2, "test_column": {"column": "part", "value": "test"}}
    data = homes | {"part": np.where(is_test, "test", "train")}
    model = fit(data, family="poisson", penalty=RIDGE, split=split)
    y, predicted, report = homes["y"], predict(model, data), model.evidence.report
    assert report.residuals.median_size == pytest.approx(np.median(np.abs(y - predicted)[is_test]))
    for scores, rows in ((report.metrics, is_test), (model.facts.metrics.train, ~is_test)):
        null = mean_poisson_deviance(y[rows], np.full(rows.sum(), y[~is_test].mean()))
        saved = 1 - mean_poisson_deviance(y[rows], predicted[rows]) / null
        assert scores.pseudo_r2 == pytest.approx(saved)


def test_pooled_levels_count_towards_the_size_of_the_path(monkeypatch):
    monkeypatch.setattr("glmserve.training.classical.records.PATH_COEFFICIENTS", 20_000)
    shop = [f"s{row if row < 1_000 else row % 4}" for row in range(1_400)]
    y = np.random.default_rng(0).normal(size=1_400)
    model = fit({"shop": shop, "y": y}, penalty={"kind": "ridge"}, features={"keep": ["shop"]})
    assert len(model.path.feature_names) == 1_000 and len(model.path.lambdas) <= 21
