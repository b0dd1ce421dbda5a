import gzip
import itertools
import json
import socket
import sys
import zlib

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glmserve.api.bodies import parse_json
from glmserve.api.examples import CSV, EXPORT
from glmserve.errors import TooLarge
from glmserve.settings import MIB, Limits
from tests.conftest import http_client

awkward_text = st.text('[]{}"\\a', max_size=6)
documents = st.recursive(
    awkward_text | st.integers(0, 9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward_text, inner, max_size=3),
)


def depth_of(value):
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(documents)
def test_json_is_refused_exactly_when_it_is_too_deep(inner):
    document = [[inner], []]
    body, depth = json.dumps(document).encode(), depth_of(document)
    assert parse_json(body, Limits(max_json_depth=depth)) == document
    with pytest.raises(TooLarge):
        parse_json(body, Limits(max_json_depth=depth - 1))


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_may_reach_its_limit_but_not_pass_it(make_client, chunked):
    csv, export = CSV.encode(), json.dumps(EXPORT).encode()
    client = make_client(max_upload_bytes=len(csv), max_json_bytes=len(export))
    for route, body in [("/api/v1/datasets", csv), ("/api/v1/models", export)]:
        for content, status in [(body, 201), (body + b"\n", 413)]:
            assert (
                client.post(route, content=[content] if chunked else content).status_code == status
            )


@pytest.mark.parametrize("route", ["/api/v1/datasets", "/api/v1/jobs", "/sign-in"])
def test_a_declared_length_is_refused_before_the_body_is_sent(client, route):
    with socket.create_connection((client.base_url.host, client.base_url.port), 30) as connection:
        head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**12}\r\n"
        connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limit")
def test_huge_bodies_are_refused_under_a_memory_cap(start_server):
    server = start_server(worker=False, max_json_bytes=16 * MIB, max_upload_bytes=160 * MIB)
    with http_client(server.url) as client:
        client.post("/api/v1/models?name=m", json=EXPORT).raise_for_status()
        process = psutil.Process(server.process.pid)
        cap = process.memory_info().data + 128 * MIB
        process.rlimit(psutil.RLIMIT_DATA, (cap, cap))

        def endless(piece):
            return itertools.repeat(piece * (MIB // len(piece)), 170)

        nested = b"[" + (b"[" * 40 + b"]" * 40 + b",") * 45_000 + b"0]"
        for route, body, code in [
            ("jobs", endless(b"[],"), "body_too_large"),
            ("models", endless(b"[],"), "body_too_large"),
            ("datasets", endless(b"1,2\n"), "body_too_large"),
            ("models", nested, "json_too_deep"),
            ("models/m/predict", nested, "json_too_deep"),
            ("models/m/predict", b'{"a":' * 1_000_000, "json_too_deep"),
            ("models/m/predict", b'{"rows":[' + b"{}," * 5_000_000 + b"0]}", "body_too_large"),
        ]:
            kind = "text/csv" if route == "datasets" else "application/json"
            answer = client.post(f"/api/v1/{route}", content=body, headers={"content-type": kind})
            assert (answer.status_code, answer.json()["code"]) == (413, code)
        assert client.post("/api/v1/models/m/predict", json={"rows": [{"area": 0}]}).is_success


@pytest.mark.parametrize(
    ("coding", "pack"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("GZIP", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:])),
        ("utf-8", bytes),
    ],
)
def test_a_compressed_body_is_read_as_the_plain_one(client, coding, pack):
    def post(route, body):
        answer = client.post(route, content=pack(body), headers={"content-encoding": coding})
        return answer.raise_for_status().json()

    model = post("/api/v1/models", json.dumps(EXPORT).encode())["id"]
    rows = [{"area": n / 1e5} for n in range(20_000)]
    expected = client.post(f"/api/v1/models/{model}/predict", json={"rows": rows}).json()
    text = "\n".join(["area", *(str(row["area"]) for row in rows)]).encode()
    for body in (json.dumps({"rows": rows}).encode(), text):
        assert post(f"/api/v1/models/{model}/predict", body) == expected
    assert post("/api/v1/datasets", text)["rows"] == 20_000


@pytest.mark.parametrize(
    ("coding", "body", "code"),
    [
        ("gzip", gzip.compress(b" " * 3 * MIB), "body_too_large"),
        ("gzip", gzip.compress(b'{"dataset": "iris"}')[:-4], "damaged_body"),
        ("gzip", b'{"dataset": "iris"}', "damaged_body"),
        ("gzip", b"", "damaged_body"),
        ("br", b"\x0b", "unsupported_encoding"),
    ],
    ids=["too large", "cut short", "plain", "empty", "brotli"],
)
def test_a_compressed_body_that_cannot_be_used_is_refused(client, coding, body, code):
    answer = client.post("/api/v1/jobs", content=body, headers={"content-encoding": coding})
    assert answer.json()["code"] == code
