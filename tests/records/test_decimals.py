"""Numbers are stored as integers only where they come back exactly."""

import numpy as np
import pytest

from decisor.operations.records.decimals import as_integers, restored


def test_typed_numbers_of_any_size_come_back_exactly():
    random = np.random.default_rng(0)
    digits = random.integers(-(10**9), 10**9, (500, 20))
    numbers = np.array([[float(f"{n}e-{at}") for at, n in enumerate(row)] for row in digits])
    numbers[random.random(numbers.shape) < 0.1] = np.nan
    numbers[:, 3], numbers[:, 4] = 0, np.nan
    np.testing.assert_array_equal(restored(*as_integers(numbers)), numbers)


@pytest.mark.parametrize("odd", [0.1 + 0.2, np.pi, np.inf, -np.inf, -(2.0**31), 1e300, 5e-324])
def test_one_number_that_would_change_keeps_them_all_as_they_are(odd):
    numbers = np.ones((100, 2))
    numbers[0, 0], numbers[99, 1] = np.nan, odd
    assert as_integers(numbers) is None
