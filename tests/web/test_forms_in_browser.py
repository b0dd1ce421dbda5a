"""Uploading, correcting and training: a form sends what it shows, after Back and a failure too."""

import re

import pytest
from playwright.sync_api import expect

from tests.web.steps import choose_file, drop_file, press, shown_alert, unfold

pytestmark = pytest.mark.browser

AMBIGUOUS = "day,n\n01/02/2024,10\n03/04/2024,20\n"


def shown_rows(page, client):
    return client.get(f"/api/v1/datasets/{page.url.rpartition('/')[2]}/rows").json()["rows"]


def correct(page, column, type=None, gap=""):
    unfold(page, "Correct the reading")
    page.get_by_label("Read this column").select_option(column)
    page.get_by_label("As", exact=True).select_option(type or "")
    page.get_by_label("With this value as missing").fill(gap)
    with page.expect_navigation():
        press(page, "Read the file again")


def sent_spec(page, button="Train"):
    """The request is held back, so nothing is trained."""
    page.route("**/api/v1/jobs", lambda route: route.fulfill(json={"id": "held"}), times=1)
    page.route("**/jobs/held*", lambda route: route.fulfill(body="", content_type="text/html"))
    with page.expect_request("**/api/v1/jobs") as request:
        press(page, button)
    page.wait_for_url("**/jobs/held*")
    return request.value.post_data_json


def test_a_correction_changes_its_column_and_no_other(page, client, upload):
    cells = ["1,116", "0,756", "<0,75", "n.n.", "Spur", "2,204"]
    text = "dose;width;count\n" + "".join(f"{c};{n}.5;{n}\n" for n, c in enumerate(cells * 3))
    page.goto(f"/datasets/{upload(text, name='lab')}")
    before = shown_rows(page, client)
    assert before[0]["dose"] == "1,116"
    expect(page.get_by_text("Set its type to number to read every number that")).to_be_visible()
    correct(page, "dose", "number")
    after = shown_rows(page, client)
    assert [row["dose"] for row in after[:2]] == [1.116, 0.756]
    assert [row | {"dose": 0} for row in after] == [row | {"dose": 0} for row in before]
    expect(page.get_by_role("heading", name="lab (correction 1)")).to_be_visible()
    expect(page.locator("#correction li")).to_have_text([re.compile("'dose' is a number in pl")])


def test_corrections_add_up_and_one_that_matches_nothing_says_so(page, client, upload):
    text = 'day,"two\nlines",size\n01/02/2024,1,-9\n03/04/2024,2,4\n'
    page.goto(f"/datasets/{upload(text, date_order='dmy')}")
    correct(page, "two\nlines", "category")
    correct(page, "size", gap="-9")
    assert shown_rows(page, client)[0] == {"day": "2024-02-01", "two\nlines": "1", "size": None}
    expect(page.locator("#correction li")).to_have_text(["'size' has 1 more missing value."])
    correct(page, "size", gap="-99")
    expect(page.locator("#correction.error")).to_contain_text("changed nothing")


def test_one_files_options_are_not_applied_to_the_next(page, console_errors):
    page.goto("/")
    order = page.get_by_label("Date order")
    drop_file(page, AMBIGUOUS)
    expect(order).to_have_attribute("aria-invalid", "true")
    expect(shown_alert(page)).to_contain_text("“Date order”")
    order.select_option(label="dmy")
    press(page, "Upload")
    expect(page.get_by_role("cell", name="2024-02-01")).to_be_visible()
    page.go_back()
    drop_file(page, AMBIGUOUS.replace("2024", "2023"))
    expect(order).to_have_attribute("aria-invalid", "true")
    expect(order).to_have_value("")
    assert all("422" in console_errors.pop() for _ in range(2))


def test_an_upload_that_breaks_off_says_so_and_can_be_repeated(page, console_errors):
    choose_file(page, b"a,b\n1,2\n3,4\n")
    page.route("**/api/v1/datasets?*", lambda route: route.abort(), times=1)
    page.route("**/api/v1/datasets", lambda route: route.abort(), times=1)
    press(page, "Upload")
    expect(shown_alert(page)).to_contain_text("can't be reached")
    page.unroute_all()
    press(page, "Upload")
    expect(page.get_by_text("2 rows, 2 columns")).to_be_visible()
    assert "ERR_FAILED" in console_errors.pop()


def test_suggestions_are_for_the_chosen_target_and_join_what_was_typed(page):
    page.goto("/datasets/hitters")
    suggested = page.get_by_role("button", name="Train with these suggestions")
    expect(suggested).to_be_visible()
    held = []
    page.route("**/exploration?*", lambda route: held.append(route))
    with page.expect_request("**/exploration?*"):
        page.get_by_label("Column to predict").select_option("League")
    page.get_by_label("Name", exact=True).fill("typed")
    expect(suggested).to_have_count(0)
    held.pop().continue_()
    spec = sent_spec(page, "Train with these suggestions")
    assert spec.items() >= {"target": "League", "name": "typed", "family": "binomial"}.items()


