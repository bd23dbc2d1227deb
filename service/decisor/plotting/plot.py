"""From a classifier and a view to a picture."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from decisor.classifier import Classifier
from decisor.classify_options import NO_OPTIONS, Options
from decisor.errors import InvalidError, excerpt, pointer
from decisor.features.encoder import Encoder
from decisor.features.protocol import Feature
from decisor.limits import NO_LIMITS, Limits
from decisor.plotting.axes import Axis, CategoryAxis, as_text
from decisor.plotting.drawing import draw
from decisor.plotting.extents import Extents, as_value, extents_of
from decisor.plotting.framing import MOST_CATEGORIES, best_features, frame_axes
from decisor.plotting.scene import Marks, Scene
from decisor.plotting.slicing import Slicer
from decisor.plotting.style import colour
from decisor.plotting.tracing import trace
from decisor.plotting.view import View
from decisor.table import as_table
from decisor.table.matching import listing

_MOST_HELD_NAMED = 12


@dataclass(frozen=True)
class Plot:
    image: bytes  # PNG if the view asks for that, else SVG
    facts: dict[str, Any]  # the frame and axes, so that a page can make it interactive


def plot(
    classifier: Classifier,
    view: View,
    options: Options = NO_OPTIONS,
    *,
    title: str = "",
    limits: Limits = NO_LIMITS,
    stop: threading.Event | None = None,
) -> Plot:
    """Draw what `classifier` answers under `options`. Thread-safe."""
    features = classifier.encoder.features
    if not any(feature.has_axis for feature in features):
        raise InvalidError(
            "A plot needs a number or a category to lay along an axis, and this model has none."
        )
    extents = extents_of(classifier)
    stand_ins = dict(extents.stand_ins)
    chosen = _held_values(classifier, view, stand_ins)
    held = extents.typical.copy()
    held[list(chosen)] = list(chosen.values())
    slicer = Slicer(classifier, options, held, limits, stop, stand_ins)
    columns = _columns(slicer, extents, view, list(chosen))
    axes = frame_axes(slicer, extents, columns, [view.x_range, view.y_range])
    x, y = axes[0], axes[1] if len(axes) > 1 else None
    marks = _marks(extents, axes)
    others = [i for i in dict.fromkeys([*chosen, *range(len(features))]) if i not in columns]
    notes = [
        *_held_note([(features[i].name, _value(features, stand_ins, i, held[i])) for i in others]),
        *_marks_note(extents, marks, bool(others)),
        *_categories_notes(classifier, axes),
    ]
    tracing = trace(partial(slicer.answers, axes), slicer.budget, flat=y is None)
    scene = Scene(title, classifier.classes, x, y, tracing, marks, notes)
    image, frame = draw(scene, view.width, "png" if view.format == "png" else "svg")
    facts = {
        "frame": frame._asdict(),
        "x": x.plain(),
        "y": y and y.plain(),
        "typical": [
            _value(features, extents.stand_ins, *each) for each in enumerate(extents.typical)
        ],
        "colours": list(map(colour, range(len(classifier.classes)))),
        "notes": notes,
    }
    return Plot(image, facts)


def _value(features: Sequence[Feature], stand_ins: dict[int, Any], column: int, at: float) -> Any:
    return stand_ins[column] if column in stand_ins else features[column].from_axis(float(at))


def _refusal(detail: str, *path: str) -> InvalidError:
    faults: Any = [{"pointer": pointer(*path), "detail": detail}]
    return InvalidError(f"{path[0]}: {detail}", code="invalid_option", errors=faults)


def _column(classifier: Classifier, name: str, *path: str) -> int:
    if name not in classifier.features:
        known = listing(classifier.features)
        raise _refusal(f"The model has no feature {excerpt(name)}. It has {known}.", *path)
    return classifier.features.index(name)


def _held_values(classifier: Classifier, view: View, stand_ins: dict[int, Any]) -> dict[int, float]:
    """The positions that the caller holds features at. It updates `stand_ins` too."""
    values = {}
    for name, given in (view.hold or {}).items():
        column = _column(classifier, name, "hold", name)
        feature = classifier.encoder.features[column]
        if column in stand_ins:
            try:
                Encoder([feature]).read(as_table([[given]]), ())
            except InvalidError as error:
                raise _refusal(error.errors[0]["detail"], "hold", name) from None
            stand_ins[column], values[column] = given, 0.0
            continue
        values[column] = as_value(feature, given)
        if np.isnan(values[column]):
            wanted = "a number within ±1e300"
            if categories := classifier.categories.get(feature.name):
                wanted = f"one of {listing(list(map(as_text, categories)))}"
            detail = f"Hold {excerpt(name)} at {wanted}, not {excerpt(given)}."
            raise _refusal(detail, "hold", name)
    return values


def _columns(slicer: Slicer, extents: Extents, view: View, held: list[int]) -> list[int]:
    """The x and y features. Those that the caller holds fixed are chosen last."""
    classifier = slicer.classifier
    sides = {"x": view.x, "y": view.y}
    named = {s: _column(classifier, name, s) for s, name in sides.items() if name is not None}
    usable = [
        column for column in range(len(classifier.features)) if column not in slicer.stand_ins
    ]
    for side, column in named.items():
        if column not in usable:
            name = excerpt(classifier.features[column])
            raise _refusal(f"{name} has no axis. Choose a number or a category, and hold it.", side)
    if len(usable) == 1:
        if "y" in named or view.y_range:
            option = "y" if "y" in named else "y_range"
            raise _refusal("The model has one feature, which goes across. Leave this out.", option)
        named["x"] = usable[0]
    elif len(named) < 2:
        fixed = list(named.values())
        free = [column for column in usable if column not in fixed]
        if len(unheld := sorted(set(free) - set(held))) + len(fixed) >= 2:
            free = unheld
        best = best_features(slicer, extents, free, fixed)
        named |= zip([side for side in sides if side not in named], best, strict=True)
    elif named["x"] == named["y"]:
        raise _refusal("Choose a different feature from x.", "y")
    for side, column in named.items():
        name = classifier.features[column]
        if name in classifier.categories and getattr(view, f"{side}_range"):
            raise _refusal(
                f"{excerpt(name)} has categories, so it takes no range.", f"{side}_range"
            )
    return [named[side] for side in sides if side in named]


def _marks(extents: Extents, axes: Sequence[Axis]) -> Marks | None:
    if extents.landmarks is None:
        return None
    role, points, classes = extents.landmarks
    places = np.empty((len(points), 2))
    places[:, 1] = 1 - (classes + 1) / (classes.max() + 2)  # with one feature, a row for each class
    scatter = np.random.default_rng(0).uniform(-0.3, 0.3, places.shape) * (role == "examples")
    for side, axis in enumerate(axes):
        jitter = scatter[:, side] if isinstance(axis, CategoryAxis) else 0
        places[:, side] = axis.places(points[:, axis.column] + jitter)
    in_view = ((places >= 0) & (places <= 1)).all(axis=1)
    return Marks(places[in_view], classes[in_view])


def _held_note(held: Sequence[tuple[str, Any]]) -> list[str]:
    named = [
        f"{name} = {'a list' if isinstance(value, list) else as_text(value)[:60]}"
        for name, value in held[:_MOST_HELD_NAMED]
    ]
    if len(held) > len(named):
        named.append(f"and {len(held) - len(named):,} more features")
    return [f"Held at {', '.join(named)}."] if named else []


def _marks_note(extents: Extents, marks: Marks | None, is_slice: bool) -> list[str]:
    if not extents.landmarks or not marks:
        return []
    what = "class means" if extents.landmarks.role == "means" else extents.landmarks.role
    shown, count = len(marks.indices), extents.landmark_count
    text = f"Marks are {f'{shown:,} of the {count:,}' if shown < count else 'the'} {what}"
    return [text + (", whatever their other features." if is_slice else ".")] if shown else []


def _categories_notes(classifier: Classifier, axes: Sequence[Axis]) -> list[str]:
    return [
        f"{axis.name} has {count:,} categories, of which these are the first {MOST_CATEGORIES}."
        for axis in axes
        if (count := len(classifier.categories.get(axis.name, ()))) > MOST_CATEGORIES
    ]
