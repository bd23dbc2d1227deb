"""Constants for error bounds, and arithmetic whose rounding does not depend on the batch."""

import numpy as np

from decisor.table.base import Floats

UNIT = 2.0**-53  # the relative error of one rounding, such as reading 0.1
SINGLE = 2.0**29  # float32's rounding over float64's
TINY = 2.0**-1000  # covers whatever a calculation loses to underflow
LIBM = 8 * UNIT  # exp, log, sin and the like: numpy keeps within four units in the last place

# An estimate's bound must cover its own error, and the error and bound of `Scorer.score`.
# Then `score` would give the same label to every row that the estimate decides.
SAFETY = 4.0

# Terms up to this size may cancel in an exponent, and probabilities still keep nine digits.
CANCELLATION = 1e6


def gamma(operations: int) -> float:
    """The relative error of a chain of roundings, in any order, with room to compute the bound."""
    return 1.01 * (operations + 1) * UNIT


def rowwise(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, one row at a time. BLAS rounds a matrix product by its shape."""
    product: Floats = np.vecmat(np.ascontiguousarray(rows), matrix)
    return product


def norms(vectors: Floats) -> Floats:
    """An upper bound on Euclidean lengths along the last axis, even where squares underflow."""
    vectors = np.ascontiguousarray(vectors)
    lengths: Floats = np.sqrt(np.vecdot(vectors, vectors)) + 1e-150
    return lengths
