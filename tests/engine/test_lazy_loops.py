"""Importing optional loops: in which thread, and what a failure or a fork does."""

import asyncio
import subprocess
import sys
import threading

import pytest

from decisor.engine.lazy_loops import LazyLoops


@pytest.mark.parametrize("in_worker", [False, True])
def test_a_server_never_waits_for_the_import(in_worker):
    loader, loaded_in, done = LazyLoops("unused"), [], threading.Event()
    loader.load = lambda: (loaded_in.append(threading.current_thread()), done.set())

    def ask():
        for _ in range(3):
            loader.request(1e12)
        return threading.current_thread()

    async def serve():
        return await asyncio.to_thread(ask) if in_worker else ask()

    asking = asyncio.run(serve())
    assert done.wait(60)
    assert len(loaded_in) == 1
    assert loaded_in[0] is not asking


def test_a_failed_import_is_logged_once_and_fails_no_call(caplog):
    loader = LazyLoops("decisor.engine.absent")
    assert [loader.request(1e12) for _ in range(3)] == [None] * 3
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_a_fork_waits_for_an_import_in_the_background(tmp_path):
    """The import cannot end before the fork has begun, whose hooks run from last to first."""
    (tmp_path / "slow.py").write_text("from __main__ import *\nbegun.set()\nforking.wait()\nX = 1")
    script = """
import os, sys, threading
from decisor.engine.lazy_loops import LazyLoops
sys.path.append(sys.argv[1])
loader, begun, forking = LazyLoops("slow"), threading.Event(), threading.Event()
os.register_at_fork(before=forking.set)
threading.Thread(target=lambda: [loader.request(1e12) for _ in range(2)]).start()
begun.wait()
if os.fork():
    os.wait()
else:
    print(sys.modules["slow"].X, flush=True)
    loader.load()
    os._exit(0)
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]).split() == [b"1"]