def test_a_profile_that_fails_to_arrive_can_be_asked_for_again(page, console_errors):
    page.route("**/exploration", lambda route: route.fulfill(status=502, body="<h1>"), times=1)
    page.goto("/datasets/iris")
    expect(shown_alert(page)).to_contain_text("The server failed (502)")
    press(page, "Try again")
    expect(page.get_by_role("heading", name="The target")).to_be_visible()
    expect(shown_alert(page)).to_have_count(0)
    assert "502" in console_errors.pop()


def test_back_keeps_every_option_and_shows_it(page):
    page.goto("/datasets/hitters")
    page.get_by_label("Column to predict").select_option("Hits")
    page.locator("[data-path='features.exclude'] summary").click()
    page.get_by_role("checkbox", name="Salary").check()
    unfold(page, "Options", "Penalty", "Split")
    page.get_by_label("Lambda").fill("0.5")
    page.get_by_label("Group column").select_option("Years")
    spec = {"dataset": "hitters", "target": "Hits", "features": {"exclude": ["Salary"]}}
    spec |= {"penalty": {"lambda": 0.5}, "split": {"group_column": "Years"}}
    assert sent_spec(page) == spec
    page.go_back()
    expect(page.get_by_label("Lambda")).to_be_visible()
    expect(page.get_by_text("2 set")).to_be_visible()
    assert sent_spec(page) == spec


def test_a_failed_job_is_trained_again_from_its_options(page, client):
    solver = {"kind": "gradient_descent", "learning_rate": 50, "epochs": 100}
    spec = {"dataset": "diabetes", "target": "bmi", "name": "again", "solver": solver}
    spec |= {"split": {"group_column": "age"}, "features": {"exclude": ["s1"]}}
    job = client.post("/api/v1/jobs?wait=280", json=spec).json()
    assert job["status"] == "failed"
    page.goto(f"/jobs/{job['id']}")
    expect(page.get_by_text("diverged at “Learning rate” 50")).to_be_visible()
    page.get_by_role("link", name="Train again").click()
    expect(page.get_by_label("Learning rate")).to_be_visible()
    assert sent_spec(page) == spec


def test_an_error_marks_its_field(page, console_errors):
    page.goto("/datasets/diabetes")
    unfold(page, "Options", "Penalty", "Split", "Model")
    for label, typed, words in [
        ("Lambda", "0,5", "write 0.5 for one number"),
        ("Test size", "0,3", "“0,3” is not a number"),
        ("Test size", "2", "“Test size”: Input should be less than 1"),
        ("Name", "two words", "“Name” takes up to 64"),
        ("Tweedie power", "1.5", "“Tweedie power”"),
    ]:
        field = page.get_by_label(label, exact=True)
        field.fill(typed)
        unfold(page, "Options")
        press(page, "Train")
        expect(shown_alert(page)).to_contain_text(words)
        expect(page.locator("[aria-invalid]")).to_have_count(1)
        expect(field).to_be_focused()
        page.locator("#train > details").evaluate("(options) => options.open = true")
        field.fill("")
    page.get_by_label("Group column").select_option("sex")
    press(page, "Train")
    expect(page.get_by_label("Group column")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Group column").select_option("")
    page.get_by_label("Family").select_option(label="cox")
    press(page, "Train")
    expect(page.get_by_label("Event column")).to_be_focused()
    assert all("422" in console_errors.pop() for _ in range(5))
    page.get_by_label("Lambda").fill("0, 5,0.1;1e-3")
    assert sent_spec(page)["penalty"] == {"lambda": [0, 5, 0.1, 0.001]}


def test_a_refused_download_and_an_ended_session_are_put_in_words(
    page, make_client, console_errors
):
    key = "a-key-for-the-browser-test"
    server = make_client(api_keys=[key])
    page.goto(str(server.base_url.join("/datasets/iris")))
    page.get_by_label("API key").fill(key)
    press(page, "Sign in")
    page.wait_for_load_state("networkidle")
    link = "<p><a href='/api/v1/models/gone/export?format=onnx'>ONNX</a></p>"
    page.locator("main").evaluate(
        "(main, link) => main.insertAdjacentHTML('beforeend', link)", link
    )
    page.get_by_role("link", name="ONNX").click()
    expect(shown_alert(page)).to_have_text("There is no model 'gone'. It may have been deleted.")

    page.context.clear_cookies()
    press(page, "Train")
    expect(page.locator("#train [role=alert]")).to_contain_text("no longer signed in")
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Sign in again").click()
    popup.value.get_by_label("API key").fill(key)
    with popup.value.expect_navigation():
        press(popup.value, "Sign in")
    press(page, "Train")
    expect(page.locator("#status")).to_have_text("queued")
    assert all(re.search("40[14]", error) for error in console_errors)
    console_errors.clear()
