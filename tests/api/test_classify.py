import gzip
import io
import json
import re
import zlib
from contextlib import ExitStack

import numpy as np
import pytest

from tests.support.http import REGIONS, connected, head, ok, problem, reply

ROWS = [[6, 5], [3, 4]]
ROUTE = "/models/regions/classify"
COSTLY = {
    "kind": "bayes",
    "classes": ["ok", "fraud"],
    "likelihood": {"type": "given"},
}


@pytest.fixture(scope="module", autouse=True)
def models(shared_service):
    ok(shared_service.put("/models/regions", json=REGIONS), 201)
    ok(shared_service.put("/models/2024", json=COSTLY), 201)


def npy(rows):
    file = io.BytesIO()
    np.save(file, np.asarray(rows, dtype=float))
    return file.getvalue()


def test_the_whole_answer(api):
    response = api.post(
        "/classify", json={"model": "regions", "samples": ROWS, "include": ["scores"]}
    )
    assert response.headers["content-type"] == "application/json"
    assert ok(response) == {
        "model": "regions",
        "version": 1,
        "classes": ["W1", "W2", "W3"],
        "labels": ["W2", None],
        "undecided": [{"row": 1, "reason": "ambiguous", "candidates": ["W1", "W2"]}],
        "score": "decision",
        "scores": [[-1, 6, -4], [1, 2, -3]],
    }


JSON_ROWS = json.dumps({"samples": ROWS}).encode()
BODIES = {
    "no type": {"content": JSON_ROWS},
    "curl's type": {
        "content": JSON_ROWS,
        "headers": {"content-type": "application/x-www-form-urlencoded"},
    },
    "records": {"json": {"samples": [{"x2": 5, "x1": 6, "id": "a"}, {"x1": 3, "x2": 4}]}},
    "gzip": {"content": gzip.compress(JSON_ROWS), "headers": {"content-encoding": "gzip"}},
    "deflate": {"content": zlib.compress(JSON_ROWS), "headers": {"content-encoding": "deflate"}},
    "npy": {"content": npy(ROWS), "headers": {"content-type": "application/x-npy"}},
    "csv": {"content": "x2,x1\n5,6\n4,3\n", "headers": {"content-type": "text/csv"}},
    "upload": {"files": {"file": ("rows.csv", "x1;x2\n6;5\n3;4\n")}},
}


@pytest.mark.parametrize("body", BODIES.values(), ids=list(BODIES))
def test_every_body_gives_the_same_answer(api, body):
    answer = ok(api.post("/classify?model=regions&include=scores", **body))
    assert answer["labels"] == ["W2", None]
    assert answer["scores"] == [[-1, 6, -4], [1, 2, -3]]


def test_pipelined_requests_are_answered_in_order(api):
    requests = b""
    for row in [6, 5], [0, 3], [2, 0]:
        body = json.dumps({"samples": [row]}).encode()
        ending = "close" if row == [2, 0] else "keep-alive"
        requests += head(f"POST {ROUTE}", content_length=len(body), connection=ending) + body
    with connected(api) as connection, connection.makefile("rb") as answers:
        connection.sendall(requests)
        assert re.findall(rb'"labels":\["(..)"', answers.read()) == [b"W2", b"W1", b"W3"]


def test_the_short_way_out_gives_the_same_response(api):
    same_id = {"x-request-id": "one"}
    short = api.post(ROUTE, content=JSON_ROWS, headers=same_id)
    usual = api.post(ROUTE, content=JSON_ROWS, headers=same_id | {"origin": str(api.base_url)})
    assert (short.status_code, short.content) == (usual.status_code, usual.content)
    assert {**short.headers, "date": ""} == {**usual.headers, "date": ""}


def test_an_offer_of_http2_is_declined_and_the_body_kept(api):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMA"}
    for content in JSON_ROWS, iter([JSON_ROWS]):
        assert ok(api.post(ROUTE, content=content, headers=offer))["labels"] == ["W2", None]
    with connected(api) as connection:
        sent = head(f"POST {ROUTE}", content_length=len(JSON_ROWS), **offer) + JSON_ROWS
        connection.sendall(sent)
        assert ok(reply(connection))["labels"] == ["W2", None]


def test_a_chunked_body(api):
    pieces = iter([JSON_ROWS[:7], JSON_ROWS[7:]])
    assert ok(api.post(ROUTE, content=pieces))["labels"] == ["W2", None]


def test_a_batch_large_enough_for_threads(api):
    rows = np.random.default_rng(0).integers(-50, 50, (60_000, 2))
    scores = rows @ np.array(REGIONS["weights"])[:, :2].T + [0, -5, 1]
    for body in {"json": {"samples": rows.tolist()}}, {**BODIES["npy"], "content": npy(rows)}:
        assert ok(api.post(f"{ROUTE}?include=scores", **body))["scores"] == scores.tolist()


