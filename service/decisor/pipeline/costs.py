"""Estimates of a batch's time and of its answer's size, by which it is scheduled or refused."""

from collections.abc import Sequence

import numpy as np

from decisor.engine.policy import Policy
from decisor.engine.result import Label, Result
from decisor.engine.scorer import Scorer
from decisor.features.encoder import Encoder
from decisor.limits import Limits
from decisor.models.outliers import OutlierDistance
from decisor.reasons.finder import ReasonFinder

_NUMBER_BYTES = 20  # in a JSON answer
_UNDECIDED_BYTES = 55


class Costs:
    def __init__(
        self,
        encoder: Encoder,
        scorer: Scorer,
        classes: Sequence[Label],
        outliers: OutlierDistance | None,
        reasons: ReasonFinder,
    ):
        self._encoder, self._scorer, self._classes = encoder, scorer, len(classes)
        self._outliers, self._reasons = outliers, reasons
        self._label_bytes = 3 + sum(len(str(label)) for label in classes) // len(classes)

    def work(self, rows: int, policy: Policy) -> float:
        """The time that a batch takes, in multiply-adds of a matrix product."""
        classes = self._classes
        per_row = self._encoder.row_work + (400 if policy.requested.numbers else 50) * classes
        if policy.loss:
            per_row += classes**2
        if self._outliers and policy.finds_outliers:
            per_row += self._outliers.work
        if policy.requested.explanation:
            per_row += 50_000 + 50 * self._scorer.explanation_bytes
        work = self._scorer.work(rows, policy.requested) + rows * per_row
        return work + self._reasons.work(rows, policy) if policy.max_reasons else work

    def answer_bytes(self, rows: int, policy: Policy) -> int:
        """Roughly, the size of the answer as JSON if every row is decided."""
        numbers = (policy.scores + policy.probabilities) * self._classes
        explanation = policy.requested.explanation * self._scorer.explanation_bytes
        reasons = policy.max_reasons and self._reasons.row_bytes(policy)
        return rows * (self._label_bytes + numbers * _NUMBER_BYTES + explanation + reasons)

    def of(self, rows: int, policy: Policy) -> tuple[float, int]:
        """`work` and `answer_bytes`. Those of one row are kept, since it is the usual request."""
        if rows == 1 and policy.row_costs:
            return policy.row_costs
        costs = self.work(rows, policy), self.answer_bytes(rows, policy)
        if rows == 1 and self._scorer.estimates_rows:  # the work of others may include an index
            policy.row_costs = costs
        return costs

    def check(self, rows: int, policy: Policy, limits: Limits) -> float:
        """Refuse a batch that would take too long or give too much. Returns its work."""
        work, size = self.of(rows, policy)
        listed = rows * self._encoder.listed_numbers
        if work > limits.work or size > limits.answer_bytes or listed > limits.cells:
            limits.check("cells", listed, "numbers in vectors", "Send fewer rows")
            limits.check("work", work, "multiply-adds", "Send fewer rows at a time")
            check_answer_bytes(size, limits)
        return work

    def undecided_bytes(self, result: Result) -> int:
        """What a result's undecided rows add to `answer_bytes`."""
        candidates, causes = result.candidates, result.causes.nbytes if result.causes else 0
        listed = int(np.count_nonzero(candidates)) * self._label_bytes
        return listed + causes + len(candidates) * _UNDECIDED_BYTES + candidates.nbytes // 8


def check_answer_bytes(size: int, limits: Limits) -> None:
    limits.check("answer_bytes", size, "answer bytes", "Send fewer rows at a time or include less")
