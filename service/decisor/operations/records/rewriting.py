"""Changing stored blocks. The work is done on a copy, and the lock is held only to swap it in."""

from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from decisor.errors import UnavailableError
from decisor.operations.catalog import Catalog
from decisor.operations.names import find_state
from decisor.operations.records import blocks, index
from decisor.operations.records.blocks import Stored
from decisor.operations.records.listing import no_decision
from decisor.operations.records.recorded_version import RecordedVersion
from decisor.store import Author, events
from decisor.store.decisions import Block, Decisions

_ATTEMPTS = 50  # to change blocks that others keep changing


class ChangedMeanwhileError(Exception):
    """Another thread or replica replaced a block, or its outcomes, after it had been read."""


def read(catalog: Catalog, chosen: Sequence[Block], samples: bool = True) -> list[Stored]:
    with catalog.reading() as reader:
        _check_exist(reader.decisions, chosen)
        return blocks.fetch(reader.decisions, chosen, samples)


def check_unchanged(decisions: Decisions, old: Sequence[Stored]) -> None:
    _check_exist(decisions, [each.block for each in old])
    outcomes = decisions.read([each.block.id for each in old], "outcomes")
    if any(outcomes.get(each.block.id) != each.outcomes for each in old):
        raise ChangedMeanwhileError


def _check_exist(decisions: Decisions, chosen: Sequence[Block]) -> None:
    if len(decisions.blocks_by_id([block.id for block in chosen])) < len(chosen):
        raise ChangedMeanwhileError


def replace(
    catalog: Catalog,
    name: str,
    chosen: Sequence[Block],
    keep: Callable[[pa.Table], pa.Table] = lambda rows: rows,
    erased_by: Author | None = None,
) -> int:
    """Make one block of the rows that `keep` leaves of these. Returns how many it took out.

    With `erased_by`, the same transaction adds the event of an erasure.
    """
    old, version = read(catalog, chosen), chosen[0].version
    before = blocks.joined(each.rows() for each in old)
    rows, new = keep(before), None
    removed = len(before) - len(rows)
    if len(old) == 1 and not removed:
        return 0
    if len(rows):
        summary = RecordedVersion.of(catalog.load(name, version).classifier).summary(rows)
        new = blocks.packed(name, version, rows, summary)

    def swap(decisions: Decisions) -> None:
        check_unchanged(decisions, old)
        decisions.remove(name, [block.id for block in chosen])
        if new is not None:
            decisions.append(new)
        if erased_by is not None:  # the event is kept for ever, so it does not hold the id
            events.add(decisions.connection, name, erased_by, "erase_decisions")

    catalog.store.change_decisions(name, swap, deletes=removed > 0)
    return removed


def visit_blocks(
    catalog: Catalog, name: str, ids: Sequence[str], visit: Callable[[Block], None]
) -> None:
    """Call `visit` for each block that may hold these ids, and for any that replaces one."""
    done = set()
    for _ in range(_ATTEMPTS):
        with catalog.reading() as reader:
            find_state(reader, name)
            chosen = index.candidates(reader.decisions, name, ids)
        is_finished = True
        for block in chosen:
            try:
                if block.id not in done:
                    visit(block)
                    done.add(block.id)
            except ChangedMeanwhileError:
                is_finished = False
        if is_finished:
            return
    raise UnavailableError("These decisions keep being changed. Send the request again.")


def erase(catalog: Catalog, name: str, decision: str, author: Author) -> None:
    """Erase every decision with this id."""
    erased = 0

    def without(rows: pa.Table) -> pa.Table:
        return rows.filter(pc.not_equal(rows["id"], decision))

    def visit(block: Block) -> None:
        nonlocal erased
        erased += replace(catalog, name, [block], without, None if erased else author)

    try:
        visit_blocks(catalog, name, [decision], visit)
    finally:  # also with nothing found: an earlier attempt may have been cut short here
        is_clean = catalog.store.erase_log(attempts=10)
    if not is_clean:
        raise UnavailableError(
            "The decisions are deleted, but a long read keeps a copy in the database's log. "
            "It goes when that read ends. Repeat this request until it answers 404."
        )
    if not erased:
        raise no_decision(name, decision)
