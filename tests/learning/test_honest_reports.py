"""Tables on which a plain cross-validation looks better than the model is."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import decisor
from decisor.features.dataset import Dataset
from decisor.learning import training
from decisor.learning.fold_columns import read_training_data
from decisor.learning.folds import make_folds
from decisor.learning.methods import METHODS
from decisor.learning.options import parse_fit_options
from decisor.limits import NO_LIMITS
from decisor.table import as_table

SEEDS = range(3)
NOT_BEATEN = "The model does not beat the baseline"


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def visits(seed, name="patient_id", spelling="P{:03}", noise=0.01):
    """Ten visits of each of 60 patients, who differ in their measurements. The label is noise."""
    random = np.random.default_rng(seed)
    patient = random.permutation(600) // 10
    a, b = random.normal(size=(2, 60))[:, patient] + random.normal(0, noise, (2, 600))
    label = random.choice(["ill", "well"], 60)[patient]
    return csv(**{name: list(map(spelling.format, patient))}, a=a, b=b, label=label)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["numbers", "one number", "categories"])
def test_copies_of_noise_are_no_better_than_chance(send, seed, kind):
    random = np.random.default_rng(seed)
    cells = {
        "numbers": random.normal(size=(4, 150)),
        "one number": random.normal(size=(1, 150)),
        "categories": random.choice(list("abcd"), (6, 150)),
    }[kind]
    rows = random.permutation(750) % 150
    columns = {f"c{at}": column[rows] for at, column in enumerate(cells)}
    table = csv(**columns, label=random.choice(["x", "y"], 150)[rows])
    fitted = send("copies/fit", table, method="knn", k=1)
    low, high = fitted["report"]["accuracy_interval"]
    assert fitted["report"]["accuracy"] < 0.65
    assert high - low > 0.14  # as for 150 rows, not for 750
    assert any(note.startswith("Copies of a row") for note in fitted["notes"])


def test_texts_that_differ_only_in_case_or_punctuation_are_copies(send):
    random = np.random.default_rng(0)
    words = ["".join(random.choice([*"abcdefgh"], 5)) for _ in range(400)]
    texts = [" ".join(random.choice(words, 6)) for _ in range(300)]
    texts += [text.upper() for text in texts] + [f"{text}!" for text in texts]
    table = csv(text=texts, label=np.tile(random.choice(["x", "y"], 300), 3))
    assert send("shouted/fit", table, method="svm")["report"]["accuracy"] < 0.62


@pytest.mark.parametrize("levels", [3, 12, 60])
def test_rows_that_are_alike_by_nature_are_not_copies(send, levels):
    random = np.random.default_rng(0)
    town, plan = random.integers(levels, size=3000), random.choice(["basic", "plus"], 3000)
    label = random.permutation(levels)[town] % 2
    table = csv(town=[f"t{each}" for each in town], plan=plan, label=label)
    assert send("alike/fit", table, method="logistic")["report"]["accuracy"] == 1


def test_rows_that_share_a_zero_are_not_copies(send):
    random = np.random.default_rng(0)
    debt = random.normal(2, 1, 2000).clip(0)
    table = csv(debt=debt, student=random.integers(2, size=2000), label=debt > random.random(2000))
    assert not any("Copies" in note for note in send("zeros/fit", table, method="lda")["notes"])


@pytest.mark.parametrize(
    ("seed", "name", "spelling"),
    [(0, "patient_id", "P{:03}"), (1, "SubjectID", "{}"), (2, "Customer ID", "c-{}")],
)
def test_a_repeated_id_is_the_group(send, seed, name, spelling):
    table, knn = visits(seed, name, spelling), {"method": "knn", "k": 1}
    fitted = send("visits/fit", table, **knn)
    assert (fitted["features"], fitted["report"]["group"]) == (["a", "b"], name)
    assert fitted["report"]["accuracy"] < 0.72
    assert send("visits/fit", table, **knn, ignore=name)["report"] == fitted["report"]
    assert send("visits/fit", table, **knn, group="")["report"]["accuracy"] > 0.95
    grouped, plain = send("visits/evaluate", table), send("visits/evaluate", table, group="")
    assert (grouped["group"], plain["group"]) == (name, None)
    assert grouped["accuracy_interval"][0] < 0.95 < plain["accuracy_interval"][0]


def test_the_default_group_holds_with_time_too(send):
    table = pd.read_csv(io.StringIO(visits(0))).assign(day=np.arange(600) // 3).to_csv(index=False)
    knn = {"method": "knn", "k": 1, "time": "day", "ignore": "day"}
    assert send("both/fit", table, **knn)["report"]["accuracy"] < 0.72
    assert send("both/fit", table, **knn, group="")["report"]["accuracy"] > 0.9


def test_a_subject_that_is_not_named_as_an_id_is_pointed_out(send):
    first = send("who/fit", visits(0, "who", noise=0.3), method="logistic")["notes"][0]
    assert first.startswith("Column 'who' gives the label away")
    assert first.endswith("set `group` to it instead.")


def test_auto_chooses_on_the_groups(send):
    fitted = send("chosen/fit", visits(0, "who"), group="who", seconds=5)
    assert fitted["features"] == ["a", "b"]
    assert send("chosen/evaluate", visits(1, "who"))["group"] == "who"
    assert send("chosen/evaluate", "a,b,label\n0,0,ill\n")["group"] is None
    assert fitted["report"]["accuracy"] < 0.72
    # Remembering patients would score 1. A dropped candidate may have met only 12 of them.
    assert max(entry["accuracy"] for entry in fitted["leaderboard"]) < 0.9
    assert fitted["notes"][0].startswith(NOT_BEATEN)


@pytest.mark.parametrize("as_dates", [False, True])
def test_time_tests_on_later_rows_only(send, as_dates):
    """The label changes at random every few days, which only hindsight can tell."""
    random = np.random.default_rng(0)
    day = random.permutation(1200) // 2
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    table = csv(
        day=when.strftime("%d/%m/%Y") if as_dates else day,
        meter=day + random.random(1200),
        label=random.choice(["x", "y"], 60)[day // 10],
    )
    knn = {"method": "knn", "k": 1, "ignore": "day"}
    assert send("timed/fit", table, **knn, time="")["report"]["accuracy"] > 0.9
    report = send("timed/fit", table, **knn, time="day")["report"]
    assert (report["rows"], report["time"]) == (1000, "day")
    assert report["accuracy"] < 0.7


def test_time_reads_its_dates_in_the_order_that_types_gives(send):
    days = [f"{day:02}/{month:02}/2025" for month in range(1, 7) for day in range(1, 11)]
    table, types = csv(day=days, label=["x", "y"] * 30), '{"day": "date_day_first"}'
    assert send("order/fit", table, method="lda", time="day", types=types)["report"]["rows"] == 50


def test_the_limit_for_outliers_allows_for_groups_without_a_report_too():
    table = pd.read_csv(io.StringIO(visits(0)))
    rules = [decisor.fit(table, method="lda", outliers=0.1, folds=n)["outliers"] for n in (0, 5)]
    assert rules[0] == rules[1]


@pytest.mark.parametrize("seed", range(40))
def test_no_fold_leaks(seed):
    random = np.random.default_rng(seed)
    rows = int(random.integers(2, 80))
    clusters = random.integers(random.integers(1, 40), size=rows) if seed % 3 else None
    times = random.integers(random.integers(1, 30), size=rows) * 1.0 if seed % 2 else None
    data = Dataset({}, random.integers(3, size=rows), [0, 1, 2], clusters=clusters, times=times)
    folds = make_folds(data, parse_fit_options({}), 5)
    held = [row for fold in folds for row in fold.held]
    assert len(folds) <= 5
    assert len(held) == len(set(held))
    assert times is not None or len(held) in (0, rows)
    for train, test in folds:
        assert not set(train) & set(test)
        assert clusters is None or not set(clusters[train]) & set(clusters[test])
        assert times is None or times[train].max() < times[test].min()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "nobody"}, "nobody"),
        ({"group": "label"}, "label column"),
        ({"time": "gappy"}, "Line 3, column 'gappy'"),
        ({"time": "site"}, "Line 2, column 'site'"),
        ({"time": "same"}, "only one value"),
    ],
)
def test_a_bad_group_or_time_is_named(send, options, message):
    table = "x,gappy,same,site,label\n1,1,7,n,a\n2,,7,n,a\n8,3,7,n,b\n9,4,7,n,b\n"
    assert message in send("bad/fit", table, 422, method="lda", **options)["detail"]
    assert "splitting a group" in " ".join(send("bad/fit", table, group="site")["notes"])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rare_class_among_noise_is_first_in_the_notes_of_a_refit_too(send, seed):
    random = np.random.default_rng(seed)
    label = np.where(random.permutation(400) < 20, "fraud", "ok")
    table = csv(id=range(400), a=random.normal(size=400), b=random.normal(size=400), label=label)
    send("rare/fit", table, method="lda", description="inherited", folds=0)
    fitted = send("rare/fit", table, method="logistic")
    assert fitted["report"]["baseline"]["accuracy"] == 0.95
    assert fitted["warnings"] == fitted["notes"][:1]
    assert fitted["notes"][0].startswith(NOT_BEATEN)


@pytest.mark.parametrize("share", [0.5, 0.03])
@pytest.mark.parametrize("kind", ["amount", "status", "gap", "date", "text", "useful"])
def test_a_column_that_gives_the_label_away_is_named_first(send, kind, share):
    random = np.random.default_rng(0)
    left, noise = random.random(1000) < share, random.normal(size=1000)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=1000), "D")
    column = {
        "amount": left * random.uniform(5, 50, 1000),
        "status": np.where(left, "closed", random.choice(["new", "active"], 1000)),
        "gap": np.where(left, random.normal(size=1000), np.nan),
        "date": np.where(left, days.strftime("%Y-%m-%d"), ""),
        "text": np.where(left, [f"it was broken on day {n} of use" for n in range(1000)], ""),
        "useful": random.normal(2.5 * left),
    }[kind]
    fitted = send("leak/fit", csv(noise=noise, refund=column, label=left), method="svm")
    named = [text for text in fitted["warnings"] if "gives the label away" in text]
    if kind == "useful":
        assert not named
    else:
        assert named[0].startswith("Column 'refund' gives")
        assert fitted["notes"][: len(fitted["warnings"])] == fitted["warnings"]


def test_a_large_knn_fit_tests_a_sample_and_says_so(monkeypatch):
    monkeypatch.setitem(METHODS, "knn", replace(METHODS["knn"], max_tested=200))
    random = np.random.default_rng(0)
    labels = np.arange(1000) // 500
    rows = random.normal(size=(1000, 2)) + 20 * labels[:, None]
    options = parse_fit_options({"method": "knn"})
    data, options = read_training_data(as_table(rows), labels, options, NO_LIMITS)
    fitted = training.train(data, options, NO_LIMITS)
    assert (fitted.report["rows"], fitted.report["accuracy"]) == (200, 1)
    assert len(fitted.document["samples"]) == 1000
    assert any("a random 200 of the 1,000 rows" in note for note in fitted.notes)
