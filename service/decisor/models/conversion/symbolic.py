"""A pipeline's columns in symbolic form: each is a polynomial in the encoded features."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from decisor.errors import InvalidError, excerpt
from decisor.table.base import Cell, Floats

Atom: TypeAlias = tuple[int, int]  # an input column, and which of its encoded columns
Monomial: TypeAlias = tuple[Atom, ...]  # sorted; () is the constant
Polynomial: TypeAlias = dict[Monomial, float]
Fields: TypeAlias = dict[str, Any]  # part of a document

_FAR_FROM_ZERO = 100  # in standard deviations: such a feature is centred before it is multiplied
_MAX_CANCELLATION = 1e12  # terms of this size leave a score four decimal places


class Plain(NamedTuple):
    """An input column that was only filled and scaled, which a document's feature can express."""

    source: int
    center: float = 0.0
    scale: float = 1.0
    fill: Cell | None = None


Column: TypeAlias = Plain | Polynomial
Converter: TypeAlias = Callable[[Any, list[Column], "Inputs"], Fields]  # takes the estimator first


def refusal(what: str, hint: str = "") -> InvalidError:
    detail = f"{what} cannot be converted to a model document. {hint}"
    return InvalidError(detail.strip(), code="unsupported_estimator")


def dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=np.float64)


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


def _may_be_boolean(feature: Fields) -> bool:
    """An estimator does not record which columns of a data frame held true and false."""
    return "categories" not in feature and 0 <= feature["center"] <= 1 and feature["scale"] <= 1


@dataclass
class Inputs:
    """The estimator's input columns, and the document feature that each one becomes."""

    width: int
    names: Sequence[str] | None
    centers: dict[int, float] = field(default_factory=dict)  # from `locate`, for a second try
    used: dict[int, Fields] = field(default_factory=dict)
    cancellation: float = 1.0  # the largest ratio of a column's offset to its standard deviation
    imprecise: str | None = None  # a step that cannot be multiplied out without losing digits

    def name(self, source: int) -> str:
        return self.names[source] if self.names else f"x{source + 1}"

    def as_number(self, column: Column) -> Polynomial:
        if not isinstance(column, Plain):
            return column
        center = self.centers.get(column.source, column.center)
        wanted = {"fill": column.fill, "center": center, "scale": column.scale}
        feature = self.used.setdefault(column.source, wanted)
        if "categories" in feature or feature["fill"] != column.fill:
            raise self._conflict(column.source)
        slope = feature["scale"] / column.scale
        offset = (feature["center"] - column.center) / column.scale
        if column.center and abs(offset) > _FAR_FROM_ZERO:  # another branch left it uncentred
            self.centers.setdefault(column.source, column.center)
        return {((column.source, 0),): slope} | ({(): offset} if offset else {})

    def as_numbers(self, columns: Sequence[Column]) -> list[Polynomial]:
        return list(map(self.as_number, columns))

    def locate(self, columns: Sequence[Column], means: Any, deviations: Any) -> None:
        """Learn where the data lie, from a step's statistics of its input columns.

        Multiplying out (x − 10⁹)² loses every digit unless the feature x is centred near 10⁹.
        """
        for column, mean, deviation in zip(columns, means, deviations, strict=True):
            if isinstance(column, Plain):
                continue
            shift = float(mean - column.get((), 0.0))
            self.cancellation = max(self.cancellation, abs(shift) / deviation)
            terms = [(monomial, weight) for monomial, weight in column.items() if monomial]
            if abs(shift) > _FAR_FROM_ZERO * deviation and [len(m) for m, _ in terms] == [1]:
                ((((source, _),), slope),) = terms
                if "center" in (feature := self.used[source]):
                    center = feature["center"] + feature["scale"] * shift / slope
                    self.centers.setdefault(source, center)

    def check_cancellation(self, step: str, size: float) -> None:
        """Note that multiplying out `step` gives terms of this size, which then cancel."""
        if size > _MAX_CANCELLATION:
            self.imprecise = self.imprecise or step

    def as_categories(self, column: Plain, categories: list[Cell]) -> list[Polynomial]:
        """One 0/1 column for each of `categories`."""
        # To the pipeline, a fill that is not one of the categories is an unknown category.
        fill = column.fill if column.fill in categories else None
        wanted = {"fill": fill, "categories": categories}
        if self.used.setdefault(column.source, wanted) != wanted:
            raise self._conflict(column.source)
        return [{((column.source, slot),): 1.0} for slot in range(len(categories))]

    def features(self) -> list[Fields]:
        """Unused columns are left out if they have names, and otherwise keep their position."""
        defaults = {"fill": None, "center": 0.0, "scale": 1.0}
        return [
            {"name": self.name(source)}
            | {key: value for key, value in feature.items() if value != defaults.get(key)}
            | ({"booleans": True} if self.names and _may_be_boolean(feature) else {})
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

    def permutation(self, columns: Sequence[Polynomial]) -> list[int] | None:
        """Which of `columns` each encoded column is, if the two differ only in their order."""
        places = self.places(columns)
        if places is None or len(places) != len(self.layout()):
            return None
        return sorted(range(len(places)), key=places.__getitem__)

    def ignore_unused(self) -> None:
        """Scale the unused, unnamed columns down to nothing, so that they add to no distance."""
        for source, feature in self._kept():
            self.used.setdefault(source, feature | {"scale": 1e300})

    def expressions(self, columns: Sequence[Polynomial]) -> list[str]:
        """The columns in the language of a `terms` basis."""
        layout = self.layout()

        def term(monomial: Monomial, weight: float) -> str:
            factors = [f"x{layout[atom] + 1}" for atom in monomial]
            return "*".join(factors if weight == 1 and factors else [f"({weight!r})", *factors])

        return [" + ".join(term(*item) for item in column.items()) or "0" for column in columns]

    def _kept(self) -> list[tuple[int, Fields]]:
        sources = sorted(self.used) if self.names else range(self.width)
        return [(source, self.used.get(source, {"fill": 0.0})) for source in sources]

    def _conflict(self, source: int) -> InvalidError:
        return refusal(
            f"A pipeline that fills or encodes column {excerpt(self.name(source))} in two ways"
        )
