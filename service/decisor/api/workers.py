"""The processes that serve: this one, or several under uvicorn's supervisor."""

import gc
import multiprocessing
import os
import signal
import socket
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from decisor import __version__
from decisor.api.app import create_app
from decisor.api.logs import logger, logging_config
from decisor.api.memory import manage_heap
from decisor.api.protocol import LimitedProtocol
from decisor.demo import add_demo_models
from decisor.engine.parallel import set_threads
from decisor.errors import UnavailableError
from decisor.operations import Catalog
from decisor.operations.service import Service
from decisor.settings import Settings

# uvicorn kills a worker that is silent this long. Decoding a large body can hold the GIL a while.
_WORKER_SILENCE_SECONDS = 60


def run(settings: Settings, listener: socket.socket) -> None:
    config = configure(settings, partial(_start_worker, settings))
    # Opened here first, so that an unusable database is one error and not one for each worker.
    with closing(Catalog(settings.database, settings.limits, settings.cache_bytes)) as catalog:
        if settings.demo:
            add_demo_models(catalog)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    port = listener.getsockname()[1]
    logger.info("Decisor %s is listening on http://%s:%d", __version__, host, port)
    if settings.workers == 1:
        uvicorn.Server(config).run([listener])
        return
    with _metrics_folder() as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder  # read when a worker imports the library
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        raise UnavailableError("A worker could not start. The log above says why.")


def _metrics_folder() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix="decisor-metrics-")
    except OSError:
        raise UnavailableError(
            "Several workers need a writable temporary folder. Set TMPDIR, or use --workers 1."
        ) from None


def configure(
    settings: Settings, make_app: Callable[[], ASGIApp], *, logs: bool = True
) -> uvicorn.Config:
    protocol: Any = partial(LimitedProtocol, settings)
    return uvicorn.Config(
        make_app,
        factory=True,
        interface="asgi3",
        http=protocol,
        ws="none",
        lifespan="on",
        workers=settings.workers,
        log_config=logging_config(settings.log_level) if logs else None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        headers=[("x-content-type-options", "nosniff")],  # on every response, whatever sends it
        timeout_keep_alive=settings.keep_alive_seconds,
        timeout_lame_duck=settings.drain_seconds,
        timeout_graceful_shutdown=settings.shutdown_seconds,
        timeout_worker_healthcheck=_WORKER_SILENCE_SECONDS,
        callback_notify=_stop_if_orphaned,
        timeout_notify=0,
    )


def _start_worker(settings: Settings) -> ASGIApp:
    set_threads(settings.threads)
    app = create_app(Service(settings))
    gc.freeze()  # modules never die, and scanning them is most of a full collection's pause
    gc.set_threshold(10_000)  # the requests of one turn of the loop die without a collection
    manage_heap()
    return app


async def _stop_if_orphaned() -> None:
    """A worker whose supervisor was killed would otherwise keep the port for ever."""
    parent = multiprocessing.parent_process()
    if parent is not None and not parent.is_alive():
        signal.raise_signal(signal.SIGTERM)
