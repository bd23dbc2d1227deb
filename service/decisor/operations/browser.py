"""Reading and listing stored models: their documents, summaries and reports."""

from typing import Any, TypeAlias

import orjson

from decisor.operations import names
from decisor.operations.drafts import describe, stamp
from decisor.operations.loader import Loader
from decisor.operations.names import Which, find, find_state, is_name
from decisor.operations.promotion import rollback_target
from decisor.operations.write_options import etag
from decisor.store import LIVE, Packed, Record, unpack

Page: TypeAlias = tuple[list[dict[str, Any]], str | None]  # with the cursor of the next one


class Browser(Loader):
    """The part of a `Catalog` that only reads."""

    def content(self, name: str, version: Which = None) -> tuple[Record, Packed]:
        with self.reading() as reader:
            record = find(reader, name, version)
            packed = reader.content(record.key)
        assert packed is not None  # both reads saw one moment
        return record, packed

    def document(
        self, name: str, version: Which = None, provenance: bool = False
    ) -> tuple[dict[str, Any], str]:
        """The document with its name, version and time; and its ETag."""
        record, packed = self.content(name, version)
        document = stamp(record) | unpack(packed)
        if provenance:
            report = self.report(name, record.key.version)[1]
            text = None if report is None else orjson.dumps(report).decode()
            document["provenance"] = (record.provenance or {}) | {"report": text}
        return document, etag(record.key)

    def summary(self, name: str, version: Which = None) -> dict[str, Any]:
        return self.summary_and_etag(name, version)[0]

    def summary_and_etag(self, name: str, version: Which = None) -> tuple[dict[str, Any], str]:
        with self.reading() as reader:
            record = find(reader, name, version)
        return describe(record), etag(record.key)

    def report(
        self, name: str, version: Which = None
    ) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """A version's summary, and the report of the fit that made it, if one did."""
        with self.reading() as reader:
            record = find(reader, name, version)
            return describe(record), reader.report(record.key)

    def models(
        self,
        limit: int,
        cursor: str | None = None,
        kind: str | None = None,
        pattern: str | None = None,
    ) -> Page:
        """Each model's live version, or else its newest, in the byte order of their names."""
        if cursor and not is_name(cursor):
            raise names.bad_cursor(cursor)
        if kind is not None and not is_name(kind):
            return [], None
        with self.reading() as reader:
            found = reader.listing(cursor or "", kind, pattern, limit + 1)
        return _page([describe(record) | {"live": live} for record, live in found], limit, "name")

    def versions(self, name: str, limit: int, cursor: str | None = None) -> Page:
        """Newest first. `rollback_target` marks the version that undoes the last change."""
        with self.reading() as reader:
            state, target = find_state(reader, name), rollback_target(reader, name)
            records = reader.history(name, names.number_cursor(cursor), limit + 1)

        def listed(record: Record) -> dict[str, Any]:
            aliases = [alias for alias, key in state.aliases.items() if key == record.key]
            mark = {"rollback_target": True} if record.key.version == target else {}
            return describe(record) | {"live": LIVE in aliases, "aliases": aliases} | mark

        return _page(list(map(listed, records)), limit, "version")

    def was_ever_stored(self, name: str) -> bool:
        """Whether a model has this name, or had it and was deleted."""
        with self.reading() as reader:
            return reader.next_version(name) > 1


def _page(summaries: list[dict[str, Any]], limit: int, key: str) -> Page:
    return summaries[:limit], str(summaries[limit - 1][key]) if len(summaries) > limit else None
