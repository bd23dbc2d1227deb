"""What can be read and written, as statements that both databases run."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson
from sqlalchemy import (
    ColumnElement,
    Connection,
    and_,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from decisor.errors import DecisorError
from decisor.store.packing import Packed
from decisor.store.schema import chunks, clock, models, retired_versions, version_chunks, versions

_BATCH = 500  # values in one IN list


class VersionKey(NamedTuple):
    """Identifies a version. Equal keys mean equal content, even after a backup is restored."""

    name: str
    version: int
    digest: bytes


class Record(NamedTuple):
    key: VersionKey
    created_at: datetime
    summary: dict[str, Any]


class Changes(NamedTuple):
    """The live version of each model written to: None if it was deleted."""

    tick: int
    live: dict[str, VersionKey | None]
    complete: bool  # models that are not listed do not exist


_IS_LIVE = and_(versions.c.name == models.c.name, versions.c.version == models.c.live_version)
_TICK = select(clock.c.tick)
_RECORDS = select(*versions.c["name", "version", "digest", "created_at", "summary"])
_NEWEST_FIRST = _RECORDS.order_by(versions.c.version.desc())


class Reader:
    def __init__(self, connection: Connection):
        self.connection = connection
        self._execute = connection.execute

    def changes(self, since: int | None) -> Changes:
        """The writes after tick `since`. One that commits meanwhile may be reported again."""
        tick = self._execute(_TICK).scalar_one()
        if tick == since:
            return Changes(tick, {}, complete=False)
        complete = since is None or tick < since  # the clock goes back with a restored backup
        rows = self._execute(
            select(models.c.name, versions.c.version, versions.c.digest)
            .outerjoin_from(models, versions, _IS_LIVE)
            .where(models.c.live_version.is_not(None) if complete else models.c.tick > since)
        )
        live = {row.name: None if row.version is None else VersionKey(*row) for row in rows}
        return Changes(tick, live, complete)

    def record(self, name: str, version: int | None = None) -> Record | None:
        """One version; by default the live one."""
        found = self._records(_NEWEST_FIRST.where(*_which(name, version)).limit(1))
        return found[0] if found else None

    def history(self, name: str, before: int | None, limit: int) -> list[Record]:
        query = _NEWEST_FIRST.where(versions.c.name == name)
        if before is not None:
            query = query.where(versions.c.version < before)
        return self._records(query.limit(limit))

    def live_records(self, after: str, kind: str | None, limit: int) -> list[Record]:
        query = _RECORDS.join(models, _IS_LIVE).where(models.c.name > after)
        if kind is not None:
            query = query.where(versions.c.kind == kind)
        return self._records(query.order_by(models.c.name).limit(limit))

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
        query = select(*versions.c["id", "manifest"]).where(*_which(key.name, key.version))
        row = self._execute(query.where(versions.c.digest == key.digest)).first()
        if row is None:
            return None
        pieces = self._execute(
            select(chunks.c.data)
            .join_from(version_chunks, chunks)
            .where(version_chunks.c.version_id == row.id)
            .order_by(version_chunks.c.position)
        )
        packed = Packed(row.manifest, pieces.scalars().all())
        if packed.digest != key.digest:
            raise DecisorError(
                f"Version {key.version} of {key.name!r} is damaged in the database. "
                "Restore a backup, or delete the model and store it again.",
                code="damaged_model",
            )
        return packed

    def _records(self, query: Any) -> list[Record]:
        return [
            Record(
                VersionKey(name, version, digest), when.replace(tzinfo=UTC), orjson.loads(summary)
            )
            for name, version, digest, when, summary in self._execute(query)
        ]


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

    def add(self, record: Record, packed: Packed) -> None:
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

    def remove_unused_chunks(self, limit: int | None = None) -> bool:
        """Whether there were any."""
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
        batches = (digests[start : start + _BATCH] for start in range(0, len(digests), _BATCH))
        return {
            row.digest: row.id
            for batch in batches
            for row in self._execute(query.where(chunks.c.digest.in_(batch)))
        }

    def _publish(self, name: str) -> None:
        """Make the newest version live, and let every watcher see that the model changed."""
        newest = select(func.max(versions.c.version)).where(versions.c.name == name)
        state = {"live_version": newest.scalar_subquery(), "tick": _TICK.scalar_subquery()}
        if not self._execute(update(models).filter_by(name=name).values(state)).rowcount:
            self._execute(insert(models).values(name=name, **state))
            self.is_first_use = True


def _which(name: str, version: int | None) -> list[ColumnElement[bool]]:
    return [versions.c.name == name, *([] if version is None else [versions.c.version == version])]
