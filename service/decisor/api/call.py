"""One HTTP request as a route's handler sees it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from decisor.api.query import ReaderOptions, decode_options, merge_options, take_fields, validate
from decisor.api.routing import Route
from decisor.api.schemas import VersionOption
from decisor.api.transfer import Transfer
from decisor.errors import InvalidError, NotFoundError, excerpt
from decisor.formats import Payload, inflate, npy, read_json, read_samples
from decisor.limits import Limits
from decisor.operations import WriteOptions
from decisor.operations.scheduler import LOOP_BYTES, is_large_table
from decisor.store import Author


class _Version(BaseModel, defer_build=True):
    version: VersionOption


class Call(Transfer):
    route: Route
    query: dict[str, Any]  # the decoded fields of the route's `query` models

    @property
    def author(self) -> Author:
        client = self.scope["client"]
        return Author(self.actor, client and client[0], self.request_id.decode())

    def write_options(self, live: bool = True) -> WriteOptions:
        conditions = self.header("if-match"), self.header("if-none-match")
        return WriteOptions(*conditions, live, self.author)

    def has_cached(self, etag: str) -> bool:
        """Whether If-None-Match lists this ETag, so that a read can answer 304."""
        tags = (self.header("if-none-match") or "").split(",")
        return any(tag.strip().removeprefix("W/") in ("*", etag, etag.strip('"')) for tag in tags)

    async def body(self, limits: Limits | None = None) -> bytes:
        """The whole body, decompressed. It can be taken once."""
        limits = limits or self.service.limits
        body = await self.receive_body(limits)
        if b"content-encoding" in self.headers:
            coding = self.header("content-encoding")
            body = await self.decode(inflate, body, coding, limits)
            self.reserve(len(body))
        self.body_bytes = len(body)
        return body

    async def json_object(self, taken: bytes | None = None) -> dict[str, Any]:
        """A JSON body, with its large matrices as arrays. Pass it if it is `taken` already."""
        body, limits = await self.body() if taken is None else taken, self.service.limits
        is_large = len(body) > LOOP_BYTES
        value = await self.compute(read_json, body, limits) if is_large else read_json(body, limits)
        if not isinstance(value, dict):
            found = "a list" if hasattr(value, "shape") else excerpt(value)
            raise InvalidError(f"The body must be a JSON object, not {found}.")
        return value

    async def payload(self, taken: bytes | None = None, model: str = "") -> Payload:
        """The samples in a body of any type, and every option from the body, form and query.

        The features of `model` help to find a workbook's sheet and a header of numbers.
        """
        body, query, reader = await self.body() if taken is None else taken, self.query, {}
        if query and (reader := take_fields(ReaderOptions, query)):
            validate(ReaderOptions, reader)
        media, limits = self.header("content-type"), self.service.limits
        if query:
            reader["on_error"] = query.get("on_error")
        if media != "application/json" and not body.startswith(npy.MAGIC):
            reader["wanted"] = await self._wanted_columns(model)
        if is_large := is_large_table(body, media):
            payload = await self.decode(read_samples, body, media, limits, self.stop, **reader)
        else:
            payload = read_samples(body, media, limits, **reader)
        table, fields = payload
        if is_large or len(body) > LOOP_BYTES:
            self.reserve(table.rows * table.width * 8)
        if fields and media and media.lower().startswith("multipart/"):
            payload = Payload(table, decode_options(fields.items(), self.route.forms))
        if query:
            merge_options(payload.fields, query)
        return payload

    async def _wanted_columns(self, model: str) -> Sequence[str]:
        features: Sequence[str] = ()
        version = self.query.get("version")
        with suppress(NotFoundError, InvalidError):  # the route reports these in their turn
            if model:
                version = version and validate(_Version, {"version": version}).version
                features = (await self.model(model, version or None)).classifier.features
        return [*features, self.query["label"]] if "label" in self.query else features
