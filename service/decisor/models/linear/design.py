"""The design matrix of a linear method: basis terms, computed by the code that will serve them."""

from typing import Any

import numpy as np
from pydantic import ValidationError

from decisor.engine.parallel import run_blocks
from decisor.errors import InvalidError
from decisor.features.dataset import unfit
from decisor.features.statistics import column_statistics
from decisor.fields import Schema, fault_list, invalid, refuse_option
from decisor.models.linear.basis_document import AnyBasis
from decisor.models.problem import Problem
from decisor.models.solvers import cluster, solving
from decisor.table import Floats

_CENTERS = 50
_BLOCK_NUMBERS = 2**18


class _Holder(Schema):
    basis: AnyBasis


def expand(problem: Problem) -> tuple[dict[str, Any] | None, Floats]:
    """The basis as a document holds it, and its terms (rows × terms)."""
    options, limits, matrix = problem.options, problem.limits, problem.matrix()
    given = options.basis
    if given is None:
        if (options.degree or 1) == 1:
            return None, matrix
        given = {"type": "polynomial", "degree": options.degree}
    if given.get("type") == "rbf":
        given = _with_radial_defaults(given, matrix, problem)
    try:
        part = _Holder.model_validate({"basis": given}, context=limits).basis
        count = part.count(problem.encoder, limits)
    except ValidationError as error:
        raise invalid(fault_list(error), "invalid_option") from None
    except InvalidError as error:
        raise invalid(error.errors, "invalid_option") from None
    limits.check("terms", count, "terms in the basis", "Use a smaller basis")
    limits.check("cells", count * len(matrix), "rows × terms", "Use a smaller basis")

    basis, terms = part.compile(problem.encoder), np.empty((len(matrix), count), order="F")

    def fill(rows: slice) -> None:
        terms[rows] = basis.bounded(matrix[rows])[0]

    run_blocks(fill, len(matrix), max(1, _BLOCK_NUMBERS // basis.score_floats))
    if not (usable := np.maximum(terms.max(axis=0), -terms.min(axis=0)) < 1e300).all():
        raise unfit(
            f"Term {usable.argmin() + 1} of the basis is undefined or too large for some rows. "
            "Change the term, or leave those rows out."
        )
    return part.plain(), terms


def _with_radial_defaults(
    basis: dict[str, Any], matrix: Floats, problem: Problem
) -> dict[str, Any]:
    """Centres by k-means, and a width that matches the variance of the rows."""
    basis = dict(basis)
    centers = basis.get("centers")
    if centers is None or type(centers) is int:
        wanted = _CENTERS if centers is None else centers
        if wanted < 1:
            refuse_option("basis.centers", "Give a count of at least 1, or a list of centres.")
        with solving(problem):
            basis["centers"] = cluster(matrix, wanted, problem)
    if basis.get("gamma") is None:
        low, high, _, deviation = column_statistics(matrix)
        basis["gamma"] = 1 / (float(np.square(deviation[low < high]).sum()) or 1)
    return basis
