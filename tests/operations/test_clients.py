"""Ordinary clients, with their defaults, on a real server that has a key."""

import gzip
import json
import socket
import subprocess

import numpy as np
import pytest
import tritonclient.http as triton

from glmserve.api.examples import EXPORT
from tests.conftest import http_client

pytestmark = pytest.mark.faults

KEY = "a-full-key-for-tests"


def test_curl_tritonclient_and_probes_need_no_special_options(deploy):
    server = deploy.server(api_keys=KEY, worker=False).ready()

    def curl(route, body):
        command = ["curl", "-s", "--noproxy", "*", "--http2", "--data-binary", "@-"]
        command += ["-H", f"X-API-Key: {KEY}", "-H", "Content-Encoding: gzip"]
        packed = gzip.compress(json.dumps(body).encode())
        answer = subprocess.check_output([*command, f"{server.url}/api/v1{route}"], input=packed)
        return json.loads(answer)

    curl("/models?name=m", EXPORT)
    expected = curl("/models/m/predict", {"rows": [{"area": 0.5}]})["predictions"]
    area = triton.InferInput("area", [1], "FP64").set_data_from_numpy(np.array([0.5]))
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        assert client.is_server_live() and client.is_server_ready()
        answer = client.infer("m", [area], headers={"X-API-Key": KEY})
    assert answer.as_numpy("predictions").tolist() == expected


def test_idle_and_half_sent_connections_are_closed(deploy):
    server = deploy.server(idle_seconds=2, worker=False).ready()
    for start in (b"", b"POST /api/v1/jobs HTTP/1.1\r\nHost: loc"):
        with socket.create_connection(("127.0.0.1", server.api.base_url.port), 120) as connection:
            connection.sendall(start)
            assert connection.recv(1000) == b""


def test_a_session_outlasts_a_restart_and_so_does_signing_out(deploy):
    server = deploy.server(api_keys=KEY, worker=False).ready()
    with http_client(server.url) as browser:
        cookies = []
        for _ in range(2):
            answer = browser.post("/sign-in", data={"key": KEY})
            cookies.append({"cookie": answer.headers["set-cookie"].partition(";")[0]})
            browser.cookies.clear()
        browser.post("/sign-out", headers=cookies[0])
        server.kill()
        server.start().ready()
        ended, kept = (browser.get("/api/v1/models", headers=cookie) for cookie in cookies)
    assert (ended.status_code, kept.status_code) == (401, 200)
    assert kept.headers["cache-control"] == "no-store"
