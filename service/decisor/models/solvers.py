"""Running iterative solvers: many at once, and scikit-learn's on one thread each."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from decisor.models.problem import SMALL_CELLS, Answer, Item, Problem, parallel_map
from decisor.table import Floats, Indices

_SOLVER_BYTES = 24  # for each cell: solvers make their own copies
_SOLVING = threading.RLock()  # warnings are caught for the whole process, so one fit at a time


@cache
def thread_pools() -> Any:
    """Load scikit-learn, and find the native thread pools that come with it."""
    import sklearn  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def solving(problem: Problem) -> Iterator[None]:
    """Solvers run here have one thread each, so their sums do not depend on the machine's cores.

    A warning that one did not converge becomes a note.
    """
    from sklearn.exceptions import ConvergenceWarning

    with _SOLVING, thread_pools().limit(limits=1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught):
        problem.note("The solver did not converge, so the model may not be the best one.")


def solve_each(
    work: Callable[[Item], Answer], items: Sequence[Item], problem: Problem, cells: int
) -> list[Answer]:
    """Run a solver on every item, of about `cells` numbers, as many at once as fit in memory.

    Small items run one after another: their time is Python's, which threads cannot share.
    """
    at_once = max(1, problem.limits.fit_bytes // 2 // (_SOLVER_BYTES * max(cells, 1)))
    return parallel_map(work, items, cells, at_once)


def solve_each_class(work: Callable[[int], Answer], problem: Problem) -> list[Answer]:
    """Run one of scikit-learn's solvers for the index of every class."""

    def single_threaded(index: int) -> Answer:
        with thread_pools().select(user_api="openmp").limit(limits=1):  # a setting of each thread
            return work(index)

    with solving(problem):
        classes = range(len(problem.classes))
        return solve_each(single_threaded, classes, problem, problem.class_cells)


def count_distinct(rows: Floats, enough: int) -> int:
    """How many distinct rows there are, counting no further than `enough`."""
    seen: set[bytes] = set()
    for row in rows:
        if len(seen) == enough:
            break
        seen.add((row + 0.0).tobytes())  # adding zero makes −0.0 into 0.0
    return len(seen)


def canonical_columns(rows: Floats) -> Indices:
    """An order of the columns that depends only on their values.

    One-hot rows are often equally far from two centres. Rounding then decides, and it must not
    depend on the order of the table's columns or on the names of its categories.
    """
    return np.argsort(np.random.default_rng(0).random(len(rows)) @ rows)


def cluster(rows: Floats, wanted: int, problem: Problem) -> Floats:
    """The centres of k-means, or the distinct rows themselves if there are no more than that."""
    from sklearn.cluster import KMeans

    if count_distinct(rows, wanted + 1) <= wanted:
        return np.unique(rows, axis=0)
    # A start takes half a millisecond however few the rows are, and each class may need its own.
    starts = 4 if rows.size < SMALL_CELLS and len(problem.classes) <= 100 else 1
    order = canonical_columns(rows)
    model = KMeans(wanted, n_init=starts, random_state=problem.options.seed, copy_x=False)
    model.fit(rows.take(order, axis=1))
    if model.n_iter_ >= model.max_iter:
        problem.note("k-means did not converge, so the centres may not be the best ones.")
    centers: Floats = model.cluster_centers_[:, np.argsort(order)]
    return centers
