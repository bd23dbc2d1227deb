"""Reading an answer that streams its progress."""

from collections.abc import Callable

import httpx
import orjson

NDJSON = "application/x-ndjson"


class Follower:
    """Passes each step to `listener`, and turns the last line into the answer it stands for."""

    def __init__(self, listener: Callable[[str], object]):
        self._listener = listener
        self._pending = bytearray()
        self._answer: httpx.Response | None = None

    def feed(self, piece: bytes) -> None:
        self._pending += piece
        if b"\n" not in piece:
            return
        *lines, self._pending = self._pending.split(b"\n")
        for line in map(orjson.loads, lines):
            if "progress" in line:
                self._listener(line["progress"])
            else:
                body = orjson.dumps(line["body"])
                self._answer = httpx.Response(line["status"], headers=line["headers"], content=body)

    def answer(self) -> httpx.Response:
        if self._answer is None:
            raise httpx.RemoteProtocolError("the stream ended before its last line")
        return self._answer
