"""The figures of a report, from the true classes and a model's answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from decisor.engine.result import REASON_NAMES, Reason
from decisor.learning.probabilities import ProbabilityTally
from decisor.learning.uncertainty import is_clearly_positive, share_interval
from decisor.models.document import Reject
from decisor.table import Cell, Floats, Indices
from decisor.table.cells import spelling

# The coverage curve's thresholds: these probabilities, or else these quantiles of the distances.
_PROBABILITIES = (0, 0.2, 0.3, 0.4, *(percent / 100 for percent in range(50, 100, 5)), 0.99, 0.999)
_QUANTILES = (1, 0.99, 0.98, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
# The rows of a two-class report's `thresholds`.
_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, *(n / 10 for n in range(1, 10)), 0.95, 0.99)
_ROUNDING = 1e-12  # like the engine, keep a row that is below a threshold only by rounding
_TIED = 1e-9  # a probability this near a threshold could be decided either way


class Outcome(NamedTuple):
    """A model's answer for each row."""

    decided: Indices  # -1 for no label
    reasons: NDArray[np.uint8]
    guesses: Indices  # what `decided` would be with no reject rule
    measures: Floats  # the highest probability, or the least distance, for the coverage curve


def report(
    truth: Indices,
    outcome: Outcome,
    classes: Sequence[Cell],
    loss: Floats | None = None,
    reject: Reject | None = None,
    threshold: str | None = None,
    tally: ProbabilityTally | None = None,
    clusters: Indices | None = None,
) -> dict[str, Any]:
    """`threshold` names what `outcome.measures` holds. Rows of one cluster are not independent."""
    rows, count = len(truth), len(classes)
    answered = outcome.decided >= 0
    pairs = truth[answered] * count + outcome.decided[answered]
    confusion = np.bincount(pairs, minlength=count**2).reshape(count, count)
    right, correct = np.diag(confusion), int(np.trace(confusion))
    reasons = np.bincount(outcome.reasons[~answered])
    sizes = np.bincount(truth, minlength=count)
    tallies = sizes, right, confusion.sum(0), confusion.sum(1)
    positive = int(sizes[1] <= sizes[0]) if count == 2 else None  # the rarer class
    figures = {
        "rows": rows,
        "correct": correct,
        "accuracy": correct / rows,
        "accuracy_interval": share_interval((outcome.decided == truth).astype(float), clusters),
        "balanced_accuracy": float((right[sizes > 0] / sizes[sizes > 0]).mean()),
        "undecided": rows - len(pairs),
        "reasons": {REASON_NAMES[at]: int(reasons[at]) for at in np.flatnonzero(reasons)},
        "average_loss": average_loss(truth, outcome, loss, reject),
        "baseline": _baseline(truth, outcome, classes, loss, reject, clusters),
        "log_loss": None,
        "auc": None,
        "calibration": None,
        "classes": list(classes),
        "confusion": confusion,
        "per_class": list(map(_class_figures, classes, *(part.tolist() for part in tallies))),
        "coverage_by": threshold,
        "coverage": _coverage(truth, outcome, threshold) if threshold else [],
        "positive_class": None if positive is None else classes[positive],
        "thresholds": [],
    }
    if tally:
        figures |= tally.figures(classes, positive)
    if tally and positive is not None:
        table = _Thresholds(truth, outcome, tally.kept[:, positive], positive, loss, reject)
        figures["thresholds"] = [table.row(cutoff, classes) for cutoff in _THRESHOLDS]
    return figures


def average_loss(
    truth: Indices, outcome: Outcome, loss: Floats | None, reject: Reject | None
) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return float(_costs(truth, outcome, loss, reject).mean())


def _costs(truth: Indices, outcome: Outcome, loss: Floats | None, reject: Reject | None) -> Floats:
    """A row with no label costs its class's worst mistake, or `reject.cost` if it was rejected.

    If it cost nothing, a model that never answers would look best.
    """
    decided = outcome.decided
    if loss is None:
        costs: Floats = (decided != truth).astype(np.float64)
    else:
        costs = np.where(decided >= 0, loss[truth, decided], loss.max(axis=1)[truth])
    if reject and reject.cost is not None:
        rejected = np.isin(outcome.reasons, (Reason.LOW_CONFIDENCE, Reason.OUTLIER))
        costs[rejected & (decided < 0)] = reject.cost
    return costs


