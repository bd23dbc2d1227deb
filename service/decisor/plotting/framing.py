"""Which features a plot shows, and over what ranges, where the caller has not said."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from decisor.classifier import parse_options
from decisor.errors import InvalidError
from decisor.plotting.axes import Axis, CategoryAxis, NumberAxis
from decisor.plotting.extents import Extents
from decisor.plotting.slicing import Slicer, categories_of
from decisor.plotting.view import FARTHEST, narrowest
from decisor.table import Floats

ASPECT = 0.7  # of the frame: height over width
MOST_CATEGORIES = 30
_FINALISTS = 16
_MOST_SWUNG = 100  # features
_MOST_PLANE_CLASSES = 8
_ZOOMS = [4.0**power for power in sorted(range(-10, 21), key=lambda power: abs(power - 0.1))]

Ends = tuple[float, float]


def telling_features(
    slicer: Slicer, extents: Extents, candidates: list[int], fixed: list[int]
) -> list[int]:
    """The candidates that, beside the `fixed` columns, make the pair that shows classes best."""
    wanted = 2 - len(fixed)
    categorical = categories_of(slicer.classifier)
    numeric = [column for column in candidates if column not in categorical]
    if len(numeric) <= wanted:
        return sorted([*numeric, *(c for c in candidates if c in categorical)][:wanted])
    with np.errstate(all="ignore"):
        gaps = _class_gaps(extents) if extents.landmarks else _swing(slicer, extents)[None]
        gaps = np.nan_to_num(gaps, posinf=0)
        worth = gaps.sum(0)
        finalists = sorted(sorted(numeric, key=lambda column: -worth[column])[:_FINALISTS])
        # The low power favours parting every two classes a little over parting a few a lot.
        best = max(
            combinations(finalists, wanted),
            key=lambda columns: (gaps[:, [*fixed, *columns]].sum(1) ** 0.25).sum(),
        )
    return list(best)


def _class_gaps(extents: Extents) -> Floats:
    """(pairs of classes × features): squared gaps between class centres, relative to the range."""
    assert extents.landmarks
    _, points, classes = extents.landmarks
    places = np.clip((points - extents.low) / (extents.high - extents.low), 0, 1)
    centres = np.array([places[classes == i].mean(0) for i in np.unique(classes)[:_FINALISTS]])
    first, second = np.triu_indices(len(centres), 1)
    gaps: Floats = (centres[first] - centres[second]) ** 2
    return gaps


def _swing(slicer: Slicer, extents: Extents) -> Floats:
    """How much the scores change from one end of each feature's range to the other."""
    categorical = categories_of(slicer.classifier)
    columns = [i for i in range(len(slicer.held)) if i not in categorical][:_MOST_SWUNG]
    ends = np.array([extents.low, extents.high])
    ends = np.where(np.isnan(ends), slicer.held + np.outer([-1, 1], extents.unit), ends)
    matrix = np.tile(slicer.held, (2, len(columns), 1))
    matrix[:, range(len(columns)), columns] = ends[:, columns]
    samples = matrix.reshape(-1, len(slicer.held))
    scores = slicer.classify(samples, parse_options({"include": ["scores"]})).scores
    assert scores is not None
    swing = np.zeros(len(slicer.held))
    swing[columns] = np.abs(scores[: len(columns)] - scores[len(columns) :]).sum(1)
    return swing


def frame_axes(
    slicer: Slicer, extents: Extents, columns: Sequence[int], ranges: Sequence[Ends | None]
) -> list[Axis]:
    """Each range is the caller's; else the data's; else wherever the boundaries turn out to be."""
    categories = categories_of(slicer.classifier)
    axes: list[Axis] = []
    lost = []  # the sides that nothing gives a range for
    for side, (column, given) in enumerate(zip(columns, ranges, strict=False)):
        name = slicer.classifier.features[column]
        if column in categories:
            axes.append(CategoryAxis(column, name, categories[column][:MOST_CATEGORIES]))
            continue
        low, high = given or (extents.low[column], extents.high[column])
        if np.isnan(low):
            lost.append(side)
            low, high = extents.typical[column] + extents.unit[column] * np.array([-4, 4])
        axes.append(_spanning(NumberAxis(column, name, 0, 1), low, high))
    if lost:
        axes = _around_planes(slicer, axes, lost) or _zoomed_to_fit(slicer, axes, lost)
    if not extents.is_measured and not any(ranges):
        axes = _to_scale(axes, extents.unit[list(columns)], lost if len(lost) == 1 else [])
    return axes


