"""Storing, reading and deleting models, and the server's status."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from decisor.client.answers import Document, Summary, Written
from decisor.client.body import document_body, json_body
from decisor.client.failures import decoded
from decisor.client.options import Version
from decisor.client.routes.base import Routes, model_path
from decisor.client.session import Route
from decisor.errors import UnavailableError

Json = Mapping[str, Any] | bytes
_SMALL_DOCUMENT_BYTES = 16 * 1024


class ModelRoutes(Routes):
    @Route
    async def models(self, *, kind: str | None = None) -> list[Summary]:
        """Every model's live version, or else its newest, by name."""
        return await self._pages("/models", "models", kind=kind)

    @Route
    async def versions(self, name: str) -> list[Summary]:
        """Every version of a model, newest first."""
        return await self._pages(model_path(name, "versions"), "versions")

    @Route
    async def summary(self, name: str, *, version: Version | None = None) -> Summary:
        """A model's classes, features and settings. A classify key may read it."""
        return cast(Summary, await self._read(model_path(name, "summary"), version=version))

    @Route
    async def get(self, name: str, *, version: Version | None = None) -> Document:
        """A model's document. It can be `put` back as it is, under any name."""
        answer = await self._request("GET", model_path(name), query={"version": version})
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
        return (await self._request("GET", model_path(name), query=query)).content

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
        return await self._write(
            "PUT", model_path(name), body, if_match, live=live, classes=classes, features=features
        )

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
        return await self._write(
            "PATCH", model_path(name), body, if_match, live=live, version=version
        )

    @Route
    async def rollback(
        self, name: str, version: Version, *, live: bool = True, if_match: str | None = None
    ) -> Written:
        """Store a copy of an earlier version. `promote` makes one live with no copy."""
        body = json_body({"version": version})
        return await self._write("POST", model_path(name, "rollback"), body, if_match, live=live)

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
        path = model_path(name, f"versions/{version:d}")
        body = document_body(document, binary_above=_SMALL_DOCUMENT_BYTES)
        return await self._write(
            "PUT", path, body, if_match, repeatable=if_match is None, live=live
        )

    @Route
    async def delete(self, name: str, *, purge: bool = False, if_match: str | None = None) -> None:
        """Delete a model with all its versions. With recorded decisions it needs `purge`."""
        await self._delete(model_path(name), if_match, purge=purge or None)

    @Route
    async def delete_version(self, name: str, version: int, *, if_match: str | None = None) -> None:
        """Delete a version that no alias, trial or recorded decision uses."""
        await self._delete(model_path(name, f"versions/{version:d}"), if_match)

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
