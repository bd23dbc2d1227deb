"""Merging, indexing, erasing and expiry change nothing but what they are meant to."""

import random
import time

import pytest

from decisor.operations.records import tidying
from decisor.operations.records.recorder import Recorder
from decisor.store.decisions import DAY
from tests.support.app import serving
from tests.support.cluster import repeating
from tests.support.databases import sql
from tests.support.records import (
    applicants,
    decide,
    every_decision,
    files_hold,
    fit_credit,
    look_up,
)
from tests.support.records import succeeded as ok
from tests.support.stored import eventually

ROW = {"income": 30.5, "age": 41, "plan": "paid"}


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    for name, value in {"FULL_ROWS": 40, "_RUN_BLOCKS": 3, "_FEWEST_MERGED": 3}.items():
        monkeypatch.setattr(tidying, name, value)


def tidy(api, name):
    while api.service.recording.open().tidy(name):
        pass


def test_random_changes_match_a_plain_list_while_tidying_runs(api, credit):
    chance, expected = random.Random(0), []  # [id, sample, outcome], oldest first
    with repeating(lambda: tidy(api, credit), lambda: tidy(api, credit)):
        for step in range(120):
            case = str(chance.randrange(150))
            held = [each for each in expected if each[0] == case]
            if step % 4 < 2:
                rows, _ = applicants(chance.choice([1, 2, 9, 30, 110]), step)
                ids = [str(chance.randrange(150)) for _ in rows]
                decide(api, credit, rows, ids=ids)
                expected += [[each, row, None] for each, row in zip(ids, rows, strict=True)]
            elif step % 4 == 2:
                label = chance.choice(["good", "bad"])
                body = {"ids": [case], "labels": [label]}
                assert ok(api.post(f"/models/{credit}/outcomes", json=body))["decisions"] == len(
                    held
                )
                for each in held:
                    each[2] = label
            else:
                status = api.delete(f"/models/{credit}/decisions/{case}").status_code
                assert status == (204 if held else 404)
                expected = [each for each in expected if each[0] != case]
    tidy(api, credit)

    def plain(found):
        return [[each["id"], each["sample"], each["outcome"]] for each in reversed(found)]

    assert plain(every_decision(api, credit, limit=211)) == expected
    for case in sorted({each[0] for each in expected})[:20]:
        assert plain(look_up(api, credit, case)) == [each for each in expected if each[0] == case]
    found = ok(api.get(f"/models/{credit}/monitor"))
    assert found["rows"] == len(expected)
    assert found["performance"]["rows"] == sum(each[2] is not None for each in expected)
    counts = "SELECT count(*), count(run) FROM decision_blocks WHERE name = :name"
    ((blocks, indexed),) = sql(api.database, counts, name=credit)
    assert 3 <= indexed <= blocks < 60


def test_ids_that_share_a_checksum_stay_apart(api, credit):
    decide(api, credit, [ROW, ROW], ids=["plumless", "buckeroo"])  # they have one CRC-32
    assert api.delete(f"/models/{credit}/decisions/plumless").status_code == 204
    assert api.get(f"/models/{credit}/decisions/plumless").status_code == 404
    assert len(look_up(api, credit, "buckeroo")) == 1


def test_an_erasure_leaves_one_event_without_the_id(api, credit):
    for _ in range(2):
        decide(api, credit, [ROW] * 101, ids=["ann", *range(100)])
    assert api.delete(f"/models/{credit}/decisions/ann").status_code == 204
    events = api.get(f"/models/{credit}/events")
    assert [each["action"] for each in ok(events)["events"]][:2] == ["erase_decisions", "recording"]
    assert '"ann"' not in events.text


def test_shortening_days_erases_old_decisions_and_only_those(api, credit, monkeypatch):
    """The decisions of one day share blocks, and the last of them are young enough to stay."""
    noon = (time.time_ns() // DAY - 10) * DAY + DAY // 2
    times = iter([*range(noon, noon + 12_000, 1000), noon + DAY // 4])
    monkeypatch.setattr(Recorder, "times_for", lambda _, rows: next(times))
    for number in range(12):
        decide(api, credit, applicants(30 if number < 10 else 5, number)[0])
    new = decide(api, credit, [ROW] * 2)["ids"]
    tidy(api, credit)
    tidy(api, credit)
    assert sql(api.database, "SELECT * FROM decision_index WHERE name = :n", n=credit)
    age = (time.time_ns() - noon) / DAY - 0.2
    ok(api.put(f"/models/{credit}/recording", json={"days": age}))
    listed = [each["id"] for each in every_decision(api, credit)]
    tidy(api, credit)
    stored = sql(api.database, "SELECT sum(rows) FROM decision_blocks WHERE name = :n", n=credit)
    assert (listed, stored) == (new[::-1], [(2,)])
    assert sql(api.database, "SELECT * FROM decision_index WHERE name = :n", n=credit) == []


def test_erased_and_expired_text_is_nowhere_in_sqlites_files(tmp_path):
    """Blocks of many sizes come and go, so that SQLite moves rows between its pages."""
    chance = random.Random(1)
    with serving(tmp_path) as http:
        fit_credit(http, "credit")
        ok(http.put("/models/credit/recording", json={}))
        cases = []
        for step in range(150):
            new = [f"{step:03}x{row:03}" for row in range(chance.choice([1, 1, 1, 3, 20, 120]))]
            rows = [ROW | {"plan": f"secret-{case}"} for case in new]
            decide(http, "credit", rows, ids=[f"case-{case}" for case in new])
            cases += new
            if step % 40 == 39:
                tidy(http, "credit")
        ids = [f"case-{case}" for case in cases]
        ok(http.post("/models/credit/outcomes", json={"ids": ids, "labels": ["bad"] * len(ids)}))
        for case in [*cases[-10:], *chance.sample(cases[:-10], 40)]:
            assert files_hold(tmp_path, f"secret-{case}")
            assert http.delete(f"/models/credit/decisions/case-{case}").status_code == 204
            assert files_hold(tmp_path, case) == []
        assert ok(http.get("/models/credit/monitor"))["rows"] == len(cases) - 50

        ok(http.put("/models/credit/recording", json={"days": 1e-9}))
        eventually(lambda: not files_hold(tmp_path, "secret-") + files_hold(tmp_path, "case-"))

        ok(http.put("/models/credit/recording", json={}))
        decide(http, "credit", [ROW | {"plan": "secret-again"}])
        assert http.delete("/models/credit?purge=true").status_code == 204
        assert files_hold(tmp_path, "secret-") == []
