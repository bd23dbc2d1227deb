"""What is recorded, under which ids, and how it is read back."""

import asyncio
import csv
import io
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from decisor.classify_options import NO_OPTIONS
from decisor.table import as_table
from tests.support.app import serving
from tests.support.records import applicants, decide, every_decision, fit_credit, look_up
from tests.support.records import succeeded as ok

ROW = {"income": 30.5, "age": 41, "plan": "paid"}
CSV, PARQUET = {"accept": "text/csv"}, {"accept": "application/vnd.apache.parquet"}


def test_recording_is_off_until_it_is_turned_on(api):
    assert ok(api.get("/models/template/recording"))["enabled"] is False
    assert "ids" not in decide(api, "template", [ROW], ids=["a"])
    assert every_decision(api, "template") == []
    assert ok(api.get("/models/template/monitor"))["rows"] == 0


def test_a_decision_has_what_was_asked_and_answered(api, credit):
    before = datetime.now(UTC)
    options = {"reject": {"min_probability": 0.6}}
    answer = decide(api, credit, [ROW | {"application": 123, "name": "Unused"}], **options)
    assert answer["ids"] == [123]
    assert "probabilities" not in answer
    expected = decide(api, "template", [ROW], include=["probabilities"], **options)
    (decision,) = look_up(api, credit, 123)
    assert before <= datetime.fromisoformat(decision.pop("time")) <= datetime.now(UTC)
    assert decision == {
        "id": "123",
        "actor": "anonymous",
        "version": 1,
        "sample": ROW,
        "options": options,
        "label": expected["labels"][0],
        "reason": None,
        "classes": ["bad", "good"],
        "probabilities": expected["probabilities"][0],
        "outcome": None,
    }


def test_undecided_rows_keep_the_value_that_caused_it(api, credit):
    rows = [ROW | {"plan": "gold"}, ROW | {"age": None}, ROW | {"income": "lots"}]
    decide(api, credit, rows, ids=["u", "m", "i"], on_error="undecided")
    found = [look_up(api, credit, each)[0] for each in "umi"]
    assert [each["reason"] for each in found[:2]] == ["unknown_category", "missing_value"]
    assert [each["sample"] for each in found] == [*rows[:2], ROW | {"income": None}]
    assert [each["label"] for each in found] == [None] * 3
    assert ok(api.get(f"/models/{credit}/monitor"))["rows"] == 3


def test_ids_come_from_the_option_then_the_column_and_are_otherwise_made_up(api, credit):
    rows = [ROW | {"application": "a"}, ROW | {"application": None}, ROW]
    assert decide(api, credit, rows, ids=["x", 2, "z"])["ids"] == ["x", 2, "z"]
    mixed, made = decide(api, credit, rows)["ids"], decide(api, credit, [[30, 41, "paid"]])["ids"]
    assert mixed[0] == "a"
    assert len({*mixed, *made}) == 4
    assert all(len(look_up(api, credit, each)) == 1 for each in mixed + made)


@pytest.mark.parametrize(
    "ids", [["a"], ["a", 1.5], ["a", True], ["a", "x" * 257], ["a", "\n"], "ab"]
)
def test_unusable_ids_are_refused_and_nothing_is_recorded(api, credit, ids):
    response = api.post(f"/models/{credit}/classify", json={"samples": [ROW] * 2, "ids": ids})
    assert (response.status_code, response.json()["code"]) == (422, "invalid_option")
    assert every_decision(api, credit) == []


def test_any_text_can_be_an_id(api, credit):
    ids = ["2027/01/a b", "007", "Заявка?#%41", "=1+1", str(2**63)]
    decide(api, credit, [ROW] * len(ids), ids=ids)
    assert [look_up(api, credit, quote(each, safe=""))[0]["id"] for each in ids] == ids
    assert api.get(f"/models/{credit}/decisions/7").json()["code"] == "decision_not_found"


def test_every_format_lists_the_ids_and_records_the_same_sample(api, credit):
    text = "application;plan;income;age\n007; paid ;30,5;41\n"
    path = f"/models/{credit}/classify"
    (row,) = csv.DictReader(io.StringIO(api.post(path, content=text, headers=CSV).text))
    assert row["id"] == "007"
    arrow = api.post(path, content=text, headers={"accept": "application/vnd.apache.arrow.stream"})
    assert pa.ipc.open_stream(arrow.content).read_all()["id"].to_pylist() == ["007"]
    assert ok(api.post(f"{path}?ids=007", content=text.replace("007", "other")))["ids"] == ["007"]

    kinds = {float: "FP64", int: "INT64", str: "BYTES"}
    inputs = [
        {"name": name, "shape": [1], "datatype": kinds[type(value)], "data": [value]}
        for name, value in (ROW | {"application": "007"}).items()
    ]
    requests = {"inputs": inputs}, {"inputs": inputs[:3], "parameters": {"ids": '["007"]'}}
    for request in requests:
        outputs = ok(api.post(f"/v2/models/{credit}/infer", json=request))["outputs"]
        assert {each["name"]: each["data"] for each in outputs}["ids"] == ["007"]
    assert [each["sample"] for each in look_up(api, credit, "007")] == [ROW] * 5


