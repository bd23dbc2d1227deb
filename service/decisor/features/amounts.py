"""Reading a column of amounts: which unit it is in, and which decimal mark it uses."""

import math
from functools import partial
from typing import Any

import numpy as np

from decisor.errors import excerpt
from decisor.features.amount_spellings import (
    CURRENCY_SIGNS,
    AmountSpelling,
    Mark,
    is_currency,
    parse_shape,
    spelling_of,
)
from decisor.features.dataset import Candidate, unfit
from decisor.features.spellings import Readings, read_column, refuse_rows, shape_of
from decisor.table import Cell, Floats, Table

_MARKS: dict[str, Mark] = {".": "point", ",": "comma"}


def _in_unit(unit: str, shape: str) -> AmountSpelling | None:
    """A shape's spelling, if it has this unit or none."""
    found = parse_shape(shape)
    return found if found and found.unit in ("", unit) else None


def read_amounts(table: Table, column: int, mark: Mark, unit: str | None, checked: bool) -> Floats:
    """A fitted column's numbers. A bad cell is refused if `checked`, or else inf."""
    unit = shape_of(unit or "")
    found = read_column(table, column, partial(_in_unit, CURRENCY_SIGNS.get(unit, unit)), True)
    if table.decimal:
        values: Floats = found.values[int(table.decimal == ",")]
    else:
        values = _by_fitted_mark(table, column, found, mark)
        if mark == "comma" and table.suggests_point and not unit and found.proven() is None:
            values = np.where(found.ambiguous, math.inf, values)
    if checked:
        _check(table, column, found, values, unit)
    return values


def refuse_thousands(table: Table, column: int, values: Floats, checked: bool) -> None:
    """Refuse a cell such as 1,300 that the table read as 1300, if the fit had no thousands marks.

    The table read it so because of its other rows. Unless `checked`, it becomes inf in `values`.
    """
    is_large = (abs(values) >= 1000) & (values == values.round())
    if table.decimal or not is_large.any():
        return
    bad = is_large & read_column(table, column, parse_shape, True).ambiguous
    if checked and bad.any():
        detail = (
            "{} may be a fraction or more than a thousand, and the fit had no thousands marks. "
            "Send decimal=point or decimal=comma."
        )
        raise refuse_rows(table, column, bad, lambda _, cell: detail.format(excerpt(cell)))
    values[bad] = math.inf


def _by_fitted_mark(
    table: Table, column: int, found: Readings[AmountSpelling], mark: Mark
) -> Floats:
    """The column's numbers. An ambiguous cell such as 1,300 is always read with the fit's mark.

    Cells that have the other mark are accepted if the column has no ambiguous cell. Otherwise they
    are bad cells, and if they are the majority, the whole table is refused.
    """
    fitted, other = found.values[:2] if mark == "point" else found.values[1::-1]
    strays = np.isinf(fitted) & np.isfinite(other)
    values: Floats = fitted
    if not strays.any() or not (ambiguous := found.ambiguous).any():
        values = np.where(strays, other, fitted)
    elif strays.sum() > (np.isfinite(fitted) & (fitted != other)).sum():
        detail = (
            f"{{}} may be a fraction or more than a thousand: the fit had a decimal {mark}, and "
            "most of this column has the other mark. Send decimal=point or decimal=comma."
        )
        raise refuse_rows(table, column, ambiguous, lambda _, cell: detail.format(excerpt(cell)))
    return values


def read_for_fit(
    table: Table, candidate: Candidate, shared: str | None
) -> tuple[Floats, dict[str, Any]]:
    """A column's numbers, and the feature's `decimal`, `unit` and `thousands`.

    `shared` is the decimal mark that the table's other columns prove.
    """
    column, given = candidate.column, candidate.given
    found = read_column(table, column, parse_shape, True)
    units = list(dict.fromkeys(each.unit for each in found.spellings if each.unit))
    unit = shape_of(given.get("unit") or "") or (units[0] if units else "")
    unit = CURRENCY_SIGNS.get(unit, unit)
    if set(units) - {unit}:
        found = read_column(table, column, partial(_in_unit, unit), True)
    proven = found.proven()
    if proven is None and is_currency(unit):
        proven = _reading_by_size(found)
    mark = (
        given.get("decimal")
        or _MARKS.get(table.decimal or "")
        or (_MARKS.get(shared or "") if proven is None else _MARKS[".,"[proven]])
        or candidate.remembered.get("decimal")
        or _usual_mark(table, candidate, found, unit)
    )
    index = int(mark == "comma")
    values = found.values[index]
    _check(table, column, found, values, unit)
    if unit == "%" and not all(each.unit for each in found.spellings):
        bare = read_column(table, column, partial(_in_unit, "")).values[index]
        if (doubtful := np.isfinite(bare) & (abs(bare) > 1)).any():
            detail = "{} has no % sign, unlike the other cells. Add it, or write 5% as 0.05."
            raise refuse_rows(table, column, doubtful, lambda _, cell: detail.format(excerpt(cell)))
    fields = {
        "decimal": mark,
        "unit": unit,
        "thousands": any(s.grouped[index] for s in found.spellings),
    }
    return values, {name: value for name, value in fields.items() if value}


