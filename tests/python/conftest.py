import subprocess
import sys
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest

import glmserve


@pytest.fixture(scope="session")
def remote(live_server):
    with glmserve.Client(live_server.url) as client:
        yield client


@pytest.fixture(scope="session")
def flats():
    """rent = 200 + 10 * area + 150 in York + 60 with a lift + 100 a year, and noise of 20."""
    random, count = np.random.default_rng(0), 400
    area, town = random.integers(30, 120, count), random.choice(["Leeds", "York"], count)
    lift, days = random.random(count) < 0.5, random.integers(0, 1000, count)
    rent = 200 + 10 * area + 150 * (town == "York") + 60 * lift + days / 3.65
    frame = pd.DataFrame(
        {
            "area": pd.array(area, "Int64"),
            "town": pd.Categorical(town),
            "lift": pd.array(lift, "boolean"),
            "listed": pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(days, "D"),
            "rent": rent + random.normal(0, 20, count),
        }
    )
    for row, column in enumerate(["area", "town", "lift", "listed"]):
        frame.loc[row, column] = None
    return frame


@pytest.fixture
def run_script(tmp_path):
    """Runs a script as people write them, with no `__main__` guard. Gives its output."""

    def run(source):
        (tmp_path / "script.py").write_text(dedent(source))
        command = [sys.executable, "-W", "error", "script.py"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=280)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run
