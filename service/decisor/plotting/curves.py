"""The curves of an additive model, as a grid of small plots on one vertical scale."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.path import Path

from decisor.classifier import Classifier
from decisor.engine.result import Label
from decisor.errors import InvalidError, counted, excerpt
from decisor.features.encoder import Encoder
from decisor.models.trees.curves import Curve, count_pair_trees, curves_of
from decisor.plotting import style
from decisor.plotting.axes import Axis, CategoryAxis, NumberAxis, as_text
from decisor.plotting.canvas import FAINT_INK, Box, Canvas, canvas
from decisor.plotting.drawing import MARGIN, SMALL, heading, paragraph, x_axis
from decisor.plotting.extents import Extents, extents_of
from decisor.plotting.framing import spanning
from decisor.plotting.plot import Plot
from decisor.plotting.view import CurveView
from decisor.table import Floats
from decisor.table.matching import listing

_MOST_PANELS = 24
_MOST_LINES = 10  # classes
_PANEL_WIDTH, _PANEL_HEIGHT = 340, 130
_SCALE_WIDTH, _MISSING_WIDTH = 46, 50
_CATEGORY_WIDTH = 13


class _Panel(NamedTuple):
    axis: Axis
    places: Floats  # of the ends of a number's steps, or of the categories, from 0 to 1
    effects: Floats  # (steps or categories × lines)
    missing: Floats | None

    @property
    def span(self) -> tuple[float, float]:
        values = np.append(self.effects, () if self.missing is None else self.missing)
        return min(0.0, values.min()), max(0.0, values.max())


def plot_curves(classifier: Classifier, view: CurveView, title: str = "") -> Plot:
    curves = _chosen(curves_of(classifier.document, classifier.encoder), view.features)
    extents, columns = extents_of(classifier), max(1, view.width // _PANEL_WIDTH)
    columns = min(columns, max(1, len(curves)))
    cell = (view.width - 2 * MARGIN) / columns
    most_categories = int((cell - _SCALE_WIDTH - _MISSING_WIDTH) // _CATEGORY_WIDTH)
    panels = [
        _panel(curve, _extent(curve, extents, classifier.encoder), most_categories)
        for curve in curves
    ]
    if not view.features:
        panels.sort(key=lambda panel: panel.span[0] - panel.span[1])
    notes = _notes(classifier.classes, curves, most_categories)
    if pairs := count_pair_trees(classifier.document):
        notes.append(f"The curves leave out {counted(pairs, 'tree')} on two features.")
    panels = panels[:_MOST_PANELS]

    spans = np.array([panel.span for panel in panels] or [(0, 0)])
    low, high = spans.min(), spans.max()
    margin = 0.06 * (high - low) or 1.0
    scale = spanning(NumberAxis(0, "", 0, 1), low - margin, high + margin)
    with canvas(view.width) as page:
        top = heading(page, title)
        for first in range(0, len(panels), columns):
            top = 22 + max(
                _draw(page, panel, scale, Box(MARGIN + at * cell, top, cell, _PANEL_HEIGHT))
                for at, panel in enumerate(panels[first : first + columns])
            )
        if len(classifier.classes) > 2:
            top = _legend(page, classifier.classes[:_MOST_LINES], top)
        for note in notes:
            top = paragraph(page, note, top)
        image = page.image(round(top + MARGIN), "png" if view.format == "png" else "svg")
    return Plot(image, {"curves": list(map(_plain, curves)), "notes": notes})


def _chosen(curves: list[Curve], names: Sequence[str] | None) -> list[Curve]:
    by_name = {curve.input.name: curve for curve in curves}
    for name in names or ():
        if name not in by_name:
            detail = f"There is no curve of {excerpt(name)}. These have one: {listing([*by_name])}."
            raise InvalidError(f"features: {detail}", code="invalid_option")
    return [by_name[name] for name in dict.fromkeys(names)] if names else curves


def _plain(curve: Curve) -> dict[str, Any]:
    categories = list(curve.input.categories[: len(curve.scores)])
    return {
        "feature": curve.input.name,
        **({"categories": categories} if categories else {"thresholds": curve.thresholds.tolist()}),
        "scores": curve.scores.tolist(),
        "missing": None if curve.missing is None else curve.missing.tolist(),
    }


def _extent(curve: Curve, extents: Extents, encoder: Encoder) -> Floats:
    """Low, high and typical. Of a part of a feature, only the thresholds are known."""
    at = curve.input.feature
    if curve.input.is_whole_feature(encoder):
        return np.nan_to_num([extents.low[at], extents.high[at], extents.typical[at]])
    if not len(curve.thresholds):
        return np.zeros(3)
    low, middle, high = np.quantile(curve.thresholds, [0, 0.5, 1], method="nearest")
    margin = high / 10 - low / 10 or 1
    return np.array([low - margin, high + margin, middle])


def _panel(curve: Curve, extent: Floats, most_categories: int) -> _Panel:
    """Effects are measured from the feature's typical value."""
    name, column, _, _, categories = curve.input
    low, high, typical = extent.tolist()
    axis: Axis
    if categories:
        origin = curve.scores[int(np.clip(typical, 0, len(curve.scores) - 1))]
        strongest = np.argsort(-abs(curve.scores - origin).max(axis=1), kind="stable")
        shown = np.sort(strongest[:most_categories])
        axis = CategoryAxis(column, name, [categories[at] for at in shown])
        places, scores = axis.places(np.arange(float(len(shown)))), curve.scores[shown]
    else:
        origin = curve.scores[np.searchsorted(curve.thresholds, typical)]
        axis = spanning(NumberAxis(column, name, 0, 1), low, high)
        places = np.clip([0, *axis.places(curve.thresholds), 1], 0, 1)
        scores = curve.scores
    missing = None if curve.missing is None else _lines(curve.missing - origin)
    return _Panel(axis, places, _lines(scores - origin), missing)


