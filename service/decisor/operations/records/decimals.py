"""Numbers that were typed with a few digits, stored in four bytes each and with no loss.

Writing to disk is most of what recording a large batch costs, and this halves it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.table import Floats

_MISSING = -(2**31)
_TRIED_ROWS = 8


def as_integers(numbers: Floats) -> tuple[NDArray[np.int32], Floats] | None:
    """Each column times a power of ten, and those powers. None unless `restored` is exact."""
    return _scaled(numbers[:_TRIED_ROWS]) and _scaled(numbers)


@np.errstate(all="ignore")
def _scaled(numbers: Floats) -> tuple[NDArray[np.int32], Floats] | None:
    largest = np.fmax(np.fmax.reduce(numbers), -np.fmin.reduce(numbers))
    if (largest > 2e9).any():
        return None
    # Powers of ten up to 1e22 are exact, so dividing by one gives the decimal's nearest double.
    scales = 10.0 ** np.fmin(np.floor(np.log10(2e9 / abs(largest))), 22)
    whole = numbers * scales
    np.rint(whole, out=whole)
    if np.count_nonzero(whole / scales != numbers) > np.count_nonzero(missing := np.isnan(whole)):
        return None
    whole[missing] = _MISSING
    return whole.astype(np.int32), scales


def restored(integers: NDArray[Any], scales: Floats) -> Floats:
    numbers: Floats = integers / scales
    numbers[integers == _MISSING] = np.nan
    return numbers
