"""A job that was accepted ends exactly once, whatever dies."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.operations.processes import ENDLESS, QUICK, eventually, is_gone, numbers_csv

pytestmark = pytest.mark.faults


def test_a_killed_server_takes_its_children_along_and_the_next_one_finishes_the_job(deploy):
    # No heartbeat runs out during this test: the dead server is known by its lock.
    server = deploy.server(worker_timeout_seconds=3600).ready()
    job, child = server.hold({**QUICK, "name": "held"})
    waiting = server.submit(QUICK)
    server.kill()
    with suppress(psutil.NoSuchProcess):
        child.resume()
    eventually(lambda: is_gone(child), "the child to exit")

    server.start().ready()
    model = server.model_of(job)
    assert [version["id"] for version in server.get("/names/held")["versions"]] == [model]
    server.model_of(waiting)


def test_a_busy_child_does_not_outlive_its_server(deploy):
    server = deploy.server().ready()
    job = server.running(server.submit(ENDLESS))
    eventually(lambda: server.get(f"/jobs/{job}")["stage"] != "starting", "training to begin")
    (child,) = server.children()
    server.kill()
    eventually(lambda: is_gone(child), "the child to exit")


def test_a_job_outlives_its_child(deploy):
    server = deploy.server().ready()
    job, child = server.hold(QUICK)
    child.kill()
    server.model_of(job)


def test_a_job_waits_for_a_table_that_cannot_be_read(deploy):
    server = deploy.server().ready()
    dataset = server.post("/datasets", content=numbers_csv(100))["id"]
    job, child = server.hold({"dataset": dataset, "target": "y"})
    table = deploy.settings["data_dir"] / f"tables/{dataset}.table"
    aside = table.rename(table.with_suffix(".aside"))
    table.mkdir()
    child.resume()
    eventually(lambda: server.get(f"/jobs/{job}")["stage"] == "waiting for storage", "the wait")
    child.suspend()
    table.rmdir()
    aside.rename(table)
    child.resume()
    server.model_of(job)


def test_a_job_whose_child_keeps_dying_fails_alone(deploy):
    server = deploy.server().ready()
    doomed, next_job = server.running(server.submit(ENDLESS)), server.submit(QUICK)
    while server.get(f"/jobs/{doomed}", wait=0.5)["status"] == "running":
        for child in server.children():
            child.kill()
    assert server.ended(doomed)["error"]["code"] == "crashed"
    server.model_of(next_job)


def test_clean_stops_never_count_against_a_job(deploy):
    server = deploy.server().ready()
    job = server.submit(ENDLESS)
    for _ in range(4):
        server.running(job)
        assert server.stop() == 0
        server.start().ready()
    server.running(job)
    assert "Traceback" not in server.log.read_text()


def test_200_jobs_end_once_each_through_20_kills(deploy):
    server = deploy.server(job_slots=2).ready()
    worker = deploy.worker(job_slots=2)
    # Slow enough that most kills find a job running.
    slow = {"solver": {"kind": "gradient_descent", "epochs": 2000}, "penalty": {"kind": "ridge"}}
    server.train({**QUICK, **slow})

    def submit(number):
        """As a careful client does: again and again, with one key, until it is accepted."""
        spec, key = {**QUICK, **slow, "name": f"n{number}"}, {"Idempotency-Key": str(number)}

        def accepted():
            with suppress(httpx.TransportError):
                return server.post("/jobs", json=spec, headers=key)["id"]

        return eventually(accepted, "the job to be accepted")

    chance = random.Random(0)
    submissions = []
    with ThreadPoolExecutor(2) as clients:
        for victim in chance.sample(["server", "worker", "child", "child"] * 5, 20):
            first = len(submissions)
            submissions += [clients.submit(submit, n) for n in range(first, first + 10)]
            time.sleep(chance.uniform(0, 1))
            if victim == "child":
                children = eventually(lambda: server.children() + worker.children(), "a child")
                chance.choice(children).kill()
            else:
                process = server if victim == "server" else worker
                process.kill()
                process.start()
            server.ready()
            server.ended(submissions[first].result())

    jobs = [server.ended(submission.result()) for submission in submissions]
    assert len({job["id"] for job in jobs}) == server.get("/jobs")["total"] - 1 == 200
    # Three kills may strike one job, which then fails, and says so.
    succeeded = [job for job in jobs if job["status"] == "succeeded"]
    assert {job["error"]["code"] for job in jobs if job not in succeeded} <= {"crashed"}
    assert len(succeeded) >= 198
    models = [
        m
        for offset in (0, 100, 200)
        for m in server.get("/models", offset=offset, limit=100)["items"]
    ]
    assert Counter((model["name"], model["id"]) for model in models if model["name"]) == Counter(
        (job["spec"]["name"], job["model_id"]) for job in succeeded
    )
    print(f"{len(succeeded)} of 200 succeeded")
