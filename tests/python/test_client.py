import html.parser
import io
import json
import runpy
import socket

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import glmserve
from glmserve import errors

pytestmark = pytest.mark.filterwarnings("ignore:.*It was filled as in training")


@pytest.fixture(scope="module")
def model(remote, flats):
    return remote.train(flats, target="rent", name="py-rent")


def test_a_frame_keeps_its_types_and_gaps(remote, flats):
    columns = remote.upload(flats)["columns"]
    assert [(column["name"], column["type"], column["missing"]) for column in columns] == [
        ("area", "number", 1),
        ("town", "category", 1),
        ("lift", "category", 1),
        ("listed", "date", 1),
        ("rent", "number", 0),
    ]


def test_predictions_are_those_of_json_rows(model, flats, client):
    row = {"area": 80, "town": "York", "lift": True, "listed": "2021-01-01T00:00:00+09:00"}
    rows = [row, dict.fromkeys(row)]
    expected = client.post(
        "/api/v1/models/py-rent/predict?interval=0.9", json={"rows": rows}
    ).json()
    frame = pd.DataFrame(rows).astype(flats.dtypes.drop("rent"))
    for given in (frame, rows):
        found = model.predict(given, interval=0.9)
        assert found.to_dict("list") == {
            "prediction": expected["predictions"],
            "lower": expected["lower"],
            "upper": expected["upper"],
        }
    assert found["prediction"][0] == pytest.approx(1310, abs=20)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 7, 3]),
        pd.Index(["c", "a", "b"], name="area"),
        pd.MultiIndex.from_tuples([("x", 1), ("x", 2), (None, 1)], names=["block", None]),
        pd.period_range("2020-01", periods=3, freq="M", name="month"),
    ],
)
def test_the_answer_is_on_the_index_of_the_rows(model, flats, index):
    expected = model.predict(flats[5:8]).set_axis(index)
    pd.testing.assert_frame_equal(model.predict(flats[5:8].set_axis(index)), expected)


def test_a_named_index_is_a_column(model, flats):
    indexed = model.predict(flats.set_index(["listed", "town"]))
    assert indexed["prediction"].tolist() == model.predict(flats)["prediction"].tolist()


def test_each_library_gets_its_own_kind_of_table(remote, model, flats, tmp_path):
    expected = model.predict(flats)["prediction"].tolist()
    frame = pl.from_pandas(flats)
    frame.write_parquet(path := tmp_path / "flats.parquet")
    for rows, kind in [
        (frame, pl.DataFrame),
        (pa.table(flats), pa.Table),
        (path, pd.DataFrame),
        (io.StringIO(flats.to_csv()), pd.DataFrame),
    ]:
        found = model.predict(rows)
        assert type(found) is kind and np.asarray(found["prediction"]).tolist() == expected
    assert model.predict(frame.lazy()).collect()["prediction"].to_list() == expected
    assert remote.train(frame, "rent").predict(frame)["prediction"].to_list() == expected


def test_awkward_columns_are_read_for_what_they_hold(remote, client):
    frame = pd.DataFrame(
        {
            0: pd.arrays.SparseArray([0.0, 1.5]),
            ("size", "m2"): pd.cut([1, 5], [0, 2, 6]),
            "month": pd.period_range("2020-01", periods=2, freq="M"),
            "mixed": [3, "n/a"],
            "code": pd.Categorical([10, None]),
            "took": pd.to_timedelta([90, None], "s"),
        }
    )
    first, second = client.get(f"/api/v1/datasets/{remote.upload(frame).id}/rows").json()["rows"]
    assert list(first) == ["0", "size m2", "month", "mixed", "code", "took"]
    assert list(first.values()) == [0, "(0, 2]", "2020-01-01", 3, "10", 90]
    assert list(second.values()) == [1.5, "(2, 6]", "2020-02-01", None, None, None]


def test_polars_types_that_pandas_lacks(remote):
    frame = pl.DataFrame(
        {"size": ["S", None], "total": [1, 2]}, {"size": pl.Enum(["S", "L"]), "total": pl.Int128}
    )
    assert [column["type"] for column in remote.upload(frame)["columns"]] == ["category", "number"]


def test_labels_and_options_may_come_from_numpy(remote, flats):
    frame = pd.DataFrame(flats[["area", "rent"]].to_numpy(float, na_value=np.nan))
    model = remote.train(frame, frame.columns[1], cv={"folds": np.int64(3)})
    assert (model.target, model.spec["cv"]["folds"]) == ("1", 3)
    assert list(model.predict(frame, interval=np.float32(0.5))) == ["prediction", "lower", "upper"]


