"""The methods `boosting` and `additive`. LightGBM is imported only when one of them runs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from decisor.engine.parallel import threads
from decisor.errors import counted
from decisor.features.dataset import unfit
from decisor.models.calibration import Calibration
from decisor.models.method import Candidates, DataShape, Method
from decisor.models.problem import Problem, stratified_sample
from decisor.models.trees.ranks import RankedTable

Runs = Iterator[dict[str, Any]]  # LightGBM's settings for each run of trees

_MOST_ROUNDS, _MOST_TREES = 2000, 100_000  # unless `rounds` asks for more
_SMALL_TABLE = 10_000  # rows × trees in a round
# A tree takes this long on one thread, for each row and each column; a row costs ten columns more.
_CELL_SECONDS, _ROW_COLUMNS = {"boosting": 2.5e-9, "additive": 1.2e-9}, 10
_USUAL_ROUNDS = 100  # that a fit seldom stays below, with those of its cross-validation
_USUAL_SPEEDUP = 1.5  # from threads; the size of a model must not depend on the real number
# `auto` tries trees only within these limits.
_LEAST_ROWS = 40
_MOST_CLASSES = 50
_WORK = 200_000  # classes × cells, for each second of its budget


def _boosting(problem: Problem, columns: int) -> Runs:
    depth = problem.options.depth or 6
    shape = {"max_depth": depth, "num_leaves": min(2**depth, 31 * 2 ** max(0, (depth - 5) // 2))}
    yield _settings(problem, shape | {"feature_fraction_bynode": 0.4}, 0.08)


def _additive(problem: Problem, columns: int) -> Runs:
    """Trees on one feature come first, so that trees on two learn only what those cannot."""
    alone = {"interaction_constraints": [[at] for at in range(columns)], "feature_fraction": 0.5}
    yield _settings(problem, {"num_leaves": 3} | alone, 0.2)
    if problem.options.interactions is not False and columns > 1:
        yield _settings(problem, {"num_leaves": 3}, 0.2)  # two splits


def _settings(problem: Problem, own: dict[str, Any], rate: float) -> dict[str, Any]:
    rows = problem.data.rows
    least_rows = max(1, min(rows // 100 + 1, 20, int(problem.counts.min())))
    return own | {
        "learning_rate": problem.options.learning_rate or rate * _longer_steps(problem),
        "lambda_l2": 1.0,
        "min_data_in_leaf": least_rows,
        "min_data_per_group": least_rows,
        "max_cat_to_onehot": 32,
    }


def _longer_steps(problem: Problem) -> float:
    """`auto` may have chosen the rounds on a small sample, and more rows bear more boosting.

    A higher learning rate gives that in no more time.
    """
    sample = problem.tuned.setdefault("rows", problem.data.rows)
    return float(np.clip((problem.data.rows / (2 * sample)) ** 0.25, 1, 2))


def _trees_in_a_round(problem: Problem) -> int:
    return 1 if len(problem.classes) == 2 else len(problem.classes)


def _round_seconds(problem: Problem) -> float:
    """Roughly, what one round takes on one thread."""
    columns = len(problem.encoder.numeric_at) + len(problem.encoder.categorical_at)
    cells = problem.data.rows * (columns + _ROW_COLUMNS)
    return _trees_in_a_round(problem) * cells * _CELL_SECONDS[problem.options.method]


def _check_time(problem: Problem) -> None:
    """Refuse at once what would only run into the time limit."""
    options = problem.options
    fits = max(1, options.folds)  # the folds of a report train on one table less than their number
    seconds = fits * (options.rounds or _USUAL_ROUNDS) * _round_seconds(problem) / threads()
    what = f"seconds, about what {counted(_trees_in_a_round(problem), 'tree')} a round would take,"
    hint = "Try folds=0, fewer `rounds` or rows, or a quicker method such as lda"
    problem.limits.check("fit_seconds", seconds, what, hint)


def _within_budget(problem: Problem) -> Problem:
    """`auto` knows the rounds before its last fit, which takes the rows that there is time for."""
    rounds, rows = sum(rounds for _, rounds in problem.tuned["runs"].values()), problem.data.rows
    share = problem.seconds * _USUAL_SPEEDUP / (max(rounds, 1) * _round_seconds(problem))
    wanted = max(int(share * rows), problem.tuned["rows"])
    if len(chosen := stratified_sample(problem.labels, wanted, problem.options.seed)) == rows:
        return problem
    problem.note(
        f"The trees were grown on {len(chosen):,} of the {rows:,} rows, to keep to the budget. "
        "More `seconds` would use more."
    )
    return replace(problem, data=problem.data.take(chosen))


def _fit(runs: Callable[[Problem, int], Runs], problem: Problem) -> dict[str, Any]:
    from decisor.models.trees.growing import Grower

    if problem.encoder.standardises:
        raise unfit("Trees need no `center` or `scale` in `features`. Remove them.")
    if problem.seconds == math.inf:
        _check_time(problem)
    elif problem.tuned:
        problem = _within_budget(problem)
    table, options = RankedTable(problem), problem.options
    planned = list(runs(problem, table.x.shape[1]))
    per_round = len(planned) * _trees_in_a_round(problem)
    problem.limits.check("terms", (options.rounds or 1) * per_round, "trees", "Use fewer rounds")
    most_rounds = min(_MOST_ROUNDS, min(_MOST_TREES, problem.limits.terms) // per_round)
    clusters, deadline = problem.data.clusters, problem.deadline
    grower = Grower(table.x, table.categorical, table.labels, clusters, options.seed, deadline)
    # On a small table, random thresholds often do better than the best ones, so both are tried.
    is_small = problem.data.rows * _trees_in_a_round(problem) <= _SMALL_TABLE
    variants: list[dict[str, Any]] = [{}, {"extra_trees": True}] if is_small else [{}]
    trees, found = [], problem.tuned.setdefault("runs", {})
    for at, settings in enumerate(planned):
        if options.rounds:
            found[at] = {}, options.rounds
        elif at not in found:
            found[at] = grower.choose(settings, variants, most_rounds)
        variant, rounds = found[at]
        if not options.rounds and rounds == most_rounds < _MOST_ROUNDS:
            problem.note(
                f"Boosting stopped at {counted(rounds, 'round')}, as each adds "
                f"{counted(per_round, 'tree')}. With many classes, lda and logistic are far "
                "quicker, and may be more accurate."
            )
        trees += grower.grow(settings | variant, rounds)
    pairs = sum(len(set(tree.column.tolist())) > 1 for tree in trees)
    if pairs and runs is _additive:
        problem.note(
            f"The curves leave out {counted(pairs, 'tree')} on two features. "
            "Set interactions=false for a model that they show in full."
        )
    return {"kind": "trees", "link": "logistic", "trees": list(map(table.document_tree, trees))}


def _calibrated(fields: dict[str, Any], calibration: Calibration) -> dict[str, Any]:
    factor, biases = calibration
    trees = [tree | {"leaves": factor * np.asarray(tree["leaves"])} for tree in fields["trees"]]
    return fields | {"base": factor * np.asarray(fields.get("base", 0.0)) + biases, "trees": trees}


def _candidates(rank: int, data: DataShape) -> Candidates:
    """Each class needs its own trees, which takes long with many classes or columns."""
    work = data.classes * (data.width + 30) * min(data.rows, 1000)
    if data.rows >= _LEAST_ROWS and data.classes <= _MOST_CLASSES and work <= _WORK * data.seconds:
        yield rank, {}


_method = partial(
    Method, calibrated=_calibrated, has_probabilities=True, scales=False, takes_missing=True
)

METHODS = (
    _method(
        "additive",
        "a curve for each feature, and for pairs",
        partial(_fit, _additive),
        ("rounds", "learning_rate", "interactions"),
        partial(_candidates, 100),
    ),
    _method(
        "boosting",
        "gradient-boosted trees",
        partial(_fit, _boosting),
        ("rounds", "learning_rate", "depth"),
        partial(_candidates, 200),
    ),
)
