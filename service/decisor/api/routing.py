"""Which route a request is for, known before any of it is trusted or its body is read."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any, get_args, get_origin
from urllib.parse import parse_qsl

from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query
from fastapi.routing import APIRoute

from decisor.api.contract import Access, contract_of
from decisor.api.query import decode_options, option_forms, query_models
from decisor.api.responses import HttpError
from decisor.errors import DecisorError, InvalidError, NotFoundError, excerpt

_MAX_CACHED_PATH = 300


class Operation:
    def __init__(self, route: APIRoute):
        self.route = route
        self.contract = contract_of(route.endpoint)

    @cached_property
    def _parameters(self) -> dict[str, str]:
        """The query parameters that FastAPI passes to the endpoint by itself."""
        return {
            each.alias: "names" if _is_list(each.field_info.annotation) else "text"
            for each in get_flat_params(self.route.dependant)
            if isinstance(each.field_info, Query)
        }

    @cached_property
    def _forms(self) -> dict[str, str]:
        return self._parameters | option_forms(query_models(self.contract))

    def decode_query(self, query: bytes) -> dict[str, Any]:
        """A parameter that the route does not declare, or that has two values, is refused."""
        if self.contract.access is Access.PUBLIC:  # pages and probes attract harmless extras
            return {}
        try:
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise InvalidError("The query is not UTF-8.", code="invalid_option") from None
        options = decode_options(pairs, self._forms)
        for name in self._parameters:
            options.pop(name, None)
        return options


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


Match = tuple[Operation | None, Mapping[str, str]]


class Routes:
    """Matches as FastAPI does: the first route, in order, that has the path and the method."""

    def __init__(self, routes: Iterable[APIRoute]):
        self.operations = [Operation(route) for route in routes]
        self._cached = lru_cache(maxsize=1024)(self._find)

    def find(self, method: str, path: str) -> Match:
        return (self._cached if len(path) < _MAX_CACHED_PATH else self._find)(method, path)

    def _find(self, method: str, path: str) -> Match:
        for operation in self.operations:
            route = operation.route
            if method in _methods(route) and (match := route.path_regex.match(path)):
                return operation, match.groupdict()
        return None, {}

    def refusal(self, method: str, path: str) -> DecisorError:
        """Why `find` found nothing."""
        routes = (each.route for each in self.operations if each.route.path_regex.match(path))
        allowed = ", ".join(sorted({method for route in routes for method in _methods(route)}))
        if not allowed:
            return NotFoundError(f"There is no route {excerpt(path)}. See /docs for the routes.")
        detail = f"{excerpt(path)} does not take {method}. Use {allowed}."
        return HttpError(405, "method_not_allowed", detail, {"allow": allowed})


def _methods(route: APIRoute) -> set[str]:
    methods = route.methods or set()
    return methods | {"HEAD"} if "GET" in methods else methods
