import datetime
import gzip
import io
import json
import random
import uuid
import zlib
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute
import pytest
import xlsxwriter

from decisor.errors import DecisorError, InvalidError, LimitError, MalformedError, UnsupportedError
from decisor.formats import inflate, read_samples
from decisor.limits import Limits
from decisor.table import as_table
from tests.support.tables import arrow, contents, multipart, npy, outcome, parquet, read, xlsx

COLUMNS = {"w": [1.5, None, 3.0], "n": [1, 2, None], "kind": ["a", None, "é"], "ok": [True] * 3}
SMALL = Limits(body_bytes=100_000)


def test_a_number_is_the_same_float_in_every_format():
    rng = np.random.default_rng(0)
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-300, 300, 3000)
    texts = [*map(repr, values.tolist()), *(f"{value:.25e}" for value in values[:500])]
    texts += ["9007199254740993", "18446744073709551615", "5e-324", "2.2250738585072011e-308"]
    expected = list(map(float, texts))
    for part in (slice(None), slice(-6, None)):
        cells, floats = texts[part], expected[part]
        bodies = [
            "[" + ",".join(f"[{cell}]" for cell in cells) + "]",
            "[" + ",".join(f'{{"a":{cell}}}' for cell in cells) + "]",
            "[" + ",".join(f"[{cell},[]]" for cell in cells) + "]",
            "a\n" + "\n".join(cells),
            "a,b\n" + "".join(f'"{cell}",0\n' for cell in cells),
            "a;b\n" + "".join(f"{cell.replace('.', ',')};0,5\n" for cell in cells),
            npy(np.array(floats)[:, None]),
            arrow({"a": floats}),
            parquet({"a": floats}),
        ]
        for body in bodies:
            assert read(body).numbers([0])[:, 0].tolist() == floats


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "f4", "f2", "i1", "u8", "?"])
@pytest.mark.parametrize("order", "CF")
def test_npy(dtype, order):
    array = np.array([[1, 0, 1], [0, 0, 1]], dtype, order=order)
    assert read(npy(array)).numbers(range(3)).tolist() == [[1, 0, 1], [0, 0, 1]]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (npy(np.array([[{}]]), allow_pickle=True), "pickled"),
        (npy(np.ones((2, 2)))[:-1], "does not fit"),
        (npy(np.ones((2, 2))) + b"\0" * 8, "does not fit"),
        (
            npy(np.ones((2, 2))).replace(b"(2, 2), }         ", b"(9999999999, 2), }"),
            "cut short",
        ),
        (npy(np.ones((2, 2))).replace(b"(2, 2), }  ", b"(-2, -2), }"), "not a .npy file"),
        (npy(np.ones((2, 2), complex)), "neither real numbers, dates nor text"),
        (npy(np.ones((2, 2), "m8[s]")), "neither real numbers, dates nor text"),
        (npy(np.ones(2)), "reshape"),
        (npy(np.array([[1, np.inf]])), "infinite"),
        (b"1,2\n", "not a .npy file"),
    ],
)
def test_bad_npy(body, words):
    assert words in outcome(body, "application/x-npy").detail


@pytest.mark.parametrize(
    "body",
    [
        arrow(COLUMNS),
        arrow(COLUMNS, pa.ipc.new_file, compression="lz4"),
        arrow(
            COLUMNS | {"kind": pa.array(COLUMNS["kind"]).dictionary_encode()}, compression="zstd"
        ),
        arrow(COLUMNS | {"kind": pa.array(COLUMNS["kind"], pa.string_view())}),
        arrow(COLUMNS | {"w": [Decimal("1.5"), None, Decimal(3)]}),
        parquet(COLUMNS),
        parquet(COLUMNS, row_group_size=1, use_dictionary=False),
        parquet(COLUMNS, use_dictionary=False, column_encoding={"kind": "DELTA_BYTE_ARRAY"}),
        gzip.compress(arrow(COLUMNS)),
    ],
    ids=lambda body: str(len(body)),
)
def test_arrow_and_parquet(body):
    assert outcome(body) == COLUMNS


@pytest.mark.parametrize("write", [arrow, parquet])
def test_long_ids_with_gaps_stay_exact_and_booleans_may_be_numbers(write):
    table = read(write({"id": [2**53 + 1, None], "ok": [True, None]}))
    assert table.cells(0).levels == [2**53 + 1]
    np.testing.assert_array_equal(table.numbers([1]), [[1], [np.nan]])


