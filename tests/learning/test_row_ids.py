"""The ids of training rows, and a model without one of its rows."""

import json

import numpy as np
import pytest

from decisor import Classifier, fit
from decisor.errors import InvalidError, NotFoundError
from decisor.learning import plain_json
from decisor.learning.evaluation import evaluate
from decisor.learning.examples import add_examples
from decisor.learning.forgetting import without_example
from decisor.limits import NO_LIMITS
from decisor.table import as_table


def people(count=60):
    random = np.random.default_rng(0)
    return [
        {
            "who": f"p{n}",
            "x": float(random.normal(n % 2 * 3)),
            "town": ["bath", "leeds", "york"][n % 3],
            "label": "ab"[n % 2],
        }
        for n in range(count)
    ]


def nearest(document, rows):
    explained = Classifier(document).classify(rows, include="explanation").explanation
    return [each["neighbors"][0]["id"] for each in explained]


def added(document, rows, id_name=None):
    model = Classifier(document).document
    return add_examples(model, as_table(rows), None, None, NO_LIMITS, id_name)


def forget(document, example_id):
    return plain_json(without_example(Classifier(document).document, example_id)[0])


def test_each_row_is_its_own_nearest_neighbour():
    rows = people()
    rows[7]["label"] = None
    document = fit(rows, method="knn", k=1, id="who", label="label")
    del rows[7]
    assert Classifier(document).features == ["x", "town"]
    assert nearest(document, rows) == [row["who"] for row in rows]


def test_ids_stay_with_their_rows_when_cosine_leaves_some_out():
    points = [(1, 0), (0, 0), (0, 1), (0, 0), (-1, 1), (1, 3)]
    rows = [{"n": n, "x": x, "y": y, "label": "ab"[n % 2]} for n, (x, y) in enumerate(points)]
    document = fit(rows, method="knn", k=1, metric="cosine", scale=False, id="n", label="label")
    assert nearest(document, [rows[n] for n in (0, 2, 4, 5)]) == ["0", "2", "4", "5"]


@pytest.mark.parametrize(
    ("column", "message"), [("nobody", "no column"), ("label", "label column")]
)
def test_a_wrong_id_column_is_refused(column, message):
    with pytest.raises(InvalidError, match=message):
        fit(people(), method="knn", id=column, label="label")


def test_a_row_without_an_id_is_refused():
    rows = people()
    rows[3]["who"] = None
    with pytest.raises(InvalidError, match=r"Row 3.*an id must have"):
        fit(rows, method="knn", id="who", label="label")


def test_examples_take_ids_from_the_fits_column_or_a_named_one():
    document = fit(people(), method="knn", k=1, id="who", label="label")
    row = {"x": 50, "town": "bath", "label": "a"}
    assert nearest(added(document, [row | {"who": "new"}]).document, [row]) == ["new"]
    assert nearest(added(document, [row | {"key": 7}], "key").document, [row]) == ["7"]
    nameless = added(document, [row])
    assert (nearest(nameless.document, [row]), "no ids" in nameless.notes[-1]) == ([None], True)


def test_a_model_without_a_row_is_the_one_that_never_had_it():
    rows, odd = people(), {"who": "odd", "x": 1.5, "town": "hull", "label": "c"}
    options = {"method": "knn", "k": 3, "id": "who", "label": "label", "scale": False}
    with_it = fit([*rows[:9], odd, *rows[9:], odd], **options, loss={"a": {"b": 4}})
    never, forgotten = fit(rows, **options, loss={"a": {"b": 4}}), forget(with_it, "odd")
    assert "hull" in json.dumps(with_it)
    assert "hull" not in json.dumps(forgotten)
    for field in ("classes", "features", "samples", "labels", "ids", "loss"):
        assert forgotten[field] == never[field]
    drift = evaluate(Classifier(forgotten), as_table(rows * 20))["drift"]
    assert [each["drifted"] for each in drift] == [False, False]
    with pytest.raises(NotFoundError, match="no example"):
        forget(forgotten, "odd")


def test_the_words_that_only_a_row_had_go_with_it():
    texts = ["my card was lost", "i lost my card today", "where is my refund", "no refund came"]
    rows = [{"n": n, "body": texts[n % 4], "label": "ccrr"[n % 4]} for n in range(12)]
    before = fit(rows, method="knn", k=1, id="n", label="label", types={"body": "text"})
    secret = {"n": "z", "body": "my card belongs to zxqvyk", "label": "c"}
    grown = plain_json(added(before, [secret]).document)
    assert "zxqvyk" in json.dumps(grown)
    assert nearest(grown, [secret]) == ["z"]
    assert forget(grown, "z") == before


@pytest.mark.parametrize(
    ("method", "message"),
    [("kernel", "cannot be taken out singly"), ("lda", "no examples"), ("centroid", "no examples")],
)
def test_other_models_name_the_refit(method, message):
    document = fit(people(), method=method, id="who", label="label")
    with pytest.raises(InvalidError, match=rf"{message}.*Fit it again with method={method}"):
        forget(document, "p1")


def test_fitted_prototypes_need_a_refit_to_forget_a_row():
    rows = people()
    document = fit(rows, method="prototypes", id="who", label="label")
    with pytest.raises(NotFoundError, match="To forget a row, fit it again"):
        forget(document, rows[0]["who"])
