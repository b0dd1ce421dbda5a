import re

import pytest

from glmserve.api.examples import EXPORT
from glmserve.services.access import SESSION_COOKIE

FULL = {"authorization": "Bearer full-key"}
PREDICT = {"authorization": "Bearer predict-key"}
ROW = {"rows": [{"area": 0}]}


@pytest.fixture
def locked(make_client):
    return make_client(api_keys="old-key,full-key", predict_keys="predict-key")


def test_every_documented_route_but_health_needs_a_key(locked):
    paths = locked.get("/openapi.json").json()["paths"]
    for template, operations in (paths | {"/": ["get"], "/unknown": ["get"]}).items():
        path = re.sub(r"{\w+}", "1", template)
        for method in operations:
            nobody, stranger, predictor = (
                locked.request(method, path, headers=headers).status_code
                for headers in ({}, {"authorization": "Bearer full-ke"}, PREDICT)
            )
            if path.startswith(("/health/", "/v2/health/")):
                assert nobody == 200
                continue
            assert (nobody, stranger) == (401, 401), path
            assert (predictor != 403) == (path.startswith("/v2") or path.endswith("/predict")), path


def test_each_key_does_its_own_work(locked):
    assert locked.post("/api/v1/models?name=predict", json=EXPORT, headers=FULL).status_code == 201
    assert locked.get("/metrics", headers={"x-api-key": "old-key"}).status_code == 200
    assert locked.post("/api/v1/models/predict/predict", json=ROW, headers=PREDICT).is_success
    assert locked.delete("/api/v1/models/predict", headers=PREDICT).status_code == 403
    assert locked.get("/api/v1/models").headers["www-authenticate"] == "Bearer"
    assert locked.get("/v2/models/predict").json().keys() == {"error"}


def test_open_folders_lead_nowhere_else(locked):
    assert locked.get("/docs/assets/swagger-ui.css").status_code == 200
    for path in ("/static/%2e%2e/api/v1/models", "/docs/assets/%2e%2e/core.py"):
        assert locked.get(path).status_code == 404


def test_a_browser_is_sent_to_sign_in_and_its_session_serves_only_our_pages(locked):
    page = locked.get("/models?offset=5", headers={"accept": "text/html"})
    assert (page.status_code, page.headers["location"]) == (
        303,
        "/sign-in?next=/models%3Foffset%3D5",
    )
    token = locked.app.state.services.sessions.open("full-key", b"http://proxy.example")

    def write(origin):
        headers = {"cookie": f"{SESSION_COOKIE}={token}", "origin": origin}
        return locked.post("/api/v1/models", json=EXPORT, headers=headers).status_code

    assert write(str(locked.base_url).rstrip("/")) == 201
    assert write("http://proxy.example") == 201
    assert write("http://elsewhere.example") == write("http://proxy.example:81") == 403


def test_with_a_key_any_host_name_is_served(locked):
    assert locked.get("/api/v1/jobs", headers=FULL | {"host": "models.example"}).status_code == 200


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("127.0.0.1", 200),
        ("[::1]:8000", 200),
        ("elsewhere.example", 403),
        ("localhost.elsewhere.example:8000", 403),
        ("127.0.0.1.elsewhere.example", 403),
    ],
)
def test_without_a_key_only_loopback_names_are_served(client, host, status):
    assert client.get("/api/v1/jobs", headers={"host": host}).status_code == status


def test_without_a_key_only_our_own_pages_may_write(client, live_server):
    def write(origin):
        return client.delete("/api/v1/jobs/absent", headers={"origin": origin}).status_code

    assert write(live_server.url) == 404
    for origin in ("http://elsewhere.example", "null", "http://127.0.0.1:1", ""):
        assert write(origin) == 403
