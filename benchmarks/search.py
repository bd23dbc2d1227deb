"""Exact kNN and prototypes in the library, beside scikit-learn, faiss and ONNX Runtime.

Every peer is tried in each of its settings, and races in the fastest. Building an index is not
timed. In the Euclidean and cosine rows the queries are float32, for Decisor as for faiss and ONNX
Runtime; scikit-learn gets the same numbers in float64, the type of its examples. For cosine the
peers get unit vectors, so that they can use their Euclidean or inner-product search.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

import faiss
import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from sklearn.neighbors import NearestCentroid, NearestNeighbors

from benchmarks import datasets
from benchmarks.datasets import Data, Integers
from benchmarks.harness import DECISOR, Row, agree, race
from decisor import Classifier

Predict = Callable[[int], Integers]  # the labels of that many of the queries
_TRIAL_ROWS = 128
_PRODUCTS = ("euclidean", "cosine")  # the metrics that the float32 peers have


class Case(NamedTuple):
    data: Callable[[], Data]
    k: int | None  # None for prototypes
    metric: str = "euclidean"
    target: float = 1


def _gaussian(*shape: int) -> Callable[[], Data]:
    return partial(datasets.gaussian, *shape)


_letter = partial(datasets.public, "letter", "letter_statlog")
_optdigits = partial(datasets.public, "optdigits", "optdigits")

CASES = [
    Case(_gaussian(4000, 4), 5),
    Case(_gaussian(100_000, 4), 5),
    Case(_gaussian(1_000_000, 4), 50),
    Case(_gaussian(100_000, 16), 5),
    Case(_gaussian(1_000_000, 32), 10),
    Case(_gaussian(4000, 64), 50),
    Case(_gaussian(100_000, 64), 1),
    Case(_gaussian(100_000, 64), 50),
    Case(_gaussian(100_000, 64), 5, "cosine"),
    Case(_gaussian(100_000, 64, 32), 5, target=1.5),
    Case(_gaussian(100_000, 64, 1), 5, target=1.5),
    Case(_gaussian(20_000, 784), 5, target=1.8),
    Case(_letter, 1),
    Case(_letter, 5),
    Case(_optdigits, 5),
    Case(_optdigits, 11, "cosine"),
    Case(datasets.mnist, 5),
    Case(datasets.mnist, 1, "cosine"),
    Case(datasets.sentences, 5, "cosine", 1.8),
    Case(datasets.sentences, 50, "cosine", 1.8),
    Case(partial(datasets.centroids, 64, 100_000), None),
    Case(_gaussian(4000, 64, 10_000), None),
    Case(_gaussian(100_000, 4), 5, "manhattan"),
    Case(_gaussian(100_000, 4), 5, "chebyshev"),
    Case(_letter, 5, "manhattan"),
    Case(_optdigits, 5, "chebyshev"),
    Case(_gaussian(20_000, 64), 5, "manhattan"),
    Case(_gaussian(20_000, 64), 5, "chebyshev"),
]


class Peers:
    """Each method yields one peer in each of its settings."""

    def __init__(self, data: Data, k: int, metric: str) -> None:
        self.labels, self.k, self.metric = data.labels, k, metric
        self.classes = int(data.labels.max()) + 1
        self.examples, self.queries = (
            rows / np.linalg.norm(rows, axis=1, keepdims=True) if metric == "cosine" else rows
            for rows in (data.examples, data.queries)
        )
        self.count, self.width = self.examples.shape
        self.singles, self.single_queries = map(np.float32, (self.examples, self.queries))

    def vote(self, neighbors: Integers) -> Integers:
        labels = self.labels[neighbors]
        if self.k == 1:
            return labels[:, 0]
        cells = labels + self.classes * np.arange(len(labels))[:, None]
        votes = np.bincount(cells.ravel(), minlength=self.classes * len(labels))
        return votes.reshape(len(labels), -1).argmax(axis=1)

    def scikit_learn(self) -> Iterator[Predict]:
        metric = "euclidean" if self.metric == "cosine" else self.metric
        settings = [("brute", None)]
        if self.width <= 16:
            settings += [("kd_tree", None), ("kd_tree", -1)]
        for algorithm, jobs in settings:
            search = NearestNeighbors(
                n_neighbors=self.k, algorithm=algorithm, metric=metric, n_jobs=jobs
            ).fit(self.examples)
            yield lambda n, s=search: self.vote(s.kneighbors(self.queries[:n], self.k, False))
        if self.count == self.classes:
            twice = np.tile(self.examples, (2, 1)) + np.repeat([[1e-9], [-1e-9]], self.count, 0)
            centroid = NearestCentroid().fit(twice, np.tile(self.labels, 2))
            yield lambda n: centroid.predict(self.queries[:n])

    def faiss_flat(self) -> Iterator[Predict]:
        index = (faiss.IndexFlatIP if self.metric == "cosine" else faiss.IndexFlatL2)(self.width)
        index.add(self.singles)

        def predict(blas_from: int, n: int) -> Integers:
            faiss.cvar.distance_compute_blas_threshold = blas_from
            return self.vote(index.search(self.single_queries[:n], self.k)[1])

        yield partial(predict, 0)
        yield partial(predict, 2**31 - 1)

    def faiss_panorama(self) -> Iterator[Predict]:
        """It prunes by partial distances, so it does best on the principal axes."""
        sample = self.examples[:20_000]
        axes = np.float32(np.linalg.eigh(np.cov(sample.T))[1][:, ::-1])
        mean = np.float32(sample.mean(axis=0))
        rotated = (self.singles - mean) @ axes
        rotation = faiss.LinearTransform(self.width, self.width, True)
        faiss.copy_array_to_vector(axes.T.ravel(), rotation.A)
        faiss.copy_array_to_vector(-mean @ axes, rotation.b)
        rotation.is_trained = True
        for levels in (2, 4, 8, 16):
            if 2 * levels <= self.width:
                index = faiss.IndexFlatL2Panorama(self.width, levels, 512)
                index.add(rotated)
                yield lambda n, i=index: self.vote(
                    i.search(rotation.apply(self.single_queries[:n]), self.k)[1]
                )

    def onnx_runtime(self) -> Iterator[Predict]:
        """One Gemm and a TopK, which is far quicker than the graph that skl2onnx writes."""
        constants = {
            "examples": np.ascontiguousarray(self.singles.T),
            "halves": -(self.singles**2).sum(axis=1) / 2,
            "k": np.array([self.k]),
        }
        graph = helper.make_graph(
            [
                helper.make_node("Gemm", ["x", "examples", "halves"], ["closeness"]),
                helper.make_node("TopK", ["closeness", "k"], ["top", "ids"], sorted=0),
            ],
            "knn",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, self.width])],
            [helper.make_tensor_value_info("ids", TensorProto.INT64, [None, self.k])],
            [numpy_helper.from_array(value, name) for name, value in constants.items()],
        )
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])
        session = onnxruntime.InferenceSession(model.SerializeToString())

        def predict(step: int, n: int) -> Integers:
            parts = np.split(self.single_queries[:n], range(step, n, step))
            return self.vote(np.concatenate([session.run(None, {"x": x})[0] for x in parts]))

        for cells in (2**21, 2**25):
            yield partial(predict, max(16, cells // self.count))

    def fastest(self) -> dict[str, Callable[[], Integers]]:
        peers = {"scikit-learn": self.scikit_learn}
        if self.metric in _PRODUCTS:
            peers["faiss flat"] = self.faiss_flat
            peers["faiss Panorama"] = self.faiss_panorama
            peers["ONNX Runtime"] = self.onnx_runtime
        return {
            name: partial(min(settings(), key=self._trial), len(self.queries))
            for name, settings in peers.items()
        }

    def _trial(self, predict: Predict) -> float:
        """Seconds a row: on a few rows, and then on all of them if that will be quick."""
        time.sleep(0.05)
        rows, best = min(_TRIAL_ROWS, len(self.queries)), np.inf
        for _ in range(3):
            start = time.perf_counter()
            predict(rows)
            best = min(best, (time.perf_counter() - start) / rows)
            if best * len(self.queries) > 0.15:
                break
            rows = len(self.queries)
        return best


def _untied(classifier: Classifier, data: Data) -> np.ndarray:
    """The rows on which libraries must agree, as their rules for ties play no part."""
    result = classifier.classify(data.queries, include=["scores", "explanation"])
    assert result.scores is not None
    assert result.explanation is not None
    level = np.array(["tied" in (entry or {}) for entry in result.explanation])
    if result.score == "votes":
        level |= (result.scores == result.scores.max(axis=1, keepdims=True)).sum(axis=1) > 1
    return ~level & (result.reason_codes == 0)


def compare(case: Case) -> Row:
    data = case.data()
    queries = np.float32(data.queries) if case.metric in _PRODUCTS else data.queries
    data = data._replace(queries=queries.astype(float))
    model = {"kind": "knn", "samples": data.examples, "k": case.k}
    if case.k is None:
        model = {"kind": "distance", "prototypes": data.examples}
    classifier = Classifier({**model, "labels": data.labels, "metric": case.metric})
    classes = np.array(classifier.classes)
    calls = {
        DECISOR: lambda: classes[classifier.classify(queries).indices],
        **Peers(data, case.k or 1, case.metric).fastest(),
    }
    untied = _untied(classifier, data)
    labels: dict[str, Integers] = {}

    def keeping(name: str) -> None:
        labels[name] = calls[name]()

    figures = race({name: partial(keeping, name) for name in calls})
    rule = "Prototypes" if case.k is None else f"{case.k}-NN"
    shape = "{:,} × {}".format(*data.examples.shape)
    batch = "1 row" if len(data.queries) == 1 else f"{len(data.queries):,} rows"
    title = f"{rule}, {data.name}, {shape}, {case.metric.capitalize()}, {batch}"
    notes = agree({name: found[untied] for name, found in labels.items()}, least=0.995)
    return Row(title, "ms", figures, case.target, notes)


def rows() -> Iterator[Row]:
    main = []
    for case in CASES:
        try:
            row = compare(case)
        except FileNotFoundError as error:
            print(f"Skipped, for want of data: {error}", file=sys.stderr)
            continue
        if case.metric in _PRODUCTS:
            main.append(row)
        yield row
    title = f"Geometric mean of the {len(main)} Euclidean and cosine rows"
    yield _mean(title, main, "the best peer of each", 2)
    yield _mean(
        f"{title}, without ONNX Runtime", main, "scikit-learn or faiss", None, "ONNX Runtime"
    )


def _mean(title: str, rows: list[Row], peer: str, target: float | None, *left_out: str) -> Row:
    best = (
        min(ms for name, ms in row.figures.items() if name not in (DECISOR, *left_out))
        for row in rows
    )
    ours = geometric_mean(row.figures[DECISOR] for row in rows)
    return Row(title, "ms", {DECISOR: ours, peer: geometric_mean(best)}, target)
