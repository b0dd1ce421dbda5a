"""The data folder of every version so far still opens, and predicts as it did."""

import json
import shutil

import pytest

from tests.operations.keep_data import KEPT


def assert_still_holds(found, kept):
    """Later versions may add fields, and processors differ in the last digits."""
    if isinstance(kept, dict):
        for key in kept.keys() - {"detail"}:
            assert_still_holds(found[key], kept[key])
    elif isinstance(kept, list):
        for found_item, kept_item in zip(found, kept, strict=True):
            assert_still_holds(found_item, kept_item)
    else:
        assert found == (pytest.approx(kept, rel=1e-12) if isinstance(kept, float) else kept)


@pytest.mark.parametrize("version", ["0.1.0"])
def test_kept_data_opens_and_predicts_the_same(version, tmp_path, make_client):
    folder = KEPT / version
    expected = json.loads((folder / "expected.json").read_text())
    client = make_client(data_dir=shutil.copytree(folder / "data", tmp_path / "data"))

    def call(method, route, **options):
        return client.request(method, f"/api/v1{route}", **options).raise_for_status().json()

    for route, answer in expected["answers"].items():
        assert_still_holds(call("POST", route, json=expected["request"]), answer)
    dataset = expected["dataset"]
    assert call("GET", f"/datasets/{dataset}/rows?limit=3")["rows"] == expected["dataset_rows"]
    assert call("POST", "/names/price/rollback")["live_version"] == 1

    jobs = call("GET", "/jobs")["items"]
    assert len(jobs) == 6
    for job in jobs:
        model = f"/models/{job['model_id']}"
        for part in ("", "/history", "/path", "/report"):
            assert call("GET", model + part)
        inference = client.get(f"/api/v1{model}/inference")
        assert inference.json().get("covariance") == "model" or inference.status_code == 422
        table, facts = client.get(f"/api/v1{model}/relativities").json(), call("GET", model)
        if facts["family"] == "multinomial":
            assert table["code"] == "no_relativities"
        else:
            assert table["covariance"] is None
            for column in table["columns"]:
                assert sum(level["rows"] for level in column["levels"]) == facts["rows"]["train"]
        history = call("GET", f"{model}/history")
        assert call("GET", f"{model}/history?max_points=20000") == history
        assert call("GET", f"{model}/history?max_points=2")["loss"] == [
            history["loss"][end] for end in (0, -1)
        ]
        assert call("POST", f"{model}/evaluate", json={"dataset": dataset})["rows"] == 80
        drift = client.post(f"/api/v1{model}/drift", json={"dataset": dataset}).json()
        assert drift["code"] == "no_drift_record" and "an earlier version" in drift["detail"]
    assert client.get("/api/v1/names/price/drift").json()["code"] == "no_drift_record"


@pytest.mark.parametrize("version", ["0.1.0"])
def test_a_kept_json_export_imports_and_predicts_the_same(version, client):
    """It has every kind of factor, every date part, a product, a unit and a column of codes."""
    exported, expected = (
        json.loads((KEPT / version / name).read_text("utf-8"))
        for name in ("export.json", "export_expected.json")
    )
    model = client.post("/api/v1/models", json=exported).raise_for_status().json()["id"]
    route = f"/api/v1/models/{model}/predict?interval=0.8&explain=true"
    answer = client.post(route, json={"rows": expected["rows"]}).json()
    assert_still_holds(answer, expected["answer"])
    unseen = [notice["column"] for notice in answer["warnings"] if notice["code"] == "unseen_level"]
    assert unseen == ["town", "code"]
