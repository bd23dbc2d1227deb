import asyncio
import os

import pytest

from decisor import AsyncClient, Client
from tests.support.app import serving
from tests.support.worked import REGIONS, WALK


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in os.environ.keys() & {"DECISOR_URL", "DECISOR_API_KEY"}:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("client")) as http:
        http.put("/models/regions", json=REGIONS).raise_for_status()
        http.put("/models/walk", json=WALK).raise_for_status()
        yield str(http.base_url)


@pytest.fixture
def client(url):
    with Client(url, verify=False) as client:
        yield client


class Awaited:
    """An AsyncClient whose calls are each run to the end."""

    def __init__(self, client, runner):
        self.client, self.runner = client, runner

    def __getattr__(self, name):
        return lambda *args, **kw: self.runner.run(getattr(self.client, name)(*args, **kw))


@pytest.fixture(params=["blocking", "asyncio"])
def either(request, url, client):
    if request.param == "blocking":
        yield client
        return
    with asyncio.Runner() as runner:
        awaited = Awaited(AsyncClient(url, verify=False), runner)
        yield awaited
        awaited.aclose()
