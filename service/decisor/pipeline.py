"""Runs a batch in blocks: encode the rows, estimate their scores, then rescore uncertain rows."""

import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from decisor.engine.decision import Decisions, Policy, best_score, decide, reject_outliers
from decisor.engine.linear_winners import LEAST_ROWS, LinearWinners
from decisor.engine.one_row import FEW_CLASSES, RowShortcut
from decisor.engine.parallel import check_stop, run_blocks, single_blas, threads
from decisor.engine.result import Fills, Label, Reason, Result
from decisor.engine.scorer import Block, Requested, Scorer
from decisor.features.encoder import Encoder
from decisor.features.samples import Samples
from decisor.limits import Limits, RequestContext
from decisor.models.outliers import OutlierDistance
from decisor.reasons.finder import ReasonFinder
from decisor.table import Floats, Indices

_ALL = slice(None)
_SMALL_WORK = 200_000  # below this, BLAS uses one thread by itself
_PARALLEL_WORK = 10_000_000  # above this, a second thread saves more than it costs
_BLOCK_WORK = 10**10  # the most that encoding one block may take
_NUMBER_BYTES = 20  # in a JSON answer
_UNDECIDED_BYTES = 55
_LESS = "Send fewer rows at a time or include less"


class Pipeline:
    def __init__(
        self,
        encoder: Encoder,
        scorer: Scorer,
        classes: Sequence[Label],
        outliers: OutlierDistance | None,
        reasons: ReasonFinder,
    ):
        self.encoder, self.scorer, self.classes = encoder, scorer, classes
        self.outliers, self.reasons = outliers, reasons
        self._form = encoder.input_form(scorer.input, scorer.takes_missing, scorer.takes_unknown)
        self._label_bytes = 3 + sum(len(str(label)) for label in classes) // len(classes)
        # A request can be stopped only between blocks, so slow encoding makes them short.
        self._block_rows = max(1, min(scorer.block_rows, _BLOCK_WORK // encoder.row_work))
        self._no_candidates = np.zeros((0, len(classes)), np.bool_)
        self.winners: LinearWinners | None = None
        self.shortcut: RowShortcut | None = None
        if encoder.all_numbers and encoder.width == len(encoder.names):
            self._add_quick_paths()

    @np.errstate(all="ignore")
    def _add_quick_paths(self) -> None:
        """These take a table's numbers as they are, so each feature must be one column."""
        form, scaling = self.scorer.linear_form(), (self.encoder.center, self.encoder.scale)
        self.winners = form and LinearWinners(form, *scaling)
        if self.scorer.estimates_rows and len(self.classes) < FEW_CLASSES:
            given = scaling if self.encoder.standardises else None
            self.shortcut = RowShortcut(self.scorer, form, self.classes, given)

    def work(self, rows: int, policy: Policy) -> float:
        """The time that a batch takes, in multiply-adds of a matrix product."""
        classes = len(self.classes)
        per_row = self.encoder.row_work + (400 if policy.requested.numbers else 50) * classes
        if policy.loss:
            per_row += classes**2
        if self.outliers and policy.finds_outliers:
            per_row += self.outliers.work
        if policy.requested.explanation:
            per_row += 50_000 + 50 * self.scorer.explanation_bytes
        work = self.scorer.work(rows, policy.requested) + rows * per_row
        return work + self.reasons.work(rows, policy) if policy.max_reasons else work

    def answer_bytes(self, rows: int, policy: Policy) -> int:
        """Roughly, the size of the answer as JSON if every row is decided."""
        numbers = (policy.scores + policy.probabilities) * len(self.classes)
        explanation = policy.requested.explanation * self.scorer.explanation_bytes
        reasons = policy.max_reasons and self.reasons.row_bytes(policy)
        return rows * (self._label_bytes + numbers * _NUMBER_BYTES + explanation + reasons)

    def costs(self, rows: int, policy: Policy) -> tuple[float, int]:
        """`work` and `answer_bytes`. Those of one row are kept, since it is the usual request."""
        if rows == 1 and policy.row_costs:
            return policy.row_costs
        costs = self.work(rows, policy), self.answer_bytes(rows, policy)
        if rows == 1 and self.scorer.estimates_rows:  # the work of others may include an index
            policy.row_costs = costs
        return costs

    def check(self, rows: int, policy: Policy, limits: Limits) -> float:
        """Refuse a batch that would take too long or give too much. Returns its work."""
        work, size = self.costs(rows, policy)
        listed = rows * self.encoder.listed_numbers
        if work > limits.work or size > limits.answer_bytes or listed > limits.cells:
            limits.check("cells", listed, "numbers in vectors", "Send fewer rows")
            limits.check("work", work, "multiply-adds", "Send fewer rows at a time")
            limits.check("answer_bytes", size, "answer bytes", _LESS)
        return work

    def run_with_reasons(
        self, samples: Samples, policy: Policy, work: float, context: RequestContext
    ) -> Result:
        self.reasons.check_texts(samples, work, context.limits)
        result = self.run(samples, policy, work, context)
        self.reasons.add(result, samples, policy, context)
        return result

    @np.errstate(all="ignore")
    def run(self, samples: Samples, policy: Policy, work: float, context: RequestContext) -> Result:
        if self.winners and samples.rows >= LEAST_ROWS and policy.is_winner_only:
            winners = self.winners.find(samples.values[0], work, context.stop)
            if winners is not None and (
                result := self._complete(winners, samples, policy, context)
            ):
                return result
        return self._run(samples, policy, work, context)

    def _complete(
        self, winners: Indices, samples: Samples, policy: Policy, context: RequestContext
    ) -> Result | None:
        """Decide the rows without a winner. None if they are many, or have cells to report."""
        unclear = np.flatnonzero(winners < 0)
        if 4 * len(unclear) > samples.rows or samples.ragged is not None:
            return None
        result = self._result(Decisions(winners, np.zeros(samples.rows, np.uint8)), policy)
        if len(unclear):
            rest = Samples(len(unclear), [samples.values[0][unclear]])
            if self.encoder.groups[0].encoder.encode(rest.values[0])[1] is not None:
                return None
            part = self._run(rest, policy, self.work(rest.rows, policy), context)
            winners[unclear], result.reason_codes[unclear] = part.indices, part.reason_codes
            result.candidates = part.candidates
        return result

    def _run(
        self, samples: Samples, policy: Policy, work: float, context: RequestContext
    ) -> Result:
        rows, stop = samples.rows, context.stop
        if self.encoder.is_sparse and rows > 1 and work <= _PARALLEL_WORK:
            work += self.encoder.length_work(samples)
        is_parallel = work > _PARALLEL_WORK and rows > self.scorer.unshared_rows
        if rows <= self._block_rows and not is_parallel:
            if work < _SMALL_WORK:
                return self._run_block(samples, policy, stop)
            check_stop(stop)
            with single_blas:
                return self._run_block(samples, policy, stop)

        shape = rows, len(self.classes)
        whole = self._result(Decisions(np.empty(rows, np.intp), np.empty(rows, np.uint8)), policy)
        whole.scores = np.empty(shape) if policy.scores else None
        whole.probabilities = np.empty(shape) if policy.probabilities else None
        sizes = [self.answer_bytes(rows, policy)]
        lock, blamed = threading.Lock(), {}

        def task(span: slice) -> Result:
            decisions = self._decide_rows(samples, span, policy, stop)
            whole.indices[span], whole.reason_codes[span] = decisions.indices, decisions.reasons
            if whole.scores is not None:
                whole.scores[span], decisions.scores = decisions.scores, None
            if whole.probabilities is not None:
                whole.probabilities[span], decisions.probabilities = decisions.probabilities, None
            if decisions.replaced is not None:
                decisions.replaced[0] += span.start
            if decisions.blamed is not None:
                blamed[span.start] = decisions.blamed + np.array([[span.start], [0]])
            part = self._result(decisions, policy)
            if len(part.candidates):
                listed = int(np.count_nonzero(part.candidates)) * self._label_bytes
                held = len(part.candidates) * _UNDECIDED_BYTES + part.candidates.nbytes // 8
                with lock:
                    sizes[0] += listed + held
                context.limits.check("answer_bytes", sizes[0], "answer bytes", _LESS)
            return part

        # The blocks are of equal size, and each thread gets the same number of them.
        workers = threads() if is_parallel else 1
        blocks = workers * -(-rows // (self._block_rows * workers))
        parts = run_blocks(task, rows, max(1, -(-rows // max(1, blocks))), stop)
        whole.candidates = np.concatenate([whole.candidates, *(p.candidates for p in parts)])
        if policy.requested.explanation:
            whole.explanation = list(chain.from_iterable(p.explanation or () for p in parts))
        if fills := [part.fills for part in parts if part.fills]:
            whole.fills = fills[0]._replace(cells=np.hstack([each.cells for each in fills]))
        if blamed:
            self._name_causes(whole, np.hstack([blamed[at] for at in sorted(blamed)]), samples)
            size = sizes[0] + (whole.causes.nbytes if whole.causes else 0)
            context.limits.check("answer_bytes", size, "answer bytes", _LESS)
        return whole

    def _run_block(self, samples: Samples, policy: Policy, stop: threading.Event | None) -> Result:
        decisions = self._decide_rows(samples, _ALL, policy, stop)
        result = self._result(decisions, policy)
        if decisions.blamed is not None:
            self._name_causes(result, decisions.blamed, samples)
        return result

    def _name_causes(self, result: Result, blamed: Indices, samples: Samples) -> None:
        if blamed.size and samples.sources:
            is_missing = result.reason_codes[blamed[0]] == Reason.MISSING_VALUE
            result.causes = samples.causes(blamed, is_missing, self.encoder.names)

    def _decide_rows(
        self, samples: Samples, span: slice, policy: Policy, stop: threading.Event | None
    ) -> Decisions:
        block, (reasons, replaced, blamed) = self.encoder.block(samples, span, self._form)
        block.stop = stop
        decisions = self._decide_block(block, policy)
        rows = None if reasons is None else np.flatnonzero(reasons == 0)
        if reasons is not None and rows is not None:
            scored, decisions = decisions, self._undecided(len(reasons), policy)
            decisions.reasons = reasons
            decisions.put(rows, scored)
        decisions.replaced, decisions.blamed = replaced, blamed
        if policy.finds_outliers and len(block.x):
            self._reject_outliers(decisions, block, rows)
        return decisions

    def _reject_outliers(self, decisions: Decisions, block: Block, scored: Indices | None) -> None:
        """`scored` says which rows `block` holds, unless it holds all."""
        assert self.outliers is not None
        rows, blamed = self.outliers.find(block)
        if not len(rows):
            return
        if scored is not None:
            rows, blamed[0] = scored[rows], scored[blamed[0]]
        reject_outliers(decisions, rows, len(self.classes))
        if decisions.blamed is not None:
            blamed = np.hstack([decisions.blamed, blamed])
        decisions.blamed = blamed[:, blamed[0].argsort(kind="stable")]

    @np.errstate(all="ignore")
    def best_scores(self, samples: Samples) -> Floats:
        """What `min_score` limits, for each row that can be scored."""
        scorer, requested = (
            self.scorer,
            Requested(numbers=True, distance=self.scorer.name == "votes"),
        )
        step, found = scorer.score_rows or scorer.block_rows, [np.empty(0)]
        for start in range(0, samples.rows, step):
            block, _ = self.encoder.block(samples, slice(start, start + step), self._form)
            if len(block.x):
                found.append(best_score(scorer.score(block, requested), scorer)[1])
        return np.concatenate(found)

    def _decide_block(self, block: Block, policy: Policy) -> Decisions:
        scorer, requested, rows = self.scorer, policy.requested, len(block.x)
        if not rows:
            return self._undecided(0, policy)
        step = scorer.score_rows or rows
        scores = None if requested.explanation else scorer.estimate(block, requested)
        if scores is not None:
            decisions = decide(scores, scorer, policy, True)
            if decisions.uncertain is None:
                return decisions
            uncertain = np.flatnonzero(decisions.uncertain)
        elif rows <= step:
            return decide(scorer.score(block, requested), scorer, policy, False)
        else:
            decisions, uncertain = self._undecided(rows, policy), np.arange(rows)
        for start in range(0, len(uncertain), step):
            check_stop(block.stop)
            some = uncertain[start : start + step]
            scores = scorer.score(block.take(some), requested)
            decisions.put(some, decide(scores, scorer, policy, False))
        return decisions

    def _undecided(self, rows: int, policy: Policy) -> Decisions:
        """Rows with no label, no candidates and no numbers."""
        shape = rows, len(self.classes)
        return Decisions(
            np.full(rows, -1, np.intp),
            np.zeros(rows, np.uint8),
            candidates=np.zeros(shape, np.bool_),
            scores=np.full(shape, np.nan) if policy.scores else None,
            probabilities=np.full(shape, np.nan) if policy.probabilities else None,
            explanation=[None] * rows if policy.requested.explanation else None,
        )

    @cached_property
    def _replacements(self) -> list[list[dict[str, Any]]]:
        return [self.encoder.replacements(with_values) for with_values in (False, True)]

    def _result(self, decisions: Decisions, policy: Policy) -> Result:
        candidates, replaced = decisions.candidates, decisions.replaced
        scores, probabilities = decisions.scores, decisions.probabilities
        result = Result(
            self.classes,
            decisions.indices,
            decisions.reasons,
            self._no_candidates if candidates is None else candidates[decisions.reasons != 0],
            "risk" if policy.loss else self.scorer.name,
            None if scores is None else np.ascontiguousarray(scores),
            None if probabilities is None else np.ascontiguousarray(probabilities),
            decisions.explanation,
        )
        if replaced is not None:
            result.fills = Fills(replaced, self._replacements[policy.requested.sees_training_data])
        return result
