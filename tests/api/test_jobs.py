import json
from concurrent.futures import ThreadPoolExecutor

JOBS = "/api/v1/jobs"


def events(answer):
    return (json.loads(line[5:]) for line in answer.iter_lines() if line.startswith("data:"))


def test_a_job_is_accepted_and_waiting_gives_its_model(client):
    accepted = client.post(JOBS, json={"dataset": "hitters"})
    assert accepted.status_code == 202
    job = client.get(accepted.headers["location"], params={"wait": 280}).json()
    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert client.post(f"{JOBS}/{job['id']}/cancel").json() == job
    assert client.delete(f"{JOBS}/{job['id']}").status_code == 204
    assert client.get(f"{JOBS}/{job['id']}").status_code == 404
    assert client.get(f"/api/v1/models/{job['model_id']}").json()["spec"]["target"] == "Salary"


def test_a_model_that_learned_a_stand_in_for_a_gap_says_so(client, upload, train):
    rows = [f"{x % 37 + 0.5},{2 * (x % 37) + x % 5 if x % 9 else -200}" for x in range(90)]

    def flagged(**options):
        model = train(dataset=upload("\n".join(["x,y", *rows]), **options), target="y")
        warnings = client.get(f"/api/v1/models/{model}").json()["warnings"]
        return [warning["column"] for warning in warnings if warning["code"] == "sentinel_value"]

    assert flagged() == ["y"]
    assert flagged(missing_token="-200") == []


def test_a_spec_that_cannot_work_is_refused_and_makes_no_job(make_client):
    client = make_client()
    unknown_target = client.post(JOBS, json={"dataset": "iris", "target": "colour"})
    assert unknown_target.status_code == 422
    assert "colour" in unknown_target.json()["detail"]
    assert client.post(JOBS, json={"dataset": "absent", "target": "y"}).status_code == 404
    assert client.get(JOBS).json()["total"] == 0


def test_waiting_gives_up_and_a_cancel_ends_the_stream(make_client):
    client = make_client()
    address = client.post(JOBS, json={"dataset": "iris"}).headers["location"]
    assert client.get(address, params={"wait": 0.05}).json()["status"] == "queued"
    assert client.delete(address).status_code == 409
    with client.stream("GET", f"{address}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        changes = events(stream)
        assert next(changes)["status"] == "queued"
        assert client.post(f"{address}/cancel").json()["status"] == "cancelled"
        assert [job["status"] for job in changes] == ["cancelled"]
    assert client.get(JOBS, params={"status": "cancelled"}).json()["total"] == 1
    assert client.get(JOBS, params={"status": "queued"}).json()["total"] == 0


def test_events_of_an_unknown_job_are_a_problem_document(client):
    answer = client.get(f"{JOBS}/absent/events")
    assert (answer.status_code, answer.json()["code"]) == (404, "job_not_found")


def test_submissions_with_one_idempotency_key_make_one_job(make_client):
    client = make_client()

    def submit(dataset):
        return client.post(JOBS, json={"dataset": dataset}, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(4) as pool:
        assert len({answer.json()["id"] for answer in pool.map(submit, ["iris"] * 8)}) == 1
    assert submit("wine").json()["code"] == "idempotency_key_reused"
    assert client.get(JOBS).json()["total"] == 1


def test_a_full_queue_says_when_to_retry(make_client):
    client = make_client(max_queued_jobs=1)
    assert client.post(JOBS, json={"dataset": "iris"}).status_code == 202
    refused = client.post(JOBS, json={"dataset": "iris"})
    assert refused.status_code == 429
    assert int(refused.headers["retry-after"]) > 0
