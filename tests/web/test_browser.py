"""The pages in real Chromium. Any console error fails a test."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.ingest.savers import xlsx
from tests.web.steps import choose_file, drop_file, press, unfold

pytestmark = pytest.mark.browser


def load_charts(page):
    """Fails on a picture that the browser can't decode. Gives how many there are."""
    return page.evaluate(
        """async () => (await Promise.all([...document.images].map((image) => {
            image.loading = "eager";
            return image.decode();
        }))).length"""
    )


def test_choosing_another_sheet_forgets_the_first_ones_layout(page):
    rows = [["x", "y"], *([n, n % 4] for n in range(9))]
    choose_file(page, xlsx({"First": [["A title"], [], *rows], "Second": rows}))
    press(page, "Upload")
    expect(page.get_by_text("“First” of a workbook, with column names in row 3")).to_be_visible()
    unfold(page, "Correct the reading", "The whole file")
    page.get_by_label("Sheet", exact=True).fill("2")
    press(page, "Read the file again")
    expect(page.get_by_text("“Second” of a workbook, with column names in row 1")).to_be_visible()


def test_relativities_arrive_when_their_section_is_opened(page, models):
    page.goto(f"/models/{models['binomial']}")
    section = page.locator("#relativities")
    section.locator("summary").click()
    expect(section.get_by_role("rowheader", name="<i>y")).to_be_visible()
    with page.expect_download() as download:
        section.get_by_role("link", name="Download it as CSV").click()
    assert download.value.suggested_filename.endswith("-relativities.csv")


def test_from_upload_to_prediction(page, awkward_csv):
    choose_file(page, awkward_csv)
    press(page, "Upload")
    expect(page.get_by_text("separated by comma")).to_be_visible()
    page.get_by_label("Column to predict").select_option("가격")
    expect(page.get_by_role("heading", name="The target, 가격")).to_be_visible()
    assert load_charts(page) >= 10
    press(page, "Train")

    expect(page.locator("#summary li").first).to_have_text(
        "<b>x: higher values raise the prediction"
    )
    assert load_charts(page) >= 12
    page.get_by_label("<b>x", exact=True).fill("1.5")
    page.get_by_label("_it's", exact=True).fill("-1")
    page.get_by_label("구", exact=True).select_option("<i>y")
    press(page, "Predict")
    shown = float(page.locator("#prediction strong").inner_text())
    expect(page.locator("#prediction")).to_contain_text("90% prediction interval")
    expect(page.locator("#prediction")).to_contain_text("What moves it most: ")
    assert page.locator("main :is(b, i, u, s, em)").count() == 0

    command = page.locator("#curl").inner_text()
    assert '"<b>x":1.5' in command
    answer = subprocess.run(
        ["sh", "-c", f"export no_proxy=127.0.0.1\n{command}"], capture_output=True, check=True
    )
    assert json.loads(answer.stdout)["predictions"] == [pytest.approx(shown, rel=1e-3)]


def test_a_dropped_file_that_is_ambiguous_is_settled_in_the_form(page, console_errors):
    page.goto("/")
    drop_file(page, "day,zip\n01/02/2024,10\n03/04/2024,20\n")
    expect(page.locator("#upload [role=alert]")).to_contain_text("Date order")
    assert "422" in console_errors.pop()
    page.get_by_label("Date order").select_option(label="dmy")
    press(page, "Upload")
    expect(page.get_by_role("cell", name="2024-02-01")).to_be_visible()

    unfold(page, "Correct the reading")
    page.get_by_label("Date order").select_option(label="mdy")
    page.get_by_label("Read this column").select_option("zip")
    page.get_by_label("As", exact=True).select_option("category")
    press(page, "Read the file again")
    expect(page.get_by_role("cell", name="2024-01-02")).to_be_visible()
    expect(page.locator("th", has_text="zip")).to_contain_text("category")
    press(page, "Delete the earlier reading")
    expect(page.get_by_text("is still kept")).to_have_count(0)


