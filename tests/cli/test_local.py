import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest


def finish(process):
    output, errors = process.communicate(timeout=280)
    assert process.returncode == 0, errors
    return output


def test_one_command_trains_with_no_server_and_a_backup_predicts(launch, houses, tmp_path):
    folder, backup = tmp_path / "data", tmp_path / "backup"
    training = launch("train", houses, "--target", "price", "--name", "m", "--data-dir", folder)
    assert "m@1" in finish(training)
    finish(launch("backup", backup, "--data-dir", folder))
    predicting = launch("predict", "m", houses, "--json", "--data-dir", backup)
    first_price = float(houses.read_text().splitlines()[1].split(",")[-1])
    assert json.loads(finish(predicting))["predictions"][0] == pytest.approx(first_price, abs=30)


def test_a_command_imports_only_the_libraries_that_it_needs(launch, houses, tmp_path):
    def imported(*arguments):
        """By any of its processes."""
        env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "GLMSERVE_DATA_DIR": str(tmp_path)}
        with launch(*arguments, env=env) as process:
            _, errors = process.communicate(timeout=280)
        assert process.returncode == 0
        return {line.rpartition("|")[2].strip() for line in errors.splitlines()}

    assert not imported("--help") & {"pydantic", "httpx", "numpy"}
    never = {"pandas.core", "sklearn", "matplotlib"}
    for data in ([houses, "--target", "price", "--name", "m"], ["diabetes"]):
        assert imported("train", *data) & {*never, "numba"} == {"numba"}
    never |= {"numba", "dbos", "alembic", "scipy.special"}
    for arguments in (["models"], ["predict", "m", houses]):
        assert imported(*arguments) & {*never, "sqlalchemy"} == {"sqlalchemy"}
    assert not imported("jobs", "--limit", "1") & {"fastapi", "httpx"}


@pytest.mark.parametrize("kind", ["jobs", "models"])
def test_a_list_from_the_folder_is_the_servers(cli, launch, live_server, kind):
    cli.run("train", "diabetes")
    for flags, status in ([["--json"], 0], [["--limit", "1"], 0], [["--limit", "0"], 2]):
        places = ["--data-dir", live_server.data_dir], ["--url", live_server.url]
        local, served = (launch(kind, *flags, *place) for place in places)
        output, errors = local.communicate()
        assert (output, errors) == served.communicate()
        assert local.returncode == status and ("'limit'" in errors if status else "m_" in output)


def test_a_wrong_flag_leaves_no_server_and_no_folder(cli, tmp_path):
    before = psutil.Process().children()
    arguments = ("train", "diabetes", "--data-dir", tmp_path / "data", "--no-such-flag")
    assert cli.run(*arguments, GLMSERVE_URL=None).exit_code == 2
    servers = set(psutil.Process().children()) - set(before)
    assert not [one for one in servers if "glmserve.private_server" in one.cmdline()]
    assert not (tmp_path / "data").exists()


def test_it_works_on_the_folder_of_a_running_server(launch, live_server, client):
    arguments = ("train", "diabetes", "--name", "cli-beside", "--json")
    model = json.loads(finish(launch(*arguments, "--data-dir", live_server.data_dir)))
    assert client.get("/api/v1/models/cli-beside").json()["id"] == model["id"]


def test_it_works_beside_a_users_own_package_named_app(launch, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("raise SystemExit('their app was imported')")
    training = launch("train", "diabetes", "--json", "--data-dir", "data", cwd=tmp_path)
    assert json.loads(finish(training))["family"] == "gaussian"


def test_it_does_not_hide_a_users_folder_named_app(tmp_path):
    # With no __init__.py, their folder loses to any installed package of that name.
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.py").write_text("print('theirs')")
    command = [sys.executable, "-c", "import glmserve.server, app.main"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "theirs\n"


def test_ctrl_c_cancels_the_job(launch, make_client):
    client = make_client()  # It has no worker, so the job waits.
    with launch("train", "diabetes", "--url", client.base_url) as training:
        while not client.get("/api/v1/jobs").json()["items"]:
            assert training.poll() is None
            time.sleep(0.05)
        training.send_signal(signal.SIGINT)
        _, errors = training.communicate(timeout=60)
    assert (training.returncode, len(errors.splitlines())) == (130, 1)
    assert [job["status"] for job in client.get("/api/v1/jobs").json()["items"]] == ["cancelled"]


def test_ctrl_c_stops_a_server_without_an_error(launch, tmp_path):
    with launch("serve", "--port", 0, "--no-worker", "--data-dir", tmp_path) as server:
        assert "Serving on" in server.stderr.readline()
        server.send_signal(signal.SIGINT)
        finish(server)
