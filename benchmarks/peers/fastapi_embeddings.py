"""FastAPI over sentence-transformers and a logistic model. Waiting callers share one batch."""

import asyncio

import joblib
import orjson
from fastapi import FastAPI, Request, Response
from sentence_transformers import SentenceTransformer

encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
head = joblib.load("head.joblib")
waiting: list[tuple[str, asyncio.Future[str]]] = []
app = FastAPI()


@app.get("/ready")
async def ready() -> Response:
    return Response()


@app.post("/texts")
async def texts(request: Request) -> Response:
    (text,), loop = orjson.loads(await request.body())["samples"], asyncio.get_running_loop()
    if not waiting:
        loop.call_later(0.001, classify_together)
    waiting.append((text, future := loop.create_future()))
    return Response(orjson.dumps({"labels": [await future]}), media_type="application/json")


def classify_together() -> None:
    batch, futures = zip(*waiting, strict=True)
    waiting.clear()
    for future, label in zip(futures, head.predict(encoder.encode(list(batch))), strict=True):
        future.set_result(str(label))
