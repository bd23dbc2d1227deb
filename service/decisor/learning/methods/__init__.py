"""Every fit method: from a `Problem` to the fields of a document."""

from collections.abc import Callable
from typing import Any

from decisor.learning.methods import bayes, distance, linear
from decisor.learning.problem import Problem

METHODS: dict[str, Callable[[Problem], dict[str, Any]]] = {
    "least_squares": linear.fit_linear,
    "perceptron": linear.fit_linear,
    "logistic": linear.fit_linear,
    "svm": linear.fit_linear,
    "centroid": distance.fit_centroid,
    "prototypes": distance.fit_prototypes,
    "knn": distance.fit_knn,
    "lda": bayes.fit_lda,
    "qda": bayes.fit_qda,
    "naive_bayes": bayes.fit_naive_bayes,
    "mixture": bayes.fit_mixture,
    "multinomial": bayes.fit_multinomial,
}
