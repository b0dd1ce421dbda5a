"""Lists and a name's page: what is shown is current, and a button acts on what is shown."""

import re

import pytest
from playwright.sync_api import expect

from tests.store.samples import predictor
from tests.web.steps import press, shown_alert

pytestmark = pytest.mark.browser


@pytest.fixture
def site(make_client, page):
    """An empty server with no worker. `site.add` stores a model, and `site.visit` opens a page."""
    client = make_client()

    def add(name=None, target="y"):
        model = predictor().model_copy(update={"target": target})
        return client.app.state.services.store.models.add_imported(model, name).id

    client.add = add
    client.visit = lambda path: page.goto(str(client.base_url.join(path)))
    client.live = lambda name: client.get(f"/api/v1/names/{name}").json()["live_version"]
    return client


def titles(page):
    return page.locator("tbody th > a")


def tick(page, title):
    return page.get_by_role("checkbox", name=f"Tick {title}")


def test_a_page_that_is_out_of_date_changes_nothing(page, site, console_errors):
    for version in range(1, 5):
        site.add("price")
        site.post("/api/v1/names/price/promote", json={"version": min(version, 3)})
    site.visit("/names/price")
    site.post("/api/v1/names/price/promote", json={"version": 4})
    press(page, "Roll back to version 2")
    expect(shown_alert(page)).to_contain_text("serves version 4, and not version 3")
    expect(page.get_by_role("button", name="Roll back to version 3")).to_be_visible()

    site.post("/api/v1/names/price/rollback")
    press(page, "Promote version 1")
    expect(page.locator("tr", has=page.locator(".live"))).to_contain_text("price@3")
    assert site.live("price") == 3
    assert all("409" in console_errors.pop() for _ in range(2))


def test_force_is_offered_only_after_a_refusal_and_its_reason(page, site, console_errors):
    site.add("price"), site.add("price", target="weight"), site.add("lone")
    site.visit("/names/price")
    expect(page.locator("tr", has_text="price@2")).to_contain_text("Predicts weight")
    press(page, "Promote version 2")
    expect(shown_alert(page)).to_contain_text(re.compile("would break the clients.*'weight'"))
    assert site.live("price") == 1
    press(page, "Promote it anyway")
    expect(page.get_by_text("serves version 2")).to_be_visible()

    site.visit("/models")
    expect(page.locator("tr:has(.live) th > a")).to_have_text(["lone@1", "price@2"])
    with page.expect_event("dialog") as asked:
        press(page, "Delete the model lone@1")
    assert asked.value.message.startswith("This model is live")
    expect(shown_alert(page)).not_to_contain_text("force")
    press(page, "Delete it anyway")
    expect(titles(page)).to_have_text(["price@2", "price@1"])
    assert all("409" in console_errors.pop() for _ in range(2))


def test_ticks_stay_with_their_models_across_pages_searches_and_back(page, site):
    ids = [site.add(target=f"t{number:02}") for number in range(26)]
    site.visit("/models")
    tick(page, "t24").check()
    page.get_by_role("link", name="Next").click()
    tick(page, "t00").check()
    site.add(target="newer")
    page.go_back()
    expect(titles(page).first).to_contain_text("newer")
    expect(page.locator("tbody tr:has(:checked) th > a")).to_have_text(["t24, imported"])
    page.get_by_label("Search").fill("T07")
    expect(titles(page)).to_have_text(["t07, imported"])
    expect(page.locator("#selection")).to_contain_text("2 ticked, 2 not shown here")

    page.route("**/compare?*", lambda route: route.fulfill(body="", content_type="text/html"))
    press(page, "Compare the ticked models")
    page.wait_for_url(f"**/compare?model={ids[24]}&model={ids[0]}")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("T07")
    press(page, "Delete the ticked models")
    expect(page.locator("#selection")).to_be_hidden()
    left = {model["id"] for model in site.get("/api/v1/models").json()["items"]}
    assert set(ids) - left == {ids[0], ids[24]}


