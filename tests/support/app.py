"""The service on a real socket, in a thread of the test's own process."""

import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn

from decisor.api.app import create_app
from decisor.api.serve import listen
from decisor.api.workers import configure
from decisor.demo import add_demo_models
from decisor.operations.service import Service
from decisor.settings import Settings


class _Isolated(Settings):
    @classmethod
    def settings_customise_sources(cls, settings_cls, init_settings, **others):
        return (init_settings,)


@contextmanager
def serving(folder, **settings):
    """An httpx client of a fresh service: `serving(tmp_path, admin_keys="k", max_rows=10)`.

    The database is SQLite in `folder` unless `database=` is given. `.service` is the `Service`.
    """
    settings = _Isolated(**{"database": f"sqlite:///{folder}/decisor.db", "port": 0, **settings})
    service = Service(settings)
    if settings.demo:
        add_demo_models(service.catalog)
    server = uvicorn.Server(configure(settings, lambda: create_app(service), logs=False))
    with listen(settings) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.005)
            with httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False) as http:
                http.service = service
                yield http
        finally:
            server.should_exit = True
            thread.join()
