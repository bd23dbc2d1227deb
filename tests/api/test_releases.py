"""Staged versions, aliases, trials and events."""

import threading
from collections import Counter

import numpy as np
import pytest

from decisor.classifier import Classifier
from decisor.operations import trials
from tests.support.app import serving
from tests.support.http import NEAREST, ok, problem, until
from tests.support.stored import PROBES, labels_of, marked

STAGED = {"live": "false"}
ROWS = {"samples": [[0, 0], [1, 0], [0, 1], [5, 5], [6, 5], [5, 6]], "labels": list("aaabbb")}


def threshold(at, features=("x",)):
    """Labels a row `high` if its x is above `at`, and leaves it undecided at `at`."""
    weights = [[*(int(feature == "x") for feature in features), -at]]
    fields = {"classes": ["high", "low"], "features": list(features), "weights": weights}
    return {"kind": "linear", "rule": "two_class", **fields}


@pytest.fixture
def url(name):
    return f"/models/{name}"


@pytest.fixture
def pair(api, url):
    """Version 1 is live with a threshold of 5, and version 2 is staged with one of 7."""
    ok(api.put(url, json=threshold(5)), 201)
    ok(api.put(url, json=threshold(7), params=STAGED))


def answer(api, url, samples=((6,),), **options):
    body = ok(api.post(f"{url}/classify", json={"samples": samples, **options}))
    return body["version"], body["labels"]


def promote(api, url, version, **request):
    return api.put(f"{url}/aliases/live", json={"version": version}, **request)


def test_every_write_can_be_staged(api, url):
    ok(api.put(url, json=NEAREST), 201)
    csv = {"content": "x1,x2,label\n9,0,c\n", "headers": {"content-type": "text/csv"}}
    writes = [
        api.put(url, json=NEAREST, params=STAGED),
        api.patch(url, json={"k": 3}, params=STAGED),
        api.post(f"{url}/fit", json={**ROWS, "method": "lda", "live": False}),
        api.post(f"{url}/fit", json={**ROWS, "method": "lda"}, params=STAGED),
        api.post(f"{url}/examples", json={**ROWS, "live": False}),
        api.post(f"{url}/examples", **csv, params=STAGED),
        api.post(f"{url}/rollback", json={"version": 2}, params=STAGED),
        api.post(f"{url}/rollback", json={"version": 2, "live": False}),
        api.put(f"{url}/versions/10", json=NEAREST, params=STAGED),
    ]
    assert [(each.json()["version"], each.json()["live"]) for each in writes] == [
        (version, False) for version in range(2, 11)
    ]
    assert answer(api, url, [[0, 0]])[0] == ok(api.get(url))["version"] == 1
    assert ok(api.put(url, json=NEAREST))["live"]
    assert answer(api, url, [[0, 0]])[0] == 11
    for wrong in ("no thanks", ""):
        problem(api.put(url, json=NEAREST, params={"live": wrong}), 422)
        problem(api.post(f"{url}/fit", json=ROWS, params={"live": wrong}), 422)


def test_a_first_version_can_be_staged(api, url, name):
    ok(api.post("/models", json={**threshold(5), "name": name}, params=STAGED), 201)
    problem(api.post(f"{url}/classify", json={"samples": [[6]]}), 404, "no_live_version")
    problem(api.post("/models", json={**threshold(5), "name": name}), 409, "model_exists")
    assert answer(api, url, version=1) == (1, ["high"])
    assert {m["name"]: m["live"] for m in ok(api.get("/models"))["models"]}[name] is False
    assert name not in ok(api.get("/v2/models"))["models"]
    ok(api.post(f"{url}/fit", json={**ROWS, "method": "lda", "live": False}))
    ok(promote(api, url, 1))
    assert answer(api, url) == (1, ["high"])


def test_an_alias_is_taken_wherever_a_version_is(api, url, name, pair):
    ok(api.put(f"{url}/aliases/next", json={"version": 2}))
    assert ok(api.get(f"{url}/aliases"))["aliases"] == {"live": 1, "next": 2}
    assert answer(api, url, version="next") == (2, ["low"])
    assert answer(api, url, version="live") == (1, ["high"])
    tensor = {"inputs": [{"name": "x", "shape": [1], "datatype": "FP64", "data": [6]}]}
    inferred = ok(api.post(f"/v2/models/{name}/versions/next/infer", json=tensor))
    assert inferred["model_version"] == "2"
    by_alias, rows = {"version": "next"}, {"samples": [[6]], "labels": ["low"]}
    for response in (
        api.get(url, params=by_alias),
        api.get(f"{url}/summary", params=by_alias),
        api.get(f"{url}/boundaries", params=by_alias),
        api.post(f"{url}/evaluate", json=rows, params=by_alias),
        api.post("/classify", json={"model": name, "samples": [[6]]}, params=by_alias),
        api.put(f"{url}/aliases/other", json=by_alias),
    ):
        assert ok(response)["version"] == 2
    patched = ok(api.patch(url, json={"description": "d"}, params=by_alias | STAGED))
    assert (patched["from_version"], answer(api, url, version=3)[1]) == (2, ["low"])
    unknown = api.post(f"{url}/classify", json={"samples": [[6]], "version": "nxt"})
    assert "next" in problem(unknown, 404, "version_not_found")["detail"]
    for alias in ("7", "null", "a b"):
        problem(api.put(f"{url}/aliases/{alias}", json={"version": 1}), 422)


