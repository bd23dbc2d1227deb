"""Moves thresholds from a library's columns to the user's own numbers, without any rounding."""

from collections.abc import Sequence

import numpy as np

from decisor.models.trees.importing.foreign import Increasing
from decisor.table import Floats

_LARGEST = np.array(np.finfo(np.float64).max).view(np.int64).item()


def last_at_most(steps: Sequence[Increasing], limits: Floats) -> Floats:
    """For each limit, the largest float that `steps` turn into that limit or less.

    It bisects the floats themselves, by their ranks. If none qualifies, it gives the lowest.
    """
    limits, places = np.unique(limits, return_inverse=True)
    low, high = np.full(len(limits), -_LARGEST), np.full(len(limits), _LARGEST + 1)
    with np.errstate(all="ignore"):
        for _ in range(64):
            middle = (low & high) + ((low ^ high) >> 1)  # their mean, without overflow
            values = _floats(middle)
            for step in steps:
                values = step(values)
            within = values <= limits
            low, high = np.where(within, middle, low), np.where(within, high, middle)
    return _floats(low)[places]


def preimage(steps: Sequence[Increasing], low: float, high: float) -> tuple[float, float] | None:
    """The lowest and highest float that `steps` turn into a value from `low` to `high`."""
    below, last = last_at_most(steps, np.array([np.nextafter(low, -np.inf), high])).tolist()
    return (float(np.nextafter(below, np.inf)), last) if below < last else None


def _floats(ranks: np.ndarray) -> Floats:
    floats: Floats = np.copysign(abs(ranks).view(np.float64), ranks)
    return floats
