"""PostgreSQL stops, crashes or hangs under a catalog."""

import pytest

from decisor.errors import UnavailableError
from decisor.store import postgres as backend
from tests.support.postgres import PASSWORD, Postgres
from tests.support.stored import PROBES, eventually, labels_of, marked


@pytest.fixture
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def catalog(postgres, open_catalog):
    open_catalog(postgres.url()).put("cold", marked("cold"))
    catalog = open_catalog(postgres.url())
    catalog.put("hot", marked("hot"))
    return catalog


def assert_only_loaded_models_work(catalog):
    for use in (
        lambda: catalog.put("hot", marked("new")),
        lambda: catalog.patch("hot", {"k": 2}),
        lambda: catalog.delete("hot"),
        lambda: catalog.models(9),
        lambda: catalog.load("cold"),
    ):
        with pytest.raises(UnavailableError) as caught:
            use()
        assert caught.value.code == "database_unavailable"
        assert catalog.load("hot").classifier.classify(PROBES).labels == labels_of("hot")
    assert not catalog.ready()
    assert eventually(lambda: catalog.peek("hot")).version == 1
    with pytest.raises(UnavailableError):
        catalog.load("perhaps-written-elsewhere")


def assert_recovers(catalog):
    eventually(catalog.ready)
    assert catalog.load("cold").version == 1
    assert catalog.put("hot", marked("new")).summary["version"] == 2


def test_a_crash_and_a_restart(postgres, catalog, caplog):
    postgres.stop("immediate")
    assert_only_loaded_models_work(catalog)
    postgres.start()
    assert_recovers(catalog)
    assert "The database is away" in caplog.text
    assert PASSWORD not in caplog.text


def test_a_hang(postgres, catalog, monkeypatch):
    with postgres.frozen(), monkeypatch.context() as patch:
        patch.setattr(backend, "ANSWER_SECONDS", 1)
        assert_only_loaded_models_work(catalog)
    assert_recovers(catalog)


def test_a_connection_lost_at_commit_is_not_called_a_failure(postgres, catalog):
    def lose_the_connection():
        with catalog.store.writing():
            postgres.stop("immediate")

    with pytest.raises(UnavailableError, match="may or may not") as caught:
        lose_the_connection()
    assert caught.value.code == "write_unconfirmed"


def test_a_worker_may_start_while_the_database_is_away(postgres, open_catalog):
    postgres.stop()
    with pytest.raises(UnavailableError, match="Cannot open the database"):
        open_catalog(postgres.url())
    catalog = open_catalog(postgres.url(), must_connect=False)
    assert not catalog.ready()
    postgres.start()
    eventually(catalog.ready)
    assert catalog.put("m", marked("a")).created