@pytest.mark.parametrize("write", [arrow, parquet])
def test_columns_of_other_types(write):
    table = read(write({"x": [1], "day": [datetime.date(2024, 1, 2)], "list": [[1]], "t": ["1x"]}))
    assert table.numbers(table.match(["x"])).tolist() == [[1]]
    assert table.cells(1).levels == ["2024-01-02"]
    for name in ("day", "list", "t"):
        with pytest.raises(InvalidError, match=name):
            table.numbers(table.match([name]))


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_a_duration_is_its_seconds_in_every_format(unit):
    waits = [datetime.timedelta(days=2), None, datetime.timedelta(seconds=1.5)]
    columns = {"wait": pa.array(waits, pa.duration(unit))}
    frames = pa.table(columns).to_pandas(), pl.DataFrame(columns), [[wait] for wait in waits]
    for table in read(arrow(columns)), read(parquet(columns)), *map(as_table, frames):
        assert table.is_numeric(0)
        np.testing.assert_array_equal(table.numbers([0])[:, 0], [172_800, np.nan, 1.5])


@pytest.mark.parametrize(
    "body",
    [
        arrow({"a": np.zeros(100_000)}, compression="zstd"),
        arrow({"a": pa.array(["a" * 200_000]).dictionary_encode()}, compression="zstd"),
        arrow({"a": np.zeros(100_000)}, pa.ipc.new_file, compression="zstd"),
        parquet({"a": np.zeros(100_000)}),
        parquet({"a": ["a" * 200_000]}, compression="zstd"),
        gzip.compress(b"1,2\n" * 100_000),
        xlsx(data=[[1] * 20] * 500),
    ],
    ids=["arrow", "arrow dictionary", "arrow file", "parquet", "parquet text", "gzip", "xlsx"],
)
def test_the_limit_on_a_body_holds_inside_it(body):
    assert len(body) < SMALL.body_bytes
    with pytest.raises(LimitError, match="DECISOR_MAX_BODY_BYTES"):
        read(body, limits=SMALL)


def test_xlsx():
    rows = [
        ["Pets"],
        [],
        ["w", "code", "ok"],
        [0.1 + 0.2, "01", True],
        [None, "a\nb", False],
        [2, "x", True],
    ]
    body = xlsx(cover=[["About"], ["this book"]], data=rows, more=[["a", "b"], [1, 2]])
    table = read(body)
    assert contents(table) == {
        "w": [0.3, None, 2],
        "code": ["01", "a b", "x"],
        "ok": ["TRUE", "FALSE", "TRUE"],
    }
    assert "Sheet 'data'" in table.notes[-1]
    assert contents(read(body, sheet="More")) == {"a": [1], "b": [2]}
    assert "It has 'cover', 'data', 'more'" in outcome(body, sheet="other").detail


@pytest.mark.parametrize("decimal", [None, "point", "comma"])
def test_the_numbers_of_a_sheet_stay_numbers(decimal):
    rows = [["x", "answers"], [1.234, "1,2"], [2.345, "3"], [3.456, "2,4"]]
    table = read(xlsx(data=rows), decimal=decimal)
    assert table.numbers([0]).tolist() == [[1.234], [2.345], [3.456]]


def test_numbers_among_text_with_decimal_commas_are_never_thousands():
    body = xlsx(data=[["x", "y"], [1.234, 1], ["1.000,5", 2]])
    assert "decimal=" in outcome(body).detail
    assert outcome(body, decimal="comma")["x"] == [1.234, 1000.5]


@pytest.mark.parametrize("heading", ["C1", "D1"])
def test_a_formula_with_no_saved_value_is_refused_where_it_is_used(heading):
    cells = {"B1": "w", heading: "h", "B2": 1, "C2": "=B2*2", "B3": 2, "C4": "=B3*2", "B4": 3}
    table = read(xlsx(data=cells))
    assert table.numbers([0]).tolist() == [[1], [2], [3]]
    for use in (table.cells, table.is_numeric, lambda column: table.numbers([column])):
        with pytest.raises(InvalidError, match=r"Line 2, .*no saved value"):
            use(1)


def test_a_formula_outside_the_cells_that_have_values_is_refused_too():
    table = read(xlsx(data=[["w", "h"], [1, 2], [3, 4], ["=A2", "=B2"]]))
    with pytest.raises(InvalidError, match="Line 4, column 'w'"):
        table.numbers([0])


