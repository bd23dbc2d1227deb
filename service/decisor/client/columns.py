"""What a fit would make of a table's columns."""

from typing import NotRequired, TypedDict, Unpack, cast

from decisor.client.failures import decoded
from decisor.client.options import FitOptions, Labels
from decisor.client.routes import Routes, _given, _path
from decisor.client.samples import Samples, whole
from decisor.client.session import Route


class Column(TypedDict):
    name: str
    type: str  # a feature type, or label, id or ignore
    examples: list[str | float | bool]
    left_out: str | None
    problem: NotRequired[str | None]  # what would stop the fit


class Columns(TypedDict):
    rows: int
    label: str | None
    classes: list[str | int | bool] | None
    columns: list[Column]
    notes: list[str]


class ColumnRoutes(Routes):
    @Route
    async def columns(
        self,
        name: str,
        samples: Samples,
        labels: Labels | None = None,
        **options: Unpack[FitOptions],
    ) -> Columns:
        """Each column's type and examples, as `fit` would take it. Nothing is fitted or stored."""
        body = whole(samples, _given({**options, "labels": labels}))
        answer = await self._request("POST", _path(name, "columns"), body, repeatable=True)
        return cast(Columns, decoded(answer))
