"""Each limit of the HTTP layer, set low and then passed."""

import gzip
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from decisor.classifier import Classifier
from decisor.errors import AbandonedError
from tests.support.app import serving
from tests.support.http import NEAREST, REGIONS, connected, head, ok, problem, reply, until

ROUTE = "/models/m/classify"
ONE_ROW = {"samples": [[6, 5]]}


@contextmanager
def limited(folder, **settings):
    with serving(folder, **settings) as client:
        ok(client.put("/models/m", json=REGIONS), 201)
        yield client
        until(lambda: client.service.bytes_in_flight == 0)
        assert ok(client.post(ROUTE, json=ONE_ROW))["labels"] == ["W2"]


def padded(size):
    return json.dumps(ONE_ROW).encode().ljust(size)


def test_body_size_declared_chunked_and_inflated(tmp_path, new_database):
    with limited(tmp_path, database=new_database(), max_body_bytes="100kB") as api:
        ok(api.post(ROUTE, content=padded(100_000)))
        too_long = padded(100_001)
        for refused in (
            api.post(ROUTE, content=too_long),
            api.put("/models/m", content=iter([too_long[:70_000], too_long[70_000:]])),
            api.post(ROUTE, content=gzip.compress(too_long), headers={"content-encoding": "gzip"}),
        ):
            assert "DECISOR_MAX_BODY_BYTES" in problem(refused, 413)["detail"]
        with connected(api) as connection:
            connection.sendall(head(f"POST {ROUTE}", content_length=10**12))
            problem(reply(connection), 413)


def test_a_body_that_passes_its_limit_after_many_pieces(tmp_path, new_database):
    def pieces(body):
        return (body[at : at + 70_001] for at in range(0, len(body), 70_001))

    body = json.dumps({"samples": [[6, 5], [0, 3], [2, 0]] * 100_000}).encode()
    with limited(tmp_path, database=new_database(), max_body_bytes=len(body)) as api:
        for content in (body, pieces(body)):
            assert ok(api.post(ROUTE, content=content))["labels"] == ["W2", "W1", "W3"] * 100_000
        refused = api.post(ROUTE, content=pieces(body + b" "))
        assert "DECISOR_MAX_BODY_BYTES" in problem(refused, 413)["detail"]


def linear(**fields):
    return {"kind": "linear", "classes": ["a", "b"], "rule": "two_class", **fields}


