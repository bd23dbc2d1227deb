"""How classes and undecided regions look. Colour is never the only cue: marks and names help."""

from typing import Any

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from decisor.engine.result import REASON_NAMES, Reason

# Okabe and Ito's palette, then three of Paul Tol's muted one: both suit colour-blind readers.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#332288", "#999933", "#882255"),
)
_MARKERS = "os^DvPXp<>h"
_UNDECIDED = {
    Reason.AMBIGUOUS: ("xxx", "ambiguous: several classes claim it"),
    Reason.UNCLAIMED: ("..", "unclaimed: no class claims it"),
    Reason.TIE: ("+++", "tie"),
    Reason.LOW_CONFIDENCE: ("////", "rejected: low confidence"),
    Reason.OUTLIER: ("\\\\", "rejected: outlier"),
    Reason.MISSING_VALUE: ("|||", "missing value"),
    Reason.UNKNOWN_CATEGORY: ("oo", "unknown category"),
    Reason.OUT_OF_RANGE: ("---", "out of range"),
}
DISTINCT = len(_COLOURS) * len(_MARKERS)  # classes this far apart look the same
OUTLINE = "#39424f"


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def region_style(index: int, reason: Reason) -> dict[str, Any]:
    """A class's tint, or none for index -1, under the hatching of the reason."""
    tint = to_hex(tuple(0.62 + 0.38 * np.array(to_rgb(colour(index))))) if index >= 0 else "#fafafa"
    style = {"facecolor": tint, "edgecolor": OUTLINE, "linewidth": 1}
    return style | {"hatch": _UNDECIDED[reason][0], "hatchcolor": "#8791a0"} if reason else style


def mark_style(index: int, size: float, rim: str) -> dict[str, Any]:
    return {
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": size,
        "markerfacecolor": colour(index),
        "markeredgecolor": rim,
        "markeredgewidth": size / 10,
    }


def reason_name(reason: Reason, is_resolved: bool) -> str:
    return f"{REASON_NAMES[reason]}: best guess shown" if is_resolved else _UNDECIDED[reason][1]
