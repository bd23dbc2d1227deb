import math
import random

import numpy as np
import pytest

from decisor import Classifier
from decisor.models.linear.expression import FUNCTIONS, parse
from decisor.models.linear.terms import evaluate
from tests.support.exact import Exact, UndefinedError, fractions


@np.errstate(all="ignore")
def value(text, *x):
    columns = np.array(x, float)[:, None]
    return [float(np.ravel(part)[0]) for part in evaluate(parse(text), columns, 0 * columns)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2*3", 7),
        ("x1 - x2 - 1", 0),
        ("x1/x2/3", 0.5),
        ("-x1^2", -9),
        ("(-x1)^2", 9),
        ("(-x1)^x2", 9),
        ("2^x1^x2", 512),
        ("2^-x2*x1", 0.75),
        ("x1*-x2 + +1", -5),
        ("--x1", 3),
        ("sqrt(x1 + 1)^3", 8),
        ("abs(-1.5e1) + .5 + 1.", 16.5),
        ("log(exp(x2)) + sin(0)*tan(1) + cos(0) + tanh(0)", 3),
        ("x1" + "+1" * 5000, 5003),
        ("(" * 5000 + "x2" + ")" * 5000, 2),
    ],
    ids=lambda case: str(case)[:20],
)
def test_values(text, expected):
    assert value(text, 3, 2)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        *["", " ", "x", "x0", "x01", "x1.real", "2x1", "x1 x2", "x1**2", "()", "(x1", "x1)", "*x1"],
        *["sin", "sin x1", "sin()", "sin(x1, x2)", "pi", "negate x1", "x1 negate x2", "1e999", "٣"],
        *["__import__('os')", "x1[0]", "x1 if x2 else 0", "nan"],
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"character|ends|never closed"):
        parse(text)


@pytest.mark.parametrize(
    "text",
    ["1/x1", "log(x1)", "sqrt(x1 - 1)", "(x1 - 1)^0.5", "tanh(1/x1)", "(1/x1)^0", "1^log(x1)"],
)
def test_an_undefined_step_is_not_hidden_by_later_ones(text):
    assert not math.isfinite(sum(value(text, 0)))


def test_any_run_of_tokens_is_refused_or_evaluates():
    chooser, parsed = random.Random(0), 0
    for _ in range(20_000):
        tokens = chooser.choices(["x1", "2", "(", ")", "sin(", *"+-*/^."], k=chooser.randint(1, 6))
        try:
            parse(" ".join(tokens))
        except ValueError:
            continue
        parsed += len(value(" ".join(tokens), 1.5)) == 2
    assert parsed > 500


def random_term(chooser, depth):
    if not depth:
        return chooser.choice(["x1", "x2", "x1", "x2", "2", "3", "0.5"])
    if chooser.random() < 0.4:
        return f"{chooser.choice([*FUNCTIONS, '-'])}({random_term(chooser, depth - 1)})"
    operator = chooser.choice("+-*/^")
    right = random_term(chooser, 0 if operator == "^" else chooser.randrange(depth))
    return f"({random_term(chooser, depth - 1)}){operator}({right})"


def test_error_bounds_hold_on_random_terms():
    chooser, checked = random.Random(1), 0
    for _ in range(2500):
        text = random_term(chooser, chooser.randint(1, 4))
        x = [chooser.choice([1, 1, 1, 1e9, 1e-9, 1e-170, 0]) * chooser.gauss(1, 1) for _ in "12"]
        found, error = value(text, *x)
        if math.isfinite(found + error):
            try:
                (wanted,) = Exact(
                    {"classes": [], "basis": {"type": "terms", "terms": [text]}}
                ).terms(fractions(x))
            except UndefinedError:
                continue
            assert abs(wanted - found) <= error, (text, x)
            checked += 1
    assert checked > 1500


def outcome(term, row):
    document = {
        "kind": "linear",
        "classes": ["above", "below"],
        "features": ["x1", "x2"],
        "rule": "two_class",
        "basis": {"type": "terms", "terms": [term]},
        "weights": [[1, 0.5]],
    }
    alone, among = (Classifier(document).classify(rows) for rows in ([row], [row, [0.7, 0.3]]))
    assert (alone.labels[0], alone.reason_codes[0]) == (among.labels[0], among.reason_codes[0])
    return alone.labels[0] or alone.undecided[0]["reason"]


@pytest.mark.parametrize(
    ("term", "row"),
    [
        ("x1^tanh(x2)", [-2, 70]),
        ("x1^(2 + x2)", [-2, 1e-30]),
        ("x1^exp(-x2)", [-2, 800]),
        ("x1^2.000000000000000001", [-2, 0]),
        ("x1^1e-400", [-2, 0]),
        ("sqrt(tanh(x2) - 1)", [0, 70]),
        ("sqrt(-exp(x2))", [0, -800]),
        ("sqrt(x1*x2)", [1e-200, -1e-200]),
        ("(cos(x2) - 1)^1.5", [0, 1e-10]),
        ("(x1 - (x1 + x2))^0.5", [1, 1e-30]),
        ("x1*log(x2)", [0, 0]),
        ("x1/(x2 - 0.3)", [0, 0.3]),
    ],
)
def test_an_operand_that_only_rounds_into_the_domain_is_out_of_range(term, row):
    assert outcome(term, row) == "out_of_range"


@pytest.mark.parametrize(
    ("term", "row", "label"),
    [
        ("x1^x2", [-2, 3], "below"),
        ("x1^(2*x2 - 1)", [-2.1, 2], "below"),
        ("x1^(x2/3)", [-2, 6], "above"),
        ("x1^-1", [-1, 0], "below"),
        ("x1^cos(x2)", [-2, 0], "below"),
        ("sqrt(x1) + x2^0.5", [0, 0], "above"),
        ("sqrt(x1*x2)", [0, 0.3], "above"),
        ("sqrt(1 - x1^2 - x2)", [0.5, 0.75], "above"),
        ("sqrt(log(x1) + sin(x2))", [1, 0], "above"),
        ("sqrt((x1 - 0.1)^2 + abs(x2 - 0.3))", [0.1, 0.3], "above"),
    ],
)
def test_an_operand_exactly_on_the_edge_of_the_domain_is_decided(term, row, label):
    assert outcome(term, row) == label
