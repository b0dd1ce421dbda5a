import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from glmserve.services.bundle import Services
from glmserve.settings import Settings
from tests.conftest import http_client

API = "/api/v1"
PLAIN = {"target": "sales", "penalty": {"kind": "none"}}


def sales(seed, rows=400, slope=2.0, stores=8):
    random = np.random.default_rng(seed)
    store, price = random.integers(1, stores + 1, rows), random.normal(size=rows).round(6)
    amount = 50 + 10 * (store * 5 % 7) + slope * price + random.normal(size=rows)
    return pd.DataFrame({"store": store, "price": price, "sales": amount.round(4)})


@pytest.fixture
def send(upload):
    return lambda frame, **options: upload(frame.to_csv(index=False), **options)


@pytest.fixture
def name(request):
    return "".join(filter(str.isalnum, request.node.name))[-60:]


@pytest.fixture
def first(send, train, name):
    """Trains the name's first version, with its stores as a category."""

    def run(frame, **spec):
        return train(dataset=send(frame, column_type="store:category"), name=name, **PLAIN | spec)

    return run


@pytest.fixture
def retrain(client, name):
    def run(dataset):
        route = f"{API}/names/{name}/retrain?wait=280"
        job = client.post(route, json={"dataset": dataset}).json()
        assert job["status"] == "succeeded", job
        return get(client, f"/models/{job['model_id']}"), get(client, job["comparison"])

    return run


def get(client, route, **query):
    return client.get(API + route, params=query or None).raise_for_status().json()


def codes(answer):
    return [notice["code"] for notice in answer["warnings"]]


def test_both_ways_to_retrain_give_the_same_model_on_the_same_file(
    client, first, send, train, retrain, name
):
    old = get(client, f"/models/{first(sales(0))}")
    plain = send(sales(0))
    model, comparison = retrain(plain)
    resubmitted = get(client, "/models/" + train(**old["spec"] | {"dataset": plain}))
    assert model["coefficients"] == resubmitted["coefficients"] == old["coefficients"]
    assert model["metrics"]["test"]["r2"] > 0.99 and not model["warnings"]
    assert (comparison["verdict"], comparison["rows"]) == ("no_clear_difference", 80)
    assert comparison["breaking_changes"] == []
    assert get(client, f"/models/{model['id']}/relativities")["columns"]
    assert get(client, f"/names/{name}")["live_version"] == 1

    train(dataset=plain, name=name, **PLAIN)
    misread = get(client, f"/names/{name}/comparison")
    assert (misread["version"], misread["verdict"]) == (4, "worse")
    assert misread["breaking_changes"] == ["reads 'store' as a number, not a label"]


def test_old_rows_among_the_new_are_left_out_even_after_their_dataset_is_deleted(
    client, first, send, upload, retrain, name
):
    old, new = sales(0), sales(1, 1200, slope=4)
    live = get(client, f"/models/{first(old, split={'test_size': 0})}")
    client.delete(f"{API}/datasets/{live['spec']['dataset']}").raise_for_status()
    both = pd.concat([old, new]).sample(frac=1, random_state=0).assign(leak=lambda f: f.sales)
    dataset = upload(both[["leak", "sales", "price", "store"]].to_parquet(index=False))

    report = client.post(f"{API}/models/{name}/evaluate", json={"dataset": dataset}).json()
    assert report["training_rows"] == 400 and "training_rows" in codes(report)
    model, comparison = retrain(dataset)
    assert "leak" not in model["coefficients"] and "new_columns_left_out" in codes(model)
    assert comparison["verdict"] == "not_comparable" and "Set dataset" in comparison["detail"]

    later = sales(2, 300, slope=4)
    mixed = send(pd.concat([old[:50], later, new[:50]]))
    comparison = get(client, f"/names/{name}/comparison", version=2, dataset=mixed)
    assert (comparison["verdict"], comparison["rows"]) == ("better", 300)
    errors = []
    for version in (1, 2):
        route = f"{API}/models/{name}@{version}/predict"
        answer = client.post(route, json={"rows": later.to_dict("records")}).json()
        errors.append((later.sales - answer["predictions"]) ** 2)
    assert comparison["difference"]["estimate"] == pytest.approx((errors[1] - errors[0]).mean())
    assert comparison["live_scores"]["rmse"] == pytest.approx(errors[0].mean() ** 0.5)
    report = client.post(f"{API}/models/{name}/evaluate", json={"dataset": send(later)}).json()
    assert report["training_rows"] == 0 and "training_rows" not in codes(report)
    # The column that was left out need not come again.
    client.post(f"{API}/names/{name}/promote", json={"version": 2}).raise_for_status()
    assert retrain(send(later))[0]["spec"]["features"]["exclude"] == []


def test_a_refitted_version_is_scored_by_the_model_of_its_split(first, send, retrain):
    first(sales(0), split={"refit": True})
    model, comparison = retrain(send(sales(1, slope=4)))
    assert (comparison["verdict"], codes(comparison)) == ("better", ["scored_before_refit"])
    assert comparison["scores"]["rmse"] == pytest.approx(model["metrics"]["test"]["rmse"])


