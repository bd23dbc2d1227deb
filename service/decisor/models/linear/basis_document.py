"""The `basis` of a linear document."""

from bisect import bisect_left
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from decisor.features.encoder import Encoder
from decisor.fields import (
    Matrix,
    Number,
    Schema,
    Tagged,
    bounded_list,
    check_each,
    check_shape,
    limits_of,
    native,
    refuse,
)
from decisor.limits import Limits
from decisor.models.linear.basis import Basis
from decisor.models.linear.expression import FUNCTIONS, Expression, parse
from decisor.models.linear.matern import Matern
from decisor.models.linear.polynomial import Polynomial, term_count
from decisor.models.linear.radial import Radial
from decisor.models.linear.terms import Terms, is_defined

_CHARACTERS_PER_TERM = 10  # long terms count as several, which bounds the time to parse them


class PolynomialBasis(Schema):
    """All products of the columns, by degree and then in order: x1, x2, x1², x1·x2, x2²."""

    type: Literal["polynomial"]
    degree: Annotated[int, Field(strict=True, ge=1, le=64), BeforeValidator(native)] = Field(
        examples=[2]
    )

    def columns(self, terms: int) -> int:
        """The fewest columns that give this many terms."""
        return max(1, bisect_left(range(terms), terms, key=lambda n: term_count(n, self.degree)))

    def count(self, encoder: Encoder, limits: Limits) -> int:
        return min(term_count(encoder.width, self.degree), 10**18)

    def compile(self, encoder: Encoder) -> Basis:
        return Polynomial(encoder, self.degree)


def _terms(texts: list[str], info: ValidationInfo) -> list[str]:
    limits = limits_of(info)
    limits.check("expression_length", max(map(len, texts)), "characters in a term", "Shorten it")
    size = sum(map(len, texts)) / _CHARACTERS_PER_TERM
    limits.check("terms", size, "terms (a long one counts as several)", "Use fewer")
    return texts


class TermsBasis(Schema):
    """Any functions of the encoded columns."""

    type: Literal["terms"]
    terms: Annotated[
        list[Annotated[str, Field(strict=True)]],
        Field(min_length=1),
        bounded_list("terms"),
        AfterValidator(_terms),
    ] = Field(
        description=f"Each of numbers, x1, x2, …, + - * / ^, brackets and {' '.join(FUNCTIONS)}.",
        examples=[["x1^2 + x2^2", "sin(x1)"]],
    )

    def _parsed(self) -> list[Expression]:
        expressions = []
        for index, text in enumerate(self.terms):
            try:
                expressions.append(parse(text))
            except ValueError as error:
                refuse(f"{error}.", "basis", "terms", index)
        return expressions

    def columns(self, terms: int) -> int:
        return max(1, *(expression.columns for expression in self._parsed()))

    def count(self, encoder: Encoder, limits: Limits) -> int:
        for index, expression in enumerate(self._parsed()):
            limits.check("nesting", expression.nesting, "levels of brackets", "Simplify the term")
            if expression.columns > encoder.width:
                detail = f"There is no x{expression.columns}: the last column is x{encoder.width}."
                refuse(detail, "basis", "terms", index)
            if not expression.columns and not is_defined(expression):
                refuse("This term is undefined, or too large.", "basis", "terms", index)
        return len(self.terms)

    def compile(self, encoder: Encoder) -> Basis:
        return Terms(encoder, self._parsed())


class RadialBasis(Schema):
    """exp(−gamma · ‖x − c‖²) for each centre c."""

    type: Literal["rbf"]
    centers: Matrix = Field(description="One row for each centre.", examples=[[[0, 0], [1, 1]]])
    gamma: Annotated[Number, Field(gt=0)] = Field(examples=[0.5])

    def columns(self, terms: int) -> int:
        return int(self.centers.shape[1])

    def count(self, encoder: Encoder, limits: Limits) -> int:
        shape = len(self.centers), encoder.width
        check_shape(self.centers, shape, "centres × encoded columns", "basis", "centers")
        return len(self.centers)

    def compile(self, encoder: Encoder) -> Basis:
        return Radial(encoder, self.centers, self.gamma)


class MaternBasis(Schema):
    """(1 + r) · exp(−r) for each centre c, where r = ‖clip(x) · transform − c‖."""

    type: Literal["matern"]
    centers: Matrix = Field(
        description="One row for each centre, already transformed.", examples=[[[0, 0], [1, 1]]]
    )
    transform: Matrix | None = Field(
        None, description="A square matrix, or one row that holds a factor for each column."
    )
    clip: Matrix | None = Field(
        None, description="Two rows: the lowest and the highest value of each encoded column."
    )

    def columns(self, terms: int) -> int:
        return int(self.centers.shape[1])

    def count(self, encoder: Encoder, limits: Limits) -> int:
        count, width = len(self.centers), encoder.width
        check_shape(self.centers, (count, width), "centres × encoded columns", "basis", "centers")
        if self.transform is not None:
            shape = 1 if len(self.transform) == 1 else width, width
            meaning = "encoded columns × encoded columns, or one row"
            check_shape(self.transform, shape, meaning, "basis", "transform")
        if self.clip is not None:
            check_shape(self.clip, (2, width), "lowest and highest values", "basis", "clip")
            detail = "A highest value must not be below the lowest."
            check_each(self.clip[0] <= self.clip[1], detail, "basis", "clip", 1)
        return count

    def compile(self, encoder: Encoder) -> Basis:
        transform = np.ones((1, encoder.width)) if self.transform is None else self.transform
        return Matern(encoder, self.centers, transform, self.clip)


AnyBasis = Annotated[PolynomialBasis | TermsBasis | RadialBasis | MaternBasis, Tagged("type")]
