"""Liveness, readiness and metrics."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from decisor import __version__
from decisor.api.call import ThisCall
from decisor.api.contract import Access, Contract
from decisor.api.metrics import MEDIA_TYPE
from decisor.api.responses import json_response
from decisor.errors import UnavailableError

router = APIRouter(tags=["Operations"])


class Status(BaseModel, defer_build=True):
    status: Literal["ok", "degraded"]
    version: str


@router.get("/health", summary="Whether the process is alive")
@Contract(access=Access.PUBLIC, direct=True, answer=Status)
async def health(call: ThisCall) -> Response:
    return json_response({"status": "ok", "version": __version__})


@router.get("/ready", summary="Whether this replica should be sent requests")
@Contract(access=Access.PUBLIC, direct=True, answer=Status)
async def ready(call: ThisCall) -> Response:
    """While the database is away, a replica with loaded models is `degraded` but still ready.

    Otherwise an outage would take every replica out of its load balancer at once.
    """
    catalog = call.service.catalog
    if await asyncio.wrap_future(call.service.lookups.submit(catalog.ready)):
        return await health(call)
    if catalog.cached_bytes:
        return json_response({"status": "degraded", "version": __version__})
    raise UnavailableError(
        "The database cannot be reached, and no model is loaded.", code="database_unavailable"
    )


@router.get("/metrics", summary="Prometheus metrics, summed over the workers")
@Contract(access=Access.CLASSIFY, answer_media=["text/plain"])
async def metrics(call: ThisCall) -> Response:
    job = call.service.lookups.submit(call.service.metrics.exposition)
    return Response(await asyncio.wrap_future(job), media_type=MEDIA_TYPE)
