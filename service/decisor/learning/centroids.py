"""Adding examples to a model of the method `centroid`, which keeps one mean for each class."""

from typing import Any

import numpy as np

from decisor.engine.sparse import SparseRows, stacked
from decisor.models.document import fit_facts
from decisor.models.neighbors.document import LabelledPoints
from decisor.models.neighbors.sparse_fitting import unit_rows, weighted_sums
from decisor.table import Cell
from decisor.table.matching import listing


def centroid_counts(model: LabelledPoints) -> list[int] | None:
    """How many rows each prototype is the mean of, or None if they are not centroids.

    Models from 0.1.0 have only the total, so their classes are taken to be of one size.
    """
    fit, classes = fit_facts(model.metadata), len(model.labels)
    if fit.get("method") != "centroid" or model.kind != "distance":
        return None
    if len(set(model.labels)) < classes:
        return None
    counts, rows = fit.get("counts"), fit.get("rows")
    is_list = isinstance(counts, list) and len(counts) == classes
    if is_list and all(type(count) is int and count > 0 for count in counts or ()):
        return counts
    return [max(1, rows // classes) if type(rows) is int else 1] * classes


def move_centroids(
    model: LabelledPoints,
    document: dict[str, Any],
    old: SparseRows,
    counts: list[int],
    new: SparseRows,
    new_labels: list[Cell],
    notes: list[str],
) -> SparseRows:
    """The means of the old and the new rows. Updates the document's labels and counts."""
    labels: list[Any] = list(dict.fromkeys([*model.labels, *new_labels]))
    places = {label: at for at, label in enumerate(labels)}
    groups = np.array([*range(len(old)), *map(places.__getitem__, new_labels)])
    weights = np.concatenate([counts, np.ones(len(new))])
    totals = np.bincount(groups, weights)
    rows = stacked([old, unit_rows(new) if model.metric == "cosine" else new])
    metadata = document["metadata"]
    fit = metadata["fit"] | {"counts": totals.astype(int).tolist()}
    document.update(labels=labels, metadata=metadata | {"fit": fit})
    if moved := [labels[at] for at in np.flatnonzero(totals[: len(old)] > counts)]:
        notes.append(f"Moved the centroid{'s' * (len(moved) > 1)} of {listing(moved)}.")
    if model.metric == "manhattan":
        notes.append("A fit takes medians for the manhattan metric, but examples are averaged in.")
    return weighted_sums(rows, groups, weights / totals[groups], len(labels))


def set_gains(document: dict[str, Any], centroids: SparseRows, old_counts: list[int]) -> None:
    """Make up for the lower cosines of a centroid of few texts, if examples made or moved it.

    The mean of n unit vectors has the squared norm r + (1 − r)/n, where r is the mean cosine of two
    of them. The second term is noise, and lowers every cosine with the mean. Taking out all of it
    would let a small class take too many rows from the others, so a gain takes out half.
    """
    counts, old = np.array(document["metadata"]["fit"]["counts"]), len(old_counts)
    squares, has_pairs = centroids.squares(), counts > 1
    shared = np.maximum(counts * squares - 1, 0) / np.maximum(counts - 1, 1)
    shared[~has_pairs] = shared[has_pairs].mean() if has_pairs.any() else 1
    factors = np.sqrt(2 * squares / (shared + squares))
    factors /= np.average(factors[:old], weights=old_counts)
    kept = np.flatnonzero(counts[:old] == old_counts)
    factors[kept] = document.get("gains", np.ones(old))[kept]
    document["gains"] = factors.clip(0.5, 2).round(3)
