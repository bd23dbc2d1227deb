"""A fit's progress, streamed to a caller that accepts NDJSON."""

import json

import pytest

from tests.support.app import serving

NDJSON = {"accept": "application/x-ndjson"}
ROWS = {"samples": [[n % 7, n % 2 * 3 + n % 3] for n in range(20)], "labels": ["a", "b\u2028"] * 10}


@pytest.fixture(scope="module")
def http(tmp_path_factory, new_database):
    with serving(tmp_path_factory.mktemp("progress"), database=new_database()) as client:
        yield client


def streamed(http, name, **changes):
    answer = http.post(f"/models/{name}/fit", json=ROWS | changes, headers=NDJSON)
    assert (answer.status_code, answer.headers["content-type"]) == (200, NDJSON["accept"])
    assert answer.headers["x-accel-buffering"] == "no"
    *steps, last = map(json.loads, answer.content.splitlines())
    return [step["progress"] for step in steps], last


def test_the_steps_come_first_and_then_the_usual_answer(http):
    steps, last = streamed(http, "steps")
    assert steps[0].startswith("Fold 1 of 5")
    assert any(step.endswith("on all 20 rows") for step in steps)
    stored = http.get("/models/steps")
    assert (last["status"], last["headers"]["etag"]) == (201, stored.headers["etag"])
    usual = http.post("/models/usual/fit", json=ROWS).json()
    assert last["body"].keys() == usual.keys()
    assert last["body"]["report"] == usual["report"]


@pytest.mark.parametrize(
    ("accept", "media"),
    [
        ("*/*", "application/json"),
        ("application/x-ndjson;q=0", "application/json"),
        ("application/x-ndjson;q=0.5, application/json", "application/json"),
        ("application/json;q=0.5, application/x-ndjson", "application/x-ndjson"),
    ],
)
def test_the_weights_in_accept_say_whether_progress_is_streamed(http, accept, media):
    request = ROWS | {"method": "centroid"}
    answer = http.post("/models/weighed/fit", json=request, headers={"accept": accept})
    assert (answer.is_success, answer.headers["content-type"]) == (True, media)


def test_an_error_during_the_fit_is_the_last_line(http):
    steps, last = streamed(http, "late", method="multinomial", samples=[[-1], [1]] * 10)
    assert steps == ["Fitting multinomial on 20 rows"]
    assert (last["status"], last["body"]["code"]) == (422, "cannot_fit")
    assert http.get("/models/late").status_code == 404


def test_an_error_before_the_fit_keeps_its_status(http):
    answer = http.post("/models/early/fit", json=ROWS | {"folds": 1}, headers=NDJSON)
    assert (answer.status_code, answer.json()["code"]) == (422, "invalid_option")
