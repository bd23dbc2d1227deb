"""One heavy or slow client cannot take what the others need."""

import re
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from decisor.api import call
from tests.support.app import serving
from tests.support.http import NEAREST, REGIONS, connected, head, ok, problem, reply, until
from tests.support.memory import traced


@pytest.mark.parametrize("setting", ["max_work", "max_answer_bytes"])
def test_limits_hold_for_loaded_and_rolled_back_models(tmp_path, new_database, setting):
    database, request = new_database(), {"samples": [[6, 5]] * 500, "include": ["scores"]}
    with serving(tmp_path, database=database) as api:
        ok(api.put("/models/m", json=REGIONS), 201)
        ok(api.put("/models/m", json=NEAREST))
    with serving(tmp_path, database=database, **{setting: 1000}) as api:
        problem(api.post("/models/m/classify", json=request), 413)
        ok(api.post("/models/m/rollback", json={"version": 1}))
        problem(api.post("/models/m/classify", json=request), 413)


def test_pipelined_requests_are_read_no_faster_than_they_are_answered(tmp_path):
    requests = head("GET /health") * 5000
    with serving(tmp_path) as api, connected(api) as connection:
        ok(api.get("/health"))
        connection.settimeout(0.5)
        with traced() as memory:
            with suppress(TimeoutError):
                for _ in range(10):
                    connection.sendall(requests)
            answered = 0
            connection.settimeout(60)
            while answered < 200_000:
                answered += len(connection.recv(65536))
    assert memory.peak < 5_000_000


def test_every_pipelined_request_is_answered_in_order(tmp_path):
    sizes = [30, 20_000, 30, 30, 300_000, *[30] * 200] * 3
    requests = b"".join(
        head("POST /models/m/classify", content_length=size, x_request_id=at)
        + b'{"samples": [[6, 5]]}'.ljust(size)
        for at, size in enumerate(sizes)
    )
    with serving(tmp_path) as api, connected(api) as connection, ThreadPoolExecutor() as pool:
        ok(api.put("/models/m", json=REGIONS), 201)
        pool.submit(connection.sendall, requests + head("GET /health", connection="close"))
        answers = connection.makefile("rb").read().split(b"HTTP/1.1 200 OK")[1:]
    assert len(answers) == len(sizes) + 1
    for at, answer in enumerate(answers[:-1]):
        assert b"x-request-id: %d\r\n" % at in answer
        assert b'"labels":["W2"]' in answer


def test_a_fast_start_buys_an_upload_no_time_to_trickle(tmp_path):
    with serving(tmp_path, max_stall_seconds=0.5) as api, connected(api) as connection:
        connection.sendall(head("POST /classify", content_length=10**6) + b" " * (10**6 - 100))
        for _ in range(99):
            if select.select([connection], [], [], 0.05)[0]:
                break
            connection.sendall(b" ")
        else:
            pytest.fail("the upload was never cut off")
        problem(reply(connection), 408, "slow_upload")
        until(lambda: api.service.bytes_in_flight == 0)


def test_stuck_writes_to_one_model_hold_up_nothing_else(tmp_path, monkeypatch):
    rows, gate = {"samples": [[9, 0]], "labels": ["c"]}, threading.Event()
    with serving(tmp_path) as api, ThreadPoolExecutor(20) as pool:
        ok(api.put("/models/m", json=NEAREST), 201)
        update = api.service.catalog.update
        monkeypatch.setattr(api.service.catalog, "update", lambda *a: gate.wait(60) and update(*a))
        writes = [pool.submit(api.post, "/models/m/examples", json=rows) for _ in range(20)]
        try:
            time.sleep(0.5)
            ok(api.get("/models", timeout=10))
            ok(api.put("/models/other", json=REGIONS, timeout=10), 201)
        finally:
            gate.set()
        assert sorted(ok(write.result())["version"] for write in writes) == list(range(2, 22))


def test_reading_a_table_is_stopped_when_its_client_leaves(tmp_path, monkeypatch):
    stops, read = [], call.read_samples

    def slow_read(body, media, limits, stop, **options):
        stops.append(stop)
        stop.wait(60)
        return read(body, media, limits, stop)

    monkeypatch.setattr(call, "read_samples", slow_read)
    body = b"x1,x2\n" + b"6,5\n" * 100_000
    with serving(tmp_path) as api:
        ok(api.put("/models/m", json=REGIONS), 201)
        with connected(api) as connection:
            connection.sendall(head("POST /classify?model=m", content_length=len(body)) + body)
            (stop,) = until(lambda: stops)
            assert not stop.is_set()
        assert stop.wait(30)
        until(lambda: 'status="499"' in api.get("/metrics").text)


def test_answers_that_wait_for_the_end_of_a_turn_keep_their_order(tmp_path):
    """An unfinished upload keeps the worker busy, so that answers are not written at once."""
    with serving(tmp_path) as api, connected(api) as busy, connected(api) as connection:
        busy.sendall(head("PUT /models/m", content_length=9, expect="100-continue"))
        assert busy.recv(100).startswith(b"HTTP/1.1 100")
        for _ in range(20):
            connection.sendall(head("GET /health"))
            connection.sendall(head("GET /absent"))
            received = b""
            while b"404" not in received or not received.endswith(b"]}"):
                received += connection.recv(4096)
            assert re.findall(rb"HTTP/1.1 (\d+)", received) == [b"200", b"404"]
