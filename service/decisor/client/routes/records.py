"""The routes of the record of decisions."""

from collections.abc import Sequence
from datetime import date
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict, Unpack, cast

from decisor.client.answers import Drift, FeatureEffect, Label, Report
from decisor.client.body import json_body
from decisor.client.failures import decoded
from decisor.client.options import Array, Labelling, Labels
from decisor.client.routes.base import Routes, given, model_path, quoted_id
from decisor.client.samples import Samples, whole
from decisor.client.session import Route

Id: TypeAlias = str | int
_MEDIA = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


class Period(TypedDict, total=False):
    since: date | str | None  # a date or a time, in UTC by default
    until: date | str | None  # not included
    version: int | str | None


class Recording(TypedDict):
    model: str
    enabled: bool
    id: str | None
    days: float | None
    sample: float


class Decision(TypedDict):
    id: str
    time: str
    actor: str
    version: int
    sample: dict[str, Any]
    options: dict[str, Any]
    label: Label | None
    reason: str | None
    classes: list[Label]
    probabilities: list[float | None] | None
    outcome: Label | None
    reasons: NotRequired[list[FeatureEffect] | None]


class Joined(TypedDict):
    model: str
    matched: int
    decisions: int
    unknown: list[Id]
    skipped: int


class Shares(TypedDict):
    rows: int
    labels: dict[str, float]
    reasons: dict[str, float]


class Day(Shares):
    day: str
    outcomes: int
    accuracy: float | None
    max_psi: float | None
    drifted: list[str]


class Monitor(Shares):
    model: str
    version: int | None
    versions: dict[str, int]
    days: list[Day]
    performance: Report | None
    drift: list[Drift]
    notes: list[str]


class RecordRoutes(Routes):
    @Route
    async def set_recording(
        self, name: str, *, id: str | None = None, days: float | None = None, sample: float = 1.0
    ) -> Recording:
        """Record a model's decisions from now on, and keep them for `days`."""
        body = json_body({"id": id, "days": days, "sample": sample})
        answer = await self._request("PUT", model_path(name, "recording"), body, repeatable=True)
        return cast(Recording, decoded(answer))

    @Route
    async def recording(self, name: str) -> Recording:
        """Whether and how a model's decisions are recorded."""
        return cast(Recording, await self._read(model_path(name, "recording")))

    @Route
    async def stop_recording(self, name: str) -> None:
        """What was recorded is kept until it expires."""
        await self._request("DELETE", model_path(name, "recording"), repeatable=True)

    @Route
    async def decisions(
        self, name: str, id: Id, *, include: Sequence[Literal["reasons"]] = ()
    ) -> list[Decision]:
        """The decisions with this id, newest first. NotFoundError if there are none."""
        included = include if isinstance(include, str) else ",".join(include)
        path = model_path(name, "decisions", quoted_id(id))
        return await self._pages(path, "decisions", include=included or None)

    @Route
    async def list_decisions(
        self,
        name: str,
        *,
        outcome: bool | None = None,
        limit: int | None = None,
        **period: Unpack[Period],
    ) -> list[Decision]:
        """The newest `limit` decisions of a period, or all of them."""
        path = model_path(name, "decisions")
        return await self._pages(path, "decisions", limit, outcome=outcome, **_query(period))

    @Route
    async def export_decisions(
        self,
        name: str,
        *,
        format: Literal["csv", "parquet"] = "csv",
        outcome: bool | None = None,
        escape: bool | None = None,
        **period: Unpack[Period],
    ) -> bytes:
        """A period's decisions as a file. With `outcome=True` it is ready to fit from."""
        query = _query(period) | {"outcome": outcome, "escape": escape}
        path, headers = model_path(name, "decisions"), {"Accept": _MEDIA[format]}
        return (await self._request("GET", path, query=query, headers=headers)).content

    @Route
    async def erase_decisions(self, name: str, id: Id) -> None:
        """Erase every decision with this id."""
        await self._delete(model_path(name, "decisions", quoted_id(id)))

    @Route
    async def add_outcomes(
        self,
        name: str,
        ids: Sequence[Id | None] | Array | Samples,
        labels: Labels | None = None,
        *,
        id: str | None = None,
        **options: Unpack[Labelling],
    ) -> Joined:
        """Join true labels to past decisions: ids with their `labels`, or else one table.

        `id` and `label` name a table's columns, where the server cannot tell which they are.
        """
        if labels is None:
            body = whole(cast(Samples, ids), given({**options, "id": id}))
        else:
            body = json_body({"ids": ids, "labels": labels})
        answer = await self._request("POST", model_path(name, "outcomes"), body, repeatable=True)
        return cast(Joined, decoded(answer))

    @Route
    async def monitor(self, name: str, **period: Unpack[Period]) -> Monitor:
        """Labels, accuracy and drift, for a period and by day."""
        return cast(Monitor, await self._read(model_path(name, "monitor"), **_query(period)))


def _query(period: Period) -> dict[str, Any]:
    return {k: v.isoformat() if isinstance(v, date) else v for k, v in period.items()}
