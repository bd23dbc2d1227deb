"""Duplicate examples. Only as many are searched as can change an answer."""

from typing import NamedTuple

import numpy as np

from decisor.models.neighbors.distances import CHUNK
from decisor.table.base import Floats, Indices


class Duplicates(NamedTuple):
    """Both arrays have one entry per example."""

    original: Indices  # equal for examples that are the same point
    multiplicity: Indices  # how many examples it represents: 0 if another one represents it


def deduplicate(points: Floats, keep: int, classes: Indices | None) -> Duplicates:
    """Keep the first `keep` copies of a point. With `classes`, one per class counts the rest."""
    original = np.arange(len(points))
    count = np.ones(len(points), np.intp)
    hashes = _hashes(points)
    ranked = np.sort(hashes)
    shared = ranked[1:][ranked[1:] == ranked[:-1]]
    if not len(shared):
        return Duplicates(original, count)

    # Sorting indices is slow, so it is done only for hashes that begin as a shared one does.
    bits = len(points).bit_length()
    is_wanted = np.zeros(2**bits, np.bool_)
    is_wanted[shared >> (64 - bits)] = True
    order = np.flatnonzero(is_wanted[hashes >> (64 - bits)])
    order = order[np.argsort(hashes[order], kind="stable")]
    ranked, repeats = hashes[order], np.zeros(len(order), np.bool_)
    suspects = np.flatnonzero(ranked[1:] == ranked[:-1]) + 1
    for part in np.array_split(suspects, 1 + len(suspects) * points.shape[1] // CHUNK):
        repeats[part] = (points[order[part]] == points[order[part - 1]]).all(axis=1)
    places = np.arange(len(order))
    starts = np.maximum.accumulate(np.where(repeats, 0, places))
    original[order] = order[starts]

    rest = order[places - starts >= keep]
    count[rest] = 0
    if classes is not None:
        groups = original[rest] * (classes.max() + 1) + classes[rest]
        _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
        count[rest[first]] = sizes
    return Duplicates(original, count)


def _hashes(points: Floats) -> np.ndarray[tuple[int], np.dtype[np.uint64]]:
    width = points.shape[1]
    weights = np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) * 2 + 1
    hashes = np.empty(len(points), np.uint64)
    step = max(1, CHUNK // width)
    for start in range(0, len(points), step):
        bits = (points[start : start + step] + 0.0).view(np.uint64)  # adding 0 turns −0 into 0
        bits ^= bits >> 32  # small integers differ only in their high bits
        hashes[start : start + step] = np.einsum("ij,j->i", bits, weights)
    return hashes
