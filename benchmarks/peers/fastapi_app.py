"""The service that people write by hand: FastAPI over ONNX Runtime or faiss.

It is as fast as this stack goes: orjson reads and writes, and nothing is validated.
"""

import asyncio
import io
from operator import itemgetter
from typing import Any

import faiss
import numpy as np
import onnxruntime
import orjson
import pandas as pd
import pyarrow as pa
from fastapi import FastAPI, Request, Response
from pyarrow import csv

settings = onnxruntime.SessionOptions()
settings.intra_op_num_threads = faiss.omp_get_max_threads()
session = onnxruntime.InferenceSession("linear.onnx", settings)
examples = dict(np.load("knn.npz"))
example_labels = examples["labels"]
faiss.cvar.distance_compute_blas_threshold = 0
index = faiss.IndexFlatL2(examples["samples"].shape[1])
index.add(examples["samples"].astype(np.float32))
names = [f"x{column + 1}" for column in range(index.d)]
values_of = itemgetter(*names)
waiting: list[tuple[Any, asyncio.Future[Any]]] = []
app = FastAPI()


def answer(**fields: object) -> Response:
    body = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


def run(samples: object, *outputs: str) -> Any:
    return session.run(outputs or ["label"], {"X": np.asarray(samples, dtype=np.float32)})


async def samples_of(request: Request) -> Any:
    return orjson.loads(await request.body())["samples"]


@app.get("/ready")
async def ready() -> Response:
    return answer(ready=True)


@app.post("/rows")
async def rows(request: Request) -> Response:
    return answer(labels=run(await samples_of(request))[0])


@app.post("/probabilities")
async def probabilities(request: Request) -> Response:
    labels, shares = run(await samples_of(request), "label", "probabilities")
    return answer(labels=labels, probabilities=shares)


@app.post("/records")
async def records(request: Request) -> Response:
    return answer(labels=run(list(map(values_of, await samples_of(request))))[0])


@app.post("/csv/pandas")
async def csv_pandas(request: Request) -> Response:
    return answer(labels=run(pd.read_csv(io.BytesIO(await request.body()))[names])[0])


@app.post("/csv/pyarrow")
async def csv_pyarrow(request: Request) -> Response:
    table = csv.read_csv(pa.py_buffer(await request.body()), csv.ReadOptions(use_threads=False))
    return answer(labels=run(matrix_of(table))[0])


@app.post("/npy")
async def npy(request: Request) -> Response:
    return answer(labels=run(np.load(io.BytesIO(await request.body())))[0])


@app.post("/arrow")
async def arrow(request: Request) -> Response:
    return answer(labels=run(matrix_of(pa.ipc.open_stream(await request.body()).read_all()))[0])


def matrix_of(table: pa.Table) -> Any:
    return table.select(names).combine_chunks().to_batches()[0].to_tensor().to_numpy()


@app.post("/tensor")
async def tensor(request: Request) -> Response:
    """The binary form of the Open Inference Protocol, which MLServer does not take."""
    body, start = await request.body(), int(request.headers["inference-header-content-length"])
    shape = orjson.loads(body[:start])["inputs"][0]["shape"]
    return answer(labels=run(np.frombuffer(body, offset=start).reshape(shape))[0])


@app.post("/knn")
async def knn(request: Request) -> Response:
    """Callers that wait at the same time share one search."""
    samples, future = await samples_of(request), asyncio.get_running_loop().create_future()
    if not waiting:
        asyncio.get_running_loop().call_later(0.001, search_together)
    waiting.append((samples[0], future))
    return answer(labels=[await future])


def search_together() -> None:
    queries, futures = zip(*waiting, strict=True)
    waiting.clear()
    _, nearest = index.search(np.asarray(queries, dtype=np.float32), int(examples["k"]))
    for future, votes in zip(futures, example_labels[nearest], strict=True):
        future.set_result(np.bincount(votes).argmax())
