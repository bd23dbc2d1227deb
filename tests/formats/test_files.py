"""Files as people have them: packed, with covers, footers and numbers as headings."""

import gzip
import io
import json
import random
import statistics
import threading
import zipfile

import pytest

from decisor.errors import AbandonedError, LimitError, UnsupportedError
from decisor.limits import Limits
from tests.support.tables import arrow, contents, multipart, outcome, parquet, read, xlsx

COLUMNS = {"w": [1.5, 2.25, 4], "kind": ["a", "b", "a"]}
CSV = b"w,kind\n1.5,a\n2.25,b\n4,a\n"
LINES = b'{"w":1.5,"kind":"a"}\n{"kind": "b", "w": 2.25}\n{"w":4,"kind":"a"}\n'
SEEDS = range(12)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


PACKED = {
    "lines": LINES,
    "lines with CRLF, a BOM and blanks": b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n"),
    "lines with no last end": LINES[:-1],
    "lines in UTF-16": LINES.decode().encode("utf-16"),
    "gzipped lines": gzip.compress(LINES),
    "gzipped CSV": gzip.compress(CSV),
    "zip": zipped({"data": CSV}, zipfile.ZIP_STORED),
    "zip from a Mac": zipped(
        {"d/": "", "d/t.csv": CSV, "__MACOSX/d/._t.csv": "x", ".DS_Store": ""}
    ),
    "zip with papers": zipped({"README.txt": "x", "t.names": "x", "t.data": CSV, "a.pdf": "x"}),
    "zipped Parquet": zipped({"t.parquet": parquet(COLUMNS)}),
    "zipped lines": zipped({"t.jsonl.gz": gzip.compress(LINES)}),
    "zipped workbook": zipped(
        {"t.xlsx": xlsx(t=[[*COLUMNS], *zip(*COLUMNS.values(), strict=True)])}
    ),
}


@pytest.mark.parametrize("name", PACKED)
def test_a_packed_file_reads_as_the_plain_one(name):
    assert outcome(PACKED[name]) == outcome(*multipart(PACKED[name])) == COLUMNS


@pytest.mark.parametrize("media", ["application/x-ndjson", "application/jsonl", "application/json"])
def test_lines_under_any_json_type(media):
    assert outcome(LINES, media) == COLUMNS
    assert outcome(b'{"w": 1}\n') == {"w": [1]}


@pytest.mark.parametrize(
    "bad", [b'{"w": 1', b"[1, 2]", b'{"w":1},{"w":2}', b"oops", b'{"w":NaN}', b'{"w":"x"}']
)
def test_a_bad_json_line_is_named_or_listed(bad):
    body = LINES.replace(b"\n", b"\n\n", 1) + bad + b"\n" + LINES
    assert outcome(body).errors[0]["line"] == 5
    table = read(body, on_error="undecided")
    assert (table.rows, list(table.skipped)) == (7, [2])
    assert list(table.ragged) == ([] if b'"x"' in bad else [3])


def test_a_zip_file_holds_one_table_within_the_limit():
    assert "'a.csv', 'b.csv'" in outcome(zipped({"a.csv": CSV, "b.csv": CSV})).detail
    assert "holds nothing" in outcome(zipped({})).detail
    assert "damaged" in outcome(zipped({"a.csv": CSV})[:-9]).detail
    assert "deflate" in outcome(zipped({"a.csv": CSV}, zipfile.ZIP_BZIP2)).detail
    with pytest.raises(LimitError, match="inside the zip"):
        read(zipped({"a.csv": CSV * 10_000}), limits=Limits(body_bytes=100_000))
    with pytest.raises(UnsupportedError, match="many times"):
        read(gzip.compress(gzip.compress(gzip.compress(gzip.compress(CSV)))))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("% Iris\n%\n\n@RELATION iris\n@ATTRIBUTE w REAL\n@DATA\n1,a\n", "ARFF"),
        ("@relation 'x y'\r\n@attribute w numeric\r\n", "ARFF"),
        ("+1 1:0.7 2:1 13:-1 \n-1 1:0.5 3:1\n", "libsvm"),
        ("3 qid:1 1:12 2:1e-3 # one\n", "libsvm"),
        ("0 5:1\n1 7:1\n", "libsvm"),
    ],
)
def test_another_format_is_named(text, name):
    assert name in outcome(text).detail


