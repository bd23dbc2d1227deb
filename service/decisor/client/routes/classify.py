"""Classifying, with the answers as an object or as a file."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import IO, Any, Unpack

import httpx

from decisor.client.answers import Classification
from decisor.client.body import JSON
from decisor.client.options import ClassifyOptions
from decisor.client.routes.base import Routes, given, model_path
from decisor.client.samples import Samples, is_file, whole
from decisor.client.session import Route
from decisor.client.splitting import CsvJoiner, JsonJoiner, answer_notes, in_pieces, join_json

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class ClassifyRoutes(Routes):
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
        body = whole(samples, given({**options, "keep": keep or None}))
        path, headers = model_path(name, "classify"), {"Accept": _XLSX}
        answer = await self._request("POST", path, body, headers=headers, repeatable=True)
        out.write(answer.content)
        return answer_notes(int(answer.headers.get("decisor-skipped", 0)))

    async def _classify(
        self,
        name: str,
        samples: Samples,
        options: Mapping[str, object],
        accept: str,
        take: Callable[[httpx.Response], None],
    ) -> None:
        path, headers = model_path(name, "classify"), {"Accept": accept}
        send = partial(self._request, "POST", path, headers=headers, repeatable=True)
        features: Sequence[str] = ()
        if is_file(samples) and options.get("header") is None:
            summary = await self._read(model_path(name, "summary"), version=options.get("version"))
            features = summary["features"]
        await in_pieces(samples, given(options), self.batch_bytes, send, take, features)
