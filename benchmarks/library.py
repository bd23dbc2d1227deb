"""`decisor.Classifier` beside scikit-learn and ONNX Runtime, in one process, on all cores.

The two sides of a row are given the same array: float64, or for ONNX Runtime float32.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import decisor
from benchmarks import models
from benchmarks.harness import DECISOR, Row, agree, blobs, race
from decisor.engine.parallel import set_threads

SKLEARN = "scikit-learn"
LARGE = 100_000


class Mixtures:
    """A GaussianMixture for each class, with equal priors."""

    def fit(self, samples: NDArray[np.float64], labels: NDArray[np.int64]) -> "Mixtures":
        mixture = partial(GaussianMixture, 3, random_state=0, tol=0.1)
        self.mixtures = [mixture().fit(samples[labels == label]) for label in np.unique(labels)]
        return self

    def predict(self, samples: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.argmax([mixture.score_samples(samples) for mixture in self.mixtures], axis=0)

    def document(self) -> dict[str, Any]:
        components = [
            [
                {"weight": weight, "mean": mean, "covariance": (covariance + covariance.T) / 2}
                for weight, mean, covariance in zip(
                    mixture.weights_.tolist(), mixture.means_, mixture.covariances_, strict=True
                )
            ]
            for mixture in self.mixtures
        ]
        likelihood = {"type": "mixture", "components": components}
        return {"kind": "bayes", "classes": list(range(len(components))), "likelihood": likelihood}


# name: the estimator, its features, and the target at 100,000 rows
RULES: dict[str, tuple[Callable[[], Any], int, float]] = {
    "Linear": (LogisticRegression, 64, 1.5),
    "Polynomial": (lambda: make_pipeline(PolynomialFeatures(2), RidgeClassifier()), 16, 1.5),
    "Naive Bayes": (GaussianNB, 64, 5),
    "QDA": (QuadraticDiscriminantAnalysis, 64, 3),
    "Mixtures of 3": (Mixtures, 32, 3),
}


def labels_of(classifier: decisor.Classifier, samples: NDArray[np.floating]) -> NDArray[np.intp]:
    """As an array, which is what the peers give. The classes here are their own indices."""
    return classifier.classify(samples).indices


def rule_rows(name: str) -> Iterator[Row]:
    make, features, target = RULES[name]
    estimator = make().fit(*blobs(20_000, features))
    by_hand = isinstance(estimator, Mixtures)
    ours = decisor.Classifier(estimator.document() if by_hand else decisor.from_sklearn(estimator))
    session = None
    if not by_hand:
        session = onnxruntime.InferenceSession(models.onnx_bytes(estimator, features))
    for size, words in {1: "1 row", LARGE: "100,000 rows"}.items():
        samples, _ = blobs(size, features, seed=1)
        calls = {
            DECISOR: partial(labels_of, ours, samples),
            SKLEARN: partial(estimator.predict, samples),
        }
        case = f"{name}, {features} features, {words}"
        notes = agree({peer: call() for peer, call in calls.items()})
        yield Row(case, "ms", race(calls), 10 if size == 1 else target, notes)
        if session:
            singles = samples.astype(np.float32)
            calls = {
                DECISOR: partial(labels_of, ours, singles),
                "ONNX Runtime": partial(session.run, ["label"], {"X": singles}),
            }
            notes = agree({peer: call() for peer, call in calls.items()})
            yield Row(f"{case}, in float32", "ms", race(calls), 1, notes)


def two_cores(name: str, document: dict[str, Any], size: int) -> Row:
    classifier = decisor.Classifier(document)
    samples, _ = blobs(size, seed=1)

    def on(threads: int) -> None:
        set_threads(threads)
        classifier.classify(samples)

    figures = race({"one core": partial(on, 1), DECISOR: partial(on, 2)}, seconds=1.5)
    set_threads(None)
    return Row(f"Two cores: {name}, {size:,} rows", "ms", figures, 1.7)


def rows() -> Iterator[Row]:
    for name in RULES:
        yield from rule_rows(name)
    yield two_cores("linear", decisor.from_sklearn(models.logistic()), 1_000_000)
    yield two_cores("QDA", decisor.fit(*blobs(20_000), method="qda"), LARGE)
    yield two_cores("kNN", models.knn_document(), 4_000)
