"""Features of type `number`: one dense column, optionally filled and standardised."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from decisor.engine.scorer import Block
from decisor.errors import excerpt
from decisor.features import amounts
from decisor.features.dataset import (
    Candidate,
    Learned,
    Preprocessing,
    TrainingColumns,
    fill_notes,
    take_rows,
    unfit,
)
from decisor.features.ids import Identifier, holds_codes, numeric_id
from decisor.features.protocol import (
    Feature,
    GroupEncoder,
    Layout,
    State,
    States,
    each_column,
    frobenius,
)
from decisor.features.sentinels import (
    CODE_ROWS,
    MOST_SENTINELS,
    SEARCH_WORK,
    Sentinels,
    learn_sentinels,
    may_have_sentinels,
)
from decisor.features.spellings import refuse_rows, sample
from decisor.features.statistics import column_statistics
from decisor.fields import Flag, Number, Path, refuse
from decisor.table import Floats, Indices, Table
from decisor.table.array import select
from decisor.table.cells import plain
from decisor.table.matching import listing

_ONE_COLUMN, _WITH_INDICATOR = Layout(dense=1), Layout(dense=1, coded=(2,))
_BOOLEANS = {"false": 0.0, "true": 1.0}
_TYPICAL_ROWS = 1000
_SERIALS = 36_526, 51_136  # a spreadsheet's numbers for the first days of 2000 and 2040
_SQUARABLE = 1e150
_FAR = 100  # standard deviations from zero, beyond which a column's powers are almost collinear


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
    decimal: amounts.Mark | None = Field(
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
        return float(cell) if is_number and abs(cell) <= 1.79e308 else math.nan  # type: ignore[arg-type]


class DenseEncoder(GroupEncoder):
    """Standardises and fills columns of numbers. A fill of NaN is none."""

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
        # A table settles the decimal mark by its own cells, so it could misread 1.300.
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
                table.numbers([columns[at]])  # which names the bad cells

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


@dataclass(frozen=True)
class NumberColumns(TrainingColumns):
    """The values are rows × features, with NaN for missing values."""

    feature = NumberFeature

    written: list[dict[str, Any]]  # the fields that say how each column's text is read

    @classmethod
    def recognises(cls, table: Table, column: int) -> bool:
        if table.is_plain(column):
            return True
        if table.is_nested(column) or holds_codes(table, column, cells := sample(table, column)):
            return False
        return _are_amounts(cells) or table.is_numeric(column)

    @classmethod
    def read(
        cls, table: Table, candidates: Sequence[Candidate], rows: Indices | None
    ) -> tuple[Self, dict[int, str]]:
        values, written = _read_numbers(table, candidates)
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
        candidates, written = [candidates[at] for at in kept], [written[at] for at in kept]
        return cls(candidates, values, incomplete, written), left_out

    def learn(self, wanted: Preprocessing, notes: list[str]) -> list[Learned]:
        whole = column_statistics(self.values)
        statistics = np.transpose(whole).tolist()
        # Typical values are for plots and for later rows, so an even sample of the rows will do.
        ordered = np.sort(self.values[:: max(1, len(self.values) // _TYPICAL_ROWS)], axis=0)
        typicals = _middle(ordered).tolist()
        is_suspect = may_have_sentinels(ordered, whole.low, whole.high).tolist()
        learned, constant, centered = [], [], []
        for at, candidate in enumerate(self.candidates):
            name, fields = candidate.given["name"], dict(self.written[at])
            cells, missing = self.values[:, at], 0
            sentinels = candidate.given.get("missing_values")
            if sentinels is None and is_suspect[at]:
                sentinels = learn_sentinels(name, cells, wanted, notes, _as_cell)
            if sentinels:
                fields["missing_values"] = sentinels
                is_sentinel = np.isin(cells, sentinels)
                cells = np.where(is_sentinel, np.nan, cells)
            if self.incomplete[at] or sentinels:
                known = cells[~np.isnan(cells)]
                missing = len(cells) - len(known)
                typicals[at] = float(_middle(np.sort(known))) if len(known) else 0.0
            fill = candidate.given.get("fill", typicals[at])
            if isinstance(fill, str | bool):
                raise unfit(f"The fill of the numeric feature {excerpt(name)} must be a number.")
            if missing:
                filled = np.nan_to_num(cells, nan=float(fill))
                statistics[at] = np.ravel(column_statistics(filled[:, None])).tolist()
            if self.needs_fill(at, wanted) or (sentinels and wanted.fill_incomplete):
                fields["fill"] = fill
                has_code = sentinels and is_sentinel.sum() >= CODE_ROWS
                if (wanted.mark_missing and missing) or has_code:
                    fields["indicator"] = True
                notes += fill_notes(candidate, missing, fill, "the median")
            low, high, mean, deviation = statistics[at]
            check_magnitude(name, max(-low, high), deviation, wanted.squares_values)
            if not self.written[at] and (kept := amounts.inherited(candidate, max(-low, high))):
                fields |= kept
                notes.append(
                    f"Column {excerpt(name)} has plain numbers, and still takes amounts written "
                    "as the live version does. To change that, set it to number_decimal_point "
                    "in `types`."
                )
            if wanted.standardise:
                fields |= {"center": mean, "scale": deviation}
            elif wanted.center_distant and abs(mean) > _FAR * deviation:
                fields["center"] = mean
                centered.append(name)
            if _SERIALS[0] < low < high < _SERIALS[1] and low.is_integer() and high.is_integer():
                notes.append(
                    f"Column {excerpt(name)} was read as numbers. If they are a spreadsheet's "
                    "serial dates, set it to date in `types`, so that the fit can use weekdays."
                )
            if low == high:
                constant.append(name)
            learned.append(Learned(fields, {"typical": typicals[at], "min": low, "max": high}))
        if constant:
            notes.append(f"Nothing is learned from constant columns: {listing(constant)}.")
        if centered:
            notes.append(f"Centred {listing(centered)}: powers lose precision far from zero.")
        return learned


def _are_amounts(cells: Sequence[Any]) -> bool:
    """Whether most cells are numbers, and some have a unit, brackets or thousands marks."""
    spellings = [amounts.spelling_of(cell) for cell in cells if isinstance(cell, str)]
    numbers = [each for each in spellings if each]
    return 2 * len(numbers) > len(spellings) and any(each.is_amount for each in numbers)


def _read_numbers(
    table: Table, candidates: Sequence[Candidate]
) -> tuple[Floats, list[dict[str, Any]]]:
    """The matrix of all the candidates, and how each is written."""
    columns = [candidate.column for candidate in candidates]
    written: list[dict[str, Any]] = [{} for _ in candidates]
    odd = [at for at, column in enumerate(columns) if not table.is_plain(column)]
    if not odd:
        return table.numbers(columns), written
    matrix = np.full((table.rows, len(columns)), np.inf, order="F")
    own = {
        at
        for at in odd
        if candidates[at].given.keys() & {"decimal", "unit"}
        or (candidates[at].remembered.get("decimal") and not table.is_text)
        or _are_amounts(sample(table, columns[at]))
    }
    simple = [at for at in range(len(columns)) if at not in own]
    if simple:
        matrix[:, simple] = table.unchecked([columns[at] for at in simple])
    shared = table.decimal_mark(columns)

    def finish(at: int) -> None:
        candidate, values = candidates[at], matrix[:, at]
        if np.isinf(values).any():
            if at in own or (at in odd and _may_be_amounts(table, candidate)):
                matrix[:, at], written[at] = amounts.settle(table, candidate, shared)
                return
            matrix[:, at] = table.numbers([candidate.column])[:, 0]  # which names the bad cells
        elif at in odd and table.is_text:
            written[at] = amounts.as_read(table, candidate.column, values, shared)

    each_column(finish, range(len(columns)))
    return matrix, written


def _may_be_amounts(table: Table, candidate: Candidate) -> bool:
    """For a column that the table could not read, although its first cells are simple."""
    remembered = candidate.remembered.get("decimal")
    return bool(remembered) or _are_amounts(table.raw(candidate.column).levels)


def _why_useless(table: Table, candidate: Candidate, values: Floats) -> str | None:
    if table.names is None and not table.is_text:
        return None  # whoever sends an array will send the same columns to classify
    if np.isnan(values[0]) and np.isnan(values).all():
        return "it is empty"
    if not table.name(candidate.column).strip():
        return Identifier("it has no name, like the row numbers that data frames write")
    return None if candidate.is_typed else numeric_id(table, candidate, values)


def _as_cell(value: float) -> Any:
    return plain(float(value))


def _middle(ordered: Floats) -> Any:
    """The median of each sorted column. Halving before adding cannot overflow."""
    middle = (len(ordered) - 1) // 2
    return ordered[middle] / 2 + ordered[-1 - middle] / 2


def check_magnitude(name: str, size: float, deviation: float, will_be_squared: bool) -> None:
    if not size < 1e300 or deviation < 1e-300:
        hint = "Change its unit"
    elif will_be_squared and (size > _SQUARABLE or deviation < 1 / _SQUARABLE):
        hint = "Change its unit, or use a method that takes scale=true"
    else:
        return
    raise unfit(f"The numbers in column {excerpt(name)} are too large or too small. {hint}.")