@pytest.mark.parametrize("is_coarse", [False, True])
def test_of_a_large_table_a_sample_is_compared_and_its_training_rows_are_known(
    live_server, monkeypatch, first, send, retrain, name, is_coarse
):
    old, new = sales(0, 3_000), sales(1, 3_000, slope=4)
    if is_coarse:
        new = new.assign(price=np.sign(new.price), sales=new.sales.round(-1))
    first(old)
    model, whole = retrain(dataset := send(new))
    monkeypatch.setattr("glmserve.sampling.SAMPLE_ROWS", 400)
    services = Services(Settings(data_dir=live_server.data_dir), is_prepared=True)
    try:
        drawn = services.comparisons.compare(name)
        report = services.models.evaluate(model["id"], dataset)
    finally:
        services.store.close()
    assert (whole["rows"], drawn.rows) == (600, pytest.approx(600 * 1_600 / 3_000, rel=0.15))
    assert [notice.code for notice in drawn.warnings] == ["scored_on_sample"]
    assert drawn.difference.lower < whole["difference"]["estimate"] < drawn.difference.upper
    assert report.training_rows == pytest.approx(2_400, rel=0.07)


def test_groups_that_the_live_version_knows_are_left_out(client, first, send, retrain, name):
    def visits(seed, customers):
        return sales(seed, 1000).assign(customer=np.resize(customers, 1000))

    first(visits(0, range(100, 150)), split={"group_column": "customer"})
    assert retrain(send(visits(1, range(200, 250))))[1]["rows"] == 200
    # Of the first customers' later visits, only those of its ten test customers are new to it.
    later = send(visits(2, range(100, 150)))
    assert get(client, f"/names/{name}/comparison", dataset=later)["rows"] == 200


def test_new_groups_are_compared_though_few_hashes_of_rows_were_kept(
    live_server, monkeypatch, first, send, retrain, name
):
    old = sales(0, 1000).assign(customer=np.resize(range(100, 150), 1000))
    new = sales(1, 1000).assign(customer=np.resize(range(200, 250), 1000))
    first(old, split={"group_column": "customer"})
    retrain(send(old.assign(sales=old.sales + 1)))
    monkeypatch.setattr("glmserve.evaluation.fingerprint.MOST_HASHES", 80)
    services = Services(Settings(data_dir=live_server.data_dir), is_prepared=True)
    stored = services.store.models.document
    # Without a stored fingerprint, one is made here, under that limit.
    monkeypatch.setattr(
        services.store.models,
        "document",
        lambda model, kind: None if kind == "fingerprint" else stored(model, kind),
    )
    try:
        found = services.comparisons.compare(name, dataset=send(pd.concat([new, old])))
    finally:
        services.store.close()
    assert found.rows == 1000 + 200


def test_weights_and_exposure_count_as_in_the_report(first, send, retrain):
    def policies(seed):
        random = np.random.default_rng(seed)
        return sales(seed).assign(years=random.uniform(0.5, 2, 400), n=random.integers(0, 4, 400))

    first(policies(0), family="gamma", exposure_column="years", weight_column="n")
    model, comparison = retrain(send(policies(1)))
    difference = comparison["difference"]
    assert (difference["loss"], comparison["rows"]) == ("gamma deviance", model["rows"]["test"])
    own = difference["live_loss"] + difference["estimate"]
    assert own == pytest.approx(model["metrics"]["test"]["deviance"])


def test_other_families_share_a_loss_and_other_targets_have_none(client, first, send, train, name):
    first(sales(0), family="poisson")
    dataset = send(sales(1), column_type="store:category")
    model = get(client, "/models/" + train(dataset=dataset, name=name, **PLAIN))
    difference = get(client, f"/names/{name}/comparison")["difference"]
    assert difference["loss"] == "squared error"
    own = difference["live_loss"] + difference["estimate"]
    assert own == pytest.approx(model["metrics"]["test"]["rmse"] ** 2)
    train(dataset=dataset, name=name, **PLAIN | {"target": "price"})
    assert "predicts 'price', not 'sales'" in get(client, f"/names/{name}/comparison")["detail"]
    for query in ({"version": 9}, {"model": "m_1"}, {"version": 2, "dataset": "none"}):
        assert client.get(f"{API}/names/{name}/comparison", params=query).status_code == 404


def test_cox_models_are_compared_by_their_partial_likelihood(first, send, retrain):
    def lives(seed, effect):
        frame, random = sales(seed, 1000), np.random.default_rng(seed + 10)
        times = random.exponential(np.exp(-effect * frame.price))
        return frame.assign(sales=times.clip(max=2), died=(times < 2) * 1)

    first(lives(0, 0.2), family="cox", event_column="died")
    model, comparison = retrain(send(lives(1, 1)))
    own = comparison["difference"]["live_loss"] + comparison["difference"]["estimate"]
    assert own == pytest.approx(model["metrics"]["test"]["deviance"])
    assert comparison["verdict"] == "better"


