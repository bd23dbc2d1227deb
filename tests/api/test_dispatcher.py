"""What every request gets: problem details, a request id, a log line and metrics."""

import json
import logging

import pytest
from prometheus_client.parser import text_string_to_metric_families

from decisor.api.logs import JsonFormatter
from tests.support.app import serving
from tests.support.http import REGIONS, connected, ok, problem, reply


def test_unknown_routes_and_methods(api):
    problem(api.get("/nowhere"), 404, "not_found")
    problem(api.get("/models/"), 404)
    problem(api.get("/" + "x" * 30_000), 404)
    refused = api.post("/models/m")
    problem(refused, 405, "method_not_allowed")
    assert refused.headers["allow"] == "DELETE, GET, HEAD, PATCH, PUT"


def test_errors_under_v2_have_the_protocols_shape(api):
    refused = api.get("/v2/nowhere")
    assert refused.headers["content-type"] == "application/json"
    assert "no route" in ok(refused, 404)["error"]


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=many", "limit=" + "9" * 5000, "kind=tree", "limt=5", "limit=%ff"]
)
def test_bad_queries(api, query):
    problem(api.get(f"/models?{query}"), 422, "invalid_option")


def test_a_repeated_parameter_is_not_quietly_chosen_from(api):
    problem(api.get("/models?limit=1&limit=2"), 422, "invalid_option")


def test_a_write_with_a_misspelt_parameter_does_nothing(api, name):
    api.put(f"/models/{name}", json=REGIONS)
    problem(api.delete(f"/models/{name}?version=1"), 422, "invalid_option")
    ok(api.get(f"/models/{name}"))


def test_head_is_get_without_the_body(api):
    for path in "/health", "/models":
        response = api.head(path)
        assert (response.status_code, response.content) == (200, b"")


def test_bytes_that_are_not_http(api):
    with connected(api) as connection:
        connection.sendall(b"\x16\x03\x01 hello")
        problem(reply(connection), 400, "malformed_http")


def test_request_ids(api):
    ids = [api.get(path).headers["x-request-id"] for path in ("/health", "/models", "/nowhere")]
    assert len(set(ids)) == 3
    assert api.get("/health", headers={"x-request-id": "abc-1"}).headers["x-request-id"] == "abc-1"
    for unfit in 'a" b', "x" * 500:
        assert api.get("/health", headers={"x-request-id": unfit}).headers["x-request-id"] != unfit


@pytest.mark.parametrize(("failure", "status"), [(KeyError, 500), (MemoryError, 503)])
def test_a_bug_is_reported_without_the_data_in_it(api, monkeypatch, caplog, failure, status):
    def fail(*arguments):
        raise failure("private" + "-value")

    monkeypatch.setattr(api.service.catalog, "models", fail)
    response = api.get("/models")
    problem(response, status)
    (record,) = (record for record in caplog.records if record.levelno == logging.ERROR)
    line = JsonFormatter().format(record)
    assert json.loads(line)["request_id"] == response.headers["x-request-id"]
    assert json.loads(line)["exception"] == failure.__name__
    assert "private-value" not in line + response.text


def samples(api, name, *labels):
    families = text_string_to_metric_families(api.get("/metrics").text)
    found = (sample for family in families for sample in family.samples if sample.name == name)
    return {tuple(sample.labels[label] for label in labels): sample.value for sample in found}


def test_metrics_count_rows_and_stay_bounded(tmp_path, new_database):
    rows = [[6, 5], [3, 4], [3, 4], [2.5, 1.5], [None, 1]]
    with serving(tmp_path, database=new_database(), max_metric_models=1) as api:
        for name in "abc":
            api.put(f"/models/{name}", json=REGIONS)
            ok(api.post(f"/models/{name}/classify", json={"samples": rows}))
            api.post(f"/models/absent-{name}/classify", json={"samples": rows})
            api.request("PURGE", f"/{name}")

        assert samples(api, "decisor_rows_total", "model") == {("a",): 5, ("_other",): 10}
        undecided = samples(api, "decisor_undecided_rows_total", "model", "reason")
        assert {key[1]: count for key, count in undecided.items() if key[0] == "a"} == {
            "ambiguous": 2,
            "unclaimed": 1,
            "missing_value": 1,
        }
        requests = samples(api, "decisor_requests_total", "method", "route", "status", "model")
        route = "/models/{name}/classify"
        assert requests == {
            ("PUT", "/models/{name}", "201", ""): 3,
            ("POST", route, "200", "a"): 1,
            ("POST", route, "200", "_other"): 2,
            ("POST", route, "404", ""): 3,
            ("", "unmatched", "404", ""): 3,
            ("GET", "/metrics", "200", ""): 2,
        }
        timed = samples(api, "decisor_request_duration_seconds_count", "route", "model")
        assert timed[route, "_other"] == 2


def test_a_deleted_model_gives_up_its_metric_labels(tmp_path, new_database):
    with serving(tmp_path, database=new_database(), max_metric_models=1) as api:
        for name in "ab":
            ok(api.put(f"/models/{name}", json=REGIONS), 201)
            ok(api.post(f"/models/{name}/classify", json={"samples": [[3, 4]]}))
            assert samples(api, "decisor_rows_total", "model") == {(name,): 1}
            ok(api.delete(f"/models/{name}"), 204)
            assert f'model="{name}"' not in api.get("/metrics").text


def test_every_response_forbids_sniffing(tmp_path):
    preflight = {"origin": "https://app.example", "access-control-request-method": "PUT"}
    with serving(tmp_path, cors_origins="https://app.example") as api, connected(api) as raw:
        raw.sendall(b"\x16\x03\x01 hello")
        for response in (
            reply(raw),
            api.put("/models/m", json=REGIONS),
            api.post("/models/m/classify", json={"samples": [[6, 5]]}),
            api.options("/models/m", headers=preflight),
            *map(api.get, ["/", "/health", "/v2/models/m", "/nowhere"]),
        ):
            assert response.headers["x-content-type-options"] == "nosniff"


@pytest.mark.parametrize("option", ["resolve", "include", "loss", "reject", "version"])
@pytest.mark.parametrize("depth", [20, 254, 300, 2000])
def test_deeply_nested_options_are_refused(api, name, option, depth):
    api.put(f"/models/{name}", json=REGIONS)
    url = f"/models/{name}/classify?{option}={'[' * depth}{']' * depth}"
    problem(api.post(url, json={"samples": [[6, 5]]}), 422, "invalid_option")


def test_repeated_headers(api, name):
    etag = api.put(f"/models/{name}", json=REGIONS).headers["etag"]
    ok(api.put(f"/models/{name}", json=REGIONS, headers=[("if-match", etag), ("if-match", '"0"')]))
    url, body = f"/models/{name}/classify", b"x1,x2\n6,5\n"
    accept = [("accept", "text/*"), ("accept", "application/json;q=0.5")]
    assert api.post(url, content=body, headers=accept).text == "label,reason\nW2,\n"
    ok(api.post(url, content=body, headers=[("content-type", "text/csv")] * 2))
    two_types = [("content-type", "application/json"), ("content-type", "text/csv")]
    problem(api.post(url, content=body, headers=two_types), 400, "malformed_http")


def test_reader_options_that_conflict_between_query_and_form(api, name):
    api.put(f"/models/{name}", json=REGIONS)
    url, upload = f"/models/{name}/classify?delimiter=;", {"file": b"x1;x2\n6;5\n"}
    ok(api.post(url, files=upload, data={"delimiter": ";"}))
    problem(api.post(url, files=upload, data={"delimiter": ","}), 422, "invalid_option")
