"""Tables as people save them: the label column, columns left out, gaps and categories."""

import pandas as pd
import pytest

import decisor
from tests.support.needs import public_data

ROWS = 40
SIZES = [round(row % 7 * 0.3 + 5 * (row >= 20), 1) for row in range(ROWS)]
LABELS = ["a"] * 20 + ["b"] * 20


def table(**columns):
    return pd.DataFrame({**columns, "size": SIZES, "label": LABELS}).to_csv(index=False)


@pytest.fixture
def fit(send):
    def post(body, status=(200, 201), **query):
        return send("table/fit", body, status, **{"method": "lda", "folds": 0} | query)

    return post


@pytest.mark.parametrize(
    ("name", "label", "rows", "features", "least"),
    [
        ("winequality-red.csv", "quality", 1599, 11, 0.55),
        ("iris.data", None, 150, 4, 0.95),
        ("kaggle_Iris.csv", "Species", 150, 4, 0.95),
        ("penguins.csv", "species", 344, 7, 0.98),
        ("BreastTissue_semicolon_decimal_comma.csv", None, 106, 9, 0.6),
    ],
)
def test_files_as_saved(send, name, label, rows, features, least):
    saved = public_data(f"as-saved/{name}").read_bytes()
    fitted = send("saved/fit", saved, **({"label": label} if label else {}))
    assert (fitted["rows"], len(fitted["features"])) == (rows, features)
    assert fitted["report"]["accuracy"] > least
    assert len(send("saved/classify", saved)["labels"]) == rows
    assert send("saved/evaluate", saved)["accuracy"] > least


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Id", range(1, 41)),
        ("PassengerId", range(892, 932)),
        ("user_id", [7919 * row % 1009 for row in range(ROWS)]),
        ("id", [1000 + row % 35 for row in range(ROWS)]),
        ("", [3 * row for row in range(ROWS)]),
        ("Unnamed: 0", [3 * row for row in range(ROWS)]),
        ("specimen", range(1, 41)),
        ("paid", range(50_001, 50_041)),
        ("form", [None if row == 3 else 500 + row for row in range(ROWS)]),
        ("form", [500 + row - (row == 9) for row in range(ROWS)]),
        ("form", [50_010 + 10 * row + row % 3 for row in range(ROWS)]),
        ("CUSTOMERID", [7919 * row % 1009 for row in range(ROWS)]),
        ("Invoice No.", [7919 * row % 1009 for row in range(ROWS)]),
        ("patient_nbr", [row // 4 * 37 for row in range(ROWS)]),
        ("subject", [f"S{row // 4}" for row in range(ROWS)]),
        ("order_id", ["pending" if row == 5 else 3 * row for row in range(ROWS)]),
        *(
            ("form", [code if row == 7 else 104729 + 7919 * row for row in range(ROWS)])
            for code in ("ab9528", "48K583", "a/5 21171")
        ),
        ("form", [100 + 7 * row % 41 for row in range(ROWS)]),
        ("patient_id", [f"P{row // 4}" for row in range(ROWS)]),
        ("booking", [f"{'QX ' * (row % 9 == 8)}{104729 + 7919 * row}" for row in range(ROWS)]),
        ("name", [f"person {row}" for row in range(ROWS)]),
        ("ticket", [f"T-{row % 30}" for row in range(ROWS)]),
        ("remarks", [None] * ROWS),
        ("remarks", [None if row % 8 else f"see page {row}" for row in range(ROWS)]),
        ("checked", ["NA"] * ROWS),
    ],
)
def test_ids_row_numbers_and_empty_columns_are_left_out(fit, send, name, cells):
    saved = table(**{name: cells})
    answer = fit(saved)
    assert answer["features"] == ["size"]
    assert any(name in note for note in answer["notes"])
    assert send("table/classify", saved)["labels"] == LABELS


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("year", range(1981, 2021)),
        ("age", range(18, 58)),
        ("income", [row**2 for row in range(ROWS)]),
        ("paid", range(100, 220, 3)),
        ("salary", range(30_000, 70_000, 1000)),
        ("order_number", [row % 15 for row in range(ROWS)]),
        ("subject", [f"topic {'abcdefghij'[row % 10]}" for row in range(ROWS)]),
        ("ACID", range(100, 220, 3)),
        ("store_id", [row % 3 for row in range(ROWS)]),
        ("index", [row / 7 for row in range(ROWS)]),
        ("same", [1] * ROWS),
    ],
)
def test_real_features_are_kept(fit, name, cells):
    assert fit(table(**{name: cells}))["features"] == [name, "size"]


def test_the_user_has_the_last_word_on_columns(fit):
    saved = table(Id=range(ROWS), zone=[1, 2] * 20, name=[f"n{row}" for row in range(ROWS)])
    assert fit(saved, features="size,id")["features"] == ["size", "id"]
    answer = fit(saved, ignore="SIZE", categorical="zone,name")
    assert (answer["features"], answer["categories"]["zone"]) == (["zone", "name"], [1, 2])


def test_features_may_fix_their_encoding():
    features = [{"name": "a", "fill": 7, "scale": 2}, {"name": "b", "categories": [3, 2, 1]}]
    rows = [[0, 1], [None, 1], [8, 2], [9, 2]]
    document = decisor.fit(rows, list("xxyy"), "centroid", features=features)
    assert document["features"] == [features[0] | {"center": 6}, features[1]]


