"""The reasons of a text are its words."""

import math

import pytest

from decisor import Classifier, fit
from decisor.classify_options import Options
from decisor.errors import LimitError
from decisor.limits import Limits, RequestContext
from decisor.table import as_table

WORDS = {"unit": "word", "sizes": [1, 1], "count": "raw", "norm": "none"}
SPAM = {
    "kind": "linear",
    "classes": ["spam", "ham"],
    "rule": "two_class",
    "link": "logistic",
    "features": [
        {"name": "body", "type": "text", "ngrams": [WORDS | {"terms": ["free", "lunch", "win"]}]},
        "links",
    ],
    "weights": [[2, -1, 3, 0.5, 0]],
}
TEXTS = ["my card is lost", "i lost my card", "card stolen today", "someone stole my card"]
TEXTS += ["refund my order", "i want a refund", "money back for my order", "refund please"]
LABELS = ["card"] * 4 + ["refund"] * 4


def test_words_rank_beside_other_features_and_point_into_the_text_as_sent():
    row = {"body": "😀 Free lunch, FREE! Win", "links": 7}
    assert Classifier(SPAM).classify([row], include=["reasons"]).reasons == [
        [
            {"feature": "body", "value": "Free", "effect": 4, "spans": [[2, 6], [14, 18]]},
            {"feature": "links", "value": 7, "effect": 3.5},
            {"feature": "body", "value": "Win", "effect": 3, "spans": [[20, 23]]},
        ]
    ]


def test_the_words_that_count_are_found_in_a_long_text_within_the_limit():
    table = as_table([{"body": " ".join(f"w{n}" for n in range(1500)) + " win free", "links": 0}])
    model, options = Classifier(SPAM), Options(include=["reasons"])
    (found,) = model.run(table, options).reasons
    assert [(each["value"], each["effect"]) for each in found] == [("win", 3), ("free", 2)]
    with pytest.raises(LimitError, match="less text"):
        model.run(table, options, RequestContext(Limits(work=2 * 10**8)))


def test_an_effect_is_the_change_in_log_odds_when_the_word_is_unknown():
    model = Classifier(
        fit([[text] for text in TEXTS], LABELS, method="logistic", folds=0, types={"x1": "text"})
    )
    result = model.classify(["my lost card", "my жзик card"], include=["reasons", "probabilities"])
    with_word, without = (math.log(p[0] / p[1]) for p in result.probabilities)
    effects = {each["value"]: each["effect"] for each in result.reasons[0]}
    assert effects["lost"] == pytest.approx(with_word - without, 1e-5)


@pytest.mark.parametrize("method", ["svm", "centroid"])
def test_what_the_model_never_saw_is_no_reason(method):
    model = Classifier(fit(TEXTS, LABELS, method=method, types={"x1": "text"}))
    strange = ["😀😀", "包裹", "พัสดุ", "€€", "ж,ю"]
    texts = [f"{each} {known}" for each in strange for known in ("card", "refund")]
    found = model.classify(texts, include=["reasons"]).reasons
    assert [[each["value"] for each in row] for row in found] == [["card"], ["refund"]] * 5


@pytest.mark.parametrize("method", ["knn", "centroid"])
def test_neighbours_give_words_and_examples_that_can_be_recognised(method):
    rows = [{"ticket": f"t{n}", "body": text} for n, text in enumerate(TEXTS)]
    model = Classifier(
        fit(rows, LABELS, method=method, folds=0, types={"body": "text"}, id="ticket")
    )
    result = model.classify(["i want a refund", "refund"], include=["reasons"])
    assert all("refund" in [each["value"] for each in row] for row in result.reasons)
    if method == "knn":
        nearest = result.similar[0][0]
        assert (nearest["id"], "refund" in nearest["words"]) == ("t5", True)
    else:
        assert result.similar is None
