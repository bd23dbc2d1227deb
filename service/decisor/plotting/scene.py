"""Everything that a plot shows, before any of it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

from decisor.engine.result import Label, Reason, Result
from decisor.plotting.axes import Axis
from decisor.plotting.tracing import Tracing
from decisor.table.base import Floats, Indices


def answers(result: Result) -> Indices:
    """Each row's class and reason as one number. A resolved row has both."""
    return (result.indices + 1) * len(Reason) + result.reason_codes


def split_answer(answer: int) -> tuple[int, Reason]:
    """The class index (-1 for none) and the reason in one of `answers`."""
    index, reason = divmod(answer, len(Reason))
    return index - 1, Reason(reason)


@dataclass(frozen=True)
class Marks:
    places: Floats  # (N × 2) in the unit square
    indices: Indices  # (N,) their classes


@dataclass(frozen=True)
class Scene:
    title: str
    classes: Sequence[Label]
    x: Axis
    y: Axis | None
    tracing: Tracing
    marks: Marks | None
    notes: list[str]
