"""A table with columns of every kind: the list of columns, `types`, plots and Kaggle's Titanic."""

import numpy as np
import pandas as pd
import pytest

import decisor

QUICK = {"method": "logistic", "folds": 0}


def orders(rows=120):
    random = np.random.default_rng(5)
    price = random.integers(5, 3000, rows)
    return pd.DataFrame(
        {
            "order": range(7001, 7001 + rows),
            "when": pd.date_range("2025-01-13", periods=rows).strftime("%d/%m/%Y"),
            "price": [f"${each:,}" for each in price],
            "zone": random.integers(1, 4, rows),
            "embedding": [str(each) for each in random.normal(size=(rows, 3)).round(2).tolist()],
            "remark": None,
            "label": np.where(price > 1500, "big", "small"),
        }
    )


def types_in(answer):
    return {column["name"]: column["type"] for column in answer["columns"]}


def test_columns_are_listed_with_and_without_a_fit(send, http):
    saved = orders().to_csv(index=False)
    listed = send("new/columns", saved)
    assert http.get("/models/new").status_code == 404
    assert (listed["rows"], listed["label"], listed["classes"]) == (120, "label", ["big", "small"])
    assert [*types_in(listed).values()] == [
        "id",
        "date",
        "number",
        "number",
        "vector",
        "ignore",
        "label",
    ]
    order, when, *_, remark, _ = listed["columns"]
    assert when["examples"] == ["13/01/2025", "14/01/2025", "15/01/2025"]
    assert (when["left_out"], remark["left_out"]) == (None, "It is empty.")
    assert order["left_out"].startswith("It numbers the rows.")
    fitted = send("new/fit", saved, **QUICK)
    assert [column | {"problem": None} for column in fitted["columns"]] == listed["columns"]


def test_the_list_shows_what_would_stop_the_fit(send):
    frame = orders(12).assign(when="03/04/2025").rename(columns={"label": "size"})
    frame.loc[4, "price"] = "$1o"
    listed = send("other/columns", frame.to_csv(index=False))
    problems = {each["name"]: each["problem"] for each in listed["columns"] if each["problem"]}
    assert problems.keys() == {"when", "price"}
    assert "date_day_first" in problems["when"]
    assert "Line 6" in problems["price"]
    assert listed["label"] is None
    assert "which column is the label" in listed["notes"][-1]


def test_types_settle_any_guess_and_a_refit_keeps_them(send):
    saved = orders().to_csv(index=False)
    types = '{"Order": "number", "zone": "category", "when": "ignore", "embedding": "id"}'
    expected = {"order": "number", "price": "number", "zone": "category"}
    assert send("typed/fit", saved, types=types, **QUICK)["types"] == expected
    for _ in range(2):
        assert send("typed/fit", saved, **QUICK)["types"] == expected
    assert "when" in send("typed/fit", saved, types="{}", **QUICK)["types"]


@pytest.mark.parametrize(
    ("types", "words"),
    [
        ('{"zone": "colour"}', "one of category, date"),
        ('{"zone": ["date"]}', "one of category, date"),
        ('{"area": "date"}', "no column 'area'"),
        ('{"zone": "date"}', "not a date"),
        ('{"zone": "vector"}', "cannot be a vector"),
        ('{"when": "number"}', "not a number"),
    ],
)
def test_types_that_cannot_be_obeyed(send, types, words):
    assert words in send("typed/fit", orders().to_csv(index=False), 422, types=types)["detail"]


@pytest.mark.parametrize("method", ["logistic", "knn", "naive_bayes", "additive"])
def test_a_plot_holds_the_features_that_have_no_axis(send, http, method):
    send("drawn/fit", orders().to_csv(index=False), method=method, folds=0)

    def plot(**query):
        return http.get("/models/drawn/plot", params={"format": "json"} | query).json()

    drawn = plot()
    assert {drawn["x"]["name"], drawn["y"]["name"]} == {"price", "zone"}
    assert (drawn["typical"][0], len(drawn["typical"][3])) == ("2025-03-14", 3)
    assert (
        "when = 1 May 2025"
        in plot(hold='{"when": "1 May 2025", "embedding": [0, 1, 2]}')["notes"][0]
    )
    assert "not a date" in plot(hold='{"when": "soon"}')["detail"]
    assert "has no axis" in plot(x="when")["detail"]