@pytest.mark.parametrize(
    ("setting", "limit", "route", "body"),
    [
        ("rows", 10, ROUTE, {"samples": [[6, 5]] * 11}),
        ("cells", 20, ROUTE, {"samples": [[6, 5]] * 11}),
        ("nesting", 4, ROUTE, {"samples": [[[[[6]]]]]}),
        ("answer_bytes", 500, ROUTE, {"samples": [[6, 5]] * 30, "include": ["scores"]}),
        ("work", 10**6, ROUTE, {"samples": [[6, 5]] * 20_000}),
        ("features", 5, "/models", linear(weights=[[1] * 7])),
        ("classes", 3, "/models", {**NEAREST, "labels": list("abcd")}),
        (
            "terms",
            4,
            "/models",
            linear(weights=[[1] * 6], basis={"type": "polynomial", "degree": 5}),
        ),
        (
            "expression_length",
            5,
            "/models",
            linear(weights=[[1, 1]], basis={"type": "terms", "terms": ["x1 + x1"]}),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_setting(tmp_path, new_database, setting, limit, route, body):
    with limited(tmp_path, database=new_database(), **{f"max_{setting}": limit}) as api:
        refused = api.post(route, json=body if route == ROUTE else {"name": "n", **body})
        assert f"DECISOR_MAX_{setting.upper()}" in problem(refused, 413)["detail"]


def test_a_stalled_upload(tmp_path, new_database):
    with (
        limited(tmp_path, database=new_database(), max_stall_seconds=0.5) as api,
        connected(api) as connection,
    ):
        connection.sendall(head(f"POST {ROUTE}", content_length=10**6) + b" " * 500_000)
        problem(reply(connection), 408, "slow_upload")
        assert connection.recv(1) == b""


def test_a_trickling_upload(tmp_path, new_database):
    with (
        limited(tmp_path, database=new_database(), max_stall_seconds=0.5) as api,
        connected(api) as connection,
    ):
        connection.sendall(head(f"POST {ROUTE}", content_length=2000))
        connection.settimeout(0.02)
        for _ in range(1999):
            connection.sendall(b" ")
            with suppress(TimeoutError):
                assert connection.recv(12) == b"HTTP/1.1 408"
                return
        pytest.fail("the upload was never cut off")


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"POST /classify HT",
        head("POST /nowhere", content_length=9),
        head("GET /health") + b"G",
    ],
)
def test_a_connection_that_sends_no_whole_request_is_closed(tmp_path, new_database, sent):
    settings = {"max_stall_seconds": 0.3, "keep_alive_seconds": 1}
    with (
        serving(tmp_path, database=new_database(), **settings) as api,
        connected(api) as connection,
    ):
        connection.sendall(sent)
        if b"\r\n\r\n" in sent:
            reply(connection)
            connection.sendall(b"E")
        assert connection.recv(1) == b""


def test_long_headers(tmp_path, new_database):
    with limited(tmp_path, database=new_database(), max_header_bytes=2000) as api:
        for ending in b"", b"\r\n\r\n":
            with connected(api) as connection:
                connection.sendall(b"DELETE /models/m HTTP/1.1\r\nx: " + b"y" * 2000 + ending)
                problem(reply(connection), 431)
        ok(api.post(ROUTE, content=padded(1_000_000)))
        for _ in range(5):  # they do not add up over a connection
            ok(api.get("/health", headers={"x": "y" * 1500}))


def test_bytes_in_flight(tmp_path, new_database):
    with limited(tmp_path, database=new_database(), max_bytes_in_flight="300kB") as api:
        ok(api.post(ROUTE, content=padded(400_000)))  # alone, it is only held to the body limit
        with connected(api) as holder:
            body = padded(250_000)
            holder.sendall(head(f"POST {ROUTE}", content_length=len(body)) + body[:-1])
            until(lambda: api.service.bytes_in_flight == len(body) - 1)
            zipped = {"content": gzip.compress(body), "headers": {"content-encoding": "gzip"}}
            wordy = {"json": {"samples": [[6, 5]] * 3000, "include": ["scores"]}}
            for request in {"content": body}, {"content": iter([body])}, zipped, wordy:
                refused = api.post(ROUTE, **request)
                problem(refused, 503, "overloaded")
                assert refused.headers["retry-after"] == "1"
            ok(api.post(ROUTE, json=ONE_ROW))
            holder.sendall(body[-1:])
            ok(reply(holder))


def test_a_promised_body_holds_nothing(tmp_path, new_database):
    with (
        limited(tmp_path, database=new_database(), max_bytes_in_flight="300kB") as api,
        connected(api) as idle,
    ):
        idle.sendall(head(f"POST {ROUTE}", content_length=300_000, expect="100-continue"))
        assert idle.recv(12) == b"HTTP/1.1 100"
        ok(api.post(ROUTE, content=padded(250_000)))


def test_requests_in_flight(tmp_path, new_database):
    with limited(tmp_path, database=new_database(), max_requests_in_flight=1) as api:
        with connected(api) as holder:
            holder.sendall(head(f"POST {ROUTE}", content_length=9, expect="100-continue"))
            assert holder.recv(12) == b"HTTP/1.1 100"
            problem(api.post(ROUTE, json=ONE_ROW), 503, "overloaded")
            ok(api.get("/health"))
        until(lambda: api.get("/models").is_success)


def test_concurrent_fits(tmp_path, new_database):
    request = {"method": "centroid", "samples": [[0], [1]], "labels": ["a", "b"], "folds": 0}
    with limited(tmp_path, database=new_database(), max_concurrent_fits=1) as api:
        with api.service.scheduler.fit_slot():
            problem(api.post("/models/n/fit", json=request), 503, "overloaded")
        ok(api.post("/models/n/fit", json=request), 201)


def test_an_answer_that_is_never_read_is_let_go(tmp_path, new_database):
    body = json.dumps({"samples": [[6.1234567, 5.7654321]] * 300_000, "include": ["scores"]})
    with (
        limited(tmp_path, database=new_database(), max_stall_seconds=1) as api,
        connected(api) as connection,
    ):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        connection.sendall(head(f"POST {ROUTE}", content_length=len(body)) + body.encode())
        assert connection.recv(12) == b"HTTP/1.1 200"
        until(lambda: 'status="499"' in api.get("/metrics").text)


def test_pipelined_answers_that_are_never_read_hold_no_place(tmp_path, new_database):
    with (
        limited(tmp_path, database=new_database(), max_stall_seconds=0.5) as api,
        connected(api) as connection,
    ):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        connection.sendall(head("GET /openapi.json") * 200)
        until(lambda: is_reset(connection))


def is_reset(connection):
    try:
        connection.send(b"\r\n")
    except ConnectionError:
        return True
    return False


@pytest.fixture
def endless(monkeypatch):
    """Large batches run until they are stopped. Gives the `stop` of each."""
    stops = []
    usual = Classifier.run

    def run(self, table, options, context):
        if context.stop is None:
            return usual(self, table, options, context)
        stops.append(context.stop)
        assert context.stop.wait(60)
        raise AbandonedError("Stopped.")

    monkeypatch.setattr(Classifier, "run", run)
    return stops


def test_large_work_leaves_the_loop_free_and_stops_with_its_client(tmp_path, new_database, endless):
    body = json.dumps({"samples": [[6, 5]] * 25_000}).encode()
    with limited(tmp_path, database=new_database()) as api:
        with connected(api) as connection:
            connection.sendall(head(f"POST {ROUTE}", content_length=len(body)) + body)
            (stop,) = until(lambda: endless)
            ok(api.get("/health"))
            ok(api.post(ROUTE, json=ONE_ROW))
            assert not stop.is_set()
        assert stop.wait(60)
        until(lambda: 'status="499"' in api.get("/metrics").text)


def test_a_write_whose_client_leaves_mid_body_stores_nothing(tmp_path, new_database):
    body = json.dumps(NEAREST).encode()
    with limited(tmp_path, database=new_database()) as api:
        with connected(api) as connection:
            connection.sendall(head("PUT /models/m", content_length=len(body) + 1) + body)
        until(lambda: 'status="499"' in api.get("/metrics").text)
        assert ok(api.get("/models/m"))["version"] == 1


def test_a_cold_model_occupies_one_thread(tmp_path, new_database, monkeypatch):
    with limited(tmp_path, database=new_database()) as api:
        catalog, gate, loads = api.service.catalog, threading.Event(), []
        load, peek = catalog.load, catalog.peek

        def slow_load(*target):
            loads.append(target)
            assert gate.wait(60)
            return load(*target)

        monkeypatch.setattr(catalog, "load", slow_load)
        monkeypatch.setattr(catalog, "peek", lambda *target: gate.is_set() and peek(*target))
        with ThreadPoolExecutor(20) as pool:
            calls = [pool.submit(api.post, ROUTE, json=ONE_ROW) for _ in range(20)]
            until(lambda: loads)
            time.sleep(0.1)
            ok(api.get("/ready"))
            assert len(loads) == 1
            gate.set()
        assert [ok(call.result())["labels"] for call in calls] == [["W2"]] * 20
