"""The fit's own process: its limits, and that it never outlives its purpose."""

import os
import signal
import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import orjson
import psutil
import pytest

from decisor.errors import AbandonedError, InvalidError, LimitError, UnavailableError
from decisor.fields import refuse_option
from decisor.learning import process
from decisor.limits import MIB, Limits
from tests.support.http import head, until
from tests.support.server import Server

LIMITS = Limits()
_random = np.random.default_rng(0)
QUICK = {"method": "lda", "samples": [[0], [1], [8], [9]], "labels": list("aabb"), "folds": 0}
ENDLESS = {
    "method": "svm",
    "samples": _random.normal(size=(3000, 12)).round(2).tolist(),
    "labels": [row % 3 for row in range(3000)],
    "degree": 3,
    "folds": 1000,
}


@pytest.fixture
def workers():
    workers = process.Workers()
    yield workers
    workers.close()


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_one_process_serves_job_after_job_and_passes_errors_on(workers):
    pid = workers.run(os.getpid, limits=LIMITS)
    with pytest.raises(InvalidError) as refused:
        workers.run(refuse_option, "k", "Too large.", limits=LIMITS)
    assert (refused.value.code, refused.value.errors[0]["pointer"]) == ("invalid_option", "/k")
    assert workers.run(os.getpid, limits=LIMITS) == pid != os.getpid()


def test_an_idle_process_leaves(workers, monkeypatch):
    monkeypatch.setattr(process, "_IDLE_SECONDS", 0.05)
    pid = workers.run(os.getpid, limits=LIMITS)
    assert until(lambda: is_gone(pid))


@pytest.mark.parametrize(
    ("job", "limit", "words"),
    [
        ((time.sleep, 600), {"fit_seconds": 0}, "FIT_SECONDS"),
        (
            (exec, "held = b'x' * 2**29; import time; time.sleep(600)"),
            {"fit_bytes": 200 * MIB},
            "FIT_BYTES",
        ),
        ((np.empty, 2**56), {}, "FIT_BYTES"),
    ],
)
def test_limits(workers, job, limit, words):
    with pytest.raises(LimitError, match=words):
        workers.run(*job, limits=replace(LIMITS, **limit))
    assert workers.run(abs, -1, limits=LIMITS) == 1


def test_a_stopped_or_killed_process_is_replaced(workers):
    pid, stop = workers.run(os.getpid, limits=LIMITS), threading.Event()
    stop.set()
    with pytest.raises(AbandonedError):
        workers.run(time.sleep, 600, limits=LIMITS, stop=stop)
    assert is_gone(pid)
    with pytest.raises(UnavailableError):
        workers.run(signal.raise_signal, signal.SIGKILL, limits=LIMITS)
    idle = workers.run(os.getpid, limits=LIMITS)
    os.kill(idle, signal.SIGKILL)
    os.waitid(os.P_PID, idle, os.WEXITED | os.WNOWAIT)  # all its threads, yet without reaping it
    assert workers.run(abs, -1, limits=LIMITS) == 1


def start_fit(server):
    """An open connection whose fit is under way, and the process that is fitting."""
    assert server.http.post("/models/quick/fit", json=QUICK).is_success
    (worker,) = psutil.Process(server.process.pid).children()
    idle, body = worker.cpu_times().user, orjson.dumps(ENDLESS)
    client = socket.create_connection(("127.0.0.1", server.port))
    client.sendall(head("POST /models/slow/fit", content_length=len(body)) + body)
    until(lambda: worker.cpu_times().user > idle + 0.1)
    return client, worker.pid


def test_a_fit_ends_with_its_client_or_its_server(tmp_path):
    with Server(tmp_path, max_concurrent_fits=1) as server:
        assert not psutil.Process(server.process.pid).children()
        client, pid = start_fit(server)
        with client:
            answer = server.http.post("/models/quick/classify", json={"samples": [[9]]})
            assert answer.json()["labels"] == ["b"]
            assert server.http.post("/models/other/fit", json=QUICK).status_code == 503
        until(lambda: is_gone(pid))
        until(lambda: server.http.post("/models/quick/fit", json=QUICK).is_success)
        assert server.http.get("/models/slow").status_code == 404

        client, pid = start_fit(server)
        with client:
            server.process.kill()
            assert until(lambda: is_gone(pid))
