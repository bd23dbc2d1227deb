"""The service that people write by hand: FastAPI over ONNX Runtime, scikit-learn or faiss."""

import io
from typing import Any

import faiss
import joblib
import numpy as np
import onnxruntime
import orjson
import pandas as pd
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

settings = onnxruntime.SessionOptions()
settings.intra_op_num_threads = faiss.omp_get_max_threads()
session = onnxruntime.InferenceSession("linear.onnx", settings)
linear = joblib.load("linear.joblib")
knn = joblib.load("knn.joblib")
examples = np.load("knn.npz")
example_labels = examples["labels"]
index = faiss.IndexFlatL2(linear.n_features_in_)
index.add(examples["samples"].astype(np.float32))
names = [f"x{column + 1}" for column in range(linear.n_features_in_)]
app = FastAPI()


class Rows(BaseModel):
    samples: list[list[float]]


class Records(BaseModel):
    samples: list[dict[str, float]]


def answer(**fields: object) -> Response:
    body = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


def run(samples: object, *outputs: str) -> Any:
    return session.run(outputs or ["label"], {"X": np.asarray(samples, dtype=np.float32)})


@app.get("/ready")
async def ready() -> Response:
    return answer(ready=True)


@app.post("/rows")
async def rows(body: Rows) -> Response:
    return answer(labels=run(body.samples)[0])


@app.post("/tuned")
async def tuned(request: Request) -> Response:
    """No validation at all: as fast as this stack goes."""
    return answer(labels=run(orjson.loads(await request.body())["samples"])[0])


@app.post("/probabilities")
async def probabilities(body: Rows) -> Response:
    labels, shares = run(body.samples, "label", "probabilities")
    return answer(labels=labels, probabilities=shares)


@app.post("/records")
async def records(body: Records) -> Response:
    return answer(labels=run([[record[name] for name in names] for record in body.samples])[0])


@app.post("/csv/onnx")
async def csv_onnx(request: Request) -> Response:
    return answer(labels=run(pd.read_csv(io.BytesIO(await request.body()))[names])[0])


@app.post("/csv/sklearn")
async def csv_sklearn(request: Request) -> Response:
    frame = pd.read_csv(io.BytesIO(await request.body()))
    return answer(labels=linear.predict(frame[names].to_numpy()))


@app.post("/knn/sklearn")
async def knn_sklearn(body: Rows) -> Response:
    return answer(labels=knn.predict(np.asarray(body.samples)))


@app.post("/knn/faiss")
async def knn_faiss(body: Rows) -> Response:
    _, nearest = index.search(np.asarray(body.samples, dtype=np.float32), knn.n_neighbors)
    return answer(labels=[np.bincount(votes).argmax() for votes in example_labels[nearest]])
