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
_TOP_ROWS = 2000
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation + string.whitespace)
_STRAYS = 50  # copies in one row of this many can raise an accuracy by only two points


def cluster_copies(data: Dataset, near: bool) -> tuple[Dataset, int]:
    """The dataset with each row's copies in its cluster, and how many rows are such copies.

    Rows with the same features are copies, unless new rows would often have those features too.
    With `near`, so are rows that differ only by a little noise, or by a time stamp or a reference.
    """
    bare = _with_bare_texts(data)
    originals = _equal_rows(bare)
    if near:
        for found in _restamped_rows(bare), _noisy_rows(bare):
            if found is not None and _are_copies(found, data.labels):
                originals = _firsts(_join(originals, found))
    if not (copies := int(np.count_nonzero(originals != np.arange(data.rows)))):
        return data, 0
    if data.clusters is None:
        return replace(data, clusters=originals), copies
    joined = _join(data.clusters, originals)
    # A few rows that happen to be alike would chain large groups, such as sites, into one.
    is_chained = np.bincount(joined).max() > max(np.bincount(data.clusters).max(), data.rows / 5)
    if is_chained and (data.clusters != data.clusters[originals]).sum() <= data.rows / _STRAYS:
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
    are_copies = (counts > 1) & (counts <= data.rows / FEW)
    are_copies[are_copies] = counts[are_copies] > 2 * _expected(data, firsts[are_copies])
    return np.where(are_copies[inverse], firsts[inverse], np.arange(data.rows))


def _restamped_rows(data: Dataset) -> Indices | None:
    """As `_equal_rows`, but without dates, and without whole numbers that hardly ever repeat."""
    numbers, top = data.numbers, data.numbers[:_TOP_ROWS]
    distinct = np.array([len(np.unique(cells)) for cells in top.T], np.intp)
    is_stamp = (distinct > 0.98 * len(top)) & (top == top.round()).all(axis=0)
    measured = distinct[~is_stamp & (distinct > FEW)]
    if np.log(measured).sum() < np.log(10 * data.rows):  # rows share such values by chance
        return None
    if not is_stamp.any() and "date" not in data.groups:
        return None
    groups = {name: group for name, group in data.groups.items() if name != "date"}
    groups["number"] = replace(groups["number"], values=numbers[:, ~is_stamp])
    return _equal_rows(replace(data, groups=groups))


def _noisy_rows(data: Dataset) -> Indices | None:
    """For each row, the first that has nearly its numbers and exactly its categories and texts."""
    measured = [group.values for name, group in data.groups.items() if name in ("number", "vector")]
    leaders = near_copies(measured) if measured else None
    if leaders is None:
        return None
    others = {name: group for name, group in data.groups.items() if name in ("category", "text")}
    return _firsts(_row_hashes(replace(data, groups=others)) + leaders.astype(np.uint64))


def _are_copies(originals: Indices, labels: Indices) -> bool:
    """Whether rows that look alike are common, share their labels, and are not whole classes."""
    rows = np.flatnonzero(originals != np.arange(len(labels)))
    if len(rows) < len(labels) / 10:
        return False
    shares = np.bincount(originals)[originals[rows]] / np.bincount(labels)[labels[rows]]
    return bool(np.mean(labels[rows] == labels[originals[rows]]) >= 0.8 and shares.mean() <= 0.25)


def _firsts(keys: NDArray[Any]) -> Indices:
    """For each row, the first with the same key."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]


def _with_bare_texts(data: Dataset) -> Dataset:
    """Texts that differ only in case, spaces or punctuation are all but the same to a model."""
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
    """Clusters in which two subjects that share a copy of a row are one."""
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
        numbers[np.isnan(numbers)] = np.nan
        return numbers.view(np.uint64)
    texts = (str(cell).encode(errors="replace") for cell in values.flat)
    joined = bytearray().join(hashlib.blake2b(text, digest_size=8).digest() for text in texts)
    return np.frombuffer(joined, np.uint64).reshape(values.shape)
