"""What the routes share: paths, and the usual kinds of request."""

import re
from collections.abc import Callable, Mapping
from typing import Any, cast
from urllib.parse import quote

from decisor.client.answers import Written
from decisor.client.body import Body
from decisor.client.failures import decoded
from decisor.client.samples import Samples, whole
from decisor.client.session import Session
from decisor.errors import InvalidError, excerpt

PAGE_SIZE = 1000
_SAFE_IN_PATH = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")


class Routes(Session):
    async def _read(self, path: str, **query: object) -> Any:
        return decoded(await self._request("GET", path, query=query))

    async def _pages(self, path: str, key: str, most: int | None = None, **query: Any) -> list[Any]:
        """The entries of a paged list: all of them, or the first `most`."""
        entries: list[Any] = []
        cursor = None
        while most is None or len(entries) < most:
            size = PAGE_SIZE if most is None else min(PAGE_SIZE, most - len(entries))
            page = await self._read(path, limit=size, cursor=cursor, **query)
            entries += page[key]
            if (cursor := page["next"]) is None:
                break
        return entries[:most]

    async def _post_samples(self, path: str, samples: Samples, fields: Mapping[str, object]) -> Any:
        """Send all the samples at once, to a route where repeating that does no harm."""
        body = whole(samples, given(fields))
        return decoded(await self._request("POST", path, body, repeatable=True))

    async def _write(
        self,
        method: str,
        path: str,
        body: Body | None,
        if_match: str | None = None,
        *,
        repeatable: bool = False,
        progress: Callable[[str], object] | None = None,
        live: bool = True,
        **query: object,
    ) -> Written:
        answer = await self._request(
            method,
            path,
            body,
            query={"live": None if live else False, **query},
            headers={"If-Match": if_match},
            repeatable=repeatable,
            progress=progress,
        )
        return cast(Written, decoded(answer) | {"etag": answer.headers["etag"]})

    async def _delete(self, path: str, if_match: str | None = None, **query: object) -> None:
        await self._request("DELETE", path, query=query, headers={"If-Match": if_match})


def model_path(name: str, *rest: str) -> str:
    return "/".join(["/models", checked_name(name, "model name"), *rest])


def checked_name(name: str, what: str = "name") -> str:
    # Quoting is not enough: servers decode %2F, so `a/versions/1` would reach another route.
    if not _SAFE_IN_PATH.fullmatch(name):
        raise InvalidError(
            f"{excerpt(name)} is not a {what}. Use letters, digits, dots, dashes and "
            "underscores, starting with a letter or a digit.",
            code="invalid_name",
        )
    return name


def quoted_id(id: str | int) -> str:
    """Dots are quoted too, or the id `..` would be resolved as a step up the path."""
    return quote(str(id), safe="").replace(".", "%2E")


def given(options: Mapping[str, object]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
