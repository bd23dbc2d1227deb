"""Features of type `vector`: a list of numbers of a fixed length, such as an embedding."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from decisor.engine.scorer import Block
from decisor.errors import counted, excerpt
from decisor.features.dataset import Candidate, Learned, Preprocessing, TrainingColumns, unfit
from decisor.features.number import DenseEncoder
from decisor.features.number_fitting import check_magnitude
from decisor.features.protocol import Feature, GroupEncoder, Layout, States, each_column
from decisor.features.statistics import column_statistics
from decisor.fields import Path, Vector, check_each, check_shape, native
from decisor.table import Floats, Indices, Table


class VectorFeature(Feature):
    """A list of numbers, each of which becomes one encoded column."""

    type: Literal["vector"] = "vector"
    length: Annotated[int, Field(strict=True, ge=1, le=1_000_000), BeforeValidator(native)]
    center: Vector | None = Field(None, description="Each number becomes (x − center) / scale.")
    scale: Vector | None = Field(None, description="See `center`.")
    fill: Vector | None = Field(None, description="Replaces a missing list, or numbers in it.")  # type: ignore[assignment]

    @property
    def layout(self) -> Layout:
        return Layout(dense=self.length)

    @property
    def listed_numbers(self) -> int:
        return self.length

    def check(self, *path: Path) -> None:
        for name in ("center", "scale", "fill"):
            if (numbers := getattr(self, name)) is not None:
                check_shape(np.asarray(numbers), (self.length,), "the `length`", *path, name)
        scale = self.each("scale", 1)
        good = (scale >= 1e-300) & np.isfinite(self.each("center", 0) / scale)
        check_each(good, "This scale is too small to divide by.", *path, "scale")

    def each(self, name: str, default: float) -> Floats:
        numbers: Floats | None = getattr(self, name)
        return np.full(self.length, default, float) if numbers is None else numbers

    @classmethod
    def encoder(cls, features: Sequence[Self]) -> GroupEncoder:
        return VectorEncoder(features)

    def column_names(self) -> list[str]:
        return [f"{self.name}[{index}]" for index in range(self.length)]

    def replacement(self, state: int) -> Any:
        return None if self.fill is None else self.fill.tolist()

    def summary(self) -> dict[str, Any]:
        return {"lengths": self.length}

    @classmethod
    def input_type(cls, name: str, summary: Mapping[str, Any]) -> tuple[Any, tuple[int, ...]]:
        return float, (summary["lengths"][name],)

    def stand_in(self, typical: object) -> Any:
        if isinstance(typical, list) and [*map(type, typical)] == [float] * self.length:
            return typical
        return self.each("center" if self.fill is None else "fill", 0).tolist()


class VectorEncoder(DenseEncoder):
    def __init__(self, features: Sequence[VectorFeature]):
        fields = ("center", 0), ("scale", 1), ("fill", math.nan)
        super().__init__(*(np.concatenate([f.each(*field) for f in features]) for field in fields))
        self._lengths = [feature.length for feature in features]

    def read(self, table: Table, columns: Sequence[int], checked: bool) -> Floats:
        return _read(table, columns, self._lengths, checked)

    def encode(self, values: NDArray[Any]) -> tuple[Block, States | None]:
        block, states = super().encode(values)
        if states is not None:
            states = np.maximum.reduceat(states, np.cumsum([0, *self._lengths[:-1]]), axis=1)
        return block, states

    @np.errstate(all="ignore")
    def measure(self, values: NDArray[Any]) -> Floats:
        """Each vector's length along a fixed direction that favours no coordinate."""
        direction = np.sin(np.arange(1, values.shape[1] + 1) ** 2.0) / self.scale
        # Summed row by row, so that a row's rounding does not depend on its batch.
        parts = _split(np.multiply(values, direction, order="C"), self._lengths)
        return np.column_stack([part.sum(axis=1) for part in parts])


@dataclass(frozen=True)
class VectorColumns(TrainingColumns):
    """The values are the vectors side by side, with NaN for missing values."""

    feature = VectorFeature

    lengths: list[int]

    @classmethod
    def recognises(cls, table: Table, column: int) -> bool:
        return not table.is_plain(column) and bool(table.vector_length(column))

    @classmethod
    def read(
        cls, table: Table, candidates: Sequence[Candidate], rows: Indices | None
    ) -> tuple[Self, dict[int, str]]:
        lengths = each_column(lambda candidate: _length(table, candidate), candidates)
        values = _read(table, [candidate.column for candidate in candidates], lengths, True)
        values = values if rows is None else values[rows]
        incomplete = [bool(np.isnan(part).any()) for part in _split(values, lengths)]
        return cls(list(candidates), values, incomplete, lengths), {}

    @property
    def width(self) -> int:
        return sum(self.lengths)

    def learn(self, wanted: Preprocessing, notes: list[str]) -> list[Learned]:
        learned = []
        for at, vectors in enumerate(_split(self.values, self.lengths)):
            given = self.candidates[at].given
            fields: dict[str, Any] = {"type": "vector", "length": self.lengths[at]}
            incomplete_rows = 0
            if self.incomplete[at]:
                missing = np.isnan(vectors)
                shares = np.where(missing, 0, vectors) / np.maximum((~missing).sum(axis=0), 1)
                vectors = np.where(missing, shares.sum(axis=0), vectors)
                incomplete_rows = int(missing.any(axis=1).sum())
            low, high, mean, deviation = column_statistics(vectors)
            if self.needs_fill(at, wanted) and "fill" not in given:
                fields["fill"] = mean
                if incomplete_rows:
                    rows = counted(incomplete_rows, "row")
                    notes.append(f"Filled {rows} of column {excerpt(given['name'])} with the mean.")
            size = max(-low.min(), high.max())
            check_magnitude(given["name"], size, deviation.min(), wanted.squares_values)
            if wanted.standardise:
                fields |= {"center": mean, "scale": deviation}
            learned.append(
                Learned(fields, {} if wanted.standardise else {"typical": mean.tolist()})
            )
        return learned


def _length(table: Table, candidate: Candidate) -> int:
    length: int | None = candidate.given.get("length") or table.vector_length(candidate.column)
    if not length:
        raise unfit(
            f"Column {excerpt(candidate.given['name'])} cannot be a vector, because its cells are "
            "not all lists of numbers of one length. Correct them, or leave the column out."
        )
    return length


def _read(table: Table, columns: Sequence[int], lengths: Sequence[int], checked: bool) -> Floats:
    pairs = zip(columns, lengths, strict=True)
    parts = each_column(lambda pair: table.vectors(*pair, checked), pairs)
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _split(values: Floats, lengths: Sequence[int]) -> list[Floats]:
    return np.split(values, np.cumsum(lengths)[:-1], axis=1)
