"""Numbers that were typed with a few digits, stored in as few bits as they need and with no loss.

Each column is multiplied by the least power of ten that makes its numbers whole. A number's code
counts up from 1, for the column's lowest, and 0 is a missing value. A row's codes lie end to end in
64-bit words. This saves space, and much of the time that a large batch spends being written.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from decisor.engine.jit import array, compiled, inlined
from decisor.table import Floats

# Powers of ten up to 1e22 are exact, so dividing by one gives the decimal's nearest double.
_MAX_SCALE = 1e22
# Below this, a number that is exact at one scale is exact at the larger ones too.
_MAX_WHOLE = 2.0**50


class Packing(NamedTuple):
    """How each column is coded."""

    scales: list[float]
    offsets: list[float]  # a scaled number is its code plus this
    bits: list[int]


def pack(numbers: Floats) -> tuple[NDArray[np.uint64], Packing] | None:
    """A row of words for each row of numbers. None unless `unpack` gives the numbers back."""
    numbers = np.ascontiguousarray(numbers)
    scales, lows, highs = (np.full(numbers.shape[1], start) for start in (1.0, np.inf, -np.inf))
    if not _survey(numbers, scales, lows, highs):
        return None
    is_empty = lows > highs
    with np.errstate(over="ignore"):
        lows, highs = np.where(is_empty, 0, np.rint(np.array([lows, highs]) * scales))
    if max(-lows.min(), highs.max()) >= _MAX_WHOLE:
        return None
    offsets = lows - 1
    bits = np.frexp(highs - offsets)[1].astype(np.uint64)
    words = np.empty((len(numbers), (int(bits.sum()) + 63) // 64), np.uint64)
    _fill_words(numbers, scales, offsets, bits, words)
    return words, Packing(scales.tolist(), offsets.tolist(), bits.tolist())


def unpack(words: NDArray[Any], packing: Packing) -> Floats:
    bits = np.array(packing.bits, np.uint64)
    first, shift = np.divmod(bits.cumsum() - bits, 64)
    codes = words.take(first, axis=1) >> shift
    codes |= words.take(first + 1, axis=1, mode="clip") << (64 - shift)  # numpy shifts 64 out to 0
    codes &= (1 << bits) - 1
    numbers: Floats = (codes + np.array(packing.offsets)) / np.array(packing.scales)
    numbers[codes == 0] = np.nan
    return numbers


@inlined
def _is_inexact(number: float, scale: float) -> bool:
    return (np.rint(number * scale) / scale != number) & (number == number)  # type: ignore[no-any-return]


@compiled(array(np.float64, 2), *[array(np.float64, output=True)] * 3)
def _survey(numbers: Floats, scales: Floats, lows: Floats, highs: Floats) -> bool:
    """Find each column's scale and range. False if some column has no scale."""
    for row in range(len(numbers)):
        inexact = 0
        for at in range(len(scales)):
            number = numbers[row, at]
            inexact += _is_inexact(number, scales[at])
            lows[at] = number if number < lows[at] else lows[at]
            highs[at] = number if number > highs[at] else highs[at]
        for at in range(len(scales) if inexact else 0):
            while _is_inexact(numbers[row, at], scales[at]):
                scales[at] *= 10
                if scales[at] > _MAX_SCALE or abs(numbers[row, at]) * scales[at] >= _MAX_WHOLE:
                    return False
    return True


@compiled(
    array(np.float64, 2),
    array(np.float64),
    array(np.float64),
    array(np.uint64),
    array(np.uint64, 2, output=True),
)
def _fill_words(numbers: Floats, scales: Floats, offsets: Floats, bits: Any, words: Any) -> None:
    codes, size = np.empty(len(bits), np.uint64), np.uint64(64)
    for row in range(len(numbers)):
        for at in range(len(bits)):
            code = np.rint(numbers[row, at] * scales[at]) - offsets[at]
            codes[at] = np.int64(code if code > 0 else 0.0)  # NaN becomes 0
        word = used = np.uint64(0)
        filled = 0
        for at in range(len(bits)):
            word |= codes[at] << used
            used += bits[at]
            if used >= size:
                words[row, filled] = word
                filled += 1
                used -= size
                word = codes[at] >> (bits[at] - used)
        if used:
            words[row, filled] = word
