"""The OpenAPI file is current, valid and true."""

import json

import pytest
from jsonschema import Draft202012Validator

from decisor.api import openapi
from tests.support.app import serving
from tests.support.http import NEAREST, ok
from tests.support.needs import ROOT

FILE = ROOT / "openapi" / "openapi.json"
SPEC = json.loads(openapi.text())
OPERATIONS = {
    f"{method.upper()} {path}": operation
    for path, methods in SPEC["paths"].items()
    for method, operation in methods.items()
}


def check(value, schema):
    validator = Draft202012Validator({**schema, "components": SPEC["components"]})
    assert [error.message[:500] for error in validator.iter_errors(value)] == []


@pytest.fixture(scope="module")
def demo(tmp_path_factory, new_database):
    settings = {"database": new_database(), "demo": True, "admin_keys": "key"}
    with serving(tmp_path_factory.mktemp("demo"), **settings) as client:
        client.headers["authorization"] = "Bearer key"
        yield client


def test_the_file_has_not_drifted(demo):
    assert json.loads(FILE.read_bytes()) == SPEC, "run: python -m decisor.api.openapi"
    assert ok(demo.get("/openapi.json")) == SPEC


def test_operations_are_named_once_and_summarised():
    assert len({each["operationId"] for each in OPERATIONS.values()}) == len(OPERATIONS)
    assert all(each["summary"] and each["tags"] for each in OPERATIONS.values())


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.json")), ids=lambda p: p.stem)
def test_documents_fit_their_schema_going_in_and_coming_out(demo, path):
    operations = SPEC["paths"]["/models/{name}"]
    sent = operations["put"]["requestBody"]["content"]["application/json"]["schema"]
    answered = operations["get"]["responses"]["200"]["content"]["application/json"]["schema"]
    stored = ok(demo.get(f"/models/{path.stem}"))
    check(json.loads(path.read_bytes()), sent)
    check(stored, answered)
    check(stored, sent)


def requests_from_examples(operation):
    if "requestBody" not in operation:
        yield {}
        return
    content = operation["requestBody"]["content"]
    assert "example" in content["application/json"]
    for media, body in content.items():
        if "example" in body:
            check(body["example"], body["schema"])
            text = json.dumps(body["example"]) if media.endswith("json") else body["example"]
            yield {"content": text, "headers": {"content-type": media}}


@pytest.mark.parametrize("route", OPERATIONS)
def test_every_example_works(demo, route):
    operation, (method, path) = OPERATIONS[route], route.split()
    examples = {"path": {}, "query": {}}
    for parameter in operation.get("parameters", ()):
        if "example" in parameter:
            examples[parameter["in"]][parameter["name"]] = parameter["example"]

    # The examples of writes act on "mine", which the example of PUT or POST makes.
    demo.delete("/models/mine")
    demo.delete("/keys/risk")
    makes_it = route in ("PUT /models/{name}", "PUT /models/{name}/versions/{version}")
    if examples["path"].get("name") == "mine" and not makes_it:
        demo.put("/models/mine/versions/1", json=openapi_example("PUT /models/{name}"))
        demo.put("/models/mine", json=NEAREST)
    # What an example reads or deletes is made by the example of the same address's PUT or POST.
    if method != "PUT" and path.endswith(("/traffic", "{alias}")):
        ok(demo.put(path.format(**examples["path"]), json=openapi_example(f"PUT {path}")))
    if path.endswith("/decisions/{id}"):
        ok(demo.put("/models/regions/recording", json={}))
        ok(demo.post("/models/regions/classify", json={"samples": [[6, 5]], "ids": ["A-123"]}))
    if route == "DELETE /models/{name}/examples/{id}":
        ok(demo.patch("/models/mine", json={"ids": ["row-1", "row-2", "row-3", "row-4"]}))
    if route == "DELETE /keys/{name}":
        ok(demo.post("/keys", json=openapi_example("POST /keys")), 201)

    for request in requests_from_examples(operation):
        url = path.format(**examples["path"])
        response = demo.request(method, url, params=examples["query"], **request)
        assert response.is_success, response.text
        described = operation["responses"][str(response.status_code)].get("content")
        if described:
            schema = described[response.headers["content-type"].partition(";")[0]]["schema"]
            if schema.get("type") != "string":
                check(response.json(), schema)


def openapi_example(route):
    return OPERATIONS[route]["requestBody"]["content"]["application/json"]["example"]
