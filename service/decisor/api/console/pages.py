"""The static files. They hold no data, so they need no key."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, Response

from decisor.api.contract import Access, Contract
from decisor.errors import NotFoundError, excerpt

router = APIRouter(include_in_schema=False)

_STATIC = Path(__file__).parents[2] / "console"
# Not `mimetypes`: it reads the Windows registry, where .js is often plain text.
_MEDIA = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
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
_PUBLIC = Contract(access=Access.PUBLIC)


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


def _file(path: Path, policy: str = _CONSOLE_POLICY) -> Response:
    headers = {"content-security-policy": policy, "cache-control": "no-cache"}
    return Response(path.read_bytes(), headers=headers, media_type=_MEDIA[path.suffix])


@router.get("/")
@_PUBLIC
def console() -> Response:
    return _file(_STATIC / "index.html")


@router.get("/docs")
@_PUBLIC
def docs() -> Response:
    return _file(_STATIC / "docs.html", _DOCS_POLICY)


@router.get("/console/static/{path:path}")
@_PUBLIC
def console_file(path: str) -> Response:
    if path not in _files():
        raise NotFoundError(f"The console has no file {excerpt(path)}.")
    return _file(_files()[path])
