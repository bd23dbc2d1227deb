"""The registry of fitting methods."""

from functools import cache
from typing import Any

from decisor.models.bayes import fitting as bayes
from decisor.models.linear import fitting as linear
from decisor.models.neighbors import fitting as neighbors
from decisor.models.trees import fitting as trees

_FAMILIES = (linear, neighbors, bayes, trees)

METHODS = {method.name: method for family in _FAMILIES for method in family.METHODS}


@cache
def describe_methods() -> list[Any]:
    """`auto` and every method as JSON, for OpenAPI and the console."""
    auto = {"name": "auto", "title": "compare, and keep the best", "options": ["seconds", "priors"]}
    facts = ("name", "title", "has_probabilities", "has_distance")
    return [auto] + [
        {fact: getattr(method, fact) for fact in facts} | {"options": list(method.options)}
        for method in METHODS.values()
    ]
