"""`loss` and `priors` by class name, in documents and as options."""

import numpy as np
import pytest

from decisor.classifier import Classifier
from decisor.classify_options import Options
from decisor.errors import InvalidError, LimitError
from decisor.limits import Limits, RequestContext
from decisor.table import as_table
from tests.support.app import serving


def given(classes, **fields):
    """A model whose samples are the classes' likelihoods."""
    return {"kind": "bayes", "classes": classes, "likelihood": {"type": "given"}, **fields}


@pytest.mark.parametrize(
    ("classes", "first", "second"),
    [
        (["good", "bad"], "good", "bad"),
        ([7, 0], "7", "0"),
        ([7, 0], np.int64(7), 0),
        ([True, False], "true", "false"),
        ([True, False], True, False),
    ],
)
def test_names_give_the_same_model_and_answers_as_arrays(classes, first, second):
    named = {"loss": {second: {first: 5}}, "priors": {second: 0.25, first: 0.75}}
    stored = Classifier(given(classes, **named)).document.plain()
    assert (stored["loss"].tolist(), stored["priors"].tolist()) == ([[0, 1], [5, 0]], [0.75, 0.25])
    result = Classifier(given(classes)).classify([[0.5, 0.5]], include=["scores"], **named)
    assert result.labels == [classes[1]]
    np.testing.assert_allclose(result.scores, [[1.25, 0.75]])


def test_names_follow_classes_that_come_from_labels():
    model = {"kind": "knn", "k": 1, "samples": [[0], [1], [2]], "labels": ["c", "a", "b"]}
    loss = Classifier(model | {"loss": {"C": {"a": 9, "c": -1}}}).document.loss
    assert loss.tolist() == [[0, 1, 1], [1, 0, 1], [9, 1, -1]]


@pytest.mark.parametrize(
    ("fields", "place", "words"),
    [
        ({"loss": {"poor": {"good": 5}}}, "/loss/poor", "not a class. Use 'good', 'bad'"),
        ({"loss": {"bad": {"god": 5}}}, "/loss/bad/god", "not a class"),
        ({"loss": {"bad": 5}}, "/loss/bad", "by decided class"),
        ({"loss": {"bad": {"good": "5"}}}, "/loss/bad/good", "finite number"),
        ({"loss": {"bad": {"good": np.nan}}}, "/loss/bad/good", "finite number"),
        ({"priors": {"bad": 1}}, "/priors", "none for 'good'"),
        ({"priors": {"bad": 2, "good": -1}}, "/priors/bad", "between 0 and 1"),
        ({"priors": {"bad": 0.2, "good": 0.2}}, "/priors", "sum to 1"),
    ],
)
def test_faults_are_named(fields, place, words):
    classes = ["good", "bad"]
    with pytest.raises(InvalidError, match=words) as stored:
        Classifier(given(classes, **fields))
    with pytest.raises(InvalidError, match=words) as asked:
        Classifier(given(classes)).classify([[0.5, 0.5]], **fields)
    assert (stored.value.code, asked.value.code) == ("invalid_model", "invalid_option")
    assert stored.value.errors[0]["pointer"] == asked.value.errors[0]["pointer"] == place


def test_a_short_loss_cannot_ask_for_a_matrix_past_the_limit():
    model, options = Classifier(given(list(range(100)))), Options(loss={})
    assert model.answer_bytes(1, options) > 16 * 100**2
    with pytest.raises(LimitError, match="loss matrix"):
        model.run(as_table(np.ones((1, 100))), options, RequestContext(Limits(answer_bytes=10**5)))


def test_over_http_a_patch_replaces_the_whole_loss(tmp_path):
    with serving(tmp_path) as http:
        http.put("/models/m", json=given(["good", "bad"], loss={"good": {"bad": 3}}))
        assert http.get("/models/m").json()["loss"] == [[0, 3], [1, 0]]
        http.patch("/models/m", json={"loss": {"bad": {"good": 5}}})
        assert http.get("/models/m").json()["loss"] == [[0, 1], [5, 0]]
        body = {"samples": [[0.7, 0.3]]}
        assert http.post("/models/m/classify", json=body).json()["labels"] == ["bad"]
        answer = http.post("/models/m/classify", json=body, params={"loss": '{"bad":{"good":2}}'})
        assert answer.json()["labels"] == ["good"]


def test_only_options_without_arrays_share_a_key():
    assert Options(reject={"cost": 1}).key == Options(reject={"cost": 1}).key
    assert len({Options().key, Options(reject={}).key, Options(resolve=False).key}) == 3
    assert Options(loss={}).key is Options(priors=[0.5, 0.5]).key is None
