"""The knn and distance rules in exact arithmetic, straight from their definitions. Slow."""

from fractions import Fraction
from math import lcm
from typing import NamedTuple

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.dps = 120


class Answer(NamedTuple):
    winners: list  # more than one if the row is a tie
    scores: list
    nearest: list  # indices of the k nearest examples


def as_double(number):
    return Fraction(float(number))


def as_decimal(number):
    return Fraction(repr(float(number)))


def _real(fraction):
    return mp.mpf(fraction.numerator) / fraction.denominator


class Reference:
    """Exact distances from some samples to a model's points. `read` says what a float means."""

    def __init__(self, points, samples, metric, features=None, read=as_double):
        self.metric = metric
        points = [[read(value) for value in row] for row in points]
        samples = [[read(value) for value in row] for row in samples]
        if features:
            shifts = [(read(f["center"]), read(f["scale"])) for f in features]
            samples = [
                [(x - center) / scale for x, (center, scale) in zip(row, shifts, strict=True)]
                for row in samples
            ]
        self.unit = lcm(*{value.denominator for row in points + samples for value in row})
        points, samples = (
            np.array([[int(value * self.unit) for value in row] for row in rows], dtype=object)
            for rows in (points, samples)
        )
        self.keys = [self._keys(points, sample) for sample in samples]
        self.orders = [
            keys and sorted(range(len(keys)), key=keys.__getitem__) for keys in self.keys
        ]

    def _keys(self, points, sample):
        """Rational numbers in the order of the distances; None if there are no distances."""
        if self.metric == "cosine":
            own = sample @ sample
            pairs = zip(points @ sample, (points * points).sum(axis=1), strict=True)
            return [Fraction(-dot * abs(dot), size * own) for dot, size in pairs] if own else None
        gaps = abs(points - sample)
        if self.metric == "chebyshev":
            return gaps.max(axis=1).tolist()
        return (gaps if self.metric == "manhattan" else gaps * gaps).sum(axis=1).tolist()

    def distance(self, key):
        if self.metric == "cosine":
            cosine = mp.sqrt(_real(abs(key)))
            return _real(1 + key) / (1 + cosine) if key < 0 else 1 + cosine
        return (mp.sqrt(key) if self.metric == "euclidean" else mp.mpf(key)) / self.unit

    def prototypes(self, row, labels):
        keys, order, least = self.keys[row], self.orders[row], {}
        for index in order:
            least.setdefault(labels[index], keys[index])
        classes = sorted(least)
        winners = [label for label in classes if least[label] == keys[order[0]]]
        return Answer(winners, [float(self.distance(least[c])) for c in classes], order[:1])

    def knn(self, row, labels, k, weighting, ties):
        keys, order = self.keys[row], self.orders[row]
        shares = dict.fromkeys(order[:k], Fraction(1))
        if ties == "nearest":
            kth = keys[order[k - 1]]
            level = [index for index in order if keys[index] == kth]
            left = sum(keys[index] == kth for index in order[:k])
            shares |= dict.fromkeys(level, Fraction(left, len(level)))

        weights = {keys[index]: mp.mpf(1) for index in shares}
        if weighting == "distance":
            distances = {key: self.distance(key) for key in weights}
            matched = 0 in distances.values()
            weights = {key: int(d == 0) if matched else 1 / d for key, d in distances.items()}
        votes, nearest = dict.fromkeys(sorted(set(labels)), mp.mpf(0)), {}
        for index, share in shares.items():
            votes[labels[index]] += _real(share) * weights[keys[index]]
            nearest.setdefault(labels[index], keys[index])

        top = max(votes.values()) * (1 - mp.mpf(10) ** -100)
        winners = [label for label, vote in votes.items() if vote >= top]
        if ties == "nearest":
            winners = [c for c in winners if nearest[c] == min(map(nearest.get, winners))]
        return Answer(winners, [float(vote) for vote in votes.values()], order[:k])
