"""The compiled loop of `quantized_scan`, which lists each query's candidates. It checks no index.

Each query has a limit, and an example becomes its candidate if their closeness is above that. The
limit rises as nearer examples are found, so that most panels add no candidate.
"""

import numpy as np

from decisor.engine.jit import array, compiled, inlined
from decisor.models.neighbors.closeness import (
    GROUP,
    PANEL,
    closeness_beyond,
    compare_group,
    compare_one,
    compare_one_8_bits,
    distance_at,
)
from decisor.models.neighbors.loop_helpers import root, trailing_zeros
from decisor.models.neighbors.quantize_loops import GRID_TYPES, Int8s, Int32s, round_point
from decisor.table.base import Floats, Indices

_LOWEST, _HIGHEST = -(2**31), 2**31 - 1  # as limits, they admit every example and none
_QUERY_CELLS, _MAX_GROUPS = 2**16, 40  # the queries of one pass stay in cache beside a panel


@inlined
def _kth_largest(values: Int32s, count: int, k: int, spare: int) -> int:
    """A value that at least k of the first `count` reach, and if possible at most k + `spare`.

    It is found by bisection, because counting is vectorised and has no branch to mispredict.
    """
    low, high = np.int32(_HIGHEST), np.int32(_LOWEST)
    for at in range(count):
        low, high = min(low, values[at]), max(high, values[at])
    while low < high:
        middle = np.int32((np.int64(low) + high + 1) >> 1)
        reached = np.int32(0)
        for at in range(count):
            reached = np.int32(reached + (values[at] >= middle))
        if reached < k:
            high = np.int32(middle - 1)
        else:
            low = middle
            if reached <= k + spare:
                break
    return int(low)


@inlined
def _drop_far(
    values: Int32s, places: Int32s, count: int, kth: int, order: float, power: float, window: float
) -> tuple[int, int, float]:
    """Drop the candidates that are more than `window` farther than the closeness `kth`.

    Returns how many are left, the query's new limit, and the distance that the limit stands for.
    """
    reach = distance_at(kth, order, power) + window
    limit = int(max(closeness_beyond(reach, order, power), _LOWEST))
    kept = 0
    for at in range(count):
        value = values[at]
        values[kept], places[kept] = value, places[at]
        kept += value > limit
    return kept, limit, reach


@compiled(
    *(array(np.float64, 2), array(np.float64), np.intp, np.intp),
    *(array(np.int8, 3), array(np.int32), array(np.intp), np.float64, np.float64, np.intp),
    *GRID_TYPES,
)
def scan(
    queries: Floats,
    margins: Floats,
    k: int,
    max_listed: int,
    panels: Int8s,
    starts: Int32s,
    ids: Indices,
    example_error: float,
    clearance: float,
    step: int,
    center: Floats,
    scale: float,
    order: float,
) -> tuple[Indices, Indices]:
    """Every (query, example) that may be within two of the query's margins of its k-th distance.

    `panels` holds the bytes that `quantize` wrote if `step` is 1, or else those of `coarsen`.
    Rounding moved no example farther than `example_error`. Examples that were left out of the
    panels have a norm of at least `clearance`.

    A query gets no pairs if it is too long for 16 bits, if more than `max_listed` examples stay
    candidates, or if an example that was left out may be its neighbour.
    """
    width = 2 * panels.shape[1]
    pass_size = min(len(queries), GROUP * min(_MAX_GROUPS, max(1, _QUERY_CELLS // width // GROUP)))
    rounded, point, lost = np.empty((pass_size, width), np.int16), np.zeros(width), np.zeros(width)
    powers, windows = np.empty(pass_size), np.empty(pass_size)
    limits, counts = np.empty(pass_size, np.int32), np.empty(pass_size, np.intp)
    tighten_at = np.empty(pass_size, np.intp)  # the count at which a limit is next raised
    # Each query's candidates: their closeness, and their places in `ids`.
    values = np.empty((pass_size, max_listed + 2 * k + PANEL), np.int32)
    places = np.empty(values.shape, np.int32)
    tile, hits = np.empty((GROUP, PANEL), np.int32), np.empty(GROUP, np.int64)
    found, total = np.empty((2, len(queries) * min(values.shape[1], len(ids))), np.int32), 0

    for start in range(0, len(queries), pass_size):
        count = min(pass_size, len(queries) - start)
        for row in range(count):
            at = start + row
            powers[row], query_error = round_point(queries, at, center, scale, order, point, lost)
            for column in range(width):
                rounded[row, column] = point[column]
            # The last term covers the float64 rounding in centring, scaling and `query_error`.
            windows[row] = 2 * (query_error + example_error + margins[at] * scale + 1e-3)
            limits[row] = _LOWEST if windows[row] < np.inf else _HIGHEST
            counts[row], tighten_at[row] = 0, 2 * k

        for panel in range(len(panels)):
            first = 0
            while first < count:
                given = panels, starts, rounded, limits, tile, hits, order, step, panel, first
                members = GROUP if step == 1 and first + GROUP <= count else 1
                if members == GROUP:
                    is_hit = compare_group(*given)
                else:
                    is_hit = compare_one(*given) if step == 1 else compare_one_8_bits(*given)
                for member in range(members if is_hit else 0):
                    row, mask = first + member, hits[member]
                    listed = counts[row]
                    while mask:
                        lane = trailing_zeros(mask)
                        mask &= mask - 1
                        place = panel * PANEL + lane
                        values[row, listed], places[row, listed] = tile[member, lane], place
                        listed += place < len(ids)  # the rest of the last panel is padding
                    if listed >= tighten_at[row]:
                        kth = _kth_largest(values[row], listed, k, k // 8)
                        listed, limits[row], _ = _drop_far(
                            values[row], places[row], listed, kth, order, powers[row], windows[row]
                        )
                        tighten_at[row] = min(2 * listed + 2, max_listed + 2 * k)
                        if listed > max_listed:
                            listed, limits[row] = 0, _HIGHEST
                    counts[row] = listed
                first += members

        for row in range(count):
            if counts[row] >= k:
                kth = _kth_largest(values[row], counts[row], k, 0)
                listed, _, reach = _drop_far(
                    values[row], places[row], counts[row], kth, order, powers[row], windows[row]
                )
                for at in range(listed if root(powers[row], order) + reach < clearance else 0):
                    found[0, total], found[1, total] = start + row, ids[places[row, at]]
                    total += 1
    return found[0, :total].astype(np.intp), found[1, :total].astype(np.intp)
