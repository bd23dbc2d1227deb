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
from decisor.operations.records.selection import kept_times
from decisor.operations.write_options import WriteOptions
from decisor.store.decisions import ALL_TIME, DAY, Block, Decisions

_FEWEST_MERGED, _MOST_MERGED = 16, 500  # blocks
_RUN_BLOCKS, _RUN_ROWS = 64, 250_000  # either makes a run of the index
_STEP_BYTES, _STEP_BLOCKS = MIB // 2, 100  # deleted in one transaction
_REST_PER_WORK = 3  # after a deletion, so that most commits find the database free
_EXPIRY_SECONDS = 1.0  # of deleting, before the other work gets its turn


def tidy(catalog: Catalog, name: str) -> bool:
    """Returns whether there is more to do at once."""
    # Expiry comes first, since merging fails on a full disk, from which expiry is a way out.
    is_expiring = _expire(catalog, name)
    with catalog.reading() as reader:
        unindexed = reader.decisions.unindexed(name)
    finished = []
    for group, is_complete in _groups(unindexed):
        if len(group) == 1 and is_complete:
            finished += group
        elif len(group) >= (2 if is_complete else _FEWEST_MERGED):
            with suppress(ChangedMeanwhileError):
                rewriting.replace(catalog, name, group)
    return is_expiring or _index(catalog, name, finished)  # not blocks that are about to go


def purge(catalog: Catalog, name: str, options: WriteOptions) -> None:
    """Delete a model with its decisions. Most go first, in steps, so that others can record."""
    with catalog.reading() as reader:
        options.check(find_state(reader, name))
    now = time.time_ns()
    while _delete_before(catalog, name, now):
        pass
    catalog.delete(name, options, purge=True)


def _delete_before(catalog: Catalog, name: str, cutoff: int) -> bool:
    """Delete a few of the blocks whose rows are all older than `cutoff`, if there are any."""
    with catalog.reading() as reader:
        old = reader.decisions.blocks(name, range(cutoff), limit=_STEP_BLOCKS)
    step, size = [], 0
    for block in old:
        if block.last_time < cutoff and size < _STEP_BYTES:
            step.append(block.id)
            size += block.size
    if step:
        began = time.monotonic()
        catalog.store.change_decisions(name, lambda store: store.remove(name, step), deletes=True)
        time.sleep(min(_REST_PER_WORK * (time.monotonic() - began), _EXPIRY_SECONDS))
    return bool(step)


def _expire(catalog: Catalog, name: str) -> bool:
    """Delete expired decisions for a while. Returns whether there are more."""
    with catalog.reading() as reader:
        cutoff = kept_times(find_state(reader, name)).start
    if not cutoff:
        return False
    deadline, is_changed = time.monotonic() + _EXPIRY_SECONDS, False
    while _delete_before(catalog, name, cutoff):
        is_changed = True
        if time.monotonic() > deadline:
            catalog.store.erase_log()
            return True
    # A block that has partly expired is rewritten only now and then: once its oldest row is
    # overdue by half an hour, or by a hundredth of the time that decisions are kept.
    overdue = cutoff - min(DAY // 48, (time.time_ns() - cutoff) // 100)
    with catalog.reading() as reader:
        partly = reader.decisions.blocks(name, range(overdue), limit=_STEP_BLOCKS)
    unexpired = partial(blocks.within, times=range(cutoff, ALL_TIME.stop))
    for block in partly:
        with suppress(ChangedMeanwhileError):
            is_changed |= bool(rewriting.replace(catalog, name, [block], unexpired))
    if is_changed:
        catalog.store.erase_log()
    return False


def _index(catalog: Catalog, name: str, finished: Sequence[Block]) -> bool:
    """Make one run of the index, if there are enough blocks. Returns whether there were."""
    ids, rows = [], 0
    for block in finished:
        ids.append(block.id)
        rows += block.rows
        if len(ids) == _RUN_BLOCKS or rows >= _RUN_ROWS:
            break
    else:
        return False
    with catalog.reading() as reader:
        checksums = reader.decisions.read(ids, "checksums")

    def add_run(decisions: Decisions) -> None:
        if sum(block.run is None for block in decisions.blocks_by_id(ids)) == len(ids):
            decisions.add_run(name, ids, buckets)

    if len(checksums) == len(ids):
        buckets = index.buckets(checksums)
        catalog.store.change_decisions(name, add_run)
    return True


def _groups(unindexed: Sequence[Block]) -> Iterator[tuple[list[Block], bool]]:
    """Blocks that may become one, and whether no more can join them."""
    today, gathering = time.time_ns() // DAY, defaultdict(list)
    totals: dict[tuple[int, int], tuple[int, int]] = {}
    for block in unindexed:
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
