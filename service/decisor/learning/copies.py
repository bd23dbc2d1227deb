"""Finding copies of a row. A model tested on a copy of a training row only has to remember it."""

import hashlib
import string
from dataclasses import replace
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from decisor.features.dataset import FEW, Dataset
from decisor.features.text.characters import folder
from decisor.learning.near_copies import near_copies
from decisor.table import Indices

_BLOCK_CELLS = 2**15
_TOP_ROWS = 2000  # in which a column's distinct values are counted
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation + string.whitespace)
_ROWS_PER_STRAY = 50  # one copy in this many rows can raise an accuracy by only two points
# Rows that are only alike count as copies if:
_ROWS_PER_COPY = 10  # at least one row in this many is such a copy,
_LEAST_AGREEMENT = 0.8  # this share of them have the label of their original,
_MOST_OF_A_CLASS = 0.25  # and a set of them is on average at most this share of its class.


def cluster_copies(data: Dataset, near: bool) -> tuple[Dataset, int]:
    """The dataset with each row's copies in its cluster, and how many rows are such copies.

    Rows with the same features are copies, unless new rows would often have those features too.
    With `near`, so are rows that differ only by a little noise, or by a time stamp or a reference.
    """
    folded = _with_folded_texts(data)
    originals = _equal_rows(folded)
    if near:
        for found in _equal_but_for_stamps(folded), _equal_but_for_noise(folded):
            if found is not None and _are_copies(found, data.labels):
                originals = _first_with_key(_join(originals, found))
    if not (copies := int(np.count_nonzero(originals != np.arange(data.rows)))):
        return data, 0
    if data.clusters is None:
        return replace(data, clusters=originals), copies
    joined = _join(data.clusters, originals)
    # A few rows that happen to be alike would chain large groups, such as sites, into one.
    is_chained = np.bincount(joined).max() > max(np.bincount(data.clusters).max(), data.rows / 5)
    strays = (data.clusters != data.clusters[originals]).sum()  # copies of another group's row
    if is_chained and strays <= data.rows / _ROWS_PER_STRAY:
        return data, 0
    return replace(data, clusters=joined), copies


def digest(data: Dataset) -> str:
    """Equal for two datasets with the same feature names, values and labels, in the same order."""
    columns = [
        ([each.given["name"] for each in group.candidates], getattr(group, "levels", None))
        for _, group in sorted(data.groups.items())
    ]
    found = hashlib.sha256(orjson.dumps([data.classes, columns], default=str))
    found.update(_row_hashes(data).astype("<u8").data)
    found.update(data.labels.astype("<i8").data)
    return found.hexdigest()


def _equal_rows(data: Dataset) -> Indices:
    """For each row, the first of which it is an exact copy, or else itself."""
    hashes = _row_hashes(data)
    ordered = np.sort(hashes)
    if (ordered[1:] != ordered[:-1]).all():
        return np.arange(data.rows)
    _, firsts, inverse, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    # Rows that are very common, or not twice as common as chance makes them, are alike by nature.
    are_copies = (counts > 1) & (counts <= data.rows / FEW)
    are_copies[are_copies] = counts[are_copies] > 2 * _expected(data, firsts[are_copies])
    return np.where(are_copies[inverse], firsts[inverse], np.arange(data.rows))


def _equal_but_for_stamps(data: Dataset) -> Indices | None:
    """As `_equal_rows`, ignoring stamps: dates, and whole numbers that hardly ever repeat.

    None if there are no stamps, or if the other numbers vary so little that rows agree by chance.
    """
    numbers, top = data.numbers, data.numbers[:_TOP_ROWS]
    distinct = np.array([len(np.unique(cells)) for cells in top.T], np.intp)
    is_stamp = (distinct > 0.98 * len(top)) & (top == top.round()).all(axis=0)
    measured = distinct[~is_stamp & (distinct > FEW)]
    if np.log(measured).sum() < np.log(10 * data.rows):  # under ten combinations for each row
        return None
    if not is_stamp.any() and "date" not in data.groups:
        return None
    groups = {name: group for name, group in data.groups.items() if name != "date"}
    groups["number"] = replace(groups["number"], values=numbers[:, ~is_stamp])
    return _equal_rows(replace(data, groups=groups))


