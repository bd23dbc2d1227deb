"""A feature type defined outside the package works throughout, as do the scorers' input forms."""

from collections import Counter
from typing import Literal
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import decisor
from decisor.engine.result import Reason
from decisor.engine.scorer import Block
from decisor.engine.sparse import SparseRows
from decisor.errors import InvalidError
from decisor.features import FEATURE_TYPES, input_types
from decisor.features.dataset import Learned, TrainingColumns
from decisor.features.protocol import Feature, GroupEncoder, Layout, State, frobenius
from decisor.models import parse_document
from decisor.models.document import visible_summary
from decisor.table import as_table


class Tags(Feature):
    """Text such as `#a#b`: its length, the code of its first tag, and sparse counts of tags."""

    type: Literal["tags"] = "tags"
    tags: list[str]

    @property
    def layout(self):
        return Layout(dense=1, coded=(len(self.tags) + 1,), sparse=len(self.tags))

    def check(self, *path):
        assert self.tags

    @classmethod
    def encoder(cls, features):
        return TagsEncoder(features)

    def column_names(self):
        return [f"{self.name}{index}" for index in range(self.width)]

    def replacement(self, state):
        return "(other)"

    @classmethod
    def input_type(cls, name, summary):
        return str, ()


def texts(table, columns):
    cells = [table.cells(column) for column in columns]
    return np.array([np.array(each.levels, object)[each.codes] for each in cells]).T


class TagsEncoder(GroupEncoder):
    def __init__(self, features):
        self.known = [feature.tags for feature in features]

    def read(self, table, columns, checked):
        return texts(table, columns)

    def encode(self, values):
        rows = [[text.split("#")[1:] for text in row] for row in values]
        pairs = [list(zip(row, self.known, strict=True)) for row in rows]
        x = np.array([[len(tags) for tags in row] for row in rows], float)
        codes = np.array([[[*k, t[0]].index(t[0]) for t, k in row] for row in pairs])
        counts = [[Counter(t)[tag] for t, k in row for tag in k] for row in pairs]
        states = (codes == list(map(len, self.known))) * np.uint8(State.POOLED)
        return Block(
            x, frobenius(x), codes.T, sparse=SparseRows.from_dense(np.array(counts, float))
        ), states


class TagsColumns(TrainingColumns):
    feature = Tags

    @classmethod
    def recognises(cls, table, column):
        return str(table.cells(column).levels[0]).startswith("#")

    @classmethod
    def read(cls, table, candidates, rows):
        values = texts(table, [each.column for each in candidates])
        return cls(list(candidates), values if rows is None else values[rows], [False]), {}

    def learn(self, wanted, notes):
        found = (sorted(set("".join(column).split("#")[1:])) for column in self.values.T)
        return [Learned({"type": "tags", "tags": tags}, {}) for tags in found]


@pytest.fixture
def tags():
    with patch.dict(FEATURE_TYPES, {"tags": TagsColumns} | FEATURE_TYPES, clear=True):
        yield


def document(features, width):
    weights = np.zeros((2, width + 1))
    model = {"kind": "linear", "rule": "argmax", "classes": [0, 1], "weights": weights}
    return parse_document(model | {"features": features})


PLAN = {"name": "plan", "categories": ["free", "paid"]}


def test_columns_of_every_form_keep_the_order_of_the_features(tags):
    topic = {"name": "topic", "type": "tags", "tags": ["a", "b"]}
    features = ["x", topic, PLAN, {"name": "y", "center": 1}, topic | {"name": "more"}]
    encoder = document(features, 16).encoder()
    samples = encoder.read(as_table([[7, "#b#b#a", "paid", 9, "#z"]]), ())
    x, _ = encoder.encode(samples)
    assert x.tolist() == [[7, 3, 0, 1, 0, 1, 2, 0, 1, 8, 1, 0, 0, 1, 0, 0]]

    block, _ = encoder.block(samples, slice(None), encoder.input_form("sparse"))
    assert block.x.tolist() == x[:, encoder.numeric_columns].tolist() == [[7, 3, 8, 1]]
    assert block.codes.tolist() == [[1], [1], [2]]
    assert block.sparse.toarray().tolist() == x[:, encoder.sparse_columns].tolist()


