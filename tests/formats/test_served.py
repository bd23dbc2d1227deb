"""What the readers promise, through a running server and the client."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from decisor import Client
from tests.support.app import serving
from tests.support.tables import npy
from tests.support.worked import REGIONS

FILLING = {**REGIONS, "features": [{"name": "x1"}, {"name": "x2", "fill": 5}]}
WHOLE, NULL, MISSPELT = {"x1": 6, "x2": 5}, {"x1": 6, "x2": None}, {"x1": 6, "x_2": 5}


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("formats")) as http:
        http.put("/models/m", json=FILLING).raise_for_status()
        yield http


@pytest.mark.parametrize("batch_bytes", [100, 10**6])
def test_a_null_is_filled_and_an_absent_key_is_not(http, batch_bytes):
    with Client(str(http.base_url), batch_bytes=batch_bytes) as client:
        answer = client.classify("m", [WHOLE, *[MISSPELT] * 20, NULL], include=["scores"])
    assert answer.labels == ["W2", *[None] * 20, "W2"]
    assert len(answer.scores) == 22
    assert [entry["row"] for entry in answer.undecided] == list(range(1, 21))
    assert answer.filled == [{"row": 21, "feature": "x2", "value": 5}]


def test_joined_csv_answers_keep_the_columns_of_the_first(http):
    def answers(records):
        out = io.BytesIO()
        with Client(str(http.base_url), batch_bytes=100) as client:
            notes = client.classify_to_csv("m", records, out)
        return list(csv.reader(io.StringIO(out.getvalue().decode()))), notes

    rows, notes = answers([NULL, *[WHOLE] * 20])
    assert json.loads(rows[1].pop()) == {"x2": 5}
    assert (rows, notes) == (
        [["label", "reason", "filled"], ["W2", ""], *[["W2", "", ""]] * 20],
        [],
    )
    rows, (note,) = answers([*[WHOLE] * 20, NULL])
    assert rows == [["label", "reason"], *[["W2", ""]] * 21]
    assert "does not list: 1." in note
    rows, _ = answers([*[MISSPELT] * 20, WHOLE])
    assert [row[0] for row in rows] == ["label", *[""] * 20, "W2"]
    assert len(set(map(len, rows))) == 1


def test_a_fit_leaves_out_an_index_and_lists_with_a_note(http):
    rng, file = np.random.default_rng(0), io.BytesIO()
    index = pd.MultiIndex.from_arrays(rng.integers(0, 3, (2, 40)), names=["shop", None])
    columns = {"x": rng.normal(size=40), "tags": [{"a": 1}] * 40, "label": ["a", "b"] * 20}
    pd.DataFrame(columns, index).to_parquet(file)
    fitted = http.post("/models/p/fit?method=centroid", content=file.getvalue()).json()
    assert fitted["features"] == ["x"]
    assert all(name in " ".join(fitted["notes"]) for name in ("'tags'", "'shop'"))


def test_a_fit_from_an_array_with_no_columns_is_refused(http):
    assert http.post("/models/e/fit", content=npy(np.empty((2, 0), "U2"))).status_code == 422


def test_an_integer_past_64_bits_in_metadata_is_refused(http):
    answer = http.put("/models/big", json={**REGIONS, "metadata": {"id": 2**64 + 1}})
    assert answer.status_code == 422
    assert "64 bits" in answer.json()["detail"]
