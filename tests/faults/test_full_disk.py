"""The database's disk fills up: a small tmpfs, which takes root to mount."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.databases import unused_chunks
from tests.support.needs import program
from tests.support.postgres import DATABASES, Postgres, database_url
from tests.support.server import Server
from tests.support.stored import PROBES, labels_of, marked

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
