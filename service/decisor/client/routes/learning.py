"""Fitting and evaluating, and what describes a fitted model: its report and its plots."""

from collections.abc import Callable
from typing import Unpack, cast

from decisor.client.answers import Boundary, Columns, Evaluation, Fitted, Grown, StoredReport
from decisor.client.options import (
    CurveOptions,
    EvaluateOptions,
    ExampleOptions,
    FitOptions,
    Labels,
    PlotOptions,
    Version,
)
from decisor.client.routes.base import Routes, given, model_path
from decisor.client.samples import Samples, whole
from decisor.client.session import Route
from decisor.fit_options import INHERITED


class LearningRoutes(Routes):
    @Route
    async def columns(
        self,
        name: str,
        samples: Samples,
        labels: Labels | None = None,
        **options: Unpack[FitOptions],
    ) -> Columns:
        """Each column's type and examples, as `fit` would take it. Nothing is fitted or stored."""
        path, fields = model_path(name, "columns"), {**options, "labels": labels}
        return cast(Columns, await self._post_samples(path, samples, fields))

    @Route
    async def fit(
        self,
        name: str,
        samples: Samples,
        labels: Labels | None = None,
        *,
        if_match: str | None = None,
        progress: Callable[[str], object] | None = None,
        **options: Unpack[FitOptions],
    ) -> Fitted:
        """Learn a model and store it. Give `labels`, or name the `label` column of a table.

        A refit inherits settings such as `loss`, `reject`, `types` and `encoder`. None clears one.
        `progress` is called with a phrase for each step of the fit.
        """
        cleared = dict.fromkeys(options.keys() & INHERITED)
        body = whole(samples, cleared | given({**options, "labels": labels}))
        written = await self._write(
            "POST", model_path(name, "fit"), body, if_match, progress=progress
        )
        return cast(Fitted, written)

    @Route
    async def evaluate(
        self,
        name: str,
        samples: Samples,
        labels: Labels | None = None,
        **options: Unpack[EvaluateOptions],
    ) -> Evaluation:
        """Compare a model's decisions with the true labels."""
        path, fields = model_path(name, "evaluate"), {**options, "labels": labels}
        return cast(Evaluation, await self._post_samples(path, samples, fields))

    @Route
    async def add_examples(
        self,
        name: str,
        samples: Samples,
        labels: Labels | None = None,
        *,
        if_match: str | None = None,
        **options: Unpack[ExampleOptions],
    ) -> Grown:
        """Add labelled samples to a knn or distance model, as a new version."""
        body = whole(samples, given({**options, "labels": labels}))
        return cast(Grown, await self._write("POST", model_path(name, "examples"), body, if_match))

    @Route
    async def plot(self, name: str, **options: Unpack[PlotOptions]) -> bytes:
        """The decision regions, as SVG or PNG."""
        return (await self._request("GET", model_path(name, "plot"), query=options)).content

    @Route
    async def curves(self, name: str, **options: Unpack[CurveOptions]) -> bytes:
        """Each feature's curve in an additive model, as SVG or PNG."""
        return (await self._request("GET", model_path(name, "curves"), query=options)).content

    @Route
    async def boundaries(self, name: str, *, version: Version | None = None) -> list[Boundary]:
        """The equations of the decision boundaries."""
        answer = await self._read(model_path(name, "boundaries"), version=version)
        return cast(list[Boundary], answer["boundaries"])

    @Route
    async def report(self, name: str, *, version: Version | None = None) -> StoredReport:
        """The report, notes and options of the fit that made a version."""
        return cast(StoredReport, await self._read(model_path(name, "report"), version=version))
