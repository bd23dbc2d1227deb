import csv
import io
import math
import random
import re
import threading
from dataclasses import replace

import numpy as np
import pytest

from decisor.errors import AbandonedError, DecisorError, LimitError
from decisor.formats.delimited import compiled, layout, reader, scan
from decisor.limits import Limits
from decisor.table import numerals
from tests.support.memory import traced
from tests.support.needs import public_data
from tests.support.tables import contents, outcome, read, spelled_out
from tests.support.text_readers import READERS, use_reader

CLEAN = "w,h,kind\n1.5,20,cat\n-2.25,1300,dog\n3,40,cat\n0.125,5,dog\n"
ROWS = CLEAN.partition("\n")[2]
EXPECTED = {"w": [1.5, -2.25, 3, 0.125], "h": [20, 1300, 40, 5], "kind": ["cat", "dog"] * 2}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(params=READERS)
def any_reader(request, monkeypatch):
    use_reader(monkeypatch, request.param)


def quoted(text, delimiter):
    return re.sub(f"[^{delimiter}\n]+", r'"\g<0>"', text).replace(f'"{delimiter}"', '","')


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned with spaces": "  " + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "a run of tabs": CLEAN.replace(",", "\t").replace("3\t", "3\t\t"),
    "runs of tabs": "w\th\tkind\n" + ROWS.replace(",", "\t\t"),
    "space after comma": CLEAN.replace(",", ", "),
    "space before quote": quoted(CLEAN, ",").replace(",", ", "),
    "quoted": quoted(CLEAN, ","),
    "decimal commas": EUROPEAN,
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "decimal commas in quotes": quoted(EUROPEAN, ";"),
    "thousands": CLEAN.replace("1300", '"1,300"'),
    "thousands with points": EUROPEAN.replace("1300", "1.300"),
    "thousands with spaces": EUROPEAN.replace("1300", "1\xa0300"),
    "other numerals": CLEAN.replace("-", "−").replace("0.125", ".125").replace("40", "+4e1"),
    "full-width digits": CLEAN.replace("-2.25", "\uff0d\uff12\uff0e\uff12\uff15"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "rows of separators": CLEAN.replace("\n3", "\n,,\n3") + ",,\n,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": "w,h,kind\n" + ROWS.replace("\n", ",\n"),
    "trailing separator in the header": "w,h,kind,\n" + ROWS,
    "title": "Pets of 2024\n" + CLEAN,
    "title with a comma": "Pets, all of them\n\n" + EUROPEAN,
    "padded title": "Pets,,\n,,\n" + CLEAN,
    "export details": "Report,Pets,\nRows,4,\n,,\n" + CLEAN,
    "comments": "# pets\n# w, h in cm\n" + CLEAN,
    "header as a comment": "# " + CLEAN,
    "group names": "size,,what\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "header spaces": CLEAN.replace("w,h", " w , h "),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-32": CLEAN.encode("utf-32"),
}


@pytest.mark.usefixtures("any_reader")
@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(name):
    assert outcome(SAVED[name], "text/csv") == EXPECTED


@pytest.mark.parametrize(
    ("word", "encoding"), [("crème", "cp1252"), ("вес", "cp1251"), ("βάρος", "cp1253")]
)
@pytest.mark.parametrize(("replaced", "line"), [("kind", 1), ("dog", 3)])
def test_a_code_page_is_named_or_refused(word, encoding, replaced, line):
    text = CLEAN.replace(replaced, word)
    body, expected = text.encode(encoding), outcome(text)
    assert outcome(body).detail.startswith(f"Line {line}:")
    assert "encoding=" in outcome(body).detail
    assert outcome(body, encoding=encoding) == expected
    assert outcome(body, f'text/csv; Charset="{encoding}"') == expected
    assert outcome(body, "text/csv; charset=utf-8", encoding=encoding) == expected
    assert outcome(text.encode("utf-8-sig"), f"text/csv; charset={encoding}") == expected


def test_utf_16_needs_a_byte_order_mark_or_its_name():
    body = CLEAN.encode("utf-16-le")
    assert "encoding=" in outcome(body).detail
    assert outcome(body, encoding="utf-16-le") == EXPECTED
    assert outcome(CLEAN.replace("dog", "dog\0")).detail.startswith("Line 3: it has a NUL")