def test_promoting_and_rolling_back_make_no_copy(api, url, pair):
    first = api.get(url).headers["etag"]
    promoted = promote(api, url, 2, headers={"if-match": first})
    assert promoted.headers["etag"] == api.get(url).headers["etag"]
    assert answer(api, url) == (2, ["low"])
    problem(promote(api, url, 1, headers={"if-match": first}), 412)
    problem(promote(api, url, 9), 404, "version_not_found")
    ok(promote(api, url, 1))
    listed = [
        (each["version"], each["aliases"]) for each in ok(api.get(f"{url}/versions"))["versions"]
    ]
    assert (answer(api, url), listed) == ((1, ["high"]), [(2, []), (1, ["live"])])


def test_the_rollback_target_follows_what_was_live(api, url):
    def target():
        versions = ok(api.get(f"{url}/versions"))["versions"]
        return [each["version"] for each in versions if each.get("rollback_target")]

    for mark, live in zip("abcde", [True, False, True, False, False], strict=True):
        api.put(url, json=marked(mark), params={"live": live}).raise_for_status()
    ok(promote(api, url, 4))
    for expected in (3, 1):  # versions 2 and 5 were never live
        assert target() == [expected]
        ok(promote(api, url, expected))
    assert (target(), answer(api, url, PROBES)[1]) == ([], labels_of("a"))


def test_a_version_that_is_named_cannot_be_deleted(api, url, pair):
    for address, body in (
        ("aliases/next", {"version": 2}),
        ("traffic", {"candidate": 2, "share": 0}),
    ):
        ok(api.put(f"{url}/{address}", json=body))
        problem(api.delete(f"{url}/versions/2"), 409, "version_in_use")
        ok(api.delete(f"{url}/{address}"), 204)
        problem(api.delete(f"{url}/{address}"), 404)
    problem(api.delete(f"{url}/aliases/live"), 409)
    ok(api.delete(f"{url}/versions/2"), 204)


def test_a_deleted_model_leaves_no_alias_or_trial_to_the_next(api, url, pair):
    ok(api.put(f"{url}/aliases/next", json={"version": 2}))
    ok(api.put(f"{url}/traffic", json={"candidate": "next", "share": 1}))
    ok(api.delete(url), 204)
    ok(api.put(url, json=threshold(5)), 201)
    assert ok(api.get(f"{url}/aliases"))["aliases"] == {"live": 3}
    problem(api.get(f"{url}/traffic"), 404, "no_trial")


def test_a_canary_keeps_each_subject_on_one_version(api, url, name, pair):
    def on_candidate():
        return {user for user in range(200) if answer(api, url, subject=f"u{user}")[0] == 2}

    ok(api.put(f"{url}/traffic", json={"candidate": 2, "share": 0.2}))
    few = on_candidate()
    assert ok(api.get(f"{url}/traffic"))["rows"] == len(few)
    assert 20 <= len(few) <= 60  # 40, give or take 3.5 standard deviations
    tensor = {"inputs": [{"name": "x", "shape": [1], "datatype": "FP64", "data": [6]}]}
    for user in range(20):
        request = tensor | {"parameters": {"subject": f"u{user}"}}
        inferred = ok(api.post(f"/v2/models/{name}/infer", json=request))
        assert inferred["model_version"] == ("2" if user in few else "1")
    ok(api.put(f"{url}/traffic", json={"candidate": 2, "share": 0.6}))
    more = on_candidate()
    assert few < more
    rows = len(few) + len(few & set(range(20))) + len(more)
    table = ok(api.get(f"{url}/traffic"))["table"]
    assert table == [{"live": "high", "candidate": "low", "rows": rows}]
    assert {answer(api, url)[0] for _ in range(60)} == {1, 2}
    ok(api.put(f"{url}/traffic", json={"candidate": 2, "share": 1}))
    assert answer(api, url, version="live")[0] == 1
    problem(api.post(f"{url}/classify", json={"samples": [[6]], "subject": [1]}), 422)


