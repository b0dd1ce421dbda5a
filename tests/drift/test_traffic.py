"""The counts of live traffic through restarts, failures and time."""

import threading
from datetime import timedelta

import numpy as np
import pytest

from glmserve.drift.counting import Parts, RowCounter, coarsened, no_totals
from glmserve.services import traffic
from glmserve.store.documents import ModelDocuments
from glmserve.store.failures import disk_full
from glmserve.store.models import insert_model
from glmserve.store.traffic import TrafficStore
from tests.conftest import server_thread
from tests.drift.loans import API
from tests.drift.models import PLAIN
from tests.training.fits import fit


@pytest.fixture(scope="module")
def model():
    x = np.random.default_rng(0).normal(size=500)
    return fit({"x": x, "y": 2 * x + np.sin(np.arange(500))}, name="line", **PLAIN)


@pytest.fixture
def served(make_client, model):
    client = make_client()
    add(client, model)
    return client


def add(client, model):
    with client.app.state.services.store.database.write() as connection:
        insert_model(connection, "m_line", ModelDocuments.of_trained(model))


def predict(client, *values):
    rows = [{"x": value} for value in values]
    client.post(f"{API}/models/line/predict", json={"rows": rows}).raise_for_status()


def drift(client, **query):
    return client.get(f"{API}/names/line/drift", params=query).raise_for_status().json()


def test_counts_survive_a_restart_and_add_up_over_servers(tmp_path, model):
    with server_thread(tmp_path) as first:
        add(first, model)
        predict(first, 1, 2)
    with server_thread(tmp_path) as second, server_thread(tmp_path) as third:
        predict(second, 3)
        predict(third, 4, 5)
        drift(third)
        assert drift(second)["rows"] == 5


def test_predictions_go_on_while_counts_cannot_be_stored(served, monkeypatch):
    is_stuck, may_fail = threading.Event(), threading.Event()

    def hang(*_):
        is_stuck.set()
        may_fail.wait(60)
        raise disk_full()

    with monkeypatch.context() as patch:
        patch.setattr(TrafficStore, "add", hang)
        predict(served, 1)
        assert is_stuck.wait(60)
        for _ in range(10):
            predict(served, *range(100))
        may_fail.set()
        assert drift(served)["rows"] == 0
    assert drift(served)["rows"] == 1_001


def test_a_long_outage_costs_the_oldest_counts(served, model, monkeypatch):
    def fail(*_):
        raise disk_full()

    first = traffic.today()
    monkeypatch.setattr(traffic, "_MOST_UNSTORED_BYTES", 2 * no_totals(model.distributions).nbytes)
    with monkeypatch.context() as patch:
        patch.setattr(TrafficStore, "add", fail)
        for ago in (3, 2, 1):
            patch.setattr(traffic, "today", lambda ago=ago: first - timedelta(ago))
            predict(served, *range(ago))
            drift(served)
    assert [day["rows"] for day in drift(served)["days"]] == [2, 1]


def test_a_fault_in_counting_fails_no_prediction(served, monkeypatch, caplog):
    monkeypatch.setattr(RowCounter, "totals", lambda *_: 1 / 0)
    predict(served, *range(2_000))
    assert drift(served)["rows"] == 0 and "could not be counted" in caplog.text


def test_days_are_judged_apart_and_old_ones_are_forgotten(served, monkeypatch):
    random, first = np.random.default_rng(1), traffic.today()
    for ago, shift in ((90, 0), (89, 0), (2, 0), (0, 2)):
        monkeypatch.setattr(traffic, "today", lambda ago=ago: first - timedelta(ago))
        predict(served, *random.normal(shift, 1, 200))
        drift(served)
    days = drift(served, since="2000-01-01")["days"]
    assert [day["day"] for day in days] == [str(first - timedelta(ago)) for ago in (89, 2, 0)]
    assert [day["drifted_columns"] for day in days] == [[], [], ["x"]]
    assert drift(served)["rows"] == 400


def test_effects_stay_close_when_only_some_rows_are_explained(served, model):
    values = np.sort(np.random.default_rng(2).normal(1, 1, 60_000))
    body = "x\n" + "\n".join(map(str, values))
    served.post(f"{API}/models/line/predict", content=body).raise_for_status()
    answer = drift(served)
    rise = answer["prediction"]["mean"] - answer["prediction"]["training_mean"]
    assert answer["rows"] == 60_000
    assert answer["columns"][0]["effect"] == pytest.approx(rise, rel=0.1)


def test_extreme_values_leave_the_answer_whole(served):
    for _ in range(3):
        predict(served, 8e307, 8e307, None)
    answer = drift(served)
    assert answer["prediction"]["mean"] > 1e200 and answer["columns"][0]["effect"] > 1e200
    assert served.get("/names/line").status_code == 200


def test_stored_contributions_hide_a_row_and_have_no_bias(model):
    record, random = model.distributions, np.random.default_rng(0)
    totals, (step,) = no_totals(record), record.steps
    totals[[0, -2, -1]] = 1, 2.3 * step, (2.3 * step) ** 2
    stored = [Parts.of(coarsened(totals, record, random), record) for _ in range(2_000)]
    for values in np.array([(one.contributions[0, 0], one.squares[0] ** 0.5) for one in stored]).T:
        assert np.unique(values) == pytest.approx([2 * step, 3 * step])
        assert values.mean() == pytest.approx(2.3 * step, rel=0.02)