@pytest.mark.usefixtures("any_reader")
@pytest.mark.parametrize("delimiter", ",\t;")
@pytest.mark.parametrize("cells", [("1.234", "2.345", "3.456"), ("1,234", "2,345", "3,456")])
def test_an_unused_column_has_no_say_in_the_decimal_mark(delimiter, cells):
    def first_column(others):
        file = io.StringIO()
        rows = [("x", "y", "other"), *zip(cells, "123", others, strict=True)]
        csv.writer(file, delimiter=delimiter).writerows(rows)
        try:
            return read(file.getvalue(), delimiter=delimiter).numbers([0, 1])[:, 0].tolist()
        except DecisorError as error:
            return "decimal=" in error.detail

    is_fraction = "." in cells[0] and delimiter != ";"
    for others in ("789", ("1,2", "3", "2,4"), ("1.2", "3", "2.4")):
        assert first_column(others) == ([1.234, 2.345, 3.456] if is_fraction else True)


@pytest.mark.usefixtures("any_reader")
def test_columns_that_are_used_together_keep_their_own_marks():
    both = {"x": [1.234, 2.345], "y": [1.2, 2.4]}
    assert outcome('x,y\n1.234,"1,2"\n2.345,"2,4"\n') == both
    assert outcome('x,y\n1.234,"1,2"\nNA,"2,4"\n') == both | {"x": [1.234, None]}
    assert outcome("x;y\n1.5;1,2\n2.5;2,4\n") == both | {"x": [1.5, 2.5]}
    assert "decimal=" in outcome("x\ty\n1.234\t1,2\n2.345\t2,4\n").detail


@pytest.mark.usefixtures("any_reader")
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (CLEAN, []),
        ("\nPets\n\n" + CLEAN + "\n,,\n", []),
        (CLEAN.replace("cat\n", "cat\n,,\n"), [3, 6]),
        (CLEAN.replace("1300,dog\n", '1300,"d\nog"\n\n'), [5]),
        ("w\n1\n\n2\n", [3]),
    ],
)
def test_blank_lines_between_rows_are_listed(text, lines):
    assert list(read(text).skipped) == lines


def test_a_file_just_past_the_row_limit_is_refused_before_it_is_parsed(monkeypatch):
    monkeypatch.setattr(reader, "walk", None)
    with pytest.raises(LimitError, match="DECISOR_MAX_ROWS"):
        read("w,kind\n" + "1.5,tiger\n2.5,puppy\n" * 60_000, limits=Limits(rows=119_999))


@pytest.mark.parametrize("body", [quoted(CLEAN, ","), "[" + '["a"],' * 999 + '["a"]]'])
def test_reading_stops_when_the_client_has_left(body):
    left = threading.Event()
    left.set()
    with pytest.raises(AbandonedError):
        read(body, stop=left)


@pytest.mark.usefixtures("any_reader")
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4\n", {"x1": [1, 3], "x2": [2, 4]}),
        ("0,1\n2.5,3\n", {"x1": [0, 2.5], "x2": [1, 3]}),
        ("1,2,a\n", {"x1": [1], "x2": [2], "x3": ["a"]}),
        ("NA,?,a\n1,2,b\n", {"x1": [None, 1], "x2": [None, 2], "x3": ["a", "b"]}),
        ("1,,\n2,3,4\n5,6,7\n", {"x1": [1, 2, 5], "x2": [None, 3, 6], "x3": [None, 4, 7]}),
        ("a,,\nb,3,4\na,6,7\n", {"x1": ["a", "b", "a"], "x2": [None, 3, 6], "x3": [None, 4, 7]}),
        ("a,x\nb,y\na,y\n", {"x1": ["a", "b", "a"], "x2": ["x", "y", "y"]}),
        ("sky,go\nsun,y\nrain,y\n", {"sky": ["sun", "rain"], "go": ["y", "y"]}),
        ("A title\n\n1,2\n3,4\n", {"x1": [1, 3], "x2": [2, 4]}),
        ("5,1;3,5\n4,9;3\n", {"x1": [5.1, 4.9], "x2": [3.5, 3]}),
        ("0,1,label\n5,6,a\n", {"0": [5], "1": [6], "label": ["a"]}),
        (",0,1\n0,5,6\n1,7,8\n", {"": [0, 1], "0": [5, 7], "1": [6, 8]}),
        (
            '"a" "b"\n"1" 5 6\n"2" 5 6\n"3" 5 6\n"4" 5 6',
            {"": [1, 2, 3, 4], "a": [5] * 4, "b": [6] * 4},
        ),
        ("# a b\n1 2\n", {"a": [1], "b": [2]}),
        ("1 200\n3 400\n", {"x1": [1, 3], "x2": [200, 400]}),
        ("a\n1 200\n3 400\n", {"a": [1200, 3400]}),
        (
            "a;b;c;d\n" + "1;2,5;3,5;x\n" * 300,
            {"a": [1] * 300, "b": [2.5] * 300, "c": [3.5] * 300, "d": ["x"] * 300},
        ),
        ("a,b\n", {"a": [], "b": []}),
        ("city\nNew York\nSan José\n", {"city": ["New York", "San José"]}),
        ('x\n1\n""\n\n3\n', {"x": [1, None, 3]}),
        ("x\n1\n  \n3\n", {"x": [1, 3]}),
        ("a\tb\tc\n1\t\t3\n\t5\t\n", {"a": [1, None], "b": [None, 5], "c": [3, None]}),
        ("a\tb\nroom 12\t1\nroom 13\t2\n", {"a": ["room 12", "room 13"], "b": [1, 2]}),
        ('a,b\n1,"x, ""y""\nz"\n2,5" nail\n', {"a": [1, 2], "b": ['x, "y"\nz', '5" nail']}),
        ("a,b\n1.234,2\n", {"a": [1.234], "b": [2]}),
        ("a;b\n1,234;0,5\n", {"a": [1.234], "b": [0.5]}),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_layouts(text, expected):
    assert outcome(text, "text/csv") == expected


