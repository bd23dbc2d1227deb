"""Class means and covariances that are always positive definite, whatever the units.

An estimate that is regular is left exactly as the textbook has it. Only a singular one is
repaired, and every test and floor is relative to a column's own scale.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decisor.models.bayes.likelihood_document import check_factoring
from decisor.models.problem import Problem, parallel_map
from decisor.table import Floats, Indices

_SINGULAR = 4e-14  # times the columns: the least eigenvalue that a correlation matrix can hold
_BATCH_CELLS = 2**23
_FLOOR = 1e-6  # the variance, in units, of a direction that separates classes perfectly
DECIDES = (
    "A column, or a combination of columns, is constant inside each class and differs between "
    "classes. It was given a tiny variance, so it decides."
)


@dataclass
class Moments:
    counts: Indices  # (M,)
    means: Floats  # (M × n)
    squares: Floats  # (M × n): sums of squared deviations from the class mean
    scatters: Floats  # the same with cross products: (M × n × n), (1 × n × n) summed, or empty

    @property
    def degrees_of_freedom(self) -> int:
        return int(self.counts.sum()) - len(self.counts)

    @cached_property
    def constant(self) -> Indices:
        return np.flatnonzero(~self.squares.any(axis=0) & (np.ptp(self.means, axis=0) == 0))

    @property
    def varying_columns(self) -> int:
        return int(self.means.shape[1]) - len(self.constant)

    @cached_property
    def units(self) -> Floats:
        """Each column's pooled standard deviation or, if that is 0, the least step of its means."""
        units: Floats = np.sqrt(self.squares.sum(axis=0) / max(self.degrees_of_freedom, 1))
        for column in np.flatnonzero(units == 0):
            values = np.unique(self.means[:, column])
            units[column] = np.diff(values).min() if len(values) > 1 else abs(values[0]) or 1
        return units

    @cached_property
    def variances(self) -> Floats:
        """The pooled variance of each column, never zero."""
        share = np.where(self.squares.any(axis=0), 1, _FLOOR)
        share[self.constant] = 1
        return share * self.units**2


def class_moments(problem: Problem, scatters: int = 0) -> Moments:
    """`scatters` is how many scatter matrices to keep: none, their sum, or one for each class."""
    classes, width = len(problem.classes), problem.encoder.width
    hint = "Use naive_bayes or a linear method"
    problem.limits.check("cells", scatters * width**2, "covariance entries", hint)
    check_factoring(scatters, width, problem.limits, hint)
    means, squares = np.empty((classes, width)), np.empty((classes, width))
    products = np.zeros((scatters, width, width))

    def measure_class(index: int) -> Floats | None:
        rows = problem.rows_of(index)
        origin = rows[0].copy()  # so that a column that is constant becomes exactly zero
        rows -= origin
        shift = np.ones(len(rows)) @ rows / len(rows)
        rows -= shift
        means[index], squares[index] = origin + shift, np.einsum("ij,ij->j", rows, rows)
        return rows.T @ rows if scatters else None

    # A few classes at a time: that bounds the memory, and the sum keeps its order.
    step = max(1, _BATCH_CELLS // width**2) if scatters else classes
    for start in range(0, classes, step):
        indices = range(start, min(start + step, classes))
        found = parallel_map(measure_class, indices, problem.data.cells)
        for index, product in zip(indices, found, strict=True):
            if product is not None:
                products[index % scatters] += product
    return Moments(problem.counts, means, squares, products)


def pooled_covariance(moments: Moments, problem: Problem) -> tuple[Floats, Floats]:
    """The pooled covariance, and the filler variance that it has in uninformative directions.

    Such directions come from constant, collinear and one-hot columns. Every class has the same
    mean there, so any variance gives the same decisions.
    """
    units = np.outer(moments.units, moments.units)
    within = moments.scatters.sum(axis=0) / max(moments.degrees_of_freedom, 1) / units
    shrinkage = problem.options.shrinkage
    flat = _flat_directions(within)
    rank = len(within) - flat.shape[1]
    if shrinkage is None and moments.degrees_of_freedom < min(rank + 1, moments.varying_columns):
        shrinkage = default_shrinkage(moments, problem)
    if shrinkage:
        within = _shrunk(within, np.diag(within), shrinkage)
        flat = _flat_directions(within)
    if not flat.size:
        return within * units, np.zeros_like(within)

    offsets = (moments.means - moments.means[0]) / moments.units
    _, distances, axes = np.linalg.svd(offsets @ flat, full_matrices=False)
    least = _SINGULAR * len(within)
    separates = distances > least**0.5 + 1e-10 * np.abs(offsets).max()
    separating = flat @ axes[separates].T
    if separating.size:
        problem.note(DECIDES)
    decisive = (
        separating * np.clip(_FLOOR * distances[separates] ** 2, least, _FLOOR) @ separating.T
    )
    filler = flat @ flat.T - separating @ separating.T
    negligible = np.diag(filler) < 1e-14  # rounding error, which must not count as variance
    filler[negligible] = filler[:, negligible] = 0
    return (within + decisive + filler) * units, filler * units


def default_shrinkage(moments: Moments, problem: Problem) -> float:
    """For a table with more columns than its rows can tell apart."""
    width = moments.varying_columns
    shrinkage = width / (width + moments.degrees_of_freedom)
    problem.note(
        f"There are too few rows for the covariance of {width:,} columns, so correlations "
        f"were shrunk by {shrinkage:.2f}. Set shrinkage to choose another amount."
    )
    return shrinkage


def regularised(
    covariance: Floats, rows: float, pooled: Floats, filler: Floats, problem: Problem
) -> tuple[Floats, bool]:
    """The covariance of one class or component, and whether it was singular.

    If so it borrows from the pooled one, which counts for as many rows as there are columns.
    """
    covariance = covariance + filler
    if problem.options.shrinkage:
        covariance = _shrunk(covariance, np.diag(pooled), problem.options.shrinkage)
    if not _is_singular(covariance):
        return covariance, False
    share = len(pooled) / (len(pooled) + max(rows - 1, 0))
    return (1 - share) * covariance + share * pooled, True


def _shrunk(covariance: Floats, diagonal: Floats, amount: float) -> Floats:
    return (1 - amount) * covariance + amount * np.diag(diagonal)


def _flat_directions(within: Floats) -> Floats:
    if _is_regular(within):
        return within[:, :0]
    values, vectors = np.linalg.eigh(within)
    return vectors[:, values <= _SINGULAR * len(values)]


def _is_singular(covariance: Floats) -> bool:
    deviations = np.sqrt(np.diag(covariance))
    return not (deviations.all() and _is_regular(covariance / np.outer(deviations, deviations)))


def _is_regular(correlations: Floats) -> bool:
    """Whether every eigenvalue is large enough. Factoring is far quicker than finding them."""
    size = len(correlations)
    try:
        return bool(
            np.isfinite(np.linalg.cholesky(correlations - _SINGULAR * size * np.eye(size))).all()
        )
    except np.linalg.LinAlgError:
        return False
