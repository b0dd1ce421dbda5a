import json
import socket
import subprocess
import sys

import pytest

from glmserve import server as server_module
from glmserve.errors import GlmserveError
from glmserve.settings import Settings
from tests.conftest import http_client


@pytest.fixture
def serve_here(monkeypatch, tmp_path):
    monkeypatch.setattr(server_module, "configure_logging", lambda *_: None)
    monkeypatch.setattr(server_module, "create_app", lambda *_: pytest.fail("It started."))
    return lambda **settings: server_module.serve(Settings(data_dir=tmp_path, **settings))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_listening_beyond_loopback_needs_a_key(serve_here, host):
    with pytest.raises(GlmserveError, match="needs a key"):
        serve_here(host=host, port=0)


def test_a_port_in_use_is_named(serve_here):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(GlmserveError, match=f"port {port}: Address already in use"):
            serve_here(port=port)


def test_the_log_ties_a_request_to_its_job_holds_no_key_and_survives_a_stop(start_server):
    server = start_server(worker=False, api_keys="secret-one")
    headers = {"authorization": "Bearer secret-one", "x-request-id": "trace-7"}
    with http_client(server.url) as client:
        accepted = client.post("/api/v1/jobs", json={"dataset": "iris"}, headers=headers)
        refused = client.get("/api/v1/jobs?key=secret-one", headers={"x-api-key": "secret-two"})
    server.process.terminate()
    assert server.process.wait(60) == 0
    log = server.log.read_text()
    assert "secret" not in log
    entries = {entry.get("request_id"): entry for entry in map(json.loads, log.splitlines())}
    assert entries["trace-7"]["job_id"] == accepted.json()["id"]
    assert entries[refused.headers["x-request-id"]]["status"] == 401


def test_a_stop_answers_those_who_wait(start_server):
    server = start_server(worker=False)
    with http_client(server.url) as client:
        job = client.post("/api/v1/jobs", json={"dataset": "iris"}).headers["location"]
        with socket.create_connection((client.base_url.host, client.base_url.port)) as waiting:
            waiting.sendall(f"GET {job}?wait=600 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            with client.stream("GET", f"{job}/events"):
                server.process.terminate()
                assert server.process.wait(60) == 0
            assert waiting.recv(1000).startswith(b"HTTP/1.1 503")
    assert "Traceback" not in server.log.read_text()


def test_starting_loads_no_library_that_only_training_or_drawing_needs(tmp_path):
    script = (
        "import sys; from glmserve.server import create_app\n"
        "from glmserve.settings import Settings\n"
        "create_app(Settings(data_dir=sys.argv[1], worker=False)); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert not {"numba", "pandas", "sklearn", "matplotlib", "onnx"} & set(loaded)
    assert not {"dbos", "scipy.special", "scipy.sparse", "scipy.linalg"} & set(loaded)
