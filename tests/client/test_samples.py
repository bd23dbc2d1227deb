import gzip
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from decisor import Client
from decisor.errors import InvalidError
from tests.support.worked import points, region

POINTS = points(40)
ARRAY = np.array(POINTS, dtype=float)
CSV = b"x2,x1\n" + b"".join(b"%d,%d\n" % (y, x) for x, y in POINTS)
FORMS = {
    "rows": lambda: POINTS,
    "tuples": lambda: tuple(map(tuple, POINTS)),
    "list of arrays": lambda: list(ARRAY),
    "numpy scalars": lambda: [[np.float32(x), Decimal(y)] for x, y in POINTS],
    "records": lambda: [{"x2": y, "x1": x, "id": "a"} for x, y in POINTS],
    "float64": lambda: ARRAY,
    "float16": lambda: ARRAY.astype("f2"),
    "long double": lambda: ARRAY.astype(np.longdouble),
    "big-endian": lambda: ARRAY.astype(">i4"),
    "column-major": lambda: np.asfortranarray(ARRAY),
    "strided": lambda: ARRAY[:, ::-1].copy()[:, ::-1],
    "objects": lambda: ARRAY.astype(object),
    "structured": lambda: np.rec.fromarrays(ARRAY.T[::-1], names="x2,x1"),
    "sparse": lambda: sparse.csr_matrix(ARRAY),
    "frame": lambda: pd.DataFrame(ARRAY[:, ::-1], columns=["x2", "x1"], index=range(90, 50, -1)),
    "unnamed frame": lambda: pd.DataFrame(ARRAY),
    "frame with dates": lambda: pd.DataFrame(ARRAY, columns=["x1", "x2"]).assign(
        when=pd.Timestamp("2030-01-01")
    ),
    "frame with a mixed column": lambda: pd.DataFrame(ARRAY, columns=["x1", "x2"]).assign(
        note=[1, "a"] * 20, when=pd.Timestamp("2030-01-01")
    ),
    "arrow": lambda: pa.table({"x2": ARRAY[:, 1], "x1": ARRAY[:, 0]}),
    "file": lambda: io.BytesIO(CSV),
    "gzipped file": lambda: io.BytesIO(gzip.compress(CSV)),
}


@pytest.mark.parametrize("batch_bytes", [10**6, 100])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_labels(url, form, batch_bytes):
    with Client(url, batch_bytes=batch_bytes, verify=False) as client:
        assert client.classify("regions", FORMS[form]()).labels == [region(*p) for p in POINTS]


@pytest.mark.parametrize(
    ("form", "media"), [("float64", "x-npy"), ("frame", "vnd.apache.arrow.stream")]
)
def test_arrays_and_frames_go_in_binary(url, form, media):
    sent = []
    with Client(url, event_hooks={"request": [sent.append]}) as client:
        client.classify("regions", FORMS[form]())
    assert [request.headers["content-type"] for request in sent] == [f"application/{media}"]


@pytest.mark.parametrize("text", ["str", "object", "category", "string"])
@pytest.mark.parametrize("number", ["float64", "Int64", "object"])
def test_frames_with_text_and_missing_values(client, text, number):
    sky = pd.Series(["sun", "rain", None, "sun", "fog"], dtype=text)
    frame = pd.DataFrame({"sky": sky, "temp": pd.Series([20, 20, 20, None, 20], dtype=number)})
    for samples in (frame, frame.to_dict("records")):
        answer = client.classify("walk", samples)
        assert answer.labels == ["go", "stay é", None, None, None]
        reasons = [entry["reason"] for entry in answer.undecided]
        assert reasons == ["missing_value", "missing_value", "unknown_category"]


def test_a_masked_cell_is_a_missing_value(client):
    masked = np.ma.array([[6, 5], [6, 5]], mask=[[0, 0], [0, 1]])
    assert client.classify("regions", masked).labels == ["W2", None]


def test_a_float32_keeps_its_exact_value_in_json(client):
    x = np.float32(0.1)
    scores = client.classify("regions", [[x, 0]], include=["scores"]).scores
    assert scores[0][0] == -0.10000000149011612


@pytest.mark.parametrize(
    "empty", [[], np.empty((0, 2)), pd.DataFrame({"x1": [], "x2": []}), io.BytesIO(b"x1,x2\n")]
)
def test_an_empty_batch(client, empty):
    assert client.classify("regions", empty).labels == []


def test_a_loss_matrix_too_long_for_a_url(client):
    count = 150
    weights = [[index, -(index**2) / 2] for index in range(count)]
    client.put(
        "many",
        {"kind": "linear", "classes": list(range(count)), "weights": weights, "link": "logistic"},
    )
    loss = np.full((count, count), 1.25)
    loss[:, 7] = 0
    assert client.classify("many", np.array([[90.0]]), loss=loss).labels == [7]


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([[1, float("inf")]], "Infinity"),
        ([{"x1": 1, "x2": np.float32("-inf")}], "Infinity"),
        (np.array([[1, np.inf]]), "infinite"),
        ([6, 5], "flat list"),
        (np.array([6, 5]), "flat list"),
        ({"x1": 6, "x2": 5}, "not a batch"),
        ([[object(), 1]], "cannot be sent"),
        (io.StringIO("x1,x2"), "binary mode"),
        (pd.DataFrame({"x1": [1, "2o"], "x2": [1, 2]}), "Row 1.*'2o' is text"),
        (pd.DataFrame({"x1": [1], "other": [2]}), "'x2'"),
    ],
)
def test_bad_samples_are_named(client, samples, message):
    with pytest.raises(InvalidError, match=message):
        client.classify("regions", samples)


@pytest.mark.parametrize("text", ["my parcel is late", "very " * 2000])
def test_a_bare_text_is_told_to_go_in_a_list(client, text):
    with pytest.raises(FileNotFoundError, match="in a list"):
        client.classify("regions", text)
