"""The ways in which people really reach PostgreSQL."""

import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest

from decisor.operations import Catalog
from tests.support.app import serving
from tests.support.databases import sql
from tests.support.http import ok
from tests.support.needs import program
from tests.support.postgres import PASSWORD, Postgres, shared_postgres
from tests.support.records import applicants, decide, every_decision, fit_credit
from tests.support.server import free_port
from tests.support.stored import PROBES, eventually, labels_of, marked


def use(url, name="m", writes=1):
    with closing(Catalog(url)) as catalog:
        for _ in range(writes):
            catalog.put(name, marked("Класс", rows=500))
        assert name in [summary["name"] for summary in catalog.models(100)[0]]
        assert catalog.load(name, 1).classifier.classify(PROBES).labels == labels_of("Класс")
        catalog.delete(name)


@pytest.fixture
def folder():
    """A folder that the servers' unprivileged user can write to."""
    with tempfile.TemporaryDirectory(prefix="decisor-") as name:
        if os.geteuid() == 0:
            shutil.chown(name, "nobody")
        yield Path(name)


@pytest.fixture
def pgbouncer(folder):
    """The URL of a new database behind PgBouncer, which pools two connections by transaction."""
    postgres, port = shared_postgres(), free_port()
    name = postgres.new_database().rpartition("/")[2]
    (folder / "users").write_text(f'"decisor" "{PASSWORD}"\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n{name} = host=127.0.0.1 port={postgres.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = scram-sha-256\nauth_file = users\n"
        "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
    )

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [program("pgbouncer", Path("/usr/sbin")), "--quiet", "pgbouncer.ini"]
    user = "nobody" if os.geteuid() == 0 else None
    with subprocess.Popen(command, cwd=folder, user=user) as process:
        try:
            eventually(is_listening)
            yield f"postgresql://decisor:{PASSWORD}@127.0.0.1:{port}/{name}"
        finally:
            process.kill()


def test_replicas_work_behind_pgbouncer_in_transaction_mode(pgbouncer, caplog):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: use(pgbouncer, name, writes=10), "abc"))
    assert "database failed" not in caplog.text


def test_decisions_are_recorded_and_changed_behind_pgbouncer(pgbouncer, tmp_path, caplog):
    rows, labels = applicants(200)

    def call(first):
        ids = list(range(first, first + 5))
        decide(http, "m", rows[first : first + 5], ids=ids)
        ok(http.post("/models/m/outcomes", json={"ids": ids, "labels": labels[first : first + 5]}))
        assert http.delete(f"/models/m/decisions/{first}").status_code == 204

    with serving(tmp_path, database=pgbouncer) as http, ThreadPoolExecutor(4) as pool:
        fit_credit(http, "m")
        ok(http.put("/models/m/recording", json={}))
        list(pool.map(call, range(0, 200, 5)))
        found = {int(each["id"]): each["outcome"] for each in every_decision(http, "m")}
        assert found == {row: label for row, label in enumerate(labels) if row % 5}
        assert http.delete("/models/m?purge=true").status_code == 204
    assert "database failed" not in caplog.text


def test_a_sql_ascii_database():
    use(shared_postgres().new_database("TEMPLATE template0 ENCODING 'SQL_ASCII'"))


def test_libpq_urls_with_several_hosts_or_a_socket(folder):
    with Postgres(unix_socket_directories=folder) as postgres, socket.socket() as stopped:
        stopped.bind(("127.0.0.1", 0))  # it does not listen, like a server that is down
        login, port, down = f"decisor:{PASSWORD}", postgres.port, stopped.getsockname()[1]
        sql(postgres.url(), """CREATE ROLE "me@corp" SUPERUSER LOGIN PASSWORD 'a/b%z+?#'""")
        urls = [
            f"{login}@127.0.0.1:{down},127.0.0.1:{port}/postgres?target_session_attrs=read-write",
            f"{login}@/postgres?host=127.0.0.1,127.0.0.1&port={down},{port}",
            f"{login}@{quote(str(folder), safe='')}:{port}/postgres",
            f"/postgres?host={folder}&port={port}&user=decisor&password={PASSWORD}",
            f"me%40corp:a/b%z+?#@127.0.0.1:{port}/postgres",
            f"127.0.0.1:{port}/postgres?user=me@corp&password=a%2Fb%25z%2B%3F%23",
        ]
        for number, url in enumerate(urls):
            use(f"postgresql://{url}", f"m{number}")
