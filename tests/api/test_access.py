import re

import pytest

from decisor.api.routing import ROUTES
from tests.support.app import serving
from tests.support.http import NEAREST, connected, head, ok, problem, reply

ADMIN = {"authorization": "Bearer admin-2"}
CLASSIFY = {"authorization": "Bearer classify-1"}
SECRET = 31337.625  # a training value

# Written out, so that opening a route to more callers takes a change here too.
PUBLIC = r"GET (/|/health|/ready|/docs|/openapi\.json|/console/static/.*|/v2/health/.*)"
FOR_CLASSIFY_KEYS = (
    r"GET /(metrics|models|models/m/(summary|report|versions|aliases))"
    r"|POST /(classify|models/m/(classify|compare|evaluate))"
    r"|\w+ /v2.*"
    r"|GET /console/access|POST /console/preview"
)
OPERATIONS = [re.sub(r"{.*?}", "1", route.address.replace("{name}", "m")) for route in ROUTES]


@pytest.fixture(scope="module")
def keyed(tmp_path_factory, new_database):
    keys = {"admin_keys": "admin-1, ,admin-2,", "classify_keys": "classify-1"}
    with serving(tmp_path_factory.mktemp("keyed"), database=new_database(), **keys) as client:
        model = {**NEAREST, "samples": [[0, 0], [1, 0], [5, 5], [6, SECRET]]}
        ok(client.put("/models/m", json=model, headers=ADMIN), 201)
        yield client


@pytest.fixture(scope="module")
def keyless(tmp_path_factory, new_database):
    with serving(tmp_path_factory.mktemp("keyless"), database=new_database()) as client:
        yield client


@pytest.mark.parametrize("operation", OPERATIONS)
def test_who_may_call(keyed, keyless, operation):
    method, path = operation.split()
    anonymous = keyed.request(method, path)
    cross_site = keyless.request(method, path, headers={"origin": "https://elsewhere.example"})
    if re.fullmatch(PUBLIC, operation):
        assert anonymous.status_code not in (401, 403)
        return
    assert anonymous.status_code == 401
    assert anonymous.headers["www-authenticate"] == "Bearer"
    assert cross_site.status_code == 403
    limited = keyed.request(method, path, headers=CLASSIFY)
    assert (limited.status_code == 403) != bool(re.fullmatch(FOR_CLASSIFY_KEYS, operation))
    assert limited.status_code != 401
    assert str(SECRET) not in limited.text


@pytest.mark.parametrize(
    "header",
    ["", "Bearer", "Bearer ,", "Bearer admin", "Bearer admin-11", "Basic admin-1", "admin-1"],
)
def test_wrong_keys(keyed, header):
    refused = keyed.get("/models", headers={"authorization": header})
    assert "admin" not in problem(refused, 401, "unauthorized")["detail"]


def test_odd_requests_are_refused_too(keyed):
    problem(keyed.get("/models", headers={"authorization": "Bearer é".encode()}), 401)
    problem(keyed.get("/no/such/route"), 401)
    assert keyed.head("/models/m").status_code == 401
    assert keyed.head("/models/m", headers=CLASSIFY).status_code == 403


def test_each_listed_key_works_from_any_host(keyed):
    for header in "Bearer admin-1", "bearer  admin-2":
        ok(keyed.get("/models/m", headers={"authorization": header, "host": "api.example"}))


def test_a_caller_is_refused_before_its_body_is_read(keyed):
    with connected(keyed) as connection:
        connection.sendall(head("POST /classify", content_length=10**8, expect="100-continue"))
        assert connection.recv(12) == b"HTTP/1.1 401"


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({}, None),
        ({"host": "localhost:8000"}, None),
        ({"host": "[::1]:8000"}, None),
        ({"host": "localhost:81", "origin": "http://localhost:81"}, None),
        ({"origin": "http://localhost:81", "sec-fetch-site": "same-origin"}, None),
        ({"sec-fetch-site": "none"}, None),
        ({"host": "elsewhere.example"}, "foreign_host"),
        ({"host": "localhost.elsewhere.example"}, "foreign_host"),
        ({"host": "127.0.0.1.elsewhere.example:80"}, "foreign_host"),
        ({"host": "decisor"}, "foreign_host"),
        ({"origin": "null"}, "cross_site"),
        ({"host": "localhost:8000", "origin": "http://localhost:3000"}, "cross_site"),
        ({"sec-fetch-site": "cross-site"}, "cross_site"),
        ({"sec-fetch-site": "same-site"}, "cross_site"),
    ],
)
def test_a_keyless_server_serves_only_its_own_machine(keyless, headers, code):
    assert keyless.get("/models", headers=headers).json().get("code") == code


