"""What is learned of each feature from the training rows: its fill, scaling or categories."""

from typing import Any, NamedTuple

import numpy as np

from decisor.errors import counted, excerpt
from decisor.features.dataset import Dataset, level_codes, unfit
from decisor.features.statistics import spread_of
from decisor.learning.options import FitOptions
from decisor.table import Cell, Floats
from decisor.table.matching import listing

MISSING = "(missing)"
_TYPICAL_ROWS = 1000
_SQUARABLE = 1e150
_FAR = 100  # standard deviations from zero, beyond which a column's powers are almost collinear


class Learned(NamedTuple):
    features: list[dict[str, Any]]
    ranges: dict[str, dict[str, Any]]  # for `metadata`, where plots find their axes
    notes: list[str]


def learn_features(data: Dataset, options: FitOptions) -> Learned:
    learned = Learned([], {}, [])
    scale = _wants_scaling(options, learned.notes)
    spreads = np.transpose(spread_of(data.values)).tolist()
    # Only plots use these, so an even sample of the rows will do.
    typicals = _median(data.values[:: max(1, data.rows // _TYPICAL_ROWS)]).tolist()
    constant, recentred = [], []
    for index, fixed in enumerate(data.features):
        name, values, spread = fixed["name"], data.values[:, index], spreads[index]
        feature: dict[str, Any] = {}
        typical = typicals[index]
        known = values[~np.isnan(values)] if index in data.gaps else values
        if index in data.levels:
            feature, typical = _categorical(data.levels[index], known, fixed, data.rows)
        elif index in data.gaps:
            typical = float(_median(known)) if len(known) else 0.0
            filled = np.nan_to_num(values, nan=_number(fixed.get("fill", typical), name))
            spread = np.ravel(spread_of(filled[:, None])).tolist()
        learned.ranges[name] = {"typical": typical}
        if index in data.gaps:
            feature["fill"] = fixed.get("fill", typical)
            how = "the most common value, " if index in data.levels else "the median, "
            fill = feature["fill"]
            shown = float(f"{fill:.15g}") if isinstance(fill, float) else fill
            learned.notes.append(
                f"Filled {counted(data.rows - len(known), 'gap')} in column {excerpt(name)} with "
                f"{'' if 'fill' in fixed else how}{excerpt(shown)}."
            )
        if index not in data.levels:
            low, high, mean, deviation = spread
            _check_size(name, max(-low, high), deviation, scale or options.method == "knn")
            learned.ranges[name] |= {"min": low, "max": high}
            if scale:
                feature |= {"center": mean, "scale": deviation}
            elif _is_polynomial(options) and abs(mean) > _FAR * deviation:
                feature |= {"center": mean}
                recentred.append(name)
            if low == high:
                constant.append(name)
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


def _median(values: Floats) -> Any:
    """Of each column. Halving first cannot overflow."""
    ordered, middle = np.sort(values, axis=0), (len(values) - 1) // 2
    return ordered[middle] / 2 + ordered[-1 - middle] / 2


def _number(fill: Cell, name: str) -> float:
    if isinstance(fill, str | bool):
        raise unfit(f"The fill of the numeric feature {excerpt(name)} must be a number.")
    return float(fill)


def _categorical(
    levels: list[Cell], known: Floats, fixed: dict[str, Any], rows: int
) -> tuple[dict[str, Any], Cell]:
    if not levels:
        raise unfit(f"Column {excerpt(fixed['name'])} is empty. Leave it out of `features`.")
    counts = np.bincount(level_codes(known), minlength=len(levels))
    typical = levels[int(counts.argmax())]
    also = (typical, fixed.get("fill"))
    seen = [level for level, count in zip(levels, counts, strict=True) if count or level in also]
    # Where most cells are empty, as in a column of ticks, being empty is what a row says.
    if 2 * len(known) < rows and isinstance(typical, str) and fixed.keys() == {"name"}:
        return {"categories": list(dict.fromkeys([*seen, MISSING]))}, MISSING
    return {"categories": seen}, typical


def _check_size(name: str, size: float, deviation: float, scaled: bool) -> None:
    if not size < 1e300 or deviation < 1e-300:
        hint = "Change its unit"
    elif not scaled and (size > _SQUARABLE or deviation < 1 / _SQUARABLE):
        hint = "Change its unit, or use a method that takes scale=true"
    else:
        return
    raise unfit(f"The numbers in column {excerpt(name)} are too large or too small. {hint}.")
