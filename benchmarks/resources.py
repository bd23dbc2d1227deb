"""Start-up, memory, storage, and staying responsive. A row's peer may be a stated budget."""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks import models, servers
from benchmarks.fitting import fit_call, labelled_csv
from benchmarks.harness import DECISOR, Row, blobs, race
from benchmarks.load import Call, dumps
from benchmarks.servers import Server
from decisor.formats import read_json
from decisor.limits import MIB, NO_LIMITS

CLASSIFY = "/models/linear/classify"


def start_and_idle(folder: Path) -> Iterator[Row]:
    """With the linear model stored, and after one request to it."""
    samples, _ = blobs(1)
    contestants = {
        DECISOR: (servers.decisor, CLASSIFY, dumps({"samples": samples})),
        "MLServer": (servers.mlserver, "/v2/models/linear/infer", models.tensor(samples)),
    }
    start = dict.fromkeys(contestants, float("inf"))
    idle = {}
    for _ in range(3):
        for name, (serve, path, body) in contestants.items():
            with serve(folder) as server:
                Call(server, path, body).send()
                start[name] = min(start[name], server.seconds_to_ready * 1000)
                idle[name] = server.resident_bytes() / MIB
    yield Row("Start to ready", "ms", start, 2)
    yield Row("Idle memory", "MiB", idle, 2)


def peak_memory(folder: Path) -> Iterator[Row]:
    """The growth of a new server's resident high-water mark, over one request."""
    samples, _ = blobs(100_000)
    bodies: dict[str, tuple[Callable[[int], bytes], str, int]] = {
        "JSON rows": (lambda n: dumps({"samples": samples[:n]}), "application/json", 8),
        "JSON records": (
            lambda n: dumps({"samples": models.frame(samples[:n]).to_dict("records")}),
            "application/json",
            8,
        ),
        "CSV": (lambda n: models.frame(samples[:n]).to_csv(index=False).encode(), "text/csv", 8),
        ".npy": (lambda n: models.npy(samples[:n]), "application/x-npy", 3),
        "Arrow": (lambda n: models.arrow(samples[:n]), "application/vnd.apache.arrow.stream", 3),
        "Parquet": (
            lambda n: models.frame(samples[:n]).to_parquet(),
            "application/vnd.apache.parquet",
            2,
        ),
    }
    for name, (make, content_type, times) in bodies.items():
        body = make(len(samples))
        with servers.decisor(folder, servers.ALL_CORES) as server:
            Call(server, CLASSIFY, make(1000), content_type).send()  # imports are not the request's
            before = server.resident_bytes()
            Call(server, CLASSIFY, body, content_type).send()
            status = Path(f"/proc/{server.process.pid}/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
        # Parquet is compressed, so its budget goes by the size of the numbers in it.
        what, size = ("decoded size", samples.nbytes) if name == "Parquet" else ("body", len(body))
        figures = {DECISOR: (peak - before) / MIB, f"{times} × the {what}": times * size / MIB}
        yield Row(f"Peak memory, {len(body) / MIB:.0f} MiB of {name}", "MiB", figures, 1)


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


def store_and_load(folder: Path) -> Iterator[Row]:
    body = dumps(models.knn_document())
    one_row = dumps({"samples": blobs(1, seed=1)[0]})
    budget = {"5 × decoding it": 5 * race({DECISOR: lambda: read_json(body, NO_LIMITS)})[DECISOR]}
    stores, loads = [], []
    for turn in range(3):
        empty = folder / f"empty-{turn}"  # stored matrices are shared, so each turn starts anew
        empty.mkdir()
        with servers.decisor(empty, servers.ALL_CORES) as server:
            stores.append(milliseconds(Call(server, "/models/knn", body, method="PUT").send))
        with servers.decisor(empty, servers.ALL_CORES) as server:
            loads.append(milliseconds(Call(server, "/models/knn/classify", one_row).send))
    yield Row("Store a kNN model of 100,000 × 64", "ms", {DECISOR: min(stores)} | budget, 1)
    yield Row("Load it cold, and classify a row", "ms", {DECISOR: min(loads)} | budget, 1)


def slowest_health(server: Server, work: Call) -> float:
    with ThreadPoolExecutor(1) as pool, httpx.Client(base_url=server.url, trust_env=False) as probe:
        probe.get("/health")
        job = pool.submit(work.send)
        slowest = 0.0
        while not job.done():
            slowest = max(slowest, milliseconds(lambda: probe.get("/health").raise_for_status()))
            time.sleep(0.005)
        job.result()
    return slowest


def health(folder: Path) -> Iterator[Row]:
    with servers.decisor(folder, servers.ALL_CORES) as server:
        models.store(server, "knn", models.knn_document())
    with servers.decisor(folder, servers.ALL_CORES) as server:
        knn = "/models/knn/classify"
        records = models.frame(blobs(70_000)[0]).to_dict("records")
        jobs = {
            "a large model loading": Call(server, knn, dumps({"samples": blobs(1)[0]})),
            "60 MB of JSON rows": Call(server, CLASSIFY, dumps({"samples": blobs(128_000)[0]})),
            "60 MB of JSON records": Call(server, CLASSIFY, dumps({"samples": records})),
            "20,000 kNN rows": Call(server, knn, dumps({"samples": blobs(20_000)[0]})),
            "a fit of 100,000 × 64": fit_call(server, "logistic", labelled_csv(100_000)),
        }
        for name, job in jobs.items():
            figures = {DECISOR: slowest_health(server, job), "budget": 500}
            yield Row(f"Slowest /health beside {name}", "ms", figures, 1)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        models.save_for_peers(folder)
        with servers.decisor(folder) as server:
            models.store_linear(server)
        yield from start_and_idle(folder)
        yield from peak_memory(folder)
        yield from store_and_load(folder)
        yield from health(folder)
