"""How classes and undecided regions look. Colour is never the only cue: marks and names help."""

from typing import Any

from decisor.engine.result import REASON_NAMES, Reason

# For marks, colours from the palettes of Okabe and Ito and of Paul Tol. For regions, tints of them
# in unequal strengths: equally pale ones would look alike to colour-blind readers.
_COLOURS = (
    ("#0072b2", "#80b8d8"),
    ("#e69f00", "#f0c566"),
    ("#009e73", "#ccece3"),
    ("#882255", "#cfa7bb"),
    ("#f0e442", "#f8f3aa"),
    ("#d55e00", "#e69e66"),
    ("#999933", "#c7c78f"),
    ("#332288", "#d6d3e7"),
    ("#56b4e9", "#9ad2f2"),
    ("#cc79a7", "#e6bcd3"),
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
DISTINCT = len(_COLOURS) * len(_MARKERS)  # colours and markers repeat after this many classes
OUTLINE = "#39424f"


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)][0]


def tint(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)][1] if index >= 0 else "#fafafa"


def region_style(index: int, reason: Reason) -> dict[str, Any]:
    """A class's tint, or none for index -1, under the hatching of the reason."""
    style = {"facecolor": tint(index), "edgecolor": OUTLINE, "linewidth": 1}
    return style | {"hatch": _UNDECIDED[reason][0], "hatchcolor": "#778190"} if reason else style


def mark_style(index: int, size: float) -> dict[str, Any]:
    return {
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": size,
        "markerfacecolor": colour(index),
        "markeredgecolor": OUTLINE,
        "markeredgewidth": size / 10,
    }


def reason_name(reason: Reason, is_resolved: bool) -> str:
    return f"{REASON_NAMES[reason]}: best guess shown" if is_resolved else _UNDECIDED[reason][1]
