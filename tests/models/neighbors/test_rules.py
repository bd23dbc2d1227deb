"""The knn and distance kinds, on answers that are published or can be worked out by hand."""

import numpy as np
import pytest

from decisor.classifier import Classifier
from decisor.errors import InvalidError
from tests.support.needs import public_data


def knn(samples, labels, **settings):
    return Classifier({"kind": "knn", "samples": samples, "labels": list(labels), **settings})


def distance(prototypes, labels, **settings):
    model = {"kind": "distance", "prototypes": prototypes, "labels": list(labels)}
    return Classifier({**model, **settings})


def reasons(result):
    return {entry["row"]: entry["reason"] for entry in result.undecided}


@pytest.mark.parametrize("offset", [0, 1e9])
def test_optdigits_gives_the_published_counts(offset):
    train, test = (
        np.loadtxt(public_data(f"tables/optdigits_{part}.csv"), delimiter=",", skiprows=1)
        for part in ("train", "test")
    )
    right = []
    for k in range(1, 12):
        model = knn(train[:, :-1] + offset, train[:, -1].astype(int), k=k, ties="first")
        right.append((model.classify(test[:, :-1] + offset).labels == test[:, -1]).sum())
    assert right == [1761, 1750, 1758, 1754, 1759, 1757, 1755, 1755, 1756, 1753, 1759]


def test_decimals_that_are_level_as_written_are_a_tie():
    assert 5.2 - 5.1 != 5.3 - 5.2
    for model in knn([[5.1], [5.3]], "ab"), distance([[5.1], [5.3]], "ab"):
        assert reasons(model.classify([[5.2], [5.21]])) == {0: "tie"}


@pytest.mark.parametrize("ties", ["nearest", "first"])
def test_a_doubt_that_cannot_change_the_label_is_not_listed(ties):
    model = knn([[5.2], [5.21], [5.22], [5.23], [5.1], [5.3]], "bbbaab", k=5, ties=ties)
    result = model.classify([[5.2]], include=["scores"])
    assert (result.labels, result.undecided) == (["b"], [])


def test_large_integers_are_told_apart():
    model = knn([[1.7e15], [1.7e15 + 1], [1.7e15 + 2]], "aba")
    result = model.classify([[1.7e15 + 1]])
    assert (result.labels, result.undecided) == (["b"], [])


def test_an_exactly_tied_weighted_vote_goes_to_the_nearest():
    # 1/√2 against 1/√8 + 1/√8
    model = knn([[2, 2], [-2, 2], [1, 1]], "aab", k=3, weighting="distance")
    result = model.classify([[0, 0]], include=["scores"])
    assert (result.labels, result.undecided) == (["b"], [])
    assert result.scores[0] == pytest.approx([0.5**0.5, 0.5**0.5])


def test_copies_of_a_point_share_the_vote_by_their_numbers():
    model = knn([[0.1]] * 1000 + [[9.0]], "a" * 250 + "b" * 750 + "a", k=3)
    result = model.classify([[0.3]], include=["probabilities", "explanation"])
    assert result.probabilities.tolist() == [[0.25, 0.75]]
    assert result.explanation[0]["tied"] == 997


def test_parallel_examples_are_all_exact_matches_under_cosine():
    model = knn(
        [[1, 3], [7, 21], [3, 9], [1, 2]], "abba", k=4, metric="cosine", weighting="distance"
    )
    result = model.classify([[5, 15]], include=["scores"])
    assert (result.labels, result.undecided, result.scores.tolist()) == (["b"], [], [[1, 2]])


@pytest.mark.parametrize("build", [knn, distance])
@pytest.mark.parametrize("include", [[], ["scores", "explanation"]])
def test_a_row_without_a_distance_does_not_hide_a_tie(build, include):
    model = build([[1, 0], [0, 1]], "ab", metric="cosine")
    result = model.classify([[0, 0], [1, 1], [1, 2]], include=include)
    assert reasons(result) == {0: "out_of_range", 1: "tie"}
    assert result.labels[::2] == [None, "b"]

    model = build([[-1.5e308, 1e308], [-1.5e308, -1e308]], "ab")
    result = model.classify([[1.5e308, 0], [-1.5e308, 0], [-1.5e308, 1e308]], include=include)
    assert reasons(result) == {0: "out_of_range", 1: "tie"}
    assert result.labels[::2] == [None, "a"]


