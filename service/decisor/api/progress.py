"""A long request's progress, streamed on its own connection, so that it works behind replicas."""

import asyncio
from contextlib import suppress
from typing import Any

import orjson
from starlette.types import Send

from decisor.api.responses import Response

NDJSON = "application/x-ndjson"
_HEARTBEAT_SECONDS = 15  # a step is repeated this often, so that no proxy takes the line for idle


class ProgressStream:
    """Sends a line `{"progress": …}` for each step, then `{"status", "headers", "body"}`.

    The stream begins at the first step. A request that ends before that gets its usual answer.
    """

    def __init__(self, send: Send, request_id: bytes):
        self._send, self._request_id = send, request_id
        self._loop = asyncio.get_running_loop()
        self._steps: asyncio.Queue[str | None] = asyncio.Queue()
        self._sender = asyncio.create_task(self._send_steps())

    def tell(self, step: str) -> None:
        """Any thread may call this."""
        self._loop.call_soon_threadsafe(self._steps.put_nowait, step)

    async def finish(self, response: Response) -> bool:
        """End the stream with a JSON answer. Gives false if the stream never began."""
        self._steps.put_nowait(None)
        if not await self._sender:
            return False
        head = {"status": response.status, "headers": dict(response.headers)}
        await self._send_line(head | {"body": orjson.Fragment(response.body)}, is_last=True)
        return True

    def close(self) -> None:
        self._sender.cancel()

    async def _send_steps(self) -> bool:
        if (step := await self._steps.get()) is None:
            return False
        headers = [
            (b"content-type", NDJSON.encode()),
            (b"cache-control", b"no-store"),
            (b"x-accel-buffering", b"no"),  # nginx then passes each line on at once
            (b"x-request-id", self._request_id),
        ]
        await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        while step is not None:
            await self._send_line({"progress": step})
            with suppress(TimeoutError):
                async with asyncio.timeout(_HEARTBEAT_SECONDS):
                    step = await self._steps.get()
        return True

    async def _send_line(self, value: dict[str, Any], is_last: bool = False) -> None:
        body = orjson.dumps(value) + b"\n"
        await self._send({"type": "http.response.body", "body": body, "more_body": not is_last})