def simple_fields(table: Table, column: int, values: Floats, shared: str | None) -> dict[str, Any]:
    """`decimal` and `thousands` for simple numbers, which the table has read as `values`."""
    mark = table.decimal_mark([column]) or shared or "."
    if (abs(values) >= 1000).any():
        found = read_column(table, column, parse_shape)
        if any(each.grouped[mark == ","] for each in found.spellings):
            return {"decimal": _MARKS[mark], "thousands": True}
    return {"decimal": "comma"} if mark == "," else {}


def inherited_fields(candidate: Candidate, largest: float) -> dict[str, Any]:
    """The live version's `decimal`, `unit` and `thousands`, for a refit on plain numbers.

    Exported decisions hold 1300.5, while the model's callers go on sending 1.300,50 €.
    """
    live, names = candidate.remembered, ("decimal", "unit", "thousands")
    if candidate.given.keys() & names or not (live.get("unit") or live.get("thousands")):
        return {}
    if live.get("unit") == "%" and largest > 1:  # a plain 5 may mean 5%, which is read as 0.05
        return {}
    return {name: live[name] for name in names if name in live}


def _reading_by_size(found: Readings[AmountSpelling]) -> int | None:
    """Beside an amount in the hundreds, such as 950 €, 1.300 € must be more than a thousand.

    Gives the reading that makes it so (0 for a decimal point, 1 for a comma), or else None.
    """
    ambiguous, (point, comma) = found.ambiguous, np.abs(found.values[:2])
    whole = point[~ambiguous & np.isfinite(point)]
    if not ambiguous.any() or not 100 <= whole.max(initial=0) < 1000:
        return None
    return int(comma[ambiguous][0] > point[ambiguous][0])


def _usual_mark(
    table: Table, candidate: Candidate, found: Readings[AmountSpelling], unit: str
) -> Mark:
    """The mark when no cell proves one. $1,300 is more than a thousand, and 1.300% a fraction."""
    ambiguous = found.ambiguous
    has_commas = any(each.grouped[0] and None not in each.decimals for each in found.spellings)
    is_usual = is_currency(unit) if has_commas else unit in ("$", "£", "%")
    if is_usual or not ambiguous.any():
        return "point"
    levels, codes = table.raw(candidate.column)
    raise unfit(
        f"In column {excerpt(candidate.given['name'])}, "
        f"{excerpt(levels[codes[ambiguous.argmax()]])} may be a fraction or more than a thousand. "
        "Send decimal=point or decimal=comma, or in `types` set the column to "
        "number_decimal_point or number_decimal_comma."
    )


def _check(
    table: Table, column: int, found: Readings[AmountSpelling], values: Floats, unit: str
) -> None:
    """Refuse the cells that are inf in `values`, and say what is wrong with each."""

    def problem(row: int, cell: Cell) -> str:
        written = spelling_of(cell)
        if written and written.unit not in ("", unit):
            expected = f"is in {excerpt(unit)}" if unit else "has plain numbers"
            found_in = f"{excerpt(cell)} is in {excerpt(written.unit)}"
            return f"{found_in}, but the column {expected}. Convert it."
        if np.isfinite(found.values[:2, row]).any():
            return (
                f"{excerpt(cell)} does not settle the decimal mark, or uses the other one. Write "
                "all the numbers as the fit had them, or send decimal=point or decimal=comma."
            )
        return f"{excerpt(cell)} is not a number. Correct it, or leave the cell empty."

    if (bad := np.isinf(values)).any():
        raise refuse_rows(table, column, bad, problem)
