"""Named keys: their limits, and what they can learn."""

import json
import re

import pytest

from decisor.api.routing import ROUTES
from tests.api.test_openapi import OPERATIONS, requests_from_examples
from tests.support.app import serving
from tests.support.databases import sql
from tests.support.http import FRAUD, NEAREST, connected, head, ok, problem, reply
from tests.support.server import Server

HIDDEN, ABSENT = "sales.hidden", "sales.absent"  # of one length, so that answers can be compared


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def make(http, name, level="admin", **limits):
    return bearer(ok(http.post("/keys", json={"name": name, "level": level, **limits}), 201)["key"])


@pytest.fixture(scope="module")
def root(tmp_path_factory, new_database):
    folder, database = tmp_path_factory.mktemp("keys"), new_database()
    with serving(folder, database=database, admin_keys="root") as http:
        http.headers.update(bearer("root"))
        http.database = database
        for name in ("risk.cards", "risk.loans", "risky", "Risk.upper", HIDDEN, "a.risk.b"):
            ok(http.put(f"/models/{name}", json=NEAREST), 201)
            ok(http.post(f"/models/{name}/classify", json={"samples": [[0, 0]]}))
        yield http


@pytest.fixture(scope="module")
def risk(root):
    return make(root, "risk", models=["risk.*"])


def requests_for(route, model):
    """The route's examples from the OpenAPI file, aimed at `model`."""
    operation = OPERATIONS.get(route.address, {})
    path = re.sub(
        r"{(\w+).*?}", lambda m: {"name": model, "alias": "live"}.get(m[1], "1"), route.path
    )
    for request in requests_from_examples(operation):
        params = {"model": model} if route.path == "/classify" else {}
        content = request.get("content", "").replace('"regions"', f'"{model}"')
        yield path, params, content.replace('"mine"', f'"{model}"'), request.get("headers", {})


def test_the_routes_include_all_of_the_openapi_file():
    assert OPERATIONS.keys() <= {route.address for route in ROUTES}


@pytest.mark.parametrize("route", [r for r in ROUTES if r.access], ids=lambda r: r.address)
def test_a_limited_key_learns_nothing_of_other_models_and_changes_none(root, risk, route):
    before = root.get(f"/models/{HIDDEN}/events").content, root.get("/keys").content
    answers = {}
    for model in (HIDDEN, ABSENT):
        answers[model] = [
            root.request(route.method, path, params=params, content=body, headers=headers | risk)
            for path, params, body, headers in requests_for(route, model)
        ]
    names_a_model = "{name}" in route.path or route.address in ("POST /models", "POST /classify")
    for hidden, absent in zip(*answers.values(), strict=True):
        if names_a_model or route.path.startswith("/keys"):
            assert hidden.status_code == absent.status_code == 403
            assert hidden.text.replace(HIDDEN, ABSENT) == absent.text
        else:
            assert not re.search(r"sales|risky|upper|a\.risk", hidden.text)
    assert before == (root.get(f"/models/{HIDDEN}/events").content, root.get("/keys").content)
    problem(root.get(f"/models/{ABSENT}"), 404)


def test_lists_and_their_cursors_hold_only_its_models(root, risk):
    first = ok(root.get("/models", params={"limit": 1}, headers=risk))
    second = ok(root.get("/models", params={"limit": 1, "cursor": first["next"]}, headers=risk))
    names = [page["models"][0]["name"] for page in (first, second)]
    assert (names, second["next"]) == (["risk.cards", "risk.loans"], None)
    assert ok(root.get("/v2/models", headers=risk))["models"] == names
    series = re.findall(r"^\w+(.*) \S+$", root.get("/metrics", headers=risk).text, re.MULTILINE)
    assert {re.search(r'model="(.*?)"', labels)[1] for labels in series} == set(names)


