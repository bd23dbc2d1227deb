"""Choosing a plot's features and ranges, where the caller has not chosen them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from decisor.classify_options import parse_options
from decisor.errors import InvalidError
from decisor.plotting.axes import Axis, CategoryAxis, NumberAxis
from decisor.plotting.extents import Extents
from decisor.plotting.slicing import Slicer
from decisor.plotting.view import FARTHEST, narrowest
from decisor.table import Floats

ASPECT = 0.7  # of the frame: height over width
MOST_CATEGORIES = 30
_SHORTLIST = 16
_MOST_PROBED = 100  # features
_MOST_BOUNDARY_CLASSES = 8
_ZOOMS = [4.0**power for power in sorted(range(-10, 21), key=lambda power: abs(power - 0.1))]

Interval = tuple[float, float]


def best_features(
    slicer: Slicer, extents: Extents, candidates: list[int], fixed: list[int]
) -> list[int]:
    """The candidates that, with the `fixed` columns, separate the classes best."""
    wanted = 2 - len(fixed)
    numeric = [column for column in candidates if column not in slicer.categories]
    if len(numeric) <= wanted:
        return sorted(sorted(candidates, key=slicer.categories.__contains__)[:wanted])
    with np.errstate(all="ignore"):
        separation = (
            _class_separation(extents) if extents.landmarks else _sensitivity(slicer, extents)[None]
        )
        separation = np.nan_to_num(separation, posinf=0)
        total = separation.sum(0)
        shortlist = sorted(sorted(numeric, key=lambda column: -total[column])[:_SHORTLIST])
        # The low power favours separating all classes a little over separating a few a lot.
        best = max(
            combinations(shortlist, wanted),
            key=lambda columns: (separation[:, [*fixed, *columns]].sum(1) ** 0.25).sum(),
        )
    return list(best)


def _class_separation(extents: Extents) -> Floats:
    """(pairs of classes × features): squared distances of class centres, relative to the range."""
    assert extents.landmarks
    _, points, classes = extents.landmarks
    places = np.clip((points - extents.low) / (extents.high - extents.low), 0, 1)
    centres = np.array([places[classes == i].mean(0) for i in np.unique(classes)[:_SHORTLIST]])
    first, second = np.triu_indices(len(centres), 1)
    separation: Floats = (centres[first] - centres[second]) ** 2
    return separation


def _sensitivity(slicer: Slicer, extents: Extents) -> Floats:
    """How much the scores change from one end of each feature's range to the other."""
    columns = [i for i in range(len(slicer.held)) if i not in slicer.categories][:_MOST_PROBED]
    ends = np.array([extents.low, extents.high])
    ends = np.where(np.isnan(ends), slicer.held + np.outer([-1, 1], extents.unit), ends)
    matrix = np.tile(slicer.held, (2, len(columns), 1))
    matrix[:, range(len(columns)), columns] = ends[:, columns]
    samples = matrix.reshape(-1, len(slicer.held))
    scores = slicer.classify(samples, parse_options({"include": ["scores"]})).scores
    assert scores is not None
    sensitivity = np.zeros(len(slicer.held))
    sensitivity[columns] = np.abs(scores[: len(columns)] - scores[len(columns) :]).sum(1)
    return sensitivity


def frame_axes(
    slicer: Slicer, extents: Extents, columns: Sequence[int], ranges: Sequence[Interval | None]
) -> list[Axis]:
    """Use the caller's ranges, or else the data's, or else ranges that show the boundaries."""
    axes: list[Axis] = []
    unknown = []  # the axes whose range is not known
    for side, (column, given) in enumerate(zip(columns, ranges, strict=False)):
        name = slicer.classifier.features[column]
        if column in slicer.categories:
            axes.append(CategoryAxis(column, name, slicer.categories[column][:MOST_CATEGORIES]))
            continue
        low, high = given or (extents.low[column], extents.high[column])
        if np.isnan(low):
            unknown.append(side)
            low, high = extents.typical[column] + extents.unit[column] * np.array([-4, 4])
        axes.append(spanning(NumberAxis(column, name, 0, 1), low, high))
    if unknown:
        axes = _around_boundaries(slicer, axes, unknown) or _zoomed_to_fit(slicer, axes, unknown)
    if not extents.is_measured and not any(ranges):
        axes = _to_scale(axes, extents.unit[list(columns)], unknown if len(unknown) == 1 else [])
    return axes


