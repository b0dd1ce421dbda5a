import pytest

FULL, PREDICT = "a-full-key-for-tests", "a-predict-key-for-tests"
AS_BROWSER = {"Accept": "text/html"}


@pytest.fixture
def keyed(make_client):
    return make_client(api_keys=[FULL], predict_keys=[PREDICT])


def test_a_full_key_opens_a_session_that_signing_out_ends(keyed):
    form = keyed.get("/models?page=2", headers=AS_BROWSER).headers["location"]
    assert keyed.get(form).status_code == 200
    answer = keyed.post(form, data={"key": FULL})
    assert answer.headers["location"] == "/models?page=2"
    cookie = answer.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and FULL not in cookie
    assert keyed.get("/models").status_code == 200
    keyed.post("/sign-out")
    assert keyed.get("/models").status_code == 401


def test_other_keys_are_refused_and_not_echoed(keyed):
    for key in (PREDICT, "not-a-key", ""):
        answer = keyed.post("/sign-in", data={"key": key})
        assert answer.status_code == 403
        assert "set-cookie" not in answer.headers
        assert PREDICT not in answer.text


def test_signing_in_leads_only_to_this_site(keyed):
    for elsewhere in (
        "//site.invalid",
        "/\\site.invalid",
        "/\t/site.invalid",
        "http://site.invalid",
    ):
        answer = keyed.post("/sign-in", params={"next": elsewhere}, data={"key": FULL})
        assert answer.headers["location"] == "/"
