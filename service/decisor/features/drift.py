"""Drift: how far each feature's values have moved from those that a model was fitted to.

Each feature type gives one number for a cell (`GroupEncoder.measure`). A fit stores a profile of
those numbers: their range, the edges of up to ten bins, and the count in each. Later rows are
counted into the same bins. Counts add up, so the monitor never has to read old rows again.
"""

import hashlib
import math
from collections.abc import Mapping
from itertools import chain
from statistics import NormalDist
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from decisor.engine.lazy_loops import LazyLoops
from decisor.features.encoder import Encoder
from decisor.features.samples import Samples
from decisor.features.statistics import column_ranges
from decisor.table import Floats

Counts: TypeAlias = NDArray[np.int64]  # (features × BINS)

_INNER = 10  # bins within the fitted range
_OUTSIDE, _MISSING = _INNER, _INNER + 1
BINS = _INNER + 2
_PROFILED_ROWS = 5_000  # a random sample of a larger fit's rows
_PROFILED_FEATURES = 2_000  # more would make the metadata too large to store again
_BLOCK_CELLS = 2**17
_NOTABLE_PSI = 0.1  # by convention, a lower population stability index is no real change
_FALSE_ALARMS = 0.001  # the chance that any feature of an unchanged population passes the test
_WORK_PER_CELL = 150  # the time to count a cell without the compiled loop, in multiply-adds

compiled_loop = LazyLoops("decisor.features.drift_loop")


class FeatureProfile(BaseModel):
    model_config = ConfigDict(defer_build=True)

    range: tuple[FiniteFloat, FiniteFloat]
    edges: list[FiniteFloat] = Field(max_length=_INNER - 1)
    counts: list[Annotated[int, Field(ge=0, lt=2**53)]] = Field(min_length=BINS, max_length=BINS)


def learn_profile(encoder: Encoder, samples: Samples) -> dict[str, Any]:
    """The profile of each feature, by name, for `metadata.fit.profile`."""
    values = _measure(encoder, samples)[:, :_PROFILED_FEATURES]
    ranges = np.array(column_ranges(values))
    if len(values) > _PROFILED_ROWS:
        rows = np.random.default_rng(0).choice(len(values), _PROFILED_ROWS, replace=False)
        values = values[np.sort(rows)]
    columns = np.array(values.T, order="C")
    columns.sort()
    edges, cuts = np.full((_INNER - 1, len(columns)), math.inf), {}
    for at, column in enumerate(columns):
        if len(known := column[np.isfinite(column)]):
            cuts[at] = _edges(known)
            edges[: len(cuts[at]), at] = cuts[at]
            # An unknown category is infinite. It stays outside the range, whose end is finite.
            ranges[1, at] = ranges[1, at] if ranges[1, at] < math.inf else known[-1]
    ends, counts = ranges.T.tolist(), _count(columns.T, ranges, edges).tolist()
    return {
        encoder.names[at]: {"range": ends[at], "edges": own.tolist(), "counts": counts[at]}
        for at, own in cuts.items()
    }


def _edges(ordered: Floats) -> Floats:
    """Cuts near the deciles. A value that many rows share gets a bin of its own."""
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    bins = np.arange(len(starts) - 1)
    if len(bins) > _INNER:  # each distinct value goes to the decile in which its middle row lies
        bins = (starts[:-1] + starts[1:]) * _INNER // (2 * len(ordered))
    cuts = starts[1:-1][bins[1:] != bins[:-1]]
    edges: Floats = ordered[cuts - 1] / 2 + ordered[cuts] / 2
    return edges


