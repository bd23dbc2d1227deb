"""uvicorn's HTTP/1.1, with limits on long headers, pipelining and stalled clients.

It also lets large bodies and small answers bypass ASGI's messages, which is faster.
"""

import asyncio
import io
import time
from collections.abc import Callable, Sized
from typing import Any
from urllib.parse import unquote

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser, parse_url
from starlette.types import Scope
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from decisor.api.body_reader import BodyReader
from decisor.api.responses import HttpError, error_response
from decisor.api.transfer import PROTOCOL
from decisor.errors import DecisorError, MalformedError
from decisor.settings import Settings

_SLICE_BYTES = 8 * 1024  # parsed at a time, outside a body of known length
_LONG_HEADERS = HttpError(
    431, "limit_exceeded", "The headers are too long. Send less, or raise DECISOR_MAX_HEADER_BYTES."
)
_NOT_HTTP = MalformedError("This is not a valid HTTP/1.1 request.", code="malformed_http")


class _BackPressure(FlowControl):
    """Reads no more from a connection while it has pipelined requests waiting."""

    def __init__(self, transport: asyncio.Transport, waiting: Sized):
        super().__init__(transport)
        self._waiting = waiting

    def resume_reading(self) -> None:
        if self.read_paused and not self._waiting:
            super().resume_reading()


