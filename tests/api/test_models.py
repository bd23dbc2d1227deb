import gzip
import json

import pytest

from tests.support.http import NEAREST, REGIONS, ok, problem


@pytest.fixture
def path(name):
    return f"/models/{name}"


def label(api, path, row, **options):
    return ok(api.post(f"{path}/classify", json={"samples": [row], **options}))["labels"][0]


def test_put_creates_then_replaces(api, name, path):
    first = api.put(path, json=NEAREST)
    summary = ok(first, 201)
    assert first.headers["location"] == path
    assert (summary["name"], summary["version"], summary["kind"]) == (name, 1, "knn")
    assert (summary["classes"], summary["features"]) == (["a", "b"], ["x1", "x2"])
    assert "samples" not in summary

    second = api.put(path, json=REGIONS)
    assert ok(second)["version"] == 2
    assert second.headers["etag"] != first.headers["etag"]
    assert api.get(f"{path}/summary").headers["etag"] == second.headers["etag"]
    assert label(api, path, [6, 5]) == "W2"
    assert label(api, path, [6, 5], version=1) == "b"


def test_post_needs_a_free_name(api, name, path):
    created = api.post("/models", json={"name": name, **NEAREST})
    assert (created.status_code, created.headers["location"]) == (201, path)
    problem(api.post("/models", json={"name": name, **REGIONS}), 409)
    problem(api.post("/models", json=NEAREST), 422, "invalid_name")
    assert ok(api.get(path))["kind"] == "knn"


def test_a_document_can_be_put_back_under_another_name(api, name, path):
    api.put(path, json=NEAREST)
    document = ok(api.get(path))
    assert document == {"name": name, "version": 1, "created_at": document["created_at"], **NEAREST}
    assert ok(api.put(f"{path}-copy", json=document), 201)["name"] == f"{name}-copy"


def test_an_unchanged_document_is_not_sent_again(api, path):
    held = {"if-none-match": api.put(path, json=NEAREST).headers["etag"]}
    assert api.get(path, headers=held).status_code == 304
    api.patch(path, json={"k": 3})
    assert ok(api.get(path, headers=held))["k"] == 3


def test_a_bad_write_leaves_the_live_version(api, path):
    api.put(path, json=NEAREST)
    for refused in api.patch(path, json={"k": 9}), api.put(path, json={**NEAREST, "k": 9}):
        assert problem(refused, 422, "invalid_model")["errors"][0]["pointer"] == "/k"
    assert ok(api.get(f"{path}/summary"))["version"] == 1


def test_patch_merges_and_null_removes(api, path):
    api.put(path, json={**NEAREST, "description": "old", "metadata": {"a": 1, "b": 2}})
    patch = json.dumps({"description": None, "metadata": {"b": 3}})
    ok(api.patch(path, content=patch, headers={"content-type": "application/merge-patch+json"}))
    document = ok(api.get(path))
    assert "description" not in document
    assert document["metadata"] == {"a": 1, "b": 3}


@pytest.mark.parametrize(
    ("method", "suffix", "body"),
    [
        ("PUT", "", REGIONS),
        ("PATCH", "", {"k": 3}),
        ("POST", "/rollback", {"version": 1}),
        ("DELETE", "/versions/1", None),
        ("DELETE", "", None),
    ],
)
def test_if_match_guards_every_write(api, path, method, suffix, body):
    stale = api.put(path, json=NEAREST).headers["etag"]
    live = api.patch(path, json={"k": 2}).headers["etag"]
    problem(api.request(method, path + suffix, json=body, headers={"if-match": stale}), 412)
    assert [each["version"] for each in ok(api.get(f"{path}/versions"))["versions"]] == [2, 1]
    assert api.request(method, path + suffix, json=body, headers={"if-match": live}).is_success


def test_rollback_prune_and_delete(api, path):
    api.put(path, json=NEAREST)
    api.put(path, json=REGIONS)
    assert ok(api.post(f"{path}/rollback", json={"version": 1}))["version"] == 3
    assert label(api, path, [6, 5]) == "b"
    problem(api.delete(f"{path}/versions/3"), 409)
    ok(api.delete(f"{path}/versions/2"), 204)
    problem(api.get(path, params={"version": 2}), 404, "version_not_found")
    ok(api.delete(path), 204)
    problem(api.post(f"{path}/classify", json={"samples": [[0, 0]]}), 404, "model_not_found")
    assert ok(api.put(path, json=NEAREST), 201)["version"] == 4


