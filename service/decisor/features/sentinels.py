"""Sentinels: codes such as 999999 that stand for "unknown", and typos that lie as far out.

One such value inflates its column's scale and pulls its weight to zero, so a fit lists them in the
feature's `missing_values`. Only those exact values then count as missing. Any other large value
keeps its meaning, and the rule for outliers still sees it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisor.errors import counted, excerpt
from decisor.features.dataset import Preprocessing
from decisor.table import Cell, Floats, Indices

MOST_SENTINELS = 1000  # of one feature
SEARCH_WORK = 600  # to look a value up among them, in multiply-adds
_GAP = 10  # a sentinel is over this many times as far from the middle as any ordinary value
_LEAST_ORDINARY = 10  # rows, besides those of the commonest value, that show what is ordinary
# A column may have this many sentinels, plus this share of its distinct values.
_BASE_COUNT, _EXTRA_SHARE = 3, 0.05
CODE_ROWS = 5  # a value in this many rows is a code, from which a model can learn


class Sentinels:
    """Replaces the values that each column lists by NaN."""

    def __init__(self, listed: Sequence[Sequence[float]]):
        self.columns = np.flatnonzero([len(values) for values in listed])
        # A complex number pairs a value with its column, so that one search serves all columns.
        self._keys = np.sort([complex(v, at) for at, values in enumerate(listed) for v in values])

    def blanked(self, values: NDArray[Any]) -> NDArray[Any]:
        if not len(self.columns):
            return values
        values = np.array(values, np.float64)
        keys = values[:, self.columns] + 1j * self.columns
        rows, at = (self._keys.take(self._keys.searchsorted(keys), mode="clip") == keys).nonzero()
        values[rows, self.columns[at]] = np.nan
        return values


@np.errstate(all="ignore")
def may_have_sentinels(ordered: Floats, low: Floats, high: Floats) -> NDArray[np.bool_]:
    """A quick test of all columns, from a sorted sample of the rows and each column's range."""
    first, middle, third = (ordered[len(ordered) * quarter // 4] for quarter in (1, 2, 3))
    reach = np.maximum(high - middle, middle - low)
    is_near: NDArray[np.bool_] = reach <= _GAP * np.minimum(middle - first, third - middle)
    return ~is_near  # this is also true where a missing value made a figure NaN


def learn_sentinels(
    name: str,
    cells: Floats,
    wanted: Preprocessing,
    notes: list[str],
    as_cell: Callable[[Any], Cell],
) -> list[Cell]:
    """A column's `missing_values`, with a note if it has any."""
    found = _far_values(cells) if wanted.find_sentinels else cells[:0]
    if not len(found) or _mark_a_class(cells, found, wanted.labels):
        return []
    listed = [as_cell(value) for value in found]
    shown = ", ".join(excerpt(cell) for cell in listed[:3]) + ", …" * (len(listed) > 3)
    rows = counted(int(np.isin(cells, found).sum()), "row")
    start = f"Column {excerpt(name)} has {shown} in {rows}, far from all its other values."
    if wanted.keep_sentinels:
        notes.append(f"{start} The fit may learn little from it. Correct or empty those cells.")
        return []
    notes.append(f"{start} Such a cell counts as missing. To use it as it is, set scale=false.")
    return listed


@np.errstate(all="ignore")
def _far_values(cells: Floats) -> Floats:
    """The few distinct values beyond a wide gap. A long tail has no such gap, and is kept."""
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if len(values) < 3:
        return values[:0]
    distances = abs(values - values[len(values) // 2])
    order = distances.argsort()
    most = min(_BASE_COUNT + int(_EXTRA_SHARE * len(values)), len(values) // 3, MOST_SENTINELS)
    outer = distances[order[-most - 1 :]]
    for gap in np.flatnonzero(outer[1:] > _GAP * outer[:-1]):
        ordinary, far = np.split(order, [len(values) - most + gap])
        if counts[ordinary].sum() - counts[ordinary].max() >= _LEAST_ORDINARY:
            return np.sort(values[far])
    return values[:0]


def _mark_a_class(cells: Floats, far: Floats, labels: Indices) -> bool:
    """Whether far values are measurements that go with a class, as huge amounts may with fraud.

    The commonest code is not counted, since the model learns from it through an indicator.
    """
    rows = np.flatnonzero(np.isin(cells, far))
    _, which, repeats = np.unique(cells[rows], return_inverse=True, return_counts=True)
    if repeats.max() >= CODE_ROWS:
        rows = rows[which != repeats.argmax()]
    totals = np.bincount(labels)
    classes, counts = np.unique(labels[rows], return_counts=True)
    expected = totals[classes] * len(rows) / len(labels)
    g_statistic = 2 * counts @ np.log(counts / expected)
    # If the far values have nothing to do with the classes, about one table in 500 passes this.
    is_significant = g_statistic > 5 + 2.3 * len(totals)
    covers_half_a_class = (2 * counts >= totals[classes]).any()
    return bool(is_significant or covers_half_a_class)
