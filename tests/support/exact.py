"""A slow reference for linear and Bayes models, one row at a time. It shares no code with Decisor.

Rational steps use fractions. The rest use mpmath, with some 400 digits.
"""

import math
import re
from fractions import Fraction
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.prec = 1400
FUNCTIONS = {name: getattr(mp, name) for name in ("sin", "cos", "tan", "tanh", "log", "sqrt")}
FUNCTIONS |= {"abs": abs, "exp": lambda x: exp(x)}


class UndefinedError(Exception):
    pass


class Answer(NamedTuple):
    label: object  # None if the rule gives none
    reason: str | None
    scores: list | None = None  # decision values, or log-likelihood plus log prior
    probabilities: list | None = None


def real(value):
    if isinstance(value, Fraction):
        return mp.mpf(value.numerator) / value.denominator
    return mp.mpf(value)


def exp(value):
    if value > 1e6:
        raise UndefinedError
    return mp.exp(value) if value > -1e6 else mp.mpf(0)


def log(value):
    return mp.log(real(value)) if value else mp.ninf


def fractions(values):
    return [fractions(v) if hasattr(v, "__len__") else Fraction(v) for v in values]


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


def inverse_and_determinant(matrix):
    """Gauss-Jordan, which needs no pivoting on a positive definite matrix."""
    size, determinant = len(matrix), Fraction(1)
    rows = [row + [Fraction(i == j) for j in range(size)] for i, row in enumerate(matrix)]
    for i in range(size):
        pivot = rows[i][i]
        determinant *= pivot
        rows[i] = [value / pivot for value in rows[i]]
        for j in set(range(size)) - {i}:
            rows[j] = [a - rows[j][i] * b for a, b in zip(rows[j], rows[i], strict=True)]
    return [row[size:] for row in rows], determinant


class Gaussian:
    def __init__(self, mean, covariance, weight=1):
        self.mean = fractions(mean)
        self.inverse, determinant = inverse_and_determinant(fractions(covariance))
        self.height = log(weight) - (log(determinant) + len(mean) * mp.log(2 * mp.pi)) / 2

    def square(self, x):
        d = [a - b for a, b in zip(x, self.mean, strict=True)]
        return dot(d, [dot(row, d) for row in self.inverse])


def diagonal(values):
    return [[v if i == j else 0 for j in range(len(values))] for i, v in enumerate(values)]