def _spanning(axis: Axis, low: float, high: float) -> Axis:
    """`axis` from `low` to `high`, as nearly as can be drawn."""
    assert isinstance(axis, NumberAxis)
    low, high = np.clip([low, high], -FARTHEST, FARTHEST).tolist()
    if high - low < (least := narrowest(low, high)):
        low, high = low - least, high + least
    return replace(axis, low=low, high=high)


def _zoomed(axis: Axis, factor: float) -> Axis:
    assert isinstance(axis, NumberAxis)
    centre, reach = (axis.low + axis.high) / 2, (axis.high - axis.low) / 2 * factor
    return _spanning(axis, centre - reach, centre + reach)


def _zoomed_to_fit(slicer: Slicer, axes: list[Axis], lost: list[int]) -> list[Axis]:
    """The nearest zoom at which no one answer fills the view, closed in on any islands."""
    places = np.random.default_rng(0).random((2, 256))
    for factor in _ZOOMS[: slicer.budget // places.shape[1]]:
        tried = [_zoomed(axis, factor) if side in lost else axis for side, axis in enumerate(axes)]
        answers = slicer.answers(tried, *places)
        rest = places[:, answers != np.bincount(answers).argmax()]
        if rest.shape[1] < 4:
            continue
        for side in lost:
            low, high = rest[side].min(), rest[side].max()
            if low > 0.15 and high < 0.85:
                margin = 0.1 + (high - low) / 3
                ends = tried[side].values(np.array([low - margin, high + margin]))
                tried[side] = _spanning(tried[side], *ends)
        return tried
    return axes


def _around_planes(slicer: Slicer, axes: list[Axis], lost: list[int]) -> list[Axis] | None:
    """Around where straight boundaries meet, or failing that, where they cross the axes."""
    classifier = slicer.classifier
    if len(lost) < len(axes) or len(classifier.classes) > _MOST_PLANE_CLASSES:
        return None
    if classifier.categories or getattr(classifier.document, "basis", None):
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
        steps = _meetings(slopes, offsets)
        if not len(steps) or not np.all(np.ptp(steps, axis=0) > 1e-9 * np.abs(steps).max(0)):
            steps = np.vstack([steps, -offsets[:, None] / slopes, np.zeros(len(axes))])
    framed = []
    for axis, along in zip(axes, steps.T, strict=True):
        along = slicer.held[axis.column] + along[np.abs(along) < FARTHEST / 8]
        margin = np.ptp(along) if len(along) else 0
        if margin:
            axis = _spanning(axis, along.min() - margin, along.max() + margin)
        framed.append(axis)
    return framed


def _meetings(slopes: Floats, offsets: Floats) -> Floats:
    """Where pairs of lines cross, unless they are nearly parallel. On one axis, their zeros."""
    if slopes.shape[1] == 1:
        return -offsets[:, None] / slopes
    points = [
        np.array([b * f - c * e, c * d - a * f]) / (a * e - b * d)
        for (a, b, c), (d, e, f) in combinations(np.column_stack([slopes, offsets]), 2)
        if abs(a * e - b * d) > 0.05 * (abs(a * e) + abs(b * d))
    ]
    return np.reshape(points, (-1, 2))


def _to_scale(axes: list[Axis], units: Floats, lost: list[int]) -> list[Axis]:
    """Widen one side so that circles look round, if the two features seem to share a scale."""
    spans = [axis.high - axis.low for axis in axes if isinstance(axis, NumberAxis)]
    if len(spans) < 2:
        return axes
    with np.errstate(all="ignore"):
        stretch = float(spans[1] / units[1] / (spans[0] / units[0]) / ASPECT)
    if not (1e-12 < stretch < 1e12 if lost else 1 / 3 < stretch < 3):
        return axes
    x, y = axes
    if lost == [0] or (not lost and stretch > 1):
        return [_zoomed(x, stretch), y]
    return [x, _zoomed(y, 1 / stretch)]
