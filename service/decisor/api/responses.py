"""Answers and errors as HTTP responses."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from starlette.responses import Response

from decisor.errors import DecisorError
from decisor.formats import write_json
from decisor.operations import Written

JSON = "application/json"
PROBLEM = "application/problem+json"
_MAX_DETAIL = 1000
_ERROR_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    408: {"connection": "close"},
    415: {"accept-encoding": "gzip, deflate"},
    503: {"retry-after": "1"},
}


class HttpError(DecisorError):
    """A failure of HTTP itself, which the layers below have no word for."""

    def __init__(
        self, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
    ):
        super().__init__(detail, code=code)
        self.status = status
        self.headers = headers or {}


class Answer(Response):
    """A classification. Its headers hold no caller's text, so they need no checking."""

    status_code = 200
    background = None

    def __init__(self, body: bytes, media: str, *headers: tuple[bytes, bytes]):
        self.body = body
        self.raw_headers = [
            (b"content-length", b"%d" % len(body)),
            (b"content-type", media.encode()),
            *headers,
        ]


def json_response(
    value: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(write_json(value), status, headers, JSON)


def written_response(written: Written, **more: Any) -> Response:
    """The answer to any write: the new version's summary with `more`, and its ETag."""
    headers = {"etag": written.etag}
    if written.created:
        headers["location"] = f"/models/{written.summary['name']}"
    return json_response({**written.summary, **more}, 201 if written.created else 200, headers)


def error_response(error: DecisorError, path: str = "") -> Response:
    """RFC 9457 problem details, or under /v2 the shape that the protocol's clients read."""
    status, detail = error.status, error.detail[:_MAX_DETAIL]
    headers = {**_ERROR_HEADERS.get(status, {}), **getattr(error, "headers", {})}
    if path == "/v2" or path.startswith("/v2/"):
        status = 400 if status == 422 else status
        media, body = JSON, dict[str, Any](error=detail, code=error.code)
    else:
        title = "Client Closed Request" if status == 499 else HTTPStatus(status).phrase
        media = PROBLEM
        body = {
            "type": "about:blank",
            "title": title,
            "status": status,
            "code": error.code,
            "detail": detail,
            "errors": error.errors,
        }
    # The standard encoder escapes anything, even half a surrogate pair quoted from the input.
    return Response(json.dumps(body, separators=(",", ":")), status, headers, media)
