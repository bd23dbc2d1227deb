"""Trees that LightGBM and scikit-learn grew, run by Decisor, lleaves, ONNX Runtime and MLServer.

The library rows use all cores. BENCHMARK_TINY=1 shrinks the models, to check that the suite runs.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxmltools
import onnxruntime
import pandas as pd
from lightgbm import Booster, LGBMClassifier
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestClassifier

import decisor
from benchmarks import models, servers
from benchmarks.environments import PEERS, environment
from benchmarks.harness import CACHE, DECISOR, PUBLIC_DATA, Row, agree, race
from benchmarks.library import labels_of
from benchmarks.load import Call, dumps
from benchmarks.serving import MLSERVER, ONNX, SIZES, throughput

TINY = bool(os.environ.get("BENCHMARK_TINY"))
LARGE = 2_000 if TINY else 50_000
RUNTIME = "ONNX Runtime"
FILES = {"Adult": "accuracy/adult_{}.csv.gz", "Letter": "tables/letter_statlog_{}.csv"}
# name: the table, the rounds, the most leaves in a tree, and whether categories are split as sets
BOOSTED = {
    "Boosted, 300 trees of 8 leaves": ("Adult", 300, 8, False),
    "Boosted, 100 trees of 31 leaves": ("Adult", 100, 31, False),
    "Boosted, 100 trees with category splits": ("Adult", 100, 31, True),
    "Boosted, 50 trees of 255 leaves": ("Adult", 50, 255, False),
    "Boosted, 26 classes, 390 trees of 31 leaves": ("Letter", 15, 31, False),
}
FORESTS = {"Forest, 50 full trees": "Adult", "Forest, 26 classes, 50 full trees": "Letter"}


@dataclass
class Table:
    """Categories are given as codes, and a missing category is one more code."""

    samples: NDArray[np.float64]
    labels: NDArray[np.intp]
    categorical: list[int]
    unseen: NDArray[np.float64]  # the test rows

    def queries(self, count: int) -> NDArray[np.float64]:
        return self.unseen[np.random.default_rng(0).integers(len(self.unseen), size=count)]


@cache
def table(name: str) -> Table:
    train, test = (pd.read_csv(PUBLIC_DATA / FILES[name].format(p)) for p in ("train", "test"))
    both = pd.concat([train, test])
    labels = pd.factorize(both.pop("label"), sort=True)[0]
    categorical = [at for at, kind in enumerate(both.dtypes) if kind.kind not in "if"]
    for column in both.columns[categorical]:
        both[column] = pd.factorize(both[column], use_na_sentinel=False)[0]
    seen, unseen = np.split(both.to_numpy(float), [len(train)])
    return Table(seen, labels[: len(train)], categorical, unseen)


@cache
def boosted(name: str, rounds: int, leaves: int, sets: bool) -> LGBMClassifier:
    data = table(name)
    settings = {"num_leaves": leaves, "deterministic": True, "force_col_wise": True, "verbose": -1}
    estimator = LGBMClassifier(n_estimators=2 if TINY else rounds, **settings)
    return estimator.fit(data.samples, data.labels, categorical_feature=data.categorical * sets)


def onnx_bytes(estimator: LGBMClassifier) -> bytes:
    inputs = [("X", FloatTensorType([None, estimator.n_features_in_]))]
    model = onnxmltools.convert_lightgbm(estimator, initial_types=inputs, zipmap=False)
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "rows"  # the converter says 1
    return model.SerializeToString()


@contextmanager
def lleaves(booster: Booster, samples: NDArray[np.float64]) -> Iterator[tuple[Callable, Any]]:
    """A call that has lleaves predict in its own process, and its labels. Compiling is cached."""
    text = booster.model_to_string().partition("\nparameters:")[0] + "\npandas_categorical:null\n"
    CACHE.mkdir(parents=True, exist_ok=True)
    compiled = CACHE / f"lleaves-{hashlib.sha256(text.encode()).hexdigest()[:16]}.o"
    with tempfile.TemporaryDirectory() as scratch:
        model, queries, labels = (Path(scratch, n) for n in ("model.txt", "in.npy", "out.npy"))
        model.write_text(text)
        np.save(queries, samples)
        python, script = environment("lleaves") / "python", PEERS / "lleaves_worker.py"
        command = [python, script, model, compiled, queries, labels]
        with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:

            def predict() -> None:
                worker.stdin.write(b"\n")
                worker.stdout.readline()

            worker.stdout.readline()
            yield predict, np.load(labels)


def library_rows(case: str, estimator: Any, onnx: bytes, data: Table) -> Iterator[Row]:
    """The two sides of a row are given the same array: float32, or for lleaves float64."""
    ours = decisor.Classifier(decisor.from_sklearn(estimator))
    session = onnxruntime.InferenceSession(onnx)
    for size, words, target in ((1, "1 row", 1.5), (LARGE, f"{LARGE:,} rows", 5)):
        singles = data.queries(size).astype(np.float32)
        calls = {
            DECISOR: partial(labels_of, ours, singles),
            RUNTIME: partial(session.run, ["label"], {"X": singles}),
        }
        # The converter's forests add up in float32, which breaks tied votes differently.
        notes = agree({peer: call() for peer, call in calls.items()}, least=0.99)
        yield Row(f"{case}, {words}", "ms", race(calls), target, notes)
    if isinstance(estimator, LGBMClassifier):
        samples = data.queries(LARGE)
        with lleaves(estimator.booster_, samples) as (predict, labels):
            calls = {DECISOR: partial(labels_of, ours, samples), "lleaves": predict}
            notes = agree({DECISOR: calls[DECISOR](), "lleaves": labels})
            yield Row(f"{case}, {LARGE:,} rows, in float64", "ms", race(calls), 2, notes)


class MLServerCall(Call):
    def labels(self) -> list[object]:
        """Its LightGBM runtime answers with the probability of the second class."""
        return [int(p > 0.5) for p in json.loads(self.send())["outputs"][0]["data"]]


def http_rows(folder: Path) -> Iterator[Row]:
    estimator = boosted(*BOOSTED["Boosted, 100 trees of 31 leaves"])
    estimator.booster_.save_model(folder / "model.bst")
    (folder / "trees.onnx").write_bytes(onnx_bytes(estimator))
    runtime = "trees", "mlserver_lightgbm.LightGBMModel", "model.bst"
    with (
        servers.decisor(folder) as ours,
        servers.fastapi(folder, "fastapi_trees") as fastapi,
        servers.mlserver(folder, "mlserver-lightgbm", runtime) as mlserver,
    ):
        saved = (folder / "model.bst").read_bytes()
        ours.http.put("/models/trees", content=saved).raise_for_status()
        for (size, words), target in zip(SIZES.items(), (2, 4, 5), strict=True):
            samples = table("Adult").queries(size)
            body = dumps({"samples": samples})
            calls = {
                DECISOR: Call(ours, "/models/trees/classify", body),
                ONNX: Call(fastapi, "/rows", body),
                MLSERVER: MLServerCall(mlserver, "/v2/models/trees/infer", models.tensor(samples)),
            }
            yield throughput(f"HTTP, JSON, 100 trees of 31 leaves, {words}", calls, target)


def loading_row(folder: Path) -> Row:
    """A new server's first answer from a stored model, beside a new process of the peer's."""
    estimator = boosted("Adult", 1000, 31, False)
    (folder / "large.onnx").write_bytes(onnx_bytes(estimator))
    with servers.decisor(folder) as server:
        saved = estimator.booster_.model_to_string()
        server.http.put("/models/large", content=saved).raise_for_status()
    body = dumps({"samples": table("Adult").queries(1)})
    script = (
        "import time; start = time.perf_counter(); import onnxruntime; "
        "onnxruntime.InferenceSession('large.onnx'); print(time.perf_counter() - start)"
    )
    ours, theirs = [], []
    for _ in range(2):
        with servers.decisor(folder) as server:
            start = time.perf_counter()
            Call(server, "/models/large/classify", body).send()
            ours.append(time.perf_counter() - start)
        command = servers.pinned(servers.SERVER_CORES, sys.executable, "-c", script)
        theirs.append(float(subprocess.check_output(command, cwd=folder)))
    figures = {DECISOR: 1000 * min(ours), RUNTIME: 1000 * min(theirs)}
    notes = ["the target is 1,000 ms"]
    return Row("Loading 1,000 trees in a new process, with imports", "ms", figures, None, notes)


def rows() -> Iterator[Row]:
    for case, settings in BOOSTED.items():
        estimator = boosted(*settings)
        yield from library_rows(case, estimator, onnx_bytes(estimator), table(settings[0]))
    for case, name in FORESTS.items():
        data = table(name)
        forest = RandomForestClassifier(3 if TINY else 50, n_jobs=-1, random_state=0)
        forest.fit(data.samples, data.labels)
        yield from library_rows(
            case, forest, models.onnx_bytes(forest, forest.n_features_in_), data
        )
    with tempfile.TemporaryDirectory() as scratch:
        yield from http_rows(Path(scratch))
        yield loading_row(Path(scratch))
