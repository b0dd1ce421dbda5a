"""A job whose rows don't fit its memory gives the model that it would give in memory."""

import errno
import os
import tracemalloc

import numpy as np
import psutil
import pytest

from glmserve import spill
from glmserve.errors import InvalidInput, Unavailable
from glmserve.glm.design import Design
from glmserve.prediction.scorer import Scorer
from glmserve.store.table_format import open_table, write_table
from glmserve.table import Column
from glmserve.training.plan import make_plan
from glmserve.training.run import train
from glmserve.training.size import refuse_if_too_large, within_memory
from tests.training.fits import simulate, spec_of, table_of, warnings_of

LITTLE = 200_000
LASSO = {"penalty": {"kind": "lasso"}}
AUTO = {"features": {"expand": "auto"}}
WEIGHTED = {"weight_column": "weight", "offset_column": "shift"}
COX, PLAIN = {"event_column": "event"}, {"penalty": {"kind": "none"}}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(spill, "BLOCK_ROWS", 257)


def awkward_table(family, rows=1_500, **more):
    data, random = simulate("gamma" if family == "cox" else family, rows), np.random.default_rng(1)
    if family == "cox":
        data["y"], data["event"] = data["y"].round(2), 1.0 * (random.random(rows) < 0.7)
    data["weight"] = random.integers(0, 4, rows) * 1.0
    data["shift"] = random.uniform(0.1, 0.6, rows)
    data["shop"] = random.integers(0, 150, rows) * 1.0
    data["id"] = random.permutation(rows) + 5_000.0
    data["row"] = np.arange(rows) + 1.0
    data["x2"][17] = 4e4
    return table_of(data | more)


def stored(table, folder):
    with (path := folder / "table").open("wb") as file:
        write_table(table, file.write)
    mapped = open_table(path)
    path.unlink()
    return mapped


def trained(table, spec, folder=None, memory=LITTLE):
    if folder is None:
        return make_plan(table, spec), train(table, spec, lambda progress: None, 1)[0]
    with within_memory(table, spec, memory, folder):
        assert spill.is_on()
        return make_plan(table, spec), train(table, spec, lambda progress: None, 2)[0]


