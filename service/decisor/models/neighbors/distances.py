"""Distances in float64, and how far rounding can move them.

Cosine is searched as the Euclidean distance between unit vectors (the chord). That gives the same
order and loses no digits at small angles: 1 − cos = chord² / 2.
"""

from typing import Literal, TypeAlias

import numpy as np

from decisor.engine.rounding import gamma
from decisor.table.base import Floats, Indices

Metric: TypeAlias = Literal["euclidean", "manhattan", "chebyshev", "cosine"]

ORDERS: dict[Metric, float] = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf, "cosine": 2}
CHUNK = 2**16  # float64 cells that stay in cache between two passes
SAFE_SQUARES = 1e-280  # below it, a sum of squares may have lost terms to underflow
_LEAST = 5e-324


def row_norms(vectors: Floats, order: float) -> Floats:
    """Each row's norm. It overflows only if the norm itself does."""
    if order == 1:
        sums: Floats = np.einsum("ij->i", np.abs(vectors))
        return sums
    if order == np.inf:
        starts = np.arange(0, vectors.size, vectors.shape[1])
        return np.maximum.reduceat(np.abs(vectors).ravel(), starts)  # quicker than max by rows
    wide = vectors.shape[1] >= 32  # from here a BLAS call for each row is faster
    squares = np.vecdot(vectors, vectors) if wide else np.einsum("ij,ij->i", vectors, vectors)
    result: Floats = np.sqrt(squares)
    (unsafe,) = ((squares < SAFE_SQUARES) | (squares == np.inf)).nonzero()
    if len(unsafe):
        _, exponents = np.frexp(row_norms(vectors[unsafe], np.inf))
        scaled = np.ldexp(vectors[unsafe], -exponents[:, None])
        result[unsafe] = np.ldexp(np.sqrt(np.einsum("ij,ij->i", scaled, scaled)), exponents)
    return result


def pair_distances(
    queries: Floats, rows: Indices, points: Floats, ids: Indices, order: float
) -> Floats:
    """The distance from each `queries[rows]` to `points[ids]`, computed from differences."""
    result = np.empty(len(ids))
    step = max(1, CHUNK // points.shape[1])
    for start in range(0, len(ids), step):
        part = slice(start, start + step)
        differences = points.take(ids[part], axis=0)
        differences -= queries if len(queries) == 1 else queries.take(rows[part], axis=0)
        result[part] = row_norms(differences, order)
    return result


def tie_ratio(width: int) -> float:
    """The part of a tie margin that grows with the distance, as a share of it."""
    return 2.5 * gamma(width + 8)


def tie_margins(distances: Floats | float, slack: Floats, width: int) -> Floats:
    """Two distances closer than this margin may be in either order.

    `slack` bounds the error in the query's position. A distance's error is under 0.4 margins.
    """
    return 2.5 * slack + (distances * tie_ratio(width) + 4 * _LEAST)


def unit_vectors(vectors: Floats) -> Floats:
    """Unit vectors; NaN for a row of zeros."""
    sizes = row_norms(vectors, 2)
    units = vectors / sizes[:, None]
    (extreme,) = ((sizes < SAFE_SQUARES) | (sizes == np.inf)).nonzero()
    if len(extreme):
        scaled = vectors[extreme] / row_norms(vectors[extreme], np.inf)[:, None]
        units[extreme] = scaled / row_norms(scaled, 2)[:, None]
    return units


def metric_distances(distances: Floats, metric: Metric) -> Floats:
    """The distances that the search uses, converted to those that the metric defines."""
    return distances * distances / 2 if metric == "cosine" else distances