def _equal_but_for_noise(data: Dataset) -> Indices | None:
    """For each row, the first that has nearly its numbers and exactly its categories and texts."""
    measured = [group.values for name, group in data.groups.items() if name in ("number", "vector")]
    originals = near_copies(measured) if measured else None
    if originals is None:
        return None
    others = {name: group for name, group in data.groups.items() if name in ("category", "text")}
    return _first_with_key(_row_hashes(replace(data, groups=others)) + originals.astype(np.uint64))


def _are_copies(originals: Indices, labels: Indices) -> bool:
    """Whether rows that look alike are common, share their labels, and are not whole classes."""
    rows = np.flatnonzero(originals != np.arange(len(labels)))
    if len(rows) < len(labels) / _ROWS_PER_COPY:
        return False
    shares = np.bincount(originals)[originals[rows]] / np.bincount(labels)[labels[rows]]
    agreement = np.mean(labels[rows] == labels[originals[rows]])
    return bool(agreement >= _LEAST_AGREEMENT and shares.mean() <= _MOST_OF_A_CLASS)


def _first_with_key(keys: NDArray[Any]) -> Indices:
    """For each row, the first with the same key."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]


def _with_folded_texts(data: Dataset) -> Dataset:
    """The dataset with no case, spaces or punctuation in its texts. A model hardly notices them."""
    if (texts := data.groups.get("text")) is None:
        return data
    fold = folder("unicode", strip_accents=False)
    bare = np.frompyfunc(lambda text: fold(text).translate(_NO_PUNCTUATION), 1, 1)
    return replace(data, groups=data.groups | {"text": replace(texts, values=bare(texts.values))})


def _expected(data: Dataset, rows: Indices) -> NDArray[np.float64]:
    """How many rows like each of these chance would give, if the columns were independent."""
    expected = np.full(len(rows), float(data.rows))
    if data.groups.keys() - {"number", "category"}:
        return np.zeros(len(rows))
    for name, group in data.groups.items():
        for cells in group.values.T:
            if not (expected >= 1).any():
                return expected
            values, counts = np.unique(cells, return_counts=True)
            shares = counts / data.rows
            if name == "number" and len(values) > FEW:
                # A measurement does not repeat by chance, unless it is special, as 0 often is.
                shares[counts <= min(data.rows / FEW, FEW * np.median(counts))] = 0
            expected *= shares[values.searchsorted(cells[rows])]
    return expected


def _join(clusters: Indices, originals: Indices) -> Indices:
    """Each row's cluster, after merging every copy's cluster with that of its original."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = clusters.max() + 1
    links = coo_array((np.ones(len(clusters)), (clusters, clusters[originals])), (size, size))
    joined: Indices = connected_components(links, directed=False)[1][clusters].astype(np.intp)
    return joined


def _row_hashes(data: Dataset) -> NDArray[np.uint64]:
    """64 bits for each row, equal for rows whose features are equal."""
    hashes = np.zeros(data.rows, np.uint64)
    for name, group in data.groups.items():
        values = group.values.reshape(data.rows, -1)
        stream = hashlib.shake_128(name.encode()).digest(8 * values.shape[1])
        multipliers = np.frombuffer(stream, "<u8") | np.uint64(1)
        step = max(64, _BLOCK_CELLS // values.shape[1])
        for start in range(0, data.rows, step):
            bits = _bits(values[start : start + step])
            bits ^= bits >> np.uint64(32)  # round numbers differ only in their high bits
            hashes[start : start + step] += bits @ multipliers
    return hashes


def _bits(values: NDArray[Any]) -> NDArray[np.uint64]:
    if values.dtype.kind in "biuf":
        numbers: NDArray[np.float64] = values + np.float64(0)  # a copy, with 0 for -0
        numbers[np.isnan(numbers)] = np.nan  # NaN has many bit patterns
        return numbers.view(np.uint64)
    texts = (str(cell).encode(errors="replace") for cell in values.flat)
    joined = bytearray().join(hashlib.blake2b(text, digest_size=8).digest() for text in texts)
    return np.frombuffer(joined, np.uint64).reshape(values.shape)
