"""Answers and errors as HTTP responses."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from decisor.errors import DecisorError
from decisor.formats import write_json
from decisor.models.document import visible_summary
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
    """A failure of HTTP itself, for which the lower layers have no error class."""

    def __init__(self, status: int, code: str, detail: str, headers: Mapping[str, str] = {}):
        super().__init__(detail, code=code)
        self.status = status
        self.headers = headers


@dataclass(slots=True)
class Response:
    body: bytes = b""
    media: str | None = None  # None for 204 and 304, which have no body
    headers: Mapping[str, str] = field(default_factory=dict)
    status: int = 200

    def raw_headers(self) -> list[tuple[bytes, bytes]]:
        raw = []
        if self.media:
            raw = [
                (b"content-length", b"%d" % len(self.body)),
                (b"content-type", self.media.encode()),
            ]
        for name, value in self.headers.items():
            if not value.isprintable():  # a line break would start another header
                raise ValueError(f"The header {name} holds a control character.")
            raw.append((name.encode(), value.encode()))
        return raw


def json_response(value: Any, headers: Mapping[str, str] = {}, status: int = 200) -> Response:
    return Response(write_json(value), JSON, headers, status)


def written_response(written: Written, **more: Any) -> Response:
    """The answer to any write: the new version's summary with `more`, and its ETag."""
    headers = {"etag": written.etag}
    if written.created:
        headers["location"] = f"/models/{written.summary['name']}"
    summary = visible_summary(written.summary, sees_training_data=True)
    return json_response(
        summary | {"live": written.live} | more, headers, 201 if written.created else 200
    )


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
    return Response(json.dumps(body, separators=(",", ":")).encode(), media, headers, status)
