"""Numbers written with a currency, a unit, a percent sign, thousands marks or brackets."""

import math
import re
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from decisor.errors import excerpt
from decisor.features.dataset import Candidate, unfit
from decisor.features.spellings import (
    Digits,
    Readings,
    digits_in,
    read_column,
    refuse_rows,
    shape_of,
)
from decisor.table import Cell, Floats, Table

Mark: TypeAlias = Literal["point", "comma"]

MARKS: dict[str, Mark] = {".": "point", ",": "comma"}
_SIGNS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹", "rub": "₽"}
_CODES = (
    "aed|ars|aud|bdt|bgn|brl|cad|chf|clp|cny|cop|czk|dkk|egp|eur|gbp|ghs|hkd|huf|idr|ils|inr|isk"
    "|jpy|kes|krw|kwd|kzt|lkr|mxn|myr|ngn|nok|nzd|pen|php|pkr|pln|qar|rmb|ron|rsd|rub|sar|sek|sgd"
    "|thb|try|twd|uah|usd|vnd|zar"
)
_CURRENCY = (
    rf"[a-z]{{0,3}}[$¢£¤¥฿\u20a0-\u20c0]|{_CODES}|(?:s?fr|kr|ksh|rm|rp|rs|s/|руб|грн)\.?"  # noqa: RUF001
    r"|euros?|dollars?|zł|kč|円|元|원"
)
_MAGNITUDES = {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9}  # as in $1.2M
# The patterns match shapes, in which every digit is 0. R is the rand, unless it starts a code.
_AMOUNT = re.compile(
    rf"(?P<start>[-+(]? ?(?P<before>{_CURRENCY}|%|r(?= |[0,]+\.00$|0+,000))? ?[-+(]?) ?"
    r"(?P<body>[.,]?0(?:[0.,' ]*0)?[.,]??|-)"
    r"(?:e(?P<exponent>[-+]?00?)|(?<=[.,])(?P<no_cents>--?))?"
    rf"(?(before) ?(?P<magnitude>{'|'.join(_MAGNITUDES)})?)"
    rf"(?P<end>\)? ?(?P<after>%|{_CURRENCY}|°[cf]?|(?<= )[^\W\d]{{1,3}})? ?[-)]?)"
)
_NUMERALS = [
    re.compile(
        rf"(?:0{{1,3}}(?P<group>[{group}' ])000(?:(?P=group)000)*|(?P<lakh>00?(?:,00)+,000)|0*)"
        rf"(?:[{mark}](?P<fraction>0*))?"
    )
    for mark, group in (".,", ",.")
]
_PLAIN_SIGNS = str.maketrans("−–’", "--'")


class AmountSpelling(NamedTuple):
    unit: str
    sign: int
    is_as_in_accounts: bool  # as in (40), 40- and 40,-
    digits: slice
    exponent: tuple[slice, int] | None  # its digits and its sign
    magnitude: int  # the power of ten that a suffix such as K stands for
    decimals: tuple[
        int | None, int | None
    ]  # with a decimal point and a comma; None if neither fits
    grouped: tuple[bool, bool]  # whether it then has thousands marks

    @property
    def is_amount(self) -> bool:
        """Whether it is more than a number with one mark, which any table can read."""
        has_sure_thousands = any(self.grouped) and None in self.decimals
        return bool(self.unit) or self.is_as_in_accounts or has_sure_thousands

    def read(self, digits: Digits) -> tuple[Any, Any, Any]:
        """The value with a decimal point, and with a decimal comma. Each is rounded only once."""
        whole, shift = digits(self.digits), 2 * (self.unit == "%")
        if self.magnitude:
            whole = np.asarray(whole, object) * 10**self.magnitude
        if self.exponent:
            power = digits(self.exponent[0])
            power = power.astype(object) if isinstance(power, np.ndarray) else power
            whole, shift = (
                (whole * 10**power, shift) if self.exponent[1] > 0 else (whole, shift + power)
            )
        values = []
        for decimals, grouped in zip(self.decimals, self.grouped, strict=True):
            value = math.inf if decimals is None else self.sign * whole / 10 ** (decimals + shift)
            if grouped:  # 0,125 has no thousands mark
                value = np.where(digits(slice(0, 1)) == 0, math.inf, value)
            values.append(value)
        return values[0], values[1], 0


