"""What recording and a shadow cost, and how ten million recorded decisions are served.

The database is SQLite in the temporary folder, which needs 3 GB. BENCHMARK_TINY=1 records only
300,000 decisions, to check that the suite runs.
"""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks import models, servers
from benchmarks.harness import DECISOR, ROOT, Row, blobs
from benchmarks.load import Call, dumps
from benchmarks.servers import Server
from benchmarks.serving import MLSERVER, throughput

TINY = bool(os.environ.get("BENCHMARK_TINY"))
DECISIONS, BATCH, FEATURES = 300_000 if TINY else 10_000_000, 10_000, 10
SECONDS = 1 if TINY else 5
FIRST_RELEASE = "62b4732"  # the commit of 0.1.0
UNRECORDED = "not recorded"


def fit(server: Server, name: str, features: int = 64, classes: int = 10, query: str = "") -> None:
    """A fitted model has a profile, so recording also counts its rows for drift."""
    samples, labels = blobs(5_000, features, classes)
    body = dumps({"samples": samples, "labels": labels})
    Call(server, f"/models/{name}/fit?method=logistic&folds=0{query}", body).send()


def classify(server: Server, name: str, rows: int, features: int = 64) -> Call:
    body = dumps({"samples": blobs(rows, features, seed=1)[0]})
    return Call(server, f"/models/{name}/classify", body)


def put(server: Server, path: str, **body: object) -> None:
    server.http.put(f"/models/{path}", json=body).raise_for_status()


def turned_off(server: Server, folder: Path) -> Iterator[Row]:
    source = folder / "first-release"
    source.mkdir()
    archive = ["git", "-C", ROOT, "archive", FIRST_RELEASE, "service"]
    packed = subprocess.run(archive, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", source], input=packed, check=True)
    with servers.decisor(source, PYTHONPATH=str(source / "service")) as before:
        fit(before, "plain")
        for rows, words in (1, "1 row"), (BATCH, "10,000 rows"):
            calls = {
                DECISOR: classify(server, "plain", rows),
                "0.1.0": classify(before, "plain", rows),
            }
            yield throughput(f"Nothing turned on, JSON, {words}", calls, 0.95)


def recording(server: Server, folder: Path) -> Iterator[Row]:
    fit(server, "recorded")
    put(server, "recorded/recording")
    models.store_linear(server)
    put(server, "linear/recording")
    models.save_for_peers(folder)
    with servers.mlserver(folder) as mlserver:
        tensor = models.tensor(blobs(1, seed=1)[0])
        calls = {
            DECISOR: Call(server, "/v2/models/linear/infer", tensor),
            MLSERVER: Call(mlserver, "/v2/models/linear/infer", tensor),
        }
        yield throughput("Recording, /v2 JSON, 32 callers of 1 row", calls, 1, callers=32)
    samples = blobs(BATCH, seed=1)[0]
    bodies = {
        "JSON": (dumps({"samples": samples}), "application/json", 0.33),
        "JSON with the caller's ids": (
            dumps({"samples": samples, "ids": [f"case-{row}" for row in range(BATCH)]}),
            "application/json",
            0.33,
        ),
        "CSV": (models.frame(samples).to_csv(index=False).encode(), "text/csv", 0.33),
        ".npy": (models.npy(samples), "application/x-npy", 0.33),
    }
    for form, (body, media, target) in bodies.items():
        calls = {
            DECISOR: Call(server, "/models/recorded/classify", body, media),
            UNRECORDED: Call(server, "/models/plain/classify", body, media),
        }
        yield throughput(f"Recording, {form}, 10,000 rows", calls, target)


def shadow(server: Server) -> Row:
    fit(server, "shadowed")
    fit(server, "shadowed", query="&live=false")
    put(server, "shadowed/traffic", candidate=2, shadow=True)
    calls = {DECISOR: classify(server, "shadowed", 1), "no shadow": classify(server, "plain", 1)}
    pause_ms, most = 5, calls["no shadow"].repeat(16, 1)["rate"]
    callers = round(most / 2 * (pause_ms + 1) / 1000)  # a turn takes about a millisecond more
    turns = [
        {name: call.repeat(callers, SECONDS // 2 or 1, pause_ms) for name, call in calls.items()}
        for _ in range(3)
    ]
    p99 = {name: statistics.median(turn[name]["p99"] for turn in turns) for name in calls}
    trial = server.http.get("/models/shadowed/traffic").json()
    compared = trial["rows"] / (trial["rows"] + trial["skipped"])
    load = turns[0][DECISOR]["rate"] / most
    notes = [f"{load:.0%} of the full load, with {compared:.0%} of the rows compared"]
    return Row("Shadow, JSON, 1 row: p99", "ms", p99, 0.77, notes)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def many_decisions(server: Server) -> Iterator[Row]:
    fit(server, "many", FEATURES, 2)
    put(server, "many/recording", days=400)
    samples, labels = blobs(BATCH, FEATURES, 2, seed=1)

    def record(first: int) -> None:
        ids = [f"case-{number}" for number in range(first, first + BATCH)]
        Call(server, "/models/many/classify", dumps({"samples": samples, "ids": ids})).send()

    began = time.time()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(record, range(0, DECISIONS, BATCH)))
    middle, random = (began + time.time()) / 2, np.random.default_rng(0)
    known = random.choice(DECISIONS, DECISIONS // 100, replace=False)
    outcomes = {"ids": [f"case-{number}" for number in known], "labels": labels[known % BATCH]}
    Call(server, "/models/many/outcomes", dumps(outcomes)).send()

    def get(path: str, **query: str) -> Callable[[], object]:
        return lambda: server.http.get(f"/models/many/{path}", params=query).raise_for_status()

    case = f"{DECISIONS:,} decisions"
    times = [milliseconds(get(f"decisions/case-{n}")) for n in random.choice(DECISIONS, 200)]
    slow, notes = float(np.quantile(times, 0.99)), [f"median {statistics.median(times):.1f} ms"]
    yield Row(f"{case}: p99 of a look-up", "ms", {DECISOR: slow, "the limit": 20}, 1, notes)

    week = get("monitor", since=(datetime.now(UTC) - timedelta(days=7)).isoformat())
    taken = statistics.median(milliseconds(week) for _ in range(3))
    notes = ["all in that week, and 1% with outcomes"]
    yield Row(f"{case}: a week's monitor", "ms", {DECISOR: taken, "the limit": 1000}, 1, notes)

    call = classify(server, "many", 1, FEATURES)
    before = call.repeat(8, SECONDS, 15)["p99"]
    put(server, "many/recording", days=(time.time() - middle) / 86_400)
    time.sleep(5)  # expiry begins within this time
    during = {DECISOR: call.repeat(8, SECONDS, 15)["p99"], "before it": before}
    yield Row(f"{case}: p99 of a recorded row while half expire", "ms", during)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch, servers.decisor(Path(scratch)) as server:
        fit(server, "plain")
        yield from turned_off(server, Path(scratch))
        yield shadow(server)
        yield from recording(server, Path(scratch))
    with tempfile.TemporaryDirectory() as scratch, servers.decisor(Path(scratch)) as server:
        yield from many_decisions(server)
