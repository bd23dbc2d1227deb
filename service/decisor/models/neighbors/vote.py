"""The k-NN vote: each neighbour's share and weight, and which classes can win.

Distances within rounding of the k-th are treated as tied with it. Unless they are known to be
exactly equal, each class's votes get a range that covers every order of those examples, and a
class is ruled out only if it loses in all of them.
"""

from collections import defaultdict
from fractions import Fraction
from functools import cached_property
from math import isqrt
from typing import NamedTuple

import numpy as np

from decisor.engine.rounding import gamma
from decisor.engine.scorer import Mask
from decisor.models.neighbors.distances import Metric, tie_margins
from decisor.models.neighbors.duplicates import Duplicates
from decisor.models.neighbors.input_rounding import InputRounding
from decisor.models.neighbors.search import Neighbors
from decisor.models.neighbors.tally import VoteTally
from decisor.table.base import Floats, Indices

_MAX_WEIGHT = 1e100  # the upper bound on the weight of an example that may be an exact match


class VoteSettings(NamedTuple):
    """What a vote needs to know about the model."""

    k: int
    weighted: bool
    first: bool  # of tied examples the earlier counts as nearer, and a tied vote stays tied
    metric: Metric
    duplicates: Duplicates
    rounding: InputRounding


class Vote:
    """The vote for the queries `x`. Its tables have the columns of the tally."""

    def __init__(self, rule: VoteSettings, x: Floats, found: Neighbors, tally: VoteTally) -> None:
        self._rule, self._x, self._found, self._rows = rule, x, found, found.rows
        self._tally = tally
        self._uncertain: Mask | None = None  # queries whose tied examples may not be exactly tied
        self._shares: Floats | None = None  # each pair's share of a vote, times `_denominators`
        self._denominators = np.ones(len(x))
        if len(found.rows) > rule.k * len(x):
            self._share()
        if rule.weighted:
            self._weigh()
        else:
            self.votes = self._low = self._high = self._total(None)
            if self._uncertain is not None:
                self._low = self._high = self._total(self._certain())
                self._allow_any_order(1.0, 1.0)

    def outcome(self) -> tuple[Mask, Indices]:
        """The classes that cannot win, and each query's winner or best guess."""
        low, high = self._low, self._high
        floor = low.max(axis=1, keepdims=True)
        leading = (high >= floor) & (high > 0)
        guess = leading.argmax(axis=1)
        if np.count_nonzero(leading) == len(leading):
            return ~leading, guess

        contested = leading.sum(axis=1) > 1
        tied, votes = leading[contested], self.votes[contested]
        best = tied & (votes >= votes.max(axis=1, keepdims=True) * (1 - 1e-12))
        if not self._rule.first:
            nearest = self._tally.minima(self._found.distances)[contested]
            slack = self._found.slack[contested, None]
            reach = nearest + tie_margins(nearest, slack, self._x.shape[1])

            def nearer(than: Mask) -> Mask:
                tied: Mask = nearest <= reach.min(1, where=than, initial=np.inf, keepdims=True)
                return tied

            floor = floor[contested]
            tied &= (high[contested] > floor) | nearer(low[contested] == floor)
            best &= nearer(best)
            if self._rule.weighted:
                self._break_weighted_ties(contested, tied, tied & nearer(tied))
            leading[contested] = tied
        guess[contested] = (tied * (1 + best)).argmax(axis=1)
        return ~leading, guess

    def scores(self, absolute: bool) -> tuple[Floats, Floats | None]:
        """The votes, and a bound on their error unless they are exact.

        Unless `absolute`, weighted votes are scaled to sum to k, as 1/d would give the distance.
        """
        if self._low is self._high:
            return self.votes, None
        errors = np.maximum(self._high - self.votes, self.votes - self._low)
        if not self._rule.weighted:
            return self.votes, errors
        errors[np.count_nonzero(self._high, axis=1) == 1] = 0  # its share is 1 at any weight
        if not absolute:
            total = self.votes.sum(axis=1, keepdims=True)
            return self.votes / total * self._rule.k, errors / total * self._rule.k
        unit = 2 / self._nearest**2 if self._rule.metric == "cosine" else 1 / self._nearest
        unit = np.where(self._matched, 1, np.minimum(unit, 1e300 / self._rule.k))[:, None]
        return self.votes * unit, np.minimum(errors * unit, 1e300)

    def _total(self, weights: Floats | Mask | None) -> Floats:
        if self._shares is not None:
            weights = self._shares if weights is None else self._shares * weights
        sums = self._tally.sums(weights)
        # One division of whole numbers, so that equal votes are equal floats.
        return sums if self._shares is None else sums / self._denominators[:, None]

    def _by_query(self, weights: Floats | Mask | None) -> Floats:
        return np.bincount(self._rows, weights, len(self._x)).astype(np.float64, copy=False)

    @cached_property
    def _starts(self) -> Indices:
        return self._rows.searchsorted(np.arange(len(self._x)))

    def _share(self) -> None:
        """Share the votes that the nearer examples leave among those tied with the k-th."""
        rule, found, rows = self._rule, self._found, self._rows
        self._at_kth = at_kth = found.distances >= (found.kth - found.margin)[rows]
        self._remaining = rule.k - self._by_query(~at_kth)
        self._tied = at_kth * rule.duplicates.multiplicity[found.ids].astype(np.float64)
        self._tied_count = self._by_query(self._tied)
        if rule.first:
            before = at_kth.cumsum() - at_kth
            self._shares = 1.0 * (
                ~at_kth | (before < (before[self._starts] + self._remaining)[rows])
            )
        else:
            self._denominators = self._tied_count
            self._shares = np.where(
                at_kth, self._tied * self._remaining[rows], self._tied_count[rows]
            )

        uncertain = (self._tied_count > self._remaining) & self._differ(at_kth)
        uncertain &= ~rule.rounding.ties_are_exact(self._x, found, uncertain)
        self._uncertain = uncertain if uncertain.any() else None

    def _differ(self, pairs: Mask) -> Mask:
        """The queries for which `pairs` are not all copies of one point."""
        originals = self._rule.duplicates.original[self._found.ids]
        one = np.maximum.reduceat(originals * pairs, self._starts)
        return self._by_query(pairs & (originals != one[self._rows])) > 0

    def _certain(self) -> Mask:
        if self._uncertain is None:
            return np.ones(len(self._rows), np.bool_)
        return ~(self._at_kth & self._uncertain[self._rows])

    def _allow_any_order(self, lightest: Floats | float, heaviest: Floats | float) -> None:
        """Add the fewest and the most votes that a class could get from the uncertain examples."""
        mine = self._tally.sums(self._tied * ~self._certain())
        remaining, others = self._remaining[:, None], self._tied_count[:, None] - mine
        self._low = self._low + np.maximum(remaining - others, 0) * lightest
        self._high = self._high + np.minimum(remaining, mine) * heaviest

    def _weigh(self) -> None:
        """Weights are relative to the nearest example's, so they neither overflow nor vanish."""
        rule, found, rows = self._rule, self._found, self._rows
        distances, power = found.distances, 2 if rule.metric == "cosine" else 1
        self._nearest = nearest = np.minimum.reduceat(distances, self._starts)
        errors = 0.4 * tie_margins(distances, found.slack[rows], self._x.shape[1])
        error = 0.4 * tie_margins(nearest, found.slack, self._x.shape[1])
        self._matched = matched = nearest <= error
        matches = distances <= errors
        weights = np.where(matched[rows], matches, (nearest[rows] / distances) ** power)
        self.votes = self._total(weights)

        summing = gamma(8) * (1 + self._by_query(None))
        least, most = np.maximum(nearest - error, 0), nearest + error

        def bounds(near: Floats, far: Floats, at: Indices | slice) -> tuple[Floats, Floats]:
            high = np.minimum((most[at] / np.maximum(near, 0)) ** power, _MAX_WEIGHT)
            return (least[at] / far) ** power * (1 - summing[at]), high * (1 + summing[at])

        low, high = bounds(distances - errors, distances + errors, rows)
        if matched.any():
            originals = rule.duplicates.original[found.ids]
            anchor = np.maximum.reduceat(originals * (distances == nearest[rows]), self._starts)
            known = matched[rows] & (originals == anchor[rows])
            known |= rule.rounding.ties_are_exact(self._x, found, matched)[rows]
            low[known] = high[known] = weights[known]
        certain = self._certain()
        self._low, self._high = self._total(low * certain), self._total(high * certain)
        if self._uncertain is not None:
            window = 2 * found.margin
            low, high = bounds(found.kth - window, found.kth + window, slice(None))
            self._allow_any_order(low[:, None], high[:, None])

    def _break_weighted_ties(self, contested: Mask, tied: Mask, nearest: Mask) -> None:
        """On a grid, find the sums of weights that are exactly equal, such as 1 and 1/2 + 1/2."""
        rule, found = self._rule, self._found
        unresolved = contested.copy()
        unresolved[contested] = (tied != nearest).any(axis=1) & (rule.metric != "cosine")
        exact = rule.rounding.ties_are_exact(self._x, found, unresolved & ~self._matched)
        for at, row in zip(np.flatnonzero(exact[contested]), np.flatnonzero(exact), strict=True):
            pairs = slice(*self._rows.searchsorted([row, row + 1]))
            ids = found.ids[pairs]
            steps = found.distances[pairs] / rule.rounding.step(self._x[row], ids)
            squares = [round(s * s) if rule.metric == "euclidean" else round(s) ** 2 for s in steps]
            shares = np.ones(len(ids)) if self._shares is None else self._shares[pairs]
            sums = _sums_of_roots(self._tally.columns[pairs].tolist(), shares.tolist(), squares)
            one, *others = (sums[index] for index in np.flatnonzero(tied[at]).tolist())
            if all(other == one for other in others):
                tied[at] = nearest[at]


def _sums_of_roots(
    classes: list[int], shares: list[float], squares: list[int]
) -> dict[int, dict[int, Fraction]]:
    """Each class's Σ share/√square, as rational multiples of roots that are independent."""
    sums: dict[int, dict[int, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
    roots: list[int] = []
    for index, share, square in zip(classes, shares, squares, strict=True):
        root = next((r for r in roots if isqrt(r * square) ** 2 == r * square), None)
        if root is None:
            roots.append(root := square)
        sums[index][root] += Fraction(int(share), isqrt(root * square))
    return sums
