"""Numbers written with a currency, a unit, a percent sign, thousands marks or brackets."""

import math
import re
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from decisor.features.spellings import Digits, digits_in, shape_of
from decisor.table import Cell

Mark: TypeAlias = Literal["point", "comma"]

# Other names of a currency, and the sign that stands for them all.
CURRENCY_SIGNS = {
    "usd": "$",
    "us$": "$",
    "eur": "€",
    "gbp": "£",
    "jpy": "¥",
    "inr": "₹",
    "rub": "₽",
}
_CODES = (
    "aed|ars|aud|bdt|bgn|brl|cad|chf|clp|cny|cop|czk|dkk|egp|eur|gbp|ghs|hkd|huf|idr|ils|inr|isk"
    "|jpy|kes|krw|kwd|kzt|lkr|mxn|myr|ngn|nok|nzd|pen|php|pkr|pln|qar|rmb|ron|rsd|rub|sar|sek|sgd"
    "|thb|try|twd|uah|usd|vnd|zar"
)
_CURRENCY = (
    rf"[a-z]{{0,3}}[$¢£¤¥฿\u20a0-\u20c0]|{_CODES}|(?:s?fr|kr|ksh|rm|rp|rs|s/|руб|грн)\.?"  # noqa: RUF001
    r"|euros?|dollars?|zł|kč|円|元|원"
)
_MAGNITUDES = {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9}  # powers of ten, as in $1.2M
# The patterns match shapes, in which every digit is 0. A leading R is the South African rand only
# where it cannot start a code such as R1234: in R 50, R50.00 and R1,000.
_AMOUNT = re.compile(
    rf"(?P<start>[-+(]? ?(?P<before>{_CURRENCY}|%|r(?= |[0,]+\.00$|0+,000))? ?[-+(]?) ?"
    r"(?P<body>[.,]?0(?:[0.,' ]*0)?[.,]??|-)"
    r"(?:e(?P<exponent>[-+]?00?)|(?<=[.,])(?P<no_cents>--?))?"
    rf"(?(before) ?(?P<magnitude>{'|'.join(_MAGNITUDES)})?)"
    rf"(?P<end>\)? ?(?P<after>%|{_CURRENCY}|°[cf]?|(?<= )[^\W\d]{{1,3}})? ?[-)]?)"
)
# The digits and marks of a number: with a decimal point, and with a decimal comma. `lakh` is the
# Indian grouping, as in 12,34,567.
_NUMERALS = [
    re.compile(
        rf"(?:0{{1,3}}(?P<group>[{group}' ])000(?:(?P=group)000)*|(?P<lakh>00?(?:,00)+,000)|0*)"
        rf"(?:[{mark}](?P<fraction>0*))?"
    )
    for mark, group in (".,", ",.")
]
_PLAIN_SIGNS = str.maketrans("−–’", "--'")


class AmountSpelling(NamedTuple):
    """Each pair is for reading the cell with a decimal point, and with a decimal comma."""

    unit: str
    sign: int
    is_accounting_style: bool  # as in (40), 40- and 40,-
    digits: slice
    exponent: tuple[slice, int] | None  # its digits and its sign
    magnitude: int  # the power of ten that a suffix such as K stands for
    decimals: tuple[int | None, int | None]  # digits after the mark; None if that mark cannot fit
    grouped: tuple[bool, bool]  # whether it has thousands marks

    @property
    def is_amount(self) -> bool:
        """Whether it has a unit, accounting style or sure thousands marks.

        A table can read simpler numbers by itself.
        """
        has_sure_thousands = any(self.grouped) and None in self.decimals
        return bool(self.unit) or self.is_accounting_style or has_sure_thousands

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
        unit=CURRENCY_SIGNS.get(unit, unit.rstrip(".")),
        sign=1 if signs in ("0", "+0") else -1,
        is_accounting_style=signs in ("0-", "(0)") or bool(match["no_cents"]),
        digits=slice(0, body.count("0")),
        exponent=(exponent, -1 if "-" in match["exponent"] else 1) if exponent else None,
        magnitude=_MAGNITUDES.get(match["magnitude"], 0),
        decimals=(point and len(point["fraction"] or ""), comma and len(comma["fraction"] or "")),
        grouped=(bool(point and (point["group"] or point["lakh"])), bool(comma and comma["group"])),
    )


def spelling_of(cell: Cell) -> AmountSpelling | None:
    return parse_shape(shape_of(cell)) if isinstance(cell, str) and len(cell) <= 100 else None


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))