def test_the_options_reach_the_spec(page, client, console_errors):
    page.goto("/datasets/diabetes")
    unfold(page, "Options", "Features", "Penalty", "Split")
    page.get_by_label("Polynomial").fill("bmi")
    press(page, "Train")
    expect(page.locator("#train [role=alert]")).to_contain_text('like this: {"column": 2}')

    page.get_by_label("Polynomial").fill('{"bmi": 2}')
    page.locator("[data-path='features.exclude'] summary").click()
    page.get_by_role("checkbox", name="s4").check()
    page.locator("[data-path='penalty.kind']").select_option(label="ridge")
    page.get_by_label("Lambda").fill("1, .1")
    page.get_by_label("Shuffle").select_option(label="no")
    spec = trained_model(page, client)["spec"]
    assert (spec["penalty"]["kind"], spec["split"]["shuffle"]) == ("ridge", False)
    assert spec["penalty"]["lambda"] == [1, 0.1]
    assert spec["features"]["polynomial"] == {"bmi": 2}
    assert "s4" in spec["features"]["exclude"]


def trained_model(page, client):
    press(page, "Train")
    page.wait_for_url("**/models/*")
    return client.get("/api/v1/models/" + page.url.rpartition("/")[2]).json()


def test_an_untouched_form_trains_the_default_model_and_a_penalty_a_classical_one(page, client):
    page.goto("/datasets/diabetes")
    assert trained_model(page, client)["terms"]
    expect(page.get_by_alt_text("Chart: Effect of bmi", exact=True)).to_be_visible()

    page.goto("/datasets/diabetes")
    unfold(page, "Options", "Penalty")
    page.locator("[data-path='penalty.kind']").select_option(label="elastic net")
    assert trained_model(page, client)["terms"] is None


@pytest.mark.parametrize(
    "options",
    [
        {"features": {"monotone": {"bmi": "increasing"}, "exclude": ["s1"]}, "cv": {"folds": 3}},
        {"penalty": {"kind": "elastic_net"}},
        {"penalty": {"kind": "ridge", "lambda": [1, 0.1]}, "split": {"shuffle": False}},
    ],
)
def test_training_again_keeps_the_options(page, client, options):
    job = client.post("/api/v1/jobs?wait=280", json={"dataset": "diabetes", **options}).json()
    first = client.get(f"/api/v1/models/{job['model_id']}").json()
    client.delete(f"/api/v1/models/{job['model_id']}")
    page.goto(f"/jobs/{job['id']}")
    page.get_by_role("link", name="Train again").click()
    page.wait_for_load_state()
    assert trained_model(page, client)["spec"] == first["spec"]


def test_a_text_is_shown_by_its_words_and_can_be_tried(page, train, upload):
    lines = ["remark,price"]
    for row in range(400):
        word, price = [("sunny", 30), ("damp", 10), ("plain", 20)][row % 3]
        lines.append(f"flat {row} is {word} inside,{price + row % 7 / 10}")
    page.goto(f"/models/{train(dataset=upload(chr(10).join(lines)), target='price')}")
    expect(page.locator("#summary li")).to_contain_text(re.compile("sunny.* raises and .*damp"))
    page.get_by_label("remark", exact=True).fill("This one is DAMP inside, is damp")
    press(page, "Predict")
    assert float(page.locator("#prediction strong").inner_text()) == pytest.approx(10.3, abs=1)


def test_columns_are_paged_and_found(page):
    page.goto("/datasets/breast_cancer")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("13 to 24 of 31")).to_be_visible()
    page.get_by_label("Column to find").fill("worst symmetry")
    press(page, "Find")
    expect(page.get_by_alt_text("Chart: worst symmetry")).to_be_visible()


