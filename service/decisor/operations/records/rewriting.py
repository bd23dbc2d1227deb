"""Changing stored blocks. The work is done on a copy, and the lock is held only to swap it in."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from decisor.operations.catalog import Catalog
from decisor.operations.records import blocks
from decisor.operations.records.blocks import Stored, codec_of
from decisor.store.decisions import Block, Decisions


class ChangedMeanwhileError(Exception):
    """Another thread or replica replaced a block, or its outcomes, after it had been read."""


def read(catalog: Catalog, chosen: Sequence[Block], samples: bool = True) -> list[Stored]:
    with catalog.reading() as reader:
        _check_exist(reader.decisions, chosen)
        return blocks.fetch(reader.decisions, chosen, samples)


@contextmanager
def unless_changed(catalog: Catalog, name: str, old: Sequence[Stored]) -> Iterator[Decisions]:
    with catalog.changing_decisions() as decisions:
        decisions.lock(name)
        _check_exist(decisions, [each.block for each in old])
        outcomes = decisions.read([each.block.id for each in old], "outcomes")
        if any(outcomes.get(each.block.id) != each.outcomes for each in old):
            raise ChangedMeanwhileError
        yield decisions


def replace(
    catalog: Catalog,
    name: str,
    chosen: Sequence[Block],
    change: Callable[[pa.Table], pa.Table] = lambda rows: rows,
) -> int:
    """Make one block of these blocks' rows, after `change`. Returns how many rows it took out."""
    old, version = read(catalog, chosen), chosen[0].version
    before = blocks.joined(each.rows() for each in old)
    rows, new = change(before), None
    if len(old) == 1 and len(rows) == len(before):
        return 0
    if len(rows):
        summary = codec_of(catalog.load(name, version).classifier).summary(rows)
        new = blocks.packed(name, version, rows, summary)
    with unless_changed(catalog, name, old) as decisions:
        decisions.remove(name, [block.id for block in chosen])
        if new is not None:
            decisions.append(new)
    return len(before) - len(rows)


def _check_exist(decisions: Decisions, chosen: Sequence[Block]) -> None:
    if len(decisions.blocks_by_id([block.id for block in chosen])) < len(chosen):
        raise ChangedMeanwhileError
