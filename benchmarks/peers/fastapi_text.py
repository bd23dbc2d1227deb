"""The service that people write by hand for text: FastAPI over a scikit-learn pipeline."""

import joblib
import orjson
from fastapi import FastAPI, Request, Response

pipeline = joblib.load("text.joblib")
app = FastAPI()


@app.get("/ready")
async def ready() -> Response:
    return Response()


@app.post("/texts")
async def texts(request: Request) -> Response:
    samples = orjson.loads(await request.body())["samples"]
    answer = orjson.dumps({"labels": pipeline.predict(samples).tolist()})
    return Response(answer, media_type="application/json")
