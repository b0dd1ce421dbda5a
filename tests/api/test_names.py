from glmserve.api.examples import EXPORT

NAME = "/api/v1/names/car"


def test_the_guards_of_a_name_answer_409_and_yield_to_force(make_client):
    client = make_client()
    for target in ("mpg", "weight"):
        client.post("/api/v1/models?name=car", json=EXPORT | {"target": target}).raise_for_status()

    def code(answer):
        assert answer.status_code == 409, answer.text
        return answer.json()["code"]

    refused = client.post(f"{NAME}/promote", json={"version": 2})
    assert code(refused) == "incompatible_version"
    assert "predicts 'weight', not 'mpg'" in refused.json()["detail"]
    forced = {"version": 2, "force": True, "expected_live_version": 1}
    assert client.post(f"{NAME}/promote", json=forced).json()["live_version"] == 2
    assert code(client.post(f"{NAME}/promote", json=forced)) == "live_version_changed"

    stale = client.post(f"{NAME}/rollback", json={"expected_live_version": 1})
    assert code(stale) == "live_version_changed"
    assert client.post(f"{NAME}/rollback", json={"expected": 2}).status_code == 422
    assert client.post(f"{NAME}/rollback").json()["live_version"] == 1

    assert client.delete("/api/v1/models/car@2").status_code == 204
    assert code(client.delete("/api/v1/models/car")) == "only_version"
    assert client.delete("/api/v1/models/car?force=true").status_code == 204
