"""How copies of a row and groups of rows share the folds."""

import numpy as np
import pandas as pd
import pytest

from decisor.learning.near_copies import near_copies


@pytest.mark.parametrize(("copies", "folds"), [(2, 3), (200, None)])
def test_only_many_copies_join_the_sites_that_share_them(send, copies, folds):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.normal(size=600), "label": random.integers(2, size=600)})
    rows.iloc[1 : 3 * copies : 3] = rows.iloc[: 3 * copies : 3].to_numpy()
    rows.iloc[2 : 3 * copies : 3] = rows.iloc[: 3 * copies : 3].to_numpy()
    table = rows.assign(site=["north", "south", "west"] * 200).to_csv(index=False)
    report = send(f"sites{copies}/fit", table, method="lda", group="site")["report"]
    assert (report and report["folds"]) == folds


def has_copies(fitted):
    return any(note.startswith("Copies of a row") for note in fitted["notes"])


@pytest.mark.parametrize("change", [1e-9, 1e-3, 2e-2, "rounded", "stamp", "reference"])
@pytest.mark.parametrize("columns", [4, 30])
def test_near_copies_of_noise_are_no_better_than_chance(send, change, columns):
    random = np.random.default_rng(columns)
    original = random.permutation(750) % 150
    rows = pd.DataFrame(random.normal(size=(150, columns))[original]).add_prefix("c")
    if change == "rounded":
        rows.iloc[::2] = rows.iloc[::2].round(3)
    elif change == "stamp":
        rows["loaded"] = pd.to_datetime(random.integers(16 * 10**8, 17 * 10**8, 750), unit="s")
    elif change == "reference":
        rows["batch"] = random.integers(10**7, size=750)
    else:
        rows += random.normal(0, change, rows.shape)
    table = rows.assign(label=random.choice(["x", "y"], 150)[original]).to_csv(index=False)
    name = f"near{columns}{change}/fit"
    fitted = send(name, table, method="knn", k=1)
    assert fitted["report"]["accuracy"] < 0.65
    assert has_copies(fitted)
    if isinstance(change, float):
        assert send(name, table, method="knn", k=1, group="")["report"]["accuracy"] > 0.95


@pytest.mark.parametrize("kind", ["line", "skewed", "ages", "tight classes"])
def test_rows_that_are_close_by_nature_are_not_copies(send, kind):
    random = np.random.default_rng(0)
    x, ages = random.normal(size=(2, 600)), random.integers(18, 45, (2, 600))
    centers = random.normal(size=(4, 120)).repeat(5, axis=1)
    columns, labels = {
        "line": ([x[0], 2 * x[0]], x[0] > 0),
        "skewed": (np.exp(3 * x), x[0] > 0),
        "ages": ([random.integers(10**6, size=600), *ages], ages[0] > 30),
        "tight classes": (centers + x[0] / 1000, np.arange(600) // 5),
    }[kind]
    table = pd.DataFrame(dict(zip("abcd", columns, strict=False)) | {"label": labels})
    assert not has_copies(send("close/fit", table.to_csv(index=False), method="knn", k=1))


def test_near_copies_are_found_in_a_long_table():
    random = np.random.default_rng(0)
    rows = random.normal(size=(8000, 10)).repeat(3, axis=0)
    assert near_copies([random.normal(size=rows.shape)]) is None
    leaders = near_copies([rows + random.normal(0, 0.001, rows.shape)])
    assert np.mean(leaders == np.arange(len(rows)) // 3 * 3) > 0.99
