"""Where a model's data lies, as far as its document tells."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from decisor.classifier import Classifier
from decisor.engine.scorer import Landmarks
from decisor.features.protocol import Feature
from decisor.models.trees.document import Trees
from decisor.plotting.view import FARTHEST
from decisor.reasons.typical import DOMAINS, fitted_statistics, typical_values
from decisor.table import Floats

_MOST_LANDMARKS = 1_200
_OUTLIER_RATIO = 20  # of the whole range to that of the middle 90%


@dataclass(frozen=True)
class Extents:
    """One value per feature, in the user's units; a category as its index."""

    low: Floats  # the range worth showing; NaN if nothing suggests one
    high: Floats
    typical: Floats
    unit: Floats  # the feature's scale
    is_measured: bool  # the ranges come from a fit or a likelihood, and are not guesses
    landmarks: Landmarks | None  # few enough to draw
    landmark_count: int
    stand_ins: dict[int, Any]  # by column, a typical value of each feature that has no axis


def extents_of(classifier: Classifier) -> Extents:
    features = classifier.encoder.features
    marks = classifier.landmarks()
    count = len(marks.points) if marks else 0
    # Rows: low and high. Sources are tried best first, and each fills what is still NaN.
    known = np.array(
        [_as_fitted(f, fitted_statistics(classifier.document, f.name)) for f in features]
    ).T
    if isinstance(classifier.document, Trees):
        splits = classifier.document.split_ranges(classifier.encoder)[:2]
        known = np.where(np.isnan(known), splits, known)
    known += np.outer([-0.05, 0.05], known[1] - known[0])
    if domain := DOMAINS.get(classifier.document.settings().get("likelihood", "")):
        known = np.where(np.isnan(known), np.array(domain)[:2, None], known)
        known[0] = np.maximum(known[0], 0)
    is_measured = bool(np.isfinite(known[0]).any())
    if marks:
        marks = _subsample(marks)
        around = _ranges_around(marks)
        is_stretched = (known[1] - known[0]) / _OUTLIER_RATIO > around[1] - around[0]
        known[:, is_stretched & (marks.role == "examples")] = np.nan
        known = np.where(np.isnan(known), around, known)
    low, high = np.clip(known, -FARTHEST / 4, FARTHEST / 4)
    cells = typical_values(classifier.document, classifier.encoder, marks)
    stand_ins = {at: cell for at, cell in enumerate(cells) if not features[at].has_axis}
    positions = [f.to_axis(c) if f.has_axis else 0 for f, c in zip(features, cells, strict=True)]
    typical = np.array([*map(_rounded, positions, (high - low).tolist())], np.float64)
    typical = typical.clip(-FARTHEST / 4, FARTHEST / 4)
    unit = classifier.encoder.scale[classifier.encoder.starts]
    return Extents(
        low, high, typical, np.minimum(unit, 1e280), is_measured, marks, count, stand_ins
    )


def as_value(feature: Feature, given: object) -> float:
    """A number as it is, or a category's index. NaN for anything that the feature cannot be."""
    position = feature.to_axis(given)
    return position if abs(position) <= FARTHEST else np.nan


def _as_fitted(feature: Feature, fitted: dict[str, Any]) -> list[float]:
    low, high = (as_value(feature, fitted.get(key)) for key in ("min", "max"))
    return [low, high] if low < high else [np.nan, np.nan]


def _rounded(value: float, span: float) -> float:
    """Round to about a ten-thousandth of the range, so that a caption can state it exactly."""
    return round(value, 4 - math.floor(math.log10(span))) + 0.0 if 0 < span < math.inf else value


def _subsample(marks: Landmarks) -> Landmarks:
    """A fixed random choice that starts with one of each class, so that rare ones still show."""
    count = len(marks.points)
    rows = np.arange(count)
    if count > _MOST_LANDMARKS:
        ranks = np.random.default_rng(0).random(count)
        ranks[np.unique(marks.classes, return_index=True)[1]] -= 1
        rows = np.argpartition(ranks, _MOST_LANDMARKS)[:_MOST_LANDMARKS]
    points = np.clip(marks.points[rows], -FARTHEST, FARTHEST)
    return Landmarks(marks.role, points, marks.classes[rows])


def _ranges_around(marks: Landmarks) -> Floats:
    """Low and high. Extreme outliers are left out, so the rest is not squashed."""
    points = marks.points
    low, near, far, high = np.quantile(points, [0, 0.05, 0.95, 1], axis=0, method="nearest")
    has_outlier = (far > near) & ((high - low) / _OUTLIER_RATIO > far - near)
    low = np.where(has_outlier, np.maximum(low, near - (far - near) / 2), low)
    high = np.where(has_outlier, np.minimum(high, far + (far - near) / 2), high)
    margin = (high - low) * (0.06 if len(points) > 30 else 0.25 if len(points) > 5 else 0.6)
    margin[margin == 0] = np.nan
    return np.array([low - margin, high + margin])
