"""The indexes at full size, against integer arithmetic on every pair."""

import subprocess
import sys
import threading

import numpy as np
import pytest

from decisor.classifier import Classifier
from decisor.engine import parallel
from decisor.errors import AbandonedError
from decisor.limits import RequestContext
from decisor.models.neighbors import duplicates, kd_tree, search
from decisor.models.neighbors.distance_table import DistanceTable
from decisor.models.neighbors.kd_tree import KdTree
from decisor.models.neighbors.quantized_scan import QuantizedScan
from decisor.table import as_table
from tests.support.memory import traced

NORMS = {
    "euclidean": lambda gaps: (gaps * gaps).sum(axis=1),
    "manhattan": lambda gaps: abs(gaps).sum(axis=1),
    "chebyshev": lambda gaps: abs(gaps).max(axis=1),
}


def spread(random, rows, width):
    return random.integers(-20, 21, (rows, width))


def clustered(random, rows, width):
    centers = random.integers(-200, 200, (40, width))
    return centers[random.integers(40, size=rows)] + random.integers(-4, 5, (rows, width))


def flat(random, rows, width):
    return spread(random, rows, 20) @ spread(random, 20, width) + spread(random, rows, width)


def islands(random, rows, width):
    return spread(random, rows, width) + random.integers(3, size=(rows, 1)) * 10**8


def repeated(random, rows, width):
    return spread(random, 300, width)[random.integers(300, size=rows)]


def knn(points, **settings):
    labels = np.arange(len(points)) % 5
    return Classifier({"kind": "knn", "samples": points, "labels": labels, **settings})


@pytest.mark.parametrize(
    ("data", "shape", "metric", "k", "index"),
    [
        (spread, (20_000, 3), "euclidean", 7, KdTree),
        (spread, (20_000, 3), "chebyshev", 7, KdTree),
        (spread, (40_000, 2), "manhattan", 20, KdTree),
        (repeated, (20_000, 2), "manhattan", 20, QuantizedScan),
        (spread, (40_000, 60), "euclidean", 5, QuantizedScan),
        (spread, (9_000, 12), "euclidean", 700, QuantizedScan),
        (spread, (9_000, 12), "manhattan", 5, QuantizedScan),
        (spread, (9_000, 12), "chebyshev", 50, QuantizedScan),
        (clustered, (20_000, 13), "euclidean", 1, QuantizedScan),
        (spread, (9_000, 31), "euclidean", 700, QuantizedScan),
        (flat, (9_000, 200), "euclidean", 5, QuantizedScan),
        (spread, (900, 12), "euclidean", 5, DistanceTable),
        (islands, (900, 12), "euclidean", 5, DistanceTable),
        (spread, (900, 12), "manhattan", 5, DistanceTable),
        (spread, (6_000, 201), "manhattan", 5, QuantizedScan),
        (spread, (40_000, 4), "euclidean", 60, KdTree),
        (islands, (20_000, 12), "euclidean", 5, KdTree),
        (islands, (12_000, 12), "manhattan", 5, KdTree),
        (repeated, (12_000, 12), "euclidean", 5, QuantizedScan),
    ],
)
def test_the_neighbours_are_the_nearest(data, shape, metric, k, index):
    rows = data(np.random.default_rng(1), shape[0] + 700, shape[1])
    points, queries = rows[:-700], rows[-700:]
    model = knn(points + 1e9, metric=metric, k=k, ties="first")
    checked = np.arange(0, 700, 20)
    nearest = [NORMS[metric](points - queries[row]).argsort(kind="stable")[:k] for row in checked]
    votes = np.array([np.bincount(ids % 5, minlength=5) for ids in nearest])

    assert (model.classify(queries + 1e9, include=["scores"]).scores[checked] == votes).all()
    assert (model.classify(queries + 1e9).indices[checked] == votes.argmax(axis=1)).all()
    for row, ids in zip(checked[:5], nearest, strict=False):
        (explanation,) = model.classify(queries[[row]] + 1e9, include=["explanation"]).explanation
        assert [neighbor["index"] for neighbor in explanation["neighbors"]] == ids.tolist()
    assert isinstance(model._scorer.prepared.search._index, index)


@pytest.mark.parametrize("rows", [1, 2, 20, 72, 550])
@pytest.mark.parametrize("reach", [1, 1.4, 3, 1000])
def test_they_are_for_any_batch_inside_or_outside_the_data(rows, reach, monkeypatch):
    monkeypatch.setattr(parallel._runtime, "threads", 2)
    points, queries = np.split(spread(np.random.default_rng(5), 11_000 + rows, 200), [11_000])
    queries = np.rint(queries * reach)
    squares = (points * points).sum(axis=1) - 2.0 * queries @ points.T  # whole, and so exact
    explanations = knn(points, k=3, ties="first").classify(queries, include=["explanation"])
    found = [[n["index"] for n in row["neighbors"]] for row in explanations.explanation]
    assert found == squares.argsort(kind="stable")[:, :3].tolist()


