"""The application: its routes behind the gateway."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import APIRoute
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from decisor.api import classify, console, learning, models, openapi, plots, status, v2
from decisor.api.gateway import Gateway
from decisor.api.routing import Routes
from decisor.api.service import Service

ROUTERS = [
    classify.router,
    models.router,
    plots.router,
    learning.router,
    v2.router,
    status.router,
    openapi.router,
    console.router,
]
ROUTES = [route for router in ROUTERS for route in router.routes if isinstance(route, APIRoute)]


def create_app(service: Service) -> ASGIApp:
    """The ASGI application. It closes `service` when it shuts down."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    app: ASGIApp = _Routed(
        routes=list(ROUTES),
        openapi_url=None,
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app = Gateway(app, Routes(ROUTES), service)
    if origins := service.settings.cors_origins:
        app = CORSMiddleware(
            app, origins, allow_methods=["*"], allow_headers=["*"], expose_headers=["*"]
        )
    return app


class _Routed(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        """Without FastAPI's error handling: errors of both kinds of route reach the gateway."""
        return AsyncExitStackMiddleware(self.router)
