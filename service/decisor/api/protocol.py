"""uvicorn's HTTP/1.1, with the limits it lacks: on the size of headers and the wait for them."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from decisor.api.responses import HttpError, error_response
from decisor.api.transfer import ARRIVED
from decisor.errors import DecisorError, MalformedError
from decisor.settings import Settings


class LimitedProtocol(HttpToolsProtocol):
    _header_bytes = 0
    _timer: asyncio.TimerHandle | None = None

    def __init__(self, settings: Settings, **arguments: Any):
        super().__init__(**arguments)
        self._settings = settings

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait_for_request(self.timeout_keep_alive)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_waiting()

    def data_received(self, data: bytes) -> None:
        cycle, is_first = self.cycle, self.scope is None
        was_in_body = cycle is not None and cycle.more_body and cycle.scope is self.scope
        super().data_received(data)
        if is_first or self.cycle is not cycle:
            self._header_bytes = 0
            self._stop_waiting()
        if self.cycle is None or self.cycle.scope is not self.scope:  # the headers go on
            if self.cycle is cycle and not was_in_body:
                self._header_bytes += len(data)
            if self._header_bytes > self._settings.max_header_bytes:
                detail = "The headers are too long. Send less, or raise DECISOR_MAX_HEADER_BYTES."
                self._refuse(HttpError(431, "limit_exceeded", detail))
            self._wait_for_request(self._settings.max_stall_seconds)
        elif self.cycle.response_complete:  # the rest of a refused body is being dropped
            self._wait_for_request(self.timeout_keep_alive)
        elif not self.cycle.more_body:
            self.scope[ARRIVED] = True  # type: ignore[literal-required]

    def send_400_response(self, msg: str) -> None:
        self._refuse(MalformedError("This is not a valid HTTP/1.1 request.", code="malformed_http"))

    def _refuse(self, error: DecisorError) -> None:
        response = error_response(error)
        headers = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
        head = STATUS_LINE[error.status] + headers + b"connection: close\r\n\r\n"
        if not self.transport.is_closing():
            self.transport.write(head + response.body)
            self.transport.close()

    def _wait_for_request(self, seconds: float) -> None:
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