def test_a_sample_is_chosen_by_id(api, credit):
    ok(api.put(f"/models/{credit}/recording", json={"sample": 0.1}))
    ids = list(range(5000))
    listed = decide(api, credit, applicants(5000)[0], ids=ids)["ids"]
    kept = [each for each in listed if each is not None]
    assert 430 < len(kept) < 570
    assert sorted(int(each["id"]) for each in every_decision(api, credit)) == kept
    assert decide(api, credit, [ROW] * 50, ids=ids[:50])["ids"] == listed[:50]


def test_stopping_keeps_the_record_and_its_expiry(api, credit):
    decide(api, credit, [ROW], ids=["kept"])
    assert api.delete(f"/models/{credit}/recording").status_code == 204
    assert "ids" not in decide(api, credit, [ROW], ids=["not"])
    assert [each["id"] for each in every_decision(api, credit)] == ["kept"]
    settings = ok(api.get(f"/models/{credit}/recording"))
    assert (settings["enabled"], settings["days"]) == (False, 400)
    events = ok(api.get(f"/models/{credit}/events"))["events"]
    assert [(each["action"], each["enabled"]) for each in events[:2]] == [
        ("recording", False),
        ("recording", True),
    ]


def test_concurrent_callers_each_get_their_own_record(api, credit):
    rows, _ = applicants(200, seed=1)

    def call(number):
        return decide(api, credit, [rows[number]], ids=[number])["labels"][0]

    with ThreadPoolExecutor(16) as pool:
        labels = list(pool.map(call, range(200)))
    found = {int(each["id"]): each for each in every_decision(api, credit)}
    assert [(found[n]["sample"], found[n]["label"]) for n in range(200)] == list(
        zip(rows, labels, strict=True)
    )


def test_a_deleted_model_fails_no_other_that_shares_its_commit(api, credit):
    async def commit_together():
        return await asyncio.gather(*map(recorder.commit, pending), return_exceptions=True)

    def prepared(name):
        served, table = api.service.catalog.load(name), as_table([ROW])
        result = served.classifier.classify([ROW], include=["probabilities"])
        return recorder.prepare(served, table, NO_OPTIONS, result, ["a"], "", time.time_ns())

    ok(api.put(f"/models/{credit}.gone", json=ok(api.get("/models/template"))))
    ok(api.put(f"/models/{credit}.gone/recording", json={}))
    recorder = api.service.recording.open().recorder
    pending = [prepared(f"{credit}.gone"), prepared(credit)]
    assert api.delete(f"/models/{credit}.gone").status_code == 204
    refused, stored = asyncio.run(commit_together())
    assert (refused.code, stored) == ("not_recorded", None)
    assert len(look_up(api, credit, "a")) == 1


def test_pages_and_periods(api, credit):
    rows, _ = applicants(300)
    for start in range(0, 300, 150):
        decide(api, credit, rows[start : start + 150], ids=list(range(start, start + 150)))
    found = every_decision(api, credit, limit=37)
    assert [int(each["id"]) for each in found] == list(range(299, -1, -1))
    cut = found[149]["time"]
    assert every_decision(api, credit, since=cut) == found[:150]
    assert every_decision(api, credit, until=cut) == found[150:]
    assert every_decision(api, credit, since="2000-01-01", until="2000-01-02") == []
    path = f"/models/{credit}/decisions"
    for query in "cursor=x", "since=2001-01-01&until=2000-01-01", "since=soon":
        assert api.get(f"{path}?{query}").status_code == 422