def test_an_anonymous_container_answers_to_names_that_no_site_can_own(tmp_path, new_database):
    hosts = "Decisor.Example,*.svc"
    with serving(
        tmp_path, database=new_database(), allow_anonymous=True, allowed_hosts=hosts
    ) as client:
        for host in "decisor:8000", "10.1.2.3:8000", "decisor.example", "decisor.default.svc":
            ok(client.get("/models", headers={"host": host}))
        for host in "elsewhere.example", "notdecisor.example", "elsewhere.notsvc":
            problem(client.get("/models", headers={"host": host}), 403, "foreign_host")
        ok(client.get("/health", headers={"host": "elsewhere.example"}))


def test_cors_is_off_unless_configured(keyed, tmp_path, new_database):
    origin = {"origin": "https://app.example"}
    preflight = {**origin, "access-control-request-method": "PUT"}
    allow = "access-control-allow-origin"
    assert allow not in keyed.options("/models/m", headers=preflight).headers
    assert allow not in keyed.get("/models", headers=origin | ADMIN).headers

    with serving(tmp_path, database=new_database(), cors_origins="https://app.example") as client:
        assert client.options("/models/m", headers=preflight).headers[allow] == origin["origin"]
        missing = client.get("/models/m", headers={**origin, "sec-fetch-site": "cross-site"})
        assert (missing.status_code, missing.headers[allow]) == (404, origin["origin"])
        client.put("/models/m", json=NEAREST)
        answer = client.post("/models/m/classify", json={"samples": [[0, 0]]}, headers=origin)
        assert answer.headers[allow] == origin["origin"]
        problem(client.get("/models", headers={"origin": "https://other.example"}), 403)


def test_a_refused_connection_can_be_used_again(keyed):
    with connected(keyed) as connection:
        connection.sendall(head("POST /classify", content_length=2) + b"{}")
        problem(reply(connection), 401)
        connection.sendall(head("GET /health"))
        ok(reply(connection))


def test_a_classify_key_learns_nothing_of_the_training_rows(keyed):
    features = [
        {"name": "age", "fill": SECRET},
        {"name": "mail", "categories": ["a@secret", "b@secret"], "fill": "b@secret"},
    ]
    samples = [[1, 1, 0], [9, 0, 1]]
    model = {"kind": "knn", "features": features, "samples": samples, "labels": ["x", "y"]}
    ok(keyed.put("/models/people", json=model, headers=ADMIN), 201)
    rows = {"samples": [[None, None], [2, "own"]]}
    tensor = {"name": "x", "shape": [1, 2], "datatype": "BYTES", "data": ["", ""]}
    requests = [
        ("GET", "/models", None),
        ("GET", "/models/people/summary", None),
        ("GET", "/models/people/versions", None),
        ("GET", "/v2/models/people", None),
        ("POST", "/v2/models/people/infer", {"inputs": [tensor]}),
        ("POST", "/models/people/classify", {**rows, "include": ["explanation"]}),
    ]
    for method, path, body in requests:
        assert "@secret" in str(ok(keyed.request(method, path, json=body, headers=ADMIN)))
        seen = str(ok(keyed.request(method, path, json=body, headers=CLASSIFY)))
        assert "@secret" not in seen, path
        assert str(SECRET) not in seen, path
    summary = ok(keyed.get("/models/people/summary", headers=CLASSIFY))
    assert summary["types"] == {"age": "number", "mail": "category"}


def test_a_classify_key_gets_no_categories_or_thresholds_from_trees(keyed):
    rows = [[mail, age] for mail in ("a@secret", "b@secret", "own") for age in (20, 40)] * 30
    labels = [mail == "own" and age == 40 for mail, age in rows]
    body = {"samples": rows, "labels": labels, "features": ["mail", "age"]}
    ok(keyed.post("/models/t/fit?method=boosting&folds=0", json=body, headers=ADMIN), 201)

    def conditions(headers):
        asked = {"samples": [["own", 40], ["own", 20]], "include": ["explanation"]}
        rows = ok(keyed.post("/models/t/classify", json=asked, headers=headers))["explanation"]
        return {each for row in rows for rule in row["rules"] for each in rule["conditions"]}

    assert "age > 30" in conditions(ADMIN)
    assert conditions(CLASSIFY) == {"mail", "age"}


def test_a_classify_key_gets_no_distances_to_stored_rows(keyed):
    model = {"kind": "distance", "prototypes": NEAREST["samples"], "labels": NEAREST["labels"]}
    ok(keyed.put("/models/near", json=model, headers=ADMIN), 201)
    labelled = {"samples": [[2, 0]], "labels": ["a"]}
    inputs = {"inputs": [{"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [2, 0]}]}
    for headers, sees in (ADMIN, True), (CLASSIFY, False):
        figures = ok(keyed.post("/models/near/evaluate", json=labelled, headers=headers))
        assert (figures["accuracy"], bool(figures["coverage"])) == (1, sees)
        answer = ok(keyed.post("/v2/models/near/infer", json=inputs, headers=headers))
        assert ("scores" in [output["name"] for output in answer["outputs"]]) == sees
