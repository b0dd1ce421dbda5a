"""The pages and their charts, over HTTP."""

import re
import shutil
from html import unescape
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from glmserve.schemas.spec import Spec
from glmserve.web.comparing import Entrant, caveat
from tests.operations.keep_data import KEPT

EVERY_MODEL = {"importance", "coefficients", "effect_1", "loss", "weights", "intercept"}
PENALISED = EVERY_MODEL | {"cv", "path"}
REGRESSION = {"predicted_vs_actual", "residuals", "residual_histogram"}
CLASSIFICATION = {"confusion_matrix", "roc", "precision_recall", "calibration"}


def html_of(client, path, status=200, **query):
    answer = client.get(path, params=query or None)
    assert answer.status_code == status, answer.text
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert not re.search(r"<(b|i|u|s|em)>", answer.text)
    return answer.text


def words_of(html):
    return " ".join(unescape(re.sub(r"<[^>]+>", "", html)).split())


def charts_of(client, html):
    """The texts of each chart that a page shows, by its name."""
    charts = {}
    for source in re.findall(r'<img src="([^"]+)"', html):
        answer = client.get(unescape(source))
        assert answer.headers["content-type"] == "image/svg+xml", answer.text
        assert "can't be drawn" not in answer.text, source
        nodes = ElementTree.fromstring(answer.content).iterfind(".//{*}text")
        charts[re.search(r"(\w+)\.svg", source)[1]] = [node.text for node in nodes]
    return charts


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_a_model_page_has_every_chart(client, models, family):
    charts = charts_of(client, html_of(client, f"/models/{models[family]}"))
    assert set(charts) >= PENALISED | (REGRESSION if family == "gaussian" else CLASSIFICATION)
    assert {"<b>x", "$x$", "면적"} <= set(charts["importance"])


