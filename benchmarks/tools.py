"""The Python client, the command line and plots."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import orjson

import decisor
from benchmarks import models, servers
from benchmarks.harness import DECISOR, ROOT, Row, agree, blobs, race
from benchmarks.load import Call


def client(server: servers.Server, size: int) -> Row:
    samples, _ = blobs(size, seed=1)
    raw = Call(server, "/models/linear/classify", models.npy(samples), "application/x-npy")
    with decisor.Client(server.url, api_key=servers.KEY) as ours:
        calls = {
            DECISOR: lambda: ours.classify("linear", samples).labels,
            "httpx with a ready .npy body": lambda: orjson.loads(raw.send())["labels"],
        }
        notes = agree({name: call() for name, call in calls.items()})
        return Row(f"Client, an array of {size:,} × 64", "ms", race(calls, 1), 0.7, notes)


def rows() -> Iterator[Row]:
    run = partial(subprocess.run, check=True, capture_output=True)
    commands = {
        DECISOR: partial(run, [servers.COMMAND, "--help"]),
        "pip --help": partial(run, [sys.executable, "-m", "pip", "--help"]),
    }
    yield Row("decisor --help", "ms", race(commands))
    with tempfile.TemporaryDirectory() as scratch, servers.decisor(Path(scratch)) as server:
        models.store_linear(server)
        for size in (100, 10_000, 200_000):
            yield client(server, size)
        regions = orjson.loads((ROOT / "examples" / "regions.json").read_bytes())
        models.store(server, "regions", regions)
        for kind in ("svg", "png"):
            plot = partial(server.http.get, "/models/regions/plot", params={"format": kind})
            plot().raise_for_status()
            figures = race({DECISOR: plot}) | {"budget": 250}
            yield Row(f"Plot of a demo model, {kind.upper()}", "ms", figures, 1)
