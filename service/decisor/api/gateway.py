"""The one way in. Every request is admitted, answered, counted and logged here."""

import asyncio
import itertools
import logging
import re
import secrets
import time
import traceback
from datetime import UTC, datetime

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from decisor.api.access import Doorkeeper
from decisor.api.call import SCOPE_KEY, Call
from decisor.api.contract import Access
from decisor.api.logs import RequestLog, logger
from decisor.api.query import invalid_option
from decisor.api.responses import HttpError, error_response
from decisor.api.routing import Operation, Routes
from decisor.api.service import Service, overloaded
from decisor.errors import DecisorError, UnavailableError

_REQUEST_ID = re.compile(rb"[\w.:=+/-]{1,128}")
_MAX_LOGGED_PATH = 200


class Gateway:
    def __init__(self, fastapi: ASGIApp, routes: Routes, service: Service):
        self._fastapi = fastapi
        self._routes = routes
        self._service = service
        self._doorkeeper = Doorkeeper(service.settings)
        self._log = RequestLog()
        self._id_pattern = secrets.token_hex(6).encode() + b"-%x"
        self._numbers = itertools.count(1)
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._fastapi(scope, receive, send)
            return
        began = time.perf_counter()
        call = Call(self._service, scope, receive, send, self._id_pattern % next(self._numbers))
        if (given := call.headers.get(b"x-request-id")) and _REQUEST_ID.fullmatch(given):
            call.request_id = given
        operation, parameters = self._routes.find(scope["method"], scope["path"])
        code = None
        self._in_flight += 1
        try:
            route = self._admit(call, operation).route
            if call.contract.direct:
                await call.reply(await route.endpoint(call, **parameters))
            else:
                await self._fastapi({**scope, SCOPE_KEY: call}, receive, call.send)
        except (Exception, asyncio.CancelledError) as exception:
            error = _as_error(exception, call)
            code = error.code
            _release(exception)
            if call.status:
                call.status = error.status
            else:
                await call.reply(error_response(error, scope["path"]))
        finally:
            self._in_flight -= 1
            call.close()
            self._record(call, operation, code, time.perf_counter() - began)

    def _admit(self, call: Call, operation: Operation | None) -> Operation:
        scope = call.scope
        if operation is None:
            self._doorkeeper.admit(call.headers, Access.CLASSIFY)
            raise self._routes.refusal(scope["method"], scope["path"])
        contract = call.contract = operation.contract
        if contract.access:
            call.access = self._doorkeeper.admit(call.headers, contract.access)
            if self._in_flight > self._service.settings.max_requests_in_flight:
                raise overloaded("requests", "DECISOR_MAX_REQUESTS_IN_FLIGHT")
        if scope["query_string"]:
            call.query = operation.decode_query(scope["query_string"])
        return operation

    def _record(
        self, call: Call, operation: Operation | None, code: str | None, seconds: float
    ) -> None:
        scope, served = call.scope, call.served
        status = call.status or 499
        method, route = (scope["method"], operation.route.path) if operation else ("", "unmatched")
        model = served.name if served else None
        self._service.metrics.count_request(method, route, status, model, seconds)

        if status >= 500:
            level, name = logging.WARNING, "warning"
        elif code is None and not call.contract.access:
            level, name = logging.DEBUG, "debug"
        else:
            level, name = logging.INFO, "info"
        if not logger.isEnabledFor(level):
            return
        entry = {
            "time": datetime.now(UTC),
            "level": name,
            "message": "request",
            "request_id": call.request_id.decode(),
            "client": scope["client"] and scope["client"][0],
            "method": scope["method"],
            "path": scope["raw_path"][:_MAX_LOGGED_PATH].decode("ascii", "replace"),
            "status": status,
            "ms": int(seconds * 1e6) / 1000,
        }
        if served:
            entry["model"], entry["version"], entry["rows"] = model, served.version, call.rows
        if code:
            entry["code"] = code
        self._log.write(entry)


def _release(exception: BaseException | None) -> None:
    """An error from a thread is in a cycle with its future, and its frames hold the whole body.

    The collector counts objects, not bytes, so it would let many such bodies pile up.
    """
    while exception is not None:
        traceback.clear_frames(exception.__traceback__)
        exception = exception.__context__


def _as_error(exception: BaseException, call: Call) -> DecisorError:
    if isinstance(exception, DecisorError):
        return exception
    if isinstance(exception, asyncio.CancelledError):  # only the end of a shutdown cancels
        return UnavailableError(
            "The server is stopping. Send the request again; if it was a write, check first "
            "whether it landed.",
            code="shutting_down",
        )
    if isinstance(exception, RequestValidationError):
        first = exception.errors()[0]
        name = str(first["loc"][:2][-1])
        return invalid_option(name, f"{name}: {first['msg']}.")
    if isinstance(exception, HTTPException):
        return HttpError(exception.status_code, "invalid_request", exception.detail)
    request_id = call.request_id.decode()
    logger.error("unexpected error", exc_info=exception, extra={"request_id": request_id})
    if isinstance(exception, MemoryError):
        return UnavailableError(
            "The server ran out of memory. Send less at a time, or try again.", code="overloaded"
        )
    return DecisorError(f"The server failed. Its log has the cause, under {request_id}.")
