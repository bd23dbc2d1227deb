"""The methods that classify by distance to prototypes or to the training rows."""

from typing import Any

import numpy as np

from decisor.errors import counted
from decisor.models.method import Method
from decisor.models.problem import Problem
from decisor.models.solvers import cluster, solve_each_class
from decisor.table import Floats, Indices

PER_CLASS = 3
_K = 5


def _fit_centroid(problem: Problem) -> dict[str, Any]:
    centers = problem.per_class(lambda rows: _center(_normalised(rows, problem), problem))
    return _distance(problem, np.array(centers), np.arange(len(centers)))


def _fit_prototypes(problem: Problem) -> dict[str, Any]:
    wanted = problem.options.per_class or PER_CLASS

    def centers(index: int) -> Floats:
        return cluster(_normalised(problem.rows_of(index), problem), wanted, problem)

    groups = solve_each_class(centers, problem)
    sizes = np.array([len(group) for group in groups])
    if (short := np.flatnonzero(sizes < wanted)).size:
        problem.note(
            f"There are too few distinct rows for {wanted} prototypes in {problem.named(short)}."
        )
    return _distance(problem, np.vstack(groups), np.repeat(np.arange(len(groups)), sizes))


def _fit_knn(problem: Problem) -> dict[str, Any]:
    samples, labels = problem.matrix(), problem.labels
    if problem.options.metric == "cosine" and not (directed := samples.any(axis=1)).all():
        samples, labels = samples[directed], labels[directed]
        problem.note(
            f"Left out {counted(problem.data.rows - len(labels), 'row')}: all zeros, once "
            "encoded, give cosine no direction."
        )
    if not problem.data.shares_memory(samples):
        samples.flags.writeable = False  # so the document need not copy it
    return knn_settings(problem, len(labels)) | {
        "samples": samples,
        "labels": _labels(problem, labels),
    }


def knn_settings(problem: Problem, examples: int) -> dict[str, Any]:
    if (k := problem.options.k) is None:
        # Odd, and small enough that a typical class can outvote the rest.
        k = min(_K, (int(np.median(problem.counts)) - 1) // 2 * 2 + 1)
        if k < _K:
            problem.note(f"The classes have few rows, so k is {k}.")
    return {
        "kind": "knn",
        "k": min(k, examples),  # a fold has fewer rows than the whole
        **problem.options.given("metric", "weighting", "ties"),
    }


def _distance(problem: Problem, prototypes: Floats, owners: Indices) -> dict[str, Any]:
    return {
        "kind": "distance",
        **problem.options.given("metric"),
        "prototypes": prototypes,
        "labels": _labels(problem, owners),
    }


def _labels(problem: Problem, indices: Indices) -> Any:
    return np.array(problem.classes, dtype=object)[indices].tolist()


def _normalised(rows: Floats, problem: Problem) -> Floats:
    """Under the cosine metric only direction counts, so long rows must not weigh more."""
    if problem.options.metric != "cosine":
        return rows
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths == 0, 1, lengths)


def _center(rows: Floats, problem: Problem) -> Floats:
    center: Floats
    if problem.options.metric == "manhattan":
        center = np.median(rows, axis=0)
    else:
        center = rows[0] + (rows - rows[0]).mean(axis=0)
    return center


METHODS = (
    Method(
        "centroid",
        "nearest class mean",
        _fit_centroid,
        ("metric",),
        has_distance=True,
        one_row_per_class=True,
    ),
    Method(
        "prototypes",
        "several centres for each class",
        _fit_prototypes,
        ("metric", "per_class"),
        has_distance=True,
    ),
    Method(
        "knn",
        "nearest neighbours",
        _fit_knn,
        ("k", "metric", "weighting", "ties"),
        has_probabilities=True,
        has_distance=True,
        one_row_per_class=True,
        max_tested=50_000,  # enough for a standard error of a quarter of a point
    ),
)