def test_a_running_job_draws_its_loss_and_can_be_cancelled(page, client):
    solver = {"kind": "gradient_descent", "epochs": 100}
    spec = {"dataset": "breast_cancer", "solver": solver, "cv": {"repeats": 20}}
    job = client.post("/api/v1/jobs", json=spec).json()
    try:
        page.goto(f"/jobs/{job['id']}")
        expect(page.locator("#following img")).to_have_attribute("src", re.compile("(loss=.*){2}"))
        expect(page.locator("#status")).to_have_text("running")
        press(page, "Cancel")
        expect(page.get_by_text("The job was cancelled")).to_be_visible()
    finally:
        client.post(f"/api/v1/jobs/{job['id']}/cancel")


def test_the_threshold_slider_works_by_keyboard(page, models):
    page.goto(f"/models/{models['binomial']}")
    page.get_by_role("slider", name="Threshold").press("Home")
    expect(page.locator("#at-threshold")).to_contain_text(re.compile(r"finds (\d+) of the \1 "))
    expect(page.locator("#confusion_matrix img")).to_have_attribute("src", re.compile(r"=0\.0$"))
    expect(page.locator("#curl")).to_contain_text("reasons=3&threshold=0'")
    field = page.get_by_label("<b>x", exact=True)
    field.fill("-2")
    field.press("Enter")
    expect(page.locator("#prediction strong")).to_have_text("<u>yes")


def test_versions_are_compared_promoted_rolled_back_and_deleted(page, client, train_awkward):
    for kind in ("lasso", "ridge"):
        train_awkward("가격", name="clicked", penalty={"kind": kind})
    page.goto("/names/clicked")
    live = page.locator("tr", has=page.locator(".live"))
    expect(page.locator("#newest")).to_contain_text("On 24 rows that neither was trained on")
    press(page, "Promote version 2")
    expect(live).to_contain_text("clicked@2")
    expect(page.locator("#newest h2")).to_have_count(0)
    assert client.get("/api/v1/models/clicked").json()["version"] == 2
    press(page, "Roll back to version 1")
    expect(live).to_contain_text("clicked@1")

    page.get_by_label("Tick all").check()
    press(page, "Compare the ticked models")
    expect(page.get_by_text("tested on the same 24 rows")).to_be_visible()
    assert load_charts(page) == 4

    page.goto("/names/clicked")
    press(page, "Delete the model clicked@2")
    expect(page.get_by_role("link", name="clicked@2")).to_have_count(0)
    assert client.get("/api/v1/models/clicked@2").status_code == 404


def test_no_page_overflows_a_narrow_screen(page, awkward, models, default_models):
    page.set_viewport_size({"width": 340, "height": 700})
    paths = ["/", "/datasets", f"/datasets/{awkward}?target=sold", "/jobs", "/models", "/names"]
    paths += [f"/models/{model}" for model in (*models.values(), *default_models.values())]
    paths += ["/compare?" + "&".join(f"model={model}" for model in models.values())]
    for path in paths:
        page.goto(path)
        expect(page.get_by_text("Looking through the columns")).to_be_hidden()
        page.evaluate("document.querySelectorAll('details').forEach((fold) => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, path


def test_the_downloaded_report_opens_offline(page, models, tmp_path):
    page.goto(f"/models/{models['multinomial']}")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the report").click()
    download.value.save_as(tmp_path / "report.html")
    charts = load_charts(page)
    page.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.get_by_text("picks the right class")).to_be_visible()
    assert load_charts(page) == charts


def test_signing_in_opens_the_pages_and_their_charts(page, make_client):
    server = make_client(api_keys=["a-key-for-the-browser-test"])
    page.goto(str(server.base_url.join("/datasets/iris")))
    page.get_by_label("API key").fill("a-key-for-the-browser-test")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="The target")).to_be_visible()
    assert load_charts(page) == 8
    press(page, "Train")
    expect(page.locator("#status")).to_have_text("queued")
    press(page, "Sign out")
    page.goto(str(server.base_url.join("/jobs")))
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
