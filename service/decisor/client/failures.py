"""What a failed request means: whether to send it again, and which error to raise."""

import random
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import orjson

from decisor.errors import DecisorError, UnavailableError, excerpt

_BY_STATUS = {kind.status: kind for kind in DecisorError.__subclasses__() if kind.status != 500}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_CUT_OFF = (httpx.NetworkError, httpx.RemoteProtocolError)
_TEMPORARY = (429, 502, 503, 504)
_NOTHING_STORED = ("overloaded", "database_unavailable", "unavailable")
_LONGEST_PAUSE = 60


def pause_before_retry(
    outcome: httpx.Response | httpx.RequestError, attempt: int, repeatable: bool
) -> float | None:
    """Seconds to wait before sending again, or None if that is unsafe or useless.

    A write is sent again only if it certainly had no effect: each makes a new version.
    """
    backoff = min(0.1 * 2.0**attempt, 10) * random.uniform(1, 1.5)
    if isinstance(outcome, httpx.RequestError):
        safe = isinstance(outcome, _NEVER_SENT) or (repeatable and isinstance(outcome, _CUT_OFF))
        return backoff if safe else None
    if outcome.status_code not in _TEMPORARY:
        return None
    untouched = outcome.status_code == 429 or _problem(outcome).get("code") in _NOTHING_STORED
    retry_after = _retry_after(outcome.headers.get("Retry-After", ""))
    if retry_after > _LONGEST_PAUSE or not (repeatable or untouched):
        return None
    return retry_after + backoff


def _retry_after(header: str) -> float:
    if header.isdecimal():
        return float(header)
    try:
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return 0


def _problem(response: httpx.Response) -> dict[str, Any]:
    with suppress(orjson.JSONDecodeError):
        problem = orjson.loads(response.content)
        if isinstance(problem, dict) and isinstance(problem.get("detail"), str):
            return problem
    return {}


def refusal(response: httpx.Response, url: str) -> DecisorError:
    """The server's own error, as the class that the server raised."""
    status, problem = response.status_code, _problem(response)
    if "code" not in problem:  # from a proxy, or from some other service
        shown = response.headers.get("Location") or response.text
        problem = {"detail": f"{url} answered {status} {response.reason_phrase}: {excerpt(shown)}"}
    kind = UnavailableError if status in _TEMPORARY else _BY_STATUS.get(status, DecisorError)
    error = kind(problem["detail"], code=problem.get("code"), errors=problem.get("errors") or ())
    error.status = status
    return error


def unreachable(error: httpx.RequestError, url: str, repeatable: bool) -> DecisorError:
    cause = str(error).rstrip(".") or type(error).__name__
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return UnavailableError(
            f"No server answers at {url} ({cause}). Start one with `decisor serve`, "
            "or set DECISOR_URL to the address of yours.",
            code="unreachable",
        )
    warning = "" if repeatable else " The change may have been stored: check before you repeat it."
    return UnavailableError(f"No answer came from {url} ({cause}).{warning}", code="no_answer")


def decoded(response: httpx.Response) -> Any:
    """A successful answer's JSON."""
    try:
        return orjson.loads(response.content)
    except orjson.JSONDecodeError:
        raise DecisorError(
            f"The answer is not JSON: {excerpt(response.text)}. Is this a Decisor server?",
            code="not_decisor",
        ) from None