def test_deleting_many_keeps_a_live_model_and_says_so(page, site, console_errors):
    site.add("served"), site.add()
    site.visit("/models")
    page.get_by_label("Tick all").check()
    press(page, "Delete the ticked models")
    expect(shown_alert(page)).to_contain_text("served@1 (live)")
    expect(titles(page)).to_have_text(["served@1"])
    assert "409" in console_errors.pop()


def test_a_search_that_fails_dims_the_old_rows(page, site, console_errors):
    site.add("b"), site.add("a"), site.add("c")
    site.visit("/models")
    page.route("**/models?*", lambda route: route.abort(), times=1)
    page.get_by_label("Sort").select_option("oldest")
    expect(shown_alert(page)).to_contain_text("can't be reached")
    expect(page.locator("#list")).to_have_class("stale")
    page.get_by_label("Sort").select_option("name")
    expect(titles(page)).to_have_text(["a@1", "b@1", "c@1"])
    expect(shown_alert(page)).to_have_count(0)
    assert "ERR_FAILED" in console_errors.pop()


def test_jobs_update_in_their_list_and_in_many_tabs(page, site):
    site.visit("/jobs")
    job = site.post("/api/v1/jobs", json={"dataset": "iris"}).json()["id"]
    expect(page.locator("tbody .badge")).to_have_text("queued")
    tabs = [page.context.new_page() for _ in range(7)]
    for tab in tabs:
        tab.goto(str(site.base_url.join(f"/jobs/{job}")))
    press(page, "Cancel")
    expect(page.locator("tbody .badge")).to_have_text("cancelled")
    for tab in tabs:
        expect(tab.get_by_text("The job was cancelled")).to_be_visible()


@pytest.mark.parametrize("width", [340, 1200])
def test_a_long_name_leaves_the_buttons_on_screen(page, site, width):
    long, name = "W" * 200, "W" * 64
    site.add(name, long), site.add(name, long), site.add(target=long)
    text = f"x,{long}\n" + "".join(f"{row % 9 / 4},{row % 7 / 2}\n" for row in range(40))
    dataset = site.post("/api/v1/datasets", params={"name": long}, content=text).json()["id"]
    job = site.post("/api/v1/jobs", json={"dataset": dataset, "target": long, "name": name}).json()
    page.set_viewport_size({"width": width, "height": 700})
    lists = ["/", "/models", "/datasets", "/jobs", "/names", f"/names/{name}"]
    for path in [*lists, f"/jobs/{job['id']}", f"/datasets/{dataset}?target={long}"]:
        site.visit(path)
        expect(page.get_by_text("Looking through the columns")).to_be_hidden()
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        edges = page.get_by_role("button").evaluate_all(
            "(all) => all.map((button) => button.getBoundingClientRect().right)"
        )
        assert max(edges, default=0) <= width, path


def test_a_name_is_retrained_on_a_dataset_or_a_new_file(page, train, upload, console_errors):
    def text(rows):
        return "x,y\n" + "".join(
            f"{row % 17 / 2},{row % 17 + row % 5 / 3}\n" for row in range(rows)
        )

    train(dataset=upload(text(60)), target="y", name="refreshed", penalty={"kind": "none"})
    newer, unfit = upload(text(80), name="newer rows"), upload("a,b\n1,2\n3,4\n")
    page.goto("/names/refreshed")
    page.get_by_label("Dataset", exact=True).select_option(unfit)
    press(page, "Retrain on this dataset")
    expect(page.locator("#retrain [role=alert]")).to_contain_text("lacks 'x'")
    assert "422" in console_errors.pop()
    page.get_by_label("Dataset", exact=True).select_option(newer)
    press(page, "Retrain on this dataset")
    expect(page.locator("#list tr", has_text="refreshed@2")).to_contain_text("newer rows")

    file = {"name": "newest.csv", "mimeType": "text/csv", "buffer": text(90).encode()}
    page.get_by_label("Or a new file").set_input_files(file)
    press(page, "Retrain on this dataset")
    expect(page.locator("#list tr", has_text="refreshed@3")).to_contain_text("newest.csv")
    expect(page.locator("#list tr:has(.live)")).to_contain_text("refreshed@1")