@pytest.mark.usefixtures("any_reader")
@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        (CLEAN.replace("40", "4O"), 4, "h", "'4O' is not a number"),
        (CLEAN.replace("20", "x"), 2, "h", "'x' is not a number"),
        ("T\n\n" + CLEAN.replace("\n3,", "\n\n\n3..,"), 8, "w", "not a number"),
        (CLEAN.replace("20,cat", '20,"c\nat"').replace("40", "z"), 5, "h", "not a number"),
        (CLEAN.replace("40", "inf"), 4, "h", "infinite"),
        (CLEAN.replace("40", "1e999"), 4, "h", "too large"),
        (CLEAN.replace("40", "-"), 4, "h", "Write 0, or leave"),
        (CLEAN.replace("40", "true"), 4, "h", "not a number"),
        (CLEAN.replace("40", "[4]"), 4, "h", "not a number"),
        (CLEAN.replace("3,", '"3,5",'), 4, "w", "decimal point"),
        (CLEAN.replace("3,", '"3,500",'), 4, "w", "decimal=point"),
        (EUROPEAN.replace("3;", "3.5;"), 4, "w", "decimal comma"),
        ("a;b\n1,234;5\n", 2, "a", "decimal=point"),
        ("a;b\n1.234;5\n", 2, "a", "decimal=point"),
        ("a,b\n5%,1\n7%,2\n", 2, "a", "not a number"),
        ("w,h\ncm,kg\n1,2\n3,4\n", 2, "w", "not a number"),
        ("1O,a\n2,b\n3,c\n", 1, "x1", "not a number"),
        ("x,cat\n2,dog\n3,cat\n", 1, "x1", "not a number"),
        (CLEAN + CLEAN, 6, "w", "not a number"),
        (CLEAN.replace("40", "40,1"), 4, None, "4 cells, but the header has 3"),
        (CLEAN.replace("40,", ""), 4, None, "2 cells, but the header has 3"),
        (CLEAN.replace("1.5,20,cat", "1.5"), 2, None, "1 cell, but the header has 3"),
        ("a,b\n1,2,3\n4\n", 2, None, "3 cells, but the header has 2"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", 2, None, "4 cells, but the header has 2"),
        ("a,b,\n1,2,\n3,4,5,\n6,7,\n", 3, None, "3 cells, but the header has 2"),
        ("a,b\n1,2\n3\n4\n5\n", 3, None, "1 cell, but the header has 2"),
        ("1,5 ab 2,5\n", 1, None, "delimiter=comma or space"),
        ("1\n2,3\n4,5\n", 1, None, "1 cell"),
        ("x\n1,5\n2,5\n", 1, None, "decimal=,"),
        (CLEAN.replace("40,cat", '40,"cat'), 4, None, "quote is not closed"),
        (CLEAN.replace("cat", '"cat'), 2, None, "quote is not closed"),
        ("quality,2019,2020\n1,2,3\n4,5,6\n", 1, None, "header=true"),
        ("0,1,2\n0.5,1.5,2.5\n", 1, None, "header=true"),
        ("kind,w\na,1\na,2\na,2\nTotal,3\n", 5, None, "totals"),
    ],
)
def test_a_fault_is_named_by_line_and_column(text, line, column, words):
    error = outcome(text, "text/csv")
    assert (error.errors[0]["line"], error.errors[0].get("column")) == (line, column)
    assert error.detail.startswith(f"Line {line}")
    assert words in error.detail


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a;b\n1,234;5\n", {"decimal": "comma"}, {"a": [1.234], "b": [5]}),
        ("a;b\n1,234;5\n", {"decimal": "."}, {"a": [1234], "b": [5]}),
        ("x\n1,5\n2,5\n", {"decimal": ","}, {"x": [1.5, 2.5]}),
        ("1,2\n3,4\n", {"header": True}, {"1": [3], "2": [4]}),
        ("a,b\nc,d\n", {"header": False}, {"x1": ["a", "c"], "x2": ["b", "d"]}),
        ("Pets\n1,2\n3,4\n", {"header": False}, {"x1": [1, 3], "x2": [2, 4]}),
        ("a:b\n1:2\n", {"delimiter": ":"}, {"a": [1], "b": [2]}),
    ],
)
def test_options_settle_what_is_in_doubt(text, options, expected):
    assert outcome(text, "text/csv", **options) == expected


