"""Runs a batch: by a fast path if one serves it, and otherwise in blocks, which threads share."""

import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from decisor.engine.decision import Decisions
from decisor.engine.linear_winners import LEAST_ROWS, LinearWinners
from decisor.engine.one_row import FEW_CLASSES, RowShortcut
from decisor.engine.parallel import check_stop, run_blocks, single_blas, threads
from decisor.engine.policy import Policy
from decisor.engine.result import Fills, Label, Reason, Result
from decisor.engine.scorer import Scorer
from decisor.features.encoder import Encoder
from decisor.features.samples import Samples
from decisor.limits import RequestContext
from decisor.models.outliers import OutlierDistance
from decisor.pipeline.block_decider import BlockDecider
from decisor.pipeline.costs import Costs, check_answer_bytes
from decisor.reasons.finder import ReasonFinder
from decisor.table import Indices

_ALL = slice(None)
_SMALL_WORK = 200_000  # below this, BLAS uses one thread by itself
_PARALLEL_WORK = 10_000_000  # above this, a second thread saves more than it costs
_BLOCK_WORK = 10**10  # the most that encoding one block may take


class Pipeline:
    """A model has up to two fast paths: `winners` for large batches, and `shortcut` for one row.

    They give a label only where the general path would give the same, and leave it the other rows.
    """

    def __init__(
        self,
        encoder: Encoder,
        scorer: Scorer,
        classes: Sequence[Label],
        outliers: OutlierDistance | None,
        reasons: ReasonFinder,
    ):
        self._encoder, self._scorer, self._classes = encoder, scorer, classes
        self._reasons = reasons
        self.costs = Costs(encoder, scorer, classes, outliers, reasons)
        self.decider = BlockDecider(encoder, scorer, len(classes), outliers)
        # A request can be stopped only between blocks, so slow encoding makes them short.
        self._block_rows = max(1, min(scorer.block_rows, _BLOCK_WORK // encoder.row_work))
        self._no_candidates = np.zeros((0, len(classes)), np.bool_)
        self.winners: LinearWinners | None = None
        self.shortcut: RowShortcut | None = None
        # The fast paths take a table's numbers as they are, so each feature must be one column.
        is_plain = encoder.all_numbers and encoder.width == len(encoder.names)
        if is_plain and not encoder.groups[0].encoder.has_sentinels:
            self._add_fast_paths()

    @np.errstate(all="ignore")
    def _add_fast_paths(self) -> None:
        encoder, scorer = self._encoder, self._scorer
        form, scaling = scorer.linear_form(), (encoder.center, encoder.scale)
        self.winners = form and LinearWinners(form, *scaling)
        if (scorer.estimates_rows or scorer.has_clear_winner) and len(self._classes) < FEW_CLASSES:
            given = scaling if encoder.standardises else None
            self.shortcut = RowShortcut(scorer, form, self._classes, given)

    @np.errstate(all="ignore")
    def run(self, samples: Samples, policy: Policy, work: float, context: RequestContext) -> Result:
        """`work` is what `Costs.check` gave."""
        if policy.max_reasons:
            self._reasons.check_texts(samples, work, context.limits)
        result = None
        if self.winners and samples.rows >= LEAST_ROWS and policy.is_labels_only:
            result = self._run_linear(self.winners, samples, policy, work, context)
        if result is None:
            result = self._run_general(samples, policy, work, context)
        if len(result.candidates):  # `Costs.check` could not know of the undecided rows
            size = self.costs.answer_bytes(samples.rows, policy)
            check_answer_bytes(size + self.costs.undecided_bytes(result), context.limits)
        if policy.max_reasons:
            self._reasons.add(result, samples, policy, context)
        return result

    def _run_linear(
        self,
        winners: LinearWinners,
        samples: Samples,
        policy: Policy,
        work: float,
        context: RequestContext,
    ) -> Result | None:
        """Find the clear winners in one compiled pass, and decide the other rows as usual.

        None if those are many, or if any has a missing or bad cell, which an answer reports.
        """
        numbers = samples.values[0]
        if samples.ragged is not None:
            return None
        if (indices := winners.find(numbers, work, context.stop)) is None:
            return None
        unclear = np.flatnonzero(indices < 0)
        if 4 * len(unclear) > samples.rows:
            return None
        result = self._result(Decisions(indices, np.zeros(samples.rows, np.uint8)), policy)
        if len(unclear):
            rest = Samples(len(unclear), [numbers[unclear]])
            _, states = self._encoder.groups[0].encoder.encode(rest.values[0])
            if states is not None:
                return None
            part = self._run_general(rest, policy, self.costs.work(rest.rows, policy), context)
            result.indices[unclear], result.reason_codes[unclear] = part.indices, part.reason_codes
            result.candidates = part.candidates
        return result

    def _run_general(
        self, samples: Samples, policy: Policy, work: float, context: RequestContext
    ) -> Result:
        rows, stop = samples.rows, context.stop
        if self._encoder.is_sparse and rows > 1 and work <= _PARALLEL_WORK:
            work += self._encoder.length_work(samples)
        is_parallel = work > _PARALLEL_WORK and rows > self._scorer.unshared_rows
        if rows > self._block_rows or is_parallel:
            return self._run_blocks(samples, policy, threads() if is_parallel else 1, context)
        if work < _SMALL_WORK:
            return self._run_block(samples, policy, stop)
        check_stop(stop)
        with single_blas:
            return self._run_block(samples, policy, stop)

    def _run_blocks(
        self, samples: Samples, policy: Policy, workers: int, context: RequestContext
    ) -> Result:
        rows, stop = samples.rows, context.stop
        shape = rows, len(self._classes)
        whole = self._result(Decisions(np.empty(rows, np.intp), np.empty(rows, np.uint8)), policy)
        whole.scores = np.empty(shape) if policy.scores else None
        whole.probabilities = np.empty(shape) if policy.probabilities else None
        answer_bytes = self.costs.answer_bytes(rows, policy)
        lock, blamed = threading.Lock(), {}

        def task(span: slice) -> Result:
            nonlocal answer_bytes
            decisions = self.decider.decide(samples, span, policy, stop)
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
            if len(part.candidates):  # a batch is refused before its candidates fill the memory
                with lock:
                    answer_bytes += self.costs.undecided_bytes(part)
                check_answer_bytes(answer_bytes, context.limits)
            return part

        # The blocks are of equal size, and each thread gets the same number of them.
        blocks = workers * -(-rows // (self._block_rows * workers))
        parts = run_blocks(task, rows, max(1, -(-rows // max(1, blocks))), stop)
        whole.candidates = np.concatenate([whole.candidates, *(p.candidates for p in parts)])
        if policy.requested.explanation:
            whole.explanation = list(chain.from_iterable(p.explanation or () for p in parts))
        if fills := [part.fills for part in parts if part.fills]:
            whole.fills = fills[0]._replace(cells=np.hstack([each.cells for each in fills]))
        if blamed:
            self._name_causes(whole, np.hstack([blamed[at] for at in sorted(blamed)]), samples)
        return whole

    def _run_block(self, samples: Samples, policy: Policy, stop: threading.Event | None) -> Result:
        decisions = self.decider.decide(samples, _ALL, policy, stop)
        result = self._result(decisions, policy)
        if decisions.blamed is not None:
            self._name_causes(result, decisions.blamed, samples)
        return result

    def _name_causes(self, result: Result, blamed: Indices, samples: Samples) -> None:
        if blamed.size and samples.sources:
            is_missing = result.reason_codes[blamed[0]] == Reason.MISSING_VALUE
            result.causes = samples.causes(blamed, is_missing, self._encoder.names)

    @cached_property
    def _replacements(self) -> list[list[dict[str, Any]]]:
        return [self._encoder.replacements(with_values) for with_values in (False, True)]

    def _result(self, decisions: Decisions, policy: Policy) -> Result:
        candidates, replaced = decisions.candidates, decisions.replaced
        scores, probabilities = decisions.scores, decisions.probabilities
        result = Result(
            self._classes,
            decisions.indices,
            decisions.reasons,
            self._no_candidates if candidates is None else candidates[decisions.reasons != 0],
            "risk" if policy.loss else self._scorer.name,
            None if scores is None else np.ascontiguousarray(scores),
            None if probabilities is None else np.ascontiguousarray(probabilities),
            decisions.explanation,
        )
        if replaced is not None:
            result.fills = Fills(replaced, self._replacements[policy.requested.sees_training_data])
        return result
