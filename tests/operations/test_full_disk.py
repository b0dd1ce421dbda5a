"""The server runs on a real disk of 16 MiB, which only its own processes can see."""

import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.operations.processes import QUICK, eventually, numbers_csv

pytestmark = pytest.mark.faults

MOUNT_THEN_RUN = 'mount -t tmpfs -o size=16m small "$0" && exec "$@"'


@pytest.fixture
def server(deploy):
    folder = deploy.settings["data_dir"]
    folder.mkdir()
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT_THEN_RUN, str(folder)]
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("Needs Linux with user namespaces.")
    server = deploy.server(wrapper).ready()
    server.disk = Path(f"/proc/{server.process.pid}/root{folder}")
    return server


def fill(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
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


def test_an_upload_that_breaks_off_leaves_nothing(server):
    head = b"POST /api/v1/datasets HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 9000000\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.api.base_url.port)) as connection:
        connection.sendall(head + numbers_csv(50_000))
        eventually(lambda: leftovers(server.disk), "the upload to begin")
    eventually(lambda: not leftovers(server.disk), "the upload to be removed")
    assert not [dataset for dataset in server.get("/datasets")["items"] if dataset["created_at"]]
