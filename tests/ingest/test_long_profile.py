import numpy as np
import pytest

from glmserve.profile.report import profile
from glmserve.table import Column, Table

ROWS, SAMPLE = 6_000, 1_000


@pytest.fixture(scope="module")
def table(files):
    random = np.random.default_rng(0)
    x = random.normal(size=ROWS)
    columns = {
        "row": np.arange(ROWS),
        "x": np.where(random.random(ROWS) < 0.1, "", x.round(5).astype(str)),
        "y": np.exp(x + random.normal(size=ROWS)).round(5) + 0.5,
        "count": random.poisson(3, ROWS),
        "day": np.datetime64("2020-01-01") + random.integers(900, size=ROWS),
        "id": [f"user_{number}" for number in random.permutation(ROWS)],
        "shop": [f"shop_{number}" for number in random.integers(2_000, size=ROWS)],
        "label": np.where(np.arange(ROWS) >= ROWS - 3, "rare", np.where(x > 0, "up", "down")),
        "once": np.arange(ROWS) == 4_321,
        "constant": np.ones(ROWS),
    }
    rows = [columns, *zip(*columns.values(), strict=True)]
    return files.read("".join(",".join(map(str, row)) + "\n" for row in rows)).table


def in_blocks(monkeypatch):
    monkeypatch.setattr("glmserve.sampling.SAMPLE_ROWS", SAMPLE)
    monkeypatch.setattr("glmserve.table.BLOCK_ROWS", 700)
    monkeypatch.setattr("glmserve.profile.tallies._LEVELS_AT_ONCE", 900)


@pytest.mark.parametrize("target", ["y", "label", None])
def test_counts_and_moments_are_exact_and_the_rest_is_close(table, monkeypatch, target):
    whole = profile(table, "ds", target)
    in_blocks(monkeypatch)
    found = profile(table, "ds", target)
    inexact = {"mean", "std", "skew", "quartiles", "target_correlation"}
    for own, expected in zip(found.columns, whole.columns, strict=True):
        assert own.model_dump(exclude=inexact) == expected.model_dump(exclude=inexact)
        for figure in ("mean", "std", "skew"):
            assert getattr(own, figure) == pytest.approx(getattr(expected, figure), abs=1e-9)
    assert found.columns[1].quartiles == pytest.approx(whole.columns[1].quartiles, abs=0.15)
    assert found.suggested_spec == whole.suggested_spec
    assert "profile_limited" in [warning.code for warning in found.warnings]
    if target:
        strengths = [one.columns[1].target_correlation for one in (found, whole)]
        assert strengths[0] == pytest.approx(strengths[1], abs=0.1)
        assert found.target.classes == whole.target.classes
        for own, expected in zip(found.target.transforms, whole.target.transforms, strict=True):
            assert (own.histogram, own.skew) == (expected.histogram, pytest.approx(expected.skew))


def test_many_distinct_numbers_are_estimated_closely():
    values = np.random.default_rng(0).integers(400_000, size=600_000) / 8
    (column,) = profile(Table([Column("x", "number", values)]), "ds", None).columns
    assert column.distinct == pytest.approx(len(np.unique(values)), rel=0.015)
