"""Several catalogs on one database, as workers and replicas are."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from decisor.errors import NotFoundError, PreconditionError
from decisor.operations import WriteOptions, live_versions
from decisor.operations.cache import ENTRY_BYTES
from decisor.operations.loader import Loader
from decisor.store import Store
from tests.support.databases import unused_chunks
from tests.support.postgres import database_url
from tests.support.stored import PROBES, eventually, labels_of, marked


def together(function, arguments):
    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(function, arguments))


def served_by(catalog, name, version=None):
    return catalog.peek(name, version) or catalog.load(name, version)


@pytest.fixture
def file_url(tmp_path):
    return database_url("sqlite", tmp_path)


@pytest.fixture
def loads(monkeypatch):
    """The versions that have been read from the database and compiled."""
    keys, compile_model = [], Loader._compile

    def recording(self, key):
        keys.append((key.name, key.version))
        time.sleep(0.05)  # lets other threads arrive meanwhile
        return compile_model(self, key)

    monkeypatch.setattr(Loader, "_compile", recording)
    return keys


def test_a_new_name_is_served_by_a_replica_whose_lease_has_not_ended(
    url, open_catalog, monkeypatch
):
    monkeypatch.setattr(live_versions, "LEASE", 1)
    monkeypatch.setattr(live_versions, "_RENEWAL_SECONDS", 1)
    writer, reader = open_catalog(url), open_catalog(url)
    for name in "abc":
        with pytest.raises(NotFoundError):
            served_by(reader, name)
        writer.put(name, marked(1))
        assert served_by(reader, name).version == 1


@pytest.mark.parametrize("check_seconds", [0, 0.08])
def test_an_answered_write_is_served_by_every_other(url, open_catalog, monkeypatch, check_seconds):
    changes = Store.changes

    def slow_to_return(self, since):
        found = changes(self, since)
        time.sleep(check_seconds * (self is reader.store))
        return found

    writer, reader = open_catalog(url), open_catalog(url)
    monkeypatch.setattr(Store, "changes", slow_to_return)
    for version in range(1, 11):
        writer.put("m", marked(version))
        served = served_by(reader, "m")
        assert served.version == version
        assert served.classifier.classify(PROBES).labels == labels_of(version)
    assert served_by(reader, "m", 3).version == 3
    writer.prune("m", 3)
    with pytest.raises(NotFoundError):
        served_by(reader, "m", 3)
    writer.delete("m")
    with pytest.raises(NotFoundError):
        served_by(reader, "m")


def test_concurrent_updates_all_survive(url, open_catalog):
    catalogs = [open_catalog(url) for _ in range(3)]
    catalogs[0].put("m", marked("a"))
    together(lambda n: catalogs[n % 3].patch("m", {"metadata": {str(n): n}}), range(24))
    document = catalogs[1].document("m")[0]
    assert (document["version"], document["metadata"]) == (25, {str(n): n for n in range(24)})
    catalogs[0].delete("m")
    eventually(lambda: not any(catalog.cached_bytes for catalog in catalogs))


def test_an_update_that_is_overtaken_starts_again_from_the_winner(url, open_catalog):
    slow, quick = open_catalog(url), open_catalog(url)
    slow.put("m", marked("a"))

    def change(document):
        if document.description == "a":
            quick.put("m", marked("b"))
        return document.plain() | {"k": 2}

    assert slow.update("m", change).summary["version"] == 3
    assert quick.document("m")[0].items() >= {"description": "b", "k": 2}.items()


def test_an_update_does_not_bring_back_a_model_deleted_meanwhile(url, open_catalog):
    slow, quick = open_catalog(url), open_catalog(url)
    slow.put("m", marked("a"))
    with pytest.raises(NotFoundError):
        slow.update("m", lambda document: quick.delete("m") or document.plain())
    assert quick.models(9) == ([], None)


def test_of_writers_with_one_etag_exactly_one_wins(url, open_catalog):
    catalogs = [open_catalog(url) for _ in range(2)]
    preconditions = WriteOptions(catalogs[0].put("m", marked("a")).etag)

    def attempt(n):
        write = catalogs[n % 2].put if n < 4 else catalogs[n % 2].patch
        try:
            return write("m", marked(n), preconditions).summary["description"]
        except PreconditionError:
            return None

    (winner,) = filter(None, together(attempt, range(8)))
    assert catalogs[1].summary("m").items() >= {"version": 2, "description": winner}.items()


def test_freeing_chunks_never_takes_them_from_a_concurrent_write(url, open_catalog):
    def churn(name):
        catalog = open_catalog(url)
        for _ in range(6):
            catalog.put(name, document)
            assert catalog.document(name)[0]["samples"].tolist() == document["samples"]
            catalog.delete(name)

    document = marked("shared", rows=10_000)
    together(churn, "abc")
    assert unused_chunks(url) == []


def test_loads_beside_prunes_always_find_the_live_version(file_url, open_catalog, loads):
    writer, reader = open_catalog(file_url), open_catalog(file_url)
    writer.put("m", marked(1))
    compile_model = reader._compile

    def overtaken(key):
        if key.version == 1:
            writer.put("m", marked(2))
            writer.prune("m", 1)
        return compile_model(key)

    reader._compile = overtaken
    assert reader.load("m").version == 2
    assert sorted(loads) == [("m", 1), ("m", 2)]


def test_a_cold_model_is_loaded_once_and_never_by_its_writer(file_url, open_catalog, loads):
    writer = open_catalog(file_url)
    writer.put("m", marked("a"))
    writer.patch("m", {"k": 2})
    assert (writer.load("m").version, loads) == (2, [])
    reader = open_catalog(file_url)
    assert reader.peek("m") is None
    assert len({id(served.classifier) for served in together(reader.load, ["m"] * 16)}) == 1
    assert loads == [("m", 2)]


def test_a_model_in_use_has_its_next_version_loaded_unasked(file_url, open_catalog, loads):
    writer, reader = open_catalog(file_url), open_catalog(file_url)
    for name in ("used", "unused"):
        writer.put(name, marked("a"))
    reader.load("used")
    one_model = reader.cached_bytes
    for name in ("unused", "used"):
        writer.put(name, marked("b"))
    assert eventually(lambda: reader.peek("used")).version == 2
    assert loads == [("used", 1), ("used", 2)]
    assert reader.cached_bytes == one_model
    writer.delete("used")
    eventually(lambda: reader.cached_bytes == 0)


def test_the_cache_drops_what_was_used_longest_ago(file_url, open_catalog, loads):
    writer = open_catalog(file_url)
    for name in "abc":
        writer.put(name, marked("x", rows=1000))
    size = writer.load("a").classifier.nbytes + ENTRY_BYTES
    reader = open_catalog(file_url, cache_bytes=2 * size)
    for name in "abacab":
        reader.load(name)
        assert reader.cached_bytes <= 2 * size
    assert [name for name, _ in loads] == list("abcb")


def test_a_model_larger_than_the_cache_is_still_kept(file_url, open_catalog, loads):
    catalog = open_catalog(file_url, cache_bytes=1)
    catalog.put("a", marked("a"))
    catalog.put("b", marked("b"))
    assert [catalog.load(name).name for name in "baa"] == list("baa")
    assert loads == [("a", 1)]


def test_requests_run_no_query_of_their_own(file_url, open_catalog, monkeypatch):
    catalog = open_catalog(file_url)
    catalog.put("m", marked("a"))
    threads, connect = set(), Store._connect

    def recording(*args):
        threads.add(threading.current_thread().name)
        return connect(*args)

    monkeypatch.setattr(Store, "_connect", recording)
    eventually(lambda: served_by(catalog, "m") and threads)
    assert threads == {"decisor-live-versions"}
