"""The monitor gives what counting the answers, or evaluating the same rows, would give."""

import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from decisor.operations.records import recorder
from tests.support.http import NEAREST
from tests.support.records import applicants, decide, every_decision, fit_credit
from tests.support.records import succeeded as ok


def monitor(api, name, **query):
    return ok(api.get(f"/models/{name}/monitor", params=query))


def test_it_agrees_with_evaluate_whatever_the_sizes_of_the_requests(api, credit):
    ok(api.patch(f"/models/{credit}", json={"reject": {"min_probability": 0.6}}))
    rows, labels = applicants(700, seed=3)
    rows[5]["plan"], rows[400]["age"] = "gold", None
    ids, answers = [], []
    for start, stop in [(0, 1), (1, 30), (30, 500), (500, 501), (501, 700)]:
        answer = decide(api, credit, rows[start:stop])
        ids, answers = ids + answer["ids"], answers + answer["labels"]
    assert monitor(api, credit)["performance"] is None
    ok(api.post(f"/models/{credit}/outcomes", json={"ids": ids, "labels": labels}))

    found = monitor(api, credit)
    expected = ok(api.post(f"/models/{credit}/evaluate", json={"samples": rows, "labels": labels}))
    assert found["drift"] == expected["drift"]
    for name, figure in found["performance"].items():
        if name == "calibration":
            figure, expected[name] = figure["error"], expected[name]["error"]
        assert figure == (
            pytest.approx(expected[name]) if type(figure) is float else expected[name]
        )
    assert found["labels"] == {label: answers.count(label) / 700 for label in ("bad", "good")}
    assert found["reasons"] == {why: count / 700 for why, count in expected["reasons"].items()}
    assert set(found["reasons"]) == {"low_confidence", "missing_value", "unknown_category"}
    assert (found["rows"], found["versions"], found["notes"]) == (700, {"2": 700}, [])


def test_days_and_periods(api, credit, monkeypatch):
    rows, labels = applicants(900, seed=4)
    noon = datetime.now(UTC).replace(hour=12) - timedelta(days=5)
    for day in range(3):
        moment = int((noon + timedelta(days=day)).timestamp() * 1e9)
        monkeypatch.setattr(recorder.Recorder, "times_for", lambda _, rows, at=moment: at)
        batch = rows[300 * day : 300 * day + 300]
        if day == 2:
            batch = [row | {"income": row["income"] * 100} for row in batch]
        decide(api, credit, batch, ids=list(range(300 * day, 300 * day + 300)))
    ok(api.post(f"/models/{credit}/outcomes", json={"ids": list(range(99)), "labels": labels[:99]}))
    days = monitor(api, credit)["days"]
    assert [day["day"] for day in days] == [str(noon.date() + timedelta(days=n)) for n in range(3)]
    assert [day["drifted"] for day in days] == [[], [], ["income"]]
    assert days[2]["labels"]["good"] == 1
    right = sum(each["label"] == each["outcome"] for each in every_decision(api, credit))
    assert [(day["outcomes"], day["accuracy"]) for day in days] == [
        (99, right / 99),
        *[(0, None)] * 2,
    ]
    assert monitor(api, credit, since=days[1]["day"], until=days[2]["day"])["days"] == days[1:2]
    last = monitor(api, credit, since=days[2]["day"])
    assert last["drift"][0]["outside"] == 1
    assert last["performance"] is None


def test_a_period_may_end_inside_a_block(api, credit):
    for number in range(20):
        decide(api, credit, applicants(3, seed=number)[0])
        time.sleep(0.001)
    api.service.recording.open().tidy(credit)
    found = every_decision(api, credit)
    cut = monitor(api, credit, since=found[29]["time"])
    counts = Counter(each["label"] for each in found[:30])
    assert (cut["rows"], cut["labels"]) == (30, {label: counts[label] / 30 for label in counts})


def test_versions_are_pooled_only_where_they_share_a_fit(api, credit):
    rows, labels = applicants(200, seed=5)
    ids = decide(api, credit, rows)["ids"]
    ok(api.patch(f"/models/{credit}", json={"description": "the same fit"}))
    decide(api, credit, rows[:50])
    assert monitor(api, credit)["notes"] == []
    more = ["review" if row["age"] > 70 else label for row, label in zip(rows, labels, strict=True)]
    fit_credit(api, credit, samples=rows, labels=more)
    ids += decide(api, credit, rows[:10])["ids"]
    ok(api.post(f"/models/{credit}/outcomes", json={"ids": ids, "labels": more + more[:10]}))

    found = monitor(api, credit)
    assert (found["version"], found["versions"]) == (3, {"1": 200, "2": 50, "3": 10})
    assert "the 10 rows of version 3" in found["notes"][0]
    known = every_decision(api, credit, outcome=True)
    assert found["performance"]["classes"] == ["bad", "good", "review"]
    assert found["performance"]["correct"] == sum(e["label"] == e["outcome"] for e in known)
    assert monitor(api, credit, version=1)["rows"] == 200


def test_a_model_that_was_not_fitted_has_only_missing_shares(api):
    ok(api.put("/models/given", json=NEAREST))
    ok(api.put("/models/given/recording", json={}))
    width = len(ok(api.get("/models/given/summary"))["features"])
    decide(api, "given", [[1] * width, [None] * width])
    found = monitor(api, "given")
    unknown = {"psi": None, "missing": 0.5, "outside": None, "drifted": None}
    assert found["drift"][0] == {"feature": "x1", **unknown}
    assert "no profile" in found["notes"][0]