def folds_by_row(plan):
    return [folds.segment[np.argsort(plan.train)].tolist() for folds in plan.folds]


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("binomial", LASSO | WEIGHTED),
        ("binomial", LASSO | {"class_weight": "balanced", "threshold": {"rule": "f1"}}),
        ("binomial", LASSO | {"features": {"exclude": ["town", "member", "x1"]}}),
        ("gaussian", LASSO | WEIGHTED | {"cv": {"repeats": 2, "metric": "mae"}}),
        ("gaussian", {"penalty": {"kind": "none"}, "split": {"group_column": "shop"}}),
        ("poisson", {"penalty": {"kind": "none"}, "exposure_column": "shift"}),
        ("gamma", LASSO | {"exposure_column": "shift", "split": {"time_column": "x0"}}),
        ("multinomial", LASSO | {"features": {"min_target_correlation": 0.03}}),
        (
            "gaussian",
            LASSO
            | {
                "features": {
                    "splines": ["x0"],
                    "interactions": [["town", "member"], ["x1", "town"]],
                }
            },
        ),
        ("binomial", AUTO | WEIGHTED),
        ("gaussian", AUTO | {"split": {"group_column": "shop", "refit": True}}),
        ("multinomial", AUTO),
        ("cox", COX | LASSO | WEIGHTED),
        ("cox", COX | LASSO | {"features": {"exclude": ["town", "member", "x1"]}}),
        ("cox", COX | LASSO | {"cv": {"metric": "concordance"}, "weight_column": "shift"}),
        ("cox", COX | PLAIN | WEIGHTED),
        ("cox", COX | PLAIN | {"split": {"group_column": "shop"}}),
        ("cox", COX | AUTO | WEIGHTED),
        ("cox", COX | AUTO | {"split": {"time_column": "x0", "refit": True}}),
    ],
)
def test_the_answer_is_that_of_a_job_in_memory(family, options, small_blocks, tmp_path):
    table = stored(awkward_table(family), tmp_path)
    split = {"test_size": 0.2} | options.get("split", {})
    spec = spec_of(family=family, **options | {"split": split})
    (plan, whole), (spilled_plan, spilled) = trained(table, spec), trained(table, spec, tmp_path)

    assert spilled_plan.train.tolist() == sorted(plan.train)
    assert spilled_plan.test.tolist() == sorted(plan.test)
    assert folds_by_row(spilled_plan) == folds_by_row(plan)
    assert spilled.facts.excluded == whole.facts.excluded
    assert spilled.cv.lambdas == pytest.approx(whole.cv.lambdas)
    # Passes in single precision round otherwise by blocks, and risk sets carry that to every row.
    assert spilled.cv.mean == pytest.approx(whole.cv.mean, rel=1e-5 if family == "cox" else 1e-6)
    assert spilled.facts.lambda_ == pytest.approx(whole.facts.lambda_)
    assert spilled.facts.convergence.converged
    etas = [Scorer(model.predictor).linear(table, plan.test) for model in (whole, spilled)]
    assert etas[1] == pytest.approx(etas[0], rel=1e-6, abs=1e-6)
    assert spilled.predictor.threshold == pytest.approx(whole.predictor.threshold)
    for side in ("train", "test"):
        ours, theirs = (
            getattr(m.facts.metrics, side).model_dump(exclude_none=True) for m in (spilled, whole)
        )
        assert ours == pytest.approx(theirs, rel=1e-5)
    assert warnings_of(spilled) == warnings_of(whole)
    assert spilled.fingerprint == whole.fingerprint
    for kind, inference in whole.inference.kinds.items() if whole.inference else ():
        for name in ("standard_error", "proportionality_p_value"):
            figures = [getattr(term, name) for term in spilled.inference.kinds[kind].terms]
            assert figures == pytest.approx([getattr(term, name) for term in inference.terms])
    if curve := whole.predictor.survival:
        assert spilled.predictor.survival.times == curve.times
        hazards = spilled.predictor.survival.cumulative_hazards
        assert hazards == pytest.approx(curve.cumulative_hazards, rel=1e-5)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("has_room", [True, False])
def test_a_design_many_times_its_table_waits_in_a_file(has_room, monkeypatch, tmp_path):
    data, files = simulate(rows=1_500, messy=False), []
    table, spec = table_of(data), spec_of(**LASSO, features={"splines": list(data)[:4]})
    expected = trained(table, spec)[1].facts.coefficients

    def allocate(*file):
        files.append(file)
        if not has_room:
            raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr("glmserve.features.base_design._MANY_CELLS", 0)
    monkeypatch.setattr(os, "posix_fallocate", allocate)
    with within_memory(table, spec, 2**30, tmp_path):
        assert trained(table, spec)[1].facts.coefficients == pytest.approx(expected)
        assert not spill.is_on()
    assert len(files) == 1


@pytest.mark.parametrize(
    ("family", "options"),
    [("binomial", LASSO), ("binomial", AUTO), ("cox", COX | PLAIN), ("cox", COX | AUTO)],
)
def test_few_bytes_a_row_are_in_memory_at_once(family, options, monkeypatch, tmp_path):
    monkeypatch.setattr(spill, "BLOCK_ROWS", 4_096)
    monkeypatch.setattr("glmserve.training.additive.search._FOLD_ROWS", 2_000)
    monkeypatch.setattr("glmserve.training.additive.search._FINAL_ROWS", 2_000)
    monkeypatch.setattr("glmserve.features.additive.bases._MOST_DISTINCT", 5_000)
    monkeypatch.setattr("glmserve.features.additive.bases._MOMENT_ROWS", 5_000)
    spec = spec_of(**options, **WEIGHTED, family=family, split={"test_size": 0.2})
    trained(awkward_table(family), spec)  # Loads the kernels.
    table = awkward_table(family, rows := 400_000, weight=np.arange(rows) % 3 + 1.0)
    table = stored(table, tmp_path)
    tracemalloc.start()
    try:
        _, model = trained(table, spec, tmp_path, 10**7)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 60 * rows
    assert "scored_on_sample" in warnings_of(model)
    assert model.facts.rows.test == 80_000 > model.evidence.report.rows
    metrics, name = model.facts.metrics, "concordance" if family == "cox" else "roc_auc"
    assert getattr(metrics.test, name) == pytest.approx(getattr(metrics.train, name), 0.03)


