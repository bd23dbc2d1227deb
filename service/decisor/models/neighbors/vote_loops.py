"""The labels that no close call affects, in one compiled loop. `Vote` decides the other queries."""

import numpy as np

from decisor.engine.jit import array, compiled, inlined
from decisor.models.neighbors.loop_helpers import keep_least, norm_power, root
from decisor.table.base import Floats, Indices

_LEAST, _MOST = 1e-130, 1e130  # between them, squares neither underflow nor overflow


@inlined
def _leader(votes: Indices, labels: Indices, count: int, k: int, weighted: bool) -> int:
    """The class that wins among any k of the `count` listed examples, or -1."""
    best, runner_up = labels[0], 0
    for at in range(count):
        best = labels[at] if votes[labels[at]] > votes[best] else best
    for at in range(count):
        runner_up = runner_up if labels[at] == best else max(runner_up, votes[labels[at]])
    others = votes[-1] - votes[best]
    return int(best) if (others == 0 if weighted else k - others > runner_up) else -1


@inlined
def _nearest_leader(
    votes: Indices, labels: Indices, distances: Floats, count: int, window: float
) -> int:
    """Of the classes with the most votes, the one whose example is clearly the nearest, or -1."""
    best = 0
    for at in range(count):
        if (votes[labels[at]], -distances[at]) > (votes[labels[best]], -distances[best]):
            best = at
    for at in range(count):
        is_rival = labels[at] != labels[best] and votes[labels[at]] == votes[labels[best]]
        if is_rival and distances[at] <= distances[best] + window:
            return -1
    return int(labels[best])


@compiled(
    *(array(np.float64, 2), array(np.intp), array(np.intp), np.intp),
    *(np.float64, np.intp, np.bool_, np.bool_, np.float64),
    *(array(np.float64, 2), array(np.float64), array(np.intp), array(np.intp)),
)
def clear_winners(
    points: Floats,
    classes: Indices,
    multiplicity: Indices,
    class_count: int,
    order: float,
    k: int,
    weighted: bool,
    first: bool,
    ratio: float,
    queries: Floats,
    margins: Floats,
    rows: Indices,
    ids: Indices,
) -> Indices:
    """Each query's class, or -1. `rows` and `ids` are the shortlist. No index is checked.

    A distance's tie margin is `ratio` times it, plus the query's entry of `margins`.
    """
    winners = np.full(len(queries), -1)
    votes = np.zeros(class_count + 1, np.intp)  # the last entry is their sum
    labels, distances = np.empty(len(ids), np.intp), np.empty(len(ids))
    gaps, heap, end = np.empty(points.shape[1]), np.empty(k), 0
    while end < len(rows):
        start, row = end, rows[end]
        while end < len(rows) and rows[end] == row:
            end += 1
        count = end - start
        for at in range(count):
            labels[at] = classes[ids[start + at]]
            votes[labels[at]] += multiplicity[ids[start + at]]
            votes[-1] += multiplicity[ids[start + at]]
        winner = _leader(votes, labels, count, k, weighted)

        if winner < 0:
            heap[:] = np.inf
            for at in range(count):
                source = ids[start + at]
                for column in range(len(gaps)):
                    gaps[column] = queries[row, column] - points[source, column]
                distances[at] = min(root(norm_power(gaps, order), order), _MOST)
                keep_least(heap, distances[at])
            kth = heap[0]
            # `Vote` rounds differently, but distances that it finds tied are within three margins.
            window = 3 * (kth * ratio + margins[row]) + _LEAST
            for at in range(count):
                if distances[at] > kth + window:
                    votes[labels[at]] -= multiplicity[ids[start + at]]
                    votes[-1] -= multiplicity[ids[start + at]]
            winner = _leader(votes, labels, count, k, weighted) if kth < _MOST else -1
            if winner < 0 and kth < _MOST and votes[-1] == k and not (weighted or first):
                winner = _nearest_leader(votes, labels, distances, count, window)

        winners[row], votes[-1] = winner, 0
        for at in range(count):
            votes[labels[at]] = 0
    return winners
