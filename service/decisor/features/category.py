"""Features of type `category`: one code, which stands for a 0/1 column for each category."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from decisor.engine.scorer import Block
from decisor.errors import InvalidError, counted, excerpt
from decisor.features.dataset import (
    FEW,
    Candidate,
    Learned,
    Preprocessing,
    TrainingColumns,
    fill_notes,
    take_rows,
    unfit,
)
from decisor.features.ids import text_id
from decisor.features.protocol import (
    Feature,
    Fill,
    GroupEncoder,
    Layout,
    State,
    States,
    each_column,
    frobenius,
)
from decisor.features.target_encoding import encode_targets
from decisor.fields import Labels, Matrix, Path, check_distinct, check_each, check_shape, refuse
from decisor.table import Cell, Coded, Floats, Indices, Lookup, Table
from decisor.table.cells import MISSING, UNKNOWN, plain, spelling

MISSING_CATEGORY, POOL_CATEGORY = "(missing)", "(other)"
_MOST_ONE_HOT = 256  # a column with more categories is target-encoded
_MOST_CATEGORIES = 50_000  # any others are pooled
_INVALID = -3  # a code, beside MISSING and UNKNOWN


class CategoryFeature(Feature):
    """One of a list of categories. A feature that has `categories` may leave out `type`."""

    type: Literal["category"] = "category"
    categories: Labels = Field(
        default_factory=list, description="One 0/1 column for each of these. A fit can learn them."
    )

    pool: Fill | None = Field(None, description="The category that an unknown one is taken for.")
    values: Matrix | None = Field(
        None, description="A row of numbers for each category, in place of the 0/1 columns."
    )

    @property
    def layout(self) -> Layout:
        if self.values is None:
            return Layout(coded=(len(self.categories),))
        return Layout(dense=self.values.shape[1])

    @property
    def has_axis(self) -> bool:
        return self.values is None

    def check(self, *path: Path) -> None:
        categories = self.categories
        if not categories:
            refuse("This field is required.", *path, "categories")
        check_distinct(categories, "category", *path, "categories")
        for name, cell in ("fill", self.fill), ("pool", self.pool):
            if cell is not None and (
                type(cell) is not type(categories[0]) or cell not in categories
            ):
                refuse(f"{excerpt(cell)} is not one of the feature's categories.", *path, name)
        if self.values is not None:
            shape = len(categories), self.width
            check_shape(self.values, shape, "a row for each category", *path, "values")
            check_each(abs(self.values) < 1e100, "This number is too large.", *path, "values")

    @classmethod
    def encoder(cls, features: Sequence[Self]) -> GroupEncoder:
        return CategoryEncoder(features)

    def plain(self) -> dict[str, Any]:
        """With `fill` last, as in documents stored by 0.1.0, so that their digests are the same."""
        return dict(sorted(super().plain().items(), key=lambda item: item[0] == "fill"))

    def column_names(self) -> list[str]:
        if self.values is not None:
            return [f"{self.name}[{index}]" for index in range(self.width)]
        return [f"[{self.name}={spelling(cell)}]" for cell in self.categories]

    def replacement(self, state: int) -> Cell | None:
        return self.pool if state == State.POOLED else self.fill

    def stand_in(self, typical: object) -> Any:
        at = self.to_axis(typical)
        return self.categories[0 if math.isnan(at) else int(at)]

    def summary(self) -> dict[str, Any]:
        return {"categories": self.categories} | ({} if self.has_axis else {"target_encoded": True})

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
        self.features = features
        self._tables = [(at, f.values) for at, f in enumerate(features) if f.values is not None]
        self._one_hot = [at for at, feature in enumerate(features) if feature.values is None]
        # What each negative code becomes, and its state. Each feature has a row, which the code
        # indexes from the end: -3 is invalid, -2 unknown and -1 missing.
        shape = len(features), 4
        self._codes = np.full(shape, [0, UNKNOWN, UNKNOWN, MISSING], np.intp)
        self._states = np.full(shape, [0, State.INVALID, State.UNKNOWN, State.MISSING], np.uint8)
        for at, feature in enumerate(features):
            for code, state in (MISSING, State.FILLED), (UNKNOWN, State.POOLED):
                if (cell := feature.replacement(state)) is not None:
                    self._codes[at, code] = feature.categories.index(cell)  # type: ignore[arg-type]
                    self._states[at, code] = state
        self._rows = np.arange(len(features))[:, None]

    @cached_property
    def lookups(self) -> list[Lookup]:
        return [Lookup(feature.categories) for feature in self.features]

    def read(self, table: Table, columns: Sequence[int], checked: bool) -> Indices:
        try:
            return table.code_columns(columns, self.lookups).T
        except InvalidError:
            pairs = zip(columns, self.lookups, strict=True)
            return np.array(each_column(partial(_read_column, table, checked), pairs)).T

    def encode(self, values: NDArray[Any]) -> tuple[Block, States | None]:
        """In a fit, the codes are followed by out-of-fold target encodings, which are then used."""
        count, x = len(self.features), np.empty((len(values), 0))
        if values.shape[1] > count:
            values, x = values[:, :count].astype(np.intp), values[:, count:]
        codes, states = np.ascontiguousarray(values.T), None
        # For a few cells, Python's `min` is quicker than numpy's.
        if codes.size and (min(codes.ravel().tolist()) if codes.size < 32 else codes.min()) < 0:
            negative = codes < 0
            places = self._rows, codes * negative
            codes, states = np.where(negative, self._codes[places], codes), self._states[places].T
        if not self._tables:
            return Block(x, 0.0, codes), states
        if not x.shape[1]:
            pairs = ((codes[at], table) for at, table in self._tables)
            x = np.hstack([np.where(c[:, None] < 0, np.nan, t[c.clip(0)]) for c, t in pairs])
        return Block(x, frobenius(x), codes[self._one_hot] if self._one_hot else None), states

    def measure(self, values: NDArray[Any]) -> Floats:
        codes = values[:, : len(self.features)]
        return np.where(codes >= 0, codes, np.where(codes == MISSING, np.nan, np.inf))

    def decode(self, points: Floats) -> Floats:
        ends = np.cumsum([feature.width for feature in self.features])[:-1]
        return np.column_stack([part.argmax(axis=1) for part in np.split(points, ends, axis=1)])


@dataclass(frozen=True)
class CategoryColumns(TrainingColumns):
    """The values are rows × features: indices into `levels`, with -1 for missing values."""

    feature = CategoryFeature

    levels: list[list[Cell]]
    wide: list[bool]  # whether it has too many categories for a 0/1 column each

    @classmethod
    def recognises(cls, table: Table, column: int) -> bool:
        return not table.is_nested(column)

    @classmethod
    def read(
        cls, table: Table, candidates: Sequence[Candidate], rows: Indices | None
    ) -> tuple[Self, dict[int, str]]:
        kept, columns, wide, left_out = [], [], [], {}
        found = each_column(lambda candidate: _cells(table, candidate), candidates)
        for candidate, cells in zip(candidates, found, strict=True):
            counts = np.bincount(cells.codes + 1, minlength=1)[1:]
            if not candidate.is_listed and (reason := _why_useless(candidate, cells, counts)):
                left_out[candidate.column] = reason
            else:
                kept.append(candidate)
                columns.append(cells)
                is_many = np.count_nonzero(~_rare(counts)) > _MOST_ONE_HOT
                wide.append(bool(is_many) and "categories" not in candidate.given)
        codes = np.array([cells.codes for cells in columns], np.intp).reshape(-1, table.rows).T
        codes = codes if rows is None else take_rows(codes, rows)
        incomplete = (codes.min(axis=0) < 0).tolist()
        return cls(kept, codes, incomplete, [cells.levels for cells in columns], wide), left_out

    @cached_property
    def codes(self) -> Indices:
        return np.asarray(self.values[:, : len(self.candidates)], np.intp)

    @property
    def width(self) -> int:
        counts = (np.bincount(codes + 1)[1:] for codes in self.codes.T)
        sizes = (np.count_nonzero((each > 0) & ~_rare(each)) for each in counts)
        # A target-encoded feature's width depends on the classes, and is guessed to be 4.
        return int(sum(4 if wide else n for n, wide in zip(sizes, self.wide, strict=True)))

    def learn(self, wanted: Preprocessing, notes: list[str]) -> list[Learned]:
        return [self._learn_one(at, wanted, notes) for at in range(len(self.candidates))]

    def _learn_one(self, at: int, wanted: Preprocessing, notes: list[str]) -> Learned:
        candidate, levels, codes = self.candidates[at], self.levels[at], self.codes[:, at]
        given, name = candidate.given, excerpt(candidate.given["name"])
        if not levels:
            raise unfit(f"Column {name} is empty. Leave it out of `features`.")
        tally = np.bincount(codes + 1, minlength=len(levels) + 1)
        missing, counts = int(tally[0]), tally[1:]
        typical, has_no_fields = levels[int(counts.argmax())], given.keys() <= {"name", "type"}
        rare = _rare(counts) & ("categories" not in given and not isinstance(typical, bool))
        needed, is_kept = (typical, given.get("fill")), ((counts > 0) & ~rare).tolist()
        seen = [
            level for level, kept in zip(levels, is_kept, strict=True) if kept or level in needed
        ]
        fields: dict[str, Any] = {"categories": seen}
        # In a mostly empty column, such as one of ticks, being empty is itself a category.
        is_own_category = (wanted.mark_missing and missing and not isinstance(typical, bool)) or (
            2 * missing > len(codes) and isinstance(typical, str)
        )
        fill, source = given.get("fill", typical), "the most common value"
        if wanted.fill_incomplete and has_no_fields and is_own_category:
            fill, source = _add_category(seen, levels, MISSING_CATEGORY), "a category of their own"
            typical = fill if missing > counts.max() else typical
        if self.needs_fill(at, wanted):
            fields["fill"] = fill
            notes += fill_notes(candidate, missing, fill, source)
        if rare.any() or self.wide[at]:
            fields["pool"] = pool = _add_category(seen, levels, POOL_CATEGORY)
            pooled = counted(int(rare.sum()), "rare value")
            notes.append(f"In column {name}, {excerpt(pool)} stands for {pooled} and any new one.")
        if not self.wide[at]:
            return Learned(fields, {"typical": typical})
        notes.append(f"Column {name} has {len(seen):,} categories, so it was target-encoded.")
        index = {cell: code for code, cell in enumerate(seen)}
        targets = [index.get(level, index[fields["pool"]]) for level in levels]
        codes = np.array([*targets, index.get(fields.get("fill"), MISSING)])[codes]  # type: ignore[arg-type]
        fields["values"], own = encode_targets(
            codes, len(seen), wanted.labels, wanted.clusters, wanted.standardise
        )
        return Learned(fields, {"typical": typical}, own)

    def as_read_by(self, encoder: GroupEncoder) -> NDArray[Any]:
        """A fold's model may know fewer categories, so its codes are not those of `levels`."""
        assert isinstance(encoder, CategoryEncoder)
        columns = []
        for levels, codes, feature in zip(self.levels, self.codes.T, encoder.features, strict=True):
            index: dict[Cell, int] = {cell: code for code, cell in enumerate(feature.categories)}
            columns.append(Coded(levels, codes).recode(index.get(cell, UNKNOWN) for cell in levels))
        return np.array([*columns, *self.values.T[len(columns) :]]).T


