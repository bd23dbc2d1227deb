import json
import re

import numpy as np
import pytest

from decisor.demo import add_demo_models
from decisor.errors import ConflictError, InvalidError, LimitError, NotFoundError, PreconditionError
from decisor.limits import Limits
from decisor.operations import WriteOptions
from decisor.operations.drafts import merge_patch
from tests.support.databases import chunk_bytes, database_bytes, sql, unused_chunks
from tests.support.postgres import shared_postgres
from tests.support.stored import PROBES, labels_of, marked


def as_json(document):
    return json.loads(json.dumps(document, default=np.ndarray.tolist))


def answer(catalog, name, version=None):
    served = catalog.load(name, version)
    return served.version, served.classifier.classify(PROBES).labels


def numbers(catalog, name):
    return [summary["version"] for summary in catalog.versions(name, 100)[0]]


def test_every_write_makes_a_version_and_the_old_ones_stay(catalog):
    first, second = catalog.put("m", marked("a")), catalog.put("m", marked("b"))
    assert (first.created, second.created) == (True, False)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", first.summary["created_at"])
    assert catalog.summary_and_etag("m", 1) == (first.summary, first.etag)
    assert catalog.patch("m", {"k": 2, "description": None}).summary["version"] == 3
    assert catalog.rollback("m", 1).summary["version"] == 4
    assert answer(catalog, "m") == (4, labels_of("a"))
    assert answer(catalog, "m", 2) == (2, labels_of("b"))
    patched = catalog.document("m", 3)[0]
    assert patched["k"] == 2
    assert "description" not in patched


def test_a_document_comes_back_as_given_in_another_process(url, open_catalog):
    metadata = {"\0": ["\0", 2**63, 1.0, None], "parts": [{"path": ["k"], "chunks": 1}], "é": {}}
    document = marked("a\0b", rows=9000) | {"metadata": metadata}
    written = open_catalog(url).put("m", document)
    other = open_catalog(url)
    stored, etag = other.document("m")
    stamp = {"name": "m", "version": 1, "created_at": written.summary["created_at"]}
    assert (as_json(stored), etag) == (stamp | document, written.etag)
    assert other.summary("m")["classes"] == ["far-a\0b", "near-a\0b"]
    assert answer(other, "m") == (1, labels_of("a\0b"))


def test_numbers_and_etags_are_not_reused_after_a_delete(catalog):
    old = catalog.put("m", marked("a"))
    catalog.delete("m")
    for read in (catalog.load, catalog.summary, catalog.document, catalog.delete):
        with pytest.raises(NotFoundError, match="no model 'm'"):
            read("m")
    new = catalog.put("m", marked("a"))
    assert (new.created, new.summary["version"]) == (True, 2)
    with pytest.raises(PreconditionError):
        catalog.put("m", marked("b"), WriteOptions(old.etag))
    with pytest.raises(NotFoundError, match="no version 1"):
        catalog.load("m", 1)


def test_a_refused_write_changes_nothing(url, open_catalog):
    catalog = open_catalog(url, Limits(classes=2))
    catalog.put("m", marked("a"))
    for patch in ({"k": 3}, {"labels": None}, [1], None):
        with pytest.raises(InvalidError):
            catalog.patch("m", patch)
    with pytest.raises(LimitError):
        catalog.patch("m", {"classes": [*labels_of("a"), "third"]})
    with pytest.raises(ConflictError, match="already exists"):
        catalog.create(marked("b") | {"name": "m"})
    assert numbers(catalog, "m") == [1]
    assert catalog.put("m", marked("b")).summary["version"] == 2


def test_a_stale_etag_stops_every_write(catalog):
    stale = WriteOptions(catalog.put("m", marked("a")).etag)
    current = catalog.put("m", marked("b")).etag
    for write in (
        lambda: catalog.put("m", marked("c"), stale),
        lambda: catalog.patch("m", {"k": 2}, stale),
        lambda: catalog.rollback("m", 1, stale),
        lambda: catalog.prune("m", 1, stale),
        lambda: catalog.restore("m", 9, marked("c"), stale),
        lambda: catalog.restore("m", 9, marked("c"), WriteOptions(if_none_match="*")),
        lambda: catalog.delete("m", stale),
        lambda: catalog.put("m", marked("c"), WriteOptions(if_none_match="*")),
        lambda: catalog.put("m", marked("c"), WriteOptions("")),
        lambda: catalog.put("absent", marked("c"), WriteOptions("*")),
    ):
        with pytest.raises(PreconditionError):
            write()
    assert numbers(catalog, "m") == [2, 1]
    for header in ("*", current, f"W/{current}", current.strip('"'), f'"x", {current}'):
        catalog.check("m", WriteOptions(header))