def test_outcomes_are_joined_replaced_and_checked(api, credit):
    decide(api, credit, [ROW] * 4, ids=[1, 2, 2, 3])
    path = f"/models/{credit}/outcomes"
    body = {"ids": [1, "2", 3, "nobody"], "labels": ["good", "good", None, "bad"]}
    assert ok(api.post(path, json=body)) == {
        "model": credit,
        "matched": 2,
        "decisions": 3,
        "unknown": ["nobody"],
        "skipped": 1,
    }
    for table in "application,defaulted\n1,bad\n", "note,label,id\nx,bad,1\n":
        assert ok(api.post(path, content=table))["matched"] == 1
    assert ok(api.post(f"{path}?id=a&label=b", content="a,b,c\n1,bad,x\n"))["matched"] == 1
    assert ok(api.post(path, json=[{"id": 1, "outcome": "bad"}]))["matched"] == 1

    typo = api.post(path, json={"ids": [1, 3], "labels": ["good", "god"]})
    assert "'god' is not one of the model's classes" in typo.json()["detail"]
    for body in {"ids": [1], "labels": []}, {"ids": [1]}, {"labels": ["bad"]}, {}:
        assert api.post(path, json=body).status_code == 422
    assert [each["outcome"] for each in every_decision(api, credit)] == [
        None,
        "good",
        "good",
        "bad",
    ]
    assert [each["id"] for each in every_decision(api, credit, outcome=False)] == ["3"]


@pytest.mark.parametrize("accept", [CSV, PARQUET], ids=["csv", "parquet"])
def test_an_export_with_outcomes_gives_the_model_that_the_rows_would(api, credit, accept):
    rows, labels = applicants(400, seed=2)
    decide(api, credit, rows[:10], ids=list(range(10)))  # each case is exported once
    decide(api, credit, rows, ids=list(range(400)))
    ok(
        api.post(
            f"/models/{credit}/outcomes", json={"ids": list(range(300)), "labels": labels[:300]}
        )
    )
    file = api.get(f"/models/{credit}/decisions?outcome=true", headers=accept).content
    query = "fit?method=lda&folds=0"
    fitted = ok(api.post(f"/models/{credit}.a/{query}", content=file))
    assert (fitted["rows"], fitted["features"]) == (300, ["income", "age", "plan"])
    ok(
        api.post(
            f"/models/{credit}.b/{query}", json={"samples": rows[:300], "labels": labels[:300]}
        )
    )
    first, second = (decide(api, f"{credit}.{e}", rows, include=["probabilities"]) for e in "ab")
    np.testing.assert_allclose(first["probabilities"], second["probabilities"], atol=1e-12)


def test_an_export_spans_versions_and_keeps_text_inert(api, credit):
    decide(api, credit, [ROW | {"plan": "=cmd()"}], ids=["@a"])
    other = {
        "kind": "knn",
        "features": ["age", "label"],
        "samples": [[40, 0], [0, 0]],
        "labels": [7, 8],
    }
    ok(api.put(f"/models/{credit}", json=other))
    decide(api, credit, [[40, 0.1]], ids=["b"])
    path = f"/models/{credit}/decisions"
    first, second = parquet.read_table(
        io.BytesIO(api.get(path, headers=PARQUET).content)
    ).to_pylist()
    assert (first["plan"], first["reason"], first["version"]) == ("=cmd()", "unknown_category", 1)
    assert (second["label"], second["decision_label"], second["income"]) == (0.1, "7", None)
    assert json.loads(second["options"]) == {}
    row = next(csv.DictReader(io.StringIO(api.get(path, headers=CSV).text)))
    assert (row["id"], row["plan"]) == ("'@a", "'=cmd()")
    assert "'" not in api.get(f"{path}?escape=false", headers=CSV).text


def test_a_file_to_fit_from_never_renames_a_class_unasked(api):
    model = {"kind": "knn", "samples": [[0], [1]], "labels": ["-ve", "+ve"]}
    ok(api.put("/models/signs", json=model))
    ok(api.put("/models/signs/recording", json={}))
    decide(api, "signs", [[1]], ids=["a"])
    ok(api.post("/models/signs/outcomes", json={"ids": ["a"], "labels": ["+ve"]}))
    path = "/models/signs/decisions?outcome=true"
    refused = api.get(path, headers=CSV)
    assert (refused.status_code, refused.json()["errors"][0]["pointer"]) == (422, "/escape")
    for escape, label in ("false", "+ve"), ("true", "'+ve"):
        text = api.get(f"{path}&escape={escape}", headers=CSV).text
        assert next(csv.DictReader(io.StringIO(text)))["label"] == label


