"""The record that describes a fitting method. Each family lists its own in `fitting.py`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from decisor.models.calibration import Calibration
from decisor.models.problem import Problem

DEFAULT_SECONDS = 30  # the budget of `auto`


class DataShape(NamedTuple):
    """What a method may consider when it offers candidates to `auto`."""

    rows: int  # that a fold trains on
    all_rows: int  # that the winner is fitted on
    classes: int
    width: int  # encoded columns
    seconds: float  # the budget
    has_text: bool
    has_embeddings: bool
    shares_units: bool  # the columns have similar ranges, as pixels do, so scaling may harm
    may_be_counts: bool
    needs_bayes: bool  # the options rule out every other family


# A rank and the options to try. Each rank is used once. Lower ranks are simpler, and win when the
# difference is within noise, except among ranks with the same tens. Ranks below 100 are for models
# that gain little from more rows, and ranks from 200 for those that can fit anything.
Candidates = Iterable[tuple[int, dict[str, Any]]]


@dataclass(frozen=True)
class Method:
    name: str
    title: str  # one line, for people who choose a method
    fit: Callable[[Problem], dict[str, Any]]  # gives `kind` and that kind's own fields
    options: tuple[str, ...] = ()  # its own, out of those in fit_options.py, and `priors`
    candidates: Callable[[DataShape], Candidates] = lambda _: ()
    has_probabilities: bool = False
    has_distance: bool = False  # whether `reject.max_distance` applies
    scales: bool = True  # false if it must see the values as they are
    takes_missing: bool = False  # whether it learns from missing values, so that none is filled
    # Gives the fields of the model with calibrated probabilities. `auto`'s candidates need it.
    calibrated: Callable[[dict[str, Any], Calibration], dict[str, Any]] | None = None
    one_row_per_class: bool = False  # whether it is reasonable to fit it on so little
    # The most rows that a report tests, if classifying a row takes longer the more were fitted.
    max_tested: int | None = None
