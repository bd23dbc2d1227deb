"""The parser of a `terms` basis. It gives postfix steps, so nothing recurses or calls `eval`."""

import math
import re
from decimal import Decimal
from typing import NamedTuple

from decisor.errors import excerpt

FUNCTIONS = ("sin", "cos", "tan", "tanh", "exp", "log", "sqrt", "abs")
NEGATE = "negate"
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, NEGATE: 3, "^": 4}
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)|(?P<word>[^\W\d]\w*)|\*\*|\S"
)
_COLUMN = re.compile(r"\bx([1-9][0-9]{0,8})\b")


class Constant(NamedTuple):
    value: float
    exact: bool  # false if the number was rounded when it was read


Step = Constant | int | str  # a number, a column (from 0), or an operator or function to apply


class Expression(NamedTuple):
    text: str
    steps: list[Step]
    columns: int  # the highest column that it uses, counted from 1
    nesting: int

    def named(self, columns: list[str]) -> str:
        text = _COLUMN.sub(lambda found: columns[int(found[1]) - 1], " ".join(self.text.split()))
        return f"({text})" if self.steps[-1] in ("+", "-") or text[0] in "+-" else text


def parse(text: str) -> Expression:
    """Dijkstra's shunting yard. Raises ValueError, naming the character at fault."""
    steps: list[Step] = []
    operators: list[str] = []
    wants_value, depth, nesting = True, 0, 0

    def release(precedence: int) -> None:
        while operators and _PRECEDENCE.get(operators[-1], 0) >= precedence:
            steps.append(operators.pop())

    for found in _TOKEN.finditer(text):
        token = found[0]
        place = f"{excerpt(token)} at character {found.start() + 1}"
        if operators and operators[-1] in FUNCTIONS and token != "(":
            raise ValueError(f"Expected '(' after {operators[-1]}, not {place}")
        if not wants_value:
            if token == ")" and depth:
                release(1)
                operators.pop()
                depth -= 1
                if operators and operators[-1] in FUNCTIONS:
                    steps.append(operators.pop())
            elif token in _PRECEDENCE and token != NEGATE:
                release(_PRECEDENCE[token] + (token == "^"))  # 2^3^2 is 2^(3^2)
                operators.append(token)
                wants_value = True
            else:
                raise ValueError(f"Expected one of + - * / ^, not {place}")
        elif token == "(" or token in FUNCTIONS:
            operators.append(token)
            depth += token == "("
            nesting = max(nesting, depth)
        elif token == "-":
            operators.append(NEGATE)
        elif token != "+":
            steps.append(_value(found, place))
            wants_value = False
    if wants_value:
        raise ValueError("The term ends where a number, a column or a bracket should follow")
    if depth:
        raise ValueError("A '(' is never closed")
    release(1)
    columns = max((step + 1 for step in steps if isinstance(step, int)), default=0)
    return Expression(text, steps, columns, nesting)


def _value(found: re.Match[str], place: str) -> Step:
    if found["number"]:
        value = float(found[0])
        if not math.isfinite(value):
            raise ValueError(f"The number {place} is too large")
        return Constant(value, len(found[0]) < 20 and Decimal(found[0]) == Decimal(value))
    if column := _COLUMN.fullmatch(found[0]):
        return int(column[1]) - 1
    raise ValueError(
        f"Expected a number, a column (x1, x2, …) or one of {' '.join(FUNCTIONS)}, not {place}"
    )