def test_concurrent_callers_each_get_their_own_answer(api):
    bodies = [json.dumps({"samples": [[n, 0]], "include": ["scores"]}) for n in range(32)]
    bodies[7] = '{"samples": [[1, 2, 3]], "include": ["scores"]}'
    with ExitStack() as stack:
        connections = [stack.enter_context(connected(api)) for _ in bodies]
        for connection, body in zip(connections, bodies, strict=True):
            connection.sendall(head(f"POST {ROUTE}", content_length=len(body)) + body.encode())
        connections.pop().close()
        answers = dict(enumerate(map(reply, connections)))
    problem(answers.pop(7), 422)
    assert {n: ok(answer)["scores"] for n, answer in answers.items()} == {
        n: [[-n, n - 5, 1]] for n in answers
    }


def test_an_empty_batch(api):
    answer = ok(api.post(ROUTE, json={"samples": [], "include": ["scores"]}))
    assert (answer["labels"], answer["undecided"], answer["scores"]) == ([], [], [])


def test_options_mean_the_same_in_body_query_and_form(api):
    options = {"loss": [[0, 1], [50, 0]], "include": ["scores", "probabilities"], "version": 1}
    texts = {"loss": "[[0,1],[50,0]]", "include": "scores,probabilities", "version": "1"}
    upload = {"file": ("rows.csv", "x1,x2\n9,1\n")}
    answers = [
        api.post("/classify", json={"model": "2024", "samples": [[9, 1]], **options}),
        api.post("/classify", params={"model": "2024", **texts}, json={"samples": [[9, 1]]}),
        api.post("/classify", data={"model": "2024", **texts}, files=upload),
    ]
    for answer in map(ok, answers):
        assert answer["labels"] == ["fraud"]
        assert answer["scores"][0] == pytest.approx([5, 0.9])
        assert answer["probabilities"][0] == pytest.approx([0.9, 0.1])


def test_a_csv_answer_keeps_columns(api):
    headers = {"content-type": "text/csv", "accept": "text/csv"}
    response = api.post(f"{ROUTE}?keep=id", content="id,x1,x2\n007,6,5\n", headers=headers)
    assert response.headers["decisor-version"] == "1"
    assert response.text.replace('"', "").splitlines()[1].startswith("007,W2")


@pytest.mark.parametrize(
    ("query", "fields", "words"),
    [
        ("inclde=scores", {}, "Did you mean 'include'"),
        ("", {"inclde": ["scores"]}, "Did you mean 'include'"),
        ("include=score", {}, "scores"),
        ("resolve=perhaps", {}, "resolve"),
        ("loss=[[0,1", {}, "loss"),
        ("version=0", {}, "version"),
        ("version=1&version=2", {}, "twice"),
        ("resolve=true", {"resolve": False}, "twice"),
        ("", {"version": True}, "version"),
        ("", {"version": 10**30}, "version"),
        ("", {"model": "2024"}, "path"),
        ("", {"model": ["regions"]}, "model"),
        ("header=maybe", {}, "header"),
        ("%ff=1", {}, "UTF-8"),
        ("x" * 20_000 + "=1", {}, "no option"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_option_is_refused(api, query, fields, words):
    refused = api.post(f"{ROUTE}?{query}", json={"samples": ROWS, **fields})
    assert words in problem(refused, 422, "invalid_option")["detail"]


def test_a_model_must_be_named(api):
    assert "model" in problem(api.post("/classify", json={"samples": ROWS}), 422)["detail"]


@pytest.mark.parametrize(
    ("samples", "status", "words"),
    [
        ("[6, 5]", 422, "[["),
        ("[[6, 5], [3]]", 422, "Row 1"),
        ("[[6, 5, 1]]", 422, "2"),
        ('[[6, 5], [3, "four"]]', 422, "Row 1"),
        ("[[[6], [5]]]", 422, "Row 0"),
        ("[[6, NaN]]", 400, "null"),
        ('[{"x1": 6}]', 422, "x2"),
        ('[[6, "' + "y" * 100_000 + '"]]', 422, "Row 0"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_samples_get_a_short_refusal(api, samples, status, words):
    refused = api.post(ROUTE, content='{"samples": ' + samples + "}")
    assert words in problem(refused, status)["detail"]


def test_unknown_types_and_codings(api):
    problem(api.post(ROUTE, content=b"x", headers={"content-type": "image/png"}), 415)
    problem(api.post(ROUTE, content=JSON_ROWS, headers={"content-encoding": "br"}), 415)
    problem(api.post(ROUTE, content=JSON_ROWS, headers={"content-encoding": "gzip"}), 400)


def test_filled_values_and_skipped_lines_are_listed(api, name):
    api.put(f"/models/{name}", json={**REGIONS, "features": ["a", {"name": "b", "fill": 5}]})
    response = api.post(f"/models/{name}/classify", content="a,b\n6,5\n\n6,\n")
    answer = ok(response)
    assert answer["filled"] == [{"row": 1, "feature": "b", "value": 5}]
    assert answer["skipped"] == [{"line": 3, "reason": "blank"}]
    assert response.headers["decisor-skipped"] == "1"
    tensor = {"name": "x", "shape": [2, 2], "datatype": "FP64", "data": [6, 5, 6, None]}
    inferred = ok(api.post(f"/v2/models/{name}/infer", json={"inputs": [tensor]}))
    assert json.loads(inferred["parameters"]["filled"]) == answer["filled"]
