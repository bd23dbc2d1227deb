import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from tests.support.app import serving

FRUIT = (
    "grams,colour,ripe,kind\n100,red,1,plum\n120,red,2,plum\n300,green,2,pear\n320,green,3,pear\n"
)
PLAIN = {"kind": "knn", "samples": [[0], [9]], "labels": ["m", "z"]}


@pytest.mark.parametrize("options", [{"method": "knn", "k": 1}, {"method": "centroid"}])
def test_rows_come_in_the_users_units_with_new_classes_and_categories(send, options):
    send("fruit/fit", FRUIT, label="kind", folds=0, **options)
    scores = send("fruit/classify", FRUIT, include="scores")["scores"]
    more = "Kind,ripe,colour,grams\nmelon,9,yellow,2000\n,1,blue,5\n"
    answer = send("fruit/examples", more)
    assert (answer["rows"], answer["classes"]) == (1, ["pear", "plum", "melon"])
    assert answer["categories"] == {"colour": ["green", "red", "yellow"]}
    explained = send("fruit/classify", more, include="explanation")["explanation"][0]
    nearest = explained.get("prototype") or explained["neighbors"][0]
    assert (nearest["label"], nearest["distance"]) == ("melon", 0)
    after = send("fruit/classify", FRUIT, include="scores")["scores"]
    assert np.allclose(np.array(after)[:, :2], scores)


def test_a_stored_loss_grows_with_the_classes(send, http):
    http.put("/models/costly", json=PLAIN | {"loss": [[0, 2], [50, 0]]})
    answer = send("costly/examples", {"samples": [[5]], "labels": ["a"]})
    assert answer["classes"] == ["m", "z", "a"]
    assert http.get("/models/costly").json()["loss"] == [[0, 2, 2], [50, 0, 50], [2, 2, 0]]
    assert "loss" in answer["notes"][-1]


@pytest.mark.parametrize(
    ("model", "body", "words"),
    [
        (PLAIN, {"samples": [[1], [None]], "labels": ["m", "m"]}, "Row 1 (/samples/1/0)"),
        (PLAIN, {"samples": [[1, 2]], "labels": ["m"]}, "2 values"),
        (PLAIN, {"samples": [[1]], "labels": [3]}, "same type"),
        (PLAIN, {"samples": [], "labels": []}, "no rows"),
        (
            PLAIN | {"samples": [[1], [-1]], "metric": "cosine"},
            {"samples": [[0]], "labels": ["m"]},
            "no direction",
        ),
        (
            PLAIN | {"features": [{"name": "floor", "categories": [1]}]},
            {"samples": [["roof"]], "labels": ["m"]},
            "same type",
        ),
        (
            {"kind": "linear", "classes": ["m", "z"], "weights": [[1, 0], [0, 1]]},
            {"samples": [[1]], "labels": ["m"]},
            "only knn and distance",
        ),
    ],
)
def test_refusals_leave_the_model_alone(send, http, model, body, words):
    version = http.put("/models/kept", json=model).json()["version"]
    assert words in send("kept/examples", body, 422)["detail"]
    assert http.get("/models/kept").json()["version"] == version


def test_concurrent_additions_through_two_servers_all_survive(tmp_path, new_database):
    url = new_database()
    with (
        serving(tmp_path, database=url) as first,
        serving(tmp_path, database=url) as second,
        ThreadPoolExecutor(8) as pool,
    ):
        first.put("/models/busy", json=PLAIN)

        def add(row):
            body = {"samples": [[100 + row]], "labels": [f"class {row % 5}"]}
            return (
                (first, second)[row % 2].post("/models/busy/examples", json=body).json()["version"]
            )

        assert sorted(pool.map(add, range(24))) == list(range(2, 26))
        answer = second.post(
            "/models/busy/classify", json={"samples": [[100 + r] for r in range(24)]}
        )
        assert answer.json()["labels"] == [f"class {row % 5}" for row in range(24)]


def test_one_more_row_in_a_large_model_stores_under_a_megabyte(tmp_path):
    def stored():
        with closing(sqlite3.connect(tmp_path / "decisor.db")) as database:
            return database.execute(
                "select page_count * page_size from pragma_page_count, pragma_page_size"
            ).fetchone()[0]

    random = np.random.default_rng(0)
    labels = [f"a class with a long name {label}" for label in random.integers(10, size=100_000)]
    with serving(tmp_path) as http:
        model = {"kind": "knn", "samples": random.normal(size=(100_000, 64)), "labels": labels}
        http.service.catalog.put("large", model)
        before = stored()
        row = {"samples": [[0.5] * 64]}
        http.post("/models/large/examples", json=row | {"labels": ["a"]}).raise_for_status()
        assert 0 <= stored() - before < 1_000_000
        assert http.post("/models/large/classify", json=row).json()["labels"] == ["a"]
