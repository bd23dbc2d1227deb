"""Features of type `category`: one code, which stands for a 0/1 column for each category."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from decisor.engine.scorer import Block
from decisor.errors import excerpt
from decisor.features.dataset import (
    FEW,
    Candidate,
    Learned,
    Preprocessing,
    TrainingColumns,
    fill_note,
    take_rows,
    unfit,
)
from decisor.features.protocol import Feature, GroupEncoder, Layout, State, States
from decisor.fields import Labels, Path, check_distinct, refuse
from decisor.table import Cell, Coded, Floats, Indices, Lookup, Table
from decisor.table.cells import MISSING, UNKNOWN, plain, spelling

MAX_CATEGORIES = 256
MISSING_CATEGORY = "(missing)"


class CategoryFeature(Feature):
    """One of a list of categories. A feature that has `categories` may leave out `type`."""

    has_axis: ClassVar[bool] = True

    type: Literal["category"] = "category"
    categories: Labels = Field(
        default_factory=list, description="One 0/1 column for each of these. A fit can learn them."
    )

    @property
    def layout(self) -> Layout:
        return Layout(coded=(len(self.categories),))

    def check(self, *path: Path) -> None:
        fill, categories = self.fill, self.categories
        if not categories:
            refuse("This field is required.", *path, "categories")
        check_distinct(categories, "category", *path, "categories")
        if fill is not None and (type(fill) is not type(categories[0]) or fill not in categories):
            refuse(f"{excerpt(fill)} is not one of the feature's categories.", *path, "fill")

    @classmethod
    def encoder(cls, features: Sequence[Self]) -> GroupEncoder:
        return CategoryEncoder(features)

    def plain(self) -> dict[str, Any]:
        """With `fill` last, as in documents stored by 0.1.0, so that their digests are the same."""
        return dict(sorted(super().plain().items(), key=lambda item: item[0] == "fill"))

    def column_names(self) -> list[str]:
        return [f"[{self.name}={spelling(cell)}]" for cell in self.categories]

    def summary(self) -> dict[str, Any]:
        return {"categories": self.categories}

    @classmethod
    def input_type(cls, name: str, summary: Mapping[str, Any]) -> tuple[Any, tuple[int, ...]]:
        return type(summary["categories"][name][0]), ()

    def to_axis(self, cell: object) -> float:
        names = list(map(spelling, self.categories))
        name = spelling(plain(cell)) if isinstance(cell, str | int | float) else None
        return names.index(name) if name is not None and name in names else math.nan

    def from_axis(self, position: float) -> Cell:
        return self.categories[int(position)]


class CategoryEncoder(GroupEncoder):
    def __init__(self, features: Sequence[CategoryFeature]):
        self._features = features
        fills: list[Any] = [feature.fill for feature in features]
        codes = [
            MISSING if fill is None else feature.categories.index(fill)
            for feature, fill in zip(features, fills, strict=True)
        ]
        self._fills = np.array(codes, np.intp)[:, None]
        self._if_missing = np.where(self._fills < 0, State.MISSING, State.FILLED).astype(np.uint8)

    @cached_property
    def lookups(self) -> list[Lookup]:
        return [Lookup(feature.categories) for feature in self._features]

    def read(self, table: Table, columns: Sequence[int], checked: bool) -> Indices:
        return table.code_columns(columns, self.lookups).T

    def encode(self, values: NDArray[Any]) -> tuple[Block, States | None]:
        codes, states = np.ascontiguousarray(values.T), None
        if np.count_nonzero(codes < 0):
            missing = codes == MISSING
            states = (missing * self._if_missing + (codes == UNKNOWN) * np.uint8(State.UNKNOWN)).T
            codes = np.where(missing, self._fills, codes)
        return Block(np.empty((len(values), 0)), 0.0, codes), states

    def decode(self, points: Floats) -> Floats:
        ends = np.cumsum([feature.width for feature in self._features])[:-1]
        return np.column_stack([part.argmax(axis=1) for part in np.split(points, ends, axis=1)])


@dataclass(frozen=True)
class CategoryColumns(TrainingColumns):
    """The values are rows × features: indices into `levels`, with -1 for missing values."""

    feature = CategoryFeature

    levels: list[list[Cell]]
    incomplete: list[bool]  # whether a column lacks a value in any row, also outside this fold

    @classmethod
    def recognises(cls, table: Table, column: int) -> bool:
        return not table.is_nested(column)

    @classmethod
    def read(
        cls, table: Table, candidates: Sequence[Candidate], rows: Indices | None
    ) -> tuple[Self, dict[int, str]]:
        kept, columns, left_out = [], [], {}
        for candidate in candidates:
            cells = _cells(table, candidate)
            if not candidate.is_listed and (reason := _why_useless(candidate, cells)):
                left_out[candidate.column] = reason
            else:
                kept.append(candidate)
                columns.append(cells)
        codes = np.array([cells.codes for cells in columns], np.intp).reshape(-1, table.rows).T
        codes = codes if rows is None else take_rows(codes, rows)
        incomplete = (codes.min(axis=0) < 0).tolist()
        return cls(kept, codes, [cells.levels for cells in columns], incomplete), left_out

    @property
    def width(self) -> int:
        return sum(map(len, self.levels))

    def learn(self, wanted: Preprocessing, notes: list[str]) -> list[Learned]:
        learned = []
        for at, candidate in enumerate(self.candidates):
            given, levels, codes = candidate.given, self.levels[at], self.values[:, at]
            if not levels:
                raise unfit(
                    f"Column {excerpt(given['name'])} is empty. Leave it out of `features`."
                )
            tally = np.bincount(codes + 1, minlength=len(levels) + 1)
            missing, counts = int(tally[0]), tally[1:]
            typical = levels[int(counts.argmax())]
            needed = (typical, given.get("fill"))
            seen = [level for level, n in zip(levels, counts, strict=True) if n or level in needed]
            # In a mostly empty column, such as one of ticks, being empty is itself a category.
            is_free = wanted.fill and given.keys() <= {"name", "type"}
            if is_free and 2 * missing > len(codes) and isinstance(typical, str):
                seen, typical = list(dict.fromkeys([*seen, MISSING_CATEGORY])), MISSING_CATEGORY
            fields: dict[str, Any] = {"categories": seen}
            if self.incomplete[at] and (wanted.fill or "fill" in given):
                fields["fill"] = fill = given.get("fill", typical)
                notes.append(fill_note(candidate, missing, fill, "the most common value"))
            learned.append(Learned(fields, {"typical": typical}))
        return learned

    def as_read_by(self, encoder: GroupEncoder) -> Indices:
        """A fold's model may know fewer categories, so its codes are not those of `levels`."""
        assert isinstance(encoder, CategoryEncoder)
        codes = [
            Coded(levels, codes).recode(lookup.find(level, False) for level in levels)
            for levels, codes, lookup in zip(
                self.levels, self.values.T, encoder.lookups, strict=True
            )
        ]
        return np.array(codes).T


def _cells(table: Table, candidate: Candidate) -> Coded:
    column, categories = candidate.column, candidate.given.get("categories")
    if categories is None:
        return table.categories(column)
    codes = table.codes(column, categories)
    if (codes == UNKNOWN).any():
        detail = "this is not among the `categories` in `features`. Add it, or correct the cell."
        raise table.refuse(int((codes == UNKNOWN).argmax()), column, detail)
    return Coded(categories, codes)


def _why_useless(candidate: Candidate, cells: Coded) -> str | None:
    count, filled = len(cells.levels), int((cells.codes >= 0).sum())
    if not filled:
        return "it is empty"
    if candidate.is_typed:
        return None
    if count > max(FEW, filled / 2) or (count > max(3, 0.9 * filled) and not candidate.is_alone):
        why = f"with {count:,} different texts in {filled:,} cells, it is an id or free text"
    elif count > MAX_CATEGORIES:
        why = f"it has {count:,} categories, which is more than {MAX_CATEGORIES}"
    else:
        return None
    return f"{why}. List it in `categorical` to use it"
