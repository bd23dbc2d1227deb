"""Reads a decimal number from text, for the compiled readers of CSV and JSON.

The result is the nearest float64, as `float` gives it. In the rare case where that is not certain,
the result is infinite, and the caller reads the number in Python.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from numba.extending import intrinsic

from decisor.engine.jit import inlined

ZERO, MINUS, PLUS = b"0-+"
_E, _LOWER_CASE = ord("e"), 32
_MOST_DIGITS = 19  # which fit in 64 bits
_EXACT_POWER = 22  # 10²² is the largest power of ten that a float64 holds exactly
_MOST_POWER = 250  # within this range, no step below overflows or loses bits to underflow
_DOUBT = 2.0**-96  # more than the relative error of `_scaled`, before its last rounding
_DOUBT_OF_A_CUT = 1.1e-18  # more than that and the digits after the 19th together

_EXACT_POWERS = np.array([float(10**power) for power in range(_EXACT_POWER + 1)])
# Each power of ten as the sum of two floats, which has about 106 correct bits.
_POWERS = np.array(
    [
        (float(exact), float(exact - Fraction(float(exact))))
        for exact in (Fraction(10) ** power for power in range(-_MOST_POWER, _MOST_POWER + 1))
    ]
)


@intrinsic  # type: ignore[untyped-decorator]
def _fused_multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, b, c), lambda _context, builder, _signature, values: builder.fma(*values)


@inlined
def byte_at(text: Any, at: int) -> int:
    """An unsigned index spares numba its check for a negative one."""
    return np.intp(text[np.uintp(at)])  # type: ignore[return-value]


@inlined
def is_digit(byte: int) -> bool:
    return np.uintp(byte - ZERO) < np.uintp(10)  # type: ignore[return-value]


@inlined
def _append_digits(text: Any, at: int, whole: Any) -> tuple[Any, int]:
    while is_digit(byte_at(text, at)):
        whole = whole * np.uint64(10) + np.uint64(byte_at(text, at) - ZERO)
        at += 1
    return whole, at


@inlined
def _first_digits(text: Any, start: int, stop: int) -> tuple[Any, int]:
    """The first 19 significant digits of a long number, and how many follow them."""
    whole, dropped = np.uint64(0), 0
    for at in range(start, stop):
        if not is_digit(byte_at(text, at)):  # the decimal mark
            continue
        if whole < np.uint64(10**18):
            whole = whole * np.uint64(10) + np.uint64(byte_at(text, at) - ZERO)
        else:
            dropped += 1
    return whole, dropped


@inlined
def _scaled(whole: Any, power: int, doubt: float) -> Any:
    """whole × 10^power, rounded once. Infinite if the relative `doubt` could change the result."""
    if abs(power) > _MOST_POWER:
        return np.inf
    high = np.float64(whole)
    low = np.float64(np.int64(whole - np.uint64(high)))
    factor, rest = _POWERS[power + _MOST_POWER, 0], _POWERS[power + _MOST_POWER, 1]
    product = high * factor
    error = _fused_multiply_add(high, factor, -product) + (high * rest + low * factor)
    value = product + (error + product * doubt)
    return value if value == product + (error - product * doubt) else np.inf


@inlined
def read_number(text: Any, at: int, mark: int, is_json: bool = False) -> tuple[float, int]:
    """The number that starts at `at`, and where it ends. It is infinite if there is none.

    It takes forms such as -1, +01, 1.5e-3, .5 and 5., where `mark` is the byte of the decimal mark.
    With `is_json` it takes only JSON's forms, which leave out +1, 01, .5 and 5.
    No index is checked, so `text` must end with a byte that no number holds.
    """
    first = byte_at(text, at)
    start = at + ((first == MINUS) | (first == PLUS))
    whole, at = _append_digits(text, start, np.uint64(0))
    digits, power = at - start, 0
    is_loose = (first == PLUS) | (digits == 0) | ((digits > 1) & (byte_at(text, start) == ZERO))
    if byte_at(text, at) == mark:
        fraction = at + 1
        whole, at = _append_digits(text, fraction, whole)
        digits, power = digits + at - fraction, fraction - at
        is_loose |= power == 0
    is_number, doubt = digits > 0, _DOUBT
    if digits > _MOST_DIGITS:
        whole, dropped = _first_digits(text, start, at)
        power, doubt = power + dropped, _DOUBT_OF_A_CUT if dropped else _DOUBT
    if byte_at(text, at) | _LOWER_CASE == _E:
        sign = byte_at(text, at + 1)
        start = at + 1 + ((sign == MINUS) | (sign == PLUS))
        exponent, at = _append_digits(text, start, np.uint64(0))
        is_number = is_number and 0 < at - start <= 4
        power += -np.intp(exponent) if sign == MINUS else np.intp(exponent)  # type: ignore[assignment]
    value: Any = np.inf
    if is_number and not (is_json and is_loose):
        if whole <= np.uint64(2**53) and -_EXACT_POWER <= power <= 0:  # both numbers are exact
            value = np.float64(np.int64(whole)) / _EXACT_POWERS[np.uintp(-power)]
        else:
            value = _scaled(whole, power, doubt)
        value *= 1 - 2 * (first == MINUS)
    return value, at
