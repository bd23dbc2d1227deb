import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from decisor import Client
from decisor.errors import InvalidError, LimitError
from tests.support.app import serving
from tests.support.worked import REGIONS, points, region, region_scores

POINTS = points(500)
LABELS = [region(*point) for point in POINTS]


def as_file(rows):
    return io.BytesIO("".join(f"{x},{y}\n" for x, y in [("x1", "x2"), *rows]).encode())


def as_frame(rows):
    return pd.DataFrame(rows, columns=["x1", "x2"])


FORMS = [list, np.array, as_frame, as_file]


@pytest.mark.parametrize("form", FORMS)
def test_a_split_batch_comes_from_one_version_in_order(url, client, form):
    version = client.put("moving", REGIONS)["version"]
    answers = []

    def replace_the_model(answer):
        if answer.request.method != "POST":
            return
        answers.append(answer)
        if len(answers) == 1:
            client.patch("moving", {"rule": "argmax"})

    with Client(url, batch_bytes=1000, event_hooks={"response": [replace_the_model]}) as splitting:
        answer = splitting.classify("moving", form(POINTS), include=["scores"])
    assert len(answers) > 2
    assert (answer.version, answer.labels) == (version, LABELS)
    assert answer.scores == [region_scores(*point) for point in POINTS]
    open_rows = [row for row, label in enumerate(LABELS) if label is None]
    assert [entry["row"] for entry in answer.undecided] == open_rows


@pytest.mark.parametrize("limit", [{"max_body_bytes": 1500}, {"max_rows": 40}])
def test_pieces_shrink_to_the_servers_limits(tmp_path, limit):
    with serving(tmp_path, **limit) as http, Client(str(http.base_url)) as client:
        client.put("m", REGIONS)
        for form in FORMS:
            assert client.classify("m", form(POINTS)).labels == LABELS


def test_a_row_that_can_never_fit_is_an_error(tmp_path):
    with serving(tmp_path, max_body_bytes=1500) as http, Client(str(http.base_url)) as client:
        client.put("m", REGIONS)
        for samples in ([[1] * 2000] * 3, as_file([(1, "1" * 2000)] * 3)):
            with pytest.raises(LimitError, match="DECISOR_MAX_BODY_BYTES"):
                client.classify("m", samples)


def test_errors_count_rows_and_lines_from_the_start_of_the_batch(url):
    rows = [*POINTS[:432], [1, "row 5"], *POINTS[432:]]
    with Client(url, batch_bytes=500) as client:
        with pytest.raises(InvalidError, match=r"^Row 432 \(/samples/432/1\): 'row 5'") as caught:
            client.classify("regions", rows)
        assert caught.value.errors[0]["pointer"] == "/samples/432/1"
        with pytest.raises(InvalidError, match=r"^Line 434,"):
            client.classify("regions", as_file(rows))


def test_a_key_that_one_piece_lacks_is_still_a_missing_value(url):
    records = [{"x1": 6, "x2": 5}, *[{"x1": 6}] * 99]
    with Client(url, batch_bytes=100) as client:
        assert client.classify("regions", records).labels == ["W2", *[None] * 99]
    assert records[50] == {"x1": 6}


def test_skipped_lines_are_carried_across_pieces(url):
    text = "x1,x2\n" + "6,5\n\n" * 200
    with Client(url, batch_bytes=100) as client:
        answer = client.classify("regions", io.BytesIO(text.encode()))
    assert answer.skipped == [{"line": line, "reason": "blank"} for line in range(3, 400, 2)]


@pytest.mark.parametrize("batch_bytes", [500, 10**6])
def test_a_json_answer_is_written_whole_from_one_request_or_several(url, batch_bytes):
    out = io.BytesIO()
    with Client(url, batch_bytes=batch_bytes) as client:
        client.classify_to_json("regions", as_file(POINTS), out, include=["scores"])
    answer = json.loads(out.getvalue())
    assert answer["labels"] == LABELS
    assert answer["scores"] == [list(region_scores(*point)) for point in POINTS]
    assert "filled" not in answer


def test_csv_answers_have_one_header_even_if_it_spans_lines(url):
    classes = ['a\n"b"', "c", "d"]
    out = io.BytesIO()
    with Client(url, batch_bytes=500) as client:
        client.put("odd", {**REGIONS, "classes": classes})
        client.classify_to_csv("odd", as_file(POINTS), out, keep=["x1"], include=["scores"])
    header, *rows = csv.reader(io.StringIO(out.getvalue().decode()))
    assert header == ["x1", "label", "reason", *(f"score_{name}" for name in classes)]
    assert [int(row[0]) for row in rows] == [x for x, _ in POINTS]
