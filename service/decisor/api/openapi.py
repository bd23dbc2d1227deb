"""The OpenAPI file, made from the routes' declarations.

`python -m decisor.api.openapi` writes it to openapi/openapi.json.
"""

import inspect
import json
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

import decisor.api.routes  # noqa: F401 (importing it declares the routes)
from decisor import __version__
from decisor.api import schemas
from decisor.api.access import Access
from decisor.api.call import Call
from decisor.api.responses import JSON, PROBLEM, Response
from decisor.api.routing import ROUTES, Route
from decisor.models import Document
from decisor.operations import NAME_PATTERN

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_DESCRIPTION = """Store a classifier as JSON, or fit one from a table, and classify batches with it.
A label is the one that exact arithmetic gives, or the row is listed as undecided.
The examples work against `decisor serve --demo`."""
_FILE = {"type": "string", "format": "binary"}
_BINARY_TABLES = (
    "application/x-ndjson",
    "application/x-npy",
    "application/vnd.apache.arrow.stream",
    "application/vnd.apache.parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "application/zip",
)
_FAILURES = {
    "4XX": "The request was refused. The answer says what to change.",
    "503": "Overloaded, or the database is away. Send it again after `Retry-After` seconds.",
}
_PRECONDITIONS = {
    "If-Match": "Write only if the live version has this ETag. Otherwise 412.",
    "If-None-Match": "`*`: write only if the model does not exist. Otherwise 412.",
}
_NAME = {"type": "string", "pattern": f"^{NAME_PATTERN}$"}
_STORED_FIELDS = {
    "name": _NAME | {"description": "Needed by POST /models. Elsewhere the path gives the name."},
    "version": {"type": "integer", "description": "Set by the server."},
    "created_at": {"type": "string", "format": "date-time", "description": "Set by the server."},
    "provenance": {"type": "object", "description": "Only in an export, and when restoring one."},
}
_PATH_EXAMPLES = {"name": "regions", "version": 1, "alias": "stable"}
_ACCESS = {
    Access.CLASSIFY: "Takes a classify or admin key.",
    Access.ADMIN: "Takes an admin key.",
    Access.KEYS: "Takes an admin key that is not limited to some models.",
}


@Route("GET /openapi.json", access=Access.PUBLIC)
async def openapi_file(call: Call) -> Response:
    return Response((await call.compute(text)).encode(), JSON)


@cache
def text() -> str:
    routes = [route for route in ROUTES if route.summary]
    types = [kind for r in routes for kind in (r.body, r.answer, r.parameters, *r.query)]
    components = _Components([*types, schemas.Problem, schemas.InferenceError])
    paths: Json = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, components)
    for kind in components.schema(Document)["oneOf"]:
        components.definition(kind)["properties"].update(_STORED_FIELDS)
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Decisor", "description": _DESCRIPTION, "version": __version__},
        "paths": paths,
        "components": {
            "schemas": components.used_by(paths),
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


class _Components:
    """Turns types into schemas, gathering their definitions."""

    def __init__(self, types: Sequence[Any]):
        self._types = [each for each in types if each is not None and not isinstance(each, dict)]
        self._schemas, shared = TypeAdapter.json_schemas(
            [(place, "validation", TypeAdapter(each)) for place, each in enumerate(self._types)],
            ref_template=_SCHEMAS + "{model}",
        )
        self._definitions: dict[str, Json] = shared["$defs"]

    def schema(self, described: Any) -> Json:
        if isinstance(described, dict):
            return described
        return self._schemas[self._types.index(described), "validation"]

    def definition(self, model: type | Json) -> Json:
        return self._definitions[self.schema(model)["$ref"].removeprefix(_SCHEMAS)]

    def used_by(self, paths: Json) -> Json:
        """The definitions that the paths refer to, directly or not."""
        used: Json = {}
        fresh = paths
        while fresh:
            text, unused = json.dumps(fresh), self._definitions.keys() - used.keys()
            fresh = {n: self._definitions[n] for n in unused if f'"{_SCHEMAS}{n}"' in text}
            used |= fresh
        return dict(sorted(used.items()))


def _operation(route: Route, components: _Components) -> Json:
    paragraphs = inspect.getdoc(route.handler), _ACCESS.get(route.access)
    operation: Json = {
        "tags": [route.tag],
        "summary": route.summary,
        "description": "\n\n".join(filter(None, paragraphs)),
        "operationId": route.operation_id or route.handler.__name__,
        "security": route.access and [{"key": []}, {}],  # a server may have no keys
        "parameters": _parameters(route, components),
        "requestBody": route.body and _request_body(route, components),
        "responses": _responses(route, components),
    }
    return {key: value for key, value in operation.items() if value}


def _parameters(route: Route, components: _Components) -> list[Json]:
    parameters = [
        _parameter(route, name, schema, name in definition.get("required", ()))
        for definition in map(components.definition, (route.parameters, *route.query))
        for name, schema in definition["properties"].items()
    ]
    return parameters + [
        {"name": name, "in": "header", "description": words, "schema": {"type": "string"}}
        for name, words in _PRECONDITIONS.items()
        if route.conditional
    ]


def _parameter(route: Route, name: str, schema: Json, required: bool) -> Json:
    in_path = name in route.path_names
    parameter: Json = {"name": name, "in": "path" if in_path else "query", "required": required}
    # A parameter is left out, and never set to null.
    schema = {key: value for key, value in schema.items() if value is not None and key != "title"}
    if choices := [each for each in schema.pop("anyOf", []) if each != {"type": "null"}]:
        schema |= {"anyOf": choices} if len(choices) > 1 else choices[0]
    if "description" in schema:
        parameter["description"] = schema.pop("description")
    if route.forms.get(name) == "json" and schema.get("type") not in (
        "boolean",
        "integer",
        "number",
    ):
        return parameter | {"content": {JSON: {"schema": schema}}}
    example = route.parameter_examples.get(name, _PATH_EXAMPLES.get(name) if in_path else None)
    if example is not None:
        parameter["example"] = str(example) if schema.get("type") == "string" else example
    return parameter | {"schema": _NAME if in_path and name == "name" else schema}


def _request_body(route: Route, components: _Components) -> Json:
    described = {"schema": components.schema(route.body), "example": route.example}
    content: dict[str, Json] = {
        media: described if media.endswith("json") else {"schema": _FILE}
        for media in route.body_media
    }
    if route.tables:
        content["text/csv"] = {"schema": {"type": "string"}, "example": route.csv_example}
        content |= {media: {"schema": _FILE} for media in _BINARY_TABLES}
        form = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
        form["description"] = "One file. Options may be further fields, written as in the query."
        content["multipart/form-data"] = {"schema": form}
    return {"required": True, "content": content}


def _responses(route: Route, components: _Components) -> Json:
    content = {media: {"schema": _FILE} for media in route.answer_media}
    if route.answer is not None:
        content = {JSON: {"schema": components.schema(route.answer)}, **content}
    responses: Json = {}
    for status in route.statuses:
        responses[str(status)] = {"description": "Created." if status == 201 else "Done."}
        if content:
            responses[str(status)]["content"] = content
    is_v2 = route.path.startswith("/v2")
    media, error = (JSON, schemas.InferenceError) if is_v2 else (PROBLEM, schemas.Problem)
    failure = {media: {"schema": components.schema(error)}}
    return responses | {
        key: {"description": _FAILURES[key], "content": failure} for key in _FAILURES
    }


if __name__ == "__main__":
    target = Path(sys.argv[1] if sys.argv[1:] else "openapi/openapi.json")
    target.parent.mkdir(exist_ok=True)
    target.write_text(text(), encoding="utf-8")
