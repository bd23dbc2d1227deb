"""Large bodies bypass the HTTP parser, and the connection must still stay in step."""

import json

from tests.support.app import serving
from tests.support.http import REGIONS, connected, head, ok, problem, reply, until

ROWS = 200_000
BODY = json.dumps({"samples": [[6, 5], [0, 3]] * (ROWS // 2)}).encode()
LABELS = ["W2", "W1"] * (ROWS // 2)


def request(body=BODY, **headers):
    line = "POST /models/m/classify"
    return head(line, content_type="application/json", content_length=len(body), **headers)


def test_requests_that_follow_a_large_body_are_read(tmp_path):
    small = b'{"samples": [[0, 3]]}'
    with serving(tmp_path) as api, connected(api) as connection:
        api.put("/models/m", json=REGIONS)
        for _ in range(2):
            connection.sendall(request() + BODY + request(small)[:20])
            assert ok(reply(connection))["labels"] == LABELS
            connection.sendall(request(small)[20:] + small)
            assert ok(reply(connection))["labels"] == ["W1"]


def test_a_large_body_after_100_continue(tmp_path):
    with serving(tmp_path) as api, connected(api) as connection:
        api.put("/models/m", json=REGIONS)
        connection.sendall(request(expect="100-continue"))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(BODY)
        assert ok(reply(connection))["labels"] == LABELS


def test_a_body_that_is_refused_halfway_leaves_the_connection_usable(tmp_path):
    with serving(tmp_path, max_bytes_in_flight=2 * len(BODY)) as api, connected(api) as connection:
        api.put("/models/m", json=REGIONS)
        half = len(BODY) // 2
        connection.sendall(request() + BODY[:half])
        until(lambda: api.service.bytes_in_flight == half)
        api.service.bytes_in_flight += 2 * len(BODY)  # as if other requests had come
        connection.sendall(BODY[half:])
        problem(reply(connection), 503, "overloaded")
        until(lambda: api.service.bytes_in_flight == 2 * len(BODY))
        api.service.bytes_in_flight = 0
        connection.sendall(request() + BODY)
        assert ok(reply(connection))["labels"] == LABELS


def test_a_client_that_leaves_halfway_holds_nothing(tmp_path):
    with serving(tmp_path) as api:
        with connected(api) as connection:
            connection.sendall(request() + BODY[:-1])
            until(lambda: api.service.bytes_in_flight == len(BODY) - 1)
        until(lambda: api.service.bytes_in_flight == 0)
