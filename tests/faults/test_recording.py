"""No answer without a record: on SQLite, and on two replicas of one PostgreSQL database.

KILLS=100 gives the full proof, and `pytest -s` shows the counts.
"""

import os
import random
import time
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from typing import NamedTuple

import httpx
import pytest

from tests.support.cluster import repeating
from tests.support.databases import sql
from tests.support.postgres import DATABASES, Postgres, database_url
from tests.support.records import applicants, decide, every_decision, fit_credit, look_up
from tests.support.records import succeeded as ok
from tests.support.server import Server
from tests.support.stored import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

KILLS = int(os.environ.get("KILLS", "6"))
ROWS, _ = applicants(300)
REFUSAL = {
    "sqlite": [
        "CREATE TRIGGER refuse BEFORE INSERT ON decision_data BEGIN SELECT RAISE(ABORT, 'no'); END",
        "DROP TRIGGER refuse",
    ],
    "postgresql": [
        "ALTER TABLE decision_data ADD CONSTRAINT refuse CHECK (false) NOT VALID",
        "ALTER TABLE decision_data DROP CONSTRAINT refuse",
    ],
}


class Deployment(NamedTuple):
    url: str
    servers: list[Server]
    postgres: Postgres | None


@pytest.fixture(params=DATABASES)
def deployed(request, tmp_path):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres()) if request.param == "postgresql" else None
        url = postgres.url() if postgres else database_url("sqlite", tmp_path)
        made = [Server(tmp_path, database=url) for _ in range(2 if postgres else 1)]
        servers = list(map(stack.enter_context, made))
        fit_credit(servers[0].http, "credit")
        decide(
            servers[-1].http, "credit", ROWS[:1]
        )  # it has the model, and has to notice the change
        ok(servers[0].http.put("/models/credit/recording", json={}))
        yield Deployment(url, servers, postgres)


def test_no_answered_decision_is_missing_after_kill_9(deployed):
    url, servers, postgres = deployed
    chance, numbers, answered = random.Random(0), count(), {}
    outcomes, erased = set(), set()

    def call(server, size):
        number = next(numbers)
        ids = [f"{number}-{row}" for row in range(size)]
        with suppress(httpx.TransportError):
            body = {"samples": ROWS[:size], "ids": ids}
            response = http.post(f"{server.url}/models/credit/classify", json=body)
            if response.status_code != 503:
                answered.update(zip(ids, ok(response)["labels"], strict=True))

    def label(server):
        with suppress(httpx.TransportError):
            body = {"ids": list(answered)[-3:], "labels": ["bad"] * min(3, len(answered))}
            if http.post(f"{server.url}/models/credit/outcomes", json=body).is_success:
                outcomes.update(body["ids"])

    steps = [partial(call, server, size) for server in servers for size in (1, 1, 1, 7, 300)]
    with httpx.Client(timeout=60, trust_env=False) as http:
        for kill in range(KILLS):
            enough, victim = len(answered) + 1000, servers[kill % len(servers)]
            with repeating(*steps, partial(label, servers[-1]), pause=0.002) as errors:
                eventually(lambda enough=enough, errors=errors: errors or len(answered) > enough)
                time.sleep(chance.uniform(0, 1))  # so that some kills fall in a merge
                victim.kill()
                if postgres and kill % 3 == 2:
                    postgres.stop("immediate")
                    postgres.start()
            victim.start()
            case = chance.choice(sorted(answered.keys() - erased))
            assert victim.http.delete(f"/models/credit/decisions/{case}").status_code == 204
            erased.add(case)

    found = every_decision(servers[-1].http, "credit")
    stored = {each["id"]: each for each in found}
    assert len(stored) == len(found)
    assert erased.isdisjoint(stored)
    kept = {case: label for case, label in answered.items() if case not in erased}
    assert {case: stored[case]["label"] for case in kept} == kept
    assert all(stored[case]["outcome"] == "bad" for case in outcomes - erased)
    for case in chance.sample(sorted(kept), 50):
        assert look_up(servers[0].http, "credit", case) == [stored[case]]
    assert ok(servers[0].http.get("/models/credit/monitor"))["rows"] == len(stored)
    if not postgres:
        assert sql(url, "PRAGMA integrity_check") == [("ok",)]
    print(f"\n{KILLS} kills: {len(answered)} answered, {len(stored) - len(kept)} only recorded")


def test_a_record_that_cannot_be_written_gives_503_and_no_answer(deployed):
    url, servers, postgres = deployed
    ok(servers[0].http.put("/models/other", json=ok(servers[0].http.get("/models/credit"))))
    tensor = {"name": "x", "shape": [1, 3], "datatype": "BYTES", "data": ["30", "41", "paid"]}

    def all_are_refused():
        for server in servers:
            responses = [
                server.http.post("/models/credit/classify", json={"samples": ROWS[:1]}),
                server.http.post("/models/credit/classify", json={"samples": ROWS}),
                server.http.post("/v2/models/credit/infer", json={"inputs": [tensor]}),
            ]
            for response in responses:
                assert (response.status_code, response.json()["code"]) == (503, "not_recorded")
                assert response.headers["retry-after"]
                assert "good" not in response.text
            assert decide(server.http, "other", ROWS[:1])["labels"]  # it records nothing

    refuse, allow = REFUSAL["postgresql" if postgres else "sqlite"]
    sql(url, refuse)
    all_are_refused()
    sql(url, allow)
    if postgres:
        postgres.stop("immediate")
        all_are_refused()
        postgres.start()
    for server in servers:
        post = partial(server.http.post, "/models/credit/classify", json={"samples": ROWS[:1]})
        eventually(lambda post=post: post().is_success)
    assert len(every_decision(servers[0].http, "credit")) == len(servers)
