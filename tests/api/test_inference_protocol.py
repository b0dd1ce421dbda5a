import json
import math

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.conftest import server_thread
from tests.prediction.reference import INPUTS, indicator, linear, model

MODELS = [
    ("plane", model([linear("x", 2.0, fill=0.5), linear("z", -1.0)], inputs=INPUTS[:2])),
    ("plane", model(intercept=7, inputs=INPUTS[:2], residuals={"count": 3, "values": [-1, 0, 2]})),
    (
        "churn",
        model(
            [linear("x", 1.0), indicator("town", "North", -2.0)],
            inputs=[INPUTS[0], INPUTS[4]],
            family="binomial",
            classes=["no", "yes"],
            positive_class="yes",
        ),
    ),
]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with server_thread(tmp_path_factory.mktemp("protocol")) as client:
        for name, predictor in MODELS:
            answer = client.post(
                "/api/v1/models", params={"name": name}, json=predictor.model_dump()
            )
            assert answer.status_code == 201, answer.text
        yield client


@pytest.fixture
def peer(client):
    with triton.InferenceServerClient(client.base_url.netloc.decode()) as peer:
        yield peer


def tensor(name, values, binary=False):
    array = np.array(values)
    array = array.astype(object) if array.dtype.kind == "U" else array
    given = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return given.set_data_from_numpy(array, binary_data=binary)


def test_health_and_metadata(peer):
    assert peer.is_server_live() and peer.is_server_ready()
    assert peer.get_server_metadata()["name"] == "glmserve"
    assert peer.is_model_ready("plane") and peer.is_model_ready("plane", "2")
    assert not peer.is_model_ready("plane", "3") and not peer.is_model_ready("nothing")
    assert peer.get_model_metadata("plane")["versions"] == ["1", "2"]
    metadata = peer.get_model_metadata("churn", "1")
    assert metadata["inputs"] == [
        {"name": "x", "datatype": "FP64", "shape": [-1]},
        {"name": "town", "datatype": "BYTES", "shape": [-1]},
    ]
    assert metadata["outputs"][1] == {"name": "probabilities", "datatype": "FP64", "shape": [-1, 2]}


def test_a_matrix_and_columns_in_any_order_agree(peer):
    matrix = [tensor("input-0", np.array([[1, 0.5], [np.nan, 2]], dtype=np.float32))]
    columns = [tensor("z", [[0.5], [2]]), tensor("x", [1, np.nan])]
    for inputs in (matrix, columns):
        result = peer.infer("plane", inputs, request_id="NaN 1")
        assert result.as_numpy("predictions").tolist() == [1.5, -1]
        answer = result.get_response()
        assert (answer["id"], answer["model_name"], answer["model_version"]) == (
            "NaN 1",
            "plane",
            "1",
        )
        assert json.loads(answer["parameters"]["warnings"])[0]["code"] == "missing_value"


def test_a_large_matrix_is_answered_in_order(peer):
    matrix = np.random.default_rng(0).normal(size=(70_000, 2))
    predictions = peer.infer("plane", [tensor("rows", matrix)]).as_numpy("predictions")
    np.testing.assert_allclose(predictions, matrix @ [2, -1], atol=1e-12)


def test_a_version_answers_for_itself_with_an_interval(peer):
    result = peer.infer("plane", [tensor("m", [[0, 0]])], "2", parameters={"interval": 0.5})
    assert [result.as_numpy(name)[0] for name in ("lower", "predictions", "upper")] == [6, 7, 9]


def test_a_classifier_gives_classes_and_probabilities(peer):
    inputs = [tensor("town", ["North", "East"]), tensor("x", [1, 1])]
    result = peer.infer("churn", inputs)
    assert result.as_numpy("predictions").tolist() == result.as_numpy("classes").tolist()
    assert result.as_numpy("classes").tolist() == ["no", "yes"]
    high = 1 / (1 + math.exp(-1))
    np.testing.assert_allclose(
        result.as_numpy("probabilities"), [[high, 1 - high], [1 - high, high]]
    )
    outputs = [triton.InferRequestedOutput("predictions", binary_data=False)]
    strict = peer.infer("churn", inputs, outputs=outputs, parameters={"threshold": 0.9})
    assert strict.as_numpy("predictions").tolist() == ["no", "no"]
    assert strict.as_numpy("probabilities") is None


def test_the_client_understands_a_refusal(peer):
    with pytest.raises(InferenceServerException, match=r"400.*binary_data=False"):
        peer.infer("plane", [tensor("m", [[1.0, 2.0]], binary=True)])
    with pytest.raises(InferenceServerException, match=r"404.*no model 'nothing'"):
        peer.infer("nothing", [tensor("m", [[1.0, 2.0]])])


def given(name, shape, data):
    return {"name": name, "datatype": "FP64", "shape": shape, "data": data}


def test_too_many_rows_are_refused_by_their_shape(client):
    answer = client.post("/v2/models/churn/infer", json={"inputs": [given("x", [10**9], [1])]})
    assert answer.status_code == 413
    assert "2,500,000 rows" in answer.json()["error"]


def test_data_may_be_nested(client):
    body = {"inputs": [given("m", [2, 2], [[1, 0], [0, 1]])]}
    assert client.post("/v2/models/plane/infer", json=body).json()["outputs"][0]["data"] == [2, -1]


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("plane", {"inputs": []}, "at least 1"),
        ("plane", {"inputs": [given("x", [1], [1])]}, "lacks 'z'"),
        ("plane", {"inputs": [given("x", [1], [1])] * 2}, "given twice"),
        ("plane", {"inputs": [given("x", [1], [1]), given("z", [2], [1, 2])]}, "not [1]"),
        ("plane", {"inputs": [given("m", [1, 3], [1, 2, 3])]}, "the model has 2"),
        ("plane", {"inputs": [given("m", [10**6, 2], [1, 2])]}, "has 2 values"),
        ("plane", {"inputs": [given("m", [2, 2], [[1, 2, 3], [4]])]}, "doesn't fit"),
        ("plane", {"inputs": [given("m", [0, 2], [])]}, "no data"),
        ("plane", {"inputs": [given("m", [1, 2], [1, "tall"])]}, "Row 1, column 'z'"),
        ("plane", {"inputs": [given("m", [1, 2], [1, 2])], "outputs": [{"name": "y"}]}, "'y'"),
        ("churn", {"inputs": [given("m", [1, 2], [1, 2])]}, "'town' is a category"),
    ],
)
def test_bad_input_is_refused_in_the_protocols_format(client, name, body, cause):
    answer = client.post(f"/v2/models/{name}/infer", json=body)
    assert (answer.status_code, list(answer.json())) == (400, ["error"])
    assert cause in answer.json()["error"]
