"""Counts of live traffic, on real processes."""

import pytest

from tests.conftest import http_client, server_process
from tests.drift.loans import API, csv, later_loans, loans, records
from tests.operations.processes import eventually

ROWS = later_loans(1, 2_000)


def train_loans(client):
    dataset = client.post(f"{API}/datasets", content=csv(loans(0, 500))).json()["id"]
    spec = {"dataset": dataset, "target": "default", "name": "loans"}
    assert client.post(f"{API}/jobs?wait=200", json=spec).json()["status"] == "succeeded"


def predict_on_new_connections(url):
    """2,020 rows."""
    for body in [{"json": {"rows": records(ROWS[:1])}}] * 20 + [{"content": csv(ROWS)}]:
        with http_client(url) as client:
            client.post(f"{API}/models/loans/predict", **body).raise_for_status()


def counted(client):
    return client.get(f"{API}/names/loans/drift").json().get("rows")


@pytest.mark.faults
def test_every_process_stores_its_counts_when_it_stops(tmp_path):
    with server_process(tmp_path, workers=2) as server, http_client(server.url) as client:
        train_loans(client)
        predict_on_new_connections(server.url)
    with server_process(tmp_path, worker=False) as server, http_client(server.url) as client:
        assert counted(client) == 2_020


@pytest.mark.cluster
@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_rows_of_an_outage_are_counted_after_it(start_server, postgres, outage):
    server = start_server(database_url=postgres.new_database())
    with http_client(server.url) as client:
        train_loans(client)
        predict_on_new_connections(server.url)
        assert counted(client) == 2_020
        with getattr(postgres, outage)():
            eventually(lambda: client.get("/health/ready").is_error, "the outage to be noticed")
            predict_on_new_connections(server.url)
            assert "glmserve_database_up 0" in client.get("/metrics").text
        eventually(lambda: counted(client) == 4_040, "the counts to be stored")
