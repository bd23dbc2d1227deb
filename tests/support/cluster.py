"""PostgreSQL, two replicas and nginx with the shipped configuration, as processes on loopback."""

import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

import httpx

from tests.support.needs import ROOT, program
from tests.support.postgres import Postgres
from tests.support.server import Server, free_port
from tests.support.stored import eventually

KEY = "cluster-admin-key"
AUTHORIZATION = {"authorization": f"Bearer {KEY}"}

_MAIN = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    include shipped.conf;
}
"""


def client(url):
    return httpx.Client(base_url=url, headers=AUTHORIZATION, timeout=120, trust_env=False)


class Cluster:
    """`http` goes through nginx; `direct[i]` goes to `replicas[i]`."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        nginx = program("nginx", "/usr/sbin")
        with ExitStack() as stack:
            self.postgres = stack.enter_context(Postgres())
            settings = {"database": self.postgres.url(), "admin_keys": KEY, "drain_seconds": 1}
            self.replicas = [stack.enter_context(Server(self.folder, **settings)) for _ in range(2)]
            self.direct = [stack.enter_context(client(replica.url)) for replica in self.replicas]
            self.http = stack.enter_context(client(self.url))
            self._configure()
            command = [nginx, "-p", self.folder, "-c", "nginx.conf", "-e", "nginx.log"]
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
            eventually(self._answers)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._stack.close()

    def _configure(self):
        """Only the addresses differ from what is shipped."""
        shipped = (ROOT / "deploy" / "nginx.conf").read_text()
        addresses = {
            "listen 8080;": f"listen 127.0.0.1:{self.port};",
            "replica-1:8000": f"127.0.0.1:{self.replicas[0].port}",
            "replica-2:8000": f"127.0.0.1:{self.replicas[1].port}",
        }
        for old, new in addresses.items():
            assert old in shipped
            shipped = shipped.replace(old, new)
        (self.folder / "shipped.conf").write_text(shipped)
        (self.folder / "nginx.conf").write_text(_MAIN)

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.http.get("/health").is_success


@contextmanager
def repeating(*steps, pause=0.01):
    """Run each step over and over in a thread of its own. A failure is raised on leaving."""
    done, errors = threading.Event(), []

    def repeat(step):
        try:
            while not done.wait(pause):
                step()
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=repeat, args=[step]) for step in steps]
    for thread in threads:
        thread.start()
    try:
        yield errors
    finally:
        done.set()
        for thread in threads:
            thread.join()
        if errors:
            raise errors[0]
