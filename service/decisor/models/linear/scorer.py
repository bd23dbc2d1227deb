"""The four linear rules as one score for each class."""

from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from decisor.engine.affine import Affine
from decisor.engine.result import Label
from decisor.engine.rounding import rowwise
from decisor.engine.scorer import (
    Block,
    Errors,
    LinearForm,
    Requested,
    Scorer,
    Scores,
    rows_that_fit,
)
from decisor.engine.sparse import SPARSE_BLOCK_ROWS
from decisor.features.encoder import Encoder
from decisor.models.linear.basis import Basis
from decisor.table import Floats, Indices

Rule: TypeAlias = Literal["two_class", "one_vs_rest", "pairwise", "argmax"]


def function_count(rule: Rule, classes: int) -> int:
    pairs = classes * (classes - 1) // 2
    return pairs if rule in ("two_class", "pairwise") else classes


class LinearScorer(Scorer):
    name = "decision"

    def __init__(
        self,
        encoder: Encoder,
        classes: list[Label],
        weights: Floats,
        rule: Rule,
        logistic: bool,
        basis: Basis | None,
    ):
        self._encoder, self._classes, self._weights = encoder, classes, weights
        self._rule, self.basis = rule, basis
        self.link = None if not logistic else "sigmoid" if rule == "two_class" else "softmax"
        self.input = "sparse" if basis is None else "dense"
        self.against_rest = rule == "one_vs_rest"
        self._pairs = rule == "pairwise" and len(classes) > 2
        self.by_sign = self.against_rest or self._pairs
        self.estimates_rows = not self.by_sign

        # One function d scores two classes as [d, -d], and then the higher wins.
        functions = np.vstack([weights, -weights]) if len(weights) == 1 else weights
        if basis is None:
            sparse = functions.T[encoder.sparse_columns].T
            self._affine = Affine(
                *encoder.split(functions[:, :-1]), functions[:, -1], sparse=sparse
            )
        else:
            self._affine = Affine(functions[:, :-1], np.empty((0, 0)), [], functions[:, -1])
        if self._pairs:
            # Row i lists class i's functions against each rival: d_ij, or -d_ji stored after them.
            upper = np.zeros((len(classes),) * 2, np.intp)
            upper[np.triu_indices(len(classes), 1)] = np.arange(len(weights))
            places = upper + np.tril(upper.T + len(weights), -1)
            self._rivals = places[~np.eye(len(classes), dtype=bool)].reshape(len(classes), -1)

        terms = basis.count if basis else len(encoder.names)
        outputs = len(functions) * (4 if self._pairs else 1)
        looked_up = 0 if basis else len(encoder.categorical) * len(functions)
        numbers = (
            outputs
            + looked_up
            + (terms + encoder.width if basis else max(terms, len(encoder.numeric_at)))
        )
        least = basis.min_rows if basis else 1
        self.block_rows = rows_that_fit(numbers, max(least, 256))
        if encoder.is_sparse:
            self.block_rows = min(self.block_rows, SPARSE_BLOCK_ROWS)
        self.score_rows = rows_that_fit(numbers + (basis.score_floats if basis else 0), least)
        self.explanation_bytes = (terms + 1) * (20 * len(functions) + 15) + 60 * len(functions)
        self._row_work: float = self._affine.work + 30 * outputs + (basis.work if basis else 0)

    def linear_form(self) -> LinearForm | None:
        if self.by_sign or self.basis:
            return None
        affine, encoder = self._affine, self._encoder
        slope = float(affine.slack(1, encoder.relative))
        intercept = float(affine.slack(0, encoder.drift_length))
        return LinearForm(
            affine.weights, affine.bias, np.arange(len(affine.bias)), slope, intercept
        )

    def estimate(self, block: Block, requested: Requested) -> Scores | None:
        if block.sparse is not None:
            return None
        if self.basis is None:
            terms, max_norm, encoder = block.x, block.max_norm, self._encoder
            error: Errors = max_norm * encoder.relative + encoder.drift_length
        elif approximate := self.basis.estimate(block, requested):
            terms, max_norm, error = approximate
        else:
            return None
        values = self._affine.estimate(terms, block.codes)
        errors = self._affine.slack(max_norm, error)
        if not self._pairs:
            return Scores(values, errors)
        # `resolve` counts the pairs won, so a row is scored again if any pair is uncertain.
        clear = (abs(values) > errors).all(axis=1, keepdims=True)
        pair_values = self._pair_values(values)
        wins = (pair_values > 0).sum(axis=1, dtype=np.int16 if len(pair_values) < 2**15 else None).T
        return Scores(pair_values.min(axis=1).T, np.where(clear, errors, np.inf), preference=wins)

    def score(self, block: Block, requested: Requested) -> Scores:
        if self.basis is None:
            terms, errors = block.x, self._encoder.numeric_errors(block.x)
        else:
            terms, errors = self.basis.bounded(block.x)
        values, bounds = self._affine.bounded(terms, errors, block.codes, block.sparse)
        scores = Scores(values, bounds)
        if self._pairs:
            pair_values = self._pair_values(values)
            margins = abs(self._pair_values(np.broadcast_to(bounds, values.shape)))
            least = pair_values.min(axis=1)
            low, high = (pair_values - margins).min(axis=1), (pair_values + margins).min(axis=1)
            # Only the sign of a score counts, so its error is measured in the direction of zero.
            sign_error = np.where(least > 0, least - low, high - least) + 0 * margins.max(axis=1)
            scores = Scores(least.T, sign_error.T, preference=(pair_values > margins).sum(axis=1).T)
        if requested.explanation:
            scores.explanation = self._explain(terms, block, values, requested)
        return scores

    def support(self, block: Block, requested: Requested) -> Floats:
        if self.basis is None or self._pairs:
            return super().support(block, requested)
        return rowwise(self.basis.terms(block.x), self._affine.weights.T) + self._affine.bias

    def _pair_values(self, values: Floats) -> Floats:
        """Every d_ij, as (classes × other classes × N)."""
        return np.concatenate([values.T, 0.0 - values.T]).take(self._rivals, axis=0)

    @cached_property
    def _term_names(self) -> list[str]:
        names = self.basis.names(self._encoder.column_names()) if self.basis else None
        return [*(names or self._encoder.names), "1"]

    @cached_property
    def _public_terms(self) -> tuple[list[str], Indices, Indices]:
        """Term names that reveal no training data, and the groups of terms that share each.

        The groups are given as an order of the terms, and where each group starts in that order.
        """
        names = [*self.basis.public_names(), "1"] if self.basis else self._term_names
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        groups = np.array([places[name] for name in names])
        order = groups.argsort(kind="stable")
        return list(places), order, groups[order].searchsorted(np.arange(len(places)))

    def _explain(
        self, terms: Floats, block: Block, values: Floats, requested: Requested
    ) -> list[dict[str, Any]]:
        affine, names, encoder = self._affine, self._term_names, self._encoder
        parts = np.zeros((len(terms), len(affine.bias), len(names)))
        parts[..., -1] = affine.bias
        if self.basis or encoder.width == len(encoder.numeric_at) == len(encoder.names):
            np.multiply(terms[:, None], affine.weights, out=parts[..., :-1])
        else:  # a feature that has several columns is one term
            for function, weights in enumerate(affine.weights):
                np.add.at(parts[:, function].T, encoder.numeric_at, (terms * weights).T)
        if block.codes is not None and not self.basis:
            looked_up = affine.table[block.codes + affine.starts]
            np.add.at(parts.transpose(2, 0, 1), encoder.categorical_at, looked_up)
        if block.sparse is not None and affine.sparse:
            owners = encoder.feature_of_column[encoder.sparse_columns]
            for feature in np.unique(owners).tolist():
                own = np.where(owners == feature, np.arange(len(owners)), -1)
                parts[..., feature] += affine.sparse.times(block.sparse.moved(own, len(own)))[0]
        if self.basis and not requested.sees_training_data:
            names, order, starts = self._public_terms
            parts = np.add.reduceat(parts[..., order], starts, axis=-1)
        parts += 0.0  # never -0.0
        if self._rule != "pairwise":
            return [{"terms": names, "contributions": row} for row in parts]
        pairs = [[a, b] for i, a in enumerate(self._classes) for b in self._classes[i + 1 :]]
        return [
            {
                "terms": names,
                "contributions": row[: len(pairs)],
                "pairs": [{"between": p, "value": d} for p, d in zip(pairs, sums, strict=False)],
            }
            for row, sums in zip(parts, values.tolist(), strict=True)
        ]

    def work(self, rows: int, requested: Requested) -> float:
        calls = -(-rows // (self.score_rows or 1))
        return rows * self._row_work + (calls * self.basis.fixed_work if self.basis else 0)

    @property
    def nbytes(self) -> int:
        extra = self.basis.nbytes if self.basis else 0
        return self._affine.nbytes + self._weights.nbytes + extra + 16 * len(self._weights)

    def plane(self, first: int, second: int | None) -> Floats:
        weights = self._weights
        if second is None or len(weights) == 1:
            row: Floats = weights[first]
        elif self._pairs:
            row = weights[self._rivals[first, second - 1]]
        else:
            row = weights[first] - weights[second]
        return row
