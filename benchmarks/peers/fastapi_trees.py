"""The service that people write by hand for boosted trees: FastAPI over ONNX Runtime."""

import numpy as np
import onnxruntime
import orjson
from fastapi import FastAPI, Response
from pydantic import BaseModel

settings = onnxruntime.SessionOptions()
settings.intra_op_num_threads = 1  # the server has one core
session = onnxruntime.InferenceSession("trees.onnx", settings)
app = FastAPI()


class Rows(BaseModel):
    samples: list[list[float]]


@app.get("/ready")
async def ready() -> Response:
    return Response()


@app.post("/rows")
async def rows(body: Rows) -> Response:
    (labels,) = session.run(["label"], {"X": np.asarray(body.samples, dtype=np.float32)})
    answer = orjson.dumps({"labels": labels}, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(answer, media_type="application/json")