def test_dates_vectors_and_text_are_kept_as_sent_and_can_be_fitted_again(api):
    random, words = np.random.default_rng(0), ["card", "loan", "lost", "rate", "my", "is", "help"]
    rows = [
        {
            "opened": f"2025-{row % 12 + 1:02}-{row % 28 + 1:02}",
            "embedding": random.normal(size=3).round(3).tolist(),
            "note": " ".join(random.choice(words, 6)),
        }
        for row in range(200)
    ]
    labels = ["a" if "card" in row["note"] else "b" for row in rows]
    fit = "fit?method=logistic&folds=0"
    types = ok(api.post(f"/models/mixed/{fit}", json={"samples": rows, "labels": labels}))["types"]
    assert list(types.values()) == ["date", "vector", "text"]
    ok(api.put("/models/mixed/recording", json={}))
    ids = decide(api, "mixed", rows[:50])["ids"] + decide(api, "mixed", rows[50:])["ids"]
    assert [each["sample"] for each in reversed(every_decision(api, "mixed"))] == rows
    ok(api.post("/models/mixed/outcomes", json={"ids": ids, "labels": labels}))
    drift = ok(api.get("/models/mixed/monitor"))["drift"]
    assert [(each["psi"], each["drifted"]) for each in drift] == [(0, False)] * 3
    for accept in CSV, PARQUET:
        file = api.get("/models/mixed/decisions?outcome=true", headers=accept).content
        assert ok(api.post(f"/models/mixed.again/{fit}", content=file))["types"] == types


def test_a_recorded_version_or_model_is_not_deleted_by_accident(api, credit):
    decide(api, credit, [ROW], ids=["a"])
    for _ in range(2):
        ok(api.patch(f"/models/{credit}", json={"description": "new"}))
    assert api.delete(f"/models/{credit}/versions/2").status_code == 204
    for path, code in ("/versions/1", "version_in_use"), ("", "has_decisions"):
        response = api.delete(f"/models/{credit}{path}")
        assert (response.status_code, response.json()["code"]) == (409, code)
    assert api.delete(f"/models/{credit}?purge=true", headers={"if-match": "x"}).status_code == 412
    assert len(look_up(api, credit, "a")) == 1
    assert api.delete(f"/models/{credit}?purge=true").status_code == 204
    ok(api.put(f"/models/{credit}", json=ok(api.get("/models/template"))))
    assert every_decision(api, credit) == []
    assert ok(api.get(f"/models/{credit}/recording"))["enabled"] is False


def test_a_classify_key_is_named_in_the_record_and_cannot_read_or_avoid_it(tmp_path):
    with serving(tmp_path, admin_keys="the-admin-key-0123456789") as http:
        http.headers["authorization"] = "Bearer the-admin-key-0123456789"
        fit_credit(http, "credit")
        ok(http.put("/models/credit/recording", json={}))
        key = ok(http.post("/keys", json={"name": "shop", "level": "classify"}))["key"]
        shop, body = {"authorization": f"Bearer {key}"}, {"samples": [ROW], "ids": ["a"]}
        ok(http.post("/models/credit/classify", json=body, headers=shop))
        unrecorded = "/models/credit/classify?record=false"
        assert http.post(unrecorded, json=body, headers=shop).status_code == 403
        assert "ids" not in ok(http.post(unrecorded, json=body))
        assert [each["actor"] for each in look_up(http, "credit", "a")] == ["shop"]
        for path in "decisions", "decisions/a", "monitor", "recording":
            assert http.get(f"/models/credit/{path}", headers=shop).status_code == 403
        body = {"samples": [ROW], "labels": ["good"]}
        drift = ok(http.post("/models/credit/evaluate", json=body, headers=shop))["drift"]
        assert {(each["psi"], each["outside"], each["drifted"]) for each in drift} == {(None,) * 3}
        assert "profile" not in http.get("/models/credit/summary", headers=shop).text


def test_outcomes_are_in_the_fits_label_column_and_never_in_the_answers(api):
    rows = "x,Repaid\n1,no\n2,no\n8,yes\n9,yes\n"
    ok(api.post("/models/repaid/fit?label=Repaid&method=centroid&folds=0", content=rows))
    ok(api.put("/models/repaid/recording", json={}))
    decide(api, "repaid", [[1]], ids=["a"])
    ok(api.post("/models/repaid/outcomes", content="label,reason,id,Repaid\nno,,a,yes\n"))
    refused = api.post("/models/repaid/outcomes", content="label,reason,id,truth\nno,,a,yes\n")
    assert "Say which column is the label" in refused.json()["detail"]
    assert [each["outcome"] for each in every_decision(api, "repaid")] == ["yes"]


def test_an_id_that_is_a_feature_is_found_in_rows_without_names(api, credit):
    ok(api.put(f"/models/{credit}/recording", json={"id": "age"}))
    assert (
        decide(api, credit, [ROW])["ids"] == decide(api, credit, [[*ROW.values()]])["ids"] == [41]
    )
