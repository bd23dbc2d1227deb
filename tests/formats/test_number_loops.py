import math
import random
from decimal import Decimal

import numpy as np
import pytest

from decisor.engine.jit import array, compiled
from decisor.formats.number_loops import read_number


@compiled(array(np.uint8), np.intp)
def _read(text, mark):
    return read_number(text, 0, mark)


def read(text, mark="."):
    return _read(np.frombuffer(f"{text}\n".encode(), np.uint8), ord(mark))


def test_a_number_is_the_one_that_python_reads():
    rng = random.Random(0)
    for _ in range(10_000):
        value = rng.gauss(0, 1) * 10.0 ** rng.choice([0, 3, rng.randint(-200, 12)])
        for text in (
            repr(value),
            f"{value:.18e}",
            f"{value:.4f}",
            f"{value:.25e}",
            f"{value:+.3E}",
        ):
            found, end = read(text)
            assert (found.hex(), end) == (float(text).hex(), len(text)), text


def test_a_number_near_halfway_between_two_floats_is_right_or_infinite():
    rng = random.Random(1)
    unsure = 0
    for _ in range(10_000):
        value = rng.uniform(1, 2) * 2.0 ** rng.choice([rng.randint(48, 63), rng.randint(-700, 700)])
        halfway = Decimal(value) + Decimal(math.ulp(value)) / 2
        text = f"{halfway:.{rng.randint(15, 22)}e}"
        found, _ = read(text)
        unsure += math.isinf(found)
        assert math.isinf(found) or found == float(text), text
    assert 0 < unsure < 8_000


@pytest.mark.parametrize(
    "text", ["-0", "+007", ".5", "5.", "1e22", "1e-250", "0." + "0" * 30 + "12", "9" * 19, "1" * 20]
)
def test_other_forms(text):
    assert read(text)[0].hex() == read(text.replace(".", ","), ",")[0].hex() == float(text).hex()


@pytest.mark.parametrize(
    "text", ["", "-", ".", "e5", "1e", "1e+", "nan", "1" * 400, "1e999", "1e-320", f"1e{2**64}"]
)
def test_anything_else_is_infinite(text):
    assert math.isinf(read(text)[0])
