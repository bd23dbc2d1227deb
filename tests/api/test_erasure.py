"""Deleting a training row through the API, down to SQLite's files."""

import pytest

from decisor import Client
from decisor.store import upkeep
from tests.support.app import serving
from tests.support.http import ok, problem

ODD_ID = "../ann smith/ü?@example.com"


def people(count, first=0):
    return [
        {
            "who": f"person{n}@example.com",
            "x": n * 1.5,
            "town": f"town{n % 3}",
            "label": "ab"[n % 2],
        }
        for n in range(first, first + count)
    ]


@pytest.fixture
def client(api):
    with Client(str(api.base_url)) as client:
        yield client


def fit(client, name, rows, **options):
    return client.fit(name, rows, **{"method": "knn", "k": 1, "id": "who", "folds": 0} | options)


def numbers(client, name):
    return [each["version"] for each in client.versions(name)]


def test_a_neighbour_has_its_id_until_it_is_deleted(client, name):
    fit(client, name, people(20))
    row = {"x": 100, "town": "town0", "label": "a"}
    client.add_examples(name, [row | {"key": ODD_ID}] * 2, id="key")

    def nearest(**options):
        explained = client.classify(name, [row], include=["explanation"], **options).explanation
        return explained[0]["neighbors"][0]["id"]

    assert nearest() == ODD_ID
    staged = client.delete_example(name, ODD_ID, live=False)
    assert (staged["version"], staged["rows"], staged["purged"], nearest()) == (3, 2, [], ODD_ID)
    assert nearest(version=3) == "person19@example.com"
    client.promote(name, 3)
    purged = client.delete_example(name, ODD_ID, purge=True)
    assert (purged["version"], purged["purged"], numbers(client, name)) == (3, [2], [3, 1])
    assert "ann" not in str(client.events(name))


def test_a_category_that_goes_takes_its_rarity_along(client, name):
    rows = people(60)
    rows[0]["town"] = "alone"
    fit(client, name, rows, outliers=0.1)
    (before,) = client.get(name)["outliers"]["rarities"]
    client.delete_example(name, rows[0]["who"])
    document = client.get(name)
    assert document["features"][1]["categories"] == ["town0", "town1", "town2"]
    assert document["outliers"]["rarities"] == [before[1:]]


def test_a_purge_that_cannot_finish_changes_nothing(api, client, name):
    fit(client, name, people(20), id=None, ignore=["who"])
    fit(client, name, people(20))
    client.patch(name, {"k": 3})
    client.set_alias(name, "old", 2)
    url, purge = f"/models/{name}/examples/person3@example.com", {"purge": True}
    assert "'old'" in problem(api.delete(url, params=purge), 409, "version_in_use")["detail"]
    client.delete_alias(name, "old")
    problem(api.delete(url, params=purge | {"live": False}), 409, "version_is_live")
    problem(api.delete(url, params=purge, headers={"if-match": '"1-0"'}), 412)
    assert numbers(client, name) == [3, 2, 1]
    done = ok(api.delete(url, params=purge))
    assert (done["purged"], numbers(client, name)) == ([3, 2], [4, 1])
    assert "no ids were kept: 1." in done["notes"][0]
    for params in ({}, purge):
        problem(api.delete(url, params=params), 404, "example_not_found")


def test_a_kernel_model_is_refused_even_if_an_older_version_could_be_purged(api, client, name):
    fit(client, name, people(40))
    fit(client, name, people(40), method="kernel", k=None)
    for purge in (False, True):
        refused = api.delete(
            f"/models/{name}/examples/person3@example.com", params={"purge": purge}
        )
        assert "Fit it again with method=kernel" in problem(refused, 422, "wrong_kind")["detail"]
    assert numbers(client, name) == [2, 1]


def test_a_classify_key_is_shown_no_id(tmp_path):
    with serving(tmp_path, admin_keys="root", classify_keys="caller") as http:
        with Client(str(http.base_url), "root") as client:
            fit(client, "m", people(20))
        request = {"samples": people(1), "include": ["explanation"]}
        caller = {"authorization": "Bearer caller"}
        assert "person" not in str(
            ok(http.post("/models/m/classify", json=request, headers=caller))
        )


def test_purged_text_is_nowhere_in_sqlites_files(tmp_path, monkeypatch):
    def on_disk():
        return b"".join(file.read_bytes() for file in tmp_path.iterdir())

    monkeypatch.setattr(upkeep, "_COMPACT_AT_ONCE_BYTES", 0)  # as for a large file
    rows = [row | {"body": f"my card number {row['x'] % 7} was lost"} for row in people(3000)]
    with serving(tmp_path) as http, Client(str(http.base_url)) as client:
        fit(client, "m", rows, types={"body": "text"})
        secrets = [(f"secret{n}@example.org", f"village{n}z", f"zqx{n}qzx") for n in range(6)]
        for who, town, word in secrets:
            row = {"who": who, "x": 1, "town": town, "body": f"my card is {word}", "label": "a"}
            client.add_examples("m", [row])
            client.patch("m", {"k": 3}, live=False)
        for secret in [*secrets, ("person0@example.com",)]:
            assert all(text.encode() in on_disk() for text in secret)
            assert client.delete_example("m", secret[0], purge=True)["notes"] == []
            assert [text for text in secret if text.encode() in on_disk()] == []
        assert len(client.get("m")["ids"]) == 2999
