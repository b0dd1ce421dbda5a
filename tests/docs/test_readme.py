import csv
import re
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
README = (PROJECT / "README.md").read_text()
PAGES = sorted((PROJECT / "docs").glob("*.md"))


def test_the_quick_start_works(run_blocks, live_server, tmp_path):
    sales = [f"{area},{2000 * area + 3000 * (area % 7 - 3)}" for area in range(40, 240, 3)]
    (tmp_path / "houses.csv").write_text("\n".join(["area,price", *sales]))
    (tmp_path / "new-houses.csv").write_text("area\n100\n")
    # Installing is left to the acceptance and install stages of .ci/run.
    commands = re.sub(r"^(make|source) .*$", "", README, flags=re.MULTILINE)
    commands = re.sub(
        r"```python\n(.*?)```", r"```sh\npython <<'END'\n\1END\n```", commands, flags=re.DOTALL
    )

    blocks = re.findall(r"```sh\n(.*?)```", commands, re.DOTALL)
    _, by_curl, _, by_python = run_blocks(blocks, live_server)

    assert '"predictions":["setosa"]' in by_curl
    (row,) = csv.DictReader((tmp_path / "predictions.csv").read_text().splitlines())
    assert float(row["lower"]) < 200_000 < float(row["upper"])
    assert float(by_python.split()[-3]) == pytest.approx(float(row["prediction"]))


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"](docs/{page.name}) |" not in README] == []


@pytest.mark.parametrize("page", [PROJECT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+)[#)]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