def test_a_date_with_every_margin_that_it_can_have(small_blocks, tmp_path):
    random = np.random.default_rng(0)
    days = random.choice(random.choice(24 * 2_000, 1_100, replace=False), 4_500) / 24
    days[:2_400] = 100 + np.arange(2_400) % 700 / 24
    y = np.sin(2 * np.pi * days) + random.normal(size=len(days)) / 10
    table, spec = table_of({"when": Column("when", "date", days), "y": y}), spec_of(**AUTO)
    whole, spilled = (trained(table, spec, folder)[1] for folder in (None, tmp_path))
    assert spilled.facts.metrics.train.r2 > 0.95
    assert spilled.cv.mean == pytest.approx(whole.cv.mean, rel=1e-6)


def test_copies_of_training_rows_are_still_found(small_blocks, tmp_path):
    table = table_of({name: np.tile(own, 3) for name, own in simulate(rows=500).items()})
    spec = spec_of(**LASSO, split={"test_size": 0.2})
    whole, spilled = (trained(table, spec, folder)[1] for folder in (None, tmp_path))
    assert "repeated_rows" in warnings_of(spilled)
    assert spilled.facts.warnings == whole.facts.warnings


def test_a_table_that_fits_needs_no_file(tmp_path):
    table, spec = awkward_table("gaussian"), spec_of(**LASSO)
    with within_memory(table, spec, 10**8, tmp_path / "absent"):
        train(table, spec, lambda progress: None, 1)
        assert not spill.is_on()


def test_one_array_that_is_too_large_starts_the_spilling(tmp_path):
    with spill.within(10**6, tmp_path, is_expected=False):
        assert spill.empty(1_000).flags.owndata
        assert not spill.empty(10**5).flags.owndata
        assert spill.is_on()
    assert not spill.is_on()


