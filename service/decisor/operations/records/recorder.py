"""Puts each decision on disk before it is answered.

While one commit waits for the disk, the requests that arrive gather for the next. So a busy
worker pays for one sync for many requests, and a lone request waits for nobody.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import orjson

from decisor.classify_options import NO_OPTIONS, Options
from decisor.engine.result import Result
from decisor.errors import UnavailableError
from decisor.operations.catalog import Catalog
from decisor.operations.loader import Served
from decisor.operations.records import blocks
from decisor.operations.records.blocks import FULL_BYTES, Entry
from decisor.operations.records.checksums import checksums
from decisor.operations.records.ids import Id, ids_of
from decisor.operations.records.recorded_version import RecordedVersion
from decisor.store.decisions import NewBlock
from decisor.table import Table


class Pending(NamedTuple):
    """What one request has to store: a few rows to be joined with others', or whole blocks."""

    name: str
    version: int
    ids: Sequence[Id | None]  # for the answer; None for a row that `sample` left out
    entry: Entry | None
    blocks: Sequence[NewBlock] = ()


class Recorder:
    SMALL_ROWS = 100  # a larger request makes its own blocks, in a thread

    def __init__(self, catalog: Catalog, on_commit: Callable[[set[str]], None]):
        """`on_commit` gets the names of the models whose blocks were added."""
        self._catalog, self._on_commit = catalog, on_commit
        self._thread = ThreadPoolExecutor(1, "decisor-recorder")
        self._queue: list[tuple[Pending, asyncio.Future[None]]] = []
        self._committer: asyncio.Task[None] | None = None
        self._next_time = 0

    def close(self) -> None:
        self._thread.shutdown()

    def times_for(self, rows: int) -> int:
        """The first of `rows` consecutive nanoseconds, about now, that no other row here has."""
        first = max(time.time_ns(), self._next_time)
        self._next_time = first + rows
        return first

    def prepare(
        self,
        served: Served,
        table: Table,
        options: Options,
        result: Result,
        given_ids: Any,
        actor: str,
        first_time: int,
    ) -> Pending:
        """Everything that recording a request takes, short of the commit."""
        name, version, settings = served.name, served.version, served.state.recording or {}
        if not table.rows:
            return Pending(name, version, ids_of(table, given_ids, None), None)
        recorded = RecordedVersion.of(served.classifier)
        samples = recorded.read(table)
        id_column = recorded.column_of(settings["id"], samples)
        ids: Sequence[Id | None] = ids_of(table, given_ids, id_column)
        request = {"actor": actor, "options": {} if options is NO_OPTIONS else options.plain()}
        entry = Entry(
            first_time,
            orjson.dumps(request, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS),
            list(map(str, ids)),
            result.indices,
            result.reason_codes,
            result.probabilities,
            recorded.capture(samples),
        )
        if settings["sample"] < 1:
            chosen = _sampled(entry.ids, settings["sample"])
            ids = [each if kept else None for each, kept in zip(ids, chosen.tolist(), strict=True)]
            if not chosen.any():
                return Pending(name, version, ids, None)
            entry = entry.take(np.flatnonzero(chosen))
        size = entry.nbytes()
        hint = "Send fewer rows at a time"
        self._catalog.limits.check("answer_bytes", size, "bytes of decisions to record", hint)
        if table.rows <= self.SMALL_ROWS:
            return Pending(name, version, ids, entry)
        count = len(entry.ids)
        parts = min(count, size // (2 * FULL_BYTES) + 1)
        new = []
        for rows in np.array_split(np.arange(count), parts):
            part = blocks.table_of([entry.take(rows) if parts > 1 else entry])
            read = samples.take(slice(rows[0], rows[-1] + 1)) if count == table.rows else None
            new.append(blocks.packed(name, version, part, recorded.summary(part, read)))
        return Pending(name, version, ids, None, new)

    def commit(self, pending: Pending) -> asyncio.Future[None]:
        """Resolves once the rows are on disk."""
        loop = asyncio.get_running_loop()
        stored: asyncio.Future[None] = loop.create_future()
        if pending.entry is None and not pending.blocks:
            stored.set_result(None)
        else:
            self._queue.append((pending, stored))
            self._committer = self._committer or loop.create_task(self._empty_queue())
        return stored

    async def _empty_queue(self) -> None:
        try:
            while self._queue:
                batch, self._queue = self._queue, []
                work = self._thread.submit(self._store_batch, [pending for pending, _ in batch])
                failures = await asyncio.wrap_future(work)
                for pending, stored in batch:
                    if stored.cancelled():
                        continue
                    if failure := failures.get((pending.name, pending.version)):
                        stored.set_exception(_not_recorded(failure))
                    else:
                        stored.set_result(None)
        finally:
            self._committer = None

    def _store_batch(self, batch: Sequence[Pending]) -> dict[tuple[str, int], Exception]:
        """Returns the failures, by model and version."""
        try:
            self._store(batch)
        except Exception as error:
            keys = {(pending.name, pending.version) for pending in batch}
            is_refused = getattr(error, "code", None) == "database_unavailable"
            if len(keys) == 1 or not (is_refused and self._catalog.ready()):
                return dict.fromkeys(keys, error)
            # The database refuses rows of a version that was just deleted. Others must not fail.
            parts = ([each for each in batch if (each.name, each.version) == key] for key in keys)
            return {key: why for part in parts for key, why in self._store_batch(part).items()}
        return {}

    def _store(self, batch: Sequence[Pending]) -> None:
        new = [block for pending in batch for block in pending.blocks]
        entries = defaultdict(list)
        for pending in batch:
            if pending.entry is not None:
                entries[pending.name, pending.version].append(pending.entry)
        new += [blocks.packed(*key, blocks.table_of(rows), None) for key, rows in entries.items()]
        self._catalog.require_database()
        self._catalog.store.append_decisions(new)
        self._on_commit({block.name for block in new})


def _not_recorded(failure: Exception) -> Exception:
    if not isinstance(failure, UnavailableError):
        return failure
    detail = "This model's decisions are recorded. These could not be, so they are not answered."
    cause = "Send them again." if failure.code == "write_unconfirmed" else failure.detail
    return UnavailableError(f"{detail} {cause}", code="not_recorded")


def _sampled(ids: Sequence[str], share: float) -> np.ndarray:
    """Chosen by id, so that an id's decisions are all recorded or none, on every replica."""
    mixed = checksums(ids) * np.uint32(0x9E3779B1)  # spreads similar ids' checksums
    return mixed < share * 2**32
