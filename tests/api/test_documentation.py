import json
import re
import shutil
import subprocess
import sys
from urllib.parse import parse_qsl, urlsplit

import pytest

from glmserve.api.examples import UPLOAD
from tests.conftest import http_client


def operations_in_page_order(document):
    for section in document["tags"]:
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                if operation["tags"][0] == section["name"]:
                    yield method, path, operation


def prefilled(field):
    """What Swagger UI puts in a field, or None if it leaves it empty."""
    if "examples" in field:
        return next(iter(field["examples"].values()))["value"]
    schema = field.get("schema", {})
    return field.get("example", schema.get("default"))


def pasted(parameter, answers):
    """The id that a field's description says to paste, or None. `answers` are by route."""
    asked = re.search(r"Paste the `id` that `(.+)` answered", parameter.get("description", ""))
    return asked and answers[asked[1]].json()["id"]


def with_upload(text, answers):
    return text.replace(UPLOAD, answers["POST /api/v1/datasets"].json()["id"])


def execute(client, method, path, operation, answers):
    values = {"path": {}, "query": {}, "header": {}}
    for parameter in operation.get("parameters", []):
        if (value := pasted(parameter, answers) or prefilled(parameter)) is not None:
            values[parameter["in"]][parameter["name"]] = value
    body = {}
    if "requestBody" in operation:
        media_type, content = next(iter(operation["requestBody"]["content"].items()))
        values["header"]["content-type"] = media_type
        text = prefilled(content)
        is_json = media_type == "application/json"
        body = {"content": with_upload(json.dumps(text), answers) if is_json else text}
    address = path.format(**values["path"])
    answer = client.request(
        method, address, params=values["query"], headers=values["header"], **body
    )
    answers[f"{method.upper()} {path}"] = answer
    return answer


@pytest.fixture(scope="module")
def document(client):
    return client.get("/openapi.json").json()


def test_every_example_succeeds_twice(start_server, document):
    operations = list(operations_in_page_order(document))
    assert len(operations) == sum(map(len, document["paths"].values()))
    answers = {}
    with http_client(start_server(job_slots=1).url) as client:
        for method, path, operation in operations * 2:
            answer = execute(client, method, path, operation, answers)
            assert answer.is_success, (method, path, answer.text)
            assert str(answer.status_code) in operation["responses"]
            assert '"failed"' not in answer.text or path == "/metrics", (path, answer.text)
    # The examples' houses cost 82 + 3 × area + 12 × rooms, give or take 20.
    predicted = answers["POST /api/v1/models/{id}/predict"].json()["predictions"]
    assert predicted == [pytest.approx(358, abs=10)]


def test_a_name_is_not_the_id_of_a_dataset_or_a_job(make_client):
    client = make_client()
    dataset = client.post("/api/v1/datasets?name=example", content="a,b\n1,2\n3,4\n").json()
    job = client.post("/api/v1/jobs", json={"dataset": "diabetes", "name": "example"}).json()
    client.post(f"/api/v1/jobs/{job['id']}/cancel")
    for kind, made in (("dataset", dataset), ("job", job)):
        for method in ("GET", "DELETE"):
            answer = client.request(method, f"/api/v1/{kind}s/example")
            assert answer.json()["code"] == f"{kind}_not_found"
        assert client.get(f"/api/v1/{kind}s/{made['id']}").status_code == 200


@pytest.mark.browser
def test_pressing_execute_succeeds_all_the_way_down_the_page_and_again(start_server, document):
    from playwright.sync_api import sync_playwright

    server, answers = start_server(), {}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{server.url}/docs")
        page.wait_for_selector(".opblock")
        blocks = page.locator(".opblock").all()
        assert len(blocks) == sum(map(len, document["paths"].values()))
        steps = list(zip(blocks, operations_in_page_order(document), strict=True))
        again = [step for step in steps if step[1][0] != "get"]
        for block, (method, path, operation) in steps + again:
            block.locator(".opblock-summary-control").click()
            for parameter in operation.get("parameters", []):
                if value := pasted(parameter, answers):
                    block.locator(f"[data-param-name={parameter['name']}] input").fill(value)
            if UPLOAD in str(body := operation.get("requestBody")):
                example = json.dumps(prefilled(body["content"]["application/json"]))
                block.locator("textarea").fill(with_upload(example, answers))
            with page.expect_response(
                lambda answer: answer.request.resource_type == "fetch"
            ) as got:
                block.locator("button.execute").click()
            assert got.value.ok, (got.value.url, got.value.text())
            sent = dict(parse_qsl(urlsplit(got.value.url).query))
            for row in block.locator("tr[data-param-in=query]:has(input[type=text])").all():
                shown = row.locator("input[type=text]").input_value()
                assert sent.get(row.get_attribute("data-param-name"), "") == shown, got.value.url
            answers[f"{method.upper()} {path}"] = got.value
            block.locator(".live-responses-table").wait_for()
            block.locator(".opblock-summary-control").click()
    assert all(url.startswith((server.url, "data:", "blob:")) for url in requested)


def test_the_other_example_specs_train(train, document):
    body = document["paths"]["/api/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]
    _, *others = body["examples"].values()
    assert len({train(**example["value"]) for example in others}) == len(others) > 0


def test_every_answer_and_error_is_typed(document):
    for _, path, operation in operations_in_page_order(document):
        for status, answer in operation["responses"].items():
            content = answer.get("content", {})
            if not path.startswith("/v2"):
                assert content or status == "204", (path, status)
                assert status < "400" or list(content) == ["application/problem+json"], path
            assert all(kind.get("schema") or kind.get("itemSchema") for kind in content.values()), (
                path
            )
    references = set(re.findall(r"#/components/schemas/([\w-]+)", str(document)))
    assert references <= document["components"]["schemas"].keys()
    assert "HTTPValidationError" not in references


def test_the_page_loads_only_from_this_server(client):
    page = client.get("/docs").text
    addresses = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', page)
    assert "://" not in page
    assert [client.get(address).status_code for address in addresses] == [200, 200]


@pytest.mark.schemathesis
def test_generated_requests_get_no_5xx_and_no_answer_outside_the_schema(
    start_server, document, tmp_path
):
    server, answers = start_server(), {}
    with http_client(server.url) as client:
        for method, path, operation in operations_in_page_order(document):
            if method == "post":
                execute(client, method, path, operation, answers).raise_for_status()
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,"
        "response_headers_conformance,response_schema_conformance"
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["--checks", checks, "--seed", "0", "--max-examples", "25", "--no-color"]
    command += ["--request-timeout", "120", "--suppress-health-check", "all"]
    # First without deletions, so that the example model is there for every other route.
    for selection in ("--exclude-method", "--include-method"):
        run = subprocess.run(
            [*command, selection, "DELETE"], cwd=tmp_path, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout[-20_000:] + run.stderr
