"""The one decision step: loss, ties, indeterminate regions, rejection and `resolve`."""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.one_row import DECIDED, FEW_CLASSES, INDICES, clear_leader, row_probabilities
from decisor.engine.policy import Policy
from decisor.engine.posterior import Bounded, Posterior
from decisor.engine.result import Reason
from decisor.engine.scorer import Errors, Mask, Scorer, Scores
from decisor.table import Floats, Indices

Range: TypeAlias = tuple[Floats, Floats, Floats]  # lower bounds, values and upper bounds

_ON_LIMIT = 1e-5  # relative


@dataclass(slots=True)
class Decisions:
    """Decisions for the rows of one block."""

    indices: Indices
    reasons: NDArray[np.uint8]
    candidates: Mask | None = None  # (N × M); None if every row is decided
    uncertain: Mask | None = None  # (N,) rows whose outcome depends on an error bound
    scores: Floats | None = None
    probabilities: Floats | None = None
    explanation: list[Any] | None = None
    replaced: Indices | None = None  # as `Fills.cells`
    blamed: Indices | None = None  # (2 × cells): undecided rows, and the features that are why

    def put(self, rows: Indices, part: "Decisions") -> None:
        """Overwrite these rows with the decisions in `part`."""
        self.indices[rows], self.reasons[rows] = part.indices, part.reasons
        for mine, theirs in (
            (self.candidates, part.candidates),
            (self.scores, part.scores),
            (self.probabilities, part.probabilities),
        ):
            if mine is not None and theirs is not None:
                mine[rows] = theirs
        if self.explanation and part.explanation:
            for row, explanation in zip(rows.tolist(), part.explanation, strict=True):
                self.explanation[row] = explanation


def decide(scores: Scores, scorer: Scorer, policy: Policy, estimate: bool) -> Decisions:
    """Decide every row. After an `estimate`, the `uncertain` rows must be scored again."""
    # Probabilities from final scores are left to `Posterior`, which rounds them as in any batch.
    is_simple = policy.is_simple if estimate else policy.is_labels_only
    is_one_row = len(scores.values) == 1 and scores.values.size < FEW_CLASSES
    if is_one_row and is_simple and scores.eliminated is None and not scorer.by_sign:
        values, error = scores.first_row()
        # A score that overflows with its error is left to `_withdraw_unscored`.
        if (leader := clear_leader(values, error)) >= 0 and values[leader] + error < math.inf:
            decisions = Decisions(INDICES[leader].copy(), DECIDED.copy())
            if policy.probabilities:
                decisions.probabilities = row_probabilities(values, leader, scorer.link)
            return decisions
    if policy.requested.numbers or policy.rejects or scorer.by_sign:
        decisions = _decide_fully(scores, scorer, policy, estimate)
    else:
        decisions = _highest_wins(scores)
    decisions.explanation = scores.explanation
    if not estimate:
        _withdraw_unscored(decisions, scores)
    if decisions.candidates is not None:
        reasons = decisions.reasons
        decisions.indices[reasons > (Reason.TIE if policy.resolve else Reason.DECIDED)] = -1
    return decisions


def _decide_fully(scores: Scores, scorer: Scorer, policy: Policy, estimate: bool) -> Decisions:
    posterior = risks = None
    as_risk = policy.scores and scorer.name == "risk"
    if scorer.link and (policy.probabilities or policy.needs_posterior or as_risk):
        posterior = Posterior(scores.values, scores.errors, scorer.link, estimate)
    limits: list[tuple[Reason, Mask, Mask]] = []
    if posterior and policy.needs_posterior:
        errors = posterior.errors()
        if policy.loss:
            risks = posterior.risks(policy.loss, errors)
        if policy.min_probability:
            shortfall = _least(Bounded(-posterior.values, errors))
            limits.append((Reason.LOW_CONFIDENCE, *_above(shortfall, -policy.min_probability)))
        if policy.cost is not None:
            risk = _least(risks or Bounded(posterior.complement(), errors))
            limits.append((Reason.LOW_CONFIDENCE, *_above(risk, policy.cost)))
    if policy.max_distance is not None and scores.distance is not None:
        distance, error = scores.distance, scores.distance_errors
        nearest = distance - error, distance, distance + error
        limits.append((Reason.OUTLIER, *_above(nearest, policy.max_distance)))
    if policy.min_score is not None:
        low, best, high = best_score(scores, scorer)
        limits.append((Reason.OUTLIER, *_above((-high, -best, -low), -policy.min_score)))

    if risks:
        decisions = _highest_wins(Scores(-risks.values, risks.errors))
    else:
        decisions = _sign_wins(scores, policy.resolve) if scorer.by_sign else _highest_wins(scores)
    for reason, past, straddles in limits:
        _reject(decisions, reason, past, straddles, scores.values.shape[1])

    if posterior and policy.probabilities:
        decisions.probabilities = posterior.values
    if policy.scores and risks:
        decisions.scores = risks.values
    elif posterior and as_risk:
        decisions.scores = posterior.complement()
    elif policy.scores:
        decisions.scores = 0.0 - scores.values if scorer.name == "distance" else scores.values
    return decisions


def best_score(scores: Scores, scorer: Scorer) -> Range:
    """How well each row suits its best class.

    Votes say nothing of that, so there it is minus the distance to the nearest example. Log
    likelihoods and distances to prototypes count from their mean over the classes, since a text
    with few known words is close to every class.
    """
    if scorer.name == "votes" and scores.distance is not None:
        best, error = -scores.distance, scores.distance_errors
        return best - error, best, best + error
    values, errors = np.ascontiguousarray(scores.values), scores.errors
    if scorer.name != "decision":
        values = values - values.mean(axis=1, keepdims=True)
        errors = 3 * np.broadcast_to(errors, values.shape).max(axis=1, keepdims=True)
    low, best, high = _least(Bounded(-values, errors))
    return -high, -best, -low


