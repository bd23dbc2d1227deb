"""Encodes a column that has very many categories by each category's share of each class."""

import numpy as np

from decisor.table import Floats, Indices

_FOLDS = 10
_PRIOR_ROWS = 2  # each category counts as if it also had this many average rows
_MOST_CLASSES = 64  # only the commonest classes get a column


def encode_targets(
    codes: Indices, count: int, labels: Indices, clusters: Indices | None, standardise: bool
) -> tuple[Floats, Floats]:
    """The numbers for each of `count` categories, and those for each training row.

    A row's own numbers come from the other folds. If they held its own label, a column of noise
    would seem to predict it. So would the labels of its cluster (its group or its copies), which
    therefore shares its fold. A row with a negative code gets NaN.
    """
    frequencies = np.bincount(labels) / len(labels)
    common = np.argsort(-frequencies, kind="stable")[:_MOST_CLASSES]
    classes = np.sort(common) if len(frequencies) > 2 else np.array([1])
    column_of = np.full(len(frequencies), len(classes))
    column_of[classes] = range(len(classes))
    prior, width = frequencies[classes], len(classes) + 1

    def tally(rows: Indices) -> Indices:
        cells = codes[rows] * width + column_of[labels[rows]]
        return np.bincount(cells, minlength=count * width).reshape(count, width)

    def shares(tallies: Indices) -> Floats:
        rows = tallies.sum(axis=1, keepdims=True)
        smoothed: Floats = (tallies[:, :-1] + _PRIOR_ROWS * prior) / (rows + _PRIOR_ROWS)
        # A column that settles the class gets about unit variance, and one of noise much less.
        return (smoothed - prior) / np.sqrt(prior * (1 - prior)) if standardise else smoothed

    known = np.flatnonzero(codes >= 0)
    whole, own = tally(known), np.full((len(codes), len(classes)), np.nan)
    for fold in _folds(known, clusters):
        own[fold] = shares(whole - tally(fold))[codes[fold]]
    return shares(whole).round(6), own


def _folds(rows: Indices, clusters: Indices | None) -> list[Indices]:
    """Random folds of whole clusters, or of rows if there is no more than one cluster."""
    random = np.random.default_rng(0)
    if clusters is None or len(distinct := np.unique(clusters[rows])) < 2:
        return np.array_split(random.permutation(rows), _FOLDS)
    parts = np.array_split(random.permutation(distinct), _FOLDS)
    return [rows[np.isin(clusters[rows], part)] for part in parts]
