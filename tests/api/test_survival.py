"""A Cox model through the API."""

import csv
import json

import numpy as np
import pytest

from tests.training.studies import study


def patients(seed=0, marks=("alive", "dead"), titles="x0,x1,days,status"):
    data = study(1500, seed=seed, ties=365)
    rows = zip(data["x0"], data["x1"], data["y"], data["died"], strict=True)
    return "\n".join([titles, *(f"{a:.3f},{b:.3f},{t:.0f},{marks[int(e)]}" for a, b, t, e in rows)])


SPEC = {"target": "days", "family": "cox", "event_column": "status", "event_value": "dead"}
ROWS = {"rows": [{"x0": 1, "x1": 0}, {"x0": -1, "x1": 0}]}


@pytest.fixture(scope="module", params=[{}, {"penalty": {"kind": "none"}}])
def route(request, train, upload):
    return f"/api/v1/models/{train(dataset=upload(patients()), **SPEC, **request.param)}"


def test_survival_is_near_the_truth_in_every_format(client, route):
    path = f"{route}/predict?times=0&times=182.5&times=365"
    answer = client.post(path, json=ROWS).json()
    assert answer["times"] == [0, 182.5, 365]
    truth = np.exp(-np.outer(np.exp([0.8, -0.8]), [0, 0.5, 1]))
    assert np.array(answer["survival"]) == pytest.approx(truth, abs=0.08)
    table = client.post(path, json=ROWS, headers={"accept": "text/csv"}).text.splitlines()
    titles, *lines = csv.reader(table)
    assert titles == ["prediction", "survival_0", "survival_182.5", "survival_365"]
    assert np.array(lines, float)[:, 1:].tolist() == answer["survival"]
    many = client.post(path, content="x0,x1\n" + "1,0\n" * 70_000).json()
    assert many["survival"] == [pytest.approx(answer["survival"][0])] * 70_000


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("times=1e5", "time_out_of_range"),
        ("times=-1", "invalid_request"),
        ("times=nan", "invalid_request"),
        ("times=3&times=3", "invalid_request"),
        ("interval=0.9", "option_has_no_effect"),
    ],
)
def test_what_cannot_be_predicted_is_refused(client, route, query, code):
    answer = client.post(f"{route}/predict?{query}", json=ROWS)
    assert (answer.status_code, answer.json()["code"]) == (422, code)


def test_other_models_have_no_survival(client, train, upload):
    model = train(dataset=upload(patients()), target="days", features={"exclude": ["status"]})
    answer = client.post(f"/api/v1/models/{model}/predict?times=3", json=ROWS)
    assert answer.json()["code"] == "option_has_no_effect"


def test_other_rows_are_scored_by_their_own_events(client, route, upload):
    def evaluate(**options):
        return client.post(f"{route}/evaluate", json={"dataset": upload(patients(1, **options))})

    report = evaluate().json()
    assert report["metrics"]["concordance"] > 0.68 and report["metrics"]["rmse"] is None
    assert report["balance"]["total"]["actual"] == patients(1).count("dead")
    assert evaluate(marks=("Alive", "DEAD")).json()["metrics"] == report["metrics"]
    assert "'died'" in evaluate(marks=("alive", "died")).json()["detail"]
    assert evaluate(titles="x0,x1,days,end").json()["code"] == "missing_column"


def test_exports_predict_the_same_and_a_broken_baseline_is_refused(client, route):
    exported, wanted = (
        client.get(f"{route}/export"),
        client.post(f"{route}/predict?times=99", json=ROWS),
    )
    copy = client.post("/api/v1/models", json=exported.json()).json()["id"]
    found = client.post(f"/api/v1/models/{copy}/predict?times=99", json=ROWS).json()
    assert found["survival"] == wanted.json()["survival"]
    module = {"__name__": "exported"}
    exec(client.get(f"{route}/export?format=python").text, module)
    assert [module["predict"](row) for row in ROWS["rows"]] == pytest.approx(found["predictions"])
    broken = json.loads(exported.text.replace('"cumulative_hazards":[', '"cumulative_hazards":[9,'))
    assert client.post("/api/v1/models", json=broken).status_code == 422


def test_the_pages_and_tables_show_hazard_ratios(client, route):
    assert client.get(f"{route}/relativities").json()["measure"] == "hazard ratio"
    assert client.get(f"{route}/effects").json()["scale"] == "log of the hazard"
    for page in (f"{route}/report.html", route.removeprefix("/api/v1")):
        assert "concordance" in client.get(page).text.lower()


def test_events_after_the_models_last_time_are_not_held_against_it(client, train, upload):
    titles, *lines = patients(2).splitlines()
    cells = (line.split(",") for line in lines)
    early = [",".join(one if int(one[2]) <= 99 else [*one[:2], "99", "alive"]) for one in cells]
    model = train(dataset=upload("\n".join([titles, *early])), **SPEC)
    report = client.post(f"/api/v1/models/{model}/evaluate", json={"dataset": upload(patients(1))})
    assert report.json()["balance"]["total"]["ratio"] == pytest.approx(1, abs=0.15)


def test_times_in_another_unit_than_the_durations_get_a_warning(client, train, upload):
    titles, *lines = patients().splitlines()
    cells = (line.split(",") for line in lines)
    clocks = [f"{a},{b},{days}:00:00,{status}" for a, b, days, status in cells]
    model = train(dataset=upload("\n".join([titles, *clocks])), **SPEC)
    path = f"/api/v1/models/{model}/predict?times="
    (warning,) = client.post(f"{path}365", json=ROWS).json()["warnings"]
    assert warning["code"] == "early_times" and "in seconds" in warning["detail"]
    for fine in ("0", "365&times=360000"):
        assert not client.post(path + fine, json=ROWS).json()["warnings"]