def test_the_summary_agrees_with_the_api_and_the_truth(client, models):
    metrics = client.get(f"/api/v1/models/{models['gaussian']}").json()["metrics"]
    gain = 1 - metrics["test"]["rmse"] / metrics["baseline"]["rmse"]
    words = words_of(html_of(client, f"/models/{models['gaussian']}"))
    assert f"is {gain:.0%} below that of a baseline" in words
    assert "<b>x: higher values raise the prediction" in words
    assert "$x$: higher values lower the prediction" in words
    assert "구: 강남 gives the highest prediction" in words
    assert "<b>x: high values favour class 다" in words_of(
        html_of(client, f"/models/{models['multinomial']}")
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_a_default_model_is_shown_by_its_terms(client, default_models, family):
    html = html_of(client, f"/models/{default_models[family]}")
    charts, words = charts_of(client, html), words_of(html)
    assert set(charts) >= PENALISED - {"coefficients"}
    assert "Spread of the term" in set(charts["path"]) & set(charts["weights"])
    assert "Table of terms" in words and "Straight lines" in words and "chosen" in words
    assert not re.search("elastic net|L1 ratio|of coefficients", words)
    report = html_of(client, f"/api/v1/models/{default_models[family]}/report.html")
    assert report.count("<img") == len(charts) and "Table of terms" in report


def test_a_default_models_words_and_charts_tell_the_truth(client, default_models):
    html = html_of(client, f"/models/{default_models['gaussian']}")
    charts, words = charts_of(client, html), words_of(html)
    assert "<b>at: mostly through its hour; 17:00 gives the highest prediction" in words
    assert "warmth: higher values raise the prediction, though how much depends on <i>pl" in words
    assert "wind: what it does depends on <i>place" in words
    assert "Effect of wind " not in words and "Effect of <i>place with wind" in words
    assert "The effects multiply" in words and "fitted again on all 900 rows" in words
    assert re.search(r"Curves and pairs, log link \d chosen", words)
    assert {"12:00", "×2", "Factor on rides"} <= set(charts["effect_1"])
    assert {"town", "<u>bay"} <= set(charts["interaction_1"])
    assert {"hour", "<i>place × wind"} <= set(charts["coefficients"])


def test_a_default_model_with_no_terms_or_many_classes_has_a_page(client, train, upload):
    rows = (f"{row % 2},{row // 2 % 12 + row % 7 / 10},c{row // 2 % 12}" for row in range(336))
    dataset = upload("\n".join(["idle,x,kind", *rows]))
    empty = train(
        dataset=dataset, target="kind", features={"include": ["idle"]}, split={"test_size": 0}
    )
    html = html_of(client, f"/models/{empty}")
    assert "No effect was found for idle" in html and "effect_1" not in charts_of(client, html)

    model = train(dataset=dataset, target="kind")
    legend = charts_of(client, html_of(client, f"/models/{model}"))["effect_1"]
    assert sum(text.startswith("c") for text in legend) == 8
    effects = f"/api/v1/models/{model}/effects"
    assert client.get(effects).json()["effects"][0]["classes_left_off"] == 4
    assert len(client.get(effects, params={"column": "x"}).json()["effects"]) == 12


def test_a_default_model_is_not_taken_for_an_elastic_net(client, default_models, models):
    default, classical = default_models["binomial"], models["binomial"]
    html = html_of(client, "/compare", model=[default, classical])
    assert re.search("Method ?curves and pairs ?elastic net", words_of(html))
    assert set(charts_of(client, html)) == CLASSIFICATION - {"confusion_matrix"}
    assert "sold, curves and pairs" in html_of(client, "/models")
    refusal = client.get(f"/api/v1/models/{default}/inference")
    assert refusal.status_code == 422 and "/effects" in refusal.json()["detail"]


def test_default_models_are_compared_by_their_terms(client, default_models, train_awkward):
    other = train_awkward("sold", features={"expand": None, "monotone": {"면적": "increasing"}})
    html = html_of(client, "/compare", model=[default_models["binomial"], other])
    assert {"Spread of the term", "<b>x"} <= set(charts_of(client, html)["coefficients"])


def test_the_models_of_the_first_release_have_their_pages(make_client, tmp_path):
    client = make_client(data_dir=shutil.copytree(KEPT / "0.1.0/data", tmp_path / "data"))
    models = client.get("/api/v1/models").json()["items"]
    assert len(models) == 7
    for model in models:
        html = html_of(client, f"/models/{model['id']}")
        assert ("Table of coefficients" in html) != model["imported"]
        assert client.get(f"/api/v1/models/{model['id']}/plots/effect_1.svg").status_code == 200


def test_an_old_models_rows_are_not_said_to_differ_from_another_uploads():
    def entrant(dataset, rows, values):
        spec = Spec(dataset=dataset, target="y")
        facts = SimpleNamespace(spec=spec, test_rows_digest=rows, positive_class=None)
        return Entrant(None, SimpleNamespace(facts=facts), values)

    old = entrant("a", "rows of a", None)
    assert "may have been tested on different" in caveat([old, entrant("b", "rows of b", "v")])
    assert "were tested on different" in caveat([old, entrant("a", "other rows of a", "v")])
    assert caveat([old, entrant("a", "rows of a", "v"), entrant("b", "rows of b", "v")]) is None


def test_the_coefficients_say_which_errors_they_have_or_why_they_have_none(client, train):
    spec = {"dataset": "diabetes", "penalty": {"kind": "none"}}
    grouped = train(**spec, split={"group_column": "age", "test_size": 0})
    filtered = train(**spec, features={"min_target_correlation": 0.2})
    for page in ("/models/{}", "/api/v1/models/{}/report.html"):
        words = words_of(client.get(page.format(grouped)).text)
        assert "errors are clustered" in words and "on 442 of the file" in words
        words = words_of(client.get(page.format(filtered)).text)
        assert "chosen for their correlation" in words and "Standard error" not in words


def test_a_multinomials_page_has_its_tests(client, train):
    features = {"include": ["sepal width (cm)"]}
    model = train(dataset="iris", penalty={"kind": "none"}, features=features)
    words = words_of(html_of(client, f"/models/{model}"))
    assert "sepal width (cm)[setosa]" in words and "p-value" in words


def test_actual_stands_beside_predicted(client, models):
    for page in ("/models/{}", "/api/v1/models/{}/report.html"):
        words = words_of(client.get(page.format(models["binomial"])).text)
        assert all(part in words for part in ("Predicted total", "Gini", "KS", "Decile", "By 면적"))


def test_a_model_without_test_rows_or_penalty_says_so(client, train_awkward):
    model = train_awkward(
        "가격",
        split={"test_size": 0},
        penalty={"kind": "none"},
        features={"interactions": [["면적", "구"]]},
    )
    html = html_of(client, f"/models/{model}")
    assert "held out for testing" not in html
    assert "p-value" in html and "cv.svg" not in html
    assert client.get(f"/api/v1/models/{model}/plots/interaction_1.svg").status_code == 200


def test_the_slider_scores_match_the_report(client, models):
    model = models["binomial"]
    report = client.get(f"/api/v1/models/{model}/report", params={"threshold": 0.9}).json()
    assert report["confusion_matrix"]["labels"][0] == report["positive_class"]
    (found, missed), (flagged, passed) = report["confusion_matrix"]["counts"]
    html = html_of(client, f"/models/{model}/threshold", threshold=0.9)
    assert f"it finds {found} of the {found + missed} rows of class <u>yes" in words_of(html)
    counts = [text for text in charts_of(client, html)["confusion_matrix"] if text.isdigit()]
    assert counts == [str(count) for count in (found, missed, flagged, passed)]


def test_the_report_is_one_file(client, models):
    html = html_of(client, f"/api/v1/models/{models['binomial']}/report.html")
    addresses = re.findall(r'(?:src|href)="([^"]*)"', html)
    assert len(addresses) > len(PENALISED | CLASSIFICATION)
    assert all(address.startswith("data:") for address in addresses)
    assert "<script" not in html


def test_a_comparison_overlays_curves_and_notices_other_test_rows(client, models, train_awkward):
    plain = train_awkward("sold", penalty={"kind": "none"})
    html = html_of(client, "/compare", model=[models["binomial"], plain])
    assert "tested on the same 24 rows" in html
    assert {"A: elastic net", "B: no penalty"} <= set(charts_of(client, html)["coefficients"])

    elsewhere = train_awkward("sold", penalty={"kind": "none"}, split={"seed": 1})
    html = html_of(client, "/compare", model=[plain, elsewhere])
    assert "tested on different rows" in html and "number best" not in html
    assert "different targets" in html_of(client, "/compare", model=[plain, models["gaussian"]])


def test_an_imported_model_has_a_page_until_it_is_deleted(client, models):
    export = client.get(f"/api/v1/models/{models['gaussian']}/export", params={"format": "json"})
    model = client.post("/api/v1/models", json=export.json()).json()["id"]
    assert "Try a prediction" in html_of(client, f"/models/{model}")
    assert "no scores" in html_of(client, "/compare", 422, model=[model, models["gaussian"]])
    plot = f"/api/v1/models/{model}/plots/effect_1.svg"
    assert client.get(plot).status_code == 200
    client.delete(f"/api/v1/models/{model}")
    assert client.get(plot).status_code == 404


def test_a_name_shows_the_charts_of_its_live_version(client, train_awkward):
    for target in ("가격", "sold"):
        train_awkward(target, name="pictured", penalty={"kind": "none"})
    plot = "/api/v1/models/pictured/plots/residuals.svg"
    assert client.get(plot).status_code == 200
    assert "Promote version 2" in html_of(client, "/names/pictured")
    client.post("/api/v1/names/pictured/promote", json={"version": 2, "force": True})
    assert "confusion_matrix" in client.get(plot).json()["detail"]
    assert "Roll back to version 1" in html_of(client, "/names/pictured")


def test_a_dataset_has_its_pictures(client, awkward):
    assert "<em>homes 120 rows, 8 columns" in words_of(html_of(client, f"/datasets/{awkward}"))
    charts = charts_of(client, html_of(client, f"/datasets/{awkward}/exploration", target="grade"))
    assert {"$a$", "<s>b", "다"} <= set(charts["target_classes"])
    assert "면적" in charts["correlations"]
    assert "강남" in charts["column_5"]
    html = html_of(client, "/datasets/hitters/exploration", page=2)
    assert re.findall(r"target_(none|sqrt|log)\.svg", html) == ["none", "sqrt", "log"]
    assert re.findall(r"column_(\d+)\.svg", html)[0] == "13"


def test_values_that_no_axis_holds_get_a_picture_that_says_so(client, upload):
    dataset = upload("x,y\n-1.7e308,1\n0,2\n1.7e308,3\n")
    assert "can't be drawn" in client.get(f"/api/v1/datasets/{dataset}/plots/column_1.svg").text


def test_lists_and_jobs_have_pages(client, models):
    job = client.get("/api/v1/jobs", params={"status": "succeeded"}).json()["items"][0]
    assert f"/jobs/{job['id']}" in html_of(client, "/jobs")
    assert "succeeded" in html_of(client, f"/jobs/{job['id']}")
    assert "Latest models" in html_of(client, "/")
    assert "homes" in html_of(client, "/datasets")
    assert "/jobs/job_" in html_of(client, "/jobs", page=99_999)
    assert "No models match" in html_of(client, "/models", search="nothing like it")
    assert "stable address" in html_of(client, "/names")


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/models/<b>x", 404, "<b>x"),
        ("/datasets/absent", 404, "absent"),
        ("/datasets/iris/exploration?target=absent", 422, "absent"),
        ("/jobs?page=0", 422, "page"),
        ("/compare", 422, "from 2 to 8"),
        ("/jobs/any/loss.svg?progress=0.5&loss=nan", 422, "loss"),
    ],
)
def test_a_failure_is_a_page_that_names_its_cause(client, path, status, cause):
    assert cause in words_of(html_of(client, path, status))


