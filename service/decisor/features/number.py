"""Features of type `number`: one dense column, optionally filled and standardised.

`number_fitting.py` recognises such columns and learns their fields.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from decisor.engine.scorer import Block
from decisor.errors import excerpt
from decisor.features import amounts
from decisor.features.amount_spellings import Mark
from decisor.features.protocol import (
    Feature,
    GroupEncoder,
    Layout,
    State,
    States,
    each_column,
    frobenius,
)
from decisor.features.sentinels import MOST_SENTINELS, SEARCH_WORK, Sentinels
from decisor.features.spellings import refuse_rows
from decisor.fields import Flag, Number, Path, refuse
from decisor.table import Floats, Table
from decisor.table.cells import LARGEST_NUMBER

_ONE_COLUMN, _WITH_INDICATOR = Layout(dense=1), Layout(dense=1, coded=(2,))
_BOOLEANS = {"false": 0.0, "true": 1.0}


class NumberFeature(Feature):
    """A number, which becomes one encoded column."""

    type: Literal["number"] = "number"
    center: Number | None = Field(None, description="A number becomes (x − center) / scale.")
    scale: Annotated[Number, Field(gt=0)] | None = Field(None, description="See `center`.")
    missing_values: list[Number] | None = Field(
        None, max_length=MOST_SENTINELS, description="Numbers that count as missing, such as 9999."
    )
    indicator: Flag | None = Field(
        None, description="Adds two 0/1 columns: the value was known, and it was missing."
    )
    decimal: Mark | None = Field(
        None, description="The decimal mark, for text such as 1,300 that does not tell."
    )
    thousands: Flag | None = Field(None, description="Whether text has thousands marks.")
    unit: Annotated[str, Field(strict=True, min_length=1, max_length=8)] | None = Field(
        None, description="The sign that text may have, such as `$`. With `%`, 5% is 0.05."
    )
    booleans: Flag | None = Field(None, description="Whether true and false stand for 1 and 0.")

    @property
    def has_axis(self) -> bool:
        return True

    @property
    def layout(self) -> Layout:
        return _WITH_INDICATOR if self.indicator else _ONE_COLUMN

    @property
    def work(self) -> int:
        return SEARCH_WORK if self.missing_values else 20

    def check(self, *path: Path) -> None:
        if isinstance(self.fill, str | bool):
            refuse("Fill a numeric feature with a number, or list `categories`.", *path, "fill")
        if self.indicator and self.fill is None:
            refuse("An indicator needs a `fill` for the missing value.", *path, "indicator")
        center, scale = self.center or 0.0, self.scale or 1.0
        if scale < 1e-300 or not math.isfinite(center / scale):
            refuse("This scale is too small to divide by.", *path, "scale")

    @classmethod
    def encoder(cls, features: Sequence[Self]) -> GroupEncoder:
        return NumberEncoder(features)

    def column_names(self) -> list[str]:
        marks = ("known", "missing") if self.indicator else ()
        return [self.name, *(f"[{self.name} {mark}]" for mark in marks)]

    def to_axis(self, cell: object) -> float:
        is_number = isinstance(cell, int | float) and not isinstance(cell, bool)
        return float(cell) if is_number and abs(cell) <= LARGEST_NUMBER else math.nan  # type: ignore[arg-type]


class DenseEncoder(GroupEncoder):
    """Standardises and fills columns of numbers. `fills` has NaN for a column with no fill."""

    @np.errstate(all="ignore")
    def __init__(self, center: Floats, scale: Floats, fills: Floats):
        self.center, self.scale = center, scale
        self._center_row, self._scale_row = center[None], scale[None]  # quicker for one row
        self._standardises = bool(center.any() or (scale != 1).any())
        self._fills = None if np.isnan(fills).all() else (fills - center) / scale
        self._if_missing = np.where(np.isnan(fills), State.MISSING, State.FILLED).astype(np.uint8)

    def encode(self, values: NDArray[Any]) -> tuple[Block, States | None]:
        x = raw = np.asarray(values, np.float64)
        if self._standardises:
            x = raw - self._center_row
            x /= self._scale_row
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


class NumberEncoder(DenseEncoder):
    def __init__(self, features: Sequence[NumberFeature]):
        super().__init__(
            np.array([feature.center or 0.0 for feature in features]),
            np.array([feature.scale or 1.0 for feature in features]),
            np.array([math.nan if f.fill is None else float(f.fill) for f in features]),
        )
        self._features = features
        self._sentinels = Sentinels([feature.missing_values or () for feature in features])
        self.has_sentinels = bool(len(self._sentinels.columns))
        self._indicated = [at for at, feature in enumerate(features) if feature.indicator]
        self._is_plain = not any(f.decimal or f.unit or f.thousands for f in features)
        self._takes_booleans = any(feature.booleans for feature in features)

    def read(self, table: Table, columns: Sequence[int], checked: bool) -> NDArray[Any]:
        if table.is_array or (self._is_plain and not self._takes_booleans):
            return table.numbers(columns) if checked else table.unchecked(columns)
        if self._is_plain and not np.isinf(values := table.unchecked(columns)).any():
            return np.asarray(values, np.float64)
        return self._read_written(table, columns, checked)

    def _read_written(self, table: Table, columns: Sequence[int], checked: bool) -> Floats:
        features, matrix = self._features, np.full((table.rows, len(columns)), np.inf, order="F")
        # The table reads only the simple columns. It takes the decimal mark from its own cells, so
        # it could misread 1.300 in the others, which stay inf until `read_again`.
        simple = [
            at
            for at, f in enumerate(features)
            if not (f.unit or f.thousands or f.decimal) or (_has_bare_commas(f) and table.is_text)
        ]
        if simple:
            matrix[:, simple] = table.unchecked([columns[at] for at in simple])

        def read_again(at: int) -> None:
            feature = features[at]
            if feature.decimal or at not in simple:
                mark = feature.decimal or "point"
                matrix[:, at] = amounts.read_amounts(
                    table, columns[at], mark, feature.unit, checked
                )
                return
            if feature.booleans:
                _read_booleans(table, columns[at], matrix[:, at])
            if checked and (bad := np.isinf(matrix[:, at])).any():
                if feature.booleans:
                    raise refuse_rows(table, columns[at], bad, _neither_number_nor_boolean)
                table.numbers([columns[at]])  # raises an error that names the bad cells

        each_column(read_again, np.flatnonzero(np.isinf(matrix).any(axis=0)).tolist())
        each_column(
            lambda at: amounts.refuse_thousands(table, columns[at], matrix[:, at], checked),
            [at for at, feature in enumerate(features) if _has_bare_commas(feature)],
        )
        return matrix

    def encode(self, values: NDArray[Any]) -> tuple[Block, States | None]:
        if self.has_sentinels:
            values = self._sentinels.blanked(values)
        block, states = DenseEncoder.encode(self, values)
        if self._indicated:
            block.codes = np.isnan(values.T[self._indicated]).astype(np.intp)
        return block, states

    def measure(self, values: NDArray[Any]) -> Floats:
        return super().measure(self._sentinels.blanked(values))

    def decode(self, points: Floats) -> Floats:
        starts = np.cumsum([0, *(feature.width for feature in self._features[:-1])])
        return points[:, starts] * self.scale + self.center


def _has_bare_commas(feature: NumberFeature) -> bool:
    """Whether it was fitted on numbers such as 2,5. Later files may have either decimal mark."""
    return feature.decimal == "comma" and not (feature.unit or feature.thousands)


def _read_booleans(table: Table, column: int, values: Floats) -> None:
    """Put 1 and 0 into `values` where the column has true and false."""
    levels, codes = table.raw(column)
    truths = [_BOOLEANS.get(str(level).strip().lower(), math.inf) for level in levels]
    np.copyto(values, np.append(truths, math.inf)[codes], where=np.isinf(values))


def _neither_number_nor_boolean(_: int, cell: object) -> str:
    return f"{excerpt(cell)} is not a number, true or false. Correct it, or leave the cell empty."