def test_a_key_signs_its_changes_and_is_stored_only_as_a_hash(root):
    made = ok(root.post("/keys", json={"name": "ann", "level": "admin", "models": ["ann"]}), 201)
    assert (
        ok(root.put("/models/ann", json=NEAREST, headers=bearer(made["key"])), 201)["author"]
        == "ann"
    )
    assert ok(root.patch("/models/ann", json={"k": 2}))["author"] == "env:admin-1"
    events = ok(root.get("/models/ann/events"))["events"]
    assert [event["actor"] for event in events] == ["env:admin-1", "ann"]
    key = made.pop("key")
    assert made in ok(root.get("/keys"))["keys"]
    assert key not in str([sql(root.database, f"SELECT * FROM {t}") for t in ("keys", "events")])
    problem(root.post("/keys", json={"name": "ann", "level": "classify"}), 409, "key_exists")
    ok(root.delete("/keys/ann"), 204)
    problem(root.get("/models", headers=bearer(key)), 401)
    problem(root.delete("/keys/ann"), 404, "key_not_found")
    trail = [(each["action"], each["name"]) for each in ok(root.get("/keys/events"))["events"]]
    assert trail[:2] == [("revoke_key", "ann"), ("create_key", "ann")]


@pytest.mark.parametrize("models", [[], [""], ["a|b"], ["*a*b*"], "risk.*"])
def test_a_doubtful_list_of_models_is_refused(root, models):
    problem(root.post("/keys", json={"name": "odd", "level": "admin", "models": models}), 422)


def test_a_key_without_overrides_takes_the_models_own_policy(root):
    ok(root.put("/models/fixed", json=FRAUD), 201)
    fixed, rows = make(root, "fixed", overrides=False), {"samples": [[1, 1, 1]]}
    tensor = {"inputs": [{"name": "x", "shape": [1, 3], "datatype": "FP64", "data": [1, 1, 1]}]}
    ok(root.post("/models/fixed/classify", json=rows | {"include": ["scores"]}, headers=fixed))
    overrides = {"loss": [[0, 1], [9, 0]], "priors": [0.5, 0.5], "reject": {}, "resolve": False}
    for option, value in overrides.items():
        given = {option: json.dumps(value)}
        for path, body in (("classify", rows), ("evaluate", rows | {"labels": ["ok"]})):
            refused = root.post(f"/models/fixed/{path}", json=body, params=given, headers=fixed)
            problem(refused, 403, "overrides_forbidden")
        problem(root.get("/models/fixed/plot", params=given, headers=fixed), 403)
        request = tensor | {"parameters": given}
        assert root.post("/v2/models/fixed/infer", json=request, headers=fixed).status_code == 403


def test_a_classify_key_stays_one(root):
    caller = make(root, "caller", "classify")
    assert ok(root.get("/models/risky/summary", headers=caller))["author"] is None
    for path in ("/models/risky", "/models/risky/events", "/keys"):
        problem(root.get(path, headers=caller), 403)


def test_a_write_that_began_before_its_key_was_revoked_is_refused(root):
    slow, body = make(root, "slow"), json.dumps(NEAREST).encode()
    with connected(root) as connection:
        headers = {"content_length": len(body), "expect": "100-continue", **slow}
        connection.sendall(head("PUT /models/late", **headers))
        assert b"100" in connection.recv(100)  # the key has been accepted
        ok(root.delete("/keys/slow"), 204)
        connection.sendall(body)
        problem(reply(connection), 401)
    problem(root.get("/models/late"), 404)


def test_a_server_without_keys_makes_none_but_honours_those_in_its_database(tmp_path, new_database):
    database = new_database()
    with (
        serving(tmp_path, database=database) as keyless,
        serving(tmp_path, database=database, admin_keys="root") as keyed,
    ):
        problem(keyless.post("/keys", json={"name": "a", "level": "admin"}), 409, "no_admin_key")
        ok(keyless.get("/models"))
        keyed.headers.update(bearer("root"))
        only = make(keyed, "only")
        problem(keyless.get("/models"), 401)
        ok(keyless.get("/models", headers=only))
        problem(keyless.delete("/keys/only", headers=only), 409, "last_admin_key")


def test_the_log_names_the_key(tmp_path):
    with Server(tmp_path, admin_keys="root") as server:
        server.http.headers.update(bearer("root"))
        named = make(server.http, "nightly", "classify")
        server.http.get("/models", headers=named)
        server.http.delete("/models/m/examples/ann%40example.com")
    text = server.log.read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    assert [line["actor"] for line in lines if "actor" in line] == [
        "env:admin-1",
        "nightly",
        "env:admin-1",
    ]
    assert "ann" not in text
    assert named["authorization"].split()[1] not in text
