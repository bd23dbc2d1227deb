"""Features of type `number`: one dense column, optionally filled and standardised."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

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
from decisor.features.protocol import Feature, GroupEncoder, Layout, State, States, frobenius
from decisor.features.statistics import column_statistics
from decisor.fields import Number, Path, refuse
from decisor.table import Floats, Indices, Table
from decisor.table.array import select
from decisor.table.matching import fold, listing

_ONE_COLUMN = Layout(dense=1)
_TYPICAL_ROWS = 1000
_SQUARABLE = 1e150
_FAR = 100  # standard deviations from zero, beyond which a column's powers are almost collinear
_ID = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*)|.*[a-z](Id|ID)"  # Id, user_id, id number, PassengerId
)
_ROW_NUMBER = re.compile(
    r"|#|№|no\.?|nr\.?|s\.? ?no\.?|idx|index|obs|row[\W_]?(|names?|no|num|number|id)"
    r"|unnamed: \d+|__index_level_\d+__"
)


class NumberFeature(Feature):
    """A number, which becomes one encoded column."""

    has_axis: ClassVar[bool] = True

    type: Literal["number"] = "number"
    center: Number | None = Field(None, description="A number becomes (x − center) / scale.")
    scale: Annotated[Number, Field(gt=0)] | None = Field(None, description="See `center`.")

    @property
    def layout(self) -> Layout:
        return _ONE_COLUMN

    def check(self, *path: Path) -> None:
        if isinstance(self.fill, str | bool):
            refuse("Fill a numeric feature with a number, or list `categories`.", *path, "fill")
        center, scale = self.center or 0.0, self.scale or 1.0
        if scale < 1e-300 or not math.isfinite(center / scale):
            refuse("This scale is too small to divide by.", *path, "scale")

    @classmethod
    def encoder(cls, features: Sequence[Self]) -> GroupEncoder:
        return NumberEncoder(features)

    def column_names(self) -> list[str]:
        return [self.name]

    def to_axis(self, cell: object) -> float:
        is_number = isinstance(cell, int | float) and not isinstance(cell, bool)
        return float(cell) if is_number and abs(cell) <= 1.79e308 else math.nan  # type: ignore[arg-type]


class NumberEncoder(GroupEncoder):
    @np.errstate(all="ignore")
    def __init__(self, features: Sequence[NumberFeature]):
        self.center = center = np.array([feature.center or 0.0 for feature in features])
        self.scale = scale = np.array([feature.scale or 1.0 for feature in features])
        self._standardises = bool(center.any() or (scale != 1).any())
        fills = np.array([math.nan if f.fill is None else float(f.fill) for f in features])
        self._fills = None if np.isnan(fills).all() else (fills - center) / scale
        self._if_missing = np.where(np.isnan(fills), State.MISSING, State.FILLED).astype(np.uint8)

    def read(self, table: Table, columns: Sequence[int], checked: bool) -> NDArray[Any]:
        return table.numbers(columns) if checked else table.unchecked(columns)

    def encode(self, values: NDArray[Any]) -> tuple[Block, States | None]:
        x = raw = np.asarray(values, np.float64)
        if self._standardises:
            x = raw - self.center
            x /= self.scale
        norm = frobenius(x)
        if norm < math.inf:
            return Block(x, norm), None
        missing = np.isnan(raw)
        states = missing * self._if_missing
        if self._fills is not None:
            x = np.where(missing, self._fills, x)
            norm = frobenius(x)
        if not norm < math.inf and np.count_nonzero(infinite := np.isinf(x)):
            states[infinite] = State.OUT_OF_RANGE
            states[np.isinf(raw)] = State.INVALID
        return Block(x, norm), states

    def decode(self, points: Floats) -> Floats:
        return points * self.scale + self.center


@dataclass(frozen=True)
class NumberColumns(TrainingColumns):
    """The values are rows × features, with NaN for missing values."""

    feature = NumberFeature

    incomplete: list[bool]  # whether a column lacks a value in any row, also outside this fold

    @classmethod
    def recognises(cls, table: Table, column: int) -> bool:
        return not table.is_nested(column) and table.is_numeric(column)

    @classmethod
    def read(
        cls, table: Table, candidates: Sequence[Candidate], rows: Indices | None
    ) -> tuple[Self, dict[int, str]]:
        values = table.numbers([candidate.column for candidate in candidates])
        left_out = {
            candidate.column: reason
            for candidate, cells in zip(candidates, values.T, strict=True)
            if not candidate.is_listed and (reason := _why_useless(table, candidate, cells))
        }
        kept = [at for at, candidate in enumerate(candidates) if candidate.column not in left_out]
        values = select(values, kept) if rows is None else take_rows(select(values, kept), rows)
        values = values if values.flags.forc else values.copy("K")
        incomplete = [False] * len(kept)
        if np.isnan(values.min(initial=0)):
            incomplete = np.isnan(values.min(axis=0)).tolist()
        return cls([candidates[at] for at in kept], values, incomplete), left_out

    def learn(self, wanted: Preprocessing, notes: list[str]) -> list[Learned]:
        statistics = np.transpose(column_statistics(self.values)).tolist()
        # Only plots use these, so an even sample of the rows will do.
        typicals = _median(self.values[:: max(1, len(self.values) // _TYPICAL_ROWS)]).tolist()
        learned, constant, centered = [], [], []
        for at, candidate in enumerate(self.candidates):
            name, fields = candidate.given["name"], {}
            if self.incomplete[at]:
                cells = self.values[:, at]
                known = cells[~np.isnan(cells)]
                typicals[at] = float(_median(known)) if len(known) else 0.0
                fill = candidate.given.get("fill", typicals[at])
                if isinstance(fill, str | bool):
                    raise unfit(
                        f"The fill of the numeric feature {excerpt(name)} must be a number."
                    )
                filled = np.nan_to_num(cells, nan=float(fill))
                statistics[at] = np.ravel(column_statistics(filled[:, None])).tolist()
                if wanted.fill or "fill" in candidate.given:
                    fields["fill"] = fill
                    notes.append(fill_note(candidate, len(cells) - len(known), fill, "the median"))
            low, high, mean, deviation = statistics[at]
            _check_size(name, max(-low, high), deviation, wanted.squares_values)
            if wanted.standardise:
                fields |= {"center": mean, "scale": deviation}
            elif wanted.center_distant and abs(mean) > _FAR * deviation:
                fields["center"] = mean
                centered.append(name)
            if low == high:
                constant.append(name)
            learned.append(Learned(fields, {"typical": typicals[at], "min": low, "max": high}))
        if constant:
            notes.append(f"Nothing is learned from constant columns: {listing(constant)}.")
        if centered:
            notes.append(f"Centred {listing(centered)}: powers lose precision far from zero.")
        return learned


def _why_useless(table: Table, candidate: Candidate, values: Floats) -> str | None:
    """Sorted or distinct values are kept, unless they have an id's name or count the rows."""
    if table.names is None and not table.is_text:
        return None  # whoever sends an array will send the same columns to classify
    if np.isnan(values[0]) and np.isnan(values).all():
        return "it is empty"
    name, keep = table.name(candidate.column).strip(), "List the columns in `features` to use it"
    numbering, naming = _ROW_NUMBER.fullmatch(fold(name)), _ID.fullmatch(name)
    if not name:
        return "it has no name, like the row numbers that data frames write"
    if (numbering or naming) and np.array_equal(values, np.round(values), equal_nan=True):
        distinct = len(np.unique(values))
        if distinct == len(values) or (naming and distinct > max(FEW, len(values) / 2)):
            return f"it is {'an id' if naming else 'a row number'}. {keep}"
    first, count = values[0], len(values)
    if candidate.is_alone or count < FEW or first not in (0, 1) or values[-1] != first + count - 1:
        return None
    return f"it counts the rows. {keep}" if (np.diff(values) == 1).all() else None


def _median(values: Floats) -> Any:
    """The median of each column. Halving before adding cannot overflow."""
    ordered, middle = np.sort(values, axis=0), (len(values) - 1) // 2
    return ordered[middle] / 2 + ordered[-1 - middle] / 2


def _check_size(name: str, size: float, deviation: float, will_be_squared: bool) -> None:
    if not size < 1e300 or deviation < 1e-300:
        hint = "Change its unit"
    elif will_be_squared and (size > _SQUARABLE or deviation < 1 / _SQUARABLE):
        hint = "Change its unit, or use a method that takes scale=true"
    else:
        return
    raise unfit(f"The numbers in column {excerpt(name)} are too large or too small. {hint}.")
