"""Splitting rows into folds, so that a model is tested on rows like those it will meet later."""

import warnings
from typing import NamedTuple

import numpy as np

from decisor.features.dataset import Dataset
from decisor.learning.options import FitOptions
from decisor.table import Floats, Indices


class Fold(NamedTuple):
    train: Indices  # the rows that its model is fitted on
    held: Indices  # the held-out rows, on which that model is tested


def make_folds(data: Dataset, options: FitOptions, count: int) -> list[Fold]:
    """At most `count` folds, and none if no row can be held out.

    No row is held out twice, and no cluster is on both sides of a fold. With `data.times`, each
    fold trains on earlier rows than it tests, so the earliest rows are never held out.
    """
    clusters = np.arange(data.rows)
    if data.clusters is not None:
        clusters = np.unique(data.clusters, return_inverse=True)[1]
    if data.times is not None:
        folds = _by_time(data.times, clusters, count, options.seed)
    else:
        assigned = _assign(data.labels, clusters, count, options.seed)
        held = (assigned == fold for fold in range(assigned.max() + 1))
        folds = [Fold(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held]
    return [fold for fold in folds if len(fold.train) and len(fold.held)]


def thinned(folds: list[Fold], most: int, seed: int) -> list[Fold]:
    """The folds with about `most` held-out rows in all. Each row is as likely to stay."""
    share = most / max(1, sum(len(fold.held) for fold in folds))
    if share >= 1:
        return folds
    random = np.random.default_rng(seed)
    return [
        Fold(train, np.sort(random.permutation(held)[: max(1, round(share * len(held)))]))
        for train, held in folds
    ]


def tested_rows(folds: list[Fold]) -> Indices:
    """The rows that some fold holds out, in their own order."""
    return np.sort(np.concatenate([fold.held for fold in folds]))


def _assign(labels: Indices, clusters: Indices, count: int, seed: int) -> Indices:
    """Each row's fold, with the classes spread as evenly as the clusters allow."""
    from sklearn.model_selection import StratifiedKFold

    # A cluster counts as its rarest class, which is the one that most needs to be spread.
    rarest_first = np.argsort(np.bincount(labels)[labels], kind="stable")
    strata = labels[rarest_first[np.unique(clusters[rarest_first], return_index=True)[1]]]
    if len(strata) < len(labels) and np.bincount(strata).max() < count:
        return clusters % count  # too few clusters to stratify
    count = min(count, int(np.bincount(strata).max()))
    assigned = np.zeros(len(strata), np.intp)
    if count > 1:
        splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
        with warnings.catch_warnings(action="ignore"):  # a class may have fewer rows than folds
            for fold, (_, held) in enumerate(splitter.split(strata, strata)):
                assigned[held] = fold
    return assigned[clusters]


def _by_time(times: Floats, clusters: Indices, count: int, seed: int) -> list[Fold]:
    """Cut the rows into `count` + 1 periods, and test each on a model of all those before it.

    A cluster that spans periods is tested in only one fold, which does not train on it.
    """
    ordered = np.sort(times)
    starts = ordered[np.arange(1, count + 1) * len(times) // (count + 1)]
    starts = np.unique(np.maximum(starts, ordered[(ordered > ordered[0]).argmax()]))
    turns = np.random.default_rng(seed).permutation(clusters.max() + 1) % len(starts)
    folds = []
    for turn, (start, end) in enumerate(zip(starts, [*starts[1:], np.inf], strict=True)):
        earlier, period = times < start, (start <= times) & (times < end)
        is_new = ~np.isin(clusters, clusters[earlier])
        held = period & (is_new | (turns[clusters] == turn))
        train = earlier & ~np.isin(clusters, clusters[held])
        folds.append(Fold(np.flatnonzero(train), np.flatnonzero(held)))
    return folds
