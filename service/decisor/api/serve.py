"""`decisor serve`. What can be checked quickly is checked before the slow imports."""

import gc
import signal
import socket
import sys
from contextlib import suppress
from typing import Any

from decisor.errors import UnavailableError
from decisor.settings import Settings, load_settings


def serve(**flags: Any) -> None:
    """Serve until SIGTERM or Ctrl+C. A flag that is None is taken from the environment."""
    settings = load_settings(**flags)
    # uvicorn raises the signal again once it has finished, and that is a clean exit.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with listen(settings) as listener, suppress(KeyboardInterrupt):
        gc.disable()  # imports make objects that never die, and scanning them slows the start
        from decisor.api import workers

        gc.freeze()
        gc.enable()
        workers.run(settings, listener)


def listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    both = settings.host == "::" and socket.has_dualstack_ipv6()
    address = (settings.host, settings.port)
    try:
        return socket.create_server(address, family=family, dualstack_ipv6=both)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise UnavailableError(
            f"Cannot listen on {settings.host} port {settings.port}: {cause}. "
            "Choose another with --host or --port."
        ) from None
