"""Linear and quadratic scores of symbolic columns, multiplied out into a linear document.

An estimator keeps its own kind where the pipeline only encodes. Where the pipeline does more, its
scores are still polynomials in the encoded columns, so it becomes a linear model with a basis.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations_with_replacement
from math import comb
from typing import Any

import numpy as np

from decisor.models.conversion.symbolic import Fields, Inputs, Monomial, Polynomial
from decisor.table import Floats

LOGISTIC = {"link": "logistic"}


def linear_fields(
    slopes: Floats, offsets: Any, columns: list[Polynomial], inputs: Inputs
) -> Fields:
    """The scores slopes · x + offset."""
    monomials, matrix = _coefficients(columns)
    weights = slopes @ matrix
    weights[:, 0] += offsets
    return _fields(monomials, weights, inputs)


def quadratic_fields(
    means: Floats,
    precisions: Sequence[Floats],
    offsets: Floats,
    columns: list[Polynomial],
    inputs: Inputs,
) -> Fields:
    """The scores offset − (x − mean)ᵀ precision (x − mean) / 2."""
    monomials, matrix = _coefficients(columns)
    inputs.locate(
        columns, means.mean(axis=0), np.max([p.diagonal() for p in precisions], 0) ** -0.5
    )
    weights: dict[Monomial, Floats] = defaultdict(lambda: np.zeros(len(means)))
    weights[()] += offsets
    for index, (mean, precision) in enumerate(zip(means, precisions, strict=True)):
        centered = matrix.copy()
        centered[:, 0] -= mean
        form = centered.T @ precision @ centered
        inputs.check_cancellation("A Gaussian classifier", form[0, 0])
        for i, j in np.argwhere(form).tolist():
            weights[tuple(sorted(monomials[i] + monomials[j]))][index] -= form[i, j] / 2
    table = np.column_stack(list(weights.values()))
    table[:, np.ptp(table, axis=0) == 0] = 0  # a term that all classes share decides nothing
    return _fields(list(weights), table, inputs)


def _coefficients(columns: Sequence[Polynomial]) -> tuple[list[Monomial], Floats]:
    """The monomials in use, the constant first, and a (columns × monomials) matrix."""
    monomials = sorted({(), *(monomial for column in columns for monomial in column)})
    places = {monomial: place for place, monomial in enumerate(monomials)}
    matrix = np.zeros((len(columns), len(monomials)))
    for row, column in zip(matrix, columns, strict=True):
        row[[places[monomial] for monomial in column]] = list(column.values())
    return monomials, matrix


def _fields(monomials: Sequence[Monomial], weights: Floats, inputs: Inputs) -> Fields:
    """A linear document of functions given as (functions × monomials), constant first."""
    atoms = list(inputs.layout())
    nonzero = {m: w for m, w in zip(monomials, weights.T, strict=True) if m and w.any()}
    degree = max(map(len, nonzero), default=1)
    fields: Fields = {"kind": "linear", "rule": "argmax"}
    if degree == 1 or comb(len(atoms) + degree, degree) <= 2 * len(nonzero):
        terms = [
            monomial
            for power in range(1, degree + 1)
            for monomial in combinations_with_replacement(atoms, power)
        ]
        if degree > 1:
            fields["basis"] = {"type": "polynomial", "degree": degree}
    else:
        terms = sorted(nonzero, key=lambda monomial: (len(monomial), monomial))
        texts = inputs.expressions([{monomial: 1.0} for monomial in terms])
        fields["basis"] = {"type": "terms", "terms": texts}
    zero = np.zeros(len(weights))
    columns = [*(nonzero.get(monomial, zero) for monomial in terms), weights[:, 0]]
    return fields | {"weights": np.column_stack(columns)}
