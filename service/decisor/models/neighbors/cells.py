"""For clustered examples: a batch scans only the cells that can hold its neighbours.

Each example belongs to the nearest of a few centres. A query's own cell bounds its k-th distance,
and a cell is passed over if the plane between the two centres is farther away than that.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from decisor.models.neighbors.held import Held, Singles, kth_least
from decisor.models.neighbors.metrics import CHUNK, Mask, lengths
from decisor.models.neighbors.screen import Placed, ProductScreen
from decisor.models.neighbors.shortlist import Shortlist, crowd
from decisor.table.base import Floats, Indices

_FEWEST_CELLS, _MOST_CELLS = 16, 256
_CELL = 320  # examples: with fewer, the calls for a cell cost more than scanning it
_TRAINING = 24  # examples for each centre
_TRIALS = 48  # queries that show whether cells pay
_WORTHWHILE = 0.3  # the largest share of the examples that a query may visit
_CALL = 80_000  # the pairs that could be scanned in the time that a cell's calls take
_TILE = 2**18


class Centers:
    """Points in a screen's coordinates, laid out as its examples are."""

    def __init__(self, points: Floats) -> None:
        points = points.astype(np.float32).astype(np.float64)
        self.norms = lengths(points, 2)
        self.panel = np.vstack([points.T, self.norms**2]).astype(np.float32)
        self.apart = np.array([2 * lengths(points - point, 2) for point in points], np.float32)

    def nearest(self, examples: Singles) -> Indices:
        owners: Indices = (_as_operand(examples) @ self.panel).argmin(axis=1)
        return owners


def _as_operand(examples: Singles) -> Singles:
    operand = examples * np.float32(-2)
    operand[:, -1] = 1
    return operand


def _train(sample: Singles, count: int) -> Centers:
    """A few rounds of k-means, away from wild examples. Any centres at all give exact answers."""
    sample = sample[sample[:, -1] <= 64 * np.quantile(sample[:, -1], 0.95)]
    means = sample[:count, :-1].astype(np.float64)
    for _ in range(3):
        panel = np.vstack([means.T, lengths(means, 2) ** 2]).astype(np.float32)
        owners = (_as_operand(sample) @ panel).argmin(axis=1)
        sizes = np.bincount(owners)
        starts = (sizes.cumsum() - sizes)[sizes > 0]
        sums = np.add.reduceat(sample[owners.argsort(), :-1], starts, dtype=np.float64)
        means = sums / sizes[sizes > 0, None]
    return Centers(means)


def divide(screen: ProductScreen, points: Floats) -> "Cells | None":
    """Cells for the screen's examples if a trial shows that they pay."""
    total, k = len(screen.ids), screen.k
    count = min(total // max(_CELL, 16 * k), _MOST_CELLS)
    if count < _FEWEST_CELLS:
        return None
    sample = screen.examples(np.arange(count * _TRAINING))
    centers = _train(sample, count)

    # A query's k-th distance is about that from an example to its k-th other one.
    queries = points[screen.ids[-_TRIALS:]]
    placed = screen.place(queries, np.zeros(_TRIALS))
    others = screen.examples(np.arange(min(total - _TRIALS, 2**21 // points.shape[1], 2**16)))
    kth = np.partition(placed.operand @ others.T, k - 1, axis=1)[:, k - 1]
    visits = _visits(screen, centers, placed, placed.operand @ centers.panel, kth)[1]
    share = float(visits[:, centers.nearest(sample)].mean())
    return Cells(screen, centers) if share < _WORTHWHILE else None


def _visits(
    screen: ProductScreen, centers: Centers, placed: Placed, values: Singles, kth: Singles
) -> tuple[Singles, Mask]:
    """Each query's limit on values, and the cells that it must visit (queries × cells)."""
    reach = screen.reach(kth.astype(np.float64), placed)
    home = values.argmin(axis=1)
    # Rounding moves two values of the query, and two of an example when it was given its cell.
    widest = centers.norms.max()
    error = 6 * screen.rate * widest * (widest + placed.sizes + reach.norm)
    bound = centers.apart[home]
    bound *= (reach.distance * 1.0001).astype(np.float32)[:, None]
    bound += (values[np.arange(len(home)), home] + error).astype(np.float32)[:, None]
    return screen.limits(reach, placed), values <= bound


class Cells:
    def __init__(self, screen: ProductScreen, centers: Centers) -> None:
        self._screen, self._centers = screen, centers
        total, count = len(screen.ids), len(centers.norms)
        self._least_batch = _CALL * count / total
        parts = np.array_split(np.arange(total), 1 + total * count // (4 * CHUNK))
        owners = np.concatenate([centers.nearest(screen.examples(part)) for part in parts])
        members = [places for _, places in _groups(owners, count)]
        self._ids = [screen.ids[places] for places in members]
        self._panels = [np.ascontiguousarray(screen.examples(places).T) for places in members]
        self._too_small = np.array(
            [np.inf if len(m) < screen.k else 0 for m in members], np.float32
        )

    @np.errstate(all="ignore")
    def shortlist(self, queries: Floats, slack: Floats) -> Shortlist:
        screen, k = self._screen, self._screen.k
        if len(queries) < self._least_batch:
            return screen.shortlist(queries, slack)
        np.setbufsize(128)  # or numpy copies short rows to make long ones; errstate undoes this
        placed = screen.place(queries, slack)
        values = placed.operand @ self._centers.panel
        kth = np.empty(len(queries), np.float32)
        for cell, group in _groups((values + self._too_small).argmin(axis=1), len(self._ids)):
            for rows, tile in self._tiles(cell, group, placed):
                kth[rows] = kth_least(tile, k)

        limits, visits = _visits(screen, self._centers, placed, values, kth)
        most = crowd(len(screen.ids), k)
        found, waiting = [], 0
        for cell, visitors in enumerate(np.ascontiguousarray(visits.T)):
            for rows, tile in self._tiles(cell, visitors.nonzero()[0], placed):
                (hits,) = (tile < limits[rows, None]).ravel().nonzero()
                which, places = np.divmod(hits, tile.shape[1])
                found.append(Held(rows[which], self._ids[cell][places], tile.take(hits)))
                waiting += len(hits)
                if waiting > len(queries) * most:
                    found, waiting = [Held.join(found).under(limits, most)], 0
        held = Held.join(found).under(limits, most)
        return screen.complete(screen.narrow(held, placed), queries, slack)

    def _tiles(self, cell: int, rows: Indices, placed: Placed) -> Iterator[tuple[Indices, Singles]]:
        panel = self._panels[cell]
        step = 1 + _TILE // (1 + panel.shape[1])
        for start in range(0, len(rows) if panel.size else 0, step):
            some = rows[start : start + step]
            yield some, placed.operand.take(some, axis=0) @ panel


def _groups(owners: Indices, count: int) -> Iterator[tuple[int, Indices]]:
    order = owners.astype(np.uint8).argsort(kind="stable")
    bounds = [0, *np.bincount(owners, minlength=count).cumsum().tolist()]
    return enumerate(order[start:end] for start, end in pairwise(bounds))
