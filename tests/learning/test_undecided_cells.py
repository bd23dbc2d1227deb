"""An undecided row names its cell, and `on_error=undecided` keeps the other rows' answers."""

import struct

import orjson
import pytest

from decisor.classifier import Classifier
from decisor.classify_options import Options
from decisor.errors import InvalidError
from decisor.features.samples import Samples
from decisor.table import as_table

DOCUMENT = {
    "kind": "linear",
    "rule": "two_class",
    "classes": ["yes", "no"],
    "features": ["size", {"name": "plan", "categories": ["free", "paid"]}],
    "weights": [[1, 0, 0, 0]],
}
MODEL, LENIENT = Classifier(DOCUMENT), Options(on_error="undecided")
ROWS = [
    [1, "free"],
    [None, "free"],
    [1, "trial"],
    ["big", "paid"],
    [1, ["free"]],
    [-1, "paid"],
    [1],
]
CAUSES = [
    (1, "missing_value", "size", None),
    (2, "unknown_category", "plan", "trial"),
    (3, "invalid_value", "size", "big"),
    (4, "invalid_value", "plan", "a list"),
    (6, "invalid_value", None, None),
]


def causes(undecided):
    return [(u["row"], u["reason"], u.get("feature"), u.get("value")) for u in undecided]


@pytest.mark.parametrize("copies", [1, 12_000])
def test_each_row_names_its_feature_and_value(copies):
    result = MODEL.classify(ROWS * copies, on_error="undecided")
    assert result.labels == ["yes", None, None, None, None, "no", None] * copies
    expected = [(7 * copy + row, *rest) for copy in range(copies) for row, *rest in CAUSES]
    assert causes(result.undecided) == expected
    with pytest.raises(InvalidError, match=r"Row 3.*Row 4"):
        MODEL.classify(ROWS[:6] * copies)


def test_callers_who_share_a_batch_see_only_their_own_cells():
    tables = [as_table(rows, keep_ragged=True) for rows in (ROWS[:3], ROWS[2:], ROWS)]
    joined = Samples.join([MODEL.read(table, LENIENT) for table in tables])
    results = MODEL.run_samples(joined, LENIENT).split(table.rows for table in tables)
    for table, result in zip(tables, results, strict=True):
        assert result.undecided == MODEL.run(table, LENIENT).undecided


def test_a_bad_last_line_costs_only_its_own_answer(http, send):
    http.put("/models/m", json=DOCUMENT)
    saved = "size,plan,label\n" + "1,free,yes\n" * 5000 + "1o,free,yes\n1,free,yes,,7\n"
    send("m/classify", saved, (400, 422))
    answer = send("m/classify", saved, on_error="undecided")
    assert answer["labels"] == ["yes"] * 5000 + [None] * 2
    expected = [(5000, "invalid_value", "size", "1o"), (5001, "invalid_value", None, None)]
    assert causes(answer["undecided"]) == expected
    report = send("m/evaluate", saved, on_error="undecided")
    assert (report["correct"], report["reasons"]) == (5000, {"invalid_value": 2})


def test_on_error_is_a_parameter_of_the_inference_protocol(http):
    http.put("/models/m", json=DOCUMENT | {"features": ["a", "b", "c"]})
    tensor = {"name": "x", "datatype": "FP64", "shape": [2, 3]}

    head = orjson.dumps(
        {
            "inputs": [tensor | {"parameters": {"binary_data_size": 48}}],
            "outputs": [{"name": "reason"}],
            "parameters": {"on_error": "undecided"},
        }
    )
    body = head + struct.pack("<6d", 1, 0, 0, float("inf"), 0, 0)
    headers = {"Inference-Header-Content-Length": str(len(head))}
    answer = http.post("/v2/models/m/infer", content=body, headers=headers).json()
    assert answer["outputs"][0]["data"] == ["", "invalid_value"]
