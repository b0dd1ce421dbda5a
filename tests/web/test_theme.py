"""The colours that Chromium paints, in the dark theme and on paper."""

import io

import numpy as np
import pytest
from matplotlib.image import imread

pytestmark = pytest.mark.browser


def brightness(locator):
    """Of its ground, its darkest pixel and its lightest."""
    locator.scroll_into_view_if_needed()
    locator.evaluate("(element) => element.decode?.()")
    pixels = imread(io.BytesIO(locator.screenshot()))[2:-2, 2:-2, :3].mean(axis=2)
    return np.median(pixels), pixels.min(), pixels.max()


@pytest.mark.parametrize("saved", [False, True])
def test_a_page_and_its_charts_are_dark_on_a_dark_screen_and_light_on_paper(
    page, client, models, tmp_path, saved
):
    address, report = f"/models/{models['binomial']}", tmp_path / "report.html"
    if saved:
        report.write_bytes(client.get(f"/api/v1{address}/report.html").content)
    page.emulate_media(color_scheme="dark")
    page.goto(report.as_uri() if saved else address)
    parts = [page.locator("#summary"), page.locator("#roc img")]
    for ground, _, lightest in map(brightness, parts):
        assert ground < 0.2 and lightest > 0.8
    page.emulate_media(media="print")
    for ground, darkest, _ in map(brightness, parts):
        assert ground > 0.9 and darkest < 0.3


def test_the_api_page_follows_the_theme(page):
    page.goto("/docs")
    assert brightness(page.locator(".information-container"))[0] > 0.9
    page.emulate_media(color_scheme="dark")
    page.wait_for_selector("html.dark-mode")
    assert brightness(page.locator(".information-container"))[0] < 0.2
