"""The neighbour methods on sparse rows, which a model with text has."""

from typing import Any

import numpy as np

from decisor.engine.sparse import SparseRows
from decisor.fields import refuse_option
from decisor.models.neighbors.fitting import PER_CLASS, knn_settings
from decisor.models.neighbors.sparse_document import sparse_fields
from decisor.models.problem import Problem
from decisor.table import Floats, Indices


def fit_sparse_neighbors(problem: Problem) -> dict[str, Any]:
    options, (rows, labels, metric) = problem.options, _examples(problem)
    if options.method == "knn":
        fields = knn_settings(problem, len(labels)) | {"samples": sparse_fields(rows)}
    else:
        per_class = 1 if options.method == "centroid" else options.per_class or PER_CLASS
        rows = unit_rows(rows) if metric == "cosine" else rows
        rows, labels = _means(rows, labels, per_class, options.seed)
        fields = {"kind": "distance", "prototypes": sparse_fields(rows)}
    return fields | {"metric": metric, "labels": [problem.classes[at] for at in labels.tolist()]}


def _examples(problem: Problem) -> tuple[SparseRows, Indices, str]:
    """The rows, their labels and the metric. Under cosine, only rows that have a direction."""
    metric = problem.options.metric or "cosine"
    if metric not in ("cosine", "euclidean"):
        refuse_option("metric", f"{metric} cannot be used with text. Use cosine or euclidean.")
    encoder, labels = problem.encoder, problem.labels
    rows = encoder.as_sparse(encoder.encode_coded(problem.data.samples(encoder)))
    if metric == "cosine" and len(kept := np.flatnonzero(rows.squares())) < len(labels):
        problem.note(f"Left out the rows with no known n-gram: {len(labels) - len(kept):,}.")
        rows, labels = rows[kept], labels[kept]
    return rows, labels, metric


def unit_rows(rows: SparseRows) -> SparseRows:
    return rows.scaled(rows.squares() ** -0.5)


def weighted_sums(rows: SparseRows, groups: Indices, weights: Floats, count: int) -> SparseRows:
    """For each of `count` groups, the sum of its rows times their weights."""
    from scipy.sparse import csr_array

    mixing = csr_array((weights, (groups, np.arange(len(rows)))), shape=(count, len(rows)))
    sums = mixing @ _scipy(rows)
    sums.sort_indices()
    return SparseRows(
        sums.indptr.astype(np.intp), sums.indices.astype(np.int32), sums.data, rows.width
    )


def _means(
    rows: SparseRows, labels: Indices, per_class: int, seed: int
) -> tuple[SparseRows, Indices]:
    """The means of up to `per_class` clusters of each class, and their labels."""
    clusters = labels * per_class
    for label in np.unique(labels).tolist() if per_class > 1 else ():
        members = np.flatnonzero(labels == label)
        clusters[members] += _clusters(rows[members], per_class, seed)
    used, groups, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    return weighted_sums(rows, groups, 1 / sizes[groups], len(used)), used // per_class


def _clusters(rows: SparseRows, wanted: int, seed: int) -> Any:
    import warnings

    from sklearn.cluster import KMeans

    if len(rows) <= wanted:
        return np.arange(len(rows))
    with warnings.catch_warnings(action="ignore"):  # fewer clusters than wanted will do
        return KMeans(wanted, n_init=1, random_state=seed).fit_predict(_scipy(rows))


def _scipy(rows: SparseRows) -> Any:
    from scipy.sparse import csr_array

    return csr_array((rows.values, rows.columns, rows.starts.astype(np.int32)), shape=rows.shape)
