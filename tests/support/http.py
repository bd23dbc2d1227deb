"""Small models, and checks on answers, for tests of the HTTP service."""

import socket
import time
from contextlib import contextmanager
from http.client import HTTPResponse

import httpx

REGIONS = {
    "kind": "linear",
    "classes": ["W1", "W2", "W3"],
    "rule": "one_vs_rest",
    "weights": [[-1, 1, 0], [1, 1, -5], [0, -1, 1]],
}
NEAREST = {"kind": "knn", "samples": [[0, 0], [1, 0], [5, 5], [6, 5]], "labels": list("aabb")}
FRAUD = {
    "kind": "bayes",
    "classes": ["ok", "fraud"],
    "features": ["amount", "speed", "hour"],
    "likelihood": {"type": "gaussian", "means": [[0, 0, 0], [2, 1, 0]], "variances": [[1] * 3] * 2},
}


def ok(response, status=200):
    assert response.status_code == status, response.text[:2000]
    return response.json() if response.content else None


def problem(response, status, code=None):
    """The body of a refusal, checked to be short RFC 9457 problem details."""
    body = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert body["status"] == status
    assert body["detail"]
    assert len(response.content) < 8000
    assert code in (None, body["code"]), body
    return body


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


@contextmanager
def connected(client):
    """A bare connection to a client's server, for requests that httpx would not send."""
    with socket.create_connection((client.base_url.host, client.base_url.port), 60) as connection:
        yield connection


def head(line, **headers):
    lines = [f"{line} HTTP/1.1", "host: localhost"]
    lines += [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode()


def reply(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return httpx.Response(
            response.status, headers=response.getheaders(), content=response.read()
        )
