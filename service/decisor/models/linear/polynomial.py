"""All products of the columns up to a degree: x1, x2, x1², x1·x2, x2², …"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from decisor.engine.rounding import TINY, gamma, norms
from decisor.engine.scorer import Block, Requested
from decisor.features.encoder import Encoder
from decisor.models.linear.basis import ApproximateTerms, Basis
from decisor.table import Floats

_LONG_RUN = 1024  # with this many products for each column, slicing is faster than gathering


def term_count(columns: int, degree: int) -> int:
    return math.comb(columns + degree, degree) - 1


class Polynomial(Basis):
    def __init__(self, encoder: Encoder, degree: int):
        self.encoder, self.degree = encoder, degree
        self.count = term_count(encoder.width, degree)
        self.work, self.score_floats = 20 * self.count, 4 * self.count
        self.nbytes = 16 * self.count
        self._relative = degree * (encoder.relative + gamma(1))
        # The terms of one degree are each column times a tail of the terms of the degree before.
        self._steps = []
        tails, end = np.arange(encoder.width, 0, -1), encoder.width
        for _ in range(degree - 1):
            parents = np.concatenate([np.arange(end - tail, end) for tail in tails])
            self._steps.append((end, tails.tolist(), parents, np.arange(len(tails)).repeat(tails)))
            tails, end = tails[::-1].cumsum()[::-1], end + len(parents)

    def _expand(self, x: Floats, floor: float = 0.0) -> Floats:
        rows, width = x.shape
        terms = np.empty((self.count, rows))
        terms[:width] = x.T
        for start, tails, parents, columns in self._steps:
            new = terms[start : start + len(parents)]
            if new.size < _LONG_RUN * width:
                np.multiply(terms.take(parents, axis=0), terms.take(columns, axis=0), out=new)
            else:
                at = 0
                for column, tail in enumerate(tails):
                    np.multiply(terms[start - tail : start], terms[column], out=new[at : at + tail])
                    at += tail
            if floor:
                new += floor
        return terms.T

    def estimate(self, block: Block, requested: Requested) -> ApproximateTerms:
        longest = block.max_norm if len(block.x) < 8 else float(norms(block.x).max())
        drift = self.encoder.drift_length
        reach = 1 + longest + drift
        size = reach**self.degree if math.log(reach) * self.degree < 700 else math.inf
        error = size * (4 * self._relative + self.degree * drift / reach)
        return ApproximateTerms(self._expand(block.x), size, error)

    def bounded(self, x: Floats) -> tuple[Floats, Floats]:
        terms = self._expand(x)
        errors = self._expand(abs(x) + self.encoder.drift, TINY)
        errors *= 1 + 2 * self._relative
        errors -= abs(terms)
        return terms, errors

    def _powers(self) -> list[tuple[int, ...]]:
        columns, degrees = range(self.encoder.width), range(1, self.degree + 1)
        return [term for d in degrees for term in combinations_with_replacement(columns, d)]

    def names(self, columns: Sequence[str]) -> list[str]:
        return [
            "*".join(columns[c] + (f"^{n}" if n > 1 else "") for c, n in Counter(term).items())
            for term in self._powers()
        ]

    def user_names(self) -> list[str]:
        return self.names(self.encoder.column_names())

    def in_user_units(self, weights: Floats) -> Floats:
        """Multiply out every ((x - center) / scale)ⁿ, one column at a time."""
        if not self.encoder.standardises:
            return weights
        powers = [*self._powers(), ()]
        place = {term: index for index, term in enumerate(powers)}
        holders: dict[int, list[tuple[int, ...]]] = {}
        for term in powers:
            for column in set(term):
                holders.setdefault(column, []).append(term)
        by_term = np.array(weights.T)
        for column, terms in holders.items():
            shift, scale = -self.encoder.center[column], self.encoder.scale[column]
            for term in terms:  # by rising degree, so a term is restated before it is added to
                first, power = term.index(column), term.count(column)
                by_term[place[term]] /= scale**power
                for dropped in range(1, power + 1 if shift else 0):
                    factor = math.comb(power, dropped) * shift**dropped
                    lower = term[:first] + term[first + dropped :]
                    by_term[place[lower]] += factor * by_term[place[term]]
        return by_term.T