@pytest.mark.filterwarnings("ignore::glmserve.GlmserveWarning")
@pytest.mark.parametrize("dtype", [None, "category"])
@pytest.mark.parametrize(
    "classes", [(False, True), (1, 2), (0.5, 1.0), ("1", "2"), ("false", "true"), ("cheap", "dear")]
)
def test_a_predicted_class_equals_the_frames_own(remote, classes, dtype):
    frame = pd.DataFrame({"x": [-1.0, 1.0] * 20, "y": pd.Series(classes * 20, dtype=dtype)})
    model = remote.train(frame, "y", penalty={"kind": "ridge", "lambda": 0.01})
    assert (remote.endpoint(model.id).predict(frame[["x"]])["prediction"] == frame["y"]).all()


@pytest.mark.filterwarnings("ignore::glmserve.GlmserveWarning")
def test_classes_stay_text_through_an_upload_a_retraining_and_an_export(remote):
    frame = pd.DataFrame({"x": [-1.0, 1.0] * 20, "y": ["1", "2"] * 20})
    remote.train(remote.upload(frame), "y", name="grades", penalty={"kind": "ridge", "lambda": 1})
    estimator = glmserve.Classifier(penalty={"kind": "ridge"}).fit(frame[["x"]], frame["y"])
    for source in (remote.retrain("grades", frame), estimator):
        assert list(remote.import_model(source).predict(frame[:2])["prediction"]) == ["1", "2"]


def test_drift_passes_over_a_target_that_is_not_known_yet(remote, model, flats):
    pending = flats.assign(rent="pending")
    for data in (pending, remote.upload(pending)):
        assert model.drift(data)["rows"] == len(flats)
    with pytest.raises(errors.InvalidInput) as refusal:
        model.evaluate(pending)
    assert refusal.value.code == "column_changed"


@pytest.mark.filterwarnings("ignore::glmserve.GlmserveWarning")
def test_an_imported_model_reads_a_dataset_as_its_original_does(remote):
    frame = pd.DataFrame({"plan": ["1.1", "1.10", "old"] * 20, "y": [1, 9, 5] * 20})
    model = remote.train(frame, "y", family="gaussian", penalty={"kind": "none"})
    # Without the word, an upload takes the plans for numbers, and 1.10 for 1.1.
    dataset = remote.upload(frame[frame["plan"] != "old"])
    assert remote.import_model(model).evaluate(dataset)["metrics"]["r2"] == pytest.approx(1)


def test_explanations_add_up_and_reasons_are_ranked(model, flats):
    found = model.explain(flats, reasons=1, id_column="area")
    parts = found.filter(regex="^contribution_")
    np.testing.assert_allclose(found["base"] + parts.sum(axis=1), found["linear_predictor"])
    assert ("contribution_" + found["reason_1"] == parts.abs().idxmax(axis=1)).all()
    assert found["area"][5] == flats["area"][5]


def test_an_option_and_its_columns_pass_through(remote, flats):
    leases = flats.assign(rent=flats["rent"].abs(), ended=np.arange(len(flats)) % 4 > 0)
    model = remote.train(leases, "rent", family="cox", event_column="ended")
    found = model.predict(leases, times=np.array([900, 1500]))
    assert list(found) == ["prediction", "survival_900", "survival_1500"]
    assert found["survival_900"].mean() > found["survival_1500"].mean()


def test_a_resolved_spec_trains_the_same_model(remote, model, flats):
    again = remote.train(flats, **model.spec | {"name": None})
    assert again.predict(flats).equals(model.predict(flats))


def test_a_warning_has_its_code_and_points_at_the_caller(model, flats):
    with pytest.warns(glmserve.GlmserveWarning, match="Hull") as caught:
        model.predict(flats[5:6].assign(town="Hull"))
    (warning,) = caught
    assert (warning.message.code, warning.filename) == ("unseen_level", __file__)


def test_training_warns_of_a_leak(remote, flats):
    with pytest.warns(errors.TrainingWarning, match="deposit"):
        remote.train(flats.assign(deposit=3 * flats["rent"]), "rent")