@pytest.mark.parametrize("path", ["/nowhere", "/names/absent", "/api/v1/models/absent/export"])
def test_a_person_gets_a_page_where_a_program_gets_a_problem(client, path):
    navigating = {"Accept": "text/html", "Sec-Fetch-Dest": "document"}
    answer = client.get(path, headers=navigating)
    assert answer.status_code == 404 and "Go to the start page" in answer.text
    assert "GET" not in answer.text
    accepting = client.get(f"/api/v1{path}", headers={"Accept": "text/html, */*"})
    assert accepting.headers["content-type"] == "application/problem+json"


def test_a_datasets_page_keeps_apart_what_differs(client, upload):
    level = "Borough of the greater northern area and its {} district of the council"
    rows = (f"{1990 + n},{1000 + n / 1e5:.5f},{level.format('AB'[n % 2])}\n" for n in range(21))
    dataset = upload("year,ratio,place\n" + "".join(rows))
    columns = words_of(html_of(client, f"/datasets/{dataset}/exploration"))
    assert "1990 to 2010, mean 2000" in columns
    assert "1000 to 1000.0002, mean 1000.0001" in columns
    preview = words_of(html_of(client, f"/datasets/{dataset}"))
    assert "1000.00001" in preview and "A district" in preview and "B district" in preview
