"""Dates and times: their spellings, their parts, and what a fit settles."""

# ruff: noqa: RUF001
import datetime as dt

import numpy as np
import pandas as pd
import pytest

import decisor
from decisor.errors import InvalidError
from decisor.features.date_fitting import instants
from decisor.table import as_table

EPOCH = dt.datetime(1970, 1, 1)
PARTS = ["elapsed", "day", "time", "weekday", "month", "hour"]


def moments(count, seed=0, days=900):
    seconds = np.random.default_rng(seed).integers(0, days * 86400, count).tolist()
    return [dt.datetime(2023, 1, 1) + dt.timedelta(seconds=each) for each in seconds]


def weekend(count, seed, pattern, days=400):
    when = moments(count, seed, days)
    labels = ["late" if each.weekday() >= 5 else "prompt" for each in when]
    return pd.DataFrame({"when": [each.strftime(pattern) for each in when], "label": labels})


def model_of(**feature):
    feature = {"name": "when", "type": "date", "parts": PARTS} | feature
    document = {"kind": "linear", "rule": "two_class", "classes": [0, 1], "features": [feature]}
    return decisor.Classifier(document | {"weights": [[1] * 47]})


def encoded(model, cells):
    return model.encoder.encode(model.encoder.read(as_table([[cell] for cell in cells]), ()))[0]


@pytest.mark.parametrize("count", [60, 2500])
@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y", "%d%b%Y", "%Y年%m月%d日"),
        *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S.%f", "%Y%m%dT%H%M%S"),
        *("%m/%d/%Y %I:%M:%S %p", "%b %d, %Y at %I:%M%p", "%a %b %d %H:%M:%S %Y", "%Y-%m"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%dT%H:%M:%S+02:00", "%d/%b/%Y:%H:%M:%S -0530"),
        *("%Y. %m. %d.", "%Y.%m.%d. %H:%M", "%d.%m.%Y.", "%b-%y"),
        *("%d.%m.%Y %H.%M", "%d/%m/%Y %Hh%M", "%d-%b-%y %I.%M.%S.%f %p"),
        *("%Y%m%d%H%M%S", "%Y%m%d_%H%M%S"),
    ],
)
def test_spellings_agree_with_strptime(pattern, count):
    texts = [each.strftime(pattern) for each in moments(count)]
    shift = 7200 * ("+02:00" in pattern) - 19800 * ("-0530" in pattern)
    expected = [(dt.datetime.strptime(t, pattern) - EPOCH).total_seconds() - shift for t in texts]
    assert instants(as_table([[text] for text in texts]), 0).tolist() == expected


def test_parts_agree_with_the_calendar():
    when = [*moments(200), dt.datetime(1969, 12, 31, 23), dt.datetime(2024, 2, 29)]
    x = encoded(model_of(), when)
    np.testing.assert_allclose(x[:, 0], [(each - EPOCH) / dt.timedelta(1) for each in when])
    np.testing.assert_allclose(x[:, 1] * 31, [each.day for each in when])
    assert x[:, 3:10].argmax(1).tolist() == [each.weekday() for each in when]
    assert x[:, 10:22].argmax(1).tolist() == [each.month - 1 for each in when]
    assert x[:, 22:].argmax(1).tolist() == [each.hour for each in when]


def test_one_moment_encodes_alike_however_it_is_sent():
    same = [
        "2025-06-03 14:00",
        " 3rd JUNE 2025 2 pm ",
        "２０２５-０６-０３T14:00:00",
        "03.06.2025 14:00",
    ]
    same += [1748952000, 1748952000000]
    same += ["2025-06-03T12:00:00Z", "2025-06-03T07:00-05:00", pd.Timestamp("2025-06-03 14:00")]
    assert len(np.unique(encoded(model_of(utc_offset=120), same), axis=0)) == 1


@pytest.mark.parametrize(
    "cell", ["2025-02-29", "2025-13-01", "2025-01-01 24:30", "14:30", "soon", 4500, True, [1]]
)
def test_what_is_not_a_date_is_refused_or_undecided(cell):
    rows = [["2025-01-01"], [cell]]
    with pytest.raises(InvalidError, match=r"Row 1.*not a date"):
        model_of().classify(rows)
    result = model_of().classify(rows, on_error="undecided")
    assert [(each["row"], each["reason"]) for each in result.undecided] == [(1, "invalid_value")]


@pytest.mark.parametrize(
    "method", ["auto", "logistic", "lda", "naive_bayes", "boosting", "additive", "svm"]
)
def test_methods_learn_the_weekday_and_decide_later_dates_in_another_spelling(method):
    document = decisor.fit(weekend(300, 1, "%d/%m/%Y"), method=method)
    assert document["features"][0]["order"] == "day_first"
    later = weekend(100, 2, "%d %b %Y", days=600)
    result = decisor.Classifier(document).classify(later, include="explanation")
    assert (np.array(result.labels) == later["label"]).mean() >= 0.95


def test_the_order_is_kept_whatever_the_batch():
    model = decisor.Classifier(decisor.fit(weekend(300, 1, "%m/%d/%Y"), method="logistic"))
    assert model.classify([["03/08/2025"]]).labels == ["late"]  # 8 March was a Saturday
    assert model.classify([["03/05/2025"]]).labels == ["prompt"]  # and so was 3 May
    with pytest.raises(InvalidError, match="cannot be read month first"):
        model.classify([["03/05/2025"], ["25/05/2025"]])
    assert model_of().classify([["25/05/2025"], ["05/25/2025"]]).undecided == []
    with pytest.raises(InvalidError, match="date_day_first"):
        model_of().classify([["03/05/2025"], ["25/05/2025"]])


