"""What is learned of each feature from the training rows: its fill, scaling or categories."""

from typing import Any, NamedTuple

import numpy as np

from decisor.errors import excerpt
from decisor.learning.dataset import Dataset, level_codes
from decisor.learning.labels import counted
from decisor.learning.options import FitOptions
from decisor.learning.problem import unfit
from decisor.table import Cell, Floats
from decisor.table.matching import listing

_TYPICAL_ROWS = 1000
_SQUARABLE = 1e150
_FAR = 100  # standard deviations from zero, beyond which a column's powers are almost collinear


class Spread(NamedTuple):
    low: float
    high: float
    mean: float
    deviation: float  # never zero: a constant column has its own size, or 1


class Learned(NamedTuple):
    features: list[dict[str, Any]]
    ranges: dict[str, dict[str, Any]]  # for `metadata`, where plots find their axes
    notes: list[str]


def spread_of(values: Floats) -> Spread:
    """Right for any offset and any unit."""
    low, high = float(values.min()), float(values.max())
    if low == high:
        return Spread(low, high, low, max(abs(low), 1e-300) if low else 1.0)
    shifted, unit = values - low, 1.0
    if not 1e-100 < high - low < 1e100:
        unit = high - low
        shifted /= unit
    mean = float(shifted.mean())
    shifted -= mean
    return Spread(
        low, high, low + mean * unit, float(shifted @ shifted / len(values)) ** 0.5 * unit
    )


def learn_features(data: Dataset, options: FitOptions) -> Learned:
    learned = Learned([], {}, [])
    scale = _wants_scaling(options, learned.notes)
    constant, recentred = [], []
    for index, fixed in enumerate(data.features):
        name, values = fixed["name"], data.values[:, index]
        gaps = np.isnan(values) if index in data.gaps else None
        known = values if gaps is None else values[~gaps]
        if index in data.levels:
            feature, typical = _categorical(data.levels[index], known, fixed)
            learned.ranges[name] = {"typical": typical}
        else:
            feature, typical = {}, _median(known, every=gaps is not None)
            fill = fixed.get("fill", typical)
            if isinstance(fill, str | bool):
                raise unfit(f"The fill of the numeric feature {excerpt(name)} must be a number.")
            spread = spread_of(values if gaps is None else np.where(gaps, fill, values))
            _check_size(name, spread, scale or options.method == "knn")
            learned.ranges[name] = {"min": spread.low, "max": spread.high, "typical": typical}
            if scale:
                feature = {"center": spread.mean, "scale": spread.deviation}
            elif _is_polynomial(options) and abs(spread.mean) > _FAR * spread.deviation:
                feature = {"center": spread.mean}
                recentred.append(name)
            if spread.low == spread.high:
                constant.append(name)
        if gaps is not None:
            feature["fill"] = fixed.get("fill", typical)
            how = "the median, " if index not in data.levels else "the most common value, "
            learned.notes.append(
                f"Filled {counted(int(gaps.sum()), 'gap')} in column {excerpt(name)} with "
                f"{'' if 'fill' in fixed else how}{excerpt(feature['fill'])}."
            )
        learned.features.append({"name": name} | feature | fixed)
    if constant:
        learned.notes.append(f"Nothing is learned from constant columns: {listing(constant)}.")
    if recentred:
        learned.notes.append(f"Centred {listing(recentred)}: powers lose precision far from zero.")
    return learned


def _wants_scaling(options: FitOptions, notes: list[str]) -> bool:
    if options.method == "multinomial":
        if options.scale:
            notes.append("multinomial takes counts as they are, so nothing was scaled.")
        return False
    basis = options.basis or {}
    centers = basis.get("centers")
    if options.scale is None and ("terms" in basis or not isinstance(centers, int | None)):
        notes.append("The basis was read in your own units. With scale=true it would not be.")
        return False
    return options.scale is not False


def _is_polynomial(options: FitOptions) -> bool:
    return (options.degree or 1) > 1 or (options.basis or {}).get("type") == "polynomial"


def _median(values: Floats, every: bool) -> float:
    """Of every value where it becomes a fill; of an even sample where only plots use it."""
    sample = values if every else values[:: max(1, len(values) // _TYPICAL_ROWS)]
    return float(np.median(sample)) if len(sample) else 0.0


def _categorical(
    levels: list[Cell], known: Floats, fixed: dict[str, Any]
) -> tuple[dict[str, Any], Cell]:
    if not levels:
        raise unfit(f"Column {excerpt(fixed['name'])} is empty. Leave it out of `features`.")
    counts = np.bincount(level_codes(known), minlength=len(levels))
    typical = levels[int(counts.argmax())]
    also = (typical, fixed.get("fill"))
    seen = [level for level, count in zip(levels, counts, strict=True) if count or level in also]
    return {"categories": seen}, typical


def _check_size(name: str, spread: Spread, scaled: bool) -> None:
    size = max(-spread.low, spread.high)
    if not size < 1e300 or spread.deviation < 1e-300:
        cure = "Change its unit"
    elif not scaled and (size > _SQUARABLE or spread.deviation < 1 / _SQUARABLE):
        cure = "Change its unit, or use a method that takes scale=true"
    else:
        return
    raise unfit(f"The numbers in column {excerpt(name)} are too large or too small. {cure}.")
