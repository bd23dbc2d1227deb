"""The console at / and the API's documentation at /docs. Nothing comes from another host.

The files hold no data, so they need no key. The other routes are not part of the public API.
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from decisor.api.access import Access
from decisor.api.call import Call
from decisor.api.responses import Response, json_response
from decisor.api.routing import Route
from decisor.api.schemas import VersionOption
from decisor.errors import NotFoundError, excerpt
from decisor.models import Document
from decisor.models.boundaries import decision_functions
from decisor.table import Cell, Table

_STATIC = Path(__file__).parents[2] / "console"
# Not `mimetypes`: it reads the Windows registry, where .js is often plain text.
_MEDIA = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
)
_CONSOLE_POLICY = (
    _POLICY + "style-src 'self'; img-src 'self' blob:; require-trusted-types-for 'script'"
)
_DOCS_POLICY = _POLICY + "style-src 'self' 'unsafe-inline'; img-src 'self' data:"
_EDITABLE_VALUES = 5_000  # in one field of a document
_PREVIEW_ROWS, _PREVIEW_CHARACTERS = 5, 200


@cache
def _files() -> dict[str, Path]:
    """Everything that may be asked for, so that a request's path never reaches the file system."""
    files = {
        path.relative_to(_STATIC).as_posix(): path
        for path in _STATIC.rglob("*")
        if path.suffix in _MEDIA.keys() - {".html"}
    }
    package = find_spec("fastapi_offline")  # only its copy of Swagger UI is used
    assert package is not None
    swagger = Path(str(package.origin)).with_name("static")
    return files | {f"swagger/{path.name}": path for path in swagger.glob("swagger-ui*")}


async def _file(call: Call, path: Path, policy: str = _CONSOLE_POLICY) -> Response:
    headers = {"content-security-policy": policy, "cache-control": "no-cache"}
    return Response(await call.compute(path.read_bytes), _MEDIA[path.suffix], headers)


@Route("GET /", access=Access.PUBLIC)
async def console(call: Call) -> Response:
    return await _file(call, _STATIC / "index.html")


@Route("GET /docs", access=Access.PUBLIC)
async def docs(call: Call) -> Response:
    return await _file(call, _STATIC / "docs.html", _DOCS_POLICY)


@Route("GET /console/static/{path:path}", access=Access.PUBLIC)
async def console_file(call: Call, path: str) -> Response:
    if path not in _files():
        raise NotFoundError(f"The console has no file {excerpt(path)}.")
    return await _file(call, _files()[path])


@Route("GET /console/access", access=Access.CLASSIFY)
async def access(call: Call) -> Response:
    """The console's first request. A plot will follow, so its slow import is started now."""
    is_admin = call.caller.is_admin
    if is_admin:
        call.service.scheduler.computations.submit(import_module, "decisor.plotting.plot")
    return json_response({"admin": is_admin, "models": call.caller.patterns})


@Route("GET /console/models/{name}")
async def outline(call: Call, name: str, version: VersionOption = None) -> Response:
    """A document without its large fields, and how many values each of those holds."""
    served = await call.model(name, version)
    return await call.compute(_outline, served.classifier.document)


@Route("GET /console/models/{name}/functions")
async def functions(call: Call, name: str, version: VersionOption = None) -> Response:
    """A linear model's decision functions, as text."""
    document = (await call.model(name, version)).classifier.document
    found = await call.compute(decision_functions, document, call.service.limits)
    return await call.compute(json_response, {"functions": found})


class _Reader(BaseModel, defer_build=True):
    """The model that will read a file. Its features pick out the sheet and the header."""

    model: str | None = None
    version: VersionOption = None
    on_error: Literal["undecided"] | None = None


@Route("POST /console/preview", access=Access.CLASSIFY, tables=True, query=(_Reader,))
async def preview(call: Call) -> Response:
    """A file's columns and first rows, as every other route will read them."""
    table, _ = await call.payload(model=call.query.get("model", ""))
    return await call.compute(_preview, table)


def _outline(document: Document) -> Response:
    fields = document.plain()
    omitted = {name: size for name in fields if (size := _size(fields[name])) > _EDITABLE_VALUES}
    kept = {name: value for name, value in fields.items() if name not in omitted}
    return json_response({"document": kept, "omitted": omitted})


def _size(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return value.size if isinstance(value, np.ndarray) else 1


def _preview(table: Table) -> Response:
    shown = 30 if table.rows < 20_000 else 8  # showing a column costs a pass over all of it
    columns = [_first_cells(table, column) for column in range(min(table.width, shown))]
    return json_response(
        {
            "rows": table.rows,
            "columns": list(map(table.name, range(table.width))),
            "has_header": table.names is not None,
            "notes": list(table.notes),
            "head": list(zip(*columns, strict=True)),
        }
    )


def _first_cells(table: Table, column: int) -> list[Cell]:
    levels, codes = table.raw(column)
    cells = ["" if code < 0 else levels[code] for code in codes[:_PREVIEW_ROWS].tolist()]
    return [cell[:_PREVIEW_CHARACTERS] if isinstance(cell, str) else cell for cell in cells]