def test_an_order_that_nothing_settles_is_asked_for_and_then_remembered(send):
    early = weekend(300, 1, "%d/%m/%Y").query("when < '13'").to_csv(index=False)
    assert "`types`" in send("m/fit", early, 422)["detail"]
    quick = {"method": "logistic", "folds": 0}
    send("m/fit", early, types='{"when": "date_day_first"}', **quick)
    assert "`types` from version 1" in " ".join(send("m/fit", early, **quick)["notes"])
    send("m/fit", early, types="{}", **quick)
    assert send("m/classify", "when\n03/05/2025\n")["labels"] == ["late"]


def test_typed_cells_fit_as_their_text_does(send):
    text = weekend(200, 3, "%Y-%m-%d %H:%M:%S")
    typed = text.assign(when=pd.to_datetime(text["when"]))
    document = decisor.fit(text, method="logistic")
    assert decisor.fit(typed, method="logistic") == document
    zoned = typed.assign(when=typed["when"].dt.tz_localize("Asia/Tokyo"))
    send("m/fit", zoned.to_parquet(), method="logistic", folds=0)
    in_utc = zoned.assign(when=zoned["when"].dt.tz_convert("UTC"))
    for body in (in_utc.to_parquet(), in_utc.to_csv(index=False), typed.to_parquet()):
        assert send("m/evaluate", body)["accuracy"] == 1


def test_serial_numbers_of_dates_get_a_note(send):
    fitted = send("serial/fit", "signed,label\n45324,a\n45399,b\n", method="centroid", folds=0)
    assert fitted["types"] == {"signed": "number"}
    assert "serial dates" in " ".join(fitted["notes"])


def test_times_of_day_and_missing_dates():
    when = moments(200)
    frame = pd.DataFrame({"at": [each.strftime("%I:%M %p") for each in when]})
    frame.loc[::25, "at"] = None
    document = decisor.fit(frame, [each.hour >= 12 for each in when], "logistic")
    assert document["features"][0]["parts"] == ["time", "hour"]
    result = decisor.Classifier(document).classify([["03:00"], ["2030-01-01 21:00"], [None]])
    assert result.labels[:2] == [False, True]
    assert result.filled == [{"row": 2, "feature": "at", "value": document["features"][0]["fill"]}]


@pytest.mark.parametrize("cells", [["1.2.10", "2.0.11"], ["10-20", "20-30"], ["May", "June"]])
def test_texts_that_resemble_dates_are_categories(cells):
    document = decisor.fit([[cell] for cell in cells] * 20, [0, 1] * 20, "lda")
    assert document["features"][0]["categories"] == sorted(cells)


@pytest.mark.parametrize("count", [20, 2500])
@pytest.mark.parametrize(
    ("name", "types"), [("OrderDate", "{}"), ("created_at", "{}"), ("x", '{"x": "date"}')]
)
def test_serial_numbers_are_the_dates_that_a_spreadsheet_shows(send, http, name, types, count):
    # 45658 is 1 January 2025.
    serials = [45658 + 1.25 * step for step in range(count)]
    shown = [dt.datetime(2025, 1, 1) + dt.timedelta(1.25 * step) for step in range(count)]
    documents = []
    for cells in (serials, shown):
        saved = f"{name},label\n" + "".join(f"{cell},{at % 2}\n" for at, cell in enumerate(cells))
        send("serials/fit", saved, method="knn", folds=0, types=types)
        documents.append(http.get("/models/serials").json())
    assert documents[0]["features"] == documents[1]["features"]
    assert documents[0]["samples"] == documents[1]["samples"]
    rows = {"samples": [[45659.25], ["2025-01-02 06:00"], [99999]]}
    labels = send("serials/classify", rows, on_error="undecided")["labels"]
    assert labels[0] == labels[1] is not None
    assert labels[2] is None


@pytest.mark.parametrize("name", ["salary", "candidate", "updates", "days"])
def test_numbers_under_another_name_are_no_serial_dates(send, name):
    fitted = send("other/fit", f"{name},label\n45324,a\n45399,b\n", method="centroid", folds=0)
    assert fitted["types"] == {name: "number"}


@pytest.mark.parametrize("pattern", ["%Y%m%d", "%Y%m%d%H%M%S"])
def test_dates_that_are_whole_numbers_are_recognised(send, pattern):
    saved = weekend(100, 0, pattern).to_csv(index=False)
    assert send("whole/columns", saved)["columns"][0]["type"] == "date"


@pytest.mark.parametrize("unit", ["s", "ms"])
def test_unix_times_under_a_date_s_name_are_dates(http, unit):
    frame, documents = pd.DataFrame({"created_at": moments(50), "label": [0, 1] * 25}), []
    counts = frame["created_at"].astype(f"M8[{unit}]").astype(int)
    for rows in (frame.astype({"created_at": str}), frame.assign(created_at=counts)):
        saved = rows.to_json(orient="records", lines=True)
        http.post("/models/unix/fit?method=knn&folds=0", content=saved).raise_for_status()
        documents.append(http.get("/models/unix").json())
    assert documents[0]["samples"] == documents[1]["samples"]
