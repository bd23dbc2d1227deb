"""`auto`: race the methods' candidates, then fit the winner on every row and calibrate it.

The candidates, their order and the rows they are compared on follow from the input alone. The
clock only matters if the budget runs out, and then a note says so.
"""

import math
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from decisor.errors import counted
from decisor.features.dataset import Dataset, unfit
from decisor.features.statistics import column_statistics
from decisor.learning.folds import Fold, thinned
from decisor.learning.methods import METHODS, SPARSE_FITS
from decisor.learning.model import Model, ModelOf, fit_fold, fit_model
from decisor.learning.options import FitOptions
from decisor.learning.progress import announce
from decisor.learning.race import Candidate, Race, Standing, afresh
from decisor.limits import Limits
from decisor.models.method import DEFAULT_SECONDS, DataShape
from decisor.models.problem import parallel_map, stratified_sample
from decisor.table import Floats

_RACING_SHARE = 0.7  # of the budget; the rest is for the winner's last fits
# The share of the budget for the fit on all rows. On a table that needs more, the race was short.
_LAST_FIT_SHARE = 0.5
# For each second of the budget, a fold may train on this many rows × (columns + 4 × classes).
_CELLS_A_SECOND = 100_000
_FOLDS_IN_BUDGET = 10  # a last fit on as many rows as this many folds takes about the whole budget
_LEAST_FOLD_SHARE = 1 / 3  # of its rows that a fold keeps, however long the last fit is
_REPORT_WORK = 2e9  # multiply-adds to score held-out rows, for each second of the budget
_LEAST_REPORTED_ROWS = 20_000  # a slow model's report is never cut to fewer rows
_ROUNDS = 5  # the folds are run in this many rounds, and the losers are dropped after each
_HELD_OUT_ROWS = 8000  # the most that a fold scores
_HELD_OUT_SCORES = 2_000_000  # the most rows × classes that a fold scores
# The race ends once this many rows were held out: with one candidate left, and with several.
_ENOUGH_TO_CALIBRATE, _ENOUGH_TO_COMPARE = 2000, 12_000
# Only Bayes models can obey these settings. Any calibrated model can obey the others.
_NEED_BAYES = {"priors", "reject.max_distance"}


class Choice(NamedTuple):
    options: FitOptions
    model: Model
    leaderboard: list[dict[str, Any]]
    notes: list[str]
    model_of: ModelOf  # each fold's method and calibration are chosen without its held-out rows
    folds: list[Fold]  # for the report, with no more held-out rows than there is time to score


def choose(
    data: Dataset, folds: list[Fold], options: FitOptions, limits: Limits, reporting: bool = True
) -> Choice:
    """`reporting` only says that `model_of` will be called. The model does not depend on it."""
    seconds = min(options.seconds or DEFAULT_SECONDS, limits.fit_seconds / 2)
    deadline = monotonic() + _RACING_SHARE * seconds
    if options.missing is None and data.has_missing_values:
        options = options.model_copy(update={"missing": "learn"})
    race = Race(data, _usable(data, folds, _fold_rows(data, seconds)), options, limits)
    used = max((len(fold.train) for fold in race.folds.values()), default=data.rows)
    candidates = _candidates(data, options, used, seconds)
    if not race.folds:
        return _without_comparing(race, candidates[0], folds, options, limits)
    board: dict[int, Standing] = {}  # by rank, how each candidate stood when it was last seen
    in_time = _qualify(race, candidates, board, options, limits, deadline)
    finalists, raced, has_finished = _eliminate(race, candidates, board, deadline)

    best = race.winner(finalists)
    winner, chosen = best.candidate, options.model_copy(update=best.candidate.settings)
    announce(f"Fitting {_described(winner)} on all {data.rows:,} rows")
    last_fit = partial(fit_model, data, chosen, limits, seconds=_LAST_FIT_SHARE * seconds)
    model = _last_fits(race, winner, last_fit, reporting)
    model = race.calibrated(model, best.calibration)
    if reporting and data.rows > _LEAST_REPORTED_ROWS:
        classifier = race.calibrated(winner.models[raced[0]]).compile(limits)
        affordable = int(_REPORT_WORK * seconds * data.rows / classifier.work(data.rows))
        tested = thinned(folds, max(affordable, _LEAST_REPORTED_ROWS), options.seed)
    else:
        tested = folds

    def model_of(index: int) -> Model | None:
        if index not in race.folds:
            return _uncalibrated(race, folds[index], chosen, limits)
        return _chosen_without(race, index, winner, finalists, raced)

    notes = [f"Chose {_described(winner)}, out of {counted(len(board), 'candidate')}."]
    if used < max(len(folds[index].train) for index in race.folds):
        notes.append(
            f"Methods were compared, and any report was made, with models of {used:,} of the "
            f"{data.rows:,} rows. Raise `seconds` to compare on more."
        )
    if not (in_time and has_finished):
        notes.append(
            f"The budget of {seconds:g} s ran out, so another run may choose differently. "
            "Raise `seconds` to finish the comparison."
        )
    ranked = sorted(board.values(), key=lambda s: (s is not best, -len(s.rows), s.costs.mean()))
    leaderboard = [_entry(each, data, any(each is s for s in finalists)) for each in ranked]
    return Choice(chosen, model, leaderboard, notes, model_of, tested)