@pytest.mark.parametrize("options", [LASSO, AUTO])
@pytest.mark.parametrize("family", ["poisson", "cox"])
def test_a_job_can_start_to_spill_after_its_plan(family, options, small_blocks, tmp_path):
    table = stored(awkward_table("poisson", event=np.arange(1_500) % 3 // 2 * 1.0), tmp_path)
    roles = {"event_column": "event"} if family == "cox" else {}
    spec = spec_of(family=family, **options, **roles, split={"test_size": 0.2})
    with spill.within(LITTLE, tmp_path, is_expected=False):
        late = train(table, spec, lambda progress: None, 1)[0]
        assert spill.is_on()
    assert late.cv.mean == pytest.approx(trained(table, spec)[1].cv.mean, rel=1e-6)


def test_a_file_has_no_name_and_goes_with_its_array(tmp_path):
    before = psutil.Process().num_fds()
    with spill.within(LITTLE, tmp_path, is_expected=True):
        view = spill.full(10**5, 7)[10:]
        assert not list(tmp_path.iterdir())
    assert (view == 7).all()
    del view
    assert psutil.Process().num_fds() <= before


def test_a_full_disk_fails_clearly(monkeypatch, tmp_path):
    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "posix_fallocate", no_space, raising=False)
    with pytest.raises(Unavailable, match="disk is too full") as caught:
        trained(awkward_table("gaussian"), spec_of(**LASSO), tmp_path)
    assert caught.value.code == "disk_full"


@pytest.mark.parametrize("options", [LASSO, AUTO])
@pytest.mark.parametrize("roles", [{}, COX | {"family": "cox"}])
def test_no_job_is_refused_for_the_width_of_its_rows(options, roles):
    data = simulate(rows=50_000, numbers=40, messy=False)
    table = table_of(data | {"y": np.abs(data["y"]), "event": np.arange(50_000) % 2 * 1.0})
    plan = make_plan(table, spec_of(**options, **roles))
    refuse_if_too_large(plan, 10**7)
    with pytest.raises(InvalidInput, match="MiB"):
        refuse_if_too_large(plan, 10**6)


def test_more_codes_than_a_block_has_rows_are_counted(small_blocks, tmp_path):
    codes, weights = np.random.default_rng(0).integers(900, size=(2, 2_000))
    with spill.within(LITTLE, tmp_path, is_expected=True):
        assert np.array_equal(spill.counts(codes, 950), np.bincount(codes, None, 950))
        assert np.array_equal(spill.counts(codes, 950, weights), np.bincount(codes, weights, 950))


def test_a_column_of_ids_is_left_out_without_a_count_for_each_block(
    small_blocks, monkeypatch, tmp_path
):
    names = tuple(f"u{row:04}" for row in range(1_500))
    ids = Column("who", "text", np.random.default_rng(0).permutation(1_500).astype(np.int32), names)
    table, spec, sizes = awkward_table("gaussian", who=ids), spec_of(**AUTO), []
    whole, bincount = make_plan(table, spec), np.bincount

    def counted(*arguments):
        sizes.append(len(found := bincount(*arguments)))
        return found

    monkeypatch.setattr(np, "bincount", counted)
    with within_memory(table, spec, LITTLE, tmp_path):
        assert make_plan(table, spec).excluded == whole.excluded
    assert "who" not in whole.features and max(sizes, default=0) <= spill.BLOCK_ROWS


def test_progress_advances_while_the_columns_are_read(tmp_path):
    table, spec, reports = awkward_table("binomial"), spec_of(**AUTO), []
    with within_memory(table, spec, LITTLE, tmp_path):
        train(table, spec, reports.append, 1)
    shares = [report.progress for report in reports]
    assert shares == sorted(shares)
    assert len({report.progress for report in reports if report.stage == "features"}) > 5


@pytest.mark.parametrize("options", [LASSO, AUTO])
def test_progress_has_room_for_the_work_after_the_fit(options, tmp_path):
    table, reports = awkward_table("binomial"), []
    spec = spec_of(**options, split={"test_size": 0.2})
    with within_memory(table, spec, LITTLE, tmp_path):
        train(table, spec, reports.append, 1)
    stages = [report.stage for report in reports]
    assert list(dict.fromkeys(stages))[-4:] == ["summary", "evaluation", "checks", "records"]
    shares = [report.progress for report in reports[stages.index("summary") :]]
    steps = np.diff([*shares, 1])
    assert shares[0] <= 0.85 and steps.min() >= 0 and steps.max() < 0.035


def test_a_design_is_put_in_another_order_by_several_passes(small_blocks, tmp_path):
    random = np.random.default_rng(0)
    rows, columns = np.nonzero(random.random((900, 30)) < random.random((900, 1)) ** 2)
    starts, order = np.searchsorted(rows, np.arange(901)), random.permutation(900)
    indicators, edges = (columns + 2).astype(np.int32), np.array([0, 400, 900])
    design = Design(random.normal(size=(2, 900)), starts, indicators, 32, edges)
    assert len(indicators) > 8 * 900
    with spill.within(LITTLE, tmp_path, is_expected=True):
        moved = design.in_order(order, np.argsort(order))
    assert np.array_equal(moved.dense_block(moved.all_rows), design.gathered(order))
