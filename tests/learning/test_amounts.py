"""Amounts, percentages and codes."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import decisor
from decisor.errors import InvalidError
from decisor.table import as_table
from tests.support.tables import read

QUICK = {"method": "lda", "folds": 0}


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


SPELLINGS = {
    "dollars": lambda n: f"{'-' * (n < 0)}${abs(n):,.2f}",
    "accounts": lambda n: f"(£{-n:,.2f})" if n < 0 else f" £ {n:,.2f} ",
    "brackets": lambda n: f"({-n:.2f})" if n < 0 else f"{n:.2f}",
    "minus last": lambda n: f"{european(abs(n))}{'-' * (n < 0)}",
    "euros": lambda n: f"{european(n)}\xa0€",
    "spaces": lambda n: f"{european(n).replace('.', chr(0x202F))} zł".replace("-", "−"),
    "francs": lambda n: f"CHF {n:,.2f}".replace(",", "’"),
    "thousands": lambda n: f"{n:,.2f}",
    "full width": lambda n: f"￥{n:.2f}".translate({48 + d: 0xFF10 + d for d in range(10)}),
    "code first": lambda n: f"USD{n:,.2f}",
    "sign and code": lambda n: f"${n:,.2f} CAD",
    "rupiah": lambda n: f"Rp {european(n)}",
    "rand": lambda n: f"{'-' * (n < 0)}R {abs(n):,.2f}",
    "kilograms": lambda n: f"{n:.2f} kg",
}


@pytest.mark.parametrize("count", [50, 2500])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_amounts_are_the_numbers_that_they_spell(spelling, count):
    random = np.random.default_rng(count)
    numbers = (random.normal(size=count) * 10 ** random.uniform(0, 7, count)).round(2).tolist()
    frame = pd.DataFrame({"price": list(map(SPELLINGS[spelling], numbers))})
    labels = [number > 0 for number in numbers]
    document = decisor.fit(frame, labels, "knn", scale=False)
    assert [row[0] for row in document["samples"]] == numbers
    model = decisor.Classifier(document)
    for cells in (frame, [[number] for number in numbers]):
        x, _ = model.encoder.encode(model.encoder.read(as_table(cells), ()))
        assert x[:, 0].tolist() == numbers


@pytest.mark.parametrize("times", [1, 1000])
@pytest.mark.parametrize(
    "amounts",
    [
        {"$1.2K": 1200, "$110.5M": 110_500_000, "$3bn": 3e9, "$950": 950, "-$1.15k": -1150},
        {"1.234,-": 1234, "950,-": 950, "12,50": 12.5},
        {"Fr. 1'234.-": 1234, "Fr. 12.50": 12.5},
        {"%12,5": 0.125, "%3": 0.03},
        {"1.300 €": 1300, "950 €": 950},
        {"R534.50": 534.5, "R1,234.50": 1234.5},
    ],
    ids=lambda amounts: next(iter(amounts)),
)
def test_local_and_short_spellings(send, http, amounts, times):
    cells = list(amounts) * times
    frame = pd.DataFrame({"fee": cells, "x": 0.25, "label": np.arange(len(cells)) % 2})
    send("local/fit", frame.to_csv(index=False), method="knn", k=1, scale=False, folds=0)
    samples = http.get("/models/local").json()["samples"]
    assert [row[0] for row in samples] == list(amounts.values()) * times
    http.delete("/models/local")


def test_a_percentage_is_a_fraction_and_a_unit_is_kept():
    frame = pd.DataFrame(
        {"off": ["7%", "12.3 %", "1.1%", None], "fee": ["$1,300", "$5", "$ -", "9"]}
    )
    document = decisor.fit(frame, [0, 1, 0, 1], "knn", scale=False, k=1)
    assert document["samples"] == [[0.07, 1300], [0.123, 5], [0.011, 0], [0.07, 9]]
    with pytest.raises(InvalidError, match=r"is in '€', but the column is in '\$'"):
        decisor.Classifier(document).classify([["7%", "€5"]])
    with pytest.raises(InvalidError, match="no % sign"):
        decisor.fit([["7%"], ["8%"], ["9"]], [0, 1, 1], "knn")


@pytest.mark.parametrize(
    ("low", "high", "cell", "label"),
    [
        ("2,5", "2.000,5", "1.300", "high"),
        ("0,5", "2,25", "1,300", "low"),
        ("2.5", "2,000.5", "1,300", "high"),
    ],
)
def test_the_decimal_mark_is_kept(send, low, high, cell, label):
    send("m/fit", f"x\tlabel\n{low}\tlow\n{high}\thigh\n", method="centroid", folds=0)
    assert send("m/classify", f"x\tid\n{cell}\ta\n")["labels"] == [label]
    assert send("m/classify", f"x\tid\n{cell}\ta\n{high}\tb\n")["labels"] == [label, "high"]


@pytest.mark.parametrize(
    ("low", "high"),
    [("0,5", "1200,5"), ("0,5", "1.200,5"), ("(0.5)", "1200.5"), ("0.5", "1,200.5")],
)
def test_other_rows_never_change_a_label_once_the_fit_kept_a_mark(send, http, low, high):
    send("kept/fit", f"x;y;label\n{low};1;low\n{high};1;high\n", method="centroid", folds=0)
    proofs = ["2,5", "2.5", "1,234.5", "1.234,5", "1,234,567", "1.234.567"]
    others = [[], *([[cell, "1"]] for cell in proofs), *([["1", cell]] for cell in proofs)]
    for cell in ("1,300", "1.300"):
        labels = set()
        for rows, delimiter in product(others, ",;\t"):
            saved = pd.DataFrame([[cell, "1"], *rows], columns=["x", "y"])
            saved = saved.to_csv(index=False, sep=delimiter)
            answer = send("kept/classify", saved, (200, 422), on_error="undecided")
            labels.update(answer.get("labels", [])[:1])
        assert len(labels - {None}) == 1
    http.delete("/models/kept")


def test_a_file_that_proves_the_other_mark_is_never_misread(send):
    send("m/fit", "x\tlabel\n2,5\tlow\n2.000,5\thigh\n", method="centroid", folds=0)
    assert send("m/classify", "x\tid\n1.5\ta\n1900.25\tb\n")["labels"] == ["low", "high"]
    other = "x\tid\n1.300\ta\n0.25\tb\n"
    assert "decimal=point" in send("m/classify", other, 422)["detail"]
    assert "decimal=point" in send("m/classify", "x,id\n1.300,a\n", 422)["detail"]
    assert send("m/classify", other, decimal="point")["labels"] == ["low", "low"]


@pytest.mark.parametrize(
    ("low", "high", "cell", "stray"),
    [("$2.50", "$2,000.50", "$1,300", "$2,50"), ("0", "2.25", "1.234", "0,5")],
)
@pytest.mark.parametrize("delimiter", ",\t")
def test_a_row_with_the_other_mark_changes_no_other_row(send, low, high, cell, stray, delimiter):
    def saved(*cells):
        rows = pd.DataFrame({"x": cells, "label": ["low", "high", "low"][: len(cells)]})
        return rows.to_csv(index=False, sep=delimiter)

    send("stray/fit", saved(low, high), method="centroid", folds=0)
    assert send("stray/classify", saved(cell))["labels"] == ["high"]
    answer = send("stray/classify", saved(cell, stray), on_error="undecided")
    assert answer["labels"] == ["high", None]
    assert [f["line"] for f in send("stray/classify", saved(cell, stray), 422)["errors"]] == [3]


def test_amounts_that_mostly_have_the_other_mark_are_refused_as_a_whole(send):
    send("whole/fit", "x\tlabel\n$2.50\tlow\n$2,000.50\thigh\n", method="centroid", folds=0)
    other = "x\tid\n$1.300\ta\n$2,50\tb\n$1.900,50\tc\n"
    assert "decimal=comma" in send("whole/classify", other, 422, on_error="undecided")["detail"]
    assert send("whole/classify", other, decimal="comma")["labels"] == ["high", "low", "high"]


@pytest.mark.parametrize("form", [lambda frame: frame, lambda frame: read(frame.to_parquet())])
def test_numbers_that_a_data_frame_holds_as_text_are_read_as_in_csv(form):
    model = decisor.Classifier(decisor.fit([[1], [9]], ["low", "high"], "centroid"))
    frame = pd.DataFrame({"x1": ["2", " 8.5", "1.234", "7e0", "NA", None, "1,234", "8x"]})
    result = model.classify(form(frame), on_error="undecided")
    assert result.labels[:4] == ["low", "high", "low", "high"]
    reasons = [entry["reason"] for entry in result.undecided]
    assert reasons == ["missing_value"] * 2 + ["invalid_value"] * 2
    with pytest.raises(InvalidError, match="'1,234' is not a plain number"):
        model.classify(form(frame))


def test_a_mark_that_nothing_settles_is_asked_for():
    rows, labels = [["1.300 €"], ["2 €"]], [0, 1]
    with pytest.raises(InvalidError, match="number_decimal_comma"):
        decisor.fit(rows, labels, "knn")
    document = decisor.fit(rows, labels, "knn", scale=False, types={"x1": "number_decimal_comma"})
    assert document["samples"] == [[1300], [2]]


@pytest.mark.parametrize("rows", [30, 9000])
def test_codes_with_leading_zeros_are_categories(send, rows):
    saved = "zip,label\n" + "90210,a\n10001,b\n" * rows + "00501,c\n" * 5
    assert send("m/fit", saved, **QUICK)["categories"] == {"zip": ["00501", "10001", "90210"]}


@pytest.mark.parametrize(
    "cells",
    [["1", "2", "3+"], ["12 A", "14 C"], ["94105", "94105-1234"], ["E11.9", "250.01", "401.9"]],
)
def test_codes_among_numbers_are_categories(send, cells):
    saved = "code,label\n" + "".join(f"{cell},{at}\n" for at, cell in enumerate(cells)) * 12
    assert send("m/fit", saved, **QUICK)["categories"] == {"code": sorted(cells)}


def test_one_error_lists_the_bad_cells_of_every_column(send):
    head, good = "size,fee,when,label\n", "1,$2,2025-01-01,a\n2,$3,2025-01-02,b\n" * 5
    bad = "1x,$2,2025-01-01,a\n1,$?,2025-01-01,a\n1,$2,2025-02-30,a\n"
    send("m/fit", head + good, **QUICK)
    for route in ("fit", "classify", "evaluate"):
        faults = send(f"m/{route}", head + good + bad, 422)["errors"]
        places = sorted((fault["line"], fault["column"]) for fault in faults)
        assert places == [(12, "size"), (13, "fee"), (14, "when")]


@pytest.mark.parametrize("spelling", ["dollars", "euros", "thousands"])
def test_a_refit_from_exported_decisions_takes_the_amounts_that_callers_send(send, http, spelling):
    numbers = [500.25 + 100 * step for step in range(20)]
    labels = ["high" if number > 1450 else "low" for number in numbers]
    prices = pd.DataFrame({"price": list(map(SPELLINGS[spelling], numbers))})
    send(f"{spelling}/fit", prices.assign(label=labels).to_csv(index=False), **QUICK)
    http.put(f"/models/{spelling}/recording", json={}).raise_for_status()
    written = {"samples": prices.to_dict("records")}
    send(
        f"{spelling}/outcomes",
        {"ids": send(f"{spelling}/classify", written)["ids"], "labels": labels},
    )
    exported = http.get(
        f"/models/{spelling}/decisions?outcome=true", headers={"accept": "text/csv"}
    ).text

    assert "as the live version" in " ".join(send(f"{spelling}/fit", exported, **QUICK)["notes"])
    assert send(f"{spelling}/classify", written)["labels"] == labels
    assert send(f"{spelling}/evaluate", exported)["accuracy"] == 1
    send(f"{spelling}/fit", exported, types='{"price": "number_decimal_point"}', **QUICK)
    feature = http.get(f"/models/{spelling}").json()["features"][0]
    assert isinstance(feature, str) or not feature.keys() & {"unit", "thousands"}


def test_a_refit_keeps_the_percent_sign_only_for_fractions(send):
    def table(*rates):
        return "rate,label\n" + "".join(map("{},{}\n".format, rates, "aabb"))

    send("rate/fit", table("5%", "7%", "50%", "70%"), **QUICK)
    send("rate/fit", table(0.05, 0.07, 0.5, 0.7), **QUICK)
    assert send("rate/classify", {"samples": [["6%"], ["60%"]]})["labels"] == ["a", "b"]
    send("rate/fit", table(5, 7, 50, 70), **QUICK)
    send("rate/classify", {"samples": [["60%"]]}, 422)


@pytest.mark.parametrize("cell", ["$4.50", "(4.50)", "4.50-", "5%"])
def test_an_amount_for_a_plain_feature_is_told_the_cause(send, cell):
    send("plain/fit", "x,y,label\n1.5,1,a\n9.5,1,b\n", method="centroid", folds=0)
    assert "which are plain" in send("plain/classify", f"x,y\n2,1\n{cell},1\n", 422)["detail"]