def test_classifiers_are_compared_by_log_loss(first, send, retrain):
    def sold(seed):
        return sales(seed).assign(sales=lambda f: np.where(f.sales % 10 < 2 + f.price, "y", "n"))

    first(sold(0))
    model, comparison = retrain(send(sold(1)))
    own = comparison["difference"]["live_loss"] + comparison["difference"]["estimate"]
    assert own == pytest.approx(model["metrics"]["test"]["log_loss"])


def test_a_missing_input_is_refused_and_an_empty_one_is_named(client, first, send, retrain, name):
    first(sales(0))
    dataset = send(sales(1).drop(columns="price"))
    answer = client.post(f"{API}/names/{name}/retrain", json={"dataset": dataset})
    assert answer.status_code == 422 and "lacks 'price'" in answer.json()["detail"]
    assert "empty_columns" in codes(retrain(send(sales(1).assign(store=None)))[0])


def test_a_column_that_was_left_out_may_change_its_type(first, send, retrain):
    ids = np.arange(1, 401)
    first(sales(0).assign(id=ids, note=None))
    model, _ = retrain(send(sales(1).assign(id=[f"A{n}" for n in ids], note="late")))
    assert [column["name"] for column in model["excluded"]] == ["id", "note"]


def test_evaluation_reads_a_file_as_the_model_did(client, upload, train):
    file = sales(0).assign(price=lambda f: f.price.map("{:.3f}".format).str.replace(".", ","))
    file = file[file.price.str.match("-?[1-9]")].assign(sales=lambda f: f.sales.astype(int))
    model = train(dataset=upload(file.to_csv(index=False), decimal=","), **PLAIN)
    body = {"dataset": upload(file.to_csv(index=False))}
    report = client.post(f"{API}/models/{model}/evaluate", json=body).json()
    assert report["training_rows"] == get(client, f"/models/{model}")["rows"]["train"]
    assert report["metrics"]["rmse"] < 30


def test_an_upload_can_be_read_like_a_model(client, first, name):
    first(sales(0).assign(day="25/03/2024"))
    month = sales(1).assign(day="01/04/2024").to_csv(index=False)
    assert client.post(f"{API}/datasets", content=month).json()["code"] == "ambiguous_date"
    dataset = client.post(f"{API}/datasets?like={name}", content=month).json()
    row = get(client, f"/datasets/{dataset['id']}/rows")["rows"][0]
    assert row["day"] == "2024-04-01" and isinstance(row["store"], str)


def test_an_import_has_no_spec_and_no_known_rows(client, first, send, train, name):
    exported = get(client, f"/models/{first(sales(0))}/export")
    client.post(f"{API}/models?name={name}", json=exported).raise_for_status()
    route, dataset = f"/names/{name}/comparison", send(sales(1))
    assert "was imported" in get(client, route)["detail"]
    comparison = get(client, route, dataset=dataset)
    assert (comparison["rows"], codes(comparison)) == (400, ["training_rows_unknown"])
    client.post(f"{API}/names/{name}/promote", json={"version": 2}).raise_for_status()
    answer = client.post(f"{API}/names/{name}/retrain", json={"dataset": dataset})
    assert (answer.status_code, answer.json()["code"]) == (409, "no_spec")


def test_a_repeated_request_gives_the_same_job(client, first, send, name):
    first(sales(0))
    route, key = f"{API}/names/{name}/retrain", {"Idempotency-Key": name}
    bodies = [{"dataset": send(sales(1))}] * 2 + [{"dataset": "diabetes"}]
    one, two, other = (client.post(route, json=body, headers=key).json() for body in bodies)
    assert one["id"] == two["id"] and other["code"] == "idempotency_key_reused"


def test_a_model_of_the_first_release_is_retrained_with_or_without_its_dataset(
    start_server, tmp_path
):
    kept = Path(__file__).parent.parent / "operations/kept_data/0.1.0/data"
    (original,) = kept.glob("tables/*.original")
    with http_client(start_server(data_dir=shutil.copytree(kept, tmp_path / "data")).url) as client:
        live = get(client, "/models/price")
        assert live["spec"]["precedent"]["columns"]
        for is_deleted in (False, True):
            if is_deleted:
                client.delete(f"{API}/datasets/{original.stem}").raise_for_status()
            upload = client.post(f"{API}/datasets?like=price", content=original.read_bytes())
            body = {"dataset": upload.raise_for_status().json()["id"]}
            job = client.post(f"{API}/names/price/retrain?wait=280", json=body).json()
            model, comparison = (
                get(client, f"/models/{job['model_id']}"),
                get(client, job["comparison"]),
            )
            assert model["metrics"]["test"]["r2"] == pytest.approx(live["metrics"]["test"]["r2"])
            assert comparison["breaking_changes"] == []
            report = client.post(f"{API}/models/price/evaluate", json=body).json()
            if is_deleted:
                assert "its dataset was deleted" in comparison["detail"]
                assert "training_rows_unknown" in codes(report)
            else:
                assert report["training_rows"] == live["rows"]["train"]
