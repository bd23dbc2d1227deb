"""Bytes in and out of one request, under the limits on size, pace and memory."""

import asyncio
import io
import threading
import time

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from decisor.api.responses import Answer, HttpError
from decisor.api.service import Service, overloaded
from decisor.errors import AbandonedError

# Requests this small are bounded by their number, and are still served when large ones are not.
_UNCOUNTED_BYTES = 64 * 1024
_PIECE_BYTES = 256 * 1024
ARRIVED = "decisor.arrived"  # the scope's key for its `LimitedProtocol`, once the body is all here
TAKE = "decisor.take"  # and for a function that takes the next piece of the body, while it is read


class Transfer:
    status = 0  # of the answer, once it has begun
    _counted = 0
    _stop: threading.Event | None = None
    _watcher: asyncio.Task[None] | None = None

    def __init__(
        self, service: Service, scope: Scope, receive: Receive, send: Send, request_id: bytes
    ):
        self.service = service
        self.scope = scope
        self.request_id = request_id
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self._receive = receive
        self._send = send
        self._length = int(self.headers.get(b"content-length", 0))
        self._unread = self._length > 0 or b"transfer-encoding" in self.headers

    def header(self, name: str) -> str | None:
        """The header with this lower-case name."""
        value = self.headers.get(name.encode())
        return None if value is None else value.decode("latin-1")

    @property
    def is_alone(self) -> bool:
        """Whether this is known to be the worker's only request."""
        protocol = self.scope.get(ARRIVED)
        return protocol is not None and len(protocol.tasks) == 1

    @property
    def stop(self) -> threading.Event:
        """Set when the client leaves. Pass it to long work, after reading the body."""
        if self._stop is None:
            self._stop = threading.Event()
        if self._watcher is None and not self._unread:
            self._watcher = asyncio.create_task(self._watch(self._stop))
        return self._stop

    async def _watch(self, stop: threading.Event) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        stop.set()

    def hold(self, size: int) -> None:
        """Count `size` bytes in flight until this request ends, unless it already holds as many."""
        if size > self._counted and size > _UNCOUNTED_BYTES:
            self._check_room(size)
            self.service.bytes_in_flight += size - self._counted
            self._counted = size

    def _check_room(self, size: int) -> None:
        others = self.service.bytes_in_flight - self._counted
        # A request within its own limits is always served when it is the only large one.
        if others and others + size > self.service.settings.max_bytes_in_flight:
            raise overloaded("bytes", "DECISOR_MAX_BYTES_IN_FLIGHT")

    def close(self) -> None:
        self.service.bytes_in_flight -= self._counted
        if self._stop is not None:
            self._stop.set()
        if self._watcher is not None:
            self._watcher.cancel()

    async def receive_body(self) -> bytes:
        """The body as it was sent. It can be taken once."""
        if not self._unread:
            return b""
        self._check_size(self._length)
        if 0 < self._length <= _UNCOUNTED_BYTES and ARRIVED in self.scope:
            self._unread = False
            return _piece(await self._receive())
        if self._length > _UNCOUNTED_BYTES:
            self._check_room(self._length)  # counted only as it arrives: a promise holds no memory
        began = time.monotonic()
        buffer = io.BytesIO()

        def take(piece: bytes) -> None:
            size = buffer.tell() + len(piece)
            self._check_size(size)
            self.hold(size)
            buffer.write(piece)

        self.scope[TAKE] = take
        try:
            while self._unread:
                async with asyncio.timeout(self._patience(began, buffer.tell())):
                    message = await self._receive()
                take(_piece(message))
                self._unread = message.get("more_body", False)
        except TimeoutError:
            raise HttpError(
                408,
                "slow_upload",
                "The body arrived too slowly. Send it again, or change "
                "DECISOR_MAX_STALL_SECONDS and DECISOR_MIN_BYTES_PER_SECOND.",
            ) from None
        finally:
            del self.scope[TAKE]
        return buffer.getvalue()

    def _check_size(self, size: int) -> None:
        self.service.limits.check("body_bytes", size, "bytes of body", "Split the batch")

    def _patience(self, began: float, moved: int) -> float:
        """Seconds to wait for more: one stall at most, and less if the average pace is too low."""
        settings = self.service.settings
        behind = time.monotonic() - began - moved / settings.min_bytes_per_second
        return settings.max_stall_seconds - max(behind, 0)

    async def reply(self, response: Response) -> None:
        """Send a response that is whole in memory."""
        self.status = status = response.status_code
        headers = [*response.raw_headers, (b"x-request-id", self.request_id)]
        is_small = len(response.body) <= _PIECE_BYTES
        # The protocol's short way would pass by the middleware that adds CORS headers.
        if is_small and type(response) is Answer and b"origin" not in self.headers:
            protocol = self.scope.get(ARRIVED)
            if protocol and protocol.write_whole(self.scope, headers, response.body):
                return
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        send = self._send if is_small else self._send_paced
        await send({"type": "http.response.body", "body": response.body})

    async def send(self, message: Message) -> None:
        """The ASGI `send` of this request, for FastAPI."""
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [
                *message["headers"],
                (b"x-request-id", self.request_id),
                (b"x-content-type-options", b"nosniff"),
            ]
        elif len(message.get("body", b"")) > _PIECE_BYTES:
            await self._send_paced(message)
            return
        await self._send(message)

    async def _send_paced(self, message: Message) -> None:
        """In pieces, so that an answer counts as in flight until its reader has taken it."""
        body = memoryview(message["body"])
        unsent = max(len(body) - self._counted, 0)  # already made, so it is counted but not refused
        self.service.bytes_in_flight += unsent
        self._counted += unsent
        stop = self.stop
        for start in range(0, len(body), _PIECE_BYTES):
            if stop.is_set():
                raise AbandonedError("The client left before it had read its answer.")
            piece = {**message, "body": body[start : start + _PIECE_BYTES]}
            if start + _PIECE_BYTES < len(body):
                piece["more_body"] = True
            await self._send(piece)


def _piece(message: Message) -> bytes:
    if message["type"] == "http.disconnect":
        raise AbandonedError("The client left before its body had been read.")
    piece: bytes = message.get("body", b"")
    return piece
