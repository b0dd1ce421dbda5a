"""A model's page in Chromium: whatever is shown belongs to what the controls say."""

import json
import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def predict(page):
    page.get_by_role("button", name="Predict", exact=True).click()
    expect(page.locator("#prediction strong")).to_be_visible()


def request_of_curl(page):
    command = page.locator("#curl").text_content()
    return re.search(r"curl '(\S+)'", command)[1], json.loads(command.splitlines()[-2])


def answer_of_curl(page, client):
    address, body = request_of_curl(page)
    return client.post(address, json=body).json()


def figure(text):
    return float(re.sub("[×+,]", "", text).replace("−", "-"))


def bars(page):
    """By column: its figure, and its bar's width."""
    return {
        row.locator("th").evaluate("(cell) => cell.firstChild.textContent"): (
            figure(row.locator(".number").inner_text()),
            row.locator(".bar div").bounding_box()["width"],
        )
        for row in page.locator(".contributions tr").all()
    }


def test_each_contribution_is_drawn_and_an_edit_takes_the_answer_away(page, client, models):
    page.goto(f"/models/{models['gaussian']}")
    page.get_by_label("<b>x", exact=True).fill("2")
    page.get_by_label("$x$", exact=True).fill("1")
    predict(page)
    expect(page.locator("#prediction")).to_contain_text("most: <b>x (up), $x$ (down)")
    own, drawn = answer_of_curl(page, client)["explanations"][0]["contributions"], bars(page)
    assert list(drawn) == ["<b>x", "$x$"]
    for name, (size, width) in drawn.items():
        assert size == pytest.approx(own[name], rel=0.01)
        assert width / drawn["<b>x"][1] == pytest.approx(abs(own[name] / own["<b>x"]), abs=0.02)

    page.get_by_label("$x$", exact=True).fill("0")
    expect(page.locator("#prediction")).to_be_empty()
    assert request_of_curl(page)[1]["rows"][0]["$x$"] == 0


def test_the_bars_of_many_classes_agree_with_the_reasons(page, client, models):
    page.goto(f"/models/{models['multinomial']}")
    page.get_by_label("<b>x", exact=True).fill("0.5")
    predict(page)
    reason = answer_of_curl(page, client)["reasons"][0][0]
    assert bars(page)["<b>x"][0] == pytest.approx(2.718282 ** reason["contribution"], rel=0.01)


def test_after_back_the_command_is_that_of_the_form(page, client, models):
    page.goto(f"/models/{models['binomial']}")
    page.get_by_label("<b>x", exact=True).fill("-1.5")
    page.get_by_role("slider").press("Home")
    predict(page)
    page.goto("/names")
    page.go_back()
    expect(page.get_by_label("<b>x", exact=True)).to_have_value("-1.5")
    expect(page.locator("#curl")).to_contain_text('"<b>x":-1.5')
    at = page.get_by_role("slider").input_value()
    expect(page.locator("#threshold-value")).to_have_text(at)
    expect(page.locator("#at-threshold")).to_contain_text(f"At {at},")
    predict(page)
    (label,) = answer_of_curl(page, client)["predictions"]
    expect(page.locator("#prediction strong")).to_have_text(label)


def test_an_answer_that_is_overtaken_by_an_edit_is_not_shown(page, client, models):
    page.goto(f"/models/{models['gaussian']}")
    field, held = page.get_by_label("<b>x", exact=True), []
    page.route("**/predict?*", lambda route: held.append(route), times=1)
    field.fill("1")
    with page.expect_request("**/predict?*"):
        field.press("Enter")
    field.fill("-1")
    held[0].continue_()
    shown = figure(page.locator("#prediction strong").inner_text())
    assert answer_of_curl(page, client)["predictions"] == [pytest.approx(shown, rel=1e-3)]


@pytest.mark.parametrize("failing", ["**/threshold?*", "**/confusion_matrix.svg?*"])
def test_a_failed_slider_request_leaves_no_old_scores(page, models, console_errors, failing):
    page.goto(f"/models/{models['binomial']}")
    predict(page)
    page.route(failing, lambda route: route.abort())
    page.get_by_role("slider").press("Home")
    alert, scores = page.locator("#threshold-card [role=alert]"), page.locator("#at-threshold")
    expect(alert).to_contain_text(re.compile("can't be reached|couldn't be drawn"))
    expect(scores).to_be_hidden()
    expect(page.locator("#confusion_matrix img")).to_be_hidden()
    expect(page.locator("#prediction")).to_be_empty()
    assert "ERR_FAILED" in console_errors.pop()

    page.unroute(failing)
    alert.get_by_role("button", name="Try again").click()
    expect(scores).to_contain_text("At 0,")
    expect(page.locator("#confusion_matrix img")).to_be_visible()
    page.get_by_role("button", name="Back to the model's").click()
    expect(scores).to_contain_text("At 0.5,")
    expect(page.locator("#curl")).not_to_contain_text("threshold")


def test_a_failed_prediction_leaves_no_old_answer(page, models, console_errors):
    page.goto(f"/models/{models['gaussian']}")
    predict(page)
    page.route("**/predict?*", lambda route: route.abort())
    page.get_by_role("button", name="Predict", exact=True).click()
    expect(page.locator("#predict [role=alert]")).to_contain_text("can't be reached")
    expect(page.locator("#prediction")).to_be_empty()
    assert "ERR_FAILED" in console_errors.pop()


def test_a_cox_model_gives_survival_at_the_times_typed(page, client, cox_model):
    page.goto(f"/models/{cox_model}")
    page.get_by_label("dose", exact=True).fill("1")
    times = page.get_by_label("Survival at these times")
    times.fill("0,5")
    assert not times.evaluate("(field) => field.validity.valid")
    times.fill("10, 50.5")
    predict(page)
    early, late = answer_of_curl(page, client)["survival"][0]
    expect(page.locator("#prediction")).to_contain_text(f"{early:.1%} at 10, {late:.1%} at 50.5")
    page.get_by_alt_text("Survival of this row").evaluate("(chart) => chart.decode()")


def test_a_headline_number_keeps_to_one_line_on_a_phone(page, train, upload):
    rows = (f"{row % 17},{(row % 17 + row % 5) * 7.1e9}" for row in range(100))
    model = train(dataset=upload("\n".join(["x,y", *rows])), target="y", penalty={"kind": "none"})
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(f"/models/{model}")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.locator(".tiles dd").evaluate_all(
        """(figures) => figures.every((figure) => {
            const range = document.createRange();
            range.selectNode(figure.firstChild);
            return range.getClientRects().length === 1 && figure.scrollWidth <= figure.clientWidth;
        })"""
    )


def test_a_long_name_leaves_its_figures_in_view(page, train, upload):
    rows = "".join(f"{n % 7},{n % 7 + n % 3}\n" for n in range(40))
    model = train(
        dataset=upload(f"{'long_' * 30},y\n{rows}"), target="y", penalty={"kind": "lasso"}
    )
    page.goto(f"/models/{model}")
    table = page.locator(".scroll", has_text="(intercept)")
    assert table.evaluate("(table) => table.scrollWidth <= table.clientWidth")


def test_an_answer_that_is_not_the_likelier_class_says_why(page, models):
    page.goto(f"/models/{models['binomial']}")
    for threshold, count in [("0", 1), ("1", 0)]:
        page.locator("#threshold").fill(threshold)
        predict(page)
        expect(page.get_by_text("This isn't the likelier class")).to_have_count(count)
