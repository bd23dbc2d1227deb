"""Decides one block of rows: encode them, estimate their scores, then rescore uncertain rows."""

import threading

import numpy as np

from decisor.engine.decision import Decisions, best_score, decide, reject_outliers
from decisor.engine.parallel import check_stop
from decisor.engine.policy import Policy
from decisor.engine.scorer import Block, Requested, Scorer
from decisor.features.encoder import Encoder
from decisor.features.samples import Samples
from decisor.models.outliers import OutlierDistance
from decisor.table import Floats, Indices


class BlockDecider:
    def __init__(
        self, encoder: Encoder, scorer: Scorer, classes: int, outliers: OutlierDistance | None
    ):
        self._encoder, self._scorer = encoder, scorer
        self._classes, self._outliers = classes, outliers
        self._form = encoder.input_form(scorer.input, scorer.takes_missing, scorer.takes_unknown)

    def decide(
        self, samples: Samples, span: slice, policy: Policy, stop: threading.Event | None
    ) -> Decisions:
        """Decide the rows in `span`. Call it with numpy's warnings off."""
        block, (reasons, replaced, blamed) = self._encoder.block(samples, span, self._form)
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

    @np.errstate(all="ignore")
    def best_scores(self, samples: Samples) -> Floats:
        """What `min_score` limits, for each row that can be scored."""
        scorer = self._scorer
        requested = Requested(numbers=True, distance=scorer.name == "votes")
        step, found = scorer.score_rows or scorer.block_rows, [np.empty(0)]
        for start in range(0, samples.rows, step):
            block, _ = self._encoder.block(samples, slice(start, start + step), self._form)
            if len(block.x):
                found.append(best_score(scorer.score(block, requested), scorer)[1])
        return np.concatenate(found)

    def _reject_outliers(self, decisions: Decisions, block: Block, scored: Indices | None) -> None:
        """`scored` says which rows `block` holds, unless it holds all."""
        assert self._outliers is not None
        rows, blamed = self._outliers.find(block)
        if not len(rows):
            return
        if scored is not None:
            rows, blamed[0] = scored[rows], scored[blamed[0]]
        reject_outliers(decisions, rows, self._classes)
        if decisions.blamed is not None:
            blamed = np.hstack([decisions.blamed, blamed])
        decisions.blamed = blamed[:, blamed[0].argsort(kind="stable")]

    def _decide_block(self, block: Block, policy: Policy) -> Decisions:
        scorer, requested, rows = self._scorer, policy.requested, len(block.x)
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
        shape = rows, self._classes
        return Decisions(
            np.full(rows, -1, np.intp),
            np.zeros(rows, np.uint8),
            candidates=np.zeros(shape, np.bool_),
            scores=np.full(shape, np.nan) if policy.scores else None,
            probabilities=np.full(shape, np.nan) if policy.probabilities else None,
            explanation=[None] * rows if policy.requested.explanation else None,
        )
