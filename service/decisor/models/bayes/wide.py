"""Covariances for tables with more columns than rows, as a diagonal plus a few factors.

The rows span few directions, so time and memory grow only in proportion to the columns.
"""

from typing import Any

import numpy as np

from decisor.models.bayes.likelihood_document import check_low_rank_size
from decisor.models.bayes.moments import DECIDES, Moments, class_moments, default_shrinkage
from decisor.models.problem import Problem
from decisor.table import Floats

_FEW_COLUMNS = 200  # up to here a whole covariance is small, and easier to read
_LEAST_SHRINKAGE = 1e-3  # with less, the diagonal is too small a part to divide by


def wide_likelihood(problem: Problem, is_shared: bool) -> dict[str, Any] | None:
    """The likelihood's fields, or None if whole covariances suit the table."""
    shrinkage, most = problem.options.shrinkage, max(problem.data.rows, _FEW_COLUMNS)
    if problem.encoder.width <= most or (shrinkage is not None and shrinkage < _LEAST_SHRINKAGE):
        return None
    moments = class_moments(problem)
    return _low_rank(moments, problem, is_shared) if moments.varying_columns > most else None


def _low_rank(moments: Moments, problem: Problem, is_shared: bool) -> dict[str, Any]:
    """The diagonal is a share of the pooled variances. The factors are each class's own axes."""
    counts, freedom = moments.counts, max(moments.degrees_of_freedom, 1)
    check_low_rank_size(1 if is_shared else len(counts), freedom, problem.limits)
    given, has_spread = problem.options.shrinkage, moments.squares.any(axis=0)
    shrinkage = given or default_shrinkage(moments, problem)
    if has_spread.sum() < moments.varying_columns:
        problem.note(DECIDES)
    variances = np.where(has_spread, shrinkage, 1) * moments.variances

    def axes(rows: Floats) -> Floats:
        rows -= rows[0].copy()  # so that a column that is constant becomes exactly zero
        rows -= rows.mean(axis=0)
        standardised = rows / moments.units
        squares, combinations = np.linalg.eigh(standardised @ standardised.T)
        return np.asarray(combinations[:, squares > 1e-13 * squares.max()].T @ rows)

    groups = problem.per_class(axes)
    factors = np.vstack(groups) * np.sqrt((1 - shrinkage) / freedom)
    if not factors.any():
        variances = np.tile(variances, (len(counts), 1))
        return {"type": "gaussian", "means": moments.means, "variances": variances}
    fields = {"type": "low_rank", "means": moments.means, "variances": variances}
    if is_shared:
        return fields | {"factors": factors}
    # As in `regularised`, the pooled covariance counts for as many rows as there are columns.
    width = moments.varying_columns
    pooled = np.zeros(len(counts)) if given else width / (width + counts - 1)
    own = (1 - pooled) * freedom / np.maximum(counts - 1, 1)
    is_own = np.repeat(np.eye(len(counts)), list(map(len, groups)), axis=1)
    if not given:
        problem.note("Each class's covariance was blended with the pooled covariance.")
    return fields | {"factors": factors, "scales": pooled[:, None] + own[:, None] * is_own}
