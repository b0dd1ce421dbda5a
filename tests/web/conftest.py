import shutil
from datetime import datetime, timedelta

import numpy as np
import pytest

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def awkward_csv():
    """Names that are markup, a formula, Korean, or hidden from a Matplotlib legend."""
    random = np.random.default_rng(0)
    lines = ["<b>x,$x$,면적,_it's,구,가격,sold,grade"]
    for x, formula, area, quoted in random.normal(size=(120, 4)):
        district = random.choice(["강남", "<i>y", "종로"])
        price = 9 * x - 5 * formula + 3 * area + quoted + 4 * (district == "강남")
        sold = "<u>yes" if price + 4 * random.normal() > 3 else "no"
        grade = ["$a$", "<s>b", "다"][np.digitize(price + 4 * random.normal(), [-4, 5])]
        cells = [f"{value:.3f}" for value in (x, formula, area, quoted)]
        lines.append(",".join([*cells, district, f"{price + random.normal():.2f}", sold, grade]))
    return "\n".join(lines).encode()


@pytest.fixture(scope="session")
def awkward(upload, awkward_csv):
    return upload(awkward_csv, name="<em>homes")


@pytest.fixture(scope="session")
def train_awkward(train, awkward):
    def run(target, **spec):
        """A classical fit, unless `features` says otherwise."""
        features = {"exclude": sorted({"가격", "sold", "grade"} - {target})}
        features |= {"expand": "none"} | spec.pop("features", {})
        return train(dataset=awkward, target=target, features=features, **spec)

    return run


@pytest.fixture(scope="session")
def models(train_awkward):
    return {
        "gaussian": train_awkward("가격"),
        "binomial": train_awkward("sold"),
        "multinomial": train_awkward("grade"),
    }


@pytest.fixture(scope="session")
def default_models(train, train_awkward, upload):
    """`rides` peak at 17:00, and rise with warmth, more so in town. Wind works either way."""
    random = np.random.default_rng(1)
    lines = ["<b>at,warmth,<i>place,wind,unused,rides"]
    for hours in range(0, 4_500, 5):
        at, place = datetime(2024, 1, 1) + timedelta(hours=hours), random.choice(["town", "<u>bay"])
        warmth, wind, unused = random.uniform(-1, 1, 3)
        eta = np.cos((at.hour - 17) / 12 * np.pi) + 0.4 * (at.hour == 17)
        eta += warmth + 0.4 * wind if place == "town" else 0.2 * warmth - 0.4 * wind
        rides = 100 * np.exp(eta + random.normal() / 20)
        lines.append(f"{at},{warmth:.3f},{place},{wind:.3f},{unused:.3f},{rides:.1f}")
    rides = upload("\n".join(lines))
    return {
        "gaussian": train(dataset=rides, target="rides", split={"refit": True}),
        "binomial": train_awkward("sold", features={"expand": None}),
        "multinomial": train_awkward(
            "grade", features={"expand": None, "interactions": [["면적", "구"]]}
        ),
    }


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def console_errors():
    """A test that provokes an error removes it. Any that is left fails the test."""
    errors = []
    yield errors
    assert errors == []


@pytest.fixture
def page(browser, live_server, console_errors):
    from playwright.sync_api import expect

    def hear(message):
        if message.type in ("error", "warning"):
            console_errors.append(message.text)

    expect.set_options(timeout=120_000)
    with browser.new_context(base_url=live_server.url) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.on("console", hear)
        page.on("pageerror", lambda error: console_errors.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page


@pytest.fixture(scope="session")
def cox_model(train, upload):
    random = np.random.default_rng(2)
    lines = ["dose,days,died"]
    for dose in random.normal(size=300):
        days = 100 * random.exponential(np.exp(-dose))
        lines.append(f"{dose:.3f},{min(days, 200):.2f},{int(days < 200)}")
    spec = {"family": "cox", "event_column": "died", "penalty": {"kind": "none"}}
    return train(dataset=upload("\n".join(lines)), target="days", **spec)