def test_a_shadow_counts_every_pair_of_labels(api, url, pair):
    def label(x, at):
        return None if x == at else "high" if x > at else "low"

    ok(api.put(f"{url}/traffic", json={"candidate": 2, "shadow": True}))
    values = np.random.default_rng(0).integers(0, 12, 300).tolist()
    for batch in np.array_split(values, [1, 2, 3, 50, 51]):
        assert answer(api, url, batch[:, None].tolist()) == (1, [label(x, 5) for x in batch])
    answer(api, url, version=1)  # a request that names a version is no part of the trial
    trial = ok(api.get(f"{url}/traffic"))
    expected = Counter((label(x, 5), label(x, 7)) for x in values)
    assert {(c["live"], c["candidate"]): c["rows"] for c in trial["table"]} == expected
    agreed = sum(not 5 <= x <= 7 for x in values)
    assert (trial["rows"], trial["agreement"]) == (300, agreed / 300)
    ok(promote(api, url, 2))
    problem(api.get(f"{url}/traffic"), 404, "no_trial")


def test_a_trial_starts_again_against_a_new_live_version_or_ends(api, url, pair):
    ok(api.put(f"{url}/traffic", json={"candidate": 2, "shadow": True}))
    answer(api, url)
    ok(api.put(url, json=threshold(1), params=STAGED))
    assert ok(api.get(f"{url}/traffic"))["rows"] == 1
    ok(promote(api, url, 3))
    assert ok(api.get(f"{url}/traffic")).items() >= {"live": 3, "rows": 0}.items()
    ok(api.put(url, json=NEAREST))  # its callers send no column x
    problem(api.get(f"{url}/traffic"), 404, "no_trial")


def test_a_candidate_never_misreads_the_callers_columns(api, url):
    ok(api.put(url, json=threshold(5, ["x", "y"])), 201)
    for features in (["x", "z"], ["y", "x"]):
        ok(api.put(url, json=threshold(7, features), params=STAGED))
    refused = api.put(f"{url}/traffic", json={"candidate": 2, "shadow": True})
    assert "'z'" in problem(refused, 409, "incompatible_candidate")["detail"]
    problem(api.put(f"{url}/traffic", json={"candidate": 1, "share": 1}), 409)
    for body in ({"candidate": 3}, {"candidate": 3, "share": 5}):
        problem(api.put(f"{url}/traffic", json=body), 422)
    ok(api.put(f"{url}/traffic", json={"candidate": 3, "share": 1}))
    assert answer(api, url, [{"x": 9, "y": 0}]) == (3, ["high"])
    assert answer(api, url, [[9, 0]]) == (1, ["high"])  # version 3 would take 0 for x
    assert ok(api.get(f"{url}/traffic")).items() >= {"rows": 1, "failed": 1}.items()


def test_a_canary_does_not_take_a_loss_matrix_for_other_classes(api, url):
    live = threshold(5) | {"link": "logistic"}
    ok(api.put(url, json=live), 201)
    ok(api.put(url, json=live | {"classes": ["low", "high"], "weights": [[-1, 5]]}, params=STAGED))
    ok(api.put(f"{url}/traffic", json={"candidate": 2, "share": 1}))
    assert answer(api, url, loss=[[0, 1], [100, 0]]) == (1, ["low"])
    assert answer(api, url, loss={"low": {"high": 100}}) == (2, ["low"])
    assert ok(api.get(f"{url}/traffic")).items() >= {"rows": 1, "failed": 1}.items()


@pytest.mark.parametrize(
    ("live", "candidate", "refusal"),
    [
        ({"unit": "$"}, {"unit": "€"}, "'x' with the unit '€' and not '$'"),
        ({"unit": "%"}, {}, "'x' as a plain number"),
        ({"thousands": True}, {}, "'x' as a plain number"),
        ({"decimal": "comma"}, {"decimal": "point"}, "the decimal 'point' and not 'comma'"),
        ({"decimal": "comma"}, {}, None),
        ({"unit": "$", "thousands": True}, {"unit": "$"}, None),
        ({}, {"unit": "$"}, None),
    ],
)
def test_a_candidate_must_read_amounts_as_callers_write_them(api, url, live, candidate, refusal):
    for spelling, query in (live, {}), (candidate, STAGED):
        document = threshold(5) | {"features": [{"name": "x", **spelling}]}
        api.put(url, json=document, params=query).raise_for_status()
    answer = api.put(f"{url}/traffic", json={"candidate": 2, "share": 0.5})
    if refusal:
        assert refusal in problem(answer, 409, "incompatible_candidate")["detail"]
    else:
        ok(answer)


