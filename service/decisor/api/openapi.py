"""The OpenAPI file: FastAPI's account of the routes, completed from their contracts.

`python -m decisor.api.openapi` writes it to openapi/openapi.json.
"""

import json
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic import TypeAdapter

from decisor import __version__
from decisor.api import schemas
from decisor.api.call import ThisCall
from decisor.api.contract import Access, Contract, contract_of
from decisor.api.query import SCHEMAS, option_forms, query_models
from decisor.api.responses import JSON, PROBLEM
from decisor.models import Document
from decisor.operations.names import NAME_PATTERN

Json = dict[str, Any]
router = APIRouter()

_DESCRIPTION = """Store a classifier as JSON, or fit one from a table, and classify batches with it.
A label is the one that exact arithmetic gives, or the row is listed as undecided.
The examples work against `decisor serve --demo`."""
_FILE = {"type": "string", "format": "binary"}
_BINARY_TABLES = (
    "application/x-npy",
    "application/vnd.apache.arrow.stream",
    "application/vnd.apache.parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
)
_FAILURES = {
    "4XX": "The request was refused. The answer says what to change.",
    "503": "Overloaded, or the database is away. Send it again after `Retry-After` seconds.",
}
_GUARDS = {
    "If-Match": "Write only if the live version has this ETag. Otherwise 412.",
    "If-None-Match": "`*`: write only if the model does not exist. Otherwise 412.",
}
_NAME = {"type": "string", "pattern": f"^{NAME_PATTERN}$"}
_STAMP = {
    "name": _NAME | {"description": "Needed by POST /models. Elsewhere the path gives the name."},
    "version": {"type": "integer", "description": "Set by the server."},
    "created_at": {"type": "string", "format": "date-time", "description": "Set by the server."},
}
_ACCESS = {Access.CLASSIFY: "Takes a classify or admin key.", Access.ADMIN: "Takes an admin key."}


@router.get("/openapi.json", include_in_schema=False)
@Contract(access=Access.PUBLIC)
async def openapi_file(call: ThisCall) -> Response:
    return Response(await call.run(text), media_type=JSON)


class _Components:
    """Turns types into schemas, gathering their definitions."""

    def __init__(self, types: Sequence[Any]):
        self._types = [each for each in types if each is not None and not isinstance(each, dict)]
        found, shared = TypeAdapter.json_schemas(
            [(place, "validation", TypeAdapter(each)) for place, each in enumerate(self._types)],
            ref_template=SCHEMAS + "{model}",
        )
        self._found = [found[place, "validation"] for place in range(len(self._types))]
        self.definitions: Json = shared["$defs"]

    def schema(self, described: Any) -> Json:
        if isinstance(described, dict):
            return described
        return self._found[self._types.index(described)]

    def fields(self, model: type | Json) -> Json:
        name = self.schema(model)["$ref"].removeprefix(SCHEMAS)
        properties: Json = self.definitions[name]["properties"]
        return properties