@np.errstate(over="ignore", invalid="ignore")
def _baseline(
    truth: Indices,
    outcome: Outcome,
    classes: Sequence[Cell],
    loss: Floats | None,
    reject: Reject | None,
    clusters: Indices | None,
) -> dict[str, Any]:
    """The constant answer with the least loss on these rows, and whether the model does better."""
    shares = np.bincount(truth, minlength=len(classes)) / len(truth)
    best = int(shares.argmax() if loss is None else (shares @ loss).argmin())
    costs = (truth != best).astype(np.float64) if loss is None else loss[truth, best]
    # The model may win with or without its reject rule, since a strict rule does not make it bad.
    answers = outcome, outcome._replace(decided=outcome.guesses)
    savings = (costs - _costs(truth, each, loss, reject) for each in answers)
    return {
        "class": classes[best],
        "accuracy": float(shares[best]),
        "average_loss": float(costs.mean()),
        "beaten": any(is_clearly_positive(saved, clusters) for saved in savings),
    }


def _class_figures(name: Cell, rows: int, right: int, chosen: int, answered: int) -> dict[str, Any]:
    return {
        "class": name,
        "rows": rows,
        "correct": right,
        "undecided": rows - answered,
        "precision": right / chosen if chosen else None,
        "recall": right / rows if rows else None,
        "f1": 2 * right / (rows + chosen) if rows + chosen else None,
    }


def _coverage(truth: Indices, outcome: Outcome, threshold: str) -> list[dict[str, Any]]:
    """At ever stricter thresholds: the share of rows that get a label, and how many are right."""
    answered = outcome.guesses >= 0
    measures, right = outcome.measures[answered], (outcome.guesses == truth)[answered]
    by_probability = threshold == "min_probability"
    cutoffs: Sequence[float] = _PROBABILITIES
    if not by_probability:
        quantiles = np.quantile(measures, _QUANTILES) if len(measures) else ()
        # The factor keeps a quantile from falling when it is rounded to three digits.
        cutoffs = sorted({float(f"{1.006 * value:.3g}") for value in quantiles}, reverse=True)
    curve = []
    for cutoff in cutoffs:
        kept = measures >= cutoff - _ROUNDING if by_probability else measures <= cutoff
        count = int(np.count_nonzero(kept))
        accuracy = int(np.count_nonzero(right & kept)) / count if count else None
        curve.append({"threshold": cutoff, "coverage": count / len(truth), "accuracy": accuracy})
    return curve


class _Thresholds(NamedTuple):
    """What two-class decisions become under another `loss`, with the reject rule unchanged."""

    truth: Indices
    outcome: Outcome
    probability: Floats  # of the positive class
    positive: int
    loss: Floats | None
    reject: Reject | None

    def row(self, cutoff: float, classes: Sequence[Cell]) -> dict[str, Any]:
        # Votes give round probabilities, and a threshold on one of them would leave rows tied.
        while (abs(self.probability - cutoff) < _TIED).any():
            cutoff = round(cutoff + min(cutoff, 1 - cutoff) / 1000, 12)
        odds = cutoff / (1 - cutoff)
        miss, alarm = (float(f"{max(1, cost):.12g}") for cost in (1 / odds, odds))
        outcome = self._decide(miss, alarm)
        flagged, actual = outcome.decided == self.positive, self.truth == self.positive
        found, raised, present = (int(rows.sum()) for rows in (flagged & actual, flagged, actual))
        yes, no = spelling(classes[self.positive]), spelling(classes[1 - self.positive])
        return {
            "threshold": cutoff,
            "flagged": raised / len(flagged),
            "precision": found / raised if raised else None,
            "recall": found / present if present else None,
            "average_loss": average_loss(self.truth, outcome, self.loss, self.reject),
            "loss": {yes: {no: miss}, no: {yes: alarm}},
        }

    def _decide(self, miss: float, alarm: float) -> Outcome:
        """The answers if a missed positive costs `miss`, and a false alarm costs `alarm`."""
        p, reject, reasons = self.probability, self.reject or Reject(), self.outcome.reasons
        risk_of_no, risk_of_yes = p * miss, (1 - p) * alarm
        doubtful = np.maximum(p, 1 - p) < (reject.min_probability or 0) - _ROUNDING
        if reject.cost is not None:
            doubtful |= np.minimum(risk_of_no, risk_of_yes) > reject.cost + _ROUNDING
        follows_loss = (reasons <= Reason.TIE) | (reasons == Reason.LOW_CONFIDENCE)
        reasons = np.where(follows_loss, doubtful * np.uint8(Reason.LOW_CONFIDENCE), reasons)
        decided = np.where(risk_of_no > risk_of_yes, self.positive, 1 - self.positive)
        decided[(reasons > 0) | np.isnan(p)] = -1
        return self.outcome._replace(decided=decided, reasons=reasons)
