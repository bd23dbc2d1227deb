"""`decisor serve` as real processes."""

import json
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from tests.support.http import NEAREST, REGIONS, connected, head, ok, problem, reply, until
from tests.support.needs import ROOT
from tests.support.server import Server, free_port


def refusal(server):
    done = subprocess.run(
        server.command, cwd=server.folder, env=server.env, capture_output=True, text=True
    )
    assert done.returncode != 0
    (line,) = (done.stdout + done.stderr).splitlines()
    return line


def log_of(server):
    return [json.loads(line) for line in server.log.read_text().splitlines()]


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_it_will_not_start_open_to_the_network(tmp_path):
    assert "DECISOR_ALLOW_ANONYMOUS" in refusal(Server(tmp_path, "--host", "0.0.0.0"))
    assert not list(tmp_path.iterdir())


def test_a_busy_port(tmp_path):
    server = Server(tmp_path)
    with socket.create_server(("127.0.0.1", server.port)):
        assert re.search(f"{server.port}: Address already in use", refusal(server))


@pytest.mark.parametrize(
    "url",
    ["sqlite:///notes.txt", "mysql://u:s3cret@127.0.0.1/d", "postgresql://u:s3cret@127.0.0.1:{}/d"],
)
def test_an_unusable_database(tmp_path, url):
    (tmp_path / "notes.txt").write_text("not a database " * 100)
    line = refusal(Server(tmp_path, "--workers", "2", "--database", url.format(free_port())))
    assert "database" in line.lower()
    assert "s3cret" not in line


def test_logs_and_a_graceful_stop(tmp_path):
    key = {"authorization": "Bearer s3cret"}
    body = json.dumps({"samples": [[6.125, 5.375]]}).encode()
    with Server(tmp_path, admin_keys="s3cret") as server:
        http = server.http
        ok(http.put("/models/m", json=REGIONS, headers=key), 201)
        http.post("/models/m/classify?reject=hush", json={"samples": [["hush", 1]]}, headers=key)
        http.get('/models/a%0A"b', headers={"authorization": "Bearer wr0ng"})
        with connected(http) as connection:
            headers = {"content_length": len(body), "expect": "100-continue", "x_request_id": "r1"}
            connection.sendall(head("POST /models/m/classify", **headers, **key))
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
            server.process.terminate()
            until(lambda: is_closed(server.port))
            connection.sendall(body)
            assert ok(reply(connection))["labels"] == ["W2"]
        assert server.process.wait(60) == 0

    assert not re.search(r"s3cret|wr0ng|hush|6\.125,", server.log.read_text())
    start, *requests = log_of(server)
    assert server.url in start["message"]
    assert [entry["status"] for entry in requests] == [201, 422, 401, 200]
    assert requests[2]["path"] == "/models/a%0A%22b"
    last = {key: requests[3][key] for key in ("request_id", "model", "version", "rows")}
    assert last == {"request_id": "r1", "model": "m", "version": 1, "rows": 1}


def test_a_request_that_outlasts_the_shutdown_is_told_to_retry(tmp_path):
    with Server(tmp_path, shutdown_seconds=1) as server, connected(server.http) as connection:
        connection.sendall(head("POST /classify", content_length=9, expect="100-continue"))
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        problem(reply(connection), 503, "shutting_down")
        assert server.process.wait(60) == 0


def worker_of(response):
    return response.headers["x-request-id"].partition("-")[0]


def one_client_per_worker(server, count):
    clients = {}

    def connect():
        client = httpx.Client(base_url=server.url, timeout=60, trust_env=False, verify=False)
        if clients.setdefault(worker_of(client.get("/health")), client) is not client:
            client.close()

    with ThreadPoolExecutor(4) as pool:
        until(lambda: [*pool.map(lambda _: connect(), range(4))] and len(clients) == count)
    return list(clients.values())


def test_workers_serve_each_others_writes_and_add_up_their_metrics(tmp_path, new_database):
    with Server(tmp_path, "--workers", "2", database=new_database()) as server:
        first, second = one_client_per_worker(server, 2)
        with closing(first), closing(second):
            for turn in range(1, 11):
                writer, reader = (first, second) if turn % 2 else (second, first)
                writer.put("/models/m", json=REGIONS if turn % 3 else NEAREST)
                answer = ok(reader.post("/models/m/classify", json={"samples": [[6, 5]] * 3}))
                assert (answer["version"], answer["labels"][0]) == (turn, "W2" if turn % 3 else "b")
            total = 'decisor_rows_total{model="m"} 30.0'
            until(lambda: all(total in each.get("/metrics").text for each in (first, second)))
    assert server.process.returncode == 0
    assert {entry["level"] for entry in log_of(server)} == {"info"}


@pytest.mark.slow
def test_workers_do_not_outlive_a_killed_supervisor(tmp_path):
    server = Server(tmp_path, "--workers", "2")
    server.env["TMPDIR"] = str(tmp_path)
    server.start().kill()
    assert until(lambda: is_closed(server.port))


@pytest.mark.slow
def test_demo_adds_its_models_and_replaces_none(tmp_path):
    with Server(tmp_path) as server:
        ok(server.http.put("/models/regions", json=NEAREST), 201)
    for workers in "2", "1":
        with Server(tmp_path, "--demo", "--workers", workers) as server:
            models = {each["name"]: each for each in ok(server.http.get("/models"))["models"]}
            examples = {path.stem for path in (ROOT / "examples").glob("*.json")}
            assert models.keys() == examples | {"iris", "wine", "tickets"}
            assert {each["version"] for each in models.values()} == {1}
            assert models["regions"]["kind"] == "knn"
            flowers = {"samples": [[5.1, 3.5, 1.4, 0.2], [6.3, 3.3, 6.0, 2.5]]}
            answer = ok(server.http.post("/models/iris/classify", json=flowers))
            assert answer["labels"] == ["setosa", "virginica"]
