"""A basis of arbitrary expressions. Every operation carries an error bound along with its value.

Where a term is undefined, or may be undefined within the error, its value or bound is not finite.
An error of 0 means that a value is exact, which matters at the edge of a domain: (−2)³ and √0 are
defined, but not for an exponent that only rounds to 3, or an operand that only rounds to 0.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from decisor.engine.rounding import LIBM, TINY, UNIT
from decisor.features.encoder import Encoder
from decisor.models.linear.basis import Basis
from decisor.models.linear.expression import NEGATE, Constant, Expression
from decisor.table import Floats

Value: TypeAlias = Any  # one number, or one for each row
Pair: TypeAlias = tuple[Value, Value]  # a value and its error


def _divide(a: Value, da: Value, b: Value, db: Value) -> Pair:
    value = a / b
    return value, (da + abs(value) * db) / np.maximum(abs(b) - db, 0)


def _power(a: Value, da: Value, b: Value, db: Value) -> Pair:
    value, size = np.power(a, b), abs(a)
    if np.ndim(b) == 0 and b >= 1 and db == 0:
        error = b * da * (size + da) ** (b - 1)
    else:
        # A power is monotonic in its base and in its exponent, so the extremes are at corners.
        bases = np.maximum(size - 2 * da, 0), size + 2 * da
        corners = [np.power(base, b + side) for base in bases for side in (-2 * db, 2 * db)]
        error = np.ptp(corners, axis=0) + 0 * (a + da + b + db)  # 1^NaN and NaN^0 would be 1
    return value, error + 2 * LIBM * abs(value)


def _tan(a: Value, da: Value) -> Pair:
    return np.tan(a), da / np.maximum(abs(np.cos(a)) * (1 - LIBM) - da, 0) ** 2


def _sqrt(a: Value, da: Value) -> Pair:
    value = np.sqrt(a)
    return value, np.fmin(da / value, np.sqrt(da))


def _exp(a: Value, da: Value) -> Pair:
    return np.exp(a), np.exp(a + 2 * da) * np.minimum(da, 1)


_BINARY: dict[str, Callable[[Value, Value, Value, Value], Pair]] = {
    "+": lambda a, da, b, db: (a + b, da + db),
    "-": lambda a, da, b, db: (a - b, da + db),
    "*": lambda a, da, b, db: (a * b, (abs(a) + da) * db + abs(b) * da),
    "/": _divide,
    "^": _power,
}
_FUNCTIONS: dict[str, Callable[[Value, Value], Pair]] = {
    "sin": lambda a, da: (np.sin(a), da),
    "cos": lambda a, da: (np.cos(a), da),
    "tan": _tan,
    "tanh": lambda a, da: (np.tanh(a), da / np.cosh(np.maximum(abs(a) - da, 0)) ** 2),
    "exp": _exp,
    "log": lambda a, da: (np.log(a), da / np.maximum(a - da, 0)),
    "sqrt": _sqrt,
}
_EXACT: dict[str, Callable[[Value], Value]] = {NEGATE: np.negative, "abs": np.abs}


def _is_short(a: Value) -> Value:
    """Whether a number has so few bits that it is what was written, and its products are exact."""
    return np.float32(a) == a


def _is_whole(a: Value) -> Value:
    return (a == np.rint(a)) & (abs(a) < 2**53)


# Whether an operation on exact operands gave `value` without rounding.
_UNROUNDED: dict[str, Callable[[Value, Value, Value], Value]] = {
    "+": lambda a, b, value: (value - a == b) & (value - b == a),
    "-": lambda a, b, value: (a - value == b) & (value + b == a),
    "*": lambda a, b, value: _is_short(a) & _is_short(b),
    "/": lambda a, b, value: _is_short(value) & _is_short(b) & (value * b == a),
    "^": lambda a, b, value: (
        (_is_whole(a) & _is_whole(b) & _is_whole(value) & (b >= 0) & (abs(value) < 2**40))
        | (_is_short(a) & (b == 2) & (value == a * a))
        | (a == 0)
    ),
}


def _is_exact(step: str, a: Value, da: Value, b: Value, db: Value, value: Value) -> Value:
    exact = (da == 0) & (db == 0) & _UNROUNDED[step](a, b, value)
    return exact | ((a == 0) & (da == 0)) | ((b == 0) & (db == 0)) if step in "*/" else exact


def _has_roots(expression: Expression) -> bool:
    """Whether it holds `sqrt`, or a power whose exponent is not a plain integer."""
    return any(
        step == "sqrt"
        or (step == "^" and not (isinstance(b, Constant) and b.exact and b.value.is_integer()))
        for b, step in pairwise(expression.steps)
    )


def evaluate(expression: Expression, columns: Floats, errors: Floats, strict: bool = True) -> Pair:
    """`columns` and their `errors` are (columns × N).

    If `strict`, a root or fractional power is undefined wherever its operand may be negative. That
    takes longer, because exact results must then be told from rounded ones.
    """
    stack: list[tuple[Value, Value, bool]] = []  # a value, its error, and "never negative"
    for step in expression.steps:
        if isinstance(step, int):
            stack.append((columns[step], errors[step], False))
        elif isinstance(step, Constant):
            error: Value = 0 if step.exact else UNIT * step.value + 5e-324
            stack.append((np.float64(step.value), np.float64(error), True))
        elif step in _EXACT:
            a, da, _ = stack.pop()
            stack.append((_EXACT[step](a), da, step == "abs"))
        elif step in _FUNCTIONS:
            a, da, nonnegative = stack.pop()
            value, error = _FUNCTIONS[step](a, da)
            error = error * (1 + 2 * LIBM) + LIBM * abs(value) + TINY
            if strict:  # log is exact at 1, and the others at 0
                error *= (da != 0) | (a != (step == "log"))
                if step == "sqrt" and not nonnegative:
                    error = np.where(a < da, np.inf, error)
            nonnegative = step in ("sqrt", "exp") or (step == "tanh" and nonnegative)
            stack.append((value, error, nonnegative))
        else:
            (b, db, second_nonnegative), (a, da, nonnegative) = stack.pop(), stack.pop()
            value, error = _BINARY[step](a, da, b, db)
            error = error * (1 + 2 * LIBM) + UNIT * abs(value) + TINY
            if strict:  # an infinite error becomes NaN, and so stays undefined
                error *= ~_is_exact(step, a, da, b, db, value)
            if step != "^":
                nonnegative = nonnegative and second_nonnegative and step != "-"
            elif strict and not nonnegative:
                error = np.where((a < da) & ((db != 0) | (b != np.rint(b))), np.inf, error)
                nonnegative = np.ndim(b) == 0 and bool(b % 2 != 1)
            stack.append((value, error, nonnegative))
    return stack[0][:2]


def is_defined(constant: Expression) -> bool:
    """Not strict, because stored models must still load. Their rows are `out_of_range` instead."""
    return bool(np.isfinite(evaluate(constant, np.empty(0), np.empty(0), strict=False)).all())


class Terms(Basis):
    min_rows = 2048

    def __init__(self, encoder: Encoder, expressions: list[Expression]):
        self.encoder, self._expressions = encoder, expressions
        self._strict = list(map(_has_roots, expressions))
        self._unscaled = ((encoder.center == 0) & (encoder.scale == 1))[:, None]
        self.count = len(expressions)
        steps = sum(len(expression.steps) for expression in expressions)
        self.work, self.fixed_work = 100 * steps, 60_000 * steps
        self.score_floats = 2 * (self.count + encoder.width)
        self.nbytes = 50 * steps + 300 * self.count
        self.name_bytes = 30 * steps // self.count

    def bounded(self, x: Floats) -> tuple[Floats, Floats]:
        columns, errors = np.ascontiguousarray(x.T), np.ascontiguousarray(self.encoder.errors(x).T)
        if any(self._strict):
            errors[self._unscaled & (_is_short(columns) | _is_whole(columns))] = 0
        terms, bounds = np.empty((2, self.count, len(x)))
        for index, expression in enumerate(self._expressions):
            terms[index], bounds[index] = evaluate(expression, columns, errors, self._strict[index])
        return terms.T, bounds.T

    def names(self, columns: Sequence[str]) -> list[str]:
        names = list(columns)
        return [expression.named(names) for expression in self._expressions]