def test_times_of_day_are_not_libsvm():
    assert outcome("1 10:30 11:45\n2 9:15 12:00\n", header=False)["x2"] == ["10:30", "9:15"]


@pytest.mark.parametrize("body", [arrow(COLUMNS), parquet(COLUMNS), xlsx(t=[[1, 2], [3, 4]])])
def test_reading_stops_when_the_client_has_left(body):
    left = threading.Event()
    left.set()
    with pytest.raises(AbandonedError):
        read(body, stop=left)


DATA = [["Body size", "weight", "label"], *([row, row / 2, "ab"[row % 2]] for row in range(20))]
COVERS = {
    "a dictionary": [
        ["Column", "Meaning"],
        ["Body size", "cm"],
        ["weight", "kg"],
        ["label", "a/b"],
    ],
    "facts": [["Target", "label"], ["Year", 2024]],
    "counts": [["label", "rows"], ["a", 10], ["b", 10]],
}


@pytest.mark.parametrize("wanted", [(), ["Label"], ["body_size", "weight"]])
@pytest.mark.parametrize("cover", COVERS)
def test_the_sheet_with_the_wanted_columns_wins(cover, wanted):
    table = read(xlsx(about=COVERS[cover], data=[["Survey"], [], *DATA]), wanted=wanted)
    assert (table.names, table.rows) == (DATA[0], 20)


def test_the_first_of_two_like_sheets_wins_and_errors_list_both():
    table = read(xlsx(new=DATA[:3], old=DATA), wanted=["Body size", "weight"])
    assert table.rows == 2
    for lookup in (lambda: table.find("kind"), lambda: table.match(["weight", "kind"])):
        with pytest.raises(ValueError, match="Sheet 'new' was read, of 'new', 'old'"):
            lookup()


def made_up(seed, name_first=False):
    """Random rows of two numbers and a label, and a function that writes rows as a file."""
    rng = random.Random(seed)
    rows = [
        [round(rng.gauss(5, 2), 2), rng.randrange(100), rng.choice(["yes", "no"])]
        for _ in range(rng.choice([8, 60, 3000]))
    ]
    delimiter, end = rng.choice(",;\t"), rng.choice(["\n", "\r\n"])

    def write(lines):
        text = "".join(delimiter.join(map(str, line)) + end for line in lines)
        return text.replace(".", ",") if delimiter == ";" else text

    if name_first:
        rows = [[f"Firm {number}", *row] for number, row in enumerate(rows)]
    return rng, rows, write


SUMMARIES = {
    statistics.mean: ["Average", "MEAN", "Mittelwert", "avg", "Среднее"],
    sum: ["Total", "Grand total", "Sum:", "Итого"],
    statistics.stdev: ["SD", "Std Dev"],
    max: ["Max"],
}
NOTES = ["Source: our own survey", "* provisional", "All figures are rounded", "Quelle: Amt"]


@pytest.mark.parametrize("seed", range(40))
def test_summaries_and_footnotes_are_not_rows(seed):
    rng, rows, write = made_up(seed)
    footer = [[]] * rng.randrange(2)
    for statistic in rng.sample(list(SUMMARIES), rng.randrange(3)):
        figures = [round(statistic([row[at] for row in rows]), rng.choice([1, 4])) for at in (0, 1)]
        footer.append([*figures, rng.choice(SUMMARIES[statistic])])
    notes = rng.sample(NOTES, rng.randrange(not any(footer), 3))
    footer += [[note, *[""] * rng.choice([0, 2])] for note in notes]
    turn = rng.choice([0, 2])  # the label comes last or first
    lines = [
        line[turn:] + line[:turn] if line[2:] > [""] else line
        for line in [["a", "b", "label"], *rows, *footer]
    ]
    table = read(write(lines))
    assert contents(table) == outcome(write(lines[: len(rows) + 1]))
    assert table.footer == [at for at, line in enumerate(lines, 1) if line and at > len(rows) + 1]
    assert "passed over" in " ".join(table.notes)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_company_called_total_is_a_row(seed):
    rng, rows, write = made_up(seed, name_first=True)
    rows[-1][0] = rng.choice(["Total", "TOTAL", "Max", "Mean"])
    rows[-1][1:3] = -1.25, 101
    width = rng.choice([3, 4])  # with or without its label
    lines = [line[:width] for line in [["firm", "a", "b", "label"], *rows]]
    assert read(write(lines)).rows == len(rows)
    total = ["Total", *(round(sum(row[at] for row in rows), 2) for at in (1, 2)), ""][:width]
    if rows[-1][0] != "Total":
        assert read(write([*lines, total])).footer == [len(rows) + 2]


