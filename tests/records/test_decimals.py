"""Numbers are packed only where they come back exactly."""

import numpy as np
import pytest

from decisor.operations.records.decimals import Packing, pack, unpack


def test_the_stored_form_stays_readable():
    packing = Packing(scales=[1.0, 100.0, 10.0], offsets=[-1.0, -1.0, -6.0], bits=[40, 30, 2])
    codes = [8 + (2**29 + 1 << 40) + (3 << 70), 1]
    words = np.array([[code % 2**64, code >> 64] for code in codes], np.uint64)
    expected = [[7, 5368709.12, -0.3], [0, np.nan, np.nan]]
    np.testing.assert_array_equal(unpack(words, packing), expected)


def typed(random, rows):
    """A column as people type one: up to 15 digits, some after the point, and some gaps."""
    digits, places = random.integers(1, 16), random.integers(0, 23)
    whole = random.integers(-(10**digits) * random.integers(2), 10**digits, rows)
    whole -= np.fmod(whole, 10 ** random.integers(0, digits, rows))  # some have fewer decimals
    column = np.array([float(f"{each}e-{places}") for each in whole])
    column[random.random(rows) < random.choice([0, 0.1, 1])] = np.nan
    return column


def test_typed_numbers_of_any_size_come_back_exactly():
    random = np.random.default_rng(0)
    for width in random.integers(1, 20, 300):
        numbers = np.array([typed(random, 30) for _ in range(width)]).T
        np.testing.assert_array_equal(unpack(*pack(numbers)), numbers)


@pytest.mark.parametrize("width", [1, 63, 64, 65, 128])
def test_a_row_takes_only_the_words_that_it_needs(width):
    numbers = np.full((5, width), 2.5)
    numbers[np.random.default_rng(0).random(numbers.shape) < 0.5] = np.nan
    words, packing = pack(numbers)
    assert words.shape == (5, -(-width // 64))  # one bit says whether the value is there
    np.testing.assert_array_equal(unpack(words, packing), numbers)


@pytest.mark.parametrize("row", [0, 99])
@pytest.mark.parametrize("odd", [0.1 + 0.2, np.pi, np.inf, -np.inf, -(2.0**50), 1e308, 5e-324])
def test_one_number_that_would_change_keeps_them_all_as_they_are(odd, row):
    numbers = np.full((100, 2), 0.25)
    numbers[0, 0], numbers[row, 1] = np.nan, odd
    assert pack(numbers) is None


def test_a_large_number_may_not_suit_the_scale_of_a_later_one():
    assert pack(np.array([[123456789012345.0], [0.001]])) is None
