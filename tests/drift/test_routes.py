import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from glmserve.services.traffic import today
from tests.drift.loans import API, csv, drifted, later_loans, loans, records, spoiled


@pytest.fixture(scope="module")
def book(upload):
    return upload(csv(loans(0, 5_000)))


@pytest.fixture(scope="module")
def model(train, book):
    return train(dataset=book, target="default")


@pytest.fixture
def name(request, train, book):
    """Of a new model, which has predicted nothing."""
    train(dataset=book, target="default", name=request.node.name[:60], penalty={"kind": "none"})
    return request.node.name[:60]


@pytest.fixture
def compare(client, upload):
    def run(model, frame):
        body = {"dataset": upload(csv(frame))}
        return client.post(f"{API}/models/{model}/drift", json=body).json()

    return run


def traffic(client, name, **query):
    return client.get(f"{API}/names/{name}/drift", params=query).raise_for_status().json()


def send(client, reference, frame, **query):
    path = f"{API}/models/{reference}/predict"
    return client.post(path, json={"rows": records(frame)}, params=query).raise_for_status().json()


def test_later_rows_of_the_same_kind_have_not_drifted(model, compare):
    answer = compare(model, later_loans(1, 3_000))
    assert (answer["rows"], answer["drifted"], len(answer["columns"])) == (3_000, False, 6)
    assert max(column["psi"] for column in answer["columns"]) < 0.03
    assert answer["summary"].startswith("No drift was found in 3,000 rows.")


def test_a_dataset_is_read_as_the_models_own_file_was(client, upload, train):
    def file(plans):
        rows = (f"{plans[at % len(plans)]},{at % 7}\n" for at in range(200))
        return ("plan,y\n" + "".join(rows)).encode()

    # Without the word, an upload takes these for numbers, and 1.10 for 1.1.
    model = train(dataset=upload(file(["1.1", "1.10"] * 20 + ["old"] * 20)), target="y")
    body = {"dataset": upload(file(["1.1", "1.10"]))}
    (plan,) = client.post(f"{API}/models/{model}/drift", json=body).json()["columns"]
    assert {one["label"]: one["share"] for one in plan["bins"]} == {
        "1.1": 0.5,
        "1.10": 0.5,
        "old": 0,
    }


def test_the_columns_that_moved_the_predictions_are_named(client, model, compare):
    frame = spoiled(later_loans(1, 3_000))
    answer = compare(model, frame)
    assert drifted(answer) == {"income", "rate"} and answer["prediction"]["drifted"]
    prediction, effects = answer["prediction"], [one["effect"] for one in answer["columns"]]
    chances = np.array(send(client, model, frame)["probabilities"])[:, 1]
    assert (prediction["class"], prediction["mean"]) == ("yes", pytest.approx(chances.mean()))
    rise = prediction["mean"] - prediction["training_mean"]
    assert rise > prediction["training_mean"]
    assert sum(effects[:2]) == pytest.approx(rise, rel=0.1) and min(effects[:2]) > rise / 4
    assert sum(effects) + prediction["unexplained"] == pytest.approx(rise)
    causes = answer["summary"].partition("moved most by")[2]
    assert "'income' (+0." in causes and "'rate' (+0." in causes and "age" not in causes


def test_a_dataset_is_read_as_rows_to_predict_are(model, compare):
    frame = later_loans(2, 500)
    other = frame.assign(
        region=frame.region.str.upper(), owner=frame.owner.map({"yes": "true", "no": "false"})
    ).rename(columns=str.title)
    assert compare(model, other[other.columns[::-1]]) == compare(model, frame)
    assert compare(model, frame.drop(columns="age"))["code"] == "missing_column"


def test_every_door_counts_what_a_dataset_would(client, name, compare):
    frame, path = spoiled(later_loans(3, 3_000)), f"{API}/models/{name}/predict"
    model_id = client.get(f"{API}/names/{name}").json()["live_model_id"]

    def infer(part):
        inputs = [
            {
                "name": key,
                "shape": [len(part)],
                "datatype": "FP64" if part[key].dtype == float else "BYTES",
                "data": [row[key] for row in records(part)],
            }
            for key in part
        ]
        return client.post(f"/v2/models/{name}/infer", json={"inputs": inputs})

    for row, reference in enumerate([name, f"{name}@1", model_id]):
        send(client, reference, frame[row : row + 1])
    send(client, name, frame[3:10], explain=True)
    send(client, name, frame[10:1_000])
    as_csv = {"Accept": "text/csv"}
    for answer in (
        client.post(path, json={"rows": records(frame[1_000:1_002])}, headers=as_csv),
        client.post(path, content=csv(frame[1_002:1_005])),
        client.post(path, json=records(frame[1_005:1_010])),
        infer(frame[1_010:1_011]),
        infer(frame[1_011:1_700]),
        client.post(path, content=frame[1_700:].to_parquet(index=False), headers=as_csv),
    ):
        answer.raise_for_status()

    live, whole = traffic(client, name), compare(name, frame)
    assert live["rows"] == 3_000 and drifted(live) == {"income", "rate"}
    assert live["prediction"]["mean"] == pytest.approx(whole["prediction"]["mean"])
    assert live["prediction"]["bins"] == whole["prediction"]["bins"]
    expected = {column["name"]: column for column in whole["columns"]}
    for column in live["columns"]:
        effect = pytest.approx(expected[column["name"]]["effect"], abs=0.02)
        assert column == expected[column["name"]] | {"effect": effect}
    (day,) = live["days"]
    assert (day["day"], day["rows"]) == (str(today()), 3_000)
    assert day["drifted_columns"] == ["income", "rate"]