def build(routes: Sequence[APIRoute]) -> Json:
    routes = [route for route in routes if route.include_in_schema]
    document = get_openapi(
        title="Decisor", version=__version__, description=_DESCRIPTION, routes=routes
    )
    contracts = [contract_of(route.endpoint) for route in routes]
    types = [kind for each in contracts for kind in (each.body, each.answer, *query_models(each))]
    components = _Components([*types, schemas.Problem, schemas.InferenceError])
    for route, contract in zip(routes, contracts, strict=True):
        for method in route.methods or ():
            operation = document["paths"][route.path_format][method.lower()]
            operation["operationId"] = route.operation_id or route.name
            _add_access(operation, contract)
            _add_parameters(operation, contract, components)
            _add_body(operation, contract, components)
            _add_answers(operation, contract, components, route)
    for kind in components.schema(Document)["oneOf"]:
        components.fields(kind).update(_STAMP)
    known = document.get("components", {}).get("schemas", {}) | components.definitions
    document["components"] = {
        "schemas": _used(known, document["paths"]),
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    return document


def _add_access(operation: Json, contract: Contract) -> None:
    if contract.access is not Access.PUBLIC:
        operation["security"] = [{"key": []}, {}]  # a server may have no keys
        words = operation.get("description", ""), _ACCESS[contract.access]
        operation["description"] = "\n\n".join(filter(None, words))


def _add_parameters(operation: Json, contract: Contract, components: _Components) -> None:
    parameters: list[Json] = operation.pop("parameters", [])
    forms = option_forms(query_models(contract))
    for model in query_models(contract):
        parameters += [
            _query_parameter(name, schema, forms[name])
            for name, schema in components.fields(model).items()
        ]
    if contract.guarded:
        parameters += [
            {"name": name, "in": "header", "description": words, "schema": {"type": "string"}}
            for name, words in _GUARDS.items()
        ]
    examples = {
        "path": {"name": "regions", "version": 1, **contract.path_examples},
        "query": contract.query_examples,
    }
    for parameter in parameters:
        place, name = parameter["in"], parameter["name"]
        if "schema" in parameter:
            parameter["schema"] = schema = _never_null(parameter["schema"])
            if (place, name) == ("path", "name"):
                schema.update(_NAME)
        if name in examples.get(place, ()):
            example = examples[place][name]
            is_text = parameter.get("schema", {}).get("type") == "string"
            parameter["example"] = str(example) if is_text else example
    if parameters:
        operation["parameters"] = parameters


def _query_parameter(name: str, schema: Json, form: str) -> Json:
    schema = _never_null(schema)
    parameter: Json = {"name": name, "in": "query"}
    if "description" in schema:
        parameter["description"] = schema.pop("description")
    if form == "json" and schema.get("type") not in ("boolean", "integer", "number"):
        return parameter | {"content": {JSON: {"schema": schema}}}
    return parameter | {"schema": schema}


def _never_null(schema: Json) -> Json:
    """A parameter is left out, not set to null."""
    schema = {key: value for key, value in schema.items() if value is not None and key != "title"}
    choices = [each for each in schema.pop("anyOf", []) if each != {"type": "null"}]
    if len(choices) > 1:
        return schema | {"anyOf": choices}
    return schema | (choices[0] if choices else {})


def _add_body(operation: Json, contract: Contract, components: _Components) -> None:
    if contract.body is None:
        return
    described: Json = {"schema": components.schema(contract.body)}
    if contract.example is not None:
        described["example"] = contract.example
    content: dict[str, Json] = {
        media: described if media.endswith("json") else {"schema": _FILE}
        for media in contract.body_media
    }
    if contract.tables:
        content["text/csv"] = {"schema": {"type": "string"}}
        if contract.table_example:
            content["text/csv"]["example"] = contract.table_example
        content |= {media: {"schema": _FILE} for media in _BINARY_TABLES}
        form = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
        form["description"] = "One file. Options may be further fields, written as in the query."
        content["multipart/form-data"] = {"schema": form}
    operation["requestBody"] = {"required": contract.body_required, "content": content}


def _add_answers(
    operation: Json, contract: Contract, components: _Components, route: APIRoute
) -> None:
    content = {media: {"schema": _FILE} for media in contract.answer_media}
    if contract.answer is not None:
        content = {JSON: {"schema": components.schema(contract.answer)}, **content}
    answers: Json = {}
    for status in [route.status_code or 200, *([201] if contract.creates else [])]:
        answers[str(status)] = {"description": "Created." if status == 201 else "Done."}
        if content:
            answers[str(status)]["content"] = content
    is_v2 = route.path.startswith("/v2")
    shape = components.schema(schemas.InferenceError if is_v2 else schemas.Problem)
    for failure, words in _FAILURES.items():
        answers[failure] = {
            "description": words,
            "content": {JSON if is_v2 else PROBLEM: {"schema": shape}},
        }
    operation["responses"] = answers


def _used(definitions: Json, paths: Json) -> Json:
    """The definitions that the paths refer to, directly or not."""
    used: Json = {}
    fresh = paths
    while fresh:
        text = json.dumps(fresh)
        names = (name for name in definitions.keys() - used.keys() if f'"{SCHEMAS}{name}"' in text)
        fresh = {name: definitions[name] for name in names}
        used |= fresh
    return dict(sorted(used.items()))


@cache
def text() -> str:
    from decisor.api.app import ROUTES  # which includes this module's route

    return json.dumps(build(ROUTES), indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    target = Path(sys.argv[1] if sys.argv[1:] else "openapi/openapi.json")
    target.parent.mkdir(exist_ok=True)
    target.write_text(text(), encoding="utf-8")
