import pytest

from decisor.models.neighbors import search


@pytest.fixture(autouse=True)
def loops_not_yet_loaded(monkeypatch):
    """Small models start without compiled loops, whichever tests ran before."""
    monkeypatch.setattr(search.loader, "module", None)
    monkeypatch.setattr(search.loader, "request", lambda work: search.loader.module)