@pytest.mark.parametrize("metric", NORMS)
@pytest.mark.parametrize("width", [9, 64])
def test_queries_far_outside_the_data_are_scanned_too(metric, width):
    random = np.random.default_rng(10)
    points = random.integers(-10_000, 10_001, (6000, width))
    points[:2] = [[10_000], [-10_000]]
    queries = points[:120] * np.rint(1.1 ** np.arange(120) + 1).astype(int)[:, None] // 10
    queries[::4] = points[:30] + 10 ** random.integers(4, 8, (30, 1)) * np.eye(width, dtype=int)[0]
    model = knn(points, k=3, ties="first", metric=metric)
    explanations = model.classify(queries, include=["explanation"]).explanation
    for query, row in zip(queries, explanations, strict=True):
        nearest = NORMS[metric](points - query).argsort(kind="stable")[:3]
        assert [neighbor["index"] for neighbor in row["neighbors"]] == nearest.tolist()
    index = model._scorer.prepared.search._index
    assert isinstance(index, QuantizedScan)
    assert "_tree" not in vars(index)


@pytest.mark.parametrize("metric", [*NORMS, "cosine"])
@pytest.mark.parametrize("shape", [(6, 1), (150, 4), (400, 64)])
def test_a_small_model_gives_the_same_answers_once_the_loops_are_loaded(metric, shape):
    rows = np.random.default_rng(11).integers(1, 9, (shape[0] + 400, shape[1])) / 10
    model, queries = knn(rows[400:], k=5, metric=metric), rows[:400]
    before = model.classify(queries, include=["scores"])
    assert isinstance(model._scorer.prepared.search._index, DistanceTable)
    search.loader.load()
    assert model.classify(queries).labels == before.labels
    assert [model.classify(row[None]).labels[0] for row in queries[:40]] == before.labels[:40]
    assert (model.classify(queries, include=["scores"]).scores == before.scores).all()
    assert not isinstance(model._scorer.prepared.search._index, DistanceTable)


