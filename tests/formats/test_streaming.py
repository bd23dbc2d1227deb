import gzip
import io

import pytest

from decisor.errors import DecisorError
from decisor.formats import streaming
from tests.support.tables import contents, outcome, parquet, read

ROWS = "".join(f"{row},{row / 8},c{row % 3}\n" for row in range(1, 300))
CLEAN = "id,w,kind\n" + ROWS
FILES = {
    "clean": CLEAN.encode(),
    "no header": ROWS.encode(),
    "header alone": b"id,w,kind\n",
    "title and blank lines": ("Pets\n\n" + CLEAN.replace("c0\n", "c0\n\n") + "\n" * 900).encode(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "spaces": CLEAN.replace(",", "  ").encode(),
    "one column": "".join(["w\n", *(f"{row}\n" for row in range(999))]).encode(),
    "row numbers": ("w,kind\n" + ROWS).encode(),
    "line ends in quotes": CLEAN.replace("c1", '"c\n""1\n"').replace("c2", '5" nail').encode(),
    "UTF-16 and CRLF": CLEAN.replace("c1", "é😀").replace("\n", "\r\n").encode("utf-16"),
    "late code page": (CLEAN + "300,1,crème brûlée\n").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": parquet({"w": [1.5, 2]}),
}


@pytest.fixture(autouse=True)
def _short_reads(monkeypatch):
    monkeypatch.setattr(streaming, "_HEAD", 301)


@pytest.mark.parametrize("target", [5, 200, 10**6])
@pytest.mark.parametrize("name", FILES)
def test_the_batches_read_as_the_whole_file_does(name, target):
    joined = {}
    for batch in streaming.batches(io.BytesIO(FILES[name]), target):
        for column, values in contents(read(batch.body, batch.content_type, **batch.query)).items():
            joined.setdefault(column, []).extend(values)
    assert joined == contents(read(FILES[name]))


def test_a_fault_is_at_its_line_in_the_whole_file():
    text = ("Pets\n\n" + CLEAN.replace("250,", "\n250,,")).replace("\n", "\r\n")
    found = (
        outcome(batch.body, batch.content_type, **batch.query)
        for batch in streaming.batches(io.BytesIO(text.encode()), 200)
    )
    assert [e.errors[0]["line"] for e in found if isinstance(e, DecisorError)] == [254]


def test_the_file_is_read_only_as_it_is_needed():
    file = io.BytesIO(CLEAN.encode())
    assert len(next(streaming.batches(file, 200)).body) <= 210
    assert file.tell() < 1000
