"""What an index promises: a few examples per query, among which its neighbours must be."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from decisor.models.neighbors.metrics import Mask, lengths
from decisor.table.base import Floats, Indices

_SAMPLE = 255


class Shortlist(NamedTuple):
    """Pairs of query and example, in any order. A query that has none is crowded."""

    rows: Indices
    ids: Indices

    def of(self, pairs: Mask) -> "Shortlist":
        (kept,) = pairs.nonzero()
        return Shortlist(self.rows[kept], self.ids[kept])

    def among(self, queries: Mask) -> "Shortlist":
        """The pairs of some queries, numbered as if there were no others."""
        rows, ids = self.of(queries[self.rows])
        return Shortlist((queries.cumsum() - 1)[rows], ids)


def join(parts: list[Shortlist]) -> Shortlist:
    return (
        parts[0] if len(parts) == 1 else Shortlist(*map(np.concatenate, zip(*parts, strict=True)))
    )


def batches(queries: int, most: int) -> list[slice]:
    """Equal spans of at most `most` queries."""
    step = math.ceil(queries / math.ceil(queries / most))
    return [slice(start, start + step) for start in range(0, queries, step)]


class Index(Protocol):
    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        """For each query, every example within two margins of its k-th distance, or none at all."""


def crowd(examples: int, k: int) -> int:
    """The most examples that one query may have on a shortlist."""
    return 16 * k + min(max(examples // 16, 256), 4096)


def frame(points: Floats, ids: Indices) -> tuple[Floats, float]:
    """The middle of the examples, and a power of two that makes their spread about one.

    Both are medians, so that a few wild examples cost the others no precision.
    """
    sample = points[ids[:: 1 + len(ids) // _SAMPLE]]
    center = np.sort(sample, axis=0)[len(sample) // 2]
    spreads = lengths(sample - center, np.inf)
    spreads = np.sort(spreads[spreads > 0])
    exponent = np.frexp(spreads[len(spreads) // 2])[1] if len(spreads) else 0
    return center, 2.0 ** -int(np.clip(exponent, -1000, 1000))
