"""The comparisons of `drift.py` as one compiled pass, for a worker that counts many rows."""

from typing import Any

import numpy as np

from decisor.engine.jit import array, compiled
from decisor.table import Floats


@compiled(array(np.float64, 2), array(np.float64, 2), array(np.int64, 2, output=True))
def tally(values: Floats, cuts: Floats, totals: Any) -> None:
    """Add each column's values above each cut to `totals`, and its NaNs to the last row."""
    for row in range(len(values)):
        for cut in range(len(cuts)):
            for at in range(values.shape[1]):
                totals[cut, at] += values[row, at] > cuts[cut, at]
        for at in range(values.shape[1]):
            totals[len(cuts), at] += np.isnan(values[row, at])
