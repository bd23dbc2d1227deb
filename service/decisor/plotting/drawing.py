"""Lay a scene out: title, regions in a frame with its axes, then the legend and the notes."""

import re
from collections import Counter, defaultdict
from typing import Literal

import numpy as np
from matplotlib.path import Path

from decisor.engine.result import Reason
from decisor.plotting import style
from decisor.plotting.axes import Axis, as_text
from decisor.plotting.canvas import FAINT_INK, Box, Canvas, canvas
from decisor.plotting.framing import ASPECT
from decisor.plotting.region_labels import label_regions
from decisor.plotting.scene import Scene, split_answer

MARGIN = 14
SMALL, _NORMAL, _LARGE = 11.5, 13, 15
_LINE = 22
_LEGEND_CLASSES = 30
_TICK = 4


def draw(scene: Scene, width: int, format: Literal["svg", "png"]) -> tuple[bytes, Box]:
    """The image, and the frame of the regions as fractions of its size."""
    with canvas(width) as page:
        frame = _frame_with_y_axis(page, scene.y, heading(page, scene.title))
        _regions(page, scene, frame)
        bottom = x_axis(page, scene.x, frame)
        bottom = _legend(page, scene, bottom + 16)
        for note in scene.notes:
            bottom = paragraph(page, note, bottom)
        height = round(bottom + MARGIN)
        return page.image(height, format), Box(*np.divide(frame, [width, height] * 2).tolist())


def heading(page: Canvas, title: str) -> float:
    """Draw the title, if there is one, and return the top of the space below it."""
    if not title:
        return MARGIN
    page.text(MARGIN, MARGIN + 12, page.shortened(title, _LARGE, page.width - 2 * MARGIN), _LARGE)
    return MARGIN + 28


def _frame_with_y_axis(page: Canvas, axis: Axis | None, top: float) -> Box:
    right = page.width - MARGIN - 6
    if axis is None:
        return Box(MARGIN + 6, top, right - MARGIN - 6, 150)
    labels = [
        (place, page.shortened(text, SMALL, page.width * 0.3))
        for place, text in axis.ticks(int(np.clip(page.width // 80, 5, 10)))
    ]
    left = round(MARGIN + 30 + max(page.length(text, SMALL) for _, text in labels))
    height = round(max(260, (right - left) * ASPECT, 15 * len(labels)))
    ticks = [(top + (1 - place) * height, text) for place, text in labels]
    for y, text in ticks:
        page.text(left - _TICK - 4, y + 4, text, SMALL, ha="right", color=FAINT_INK)
    page.lines(np.array([[[left - _TICK, y], [left, y]] for y, _ in ticks]), color=style.OUTLINE)
    name = page.shortened(axis.name, _NORMAL, height)
    page.text(MARGIN + 10, top + height / 2, name, _NORMAL, ha="center", rotation=90)
    return Box(left, top, right - left, height)


def x_axis(page: Canvas, axis: Axis, frame: Box) -> float:
    bottom = frame.top + frame.height
    longest = max(page.length(text, SMALL) for _, text in axis.ticks(10))
    ticks = axis.ticks(int(np.clip(frame.width // (longest + 36), 3, 10)))
    upright = len(ticks) * (longest + 6) > frame.width
    xs = [frame.left + place * frame.width for place, _ in ticks]
    page.lines(np.array([[[x, bottom], [x, bottom + _TICK]] for x in xs]), color=style.OUTLINE)
    for x, (_, text) in zip(xs, ticks, strict=True):
        if upright:
            text = page.shortened(text, SMALL, 160)
            page.text(x + 4, bottom + 8, text, SMALL, ha="right", rotation=90, color=FAINT_INK)
        else:
            half = page.length(text, SMALL) / 2 + 2
            x = float(np.clip(x, half, page.width - half))
            page.text(x, bottom + 19, text, SMALL, ha="center", color=FAINT_INK)
    baseline = bottom + 28 + (min(longest, 160) if upright else 12)
    name = page.shortened(axis.name, _NORMAL, frame.width)
    page.text(frame.left + frame.width / 2, baseline, name, _NORMAL, ha="center")
    return baseline


def _regions(page: Canvas, scene: Scene, frame: Box) -> None:
    by_pattern = defaultdict(list)  # one shape for each pattern, however many classes share it
    for region in scene.tracing.regions:
        index, reason = split_answer(region.answer)
        pattern = index % style.DISTINCT if index >= 0 else -1
        by_pattern[pattern, reason].append(Path(frame.at(region.vertices), region.steps))
    for (pattern, reason), outlines in by_pattern.items():
        outline = Path.make_compound_path(*outlines)
        page.shape(outline, frame, **style.region_style(pattern, reason))
    page.shape(frame.path(), fill=False, color=style.OUTLINE, zorder=2)
    if marks := scene.marks:
        size = float(np.interp(len(marks.indices), [20, 100, 1000], [11, 7, 5]))
        for pattern in np.unique(marks.indices % style.DISTINCT).tolist():
            points = frame.at(marks.places[marks.indices % style.DISTINCT == pattern])
            page.marks(points, **style.mark_style(pattern, size))
    label_regions(page, scene, frame)


def _legend(page: Canvas, scene: Scene, top: float) -> float:
    """List the classes with the largest areas in view, then every kind of undecided region."""
    areas: Counter[int] = Counter()
    reasons = set()
    for region in scene.tracing.regions:
        index, reason = split_answer(region.answer)
        if index >= 0:
            areas[index] += round(region.share * 1e6)
        if reason:
            reasons.add((reason, index >= 0))
    areas.update(np.unique(scene.marks.indices).tolist() if scene.marks else [])
    entries = [
        (index, Reason.DECIDED, as_text(scene.classes[index]))
        for index in sorted(index for index, _ in areas.most_common(_LEGEND_CLASSES))
    ]
    entries += [
        (-1, reason, style.reason_name(reason, resolved)) for reason, resolved in sorted(reasons)
    ]
    x: float = MARGIN
    for index, reason, text in entries:
        text = page.shortened(text, _NORMAL, page.width - 2 * MARGIN - 33)
        length = 33 + page.length(text, _NORMAL)
        if x > MARGIN and x + length > page.width - MARGIN:
            x, top = MARGIN, top + _LINE
        swatch = style.region_style(index, reason) | {"linewidth": 0.6}
        page.shape(Box(x, top, 26, 16).path(), **swatch)
        if scene.marks and index >= 0:
            page.marks(np.array([[x + 13, top + 8]]), **style.mark_style(index, 7))
        page.text(x + 33, top + 12.5, text, _NORMAL)
        x += length + 18
    top += _LINE
    if len(areas) > _LEGEND_CLASSES:
        more = f"{len(areas) - _LEGEND_CLASSES:,} more classes are in view, and colours repeat."
        return paragraph(page, more, top)
    return top


def paragraph(page: Canvas, text: str, top: float) -> float:
    room = page.width - 2 * MARGIN
    lines = [""]
    # A line breaks at a comma if it can, so that a name stays beside its value.
    for phrase in re.split("(?<=, )", text):
        is_long = page.length(phrase, SMALL) > room
        for piece in re.split("(?<= )", phrase) if is_long else [phrase]:
            if lines[-1] and page.length(lines[-1] + piece, SMALL) > room:
                lines.append("")
            lines[-1] += piece
    for line in lines:
        top += 16
        page.text(MARGIN, top, page.shortened(line.rstrip(), SMALL, room), SMALL, color=FAINT_INK)
    return top