@lru_cache(1024)
def parse_shape(shape: str) -> AmountSpelling | None:
    match = _AMOUNT.fullmatch(shape.translate(_PLAIN_SIGNS))
    if not match or (match["before"] and match["after"] not in (None, *_CODES.split("|"))):
        return None
    unit, body = match["after"] or match["before"] or "", match["body"]  # $5 CAD is in CAD
    signs = re.sub(r"[^-+()]", "", match["start"]) + "0" + re.sub(r"[^-()]", "", match["end"])
    # Accounts write zero as a currency and a dash.
    if signs not in ("0", "+0", "-0", "0-", "(0)") or (body == "-" and not unit):
        return None
    point, comma = (numeral.fullmatch(body.strip("-")) for numeral in _NUMERALS)
    if not point and not comma:
        return None
    exponent = digits_in(match, "exponent")
    return AmountSpelling(
        _SIGNS.get(unit, unit.rstrip(".")),
        1 if signs in ("0", "+0") else -1,
        signs in ("0-", "(0)") or bool(match["no_cents"]),
        slice(0, body.count("0")),
        (exponent, -1 if "-" in match["exponent"] else 1) if exponent else None,
        _MAGNITUDES.get(match["magnitude"], 0),
        (point and len(point["fraction"] or ""), comma and len(comma["fraction"] or "")),
        (bool(point and (point["group"] or point["lakh"])), bool(comma and comma["group"])),
    )


def spelling_of(cell: Cell) -> AmountSpelling | None:
    return parse_shape(shape_of(cell)) if isinstance(cell, str) and len(cell) <= 100 else None


def _in_unit(unit: str, shape: str) -> AmountSpelling | None:
    found = parse_shape(shape)
    return found if found and found.unit in ("", unit) else None


def read_amounts(table: Table, column: int, mark: Mark, unit: str | None, checked: bool) -> Floats:
    """A fitted column's numbers. A bad cell is refused if `checked`, or else inf."""
    unit = shape_of(unit or "")
    found = read_column(table, column, partial(_in_unit, _SIGNS.get(unit, unit)), True)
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
    """Where the fit had no thousands marks, other rows must not turn 1,300 into a thousand.

    Such a cell is refused if `checked`, or else it becomes inf in `values`.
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
    """A cell such as 1,300 is always read by the fit's mark, whatever the other rows hold.

    Cells with the other mark cast doubt on that. So beside such a cell they are bad and, if they
    are the majority, the table as a whole is refused.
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


def settle(table: Table, candidate: Candidate, shared: str | None) -> tuple[Floats, dict[str, Any]]:
    """A column's numbers, and the fields that say how it is written.

    `shared` is the decimal mark that the table's other columns prove.
    """
    column, given = candidate.column, candidate.given
    found = read_column(table, column, parse_shape, True)
    units = list(dict.fromkeys(each.unit for each in found.spellings if each.unit))
    unit = shape_of(given.get("unit") or "") or (units[0] if units else "")
    unit = _SIGNS.get(unit, unit)
    if set(units) - {unit}:
        found = read_column(table, column, partial(_in_unit, unit), True)
    proven = found.proven()
    if proven is None and re.fullmatch(_CURRENCY, unit):
        proven = _mark_of_thousands(found)
    mark = (
        given.get("decimal")
        or MARKS.get(table.decimal or "")
        or (MARKS.get(shared or "") if proven is None else MARKS[".,"[proven]])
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


def as_read(table: Table, column: int, values: Floats, shared: str | None) -> dict[str, Any]:
    """The same fields, for a column of simple numbers that the table has read as `values`."""
    mark = table.decimal_mark([column]) or shared or "."
    if (abs(values) >= 1000).any():
        found = read_column(table, column, parse_shape)
        if any(each.grouped[mark == ","] for each in found.spellings):
            return {"decimal": MARKS[mark], "thousands": True}
    return {"decimal": "comma"} if mark == "," else {}


def inherited(candidate: Candidate, largest: float) -> dict[str, Any]:
    """The same fields from the live version, for a refit whose column has plain numbers.

    Exported decisions hold 1300.5, while the model's callers go on sending 1.300,50 €.
    """
    live, names = candidate.remembered, ("decimal", "unit", "thousands")
    if candidate.given.keys() & names or not (live.get("unit") or live.get("thousands")):
        return {}
    if live.get("unit") == "%" and largest > 1:  # a plain 5 may mean 5%, which is read as 0.05
        return {}
    return {name: live[name] for name in names if name in live}


def _mark_of_thousands(found: Readings[AmountSpelling]) -> int | None:
    """Beside 950 €, 1.300 € is more than a thousand. Gives the reading that makes it so."""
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
    is_currency = bool(re.fullmatch(_CURRENCY, unit))
    is_usual = is_currency if has_commas else unit in ("$", "£", "%")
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
