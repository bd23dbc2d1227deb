"""A column of lists is used as its numbers would be, in columns of their own."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import decisor
from decisor.errors import InvalidError

LABELS = [0, 1, 2] * 30
POINTS = np.random.default_rng(4).normal(size=(90, 5)) + 3 * np.eye(3, 5)[LABELS]
RECORDS = [{"kind": "ab"[row % 2], "embedding": point.tolist()} for row, point in enumerate(POINTS)]


@pytest.mark.parametrize("method", ["logistic", "qda", "naive_bayes", "knn", "boosting"])
def test_a_vector_gives_the_model_that_its_columns_give(method):
    flat = [[record["kind"], *record["embedding"]] for record in RECORDS]
    answers = [
        decisor.Classifier(decisor.fit(rows, LABELS, method)).classify(
            rows, include="probabilities"
        )
        for rows in (RECORDS, flat)
    ]
    np.testing.assert_allclose(*(each.probabilities for each in answers), atol=1e-6)


def test_a_linear_explanation_adds_up_a_vector():
    model = decisor.Classifier(decisor.fit(RECORDS, LABELS, "logistic"))
    result = model.classify(RECORDS[:3], include=["scores", "explanation"])
    for scores, explanation in zip(result.scores, result.explanation, strict=True):
        np.testing.assert_allclose(np.sum(explanation["contributions"], axis=1), scores)


def test_missing_and_misshapen_vectors():
    records = [RECORDS[0] | {"embedding": None}, *RECORDS[1:]]
    model = decisor.Classifier(decisor.fit(records, LABELS, "lda"))
    (filled,) = model.classify(records[:2]).filled
    assert filled["value"] == pytest.approx(POINTS[1:].mean(axis=0))
    short = [RECORDS[1], RECORDS[1] | {"embedding": [1, 2]}]
    with pytest.raises(InvalidError, match=r"Row 1.*a list of 5"):
        model.classify(short)
    assert model.classify(short, on_error="undecided").undecided[0]["feature"] == "embedding"


def test_every_format_carries_vectors_and_dates(send, http):
    frame = pd.DataFrame(RECORDS).assign(when="2025-01-06", label=LABELS)
    send("m/fit", frame.to_parquet(), method="lda", folds=0)
    expected = send("m/classify", frame.to_parquet())["labels"]
    assert np.mean(np.equal(expected, LABELS)) > 0.9
    assert send("m/classify", frame.to_csv(index=False))["labels"] == expected
    body = {"samples": frame.to_dict("records")}
    assert http.post("/models/m/classify", json=body).json()["labels"] == expected
    inputs = [
        {"name": "embedding", "datatype": "FP64", "shape": [90, 5], "data": POINTS.tolist()},
        *(
            {"name": n, "datatype": "BYTES", "shape": [90], "data": [*frame[n]]}
            for n in ("kind", "when")
        ),
    ]
    answer = http.post("/v2/models/m/infer", json={"inputs": inputs}).json()
    assert answer["outputs"][0]["data"] == list(map(str, expected))


@pytest.mark.parametrize("write", [parquet.write_table, feather.write_feather])
def test_a_tensor_column_is_a_vector(http, write):
    vectors, file = np.arange(24.0).reshape(4, 2, 3), io.BytesIO()
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(vectors)
    write(pa.table({"image": tensors, "label": [0, 0, 1, 1]}), file)
    http.post("/models/tensor/fit?method=knn&k=1&scale=false&folds=0", content=file.getvalue())
    assert http.get("/models/tensor").json()["samples"] == vectors.reshape(4, 6).tolist()
    http.delete("/models/tensor")
