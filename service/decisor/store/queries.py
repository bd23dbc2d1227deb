"""What can be read and written, as statements that both databases run."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson
from sqlalchemy import (
    ColumnElement,
    Connection,
    Result,
    and_,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from decisor.errors import DecisorError
from decisor.store import events, keys
from decisor.store.decisions import Decisions, in_lists
from decisor.store.packing import Packed, fingerprints, unpack_field
from decisor.store.schema import chunks, clock, models, retired_versions, version_chunks, versions
from decisor.store.state import (
    ModelState,
    VersionKey,
    decode_state,
    dump_json,
    encode_state,
    load_json,
)


class Record(NamedTuple):
    key: VersionKey
    created_at: datetime
    summary: dict[str, Any]
    provenance: dict[str, Any] | None = None


class Changes(NamedTuple):
    tick: int
    models: dict[str, ModelState | None]  # those written to; None if it was deleted
    complete: bool  # models that are not listed do not exist
    keys: dict[bytes, dict[str, Any]] | None = None  # all of them by digest, after any write


_IS_LIVE = and_(versions.c.name == models.c.name, versions.c.version == models.c.live_version)
_any = versions.alias()
_NEWEST = select(func.max(_any.c.version)).where(_any.c.name == models.c.name).scalar_subquery()
_STATES = select(
    *models.c["name", "live_version", "aliases", "trial", "recording"],
    versions.c.digest,
    _NEWEST.label("newest"),
).outerjoin_from(models, versions, _IS_LIVE)
_TICK = select(clock.c.tick)
_RECORDS = select(*versions.c["name", "version", "digest", "created_at", "summary", "provenance"])


class Reader:
    def __init__(self, connection: Connection):
        self.connection = connection
        self._execute = connection.execute
        self.decisions = Decisions(connection)

    def changes(self, since: int | None) -> Changes:
        """The writes after tick `since`. One that commits meanwhile may be reported again."""
        tick = self._execute(_TICK).scalar_one()
        if tick == since:
            return Changes(tick, {}, complete=False)
        complete = since is None or tick < since  # the clock goes back with a restored backup
        written = self._states(_NEWEST.is_not(None) if complete else models.c.tick > since)
        return Changes(tick, written, complete, keys.by_digest(self.connection))

    def state(self, name: str) -> ModelState | None:
        """A model's aliases, trial and recording, or None if it has no version."""
        return self._states(models.c.name == name).get(name)

    def record(self, name: str, version: int) -> Record | None:
        found = self._records(_RECORDS.where(*_which(name, version)))
        return found[0] if found else None

    def report(self, key: VersionKey) -> dict[str, Any] | None:
        query = select(versions.c.report).where(*_which(key.name, key.version))
        report: dict[str, Any] | None = load_json(self._execute(query).scalar())
        return report

    def trial_counts(self, name: str) -> dict[str, int]:
        query = select(models.c.trial_counts).filter_by(name=name)
        return load_json(self._execute(query).scalar()) or {}

    def history(self, name: str, before: int | None, limit: int | None) -> list[Record]:
        query = _RECORDS.where(versions.c.name == name).order_by(versions.c.version.desc())
        if before is not None:
            query = query.where(versions.c.version < before)
        return self._records(query.limit(limit))

    def listing(
        self, after: str, kind: str | None, pattern: str | None, limit: int
    ) -> list[tuple[Record, bool]]:
        """Each model's live version, or else its newest, and whether it is live.

        `pattern` is a regular expression for the names.
        """
        shown = versions.c.version == func.coalesce(models.c.live_version, _NEWEST)
        query = _RECORDS.join_from(models, versions, and_(versions.c.name == models.c.name, shown))
        query = query.add_columns(models.c.live_version).where(models.c.name > after)
        if pattern is not None:
            query = query.where(models.c.name.regexp_match(pattern))
        if kind is not None:
            query = query.where(versions.c.kind == kind)
        rows = self._execute(query.order_by(models.c.name).limit(limit))
        return [(_record(row), row.live_version is not None) for row in rows]

    def next_version(self, name: str) -> int:
        used = (
            self._execute(select(func.max(table.c.version)).where(table.c.name == name)).scalar()
            for table in (versions, retired_versions)
        )
        return 1 + max(number or 0 for number in used)

    def digests(self, name: str) -> list[tuple[int, bytes, bool]]:
        """Every version ever written, oldest first: its number, digest and whether it is stored."""
        return sorted(
            (version, digest, table is versions)
            for table in (versions, retired_versions)
            for version, digest in self._execute(
                select(table.c.version, table.c.digest).where(table.c.name == name)
            )
        )

    def content(self, key: VersionKey) -> Packed | None:
        row = self._manifest(key).first()
        if row is None:
            return None
        packed = Packed(row.manifest, self._of_chunks(row.id, chunks.c.data))
        if packed.digest != key.digest:
            raise DecisorError(
                f"Version {key.version} of {key.name!r} is damaged in the database. "
                "Restore a backup, or delete the model and store it again.",
                code="damaged_model",
            )
        return packed

    def fingerprints(self, key: VersionKey) -> dict[str, list[Any]]:
        """What `packing.fingerprints` gives for a stored version. No chunk is read."""
        row = self._manifest(key).one()
        return fingerprints(row.manifest, self._of_chunks(row.id, chunks.c.digest))

    def fields(self, key: VersionKey, *names: str) -> list[Any]:
        """Some fields of a stored document, with None for arrays. Only their chunks are read."""
        row = self._manifest(key).one()

        def read(positions: range) -> Sequence[bytes]:
            wanted = version_chunks.c.position.between(positions.start, positions.stop - 1)
            return self._of_chunks(row.id, chunks.c.data, wanted)

        return [unpack_field(row.manifest, name, read) for name in names]

    def _manifest(self, key: VersionKey) -> Result[Any]:
        return self._execute(select(*versions.c["id", "manifest"]).filter_by(**key._asdict()))

    def _of_chunks(
        self, version_id: int, column: ColumnElement[bytes], *chosen: ColumnElement[bool]
    ) -> Sequence[bytes]:
        query = select(column).join_from(version_chunks, chunks)
        query = query.where(version_chunks.c.version_id == version_id, *chosen)
        return self._execute(query.order_by(version_chunks.c.position)).scalars().all()

    def _states(self, chosen: ColumnElement[bool]) -> dict[str, ModelState | None]:
        rows = self._execute(_STATES.where(chosen))
        return {row.name: None if row.newest is None else decode_state(row) for row in rows}

    def _records(self, query: Any) -> list[Record]:
        return list(map(_record, self._execute(query)))


