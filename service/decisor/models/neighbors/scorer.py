"""The base of the k-NN and minimum-distance scorers, which both search labelled points."""

import threading
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from decisor.engine.parallel import check_stop
from decisor.engine.result import Label
from decisor.engine.scorer import Block, Mask, Requested, Scorer, Scores
from decisor.features.encoder import Encoder
from decisor.models.neighbors.distances import (
    ORDERS,
    Metric,
    metric_distances,
    tie_margins,
    tie_ratio,
    unit_vectors,
)
from decisor.models.neighbors.duplicates import Duplicates, deduplicate
from decisor.models.neighbors.input_rounding import InputRounding
from decisor.models.neighbors.search import Neighbors, Search, loader
from decisor.models.neighbors.shortlist import Shortlist, max_candidates, suits_tree
from decisor.models.neighbors.tally import VoteTally
from decisor.table.base import Floats, Indices


class Prepared(NamedTuple):
    duplicates: Duplicates
    rounding: InputRounding
    search: Search


class NeighborScorer(Scorer):
    k = 1
    weighted = False
    first = False  # of two examples at the same distance, the earlier counts as nearer
    has_clear_winner = True
    unshared_rows = 11  # each thread would read all the examples, to save little
    row_ids: Sequence[str | None] = ()

    def __init__(
        self,
        points: Floats,
        labels: Sequence[Label],
        classes: Sequence[Label],
        metric: Metric,
        encoder: Encoder,
    ) -> None:
        self.points, self.class_names, self.metric, self.encoder = points, classes, metric, encoder
        places = {label: place for place, label in enumerate(classes)}
        self.classes = np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))
        self.order, self.width = ORDERS[metric], int(points.shape[1])
        self._prepared: Prepared | None = None
        self._vote_arguments: tuple[Any, ...] = ()  # none if a distance could overflow
        self._lock = threading.Lock()

        count = len(points)
        self._scan_work: float = count * (self.width + 8) * (0.3 if self.order == 2 else 0.6)
        if suits_tree(count, self.width, self.order, self.k):
            self._scan_work = min(self._scan_work, 1000 * 2**self.width)
        self._row_work = self._scan_work + 5000 + self.k * (1500 + 30 * self.width)
        memory = min(2**22 // min(count, max_candidates(count, self.k)), 2**21 // len(classes))
        self.block_rows = max(1, min(memory, 2**20 // self.width, 4096))
        self.block_rows = min(self.block_rows, max(128, int(5e9 / self._row_work)))
        label_bytes = sum(len(str(label)) for label in classes) // len(classes)
        self.explanation_bytes = self.k * (60 + label_bytes)

    def name_rows(self, ids: Sequence[str | None]) -> None:
        """Have explanations give each neighbour's id."""
        self.row_ids = ids
        self.explanation_bytes += self.k * (8 + max(len(each or "") for each in ids))

    def identify(self, index: int) -> dict[str, Any]:
        """What else an explanation says of an example, so that a person can recognise it."""
        return {"id": self.row_ids[index]} if self.row_ids else {}

    @abstractmethod
    def decide(self, x: Floats, found: Neighbors, requested: Requested) -> Scores:
        """Apply the rule to encoded rows and their neighbours. Sets `eliminated` and `guess`."""

    @abstractmethod
    def explain(self, neighbors: list[dict[str, Any]], tied: int) -> dict[str, Any]:
        """One row's explanation. `tied` more examples are as near as the last of `neighbors`."""

    @property
    def prepared(self) -> Prepared:
        if self._prepared is None:
            with self._lock, np.errstate(all="ignore"):
                if self._prepared is None:
                    self._prepared = self._build()
        return self._prepared

    def _build(self) -> Prepared:
        points = np.ascontiguousarray(self.searched(self.points))
        duplicates = deduplicate(self.points, self.k, None if self.first else self.classes)
        search = Search(points, np.flatnonzero(duplicates.multiplicity), self.order, self.k)
        rounding = InputRounding(self.points, self.metric, self.encoder)
        if np.vdot(points, points) < np.inf:
            examples = points, self.classes, duplicates.multiplicity, len(self.class_names)
            rule = float(self.order), self.k, self.weighted, self.first
            self._vote_arguments = *examples, *rule, tie_ratio(self.width)
        return Prepared(duplicates, rounding, search)

    def prepare(self) -> None:
        _ = self.prepared

    def searched(self, vectors: Floats) -> Floats:
        return unit_vectors(vectors) if self.metric == "cosine" else vectors

    @property
    def nbytes(self) -> int:
        per_cell = 28 if self.metric == "cosine" else 20  # with a scan, and the tree behind it
        return len(self.points) * (per_cell * self.width + 80)

    def work(self, rows: int, requested: Requested) -> float:
        # A scan reads every example from memory, even for a single row.
        build = 0 if self._prepared else 200 * self.points.size
        return build + 10 * self._scan_work + rows * self._row_work

    def tally(self, rows: Indices, ids: Indices, queries: int) -> VoteTally:
        return VoteTally(rows, self.classes[ids], queries, len(self.class_names))

    def blank(self, rows: int) -> Floats:
        """Placeholder scores, for a request that does not read them."""
        return np.zeros((rows, len(self.class_names)))

    def score(self, block: Block, requested: Requested) -> Scores:
        x = np.ascontiguousarray(block.x)
        _, rounding, search = self.prepared
        queries, rows = self.searched(x), np.arange(len(x))
        result = self._unscored(len(x), requested)
        if self.metric == "cosine" and (zero := np.isnan(queries[:, 0])).any():
            mark_out_of_range(result, zero)
            if zero.all():
                return result
            rows, x, queries = rows[~zero], x[~zero], queries[~zero]
        slack = rounding.max_slack(x)
        pairs = search.shortlist(queries, slack)

        needs_more = requested.numbers or requested.distance or requested.explanation
        if self._has_compiled_vote and not needs_more and block.max_norm < np.inf:
            winners = self._clear_winners(queries, slack, pairs)
            clear = winners >= 0
            _set_winners(result, rows[clear], winners[clear])
            if clear.all():
                return result
            rows, x, queries, pairs = rows[~clear], x[~clear], queries[~clear], pairs.among(~clear)

        for some, found in search.find(queries, rounding.slack(x), pairs):
            check_stop(block.stop)
            if len(found.kth) == len(block.x):
                return self._score(x, found, requested)
            _copy_rows(result, rows[some], self._score(x[some[: len(found.kth)]], found, requested))
        return result

    @np.errstate(all="ignore")
    def clear_winner(self, row: Floats) -> int:
        _, rounding, search = self.prepared
        if not self._has_compiled_vote:
            return -1
        query, slack = np.ascontiguousarray(self.searched(row)), rounding.max_slack(row)
        if not np.vdot(query, query) < np.inf:
            return -1
        return int(self._clear_winners(query, slack, search.shortlist(query, slack))[0])

    @property
    def _has_compiled_vote(self) -> bool:
        return bool(self._vote_arguments and loader.module)

    def _clear_winners(self, queries: Floats, slack: Floats, pairs: Shortlist) -> Indices:
        """A quick way to most labels. The other queries get -1."""
        arguments = *self._vote_arguments, queries, tie_margins(0.0, slack, self.width), *pairs
        winners: Indices = loader.module.clear_winners(*arguments)
        return winners

    def _score(self, x: Floats, found: Neighbors, requested: Requested) -> Scores:
        scores = self.decide(x, found, requested)
        mark_out_of_range(scores, found.kth + found.margin == np.inf)
        if requested.distance:
            scores.distance, scores.distance_errors = self._nearest(x, found)
        if requested.explanation:
            scores.explanation = self._explanations(found, requested)
        return scores

    def _nearest(self, x: Floats, found: Neighbors) -> tuple[Floats, Floats]:
        nearest = np.minimum.reduceat(found.distances, found.rows.searchsorted(np.arange(len(x))))
        errors = 0.4 * tie_margins(nearest, found.slack, self.width)
        distances = metric_distances(nearest, self.metric)
        if self.metric == "cosine":
            return distances, errors * (nearest + errors)
        # A distance of exactly 2 is not above a limit of 2.
        errors[self.prepared.rounding.distance_is_exact(x, found, nearest)] = 0
        return distances, errors

    def _explanations(self, found: Neighbors, requested: Requested) -> list[dict[str, Any]]:
        rows, count = found.rows, len(found.kth)
        at_kth = found.distances >= (found.kth - found.margin)[rows]
        ranked = np.lexsort((np.where(at_kth, np.inf, found.distances), rows))
        best = ranked[rows.searchsorted(np.arange(count))[:, None] + np.arange(self.k)].ravel()
        ids = found.ids[best]
        if not requested.sees_training_data:  # only the labels, in the order of the classes
            classes = np.sort(self.classes[ids].reshape(count, self.k)).tolist()
            return [
                self.explain([{"label": self.class_names[c]} for c in row], 0) for row in classes
            ]
        neighbors = [
            {"index": index, "label": self.class_names[label], "distance": distance}
            for index, label, distance in zip(
                ids.tolist(),
                self.classes[ids].tolist(),
                metric_distances(found.distances[best], self.metric).tolist(),
                strict=True,
            )
        ]
        for neighbor, index in zip(neighbors, ids.tolist(), strict=True):
            neighbor.update(self.identify(index))
        examples = np.bincount(rows, self.prepared.duplicates.multiplicity[found.ids])
        return [
            self.explain(neighbors[row * self.k : (row + 1) * self.k], more)
            for row, more in enumerate((examples.astype(np.intp) - self.k).tolist())
        ]

    def _unscored(self, rows: int, requested: Requested) -> Scores:
        return Scores(
            self.blank(rows),
            self.blank(rows) if requested.numbers else 0.0,
            eliminated=np.ones((rows, len(self.class_names)), np.bool_),
            guess=np.zeros(rows, np.intp),
            distance=np.zeros(rows),
            distance_errors=np.zeros(rows),
            explanation=[{}] * rows if requested.explanation else None,
        )


def mark_out_of_range(scores: Scores, rows: Mask) -> None:
    """Mark rows whose distances overflow, or that are all zeros under the cosine metric."""
    assert scores.eliminated is not None
    scores.values[rows], scores.eliminated[rows] = np.nan, False


def _set_winners(scores: Scores, rows: Indices, winners: Indices) -> None:
    assert scores.eliminated is not None
    assert scores.guess is not None
    scores.guess[rows], scores.eliminated[rows, winners] = winners, False


def _copy_rows(result: Scores, rows: Indices, part: Scores) -> None:
    """Copy `part` into `rows` of `result`. If `part` has one row, it serves for all of them."""
    for name in ("values", "errors", "eliminated", "guess", "distance", "distance_errors"):
        if isinstance(given := getattr(part, name), np.ndarray):
            getattr(result, name)[rows] = given
    if result.explanation and part.explanation:
        for place, row in enumerate(rows.tolist()):
            result.explanation[row] = part.explanation[place % len(part.explanation)]
