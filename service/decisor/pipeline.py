"""A batch's way through the engine: block by block, encode, estimate, then settle close rows."""

import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from decisor.engine.decision import Policy, Verdict, decide
from decisor.engine.parallel import check_stop, run_blocks, single_blas, threads
from decisor.engine.result import Label, Result, ScoreName
from decisor.engine.scorer import Block, Scorer
from decisor.engine.sieve import MANY_ROWS, Sieve
from decisor.features.encoder import Encoder, Samples
from decisor.limits import Limits, RequestContext
from decisor.table import Indices

_ALL = slice(None)
_SMALL_WORK = 200_000  # below this BLAS keeps to one thread by itself
_SHARED_WORK = 10_000_000  # above this a second thread repays waking it
_NUMBER_BYTES = 20  # in a JSON answer
_UNDECIDED_BYTES = 55
_LESS = "Send fewer rows at a time or include less"


class Pipeline:
    def __init__(self, encoder: Encoder, scorer: Scorer, classes: Sequence[Label]):
        self.encoder, self.scorer, self.classes = encoder, scorer, classes
        self._label_bytes = 3 + sum(len(str(label)) for label in classes) // len(classes)
        self._no_candidates = np.zeros((0, len(classes)), np.bool_)

    def work(self, rows: int, policy: Policy) -> float:
        """The time that a batch takes, in multiply-adds of a matrix product."""
        classes = len(self.classes)
        per_row = 20 * len(self.encoder.names) + (400 if policy.requested.numbers else 50) * classes
        if policy.loss:
            per_row += classes**2
        if policy.requested.explanation:
            per_row += 50_000 + 50 * self.scorer.explanation_bytes
        return self.scorer.work(rows, policy.requested) + rows * per_row

    def answer_bytes(self, rows: int, policy: Policy) -> int:
        """Roughly, as JSON, if every row is decided."""
        numbers = (policy.scores + policy.probabilities) * len(self.classes)
        explanation = policy.requested.explanation * self.scorer.explanation_bytes
        return rows * (self._label_bytes + numbers * _NUMBER_BYTES + explanation)

    def check(self, rows: int, policy: Policy, limits: Limits) -> float:
        """Refuse a batch that would take too long or give too much. Returns its work."""
        work = self.work(rows, policy)
        limits.check("work", work, "multiply-adds", "Send fewer rows at a time")
        limits.check("answer_bytes", self.answer_bytes(rows, policy), "answer bytes", _LESS)
        return work

    @np.errstate(all="ignore")
    def run(self, samples: Samples, policy: Policy, work: float, context: RequestContext) -> Result:
        rows, stop = len(samples.numbers), context.stop
        name: ScoreName = "risk" if policy.loss else self.scorer.name
        if rows <= self.scorer.block_rows and not self._shared(rows, work):
            if work < _SMALL_WORK:
                return self._result(self._rows(samples, _ALL, policy, stop), name)
            check_stop(stop)
            with single_blas:
                return self._result(self._rows(samples, _ALL, policy, stop), name)

        shape = rows, len(self.classes)
        whole = self._result(Verdict(np.empty(rows, np.intp), np.empty(rows, np.uint8)), name)
        whole.scores = np.empty(shape) if policy.scores else None
        whole.probabilities = np.empty(shape) if policy.probabilities else None
        sizes = [self.answer_bytes(rows, policy)]
        lock = threading.Lock()

        def task(span: slice) -> Result:
            verdict = self._rows(samples, span, policy, stop)
            whole.indices[span], whole.reasons[span] = verdict.indices, verdict.reasons
            if whole.scores is not None:
                whole.scores[span], verdict.scores = verdict.scores, None
            if whole.probabilities is not None:
                whole.probabilities[span], verdict.probabilities = verdict.probabilities, None
            part = self._result(verdict, name)
            if len(part.candidates):
                listed = int(np.count_nonzero(part.candidates)) * self._label_bytes
                held = len(part.candidates) * _UNDECIDED_BYTES + part.candidates.nbytes // 8
                with lock:
                    sizes[0] += listed + held
                context.limits.check("answer_bytes", sizes[0], "answer bytes", _LESS)
            return part

        most = self.scorer.block_rows * (2 if self._sieve_for(samples, policy) else 1)
        parts = run_blocks(task, rows, self._block_rows(rows, most, work), stop)
        whole.candidates = np.concatenate([whole.candidates, *(p.candidates for p in parts)])
        if policy.requested.explanation:
            whole.explanation = list(chain.from_iterable(p.explanation or () for p in parts))
        return whole

    def _shared(self, rows: int, work: float) -> bool:
        return work > _SHARED_WORK and rows > self.scorer.unshared_rows

    def _block_rows(self, rows: int, most: int, work: float) -> int:
        """Equal blocks, and as many for each thread."""
        sharers = threads() if self._shared(rows, work) else 1
        rounds = -(-rows // (most * sharers))
        return max(1, -(-rows // max(1, rounds * sharers)))

    @cached_property
    def _sieve(self) -> Sieve | None:
        encodes = self.encoder.standardises or self.encoder.categorical
        return None if encodes else self.scorer.sieve()

    def _sieve_for(self, samples: Samples, policy: Policy) -> Sieve | None:
        if len(samples.numbers) < MANY_ROWS or samples.numbers.dtype != np.float32:
            return None
        requested = policy.requested
        return (
            None
            if requested.numbers or requested.distance or requested.explanation
            else self._sieve
        )

    def _rows(
        self, samples: Samples, span: slice, policy: Policy, stop: threading.Event | None
    ) -> Verdict:
        """Of many float32 rows, only those that the sieve leaves in doubt are converted."""
        sieve = self._sieve_for(samples, policy)
        if not (scores := sieve and sieve.scores(samples.numbers[span])):
            return self._encoded(samples, span, policy, stop)
        verdict = decide(scores, self.scorer, policy, True)
        if verdict.close is not None:
            (close,) = verdict.close.nonzero()
            rest = samples._replace(numbers=samples.numbers[span][close])
            self._put(verdict, close, self._encoded(rest, _ALL, policy, stop))
        return verdict

    def _encoded(
        self, samples: Samples, span: slice, policy: Policy, stop: threading.Event | None
    ) -> Verdict:
        block, reasons = self.encoder.block(samples, span, self.scorer.input != "dense")
        block.stop = stop
        if reasons is None:
            return self._decide(block, policy)
        verdict = self._blank(len(reasons), policy)
        verdict.reasons = reasons
        self._put(verdict, np.flatnonzero(reasons == 0), self._decide(block, policy))
        return verdict

    def _decide(self, block: Block, policy: Policy) -> Verdict:
        scorer, requested, rows = self.scorer, policy.requested, len(block.x)
        if not rows:
            return self._blank(0, policy)
        step = scorer.score_rows or rows
        scores = None if requested.explanation else scorer.estimate(block, requested)
        if scores is not None:
            verdict = decide(scores, scorer, policy, True)
            if verdict.close is None:
                return verdict
            close = np.flatnonzero(verdict.close)
        elif rows <= step:
            return decide(scorer.score(block, requested), scorer, policy, False)
        else:
            verdict, close = self._blank(rows, policy), np.arange(rows)
        for start in range(0, len(close), step):
            check_stop(block.stop)
            some = close[start : start + step]
            codes = None if block.codes is None else block.codes[:, some]
            part = Block(block.x[some], block.max_norm, codes, block.stop)
            self._put(verdict, some, decide(scorer.score(part, requested), scorer, policy, False))
        return verdict

    def _blank(self, rows: int, policy: Policy) -> Verdict:
        """Rows with no label, no candidates and no numbers."""
        shape = rows, len(self.classes)
        return Verdict(
            np.full(rows, -1, np.intp),
            np.zeros(rows, np.uint8),
            claims=np.zeros(shape, np.bool_),
            scores=np.full(shape, np.nan) if policy.scores else None,
            probabilities=np.full(shape, np.nan) if policy.probabilities else None,
            explanation=[None] * rows if policy.requested.explanation else None,
        )

    @staticmethod
    def _put(verdict: Verdict, rows: Indices, part: Verdict) -> None:
        verdict.indices[rows], verdict.reasons[rows] = part.indices, part.reasons
        for mine, theirs in (
            (verdict.claims, part.claims),
            (verdict.scores, part.scores),
            (verdict.probabilities, part.probabilities),
        ):
            if mine is not None and theirs is not None:
                mine[rows] = theirs
        if verdict.explanation and part.explanation:
            for row, explanation in zip(rows.tolist(), part.explanation, strict=True):
                verdict.explanation[row] = explanation

    def _result(self, verdict: Verdict, name: ScoreName) -> Result:
        claims, scores, probabilities = verdict.claims, verdict.scores, verdict.probabilities
        return Result(
            self.classes,
            verdict.indices,
            verdict.reasons,
            self._no_candidates if claims is None else claims[verdict.reasons != 0],
            name,
            None if scores is None else np.ascontiguousarray(scores),
            None if probabilities is None else np.ascontiguousarray(probabilities),
            verdict.explanation,
        )
