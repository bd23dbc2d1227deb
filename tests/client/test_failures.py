import time
from email.utils import formatdate

import httpx
import numpy as np
import pytest

from decisor import Client, DecisorError
from decisor.errors import InvalidError, UnavailableError
from tests.support.server import free_port

ANSWER = {"model": "m", "version": 1, "classes": [1, 2], "labels": [2], "undecided": []}
OK = httpx.Response(200, json=ANSWER, headers={"etag": '"1"', "decisor-version": "1"})


def busy(code="overloaded", **headers):
    return httpx.Response(503, json={"code": code, "detail": "Busy."}, headers=headers)


class Scripted(Client):
    """Meets the given outcomes in turn, and notes its pauses without taking them."""

    def __init__(self, *outcomes):
        self.outcomes, self.bodies, self.pauses = list(outcomes), [], []
        super().__init__("http://user:secret@scripted.invalid", transport=httpx.MockTransport(self))

    def __call__(self, request):
        self.bodies.append(request.content)
        outcome = self.outcomes.pop(0)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _sleep(self, seconds):
        self.pauses.append(seconds)


CERTAINLY_NOT_DONE = [
    httpx.ConnectError("refused"),
    busy(),
    busy("database_unavailable"),
    httpx.Response(429),
]
PERHAPS_DONE = [
    httpx.ReadError("reset"),
    httpx.RemoteProtocolError("disconnected"),
    busy("write_unconfirmed"),
    httpx.Response(502, text="<html>"),
    httpx.Response(503, text="<html>"),
    httpx.Response(504),
]


@pytest.mark.parametrize("failure", CERTAINLY_NOT_DONE + PERHAPS_DONE)
def test_classify_is_sent_again_whole(failure):
    client = Scripted(failure, OK)
    assert client.classify("m", np.ones((1, 50_000))).labels == [2]
    assert client.bodies[0] == client.bodies[1]
    assert len(client.bodies[1]) > 400_000


@pytest.mark.parametrize("failure", CERTAINLY_NOT_DONE)
def test_a_write_that_did_nothing_is_sent_again(failure):
    assert Scripted(failure, OK).add_examples("m", [[1]], [2])["version"] == 1


@pytest.mark.parametrize("failure", PERHAPS_DONE)
@pytest.mark.parametrize(
    "write",
    [
        lambda client: client.add_examples("m", [[1]], [2]),
        lambda client: client.put("m", {}),
        lambda client: client.fit("m", [[1]], [2]),
        lambda client: client.delete("m"),
    ],
)
def test_a_write_that_may_have_happened_is_not(failure, write):
    client = Scripted(failure, OK)
    with pytest.raises(UnavailableError):
        write(client)
    assert len(client.bodies) == 1


@pytest.mark.parametrize(
    "failure", [httpx.ReadTimeout("slow"), httpx.Response(500), busy(**{"Retry-After": "3600"})]
)
def test_what_would_not_help_is_not_tried(failure):
    client = Scripted(failure, OK)
    with pytest.raises(DecisorError):
        client.models()
    assert client.pauses == []


def test_retry_after_is_honoured(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    waits = ["7", formatdate(1e9 + 20, usegmt=True), "soon"]
    client = Scripted(*(busy(**{"Retry-After": wait}) for wait in waits), OK)
    client.health()
    assert [int(pause) for pause in client.pauses] == [7, 20, 0]


def test_retries_end_with_the_servers_message():
    client = Scripted(*[busy()] * 4, OK)
    with pytest.raises(UnavailableError, match=r"^Busy\.$"):
        client.health()
    assert client.outcomes == [OK]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (httpx.Response(200, text="<html>"), "Is this a Decisor server"),
        (httpx.Response(404, json={"detail": "Not Found"}), "scripted.invalid answered 404"),
        (httpx.Response(301, headers={"Location": "https://there"}), "301.*https://there"),
    ],
)
def test_some_other_service(answer, message):
    with pytest.raises(DecisorError, match=message) as caught:
        Scripted(answer).models()
    assert "secret" not in caught.value.detail


def test_with_no_server_the_message_says_how_to_start_one():
    with Client(f"http://127.0.0.1:{free_port()}", retries=0) as client:
        assert not client.ready()
        with pytest.raises(UnavailableError, match="Start one with `decisor serve`"):
            client.models()


@pytest.mark.parametrize("url", ["localhost:1", "ftp://host", "http://", "http://host:port"])
def test_a_bad_address(url):
    with pytest.raises(InvalidError, match="Write it like http://"):
        Client(url)


def test_a_bad_key_is_not_repeated():
    with pytest.raises(InvalidError, match="API key") as caught:
        Client("http://scripted.invalid", "top\nsecret")
    assert "secret" not in caught.value.detail


def test_a_refused_model_points_at_its_field(client):
    with pytest.raises(InvalidError) as caught:
        client.put("bad", {"kind": "knn", "k": 9, "samples": [[0], [1]], "labels": [0, 1]})
    assert (caught.value.code, caught.value.errors[0]["pointer"]) == ("invalid_model", "/k")