@pytest.mark.parametrize(
    ("contents", "pruned", "target"),
    [
        ("a", [], None),
        ("abc", [], 2),
        ("abb", [], 1),  # a write that was sent twice
        ("aba", [], None),
        ("abcb", [], 1),
        ("abac", [], 3),
        ("abab", [], 3),  # rolled back, then forward again
        ("abc", [2], 1),
        ("abcb", [2], 1),
        ("abac", [3], 1),
        ("aba", [1], None),
    ],
)
def test_the_rollback_target_is_never_a_version_that_was_undone(catalog, contents, pruned, target):
    for mark in contents:
        catalog.put("m", marked(mark))
    for version in pruned:
        catalog.prune("m", version)
    history = catalog.versions("m", 100)[0]
    marks = [summary["version"] for summary in history if summary.get("rollback_target")]
    assert marks == ([target] if target else [])


def test_a_deleted_demo_model_stays_deleted(catalog):
    add_demo_models(catalog)
    catalog.delete("xor")
    catalog.delete("iris")
    before = catalog.models(100)
    add_demo_models(catalog)
    assert len(before[0]) > 10
    assert catalog.models(100) == before


def test_prune_takes_only_a_version_that_is_not_live(catalog):
    for mark in "abc":
        catalog.put("m", marked(mark))
    assert answer(catalog, "m", 2) == (2, labels_of("b"))
    catalog.prune("m", 2)
    with pytest.raises(ConflictError, match="is live"):
        catalog.prune("m", 3)
    for use in (catalog.load, catalog.rollback, catalog.prune):
        for version in (2, 4, 0, -1, 10**30):
            with pytest.raises(NotFoundError, match="live version is 3"):
                use("m", version)
    assert numbers(catalog, "m") == [3, 1]


@pytest.mark.parametrize("name", ["", ".a", "a b", "a\n", "a\0", "é", "a" * 129, "\ud800"])
def test_a_bad_name_is_refused_or_not_found(name, tmp_path, open_catalog):
    catalog = open_catalog(f"sqlite:///{tmp_path}/models.db")
    with pytest.raises(InvalidError, match="not a model name"):
        catalog.put(name, marked("a"))
    for use in (catalog.load, catalog.summary, catalog.delete):
        with pytest.raises(NotFoundError):
            use(name)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_pages_follow_byte_order_whatever_the_locale(database, tmp_path, open_catalog):
    english = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'"
    on_sqlite = database == "sqlite"
    url = f"sqlite:///{tmp_path}/m.db" if on_sqlite else shared_postgres().new_database(english)
    catalog = open_catalog(url)
    for name in ["b", "a_b", "B", "a.b", "gone", "a-b", "9", "10", "ab"]:
        catalog.put(name, marked(name))
    catalog.delete("gone")
    catalog.put("a.b", {"kind": "distance", "prototypes": [[0], [1]], "labels": [0, 1]})
    pages, cursor = [], None
    while cursor or not pages:
        summaries, cursor = catalog.models(4, cursor)
        pages.append([summary["name"] for summary in summaries])
    assert pages == [["10", "9", "B", "a-b"], ["a.b", "a_b", "ab", "b"]]
    assert [summary["name"] for summary in catalog.models(9, kind="distance")[0]] == ["a.b"]
    assert len(catalog.models(9, kind="knn")[0]) == 7
    assert catalog.models(9, kind="\0") == ([], None)
    (newest,), cursor = catalog.versions("a.b", 1)
    (oldest,), end = catalog.versions("a.b", 1, cursor)
    assert (newest["kind"], oldest["kind"], end) == ("distance", "knn", None)
    for cursor in ("\0", "²", "-1", "9" * 5000):
        with pytest.raises(InvalidError, match="not a cursor"):
            catalog.models(1, cursor)
        with pytest.raises(InvalidError, match="not a cursor"):
            catalog.versions("a.b", 1, cursor)


