"""Finding blocks by the ids in them.

An index row for each decision would cost more than recording it. So each block keeps its ids'
checksums, and those of many blocks are later gathered into a run, split into buckets. A look-up
reads one bucket of each run, and the checksums of the few blocks that are in no run yet.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from decisor.operations.records.checksums import checksums
from decisor.store.decisions import Block, Decisions

_BUCKETS = 256
_ENTRY = np.dtype([("checksum", "<u4"), ("block", "<i8")])


def candidates(decisions: Decisions, name: str, ids: Sequence[str]) -> list[Block]:
    """The blocks that hold any of these ids, and rarely one that only shares a checksum."""
    wanted = np.unique(checksums(ids))
    unindexed = decisions.read([block.id for block in decisions.unindexed(name)], "checksums")
    entries = _entries(unindexed)
    found = set(entries["block"][np.isin(entries["checksum"], wanted)].tolist())
    for bucket in np.unique(wanted % _BUCKETS).tolist():
        entries = np.frombuffer(decisions.bucket(name, bucket), _ENTRY)
        own = wanted[wanted % _BUCKETS == bucket]
        found.update(entries["block"][np.isin(entries["checksum"], own)].tolist())
    return decisions.blocks_by_id(found)


def buckets(by_block: Mapping[int, bytes]) -> dict[int, bytes]:
    """A run of the index, from the checksums of its blocks."""
    entries = _entries(by_block)
    places = (entries["checksum"] % _BUCKETS).astype(np.uint8)
    ends = np.bincount(places, minlength=_BUCKETS).cumsum()
    parts = np.split(entries[places.argsort(kind="stable")], ends[:-1])
    return {bucket: part.tobytes() for bucket, part in enumerate(parts) if len(part)}


def _entries(by_block: Mapping[int, bytes]) -> np.ndarray:
    sums = np.frombuffer(b"".join(by_block.values()), "<u4")
    entries = np.empty(len(sums), _ENTRY)
    entries["checksum"] = sums
    entries["block"] = np.repeat(list(by_block), [len(data) // 4 for data in by_block.values()])
    return entries
