import numpy as np
import pytest

from decisor import Classifier
from decisor.errors import InvalidError, LimitError
from decisor.limits import Limits
from decisor.models import parse_document
from tests.support.trees import document, exact_scores, random_tree, stump, tree

FEATURES = ["age", {"name": "plan", "categories": ["free", "paid"]}]
GOOD = tree([1, 2, 3], [0, 1], [6, 0], [1, -1], [-3, -2], categories=[[0]], adds_to="b")


def place_of_fault(model):
    with pytest.raises(InvalidError) as caught:
        parse_document(model)
    assert caught.value.code == "invalid_model"
    return caught.value.errors[0]["pointer"]


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"left": [0, -1]}, "left/0"),
        ({"right": [-3, 0]}, "right/1"),
        ({"right": [-3, 1]}, "right/1"),
        ({"left": [2, -1]}, "left/0"),
        ({"left": [1, -4]}, "left/1"),
        ({"left": [1.5, -1]}, "left/0"),
        ({"left": [2**32 + 1, -1]}, "left/0"),
        ({"left": [1]}, "left"),
        ({"left": [[1, -1]]}, "left"),
        ({"left": [-1, -1]}, "feature/1"),
        ({"right": [1, -2]}, "feature/1"),
        ({"feature": [2, 1]}, "feature/0"),
        ({"feature": [-1, 1]}, "feature/0"),
        ({"threshold": [None, 0]}, "threshold/0"),
        ({"missing": "L"}, "missing"),
        ({"missing": "Lé"}, "missing"),
        ({"categories": None}, "categories"),
        ({"categories": [[2]]}, "categories/0"),
        ({"categories": [[-1]]}, "categories/0/0"),
        ({"leaves": []}, "leaves"),
        ({"leaves": [1, 2, 1e200]}, "leaves/2"),
        ({"leaves": [[1, 2]] * 3}, "leaves"),
        ({"adds_to": None}, "leaves"),
        ({"adds_to": None, "leaves": [[1, 2, 3]] * 3}, "leaves"),
        ({"adds_to": "c"}, "adds_to"),
        ({"adds_to": 1.5}, "adds_to"),
    ],
)
def test_a_malformed_tree_is_refused_at_its_place(change, place):
    model = document(GOOD, GOOD | change, features=FEATURES)
    assert place_of_fault(model) == f"/trees/1/{place}"


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"trees": []}, "/trees"),
        ({"base": [0]}, "/base"),
        ({"combine": "average", "link": "logistic"}, "/link"),
        ({"combine": "average"}, "/trees/0/adds_to"),
        ({"combine": "average", "trees": [tree([[0.5, 0.6]])]}, "/trees/0/leaves/0"),
        ({"features": [{"name": "age", "scale": 2}, FEATURES[1]]}, "/features"),
        (
            {"treat_as_missing": [{"feature": 1, "low": 0, "high": 0}]},
            "/treat_as_missing/0/feature",
        ),
        ({"treat_as_missing": [{"feature": 0, "low": 1, "high": 0}]}, "/treat_as_missing/0/low"),
        ({"integer_codes": [{"feature": 2, "count": 3}]}, "/integer_codes/0/feature"),
        ({"loss": [[0, 1], [1, 0]]}, "/loss"),
    ],
)
def test_settings_that_do_not_fit_are_refused(change, place):
    assert place_of_fault(document(GOOD, features=FEATURES) | change) == place


def test_limits_hold_before_anything_is_compiled():
    sets = stump(0, 0, [0, 1], categories=[[0]], adds_to="a")
    with pytest.raises(LimitError, match="DECISOR_MAX_CELLS"):
        parse_document(document(sets, integer_codes=[{"feature": 0, "count": 2**31 - 1}]), Limits())
    with pytest.raises(LimitError, match="3 trees"):
        parse_document(document(GOOD, GOOD, GOOD, features=FEATURES), Limits(terms=2))


def test_a_changed_index_is_refused_or_scored_as_written():
    random, accepted = np.random.default_rng(0), 0
    rows = random.normal(scale=2, size=(40, 2)).tolist()
    for _ in range(300):
        each = random_tree(random, 4, [0, 0], 2)
        each[random.choice(["left", "right", "feature"])][random.integers(4)] = int(
            random.integers(-7, 6)
        )
        model = document(each, classes=[0, 1], features=["x", "y"])
        try:
            scores = Classifier(model).classify(rows, include=["scores"]).scores
        except InvalidError:
            continue
        accepted += 1
        assert scores.tolist() == [list(map(float, exact_scores(model, row))) for row in rows]
    assert 30 < accepted < 200
