"""The limits hold in a real server whose memory is capped."""

import json
import re
import resource
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.http import REGIONS, ok, problem
from tests.support.server import Server

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and /proc"),
]
MIB = 2**20
ROUTE = "/models/m/classify"


def memory(server, field):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024


@pytest.fixture
def server(tmp_path, new_database):
    """Running out of memory would show in the log, as an error."""
    with Server(
        tmp_path, database=new_database(), max_body_bytes="16MiB", max_bytes_in_flight="32MiB"
    ) as server:
        ok(server.http.put("/models/m", json=REGIONS), 201)
        cap = memory(server, "VmData") + 1024 * MIB  # threads' stacks and BLAS buffers count too
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        idle = memory(server, "VmRSS")
        yield server
        assert ok(server.http.post(ROUTE, json={"samples": [[6, 5]]}))["labels"] == ["W2"]
        assert memory(server, "VmHWM") - idle < 8 * 32 * MIB
    assert '"level":"error"' not in server.log.read_text()


def test_a_flood_of_large_batches(server):
    body = json.dumps({"samples": [[6.123456789012, 5.123456789012]] * 400_000}).encode()
    with ThreadPoolExecutor(40) as pool:
        answers = list(pool.map(lambda _: server.http.post(ROUTE, content=body), range(80)))
    assert {answer.status_code for answer in answers} == {200, 503}
    for answer in answers:
        if answer.is_success:
            assert answer.content.count(b'"W2"') == 400_001
        else:
            problem(answer, 503, "overloaded")


def test_many_bodies_that_inflate_to_two_gigabytes(server):
    packer = zlib.compressobj(wbits=31)
    first = packer.compress(b" " * MIB) + packer.flush(zlib.Z_FULL_FLUSH)
    again = packer.compress(b" " * MIB) + packer.flush(zlib.Z_FULL_FLUSH)
    request = {"content": first + again * 2048, "headers": {"content-encoding": "gzip"}}
    problem(server.http.post(ROUTE, **request), 413)
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda _: server.http.post(ROUTE, **request), range(40)))
    assert {answer.status_code for answer in answers} <= {413, 503}


def test_a_body_of_no_stated_length(server):
    problem(server.http.post(ROUTE, content=(b" " * MIB for _ in range(1500))), 413)


def test_refused_bodies_are_freed_without_waiting_for_the_garbage_collector(server):
    for _ in range(40):  # together they are over twice what the server may grow by
        problem(server.http.post(ROUTE, content=(b" " * MIB for _ in range(17))), 413)


@pytest.mark.parametrize("option", ["include", "keep", "priors", "loss", "reject", "unknown"])
def test_a_million_faults_in_one_option(server, option):
    keys = dict.fromkeys(map(str, range(300_000)), 0)
    fields = {"unknown": keys, "reject": {"reject": keys}}.get(option, {option: [None] * 10**6})
    problem(server.http.post(ROUTE, json={"samples": [[6, 5]], **fields}), 422)


def test_small_requests_that_ask_for_a_great_deal(server):
    basis = {"type": "polynomial", "degree": 30}
    wide = {**REGIONS, "features": [f"f{n}" for n in range(50)], "basis": basis}
    assert server.http.put("/models/wide", json=wide).status_code in (413, 422)

    many = {
        "kind": "linear",
        "classes": list(range(5000)),
        "weights": [[n, 0] for n in range(5000)],
    }
    ok(server.http.put("/models/many", json=many), 201)
    batch = {"samples": [[1]] * 100_000, "include": ["scores"]}
    assert (
        "ANSWER_BYTES"
        in problem(server.http.post("/models/many/classify", json=batch), 413)["detail"]
    )
