"""What a model's page and a comparison say, against what is known of the rows."""

import json
import pickle
import re
import shutil

import numpy as np
import pytest

from glmserve.services.bundle import Services
from glmserve.settings import Settings
from glmserve.web.model_view import load_view
from tests.operations.keep_data import KEPT
from tests.web.test_pages import charts_of, html_of, words_of

LASSO = {"kind": "lasso", "lambda": [10, 3, 1]}


def csv_of(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join(",".join(map(str, row)) for row in [columns, *rows])


@pytest.fixture(scope="module")
def sales_csv():
    """Income drives the sales most, with the smallest coefficient. A few errors are huge."""
    random = np.random.default_rng(0)
    income, rate = random.normal(5e4, 2e4, 500).round(), random.normal(0, 0.01, 500)
    errors = random.normal(size=500) * np.where(np.arange(500) % 25, 1, 30)
    return csv_of(
        rate=rate,
        income=income,
        idle=random.normal(size=500),
        year=random.integers(2007, 2010, 500),
        sales=income / 500 + 1_000 * rate + errors,
    )


@pytest.fixture(scope="module")
def sales(upload, sales_csv):
    return upload(sales_csv)


@pytest.fixture(scope="module")
def lasso(train, sales):
    return train(dataset=sales, target="sales", penalty=LASSO)


def test_the_typical_error_is_the_median(client, lasso):
    report = client.get(f"/api/v1/models/{lasso}/report").json()
    words = words_of(html_of(client, f"/models/{lasso}"))
    typical = float(re.search(r"typically off by (\d+\.?\d+)", words)[1])
    assert typical == pytest.approx(np.median(np.abs(report["residuals"]["values"])), rel=0.05)
    assert typical < report["metrics"]["rmse"] / 2


def test_terms_are_ranked_by_effect_and_dropped_columns_are_named(client, lasso):
    html = html_of(client, f"/models/{lasso}")
    words, charts = words_of(html), charts_of(client, html)
    assert "The penalty dropped 2 columns: idle, year." in words and "2007 to 2009" in words
    assert re.search(r"\(intercept\).* income .* rate .* idle", words.partition("Table of co")[2])
    for name in ("coefficients", "path", "weights"):
        assert [text for text in charts[name] if text in ("income", "rate")] == ["income", "rate"]


def test_a_pricing_model_is_headlined_by_its_deviance_and_its_lift(client, train, upload):
    random = np.random.default_rng(0)
    risk, years = random.normal(size=4_000), random.uniform(0.1, 1, 4_000)
    cost = random.gamma(random.poisson(0.2 * years * np.exp(risk / 2)), 1_000)
    spec = {"family": "tweedie", "exposure_column": "years", "penalty": {"kind": "none"}}
    model = train(dataset=upload(csv_of(risk=risk, years=years, cost=cost)), target="cost", **spec)
    report = client.get(f"/api/v1/models/{model}/report").json()
    summary = words_of(html_of(client, f"/models/{model}")).partition("What drives it")[0]
    saved = 1 - report["metrics"]["deviance"] / report["baseline"]["deviance"]
    assert f"deviance is {saved:.1%} below that of a baseline" in summary
    assert "exposure that it rates highest" in summary and "Gini" in summary
    assert not re.search("RMSE|typically|no better", summary)


def test_the_models_of_the_first_release_claim_no_figure_that_they_lack(make_client, tmp_path):
    client = make_client(data_dir=shutil.copytree(KEPT / "0.1.0/data", tmp_path / "data"))
    for model in client.get("/api/v1/models").json()["items"]:
        if model["imported"]:
            continue
        html = html_of(client, f"/models/{model['id']}")
        assert not re.search("typically|Median error|Effect size|Grey bars", words_of(html))
        strongest = client.get(f"/api/v1/models/{model['id']}").json()["importance"][0]["name"]
        assert strongest in re.findall(r'<th scope="row">(.*?)</th>', html)[1]
        assert "Effect size" not in client.get(f"/api/v1/models/{model['id']}/plots/path.svg").text


def test_a_view_stays_small_however_many_levels_its_model_has(live_server, train, upload):
    shop = [f"shop {row if row < 20_000 else row % 5}" for row in range(21_000)]
    dataset = upload(
        csv_of(shop=shop, y=[(row >= 20_000) * (row % 5) + row % 3 for row in range(21_000)])
    )
    spec = {"features": {"keep": ["shop"]}, "penalty": {"kind": "ridge", "lambda": [0.1, 0.01]}}
    model = train(dataset=dataset, target="y", **spec)
    services = Services(Settings(data_dir=live_server.data_dir), is_prepared=True)
    try:
        view = load_view(services.models, model)
    finally:
        services.store.close()
    assert view.training.extract.terms.total > 15_000 and len(pickle.dumps(view)) < 200_000


@pytest.mark.parametrize(("target", "levels"), [("kind", 17_000), ("y", 50_100)])
def test_an_abridged_view_is_that_of_the_whole_model(live_server, train, upload, target, levels):
    random = np.random.default_rng(0)
    shop = np.append(np.arange(levels), random.integers(60, size=3_000) * 280)
    y = random.normal(size=levels)[shop] + random.normal(size=len(shop))
    kind = np.array(["low", "middling", "high"])[np.digitize(y, [-0.5, 0.5])]
    columns = {"shop": [f"shop {n}" for n in shop], target: {"kind": kind, "y": y}[target]}
    spec = {"features": {"keep": ["shop"]}, "split": {"test_size": 0}, "cv": {"folds": 2}}
    spec["penalty"] = {"kind": "lasso", "lambda": [3e-3, 1e-3, 1e-4, 1e-5]}
    model = train(dataset=upload(csv_of(**columns)), target=target, **spec)
    services = Services(Settings(data_dir=live_server.data_dir), is_prepared=True)
    try:
        abridged, kept = load_view(services.models, model), services.models.kept_document
        sketch = json.loads(kept(model, "sketch"))
        assert len(sketch.pop("abridgement")["path"]["feature_names"]) < 10_000
        services.models.kept_document = lambda id, kind: (
            json.dumps(sketch) if kind == "sketch" else kept(id, kind)
        )
        whole = load_view(services.models, model)
    finally:
        services.store.close()
    ours, theirs = abridged.training.extract, whole.training.extract
    np.testing.assert_equal(vars(ours.terms), vars(theirs.terms))
    np.testing.assert_equal((ours.path, ours.steps), (theirs.path, theirs.steps))
    assert (ours.facts, ours.cv) == (theirs.facts, theirs.cv)
    assert abridged.training.coefficients == whole.training.coefficients


def marked(html):
    """For each score, the places of the models that are marked as the best."""
    rows = re.findall(
        r'<tr><th scope="row">([^<]*)</th>(.*?)</tr>', html.partition("The models")[0]
    )
    return {
        name: [at for at, cell in enumerate(cells.split("</td>")) if "best" in cell]
        for name, cells in rows
    }


def test_the_same_rows_uploaded_twice_are_the_same_and_a_tie_has_no_winner(
    client, train, upload, sales_csv, lasso
):
    again = train(dataset=upload(sales_csv), target="sales", penalty=LASSO)
    html = html_of(client, "/compare", model=[lasso, again])
    assert "tested on the same 100 rows" in html and "Their options are the same" in html
    assert marked(html)["RMSE"] == [] and not any(marked(html).values())
    assert "different models" in html_of(client, "/compare", 422, model=[lasso, lasso])


def test_a_comparison_shows_how_the_specs_differ_and_no_lone_winner(client, train, sales, lasso):
    options = {"family": "quantile", "features": {"exclude": ["rate"]}, "penalty": LASSO}
    other = train(dataset=sales, target="sales", **options)
    html = html_of(client, "/compare", model=[other, lasso])
    assert (marked(html)["RMSE"], marked(html)["Pinball loss"]) == ([1], [])
    differences = words_of(html).partition("How their specs differ")[2]
    assert "Columns to leave outrate–" in differences
    assert not re.search("Penalty|Unused|precedent", differences)


def test_a_leaking_model_has_its_warning_and_is_not_ranked(client, train, upload):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 200))
    y = x + z + noise
    dataset = upload(csv_of(x=x, z=z, refund=2 * y + x / 1e4, y=y))
    leaking, good, poor = (
        train(dataset=dataset, target="y", features={"include": used}, penalty={"kind": "none"})
        for used in (["x", "refund"], ["x", "z"], ["x"])
    )
    warnings = client.get(f"/api/v1/models/{leaking}").json()["warnings"]
    (detail,) = (one["detail"] for one in warnings if one["code"] == "target_leak")
    html = html_of(client, "/compare", model=[leaking, good, poor])
    assert detail.replace("features.exclude", "“Columns to leave out”") in words_of(html)
    assert marked(html)["RMSE"] == [1]
    assert not any(marked(html_of(client, "/compare", model=[leaking, poor])).values())


def test_a_cox_model_is_shown_by_its_hazard_and_its_survival(client, cox_model):
    html = html_of(client, f"/models/{cox_model}")
    words, charts = words_of(html), charts_of(client, html)
    assert "dose: higher values raise the hazard" in words and "Concordance" in words
    assert not re.search(r"RMSE|R²|Gini|\(intercept\)|predicted days", words)
    assert {"low risk", "high risk"} <= set(charts["survival"])
    assert "Factor on the hazard" in charts["effect_1"]
    report = html_of(client, f"/api/v1/models/{cox_model}/report.html")
    assert "Survival over time" in report and report.count("<img") == len(charts)