def test_an_array_keeps_every_column():
    rows = [[row, None, size] for row, size in enumerate(SIZES)]
    assert decisor.Classifier(decisor.fit(rows, LABELS, "lda")).classify(rows).labels == LABELS


def test_a_file_with_no_header_classifies_untouched(fit, send):
    saved = "".join(f"{row + 1},{LABELS[row]},{SIZES[row]}\n" for row in range(ROWS))
    assert fit(saved, label=2)["features"] == ["x3"]
    assert send("table/classify", saved)["labels"] == LABELS
    assert send("table/evaluate", saved)["correct"] == ROWS


def test_a_column_of_ticks_keeps_its_meaning(fit, send):
    saved = "same,tick,label\n" + "1,x,yes\n1,,no\n1,,no\n" * 4
    assert fit(saved)["categories"] == {"tick": ["x", "(missing)"]}
    assert send("table/evaluate", saved)["accuracy"] == 1


def test_gaps_are_filled_and_reported(fit, http):
    answer = fit("n,sky,whole,label\n1,sun,1,NA\n?,sun,2,NA\n3,,1,01\n9,fog,4,1\nNA,fog,5,\n")
    assert (answer["rows"], answer["classes"]) == (4, ["01", "1", "NA"])
    features = http.get("/models/table").json()["features"]
    assert [feature.get("fill") for feature in features] == [3, "sun", None]
    notes = " ".join(answer["notes"])
    assert "1 row with no label, the first at line 6" in notes
    assert "1 missing value in column 'n'" in notes
    assert "1 missing value in column 'sky'" in notes


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        ("a,b\n1,x\n2,y\n", "one of 'a', 'b'"),
        ("a,class,Target\n1,x,p\n2,y,q\n", "one of 'class', 'Target'"),
        ("a,label\n1,x\n2,x\n", "only 'x'"),
        ("a,label\n1,\n2,\n", "has a label"),
        ("a,label\n", "no rows"),
        ("id,label\n1,x\n2,y\n", "No column is left"),
        ("a,a,label\n1,5,x\n2,3,y\n", "both called 'a'"),
        ("a,label\n1,x\n2,x\n3o,y\n4,y\n", "Line 4, column 'a'"),
        ("a,label\n" + "".join(f"{row % 5},{row / 7:.3f}\n" for row in range(9)), "measurement"),
        ("a,label\n" + "".join(f"{row % 5},{row % 70}.5\n" for row in range(900)), "measurement"),
        ("a,label\n" + "".join(f"{row % 5},{row * 990}\n" for row in range(50)), "measurement"),
    ],
)
def test_tables_that_cannot_be_fitted(fit, saved, words):
    assert words in fit(saved, 422)["detail"]


@pytest.mark.parametrize("cell", [["a", "b"], {"a": 1}])
def test_nested_columns_and_a_saved_index_are_left_out_with_a_note(http, cell):
    index = pd.Index([row % 3 for row in range(ROWS)], name="batch")
    frame = pd.DataFrame({"extra": [cell] * ROWS, "size": SIZES, "label": LABELS}, index)
    query = {"method": "lda", "folds": 0, "label": "label"}
    fitted = http.post("/models/nested/fit", content=frame.to_parquet(), params=query).json()
    assert fitted.get("features") == ["size"], fitted
    notes = " ".join(fitted["notes"])
    assert "Left out column 'extra': it holds lists or objects" in notes
    assert "Left out column 'batch': it is a data frame's index" in notes


@pytest.mark.parametrize("cells", [SIZES, [f"these words are about item {n}" for n in range(ROWS)]])
def test_a_header_that_is_repeated_is_no_class(fit, cells):
    part = pd.DataFrame({"x": cells, "label": LABELS}).to_csv(index=False)
    refused = fit(part + part, 422, method="svm")
    assert refused["detail"] == "Line 42: this repeats the header. Remove it."


def test_a_class_may_have_the_name_of_its_column(fit):
    assert fit(table().replace(",b", ",label"), header=True)["classes"] == ["a", "label"]


@pytest.mark.parametrize(("pattern", "kind"), [("Acme Shop {}", "text"), ("AS-{}", "category")])
def test_a_column_that_is_left_out_is_offered_the_type_that_suits_it(fit, pattern, kind):
    notes = fit(table(payee=[pattern.format(n) for n in range(ROWS)]))["notes"]
    assert any(f"To use it, set it to {kind} in" in note for note in notes)


def test_texts_with_no_header_are_told_the_option(fit, send):
    fit("text,label\nwhere is my parcel,a\ngive me a refund,b\n", method="svm")
    lines = "my parcel is late\nrefund me now\n"
    assert "send header=false" in send("table/classify", lines, 422)["detail"]
    assert send("table/classify", lines, header=False)["labels"] == ["a", "b"]


def test_a_column_name_in_place_of_the_labels_is_told_the_option():
    with pytest.raises(decisor.DecisorError, match="To name a column, use `label`"):
        decisor.fit(pd.DataFrame({"size": SIZES, "kind": LABELS}), "kind")