def _chosen_without(
    race: Race, index: int, winner: Candidate, finalists: list[Standing], raced: list[int]
) -> Model:
    """A fold's model for the report. Only the other folds choose its method and calibration."""
    candidate, others = winner, [fold for fold in raced if fold != index]
    if index in raced and others and len(finalists) > 1:
        rivals = [each.candidate for each in finalists]
        candidate = race.winner(race.standings(rivals, others)).candidate
    if index not in candidate.models:
        race.fit(candidate, index)
    if not (others := [fold for fold in candidate.scores if fold != index]):
        return candidate.models[index]
    calibration = race.standing(candidate, sorted(others)).calibration
    return race.calibrated(candidate.models[index], calibration)


def _fold_rows(data: Dataset, seconds: float) -> int:
    """The most rows for a fold to train on. The longer the last fit, the less time is left."""
    classes = len(data.classes)
    rows = seconds * _CELLS_A_SECOND / (data.cells / data.rows + 4 * classes)
    left = max(rows - data.rows / _FOLDS_IN_BUDGET, _LEAST_FOLD_SHARE * rows)
    return max(int(left), 500, 20 * classes)


def _last_fits(
    race: Race, winner: Candidate, fit: Callable[[dict[str, Any]], Model], reporting: bool
) -> Model:
    """The winner on all the rows. For a report, it also runs the folds that the race left."""
    left = [fold for fold in race.folds if reporting and fold not in winner.scores]
    jobs: list[Callable[[], Any]] = [partial(fit, winner.tuned)]
    jobs += [partial(race.run, [winner], [fold], math.inf) for fold in left]
    # A fit on more rows than all those folds together would finish last, so it gets every thread.
    is_longest = race.data.rows > sum(len(race.folds[fold].train) for fold in left)
    batches = [jobs[:1], jobs[1:]] if is_longest and left else [jobs]
    answers = [parallel_map(lambda job: job(), each, race.fit_cells) for each in batches]
    model: Model = answers[0][0]
    return model