class Writer(Reader):
    """Holds the write lock, so what it reads stays true until it commits."""

    def __init__(self, connection: Connection):
        super().__init__(connection)
        self.added: list[VersionKey] = []
        self.is_first_use = False  # whether it wrote to a name that had never been used
        self._execute(update(clock).values(tick=clock.c.tick + 1))

    def retired_digest(self, name: str, version: int) -> bytes | None:
        query = select(retired_versions.c.digest).filter_by(name=name, version=version)
        return self._execute(query).scalar()

    def add(self, record: Record, packed: Packed, report: Mapping[str, Any] | None = None) -> None:
        """Store a version. It is not live until `set_state` says so."""
        name, version, digest = record.key
        self._execute(delete(retired_versions).filter_by(name=name, version=version))
        self._execute(
            insert(versions).values(
                name=name,
                version=version,
                digest=digest,
                kind=record.summary["kind"],
                created_at=record.created_at.astimezone(UTC).replace(tzinfo=None),
                summary=orjson.dumps(record.summary),
                manifest=packed.manifest,
                provenance=dump_json(record.provenance),
                report=dump_json(report),
            )
        )
        self.added.append(record.key)
        version_id = self._execute(select(versions.c.id).where(*_which(name, version))).scalar()
        links = [
            {"version_id": version_id, "position": position, "chunk_id": chunk_id}
            for position, chunk_id in enumerate(self._add_chunks(packed))
        ]
        if links:
            self._execute(insert(version_chunks), links)
        self._publish(name)

    def retire(self, name: str, version: int | None = None) -> None:
        """Remove one version, or all. Only their numbers and digests are kept."""
        chosen = _which(name, version)
        remains = select(*versions.c["name", "version", "digest"]).where(*chosen)
        self._execute(insert(retired_versions).from_select(["name", "version", "digest"], remains))
        self._execute(delete(versions).where(*chosen))
        self._publish(name)
        if self.state(name) is None:
            self.set_state(name, ModelState({}))

    def set_state(self, name: str, state: ModelState) -> None:
        """A trial's counts start from zero whenever it starts again."""
        before = (self.state(name) or ModelState({})).trial
        if not (state.trial and before and state.trial.started_at == before.started_at):
            self.set_trial_counts(name, {})
        self._publish(name, **encode_state(state))

    def set_trial_counts(self, name: str, counts: Mapping[str, int]) -> None:
        self._execute(update(models).filter_by(name=name).values(trial_counts=dump_json(counts)))

    def log(
        self,
        name: str,
        author: events.Author,
        action: str,
        version: int | None = None,
        /,
        *,
        live: bool = False,
        **details: Any,
    ) -> None:
        """Add an event. It is kept for ever, so `details` must hold nothing from users' data."""
        events.add(self.connection, name, author, action, version, live, details)

    def remove_unused_chunks(self, limit: int | None = None) -> bool:
        """Returns whether there were any."""
        unused = select(chunks.c.id).where(
            ~exists().where(version_chunks.c.chunk_id == chunks.c.id)
        )
        found = unused.correlate(None).limit(limit)
        return bool(self._execute(delete(chunks).where(chunks.c.id.in_(found))).rowcount)

    def _add_chunks(self, packed: Packed) -> list[int]:
        data = dict(zip(packed.chunk_digests, packed.chunks, strict=True))
        ids = self._chunk_ids(list(data))
        if new := [digest for digest in data if digest not in ids]:
            self._execute(insert(chunks), [{"digest": each, "data": data[each]} for each in new])
            ids |= self._chunk_ids(new)
        return [ids[digest] for digest in packed.chunk_digests]

    def _chunk_ids(self, digests: list[bytes]) -> dict[bytes, int]:
        query = select(chunks.c.digest, chunks.c.id)
        return {
            row.digest: row.id
            for batch in in_lists(digests)
            for row in self._execute(query.where(chunks.c.digest.in_(batch)))
        }

    def _publish(self, name: str, **columns: Any) -> None:
        """Update a model's row, so that every watcher sees that the model changed."""
        state = {**columns, "tick": _TICK.scalar_subquery()}
        if not self._execute(update(models).filter_by(name=name).values(state)).rowcount:
            self._execute(insert(models).values(name=name, **state))
            self.is_first_use = True


def _record(row: Any) -> Record:
    key, when = VersionKey(row.name, row.version, row.digest), row.created_at.replace(tzinfo=UTC)
    return Record(key, when, orjson.loads(row.summary), load_json(row.provenance))


def _which(name: str, version: int | None) -> list[ColumnElement[bool]]:
    return [versions.c.name == name, *([] if version is None else [versions.c.version == version])]
