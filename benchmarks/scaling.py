"""Fits of long tables, wide tables and many classes, in this process and on all cores."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import decisor
from benchmarks.harness import DECISOR, Row
from decisor.learning.fold_columns import read_training_data
from decisor.learning.options import parse_fit_options
from decisor.learning.training import train
from decisor.limits import Limits
from decisor.models.method import DEFAULT_SECONDS
from decisor.operations.catalog import Catalog
from decisor.operations.fitting import store_examples
from decisor.operations.write_options import WriteOptions
from decisor.table import as_table

Table = tuple[Any, Any]  # samples and labels

PEER = "scikit-learn"
PEERS: dict[str, Callable[[], Any]] = {
    "least_squares": RidgeClassifier,
    "perceptron": partial(Perceptron, n_jobs=-1),
    "logistic": LogisticRegression,
    "svm": LinearSVC,
    "lda": LinearDiscriminantAnalysis,
}
_LINEAR_GROWTH = 0.8  # the target beside ten times a table of a tenth the size
_TEST_ROWS = 2000


def gaussians(rows: int, columns: int, classes: int, seed: int = 0) -> Table:
    """The more columns and classes, the farther apart the classes lie, so that they can be told."""
    distance = 2 if columns * classes < 1000 else 6
    means = np.random.default_rng(0).normal(scale=distance / columns**0.5, size=(classes, columns))
    labels = np.arange(rows) % classes
    return means[labels] + np.random.default_rng([seed, 1]).normal(size=(rows, columns)), labels


def curved(rows: int, columns: int, classes: int, seed: int = 0) -> Table:
    """A noisy boundary for which the default fit needs hundreds of trees."""
    random = np.random.default_rng(seed)
    x, noise = random.normal(size=(rows, columns)), random.normal(scale=0.3, size=rows)
    height = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + (x[:, 3] > 0.5) + noise
    return x, ((height / 4 + 0.5) * classes).clip(0, classes - 1).astype(int)


def categories(rows: int) -> Table:
    """Three columns, each with a category for every ten rows, beside eight numbers."""
    numbers, labels = gaussians(rows, 8, 5)
    codes = np.random.default_rng(0).integers(rows // 10, size=(3, rows))
    columns = {f"c{at}": [f"k{code}" for code in each] for at, each in enumerate(codes.tolist())}
    return pd.DataFrame(numbers).add_prefix("x").assign(**columns), labels


def fit(method: str, table: Table, folds: int = 0) -> dict[str, Any]:
    """What the server's fit process does, under the default limits."""
    options, limits = parse_fit_options({"method": method, "folds": folds}), Limits()
    return train(
        *read_training_data(as_table(table[0]), table[1], options, limits), limits
    ).document


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The best milliseconds of up to five calls, and the result. A slow call is not repeated."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 600:
        start = time.perf_counter()
        result = call()
        times.append(1000 * (time.perf_counter() - start))
    return min(times), result


def accuracy(document: dict[str, Any], test: Table) -> float:
    return float(np.mean(decisor.Classifier(document).classify(test[0]).labels == test[1]))


def named(method: str, rows: int, columns: int, classes: int) -> str:
    return f"{method}, {rows:,} × {columns:,}, {classes:,} classes"


def beside_peer(method: str, *shape: int) -> Row:
    table, test = gaussians(*shape), gaussians(_TEST_ROWS, *shape[1:], seed=1)
    ours, document = timed(partial(fit, method, table))
    with warnings.catch_warnings(action="ignore"):  # of solvers that stop before they converge
        theirs, peer = timed(lambda: make_pipeline(StandardScaler(), PEERS[method]()).fit(*table))
    notes = [f"accuracy {accuracy(document, test):.1%} against {peer.score(*test):.1%}"]
    return Row(named(method, *shape), "ms", {DECISOR: ours, PEER: theirs}, 1, notes)


def beside_a_tenth(
    case: str, method: str, large: Table, small: Table, what: str, folds: int = 0
) -> Row:
    tenth, whole = (timed(partial(fit, method, table, folds))[0] for table in (small, large))
    return Row(case, "ms", {DECISOR: whole, f"10 × a tenth of {what}": 10 * tenth}, _LINEAR_GROWTH)


def one_more_example(rows: int, columns: int) -> Row:
    """Each write is on disk and indexed when it returns."""
    samples, labels = gaussians(rows, columns, 10)
    document = {"kind": "knn", "k": 5, "samples": samples, "labels": labels}
    example = as_table(samples[:1] + 1), [0], None, None, None, WriteOptions()
    with TemporaryDirectory() as folder, closing(Catalog(f"sqlite:///{folder}/db")) as catalog:
        start = time.perf_counter()
        catalog.put("knn", document)
        whole = 1000 * (time.perf_counter() - start)
        added, _ = timed(partial(store_examples, catalog, "knn", *example))
    case = f"Adding one example to a kNN model of {rows:,} × {columns}"
    return Row(case, "ms", {DECISOR: added, "storing the whole model": whole})


def default_fit(make: Callable[..., Table], *shape: int) -> Row:
    milliseconds, document = timed(partial(fit, "auto", make(*shape), folds=5))
    share = accuracy(document, make(_TEST_ROWS, *shape[1:], seed=1))
    notes = [f"{document['metadata']['fit']['method']} wins, with accuracy {share:.1%}"]
    figures = {DECISOR: milliseconds / 1000, "its budget": DEFAULT_SECONDS}
    return Row(named("auto with its report", *shape), "s", figures, 1, notes)


def rows() -> Iterator[Row]:
    for method in PEERS:  # loads the libraries and the compiled loops
        fit(method, gaussians(100, 4, 3))
    long, short = gaussians(100_000, 64, 10), gaussians(10_000, 64, 10)
    for method in ("svm", "logistic", "perceptron", "qda", "prototypes"):
        yield beside_a_tenth(named(method, 100_000, 64, 10), method, long, short, "the rows")
    case = named("knn with its report", 100_000, 64, 10)
    yield beside_a_tenth(case, "knn", long, short, "the rows", folds=5)
    case = named("knn with its report", 1_000_000, 16, 10)
    large, small = gaussians(1_000_000, 16, 10), gaussians(100_000, 16, 10)
    yield beside_a_tenth(case, "knn", large, small, "the rows", folds=5)
    yield from (one_more_example(1_000_000, columns) for columns in (4, 16))
    case = "logistic, 100,000 rows, three columns of 10,000 categories"
    yield beside_a_tenth(case, "logistic", categories(100_000), categories(10_000), "both")

    yield beside_peer("svm", 500, 500, 10)
    for method in ("svm", "logistic", "lda"):
        yield beside_peer(method, 500, 5000, 10)
    wide, narrow = gaussians(500, 5000, 10), gaussians(500, 500, 10)
    for method in ("qda", "mixture"):
        yield beside_a_tenth(named(method, 500, 5000, 10), method, wide, narrow, "the columns")

    for method in ("least_squares", "perceptron", "logistic", "svm"):
        yield beside_peer(method, 5000, 32, 1000)
    many, few = gaussians(10_000, 32, 1000), gaussians(1000, 32, 100)
    for method in ("prototypes", "qda"):
        case = named(method, 10_000, 32, 1000)
        yield beside_a_tenth(case, method, many, few, "the rows and classes")

    yield default_fit(gaussians, 500, 5000, 10)
    yield default_fit(gaussians, 10_000, 32, 1000)
    yield default_fit(curved, 1_000_000, 16, 2)
