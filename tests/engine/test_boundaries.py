import json
import math

import numpy as np
import pytest

from decisor import Classifier
from decisor.errors import InvalidError, LimitError
from decisor.limits import Limits
from tests.support.models import Maker
from tests.support.needs import ROOT


def example(name, **changes):
    return json.loads((ROOT / "examples" / f"{name}.json").read_text()) | changes


def equations(model):
    return [(*line["between"], line["equation"]) for line in Classifier(model).boundaries()]


def test_the_worked_examples():
    assert equations(example("argmax")) == [
        ("W1", "W2", "-2*x1 + 1 = 0"),
        ("W1", "W3", "-x1 + 2*x2 = 0"),
        ("W2", "W3", "x1 + 2*x2 - 1 = 0"),
    ]
    assert equations(example("regions"))[1] == ("W2", None, "x1 + x2 - 5 = 0")
    assert equations(example("pairwise"))[2] == ("W2", "W3", "-x1 + x2 = 0")
    assert equations(example("circle")) == [("in", "out", "-x1^2 - x2^2 + 4 = 0")]
    assert equations(example("wave")) == [("above", "below", "x2 - (sin(x1) - x1^2/10) = 0")]
    assert equations(example("bayes")) == [("W1", "W2", "-2*x1 + 2 = 0")]


def test_names_units_and_categories_are_the_users():
    age = {"name": "age", "center": 40, "scale": 10}
    features = [age, {"name": "plan", "categories": ["free", "paid"]}]
    model = example("two-class", features=features, weights=[[1, 0, 2, -1]])
    assert Classifier(model).boundaries() == [
        {
            "between": ["W1", "W2"],
            "terms": ["age", "[plan=free]", "[plan=paid]", "1"],
            "weights": [0.1, 0, 2, -5],
            "equation": "0.1*age + 2*[plan=paid] - 5 = 0",
        }
    ]


def test_a_loss_moves_the_boundary():
    (line,) = Classifier(example("bayes", loss=[[0, 1], [5, 0]])).boundaries()
    assert -line["weights"][1] / line["weights"][0] == pytest.approx(1 - math.log(5) / 2)


@pytest.mark.parametrize(
    "form", ["two_class", "argmax", "polynomial", "terms", "rbf", "covariance", "multinomial"]
)
def test_an_equation_evaluates_to_the_log_odds_of_its_classes(form):
    maker = Maker(form, "plain")
    stakes = np.arange(1.0, maker.count + 1)
    features = [{"name": name, "center": -i, "scale": i + 0.5} for i, name in enumerate("abc")]
    loss = stakes[:, None] * (1 - np.eye(maker.count)) + 1
    classifier = Classifier(maker.model | {"features": features, "loss": loss})
    rows = np.array(maker.rows(10))
    odds = np.log(classifier.classify(rows, include=["probabilities"]).probabilities * stakes)
    names = vars(np) | dict(zip("abc", rows.T, strict=True))
    for line in classifier.boundaries():
        first, second = map(classifier.classes.index, line["between"])
        found = eval(line["equation"].removesuffix(" = 0").replace("^", "**"), names)
        np.testing.assert_allclose(found, odds[:, first] - odds[:, second], atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        example("mixture"),
        example("weather"),
        example("argmax", link="logistic", loss=[[0, 1, 4], [1, 0, 1], [4, 1, 0]]),
        example("bayes", loss=[[1, 0], [0, 1]]),
    ],
)
def test_curved_boundaries_are_refused(model):
    with pytest.raises(InvalidError) as refusal:
        Classifier(model).boundaries()
    assert refusal.value.code == "no_boundaries"


def test_a_class_that_never_wins_has_no_boundary():
    model = Maker("covariance", "plain").model | {"priors": [0.5, 0, 0.5]}
    assert [line[:2] for line in equations(model)] == [("c0", "c2")]


def test_too_many_pairs_are_refused():
    model = {"kind": "linear", "classes": list(range(5000)), "weights": np.ones((5000, 3))}
    with pytest.raises(LimitError, match="ANSWER_BYTES"):
        Classifier(model).boundaries(Limits())
