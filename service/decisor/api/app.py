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
from decisor.settings import Settings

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


class Application(FastAPI):
    def __init__(self, service: Service):
        super().__init__(
            routes=list(ROUTES),
            openapi_url=None,
            lifespan=_lifespan,
            telemetry={"tracing": False, "metrics": False, "logs": False},
        )
        self.service = service

    def build_middleware_stack(self) -> ASGIApp:
        """The gateway takes the place of FastAPI's error handling, for both kinds of route."""
        gateway = Gateway(AsyncExitStackMiddleware(self.router), Routes(ROUTES), self.service)
        if not self.service.settings.cors_origins:
            return gateway
        return CORSMiddleware(
            gateway,
            allow_origins=self.service.settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["*"],
        )


@asynccontextmanager
async def _lifespan(app: Application) -> AsyncIterator[None]:
    yield
    app.service.close()


def create_app(settings: Settings) -> Application:
    """Open the database, and build the ASGI application that closes it on shutdown."""
    return Application(Service(settings))