def _lines(scores: Floats) -> Floats:
    """With two classes there is one line: the second's score over the first's."""
    return np.diff(scores) if scores.shape[-1] == 2 else scores[..., :_MOST_LINES]


def _draw(page: Canvas, panel: _Panel, scale: Axis, cell: Box) -> float:
    """Returns the bottom of what it drew."""
    width = cell.width - _SCALE_WIDTH - (14 if panel.missing is None else _MISSING_WIDTH)
    frame = Box(cell.left + _SCALE_WIDTH, cell.top, width, cell.height)
    for place, text in scale.ticks(5):
        ends = frame.at(np.array([[0, place], [1, place]]))
        page.lines(ends[None], color=FAINT_INK if float(text) == 0 else "#e3e7ed", linewidth=0.7)
        page.text(frame.left - 6, ends[0, 1] + 4, text, SMALL, ha="right", color=FAINT_INK)
    page.shape(frame.path(), fill=False, color=style.OUTLINE, zorder=2)
    aside = 1 + _MISSING_WIDTH / 2 / frame.width
    for line, heights in enumerate(scale.places(panel.effects).T):
        if isinstance(panel.axis, CategoryAxis):
            points = np.column_stack([panel.places, heights])
            page.marks(frame.at(points), **style.mark_style(line, 6))
        else:
            steps = np.column_stack([panel.places.repeat(2)[1:-1], heights.repeat(2)])
            page.shape(Path(frame.at(steps)), fill=False, color=style.colour(line), linewidth=1.8)
        if panel.missing is not None:
            point = np.array([[aside, scale.places(panel.missing)[line]]])
            page.marks(frame.at(point), **style.mark_style(line, 6))
    if panel.missing is not None:
        x, y = frame.at(np.array([aside, 0]))
        page.text(x, y - 2, "missing", SMALL - 1.5, ha="center", color=FAINT_INK)
    return x_axis(page, panel.axis, frame)


def _legend(page: Canvas, classes: Sequence[Label], top: float) -> float:
    x: float = MARGIN
    for index, label in enumerate(classes):
        text = page.shortened(as_text(label), SMALL, page.width - 2 * MARGIN - 16)
        length = 16 + page.length(text, SMALL)
        if x + length > page.width - MARGIN:
            x, top = MARGIN, top + 18
        page.marks(np.array([[x + 5, top]]), **style.mark_style(index, 8))
        page.text(x + 16, top + 4, text, SMALL)
        x += length + 14
    return top + 10


def _notes(classes: Sequence[Label], curves: list[Curve], most_categories: int) -> list[str]:
    what = "each class's score"
    if len(classes) == 2:
        what = f"the score of {as_text(classes[1])} over {as_text(classes[0])}"
    notes = [f"What each feature adds to {what}, against its typical value."]
    if not curves:
        notes = ["No tree tests one feature alone, so there are no curves."]
    if len(curves) > _MOST_PANELS:
        notes.append(f"{counted(len(curves) - _MOST_PANELS, 'more curve')} would not fit.")
    if len(classes) > _MOST_LINES:
        notes.append(f"These are the first {_MOST_LINES} of {len(classes):,} classes.")
    if any(len(curve.input.categories) > most_categories for curve in curves):
        notes.append(f"Of many categories, the {most_categories} with most effect are shown.")
    return notes
