"""The distances from sparse queries to all of some sparse points. The loops check no index."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.jit import array, compiled
from decisor.engine.sparse import SparseRows
from decisor.engine.sparse_loops import ROWS
from decisor.models.neighbors.loop_helpers import keep_least
from decisor.models.neighbors.shortlist import aligned
from decisor.table import Floats

Array: TypeAlias = NDArray[Any]

_COMMON = 0.25  # a column in more than this share of the points is quicker to add as a whole
_TILE = 256  # the common columns of this many points stay in cache while every query uses them
# The time to add one entry of a rare column, and of a common one, in multiply-adds.
_POSTING_WORK, _CELL_WORK = 25, 4


class InvertedIndex:
    """For each rare column, the points that have it. Common columns are held as dense tiles.

    A query's products are the same in any batch.
    """

    def __init__(self, points: SparseRows) -> None:
        count, rows = len(points), points.rows
        sizes = np.bincount(points.columns, minlength=points.width)
        is_common = sizes > _COMMON * count
        self._places = np.where(is_common, is_common.cumsum() - 1, -1)
        rare, tile = ~is_common[points.columns], min(_TILE, count)
        self._postings = SparseRows.from_entries(
            points.columns[rare], rows[rare], points.values[rare], points.shape[::-1]
        )
        self._tiles = aligned(np.float64, -(-count // tile), int(is_common.sum()), tile)
        tiles, lanes = np.divmod(rows[~rare], tile)
        self._tiles[tiles, self._places[points.columns[~rare]], lanes] = points.values[~rare]
        self.nbytes = self._postings.nbytes + self._tiles.nbytes + self._places.nbytes
        # A query is taken to have each column as often as the points do.
        work = np.where(is_common, _CELL_WORK * count, _POSTING_WORK * sizes)
        self.row_work = float(work @ (sizes / count))

    def products(self, queries: SparseRows) -> Floats:
        """The dot product of each query with each point, as (queries × points)."""
        postings, count = self._postings.arrays, self._postings.width
        return _products(*queries.arrays, self._places, self._tiles, *postings, count)


@compiled(*ROWS, array(np.intp), array(np.float64, 3), *ROWS, np.intp)
def _products(
    starts: Array,
    columns: Array,
    values: Array,
    places: Array,
    tiles: Array,
    posting_starts: Array,
    posting_points: Array,
    posting_values: Array,
    count: int,
) -> Floats:
    rows, size = len(starts) - 1, tiles.shape[2]
    sums = np.zeros((rows, count))
    # The first pass adds the rare columns. It sets each query's common entries aside, padded with
    # zeros to a multiple of four.
    common, factors = np.zeros(len(values) + 3 * rows, np.uintp), np.zeros(len(values) + 3 * rows)
    ends, used = np.zeros(rows + 1, np.intp), 0
    for row in range(rows):
        for at in range(starts[row], starts[row + 1]):
            column, value = columns[at], values[at]
            if places[column] >= 0:
                common[used], factors[used] = places[column], value
                used += 1
            first, last = np.uintp(posting_starts[column]), np.uintp(posting_starts[column + 1])
            for entry in range(first, last):
                sums[row, np.uint32(posting_points[entry])] += value * posting_values[entry]
        ends[row + 1] = used = used + -used % 4

    # The second pass adds the common columns, four at a time.
    for tile in range(len(tiles)):
        table = tiles[tile]
        for row in range(rows):
            part = sums[row, tile * size : (tile + 1) * size]
            for at in range(ends[row], ends[row + 1], 4):
                a, b, c, d = common[at], common[at + 1], common[at + 2], common[at + 3]
                p, q, r, s = factors[at], factors[at + 1], factors[at + 2], factors[at + 3]
                for lane in range(len(part)):
                    part[lane] += (p * table[a, lane] + q * table[b, lane]) + (
                        r * table[c, lane] + s * table[d, lane]
                    )
    return sums


@compiled(array(np.float64, 2, output=True), *[array(np.float64)] * 3, np.intp)
def to_distances(
    products: Floats, scales: Floats, squares: Floats, point_squares: Floats, k: int
) -> Floats:
    """Turn products into Euclidean distances in place, and return each row's k-th least.

    Each query is first multiplied by its entry of `scales`. `squares` has the squared norms of the
    queries after that, and `point_squares` those of the points.
    """
    kth, heap = np.empty(len(products)), np.empty(k)
    for row in range(len(products)):
        distances, factor, own = products[row], -2 * scales[row], squares[row]
        for at in range(len(distances)):
            square = distances[at] * factor + (own + point_squares[at])
            distances[at] = np.sqrt(0.0 if square < 0 else square)
        heap[:] = np.inf
        for at in range(len(distances)):
            if distances[at] < heap[0]:
                keep_least(heap, distances[at])
        kth[row] = heap[0]
    return kth
