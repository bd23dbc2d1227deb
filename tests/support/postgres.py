"""A real PostgreSQL on loopback, in a scratch folder.

`database_url(kind, folder)` gives an empty database of either kind. The PostgreSQL ones share a
server, which starts on first use; tests that stop the server make a `Postgres()` of their own.
"""

import atexit
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

import psycopg

from tests.support.needs import program
from tests.support.server import free_port

DATABASES = ["sqlite", "postgresql"]
PASSWORD = "scratch-Pa55word"


def postgres_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return str(Path(program("initdb", *debian)).resolve().with_name(name))


class Postgres:
    def __init__(self, parent=None, **settings):
        initdb = postgres_program("initdb")
        self.folder = Path(tempfile.mkdtemp(prefix="decisor-postgres-", dir=parent))
        self.data = self.folder / "data"
        self.port = free_port()
        self._numbers = count()
        self._user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
        if self._user:
            shutil.chown(self.folder, "nobody")
        (self.folder / "password").write_text(PASSWORD)
        options = "--no-sync --encoding=UTF8 --locale=C --auth=scram-sha-256 --pwfile=password"
        self._run(initdb, *options.split(), "--username=decisor", "--wal-segsize=1", self.data)
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "shared_buffers": "32MB",
        } | settings
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def url(self, database="postgres"):
        return f"postgresql://decisor:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def start(self):
        self._control("start", "--log", self.folder / "log")
        return self

    def stop(self, mode="fast"):
        """`immediate` is a crash: the next start has to recover from the log."""
        self._control("stop", "--mode", mode)

    @contextmanager
    def frozen(self):
        """The server hangs: its sockets stay open, and nothing is answered."""
        with psycopg.connect(self.url()) as connection:
            pids = [self._pid(), *(pid for (pid,) in connection.execute(_OTHER_CLIENTS))]
        _signal(pids, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal(pids, signal.SIGCONT)

    def close(self):
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.close()

    def _pid(self):
        return int((self.data / "postmaster.pid").read_text().split()[0])

    def _control(self, *arguments):
        self._run(postgres_program("pg_ctl"), "--pgdata", self.data, "--wait", *arguments)

    def _run(self, *command):
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, **self._user
        )
        assert done.returncode == 0, done.stdout + done.stderr


_OTHER_CLIENTS = """
SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
"""


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@cache
def shared_postgres():
    server = Postgres(fsync="off")
    atexit.register(server.close)
    return server.start()


def database_url(kind, folder):
    if kind == "sqlite":
        return f"sqlite:///{folder / 'decisor.db'}"
    return shared_postgres().new_database()