def test_failures_carry_the_problems_code(remote, model, flats):
    diverging = {"kind": "gradient_descent", "learning_rate": 50, "epochs": 500}
    for action, kind, code in [
        (lambda: model.predict(flats[["area"]]), errors.InvalidInput, "missing_column"),
        (lambda: model.predict(flats[:0]), errors.InvalidInput, "no_rows"),
        (lambda: remote.upload(pd.DataFrame()), errors.InvalidInput, "no_rows"),
        (lambda: remote.upload(flats[["area", "area"]]), errors.InvalidInput, "repeated_name"),
        (lambda: remote.model("absent"), errors.NotFound, "model_not_found"),
        (lambda: remote.train("absent.csv"), errors.NotFound, "dataset_not_found"),
        (lambda: remote.train("diabetes", solver=diverging), errors.JobFailed, "diverged"),
    ]:
        with pytest.raises(kind) as failure:
            action()
        assert failure.value.code == code
    with pytest.raises(TypeError, match="format='sql'"):
        model.export("sql")
    with pytest.raises(TypeError, match="not Series"):
        model.predict(flats.iloc[0])


def test_an_absent_server_is_unreachable():
    with socket.socket() as closed, pytest.raises(errors.Unreachable):
        closed.bind(("127.0.0.1", 0))
        glmserve.Client(f"http://127.0.0.1:{closed.getsockname()[1]}").models()


def test_a_key_for_predictions_is_enough_for_an_endpoint(make_client, model, flats):
    full, limited = "f" * 32, "p" * 32
    url = str(make_client(api_keys=[full], predict_keys=[limited]).base_url)
    with glmserve.Client(url, key=full) as owner, glmserve.Client(url, key=limited) as caller:
        owner.import_model(model, name="rent")
        assert caller.endpoint("rent").predict(flats).equals(model.predict(flats))
        with pytest.raises(errors.KeyRefused):
            caller.models()


def test_too_large_a_frame_is_refused_as_such(make_client):
    url = str(make_client(max_upload_bytes=2**20).base_url)
    with glmserve.Client(url) as small, pytest.raises(errors.TooLarge):
        small.upload(pd.DataFrame({"x": np.arange(5e6)}))


def test_an_endpoint_follows_promotions_and_a_model_does_not(remote, flats):
    remote.train(flats, "rent", name="py-versions")
    first, endpoint = remote.model("py-versions"), remote.endpoint("py-versions")
    second = remote.train(flats.assign(rent=flats["rent"] + 500), "rent", name="py-versions")
    assert remote.promote("py-versions", second.version)["live_version"] == 2
    shift = endpoint.predict(flats) - first.predict(flats)
    assert shift["prediction"].mean() == pytest.approx(500, abs=10)
    remote.rollback("py-versions")
    assert endpoint.predict(flats).equals(first.predict(flats))
    remote.delete_model(second.id)
    assert [model["id"] for model in remote.models(name="py-versions")] == [first.id]


def test_reports_and_exports(remote, model, flats, tmp_path):
    before = len(remote.datasets())
    rows = flats[4:]
    squares = (model.predict(rows)["prediction"] - rows["rent"]) ** 2
    assert model.evaluate(rows)["metrics"]["mse"] == pytest.approx(squares.mean())
    assert len(remote.datasets()) == before
    assert model.report()["metrics"] == model.metrics["test"]
    assert model.effects("town")["effects"][0]["axes"][0]["column"] == "town"
    assert json.loads(model.export())["target"] == "rent"
    model.export(tmp_path / "rent.py")
    row = {"area": 80, "town": "York", "lift": True, "listed": "2021-01-01"}
    predict = runpy.run_path(str(tmp_path / "rent.py"))["predict"]
    assert predict(row) == pytest.approx(model.predict([row])["prediction"][0])


def test_a_list_has_every_page(make_client):
    with glmserve.Client(str(make_client().base_url)) as empty:
        ids = {empty.upload(io.BytesIO(b"x\n1\n2\n")).id for _ in range(55)}
        assert ids < {dataset.id for dataset in empty.datasets()}


def tags_of(page):
    tags, parser = [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    return tags


@pytest.mark.parametrize("is_imported", [False, True])
def test_a_notebook_gets_one_sealed_frame(remote, flats, is_imported):
    markup = "\"'></iframe><script>alert(1)</script>"
    model = remote.train(flats.rename(columns={"rent": markup, "area": f"{markup}2"}), markup)
    model = remote.import_model(model) if is_imported else model
    ((tag, attributes),) = tags_of(model._repr_html_())
    assert (tag, attributes["sandbox"]) == ("iframe", None)
    inside = {tag for tag, _ in tags_of(attributes["srcdoc"])}
    assert "img" in inside and "script" not in inside
    assert "&lt;script&gt;alert(1)" in attributes["srcdoc"]
