"""A job that takes too much fails alone, and a cancelled one stops."""

import os
import sqlite3
from pathlib import Path

import pytest

from glmserve.settings import MIB
from tests.operations.processes import ENDLESS, QUICK, eventually, is_gone, is_resting, numbers_csv

pytestmark = pytest.mark.faults


def test_a_job_that_runs_out_of_time_fails_alone(deploy):
    server = deploy.server().ready()
    server.train(QUICK)  # Compiles its kernels, with no limit in the way.
    server.stop()
    server = deploy.server(max_job_seconds=10).ready()
    slow, next_job = server.submit(ENDLESS), server.submit(QUICK)
    error = server.ended(slow)["error"]
    assert error["code"] == "out_of_time"
    assert "10 s" in error["detail"] and "GLMSERVE_MAX_JOB_SECONDS" in error["detail"]
    server.model_of(next_job)


def greedy_spec(server, folds):
    """Each fold has matrices of 5.4 MB, which no scratch file relieves it of."""
    dataset = server.post("/datasets", content=numbers_csv(2_000, 40))["id"]
    columns = [f"x{n}" for n in range(40)]
    pairs = [[a, b] for a in columns for b in columns if a < b]
    features, penalty = {"interactions": pairs}, {"kind": "ridge", "lambda": 1}
    spec = {"dataset": dataset, "target": "y", "features": features, "penalty": penalty}
    return spec | {"cv": {"folds": folds}}


def test_a_job_that_runs_out_of_memory_fails_alone(deploy):
    # A server that knew the limit would refuse the job by its estimate.
    deploy.worker(max_job_memory_bytes=700 * MIB)
    server = deploy.server(worker=False).ready()
    error = server.ended(server.submit(greedy_spec(server, 100)))["error"]
    assert error["code"] == "out_of_memory" and "700 MiB" in error["detail"]
    server.train(QUICK)


def test_rows_that_do_not_fit_go_to_scratch_files_which_end_with_the_job(deploy):
    server = deploy.server(max_job_memory_bytes=400 * MIB).ready()
    dataset = server.post("/datasets", content=numbers_csv(600_000))["id"]
    spec = {"dataset": dataset, "target": "y", "penalty": {"kind": "lasso"}}
    scratch = deploy.settings["data_dir"] / "scratch"

    def files_in_use():
        maps = (Path(f"/proc/{child.pid}/maps").read_text() for child in server.children())
        return any(str(scratch) in text for text in maps)

    endless = {"solver": {"kind": "gradient_descent", "epochs": 1_000_000}}
    job = server.running(server.submit(spec | endless | {"cv": ENDLESS["cv"]}))
    eventually(files_in_use, "scratch files")
    assert not list(scratch.iterdir())  # So a kill leaves none.
    server.post(f"/jobs/{job}/cancel")
    eventually(lambda: not files_in_use(), "the files to go")
    assert server.ended(server.submit(spec))["status"] == "succeeded"
    assert not files_in_use()


def test_jobs_that_do_not_fit_side_by_side_take_turns(deploy):
    server = deploy.server(job_slots=2, max_work_memory_bytes=1100 * MIB).ready()
    solver = {"kind": "gradient_descent", "epochs": 1_000_000}
    spec = greedy_spec(server, 50) | {"solver": solver}
    first = server.running(server.submit(spec))
    second = server.submit(spec)
    eventually(lambda: "waits for memory" in server.log.read_text(), "a job to give way")
    assert [server.status(job) for job in (first, second)] == ["running", "queued"]
    server.post(f"/jobs/{first}/cancel")
    server.running(second)


@pytest.mark.parametrize("through", ["its own server", "another process"])
def test_a_cancelled_job_leaves_the_core_and_its_slot(deploy, through):
    server = deploy.server().ready()
    other = server if through == "its own server" else deploy.server(worker=False).ready()
    job = server.running(server.submit(ENDLESS))
    queued = server.submit(ENDLESS)
    (child,) = server.children()
    assert child.nice() == min(19, os.nice(0) + 10)

    for job_id in (queued, job):
        assert other.post(f"/jobs/{job_id}/cancel")["status"] == "cancelled"
    eventually(lambda: is_resting(child), "the child to stop")
    server.train(QUICK)
    assert (server.status(job), server.get("/models")["total"]) == ("cancelled", 1)


def test_a_child_that_ignores_a_cancel_is_killed(deploy):
    server = deploy.server().ready()
    job, frozen = server.hold(QUICK)
    server.post(f"/jobs/{job}/cancel")
    eventually(lambda: is_gone(frozen), "the child to be killed")
    server.train(QUICK)


def test_a_worker_keeps_to_its_slots_when_another_raises_the_queues_limit(deploy):
    server = deploy.server().ready()
    other = deploy.worker(job_slots=12)
    eventually(lambda: "Worker started" in other.log.read_text(), "the other worker")
    other.stop()
    jobs = [server.submit(ENDLESS) for _ in range(12)]
    with sqlite3.connect(deploy.settings["data_dir"] / "glmserve.db") as database:
        claimed = "SELECT count(*) FROM workflow_status WHERE status = 'PENDING'"
        eventually(lambda: database.execute(claimed).fetchone() == (12,), "the queue to empty")
    eventually(lambda: "running" in map(server.status, jobs), "a job to start")
    assert server.post("/datasets", content=numbers_csv(10))["rows"] == 10
    assert [*map(server.status, jobs)].count("running") == 1
    assert "Traceback" not in server.log.read_text()


def test_a_quick_job_passes_long_ones(deploy):
    server = deploy.server(quick_job_seconds=2).ready()
    held, _ = server.hold(ENDLESS)
    quick, endless = server.submit(QUICK), server.submit(ENDLESS)
    server.model_of(quick)  # The newer job has had its trial by now.
    assert [server.status(job) for job in (held, endless)] == ["running", "queued"]
    server.post(f"/jobs/{held}/cancel")
    server.running(endless)
    assert server.get("/models")["total"] == 2
