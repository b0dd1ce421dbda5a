import shutil

from glmserve.schemas.registry import ModelSummary
from tests.operations.keep_data import KEPT


def listed(client, kind, **query):
    answer = client.get(f"/api/v1/{kind}", params=query)
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_built_ins_are_searched_with_the_uploads(make_client):
    client = make_client()
    for name, rows in [("Irish rain", 3), ("wind", 9), ("iris 2", 2)]:
        client.post("/api/v1/datasets", params={"name": name}, content="a,b\n" + "1,2\n" * rows)
    page = listed(client, "datasets", search="iris", sort="rows", offset=1)
    assert ([one["name"] for one in page["items"]], page["total"]) == (["iris 2", "iris"], 3)
    assert "'sort'" in client.get("/api/v1/datasets?sort=size").json()["detail"]


def test_what_the_first_release_stored_is_found_and_sorted(make_client, tmp_path):
    client = make_client(data_dir=shutil.copytree(KEPT / "0.1.0/data", tmp_path / "data"))
    models = listed(client, "models", sort="score")["items"]
    scores = [ModelSummary(**model).score for model in models if model["test"]]
    assert len(scores) > 3 and scores == sorted(scores, reverse=True)
    for model in models:
        found = listed(client, "models", search=model["target"].upper(), family=model["family"])
        assert model in found["items"]
    dataset, job = listed(client, "datasets")["items"][0], listed(client, "jobs")["items"][0]
    assert listed(client, "datasets", search=dataset["name"])["items"] == [dataset]
    assert job in listed(client, "jobs", search=job["spec"]["target"])["items"]
