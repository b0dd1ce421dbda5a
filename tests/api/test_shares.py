"""A model of shares, from the upload to its pages."""

import io
import re

import pandas as pd
import pytest

from tests.training.test_shares import SHARES, trials

FRAME = pd.DataFrame(trials(150, most=40_000)[0]).round(4)
IN_PERCENT = FRAME.assign(y=[f"{share:.2%}" for share in FRAME.y])
ROWS = {"rows": [{"x0": -9, "x1": 0}, {"x0": 0, "x1": 0}, {"x0": 9, "x1": 0}]}


@pytest.fixture(scope="module")
def datasets(upload):
    return [upload(frame.to_csv(index=False)) for frame in (FRAME, IN_PERCENT)]


@pytest.fixture(scope="module")
def models(train, datasets):
    return [train(dataset=dataset, target="y", **SHARES) for dataset in datasets]


def evaluated(client, model, dataset):
    return client.post(f"/api/v1/models/{model}/evaluate", json={"dataset": dataset})


def test_a_prediction_is_a_share_and_needs_no_total(client, models):
    route = f"/api/v1/models/{models[0]}/predict"
    answer = client.post(f"{route}?interval=0.9", json=ROWS).json()
    assert "classes" not in answer and answer["predictions"][1] == pytest.approx(0.378, abs=0.01)
    tensor = {"name": "rows", "shape": [1, 2], "datatype": "FP64", "data": [0, 0]}
    asked = {"inputs": [tensor], "parameters": {"interval": 0.9}}
    outputs = client.post(f"/v2/models/{models[0]}/infer", json=asked).json()["outputs"]
    share, lower, upper = (output["data"][0] for output in outputs)
    assert 0 < lower < share == pytest.approx(answer["predictions"][1]) and share < upper < 1
    assert "predicts a share" in client.post(f"{route}?threshold=0.3", json=ROWS).json()["detail"]


def test_an_interval_follows_the_total_in_every_form_of_request(client, models):
    route = f"/api/v1/models/{models[0]}/predict?interval=0.9"
    frame = pd.DataFrame({"x0": [0, 0], "x1": [0, 0], "N": [1_500, 30_000]})
    answer = client.post(route, json={"rows": frame.to_dict("records")}).json()
    table = client.post(route, content=frame.to_csv(index=False), headers={"accept": "text/csv"})
    ends = pd.read_csv(io.StringIO(table.text))
    few, many = ends.upper - ends.lower
    assert few > 2 * many and ends.prediction[0] == ends.prediction[1]
    assert client.post(route, content=frame.to_csv(index=False)).json() == answer
    tensors = [{"name": n, "shape": [2], "datatype": "FP64", "data": list(frame[n])} for n in frame]
    asked = {"inputs": tensors, "parameters": {"interval": 0.9}}
    outputs = client.post(f"/v2/models/{models[0]}/infer", json=asked).json()["outputs"]
    assert outputs[2]["data"] == pytest.approx(list(ends.upper))


def test_percentages_fractions_and_an_imported_model_score_alike(client, models, datasets):
    exported = client.get(f"/api/v1/models/{models[0]}/export").json()
    imported = client.post("/api/v1/models", json=exported).json()
    assert imported["total_column"] == "n"
    reports = [evaluated(client, m, d).json() for m in (*models, imported["id"]) for d in datasets]
    for report in reports:
        for name in ("rmse", "r2", "deviance"):
            assert report["metrics"][name] == pytest.approx(reports[0]["metrics"][name], rel=1e-5)
        assert report["balance"]["total"]["actual"] == pytest.approx(FRAME.y @ FRAME.n)
        assert sum(report["residuals"]["counts"]) == len(FRAME)


def test_bare_percentages_suit_only_a_model_that_was_trained_in_percent(
    client, models, datasets, upload
):
    dataset = upload(FRAME.assign(y=100 * FRAME.y).to_csv(index=False))
    assert "between 0 and 1" in evaluated(client, models[0], dataset).json()["detail"]
    bare, signed = (evaluated(client, models[1], one).json() for one in (dataset, datasets[1]))
    assert bare["metrics"]["rmse"] == pytest.approx(signed["metrics"]["rmse"], rel=1e-5)


def test_the_pages_speak_of_shares(client, models):
    page = client.get(f"/models/{models[0]}").text
    for words in ("for shares of n", "odds of y", "raise the share", "Trials"):
        assert words in page
    assert not re.search("ROC|of None|chance of", page)
    assert client.get(f"/api/v1/models/{models[0]}/effects").json()["scale"] == "log odds of y"
    compared = client.get("/compare", params={"model": models}).text
    assert "predicted_vs_actual" in compared and "roc" not in re.findall(r"(\w+)\.svg", compared)
