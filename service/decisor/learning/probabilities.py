"""How good a model's probabilities are: log loss, AUC and calibration."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from decisor.table import Cell, Floats, Indices

_KEPT_CELLS = 2**22  # rows × classes whose probabilities are kept for the AUC
_BINS = 10
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # gives a sure mistake a finite log loss


class ProbabilityTally:
    """Takes probabilities a block of rows at a time, in memory that grows only with the rows.

    A row whose probabilities are NaN, or are never added, counts in none of these figures.
    """

    def __init__(self, truth: Indices, classes: int):
        rows = len(truth)
        self._truth, self._classes = truth, classes
        self._of_truth, self._highest = np.full((2, rows), np.nan)
        self._likeliest = np.zeros(rows, np.intp)
        self._kept_rows = np.arange(rows)
        if classes > 2 and rows * classes > _KEPT_CELLS:
            chosen = np.random.default_rng(0).choice(rows, _KEPT_CELLS // classes, replace=False)
            self._kept_rows = np.sort(chosen)
        self._slots = np.full(rows, -1)
        self._slots[self._kept_rows] = np.arange(len(self._kept_rows))
        self.kept = np.full((len(self._kept_rows), classes), np.nan)  # every row, for two classes

    def add(self, rows: Indices, probabilities: Floats, known: Indices | None = None) -> None:
        """A row numbered -1 is skipped. `known` has each column's class; other classes get 0."""
        if rows.min(initial=0) < 0:
            rows, probabilities = rows[rows >= 0], probabilities[rows >= 0]
        known = np.arange(self._classes) if known is None else known
        columns = np.full(self._classes, -1)
        columns[known] = np.arange(len(known))
        own, each = columns[self._truth[rows]], np.arange(len(rows))
        best = probabilities.argmax(axis=1)
        self._of_truth[rows] = probabilities[each, own] * (own >= 0)
        self._likeliest[rows], self._highest[rows] = known[best], probabilities[each, best]
        slots = self._slots[rows]
        self.kept[slots[slots >= 0]] = probabilities[slots >= 0][:, columns] * (columns >= 0)

    def collector(
        self, rows: Indices, known: Indices | None = None
    ) -> Callable[[slice, Floats], None]:
        """A function that adds the probabilities of one slice of `rows`."""
        return lambda block, probabilities: self.add(rows[block], probabilities, known)

    def figures(self, classes: Sequence[Cell], positive: int | None) -> dict[str, Any]:
        """`positive` is the class to calibrate, or None for each row's likeliest."""
        scored = ~np.isnan(self._of_truth)
        if not scored.any():
            return {}
        if positive is None:
            stated, happened = self._highest, self._likeliest == self._truth
        else:
            stated, happened = self.kept[:, positive], self._truth == positive
        calibration = _calibration(stated[scored], happened[scored])
        return {
            "log_loss": float(-np.log(self._of_truth[scored].clip(_LEAST_PROBABILITY)).mean()) + 0,
            "auc": self._auc(scored, positive),
            "calibration": {"class": None if positive is None else classes[positive]} | calibration,
        }

    def _auc(self, scored: Any, positive: int | None) -> float | None:
        """The mean, over the classes, of the AUC of one class against the rest.

        All of a class's own rows count. The rest are the kept rows, which may be a sample.
        """
        kept_truth, kept_scored = self._truth[self._kept_rows], scored[self._kept_rows]
        truth, of_truth = self._truth[scored], self._of_truth[scored]
        ends = np.cumsum(np.bincount(truth, minlength=self._classes))
        by_class = np.split(of_truth[np.argsort(truth)], ends[:-1])
        areas = []
        for label in range(self._classes) if positive is None else [positive]:
            own = np.sort(by_class[label])
            others = np.sort(self.kept[kept_scored & (kept_truth != label), label])
            if len(own) and len(others):
                below = others.searchsorted(own, "left") + others.searchsorted(own, "right")
                areas.append(below.mean() / 2 / len(others))  # a tie counts as half
        return float(np.mean(areas)) if areas else None


def _calibration(stated: Floats, happened: Any) -> dict[str, Any]:
    """Stated probabilities against how often the event happened, in bins of equal width."""
    bins = np.linspace(0, 1, _BINS + 1)[1:-1].searchsorted(stated)
    rows = np.bincount(bins)
    used = rows > 0
    expected, observed = np.bincount(bins, stated)[used], np.bincount(bins, happened)[used]
    return {
        "error": float(abs(expected - observed).sum() / len(stated)),
        "bins": [
            {"rows": count, "probability": float(total / count), "observed": float(hits / count)}
            for count, total, hits in zip(rows[used].tolist(), expected, observed, strict=True)
        ],
    }
