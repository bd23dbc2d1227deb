"""Spellings of one category, the pool of rare ones, and columns that have thousands."""

# ruff: noqa: RUF001
import numpy as np
import pandas as pd
import pytest

import decisor
from decisor.learning.methods import METHODS

QUICK = {"method": "lda", "folds": 0}
GREEN = ["GREEN TEA", " green  tea ", "Green tea.", "Ｇｒｅｅｎ tea", "Green\xa0tea\u200b"]


def test_spellings_make_no_new_category_or_label(send):
    rows = [("Green tea", "Go"), ("Café", "Stop")] * 3 + [("CAFE\u0301", "stop.")]
    rows += [(cell, " GO") for cell in GREEN[:2]]
    fitted = send(
        "m/fit", pd.DataFrame(rows, columns=["drink", "label"]).to_csv(index=False), **QUICK
    )
    assert (fitted["categories"], fitted["classes"]) == (
        {"drink": ["Café", "Green tea"]},
        ["Go", "Stop"],
    )
    later = pd.DataFrame({"drink": GREEN, "label": "ｇｏ"})
    assert send("m/evaluate", later.to_csv(index=False))["accuracy"] == 1


def test_a_document_whose_categories_differ_only_in_spelling_keeps_its_answers():
    feature = {"name": "c", "categories": ["Red", "red", "red.", "Blue"]}
    document = {"kind": "linear", "rule": "argmax", "classes": [0, 1, 2, 3], "features": [feature]}
    model = decisor.Classifier(document | {"weights": np.eye(4, 5)})
    assert model.classify([["Red"], ["red"], ["red."], ["RED"], ["BLUE"]]).labels == [
        0,
        1,
        2,
        None,
        3,
    ]


def test_an_alphabet_keeps_its_cases():
    letters = [*"abcdefghijklm", *"ABCDEFGHIJKLM"]
    assert len(decisor.fit([[n] for n in range(26)] * 3, letters * 3, "knn")["classes"]) == 26


@pytest.mark.parametrize(
    ("labels", "classes", "rows"),
    [
        ("0,1.0,NA,1,?", [0, 1], 3),
        ("0,1,-,None,.", [0, 1], 2),
        ("None,Mild,-", ["-", "Mild", "None"], 3),
        ("true,false,NaN", ["false", "true"], 2),
        ("EU,NA,AS", ["AS", "EU", "NA"], 3),
    ],
)
def test_na_is_missing_among_numeric_labels_only(send, labels, classes, rows):
    saved = "x,label\n" + "".join(f"{n}.5,{each}\n" for n, each in enumerate(labels.split(",")))
    fitted = send("m/fit", saved, method="knn", k=1, folds=0)
    assert (fitted["classes"], fitted["rows"]) == (classes, rows)
    assert send("m/evaluate", saved)["correct"] == rows


@pytest.mark.parametrize(("spell", "pool"), [("town {}".format, "(other)"), (int, -1)])
def test_rare_categories_are_pooled_and_an_unseen_one_joins_them(spell, pool):
    towns = [spell(n) for n in [1, 2, 3] * 20 + list(range(100, 170))]
    frame = pd.DataFrame({"town": towns, "label": ["city"] * 60 + ["village"] * 70})
    document = decisor.fit(frame, method="logistic", categorical=["town"] * (pool == -1))
    assert document["features"][0]["categories"] == [*towns[:3], pool]
    result = decisor.Classifier(document).classify([[spell(2)], [spell(999)]])
    assert result.labels == ["city", "village"]
    assert result.filled == [{"row": 1, "feature": "town", "value": pool}]


def shops(rows, seed, count=1500):
    """The shop settles the label, and `clerk` is noise with as many categories."""
    random = np.random.default_rng(seed)
    shop, clerk = random.integers(0, count, (2, rows))
    labels = np.random.default_rng(0).integers(0, 3, count)[shop]
    return pd.DataFrame(
        {"shop": [f"s{n}" for n in shop], "clerk": [f"c{n}" for n in clerk], "label": labels}
    )


@pytest.mark.parametrize("method", METHODS)
def test_thousands_of_categories_are_used_by_every_method(method):
    document = decisor.fit(shops(9000, 1), method=method)
    model, later = decisor.Classifier(document), shops(500, 2)
    assert model.encoder.width == 6
    assert (np.array(model.classify(later, resolve=True).labels) == later["label"]).mean() > 0.9
    assert model.classify([["new", "c1"]]).filled == [
        {"row": 0, "feature": "shop", "value": "(other)"}
    ]


def test_examples_with_new_categories_join_the_pool_of_a_wide_column(send):
    frame = shops(3000, 1, 500).assign(clerk="c")
    send("near/fit", frame.to_csv(index=False), method="knn", folds=0)
    added = send("near/examples", "shop,clerk,label\nnew,d,1\n")
    assert added["notes"] == ["New categories of 'clerk': 'd'."]


def test_a_wide_column_of_noise_does_not_displace_a_real_feature(send):
    def table(seed):
        size = np.random.default_rng(seed).normal(size=4000)
        noisy = size + np.random.default_rng(seed + 9).normal(0, 0.5, 4000)
        frame = shops(4000, seed, 900).assign(size=size, label=noisy > 0)
        return frame.to_csv(index=False)

    fitted = send("m/fit", table(1), method="logistic")
    assert fitted["features"] == ["shop", "clerk", "size"]
    accuracy = send("m/evaluate", table(2))["accuracy"]  # the best possible is 0.852
    assert accuracy > 0.835
    assert fitted["report"]["accuracy"] == pytest.approx(accuracy, abs=0.025)


@pytest.mark.parametrize("method", ["logistic", "naive_bayes", "knn"])
@pytest.mark.parametrize("cells", [[1.0, 2.0, 3.0, None], ["a", "b", "a", None]])
def test_missing_values_can_be_learned_from(method, cells):
    document = decisor.fit(
        [[cell] for cell in cells] * 10, [0, 0, 0, 1] * 10, method, missing="learn"
    )
    assert decisor.Classifier(document).classify([[cell] for cell in cells]).labels == [0, 0, 0, 1]


def test_target_encoding_learns_nothing_from_the_other_rows_of_a_group():
    """Each subject has its own street and a random label, so the street tells nothing new."""
    random, subjects = np.random.default_rng(0), np.repeat(np.arange(400), 6)
    labels = random.integers(2, size=400)[subjects]
    rows = pd.DataFrame(
        {
            "subject": subjects,
            "street": [f"s{subject}" for subject in subjects],
            "size": random.normal(size=len(labels)) + labels,
        }
    )
    options = {"group": "subject", "types": {"street": "category"}}
    document = decisor.fit(rows, labels, "logistic", **options)
    assert len(document["features"][0]["values"]) > 400
    street, size, _ = document["weights"][0]
    assert abs(street) < abs(size) / 10


def test_typographic_signs_make_no_new_category():
    fitted = ["O\u2019Hare", "Wilkes\u2013Barre", "\u0130zmir"]
    model = decisor.Classifier(decisor.fit([[cell] for cell in fitted], [0, 1, 2], "centroid"))
    assert model.classify([["o'hare"], ["Wilkes-Barre"], ["izmir"]]).labels == [0, 1, 2]