@pytest.mark.parametrize(
    "text",
    [
        "grade,a\nGood,1\nAverage,2\nGood,3\nAverage,2\n",
        "city,a,b\nRome,1,2\nOslo,3,4\nNew York,,\n",
        "text,label\nwhere is my card,card\nI want a refund,refund\nNote: it came broken,\n",
        'a,text\n1,x\n2,y\n3,"first\nSource: second"\n',
    ],
)
def test_a_last_row_that_only_resembles_a_footer(text):
    assert contents(read(text)) == contents(read(text, footer=False))


@pytest.mark.parametrize("word", ["Overall", "All", "Ø", "Column average", "Mean of all sites"])
def test_a_vague_word_is_a_summary_only_if_its_numbers_are(word):
    text = "a,b,kind\n" + "".join(f"{n},{n * n},{'xy'[n % 2]}\n" for n in range(12))
    assert read(f"{text}5.5,42.17,{word}\n").footer == [14]
    assert read(f"{text}5.5,50,{word}\n").rows == 13


@pytest.mark.parametrize("rows", [3, 40_000])
def test_a_file_that_was_cut_off_inside_quotes_loses_only_its_last_row(rows):
    text = "a,name\n" + '1,"Lee, A"\n' * rows + '2,"Ng, '
    assert outcome(text).detail.startswith(f"Line {rows + 2}: a quote is not closed")
    table = read(text, on_error="undecided")
    assert (table.rows, list(table.ragged)) == (rows + 1, [rows])


def test_a_summary_that_does_not_add_up_is_named():
    text = "kind,a\nx,1\ny,2\nx,3\ny,4\nAverage,7\n"
    assert outcome(text).detail.startswith("Line 6: this may be a sample")
    assert [read(text, footer=footer).rows for footer in (True, False)] == [4, 5]
    assert list(read(text, on_error="undecided").ragged) == [4]


def test_a_total_of_amounts_in_a_workbook():
    rows = [["id", "price", "kind"], *([f"r{n}", f"${n},000.50", "ab"[n % 2]] for n in (1, 2, 3))]
    assert read(xlsx(t=[*rows, ["Total", "$6,001.50"], [], ["Source: us"]])).footer == [5, 7]


@pytest.mark.parametrize("seed", SEEDS)
def test_numbers_as_headings(seed):
    rng, rows, write = made_up(seed)
    names = rng.choice([["400", "410"], ["2019", "2020"], ["4000", "3998"]])
    text = write([[*names, "kind"], *rows])
    assert read(text).names == [*names, "kind"]
    assert read(write(rows)).names is None
    assert read(write([["1", "2", "kind"], *rows]), wanted=["kind"]).names == ["1", "2", "kind"]
    unlabelled = write([["1", "2"], *(row[:2] for row in rows)])
    assert read(unlabelled, wanted=["2", "1"]).names == ["1", "2"]
    assert read(unlabelled, wanted=["x1", "x2"]).names is None


def test_a_json_request_is_not_taken_for_lines():
    assert outcome(json.dumps({"samples": [{"w": 1}]}) + "\n") == {"w": [1]}
    assert outcome(json.dumps([[1], [2]], indent=0)) == {"x1": [1, 2]}