def test_trials_failures_and_evaluations_are_not_counted(client, name, book):
    frame = later_loans(4, 20_000).astype({"rate": object})
    send(client, name, frame[:1], trial=True)
    send(client, name, frame[:1_000], trial=True)
    frame.loc[19_999, "rate"] = "high"
    assert client.post(f"{API}/models/{name}/predict", content=csv(frame)).status_code == 422
    for route in ("evaluate", "drift"):
        client.post(f"{API}/models/{name}/{route}", json={"dataset": book}).raise_for_status()
    answer = traffic(client, name)
    assert (answer["rows"], answer["drifted"], answer["days"]) == (0, False, [])
    assert {column["psi"] for column in answer["columns"]} == {None}
    assert "has predicted no rows" in client.get(f"/names/{name}").text


def test_each_version_has_its_own_counts(client, name, train, book):
    send(client, name, later_loans(5, 40))
    train(dataset=book, target="default", name=name, penalty={"kind": "ridge"})
    client.post(f"{API}/names/{name}/promote", json={"version": 2}).raise_for_status()
    send(client, name, later_loans(5, 7))
    answer = traffic(client, name)
    assert (answer["version"], answer["rows"]) == (2, 7)
    assert answer["versions"] == [{"version": 2, "rows": 7}, {"version": 1, "rows": 40}]
    assert traffic(client, name, version=1)["rows"] == 40
    send(client, f"{name}@1", later_loans(5, 1))
    client.delete(f"{API}/models/{name}@1").raise_for_status()
    assert traffic(client, name)["versions"] == [{"version": 2, "rows": 7}]


def test_days_are_chosen_and_checked(client, name):
    send(client, name, later_loans(6, 3))
    for since, rows in ((today(), 3), (f"{today()}T12:00:00Z", 3), ("9999-12-31", 0)):
        assert traffic(client, name, since=str(since))["rows"] == rows
    assert traffic(client, name, until="0001-01-01")["rows"] == 0
    for query in ("since=soon", "since=2026-02-01&until=2026-01-01", "version=0"):
        assert client.get(f"{API}/names/{name}/drift?{query}").status_code == 422
    assert client.get(f"{API}/names/{name}/drift?version=9").status_code == 404
    assert client.get(f"{API}/names/no-such-name/drift").json()["code"] == "name_not_found"


def test_an_imported_model_says_that_it_has_no_record(client, model, book):
    export = client.get(f"{API}/models/{model}/export").json()
    client.post(f"{API}/models?name=drift-import", json=export).raise_for_status()
    send(client, "drift-import", later_loans(7, 1))
    for answer in (
        client.post(f"{API}/models/drift-import/drift", json={"dataset": book}),
        client.get(f"{API}/names/drift-import/drift"),
    ):
        assert (answer.status_code, answer.json()["code"]) == (404, "no_drift_record")
    assert "was imported, so it has no record" in client.get("/names/drift-import").text


def test_metrics_and_the_page_show_it_with_names_as_text(client, train, upload):
    odd, random = '<b>"a\\"} 1', np.random.default_rng(0)
    names = [odd, *(f"{'long' * 60}{n}" for n in range(2)), *(f"x{n}" for n in range(20))]
    frame = pd.DataFrame(random.normal(size=(400, len(names))), columns=names)
    dataset = upload(csv(frame.assign(y=frame[odd] + random.normal(size=400))))
    train(dataset=dataset, target="y", name="drift-odd", penalty={"kind": "none"})
    frame[names[:3]] += 3
    send(client, "drift-odd", frame)
    found = [
        (sample.name.removeprefix("glmserve_drift_"), sample.labels.get("column"), sample.value)
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
        if sample.labels.get("name") == "drift-odd"
    ]
    values = {(metric, column): value for metric, column, value in found}
    assert len(values) == len(found) <= 14
    assert [values[key, None] for key in ("rows", "columns", "prediction")] == [400, 3, 1]
    assert values["column_psi", odd] == traffic(client, "drift-odd")["columns"][0]["psi"]
    page = client.get("/names/drift-odd").text
    assert "3 columns drifted in 400 rows" in page and "&lt;b&gt;" in page and "<b>" not in page


def test_shares_are_counted_with_and_without_their_totals(client, train, upload):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": random.normal(size=300), "trials": random.integers(5, 60, 300)})
    frame["y"] = random.binomial(frame.trials, 1 / (1 + np.exp(-frame.dose))) / frame.trials
    spec = {"target": "y", "family": "binomial", "weight_column": "trials", "name": "drift-shares"}
    train(dataset=upload(csv(frame)), **spec)
    for rows in (frame[:2], frame[["dose"]][:3], frame):
        send(client, "drift-shares", rows, interval=0.9)
    assert traffic(client, "drift-shares")["rows"] == 305


def test_texts_and_many_classes_are_counted_a_row_at_a_time(client, train, upload, compare):
    random = np.random.default_rng(0)
    words = random.choice([f"w{n}" for n in range(60)], (600, 9))
    frame = pd.DataFrame({"x": random.normal(size=600), "note": [*map(" ".join, words)]})
    y = np.digitize(frame.x + 2 * (words == "w1").any(axis=1), [-0.5, 0.5])
    dataset = upload(csv(frame.assign(y=[f"c{n}" for n in y])))
    for name, exclude in (("drift-notes", []), ("drift-classes", ["note"])):
        train(dataset=dataset, target="y", name=name, features={"exclude": exclude})
        for rows in (frame[:1], frame[1:4], frame[4:5], frame[5:6], frame[6:40]):
            send(client, name, rows)
        live, whole = (
            {one.get("name"): one["bins"] for one in (answer["prediction"], *answer["columns"])}
            for answer in (traffic(client, name), compare(name, frame[:40]))
        )
        assert live == whole and ("note" in live) == (not exclude)
