"""Adding and deleting a model's versions."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from decisor.errors import ConflictError, InvalidError, PreconditionError, UnavailableError, excerpt
from decisor.limits import MIB, NO_LIMITS, Limits
from decisor.models import Document
from decisor.operations.browser import Browser
from decisor.operations.drafts import Draft, created_at, describe, merge_patch
from decisor.operations.loader import VersionGoneError
from decisor.operations.names import MAX_VERSION, Which, check_name, find, find_state
from decisor.operations.promotion import make_live
from decisor.operations.provenance import Provenance, differences, parse_exported
from decisor.operations.write_options import WriteOptions, etag
from decisor.store import Author, Record, Store, VersionKey, Writer, unpack

PLAIN = WriteOptions()
_UPDATE_LOCKS = 64


class Written(NamedTuple):
    summary: dict[str, Any]
    etag: str
    created: bool
    live: bool


class Catalog(Browser):
    """The stored models. It blocks, and is thread-safe.

    When a write returns, it is on disk and served everywhere.
    """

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
        self.limits = limits
        self._update_locks = [threading.Lock() for _ in range(_UPDATE_LOCKS)]

    def check(self, name: str, options: WriteOptions = PLAIN) -> None:
        """Refuse a name or conditions as `put` would, before a costly document is made."""
        check_name(name)
        if (options.if_match, options.if_none_match) != (None, None):
            with self.reading() as reader:
                options.check(reader.state(name))

    def put(self, name: str, data: Mapping[str, Any], options: WriteOptions = PLAIN) -> Written:
        self.check(name, options)
        draft = Draft.of(data, self.limits)
        with self.writing() as writer:
            return self.add(writer, name, draft, options, "put")

    def create(self, data: Mapping[str, Any], options: WriteOptions = PLAIN) -> Written:
        if not isinstance(data, Mapping) or "name" not in data:
            detail = 'Give the document a "name", or PUT it to /models/NAME.'
            raise InvalidError(
                detail, code="invalid_name", errors=[{"pointer": "/name", "detail": detail}]
            )
        try:
            return self.put(data["name"], data, options._replace(if_match=None, if_none_match="*"))
        except PreconditionError:
            raise ConflictError(
                f"Model {excerpt(data['name'])} already exists. PUT to its address replaces it.",
                code="model_exists",
            ) from None

    def patch(
        self, name: str, patch: Any, options: WriteOptions = PLAIN, version: Which = None
    ) -> Written:
        return self.update(name, lambda base: merge_patch(base.plain(), patch), options, version)

    def update(
        self,
        name: str,
        change: Callable[[Document], Mapping[str, Any]],
        options: WriteOptions = PLAIN,
        version: Which = None,
        action: str = "patch",
    ) -> Written:
        """Store `change(a version's document)`. It may run twice, and must not alter it."""

        def draft_from(base: VersionKey) -> Draft:
            return Draft.of(change(self.compiled(base).document), self.limits)

        # The work is done before the write lock is taken, so that other models are not held up.
        # If another process gets in between, it is done again while holding the lock.
        drafts: dict[VersionKey, Draft] = {}
        with self._update_locks[hash(name) % _UPDATE_LOCKS]:
            with self.reading() as reader:
                base = find(reader, name, version).key
                options.check(reader.state(name))
            with suppress(VersionGoneError):
                drafts[base] = draft_from(base)
            with self.store.writing() as writer:
                base = find(writer, name, version).key
                options.check(writer.state(name))
                draft = drafts.get(base) or draft_from(base)
                written = self.add(writer, name, draft, options, action, base)
        self._wait_for_replicas(writer)
        return written

    def rollback(self, name: str, version: Which, options: WriteOptions = PLAIN) -> Written:
        """Store an earlier version's content and report again, under a new number."""
        record, packed = self.content(name, version)
        # The stored bytes are kept, so that the copy has the same digest in any release.
        draft = Draft.of(unpack(packed), NO_LIMITS)._replace(packed=packed)
        with self.writing() as writer:
            base = find(writer, name, record.key.version).key
            draft = draft._replace(report=writer.report(base))
            return self.add(writer, name, draft, options, "rollback", base)

    def restore(
        self, name: str, version: int, data: Mapping[str, Any], options: WriteOptions = PLAIN
    ) -> Written:
        """Store an exported version under its own number and time. Repeating it changes nothing.

        It goes live only if it is the newest.
        """
        check_name(name)
        if not 0 < version <= MAX_VERSION // 2:  # leaves room for the versions that follow
            raise InvalidError(f"A version is a whole number from 1 to {MAX_VERSION // 2}.")
        data = dict(data)
        provenance = parse_exported(data.pop("provenance", {})).model_dump()
        report, draft = provenance.pop("report"), Draft.of(data, self.limits)
        key = VersionKey(name, version, draft.packed.digest)
        record = Record(key, created_at(data), draft.summary, provenance)
        with self.writing() as writer:
            options.check(state := writer.state(name))
            existing = writer.record(name, version)
            used_for = existing.key.digest if existing else writer.retired_digest(name, version)
            if used_for not in (None, key.digest):
                raise ConflictError(
                    f"Version {version} of {excerpt(name)} has been used for different content, "
                    "and a number is never reused. Import under another name, or into a new "
                    "database.",
                    code="version_exists",
                )
            if existing:
                is_live = state is not None and state.live == key
                return Written(describe(existing), etag(key), False, is_live)
            writer.add(record, draft.packed, report)
            live = options.live and writer.history(name, None, 1)[0].key == key
            writer.log(name, options.author, "import", version, live=live)
            if live:
                make_live(writer, record, options.author)
        return Written(describe(record), etag(key), True, live)

    def delete(self, name: str, options: WriteOptions = PLAIN, purge: bool = False) -> None:
        """`purge` allows deleting a model that has recorded decisions."""

        def remove(writer: Writer) -> None:
            options.check(find_state(writer, name))
            writer.decisions.hold_back_appends(name, None)
            if blocks := writer.decisions.blocks(name, limit=None if purge else 1):
                if not purge:
                    raise ConflictError(
                        f"Model {excerpt(name)} has recorded decisions. To erase them with it, "
                        "add purge=true.",
                        code="has_decisions",
                    )
                writer.decisions.remove(name, [block.id for block in blocks])
            writer.retire(name)
            writer.log(name, options.author, "delete")

        self.erase(remove)

    def prune(self, name: str, version: Which, options: WriteOptions = PLAIN) -> None:
        """Delete one version."""

        def remove(writer: Writer) -> None:
            key = find(writer, name, version).key
            options.check(writer.state(name))
            retire_unused(writer, key, options.author)

        self.erase(remove)

    def add(
        self,
        writer: Writer,
        name: str,
        draft: Draft,
        options: WriteOptions,
        action: str,
        base: VersionKey | None = None,
    ) -> Written:
        """Store the next version. `base` is what it was made from, by default the live version."""
        options.check(state := writer.state(name))
        key = VersionKey(name, writer.next_version(name), draft.packed.digest)
        changes = differences(writer, base or (state.live if state else None), draft.packed)
        provenance = Provenance(
            author=options.author.actor,
            origin=action,
            from_version=changes["from_version"],
            changed=changes["changed"],
            accuracy=((draft.report or {}).get("report") or {}).get("accuracy"),
        )
        record = Record(key, datetime.now(UTC), draft.summary, provenance.model_dump())
        writer.add(record, draft.packed, draft.report)
        writer.log(name, options.author, action, key.version, live=options.live, **changes)
        if options.live:
            make_live(writer, record, options.author)
            # Cached before the commit, or a request could see the version and load it again.
            self.cache.put(key, draft.classifier)
        return Written(describe(record), etag(key), state is None, options.live)

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        self.require_database()
        with self.store.writing() as writer:
            yield writer
        self._wait_for_replicas(writer)

    def erase(self, remove: Callable[[Writer], None], at_once: bool = False) -> bool:
        """Run a write that deletes. The result says whether the database's files are clean yet."""
        self.require_database()
        is_erased = self.store.delete(remove, at_once)
        self.live_versions.wait_for_replicas()
        return is_erased

    def _wait_for_replicas(self, writer: Writer) -> None:
        self.live_versions.wait_for_replicas(writer.is_first_use)
        for key in writer.added:
            self._drop_if_superseded(key)


def retire_unused(writer: Writer, key: VersionKey, author: Author) -> None:
    """Delete a version, unless an alias, a trial or a recorded decision uses it."""
    name, version, _ = key
    state = find_state(writer, name)
    if state.live == key:
        raise ConflictError(
            f"Version {version} is live. Roll back or store another first, "
            "or delete the whole model.",
            code="version_is_live",
        )
    if key in state.named():
        aliases = (f"the alias {alias!r}" for alias, named in state.aliases.items() if named == key)
        raise ConflictError(
            f"Version {version} is in use by {next(aliases, 'a trial')}. Remove that first.",
            code="version_in_use",
        )
    writer.decisions.hold_back_appends(name, version)
    if version in writer.decisions.versions(name):
        raise ConflictError(
            f"Version {version} has recorded decisions. It stays until they are erased or expire.",
            code="version_in_use",
        )
    writer.retire(name, version)
    writer.log(name, author, "delete_version", version)
