import csv
import json
import runpy
import socket

import pytest

NEW_ROWS = "town,area,ref\nYork,100,007\nLeeds,50,008\n"


@pytest.fixture(scope="module")
def model(cli, houses):
    return cli.json("train", houses, "--target", "price", "--name", "cli-houses")


def assert_refused(result, exit_code, *words):
    assert (result.exit_code, result.stdout) == (exit_code, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: ")
    for word in words:
        assert word in line


def test_train_learns_the_file(model):
    assert model["terms"][0]["name"] == "area" and model["metrics"]["test"]["r2"] > 0.95
    assert (model["name"], model["version"]) == ("cli-houses", 1)


def test_the_short_report_has_scores_drivers_and_what_was_left_out(cli, model):
    lines = [line.split() for line in cli.text("models", "show", "cli-houses").splitlines()]
    first_words = [line[0] for line in lines if line]
    r2 = next(line for line in lines if line[:1] == ["r2"])
    assert float(r2[1]) == pytest.approx(model["metrics"]["test"]["r2"], rel=1e-3)
    assert first_words.index("area") < first_words.index("town") < first_words.index("ref")


def test_the_short_report_says_what_kind_of_model_it_is(cli, houses):
    flags = ["--target", "price", "--features.interactions", '[["area", "town"]]']
    default = cli.text("train", houses, *flags)
    assert "Curves and pairs: 3 terms" in default and "Penalty" not in default
    assert "area*town" in default.partition("strongest pairs")[2]
    assert "Penalty: lasso" in cli.text("train", houses, *flags, "--penalty", "lasso")


def test_inference_names_its_errors_and_its_rows(cli, model):
    plain = cli.json("train", "diabetes", "--penalty", "none")["id"]
    text = cli.text("inference", plain, "--covariance", "robust")
    assert "353 of the file's 442 rows" in text and "robust" in text and "bmi" in text
    assert_refused(cli.run("inference", model["id"]), 2, "no standard errors")
    assert "proportionality" not in text


def test_inference_shows_whether_hazards_are_proportional(cli, tmp_path):
    path = tmp_path / "study.csv"
    rows = (f"{row % 5},{row * 7 % 23 + 1},{int(row % 3 > 0)}" for row in range(60))
    path.write_text("\n".join(["dose,days,died", *rows]))
    flags = ["--target", "days", "--family", "cox", "--event-column", "died", "--penalty", "none"]
    assert "proportionality" in cli.text("inference", cli.json("train", path, *flags)["id"])


def test_monotone_holds_a_curve_to_its_direction(cli, client, houses):
    model = cli.json("train", houses, "--target", "price", "--monotone", "area=increasing")
    assert model["terms"] and model["spec"]["features"]["monotone"] == {"area": "increasing"}
    curve = client.get(f"/api/v1/models/{model['id']}/effects").json()["effects"][0]["values"]
    assert curve == sorted(curve) and curve[-1] - curve[0] > 400
    refused = cli.run("train", houses, "--target", "price", "--monotone", "area")
    assert refused.exit_code == 2 and "COLUMN=increasing|decreasing" in refused.stderr


def test_flags_override_a_spec_file_and_keep_the_rest(cli, tmp_path):
    spec = tmp_path / "spec.json"
    spec.write_text('{"dataset": "diabetes", "cv": {"folds": 4, "seed": 7}}')
    trained = cli.json("train", "--spec", spec, "--cv.folds", 3, "--penalty", "ridge")["spec"]
    assert (trained["cv"]["folds"], trained["cv"]["seed"]) == (3, 7)
    assert trained["penalty"]["kind"] == "ridge"


def test_a_models_spec_trains_on_another_file(cli, model, houses):
    spec = json.dumps(model["spec"] | {"name": None})
    again = cli.json("train", houses, "--spec", "-", input=spec)
    assert again["spec"]["dataset"] != model["spec"]["dataset"]
    assert again["coefficients"] == pytest.approx(model["coefficients"])


def test_a_refused_job_leaves_no_upload_behind(cli, houses):
    before = cli.json("datasets")["total"]
    assert_refused(cli.run("train", houses, "--target", "prize"), 2, "prize")
    assert cli.json("datasets")["total"] == before


def test_a_failed_job_gives_its_reason(cli):
    flags = "--solver gradient_descent --solver.learning-rate 50 --solver.epochs 500 --penalty none"
    assert_refused(cli.run("train", "diabetes", *flags.split()), 1, "learning")


def test_a_job_can_be_submitted_and_awaited_later(cli):
    job = cli.json("train", "diabetes", "--no-wait")
    model = cli.json("jobs", "wait", job["id"])
    assert cli.json("jobs", "show", job["id"])["model_id"] == model["id"]
    assert job["id"] in cli.text("jobs", "--status", "succeeded")


def test_predict_gives_the_same_from_csv_and_json(cli, model):
    flags = ("--id-column", "ref", "--interval", 0.9)
    text = cli.text("predict", "cli-houses", "-", *flags, input=NEW_ROWS)
    york, leeds = csv.DictReader(text.splitlines())
    assert (york["ref"], leeds["ref"]) == ("007", "008")
    assert float(york["lower"]) < 390 < float(york["upper"])
    rows = '{"rows": [{"area": 100, "town": "York"}]}'
    answer = cli.json("predict", model["id"], "-", input=rows)
    assert answer["predictions"] == pytest.approx([float(york["prediction"])])


def test_warnings_stay_out_of_the_predictions(cli, model):
    result = cli.run("predict", "cli-houses@1", "-", input="area,town\n100,Hull\n")
    assert len(result.stdout.splitlines()) == 2
    assert "Hull" in result.stderr


def test_a_refusal_leaves_the_output_file_as_it_was(cli, model, tmp_path):
    output = tmp_path / "out.csv"
    output.write_text("precious")
    assert_refused(cli.run("predict", model["id"], "-", "-o", output, input="area\n1\n"), 2, "town")
    assert_refused(cli.run("predict", model["id"], output, "-o", output), 2, "replace")
    assert output.read_text() == "precious"


def test_report_scores_another_file_and_keeps_no_copy(cli, model, houses):
    before = cli.json("datasets")["total"]
    assert cli.json("report", model["id"], houses)["rows"] == 120
    assert cli.json("report", model["id"])["rows"] == 24
    assert cli.json("datasets")["total"] == before


def test_report_shows_the_confusion_matrix_at_a_threshold(cli, houses):
    model = cli.json("train", houses, "--target", "town", "--positive-class", "York")
    *_, leeds, york = cli.text("report", model["id"], "--threshold", 0).splitlines()
    assert (leeds.split()[:2], york.split()[:2]) == (["Leeds", "0"], ["York", "0"])


def test_an_export_takes_its_format_from_the_file_name(cli, model, tmp_path):
    cli.text("export", model["id"], "-o", tmp_path / "model.py")
    predict = runpy.run_path(str(tmp_path / "model.py"))["predict"]
    assert predict({"area": 100, "town": "York"}) == pytest.approx(390, abs=5)


def test_an_export_can_be_imported(cli, model):
    copy = cli.json("models", "import", "-", input=cli.text("export", model["id"]))
    assert "Imported" in cli.text("models", "show", copy["id"])
    original, imported = (cli.text("predict", m["id"], "-", input=NEW_ROWS) for m in (model, copy))
    assert original == imported


def test_promote_and_rollback_change_what_a_name_serves(cli):
    def live():
        return cli.json("models", "show", "cli-versions")["version"]

    cli.text("train", "diabetes", "--name", "cli-versions")
    second = cli.run("train", "diabetes", "--name", "cli-versions", "--penalty", "ridge")
    assert "glmserve models promote cli-versions 2" in second.stderr
    assert live() == 1
    listing = cli.text("models", "promote", "cli-versions", 2).splitlines()
    assert ["cli-versions@2" in line for line in listing if "live" in line] == [True]
    assert live() == 2
    cli.text("models", "rollback", "cli-versions")
    assert live() == 1


def test_datasets_are_uploaded_with_reading_flags_listed_and_deleted(cli, tmp_path):
    file = tmp_path / "dates.csv"
    file.write_bytes("when,café\n01/02/2024,1\n03/04/2024,2\n".encode("cp1252"))
    assert_refused(cli.run("datasets", "upload", file), 2, "with --encoding")
    dataset = cli.json("datasets", "upload", file, "--encoding", "cp1252", "--date-order", "dmy")
    assert "café" in cli.text("datasets", "show", dataset["id"])
    first = cli.run("datasets", "--limit", 1)
    assert "dates.csv" in first.stdout and "--offset 1" in first.stderr
    cli.text("datasets", "delete", dataset["id"])
    assert_refused(cli.run("datasets", "show", dataset["id"]), 3, dataset["id"])


@pytest.mark.parametrize(
    ("command", "exit_code", "word"),
    [
        ("train", 2, "Name a file"),
        ("train data/absent.csv --target y", 3, "no file"),
        ("train absent.csv --target y", 3, "no file"),
        ("train diabetes --cv.folds 1", 2, "cv.folds"),
        ("train diabetes --cv.fold 3", 2, "--cv.folds"),
        ("train diabetes --penalty.lambda [1,", 2, "not JSON"),
        ("train diabetes --date-order dmy", 2, "--date-order"),
        ("models show absent", 3, "absent"),
        ("models delete ..", 2, "neither"),
        ("models --url localhost:8000", 2, "http://"),
        ("models --url http://127.0.0.1:1 --data-dir here", 2, "not both"),
        ("serve --port 70000", 2, "GLMSERVE_PORT"),
    ],
)
def test_a_mistake_gets_one_sentence(cli, command, exit_code, word):
    assert_refused(cli.run(*command.split()), exit_code, word)


@pytest.mark.parametrize("content", ["{", "[]"])
def test_a_spec_file_must_hold_an_object(cli, content):
    assert_refused(cli.run("train", "diabetes", "--spec", "-", input=content), 2, "JSON")


def test_an_absent_server_is_worth_trying_again(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        result = cli.run("models", "--url", f"http://me:secret@{address}")
    assert_refused(result, 4, address)
    assert "secret" not in result.stderr


def test_the_key_comes_from_a_variable_or_a_file(cli, make_client, tmp_path):
    full, limited = "f" * 32, "p" * 32
    url = ("--url", make_client(api_keys=[full], predict_keys=[limited]).base_url)
    (tmp_path / "key").write_text(full + "\n")
    assert_refused(cli.run("models", *url), 5, "GLMSERVE_API_KEYS")
    assert_refused(cli.run("models", *url, GLMSERVE_PREDICT_KEYS=limited), 5, "predict")
    assert cli.json("models", *url, GLMSERVE_API_KEYS=full)["total"] == 0
    assert cli.json("models", *url, GLMSERVE_API_KEY_FILE=str(tmp_path / "key"))["total"] == 0