@pytest.mark.parametrize("build", [knn, distance])
@pytest.mark.parametrize("duplicates", [1, 4000])
def test_a_distance_equal_to_the_limit_is_not_an_outlier(build, duplicates):
    model = build([[0, 0], [50, 0]], "ab", reject={"max_distance": 5})
    result = model.classify([[3, 4], [3, 4.001], [50, 1]] * duplicates)
    assert result.labels == ["a", None, "b"] * duplicates
    assert set(reasons(result).values()) == {"outlier"}


def test_loss_and_rejection_use_the_vote_shares():
    model = knn([[0], [1], [2], [3], [4]], "aaabb", k=5)
    assert model.classify([[0]], loss=[[0, 1], [2, 0]]).labels == ["b"]
    assert model.classify([[0]], reject={"min_probability": 0.6}).undecided == []
    assert reasons(model.classify([[0]], reject={"min_probability": 0.61})) == {0: "low_confidence"}


def test_a_unanimous_weighted_vote_is_certain():
    model = knn([[0.1], [0.7], [9]], "aab", k=2, weighting="distance")
    assert model.classify([[0.3]], reject={"min_probability": 1}).undecided == []


def test_a_class_without_examples_gets_no_votes():
    model = knn([[0], [1]], "ac", classes=["c", "b", "a"])
    assert model.classify([[0]], include=["scores"]).scores.tolist() == [[0, 0, 1]]


def test_categories_are_compared_as_columns():
    features = [{"name": "colour", "categories": ["red", "blue"]}, {"name": "size", "scale": 10}]
    model = distance([[1, 0, 0], [0, 1, 1]], "ab", features=features, metric="manhattan")
    result = model.classify([{"size": 5, "colour": "blue"}], include=["scores", "explanation"])
    assert result.scores.tolist() == [[2.5, 0.5]]
    assert result.explanation == [{"prototype": {"index": 1, "label": "b", "distance": 0.5}}]


def test_the_boundary_of_two_prototypes_is_their_bisector():
    (boundary,) = distance([[0, 0], [6, 0]], "ab").boundaries()
    assert (boundary["between"], list(boundary["weights"])) == (["a", "b"], [-6, 0, 18])
    for model in distance([[0], [1], [2]], "aba"), distance([[0], [1]], "ab", metric="manhattan"):
        with pytest.raises(InvalidError, match="no equations"):
            model.boundaries()


@pytest.mark.parametrize(
    ("build", "labels", "settings", "pointer"),
    [
        (knn, "aba", {}, "/labels"),
        (knn, "aa", {}, "/labels"),
        (knn, "ab", {"k": 3}, "/k"),
        (knn, "ab", {"k": 0}, "/k"),
        (knn, "ab", {"classes": ["a", "c"]}, "/labels/1"),
        (knn, [True, False], {"classes": [0, 1]}, "/labels/0"),
        (knn, "ab", {"features": ["x", "y"]}, "/samples"),
        (knn, "ab", {"metric": "cosine"}, "/samples/1"),
        (knn, "ab", {"metric": "hamming"}, "/metric"),
        (distance, "ab", {"classes": ["a", "b", "c"]}, "/classes/2"),
        (distance, "ab", {"k": 1}, "/k"),
        (distance, "ab", {"loss": [[0, 1], [1, 0]]}, "/loss"),
    ],
)
def test_a_model_that_could_fail_is_refused(build, labels, settings, pointer):
    with pytest.raises(InvalidError) as refusal:
        build([[1], [0]], labels, **settings)
    assert refusal.value.errors[0]["pointer"] == pointer
