"""The service that people write by hand for text: FastAPI over a scikit-learn pipeline."""

import joblib
import orjson
from fastapi import FastAPI, Response
from pydantic import BaseModel

pipeline = joblib.load("text.joblib")
app = FastAPI()


class Texts(BaseModel):
    samples: list[str]


@app.get("/ready")
async def ready() -> Response:
    return Response()


@app.post("/texts")
async def texts(body: Texts) -> Response:
    answer = orjson.dumps({"labels": pipeline.predict(body.samples).tolist()})
    return Response(answer, media_type="application/json")
