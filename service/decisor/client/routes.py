"""Every route, written once for both clients."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, Unpack, cast

import httpx

from decisor.client.answers import (
    Boundary,
    Classification,
    Document,
    Evaluation,
    Fitted,
    Grown,
    StoredReport,
    Summary,
    Written,
)
from decisor.client.body import JSON, Body, document_body, json_body
from decisor.client.failures import decoded
from decisor.client.options import (
    ClassifyOptions,
    CurveOptions,
    EvaluateOptions,
    ExampleOptions,
    FitOptions,
    Labels,
    PlotOptions,
    Version,
)
from decisor.client.samples import Samples, is_file, whole
from decisor.client.session import Route, Session
from decisor.client.splitting import CsvJoiner, JsonJoiner, answer_notes, in_pieces, join_json
from decisor.errors import InvalidError, UnavailableError, excerpt
from decisor.fit_options import INHERITED

Json = Mapping[str, Any] | bytes
_SAFE_IN_PATH = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_PAGE = 1000
_SMALL_DOCUMENT_BYTES = 16 * 1024


class Routes(Session):
    @Route
    async def classify(
        self,
        name: str,
        samples: Samples,
        *,
        keep: Sequence[str] = (),
        **options: Unpack[ClassifyOptions],
    ) -> Classification:
        """Classify rows, records, an array, a data frame or a file, of any size.

        The input columns named in `keep` come back in `kept`.
        """
        joined: dict[str, Any] = {}
        fields = {**options, "keep": keep or None}
        await self._classify(name, samples, fields, JSON, partial(join_json, joined))
        return Classification.of(joined)

    @Route
    async def classify_to_json(
        self,
        name: str,
        samples: Samples,
        out: IO[bytes],
        *,
        keep: Sequence[str] = (),
        **options: Unpack[ClassifyOptions],
    ) -> None:
        """Write the API's JSON answer for the whole batch to `out`."""
        joiner = JsonJoiner()
        await self._classify(name, samples, {**options, "keep": keep or None}, JSON, joiner.take)
        out.write(joiner.whole())

    @Route
    async def classify_to_csv(
        self,
        name: str,
        samples: Samples,
        out: IO[bytes],
        *,
        keep: Sequence[str] = (),
        escape: bool = True,
        **options: Unpack[ClassifyOptions],
    ) -> list[str]:
        """Write the answers to `out` as they come, with the input columns named in `keep`.

        `escape` puts an apostrophe before text that a spreadsheet would run as a formula.
        Returns notes on what the CSV does not show, such as skipped lines.
        """
        fields = {**options, "keep": keep or None, "escape": None if escape else False}
        joiner = CsvJoiner(out)
        await self._classify(name, samples, fields, "text/csv", joiner.take)
        return joiner.notes()

    @Route
    async def classify_to_xlsx(
        self,
        name: str,
        samples: Samples,
        out: IO[bytes],
        *,
        keep: Sequence[str] = (),
        **options: Unpack[ClassifyOptions],
    ) -> list[str]:
        """As `classify_to_csv`, but write a workbook. The samples go in one request."""
        body = whole(samples, _given({**options, "keep": keep or None}))
        path, headers = _path(name, "classify"), {"Accept": _XLSX}
        answer = await self._request("POST", path, body, headers=headers, repeatable=True)
        out.write(answer.content)
        return answer_notes(int(answer.headers.get("decisor-skipped", 0)))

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
        body = whole(samples, cleared | _given({**options, "labels": labels}))
        written = await self._write("POST", _path(name, "fit"), body, if_match, progress=progress)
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
        body = whole(samples, _given({**options, "labels": labels}))
        answer = await self._request("POST", _path(name, "evaluate"), body, repeatable=True)
        return cast(Evaluation, decoded(answer))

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
        body = whole(samples, _given({**options, "labels": labels}))
        return cast(Grown, await self._write("POST", _path(name, "examples"), body, if_match))

    @Route
    async def plot(self, name: str, **options: Unpack[PlotOptions]) -> bytes:
        """The decision regions, as SVG or PNG."""
        return (await self._request("GET", _path(name, "plot"), query=options)).content

    @Route
    async def curves(self, name: str, **options: Unpack[CurveOptions]) -> bytes:
        """Each feature's curve in an additive model, as SVG or PNG."""
        return (await self._request("GET", _path(name, "curves"), query=options)).content

    @Route
    async def boundaries(self, name: str, *, version: Version | None = None) -> list[Boundary]:
        """The equations of the decision boundaries."""
        answer = await self._read(_path(name, "boundaries"), version=version)
        return cast(list[Boundary], answer["boundaries"])

    @Route
    async def models(self, *, kind: str | None = None) -> list[Summary]:
        """Every model's live version, or else its newest, by name."""
        return await self._pages("/models", "models", kind=kind)

    @Route
    async def versions(self, name: str) -> list[Summary]:
        """Every version of a model, newest first."""
        return await self._pages(_path(name, "versions"), "versions")

    @Route
    async def report(self, name: str, *, version: Version | None = None) -> StoredReport:
        """The report, notes and options of the fit that made a version."""
        return cast(StoredReport, await self._read(_path(name, "report"), version=version))

    @Route
    async def summary(self, name: str, *, version: Version | None = None) -> Summary:
        """A model's classes, features and settings. A classify key may read it."""
        return cast(Summary, await self._read(_path(name, "summary"), version=version))

    @Route
    async def get(self, name: str, *, version: Version | None = None) -> Document:
        """A model's document. It can be `put` back as it is, under any name."""
        answer = await self._request("GET", _path(name), query={"version": version})
        document = Document(decoded(answer))
        document.etag = answer.headers["etag"]
        return document

    @Route
    async def get_json(
        self, name: str, *, version: Version | None = None, provenance: bool = False
    ) -> bytes:
        """The same, not decoded. Every method that takes a document takes these bytes too.

        `provenance` adds the version's author, origin and report, for `restore`.
        """
        query = {"version": version, "provenance": provenance or None}
        return (await self._request("GET", _path(name), query=query)).content

    @Route
    async def create(self, name: str, document: Mapping[str, Any], *, live: bool = True) -> Written:
        """Store a new model; ConflictError if the name is taken."""
        return await self._write(
            "POST", "/models", json_body({**document, "name": name}), live=live
        )

    @Route
    async def put(
        self,
        name: str,
        document: Json | Path,
        *,
        classes: Sequence[str | int | bool] | None = None,
        features: Sequence[str] | None = None,
        live: bool = True,
        if_match: str | None = None,
    ) -> Written:
        """Create a model, or replace it with a new version.

        `document` may also be a LightGBM or XGBoost model file, as bytes or a path. `classes` and
        `features` then give their names.
        """
        content = document.read_bytes() if isinstance(document, Path) else document
        body = document_body(content, binary_above=self.batch_bytes)
        body = replace(body, query=_given({"classes": classes, "features": features}))
        return await self._write("PUT", _path(name), body, if_match, live=live)

    @Route
    async def patch(
        self,
        name: str,
        changes: Json,
        *,
        version: Version | None = None,
        live: bool = True,
        if_match: str | None = None,
    ) -> Written:
        """Change some fields of a version, as a new one. None removes a field."""
        body = json_body(changes, "application/merge-patch+json")
        return await self._write("PATCH", _path(name), body, if_match, live=live, version=version)

    @Route
    async def rollback(
        self, name: str, version: Version, *, live: bool = True, if_match: str | None = None
    ) -> Written:
        """Store a copy of an earlier version. `promote` makes one live with no copy."""
        body = json_body({"version": version})
        return await self._write("POST", _path(name, "rollback"), body, if_match, live=live)

    @Route
    async def restore(
        self,
        name: str,
        version: int,
        document: Json,
        *,
        live: bool = True,
        if_match: str | None = None,
    ) -> Written:
        """Store an exported version under its own number. Doing so twice changes nothing."""
        path = _path(name, f"versions/{version:d}")
        body = document_body(document, binary_above=_SMALL_DOCUMENT_BYTES)
        return await self._write(
            "PUT", path, body, if_match, repeatable=if_match is None, live=live
        )

    @Route
    async def delete(self, name: str, *, purge: bool = False, if_match: str | None = None) -> None:
        """Delete a model with all its versions. With recorded decisions it needs `purge`."""
        await self._request(
            "DELETE", _path(name), query={"purge": purge or None}, headers={"If-Match": if_match}
        )

    @Route
    async def delete_version(self, name: str, version: int, *, if_match: str | None = None) -> None:
        """Delete one version that nothing names."""
        path = _path(name, f"versions/{version:d}")
        await self._request("DELETE", path, headers={"If-Match": if_match})

    @Route
    async def health(self) -> dict[str, str]:
        """The server's `status` and `version`."""
        return cast(dict[str, str], await self._read("/health"))

    @Route
    async def ready(self) -> bool:
        """Whether the server can take requests now. It is asked once."""
        try:
            await self._request("GET", "/ready", retry=False)
        except UnavailableError:
            return False
        return True

    @Route
    async def metrics(self) -> str:
        """Prometheus metrics, as text."""
        return (await self._request("GET", "/metrics")).text

    @Route
    async def openapi(self) -> dict[str, Any]:
        """The server's OpenAPI description."""
        return cast(dict[str, Any], await self._read("/openapi.json"))

    async def _classify(
        self,
        name: str,
        samples: Samples,
        options: Mapping[str, object],
        accept: str,
        take: Callable[[httpx.Response, bool], None],
    ) -> None:
        path, headers = _path(name, "classify"), {"Accept": accept}
        send = partial(self._request, "POST", path, headers=headers, repeatable=True)
        features: Sequence[str] = ()
        if is_file(samples) and options.get("header") is None:
            summary = await self._read(_path(name, "summary"), version=options.get("version"))
            features = summary["features"]
        await in_pieces(samples, _given(options), self.batch_bytes, send, take, features)

    async def _read(self, path: str, **query: object) -> Any:
        return decoded(await self._request("GET", path, query=query))

    async def _pages(self, path: str, key: str, **query: object) -> list[Any]:
        entries, cursor = [], None
        while True:
            page = await self._read(path, limit=_PAGE, cursor=cursor, **query)
            entries += page[key]
            if (cursor := page["next"]) is None:
                return entries

    async def _write(
        self,
        method: str,
        path: str,
        body: Body,
        if_match: str | None = None,
        repeatable: bool = False,
        *,
        live: bool = True,
        version: Version | None = None,
        progress: Callable[[str], object] | None = None,
    ) -> Written:
        headers = {"If-Match": if_match}
        query = {"live": None if live else False, "version": version}
        answer = await self._request(
            method,
            path,
            body,
            query=query,
            headers=headers,
            repeatable=repeatable,
            progress=progress,
        )
        return cast(Written, decoded(answer) | {"etag": answer.headers["etag"]})


def _path(name: str, *rest: str) -> str:
    # Quoting is not enough: servers decode %2F, so `a/versions/1` would reach another route.
    if not _SAFE_IN_PATH.fullmatch(name):
        raise InvalidError(
            f"{excerpt(name)} is not a model name. Use letters, digits, dots, dashes and "
            "underscores, starting with a letter or a digit.",
            code="invalid_name",
        )
    return "/".join(["/models", name, *rest])


def _given(options: Mapping[str, object]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
