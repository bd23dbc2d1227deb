"""How a fit recognises columns of numbers, and learns their fills, centres and scales."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from decisor.errors import excerpt
from decisor.features import amounts
from decisor.features.amount_spellings import spelling_of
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
from decisor.features.number import NumberFeature
from decisor.features.protocol import each_column
from decisor.features.sentinels import CODE_ROWS, learn_sentinels, may_have_sentinels
from decisor.features.spellings import sample
from decisor.features.statistics import column_statistics
from decisor.table import Floats, Indices, Table
from decisor.table.array import select
from decisor.table.cells import plain
from decisor.table.matching import listing

_TYPICAL_ROWS = 1000  # the sample from which a complete column's median is taken
_LIKELY_SERIAL_DATES = 36_526, 51_136  # a spreadsheet's numbers for 1 January 2000 and 2040
_SQUARABLE = 1e150  # the square of a much larger number overflows
_FAR = 100  # standard deviations from zero, beyond which a column's powers are almost collinear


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
            name = candidate.given["name"]
            fields, typical, filled = self._learn_missing(
                at, typicals[at], is_suspect[at], wanted, notes
            )
            fields = self.written[at] | fields
            if filled is not None:
                statistics[at] = np.ravel(column_statistics(filled[:, None])).tolist()
            low, high, mean, deviation = statistics[at]
            check_magnitude(name, max(-low, high), deviation, wanted.squares_values)
            if not self.written[at]:
                fields |= _inherited_fields(candidate, max(-low, high), notes)
            if wanted.standardise:
                fields |= {"center": mean, "scale": deviation}
            elif wanted.center_distant and abs(mean) > _FAR * deviation:
                fields["center"] = mean
                centered.append(name)
            notes += _serial_date_notes(name, low, high)
            if low == high:
                constant.append(name)
            learned.append(Learned(fields, {"typical": typical, "min": low, "max": high}))
        if constant:
            notes.append(f"Nothing is learned from constant columns: {listing(constant)}.")
        if centered:
            notes.append(f"Centred {listing(centered)}: powers lose precision far from zero.")
        return learned

    def _learn_missing(
        self, at: int, typical: float, is_suspect: bool, wanted: Preprocessing, notes: list[str]
    ) -> tuple[dict[str, Any], float, Floats | None]:
        """A column's `missing_values`, `fill` and `indicator`.

        Also gives its typical value and, if any cell is missing, the column with those filled.
        `is_suspect` says that it may have sentinels.
        """
        candidate, cells, missing = self.candidates[at], self.values[:, at], 0
        name, fields = candidate.given["name"], dict[str, Any]()
        sentinels, has_code = candidate.given.get("missing_values"), False
        if sentinels is None and is_suspect:
            sentinels = learn_sentinels(name, cells, wanted, notes, _as_cell)
        if sentinels:
            fields["missing_values"] = sentinels
            is_sentinel = np.isin(cells, sentinels)
            has_code = bool(is_sentinel.sum() >= CODE_ROWS)
            cells = np.where(is_sentinel, np.nan, cells)
        if self.incomplete[at] or sentinels:
            known = cells[~np.isnan(cells)]
            missing = len(cells) - len(known)
            typical = float(_middle(np.sort(known))) if len(known) else 0.0
        fill = candidate.given.get("fill", typical)
        if isinstance(fill, str | bool):
            raise unfit(f"The fill of the numeric feature {excerpt(name)} must be a number.")
        if self.needs_fill(at, wanted) or (sentinels and wanted.fill_incomplete):
            fields["fill"] = fill
            if (wanted.mark_missing and missing) or has_code:
                fields["indicator"] = True
            notes += fill_notes(candidate, missing, fill, "the median")
        return fields, typical, np.nan_to_num(cells, nan=float(fill)) if missing else None


def _inherited_fields(candidate: Candidate, largest: float, notes: list[str]) -> dict[str, Any]:
    if fields := amounts.inherited_fields(candidate, largest):
        notes.append(
            f"Column {excerpt(candidate.given['name'])} has plain numbers, and still takes amounts "
            "written as the live version does. To change that, set it to number_decimal_point "
            "in `types`."
        )
    return fields


def _serial_date_notes(name: str, low: float, high: float) -> list[str]:
    first, last = _LIKELY_SERIAL_DATES
    if not (first < low < high < last and low.is_integer() and high.is_integer()):
        return []
    return [
        f"Column {excerpt(name)} was read as numbers. If they are a spreadsheet's "
        "serial dates, set it to date in `types`, so that the fit can use weekdays."
    ]


def _are_amounts(cells: Sequence[Any]) -> bool:
    """Whether most cells are numbers, and some have a unit, brackets or thousands marks."""
    spellings = [spelling_of(cell) for cell in cells if isinstance(cell, str)]
    numbers = [each for each in spellings if each]
    return 2 * len(numbers) > len(spellings) and any(each.is_amount for each in numbers)


def _read_numbers(
    table: Table, candidates: Sequence[Candidate]
) -> tuple[Floats, list[dict[str, Any]]]:
    """The matrix of all the candidates, and how each is written."""
    columns = [candidate.column for candidate in candidates]
    written: list[dict[str, Any]] = [{} for _ in candidates]
    not_plain = [at for at, column in enumerate(columns) if not table.is_plain(column)]
    if not not_plain:
        return table.numbers(columns), written
    # The table reads the simple columns. The others stay inf until `finish` reads them as amounts.
    matrix = np.full((table.rows, len(columns)), np.inf, order="F")
    with_amounts = {
        at
        for at in not_plain
        if candidates[at].given.keys() & {"decimal", "unit"}
        or (candidates[at].remembered.get("decimal") and not table.is_text)
        or _are_amounts(sample(table, columns[at]))
    }
    simple = [at for at in range(len(columns)) if at not in with_amounts]
    if simple:
        matrix[:, simple] = table.unchecked([columns[at] for at in simple])
    shared = table.decimal_mark(columns)

    def finish(at: int) -> None:
        candidate, values = candidates[at], matrix[:, at]
        if np.isinf(values).any():
            if at in with_amounts or (at in not_plain and _may_be_amounts(table, candidate)):
                matrix[:, at], written[at] = amounts.read_for_fit(table, candidate, shared)
                return
            matrix[:, at] = table.numbers([candidate.column])[:, 0]  # refuses the bad cells by name
        elif at in not_plain and table.is_text:
            written[at] = amounts.simple_fields(table, candidate.column, values, shared)

    each_column(finish, range(len(columns)))
    return matrix, written


def _may_be_amounts(table: Table, candidate: Candidate) -> bool:
    """Whether a column that the table could not read has amounts below its first cells."""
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
    """Refuse a column whose numbers would overflow or underflow in the fit."""
    if not size < 1e300 or deviation < 1e-300:
        hint = "Change its unit"
    elif will_be_squared and (size > _SQUARABLE or deviation < 1 / _SQUARABLE):
        hint = "Change its unit, or use a method that takes scale=true"
    else:
        return
    raise unfit(f"The numbers in column {excerpt(name)} are too large or too small. {hint}.")