def passengers(first, rows, seed):
    """Made-up people, in the columns and spellings of Kaggle's Titanic files."""
    random = np.random.default_rng(seed)
    female, travel = random.random(rows) < 0.35, random.choice([1, 2, 3], rows, p=[0.25, 0.2, 0.55])

    def words(count):
        return ["".join(random.choice([*"aeioulmnrst"], 6)).title() for _ in range(count)]

    given = random.choice(words(150), (rows, 2))
    prefixes = random.choice(["", "PC ", "A/5 ", "STON/O2. "], rows, p=[0.75, 0.1, 0.1, 0.05])
    tickets = [f"{prefix}{random.integers(2000, 400_000)}" for prefix in prefixes]
    cabins = [f"{random.choice([*'ABCDE'])}{random.integers(1, 60)}" for _ in range(rows)]
    return pd.DataFrame(
        {
            "PassengerId": range(first, first + rows),
            "Survived": (random.random(rows) < np.where(female, 0.8, 0.15)).astype(int),
            "Pclass": travel,
            "Name": [
                f"{family}, {'Mrs.' if is_female else 'Mr.'} {' '.join(names)}"
                for family, is_female, names in zip(words(rows), female, given, strict=True)
            ],
            "Sex": np.where(female, "female", "male"),
            "Age": np.where(random.random(rows) < 0.2, np.nan, random.integers(1, 160, rows) / 2),
            "SibSp": random.poisson(0.5, rows),
            "Parch": random.poisson(0.4, rows),
            "Ticket": ["LINE", *random.choice(tickets, rows // 4), *tickets][:rows],
            "Fare": (random.exponential(90, rows) / travel).round(4),
            "Cabin": np.where(random.random(rows) < 0.23, cabins, None),
            "Embarked": random.choice(["S", "C", "Q", None], rows, p=[0.72, 0.19, 0.08, 0.01]),
        }
    )


def test_titanic_as_downloaded(send):
    saved = passengers(1, 891, 1).to_csv(index=False)
    fitted = send("titanic/fit", saved, label="Survived", seconds=2, folds=0)
    assert {"PassengerId", "Name", "Ticket"}.isdisjoint(fitted["features"])
    later = passengers(892, 418, 2)
    later.loc[152, "Fare"] = None  # as in Kaggle's test file, where no training row lacks a fare
    answer = send("titanic/classify", later.drop(columns="Survived").to_csv(index=False))
    assert answer["undecided"] == []
    assert (152, "Fare") in [(each["row"], each["feature"]) for each in answer["filled"]]
    assert np.mean(np.equal(answer["labels"], later["Survived"])) > 0.78


@pytest.mark.parametrize("method", ["logistic", "boosting", "naive_bayes"])
def test_the_option_missing_gives_complete_columns_a_fill(method):
    rows = [
        {"size": at / 2, "plan": "ab"[at > 4], "day": f"2025-03-{at + 1:02}", "at": [at, 1 - at]}
        for at in range(21)
    ]
    labels, blank = [at > 10 for at in range(21)], dict.fromkeys(rows[0])
    strict = decisor.Classifier(decisor.fit(rows, labels, method))
    assert strict.classify([blank]).undecided[0]["reason"] == "missing_value"
    lenient = decisor.Classifier(decisor.fit(rows, labels, method, missing="fill"))
    misspelt = {"sise" if name == "size" else name: cell for name, cell in rows[0].items()}
    answer = lenient.classify([blank, misspelt], resolve=True)
    assert [each["value"] for each in answer.filled] == [5, "b", "2025-03-11", [10, -9]]
    assert [each["row"] for each in answer.undecided if each["reason"] == "missing_value"] == [1]
