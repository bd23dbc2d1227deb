"""What the two scorers share: labelled points, searched in the model's metric."""

import threading
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from decisor.engine.parallel import check_stop
from decisor.engine.result import Label
from decisor.engine.scorer import Block, Requested, Scorer, Scores
from decisor.features.encoder import Encoder
from decisor.models.neighbors.ballot import Ballot
from decisor.models.neighbors.copies import Copies, thin
from decisor.models.neighbors.metrics import ORDERS, Mask, Metric, directions, margins, reported
from decisor.models.neighbors.precision import Precision
from decisor.models.neighbors.screen import FEW_QUERIES
from decisor.models.neighbors.search import Found, Search, suits_tree
from decisor.models.neighbors.shortlist import Shortlist, crowd
from decisor.table.base import Floats, Indices


class Prepared(NamedTuple):
    points: Floats  # as searched: unit vectors, for cosine
    copies: Copies
    precision: Precision
    search: Search


class ExampleScorer(Scorer):
    k = 1
    weighted = False
    first = False  # of level examples, the earlier is the nearer
    unshared_rows = FEW_QUERIES

    def __init__(
        self,
        points: Floats,
        labels: Sequence[Label],
        classes: Sequence[Label],
        metric: Metric,
        encoder: Encoder,
    ) -> None:
        self.points, self.names, self.metric, self.encoder = points, classes, metric, encoder
        places = {label: place for place, label in enumerate(classes)}
        self.classes = np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))
        self.order, self.width = ORDERS[metric], int(points.shape[1])
        self._prepared: Prepared | None = None
        self._safe_size = 0.0  # of queries whose distances cannot overflow
        self._lock = threading.Lock()

        count = len(points)
        self._scan: float = count * (self.width + 8) * (0.3 if self.order == 2 else 4)
        if suits_tree(count, self.width, self.order, self.k):
            self._scan = min(self._scan, 4000 * 2**self.width)
        self._per_row = self._scan + 5000 + self.k * (1500 + 30 * self.width)
        memory = min(2**22 // min(count, crowd(count, self.k)), 2**21 // len(classes))
        self.block_rows = max(1, min(memory, 2**20 // self.width, 4096))
        self.block_rows = min(self.block_rows, max(128, int(5e9 / self._per_row)))
        label_bytes = sum(len(str(label)) for label in classes) // len(classes)
        self.explanation_bytes = self.k * (60 + label_bytes)

    @abstractmethod
    def decide(self, x: Floats, found: Found, requested: Requested) -> Scores:
        """Apply the rule to encoded rows and their neighbours. Sets `eliminated` and `guess`."""

    @abstractmethod
    def explain(self, neighbors: list[dict[str, Any]], tied: int) -> dict[str, Any]:
        """`tied` more examples are level with the last of `neighbors`."""

    @property
    def prepared(self) -> Prepared:
        if self._prepared is None:
            with self._lock, np.errstate(all="ignore"):
                if self._prepared is None:
                    self._prepared = self._build()
        return self._prepared

    def _build(self) -> Prepared:
        points = self.searched(self.points)
        if np.isfinite(np.vecdot(points, points)).all():
            self._safe_size = np.inf
        copies = thin(self.points, self.k, None if self.first else self.classes)
        search = Search(points, np.flatnonzero(copies.stands_for), self.order, self.k)
        return Prepared(points, copies, Precision(self.points, self.metric, self.encoder), search)

    def prepare(self) -> None:
        _ = self.prepared

    def searched(self, vectors: Floats) -> Floats:
        return directions(vectors) if self.metric == "cosine" else vectors

    @property
    def nbytes(self) -> int:
        per_cell = 24 if self.metric == "cosine" else 16  # with the largest of the indexes
        return len(self.points) * (per_cell * self.width + 80)

    def work(self, rows: int, requested: Requested) -> float:
        # However few the rows, a scan reads every example from memory.
        build = 0 if self._prepared else 200 * self.points.size
        return build + 10 * self._scan + rows * self._per_row

    def ballot(self, rows: Indices, ids: Indices, queries: int) -> Ballot:
        return Ballot(rows, self.classes[ids], queries, len(self.names))

    def blank(self, rows: int) -> Floats:
        """Values for a request that reads none."""
        return np.zeros((rows, len(self.names)))

    def score(self, block: Block, requested: Requested) -> Scores:
        x = np.ascontiguousarray(block.x)
        _, _, precision, search = self.prepared
        queries, rows = self.searched(x), np.arange(len(x))
        whole = self._unscored(len(x), requested)
        if self.metric == "cosine" and (zero := np.isnan(queries[:, 0])).any():
            _withdraw(whole, zero)
            if zero.all():
                return whole
            rows, x, queries = rows[~zero], x[~zero], queries[~zero]
        pairs = search.shortlist(queries, precision.most_slack(x))

        if (
            not (requested.numbers or requested.distance or requested.explanation)
            and block.max_norm < self._safe_size
        ):
            clear, winners = self._foregone(pairs, len(x))
            _award(whole, rows[clear], winners[clear])
            if clear.all():
                return whole
            rows, x, queries, pairs = rows[~clear], x[~clear], queries[~clear], pairs.among(~clear)

        for some, found in search.find(queries, precision.slack(x), pairs):
            check_stop(block.stop)
            if len(found.kth) == len(block.x):
                return self._score(x, found, requested)
            _put(whole, rows[some], self._score(x[some[: len(found.kth)]], found, requested))
        return whole

    def _foregone(self, pairs: Shortlist, count: int) -> tuple[Mask, Indices]:
        """The queries that one class wins whichever k of their shortlist vote, and that class."""
        ballot = self.ballot(*pairs, count)
        listed = ballot.sums(self.prepared.copies.stands_for[pairs.ids])
        top, winners = listed.max(axis=1), listed.argmax(axis=1)
        others = listed.sum(axis=1) - top
        listed[np.arange(count), winners] = 0
        clear = others == 0 if self.weighted else self.k - others > listed.max(axis=1)
        return clear & (top > 0), ballot.named(winners)

    def _score(self, x: Floats, found: Found, requested: Requested) -> Scores:
        scores = self.decide(x, found, requested)
        _withdraw(scores, found.kth + margins(found.kth, found.slack, self.width) == np.inf)
        if requested.distance:
            scores.distance, scores.distance_errors = self._nearest(x, found)
        if requested.explanation:
            scores.explanation = self._explanations(found, requested)
        return scores

    def _nearest(self, x: Floats, found: Found) -> tuple[Floats, Floats]:
        nearest = np.minimum.reduceat(found.distances, found.rows.searchsorted(np.arange(len(x))))
        errors = 0.4 * margins(nearest, found.slack, self.width)
        distances = reported(nearest, self.metric)
        if self.metric == "cosine":
            return distances, errors * (nearest + errors)
        # A distance of exactly 2 is not above a limit of 2.
        errors[self.prepared.precision.whole(x, found, nearest)] = 0
        return distances, errors

    def _explanations(self, found: Found, requested: Requested) -> list[dict[str, Any]]:
        rows, count = found.rows, len(found.kth)
        edge = found.distances >= (found.kth - margins(found.kth, found.slack, self.width))[rows]
        ranked = np.lexsort((np.where(edge, np.inf, found.distances), rows))
        best = ranked[rows.searchsorted(np.arange(count))[:, None] + np.arange(self.k)].ravel()
        ids = found.ids[best]
        if not requested.sees_training_data:  # only the labels, in the order of the classes
            classes = np.sort(self.classes[ids].reshape(count, self.k)).tolist()
            return [self.explain([{"label": self.names[c]} for c in row], 0) for row in classes]
        neighbors = [
            {"index": index, "label": self.names[label], "distance": distance}
            for index, label, distance in zip(
                ids.tolist(),
                self.classes[ids].tolist(),
                reported(found.distances[best], self.metric).tolist(),
                strict=True,
            )
        ]
        tied = (
            np.bincount(rows, self.prepared.copies.stands_for[found.ids]).astype(np.intp) - self.k
        )
        return [
            self.explain(neighbors[row * self.k : (row + 1) * self.k], more)
            for row, more in enumerate(tied.tolist())
        ]

    def _unscored(self, rows: int, requested: Requested) -> Scores:
        return Scores(
            self.blank(rows),
            self.blank(rows) if requested.numbers else 0.0,
            eliminated=np.ones((rows, len(self.names)), np.bool_),
            guess=np.zeros(rows, np.intp),
            distance=np.zeros(rows),
            distance_errors=np.zeros(rows),
            explanation=[{}] * rows if requested.explanation else None,
        )


def _withdraw(scores: Scores, rows: Mask) -> None:
    """Rows that have no distances: they overflow, or under cosine the row is all zeros."""
    assert scores.eliminated is not None
    scores.values[rows], scores.eliminated[rows] = np.nan, False


def _award(scores: Scores, rows: Indices, winners: Indices) -> None:
    assert scores.eliminated is not None
    assert scores.guess is not None
    scores.guess[rows], scores.eliminated[rows, winners] = winners, False


def _put(whole: Scores, rows: Indices, part: Scores) -> None:
    """Copy in a part, which has one row for each of `rows`, or one for them all."""
    for name in ("values", "errors", "eliminated", "guess", "distance", "distance_errors"):
        if isinstance(given := getattr(part, name), np.ndarray):
            getattr(whole, name)[rows] = given
    if whole.explanation and part.explanation:
        for place, row in enumerate(rows.tolist()):
            whole.explanation[row] = part.explanation[place % len(part.explanation)]
