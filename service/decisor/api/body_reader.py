"""Reads a large body from the socket straight into its place.

Through the HTTP parser and ASGI each byte is copied five times, which takes longer than
classifying an array.
"""

import asyncio
import io
from collections.abc import Callable

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from decisor.errors import DecisorError

_READ_BYTES = 2**20
_DROPPED = memoryview(bytearray(2**16))


class BodyReader(asyncio.BufferedProtocol):
    """Stands in for a connection's protocol until `size` more bytes have arrived.

    They go to `buffer` at its position, where it has room for them. `count` is called after each
    read. If it refuses, reading pauses. Then, or at the end, the request is woken.
    """

    def __init__(
        self, protocol: HttpToolsProtocol, size: int, buffer: io.BytesIO, count: Callable[[], None]
    ):
        self._protocol, self._unread = protocol, size
        self._buffer: io.BytesIO | None = buffer
        self._count = count
        protocol.transport.set_protocol(self)

    def drop_rest(self) -> None:
        """The rest of a refused body is still read, so that its client gets to see the answer."""
        self._buffer = None
        del self._count

    def get_buffer(self, sizehint: int) -> memoryview:
        buffer = self._buffer
        room = _DROPPED if buffer is None else buffer.getbuffer()[buffer.tell() :]
        return room[: min(self._unread, _READ_BYTES)]

    def buffer_updated(self, nbytes: int) -> None:
        protocol = self._protocol
        self._unread -= nbytes
        if self._buffer is not None:
            self._buffer.seek(nbytes, io.SEEK_CUR)
            try:
                self._count()
            except DecisorError:
                protocol.flow.pause_reading()
                protocol.cycle.message_event.set()
        if not self._unread:
            protocol.transport.set_protocol(protocol)
            protocol.on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._protocol.connection_lost(exc)

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()
