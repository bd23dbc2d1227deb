"""Confidence intervals and significance tests that allow for clusters of rows."""

import math

import numpy as np

from decisor.table import Floats, Indices

_TWO_SIDED, _ONE_SIDED = 1.959963984540054, 1.6448536269514722  # normal quantiles, for 95%
# Student's t for a two-sided 95%, from 1 degree of freedom up. The table saves importing SciPy.
_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)


def share_interval(hits: Floats, clusters: Indices | None) -> list[float]:
    """Wilson's 95% interval for the share of ones among zeros and ones.

    With clusters, it uses the effective number of rows, as Korn and Graubard define it.
    """
    share, rows, z = float(hits.mean()), float(len(hits)), _TWO_SIDED
    if clusters is not None and (sizes := np.bincount(clusters)).max() > 1:
        count = int(np.count_nonzero(sizes))
        if count == 1:
            return [0.0, 1.0]
        if variance := _variance_of_mean(hits, clusters):
            rows = min(rows, share * (1 - share) / variance)
        elif share in (0, 1):  # nothing shows that the rows of a cluster are independent
            rows = rows**2 / float((sizes**2).sum())
        rows *= (z / _student(count - 1)) ** 2
    middle = (share + z**2 / (2 * rows)) / (1 + z**2 / rows)
    reach = z * math.sqrt(share * (1 - share) / rows + (z / (2 * rows)) ** 2) / (1 + z**2 / rows)
    return [middle - reach if share > 0 else 0.0, middle + reach if share < 1 else 1.0]


def is_clearly_positive(values: Floats, clusters: Indices | None) -> bool:
    """Whether the mean is above zero, by a one-sided test at 5%."""
    with np.errstate(all="ignore"):
        values = values / abs(values).max()  # a loss may be too large to square
        return bool(values.mean() > _ONE_SIDED * math.sqrt(_variance_of_mean(values, clusters)))


def _variance_of_mean(values: Floats, clusters: Indices | None) -> float:
    totals = values - values.mean()
    if clusters is not None:
        totals = np.bincount(clusters, totals)[np.bincount(clusters) > 0]
    count = len(totals)
    if count < 2:
        return math.inf
    return float(totals @ totals) / len(values) ** 2 * count / (count - 1)


def _student(freedom: int) -> float:
    if freedom <= len(_STUDENT):
        return _STUDENT[freedom - 1]
    z = _TWO_SIDED  # the first terms of Fisher's expansion
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
