"""From a CSV file to a served model, beside pandas and scikit-learn in a warm process."""

import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks import models, servers
from benchmarks.harness import DECISOR, Row, blobs, race
from benchmarks.load import Call
from decisor.formats import read_samples
from decisor.learning.columns import build_dataset
from decisor.learning.options import parse_fit_options
from decisor.limits import NO_LIMITS

PEER = "pandas + scikit-learn"
_TURNS = 3  # of `race`
METHODS: dict[str, tuple[Callable[[], Any], float]] = {
    "lda": (partial(LinearDiscriminantAnalysis, solver="lsqr"), 1.5),
    "qda": (QuadraticDiscriminantAnalysis, 1.5),
    "naive_bayes": (GaussianNB, 1.5),
    "least_squares": (RidgeClassifier, 1.5),
    "logistic": (LogisticRegression, 1),
    "perceptron": (Perceptron, 1),
    "svm": (LinearSVC, 1),
    "centroid": (NearestCentroid, 1.5),
    "knn": (KNeighborsClassifier, 1),
}


def labelled_csv(size: int, features: int = 64) -> bytes:
    samples, labels = blobs(size, features)
    return models.frame(samples).assign(label=labels).to_csv(index=False).encode()


def peer_fit(make: Callable[[], Any], csv: bytes) -> Any:
    frame = pd.read_csv(io.BytesIO(csv), engine="pyarrow")
    labels = frame.pop("label")
    return make_pipeline(StandardScaler(), make()).fit(frame, labels)


def fit_anew(server: servers.Server, method: str, csv: bytes) -> Callable[[], bytes]:
    """Each call makes a new model, from one row fewer so that no stored matrix can be shared."""
    calls = []
    for turn in range(_TURNS):
        calls.append(fit_call(server, method, csv, f"{method}-{len(csv)}" if turn else method))
        csv = csv[: csv.rindex(b"\n", 0, -1) + 1]
    waiting = iter(calls)
    return lambda: next(waiting).send()


def fit_call(server: servers.Server, method: str, csv: bytes, name: str = "") -> Call:
    return Call(server, f"/models/{name or method}/fit?method={method}&folds=0", csv, "text/csv")


def column_rows(size: int = 1_000_000) -> Iterator[Row]:
    """From the bytes of a CSV file to one column's numbers, in this process.

    Both also code the labels. Decisor has to recognise the column, and pandas is told its format.
    """
    random = np.random.default_rng(0)
    seconds = pd.to_datetime(random.integers(1.6e9, 1.8e9, size), unit="s")
    cents = random.integers(0, 10**7, size)

    def dates(pattern: str) -> tuple[Any, Callable[[Any], Any]]:
        return seconds.strftime(pattern), lambda cells: pd.to_datetime(cells, format=pattern)

    cases = {
        "ISO dates and times": dates("%Y-%m-%d %H:%M:%S"),
        "dates as 31/03/2025": dates("%d/%m/%Y"),
        "amounts as $1,234.50": (
            [f"${each / 100:,.2f}" for each in cents.tolist()],
            lambda cells: cells.str.replace("$", "").str.replace(",", "").astype("double[pyarrow]"),
        ),
    }
    options = parse_fit_options({})

    def ours(csv: bytes) -> Any:
        table, _ = read_samples(csv, "text/csv", NO_LIMITS)
        (group,) = build_dataset(table, None, options, NO_LIMITS).groups.values()
        return group.values[:, 0]

    def theirs(csv: bytes, parse: Callable[[Any], Any], engine: Any = "pyarrow") -> Any:
        frame = pd.read_csv(io.BytesIO(csv), engine=engine)
        frame["label"].factorize()
        return parse(frame["x"])

    for case, (cells, parse) in cases.items():
        csv = pd.DataFrame({"x": cells, "label": cents % 2}).to_csv(index=False).encode()
        expected = theirs(csv, parse).to_numpy()
        expected = expected.astype("M8[s]") if expected.dtype.kind == "M" else expected
        np.testing.assert_array_equal(ours(csv), expected.astype(float))
        calls = {
            DECISOR: partial(ours, csv),
            "pandas": partial(theirs, csv, parse, "c"),
            "pandas, engine pyarrow": partial(theirs, csv, parse),
        }
        yield Row(f"Reading {size:,} {case}", "ms", race(calls, seconds=0), 1)


def rows() -> Iterator[Row]:
    yield from column_rows()
    csv = labelled_csv(100_000)
    held_out, truth = blobs(5_000, seed=1)
    with (
        tempfile.TemporaryDirectory() as scratch,
        servers.decisor(Path(scratch), servers.ALL_CORES) as server,
    ):
        for method, (make, target) in METHODS.items():
            calls = {
                DECISOR: fit_anew(server, method, csv),
                PEER: partial(peer_fit, make, csv),
            }
            figures = race(calls, seconds=0)
            # Solvers and penalties differ, so the models are compared by accuracy.
            path = f"/models/{method}/classify"
            labels = Call(server, path, models.npy(held_out), "application/x-npy").labels()
            ours = (truth == labels).mean()
            theirs = peer_fit(make, csv).score(models.frame(held_out), truth)
            notes = [f"accuracy {ours:.1%} against {theirs:.1%}"]
            yield Row(f"{method}, 100,000 × 64", "ms", figures, target, notes)

        small, large = (fit_call(server, "lda", labelled_csv(n, 16)) for n in (100_000, 1_000_000))
        times = race({"small": small.send, DECISOR: large.send})
        figures = {DECISOR: times[DECISOR], "10 × a tenth of the rows": 10 * times["small"]}
        yield Row("lda, 1,000,000 × 16", "ms", figures, 0.8)