class Exact:
    def __init__(self, model):
        self.model = model
        self.classes = model["classes"]
        self.likelihood = model.get("likelihood", {})
        self.mixtures = self._mixtures(self.likelihood)

    def _mixtures(self, spec):
        if spec.get("type") == "mixture":
            return [
                [Gaussian(c["mean"], c["covariance"], c["weight"]) for c in parts if c["weight"]]
                for parts in spec["components"]
            ]
        if spec.get("type") == "naive":
            numeric = [f for f in spec["features"] if f["type"] == "gaussian"]
            spec = {
                key: list(zip(*(f[key] for f in numeric), strict=True))
                for key in ("means", "variances")
            }
        if not len(spec.get("means", ())):
            return None
        if "factors" in spec:
            factors = np.array(fractions(spec["factors"]))
            scales = spec.get("scales") or [[1] * len(factors)] * len(self.classes)
            own = np.array(diagonal(fractions(spec["variances"])))
            matrices = [own + factors.T * fractions(row) @ factors for row in scales]
        elif "variances" in spec:
            matrices = map(diagonal, spec["variances"])
        else:
            matrices = spec.get("covariances") or [spec["covariance"]] * len(self.classes)
        return [[Gaussian(m, c)] for m, c in zip(spec["means"], matrices, strict=True)]

    def encode(self, row):
        """A list of columns for each feature."""
        for cell, spec in zip(row, self.model.get("features") or [{}] * len(row), strict=True):
            cell = spec["fill"] if cell is None else cell
            if "categories" in spec:
                yield [Fraction(cell == category) for category in spec["categories"]]
            else:
                center, scale = Fraction(spec.get("center", 0)), Fraction(spec.get("scale", 1))
                yield [(Fraction(cell) - center) / scale]

    def terms(self, x):
        basis = self.model.get("basis")
        if basis is None:
            return x
        if basis["type"] == "polynomial":
            degrees = range(1, basis["degree"] + 1)
            return [math.prod(t) for d in degrees for t in combinations_with_replacement(x, d)]
        if basis["type"] == "rbf":
            differences = [
                [a - b for a, b in zip(x, center, strict=True)]
                for center in fractions(basis["centers"])
            ]
            return [exp(real(-Fraction(basis["gamma"]) * dot(d, d))) for d in differences]
        names = FUNCTIONS | {f"x{i + 1}": real(v) for i, v in enumerate(x)} | {"N": mp.mpf}
        sources = [re.sub(r"\b\d+(\.\d+)?", r"N(\g<0>)", text) for text in basis["terms"]]
        try:
            values = [eval(source.replace("^", "**"), names) for source in sources]
        except (ZeroDivisionError, TypeError):
            raise UndefinedError from None
        if not all(isinstance(value, mp.mpf) and mp.isfinite(value) for value in values):
            raise UndefinedError
        return values

    def decision_values(self, x):
        terms = [*self.terms(x), 1]
        weights = fractions(self.model["weights"])
        if not isinstance(terms[0], Fraction):
            weights = [list(map(real, row)) for row in weights]
        values = [dot(row, terms) for row in weights]
        if self.model["rule"] not in ("two_class", "pairwise"):
            return values
        count = len(self.classes)
        duels = dict(zip(combinations(range(count), 2), values, strict=True))
        duels |= {(j, i): -value for (i, j), value in duels.items()}
        return [min(duels[i, j] for j in range(count) if j != i) for i in range(count)]

    def log_likelihoods(self, features, x):
        """And the least squared Mahalanobis distance."""
        spec, nearest = self.likelihood, None
        logs = [mp.mpf(0)] * len(self.classes)
        if spec["type"] in ("given", "multinomial") and min(x) < 0:
            raise UndefinedError
        if spec["type"] == "given":
            return list(map(log, x)), None
        if spec["type"] == "multinomial":
            rows = (zip(x, row, strict=True) for row in spec["probabilities"])
            return [mp.fsum(real(n) * log(p) for n, p in row if n) for row in rows], None
        if spec["type"] == "naive":
            x = []
            for part, columns in zip(spec["features"], features, strict=True):
                if part["type"] == "gaussian":
                    x += columns
                else:
                    chances = [row[columns.index(1)] for row in part["probabilities"]]
                    logs = [a + log(p) for a, p in zip(logs, chances, strict=True)]
        for index, mixture in enumerate(self.mixtures or ()):
            squares = [part.square(x) for part in mixture]
            nearest = min(squares if nearest is None else [nearest, *squares])
            each = [part.height - real(q) / 2 for part, q in zip(mixture, squares, strict=True)]
            logs[index] += max(each) + mp.log(sum(exp(value - max(each)) for value in each))
        return logs, nearest

    def classify(self, row, loss=None, priors=None, reject=None):
        features = list(self.encode(row))
        x = [column for columns in features for column in columns]
        nearest = None
        try:
            if self.likelihood:
                logs, nearest = self.log_likelihoods(features, x)
                priors = priors or self.model.get("priors") or [1 / len(logs)] * len(logs)
                scores = odds = [a + log(p) for a, p in zip(logs, priors, strict=True)]
            else:
                scores = self.decision_values(x)
                odds = [scores[0], 0] if self.model["rule"] == "two_class" else scores
        except UndefinedError:
            return Answer(None, "out_of_range")
        if max(scores) == -math.inf:
            return Answer(None, "outlier")
        chances = None
        if self.likelihood or self.model.get("link"):
            weights = [exp(real(value - max(odds))) for value in odds]
            chances = [weight / sum(weights) for weight in weights]
        winner, reason = self._decide(scores, chances, nearest, loss, reject or {})
        return Answer(None if reason else self.classes[winner], reason, scores, chances)

    def _decide(self, scores, chances, nearest, loss, reject):
        if self.model.get("rule") in ("one_vs_rest", "pairwise"):
            positive = [i for i, score in enumerate(scores) if score > 0]
            if len(positive) > 1:
                return None, "ambiguous"
            if 0 in scores:
                return None, "tie"
            return (positive[0], None) if positive else (None, "unclaimed")
        if "max_distance" in reject and nearest > Fraction(reject["max_distance"]) ** 2:
            return None, "outlier"
        if loss:
            scores = [-dot(chances, column) for column in zip(*loss, strict=True)]
        if "min_probability" in reject and max(chances) < reject["min_probability"]:
            return None, "low_confidence"
        if "cost" in reject and (-max(scores) if loss else 1 - max(chances)) > reject["cost"]:
            return None, "low_confidence"
        best = max(scores)
        return (None, "tie") if scores.count(best) > 1 else (scores.index(best), None)
