"""Neighbours among sparse points, which a model with text has.

An inverted index gives a query's product with every point, and so its distance to each. The rules
then decide as they do for dense points, with those distances standing for the query.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.engine.result import Label
from decisor.engine.rounding import gamma
from decisor.engine.scorer import Block, Landmarks, Mask, Requested, Scores, no_planes
from decisor.engine.sparse import SPARSE_BLOCK_ROWS, SparseRows
from decisor.features.encoder import Encoder
from decisor.features.text.feature import TextFeature
from decisor.models.neighbors.distances import Metric, metric_distances, tie_margins
from decisor.models.neighbors.duplicates import Duplicates
from decisor.models.neighbors.input_rounding import InputRounding
from decisor.models.neighbors.knn import KnnScorer
from decisor.models.neighbors.prototypes import PrototypeScorer
from decisor.models.neighbors.scorer import NeighborScorer, Prepared, mark_out_of_range
from decisor.models.neighbors.search import Neighbors
from decisor.table import Floats

_BLOCK_DISTANCES = 2**19  # the most queries × points in one block
_SHOWN_WORDS = 12  # of an example, in an explanation


class _NoGrid(InputRounding):
    """Distances that come from products are never known to be exactly equal."""

    def __init__(self) -> None:
        pass

    def ties_are_exact(self, x: Floats, found: Neighbors, which: Mask) -> Mask:
        return np.zeros(len(which), np.bool_)


class SparsePoints(NeighborScorer):
    """A mixin that replaces a scorer's search for neighbours. The metric is euclidean or cosine."""

    input = "sparse"
    unshared_rows = 0

    def __init__(
        self,
        points: SparseRows,
        labels: Sequence[Label],
        classes: Sequence[Label],
        metric: Metric,
        encoder: Encoder,
        gains: Floats | None = None,
        **settings: Any,
    ) -> None:
        from decisor.models.neighbors.inverted_index import InvertedIndex, to_distances

        super().__init__(np.zeros((len(points), 1)), labels, classes, metric, encoder, **settings)
        self._rows, self.estimates_rows = points, False
        self.explanation_bytes += self.k * 12 * _SHOWN_WORDS
        self._to_distances, self._squares = to_distances, points.squares()
        if metric == "cosine":
            points = points.scaled(self._squares**-0.5 * (1 if gains is None else gains))
            self._squares = np.ones(len(points))
        self._index = InvertedIndex(points)
        self._longest = int(np.diff(points.starts).max())
        self._bytes = 2 * points.nbytes + self._index.nbytes
        self._row_work = self._index.row_work + 100 * len(points)
        self.block_rows = max(1, min(SPARSE_BLOCK_ROWS, _BLOCK_DISTANCES // len(points)))
        self.score_rows = None
        duplicates = Duplicates(_originals(points), np.ones(len(points), np.intp))
        self._prepared = Prepared(duplicates, _NoGrid(), None)  # type: ignore[arg-type]

    @property
    def nbytes(self) -> int:
        return self._bytes

    def work(self, rows: int, requested: Requested) -> float:
        return rows * self._row_work

    def identify(self, index: int) -> dict[str, Any]:
        """Texts are not stored, so an example is shown by its words with the highest weights."""
        entries = slice(*self._rows.starts[index : index + 2])
        words = self._words[self._rows.columns[entries]]
        words = words[(-self._rows.values[entries]).argsort(kind="stable")]
        shown = list(dict.fromkeys(filter(None, words.tolist())))[:_SHOWN_WORDS]
        return super().identify(index) | {"words": shown}

    @cached_property
    def _words(self) -> NDArray[np.object_]:
        """For each encoded column that counts a single word, that word."""
        words = np.full(self.encoder.width, None, object)
        words[self.encoder.sparse_columns] = [
            term if ngrams.unit == "word" and " " not in term else None
            for feature in self.encoder.features
            if isinstance(feature, TextFeature)
            for ngrams in feature.ngrams
            for term in ngrams.terms or ()
        ]
        return words

    def estimate(self, block: Block, requested: Requested) -> None:
        return None

    def score(self, block: Block, requested: Requested) -> Scores:
        distances, kth, slack = self._distances_to_points(block)
        is_broken = ~np.isfinite(distances.sum(axis=1) + slack)
        # Rows that overflowed get made-up distances without ties, and are marked at the end.
        distances[is_broken] = np.arange(distances.shape[1]) + 1
        kth[is_broken], slack[is_broken] = self.k, 0
        margin = tie_margins(kth, slack, distances.shape[1])
        rows, ids = np.divmod(np.flatnonzero(distances <= (kth + margin)[:, None]), len(self._rows))
        found = Neighbors(rows, ids, distances[rows, ids], kth, slack, margin)
        scores = self._score(distances, found, requested)
        mark_out_of_range(scores, is_broken)
        return scores

    def _distances_to_points(self, block: Block) -> tuple[Floats, Floats, Floats]:
        """The distances (N × points), each row's k-th, and an error bound for those up to it."""
        queries = self.encoder.as_sparse(block)
        squares, scales = queries.squares(), np.ones(len(queries))
        drift: Floats | float = self.encoder.drift_length
        if self.metric == "cosine":
            squares, scales = scales, squares**-0.5
            drift = 2 * drift * scales
        distances = self._index.products(queries)
        kth = self._to_distances(distances, scales, squares, self._squares, self.k)
        # A square is off by at most γ(‖x‖ + ‖z‖)², and ‖z‖ ≤ ‖x‖ + distance.
        roundings = np.diff(queries.starts) + self._longest + 16
        error: Floats = gamma(0) * roundings * (2 * np.sqrt(squares) + kth) ** 2
        return distances, kth, np.fmin(np.sqrt(error), error / distances.min(axis=1)) + drift

    def landmarks(self) -> Landmarks | None:
        return None

    def plane(self, first: int, second: int | None) -> Floats:
        raise no_planes("this model measures distances between texts")


class SparseKnnScorer(SparsePoints, KnnScorer):
    def support(self, block: Block, requested: Requested) -> Floats:
        distances = metric_distances(self._distances_to_points(block)[0], self.metric)
        support = np.full((len(distances), len(self.class_names)), -np.inf)
        for label in np.unique(self.classes).tolist():
            own = np.ascontiguousarray(distances[:, self.classes == label])
            support[:, label] = -np.sort(own)[:, : self.k].mean(axis=1)
        return support


class SparsePrototypeScorer(SparsePoints, PrototypeScorer):
    def prepare(self) -> None:
        pass

    def linear_form(self) -> None:
        return None

    def _distances(self, x: Floats, wanted: Mask) -> Floats:
        order = self.classes.argsort(kind="stable")
        starts = self.classes[order].searchsorted(np.arange(len(self.class_names)))
        return np.minimum.reduceat(x[:, order], starts, axis=1)


def _originals(points: SparseRows) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
    """For each point, the first that has the same entries, by a hash that ignores their order."""
    weights = np.random.default_rng(0).integers(2**63, size=points.width, dtype=np.uint64) * 2 + 1
    bits = points.values.view(np.uint64)
    sums = np.concatenate([np.zeros(1, np.uint64), (bits ^ bits >> 32) * weights[points.columns]])
    _, first, inverse = np.unique(
        np.diff(sums.cumsum()[points.starts]), return_index=True, return_inverse=True
    )
    return first[inverse]