def spanning(axis: Axis, low: float, high: float) -> NumberAxis:
    """`axis` from `low` to `high`, as nearly as can be drawn."""
    assert isinstance(axis, NumberAxis)
    low, high = np.clip([low, high], -FARTHEST, FARTHEST).tolist()
    if high - low < (least := narrowest(low, high)):
        low, high = low - least, high + least
    return replace(axis, low=low, high=high)


def _zoomed(axis: Axis, factor: float) -> Axis:
    assert isinstance(axis, NumberAxis)
    centre, reach = (axis.low + axis.high) / 2, (axis.high - axis.low) / 2 * factor
    return spanning(axis, centre - reach, centre + reach)


def _zoomed_to_fit(slicer: Slicer, axes: list[Axis], unknown: list[int]) -> list[Axis]:
    """The nearest zoom that shows more than one answer, narrowed around any enclosed regions."""
    places = np.random.default_rng(0).random((2, 256))
    for factor in _ZOOMS[: slicer.budget // places.shape[1]]:
        tried = [
            _zoomed(axis, factor) if side in unknown else axis for side, axis in enumerate(axes)
        ]
        answers = slicer.answers(tried, *places)
        rest = places[:, answers != np.bincount(answers).argmax()]
        if rest.shape[1] < 4:
            continue
        for side in unknown:
            low, high = rest[side].min(), rest[side].max()
            if low > 0.15 and high < 0.85:
                margin = 0.1 + (high - low) / 3
                ends = tried[side].values(np.array([low - margin, high + margin]))
                tried[side] = spanning(tried[side], *ends)
        return tried
    return axes


def _around_boundaries(slicer: Slicer, axes: list[Axis], unknown: list[int]) -> list[Axis] | None:
    """Ranges around the points where linear boundaries meet, or else cross the axes."""
    classifier = slicer.classifier
    if len(unknown) < len(axes) or len(classifier.classes) > _MOST_BOUNDARY_CLASSES:
        return None
    is_plain = classifier.encoder.all_numbers and not classifier.encoder.categorical
    if not is_plain or getattr(classifier.document, "basis", None):
        return None
    try:
        planes = np.array(
            [each["weights"] for each in classifier.boundaries(slicer.limits)], dtype=float
        )
    except InvalidError:  # they are not straight
        return None
    columns = [axis.column for axis in axes]
    with np.errstate(all="ignore"):
        # In each row, slopes · step + offset = 0, for steps from the held point.
        slopes, offsets = planes[:, columns], planes @ np.append(slicer.held, 1)
        steps = _intersections(slopes, offsets)
        if not len(steps) or not np.all(np.ptp(steps, axis=0) > 1e-9 * np.abs(steps).max(0)):
            steps = np.vstack([steps, -offsets[:, None] / slopes, np.zeros(len(axes))])
    framed = []
    for axis, along in zip(axes, steps.T, strict=True):
        along = slicer.held[axis.column] + along[np.abs(along) < FARTHEST / 8]
        margin = np.ptp(along) if len(along) else 0
        if margin:
            axis = spanning(axis, along.min() - margin, along.max() + margin)
        framed.append(axis)
    return framed


def _intersections(slopes: Floats, offsets: Floats) -> Floats:
    """Where pairs of lines cross, unless they are nearly parallel. On one axis, their zeros."""
    if slopes.shape[1] == 1:
        return -offsets[:, None] / slopes
    points = [
        np.array([b * f - c * e, c * d - a * f]) / (a * e - b * d)
        for (a, b, c), (d, e, f) in combinations(np.column_stack([slopes, offsets]), 2)
        if abs(a * e - b * d) > 0.05 * (abs(a * e) + abs(b * d))
    ]
    return np.reshape(points, (-1, 2))


def _to_scale(axes: list[Axis], units: Floats, unknown: list[int]) -> list[Axis]:
    """Widen one side so that circles look round, if the two features seem to share a scale."""
    spans = [axis.high - axis.low for axis in axes if isinstance(axis, NumberAxis)]
    if len(spans) < 2:
        return axes
    with np.errstate(all="ignore"):
        stretch = float(spans[1] / units[1] / (spans[0] / units[0]) / ASPECT)
    if not (1e-12 < stretch < 1e12 if unknown else 1 / 3 < stretch < 3):
        return axes
    x, y = axes
    if unknown == [0] or (not unknown and stretch > 1):
        return [_zoomed(x, stretch), y]
    return [x, _zoomed(y, 1 / stretch)]
