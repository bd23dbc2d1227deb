"""The background work on a model's decisions: expiry, merging small blocks, and indexing ids.

Every step is a short transaction, so that recording never waits long for one. Any worker may take
any step: if two take the same one, the second finds that its blocks have changed, and gives up.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from decisor.limits import MIB
from decisor.operations.catalog import Catalog
from decisor.operations.names import find_state
from decisor.operations.records import blocks, index, rewriting
from decisor.operations.records.blocks import FULL_BYTES, FULL_ROWS
from decisor.operations.records.rewriting import ChangedMeanwhileError
from decisor.operations.write_options import WriteOptions
from decisor.store import ModelState
from decisor.store.decisions import ALL_TIME, DAY, Block

_FEWEST_MERGED, _MOST_MERGED = 16, 500  # blocks
_RUN_BLOCKS, _RUN_ROWS = 64, 250_000  # either makes a run of the index
_STEP_BYTES, _STEP_BLOCKS = 2 * MIB, 100  # deleted in one transaction
_PAUSE_SECONDS = 0.005  # after a deletion, so that waiting commits get the lock
_EXPIRY_SECONDS = 1.0  # of deleting, before the other work gets its turn


def kept_times(state: ModelState) -> range:
    """The times of the decisions that have not expired."""
    days = (state.recording or {}).get("days")
    return range(max(0, time.time_ns() - int(days * DAY)), ALL_TIME.stop) if days else ALL_TIME


class Tidier:
    def __init__(self, catalog: Catalog):
        self._catalog = catalog

    def tidy(self, name: str) -> bool:
        """Returns whether there is more to do at once."""
        with self._catalog.reading() as reader:
            state, loose = reader.state(name), reader.decisions.unindexed(name)
        if state is None:
            return False
        finished = []
        for group, is_complete in _groups(loose):
            if len(group) == 1 and is_complete:
                finished += group
            elif len(group) >= (2 if is_complete else _FEWEST_MERGED):
                with suppress(ChangedMeanwhileError):
                    rewriting.replace(self._catalog, name, group)
        is_behind = self._index(name, finished)
        return self._expire(name, kept_times(state).start) or is_behind

    def purge(self, name: str, options: WriteOptions) -> None:
        """Delete a model with its decisions. Most go first, in steps, so that others can record."""
        with self._catalog.reading() as reader:
            options.check(find_state(reader, name))
        now = time.time_ns()
        while self._delete_before(name, now):
            pass
        self._catalog.delete(name, options, purge=True)

    def _delete_before(self, name: str, cutoff: int) -> bool:
        """Delete a few of the blocks whose rows are all older than `cutoff`, if there are any."""
        with self._catalog.reading() as reader:
            old = reader.decisions.blocks(name, range(cutoff), limit=_STEP_BLOCKS)
        step, size = [], 0
        for block in old:
            if block.last_time < cutoff and size < _STEP_BYTES:
                step.append(block.id)
                size += block.size
        if step:
            self._catalog.store.delete_decisions(name, step)
            time.sleep(_PAUSE_SECONDS)
        return bool(step)

    def _expire(self, name: str, cutoff: int) -> bool:
        if not cutoff:
            return False
        deadline, is_changed = time.monotonic() + _EXPIRY_SECONDS, False
        while (is_behind := self._delete_before(name, cutoff)) and time.monotonic() < deadline:
            is_changed = True
        if not is_behind:
            # A block that has partly expired is rewritten only now and then.
            overdue = cutoff - min(DAY // 48, (time.time_ns() - cutoff) // 100)
            with self._catalog.reading() as reader:
                partly = reader.decisions.blocks(name, range(overdue), limit=_STEP_BLOCKS)
            unexpired = partial(blocks.within, times=range(cutoff, ALL_TIME.stop))
            for block in partly:
                with suppress(ChangedMeanwhileError):
                    is_changed |= bool(rewriting.replace(self._catalog, name, [block], unexpired))
        if is_changed or is_behind:
            self._catalog.store.erase_log()
        return is_behind

    def _index(self, name: str, finished: Sequence[Block]) -> bool:
        """Make one run, if there are blocks enough. Returns whether it did."""
        ids, rows = [], 0
        for block in finished:
            ids.append(block.id)
            rows += block.rows
            if len(ids) == _RUN_BLOCKS or rows >= _RUN_ROWS:
                break
        else:
            return False
        with self._catalog.reading() as reader:
            checksums = reader.decisions.read(ids, "checksums")
        if len(checksums) == len(ids):
            buckets = index.buckets(checksums)
            with self._catalog.changing_decisions() as decisions:
                decisions.lock(name)
                if sum(block.run is None for block in decisions.blocks_by_id(ids)) == len(ids):
                    decisions.add_run(name, ids, buckets)
        return True


def _groups(loose: Sequence[Block]) -> Iterator[tuple[list[Block], bool]]:
    """Blocks that may become one, and whether no more can join them."""
    today, gathering = time.time_ns() // DAY, defaultdict(list)
    totals: dict[tuple[int, int], tuple[int, int]] = {}
    for block in loose:
        if block.rows >= FULL_ROWS or block.size >= FULL_BYTES:
            yield [block], True
            continue
        key = block.version, block.first_time // DAY
        gathering[key].append(block)
        rows, size = totals.get(key, (0, 0))
        totals[key] = rows, size = rows + block.rows, size + block.size
        if rows >= FULL_ROWS or size >= 2 * FULL_BYTES or len(gathering[key]) == _MOST_MERGED:
            del totals[key]
            yield gathering.pop(key), True
    for (_, day), group in gathering.items():
        yield group, day < today
