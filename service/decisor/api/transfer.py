"""Receives a request's body and sends its answer, under the limits on size, speed and memory."""

import asyncio
import io
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import cast

from starlette.types import Message, Receive, Scope, Send

from decisor.api.memory import discard, unfilled_bytes
from decisor.api.progress import NDJSON, ProgressStream
from decisor.api.responses import HttpError, Response
from decisor.errors import AbandonedError, MalformedError
from decisor.formats.answers import JSON, negotiate
from decisor.learning.progress import listening
from decisor.limits import Limits
from decisor.operations.job import UNCOUNTED_BYTES, Job
from decisor.operations.service import Service

# The key in the ASGI scope of the connection's `LimitedProtocol`, which offers quicker ways to
# read and write than ASGI's messages.
PROTOCOL = "decisor.protocol"

_PIECE_BYTES = 256 * 1024
_SINGLE_HEADERS = (b"authorization", b"content-type", b"host", b"inference-header-content-length")


class Transfer(Job):
    def __init__(
        self, service: Service, scope: Scope, receive: Receive, send: Send, request_id: bytes
    ):
        Job.__init__(self, service)
        self.status = 0  # of the answer, once it has begun
        self._progress: ProgressStream | None = None
        self._watcher: asyncio.Task[None] | None = None
        self.scope = scope
        self.request_id = request_id
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self._protocol = scope[PROTOCOL]
        self._receive = receive
        self._send = send
        self._length = int(self.headers.get(b"content-length", 0))
        self._unread = self._length > 0 or b"transfer-encoding" in self.headers

    def header(self, name: str) -> str | None:
        """The header with this lower-case name."""
        value = self.headers.get(name.encode())
        return None if value is None else value.decode("latin-1")

    def join_repeated_headers(self) -> None:
        """A repeated header is one comma-separated list (RFC 9110), if it can hold a list."""
        self.headers = {}
        for name, value in self.scope["headers"]:
            if name in self.headers and name not in _SINGLE_HEADERS:
                self.headers[name] += b", " + value
            elif self.headers.setdefault(name, value) != value:
                detail = f"The header {name.decode()} is given twice, differently. Keep one."
                raise MalformedError(detail, code="malformed_http")

    @property
    def concurrency(self) -> int:
        return len(self._protocol.tasks)

    @property
    def stop(self) -> threading.Event:
        """Set when the client disconnects, which is watched for once the body has been read."""
        stop = super().stop
        if self._watcher is None and not self._unread:
            self._watcher = asyncio.create_task(self._watch(stop))
        return stop

    async def _watch(self, stop: threading.Event) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        stop.set()

    def close(self) -> None:
        Job.close(self)
        if self._watcher is not None:
            self._watcher.cancel()
        if self._progress is not None:
            self._progress.close()

    def streaming_progress(self) -> AbstractContextManager[None]:
        """If the caller prefers NDJSON, pass on the steps that the enclosed work announces."""
        if negotiate(self.header("accept"), (JSON, NDJSON)) != NDJSON:
            return nullcontext()
        self._progress = ProgressStream(self._send, self.request_id)
        return listening(self._progress.tell)

    async def receive_body(self, limits: Limits) -> bytes:
        """The body as it was sent. It can be taken once."""
        if not self._unread:
            return b""
        if self._length > limits.body_bytes:
            _check_size(limits, self._length)
        if self._length and (body := self._protocol.take_body(self.scope)):
            self._unread = False
            self.reserve(self._length)
            return cast(bytes, body)
        return await self._await_body(limits)

    async def _await_body(self, limits: Limits) -> bytes:
        if self._length > UNCOUNTED_BYTES:
            self.check_room(self._length)  # the bytes are reserved only as they arrive
        settings, buffer = self.service.settings, io.BytesIO(unfilled_bytes(self._length))
        now = asyncio.get_running_loop().time
        timeout, counted, reader = asyncio.timeout(settings.max_stall_seconds), 0, None

        def count() -> None:
            nonlocal counted
            size = buffer.tell()
            _check_size(limits, size)
            self.reserve(size)
            # Each byte extends the deadline, but a fast start earns no time for a slow finish.
            earned, counted = (size - counted) / settings.min_bytes_per_second, size
            if (deadline := timeout.when()) and not timeout.expired():
                timeout.reschedule(min(deadline + earned, now() + settings.max_stall_seconds))

        try:
            async with timeout:
                while self._unread:
                    message = await self._receive()
                    buffer.write(_body_of(message))
                    self._unread = message.get("more_body", False)
                    count()
                    if self._unread and reader is None and self._length > counted:
                        reader = self._protocol.read_rest(self._length - counted, buffer, count)
        except TimeoutError:
            raise HttpError(
                408,
                "slow_upload",
                "The body arrived too slowly. Send it again, or change "
                "DECISOR_MAX_STALL_SECONDS and DECISOR_MIN_BYTES_PER_SECOND.",
            ) from None
        finally:
            if reader is not None:
                reader.drop_rest()
            if self._unread:
                discard(buffer.getbuffer())
        return buffer.getvalue()

    async def reply(self, response: Response) -> None:
        body, headers = response.body, response.raw_headers()
        headers.append((b"x-request-id", self.request_id))
        self.status = status = response.status
        if self._progress is not None and await self._progress.finish(response):
            return
        is_small = len(body) <= _PIECE_BYTES
        # Writing directly would bypass the middleware that adds CORS headers.
        is_usual = is_small and status == 200 and b"origin" not in self.headers
        if is_usual and self._protocol.write_whole(self.scope, headers, body):
            return
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        if is_small:
            await self._send({"type": "http.response.body", "body": body})
            return
        # A large answer goes in pieces, and counts as in flight until the client has read it.
        self.reserve(len(body), may_refuse=False)
        for start in range(0, len(body), _PIECE_BYTES):
            if self.stop.is_set():
                raise AbandonedError("The client left before it had read its answer.")
            end = start + _PIECE_BYTES
            piece = {"body": memoryview(body)[start:end], "more_body": end < len(body)}
            await self._send({"type": "http.response.body", **piece})


def _check_size(limits: Limits, size: int) -> None:
    limits.check("body_bytes", size, "bytes of body", "Split the batch")


def _body_of(message: Message) -> bytes:
    if message["type"] == "http.disconnect":
        raise AbandonedError("The client left before its body had been read.")
    piece: bytes = message.get("body", b"")
    return piece