def test_restore_keeps_the_number_and_the_time(api, path):
    exported = {**NEAREST, "created_at": "2020-02-03T04:05:06Z"}
    summary = ok(api.put(f"{path}/versions/7", json=exported), 201)
    assert summary["version"] == 7
    assert summary["created_at"].startswith("2020-02-03T04:05:06")
    assert ok(api.put(f"{path}/versions/7", json=exported)) == summary
    problem(api.put(f"{path}/versions/7", json=REGIONS), 409)


def pages(api, path, key, **query):
    while True:
        page = ok(api.get(path, params=query))
        yield page[key]
        if page["next"] is None:
            return
        query["cursor"] = page["next"]


def test_paging_gives_everything_once(api, name, path):
    for suffix in "cab":
        api.put(path + suffix, json=NEAREST if suffix == "b" else REGIONS)
    api.patch(f"{path}b", json={"k": 3})

    def mine(**query):
        listed = [
            each["name"] for page in pages(api, "/models", "models", **query) for each in page
        ]
        return [each.removeprefix(name) for each in listed if each.startswith(name)]

    assert mine(limit=2) == ["a", "b", "c"]
    assert mine(limit=2, kind="linear") == ["a", "c"]
    history = pages(api, f"{path}b/versions", "versions", limit=1)
    assert [[each["version"] for each in page] for page in history] == [[2], [1]]


def test_boundaries(api, path):
    api.put(
        path, json={**REGIONS, "rule": "argmax", "weights": [[-1, 1, 0], [1, 1, -1], [0, -1, 0]]}
    )
    first = ok(api.get(f"{path}/boundaries"))["boundaries"][0]
    assert (first["between"], first["weights"]) == (["W1", "W2"], [-2, 0, 1])
    assert first["equation"] == "-2*x1 + 1 = 0"


def test_a_document_may_be_gzipped_and_untyped(api, path):
    body = gzip.compress(json.dumps(NEAREST).encode())
    ok(api.put(path, content=body, headers={"content-encoding": "gzip"}), 201)


@pytest.mark.parametrize("bad", [".hidden", "a%20b", "a%00", "%ff", "é", "x" * 129, "x" * 9000])
def test_bad_names(api, bad):
    problem(api.put(f"/models/{bad}", json=NEAREST), 422, "invalid_name")
    problem(api.get(f"/models/{bad}"), 404)
    problem(api.post(f"/models/{bad}/classify", json={"samples": []}), 404)


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b"null", b"7", b"{", b"\xff\xfe", b'{"kind": NaN}', b'{"kind": "\\ud800"}'],
)
@pytest.mark.parametrize("route", ["PUT ", "PATCH ", "POST /rollback", "PUT /versions/9"])
def test_bad_bodies(api, body, route):
    if api.get("/models/target/summary").is_error:
        api.put("/models/target", json=NEAREST)
    method, suffix = route.split(" ")
    response = api.request(method, f"/models/target{suffix}", content=body)
    assert response.status_code in (400, 422)
    problem(response, response.status_code)


def test_restoring_a_version_honours_if_match(api, name):
    stale = api.put(f"/models/{name}", json=REGIONS).headers["etag"]
    live = api.put(f"/models/{name}", json=NEAREST).headers["etag"]
    url = f"/models/{name}/versions/9"
    problem(api.put(url, json=REGIONS, headers={"if-match": stale}), 412)
    assert ok(api.get(f"/models/{name}"))["version"] == 2
    ok(api.put(url, json=REGIONS, headers={"if-match": live}), 201)


@pytest.mark.parametrize("part", ["", "/summary"])
def test_an_unchanged_model_is_not_sent_again(api, name, part):
    etag = api.put(f"/models/{name}", json=REGIONS).headers["etag"]
    for tags in etag, f'"other", W/{etag}', "*":
        ok(api.get(f"/models/{name}{part}", headers={"if-none-match": tags}), 304)
    api.put(f"/models/{name}", json=NEAREST)
    assert ok(api.get(f"/models/{name}{part}", headers={"if-none-match": etag}))["kind"] == "knn"
