"""Declaring routes, and finding the one that a request is for.

A route is declared once. The dispatcher enforces the declaration, and `openapi` publishes it:

    @Route("GET /models/{name}/things", "List a model's things", tag="Models", answer=ThingPage)
    async def list_things(call: Call, name: str, limit: Limit = 100) -> Response: ...

The handler's parameters after `call` come from the path, or else from the query. They are
validated as their annotations say.
"""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, lru_cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, create_model
from starlette.routing import compile_path

from decisor.api.access import Access
from decisor.api.query import ReaderOptions, decode_options, option_forms, take_fields, validate
from decisor.api.responses import JSON, HttpError, Response
from decisor.errors import DecisorError, InvalidError, NotFoundError, excerpt

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Response]])

ROUTES: list["Route"] = []  # filled by importing `decisor.api.routes`
_MAX_CACHED_PATH = 300


@dataclass(eq=False)
class Route:
    address: str  # the method and the path
    summary: str = ""  # a route without one is left out of the OpenAPI file
    _: KW_ONLY
    access: Access = Access.ADMIN
    # Each field of these models is a query parameter, which arrives decoded in `call.query`.
    query: tuple[type[BaseModel], ...] = ()
    tables: bool = False  # the body may be a table file, with the reader's options in the query

    # The rest only describes. `body` and `answer` are pydantic types or JSON schemas. The handler
    # decodes its own body, so that a large one never becomes a Python object for each number.
    tag: str = ""
    operation_id: str = ""  # default: the handler's name
    body: Any = None
    body_media: tuple[str, ...] = (JSON,)
    answer: Any = None
    answer_media: tuple[str, ...] = ()  # besides JSON
    statuses: tuple[int, ...] = (200,)
    conditional: bool = False  # a write that honours If-Match and If-None-Match
    example: Any = None
    csv_example: str | None = None
    parameter_examples: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, handler: Handler) -> Handler:
        self.handler: Callable[..., Awaitable[Response]] = handler
        self.method, path = self.address.split()
        self.methods = {self.method, "HEAD"} if self.method == "GET" else {self.method}
        self.pattern, self.path, self.path_names = compile_path(path)  # `{id:path}` takes slashes
        self.address = f"{self.method} {self.path}"
        self.query += (ReaderOptions,) if self.tables else ()
        self._signature = list(inspect.signature(handler).parameters.values())[1:]
        self.takes_only_path_text = all(
            each.annotation is str and each.name in self.path_names for each in self._signature
        )
        ROUTES.append(self)
        return handler

    @cached_property
    def parameters(self) -> type[BaseModel]:
        """The handler's parameters as a model."""
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in self._signature
        }
        return create_model(self.operation_id or self.handler.__name__, **fields)

    @cached_property
    def forms(self) -> dict[str, str]:
        """How each query parameter is written. Pydantic converts the handler's own from text."""
        own = option_forms((self.parameters,))
        return {
            name: "text" if form == "json" else form
            for name, form in own.items()
            if name not in self.path_names
        } | option_forms(self.query)

    def decode_query(self, query: bytes) -> dict[str, Any]:
        """A parameter that the route does not declare, or that has two values, is refused."""
        if self.access is Access.PUBLIC:  # browsers and probes add harmless parameters
            return {}
        try:
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise InvalidError("The query is not UTF-8.", code="invalid_option") from None
        return decode_options(pairs, self.forms)

    def arguments(self, path: Mapping[str, str], query: dict[str, Any]) -> Mapping[str, Any]:
        """The handler's arguments. Those that come from `query` are removed from it."""
        given = take_fields(self.parameters, query)
        return vars(validate(self.parameters, {**given, **path}))


def find_route(method: str, path: str) -> tuple[Route | None, Mapping[str, str]]:
    """The first route that has the method and the path, and the path's parameters."""
    return (_find_cached if len(path) < _MAX_CACHED_PATH else _find)(method, path)


def _find(method: str, path: str) -> tuple[Route | None, Mapping[str, str]]:
    for route in ROUTES:
        if method in route.methods and (match := route.pattern.match(path)):
            return route, match.groupdict()
    return None, {}


_find_cached = lru_cache(maxsize=1024)(_find)


def no_route(method: str, path: str) -> DecisorError:
    """Why `find_route` found nothing."""
    methods = {each for route in ROUTES if route.pattern.match(path) for each in route.methods}
    if not methods:
        return NotFoundError(f"There is no route {excerpt(path)}. See /docs for the routes.")
    allowed = ", ".join(sorted(methods))
    detail = f"{excerpt(path)} does not take {method}. Use {allowed}."
    return HttpError(405, "method_not_allowed", detail, {"allow": allowed})