def test_a_stuck_or_failing_shadow_costs_callers_nothing(tmp_path, monkeypatch):
    entered, released, run = threading.Event(), threading.Event(), Classifier.run_samples

    def stuck_then_failing(*arguments):
        if threading.current_thread().name != "decisor-trials":
            return run(*arguments)
        entered.set()
        released.wait(60)
        raise ZeroDivisionError

    monkeypatch.setattr(trials, "_MAX_QUEUED_REQUESTS", 5)
    monkeypatch.setattr(Classifier, "run_samples", stuck_then_failing)
    with serving(tmp_path) as api:
        url = "/models/m"
        api.put(url, json=threshold(7))
        api.put(url, json=threshold(5))
        ok(api.put(f"{url}/traffic", json={"candidate": 1, "shadow": True}))
        answer(api, url)
        assert entered.wait(60)
        assert [answer(api, url) for _ in range(20)] == [(2, ["high"])] * 20
        released.set()
        expected = {"rows": 0, "failed": 6, "skipped": 15, "agreement": None}
        until(lambda: ok(api.get(f"{url}/traffic")).items() >= expected.items())


def test_events_say_who_changed_what_and_outlive_the_model(api, url):
    secret = marked("ann@example.com")
    api.put(url, json=secret, headers={"x-request-id": "first"})
    api.patch(url, json={"k": 2, "description": "bob@example.com"}, params=STAGED)
    problem(api.patch(url, json={"k": 99}), 422)
    promote(api, url, 2)
    promote(api, url, 2)
    summary = ok(api.get(f"{url}/summary"))
    api.delete(f"{url}/versions/1")
    api.delete(url)
    events, cursor = [], None
    while cursor or not events:
        response = api.get(f"{url}/events", params={"limit": 2, "cursor": cursor or ""})
        assert "example.com" not in response.text
        events += ok(response)["events"]
        cursor = response.json()["next"]
    assert [(each["action"], each["version"], each["live"]) for each in events] == [
        ("delete", None, False),
        ("delete_version", 1, False),
        ("promote", 2, True),
        ("patch", 2, False),
        ("put", 1, True),
    ]
    origin = {"actor": "anonymous", "client": "127.0.0.1", "request_id": "first"}
    assert events[-1].items() >= origin.items()
    assert sorted(events[3]["changed"]) == sorted(summary["changed"]) == ["description", "k"]
    assert (events[3]["from_version"], events[3]["after"]) == (1, {"k": 2})
    assert (summary["author"], summary["origin"]) == ("anonymous", "patch")
    problem(api.get("/models/never-stored/events"), 404)


def test_a_change_deep_in_a_large_matrix_is_named(api, url):
    document = marked("a", rows=30_000)
    api.put(url, json=document)
    document["samples"][20_000] = [15]
    assert ok(api.put(url, json=document))["changed"] == ["samples"]
    assert ok(api.put(url, json=document))["changed"] == []


def test_a_change_and_its_event_are_stored_together_or_not_at_all(api, url, pair, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("decisor.store.events.add", lambda *_: 1 / 0)
        for response in (api.put(url, json=NEAREST), promote(api, url, 2), api.delete(url)):
            problem(response, 500)
    assert answer(api, url)[0] == 1
    assert len(ok(api.get(f"{url}/versions"))["versions"]) == 2


def test_two_versions_on_the_same_rows(api, url, pair):
    def compare(text, **options):
        params, csv = {"first": 1, "second": 2, **options}, {"content-type": "text/csv"}
        return api.post(f"{url}/compare", content=text, params=params, headers=csv)

    compared = ok(compare("who,x,label\na,1,low\nb,6,low\nc,7,high\nd,9,high\n", keep="who"))
    assert [each["accuracy"] for each in compared["figures"]] == [0.75, 0.75]
    assert compared["differences"] == [
        {"row": 1, "labels": ["high", "low"], "truth": "low", "kept": {"who": "b"}},
        {"row": 2, "labels": ["high", None], "truth": "high", "kept": {"who": "c"}},
    ]
    for unlabelled in ("x\n1\n6\n", "1\n6\n"):
        compared = ok(compare(unlabelled))
        assert (compared["figures"], compared["agreement"]) == (None, 0.5)
    problem(compare("x\n1\n6\n", label="truth"), 422)


def test_a_patch_may_name_its_starting_version_in_the_body(api):
    url = "/models/patched-from"
    ok(api.put(url, json=NEAREST), 201)
    ok(api.patch(url, json={"description": "staged"}, params=STAGED))
    patched = ok(api.patch(url, json={"version": 2, "k": 1}, params=STAGED))
    assert (patched["from_version"], patched["description"]) == (2, "staged")
    problem(api.patch(url, json={"version": "none", "k": 1}), 404)
    problem(api.patch(url, json={"version": 0.5, "k": 1}), 422)
    read_back = ok(api.get(url)) | {"version": 99, "description": "new"}
    assert ok(api.patch(url, json=read_back))["from_version"] == 1