def reject_outliers(decisions: Decisions, rows: Indices, classes: int) -> None:
    _with_candidates(decisions, classes)
    decisions.indices[rows], decisions.reasons[rows] = -1, Reason.OUTLIER


def _eliminate(values: Floats, errors: Errors) -> Mask:
    """The classes that cannot be the highest, even allowing for the errors."""
    if isinstance(errors, float):
        return values < np.maximum.reduce(values, 1, keepdims=True) - 2 * errors
    floor: Floats = np.maximum.reduce(values - errors, 1, keepdims=True)
    return values + errors < floor


def _first_remaining(eliminated: Mask) -> Indices:
    """In each row, the first class that is not eliminated."""
    rows, classes = eliminated.shape
    if rows < 256 or classes > 255 or eliminated.flags.c_contiguous:
        by_row: Indices = eliminated.argmin(1)
        return by_row
    # argmin goes row by row; with few classes, whole columns at a time are several times faster.
    ranks = (~eliminated).view(np.uint8) * np.arange(classes, 0, -1, dtype=np.uint8)
    first: Indices = np.subtract(classes, ranks.max(axis=1), dtype=np.intp)
    return first


def _count(mask: Mask) -> NDArray[np.unsignedinteger]:
    wide_enough = np.uint8 if mask.shape[1] < 256 else np.uint32
    counts: NDArray[np.unsignedinteger] = mask.view(np.uint8).sum(axis=1, dtype=wide_enough)
    return counts


def _highest_wins(scores: Scores) -> Decisions:
    eliminated = (
        _eliminate(scores.values, scores.errors) if scores.eliminated is None else scores.eliminated
    )
    indices = _first_remaining(eliminated) if scores.guess is None else scores.guess
    rows, classes = eliminated.shape
    if np.count_nonzero(eliminated) == rows * (classes - 1):
        return Decisions(indices, np.zeros(rows, np.uint8))
    tied = _count(eliminated) < classes - 1
    return Decisions(indices, tied * np.uint8(Reason.TIE), ~eliminated, tied)


# By how many scores are positive (none, one, more), and whether another is zero.
_REGIONS = np.array(
    [[Reason.UNCLAIMED, Reason.TIE], [Reason.DECIDED, Reason.TIE], [Reason.AMBIGUOUS] * 2], np.uint8
)


def _sign_wins(scores: Scores, resolve: bool) -> Decisions:
    """A class wins by being the only one with a positive score."""
    values, errors = scores.values, scores.errors
    eliminated = values < -errors
    positives = _count(values > errors)
    uncertain = positives + _count(eliminated) < values.shape[1]
    reasons = _REGIONS.take(2 * np.minimum(positives, 2) + uncertain)
    indices = _first_remaining(eliminated)
    if not np.count_nonzero(reasons):
        return Decisions(indices, reasons)
    if resolve:
        if scores.preference is None:
            worse = _eliminate(values, errors)
            uncertain |= _count(worse) < values.shape[1] - 1
        else:
            worse = _eliminate(scores.preference, 0.0)
        indices = np.where(reasons, _first_remaining(worse), indices)
    return Decisions(indices, reasons, ~eliminated, uncertain)


def _least(bounded: Bounded) -> Range:
    values, errors = bounded
    return (values - errors).min(axis=1), values.min(axis=1), (values + errors).min(axis=1)


def _above(measure: Range, limit: float) -> tuple[Mask, Mask]:
    """The rows that are past a limit, and those whose bounds straddle it.

    A row can be both, because a tie for the k-th neighbour makes the bound a whole vote wide. Such
    a row is rejected, in agreement with the numbers shown for it, and gets no guess.
    """
    low, value, high = measure
    surely = low > limit
    return surely | (value > limit + _ON_LIMIT * abs(limit)), ~(surely | (high <= limit))


def _reject(
    decisions: Decisions, reason: Reason, past: Mask, straddles: Mask, classes: int
) -> None:
    if np.count_nonzero(past | straddles):
        _with_candidates(decisions, classes)
        decisions.reasons[straddles & (decisions.reasons == 0)] = Reason.TIE
        decisions.reasons[past] = reason
        decisions.uncertain = (
            straddles if decisions.uncertain is None else decisions.uncertain | straddles
        )


def _with_candidates(decisions: Decisions, classes: int) -> Mask:
    if decisions.candidates is None:
        decisions.candidates = (np.arange(classes)[:, None] == decisions.indices).T
    return decisions.candidates


def _withdraw_unscored(decisions: Decisions, scores: Scores) -> None:
    """Leave a row undecided if its arithmetic overflowed, or if every class is ruled out."""
    highest = scores.values + scores.errors
    if math.isfinite(highest.sum()):
        return
    top = highest.max(axis=1)
    broken = ~(top < np.inf)
    unscored = broken | (top == -np.inf)
    if not np.count_nonzero(unscored):
        return
    _with_candidates(decisions, scores.values.shape[1])[unscored] = False
    decisions.reasons[unscored] = Reason.OUTLIER
    decisions.reasons[broken] = Reason.OUT_OF_RANGE
    for numbers in (decisions.scores, decisions.probabilities):
        if numbers is not None:
            numbers[unscored] = np.nan
    if decisions.explanation is not None:
        for row in np.flatnonzero(broken):
            decisions.explanation[row] = None