def test_a_formula_with_a_saved_value_is_that_value():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["w", "h"])
        sheet.write(1, 0, 2)
        sheet.write_formula(1, 1, "=A2*2", value=4)
    assert outcome(file.getvalue()) == {"w": [2], "h": [4]}


@pytest.mark.parametrize("write", [arrow, parquet])
def test_lists_and_structs_keep_their_place_and_are_refused_by_name(write):
    table = read(write({"list": [[1.0]], "x": [2], "struct": [{"a": 1}]}))
    assert table.names == ["list", "x", "struct"]
    assert list(map(table.is_nested, range(3))) == [True, False, True]
    assert table.numbers([1]).tolist() == [[2]]
    with pytest.raises(InvalidError, match=r"'struct': .* not a list or an object"):
        table.cells(2)


@pytest.mark.parametrize("write", [arrow, parquet])
def test_the_levels_of_a_pandas_index_are_marked(write):
    index = pd.MultiIndex.from_arrays([[7, 9], ["a", "b"], [3, 1]], names=[None, "shop", None])
    table = read(write(pa.Table.from_pandas(pd.DataFrame({"x": [1, 2]}, index))))
    assert (table.names, table.index_columns) == (["x", "", "shop", ""], [1, 2, 3])
    assert list(table.match(["x1"])) == [0]


@pytest.mark.parametrize("write", [arrow, parquet])
def test_decimals_and_uuids_are_kept_exactly(write):
    key, long = uuid.UUID(int=2**100 + 1), "1234567890123456789.25"
    columns = {
        "id": pa.array([Decimal(10**37 + 1), Decimal(10**37 + 2)], pa.decimal128(38, 0)),
        "long": pa.array([Decimal(long), None], pa.decimal128(38, 2)),
        "short": pa.array([Decimal("1.25"), None], pa.decimal32(5, 2)),
        "key": pa.array([key.bytes, None], pa.uuid()),
    }
    table = read(write(columns))
    levels = [table.cells(column).levels for column in range(4)]
    assert levels == [[10**37 + 1, 10**37 + 2], [long], [1.25], [str(key)]]
    assert table.numbers([0, 1, 2])[0].tolist() == [1e37, float(long), 1.25]


@pytest.mark.parametrize("compression", ["uncompressed", "zstd"])
def test_an_arrow_file_from_polars(compression):
    file = io.BytesIO()
    frame = pl.DataFrame(COLUMNS).with_columns(pl.col("kind").cast(pl.Categorical))
    frame.write_ipc(file, compression=compression)
    assert outcome(file.getvalue()) == COLUMNS


def test_a_parquet_file_of_many_distinct_texts_is_within_the_limit():
    ids = pa.array(np.arange(700_000) + 10**17).cast(pa.string())
    ids = pa.compute.binary_join_element_wise(ids, ids, "")
    assert read(parquet({"id": ids})).rows == 700_000


def test_npy_format_3_has_unicode_names():
    file = io.BytesIO()
    np.lib.format.write_array(file, np.array([(1.5,)], [("вес", "f8")]), (3, 0))
    assert outcome(file.getvalue()) == {"вес": [1.5]}


def test_an_array_of_text_with_no_columns():
    assert outcome(npy(np.empty((2, 0), "U2"))) == {}


def test_an_upload_s_options_agree_with_the_query_and_its_file_has_a_charset():
    body, media = multipart("é;b\n1;2\n".encode("cp1252"), delimiter=";")
    assert "given twice" in outcome(body, media, delimiter=",").detail
    body = body.replace(b'"data"', b'"data"\r\nContent-Type: text/csv; charset=cp1252')
    assert outcome(body, media, delimiter=";") == {"é": [1], "b": [2]}


def test_a_fault_in_a_sheet_is_at_its_row():
    cells = {"C3": "w", "D3": "h", "C4": 1, "D4": 2, "C6": 3, "D6": "#DIV/0!"}
    assert outcome(xlsx(data=cells)).detail.startswith("Line 6, column 'h': '#DIV/0!'")


def test_a_sheet_with_a_cell_in_its_far_corner_is_refused():
    with pytest.raises(LimitError, match="stray cells"):
        read(xlsx(data={"A1": 1, "XFD1048576": 2}))


def test_an_upload():
    body, media = multipart(b"1;2\n3;4\n", header="true", label="é")
    table, fields = read_samples(body, media)
    assert (contents(table), fields) == ({"1": [3], "2": [4]}, {"label": "é"})
    assert contents(read(*multipart(parquet(COLUMNS)))) == COLUMNS
    assert "0 files" in outcome(*multipart(None, label="a")).detail
    assert "cut short" in outcome(body[:-12], media).detail


