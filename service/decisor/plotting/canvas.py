"""Text, shapes and marks on a matplotlib figure, placed in pixels from the top left."""

import io
import threading
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox

from decisor.table.base import Floats

INK, FAINT_INK = "#1c2430", "#566070"
_PNG_DENSITY = 2
_LONGEST_TEXT = 400  # characters: more than fit across any plot
# For the scripts that matplotlib's own font lacks, as Linux, macOS and Windows name them.
_FALLBACKS = (
    *("Noto Sans CJK JP", "WenQuanYi Micro Hei", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
    "Last Resort High-Efficiency",  # named, so that a missing glyph raises no warning
)
_SETTINGS: Any = {
    "font.sans-serif": ["DejaVu Sans"],
    "hatch.linewidth": 0.7,
    "svg.fonttype": "none",  # text stays text: searchable, and drawn in any script the viewer has
    "svg.hashsalt": "decisor",  # the same plot gives the same bytes
    "savefig.bbox": None,
    "text.parse_math": False,
    "text.usetex": False,
    "text.hinting": "none",
}
_lock = threading.Lock()


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    def at(self, places: Floats) -> Floats:
        """Pixels for (N × 2) places in the unit square, whose y runs upwards."""
        return places * [self.width, -self.height] + [self.left, self.top + self.height]

    def path(self) -> Path:
        square = Path.unit_rectangle()
        return Path(self.at(np.asarray(square.vertices)), square.codes)


@contextmanager
def canvas(width: int) -> Iterator["Canvas"]:
    """One drawing at a time: matplotlib's settings and font caches are shared by all threads."""
    with _lock, mpl.rc_context(_SETTINGS):
        yield Canvas(width)


@cache
def _font(size: float) -> FontProperties:
    installed = fontManager.get_font_names()
    return FontProperties(
        family=["sans-serif", *(f for f in _FALLBACKS if f in installed)], size=size
    )


def printable(text: str) -> str:
    """Escape what neither a font nor XML can hold, and nothing else."""
    return "".join(
        repr(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") or c in "\ufffe\uffff" else c
        for c in text[:_LONGEST_TEXT]
    )


@lru_cache(4096)
def _length(text: str, size: float) -> float:
    return text_to_path.get_text_width_height_descent(text, _font(size), ismath=False)[0]


class Canvas:
    def __init__(self, width: int):
        self.width = width
        self._figure = Figure(dpi=72, facecolor="white")
        self._flip = Affine2D()  # set when the height is known
        self._pixels = self._flip + self._figure.dpi_scale_trans

    def length(self, text: str, size: float) -> float:
        return _length(printable(text), size)

    def shortened(self, text: str, size: float, room: float) -> str:
        """`text`, or as much of it as fits in `room` pixels."""
        if self.length(text, size) <= room:
            return text
        ends = range(1, min(len(text), _LONGEST_TEXT - 1))
        return (
            text[: bisect_right(ends, room, key=lambda n: self.length(text[:n] + "…", size))] + "…"
        )

    def text(self, x: float, baseline: float, text: str, size: float, **style: Any) -> None:
        artist = Text(x, baseline, printable(text), color=INK, fontproperties=_font(size))
        artist.set(transform=self._pixels, rotation_mode="anchor", zorder=4, **style)
        self._figure.add_artist(artist)

    def shape(self, path: Path, within: Box | None = None, /, **style: Any) -> None:
        patch = PathPatch(path, transform=self._pixels, joinstyle="round", snap=False, **style)
        self._figure.add_artist(patch)
        if within:
            patch.set_clip_box(TransformedBbox(Bbox.from_bounds(*within), self._pixels))

    def lines(self, ends: Floats, **style: Any) -> None:
        """Straight lines, from (N × 2 × 2) ends."""
        steps = np.tile([Path.MOVETO, Path.LINETO], len(ends))
        self.shape(Path(ends.reshape(-1, 2), steps), fill=False, **style)

    def marks(self, points: Floats, **style: Any) -> None:
        line = Line2D(points[:, 0], points[:, 1], linestyle="none", zorder=3, snap=False, **style)
        line.set_transform(self._pixels)
        self._figure.add_artist(line)

    def image(self, height: int, format: Literal["svg", "png"]) -> bytes:
        self._figure.set_size_inches(self.width / 72, height / 72)
        self._flip.clear().translate(0, -height).scale(1 / 72, -1 / 72)
        unstamped = ("Creator", "Date", "Format", "Type") if format == "svg" else ("Software",)
        image = io.BytesIO()
        self._figure.savefig(
            image, format=format, dpi=72 * _PNG_DENSITY, metadata=dict.fromkeys(unstamped)
        )
        return image.getvalue()