@pytest.mark.parametrize(
    "options", [{"delimiter": "ab"}, {"decimal": "x"}, {"encoding": "zlib"}, {"encoding": "\0"}]
)
def test_a_bad_option(options):
    assert outcome(CLEAN, **options).code == "invalid_option"


def test_guesses_are_noted():
    table = read("Pets\n\n" + EUROPEAN.partition("\n")[2])
    table.numbers([0])
    notes = " ".join(table.notes)
    assert all(words in notes for words in ("Line 1 was passed over", "no header", "decimal comma"))


@pytest.mark.usefixtures("any_reader")
@pytest.mark.parametrize("limits", [Limits(rows=3), Limits(cells=7)])
def test_limits(limits):
    with pytest.raises(LimitError):
        read(CLEAN, limits=limits)


@pytest.mark.usefixtures("any_reader")
def test_the_layout_is_found_whatever_the_shape():
    rng = random.Random(4)
    for _ in range(150):
        width, rows = rng.choice([2, 3, 5, 9, 70]), rng.choice([3, 12, 250])
        rows = min(rows, 1200 // width)
        makers = [lambda: rng.randrange(-99, 99) + rng.choice([0.5, 0.25])] * 2
        others = [*makers, lambda: rng.randrange(999), lambda: rng.choice(["ab", "cd"])]
        makers += rng.choices(others, k=width - 2)
        rng.shuffle(makers)
        has_header = rng.random() < 0.7
        prefix = "c" if has_header else "x"
        columns = {
            f"{prefix}{at}": [make() for _ in range(rows)] for at, make in enumerate(makers, 1)
        }
        delimiter = rng.choice([",", ";", "\t", "|", " ", "  ", ", "])
        end = rng.choice(["", "", delimiter]) + "\n"
        lines = [columns] * has_header + list(zip(*columns.values(), strict=True))
        text = "".join(delimiter.join(map(str, line)) + end for line in lines)
        if "," not in delimiter and rng.random() < 0.5:
            text = text.replace(".", ",")
        text = rng.choice(["", "", "Results\n\n"]) + text
        found = outcome(text, "text/csv")
        if not has_header and delimiter.strip() == "" and "delimiter=comma or space" in str(found):
            found = outcome(text, "text/csv", delimiter="space")  # "1,5 ab 2,5" does read both ways
        assert found == columns, text[:300]


def random_file(rng):
    cells = [
        *[lambda: str(round(rng.gauss(0, 9), rng.randrange(4)))] * 4,
        lambda: rng.choice(["1", "0", "", "NA", "2.5", "007", "1e-99", ".5", str(2**53 + 1)]),
        lambda: rng.choice(["cat", "dog", "a b", 'a"b', "a,b", "é", "", "a\nb", "\u3000"]),
    ]
    columns = rng.choices(cells, k=rng.randint(1, 11))
    file = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])
    writer = csv.writer(file, delimiter=rng.choice(",,,;\t "), quoting=quoting, lineterminator="\n")
    writer.writerows([[f"c{at}" for at in range(len(columns))]] * (rng.random() < 0.8))
    writer.writerows([make() for make in columns] for _ in range(rng.randint(1, 9)))
    text = file.getvalue()
    at = rng.randrange(len(text))
    slip = rng.choice([*',;"\n []-.e', "],[", "null", ""])
    return text[:at] + slip + text[at + rng.randrange(2) :] if rng.random() < 0.5 else text


