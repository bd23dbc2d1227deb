"""The methods `boosting` and `additive`. LightGBM is imported only when one of them runs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from decisor.errors import counted
from decisor.features.dataset import unfit
from decisor.models.method import Method
from decisor.models.problem import Problem
from decisor.models.trees.ranks import RankedTable

# For each run of trees, the alternatives among LightGBM's settings that it may be grown with.
Runs = Iterator[list[dict[str, Any]]]

_MOST_ROUNDS = 2000
_SMALL_TABLE = 10_000  # rows × trees in a round


def _boosting(problem: Problem, columns: int) -> Runs:
    depth = problem.options.depth or 6
    shape = {"max_depth": depth, "num_leaves": min(2**depth, 31 * 2 ** max(0, (depth - 5) // 2))}
    yield _alternatives(problem, shape | {"feature_fraction_bynode": 0.4}, 0.08)


def _additive(problem: Problem, columns: int) -> Runs:
    """Trees on one feature come first, so that trees on two learn only what those cannot."""
    alone = {"interaction_constraints": [[at] for at in range(columns)], "feature_fraction": 0.5}
    yield _alternatives(problem, {"num_leaves": 3} | alone, 0.2)
    if problem.options.interactions is not False and columns > 1:
        yield _alternatives(problem, {"num_leaves": 3}, 0.2)  # two splits


def _alternatives(problem: Problem, own: dict[str, Any], rate: float) -> list[dict[str, Any]]:
    """On a small table, random thresholds often do better than the best ones, so both are tried."""
    rows = problem.data.rows
    least_rows = max(1, min(rows // 100 + 1, 20, int(problem.counts.min())))
    settings = own | {
        "learning_rate": problem.options.learning_rate or rate,
        "lambda_l2": 1.0,
        "min_data_in_leaf": least_rows,
        "min_data_per_group": least_rows,
        "max_cat_to_onehot": 32,
    }
    is_small = rows * _trees_in_a_round(problem) <= _SMALL_TABLE
    return [settings, settings | {"extra_trees": True}] if is_small else [settings]


def _trees_in_a_round(problem: Problem) -> int:
    return 1 if len(problem.classes) == 2 else len(problem.classes)


def _fit(runs: Callable[[Problem, int], Runs], problem: Problem) -> dict[str, Any]:
    from decisor.models.trees.growing import Choice, Grower

    if len(problem.encoder.sparse_columns):
        raise unfit("Trees cannot learn from text. Use a linear method, or leave the text out.")
    if problem.encoder.standardises:
        raise unfit("Trees need no `center` or `scale` in `features`. Remove them.")
    table, options = RankedTable(problem), problem.options
    planned = list(runs(problem, table.x.shape[1]))
    per_round = len(planned) * _trees_in_a_round(problem)
    problem.limits.check("terms", (options.rounds or 1) * per_round, "trees", "Use fewer rounds")
    most_rounds = min(_MOST_ROUNDS, problem.limits.terms // per_round)
    grower = Grower(table.x, table.categorical, table.labels, options.seed)
    trees = []
    for alternatives in planned:
        if options.rounds:
            trees += grower.grow(Choice(alternatives[0], options.rounds))
        else:
            trees += grower.grow(grower.choose(alternatives, most_rounds))
    pairs = sum(len(set(tree.column.tolist())) > 1 for tree in trees)
    if pairs and runs is _additive:
        problem.note(
            f"The curves leave out {counted(pairs, 'tree')} on two features. "
            "Set interactions=false for a model that they show in full."
        )
    return {"kind": "trees", "link": "logistic", "trees": list(map(table.document_tree, trees))}


_method = partial(Method, has_probabilities=True, scales=False, takes_missing=True)

METHODS = (
    _method(
        "additive",
        "a curve for each feature, and for pairs",
        partial(_fit, _additive),
        ("rounds", "learning_rate", "interactions"),
    ),
    _method(
        "boosting",
        "gradient-boosted trees",
        partial(_fit, _boosting),
        ("rounds", "learning_rate", "depth"),
    ),
)
