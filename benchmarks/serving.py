"""Classifying over HTTP: each server on one core, wrk on another."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks import models, servers
from benchmarks.harness import DECISOR, Row, agree, blobs
from benchmarks.load import Call, dumps
from benchmarks.servers import Server
from decisor.engine import linear_winners
from decisor.formats import json_numbers
from decisor.formats.delimited import reader

CLASSIFY, INFER = "/models/linear/classify", "/v2/models/linear/infer"
ONNX, MLSERVER, BENTOML = "FastAPI + ONNX Runtime", "MLServer", "BentoML"
SIZES = {1: "1 row", 100: "100 rows", 10_000: "10,000 rows"}


@dataclass
class Field:
    decisor: Server
    fastapi: Server
    mlserver: Server
    bentoml: Server


def throughput(
    case: str, calls: dict[str, Call], target: float | None, callers: int = 0, seconds: int = 0
) -> Row:
    """The best of a few turns each. A peer far behind the best peer gets only one."""
    # A busy server imports these loops during its first turn. This fills numba's cache, so that
    # compiling them on the shared core spoils no later turn.
    for loops in (json_numbers.loops, reader.compiled, linear_winners.loader):
        loops.load()
    notes = agree({name: call.labels() for name, call in calls.items()})
    # Large bodies get longer turns, so that a slow peer's unfinished requests hardly count.
    is_slow = seconds or len(calls[DECISOR].body) > 1_000_000
    usual, turns, least = (2, 2, 2) if is_slow else (16, 3, 1)
    callers, seconds = callers or usual, seconds or least
    rates = {name: call.repeat(callers, seconds)["rate"] for name, call in calls.items()}
    row = Row(case, "requests/s", rates, target, notes)
    for _ in range(turns - 1):
        for name, call in calls.items():
            if name == DECISOR or rates[name] > 0.6 * rates[row.best_peer]:
                rates[name] = max(rates[name], call.repeat(callers, seconds)["rate"])
    return row


def json_calls(field: Field, size: int) -> dict[str, Call]:
    samples, _ = blobs(size, seed=1)
    body = dumps({"samples": samples})
    return {
        DECISOR: Call(field.decisor, CLASSIFY, body),
        ONNX: Call(field.fastapi, "/rows", body),
        MLSERVER: Call(field.mlserver, INFER, models.tensor(samples)),
        BENTOML: Call(field.bentoml, "/rows", body),
    }


def json_rows(field: Field) -> Iterator[Row]:
    for size, words in SIZES.items():
        calls = json_calls(field, size)
        yield throughput(f"JSON, {words}", calls, {1: 2, 100: 2.5, 10_000: 5}[size])
        samples, _ = blobs(size, seed=1)
        pair = {
            DECISOR: Call(field.decisor, INFER, models.tensor(samples, "label")),
            MLSERVER: Call(field.mlserver, INFER, models.tensor(samples, "predict")),
        }
        yield throughput(f"/v2 JSON, {words}, labels only", pair, 2)


def tail_latency(field: Field) -> Row:
    calls = json_calls(field, 1).items()
    p99 = {name: call.repeat(callers=8, seconds=5, pause_ms=15)["p99"] for name, call in calls}
    return Row("JSON, 1 row: p99 at about 500 requests/s", "ms", p99, 1)


def binary_rows(field: Field) -> Iterator[Row]:
    samples, _ = blobs(10_000, seed=1)
    described = {"name": "x", "shape": samples.shape, "datatype": "FP64"}
    described["parameters"] = {"binary_data_size": samples.nbytes}
    head = dumps({"inputs": [described], "outputs": [{"name": "label"}]})
    length = {"Inference-Header-Content-Length": str(len(head))}
    tensor = head + samples.tobytes(), "application/octet-stream", length
    requests = {
        ".npy": (CLASSIFY, "/npy", models.npy(samples), "application/x-npy"),
        "Arrow": (CLASSIFY, "/arrow", models.arrow(samples), "application/vnd.apache.arrow.stream"),
        "/v2 binary, labels only": (INFER, "/tensor", *tensor),
    }
    for name, (ours, theirs, *body) in requests.items():
        calls = {
            DECISOR: Call(field.decisor, ours, *body),
            ONNX: Call(field.fastapi, theirs, *body),
        }
        yield throughput(f"{name}, 10,000 rows", calls, 2)


def other_bodies(field: Field, size: int) -> Iterator[Row]:
    samples, _ = blobs(size, seed=2)
    frame = models.frame(samples)
    records = dumps({"samples": frame.to_dict("records")})
    calls = {
        DECISOR: Call(field.decisor, CLASSIFY, records),
        ONNX: Call(field.fastapi, "/records", records),
    }
    yield throughput(f"JSON records, {SIZES[size]}", calls, 2)

    csv = frame.to_csv(index=False).encode()
    calls = {
        DECISOR: Call(field.decisor, CLASSIFY, csv, "text/csv"),
        f"{ONNX} + pandas": Call(field.fastapi, "/csv/pandas", csv, "text/csv"),
        f"{ONNX} + pyarrow": Call(field.fastapi, "/csv/pyarrow", csv, "text/csv"),
    }
    yield throughput(f"CSV, {SIZES[size]}", calls, 2)

    body = dumps({"samples": samples})
    asking = dumps({"samples": samples, "include": ["probabilities"]})
    calls = {
        DECISOR: Call(field.decisor, CLASSIFY, asking),
        ONNX: Call(field.fastapi, "/probabilities", body),
        MLSERVER: Call(field.mlserver, INFER, models.tensor(samples, "predict", "predict_proba")),
        BENTOML: Call(field.bentoml, "/probabilities", body),
    }
    yield throughput(f"JSON with probabilities, {SIZES[size]}", calls, 2)


def knn_callers(field: Field) -> Row:
    models.store(field.decisor, "knn", models.knn_document())
    body = dumps({"samples": blobs(1, seed=1)[0]})
    calls = {
        DECISOR: Call(field.decisor, "/models/knn/classify", body),
        "FastAPI + faiss, batching": Call(field.fastapi, "/knn", body),
    }
    return throughput("kNN of 100,000 × 64, 32 callers of 1 row", calls, 2, callers=32)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        models.save_for_peers(folder)
        with (
            servers.decisor(folder) as decisor,
            servers.fastapi(folder) as fastapi,
            servers.mlserver(folder) as mlserver,
            servers.bentoml(folder) as bentoml,
        ):
            field = Field(decisor, fastapi, mlserver, bentoml)
            models.store_linear(decisor)
            for call in json_calls(field, max(SIZES)).values():  # every server gets warm, untimed
                call.repeat(callers=2, seconds=2)
            yield from json_rows(field)
            yield tail_latency(field)
            yield from binary_rows(field)
            for size in SIZES:
                yield from other_bodies(field, size)
            yield knn_callers(field)