class Profile:
    """A model's stored profiles, as arrays. A feature without one counts only missing values."""

    def __init__(self, encoder: Encoder, metadata: Mapping[str, Any] | None):
        self._encoder, width = encoder, len(encoder.names)
        self._ranges = np.tile([[-math.inf], [math.inf]], width)
        self._edges = np.full((_INNER - 1, width), math.inf)
        self._fitted: Counts = np.zeros((width, BINS), np.int64)
        for at, name in enumerate(encoder.names):
            try:  # users can write the metadata, so it may hold anything
                stored = FeatureProfile.model_validate((metadata or {})["fit"]["profile"][name])
            except (LookupError, TypeError, ValidationError):
                continue
            self._ranges[:, at], self._fitted[at] = sorted(stored.range), stored.counts
            self._edges[: len(stored.edges), at] = np.sort(stored.edges).clip(*self._ranges[:, at])

    @property
    def key(self) -> str:
        """Equal for models whose counts may be added together."""
        names = repr(self._encoder.names).encode()
        return hashlib.sha256(names + self._ranges.tobytes() + self._edges.tobytes()).hexdigest()

    def count(self, samples: Samples) -> Counts:
        counts, step = np.zeros_like(self._fitted), _BLOCK_CELLS // len(self._fitted) + 1
        for start in range(0, samples.rows, step):
            values = _measure(self._encoder, samples.take(slice(start, start + step)))
            loop = compiled_loop.request(values.size * _WORK_PER_CELL)
            counts += _count(values, self._ranges, self._edges, loop)
        return counts

    def compare(self, counts: Counts) -> list[dict[str, Any]]:
        """`feature`, `psi`, `missing`, `outside` and `drifted` for each feature."""
        rows, profiled = int(counts[0].sum()), self._fitted.sum(axis=1) > 0
        if not rows:
            return []
        psi, surprise = _psi(self._fitted, counts), _surprise(self._fitted, counts)
        limit = NormalDist().inv_cdf(1 - _FALSE_ALARMS / max(1, int(profiled.sum())))
        drifted = (psi >= _NOTABLE_PSI) & (surprise > limit)
        return [
            {
                "feature": feature.name,
                "psi": float(psi[at]) if known else None,
                "missing": int(counts[at, _MISSING]) / rows,
                "outside": int(counts[at, _OUTSIDE]) / rows
                if known and feature.has_range
                else None,
                "drifted": bool(drifted[at]) if known else None,
            }
            for at, (feature, known) in enumerate(
                zip(self._encoder.features, profiled, strict=True)
            )
        ]


def _measure(encoder: Encoder, samples: Samples) -> Floats:
    """(rows × features), with NaN for missing values."""
    parts = [g.encoder.measure(v) for g, v in zip(encoder.groups, samples.values, strict=True)]
    if len(parts) == 1:
        return parts[0]
    values = np.empty((samples.rows, len(encoder.names)))
    for group, part in zip(encoder.groups, parts, strict=True):
        values[:, group.positions] = part
    return values


def _count(values: Floats, ranges: Floats, edges: Floats, loop: Any = None) -> Counts:
    """Count each feature's values into its bins.

    `ranges` and `edges` have a column for each feature. The edges are sorted, and none is below
    the range.
    """
    low, high = ranges
    with np.errstate(all="ignore"):
        cuts = np.array([np.nextafter(low, -math.inf), *np.minimum(edges, high), high])
    # A row for each cut counts the values above it, and the last row counts the NaNs.
    totals = np.zeros((len(cuts) + 1, len(low)), np.int64)
    if loop:
        loop.tally(np.ascontiguousarray(values, np.float64), cuts, totals)
    else:
        columns = np.ascontiguousarray(values.T)
        masks = chain((columns > cut[:, None] for cut in cuts), [np.isnan(columns)])
        for total, mask in zip(totals, masks, strict=True):
            np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1, out=total)
    counts = np.zeros((len(low), BINS), np.int64)
    counts[:, :_INNER], counts[:, _MISSING] = -np.diff(totals[:-1], axis=0).T, totals[-1]
    counts[:, _OUTSIDE] = len(values) - counts.sum(axis=1)
    return counts


@np.errstate(all="ignore")
def _psi(fitted: Counts, counts: Counts) -> Floats:
    """The population stability index. A bin that is empty on one side counts as half a row."""
    pair = np.array([fitted, counts])
    shares = pair / pair.sum(axis=2, keepdims=True)
    # Among few rows, half a row may exceed the other side's share. The bin then adds nothing.
    floors = np.minimum(0.5 / pair.sum(axis=2, keepdims=True), shares[::-1])
    before, after = np.where(pair > 0, shares, floors)
    psi: Floats = np.nansum((after - before) * np.log(after / before), axis=1)
    return psi


@np.errstate(all="ignore")
def _surprise(fitted: Counts, counts: Counts) -> Floats:
    """The G-test that both sets of rows come from one population, as a standard normal score."""
    pair = np.array([fitted, counts], np.float64)
    both = pair.sum(axis=0)
    expected = pair.sum(axis=2, keepdims=True) * both / both.sum(axis=1, keepdims=True)
    statistic = 2 * np.nansum(pair * np.log(pair / expected), axis=(0, 2))
    freedom = np.maximum(1, np.count_nonzero(both, axis=1) - 1)
    variance = 2 / (9 * freedom)  # Wilson and Hilferty's approximation of chi-squared
    score: Floats = (np.cbrt(statistic / freedom) - 1 + variance) / np.sqrt(variance)
    return score
