"""Liveness, readiness and metrics."""

from functools import partial

from decisor import __version__
from decisor.api.access import Access
from decisor.api.call import Call
from decisor.api.responses import Response, json_response
from decisor.api.routing import Route
from decisor.api.schemas import Status

probe = partial(Route, tag="Operations", access=Access.PUBLIC, answer=Status)


@probe("GET /health", "Whether the process is alive")
async def health(call: Call) -> Response:
    return json_response({"status": "ok", "version": __version__})


@probe("GET /ready", "Whether this replica should be sent requests")
async def ready(call: Call) -> Response:
    """While the database is away, a replica with loaded models is `degraded` but still ready.

    Otherwise an outage would take every replica out of its load balancer at once.
    """
    return json_response({"status": await call.service.readiness(), "version": __version__})


@Route(
    "GET /metrics",
    "Prometheus metrics, summed over the workers",
    tag="Operations",
    access=Access.CLASSIFY,
    answer_media=("text/plain",),
)
async def metrics(call: Call) -> Response:
    text = await call.service.metrics_text(call.caller)
    return Response(text, "text/plain; version=0.0.4; charset=utf-8")
