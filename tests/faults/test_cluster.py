"""The cluster under load while things go wrong. `pytest -s` shows the counts."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from sklearn.datasets import load_digits

from tests.support.cluster import Cluster, repeating
from tests.support.postgres import PASSWORD
from tests.support.stored import PROBES, eventually, labels_of, marked

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster
    for replica in cluster.replicas:
        assert "Traceback" not in replica.log.read_text()
        assert PASSWORD not in replica.log.read_text()


class Ledger:
    """What was written to one model and what was answered, to be compared at the end."""

    def __init__(self, cluster, name):
        self.cluster, self.path = cluster, f"/models/{name}"
        self.marks = {}  # by version, for the writes that were answered
        self.answers = []
        self._fresh_marks = count()

    def put(self, http=None):
        mark = str(next(self._fresh_marks))
        response = (http or self.cluster.http).put(self.path, json=marked(mark, rows=300))
        self.marks[response.raise_for_status().json()["version"]] = mark

    def roll_back(self):
        earlier = min(self.marks.copy())
        response = self.cluster.http.post(f"{self.path}/rollback", json={"version": earlier})
        self.marks[response.raise_for_status().json()["version"]] = self.marks[earlier]

    def classify(self):
        newest_answered = max(self.marks.copy())
        response = self.cluster.http.post(f"{self.path}/classify", json={"samples": PROBES * 5})
        answer = response.raise_for_status().json()
        assert answer["version"] >= newest_answered
        self.answers.append((answer["version"], answer["labels"]))

    def await_answers(self, errors, more=200):
        target = len(self.answers) + more
        eventually(lambda: errors or len(self.answers) >= target)

    def audit(self):
        history = self.cluster.http.get(f"{self.path}/versions?limit=1000").json()["versions"]
        stored = {summary["version"]: summary["description"] for summary in history}
        assert stored.items() >= self.marks.items()
        for version, labels in self.answers:
            assert labels == labels_of(stored[version]) * 5
        served = len({version for version, _ in self.answers})
        print(f"\n{len(self.marks)} writes, {len(self.answers)} answers from {served} versions")
        assert served > 1


def test_updates_rollbacks_and_a_rolling_restart_fail_no_request(cluster):
    ledger = Ledger(cluster, "rolling")
    ledger.put()
    with (
        repeating(*[ledger.classify] * 4) as errors,
        repeating(ledger.put, ledger.roll_back, pause=0.1),
    ):
        for replica in cluster.replicas:
            ledger.await_answers(errors)
            replica.stop()
            assert replica.process.returncode == 0
            ledger.await_answers(errors)
            replica.start()
        ledger.await_answers(errors)
    ledger.audit()


def test_a_killed_replica_and_a_database_crash_lose_nothing(cluster):
    first, second = cluster.replicas
    ledger = Ledger(cluster, "survivor")
    ledger.put(cluster.direct[0])
    with repeating(*[ledger.classify] * 4) as errors:
        with repeating(lambda: ledger.put(cluster.direct[0]), pause=0.05):
            ledger.await_answers(errors)
        first.kill()
        ledger.await_answers(errors)  # the other replica serves what the dead one stored

        cluster.postgres.stop("immediate")
        ledger.await_answers(errors)
        refused = cluster.http.put(ledger.path, json=marked("refused"))
        assert (refused.status_code, refused.json()["code"]) == (503, "database_unavailable")
        assert int(refused.headers["retry-after"]) > 0

        cluster.postgres.start()
        eventually(lambda: cluster.direct[1].get("/models").is_success)
        with repeating(ledger.put, pause=0.05):
            first.start()
            ledger.await_answers(errors)
    ledger.audit()
    assert second.process.poll() is None
    for http in cluster.direct:
        answer = http.post(f"{ledger.path}/classify", json={"samples": PROBES}).json()
        assert answer["labels"] == labels_of(ledger.marks[max(ledger.marks)])


def race(cluster, write, writers=16):
    with ThreadPoolExecutor(writers) as pool:
        return list(pool.map(lambda n: write(cluster.direct[n % 2], n), range(writers)))


def test_racing_writers_get_distinct_versions(cluster):
    responses = race(cluster, lambda http, n: http.put("/models/race", json=marked(n)))
    assert Counter(response.status_code for response in responses) == {201: 1, 200: 15}
    versions = [response.json()["version"] for response in responses]
    assert sorted(versions) == list(range(1, 17))
    for n, version in enumerate(versions):
        assert cluster.http.get(f"/models/race?version={version}").json()["description"] == str(n)


def test_if_match_lets_exactly_one_racing_writer_win(cluster):
    etag = cluster.http.put("/models/guarded", json=marked("first")).headers["etag"]

    def write(http, n):
        return http.put("/models/guarded", json=marked(n), headers={"if-match": etag})

    for _ in range(10):
        responses = race(cluster, write)
        assert Counter(response.status_code for response in responses) == {200: 1, 412: 15}
        (etag,) = [response.headers["etag"] for response in responses if response.is_success]
    assert cluster.http.get("/models/guarded").json()["version"] == 11


def test_examples_added_on_both_replicas_all_survive(cluster):
    cluster.http.put("/models/growing", json=marked("first")).raise_for_status()

    def add(http, n):
        return http.post("/models/growing/examples", json={"samples": [[n]], "labels": [f"c{n}"]})

    assert {response.status_code for response in race(cluster, add)} == {200}
    labels = cluster.http.get("/models/growing").json()["labels"]
    assert sorted(labels[2:]) == sorted(f"c{n}" for n in range(16))


def test_nginx_passes_a_large_body_and_the_callers_key(cluster):
    assert cluster.http.put("/models/large", json=marked("large", rows=100_000)).status_code == 201
    assert cluster.http.get("/models", headers={"authorization": "Bearer no"}).status_code == 401


def test_a_fit_streams_its_progress_through_nginx_while_it_runs(cluster):
    samples, labels = load_digits(return_X_y=True)
    body = {"samples": samples.tolist(), "labels": labels.tolist(), "method": "kernel"}
    accept = {"accept": "application/x-ndjson"}
    with cluster.http.stream("POST", "/models/streamed/fit", json=body, headers=accept) as answer:
        lines = answer.iter_lines()
        assert json.loads(next(lines)) == {"progress": "Fitting kernel on 1,797 rows"}
        assert cluster.http.get("/models/streamed").status_code == 404
        assert json.loads(list(lines)[-1])["status"] == 201
    assert [http.get("/models/streamed").status_code for http in cluster.direct] == [200, 200]
