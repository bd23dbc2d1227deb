"""The two models that every server gets: logistic (64 features, 10 classes), and a large kNN."""

import io
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

import decisor
from benchmarks.harness import blobs
from benchmarks.load import dumps
from benchmarks.servers import Server

EXAMPLES, K = 100_000, 5


@cache
def logistic() -> LogisticRegression:
    return LogisticRegression().fit(*blobs(5_000))


def knn_document() -> dict[str, Any]:
    samples, labels = blobs(EXAMPLES)
    return {"kind": "knn", "k": K, "ties": "first", "samples": samples, "labels": labels}


def onnx_bytes(estimator: Any, features: int) -> bytes:
    example = np.zeros((1, features), np.float32)
    return to_onnx(estimator, example, options={"zipmap": False}).SerializeToString()


def save_for_peers(folder: Path) -> None:
    samples, labels = blobs(EXAMPLES)
    joblib.dump(logistic(), folder / "linear.joblib")
    (folder / "linear.onnx").write_bytes(onnx_bytes(logistic(), samples.shape[1]))
    np.savez(folder / "knn.npz", samples=samples, labels=labels, k=K)


def store(server: Server, name: str, document: dict[str, Any]) -> None:
    server.http.put(f"/models/{name}", content=dumps(document)).raise_for_status()


def store_linear(server: Server) -> None:
    store(server, "linear", decisor.from_sklearn(logistic()))


def frame(samples: NDArray[np.float64]) -> pd.DataFrame:
    return pd.DataFrame(samples, columns=[f"x{column + 1}" for column in range(samples.shape[1])])


def npy(samples: NDArray[np.float64]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, samples)
    return buffer.getvalue()


def arrow(samples: NDArray[np.float64]) -> bytes:
    table = pa.Table.from_pandas(frame(samples))
    buffer = io.BytesIO()
    with pa.ipc.new_stream(buffer, table.schema) as writer:
        writer.write_table(table)
    return buffer.getvalue()


def tensor(samples: NDArray[np.float64], *outputs: str) -> bytes:
    """An Open Inference Protocol request in JSON."""
    data = {"name": "x", "shape": samples.shape, "datatype": "FP64", "data": samples.ravel()}
    wanted = {"outputs": [{"name": name} for name in outputs]} if outputs else {}
    return dumps({"inputs": [data], **wanted})
