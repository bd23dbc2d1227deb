"""A basis of free terms. Every operation carries a bound on its error along with its value.

Where a term is undefined, or could be within the error, its value or its bound is not finite.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from decisor.engine.rounding import LIBM, TINY, UNIT
from decisor.features.encoder import Encoder
from decisor.models.linear.basis import Basis
from decisor.models.linear.expression import NEGATE, Expression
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


def evaluate(expression: Expression, columns: Floats, errors: Floats) -> Pair:
    """`columns` and their `errors` are (columns × N)."""
    stack: list[Pair] = []
    for step in expression.steps:
        if isinstance(step, int):
            stack.append((columns[step], errors[step]))
        elif isinstance(step, float):
            whole = step.is_integer() and step <= 2**53
            stack.append((np.float64(step), np.float64(0 if whole else UNIT * step)))
        elif step in _EXACT:
            stack[-1] = _EXACT[step](stack[-1][0]), stack[-1][1]
        else:
            last = stack.pop()
            if step in _BINARY:
                (value, error), rounding = _BINARY[step](*stack.pop(), *last), UNIT
            else:
                (value, error), rounding = _FUNCTIONS[step](*last), LIBM
            stack.append((value, error * (1 + 2 * LIBM) + rounding * abs(value) + TINY))
    return stack[0]


def is_defined(constant: Expression) -> bool:
    return bool(np.isfinite(evaluate(constant, np.empty(0), np.empty(0))).all())


class Terms(Basis):
    least_rows = 2048

    def __init__(self, encoder: Encoder, expressions: list[Expression]):
        self.encoder, self._expressions = encoder, expressions
        self.count = len(expressions)
        steps = sum(len(expression.steps) for expression in expressions)
        self.work, self.fixed_work = 100 * steps, 60_000 * steps
        self.careful_numbers = 2 * (self.count + encoder.width)
        self.nbytes = 50 * steps + 300 * self.count
        self.name_bytes = 30 * steps // self.count

    def bounded(self, x: Floats) -> tuple[Floats, Floats]:
        columns, errors = np.ascontiguousarray(x.T), np.ascontiguousarray(self.encoder.errors(x).T)
        terms, bounds = np.empty((2, self.count, len(x)))
        for index, expression in enumerate(self._expressions):
            terms[index], bounds[index] = evaluate(expression, columns, errors)
        return terms.T, bounds.T

    def names(self, columns: Sequence[str]) -> list[str]:
        names = list(columns)
        return [expression.named(names) for expression in self._expressions]
