"""Sending requests. The logic is written once, in coroutines that await only abstract methods.

`AsyncSession` implements those with asyncio. `BlockingSession` implements them with blocking
calls, so that its coroutines finish in one step and need no event loop.
"""

import asyncio
import os
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from functools import lru_cache, update_wrapper
from itertools import count
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeAlias, TypeVar, overload

import httpx

from decisor.client.body import Body, as_text
from decisor.client.failures import pause_before_retry, refusal, unreachable
from decisor.client.progress import NDJSON, Follower
from decisor.errors import InvalidError, excerpt
from decisor.limits import MIB

P = ParamSpec("P")
T = TypeVar("T")
Work: TypeAlias = Coroutine[Any, Any, T]

DEFAULT_URL = "http://127.0.0.1:8000"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_parsed = lru_cache(256)(httpx.URL)  # parsing is a tenth of a small request


class Session(ABC):
    """An address, a key, and the rule for trying again."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = 660,
        retries: int = 3,
        batch_bytes: int = 8 * MIB,
        **httpx_options: Any,
    ) -> None:
        address = _address(url or os.environ.get("DECISOR_URL") or DEFAULT_URL)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._base = str(address).rstrip("/")
        self.retries = retries
        self.batch_bytes = batch_bytes
        headers = httpx.Headers(httpx_options.pop("headers", None))
        if key := (os.environ.get("DECISOR_API_KEY", "") if api_key is None else api_key).strip():
            if not (key.isascii() and key.isprintable()):  # httpx would quote it in its error
                raise InvalidError("The API key holds a character that a header cannot carry.")
            headers["Authorization"] = f"Bearer {key}"
        defaults = {
            "timeout": httpx.Timeout(timeout, connect=min(timeout or 10, 10)),
            # Close idle connections before the server does, since a lost write cannot be retried.
            "limits": httpx.Limits(max_connections=100, keepalive_expiry=2),
            "trust_env": address.host not in _LOOPBACK,  # a proxy cannot reach this machine
        }
        self._open(headers=headers, **defaults | httpx_options)

    @abstractmethod
    def _open(self, **options: Any) -> None: ...

    @abstractmethod
    async def _send(self, body: Body | None, **request: Any) -> httpx.Response: ...

    @abstractmethod
    async def _follow(self, follower: Follower, body: Body, **request: Any) -> httpx.Response:
        """As `_send`, for an answer that may stream its progress."""

    @abstractmethod
    async def _sleep(self, seconds: float) -> None: ...

    @abstractmethod
    def _run(self, work: Work[Any]) -> Any: ...

    async def _request(
        self,
        method: str,
        path: str,
        body: Body | None = None,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str | None] | None = None,
        repeatable: bool = False,
        retry: bool = True,
        progress: Callable[[str], object] | None = None,
    ) -> httpx.Response:
        """A successful answer, or a DecisorError. `repeatable` means idempotent."""
        repeatable = repeatable or method == "GET"
        params = as_text({**(query or {}), **(body.query if body else {})}) or None
        headers = as_text({**(body.headers if body else {}), **(headers or {})})
        outcome: httpx.Response | httpx.RequestError
        request = {"method": method, "url": _parsed(self._base + path), "params": params}
        for attempt in count():
            try:
                if progress and body:
                    accepting = headers | {"Accept": f"{NDJSON}, application/json"}
                    outcome = await self._follow(
                        Follower(progress), body, headers=accepting, **request
                    )
                else:
                    outcome = await self._send(body, headers=headers, **request)
            except httpx.RequestError as error:
                outcome = error
            if isinstance(outcome, httpx.Response) and outcome.is_success:
                return outcome
            pause = pause_before_retry(outcome, attempt, repeatable)
            if pause is None or not retry or attempt >= self.retries:
                break
            await self._sleep(pause)
        if isinstance(outcome, httpx.Response):
            raise refusal(outcome, self.url)
        raise unreachable(outcome, self.url, repeatable) from outcome


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or {"?", "#"} & set(url):
        shown = excerpt(url.rpartition("@")[2])
        raise InvalidError(f"{shown} is not a server's address. Write it like {DEFAULT_URL}.")
    return address


class BlockingSession(Session):
    def _open(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    async def _send(self, body: Body | None, **request: Any) -> httpx.Response:
        return self._http.request(content=body.chunks() if body else None, **request)

    async def _follow(self, follower: Follower, body: Body, **request: Any) -> httpx.Response:
        with self._http.stream(content=body.chunks(), **request) as response:
            if response.headers.get("Content-Type") != NDJSON:
                response.read()
                return response
            for piece in response.iter_bytes():
                follower.feed(piece)
        return follower.answer()

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def _run(self, work: Work[Any]) -> Any:
        try:
            work.send(None)
        except StopIteration as finished:
            return finished.value
        raise AssertionError("a blocking call was suspended")

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


async def _chunks(body: Body) -> AsyncIterator[bytes]:
    for chunk in body.chunks():
        yield chunk


class AsyncSession(Session):
    def _open(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    async def _send(self, body: Body | None, **request: Any) -> httpx.Response:
        return await self._http.request(content=_chunks(body) if body else None, **request)

    async def _follow(self, follower: Follower, body: Body, **request: Any) -> httpx.Response:
        async with self._http.stream(content=_chunks(body), **request) as response:
            if response.headers.get("Content-Type") != NDJSON:
                await response.aread()
                return response
            async for piece in response.aiter_bytes():
                follower.feed(piece)
        return follower.answer()

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def _run(self, work: Work[Any]) -> Any:
        return work

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()


class Route(Generic[P, T]):
    """Makes a coroutine a plain method of a blocking client, and a coroutine of an async one."""

    def __init__(self, define: Callable[Concatenate[Any, P], Work[T]]) -> None:
        def method(session: Session, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return session._run(define(session, *args, **kwargs))

        self._method = update_wrapper(method, define)

    @overload
    def __get__(self, session: BlockingSession, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, session: AsyncSession, owner: type) -> Callable[P, Work[T]]: ...
    @overload
    def __get__(self, session: None, owner: type) -> Callable[Concatenate[Any, P], Any]: ...
    def __get__(self, session: Session | None, owner: type) -> Callable[..., Any]:
        return self._method if session is None else MethodType(self._method, session)
