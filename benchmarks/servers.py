"""Start Decisor and its peers on loopback, on the same cores, with telemetry off."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from benchmarks.environments import PEERS, environment

HOST = "127.0.0.1"
ALL_CORES = sorted(os.sched_getaffinity(0))
SERVER_CORES, CLIENT_CORES = ALL_CORES[:1], ALL_CORES[-1:]
KEY = "benchmark-key-0123456789"
AUTHORIZATION = {"Authorization": f"Bearer {KEY}"}
COMMAND = Path(sys.executable).with_name("decisor")
SKLEARN_RUNTIME = "linear", "mlserver_sklearn.SKLearnModel", "linear.joblib"


@dataclass
class Server:
    url: str
    http: httpx.Client
    process: psutil.Process
    seconds_to_ready: float

    def resident_bytes(self) -> int:
        family = [self.process, *self.process.children(recursive=True)]
        return sum(member.memory_info().rss for member in family)


def pinned(cores: Sequence[int], *command: object) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@contextmanager
def _serve(command: list[str], port: int, ready: str, folder: Path, **env: str) -> Iterator[Server]:
    url = f"http://{HOST}:{port}"
    log = folder / f"server-{port}.log"
    with (
        log.open("wb") as output,
        httpx.Client(base_url=url, headers=AUTHORIZATION, timeout=600, trust_env=False) as http,
    ):
        start = time.perf_counter()
        process = psutil.Popen(
            command,
            cwd=folder,
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | env,  # compiling is not start-up
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            while not _answers(http, ready):
                if process.poll() is not None or time.perf_counter() - start > 120:
                    raise RuntimeError(f"{command} did not start:\n{log.read_text()}")
                time.sleep(0.01)
            yield Server(url, http, process, time.perf_counter() - start)
        finally:
            process.terminate()
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _answers(http: httpx.Client, path: str) -> bool:
    try:
        return http.get(path).is_success
    except httpx.TransportError:
        return False


def decisor(
    folder: Path, cores: Sequence[int] = SERVER_CORES, **env: str
) -> AbstractContextManager[Server]:
    """As shipped, with a key to check."""
    port = free_port()
    command = pinned(cores, COMMAND, "serve", "--port", port)
    return _serve(command, port, "/ready", folder, DECISOR_ADMIN_KEYS=KEY, **env)


def fastapi(
    folder: Path, module: str = "fastapi_app", python: object = sys.executable
) -> AbstractContextManager[Server]:
    port = free_port()
    command = pinned(SERVER_CORES, python, "-m", "uvicorn", f"{module}:app")
    command += ["--app-dir", str(PEERS), "--host", HOST, "--port", str(port), "--no-access-log"]
    return _serve(command, port, "/ready", folder)


def mlserver(
    folder: Path, peer: str = "mlserver", runtime: tuple[str, str, str] = SKLEARN_RUNTIME
) -> AbstractContextManager[Server]:
    """`peer` names the environment. `runtime` is the model's name, its class and its file."""
    name, implementation, file = runtime
    port = free_port()
    settings = {
        "host": HOST,
        "http_port": port,
        "grpc_port": free_port(),
        "metrics_endpoint": None,
        "debug": False,
        "gzip_enabled": False,
        "parallel_workers": 0,  # a worker process only adds a hop on one core
    }
    model = {"name": name, "implementation": implementation, "parameters": {"uri": file}}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model))
    command = pinned(SERVER_CORES, environment(peer) / "mlserver", "start", ".")
    return _serve(command, port, f"/v2/models/{name}/ready", folder)


def bentoml(folder: Path) -> AbstractContextManager[Server]:
    port = free_port()
    (folder / "bento_service.py").write_text((PEERS / "bento_service.py").read_text())
    command = pinned(SERVER_CORES, environment("bentoml") / "bentoml", "serve")
    command += ["bento_service:Linear", "--host", HOST, "--port", str(port)]
    home = str(folder / "bentoml")
    return _serve(command, port, "/readyz", folder, BENTOML_DO_NOT_TRACK="true", BENTOML_HOME=home)