def _read_column(table: Table, checked: bool, pair: tuple[int, Lookup]) -> Indices:
    codes, invalid = table.codes(*pair, checked), table.invalid(pair[0])
    return codes if invalid is None else np.where(invalid, _INVALID, codes)


def _rare(counts: Indices) -> NDArray[np.bool_]:
    """The categories to pool: those with one row, or up to two if most rows are in common ones."""
    rows = counts.sum()
    most = 2 if counts[counts >= FEW].sum() > rows / 2 else 1
    rare = (counts > 0) & (counts <= most)
    if rows < FEW or rare.sum() < 2 or counts.max() <= most:
        rare[:] = False
    rare[np.argsort(-counts, kind="stable")[_MOST_CATEGORIES:]] = True
    return rare & (counts > 0)


def _add_category(categories: list[Any], levels: Sequence[Any], text: str) -> Cell:
    """Add a category that no cell had: `text`, or a negative number among integer codes."""
    added: Cell = text if isinstance(levels[0], str) else min(0, *levels, *categories) - 1
    if added not in categories:
        categories.append(added)
    return added


def _cells(table: Table, candidate: Candidate) -> Coded:
    column, categories = candidate.column, candidate.given.get("categories")
    if categories is None:
        return table.categories(column)
    codes = table.codes(column, categories)
    if (codes == UNKNOWN).any():
        detail = "this is not among the `categories` in `features`. Add it, or correct the cell."
        raise table.refuse(int((codes == UNKNOWN).argmax()), column, detail)
    return Coded(categories, codes)


def _why_useless(candidate: Candidate, cells: Coded, counts: Indices) -> str | None:
    if not counts.any():
        return "it is empty"
    return None if candidate.is_typed else text_id(candidate, cells.levels, counts)
