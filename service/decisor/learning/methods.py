"""The registry of fitting methods."""

from functools import cache
from typing import Any

from decisor.models.bayes import fitting as bayes
from decisor.models.linear import fitting as linear
from decisor.models.linear.sparse_fitting import fit_sparse_linear
from decisor.models.neighbors import fitting as neighbors
from decisor.models.neighbors.sparse_fitting import fit_sparse_neighbors
from decisor.models.trees import fitting as trees

_FAMILIES = (linear, neighbors, bayes, trees)

METHODS = {method.name: method for family in _FAMILIES for method in family.METHODS}

# The methods that learn from n-grams, each with the function that then replaces its `fit`.
SPARSE_FITS = {
    **dict.fromkeys(("logistic", "svm", "least_squares"), fit_sparse_linear),
    "multinomial": bayes.fit_multinomial,
    **dict.fromkeys(("centroid", "prototypes", "knn"), fit_sparse_neighbors),
}


@cache
def describe_methods() -> list[Any]:
    """`auto` and every method as JSON, for OpenAPI and the console."""
    auto = {"name": "auto", "title": "compare, and keep the best", "options": ["seconds", "priors"]}
    facts = ("name", "title", "has_probabilities", "has_distance")
    return [auto] + [
        {fact: getattr(method, fact) for fact in facts} | {"options": list(method.options)}
        for method in METHODS.values()
    ]
