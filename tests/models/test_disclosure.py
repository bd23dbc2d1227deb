"""What a caller who may not see training data can learn from answers."""

import numpy as np
import pytest

from decisor import Classifier
from decisor.classify_options import parse_options
from decisor.errors import ForbiddenError
from decisor.limits import RequestContext
from decisor.table import as_table

FEATURES = ["age", {"name": "mail", "categories": ["own@a.example", "other@b.example"]}]
POINTS = {"labels": ["b", "a", "a"], "features": FEATURES}
ROWS = [[1, 1, 0], [3, 0, 1], [7, 0, 1]]
KNN = POINTS | {"kind": "knn", "k": 2, "samples": ROWS}
PROTOTYPES = POINTS | {"kind": "distance", "prototypes": ROWS}
CENTROIDS = PROTOTYPES | {"prototypes": ROWS[:2], "labels": ["b", "a"]}
GAUSSIANS = {
    "kind": "bayes",
    "classes": ["a", "b"],
    "features": FEATURES,
    "likelihood": {"type": "gaussian", "means": ROWS[:2], "variances": np.ones((2, 3))},
}


def linear(count, **basis):
    weights = np.random.default_rng(0).normal(size=(3, count + 1))
    document = {"kind": "linear", "classes": ["a", "b", "c"], "features": FEATURES}
    return document | {"weights": weights} | ({"basis": basis} if basis else {})


def ask(document, sees_training_data=False, **options):
    table = as_table([[1.5, "own@a.example"]])
    context = RequestContext(sees_training_data=sees_training_data)
    return Classifier(document).run(table, parse_options(options), context)


@pytest.mark.parametrize(
    ("document", "terms"),
    [
        (linear(3), ["age", "mail"]),
        (linear(3) | {"rule": "pairwise"}, ["age", "mail"]),
        (
            linear(9, type="polynomial", degree=2),
            ["age", "mail", "age^2", "age*mail", "mail^2", "mail*mail"],
        ),
        (linear(3, type="terms", terms=["x1*x2", "cos(x3)", "x1*x3"]), ["age*mail", "cos(mail)"]),
        (linear(3, type="rbf", centers=ROWS, gamma=0.1), ["rbf"]),
    ],
)
def test_contributions_name_no_category_and_no_centre(document, terms):
    (public,), (full,) = (ask(document, sees, include="explanation").explanation for sees in (0, 1))
    assert public["terms"] == [*terms, "1"]
    assert np.sum(public["contributions"], 1) == pytest.approx(np.sum(full["contributions"], 1))


def test_neighbours_are_only_labels():
    assert ask(KNN, include="explanation").explanation == [
        {"neighbors": [{"label": "a"}, {"label": "b"}]}
    ]
    for document in (PROTOTYPES, CENTROIDS):
        assert ask(document, include="explanation").explanation == [{"prototype": {"label": "b"}}]


def test_weighted_votes_do_not_give_the_distance():
    weighted = KNN | {"weighting": "distance"}
    assert ask(weighted | {"k": 1}, True, include="scores").scores.tolist() == [[0, 2]]
    assert ask(weighted | {"k": 1}, include="scores").scores.tolist() == [[0, 1]]
    public, full = (ask(weighted, sees, include=["scores", "probabilities"]) for sees in (0, 1))
    assert public.scores == pytest.approx(2 * full.probabilities)
    assert public.probabilities == pytest.approx(full.probabilities)


def test_distances_to_prototypes_are_refused_but_not_those_to_means():
    with pytest.raises(ForbiddenError, match="scores are distances"):
        ask(PROTOTYPES, include="scores")
    assert ask(PROTOTYPES, True, include="scores").scores[0, 1] == 0.5
    assert ask(CENTROIDS, include="scores").scores[0, 1] == 0.5
    for document in (CENTROIDS, GAUSSIANS):
        assert ask(document, reject={"max_distance": 0.4}).labels == [None]


@pytest.mark.parametrize("document", [KNN, PROTOTYPES])
def test_only_the_models_own_distance_limit_applies(document):
    limited = document | {"reject": {"max_distance": 0.4}}
    for model in (document, limited):
        with pytest.raises(ForbiddenError, match="max_distance"):
            ask(model, reject={"max_distance": 0.6})
    assert ask(limited).labels == ask(limited, reject={"max_distance": 0.4}).labels == [None]
    assert ask(limited, reject={}).labels == ["b"]
    assert ask(limited, True, reject={"max_distance": 0.6}).labels == ["b"]
