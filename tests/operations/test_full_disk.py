"""The server runs on a real disk of 20 MiB, in a mount namespace of the test's own."""

import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from glmserve.settings import MIB
from tests.operations.processes import QUICK, eventually, numbers_csv
from tests.store.samples import large_predictor, predictor

pytestmark = pytest.mark.faults

MOUNT_AND_HOLD = 'mount -t tmpfs -o size=20m small "$0" && echo mounted && exec cat'


@pytest.fixture
def start(deploy):
    """The disk outlives each server."""
    folder = deploy.settings["data_dir"]
    folder.mkdir()
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT_AND_HOLD, str(folder)]
    if not shutil.which("unshare"):
        pytest.skip("Needs Linux.")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("Needs user namespaces.")

        def server_on_it(**settings):
            enter = [
                "nsenter",
                f"--target={holder.pid}",
                "--user",
                "--mount",
                "--preserve-credentials",
            ]
            server = deploy.server(enter, **settings).ready()
            server.disk = Path(f"/proc/{holder.pid}/root{folder}")
            return server

        yield server_on_it


@pytest.fixture
def server(start):
    return start()


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass


def leftovers(disk):
    return [path.name for folder in ("tables", "scratch") for path in (disk / folder).iterdir()]


@pytest.mark.parametrize("rows", [250_000, 500_000], ids=["as a table", "as it arrives"])
def test_an_upload_that_does_not_fit_leaves_nothing(server, rows):
    answer = server.api.post("/datasets", content=numbers_csv(rows))
    assert (answer.status_code, answer.json()["code"]) == (503, "disk_full")
    assert leftovers(server.disk) == []
    dataset = server.post("/datasets", content=numbers_csv(100))["id"]
    server.train({"dataset": dataset, "target": "y"})


def test_a_full_database_refuses_writes_goes_on_predicting_and_recovers(server):
    model = server.train({"dataset": "iris"})
    row = server.get("/datasets/iris/rows", limit=1)
    job, child = server.hold({**QUICK, "name": "held"})
    fill(server.disk)
    accepted = []
    while (answer := server.api.post("/jobs", json=QUICK)).status_code == 202:
        accepted.append(answer.json()["id"])
    assert (answer.status_code, answer.json()["code"]) == (503, "disk_full")

    child.resume()
    assert server.get(f"/jobs/{job}", wait=3)["status"] == "running"
    assert server.api.get("/names/held").status_code == 404
    server.post(f"/models/{model}/predict", json={"rows": row["rows"]})

    (server.disk / "filler").unlink()
    for job_id in (job, *accepted):
        server.model_of(job_id)
    assert server.get("/jobs")["total"] == server.get("/models")["total"] == 3 + len(accepted)


def test_rows_that_are_predicted_on_a_full_disk_are_counted_afterwards(server):
    server.train({"dataset": "iris", "name": "iris"})
    rows = server.get("/datasets/iris/rows")["rows"]
    fill(server.disk)
    while server.api.post("/jobs", json=QUICK).status_code == 202:
        pass
    for _ in range(20):
        server.post("/models/iris/predict", json={"rows": rows})
        server.get("/names/iris/drift")
    (server.disk / "filler").unlink()
    eventually(lambda: server.get("/names/iris/drift")["rows"] == 20 * len(rows), "the counts")


def test_an_upload_that_breaks_off_leaves_nothing(server):
    head = b"POST /api/v1/datasets HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 9000000\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.api.base_url.port)) as connection:
        connection.sendall(head + numbers_csv(50_000))
        eventually(lambda: leftovers(server.disk), "the upload to begin")
    eventually(lambda: not leftovers(server.disk), "the upload to be removed")
    assert not [dataset for dataset in server.get("/datasets")["items"] if dataset["created_at"]]


def test_on_a_full_disk_a_server_starts_predicts_files_and_deletes(server):
    dataset = server.post("/datasets", content=numbers_csv(20_000))["id"]
    large = server.post("/models", json=large_predictor(5 * MIB).model_dump())["id"]
    model = server.post("/models", json=predictor(7).model_dump())["id"]
    for end in (server.stop, server.kill, server.stop):
        fill(server.disk)
        end()
        fill(server.disk)
        server.start().ready()
        fill(server.disk)
        for rows, encoding in [(1, "utf-8"), (1, "utf-16"), (20_000, "utf-8")]:
            file = ("PKW-Größe\n" + "1\n" * rows).encode(encoding)
            assert (
                server.post(f"/models/{model}/predict?encoding={encoding}", content=file)[
                    "predictions"
                ]
                == [7] * rows
            )

    for route, size in [(f"/models/{large}", 4 * MIB), (f"/datasets/{dataset}", MIB)]:
        fill(server.disk)
        assert server.api.delete(route).status_code == 204
        assert shutil.disk_usage(server.disk).free > size
    server.train(QUICK)
