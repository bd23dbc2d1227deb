"""Reading and changing stored models."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeAlias

from decisor.errors import ConflictError, InvalidError, PreconditionError, UnavailableError, excerpt
from decisor.limits import MIB, NO_LIMITS, Limits
from decisor.models import Document
from decisor.operations.drafts import Draft, created_at, describe, merge_patch, stamp
from decisor.operations.loader import Loader, VersionGoneError
from decisor.operations.names import MAX_VERSION, check_name, find, is_name
from decisor.operations.preconditions import Preconditions, etag
from decisor.operations.rollback import rollback_target
from decisor.store import Packed, Reader, Record, Store, VersionKey, Writer, unpack

Page: TypeAlias = tuple[list[dict[str, Any]], str | None]

ANY = Preconditions()
_UPDATE_LOCKS = 64


class Written(NamedTuple):
    summary: dict[str, Any]
    etag: str
    created: bool


class Catalog(Loader):
    """Blocking and thread-safe. When a write returns, it is on disk and served everywhere."""

    def __init__(
        self,
        database_url: str,
        limits: Limits = NO_LIMITS,
        cache_bytes: int = 1024 * MIB,
        *,
        must_connect: bool = True,
    ):
        """Without `must_connect`, an unreachable database is opened when it comes back."""
        store = Store(database_url)
        with ExitStack() as on_failure:
            on_failure.callback(store.close)
            with suppress(*([] if must_connect else [UnavailableError])):
                store.open()
            on_failure.pop_all()
        super().__init__(store, cache_bytes)
        self._limits = limits
        self._update_locks = [threading.Lock() for _ in range(_UPDATE_LOCKS)]

    def document(self, name: str, version: int | None = None) -> tuple[dict[str, Any], str]:
        """The document with its name, version and time; and its ETag."""
        record, packed = self.content(name, version)
        return stamp(record) | unpack(packed), etag(record.key)

    def summary(self, name: str, version: int | None = None) -> dict[str, Any]:
        return self.summary_and_etag(name, version)[0]

    def summary_and_etag(self, name: str, version: int | None = None) -> tuple[dict[str, Any], str]:
        with self.reading() as reader:
            record = find(reader, name, version)
        return describe(record), etag(record.key)

    def models(self, limit: int, cursor: str | None = None, kind: str | None = None) -> Page:
        """Live versions, in the byte order of their names."""
        if cursor and not is_name(cursor):
            raise _bad_cursor(cursor)
        if kind is not None and not is_name(kind):
            return [], None
        with self.reading() as reader:
            records = reader.live_records(cursor or "", kind, limit + 1)
        return _page(records, limit, "name")

    def versions(self, name: str, limit: int, cursor: str | None = None) -> Page:
        """Newest first. `rollback_target` marks the version that undoes the last change."""
        if cursor and not (cursor.isdecimal() and len(cursor) <= len(str(MAX_VERSION))):
            raise _bad_cursor(cursor)
        with self.reading() as reader:
            find(reader, name)
            records = reader.history(name, int(cursor) if cursor else None, limit + 1)
            target = rollback_target(reader.digests(name))
        summaries, following = _page(records, limit, "version")
        for summary in summaries:
            if summary["version"] == target:
                summary["rollback_target"] = True
        return summaries, following

    def check(self, name: str, preconditions: Preconditions = ANY) -> None:
        """Refuse a name or preconditions as `put` would, before a costly document is made."""
        check_name(name)
        if preconditions != ANY:
            with self.reading() as reader:
                preconditions.check(_live(reader, name))

    def was_ever_stored(self, name: str) -> bool:
        """Whether a model has this name, or had it and was deleted."""
        with self.reading() as reader:
            return reader.next_version(name) > 1

    def put(
        self, name: str, data: Mapping[str, Any], preconditions: Preconditions = ANY
    ) -> Written:
        self.check(name, preconditions)
        draft = Draft.of(data, self._limits)
        with self._writing() as writer:
            return self._add(writer, name, draft, preconditions)

    def create(self, data: Mapping[str, Any]) -> Written:
        if not isinstance(data, Mapping) or "name" not in data:
            detail = 'Give the document a "name", or PUT it to /models/NAME.'
            raise InvalidError(
                detail, code="invalid_name", errors=[{"pointer": "/name", "detail": detail}]
            )
        try:
            return self.put(data["name"], data, Preconditions(if_none_match="*"))
        except PreconditionError:
            raise ConflictError(
                f"Model {excerpt(data['name'])} already exists. PUT to its address replaces it.",
                code="model_exists",
            ) from None

    def patch(self, name: str, patch: Any, preconditions: Preconditions = ANY) -> Written:
        return self.update(
            name, lambda document: merge_patch(document.plain(), patch), preconditions
        )

    def update(
        self,
        name: str,
        change: Callable[[Document], Mapping[str, Any]],
        preconditions: Preconditions = ANY,
    ) -> Written:
        """Store `change(live document)`. It may run twice, and must not alter its argument."""

        def draft_from(live: VersionKey) -> Draft:
            preconditions.check(live)
            return Draft.of(change(self.compiled(live).document), self._limits)

        # The work is done before the write lock is taken, so that other models are not held up.
        # If another process gets in between, it is done again while holding the lock.
        drafts: dict[VersionKey, Draft] = {}
        with self._update_locks[hash(name) % _UPDATE_LOCKS]:
            with self.reading() as reader:
                live = find(reader, name).key
            with suppress(VersionGoneError):
                drafts[live] = draft_from(live)
            with self._store.writing() as writer:
                live = find(writer, name).key
                written = self._add(writer, name, drafts.get(live) or draft_from(live), ANY)
        self._wait_for_replicas(writer)
        return written

    def rollback(self, name: str, version: int, preconditions: Preconditions = ANY) -> Written:
        """Store an earlier version's content again, under a new number."""
        _, packed = self.content(name, version)
        # The stored bytes are kept, so that the copy has the same digest in any release.
        draft = Draft.of(unpack(packed), NO_LIMITS)._replace(packed=packed)
        with self._writing() as writer:
            find(writer, name, version)
            return self._add(writer, name, draft, preconditions)

    def restore(
        self, name: str, version: int, data: Mapping[str, Any], preconditions: Preconditions = ANY
    ) -> Written:
        """Store an exported version under its own number and time. Repeating it changes nothing."""
        check_name(name)
        if not 0 < version <= MAX_VERSION // 2:  # leaves room for the versions that follow
            raise InvalidError(f"A version is a whole number from 1 to {MAX_VERSION // 2}.")
        draft = Draft.of(data, self._limits)
        record = Record(
            VersionKey(name, version, draft.packed.digest), created_at(data), draft.summary
        )
        with self._writing() as writer:
            preconditions.check(_live(writer, name))
            existing = writer.record(name, version)
            used_for = existing.key.digest if existing else writer.retired_digest(name, version)
            if used_for not in (None, record.key.digest):
                raise ConflictError(
                    f"Version {version} of {excerpt(name)} has been used for different content, "
                    "and a number is never reused. Import under another name, or into a new "
                    "database.",
                    code="version_exists",
                )
            if existing is None:
                writer.add(record, draft.packed)
            return _written(existing or record, created=existing is None)

    def delete(self, name: str, preconditions: Preconditions = ANY) -> None:
        def remove(writer: Writer) -> None:
            preconditions.check(find(writer, name).key)
            writer.retire(name)

        self._delete(remove)

    def prune(self, name: str, version: int, preconditions: Preconditions = ANY) -> None:
        """Delete a version that is not live. The preconditions apply to the live one."""

        def remove(writer: Writer) -> None:
            pruned, live = find(writer, name, version).key, find(writer, name).key
            preconditions.check(live)
            if pruned == live:
                raise ConflictError(
                    f"Version {version} is live. Roll back or store another first, "
                    "or delete the whole model.",
                    code="version_is_live",
                )
            writer.retire(name, version)

        self._delete(remove)

    def content(self, name: str, version: int | None = None) -> tuple[Record, Packed]:
        with self.reading() as reader:
            record = find(reader, name, version)
            packed = reader.content(record.key)
        assert packed is not None  # both reads saw one moment
        return record, packed

    @contextmanager
    def _writing(self) -> Iterator[Writer]:
        self._require_database()
        with self._store.writing() as writer:
            yield writer
        self._wait_for_replicas(writer)

    def _wait_for_replicas(self, writer: Writer) -> None:
        self.live_versions.wait_for_replicas(writer.is_first_use)
        for key in writer.added:
            self._drop_if_superseded(key)

    def _delete(self, remove: Callable[[Writer], None]) -> None:
        self._require_database()
        self._store.delete(remove)
        self.live_versions.wait_for_replicas()

    def _add(self, writer: Writer, name: str, draft: Draft, conditions: Preconditions) -> Written:
        """Store the next version."""
        conditions.check(live := _live(writer, name))
        key = VersionKey(name, writer.next_version(name), draft.packed.digest)
        record = Record(key, datetime.now(UTC), draft.summary)
        writer.add(record, draft.packed)
        # Cached before the commit, or a request could see the version and load it again.
        self.cache.put(key, draft.classifier)
        return _written(record, created=live is None)


def _live(reader: Reader, name: str) -> VersionKey | None:
    record = reader.record(name)
    return None if record is None else record.key


def _written(record: Record, *, created: bool) -> Written:
    return Written(describe(record), etag(record.key), created)


def _page(records: list[Record], limit: int, key: str) -> Page:
    summaries = [describe(record) for record in records[:limit]]
    return summaries, str(summaries[-1][key]) if len(records) > limit else None


def _bad_cursor(cursor: str) -> InvalidError:
    return InvalidError(
        f'{excerpt(cursor)} is not a cursor. Send the "next" of the page before, or none.',
        code="invalid_cursor",
    )
