"""A default fit beside default LightGBM and CatBoost, on the test rows of six public tables.

All use every core. BENCHMARK_TINY=1 shrinks the tables, to check that the suite runs.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier

import decisor
from benchmarks import servers
from benchmarks.harness import DECISOR, PUBLIC_DATA, Row

TINY = bool(os.environ.get("BENCHMARK_TINY"))
LIGHTGBM, CATBOOST = "LightGBM", "CatBoost"
FILES = {
    "Adult": "accuracy/adult_{}.csv.gz",
    "Churn": "accuracy/churn_{}.csv.gz",
    "Credit": "accuracy/credit_{}.csv.gz",
    "Phoneme": "accuracy/phoneme_{}.csv.gz",
    "Letter": "tables/letter_statlog_{}.csv",
    "Optdigits": "tables/optdigits_{}.csv",
}

Predict = Callable[[pd.DataFrame], pd.DataFrame]  # a column of probabilities for each class


class Figures(NamedTuple):
    errors: int
    log_loss: float
    seconds: float


def fit_decisor(samples: pd.DataFrame, labels: pd.Series) -> Predict:
    model = decisor.Classifier(decisor.fit(samples, labels))

    def predict(rows: pd.DataFrame) -> pd.DataFrame:
        probabilities = model.classify(rows, include="probabilities").probabilities
        return pd.DataFrame(probabilities, columns=model.classes)

    return predict


def fit_lightgbm(samples: pd.DataFrame, labels: pd.Series) -> Predict:
    types = {name: samples[name].astype("category").dtype for name in _categorical(samples)}
    return _fit_peer(LGBMClassifier(verbose=-1), lambda rows: rows.astype(types), samples, labels)


def fit_catboost(samples: pd.DataFrame, labels: pd.Series) -> Predict:
    blanks = dict.fromkeys(_categorical(samples), "")
    settings = {"cat_features": list(blanks), "iterations": 5 if TINY else None}
    model = CatBoostClassifier(verbose=0, allow_writing_files=False, **settings)
    return _fit_peer(model, lambda rows: rows.fillna(blanks), samples, labels)


def _categorical(samples: pd.DataFrame) -> list[str]:
    return list(samples.select_dtypes(exclude="number"))


def _fit_peer(model: Any, prepare: Callable, samples: pd.DataFrame, labels: pd.Series) -> Predict:
    model.fit(prepare(samples), labels)
    return lambda rows: pd.DataFrame(model.predict_proba(prepare(rows)), columns=model.classes_)


def measure(fit: Callable[..., Predict], train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    """An undecided row is an error, with the same probability for every class."""
    start = time.perf_counter()
    predict = fit(train.drop(columns="label"), train["label"])
    seconds = time.perf_counter() - start
    table = predict(test.drop(columns="label"))
    truth, p = table.columns.get_indexer(test["label"]), table.to_numpy()
    own = np.nan_to_num(p[np.arange(len(p)), truth], nan=1 / p.shape[1])
    errors = (p.argmax(axis=1) != truth) | np.isnan(p[:, 0])
    return Figures(int(errors.sum()), float(-np.log(own.clip(1e-15)).mean()), seconds)


def seconds_over_http(tables: list[pd.DataFrame]) -> float:
    files = [table.to_csv(index=False) for table in tables]
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.decisor(Path(folder), servers.ALL_CORES) as server,
    ):
        start, headers = time.perf_counter(), {"content-type": "text/csv"}
        for at, file in enumerate(files):
            answer = server.http.post(
                f"/models/m{at}/fit", content=file, headers=headers, timeout=600
            )
            answer.raise_for_status()
        return time.perf_counter() - start


def rows() -> Iterator[Row]:
    fits = {DECISOR: fit_decisor, LIGHTGBM: fit_lightgbm, CATBOOST: fit_catboost}
    results, trained = [], []
    for name, file in FILES.items():
        train, test = (pd.read_csv(PUBLIC_DATA / file.format(part)) for part in ("train", "test"))
        trained.append(train[: 200 if TINY else None])
        found = {peer: measure(fit, trained[-1], test) for peer, fit in fits.items()}
        results.append(found)
        errors = {peer: each.errors for peer, each in found.items()}
        yield Row(f"{name}, of {len(test):,} test rows", "errors", errors)

    def relative(field: str, peer: str) -> dict[str, float]:
        return {
            name: geometric_mean(
                getattr(r[name], field) / getattr(r[LIGHTGBM], field) for r in results
            )
            for name in (DECISOR, peer)
        }

    unit = "of LightGBM's"
    worst = max(each[DECISOR].errors / each[LIGHTGBM].errors for each in results)
    yield Row("Errors, geometric mean", unit, relative("errors", LIGHTGBM), 1 / 0.8)
    yield Row("Errors, geometric mean, beside CatBoost", unit, relative("errors", CATBOOST), 1)
    yield Row("Errors on the worst table", unit, {DECISOR: worst, LIGHTGBM: 1}, 1 / 1.1)
    yield Row("Log loss, geometric mean", unit, relative("log_loss", LIGHTGBM), 1 / 0.75)
    yield Row("Log loss, geometric mean, beside CatBoost", unit, relative("log_loss", CATBOOST))
    seconds = {peer: sum(each[peer].seconds for each in results) for peer in fits}
    yield Row("Fitting all six, beside LightGBM", "s", {p: seconds[p] for p in (DECISOR, LIGHTGBM)})
    yield Row("Fitting all six", "s", {p: seconds[p] for p in (DECISOR, CATBOOST)}, 2)
    served = {DECISOR: seconds_over_http(trained), CATBOOST: seconds[CATBOOST]}
    yield Row("The same over HTTP, stored and with a cross-validated report", "s", served)