@pytest.mark.parametrize("media", [None, "application/x-www-form-urlencoded", "text/plain"])
def test_a_vague_type_is_settled_by_the_content(media):
    assert outcome(' {"samples": [[1]]}', media) == outcome("x1\n1\n", media) == {"x1": [1]}


def test_wrong_types():
    assert isinstance(outcome("<a/>", "application/xml"), UnsupportedError)
    assert "--data-binary" in outcome("a,b1,2", "application/x-www-form-urlencoded").detail


def test_inflating():
    data = random.Random(0).randbytes(90_000)
    assert inflate(gzip.compress(data[:9]) + gzip.compress(data[9:]), "GZIP", SMALL) == data
    assert inflate(zlib.compress(data), "deflate", SMALL) == data
    for bad in (b"", data, gzip.compress(data)[:-1], gzip.compress(data) + b"x"):
        with pytest.raises(MalformedError):
            inflate(bad, "gzip", SMALL)
    with pytest.raises(UnsupportedError):
        inflate(data, "br", SMALL)


FUZZED = {
    "rows": (json.dumps({"samples": [[1.5, None]] * 200}).encode(), None, 500),
    "records": (json.dumps([{"a": 1, "b": "x"}] * 150).encode(), "application/json", 500),
    "csv": ('T\n\na;b;"c"\n1,5;NA;é\n2;3;"x;y"\n'.encode(), "text/csv", 1500),
    "tsv": (b"1\t2\t\ta\n3\t4\tb\n", "text/csv", 1500),
    "utf-16": ("a,b\n1,2\n".encode("utf-16"), "text/csv", 200),
    "npy": (npy(np.ones((2, 2))), "application/x-npy", 1500),
    "npy of records": (npy(np.array([(1, "é")], [("a", "f4"), ("b", "U2")])), None, 1500),
    "arrow": (arrow(COLUMNS), None, 1500),
    "compressed arrow": (arrow(COLUMNS, pa.ipc.new_file, compression="lz4"), None, 1000),
    "parquet": (parquet(COLUMNS), None, 1000),
    "parquet lists": (parquet({"v": [[1.0], [2.0]]}, store_schema=False), None, 1000),
    "gzip": (gzip.compress(b"a,b\n1,2\n", mtime=0), None, 200),
    "multipart": (*multipart(b"a,b\n1,2\n", header="true"), 1000),
    "xlsx": (xlsx(data=[["a", "b"], [1, 2]]), None, 15),
}


@pytest.mark.parametrize("name", FUZZED)
def test_a_damaged_body_is_read_or_refused_and_nothing_else(name):
    original, media, trials = FUZZED[name]
    rng = random.Random(name)
    refused = 0
    for _ in range(trials):
        body = bytearray(original)
        for _ in range(rng.choice([1, 1, 2, 6])):
            at, size = rng.randrange(len(body) + 1), rng.choice([1, 1, 1, 1, 0, 4, 99])
            body[at : at + size] = rng.choice(
                [
                    rng.randbytes(1),
                    b"\xff",
                    b"\0",
                    b"",
                    *(bytes([b]) for b in rng.sample(original, 4)),
                ]
            )
        found = outcome(bytes(body), media)
        if isinstance(found, DecisorError):
            refused += 1
            assert 400 <= found.status < 500
            assert len(found.detail.encode()) < 2000
    assert refused


@pytest.mark.parametrize("write", [arrow, parquet, partial(parquet, row_group_size=2)])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_any_choice_of_columns_gives_their_numbers_and_long_integers_stay_exact(write, kind):
    columns = {name: np.arange(5, dtype=kind) / 4 + at for at, name in enumerate("abcd")}
    columns |= {"count": [1, None, 3, 4, 5], "id": [2**24 + 1] * 5, "long": [2**53 + 1] * 5}
    table = read(write(columns | {"word": list("vwxyz")}))
    expected = np.array(list(columns.values()), float).T
    for chosen in [0, 1, 2, 3], [1, 3], [3, 1], [0, 1, 3], [2, 2], [3, 4], [3, 4, 5]:
        np.testing.assert_array_equal(table.numbers(chosen), expected[:, chosen])
    assert [table.cells(at).levels for at in (5, 6)] == [[2**24 + 1], [2**53 + 1]]
    assert np.shares_memory(table.unchecked([0, 1]), table.unchecked([1, 2]))