def test_a_small_model_imports_numba_only_after_many_queries():
    program = """
import sys, numpy as np, decisor
from decisor.engine import parallel
parallel.set_threads(1)  # other threads would not wait for the import
rows = np.random.default_rng(0).normal(size=(10_000, 4))
model = decisor.Classifier({"kind": "knn", "samples": rows[:150], "labels": np.arange(150) % 3})
for batches in (2, 20):
    for _ in range(batches):
        model.classify(rows)
    print("numba" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.split() == ["False", "True"]


def test_opposite_points_at_the_edge_of_16_bits_do_not_overflow():
    random = np.random.default_rng(7)
    points = random.integers(-1000, 1001, (20_000, 12))
    points[:2] = [[4000] * 12, [-4000] * 12]
    queries = np.outer(np.arange(-6200, 6201, 50), np.ones(12, int))
    squares = (points * points).sum(axis=1) - 2 * queries @ points.T
    model = knn(points, k=2, ties="first")
    explanations = model.classify(queries, include=["explanation"]).explanation
    found = [[n["index"] for n in row["neighbors"]] for row in explanations]
    assert found == squares.argsort(kind="stable")[:, :2].tolist()
    assert isinstance(model._scorer.prepared.search._index, QuantizedScan)


def test_answers_do_not_depend_on_threads_or_on_the_batch():
    rows = clustered(np.random.default_rng(2), 13_000, 12) / 10
    model, queries = knn(rows[:12_000], k=6, weighting="distance"), rows[12_000:]
    answers = []
    try:
        for threads, size in [(1, 1000), (3, 1000), (2, 37)]:
            parallel.set_threads(threads)
            batches = np.split(queries, range(size, 1000, size))
            results = [model.classify(batch, include=["scores"]) for batch in batches]
            answers.append(
                [
                    np.concatenate([getattr(r, part) for r in results]).tolist()
                    for part in ("indices", "reason_codes", "scores")
                ]
            )
    finally:
        parallel.set_threads(None)
    assert answers[0] == answers[1] == answers[2]


def corners(random):
    return random.integers(2, size=(20_000, 30)), np.full((1000, 30), 0.5)


def one_point(random):
    return np.full((20_000, 30), 0.1), random.normal(size=(1000, 30))


def one_wild(random):
    rows = random.normal(size=(21_000, 30))
    rows[0] = 1e250
    return rows[:20_000], rows[20_000:]


def far_queries(random):
    return random.normal(size=(20_000, 30)), random.normal(size=(1000, 30)) + 1e9


def far_clusters(random):
    rows = islands(random, 21_000, 30)
    return rows[:20_000], rows[20_000:]


@pytest.mark.parametrize("data", [corners, one_point, one_wild, far_queries, far_clusters])
def test_awkward_data_needs_few_exact_distances_and_little_memory(data, monkeypatch):
    points, queries = data(np.random.default_rng(3))
    model = knn(points.astype(float), k=5)
    model.prepare()
    measured, pair_distances = [], search.pair_distances

    def counting(*arguments):
        distances = pair_distances(*arguments)
        measured.append(len(distances))
        return distances

    monkeypatch.setattr(search, "pair_distances", counting)
    monkeypatch.setattr(parallel._runtime, "threads", 1)
    with traced() as memory:
        model.classify(queries, include=["scores"])
    pairs = len(points) * len(queries)
    assert sum(measured) < pairs / 100
    assert memory.peak < 2 * pairs


def test_a_query_found_crowded_late_keeps_none_of_its_earlier_examples():
    random = np.random.default_rng(6)
    points = random.choice([-1.0, 1.0], (4096, 30))
    scanned_first = QuantizedScan(points, np.arange(4096), 2, 1)._ids[:2048]
    points[scanned_first] *= random.uniform(2, 3, (2048, 1))
    (row,) = knn(points).classify(np.zeros((1, 30)), include=["explanation"]).explanation
    assert (row["neighbors"][0]["distance"], row["tied"]) == (30**0.5, 2047)


@pytest.mark.parametrize("metric", NORMS)
def test_wild_examples_are_left_out_of_the_scan_and_still_found(metric):
    random = np.random.default_rng(8)
    points = spread(random, 5000, 12)
    points[:30] *= 2 ** random.integers(1, 20, (30, 1))
    queries = np.vstack([points[:30] * 3 // 5, spread(random, 30, 12)])
    model = knn(points, k=3, ties="first", metric=metric)
    explanations = model.classify(queries, include=["explanation"]).explanation
    for query, row in zip(queries, explanations, strict=True):
        nearest = NORMS[metric](points - query).argsort(kind="stable")[:3]
        assert [neighbor["index"] for neighbor in row["neighbors"]] == nearest.tolist()
    assert len(model._scorer.prepared.search._index._ids) < len(points)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("width", [2, 13])
def test_a_row_that_is_not_finite_or_is_huge_gets_no_label(metric, width):
    model = knn(np.random.default_rng(9).normal(size=(3000, width)) * 1e-100, metric=metric)
    for value in (np.nan, 1.7e308, -1.7e308):
        assert model.classify(np.full((1, width), value)).labels == [None]


def test_different_points_with_one_hash_are_not_merged(monkeypatch):
    monkeypatch.setattr(duplicates, "_hashes", lambda points: np.zeros(len(points), np.uint64))
    points = np.array([[1.0], [1.0], [1.0], [1.0], [2.0], [3.0]])
    original, count = duplicates.deduplicate(points, 1, np.array([0, 1, 1, 0, 0, 0]))
    assert original.tolist() == [0, 0, 0, 0, 4, 5]
    assert count.tolist() == [1, 2, 0, 1, 1, 1]


def test_a_block_of_crowded_queries_stops_when_its_caller_leaves(monkeypatch):
    rows = np.random.default_rng(4).integers(2, size=(2020, 30))
    model, stop = knn(rows[:2000], metric="chebyshev"), threading.Event()
    calls, pair_distances = [], search.pair_distances

    def leaving(*arguments):
        calls.append(stop.set())
        return pair_distances(*arguments)

    monkeypatch.setattr(search, "pair_distances", leaving)
    with pytest.raises(AbandonedError):
        model.run(as_table(rows[2000:]), context=RequestContext(stop=stop))
    assert len(calls) <= parallel.threads()


@pytest.mark.parametrize("rows", [31, 256, 257, 3000])
def test_a_tree_ordered_in_parts_has_leaves_of_neighbouring_values(rows, monkeypatch):
    monkeypatch.setattr(kd_tree, "_CACHED_CELLS", 256)
    values = np.random.default_rng(rows).permutation(rows)
    ids = kd_tree._tree_order(values[:, None].astype(float), np.arange(rows))
    assert sorted(ids) == list(range(rows))
    assert (values[ids] // 32 == np.arange(rows) // 32).all()
