import json
import socket
import subprocess
import sys

import httpx


def refusal_to_start(tmp_path, *flags):
    command = [sys.executable, "-m", "app", "serve", "--no-worker", "--data-dir", tmp_path, *flags]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode != 0
    assert "Traceback" not in ended.stderr
    return ended.stderr


def test_listening_beyond_loopback_needs_a_key(tmp_path):
    assert "needs a key" in refusal_to_start(tmp_path, "--host", "0.0.0.0", "--port", "0")


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in refusal_to_start(tmp_path, "--port", str(port))


def test_the_log_ties_a_request_to_its_job_holds_no_key_and_survives_a_stop(start_server):
    server = start_server(worker=False, api_keys="secret-one")
    headers = {"authorization": "Bearer secret-one", "x-request-id": "trace-7"}
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client:
        accepted = client.post("/api/v1/jobs", json={"dataset": "iris"}, headers=headers)
        refused = client.get("/api/v1/jobs?key=secret-one", headers={"x-api-key": "secret-two"})
    server.process.terminate()
    assert server.process.wait(60) == 0
    log = server.log.read_text()
    assert "secret" not in log
    entries = {entry.get("request_id"): entry for entry in map(json.loads, log.splitlines())}
    assert entries["trace-7"]["job_id"] == accepted.json()["id"]
    assert entries[refused.headers["x-request-id"]]["status"] == 401


def test_starting_loads_no_library_that_only_training_or_drawing_needs(tmp_path):
    script = (
        "import sys; from app.server import create_app; from app.settings import Settings\n"
        "create_app(Settings(data_dir=sys.argv[1], worker=False)); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert not {"numba", "pandas", "sklearn", "matplotlib", "onnx"} & set(loaded)