def test_restore_brings_back_numbers_times_and_etags(catalog):
    for mark in "abc":
        catalog.put("m", marked(mark, rows=500))
    catalog.prune("m", 2)
    history = catalog.versions("m", 9)
    exported = {version: catalog.document("m", version, provenance=True) for version in (3, 1)}
    catalog.delete("m")
    for created in (True, False):
        for version, (document, etag) in exported.items():
            written = catalog.restore("m", version, as_json(document))
            assert (written.created, written.etag) == (created, etag)
    assert catalog.versions("m", 9) == history
    assert answer(catalog, "m") == (3, labels_of("c"))
    for used in (1, 2, 3):
        with pytest.raises(ConflictError, match="never reused"):
            catalog.restore("m", used, marked("other"))
    assert catalog.put("m", marked("d")).summary["version"] == 4


def test_restore_checks_the_number_and_the_time(catalog):
    for version in (0, 2**63):
        with pytest.raises(InvalidError, match="whole number"):
            catalog.restore("m", version, marked("a"))
    for time in ("yesterday", 5, "0001-01-01T00:00:00+10:00"):
        with pytest.raises(InvalidError, match="not a time"):
            catalog.restore("m", 1, marked("a") | {"created_at": time})
    catalog.restore("m", 2**40, marked("a") | {"created_at": "2030-01-01T01:30:00+02:00"})
    assert catalog.summary("m")["created_at"] == "2029-12-31T23:30:00.000000Z"
    assert catalog.put("m", marked("b")).summary["version"] == 2**40 + 1


def test_chunks_are_shared_and_freed_with_their_last_user(url, catalog):
    catalog.put("m", marked("a", rows=20_000))
    one_copy = chunk_bytes(url)
    assert one_copy > 20_000 * 8
    catalog.patch("m", {"metric": "manhattan"})
    catalog.put("copy", catalog.document("m")[0])
    assert chunk_bytes(url) == one_copy
    catalog.put("m", marked("b", rows=20_000))
    catalog.prune("m", 1)
    catalog.prune("m", 2)
    assert chunk_bytes(url) > one_copy
    catalog.delete("m")
    assert (chunk_bytes(url), unused_chunks(url)) == (one_copy, [])
    assert answer(catalog, "copy") == (1, labels_of("a"))
    catalog.delete("copy")
    assert sql(url, "SELECT * FROM chunks") == sql(url, "SELECT * FROM version_chunks") == []


@pytest.mark.slow
def test_one_row_added_to_a_large_model_stores_under_a_megabyte(url, catalog):
    random = np.random.default_rng(0)
    samples = random.normal(size=(100_000, 64))
    labels = [f"a rather long class name {code}" for code in random.integers(0, 10, 100_000)]
    catalog.put("m", {"kind": "knn", "samples": samples, "labels": labels})
    stored = database_bytes(url)
    catalog.patch("m", {"k": 3})
    patched = database_bytes(url)
    catalog.patch("m", {"samples": np.vstack([samples, [9] * 64]), "labels": [*labels, "new"]})
    assert stored > samples.nbytes
    assert patched - stored < 200_000
    assert database_bytes(url) - patched < 1_000_000


@pytest.mark.parametrize(
    ("target", "patch", "result"),
    [  # from RFC 7396, appendix A
        ({"a": "b"}, {"b": "c"}, {"a": "b", "b": "c"}),
        ({"a": "b", "b": "c"}, {"a": None}, {"b": "c"}),
        ({"a": {"b": "c"}}, {"a": {"b": "d", "c": None}}, {"a": {"b": "d"}}),
        ({"a": [{"b": "c"}]}, {"a": [1]}, {"a": [1]}),
        ({"a": "foo"}, "bar", "bar"),
        ({"e": None}, {"a": 1}, {"e": None, "a": 1}),
        ([1, 2], {"a": "b", "c": None}, {"a": "b"}),
        ({}, {"a": {"bb": {"ccc": None}}}, {"a": {"bb": {}}}),
    ],
)
def test_merge_patch(target, patch, result):
    before = json.dumps(target)
    assert merge_patch(target, patch) == result
    assert json.dumps(target) == before
