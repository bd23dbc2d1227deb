"""The routes for releasing a model: aliases, trials, comparisons, events and keys."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict, Unpack, cast

from decisor.client.answers import Label, Report, Written
from decisor.client.body import json_body
from decisor.client.failures import decoded
from decisor.client.options import Labelling, Labels, Version
from decisor.client.routes.base import Routes, checked_name, given, model_path, quoted_id
from decisor.client.samples import Samples
from decisor.client.session import Route

_EVENTS_AT_ONCE = 200


class Pair(TypedDict):
    live: Label | None
    candidate: Label | None
    rows: int


class Traffic(TypedDict):
    model: str
    live: int
    candidate: int
    share: float
    shadow: bool
    started_at: str
    rows: int
    agreement: float | None
    skipped: int
    failed: int
    table: list[Pair]


class Difference(TypedDict):
    row: int
    labels: list[Label | None]  # one for each version
    truth: NotRequired[Label | None]
    kept: NotRequired[dict[str, Any]]


class Comparison(TypedDict):
    model: str
    versions: list[int]
    rows: int
    agreement: float | None
    figures: list[Report] | None  # one for each version, if the rows are labelled
    differences: list[Difference]
    notes: list[str]


class Key(TypedDict):
    name: str
    level: Literal["admin", "classify"]
    models: list[str] | None
    overrides: bool
    created_at: str
    created_by: str
    key: NotRequired[str]  # only from `create_key`


class ExampleDeleted(Written):
    rows: int
    purged: list[int]
    notes: list[str]


class ReleaseRoutes(Routes):
    @Route
    async def aliases(self, name: str) -> dict[str, int]:
        """Each alias's version."""
        return cast(dict[str, int], (await self._read(model_path(name, "aliases")))["aliases"])

    @Route
    async def set_alias(
        self, name: str, alias: str, version: Version, *, if_match: str | None = None
    ) -> Written:
        """Point an alias at a version."""
        path, body = (
            model_path(name, "aliases", checked_name(alias)),
            json_body({"version": version}),
        )
        return await self._write("PUT", path, body, if_match, repeatable=if_match is None)

    @Route
    async def promote(self, name: str, version: Version, *, if_match: str | None = None) -> Written:
        """Make a version the live one, whether it is staged or old."""
        path, body = model_path(name, "aliases/live"), json_body({"version": version})
        return await self._write("PUT", path, body, if_match, repeatable=if_match is None)

    @Route
    async def delete_alias(self, name: str, alias: str, *, if_match: str | None = None) -> None:
        """Remove an alias other than `live`."""
        await self._delete(model_path(name, "aliases", checked_name(alias)), if_match)

    @Route
    async def set_traffic(
        self,
        name: str,
        candidate: Version,
        *,
        share: float | None = None,
        shadow: bool = False,
        if_match: str | None = None,
    ) -> Traffic:
        """Start a trial: the candidate answers a `share` of requests, or scores as a `shadow`."""
        body = json_body(given({"candidate": candidate, "share": share, "shadow": shadow}))
        path, headers = model_path(name, "traffic"), {"If-Match": if_match}
        answer = await self._request("PUT", path, body, headers=headers, repeatable=True)
        return cast(Traffic, decoded(answer))

    @Route
    async def traffic(self, name: str) -> Traffic:
        """How the candidate compares with the live version so far."""
        return cast(Traffic, await self._read(model_path(name, "traffic")))

    @Route
    async def end_traffic(self, name: str, *, if_match: str | None = None) -> None:
        """End the trial without promoting its candidate."""
        await self._delete(model_path(name, "traffic"), if_match)

    @Route
    async def compare(
        self,
        name: str,
        first: Version,
        second: Version,
        samples: Samples,
        labels: Labels | None = None,
        *,
        keep: Sequence[str] = (),
        **options: Unpack[Labelling],
    ) -> Comparison:
        """The rows on which two versions differ and, if there are labels, each one's figures."""
        fields = {"first": first, "second": second, "labels": labels, "keep": keep or None}
        path = model_path(name, "compare")
        return cast(Comparison, await self._post_samples(path, samples, {**options, **fields}))

    @Route
    async def delete_example(
        self,
        name: str,
        example_id: str | int,
        *,
        purge: bool = False,
        version: Version | None = None,
        live: bool = True,
        if_match: str | None = None,
    ) -> ExampleDeleted:
        """Make a version without a training row. `purge` deletes the versions that hold it."""
        path = model_path(name, "examples", quoted_id(example_id))
        written = await self._write(
            "DELETE", path, None, if_match, live=live, purge=purge, version=version
        )
        return cast(ExampleDeleted, written)

    @Route
    async def events(self, name: str) -> list[dict[str, Any]]:
        """Who changed a model, and how, newest first."""
        return await self._pages(model_path(name, "events"), "events")

    @Route
    async def restore_events(self, name: str, events: Sequence[Mapping[str, Any]]) -> None:
        """Store exported events. Doing so twice changes nothing."""
        for start in range(0, len(events), _EVENTS_AT_ONCE):
            body = json_body({"events": events[start : start + _EVENTS_AT_ONCE]})
            await self._request("POST", model_path(name, "events"), body, repeatable=True)

    @Route
    async def create_key(
        self,
        name: str,
        level: Literal["admin", "classify"],
        *,
        models: Sequence[str] | None = None,
        overrides: bool = True,
    ) -> Key:
        """Make a named key. The answer's `key` cannot be read again."""
        body = json_body({"name": name, "level": level, "models": models, "overrides": overrides})
        return cast(Key, decoded(await self._request("POST", "/keys", body)))

    @Route
    async def keys(self) -> list[Key]:
        """The named keys, without their secrets."""
        return cast(list[Key], (await self._read("/keys"))["keys"])

    @Route
    async def key_events(self) -> list[dict[str, Any]]:
        """Who made and revoked keys, newest first."""
        return await self._pages("/keys/events", "events")

    @Route
    async def revoke_key(self, name: str) -> None:
        """Revoke a named key, on every replica."""
        await self._delete(f"/keys/{checked_name(name)}")
