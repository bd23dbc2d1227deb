"""kill -9 during writes. KILLS=200 gives the full proof, and `pytest -s` shows the counts."""

import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count

import httpx
import psycopg
import pytest

from tests.support.cluster import client, repeating
from tests.support.databases import sql, unused_chunks
from tests.support.postgres import DATABASES, Postgres, database_url
from tests.support.server import free_port
from tests.support.stored import PROBES, eventually, labels_of, marked

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

KILLS = int(os.environ.get("KILLS", "12"))
ROWS = 10_000
NAMES = ["a", "b", "c"]

# Importing is most of a start, so it is done once, and each server is forked from there.
LAUNCHER = """
import os, sys
import scipy.spatial, sqlalchemy.dialects.postgresql, sqlalchemy.dialects.sqlite
import decisor.api.workers, decisor.store.postgres
from decisor.api.serve import serve
for _ in sys.stdin:
    if not (pid := os.fork()):
        serve(port=int(sys.argv[1]), database=sys.argv[2], log_level="warning")
        sys.exit()
    print(pid, flush=True)
    if not sys.stdin.readline():  # the test has died
        os.kill(pid, 15)
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
"""


class Victim:
    """A server that is started and killed over and over."""

    def __init__(self, launcher, http):
        self.launcher, self.http, self.pid = launcher, http, None

    def start(self):
        self.pid = self._step()
        eventually(self._is_ready)

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        self.pid = None
        assert self._step() == -signal.SIGKILL

    def _step(self):
        print(file=self.launcher.stdin, flush=True)
        return int(self.launcher.stdout.readline())

    def _is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/ready").is_success


@pytest.fixture(params=DATABASES)
def url(request, tmp_path):
    if request.param == "sqlite":
        yield database_url("sqlite", tmp_path)
    else:
        with Postgres() as postgres:
            yield postgres.url()


@pytest.fixture
def server(url):
    port = free_port()
    command = [sys.executable, "-c", LAUNCHER, str(port), url]
    env = {name: value for name, value in os.environ.items() if not name.startswith("DECISOR_")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, env=env, **pipes) as launcher,
        client(f"http://127.0.0.1:{port}") as http,
    ):
        victim = Victim(launcher, http)
        try:
            victim.start()
            yield victim
        finally:
            if victim.pid:
                victim.kill()


@contextmanager
def watching(url):
    """Gives a function that tells whether a write transaction is open right now."""

    def sqlite_is_locked():
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
        return connection.rollback()

    def postgres_is_writing():
        writing = "locktype = 'relation' AND relation = 'chunks'::regclass AND mode LIKE 'RowEx%'"
        return connection.execute(f"SELECT 1 FROM pg_locks WHERE {writing}").fetchone()

    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=0)) as connection:
            yield sqlite_is_locked
    else:
        with psycopg.connect(url, autocommit=True) as connection:
            yield postgres_is_writing


def test_no_answered_write_is_lost_and_no_model_is_half_written(url, server):
    chance, marks = random.Random(0), count()
    answered = {}  # (name, version): mark
    newest = dict.fromkeys(NAMES, 0)
    checked = unanswered = 0
    http, probes = server.http, {"samples": PROBES}

    def write(name):
        mark = str(next(marks))
        with suppress(httpx.TransportError):
            response = http.put(f"/models/{name}", json=marked(mark, ROWS))
            answered[name, response.raise_for_status().json()["version"]] = mark

    def audit(name):
        """Every version since the last audit is whole. All but the live one are then pruned."""
        nonlocal checked, unanswered
        history = http.get(f"/models/{name}/versions?limit=1000").json().get("versions", [])
        versions = [summary["version"] for summary in reversed(history)]
        fresh = [version for version in versions if version > newest[name]]
        assert fresh == list(range(newest[name] + 1, newest[name] + 1 + len(fresh)))
        for version in versions:
            document = http.get(f"/models/{name}?version={version}").raise_for_status().json()
            mark = answered.get((name, version), document["description"])
            assert document.items() >= marked(mark, ROWS).items()
            answer = http.post(f"/models/{name}/classify?version={version}", json=probes).json()
            assert answer["labels"] == labels_of(mark)
        checked += len(fresh)
        unanswered += sum((name, version) not in answered for version in fresh)
        newest[name] = max(versions, default=0)
        assert all(version <= newest[name] for other, version in answered if other == name)
        for version in versions[:-1]:
            http.delete(f"/models/{name}/versions/{version}").raise_for_status()

    for kill in range(KILLS):
        enough = len(answered) + 1
        with repeating(*(partial(write, name) for name in NAMES), pause=0.001) as errors:
            eventually(lambda enough=enough, errors=errors: errors or len(answered) >= enough)
            time.sleep(chance.uniform(0, 0.1))
            if kill % 2:  # every other kill waits for an open transaction
                with watching(url) as is_writing:
                    eventually(lambda errors=errors: errors or is_writing(), pause=0.0005)
                    server.kill()
            else:
                server.kill()
        server.start()
        for name in NAMES:
            audit(name)

    assert checked == len(answered) + unanswered
    assert unused_chunks(url) == []
    if url.startswith("sqlite"):
        assert sql(url, "PRAGMA integrity_check") == [("ok",)]
    print(f"\n{KILLS} kills: {len(answered)} answered writes, {unanswered} stored but unanswered")
