"""`auto`: compare methods by cross-validated loss.

The candidates, their order and the rows they are compared on follow from the input alone. The
clock only matters if the budget runs out, and then a note says so.
"""

from functools import partial
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from decisor.errors import InvalidError, LimitError
from decisor.features.dataset import Dataset, unfit
from decisor.learning.figures import average_loss
from decisor.learning.folds import make_folds, tested_rows
from decisor.learning.methods import METHODS
from decisor.learning.model import Model, fit_fold
from decisor.learning.options import FitOptions
from decisor.learning.validation import cross_validate
from decisor.limits import Limits
from decisor.models.document import Reject
from decisor.models.method import DataShape

_SECONDS = 30
_FOLDS = 5
_CELLS_A_SECOND = 40_000  # rows × (columns + 4 × classes) that all the candidates get through
_LEAST_ROWS = 500
_LEAST_OF_A_CLASS = 20


class Choice(NamedTuple):
    options: FitOptions
    leaderboard: list[dict[str, Any]]
    notes: list[str]


class _OutOfTimeError(Exception):
    pass


def choose(data: Dataset, options: FitOptions, limits: Limits) -> Choice:
    seconds = min(options.seconds or _SECONDS, limits.fit_seconds / 2)
    width = data.width
    rows = int(seconds * _CELLS_A_SECOND / (width + 4 * len(data.classes)))
    sample = _sample(data, max(rows, _LEAST_ROWS), options.seed)
    notes = []
    if sample.rows < data.rows:
        notes.append(
            f"Methods were compared on {sample.rows:,} of the {data.rows:,} rows, and the best was "
            "fitted on all. More `seconds` would compare on more."
        )
    folds = make_folds(sample, options, options.folds or _FOLDS)
    candidates = _candidates(sample, options, width)
    if not folds:
        fallback = {"method": "lda"} if options.unusable_by("knn") else {"method": "knn", "k": 1}
        used = "1-NN" if "k" in fallback else "lda"
        notes.append(f"With one row in each class nothing can be compared, so {used} was used.")
        return Choice(options.model_copy(update=fallback), [], notes)

    # A threshold would favour whichever model is overconfident; a cost of abstaining is fair.
    reject = Reject(cost=options.reject.cost) if options.reject else None
    deadline = monotonic() + seconds
    board: list[dict[str, Any]] = []
    failures: list[Exception] = []

    truth = sample.labels[tested_rows(folds)]

    def model_of(trial: FitOptions, fold: int) -> Model | None:
        if board and monotonic() > deadline:
            raise _OutOfTimeError
        return fit_fold(sample, folds[fold], trial, limits)

    for tried, settings in enumerate(candidates):
        trial = options.model_copy(update=settings | {"reject": reject})
        try:
            outcome = cross_validate(sample, folds, partial(model_of, trial), limits)
        except (InvalidError, LimitError) as error:
            failures.append(error)
            continue
        except _OutOfTimeError:
            notes.append(
                f"The budget of {seconds:g} s ran out after {tried} of {len(candidates)} "
                "candidates, so another run may choose differently. Raise `seconds` to try all."
            )
            break
        board.append(
            {
                "method": settings["method"],
                "options": {name: value for name, value in settings.items() if name != "method"},
                "average_loss": average_loss(truth, outcome, options.loss_matrix, reject),
                "accuracy": float((outcome.decided == truth).mean()),
                "undecided": int((outcome.decided < 0).sum()),
            }
        )
    if not board:
        raise failures[0] if failures else unfit("No method takes these options. Remove some.")
    board.sort(key=lambda entry: entry["average_loss"])  # stable, so the simpler one wins a tie
    best = board[0]
    chosen = "".join(f", {name}={str(value).lower()}" for name, value in best["options"].items())
    notes.append(f"Chose {best['method']}{chosen}: the least loss of {len(board)} candidates.")
    return Choice(
        options.model_copy(update={"method": best["method"], **best["options"]}), board, notes
    )


def _candidates(data: Dataset, options: FitOptions, width: int) -> list[dict[str, Any]]:
    """The settings to try, simplest first, from each method that can obey the options."""
    scalable = options.scale is None and data.numbers.size > 0
    shape = DataShape(
        data.rows,
        len(data.classes),
        width,
        scalings=[{"scale": True}, {"scale": False}] if scalable else [{}],
        may_be_counts=not options.scale and not (data.numbers < 0).any(),
    )
    ranked = [
        (rank, {"method": name, **settings})
        for name, method in METHODS.items()
        if not options.unusable_by(name)
        for rank, settings in method.candidates(shape)
    ]
    return [settings for _, settings in sorted(ranked, key=lambda candidate: candidate[0])]


def _sample(data: Dataset, rows: int, seed: int) -> Dataset:
    """About `rows` rows with the classes in proportion, but a rare class is not thinned out."""
    if data.rows <= rows:
        return data
    counts = np.bincount(data.labels)
    quotas = np.maximum(np.ceil(counts * rows / data.rows), _LEAST_OF_A_CLASS)
    shuffled = np.random.default_rng(seed).permutation(data.rows)
    grouped = shuffled[np.argsort(data.labels[shuffled], kind="stable")]
    ranks = np.arange(data.rows) - np.repeat(np.cumsum(counts) - counts, counts)
    return data.take(np.sort(grouped[ranks < np.repeat(quotas, counts)]))