def everything_in(text, on_error):
    try:
        table = read(text, "text/csv", on_error=on_error)
        columns = range(table.width)
        cells = [(spelled_out(table.raw(column)), table.is_plain(column)) for column in columns]
        places = list(table.lines), list(table.skipped), dict(table.ragged)
        return (
            cells,
            places,
            str((table.unchecked(columns) + 0).tolist()) if on_error else contents(table),
        )
    except DecisorError as error:
        return error.detail


@pytest.mark.parametrize("on_error", [None, "undecided"])
def test_the_two_readers_agree(monkeypatch, on_error):
    rng = random.Random(3)
    files = [random_file(rng) for _ in range(350)]

    def outcomes():
        return [everything_in(text, on_error) for text in files]

    use_reader(monkeypatch, "row by row")
    row_by_row = outcomes()
    use_reader(monkeypatch, "compiled")
    for text, expected, found in zip(files, row_by_row, outcomes(), strict=True):
        assert found == expected, text
    monkeypatch.setattr(scan, "PIECE", 0)  # a piece for each line
    monkeypatch.setattr(compiled, "_FEW", 0)
    monkeypatch.setattr(compiled, "_BLOCK", 4)
    assert outcomes() == row_by_row


@pytest.mark.parametrize(
    ("bad", "ragged", "values"),
    [
        ("1", [30_000], [1, math.nan]),
        ("1,2,3", [30_000], [1, 2]),
        ("x,y", [], [math.inf] * 2),
        ('"1,5","1,234.5"', [], [math.inf, 1234.5]),
    ],
)
def test_one_bad_line_leaves_the_others_to_the_compiled_reader(monkeypatch, bad, ragged, values):
    rows = [[row + 0.5, -row / 4] for row in range(40_000)]
    lines = ["x,y", *(f"{x},{y}" for x, y in rows)]
    lines.insert(30_001, bad)
    parsed, parse = [], numerals.parse
    monkeypatch.setattr(numerals, "parse", lambda *cell: parsed.append(cell) or parse(*cell))
    monkeypatch.setattr(reader, "_batches", None)
    table = read("\n".join(lines), on_error="undecided")
    np.testing.assert_array_equal(table.unchecked([0, 1]), [*rows[:30_000], values, *rows[30_000:]])
    assert list(table.ragged) == ragged
    assert len(parsed) < 1000


@pytest.mark.parametrize("last", ["", "1," * 999 + "1"])
def test_blank_lines_take_no_room_for_their_cells(monkeypatch, last):
    use_reader(monkeypatch, "compiled")
    text = ",".join(f"c{at}" for at in range(1000)) + ("\n" + "1," * 999 + "1") * 9
    with traced() as memory:
        table = read(text + "\n" * 10_000 + last)
    assert table.rows == 9 + bool(last)
    assert memory.peak < 8 * 10_000 * 1000 / 4


def test_an_obvious_layout_is_the_one_that_would_be_found():
    rng, count = random.Random(5), 0
    for text in (random_file(rng).encode() for _ in range(2000)):
        if obvious := layout.obvious_layout(text, layout.Hints()):
            found, count = layout.find_layout(text, Limits(), layout.Hints()), count + 1
            assert replace(obvious, sample=[]) == replace(found, sample=[]), text
    assert count > 50


def test_a_piece_of_a_large_file_loses_no_byte_order_mark(monkeypatch):
    use_reader(monkeypatch, "compiled")
    monkeypatch.setattr(scan, "PIECE", 0)
    table = read("kind,w\ncat,1\n\ufeffdog,2\n\ncow,3\n")
    assert table.texts(0).levels == ["cat", "\ufeffdog", "cow"]
    assert list(table.lines) == [2, 3, 5]


@pytest.mark.parametrize(
    ("name", "rows", "width", "column", "first"),
    [
        ("winequality-red.csv", 1599, 12, "fixed acidity", 7.4),
        ("iris.data", 150, 5, "x1", 5.1),
        ("kaggle_Iris.csv", 150, 6, "Species", "Iris-setosa"),
        ("penguins.csv", 344, 8, "bill_length_mm", 39.1),
        ("BreastTissue_semicolon_decimal_comma.csv", 106, 10, "I0", 524.794072),
    ],
)
def test_public_files(name, rows, width, column, first):
    table = read(public_data(f"as-saved/{name}").read_bytes())
    assert (table.rows, table.width, contents(table)[column][0]) == (rows, width, first)
