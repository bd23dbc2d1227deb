"""Recorded decisions, as statements that both databases run. Blocks are opaque bytes here."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, delete, exists, func, insert, select, update

from decisor.store.schema import (
    decision_blocks,
    decision_data,
    decision_index,
    decision_outcomes,
    models,
    versions,
)

DAY = 86_400 * 10**9  # times are in nanoseconds since 1970
ALL_TIME = range(2**62)
_IN_LIST = 500
_block = decision_blocks.c


class Block(NamedTuple):
    """What is known of a stored block without reading it."""

    id: int
    version: int
    first_time: int
    last_time: int
    rows: int
    size: int
    run: int | None


class NewBlock(NamedTuple):
    name: str
    version: int
    first_time: int
    last_time: int
    rows: int
    size: int  # of its rows in memory
    summary: bytes | None
    checksums: bytes
    answers: bytes
    samples: bytes
    outcomes: bytes | None


class Decisions:
    """Appending needs no lock. Any other change to a model's decisions starts with `lock`."""

    def __init__(self, connection: Connection, padding: bytes = b""):
        self.connection, self._execute = connection, connection.execute
        self._padding = padding

    def lock(self, name: str) -> None:
        self._execute(select(models.c.name).filter_by(name=name).with_for_update(key_share=True))

    def hold_back_appends(self, name: str, version: int | None) -> None:
        """Lock a version, or all, so that no block is added to one that is about to be deleted."""
        self.lock(name)
        which = {"name": name} | ({} if version is None else {"version": version})
        self._execute(select(versions.c.id).filter_by(**which).with_for_update())

    def blocks(
        self,
        name: str,
        times: range = ALL_TIME,
        version: int | None = None,
        with_outcomes: bool | None = None,
        limit: int | None = None,
    ) -> list[Block]:
        """The blocks that may have rows in `times`, oldest first."""
        query = _BLOCKS.where(*_within(name, times, version)).order_by(_block.last_time)
        if with_outcomes:
            query = query.where(exists().where(decision_outcomes.c.block_id == _block.id))
        return self._listed(query.limit(limit))

    def blocks_by_id(self, ids: Collection[int]) -> list[Block]:
        queries = (_BLOCKS.where(_block.id.in_(batch)) for batch in in_lists(ids))
        return [block for query in queries for block in self._listed(query)]

    def unindexed(self, name: str) -> list[Block]:
        return self._listed(_BLOCKS.filter_by(name=name, run=None).order_by(_block.id))

    def versions(self, name: str) -> list[int]:
        """The versions that have recorded decisions."""
        has_blocks = exists().where(_block.name == name, _block.version == versions.c.version)
        query = select(versions.c.version).where(versions.c.name == name, has_blocks)
        return list(self._execute(query).scalars())

    def read(
        self,
        ids: Collection[int],
        part: Literal["summary", "checksums", "answers", "samples", "outcomes"],
    ) -> dict[int, bytes]:
        """One part of each of these blocks, by id. Blocks that lack it are left out."""
        key, column = _PARTS[part]
        query = select(key, column).where(column.is_not(None))
        found = (self._execute(query.where(key.in_(batch))) for batch in in_lists(ids))
        return {block: data for rows in found for block, data in rows}

    def outcome_bytes(self, name: str, times: range, version: int | None) -> int:
        size = select(func.sum(func.length(decision_outcomes.c.data)))
        query = size.join_from(decision_blocks, decision_outcomes)
        return int(self._execute(query.where(*_within(name, times, version))).scalar() or 0)

    def append(self, block: NewBlock) -> None:
        fields = block._asdict()
        data = {part: fields.pop(part) for part in ("checksums", "answers", "samples")}
        outcomes = fields.pop("outcomes")
        number = (self._execute(_ADD_BLOCK, fields).inserted_primary_key or [0])[0]
        self._execute(_ADD_DATA, {"block_id": number, "padding": self._padding, **data})
        if outcomes is not None:
            self.set_outcomes(number, outcomes)

    def set_outcomes(self, block: int, data: bytes) -> None:
        self._execute(delete(decision_outcomes).filter_by(block_id=block))
        self._execute(insert(decision_outcomes), {"block_id": block, "data": data})

    def remove(self, name: str, ids: Collection[int]) -> None:
        """Delete blocks, and the runs of the index that cover them, which are then built again."""
        for run in {block.run for block in self.blocks_by_id(ids)} - {None}:
            self._execute(delete(decision_index).filter_by(run=run))
            self._execute(update(decision_blocks).filter_by(name=name, run=run).values(run=None))
        for batch in in_lists(ids):
            self._execute(delete(decision_blocks).where(_block.id.in_(batch)))

    def add_run(self, name: str, ids: Collection[int], buckets: Mapping[int, bytes]) -> None:
        run = max(ids)
        self._execute(update(decision_blocks).where(_block.id.in_(ids)).values(run=run))
        rows = [{"name": name, "bucket": at, "run": run, "entries": buckets[at]} for at in buckets]
        self._execute(insert(decision_index), rows)

    def bucket(self, name: str, bucket: int) -> bytes:
        """The entries of one bucket of the index, from all runs."""
        query = select(decision_index.c.entries).filter_by(name=name, bucket=bucket)
        return b"".join(self._execute(query).scalars())

    def _listed(self, query: Any) -> list[Block]:
        return list(map(Block._make, self._execute(query).all()))


_BLOCKS = select(*_block[Block._fields])
_ADD_BLOCK, _ADD_DATA = insert(decision_blocks), insert(decision_data)
_PARTS = {
    "summary": (_block.id, _block.summary),
    "outcomes": (decision_outcomes.c.block_id, decision_outcomes.c.data),
    **{
        part: (decision_data.c.block_id, decision_data.c[part])
        for part in ("checksums", "answers", "samples")
    },
}


def _within(name: str, times: range, version: int | None) -> list[Any]:
    # A block spans about a day at most, which bounds the scan of the index on `last_time`.
    near = _block.last_time.between(times.start, times.stop + 2 * DAY)
    chosen = [_block.name == name, near, _block.first_time < times.stop]
    return chosen if version is None else [*chosen, _block.version == version]


def in_lists(values: Iterable[Any]) -> list[list[Any]]:
    """`values` in parts that are short enough for SQL's IN."""
    listed = list(values)
    return [listed[start : start + _IN_LIST] for start in range(0, len(listed), _IN_LIST)]