def _qualify(
    race: Race,
    candidates: list[Candidate],
    board: dict[int, Standing],
    options: FitOptions,
    limits: Limits,
    deadline: float,
) -> bool:
    """On a long table, try all on a sample first, and remove the losers. False if time ran out."""
    data, fold = race.data, next(iter(race.folds.values()))
    classes = len(data.classes)
    # With more classes a row takes longer, so the sample is smaller, down to 20 rows a class.
    rows = max(int(np.clip(12_000 // classes, 1000, 3000)), 20 * classes)
    if len(fold.train) < 2 * rows or len(candidates) < 2:
        return True
    first_round = Race(data, _usable(data, [fold], rows), options, limits)
    announce(f"Trying {len(candidates)} candidates on {len(first_round.folds[0].train):,} rows")
    entrants = afresh(candidates)
    in_time = first_round.run(entrants, [0], deadline)
    if standings := first_round.standings(entrants, [0]):
        board |= {each.candidate.rank: each for each in standings}
        if in_time:
            kept = first_round.survivors(standings, is_sample=True)
        else:
            kept = [first_round.winner(standings).candidate]
        candidates[:] = afresh(kept)
    return in_time


def _eliminate(
    race: Race, candidates: list[Candidate], board: dict[int, Standing], deadline: float
) -> tuple[list[Standing], list[int], bool]:
    """Run fold after fold. Gives the finalists, their folds, and whether there was time enough."""
    raced: list[int] = []
    standings: list[Standing] = []
    for part in np.array_split(list(race.folds), min(_ROUNDS, len(race.folds))):
        step = (
            f"Fold {len(raced) + 1} of {len(race.folds)}: {counted(len(candidates), 'candidate')}"
        )
        leader = race.winner(standings).candidate if len(standings) > 1 else None
        announce(step + (f", led by {_described(leader)}" if leader else ""))
        in_time = race.run(candidates, part.tolist(), deadline)
        if standings and not in_time:
            break
        # If time ran out in the first round, one fold must do.
        added = part.tolist() if in_time else part.tolist()[:1]
        if not (latest := race.standings(candidates, raced + added)):
            if standings:
                break
            raise race.failures[0]
        raced += added
        board |= {each.candidate.rank: each for each in latest}
        candidates = race.survivors(latest)
        standings = [each for each in latest if each.candidate in candidates]
        # A table that is nearly all of one class tells less than its length suggests.
        counts = np.bincount(race.data.labels[latest[0].rows])
        evidence = min(counts.sum(), 10 * (counts.sum() - counts.max()))
        enough = _ENOUGH_TO_COMPARE if len(candidates) > 1 else _ENOUGH_TO_CALIBRATE
        if not in_time or evidence >= enough:
            break
    return standings, raced, in_time


def _usable(data: Dataset, folds: list[Fold], most_rows: int) -> dict[int, Fold]:
    """By index, the folds that can compare models, cut to size. The largest comes first."""
    usable, most_held = {}, min(_HELD_OUT_ROWS, _HELD_OUT_SCORES // len(data.classes))
    for index, (train, held) in sorted(enumerate(folds), key=lambda each: -len(each[1].train)):
        known = np.unique(data.labels[train])
        held = held[np.isin(data.labels[held], known)]
        if len(known) > 1 and len(held):
            # Calibration needs the classes in their true proportions, so rare ones are thinned too.
            even = np.argsort(data.labels[held], kind="stable")[:: math.ceil(len(held) / most_held)]
            train = train[stratified_sample(data.labels[train], most_rows, index)]
            usable[index] = Fold(train, held[np.sort(even)])
    return usable


def _candidates(data: Dataset, options: FitOptions, rows: int, seconds: float) -> list[Candidate]:
    """The settings to try, simplest first, from each method that can obey the options."""
    numbers = data.numbers
    may_stay_unscaled = options.scale is None and 1 < numbers.shape[1] == data.width
    shape = DataShape(
        rows,
        data.rows,
        len(data.classes),
        data.width,
        seconds,
        has_text="text" in data.groups,
        has_embeddings=options.encoder is not None,
        shares_units=may_stay_unscaled and _shares_units(numbers),
        may_be_counts=not options.scale and numbers.size > 0 and not (numbers < 0).any(),
        needs_bayes=bool(options.unusable_by("logistic").keys() & _NEED_BAYES),
    )
    offered = [
        Candidate(rank, {"method": name, **settings})
        for name, method in METHODS.items()
        if not options.unusable_by(name).keys() & _NEED_BAYES
        if shape.needs_bayes or not options.encoder or name in SPARSE_FITS
        for rank, settings in method.candidates(shape)
    ]
    if not offered:
        raise unfit("No method takes these options. Remove some.")
    return sorted(offered, key=lambda candidate: candidate.rank)


def _shares_units(numbers: Floats) -> bool:
    """Whether the columns have similar ranges, as pixels do, but are not standardised already."""
    low, high, _, deviation = column_statistics(numbers[:: max(1, len(numbers) // 2000)])
    is_scaled = deviation.max() < 1.3 * deviation.min()
    return bool(np.median(high - low) > (high - low).max() / 2 and not is_scaled)


def _without_comparing(
    race: Race, simplest: Candidate, folds: list[Fold], options: FitOptions, limits: Limits
) -> Choice:
    chosen = options.model_copy(update=simplest.settings)
    note = (
        f"There are too few rows to compare methods or to calibrate, so {chosen.method} was used."
    )
    model = race.calibrated(fit_model(race.data, chosen, limits))
    return Choice(
        chosen, model, [], [note], lambda at: _uncalibrated(race, folds[at], chosen, limits), folds
    )


def _uncalibrated(race: Race, fold: Fold, options: FitOptions, limits: Limits) -> Model | None:
    """The model of a fold that took no part in the race."""
    model = fit_fold(race.data, fold, options, limits)
    return model and race.calibrated(model)


def _own_options(candidate: Candidate) -> dict[str, Any]:
    return {name: value for name, value in candidate.settings.items() if name != "method"}


def _described(candidate: Candidate) -> str:
    options = [f"{name}={str(value).lower()}" for name, value in _own_options(candidate).items()]
    return f"{candidate.settings['method']}{' with ' * bool(options)}{', '.join(options)}"


def _entry(standing: Standing, data: Dataset, is_finalist: bool) -> dict[str, Any]:
    return {
        "method": standing.candidate.settings["method"],
        "options": _own_options(standing.candidate),
        "average_loss": float(standing.costs.mean()),
        "log_loss": float(standing.log_losses.mean()),
        "accuracy": float((standing.decided == data.labels[standing.rows]).mean()),
        "undecided": int((standing.decided < 0).sum()),
        "rows": len(standing.rows),
        "dropped": not is_finalist,
    }