class LimitedProtocol(HttpToolsProtocol):
    _answered_at: float
    _idle_timer: asyncio.TimerHandle

    def __init__(self, settings: Settings, **arguments: Any):
        super().__init__(**arguments)
        self._max_header_bytes = settings.max_header_bytes
        self._stall_seconds = settings.max_stall_seconds
        self._backlog: bytes | memoryview = b""  # not parsed until the waiting requests are served
        self._body_bytes = 0  # parsed so far, of the latest request
        self._unparsed = 0  # bytes read since the last that began a request or belonged to its body
        self._is_too_long = False
        self._held = b""  # an answer that is written on the next turn of the loop
        self._timer: asyncio.TimerHandle | None = None  # for a request to arrive
        self._write_timer: asyncio.TimerHandle | None = None  # for answers to be read
        self._next: asyncio.Future[RequestResponseCycle] | None = None  # what `_serve` waits for

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _BackPressure(transport, self.pipeline)
        self._answered_at = time.monotonic()
        self._close_if_idle()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_waiting()
        self._idle_timer.cancel()
        if self._next is not None:
            self._next.cancel()
        if self._write_timer is not None:
            self._write_timer.cancel()

    def eof_received(self) -> None:
        self._write_held()

    def shutdown(self) -> None:
        self._write_held()
        super().shutdown()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._write_timer = self.loop.call_later(self._stall_seconds, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._write_timer is not None:
            self._write_timer.cancel()

    def data_received(self, data: bytes) -> None:
        if len(data) <= _SLICE_BYTES and not self._backlog:
            self._parse(data)
        else:
            self._backlog = memoryview(bytes(self._backlog) + data)
            self._parse_backlog()

    def on_response_complete(self) -> None:
        """Unlike uvicorn, set no idle timer for each answer: that slows a one-row request."""
        self._answered_at = time.monotonic()
        if self.pipeline:
            super().on_response_complete()
            self._parse_backlog()
        else:
            self.server_state.total_requests += 1
            self.flow.resume_reading()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        """Unlike uvicorn, keep one task for a connection's requests: waking it is cheaper."""
        waiting, self._next = self._next, None
        if waiting is None or waiting.cancelled():
            self._task = self.loop.create_task(self._serve(cycle, app))
            self._task.add_done_callback(self.tasks.discard)
        else:
            waiting.set_result(cycle)
        self.tasks.add(self._task)  # the busy ones, which a shutdown waits for

    async def _serve(self, cycle: RequestResponseCycle, app: Any) -> None:
        task: Any = asyncio.current_task()
        while True:
            await cycle.run_asgi(app)
            cycle.body.clear()  # a refused request leaves the part of its body that had arrived
            # A pipelined request begins before this one has ended, so it has a task of its own.
            if task is not self._task or self.transport.is_closing():
                return
            self.tasks.discard(task)
            self._next = self.loop.create_future()
            cycle = await self._next

    def _close_if_idle(self) -> None:
        """Runs about once in each keep-alive period, for as long as the connection is open."""
        wait: float = self.timeout_keep_alive
        if self._timer is None and (self.cycle is None or self.cycle.response_complete):
            wait -= time.monotonic() - self._answered_at
        if wait > 0:
            self._idle_timer = self.loop.call_later(wait, self._close_if_idle)
        else:
            self.transport.close()

    def _parse_backlog(self) -> None:
        """Parse in slices: one read can hold thousands of requests, and each costs kilobytes."""
        while self._backlog and not self.pipeline and not self.transport.is_closing():
            size = _SLICE_BYTES
            if self.cycle is not None and self.cycle.scope is self.scope:  # past the headers
                length = int(dict(self.headers).get(b"content-length", 0))
                size += max(length - self._body_bytes, 0)
            piece, self._backlog = self._backlog[:size], self._backlog[size:] or b""
            self._parse(piece)

    def _parse(self, data: bytes | memoryview) -> None:
        self._unparsed += len(data)
        try:
            self.parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            self._decline_upgrade(bytes(data[upgrade.args[0] :]))
            return
        except HttpParserError:
            self._refuse(_LONG_HEADERS if self._is_too_long else _NOT_HTTP)
            return
        cycle = self.cycle
        if self._unparsed > self._max_header_bytes:
            self._refuse(_LONG_HEADERS)
        elif cycle is None or cycle.scope is not self.scope:  # the headers go on
            self._await_request(self._stall_seconds)
        elif cycle.response_complete:  # the rest of a refused body is being dropped
            self._await_request(self.timeout_keep_alive)

    def on_message_begin(self) -> None:
        """The ASGI scope holds only what the application reads."""
        self.url, self.expect_100_continue, self.headers = b"", False, []
        scope: Any = {
            "type": "http",
            "client": self.client,
            "headers": self.headers,
            PROTOCOL: self,
        }
        self.scope = scope

    def on_headers_complete(self) -> None:
        if self._unparsed > self._max_header_bytes:
            size = len(self.url) + sum(len(name) + len(value) for name, value in self.headers)
            self._is_too_long = size > self._max_header_bytes
            if self._is_too_long:
                raise HttpParserError
        self._unparsed = self._body_bytes = 0
        if self._timer is not None:
            self._stop_waiting()
        if not self.parser.should_upgrade():  # otherwise `_decline_upgrade` parses it again
            self._begin_request()

    def _begin_request(self) -> None:
        """As uvicorn does, less the work for WebSockets, root paths and its own limits."""
        parser, url, earlier = self.parser, parse_url(self.url), self.cycle
        scope: Any = self.scope
        scope["method"] = parser.get_method().decode("ascii")
        scope["path"] = unquote(url.path.decode("ascii"))
        scope["raw_path"], scope["query_string"] = url.path, url.query or b""
        may_go_on = parser.get_http_version() != "1.0" and time.monotonic() < self.deadline
        self.cycle = RequestResponseCycle(
            scope,
            self.transport,
            self.flow,
            self.logger,
            self.access_logger,
            False,  # uvicorn's own access log
            self.server_state.default_headers,
            asyncio.Event(),
            self.expect_100_continue,
            may_go_on and parser.should_keep_alive(),
            self.on_response_complete,
        )
        if earlier is None or earlier.response_complete:
            self._start_asgi_task(self.cycle, self.app)
        else:
            self.flow.pause_reading()
            self.pipeline.appendleft((self.cycle, self.app))

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        self._body_bytes += len(body)
        super().on_body(body)

    def read_rest(self, size: int, buffer: io.BytesIO, count: Callable[[], None]) -> BodyReader:
        """Have the last `size` bytes of the body bypass the parser. See `BodyReader`."""
        self._body_bytes += size
        self._reset_parser()
        return BodyReader(self, size, buffer, count)

    def take_body(self, scope: Scope) -> bytes | None:
        """The body of the request being served, if it is all here. It spares an ASGI message."""
        cycle = self.cycle
        if cycle.scope is not scope or cycle.more_body or cycle.disconnected:
            return None
        body, cycle.body = bytes(cycle.body), bytearray()
        return body

    def _should_upgrade(self) -> bool:
        return True  # so that uvicorn leaves such a request to `_decline_upgrade`

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 by default, and the parser then skips the request's body.

        So the request is parsed again, without the offer.
        """
        headers = [header for header in self.headers if header[0] != b"upgrade"]
        if len(headers) == len(self.headers):
            self._refuse(_NOT_HTTP)
            return
        first_line = b"%b %b HTTP/1.1" % (self.parser.get_method(), self.url)
        self._reset_parser()
        self._parse(_message(first_line, headers, rest))

    def _reset_parser(self) -> None:
        """Expect the start of a request. Like uvicorn, ignore what follows a connection's last."""
        self.parser = HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)

    def write_whole(self, scope: Scope, headers: list[tuple[bytes, bytes]], body: bytes) -> bool:
        """Answer 200 in one write, if nothing about the connection is special.

        ASGI's two messages, and its check of each header, are a tenth of a one-row request.
        """
        cycle = self.cycle
        if cycle.scope is not scope or not cycle.keep_alive or scope["method"] == "HEAD":
            return False
        if cycle.disconnected or self.flow.write_paused:
            return False
        message = _message(b"HTTP/1.1 200 OK", cycle.default_headers + headers, body)
        if len(self.tasks) == 1:
            self.transport.write(message)
        else:
            # The answers of one turn go out together. A proxy or client on this machine is then
            # woken once for all of them, and waking it takes longer than a write. The next request
            # on this connection cannot overtake, since its task is scheduled after this callback.
            self._held = message
            self.loop.call_soon(self._write_held)
        cycle.response_started = cycle.response_complete = True
        self.on_response_complete()
        return True

    def _write_held(self) -> None:
        message, self._held = self._held, b""
        if message and not self.transport.is_closing():
            self.transport.write(message)

    def _refuse(self, error: DecisorError) -> None:
        self._write_held()
        response = error_response(error)
        headers = self.server_state.default_headers + response.raw_headers()
        headers.append((b"connection", b"close"))
        if not self.transport.is_closing():
            first_line = STATUS_LINE[error.status].rstrip()
            self.transport.write(_message(first_line, headers, response.body))
            self.transport.close()

    def _await_request(self, seconds: float) -> None:
        if self._timer is None:
            self._timer = self.loop.call_later(seconds, self._give_up)

    def _give_up(self) -> None:
        self._timer = None
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()

    def _stop_waiting(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None


def _message(first_line: bytes, headers: list[tuple[bytes, bytes]], body: bytes) -> bytes:
    return b"\r\n".join([first_line, *map(b": ".join, headers), b"", body])
