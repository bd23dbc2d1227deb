"""The database's disk fills up: a small tmpfs, which takes root to mount."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
import psycopg
import pytest

from decisor import Client
from decisor.errors import UnavailableError
from decisor.operations import Catalog
from tests.support.app import serving
from tests.support.databases import sql, unused_chunks
from tests.support.needs import program
from tests.support.postgres import DATABASES, Postgres, database_url
from tests.support.server import Server
from tests.support.stored import PROBES, eventually, labels_of, marked

pytestmark = pytest.mark.slow


@pytest.fixture
def disk():
    with tempfile.TemporaryDirectory(prefix="decisor-disk-") as folder:
        mount = [program("mount"), "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("cannot mount a tmpfs")
        yield Path(folder)
        subprocess.run(["umount", folder], check=True)


@pytest.fixture(params=DATABASES)
def url(request, disk):
    if request.param == "sqlite":
        yield database_url("sqlite", disk)
        return
    with Postgres() as postgres:
        tables = disk / "tables"
        tables.mkdir()
        shutil.chown(tables, postgres.data.owner())
        with psycopg.connect(postgres.url(), autocommit=True) as connection:
            connection.execute(f"CREATE TABLESPACE small LOCATION '{tables}'")
        yield postgres.new_database("TABLESPACE small")


def fill(file):
    with suppress(OSError), file.open("wb", buffering=0) as ballast:
        for _ in range(1024):
            ballast.write(bytes(64 * 1024))
    assert shutil.disk_usage(file).free == 0


@pytest.mark.parametrize("restart", [False, True])
def test_deleting_is_a_way_out_of_a_disk_that_another_program_filled(disk, restart):
    url = database_url("sqlite", disk)
    with ExitStack() as stack:
        catalog = stack.enter_context(closing(Catalog(url)))
        catalog.put("large", random_model(0, rows=15_000))
        for mark in "ab":
            catalog.put("kept", marked(mark))
        catalog.prune("kept", 1)  # leaves the log empty, with no space of its own to reuse
        if restart:
            catalog.close()
        fill(disk / "ballast")
        if restart:
            catalog = stack.enter_context(closing(Catalog(url)))
        with pytest.raises(UnavailableError, match="disk is full"):
            catalog.put("new", random_model(1, rows=4000))
        catalog.delete("large")
        assert unused_chunks(url) == []
        catalog.put("new", random_model(1, rows=4000))
        assert catalog.load("kept").classifier.classify(PROBES).labels == labels_of("b")
    assert sql(url, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("rows", [1000, 12_000])
def test_deleting_is_a_way_out_of_a_disk_that_models_filled(disk, rows):
    with closing(Catalog(database_url("sqlite", disk))) as catalog:
        with suppress(UnavailableError):
            for seed in range(100):
                catalog.put(f"m{seed}", random_model(seed, rows))
        assert 1 < seed < 99
        catalog.delete("m0")
        catalog.delete("m1")
        catalog.put("new", random_model(100, rows))


def random_model(seed, rows):
    samples = np.random.default_rng(seed).normal(size=(rows, 64))
    return {"kind": "knn", "samples": samples, "labels": [0, 1] * (rows // 2)}


def test_a_full_disk_refuses_writes_and_loses_nothing(url, disk, tmp_path):
    def answer(name):
        answer = server.http.post(f"/models/{name}/classify", json={"samples": PROBES}).json()
        return answer["version"], answer["labels"]

    large = marked("large", rows=100_000)
    with Server(tmp_path, database=url) as server:
        server.http.put("/models/m", json=marked("kept", rows=1000)).raise_for_status()
        fill(disk / "ballast")
        for name in ("m", "new"):
            refused = server.http.put(f"/models/{name}", json=large)
            assert (refused.status_code, refused.json()["code"]) == (503, "storage_full")
            assert "disk is full" in refused.json()["detail"]
            assert int(refused.headers["retry-after"]) > 0
        assert answer("m") == (1, labels_of("kept"))
        assert [model["name"] for model in server.http.get("/models").json()["models"]] == ["m"]

        (disk / "ballast").unlink()
        assert server.http.put("/models/m", json=large).json()["version"] == 2
    with Server(tmp_path, database=url) as server:
        assert answer("m") == (2, labels_of("large"))
        assert server.http.get("/models/m?version=1").json().items() >= marked("kept", 1000).items()
    assert unused_chunks(url) == []


@pytest.mark.parametrize("filled_by", ["decisions", "another program"])
@pytest.mark.parametrize("way_out", ["expiry", "purge"])
def test_a_full_disk_stops_recorded_answers_until_decisions_go(disk, tmp_path, filled_by, way_out):
    samples, batches = np.random.default_rng(0).normal(size=(5000, 64)), []

    def record(name="m", rows=5000):
        ids = [f"{len(batches)}-{row}" for row in range(rows)]
        return client.classify(name, samples[:rows], ids=ids)

    url = database_url("sqlite", disk)
    with serving(tmp_path, database=url) as http, Client(str(http.base_url), retries=0) as client:
        for name in ("m", "other"):
            client.put(name, {"kind": "distance", "prototypes": samples[:2], "labels": [0, 1]})
            client.set_recording(name)
        batches.append(record())  # the reserve grows only while there is ample space
        eventually(lambda: (disk / "decisor.db-reserve").stat().st_size == 8 * 2**20)
        for _ in range(2):
            batches.append(record())
        if filled_by == "another program":
            client.erase_decisions("m", "0-0")  # leaves the log empty, with no space to reuse
            fill(disk / "ballast")

        def record_until_refused():
            for _ in range(100):
                batches.append(record())

        with pytest.raises(UnavailableError, match="disk is full") as caught:
            record_until_refused()
        assert caught.value.code == "not_recorded"
        assert client.monitor("m")["rows"] == 5000 * len(batches) - (filled_by != "decisions")

        client.erase_decisions("m", "1-1")
        if way_out == "purge":
            client.delete("m", purge=True)
        else:
            client.set_recording("m", days=1e-9)
        eventually(lambda: sql(url, "SELECT count(*) FROM decision_blocks") == [(0,)])
        assert len(record("other", 1000).ids) == 1000
    assert sql(url, "PRAGMA integrity_check") == [("ok",)]
