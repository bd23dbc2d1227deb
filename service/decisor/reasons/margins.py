"""The margin of a class over its rival, whose changes are the effects that reasons report."""

import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from decisor.engine.parallel import check_stop
from decisor.engine.policy import Policy
from decisor.engine.scorer import Block, Requested, Scorer
from decisor.features.encoder import Encoder
from decisor.features.protocol import frobenius
from decisor.table import Floats, Indices

_CERTAIN = 1000.0  # stands for an infinite margin, as when a class has the probability zero
_BLOCK_CELLS = 2**20
_EXPLAINED = Requested(explanation=True)


class Pairs(NamedTuple):
    """For each row, the class that is explained and the class that it is compared with."""

    own: Indices
    rival: Indices

    def take(self, rows: Indices) -> "Pairs":
        return Pairs(self.own[rows], self.rival[rows])


class Margins:
    """Scores rows for one request. Blocks come as `Encoder.encode_coded` gives them."""

    def __init__(
        self,
        encoder: Encoder,
        scorer: Scorer,
        policy: Policy,
        stop: threading.Event | None,
        estimates: bool = False,
    ):
        """With `estimates`, scores are quicker, but their last digits may depend on the batch."""
        self._estimates = estimates
        self.encoder, self._scorer, self.stop = encoder, scorer, stop
        self._requested = Requested(
            numbers=True, shown=not estimates, priors=policy.requested.priors
        )
        has_probabilities = scorer.link is not None and not scorer.supports_by_distance
        self._link = scorer.link if has_probabilities else None
        self._loss = policy.loss.matrix if policy.loss and has_probabilities else None
        self._most_rows = min(scorer.block_rows, scorer.score_rows or scorer.block_rows)

    def block_rows(self, block: Block) -> int:
        """How many rows like those of `block` to score at a time."""
        longest = 0 if block.sparse is None else int(np.diff(block.sparse.starts).max(initial=0))
        return max(
            1, min(self._most_rows, _BLOCK_CELLS // (self.encoder.dense_width + longest + 1))
        )

    def _parts(self, block: Block) -> Iterator[Block]:
        """The rows in the form, and in the numbers, that the scorer takes."""
        rows, step = len(block.x), self.block_rows(block)
        for start in range(0, rows, step):
            check_stop(self.stop)
            part = block if rows <= step else block.take(np.arange(start, min(rows, start + step)))
            norm = frobenius(part.x)
            part.max_norm = norm if norm < np.inf else np.inf  # a missing value makes it NaN
            part = self.encoder.in_form(part, self._scorer.input)
            part.stop = self.stop
            yield part

    def support(self, block: Block) -> Floats:
        """`Scorer.support`, with two-class log odds as a difference like any other."""
        parts = list(map(self._support, self._parts(block)))
        values = np.ascontiguousarray(np.concatenate(parts))
        return values / 2 if self._link == "sigmoid" else values

    def _support(self, part: Block) -> Floats:
        quick = self._scorer.estimate(part, self._requested) if self._estimates else None
        return self._scorer.support(part, self._requested) if quick is None else quick.values

    def explanations(self, block: Block) -> list[dict[str, Any]]:
        scores = (self._scorer.score(part, _EXPLAINED) for part in self._parts(block))
        return [row for each in scores for row in each.explanation or ()]

    def pairs(self, support: Floats, own: Indices) -> Pairs:
        """Each row's rival is the best other class: under a loss, the one with the least risk."""
        rows, others = np.arange(len(own)), np.nan_to_num(support)
        others[rows, own] = -np.inf
        if self._loss is None:
            return Pairs(own, others.argmax(axis=1))
        top = support.max(axis=1, keepdims=True)
        weights = support if self._link == "shares" else np.exp(support - top)
        risks = np.vecdot(weights[:, None, :], np.ascontiguousarray(self._loss.T))
        risks[rows, own] = np.inf
        # Where one class is all but certain, risks can be equal after rounding.
        others[risks > risks.min(axis=1, keepdims=True)] = -np.inf
        return Pairs(own, others.argmax(axis=1))

    def between(self, support: Floats, pairs: Pairs) -> Floats:
        """Positive where `own` is preferred to `rival`, and zero for a row that has no scores.

        Under a loss it is what `own` is expected to save against what it is expected to cost. For
        logarithms that is a log ratio, which keeps changing where probabilities round to 0 and 1.
        """
        rows = np.arange(len(support))
        margins = support[rows, pairs.own] - support[rows, pairs.rival]
        if self._loss is not None:
            savings = self._loss.T[pairs.rival] - self._loss.T[pairs.own]
            if self._link == "shares":
                margins = np.vecdot(support, savings)
            else:
                gain, cost = (
                    np.logaddexp.reduce(support + np.log(np.maximum(sign * savings, 0)), axis=1)
                    for sign in (1, -1)
                )
                is_contested = (savings > 0).any(axis=1) & (savings < 0).any(axis=1)
                margins = np.where(is_contested, gain - cost, margins)
        if self._link == "shares":
            margins /= support.sum(axis=1)
        return np.nan_to_num(margins, posinf=_CERTAIN, neginf=-_CERTAIN)

    def of(self, block: Block, pairs: Pairs) -> Floats:
        return self.between(self.support(block), pairs)

    def swapped(
        self,
        base: Block,
        rows: Indices,
        donor: Block,
        given: Indices,
        features: Indices,
        pairs: Pairs,
    ) -> Floats:
        """The margin of each of `base[rows]` with one feature taken from `donor[given]`.

        The last four have an entry for each margin. No feature may be a text.
        """
        margins, step = np.empty(len(rows)), self.block_rows(base)
        numeric_at = np.array(self.encoder.numeric_at, np.intp)
        categorical_at = np.array(self.encoder.categorical_at, np.intp)[:, None]
        for start in range(0, len(rows), step):
            some = np.arange(start, min(len(rows), start + step))
            block, chosen = base.take(rows[some]), features[some]
            places, columns = (numeric_at == chosen[:, None]).nonzero()
            block.x[places, columns] = donor.x[given[some][places], columns]
            if block.codes is not None and donor.codes is not None:
                codes = donor.codes[:, given[some]]
                block.codes = np.where(categorical_at == chosen, codes, block.codes)
            margins[some] = self.of(block, pairs.take(some))
        return margins


def effects_of(before: Floats, after: Floats) -> Floats:
    """`before - after` to six significant digits, and zero where it may be only rounding."""
    effects = np.nan_to_num(before - after)
    effects[abs(effects) <= 1e-9 * np.maximum(abs(before), abs(after))] = 0
    digits = np.clip(5 - np.floor(np.log10(abs(effects))), 0, 300)
    rounded: Floats = np.round(effects * 10**digits) / 10**digits
    return rounded