def test_a_new_type_is_recognised_fitted_summarised_and_classified(tags):
    frame = pd.DataFrame({"size": [1.0, 2, 3, 4] * 10, "topic": ["#a#c", "#b#c"] * 20})
    fitted = decisor.fit(frame, ["A", "B"] * 20, method="centroid")
    assert fitted["features"][1] == {"name": "topic", "type": "tags", "tags": ["a", "b", "c"]}
    model = decisor.Classifier(fitted)
    result = model.classify([[2.5, "#a"], [2.5, "#b"], [2.5, "#new#b#b"]])
    assert result.labels == ["A", "B", "B"]
    assert result.filled == [{"row": 2, "feature": "topic", "value": "(other)"}]
    summary = model.document.summary()
    assert summary["types"] == {"size": "number", "topic": "tags"}
    assert input_types(summary) == [(float, ()), (str, ())]


def test_a_scorer_may_take_missing_values_and_unknown_categories():
    encoder = document(["x", "y", PLAN], 4).encoder()
    form = encoder.input_form("coded", takes_missing=[0, 2], takes_unknown=[2])
    records = [
        {"x": None, "y": 1, "plan": None},
        {"x": 2, "y": None, "plan": "free"},
        {"x": 3, "y": 4, "plan": "trial"},
        {"y": 5, "plan": "free"},
    ]
    block, (reasons, _, _) = encoder.block(encoder.read(as_table(records), ()), slice(None), form)
    assert reasons.tolist() == [0, Reason.MISSING_VALUE, 0, Reason.MISSING_VALUE]
    np.testing.assert_array_equal(block.x, [[np.nan, 1], [3, 4]])
    assert block.codes.tolist() == [[-1, -2]]
    infinite = encoder.read(as_table([[np.inf, 1, "free"]]), (), check=False)
    with pytest.raises(InvalidError, match="infinite"):
        encoder.block(infinite, slice(None), form)


def test_type_is_optional_and_is_never_added():
    features = [{"name": "x", "type": "number"}, PLAN | {"center": None}, {"name": "y"}]
    assert document(features, 4).plain()["features"] == [features[0], PLAN, {"name": "y"}]
    (stored,) = document([{"fill": "free"} | PLAN], 2).plain()["features"]
    assert list(stored) == ["name", "categories", "fill"]  # the order of 0.1.0


@pytest.mark.parametrize(
    ("feature", "field", "words"),
    [
        ({"type": "colour"}, "type", "one of .*number, .*category"),
        ({"type": "category"}, "categories", "required"),
        ({"type": "number", "categories": [1]}, "categories", "does not apply"),
        ({"centre": 1}, "centre", "Unknown field"),
    ],
)
def test_faults_in_a_feature_are_named(feature, field, words):
    with pytest.raises(InvalidError, match=words) as refusal:
        document([{"name": "x"} | feature], 1)
    assert refusal.value.errors[0]["pointer"] == f"/features/0/{field}"


def test_categories_are_shown_only_to_callers_who_may_see_training_data():
    summary = document(["x", PLAN], 3).summary()
    stored_by_0_1_0 = {key: value for key, value in summary.items() if key != "types"}
    for stored in (summary, stored_by_0_1_0):
        assert visible_summary(stored, True) == summary
        assert visible_summary(stored, False) == summary | {"categories": {}, "author": None}
        assert input_types(stored) == [(float, ()), (str, ())]


def test_integer_categories_are_learned_as_themselves():
    frame = pd.DataFrame({"plan": [1, 2, 3] * 4})
    fitted = decisor.fit(frame, ["a", "b", "c"] * 4, categorical=["plan"], method="naive_bayes")
    assert decisor.Classifier(fitted).classify([[1], [2], [3]]).labels == ["a", "b", "c"]


def test_a_fit_takes_the_type_given_in_features():
    frame = pd.DataFrame({"plan": [1, 2, 3] * 4})
    typed = [{"name": "plan", "type": "category"}]
    fitted = decisor.fit(frame, ["a", "b", "a"] * 4, features=typed, method="naive_bayes")
    assert fitted["features"] == [typed[0] | {"categories": [1, 2, 3]}]
    with pytest.raises(InvalidError, match="/features/0/center: This does not apply"):
        decisor.fit(
            [["u"], ["v"]] * 4, [0, 1] * 4, features=[{"name": "p", "center": 1}], method="lda"
        )
