"""Every failure that Decisor reports. `detail` names the place and says what to change."""

from collections.abc import Iterable
from itertools import islice
from typing import NotRequired, TypedDict

MAX_FAULTS = 20
_EXCERPT_LENGTH = 60


class Fault(TypedDict):
    """One thing wrong with the input: at a JSON pointer, or at a file's line and column."""

    detail: str
    pointer: NotRequired[str]
    line: NotRequired[int]
    column: NotRequired[str]


class DecisorError(Exception):
    """The base of all errors. `code` is stable; `status` is the HTTP status that fits."""

    status = 500
    code = "internal_error"

    def __init__(self, detail: str, *, code: str | None = None, errors: Iterable[Fault] = ()):
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.errors = list(islice(errors, MAX_FAULTS))


class MalformedError(DecisorError, ValueError):
    """The bytes are not the format that they claim to be."""

    status, code = 400, "malformed_body"


class UnauthorizedError(DecisorError):
    status, code = 401, "unauthorized"


class ForbiddenError(DecisorError):
    status, code = 403, "forbidden"


class NotFoundError(DecisorError):
    status, code = 404, "not_found"


class ConflictError(DecisorError):
    status, code = 409, "conflict"


class PreconditionError(DecisorError):
    status, code = 412, "precondition_failed"


class LimitError(DecisorError):
    status, code = 413, "limit_exceeded"


class UnsupportedError(DecisorError):
    status, code = 415, "unsupported_media_type"


class InvalidError(DecisorError, ValueError):
    """Well formed but unusable: `invalid_model`, `invalid_samples`, `invalid_option`, ..."""

    status, code = 422, "invalid_request"


class AbandonedError(DecisorError):
    """The caller left, so the work was stopped."""

    status, code = 499, "abandoned"


class UnavailableError(DecisorError):
    """Nothing is wrong with the request: it may be sent again later."""

    status, code = 503, "unavailable"


def excerpt(value: object) -> str:
    """Quote users' input in a message: short, on one line, and always encodable."""
    if isinstance(value, list | tuple | dict):
        return "an object" if isinstance(value, dict) else "a list"
    text = repr(value[:_EXCERPT_LENGTH] if isinstance(value, str | bytes) else value)
    return text if len(text) <= _EXCERPT_LENGTH else f"{text[:_EXCERPT_LENGTH]}…"


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural * (count != 1)}"


def pointer(*path: str | int) -> str:
    """The RFC 6901 JSON pointer to a place in a request."""
    parts = (str(part)[:_EXCERPT_LENGTH].encode(errors="replace").decode() for part in path)
    return "".join("/" + part.replace("~", "~0").replace("/", "~1") for part in parts)
