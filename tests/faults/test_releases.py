"""Releases under load, on two SQLite workers and on two PostgreSQL replicas.

`pytest -s` shows the counts.
"""

from collections import Counter
from contextlib import ExitStack
from itertools import count

import pytest

from tests.support.cluster import KEY, client, repeating
from tests.support.postgres import DATABASES, database_url
from tests.support.server import Server
from tests.support.stored import PROBES, eventually, labels_of, marked

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=DATABASES)
def replicas(request, tmp_path_factory):
    """A client of each of two servers on one database."""
    folder = tmp_path_factory.mktemp("replicas")
    database = database_url(request.param, folder)
    with ExitStack() as stack:
        servers = [Server(folder, database=database, admin_keys=KEY) for _ in range(2)]
        yield [stack.enter_context(client(stack.enter_context(each).url)) for each in servers]
    for server in servers:
        assert "Traceback" not in server.log.read_text()


def stage(http, name, versions):
    """Version 1 is live. Each version's labels hold its number."""
    for version in range(1, versions + 1):
        document, live = marked(version, rows=3000), {"live": version == 1}
        http.put(f"/models/{name}", json=document, params=live).raise_for_status()


def classify(http, name, **options):
    response = http.post(f"/models/{name}/classify", json={"samples": PROBES, **options})
    answer = response.raise_for_status().json()
    assert answer["labels"] == labels_of(answer["version"])
    return answer["version"]


def test_trials_promotions_and_deletions_under_load_fail_no_request(replicas):
    last, live, served = 21, 1, Counter()
    stage(replicas[0], "promoted", last)

    def caller(http):
        def call():
            promoted = live
            served[version := classify(http, "promoted")] += 1
            assert version >= promoted

        return call

    with repeating(*map(caller, replicas * 3), pause=0.001) as errors:
        for version in range(2, last + 1):
            one, other = replicas[version % 2], replicas[1 - version % 2]
            trial = {"candidate": version, "share": 0.3, "shadow": True}
            one.put("/models/promoted/traffic", json=trial).raise_for_status()
            eventually(lambda version=version: errors or served[version] >= 10)
            other.put("/models/promoted/aliases/live", json={"version": version}).raise_for_status()
            live = version
            assert [classify(http, "promoted") for http in replicas] == [version] * 2
            one.delete(f"/models/promoted/versions/{version - 1}").raise_for_status()
    print(f"\n{last - 1} promotions, {served.total()} answers from {len(served)} versions")


def test_a_subject_goes_the_same_way_and_counts_add_up_on_both(replicas):
    stage(replicas[0], "tried", 2)
    trial = {"candidate": 2, "share": 0.5, "shadow": True}
    replicas[0].put("/models/tried/traffic", json=trial).raise_for_status()
    ways = [[classify(http, "tried", subject=n) for n in range(200)] for http in replicas]
    assert ways[0] == ways[1]
    assert set(ways[0]) == {1, 2}
    table = [{"live": f"{end}-1", "candidate": f"{end}-2", "rows": 400} for end in ("far", "near")]
    for http in replicas:
        eventually(lambda http=http: http.get("/models/tried/traffic").json()["rows"] >= 800)
        counted = http.get("/models/tried/traffic").json()["table"]
        assert sorted(counted, key=lambda pair: pair["live"]) == table


def test_a_revoked_key_stops_everywhere(replicas):
    stage(replicas[0], "guarded", 1)
    keys, revoked, turns, seen = [], set(), count(), Counter()

    def call(http, key):
        headers = {"authorization": f"Bearer {key}"}
        return http.post("/models/guarded/classify", json={"samples": PROBES}, headers=headers)

    def keep_calling():
        if keys:
            key = keys[-1]
            was_revoked = key in revoked
            status = call(replicas[next(turns) % 2], key).status_code
            assert status == 401 if was_revoked else status in (200, 401)
            seen[status] += 1

    with repeating(*[keep_calling] * 4, pause=0.001):
        for n in range(30):
            maker, revoker = replicas[n % 2], replicas[n // 2 % 2]
            made = maker.post("/keys", json={"name": f"k{n}", "level": "classify"})
            keys.append(key := made.raise_for_status().json()["key"])
            assert [call(http, key).status_code for http in replicas] == [200] * 2
            revoker.delete(f"/keys/k{n}").raise_for_status()
            revoked.add(key)
            assert [call(http, key).status_code for http in replicas] == [401] * 2
    print(f"\n{len(keys)} keys revoked; {seen[200]} requests accepted and {seen[401]} refused")
