"""A real `decisor serve` process on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle

import httpx

# The kernel gives out no port this low by itself, and each test process has a range of its own.
# So nothing else takes a port before its server has started, or while that server restarts.
_PORTS = cycle(range(10_000 + os.getpid() % 100 * 200, 30_000)[:200])


def free_port():
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", next(_PORTS)))
            return probe.getsockname()[1]


class Server:
    """Settings are keywords: `Server(folder, admin_keys="k")` sets DECISOR_ADMIN_KEYS."""

    def __init__(self, folder, *flags, command=(sys.executable, "-m", "decisor"), **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder = folder
        self.log = folder / f"server-{self.port}.log"
        self.command = [*command, "serve", "--port", str(self.port), *flags]
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("DECISOR_")}
        self.env |= {f"DECISOR_{name.upper()}": str(value) for name, value in settings.items()}

    def start(self, **popen):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.env, stdout=log, stderr=log, **popen
            )
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        deadline = time.monotonic() + 240  # a new installation compiles its loops first
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if self.http.get("/ready").status_code == 200:
                    return self
            time.sleep(0.02)
        self.kill()
        raise RuntimeError(f"the server did not start:\n{self.log.read_text()}")

    def stop(self):
        self.process.terminate()
        self.process.wait(60)
        self.http.close()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.http.close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()
