"""The ASGI application. Its dispatcher admits, answers, counts and logs every request."""

import asyncio
import itertools
import re
import secrets
import time
from collections.abc import Mapping

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

import decisor.api.openapi  # noqa: F401 (importing it declares every route)
from decisor.api.access import Authenticator, check_access
from decisor.api.call import Call
from decisor.api.logs import RequestLog, logger
from decisor.api.responses import error_response
from decisor.api.routing import Route, find_route, no_route
from decisor.errors import DecisorError, UnavailableError
from decisor.operations.scheduler import overloaded
from decisor.operations.service import Service

_REQUEST_ID = re.compile(rb"[\w.:=+/-]{1,128}")


def create_app(service: Service) -> ASGIApp:
    """The application closes `service` when it shuts down."""
    app = Dispatcher(service)
    if origins := service.settings.cors_origins:
        return CORSMiddleware(
            app, origins, allow_methods=["*"], allow_headers=["*"], expose_headers=["*"]
        )
    return app


class Dispatcher:
    def __init__(self, service: Service):
        self._service = service
        self._authenticator = Authenticator(service.settings, service.callers)
        self._log = RequestLog()
        self._id_pattern = secrets.token_hex(6).encode() + b"-%x"
        self._numbers = itertools.count(1)
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._lifespan(receive, send)
            return
        began = time.perf_counter()
        call = Call(self._service, scope, receive, send, self._id_pattern % next(self._numbers))
        if (given := call.headers.get(b"x-request-id")) and _REQUEST_ID.fullmatch(given):
            call.request_id = given
        route, path = find_route(scope["method"], scope["path"])
        code = None
        self._in_flight += 1
        try:
            if len(call.headers) < len(scope["headers"]):
                call.join_repeated_headers()
            if route is None or route.access:
                call.caller = await self._authenticator.identify(call.headers)
            route = call.route = self._admit(call, route, path)
            call.query = route.decode_query(scope["query_string"]) if scope["query_string"] else {}
            arguments = path if route.takes_only_path_text else route.arguments(path, call.query)
            await call.reply(await route.handler(call, **arguments))
        except (Exception, asyncio.CancelledError) as exception:
            error = _as_error(exception, call)
            code = error.code
            _drop_tracebacks(exception)
            if call.status:  # the answer has begun, so the error can only be logged
                call.status = error.status
            else:
                await call.reply(error_response(error, scope["path"]))
        finally:
            self._in_flight -= 1
            call.close()
            seconds, status = time.perf_counter() - began, call.status or 499
            method, template = (scope["method"], route.path) if route else ("", "unmatched")
            model = call.served.name if call.served else ""
            self._service.metrics.count_request(method, template, status, model, seconds)
            self._log.record(call, status, code, seconds)

    def _admit(self, call: Call, route: Route | None, path: Mapping[str, str]) -> Route:
        """Refuse a request that may not be served, before its body is read."""
        if route is None:
            raise no_route(call.scope["method"], call.scope["path"])
        if route.access:
            caller = call.caller
            check_access(caller, route.access)
            if caller.models and "name" in path:
                caller.check_model(path["name"])
            call.sees_training_data = caller.is_admin
            if self._in_flight > self._service.settings.max_requests_in_flight:
                raise overloaded("requests", "DECISOR_MAX_REQUESTS_IN_FLIGHT")
        return route

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        self._log.flush()
        self._service.close()
        await send({"type": "lifespan.shutdown.complete"})


def _drop_tracebacks(exception: BaseException | None) -> None:
    """Free the body that a traceback's frames refer to.

    An error is in a reference cycle with any frame or future that holds it. The garbage collector
    counts objects and not bytes, so it would let many large bodies pile up.
    """
    while exception is not None:
        exception.__traceback__ = None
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
    request_id = call.request_id.decode()
    logger.error("unexpected error", exc_info=exception, extra={"request_id": request_id})
    if isinstance(exception, MemoryError):
        return UnavailableError(
            "The server ran out of memory. Send less at a time, or try again.", code="overloaded"
        )
    return DecisorError(f"The server failed. Its log has the cause, under {request_id}.")
