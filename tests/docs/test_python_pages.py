import re
from pathlib import Path

import numpy as np
import pytest

PROJECT = Path(__file__).parents[2]

pytestmark = pytest.mark.filterwarnings("ignore::glmserve.GlmserveWarning")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)


def run(sources, server):
    """The variables that they leave."""
    script = "\n".join(sources).replace("http://127.0.0.1:8000", server.url)
    exec(script, found := {})
    return found


def test_the_life_of_a_model(live_server):
    page = run(blocks("docs/lifecycle.md", "python"), live_server)

    assert [column["name"] for column in page["drift"]["columns"] if column["drifted"]] == ["km"]
    assert page["drift"]["rows"] == 2001 and page["drift"]["columns"][0]["effect"] < 0
    assert page["comparison"]["verdict"] == "better"
    assert page["client"].versions("rents")["live_version"] == 2
    for model, discount in ((page["first"], 0.05), (page["service"], 0.02)):
        rent = model.predict(page["flat"]).loc["12 Mill Lane", "prediction"]
        assert rent == pytest.approx(1220 * np.exp(-6 * discount), rel=0.02)


def test_the_same_life_from_the_command_line(run_blocks, live_server, tmp_path):
    page = run(blocks("docs/lifecycle.md", "python")[:1], live_server)
    for month in ("january", "february"):
        page[month].to_csv(tmp_path / f"{month}.csv", index=False)

    (shown,) = run_blocks(blocks("docs/lifecycle.md", "sh"), live_server)

    assert re.search(r"^km .* drifted", shown, re.MULTILINE)
    assert re.search(r"rents@2 .* live", shown)


def test_the_manual(live_server, capsys):
    page = run(blocks("docs/python.md", "python"), live_server)

    assert "missing_column" in capsys.readouterr().out
    served = page["served"].predict(page["X"])["prediction"]
    assert (served == page["search"].predict(page["X"])).all() and page["search"].best_score_ > 0.8
