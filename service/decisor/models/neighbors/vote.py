"""The k-NN vote: who has a share, what it weighs, and which classes could come out on top.

Distances within rounding of the k-th are taken as level with it. Unless they are known to be,
each class's votes get a range that covers every order of those examples, and a class is ruled out
only if it loses in all of them.
"""

from collections import defaultdict
from fractions import Fraction
from functools import cached_property
from math import isqrt
from typing import NamedTuple

import numpy as np

from decisor.engine.rounding import gamma
from decisor.models.neighbors.ballot import Ballot
from decisor.models.neighbors.copies import Copies
from decisor.models.neighbors.metrics import Mask, Metric, margins
from decisor.models.neighbors.precision import Precision
from decisor.models.neighbors.search import Found
from decisor.table.base import Floats, Indices

_HEAVIEST = 1e100  # stands for the weight of what may be an exact match


class Rule(NamedTuple):
    """A model's side of every vote."""

    k: int
    weighted: bool
    first: bool  # of level examples the earlier is the nearer, and a tied vote stays tied
    metric: Metric
    copies: Copies
    precision: Precision


class Vote:
    """The vote for the queries `x`. Its tables are those of the ballot."""

    def __init__(self, rule: Rule, x: Floats, found: Found, ballot: Ballot) -> None:
        self._rule, self._x, self._found, self._rows = rule, x, found, found.rows
        self._ballot = ballot
        self._margin = margins(found.kth, found.slack, x.shape[1])
        self._doubt: Mask | None = None  # queries whose level examples may not be level
        self._parts: Floats | None = None  # each pair's share of a vote, times `_whole`
        self._whole = np.ones(len(x))
        if len(found.rows) > rule.k * len(x):
            self._share()
        if rule.weighted:
            self._weigh()
        else:
            self.votes = self._low = self._high = self._total(None)
            if self._doubt is not None:
                self._low = self._high = self._total(self._sure())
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
        level, votes = leading[contested], self.votes[contested]
        best = level & (votes >= votes.max(axis=1, keepdims=True) * (1 - 1e-12))
        if not self._rule.first:
            nearest = self._ballot.least(self._found.distances)[contested]
            reach = nearest + margins(nearest, self._found.slack[contested, None], self._x.shape[1])

            def nearer(than: Mask) -> Mask:
                level: Mask = nearest <= reach.min(1, where=than, initial=np.inf, keepdims=True)
                return level

            floor = floor[contested]
            level &= (high[contested] > floor) | nearer(low[contested] == floor)
            best &= nearer(best)
            if self._rule.weighted:
                self._break_weighted_ties(contested, level, level & nearer(level))
            leading[contested] = level
        guess[contested] = (level * (1 + best)).argmax(axis=1)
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
        if self._parts is not None:
            weights = self._parts if weights is None else self._parts * weights
        sums = self._ballot.sums(weights)
        # One division of whole numbers, so that equal votes are equal floats.
        return sums if self._parts is None else sums / self._whole[:, None]

    def _by_query(self, weights: Floats | Mask | None) -> Floats:
        return np.bincount(self._rows, weights, len(self._x)).astype(np.float64, copy=False)

    @cached_property
    def _starts(self) -> Indices:
        return self._rows.searchsorted(np.arange(len(self._x)))

    def _share(self) -> None:
        """Deal the votes that the nearer examples leave among those level with the k-th."""
        rule, found, rows = self._rule, self._found, self._rows
        self._edge = edge = found.distances >= (found.kth - self._margin)[rows]
        self._left = rule.k - self._by_query(~edge)
        self._level = edge * rule.copies.stands_for[found.ids].astype(np.float64)
        self._claims = self._by_query(self._level)
        if rule.first:
            before = edge.cumsum() - edge
            self._parts = 1.0 * (~edge | (before < (before[self._starts] + self._left)[rows]))
        else:
            self._whole = self._claims
            self._parts = np.where(edge, self._level * self._left[rows], self._claims[rows])

        doubt = (self._claims > self._left) & self._differ(edge)
        doubt &= ~rule.precision.proven(self._x, found, doubt)
        self._doubt = doubt if doubt.any() else None

    def _differ(self, pairs: Mask) -> Mask:
        """The queries for which `pairs` are not all copies of one point."""
        originals = self._rule.copies.original[self._found.ids]
        one = np.maximum.reduceat(originals * pairs, self._starts)
        return self._by_query(pairs & (originals != one[self._rows])) > 0

    def _sure(self) -> Mask:
        if self._doubt is None:
            return np.ones(len(self._rows), np.bool_)
        return ~(self._edge & self._doubt[self._rows])

    def _allow_any_order(self, lightest: Floats | float, heaviest: Floats | float) -> None:
        """Add the fewest and the most votes that a class could get from the doubtful examples."""
        mine = self._ballot.sums(self._level * ~self._sure())
        left, others = self._left[:, None], self._claims[:, None] - mine
        self._low = self._low + np.maximum(left - others, 0) * lightest
        self._high = self._high + np.minimum(left, mine) * heaviest

    def _weigh(self) -> None:
        """Weights are relative to the nearest example's, so they neither overflow nor vanish."""
        rule, found, rows = self._rule, self._found, self._rows
        distances, power = found.distances, 2 if rule.metric == "cosine" else 1
        self._nearest = nearest = np.minimum.reduceat(distances, self._starts)
        errors = 0.4 * margins(distances, found.slack[rows], self._x.shape[1])
        error = 0.4 * margins(nearest, found.slack, self._x.shape[1])
        self._matched = matched = nearest <= error
        matches = distances <= errors
        weights = np.where(matched[rows], matches, (nearest[rows] / distances) ** power)
        self.votes = self._total(weights)

        summing = gamma(8) * (1 + self._by_query(None))
        least, most = np.maximum(nearest - error, 0), nearest + error

        def bounds(near: Floats, far: Floats, at: Indices | slice) -> tuple[Floats, Floats]:
            high = np.minimum((most[at] / np.maximum(near, 0)) ** power, _HEAVIEST)
            return (least[at] / far) ** power * (1 - summing[at]), high * (1 + summing[at])

        low, high = bounds(distances - errors, distances + errors, rows)
        if matched.any():
            originals = rule.copies.original[found.ids]
            anchor = np.maximum.reduceat(originals * (distances == nearest[rows]), self._starts)
            known = matched[rows] & (originals == anchor[rows])
            known |= rule.precision.proven(self._x, found, matched)[rows]
            low[known] = high[known] = weights[known]
        sure = self._sure()
        self._low, self._high = self._total(low * sure), self._total(high * sure)
        if self._doubt is not None:
            spread = 2 * self._margin
            low, high = bounds(found.kth - spread, found.kth + spread, slice(None))
            self._allow_any_order(low[:, None], high[:, None])

    def _break_weighted_ties(self, contested: Mask, level: Mask, nearest: Mask) -> None:
        """On a grid, whether sums of weights such as 1 and 1/2 + 1/2 are equal can be known."""
        rule, found = self._rule, self._found
        worth = contested.copy()
        worth[contested] = (level != nearest).any(axis=1) & (rule.metric != "cosine")
        proven = rule.precision.proven(self._x, found, worth & ~self._matched)
        for at, row in zip(np.flatnonzero(proven[contested]), np.flatnonzero(proven), strict=True):
            pairs = slice(*self._rows.searchsorted([row, row + 1]))
            ids = found.ids[pairs]
            steps = found.distances[pairs] / rule.precision.step(self._x[row], ids)
            squares = [round(s * s) if rule.metric == "euclidean" else round(s) ** 2 for s in steps]
            parts = np.ones(len(ids)) if self._parts is None else self._parts[pairs]
            sums = _sums_of_roots(self._ballot.columns[pairs].tolist(), parts.tolist(), squares)
            one, *others = (sums[index] for index in np.flatnonzero(level[at]).tolist())
            if all(other == one for other in others):
                level[at] = nearest[at]


def _sums_of_roots(
    classes: list[int], parts: list[float], squares: list[int]
) -> dict[int, dict[int, Fraction]]:
    """Each class's Σ part/√square, as rational multiples of roots that are independent."""
    sums: dict[int, dict[int, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
    roots: list[int] = []
    for index, part, square in zip(classes, parts, squares, strict=True):
        root = next((r for r in roots if isqrt(r * square) ** 2 == r * square), None)
        if root is None:
            roots.append(root := square)
        sums[index][root] += Fraction(int(part), isqrt(root * square))
    return sums
