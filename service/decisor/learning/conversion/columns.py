"""A pipeline's columns, followed as symbols: each is a polynomial in the encoded features."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from math import comb
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from decisor.errors import InvalidError, excerpt
from decisor.table.base import Cell, Floats

Atom: TypeAlias = tuple[int, int]  # an input column, and which of its encoded columns
Monomial: TypeAlias = tuple[Atom, ...]  # sorted; () is the constant
Polynomial: TypeAlias = dict[Monomial, float]


class Plain(NamedTuple):
    """An input column that has at most been filled and scaled, which a feature can say itself."""

    source: int
    center: float = 0.0
    scale: float = 1.0
    fill: Cell | None = None


Column: TypeAlias = Plain | Polynomial


def refusal(what: str, hint: str = "") -> InvalidError:
    detail = f"{what} cannot be converted to a model document. {hint}"
    return InvalidError(detail.strip(), code="unsupported_estimator")


def rescaled(column: Column, center: float, scale: float) -> Column:
    """(column − center) / scale."""
    if isinstance(column, Plain):
        return column._replace(
            center=column.center + center * column.scale, scale=column.scale * scale
        )
    shifted = column | {(): column.get((), 0.0) - center}
    return {monomial: weight / scale for monomial, weight in shifted.items() if weight}


def product(left: Polynomial, right: Polynomial) -> Polynomial:
    result: Polynomial = defaultdict(float)
    for first, a in left.items():
        for second, b in right.items():
            result[tuple(sorted(first + second))] += a * b
    return dict(result)


def coefficients(columns: Sequence[Polynomial]) -> tuple[list[Monomial], Floats]:
    """The monomials in use, the constant first, and a (columns × monomials) matrix."""
    monomials = sorted({(), *(monomial for column in columns for monomial in column)})
    places = {monomial: place for place, monomial in enumerate(monomials)}
    matrix = np.zeros((len(columns), len(monomials)))
    for row, column in zip(matrix, columns, strict=True):
        row[[places[monomial] for monomial in column]] = list(column.values())
    return monomials, matrix


@dataclass
class Inputs:
    """The estimator's input columns, and the feature that each one turns out to be."""

    width: int
    names: Sequence[str] | None
    used: dict[int, dict[str, Any]] = field(default_factory=dict)

    def name(self, source: int) -> str:
        return self.names[source] if self.names else f"x{source + 1}"

    def as_number(self, column: Column) -> Polynomial:
        if not isinstance(column, Plain):
            return column
        wanted = {"fill": column.fill, "center": column.center, "scale": column.scale}
        feature = self.used.setdefault(column.source, wanted)
        if "categories" in feature or feature["fill"] != column.fill:
            raise self._conflict(column.source)
        slope = feature["scale"] / column.scale
        offset = (feature["center"] - column.center) / column.scale
        return {((column.source, 0),): slope} | ({(): offset} if offset else {})

    def as_categories(self, column: Plain, categories: list[Cell]) -> list[Polynomial]:
        """One 0/1 column for each of `categories`."""
        fill = column.fill if column.fill in categories else None  # else it is an unknown category
        wanted = {"fill": fill, "categories": categories}
        if self.used.setdefault(column.source, wanted) != wanted:
            raise self._conflict(column.source)
        return [{((column.source, slot),): 1.0} for slot in range(len(categories))]

    def features(self) -> list[dict[str, Any]]:
        """Unused columns are left out if they have names. Without, they must hold their place."""
        defaults = {"fill": None, "center": 0.0, "scale": 1.0}
        return [
            {"name": self.name(source)}
            | {key: value for key, value in feature.items() if value != defaults.get(key)}
            for source, feature in self._kept()
        ]

    def layout(self) -> dict[Atom, int]:
        """Each atom's encoded column."""
        atoms = [
            (source, slot)
            for source, feature in self._kept()
            for slot in range(len(feature.get("categories", [None])))
        ]
        return {atom: place for place, atom in enumerate(atoms)}

    def places(self, columns: Sequence[Polynomial]) -> list[int] | None:
        """Where each column is in an encoded sample, if each is one distinct encoded column."""
        layout = self.layout()
        places = []
        for column in columns:
            if list(column.values()) != [1.0] or len(monomial := next(iter(column))) != 1:
                return None
            places.append(layout[monomial[0]])
        return places if len(set(places)) == len(places) else None

    def expressions(self, columns: Sequence[Polynomial]) -> list[str]:
        """The columns in the language of a `terms` basis."""
        layout = self.layout()

        def term(monomial: Monomial, weight: float) -> str:
            factors = [f"x{layout[atom] + 1}" for atom in monomial]
            return "*".join(factors if weight == 1 and factors else [f"({weight!r})", *factors])

        return [" + ".join(term(*item) for item in column.items()) or "0" for column in columns]

    def functions(self, monomials: Sequence[Monomial], weights: Floats) -> dict[str, Any]:
        """`weights` and `basis` for functions given as (functions × monomials), constant first."""
        atoms = list(self.layout())
        live = {m: w for m, w in zip(monomials, weights.T, strict=True) if m and w.any()}
        degree = max(map(len, live), default=1)
        fields: dict[str, Any] = {}
        if degree == 1 or comb(len(atoms) + degree, degree) <= 2 * len(live):
            terms = [
                monomial
                for power in range(1, degree + 1)
                for monomial in combinations_with_replacement(atoms, power)
            ]
            if degree > 1:
                fields["basis"] = {"type": "polynomial", "degree": degree}
        else:
            terms = sorted(live, key=lambda monomial: (len(monomial), monomial))
            texts = self.expressions([{monomial: 1.0} for monomial in terms])
            fields["basis"] = {"type": "terms", "terms": texts}
        zero = np.zeros(len(weights))
        columns = [*(live.get(monomial, zero) for monomial in terms), weights[:, 0]]
        return fields | {"weights": np.column_stack(columns)}

    def _kept(self) -> list[tuple[int, dict[str, Any]]]:
        sources = sorted(self.used) if self.names else range(self.width)
        return [(source, self.used.get(source, {"fill": 0.0})) for source in sources]

    def _conflict(self, source: int) -> InvalidError:
        return refusal(
            f"A pipeline that fills or encodes column {excerpt(self.name(source))} in two ways"
        )
