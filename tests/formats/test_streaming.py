import gzip
import io

import pyarrow as pa
import pytest

from decisor.errors import DecisorError
from decisor.formats import streaming
from tests.formats.test_files import zipped
from tests.support.tables import arrow, contents, outcome, parquet, read

ROWS = "".join(f"{row},{row / 8},c{row % 3}\n" for row in range(1, 300))
CLEAN = "id,w,kind\n" + ROWS
COLUMNS = {
    "w": [row / 8 for row in range(300)],
    "view": pa.array([f"a long enough text {row}" for row in range(300)], pa.string_view()),
    "coded": pa.array([f"c{row}" for row in range(300)]).dictionary_encode(),
}
FILES = {
    "clean": CLEAN.encode(),
    "no header": ROWS.encode(),
    "no header and blank lines": ROWS.replace("c0\n", "c0\n\n,,\n").encode(),
    "header alone": b"id,w,kind\n",
    "title and blank lines": ("Pets\n\n" + CLEAN.replace("c0\n", "c0\n\n") + "\n" * 900).encode(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",000").encode(),
    "spaces": CLEAN.replace(",", "  ").encode(),
    "one column": "".join(["w\n", *(f"{row}\n" for row in range(999))]).encode(),
    "row numbers": ("w,kind\n" + ROWS).encode(),
    "line ends in quotes": CLEAN.replace("c1", '"c\n""1\n"').replace("c2", '5" nail').encode(),
    "UTF-16 and CRLF": CLEAN.replace("c1", "é😀").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "footer": (CLEAN + "\nSource: us\n").encode(),
    "lines": "".join(f'{{"w": {row}}}\n' + "\n" * (row % 9 == 4) for row in range(99)).encode(),
    "zip": zipped({"t.csv": CLEAN, "__MACOSX/._t.csv": ""}),
    "parquet": parquet(COLUMNS, row_group_size=70),
    "gzipped parquet": gzip.compress(parquet(COLUMNS)),
    "parquet with no rows": parquet({"w": pa.array([], pa.float64())}),
    "arrow stream": arrow(COLUMNS),
    "arrow file": arrow(COLUMNS, pa.ipc.new_file, compression="zstd"),
}


@pytest.fixture(autouse=True)
def _short_reads(monkeypatch):
    monkeypatch.setattr(streaming, "_HEAD", 301)


@pytest.mark.parametrize("target", [5, 200, 10**6])
@pytest.mark.parametrize("name", FILES)
def test_the_batches_read_as_the_whole_file_does(name, target):
    if name == "footer" and target < 100:
        target = 100  # a footer is told from the rows above it
    joined, skipped = {}, []
    for batch in streaming.batches(io.BytesIO(FILES[name]), target):
        table = read(batch.body, batch.content_type, **batch.query)
        skipped += list(table.skipped)
        for column, values in contents(table).items():
            joined.setdefault(column, []).extend(values)
    assert joined == contents(read(FILES[name]))
    assert skipped == list(read(FILES[name]).skipped)


def test_a_late_code_page_is_named_or_refused_at_its_line():
    body = (CLEAN + "300,1,crème\n").encode("cp1252")
    with pytest.raises(DecisorError, match=r"Line 301: .*encoding="):
        list(streaming.batches(io.BytesIO(body), 200))
    *_, last = streaming.batches(io.BytesIO(body), 200, encoding="cp1252")
    assert last.body.decode().endswith("crème\n")


def test_a_batch_that_proves_no_decimal_mark_needs_it_named():
    def last(**options):
        *_, batch = streaming.batches(io.BytesIO(b"w;h\n1,5;1\n1,125;2\n"), 5, **options)
        return outcome(batch.body, **batch.query)

    assert "decimal=" in last().detail
    assert last(decimal="comma") == {"w": [1.125], "h": [2]}


def test_an_unused_column_has_no_say_in_a_batch():
    (batch,) = streaming.batches(io.BytesIO(b'x,answers\n1.234,"1,2"\n2.345,"2,4"\n'))
    assert read(batch.body, **batch.query).numbers([0]).tolist() == [[1.234], [2.345]]


def test_a_fault_is_at_its_line_in_the_whole_file():
    text = ("Pets\n\n" + CLEAN.replace("250,", "\n250,,")).replace("\n", "\r\n")
    found = (
        outcome(batch.body, batch.content_type, **batch.query)
        for batch in streaming.batches(io.BytesIO(text.encode()), 200)
    )
    assert [e.errors[0]["line"] for e in found if isinstance(e, DecisorError)] == [254]


@pytest.mark.parametrize("name", ["parquet", "arrow stream", "arrow file"])
def test_a_columnar_file_is_cut_into_short_numbered_parts(name):
    parts = list(streaming.batches(io.BytesIO(FILES[name]), 1000))
    assert len(parts) > 10
    assert max(len(part.body) for part in parts) < 2000
    assert [read(part.body).numbers([0])[0, 0] * 8 for part in parts] == [
        p.first_row for p in parts
    ]


def test_the_file_is_read_only_as_it_is_needed():
    file = io.BytesIO(CLEAN.encode())
    assert len(next(streaming.batches(file, 200)).body) <= 210
    assert file.tell() < 1000
